// A simulated libcuda.so.1, which also answers as cuBLASLt and NCCL. With -DVENDOR_HEADERS the compiler
// holds every signature and constant against NVIDIA's headers.
//
// SIM_CUDA_VERSION (default 11040) and SIM_CAPABILITY (default 80) describe the driver and card.
// SIM_REFUSED_TARGET=100 makes the driver refuse the modules for that architecture.

#include <cmath>
#include <sstream>

#include "gpu.hpp"
#ifdef INTERPRET_PTX
#include "interpreted.hpp"
#endif

#ifdef VENDOR_HEADERS
#include <cuda.h>
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float*, CUevent, CUevent);
#else
typedef int CUresult, CUdevice, CUdevice_attribute, CUfunction_attribute;
typedef unsigned long long CUdeviceptr;
typedef void *CUcontext, *CUstream, *CUevent, *CUmodule, *CUfunction;
struct CUuuid {
    char bytes[16];
};
#endif

CONSTANT(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1);
CONSTANT(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 8);
CONSTANT(CU_DEVICE_ATTRIBUTE_WARP_SIZE, 10);
CONSTANT(CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 13);
CONSTANT(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16);
CONSTANT(CU_DEVICE_ATTRIBUTE_INTEGRATED, 18);
CONSTANT(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 36);
CONSTANT(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 37);
CONSTANT(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38);
CONSTANT(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 39);
CONSTANT(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75);
CONSTANT(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76);
CONSTANT(CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, 83);
CONSTANT(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, 87);
CONSTANT(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97);
CONSTANT(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 115);
CONSTANT(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8);
CONSTANT(CU_STREAM_NON_BLOCKING, 1);
CONSTANT(CU_MEMHOSTALLOC_PORTABLE, 1);
CONSTANT(CU_MEM_ATTACH_GLOBAL, 1);
CONSTANT(CU_LAUNCH_PARAM_END_AS_INT, 0);
CONSTANT(CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, 1);
CONSTANT(CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, 2);
CONSTANT(CUDA_ERROR_INVALID_PTX, 218);
CONSTANT(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222);
CONSTANT(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, 704);
CONSTANT(CUDA_ERROR_NOT_SUPPORTED, 801);

using namespace sim;

#define CALL(name, parameters, ...)                     \
    extern "C" CUresult name parameters {               \
        ENTER(CUresult);                                \
        return (CUresult)[&]() -> int { __VA_ARGS__ }(); \
    }
#define DEVICE_CALL(name, parameters, ...) \
    CALL(name, parameters, REQUIRE(is_device(device), BAD_DEVICE); [[maybe_unused]] int card = visible[device]; __VA_ARGS__; return OK;)

namespace {

// A context is the address of its card's count of retains.
struct Contexts {
    int retains[16] = {};
    ~Contexts() {
        for (int count : retains)
            if (count) log("leak: objects, a context");
    }
} contexts;
thread_local std::vector<int> pushed;

int card_of(CUcontext context) { return (int*)context - contexts.retains; }
int version() { return answer("driver_version") ? (*answer("driver_version"))[0] : number("SIM_CUDA_VERSION", 11040); }
int capability() {
    const Answer* known = answer("nvmlDeviceGetCudaComputeCapability");
    return known ? (*known)[0] * 10 + (*known)[1] : number("SIM_CAPABILITY", 80);
}

int load_ptx(CUmodule* handle, const char* ptx) {
    std::istringstream words(ptx);
    std::map<std::string, Function> functions;
    Function* entry = nullptr;
    for (std::string word; words >> word;) {
        if (word == ".version" && words >> word) {
            // CUDA 11.4 reads PTX 7.4, and so on. CUDA 12.6 brought no version of its own.
            int newest = (version() / 1000 - 4) * 10 + version() % 1000 / 10;
            if (newest >= 86 && newest < 90) newest--;
            if (std::lround(std::stod(word) * 10) > newest) return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
        } else if (word == ".target" && words >> word) {
            int target = atoi(word.c_str() + 3);
            if (word.back() == 'f' && target / 10 != capability() / 10) return CUDA_ERROR_INVALID_PTX;
            if (target == number("SIM_REFUSED_TARGET")) return CUDA_ERROR_INVALID_PTX;
            if (word.back() == 'a' ? target != capability() : target > capability()) return CUDA_ERROR_INVALID_PTX;
        } else if (word == ".entry" && words >> word) {
            word.resize(word.find('('));
            entry = &functions[word];
            entry->name = word, entry->argument_bytes = 0, entry->code = host_kernel(word);
        } else if (word == ".param" && entry && words >> word) {
            size_t size = atoi(word.c_str() + 2) / 8;
            entry->argument_bytes = (entry->argument_bytes + size - 1) / size * size + size;
        }
    }
#ifdef INTERPRET_PTX
    if (!interpret(ptx, functions)) return CUDA_ERROR_INVALID_PTX;
#endif
    if (int code = create<Module>(handle)) return code;
    own<Module>(*handle)->functions = functions;
    return OK;
}

}  // namespace

extern "C" CUresult cuGetErrorString(CUresult code, const char** text) {
    static const std::map<int, const char*> texts = {
        {2, "out of memory"}, {100, "no CUDA-capable device is detected"}, {719, "unspecified launch failure"},
        {803, "system has unsupported display driver / cuda driver combination"}};
    *text = texts.count(code) ? texts.at(code) : nullptr;
    return (CUresult)(*text ? OK : BAD_VALUE);
}

CALL(cuInit, (unsigned flags), REQUIRE(flags == 0, BAD_VALUE); return start("CUDA_VISIBLE_DEVICES");)
CALL(cuDriverGetVersion, (int* to), *to = version(); return OK;)
CALL(cuDeviceGetCount, (int* count), REQUIRE(!visible.empty(), NOT_STARTED); *count = visible.size(); return OK;)
DEVICE_CALL(cuDeviceGet, (CUdevice * to, int device), if (is_lost(card)) return 999; *to = device)
DEVICE_CALL(cuDeviceGetName, (char* to, int room, CUdevice device),
            copy_text(to, room, answered_text("nvmlDeviceGetName", 0, text("SIM_NAME", "Simulated CUDA card"))))
DEVICE_CALL(cuDeviceGetUuid, (CUuuid * to, CUdevice device), uuid_of(0xa0, card, false, to))
DEVICE_CALL(cuDeviceGetUuid_v2, (CUuuid * to, CUdevice device), uuid_of(0xa0, card, number("SIM_MIG"), to))
DEVICE_CALL(cuDeviceGetLuid, (char*, unsigned*, CUdevice device), return CUDA_ERROR_NOT_SUPPORTED)
DEVICE_CALL(cuDeviceGetPCIBusId, (char* to, int room, CUdevice device),
            snprintf(to, room, "0000:%02X:00.0", bus_of(card)); copy_text(to, room, answered_text("nvmlDeviceGetPciInfo_v3", 0, to)))
DEVICE_CALL(cuDeviceTotalMem_v2, (size_t * to, CUdevice device), *to = memory_bytes())
DEVICE_CALL(cuDeviceCanAccessPeer, (int* can, CUdevice device, CUdevice peer), *can = device != peer && !number("SIM_NO_PEERS"))
CALL(cuDeviceGetAttribute, (int* value, CUdevice_attribute which, CUdevice device),
     return attribute(value, which, device, {
         {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, THREADS_PER_BLOCK},
         {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 48 << 10},
         {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 163 << 10},
         {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
         {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, CLOCK_KHZ},
         {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, UNITS},
         {CU_DEVICE_ATTRIBUTE_INTEGRATED, number("SIM_INTEGRATED")},
         {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, number("SIM_MEMORY_KHZ", 2000000)},
         {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 2048},
         {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 64 << 10},
         {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, THREADS_PER_UNIT},
         {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, capability() / 10},
         {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, capability() % 10},
         {CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, 1},
         {CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, 2},
         {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 1}});)

DEVICE_CALL(cuDevicePrimaryCtxRetain, (CUcontext * to, CUdevice device),
            log("context: " + std::to_string(card)); std::ofstream{used_marker()};
            ++contexts.retains[card]; *to = (CUcontext)&contexts.retains[card])
DEVICE_CALL(cuDevicePrimaryCtxRelease_v2, (CUdevice device), REQUIRE(contexts.retains[card]-- > 0, NO_CONTEXT))
CALL(cuCtxPushCurrent_v2, (CUcontext context), REQUIRE(context && *(int*)context > 0, NO_CONTEXT);
     pushed.push_back(current_card); current_card = card_of(context); return OK;)
CALL(cuCtxPopCurrent_v2, (CUcontext*), REQUIRE(!pushed.empty(), NO_CONTEXT); current_card = pushed.back(); pushed.pop_back(); return OK;)
CALL(cuCtxSynchronize, (), return wait_for_all();)
CALL(cuCtxEnablePeerAccess, (CUcontext peer, unsigned flags), REQUIRE(flags == 0, BAD_VALUE); return enable_peer(card_of(peer));)

// An integrated card answers as a Jetson whose page cache is full.
CALL(cuMemGetInfo_v2, (size_t * free, size_t* total), Code code = memory_info(free, total);
     if (number("SIM_INTEGRATED")) *free = 4096;
     return code;)
CALL(cuMemAlloc_v2, (CUdeviceptr * to, size_t bytes), return allocate(to, Kind::device, bytes);)
CALL(cuMemAllocManaged, (CUdeviceptr * to, size_t bytes, unsigned flags),
     REQUIRE(flags == CU_MEM_ATTACH_GLOBAL, BAD_VALUE); return allocate(to, Kind::managed, bytes);)
CALL(cuMemHostAlloc, (void** to, size_t bytes, unsigned flags),
     REQUIRE(flags == CU_MEMHOSTALLOC_PORTABLE, BAD_VALUE); return allocate(to, Kind::pinned, bytes);)
CALL(cuMemAllocAsync, (CUdeviceptr * to, size_t bytes, CUstream stream),
     REQUIRE(own<Stream>(stream), BAD_HANDLE); return allocate(to, Kind::pooled, bytes);)
CALL(cuMemFree_v2, (CUdeviceptr address), return release(address, {Kind::device, Kind::managed});)
CALL(cuMemFreeHost, (void* address), return release((uintptr_t)address, {Kind::pinned});)
CALL(cuMemFreeAsync, (CUdeviceptr address, CUstream stream), REQUIRE(own<Stream>(stream), BAD_HANDLE); return release(address, {Kind::pooled});)
CALL(cuMemcpyHtoDAsync_v2, (CUdeviceptr to, const void* from, size_t bytes, CUstream stream),
     return copy({to, current_card}, {(uintptr_t)from, HOST}, bytes, stream);)
CALL(cuMemcpyDtoHAsync_v2, (void* to, CUdeviceptr from, size_t bytes, CUstream stream),
     return copy({(uintptr_t)to, HOST}, {from, current_card}, bytes, stream);)
CALL(cuMemcpyDtoDAsync_v2, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream),
     return copy({to, current_card}, {from, current_card}, bytes, stream);)
CALL(cuMemcpyPeerAsync, (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t bytes, CUstream stream),
     return copy({to, card_of(to_context)}, {from, card_of(from_context)}, bytes, stream);)
CALL(cuMemsetD8Async, (CUdeviceptr to, unsigned char byte, size_t bytes, CUstream stream), return fill(to, byte, bytes, stream);)

CALL(cuStreamCreate, (CUstream * to, unsigned flags), REQUIRE(flags <= CU_STREAM_NON_BLOCKING, BAD_VALUE); return create<Stream>(to);)
CALL(cuStreamDestroy_v2, (CUstream stream), return destroy<Stream>(stream);)
CALL(cuStreamSynchronize, (CUstream stream), return wait(stream);)
CALL(cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned flags), REQUIRE(flags == 0, BAD_VALUE); return hold(stream, event);)
CALL(cuEventCreate, (CUevent * to, unsigned flags), REQUIRE(flags == 0, BAD_VALUE); return create<Event>(to);)
CALL(cuEventDestroy_v2, (CUevent event), return destroy<Event>(event);)
CALL(cuEventRecord, (CUevent event, CUstream stream), return record(event, stream);)
CALL(cuEventElapsedTime, (float* milliseconds, CUevent start, CUevent end), return elapsed(milliseconds, start, end);)

CALL(cuModuleLoadData, (CUmodule * to, const void* image), return load_ptx(to, (const char*)image);)
CALL(cuModuleUnload, (CUmodule module), return destroy<Module>(module);)
CALL(cuModuleGetFunction, (CUfunction * to, CUmodule module, const char* name), return sim::function(to, module, name);)
CALL(cuFuncSetAttribute, (CUfunction kernel, CUfunction_attribute which, int value),
     REQUIRE(kernel && ((Function*)kernel)->card == current_card, BAD_HANDLE);
     REQUIRE(which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value >= 0 && value <= 227 << 10, BAD_VALUE);
     ((Function*)kernel)->max_shared_bytes = value; return OK;)
CALL(cuLaunchKernel,
     (CUfunction kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, unsigned shared_bytes,
      CUstream stream, void** parameters, void** extra),
     return launch(kernel, {gx, gy, gz}, {bx, by, bz}, shared_bytes, stream, parameters, extra, nullptr);)

#include "blas.hpp"
#include "nccl.hpp"
