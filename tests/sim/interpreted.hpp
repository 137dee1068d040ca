// With -DINTERPRET_PTX, the simulated CUDA driver executes the PTX that it is given, in place of the
// kernels that were compiled for the host. The log then gets:
//
// executed: TARGET ENTRY N...   statements that ran for the first time, counted from 0 in their entry
// reach: ENTRY THREADS BYTES    for each launch, the least that any block's global loads spanned
//
// SIM_PTX_FROM=file, SIM_PTX_TO=file   a module with the first file's text is replaced by the second's
#pragma once

#include <iterator>

#include "gpu.hpp"
#include "ptx/interpreter.hpp"

#pragma GCC visibility push(hidden)
namespace sim {

inline std::string file_named_by(const char* variable) {
    std::ifstream file(text(variable));
    return {std::istreambuf_iterator<char>(file), {}};
}

struct InterpretedKernel {
    std::string target, name;
    ptx::Kernel kernel;
    int card;
    std::set<size_t> logged = {};

    void operator()(unsigned blocks, unsigned threads, unsigned shared_bytes, const Arguments& arguments) {
        auto resolve = [&](uint64_t address, size_t bytes) { return heap.resolve(address, bytes, card); };
        try {
            ptx::Trace trace = ptx::run(kernel, {blocks, threads, shared_bytes, (const char*)&arguments, resolve});
            log_new_statements(trace.executed);
            log("reach: " + name + " " + std::to_string(threads) + " " + std::to_string(trace.least_reach_bytes));
        } catch (const ptx::Fault& fault) {
            log("violation: " + name + ": " + fault.what());
        }
    }

    void log_new_statements(const std::vector<bool>& executed) {
        std::string numbers;
        for (size_t n = 0; n < executed.size(); n++)
            if (executed[n] && logged.insert(n).second) numbers += " " + std::to_string(n);
        if (!numbers.empty()) log("executed: " + target + " " + name + numbers);
    }
};

// Gives the module's functions their code. Returns false if the interpreter refuses the module.
inline bool interpret(std::string image, std::map<std::string, Function>& functions) {
    if (image == file_named_by("SIM_PTX_FROM")) image = file_named_by("SIM_PTX_TO");
    try {
        ptx::Module module = ptx::load(image);
        for (auto& [name, function] : functions)
            function.code = InterpretedKernel{module.target, name, module.kernels.at(name), function.card};
        return true;
    } catch (const ptx::Fault& fault) {
        log(std::string("violation: ") + fault.what());
        return false;
    }
}

}  // namespace sim
#pragma GCC visibility pop
