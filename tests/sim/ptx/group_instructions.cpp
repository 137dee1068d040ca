// What threads do together. Products are summed in doubles and rounded once. A card rounds more
// often, so this shows that the right elements meet, and not that a card's sum is exact.

#include "block.hpp"
#include "instructions.hpp"
#include "layouts.hpp"

namespace ptx {
namespace {

using Matrix = std::vector<double>;

// The threads that hold one instruction's matrices: a warp, or four for wgmma.
struct Team {
    Block& block;
    int first_thread;

    static size_t values_per_register(sim::Type type) { return std::max(1, 4 / type.bytes); }

    Matrix gather(const Operand& registers, const Fragments& places, sim::Type type) const {
        size_t packed = values_per_register(type);
        require(registers.slots.size() * packed == places[0].size(), "wrong number of registers");
        Matrix matrix(places.size() * places[0].size());
        for (size_t lane = 0; lane < places.size(); lane++) {
            for (size_t value = 0; value < places[lane].size(); value++) {
                uint64_t& bits = block.bits(registers.slots[value / packed], first_thread + lane);
                matrix[places[lane][value]] = type.read(&bits, value % packed);
            }
        }
        return matrix;
    }

    // Sums have a register each.
    void scatter(const Matrix& sums, const Operand& registers, const Fragments& places, sim::Type type) const {
        require(registers.slots.size() == places[0].size(), "wrong number of registers");
        for (size_t lane = 0; lane < places.size(); lane++) {
            for (size_t value = 0; value < places[lane].size(); value++)
                type.write(&block.bits(registers.slots[value], first_thread + lane), 0, sums[places[lane][value]]);
        }
    }
};

void add_product(const MatrixForm& form, const Matrix& a, const Matrix& b, Matrix& sums) {
    for (int n = 0; n < form.n; n++)
        for (int k = 0; k < form.k; k++)
            for (int m = 0; m < form.m; m++) sums[m + form.m * n] += a[m + form.m * k] * b[n + form.n * k];
}

// mma result, a, b, addend
void multiply_in_warps(const MatrixForm& form, Block& block, const Operands& operands) {
    block.require_all_threads();
    require(block.threads() % 32 == 0, "mma needs whole warps");
    for (unsigned first = 0; first < block.threads(); first += 32) {
        Team warp{block, int(first)};
        Matrix sums = warp.gather(operands[3], form.sums, form.sum);
        add_product(form, warp.gather(operands[1], form.a, form.input), warp.gather(operands[2], form.b, form.input), sums);
        warp.scatter(sums, operands[0], form.sums, form.sum);
    }
}

Matrix read_shared_b(const MatrixForm& form, Block& block, uint64_t descriptor) {
    const int half_k = form.k / 2;
    Matrix b(form.n * form.k);
    for (int n = 0; n < form.n; n++) {
        for (int half = 0; half < 2; half++) {
            const char* values = block.memory(Space::SHARED, address_in_b(descriptor, form.n, n, half), 16);
            for (int k = 0; k < half_k; k++) b[n + form.n * (half * half_k + k)] = form.input.read(values, k);
        }
    }
    return b;
}

// The operands after the descriptor, as they are in the only form that is known here: add to the
// sums, negate neither A nor B, and do not transpose B. Not every type has all four.
std::vector<uint64_t> plain_options(sim::Type input) {
    if (input.exponent_bits == 0) return {1};
    if (input.bytes == 2) return {1, 1, 1, 0};
    return {1, 1, 1};
}

// wgmma sums, a, the descriptor of b, options
void issue_group_product(const MatrixForm& form, Block& block, const Operands& operands) {
    block.require_all_threads();
    require(block.threads() == 128, "wgmma needs a block of four warps");
    require(block.products.are_registers_fenced, "wgmma before wgmma.fence");
    require(!block.products.needs_proxy_fence, "wgmma reads shared memory without a proxy fence");
    require(!block.products.needs_barrier, "wgmma reads shared memory without a barrier");
    std::vector<uint64_t> options;
    for (size_t n = 3; n < operands.size(); n++) options.push_back(block.get<uint64_t>(operands[n], 0));
    require(options == plain_options(form.input), "unknown form of wgmma");
    uint64_t descriptor = block.get<uint64_t>(operands[2], 0);
    for (int t : block.active) require(block.get<uint64_t>(operands[2], t) == descriptor, "the threads' descriptors differ");

    block.products.issued.push_back([&form, &block, &operands, descriptor] {
        Team group{block, 0};
        Matrix sums = group.gather(operands[0], form.sums, form.sum);
        add_product(form, group.gather(operands[1], form.a, form.input), read_shared_b(form, block, descriptor), sums);
        group.scatter(sums, operands[0], form.sums, form.sum);
    });
}

void fence_registers(Block& block, const Operands&) {
    block.require_all_threads();
    block.products.are_registers_fenced = true;
}

void commit_products(Block& block, const Operands&) {
    block.require_all_threads();
    for (auto& product : block.products.issued) block.products.committed.push_back(product);
    block.products.issued.clear();
}

void wait_for_products(Block& block, const Operands& operands) {
    block.require_all_threads();
    require(block.get<uint32_t>(operands[0], 0) == 0, "unknown form of wgmma.wait_group");
    for (auto& product : block.products.committed) product();
    block.products.committed.clear();
}

void fence_proxy(Block& block, const Operands&) {
    block.require_all_threads();
    if (block.products.needs_proxy_fence) block.products.needs_barrier = true;
    block.products.needs_proxy_fence = false;
}

// The threads that are furthest behind always run first, so all that will come are here.
void barrier(Block& block, const Operands&) {
    block.require_all_threads();
    block.products.needs_barrier = false;
    if (block.tensor_memory.order == TensorMemory::NEEDS_BARRIER) block.tensor_memory.order = TensorMemory::NEEDS_SECOND_FENCE;
}

}  // namespace

void add_group_instructions(InstructionSet& set) {
    using namespace std::placeholders;
    for (const auto& [opcode, form] : matrix_forms()) {
        if (form.b.empty()) {
            set[opcode] = {3 + plain_options(form.input).size(), std::bind(issue_group_product, std::cref(form), _1, _2)};
        } else {
            set[opcode] = {4, std::bind(multiply_in_warps, std::cref(form), _1, _2)};
        }
    }
    set["wgmma.fence.sync.aligned"] = {0, fence_registers};
    set["wgmma.commit_group.sync.aligned"] = {0, commit_products};
    set["wgmma.wait_group.sync.aligned"] = {1, wait_for_products};
    set["fence.proxy.async.shared::cta"] = {0, fence_proxy};
    set["bar.sync"] = {1, barrier};
}

}  // namespace ptx
