// The instructions that the interpreter knows, by their whole opcodes. They follow NVIDIA's PTX ISA.
#pragma once

#include "program.hpp"

namespace ptx {

// Arithmetic, conversions, loads and stores: what each thread does by itself.
void add_thread_instructions(InstructionSet& set);

// Matrix products, fences and barriers: what threads do together.
void add_group_instructions(InstructionSet& set);

// Blackwell's tcgen05, and the barrier that it signals.
void add_tensor_memory_instructions(InstructionSet& set);

}  // namespace ptx
