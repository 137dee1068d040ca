// Where the elements of a matrix instruction lie.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "../numbers.hpp"

namespace ptx {

// For each lane, the places in the matrix of the values in its registers. Places count down the
// columns of A (M x K), of B transposed (N x K) and of the sums (M x N).
using Fragments = std::vector<std::vector<int>>;

struct MatrixForm {
    int m, n, k;
    sim::Type input, sum;
    // `b` is empty for wgmma, which reads B from shared memory.
    Fragments a, b, sums;
};

// By opcode.
const std::map<std::string, MatrixForm>& matrix_forms();

// The shared address of the first or second 16 bytes of a row of B transposed, by a wgmma descriptor.
uint64_t address_in_b(uint64_t descriptor, int rows, int row, int half);

// A tcgen05 product. Row m of its sums lies in lane m of tensor memory.
struct BlockForm {
    int m, n;
    sim::Type input, sum;
};

// Throws a Fault unless CuTe makes this very descriptor for a known form of this kind.
const BlockForm& block_form(const std::string& kind, uint32_t descriptor);

// The same as address_in_b, for A or B by a tcgen05 descriptor.
uint64_t address_in_factor(uint64_t descriptor, int rows, int row, int half);

// The step from one lane of tensor memory to the next, in an address.
uint32_t tensor_lane_stride();

}  // namespace ptx
