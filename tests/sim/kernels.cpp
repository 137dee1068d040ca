// The product's CUDA kernels, compiled for the host and run one thread after another. The tensor
// kernels are inline assembly, so only their contract is here. `ptx/` executes the real ones.

#include <vector>

#include "numbers.hpp"

namespace {
struct Index {
    unsigned x;
} threadIdx, blockIdx, blockDim, gridDim;

inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
inline void __syncthreads() {}
}  // namespace

#define __device__
#define __global__
#define __shared__ static
#include "../../src/backend/simt/kernels/common.cu"

#include "../../src/backend/simt/kernels/base.cu"
#include "../../src/backend/simt/kernels/cache.cu"
#include "../../src/backend/simt/kernels/f64.cu"
#include "../../src/backend/simt/kernels/half.cu"
#include "../../src/backend/simt/kernels/pattern.cu"
#include "../../src/backend/simt/kernels/squares.cu"

// The first thread does all of the work, and none for a launch shape that the real kernel cannot take.
static void tensor(sim::Type type, unsigned quarters_per_block, const Quad* left, const Quad* right, Quad* output, u64 rounds) {
    const size_t ROWS = 64, COLUMNS = 128, depth = 256 / type.bytes;
    if (thread_index() > 0 || blockDim.x != 128 || gridDim.x * quarters_per_block % 4) return;
    std::vector<double> a(ROWS * depth), b(COLUMNS * depth);
    for (size_t n = 0; n < a.size(); n++) a[n] = type.read(left, n);
    for (size_t n = 0; n < b.size(); n++) b[n] = type.read(right, n);
    for (size_t n = 0; n < ROWS * COLUMNS; n++) {
        double sum = 0;
        for (size_t k = 0; k < depth; k++) sum += a[n / COLUMNS * depth + k] * b[n % COLUMNS * depth + k];
        (type.exponent_bits ? sim::F32 : sim::I32).write(output, n, sum * rounds);
    }
    for (size_t copy = 1; copy < gridDim.x * quarters_per_block / 4; copy++)
        memcpy(output + copy * ROWS * COLUMNS / 4, output, 4 * ROWS * COLUMNS);
}

#define TENSORS(name, type)                                                         \
    KERNEL(warp_##name) { tensor(sim::type, 1, first, second, output, argument); }  \
    KERNEL(group_##name) { tensor(sim::type, 4, first, second, output, argument); } \
    KERNEL(block_##name) { tensor(sim::type, 16, first, second, output, argument); }
TENSORS(f16, F16)
TENSORS(bf16, BF16)
TENSORS(tf32, TF32)
TENSORS(f8, F8)
TENSORS(i8, I8)
TENSORS(f64, F64)

// The kernels are exported under their own names, so a driver finds them with dlsym.
extern "C" void sim_run_kernel(void* kernel, unsigned grid, unsigned block, char* const* buffers,
                               const u64* integers, const u32* coefficients) {
    auto run_blocks = [&](unsigned blocks) {
        for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++)
            for (threadIdx.x = 0; threadIdx.x < block; threadIdx.x++)
                ((decltype(&mark))kernel)((Quad*)buffers[0], (Quad*)buffers[1], (Quad*)buffers[2], integers[0],
                                          integers[1], coefficients[0], coefficients[1]);
    };
    gridDim.x = grid;
    blockDim.x = block;
    // With no barrier, shared memory is whole only once a block has run.
    if (kernel == (void*)reread_shared) run_blocks(1);
    run_blocks(grid);
}

// For the matrix library. Only this file is built with optimisation.
extern "C" double sim_dot(const double* a, const double* b, size_t count) {
    double sum = 0;
    for (size_t n = 0; n < count; n++) sum += a[n] * b[n];
    return sum;
}
