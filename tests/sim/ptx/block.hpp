// The state of one block of threads, as instructions see it.
#pragma once

#include <algorithm>
#include <cstring>

#include "program.hpp"

namespace ptx {

struct Launch {
    unsigned blocks;
    unsigned threads;
    size_t dynamic_shared_bytes;
    const char* parameters;
    // The bytes behind a range of global addresses, or null unless it lies in one allocation.
    std::function<char*(uint64_t address, size_t bytes)> resolve;
};

// The lowest and highest global address that a block has loaded from.
struct Reach {
    uint64_t start = UINT64_MAX;
    uint64_t end = 0;

    uint64_t bytes() const { return end > start ? end - start : 0; }
};

// wgmma and tcgen05 run beside the threads. Their sums appear only when they are waited for.
struct AsyncProducts {
    bool are_registers_fenced = false;
    // It sees a store to shared memory only after a proxy fence and then a barrier.
    bool needs_proxy_fence = false;
    bool needs_barrier = false;
    std::vector<std::function<void()>> issued;
    std::vector<std::function<void()>> committed;
};

// A block's part of Blackwell's tensor memory.
struct TensorMemory {
    // Threads see each other's use of it only after a fence, a barrier and a second fence.
    enum Order { ORDERED, BEING_READ, NEEDS_FIRST_FENCE, NEEDS_BARRIER, NEEDS_SECOND_FENCE } order = ORDERED;
    bool may_allocate = true;
    uint32_t first_column = 0;
    uint32_t columns = 0;
    std::vector<uint32_t> cells;
    // The shared address of the one mbarrier.
    uint32_t barrier = 0;
    bool will_arrive = false;
    bool has_timed_out = false;
    // Registers get these values when the loads are waited for.
    std::vector<std::pair<uint64_t*, uint32_t>> loads;
};

enum class Space { PARAMETER, GLOBAL, SHARED };

class Block {
    // Registers and shared memory start with this, so that reading one too early gives a wrong answer.
    static constexpr uint64_t RUBBISH = 0x5A5A5A5A5A5A5A5A;

    const Kernel& kernel;
    const Launch& launch;
    std::vector<uint64_t> slots;
    std::vector<char> shared;

    void set_for_all(int slot, uint64_t value) { std::fill_n(&bits(slot, 0), threads(), value); }

public:
    // The threads that are at the current statement.
    std::vector<int> active;
    Reach reach;
    AsyncProducts products;
    TensorMemory tensor_memory;

    Block(const Kernel& kernel, const Launch& launch, unsigned index)
        : kernel(kernel),
          launch(launch),
          slots(size_t(kernel.slot_count) * launch.threads, RUBBISH),
          shared(kernel.shared_bytes + launch.dynamic_shared_bytes, char(RUBBISH)) {
        for (unsigned thread = 0; thread < threads(); thread++) {
            bits(THREAD_INDEX, thread) = thread;
            active.push_back(thread);
        }
        set_for_all(BLOCK_THREADS, launch.threads);
        set_for_all(BLOCK_INDEX, index);
        set_for_all(GRID_BLOCKS, launch.blocks);
        for (auto [slot, value] : kernel.constants) set_for_all(slot, value);
    }

    unsigned threads() const { return launch.threads; }

    void require_all_threads() const { require(active.size() == threads(), "only some of the block's threads are here"); }

    uint64_t& bits(int slot, int thread) { return slots[size_t(slot) * threads() + thread]; }

    // A value lies in the low bits of its slot.
    template <class T> T get(const Operand& operand, int thread) {
        T value;
        memcpy(&value, &bits(operand.slots[0], thread), sizeof value);
        return value;
    }

    template <class T> void set(const Operand& operand, int thread, T value) {
        uint64_t wide = 0;
        memcpy(&wide, &value, sizeof value);
        bits(operand.slots[0], thread) = wide;
    }

    // Only global and shared memory may be written through the result.
    char* memory(Space space, uint64_t address, size_t bytes) {
        require(address % bytes == 0, "misaligned address");
        if (space == Space::PARAMETER) {
            require(address + bytes <= kernel.parameter_bytes, "address outside the parameters");
            return const_cast<char*>(launch.parameters) + address;
        }
        if (space == Space::SHARED) {
            require(address >= SHARED_START && address - SHARED_START + bytes <= shared.size(), "address outside shared memory");
            return &shared[address - SHARED_START];
        }
        char* found = launch.resolve(address, bytes);
        require(found, "address outside every allocation");
        return found;
    }
};

}  // namespace ptx
