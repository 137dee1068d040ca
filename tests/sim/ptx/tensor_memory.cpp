// Blackwell's tcgen05: products that one thread issues, whose sums lie in tensor memory.
// A product happens only once it is committed and its barrier is waited for.

#include "block.hpp"
#include "instructions.hpp"
#include "layouts.hpp"

namespace ptx {
namespace {

constexpr uint32_t LANES = 128, COLUMNS = 512, WARP = 32;

uint32_t word(Block& block, const Operand& operand) {
    uint32_t value = block.get<uint32_t>(operand, block.active[0]);
    for (int t : block.active) require(block.get<uint32_t>(operand, t) == value, "the threads' operands differ");
    return value + operand.offset;
}

void require_one_warp(const Block& block) {
    auto [first, last] = std::minmax_element(block.active.begin(), block.active.end());
    require(block.active.size() == WARP && *first / WARP == *last / WARP, "this needs one whole warp");
}

void require_one_thread(const Block& block) { require(block.active.size() == 1, "this needs one thread"); }

uint32_t& cell(TensorMemory& memory, uint32_t address, uint32_t lane, uint32_t column) {
    static const uint32_t stride = tensor_lane_stride();
    lane += address / stride;
    column += address % stride - memory.first_column;
    require(lane < LANES && column < memory.columns, "address outside the allocated tensor memory");
    return memory.cells[lane * memory.columns + column];
}

// alloc [where the address goes], columns
void allocate(Block& block, const Operands& operands) {
    require_one_warp(block);
    TensorMemory& memory = block.tensor_memory;
    uint32_t columns = word(block, operands[1]);
    require(memory.may_allocate && memory.columns == 0, "unknown second allocation of tensor memory");
    require(columns >= 32 && columns <= COLUMNS && (columns & (columns - 1)) == 0, "wrong number of columns");
    // The last columns, so that a kernel which assumes address 0 is caught.
    memory.first_column = COLUMNS - columns;
    memory.columns = columns;
    memory.cells.assign(LANES * columns, 0x5A5A5A5A);
    memcpy(block.memory(Space::SHARED, word(block, operands[0]), 4), &memory.first_column, 4);
}

void relinquish(Block& block, const Operands&) {
    require_one_warp(block);
    block.tensor_memory.may_allocate = false;
}

// dealloc address, columns
void deallocate(Block& block, const Operands& operands) {
    require_one_warp(block);
    TensorMemory& memory = block.tensor_memory;
    require(memory.order == TensorMemory::ORDERED, "tensor memory is freed while other warps may read it");
    require(word(block, operands[0]) == memory.first_column && word(block, operands[1]) == memory.columns, "this was not allocated");
    memory.columns = 0;
}

std::vector<double> read_shared(Block& block, sim::Type type, uint64_t descriptor, int rows) {
    const int half_k = 16 / type.bytes;
    std::vector<double> matrix;
    for (int row = 0; row < rows; row++) {
        for (int half = 0; half < 2; half++) {
            const char* values = block.memory(Space::SHARED, address_in_factor(descriptor, rows, row, half), 16);
            for (int k = 0; k < half_k; k++) matrix.push_back(type.read(values, k));
        }
    }
    return matrix;
}

void multiply(Block& block, const BlockForm& form, uint32_t sums, uint64_t left, uint64_t right, bool adds) {
    std::vector<double> a = read_shared(block, form.input, left, form.m);
    std::vector<double> b = read_shared(block, form.input, right, form.n);
    const int depth = 32 / form.input.bytes;
    for (int m = 0; m < form.m; m++) {
        // Asking for both ends shows that the whole row is there.
        uint32_t* row = &cell(block.tensor_memory, sums, m, 0);
        cell(block.tensor_memory, sums, m, form.n - 1);
        for (int n = 0; n < form.n; n++) {
            double sum = 0;
            for (int k = 0; k < depth; k++) sum += a[m * depth + k] * b[n * depth + k];
            uint32_t before = adds ? row[n] : 0;
            // The host's own types are far quicker than sim::Type.
            if (form.sum.exponent_bits) row[n] = __builtin_bit_cast(uint32_t, float(__builtin_bit_cast(float, before) + sum));
            else row[n] = before + int32_t(sum);
        }
    }
}

// mma [sums], the descriptors of A, B and the instruction, whether to add to the sums
void issue(const std::string& kind, Block& block, const Operands& operands) {
    require_one_thread(block);
    require(!block.products.needs_proxy_fence, "tcgen05 reads shared memory without a proxy fence");
    require(!block.products.needs_barrier, "tcgen05 reads shared memory without a barrier");
    int thread = block.active[0];
    const BlockForm& form = block_form(kind, word(block, operands[3]));
    uint32_t sums = word(block, operands[0]);
    uint64_t left = block.get<uint64_t>(operands[1], thread);
    uint64_t right = block.get<uint64_t>(operands[2], thread);
    bool adds = block.get<bool>(operands[4], thread);
    block.products.issued.push_back([=, &block, &form] { multiply(block, form, sums, left, right, adds); });
}

// init [barrier], arrivals
void start_barrier(Block& block, const Operands& operands) {
    require_one_thread(block);
    require(word(block, operands[1]) == 1, "unknown form of mbarrier");
    block.tensor_memory.barrier = word(block, operands[0]);
    block.memory(Space::SHARED, block.tensor_memory.barrier, 8);
    block.products.needs_proxy_fence = true;
}

void commit(Block& block, const Operands& operands) {
    require_one_thread(block);
    require(word(block, operands[0]) == block.tensor_memory.barrier, "the mbarrier was never initialised");
    block.products.committed = std::move(block.products.issued);
    block.products.issued.clear();
    block.tensor_memory.will_arrive = true;
}

// try_wait done, [barrier], phase. The first try times out, as it may on a card.
void try_wait(Block& block, const Operands& operands) {
    require_one_thread(block);
    TensorMemory& memory = block.tensor_memory;
    require(word(block, operands[1]) == memory.barrier && word(block, operands[2]) == 0, "unknown form of mbarrier");
    require(memory.will_arrive, "nothing will arrive at the mbarrier");
    block.set(operands[0], block.active[0], memory.has_timed_out);
    if (memory.has_timed_out) {
        for (auto& product : block.products.committed) product();
        block.products.committed.clear();
        memory.order = TensorMemory::NEEDS_FIRST_FENCE;
    }
    memory.has_timed_out = true;
}

Instruction fence(TensorMemory::Order before, TensorMemory::Order after) {
    return {0, [=](Block& block, const Operands&) {
                block.require_all_threads();
                require(block.tensor_memory.loads.empty(), "a tcgen05.ld was never waited for");
                if (block.tensor_memory.order == before) block.tensor_memory.order = after;
            }};
}

// ld {eight columns}, [address]. Each thread of a warp gets one lane.
void load(Block& block, const Operands& operands) {
    block.require_all_threads();
    TensorMemory& memory = block.tensor_memory;
    require(memory.order == TensorMemory::ORDERED || memory.order == TensorMemory::BEING_READ,
            "tensor memory is read without a barrier between its fences");
    require(operands[0].slots.size() == 8, "wrong number of registers");
    memory.order = TensorMemory::BEING_READ;
    for (int t : block.active) {
        uint32_t address = block.get<uint32_t>(operands[1], t) + operands[1].offset;
        require(address / tensor_lane_stride() == t / WARP % 4 * WARP, "a warp reads another's lanes");
        for (int n = 0; n < 8; n++) memory.loads.push_back({&block.bits(operands[0].slots[n], t), cell(memory, address, t % WARP, n)});
    }
}

void wait_for_loads(Block& block, const Operands&) {
    block.require_all_threads();
    for (auto [slot, value] : block.tensor_memory.loads) *slot = value;
    block.tensor_memory.loads.clear();
}

void fence_before_barrier(Block& block, const Operands& operands) {
    if (block.tensor_memory.order == TensorMemory::BEING_READ) block.tensor_memory.order = TensorMemory::NEEDS_FIRST_FENCE;
    fence(TensorMemory::NEEDS_FIRST_FENCE, TensorMemory::NEEDS_BARRIER).execute(block, operands);
}

}  // namespace

void add_tensor_memory_instructions(InstructionSet& set) {
    using namespace std::placeholders;
    for (std::string kind : {"f16", "tf32", "f8f6f4", "i8"})
        set["tcgen05.mma.cta_group::1.kind::" + kind] = {5, std::bind(issue, kind, _1, _2)};
    set["tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32"] = {2, allocate};
    set["tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned"] = {0, relinquish};
    set["tcgen05.dealloc.cta_group::1.sync.aligned.b32"] = {2, deallocate};
    set["tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64"] = {1, commit};
    set["tcgen05.fence::before_thread_sync"] = {0, fence_before_barrier};
    set["tcgen05.fence::after_thread_sync"] = fence(TensorMemory::NEEDS_SECOND_FENCE, TensorMemory::ORDERED);
    set["tcgen05.ld.sync.aligned.32x32b.x8.b32"] = {2, load};
    set["tcgen05.wait::ld.sync.aligned"] = {0, wait_for_loads};
    set["mbarrier.init.shared::cta.b64"] = {2, start_barrier};
    set["mbarrier.try_wait.parity.shared::cta.b64"] = {3, try_wait};
}

}  // namespace ptx
