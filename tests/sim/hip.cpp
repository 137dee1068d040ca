// A simulated HIP runtime and hipBLASLt. hip_release.cpp adds what differs between releases. With
// -DVENDOR_HEADERS the compiler holds every signature and constant against AMD's header.
//
// SIM_GFX (default gfx90a) names the card; its wave has 64 threads for gfx9, and else 32.

#include "gpu.hpp"

#ifdef VENDOR_HEADERS
#include <hip/hip_runtime_api.h>
#else
typedef int hipError_t, hipDevice_t, hipDeviceAttribute_t;
typedef void *hipDeviceptr_t, *hipStream_t, *hipEvent_t, *hipModule_t, *hipFunction_t;
struct hipUUID {
    char bytes[16];
};
#define HIP_LAUNCH_PARAM_END ((void*)3)
#endif

// HIP 7 made the source of an upload const.
#if defined(HIP_VERSION_MAJOR) && HIP_VERSION_MAJOR >= 7
typedef const void* UploadSource;
#else
typedef void* UploadSource;
#endif

CONSTANT(hipDeviceAttributeClockRate, 5);
CONSTANT(hipDeviceAttributeIntegrated, 16);
CONSTANT(hipDeviceAttributeL2CacheSize, 19);
CONSTANT(hipDeviceAttributeManagedMemory, 24);
CONSTANT(hipDeviceAttributeMaxThreadsPerBlock, 56);
CONSTANT(hipDeviceAttributeMaxThreadsPerMultiProcessor, 57);
CONSTANT(hipDeviceAttributeMemoryBusWidth, 59);
CONSTANT(hipDeviceAttributeMemoryClockRate, 60);
CONSTANT(hipDeviceAttributeMultiprocessorCount, 63);
CONSTANT(hipDeviceAttributeMaxSharedMemoryPerBlock, 74);
CONSTANT(hipDeviceAttributeWarpSize, 87);
CONSTANT(hipDeviceAttributeMemoryPoolsSupported, 88);
CONSTANT(hipStreamNonBlocking, 1);
CONSTANT(hipHostMallocPortable, 1);
CONSTANT(hipMemAttachGlobal, 1);
CONSTANT(hipErrorOutOfMemory, 2);
CONSTANT(hipErrorNoDevice, 100);
CONSTANT(hipErrorInvalidDevice, 101);
CONSTANT(hipErrorNoBinaryForGpu, 209);
CONSTANT(hipErrorPeerAccessAlreadyEnabled, 704);
CONSTANT(hipErrorNotSupported, 801);

using namespace sim;

// Each thread starts on device 0, with no context to make.
#define CALL(name, parameters, ...)                                        \
    extern "C" hipError_t name parameters {                                \
        ENTER(hipError_t);                                                 \
        if (current_card < 0 && !visible.empty()) current_card = visible[0]; \
        return (hipError_t)[&]() -> int { __VA_ARGS__ }();                 \
    }
#define DEVICE_CALL(name, parameters, ...) \
    CALL(name, parameters, REQUIRE(is_device(device), BAD_DEVICE); [[maybe_unused]] int card = visible[device]; __VA_ARGS__; return OK;)

extern "C" const char* hipGetErrorName(hipError_t code) { return code == hipErrorOutOfMemory ? "hipErrorOutOfMemory" : "hipErrorUnknown"; }

CALL(hipInit, (unsigned flags), REQUIRE(flags == 0, BAD_VALUE); return start("ROCR_VISIBLE_DEVICES");)
CALL(hipGetDeviceCount, (int* count), *count = visible.size(); return OK;)
DEVICE_CALL(hipDeviceGet, (hipDevice_t * to, int device), *to = device)
DEVICE_CALL(hipDeviceGetName, (char* to, int room, hipDevice_t device), copy_text(to, room, text("SIM_NAME", "Simulated HIP card")))
DEVICE_CALL(hipDeviceGetUuid, (hipUUID * to, hipDevice_t device), 
            if (number("SIM_NO_SERIAL")) strncpy(to->bytes, "XX", 16); else memset(to, 'c', 16), to->bytes[15] = '0' + card)
DEVICE_CALL(hipDeviceGetPCIBusId, (char* to, int room, int device), snprintf(to, room, "0001:%02x:00.%d", bus_of(card), (int)number("SIM_PCI_FUNCTION")))
DEVICE_CALL(hipDeviceTotalMem, (size_t * to, hipDevice_t device), *to = memory_bytes())
DEVICE_CALL(hipDeviceCanAccessPeer, (int* can, int device, int peer), *can = device != peer && !number("SIM_NO_PEERS"))
DEVICE_CALL(hipSetDevice, (int device), current_card = card)
DEVICE_CALL(hipDeviceEnablePeerAccess, (int device, unsigned flags), REQUIRE(flags == 0, BAD_VALUE); return enable_peer(card))
CALL(hipGetDevice, (int* device), for (*device = 0; visible.at(*device) != current_card;) ++*device; return OK;)
CALL(hipDeviceSynchronize, (), return wait_for_all();)
CALL(hipDeviceGetAttribute, (int* value, hipDeviceAttribute_t which, int device),
     return attribute(value, which, device, {
         {hipDeviceAttributeClockRate, CLOCK_KHZ},
         {hipDeviceAttributeIntegrated, number("SIM_INTEGRATED")},
         {hipDeviceAttributeL2CacheSize, 64 << 10},
         {hipDeviceAttributeManagedMemory, 1},
         {hipDeviceAttributeMaxThreadsPerBlock, THREADS_PER_BLOCK},
         {hipDeviceAttributeMaxThreadsPerMultiProcessor, THREADS_PER_UNIT},
         {hipDeviceAttributeMemoryBusWidth, 4096},
         {hipDeviceAttributeMemoryClockRate, 1600000},
         {hipDeviceAttributeMultiprocessorCount, UNITS},
         {hipDeviceAttributeMaxSharedMemoryPerBlock, 64 << 10},
         {hipDeviceAttributeWarpSize, text("SIM_GFX", "gfx90a")[3] == '9' ? 64 : 32},
         {hipDeviceAttributeMemoryPoolsSupported, 1}});)

CALL(hipMemGetInfo, (size_t * free, size_t* total), return memory_info(free, total);)
CALL(hipMalloc, (void** to, size_t bytes), return allocate(to, Kind::device, bytes);)
CALL(hipMallocManaged, (void** to, size_t bytes, unsigned flags),
     REQUIRE(flags == hipMemAttachGlobal, BAD_VALUE); return allocate(to, Kind::managed, bytes);)
CALL(hipHostMalloc, (void** to, size_t bytes, unsigned flags),
     REQUIRE(flags == hipHostMallocPortable, BAD_VALUE); return allocate(to, Kind::pinned, bytes);)
CALL(hipMallocAsync, (void** to, size_t bytes, hipStream_t stream),
     REQUIRE(own<Stream>(stream), BAD_HANDLE); return allocate(to, Kind::pooled, bytes);)
CALL(hipFree, (void* address), return release((uintptr_t)address, {Kind::device, Kind::managed});)
CALL(hipHostFree, (void* address), return release((uintptr_t)address, {Kind::pinned});)
CALL(hipFreeAsync, (void* address, hipStream_t stream),
     REQUIRE(own<Stream>(stream), BAD_HANDLE); return release((uintptr_t)address, {Kind::pooled});)
CALL(hipMemcpyHtoDAsync, (hipDeviceptr_t to, UploadSource from, size_t bytes, hipStream_t stream),
     return copy({(uintptr_t)to, current_card}, {(uintptr_t)from, HOST}, bytes, stream);)
CALL(hipMemcpyDtoHAsync, (void* to, hipDeviceptr_t from, size_t bytes, hipStream_t stream),
     return copy({(uintptr_t)to, HOST}, {(uintptr_t)from, current_card}, bytes, stream);)
CALL(hipMemcpyDtoDAsync, (hipDeviceptr_t to, hipDeviceptr_t from, size_t bytes, hipStream_t stream),
     return copy({(uintptr_t)to, current_card}, {(uintptr_t)from, current_card}, bytes, stream);)
CALL(hipMemcpyPeerAsync, (void* to, int to_device, const void* from, int from_device, size_t bytes, hipStream_t stream),
     REQUIRE(is_device(to_device) && is_device(from_device), BAD_DEVICE);
     return copy({(uintptr_t)to, visible[to_device]}, {(uintptr_t)from, visible[from_device]}, bytes, stream);)
CALL(hipMemsetD8Async, (hipDeviceptr_t to, unsigned char byte, size_t bytes, hipStream_t stream),
     return fill((uintptr_t)to, byte, bytes, stream);)

CALL(hipStreamCreateWithFlags, (hipStream_t * to, unsigned flags), REQUIRE(flags <= hipStreamNonBlocking, BAD_VALUE); return create<Stream>(to);)
CALL(hipStreamDestroy, (hipStream_t stream), return destroy<Stream>(stream);)
CALL(hipStreamSynchronize, (hipStream_t stream), return wait(stream);)
CALL(hipStreamWaitEvent, (hipStream_t stream, hipEvent_t event, unsigned flags), REQUIRE(flags == 0, BAD_VALUE); return hold(stream, event);)
CALL(hipEventCreateWithFlags, (hipEvent_t * to, unsigned flags), REQUIRE(flags == 0, BAD_VALUE); return create<Event>(to);)
CALL(hipEventDestroy, (hipEvent_t event), return destroy<Event>(event);)
CALL(hipEventRecord, (hipEvent_t event, hipStream_t stream), return record(event, stream);)
CALL(hipEventElapsedTime, (float* milliseconds, hipEvent_t start, hipEvent_t end), return elapsed(milliseconds, start, end);)

// The simulated compiler's "code object" is the name of its target.
CALL(hipModuleLoadData, (hipModule_t * to, const void* image),
     REQUIRE((const char*)image == text("SIM_GFX", "gfx90a") + ":xnack-", hipErrorNoBinaryForGpu); 
     Code code = create<Module>(to); if (code == OK) own<Module>(*to)->image = (const char*)image; return code;)
CALL(hipModuleUnload, (hipModule_t module), return destroy<Module>(module);)
CALL(hipModuleGetFunction, (hipFunction_t * to, hipModule_t module, const char* name),
     REQUIRE(own<Module>(module), BAD_HANDLE);
     REQUIRE(!strncmp(own<Module>(module)->image, "gfx", 3), hipErrorNoBinaryForGpu);
     Function& entry = own<Module>(module)->functions[name];
     entry.name = name, entry.argument_bytes = sizeof(Arguments), entry.code = host_kernel(name);
     return sim::function(to, module, name);)
CALL(hipModuleLaunchKernel,
     (hipFunction_t kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, unsigned shared_bytes,
      hipStream_t stream, void** parameters, void** extra),
     return launch(kernel, {gx, gy, gz}, {bx, by, bz}, shared_bytes, stream, parameters, extra, HIP_LAUNCH_PARAM_END);)

#define HIP_BLAS
#include "blas.hpp"
#include "nccl.hpp"
