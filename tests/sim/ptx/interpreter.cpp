// Runs one block after another, and each statement for all threads that are at it. After a branch,
// the threads at the earliest statement go first, so that they meet the others again.

#include "interpreter.hpp"

#include "instructions.hpp"

namespace ptx {
namespace {

// The threads that wait at each statement.
using Waiting = std::map<size_t, std::vector<int>>;

void branch(const Kernel& kernel, size_t at, Block& block, Waiting& waiting) {
    const Statement& statement = kernel.statements[at];
    size_t target = kernel.labels.at(statement.label);
    for (int thread : block.active) {
        bool is_taken = statement.guard < 0 || block.bits(statement.guard, thread);
        waiting[is_taken ? target : at + 1].push_back(thread);
    }
}

void execute(const Statement& statement, Block& block) {
    try {
        statement.instruction->execute(block, statement.operands);
    } catch (const Fault& fault) {
        throw Fault(statement.opcode + ": " + fault.what());
    }
}

void run_block(const Kernel& kernel, Block& block, Trace& trace) {
    Waiting waiting = {{0, block.active}};
    while (!waiting.empty()) {
        auto earliest = waiting.extract(waiting.begin());
        size_t at = earliest.key();
        block.active = std::move(earliest.mapped());
        require(at < kernel.statements.size(), "a thread ran past the kernel's end");
        const Statement& statement = kernel.statements[at];
        trace.executed[at] = true;
        if (statement.kind == Statement::BRANCH) {
            branch(kernel, at, block, waiting);
        } else if (statement.kind == Statement::INSTRUCTION) {
            execute(statement, block);
            std::vector<int>& next = waiting[at + 1];
            next.insert(next.end(), block.active.begin(), block.active.end());
        }
    }
    require(block.products.issued.empty() && block.products.committed.empty(), "a product was never waited for");
    require(block.tensor_memory.columns == 0, "tensor memory was never freed");
}

InstructionSet all_instructions() {
    InstructionSet set;
    add_thread_instructions(set);
    add_group_instructions(set);
    add_tensor_memory_instructions(set);
    return set;
}

}  // namespace

Module load(const std::string& text) {
    static const InstructionSet instructions = all_instructions();
    return parse(text, instructions);
}

Trace run(const Kernel& kernel, const Launch& launch) {
    require(launch.threads <= kernel.max_threads, "more threads than .maxntid allows");
    Trace trace;
    trace.executed.resize(kernel.statements.size());
    for (unsigned index = 0; index < launch.blocks; index++) {
        Block block(kernel, launch, index);
        run_block(kernel, block, trace);
        trace.least_reach_bytes = std::min(trace.least_reach_bytes, block.reach.bytes());
    }
    return trace;
}

}  // namespace ptx
