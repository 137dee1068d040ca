// An interpreter for the PTX that devtool ships. It models no timing, no caches and no races.
#pragma once

#include "block.hpp"

namespace ptx {

// What a launch did.
struct Trace {
    // For each statement, whether any thread executed it.
    std::vector<bool> executed;
    // The least that any block's global loads spanned.
    uint64_t least_reach_bytes = UINT64_MAX;
};

// Both throw a Fault for what is unknown or not allowed.
Module load(const std::string& text);
Trace run(const Kernel& kernel, const Launch& launch);

}  // namespace ptx
