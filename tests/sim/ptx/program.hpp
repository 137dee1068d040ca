// A PTX module after parsing.
//
// Every operand is a slot that holds 64 bits for each thread. Registers, numbers and the addresses
// of variables all have one, so an instruction need not tell them apart.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace ptx {

// PTX that the interpreter does not know, or that a card would not allow.
struct Fault : std::runtime_error {
    using std::runtime_error::runtime_error;
};

inline void require(bool holds, const char* complaint) {
    if (!holds) throw Fault(complaint);
}

// Every kernel's first slots are its special registers.
enum Special { THREAD_INDEX, BLOCK_THREADS, BLOCK_INDEX, GRID_BLOCKS, SPECIAL_COUNT };

// Shared variables start here, so that a kernel which assumes address 0 is caught.
constexpr uint64_t SHARED_START = 1024;

struct Operand {
    // A list in braces has several.
    std::vector<int> slots;
    // An address in brackets adds this to its slot.
    int64_t offset = 0;
};
using Operands = std::vector<Operand>;

class Block;

struct Instruction {
    size_t operand_count;
    // Acts for all of the block's active threads.
    std::function<void(Block&, const Operands&)> execute;
};
using InstructionSet = std::map<std::string, Instruction>;

struct Statement {
    enum Kind { INSTRUCTION, BRANCH, RETURN } kind = INSTRUCTION;
    std::string opcode;
    const Instruction* instruction = nullptr;
    Operands operands;
    // A branch goes to this label. With a guard, only the threads whose predicate is set do.
    std::string label;
    int guard = -1;
};

struct Kernel {
    std::vector<Statement> statements;
    // The statement that follows each label.
    std::map<std::string, size_t> labels;
    int slot_count = SPECIAL_COUNT;
    std::map<int, uint64_t> constants;
    uint64_t parameter_bytes = 0;
    uint64_t shared_bytes = 0;
    uint64_t max_threads = 1024;
};

struct Module {
    std::string target;
    std::map<std::string, Kernel> kernels;
};

// Throws a Fault for any directive, instruction or operand that it does not know.
Module parse(const std::string& text, const InstructionSet& instructions);

}  // namespace ptx
