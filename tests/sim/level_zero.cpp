// A simulated Level Zero loader and driver, built against Intel's header. A queue's work happens
// only when something waits for it.
//
// SIM_WRONG=idle-copy makes every copy do nothing.

#include <level_zero/ze_api.h>

#include <chrono>
#include <functional>
#include <utility>
#include <vector>

#include "heap.hpp"

using namespace sim;

// The sizes and type numbers in src/backend/oneapi/structs.rs.
#define STRUCT(type, bytes, name, number) static_assert(sizeof(type) == bytes && ZE_STRUCTURE_TYPE_##name == number)
STRUCT(ze_driver_properties_t, 40, DRIVER_PROPERTIES, 0x1);
STRUCT(ze_device_properties_t, 368, DEVICE_PROPERTIES_1_2, 0x20006);
STRUCT(ze_device_compute_properties_t, 88, DEVICE_COMPUTE_PROPERTIES, 0x4);
STRUCT(ze_device_module_properties_t, 64, DEVICE_MODULE_PROPERTIES, 0x5);
STRUCT(ze_command_queue_group_properties_t, 40, COMMAND_QUEUE_GROUP_PROPERTIES, 0x6);
STRUCT(ze_device_memory_properties_t, 296, DEVICE_MEMORY_PROPERTIES, 0x7);
STRUCT(ze_device_memory_access_properties_t, 40, DEVICE_MEMORY_ACCESS_PROPERTIES, 0x8);
STRUCT(ze_device_cache_properties_t, 32, DEVICE_CACHE_PROPERTIES, 0x9);
STRUCT(ze_pci_ext_properties_t, 48, PCI_EXT_PROPERTIES, 0x10008);
STRUCT(ze_eu_count_ext_t, 24, EU_COUNT_EXT, 0x10005);
STRUCT(ze_context_desc_t, 24, CONTEXT_DESC, 0xd);
STRUCT(ze_command_queue_desc_t, 40, COMMAND_QUEUE_DESC, 0xe);
STRUCT(ze_command_list_desc_t, 24, COMMAND_LIST_DESC, 0xf);
STRUCT(ze_device_mem_alloc_desc_t, 24, DEVICE_MEM_ALLOC_DESC, 0x15);
STRUCT(ze_host_mem_alloc_desc_t, 24, HOST_MEM_ALLOC_DESC, 0x16);

struct _ze_context_handle_t {};
struct _ze_command_list_handle_t {
    uint32_t group;
    bool closed = false, running = false;
    // An empty one is a barrier.
    std::vector<std::function<void()>> commands;

    // Only barriers order commands, so those between two run backwards.
    void run() {
        for (size_t start = 0, end = 0; start < commands.size(); start = ++end) {
            while (end < commands.size() && commands[end]) end++;
            for (size_t at = end; at-- > start;) commands[at]();
        }
    }
};
struct _ze_command_queue_handle_t {
    uint32_t group;
    std::vector<ze_command_list_handle_t> submitted;
};

namespace {

constexpr ze_result_t BAD = ZE_RESULT_ERROR_INVALID_ARGUMENT;
constexpr uint64_t TICKS_PER_SECOND = 19200000;

struct Live {
    int objects = 0, contexts = 0;
    ~Live() {
        if (objects + contexts) log("leak: objects, " + std::to_string(objects + contexts));
    }
} live;

// Lists that this thread submitted and has not waited for.
thread_local int running_here = 0;

int card_of(ze_device_handle_t device) { return (intptr_t)device - 1; }

ze_result_t allocate(void** to, int card, Kind kind, size_t bytes) {
    REQUIRE(bytes > 0 && (kind == Kind::pinned || bytes <= memory_bytes()), ZE_RESULT_ERROR_UNSUPPORTED_SIZE);
    return (*to = (void*)heap.allocate(card, kind, bytes)) ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
}

}  // namespace

#define CALL(name, parameters, ...)          \
    extern "C" ze_result_t name parameters { \
        ENTER(ze_result_t);                  \
        __VA_ARGS__;                         \
        return ZE_RESULT_SUCCESS;            \
    }
#define TYPED(pointer, name) REQUIRE((pointer)->stype == ZE_STRUCTURE_TYPE_##name && !(pointer)->pNext, BAD)
// Answers with the count, or goes on to fill that many.
#define LISTED(total) \
    if (*count == 0 || !to) return *count = (total), ZE_RESULT_SUCCESS; \
    REQUIRE(*count == (uint32_t)(total), BAD)
#define APPEND(...) REQUIRE(!list->closed && !signal && !waits, BAD); list->commands.push_back([=] { __VA_ARGS__; })
#define EVENTS ze_event_handle_t signal, uint32_t waits, ze_event_handle_t*

CALL(zeInit, (ze_init_flags_t flags), REQUIRE(flags == ZE_INIT_FLAG_GPU_ONLY, BAD); if (!card_count()) return ZE_RESULT_ERROR_UNINITIALIZED)
CALL(zeDriverGet, (uint32_t * count, ze_driver_handle_t* to), LISTED(1); *to = (ze_driver_handle_t)1)
CALL(zeDriverGetProperties, (ze_driver_handle_t, ze_driver_properties_t* to), TYPED(to, DRIVER_PROPERTIES); to->driverVersion = 0x1036b2a)
CALL(zeDeviceGet, (ze_driver_handle_t, uint32_t* count, ze_device_handle_t* to), LISTED(card_count());
     for (intptr_t card = 0; card < card_count(); card++) to[card] = (ze_device_handle_t)(card + 1))
CALL(zeDeviceGetProperties, (ze_device_handle_t device, ze_device_properties_t* to),
     if (auto* units = (ze_eu_count_ext_t*)std::exchange(to->pNext, nullptr)) { TYPED(units, EU_COUNT_EXT); units->numTotalEUs = 112; }
     TYPED(to, DEVICE_PROPERTIES_1_2);
     to->type = ZE_DEVICE_TYPE_GPU; to->vendorId = 0x8086; to->coreClockRate = 2400; to->maxMemAllocSize = memory_bytes();
     to->flags = ZE_DEVICE_PROPERTY_FLAG_ECC | (number("SIM_INTEGRATED") ? ZE_DEVICE_PROPERTY_FLAG_INTEGRATED : 0);
     to->numSlices = 2; to->numSubslicesPerSlice = 4; to->numEUsPerSubslice = 16;
     to->timerResolution = TICKS_PER_SECOND; to->timestampValidBits = 36;
     uuid_of(0xd0, card_of(device), false, &to->uuid); copy_text(to->name, sizeof to->name, text("SIM_NAME", "Simulated Intel card")))
CALL(zeDeviceGetComputeProperties, (ze_device_handle_t, ze_device_compute_properties_t* to), TYPED(to, DEVICE_COMPUTE_PROPERTIES);
     to->maxTotalGroupSize = 512; to->maxSharedLocalMemory = 64 << 10; to->numSubGroupSizes = 1; to->subGroupSizes[0] = 16)
CALL(zeDeviceGetModuleProperties, (ze_device_handle_t, ze_device_module_properties_t* to), TYPED(to, DEVICE_MODULE_PROPERTIES);
     to->flags = ZE_DEVICE_MODULE_FLAG_FP16)
CALL(zeDeviceGetMemoryAccessProperties, (ze_device_handle_t, ze_device_memory_access_properties_t* to),
     TYPED(to, DEVICE_MEMORY_ACCESS_PROPERTIES); to->sharedSingleDeviceAllocCapabilities = ZE_MEMORY_ACCESS_CAP_FLAG_RW)
CALL(zeDevicePciGetPropertiesExt, (ze_device_handle_t device, ze_pci_ext_properties_t* to), TYPED(to, PCI_EXT_PROPERTIES);
     to->address.domain = 2; to->address.bus = bus_of(card_of(device)))
CALL(zeDeviceGetMemoryProperties, (ze_device_handle_t, uint32_t* count, ze_device_memory_properties_t* to), LISTED(1);
     TYPED(to, DEVICE_MEMORY_PROPERTIES); to->totalSize = memory_bytes())
CALL(zeDeviceGetCacheProperties, (ze_device_handle_t, uint32_t* count, ze_device_cache_properties_t* to), LISTED(1);
     TYPED(to, DEVICE_CACHE_PROPERTIES); to->cacheSize = 64 << 10)
CALL(zeDeviceGetCommandQueueGroupProperties, (ze_device_handle_t, uint32_t* count, ze_command_queue_group_properties_t* to), LISTED(2);
     TYPED(to + 1, COMMAND_QUEUE_GROUP_PROPERTIES); to[0].flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
     to[1].flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY)

CALL(zeContextCreate, (ze_driver_handle_t, const ze_context_desc_t* how, ze_context_handle_t* to), TYPED(how, CONTEXT_DESC);
     log("context: level zero"); live.contexts++; *to = new _ze_context_handle_t)
CALL(zeContextDestroy, (ze_context_handle_t context), REQUIRE(--live.contexts || !live.objects, BAD); delete context)
CALL(zeCommandQueueCreate, (ze_context_handle_t, ze_device_handle_t, const ze_command_queue_desc_t* how, ze_command_queue_handle_t* to),
     TYPED(how, COMMAND_QUEUE_DESC); REQUIRE(how->ordinal < 2 && how->index == 0, BAD); live.objects++;
     *to = new _ze_command_queue_handle_t; (*to)->group = how->ordinal)
CALL(zeCommandQueueDestroy, (ze_command_queue_handle_t queue), REQUIRE(queue->submitted.empty(), BAD); live.objects--; delete queue)
CALL(zeCommandListCreate, (ze_context_handle_t, ze_device_handle_t, const ze_command_list_desc_t* how, ze_command_list_handle_t* to),
     TYPED(how, COMMAND_LIST_DESC); live.objects++; *to = new _ze_command_list_handle_t; (*to)->group = how->commandQueueGroupOrdinal)
CALL(zeCommandListDestroy, (ze_command_list_handle_t list), REQUIRE(!list->running, BAD); live.objects--; delete list)
CALL(zeCommandListClose, (ze_command_list_handle_t list), list->closed = true)
CALL(zeCommandListReset, (ze_command_list_handle_t list), REQUIRE(!list->running, BAD); list->closed = false; list->commands.clear())
CALL(zeCommandQueueExecuteCommandLists, (ze_command_queue_handle_t queue, uint32_t count, ze_command_list_handle_t* lists, ze_fence_handle_t),
     REQUIRE(count == 1 && lists[0]->closed && !lists[0]->running && lists[0]->group == queue->group, BAD);
     running_here++; lists[0]->running = true; queue->submitted.push_back(lists[0]))
CALL(zeCommandQueueSynchronize, (ze_command_queue_handle_t queue, uint64_t),
     for (auto list : queue->submitted) {
         list->run();
         running_here--, list->running = false;
     } queue->submitted.clear())

CALL(zeCommandListAppendBarrier, (ze_command_list_handle_t list, EVENTS), APPEND(); list->commands.back() = nullptr)
CALL(zeCommandListAppendMemoryCopy, (ze_command_list_handle_t list, void* to, const void* from, size_t bytes, EVENTS),
     char *target = heap.resolve_any((uintptr_t)to, bytes, -1), *source = heap.resolve_any((uintptr_t)from, bytes, -1);
     static const bool is_idle = text("SIM_WRONG") == "idle-copy";
     REQUIRE(target && source, BAD); APPEND(if (!is_idle) memcpy(target, source, bytes)))
CALL(zeCommandListAppendMemoryFill, (ze_command_list_handle_t list, void* to, const void* pattern, size_t width, size_t bytes, EVENTS),
     char* target = heap.resolve((uintptr_t)to, bytes, -1); REQUIRE(target && width == 1, BAD);
     APPEND(memset(target, *(const char*)pattern, bytes)))
CALL(zeCommandListAppendWriteGlobalTimestamp, (ze_command_list_handle_t list, uint64_t* to, EVENTS),
     REQUIRE(heap.resolve((uintptr_t)to, 8, -1) && (uintptr_t)to % 8 == 0, BAD);
     APPEND(double now = std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
            *to = (uint64_t)(now * TICKS_PER_SECOND) % (1ull << 36)))

CALL(zeMemAllocDevice, (ze_context_handle_t, const ze_device_mem_alloc_desc_t* how, size_t bytes, size_t, ze_device_handle_t device, void** to),
     TYPED(how, DEVICE_MEM_ALLOC_DESC); return allocate(to, card_of(device), Kind::device, bytes))
CALL(zeMemAllocHost, (ze_context_handle_t, const ze_host_mem_alloc_desc_t* how, size_t bytes, size_t, void** to),
     TYPED(how, HOST_MEM_ALLOC_DESC); return allocate(to, 0, Kind::pinned, bytes))
CALL(zeMemAllocShared,
     (ze_context_handle_t, const ze_device_mem_alloc_desc_t* on_device, const ze_host_mem_alloc_desc_t* on_host, size_t bytes,
      size_t, ze_device_handle_t device, void** to),
     TYPED(on_device, DEVICE_MEM_ALLOC_DESC); TYPED(on_host, HOST_MEM_ALLOC_DESC);
     if (bytes > heap.free_bytes(card_of(device))) return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
     return allocate(to, card_of(device), Kind::managed, bytes))
CALL(zeMemFree, (ze_context_handle_t, void* address), REQUIRE(!running_here, BAD);
     REQUIRE(heap.release((uintptr_t)address, {Kind::device, Kind::pinned, Kind::managed}), BAD))
