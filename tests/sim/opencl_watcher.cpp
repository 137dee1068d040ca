// Stands before the real OpenCL loader, which it is linked to. devtool asks when a batch's last
// command ended as soon as it has stopped its own clock, so by then that command must have ended.

#include <dlfcn.h>

#include "script.hpp"

constexpr unsigned CL_EVENT_COMMAND_EXECUTION_STATUS = 0x11D3;
constexpr unsigned CL_PROFILING_COMMAND_END = 0x1283;
constexpr int CL_COMPLETE = 0;

extern "C" int clGetEventInfo(void* event, unsigned query, size_t room, void* to, size_t* bytes);

extern "C" int clGetEventProfilingInfo(void* event, unsigned query, size_t room, void* to, size_t* bytes) {
    if (query == CL_PROFILING_COMMAND_END) {
        int status = -1;
        clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
        sim::log(status == CL_COMPLETE ? "timed: a command that had ended" : "violation: timed a command that had not ended");
    }
    static auto real = (decltype(&clGetEventProfilingInfo))dlsym(RTLD_NEXT, "clGetEventProfilingInfo");
    return real(event, query, room, to, bytes);
}
