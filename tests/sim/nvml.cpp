// A simulated NVML for the simulated CUDA driver's cards. It numbers them the other way round,
// and card N has N + 1 MiB in use. With -DOLD_DRIVER it lacks what came after driver 470.
//
// SIM_LOAD, SIM_THROTTLE (NVML's bits), SIM_ECC, SIM_C2C, SIM_PID and SIM_MPS_PID set readings.
// SIM_IDLE_LINK and SIM_BUSY_LINK, as 100 * generation + width, set the link outside and inside a CUDA process.

#include <dlfcn.h>

#include "script.hpp"

#ifdef VENDOR_HEADERS
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#else
typedef int nvmlReturn_t, nvmlTemperatureSensors_t, nvmlClockType_t, nvmlMemoryErrorType_t, nvmlEccCounterType_t;
typedef int nvmlEnableState_t, nvmlTemperatureThresholds_t, nvmlPageRetirementCause_t, nvmlValueType_t;
typedef int nvmlIntNvLinkDeviceType_t, nvmlGpuVirtualizationMode_t;
typedef void* nvmlDevice_t;
struct nvmlFieldValue_t {
    unsigned fieldId, scopeId;
    long long timestamp, latencyUsec;
    nvmlValueType_t valueType;
    nvmlReturn_t nvmlReturn;
    union {
        unsigned long long ullVal;
    } value;
};
struct nvmlPciInfo_t {
    char busIdLegacy[16];
    unsigned domain, bus, device, pciDeviceId, pciSubSystemId;
    char busId[32];
};
struct nvmlMemory_t {
    unsigned long long total, free, used;
};
struct nvmlMemory_v2_t {
    unsigned version;
    unsigned long long total, reserved, free, used;
};
struct nvmlUtilization_t {
    unsigned gpu, memory;
};
struct nvmlC2cModeInfo_v1_t {
    unsigned isC2cEnabled;
};
struct nvmlProcessInfo_v2_t {
    unsigned pid;
    unsigned long long usedGpuMemory;
    unsigned gpuInstanceId, computeInstanceId;
};
struct nvmlGpuFabricInfo_t {
    unsigned char clusterUuid[16];
    nvmlReturn_t status;
    unsigned cliqueId;
    unsigned char state;
};
struct nvmlGpuFabricInfo_v2_t {
    unsigned version;
    unsigned char clusterUuid[16];
    nvmlReturn_t status;
    unsigned cliqueId;
    unsigned char state;
    unsigned healthMask;
};
typedef nvmlGpuFabricInfo_v2_t nvmlGpuFabricInfoV_t;
struct nvmlEccSramErrorStatus_t {
    unsigned version;
    unsigned long long counts[11];
    unsigned bThresholdExceeded;
};
struct nvmlRepairStatus_t {
    unsigned version, bChannelRepairPending, bTpcRepairPending;
};
struct nvmlUnrepairableMemoryStatus_v1_t {
    unsigned bUnrepairableMemory;
};
struct nvmlConfComputeSystemState_t {
    unsigned environment, ccFeature, devToolsMode;
};
#endif

CONSTANT(NVML_ERROR_NOT_SUPPORTED, 3);
CONSTANT(NVML_ERROR_NO_PERMISSION, 4);
CONSTANT(NVML_ERROR_NOT_FOUND, 6);
CONSTANT(NVML_ERROR_INSUFFICIENT_SIZE, 7);
CONSTANT(NVML_ERROR_ARGUMENT_VERSION_MISMATCH, 25);
CONSTANT(NVML_ERROR_DEPRECATED, 26);
CONSTANT(NVML_CLOCK_MEM, 2);
CONSTANT(NVML_GPU_FABRIC_STATE_NOT_STARTED, 1);
CONSTANT(NVML_GPU_FABRIC_STATE_IN_PROGRESS, 2);
CONSTANT(NVML_GPU_FABRIC_STATE_COMPLETED, 3);
CONSTANT(NVML_GPU_FABRIC_HEALTH_MASK_DEGRADED_BW_TRUE, 1);
CONSTANT(NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_DEGRADED_BW, 0);
CONSTANT(NVML_GPU_FABRIC_HEALTH_MASK_ROUTE_UNHEALTHY_TRUE, 1);
CONSTANT(NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_UNHEALTHY, 4);
CONSTANT(NVML_GPU_RECOVERY_ACTION_RECOVER_IMEX_DOMAIN, 5);
CONSTANT(NVML_GPU_RECOVERY_ACTION_BUS_RESET, 6);
CONSTANT(NVML_GPU_RECOVERY_ACTION_SYSTEM_REBOOT, 7);
CONSTANT(NVML_GPU_VIRTUALIZATION_MODE_PASSTHROUGH, 1);
CONSTANT(NVML_GPU_VIRTUALIZATION_MODE_VGPU, 2);
// The fields and value types that devtool names by number.
CONSTANT(NVML_FI_DEV_MEMORY_TEMP, 82);
CONSTANT(NVML_FI_DEV_POWER_INSTANT, 186);
CONSTANT(NVML_FI_DEV_GET_GPU_RECOVERY_ACTION, 230);
CONSTANT(NVML_FI_DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL, 38);
CONSTANT(NVML_FI_DEV_NVLINK_CRC_DATA_ERROR_COUNT_TOTAL, 45);
CONSTANT(NVML_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL, 52);
CONSTANT(NVML_FI_DEV_NVLINK_RECOVERY_ERROR_COUNT_TOTAL, 59);
CONSTANT(NVML_FI_DEV_NVLINK_COUNT_RCV_ERRORS, 208);
CONSTANT(NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS, 215);
CONSTANT(NVML_FI_DEV_NVLINK_SPEED_MBPS_COMMON, 90);
CONSTANT(NVML_FI_DEV_NVLINK_GET_SPEED, 164);
CONSTANT(NVML_NVLINK_DEVICE_TYPE_IBMNPU, 1);
CONSTANT(NVML_NVLINK_DEVICE_TYPE_SWITCH, 2);
CONSTANT(NVML_VALUE_TYPE_UNSIGNED_INT, 1);
CONSTANT(NVML_VALUE_TYPE_UNSIGNED_LONG_LONG, 3);
CONSTANT(NVML_MEMORY_ERROR_TYPE_UNCORRECTED, 1);

using namespace sim;

#define CALL(name, parameters, ...)           \
    extern "C" nvmlReturn_t name parameters { \
        ENTER(nvmlReturn_t);                  \
        __VA_ARGS__;                          \
        return nvmlReturn_t();                \
    }
#define READING(name, Type, value) CALL(name, (nvmlDevice_t device, Type * to), return give(device, #name, {value}, to))

namespace {

constexpr intptr_t SLICE = 0x100;
int card_of(nvmlDevice_t device) { return ((intptr_t)device - 1) % SLICE; }
bool is_slice(nvmlDevice_t device) { return (intptr_t)device > SLICE; }

int link_now() { return dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD) ? number("SIM_BUSY_LINK", 416) : number("SIM_IDLE_LINK", 116); }

std::string with(const char* call, int argument, const char* more = "") { return call + ("(" + std::to_string(argument)) + more + ")"; }

// Stores the values of SIM_ANSWERS, or else the usual ones. With none of those, it refuses.
template <class... T> nvmlReturn_t give(nvmlDevice_t device, const std::string& key, std::vector<long long> usual, T*... to) {
    const Answer* given = answer(key, card_of(device));
    if (int code = given ? given->code : usual.empty() ? NVML_ERROR_NOT_SUPPORTED : 0) return (nvmlReturn_t)code;
    size_t nth = 0;
    ((*to = (T)(given ? (*given)[nth] : usual[nth]), nth++), ...);
    return nvmlReturn_t();
}

constexpr unsigned USUAL_LIMIT_MILLIWATTS = 300000;

// Replaces a reading of power while the card computes. defects.hpp tells how much it draws.
template <class T> nvmlReturn_t under_load(nvmlDevice_t device, nvmlReturn_t code, T* milliwatts) {
    const Answer* limit = answer("nvmlDeviceGetEnforcedPowerLimit", card_of(device));
    long percent = 0;
    if (code == 0 && std::ifstream(draw_marker(card_of(device))) >> percent)
        *milliwatts = (limit && !limit->code ? (*limit)[0] : USUAL_LIMIT_MILLIWATTS) * percent / 100;
    return code;
}

// Total, free and used.
std::vector<long long> memory_of(nvmlDevice_t device) {
    long long total = memory_bytes(), used = (card_of(device) + 1) << 20;
    return {total, total - used, used};
}

int memory_refusal(nvmlDevice_t device) {
    if (number("SIM_INTEGRATED")) return NVML_ERROR_NOT_SUPPORTED;
    return number("SIM_MIG") && !is_slice(device) ? NVML_ERROR_NO_PERMISSION : 0;
}

nvmlReturn_t list_process(unsigned pid, unsigned* count, nvmlProcessInfo_v2_t* to) {
    unsigned room = *count;
    *count = pid != 0;
    if (*count > room) return (nvmlReturn_t)NVML_ERROR_INSUFFICIENT_SIZE;
    if (*count) to->pid = pid, to->usedGpuMemory = 1 << 20;
    return nvmlReturn_t();
}

nvmlReturn_t count_pages(nvmlDevice_t device, int cause, unsigned* count) {
    unsigned room = *count;
    if (nvmlReturn_t code = give(device, with("nvmlDeviceGetRetiredPages", cause), {}, count)) return code;
    return (nvmlReturn_t)(*count > room ? NVML_ERROR_INSUFFICIENT_SIZE : 0);
}

nvmlReturn_t give_text(nvmlDevice_t device, const std::string& key, char* to, unsigned room) {
    const Answer* given = answer(key, card_of(device));
    if (int code = given ? given->code : NVML_ERROR_NOT_SUPPORTED) return (nvmlReturn_t)code;
    if (given->values.at(0).size() >= room) return (nvmlReturn_t)NVML_ERROR_INSUFFICIENT_SIZE;
    copy_text(to, room, given->values[0]);
    return nvmlReturn_t();
}

template <class Struct> bool has_version(const Struct* given, unsigned version) { return given->version == (sizeof *given | version << 24); }

}  // namespace

CALL(nvmlInit_v2, ())
CALL(nvmlShutdown, ())
CALL(nvmlSystemGetDriverVersion, (char* to, unsigned room), copy_text(to, room, answered_text(__func__, 0, "470.57.02")))
CALL(nvmlDeviceGetCount_v2, (unsigned* count), *count = card_count())
CALL(nvmlDeviceGetHandleByIndex_v2, (unsigned index, nvmlDevice_t* to), *to = (nvmlDevice_t)(intptr_t)(card_count() - index))
CALL(nvmlDeviceGetUUID, (nvmlDevice_t device, char* to, unsigned room),
     unsigned char bytes[16]; uuid_of(0xa0, card_of(device), is_slice(device), bytes); unsigned word = bytes[0] * 0x0101u;
     snprintf(to, room, "%s-%x%x-%x-%x-%x-%x%x%x", is_slice(device) ? "MIG" : "GPU", word, word, word, word, word, word, word, word);
     copy_text(to, room, answered_text(__func__, 0, to)))
CALL(nvmlDeviceGetPciInfo_v3, (nvmlDevice_t device, nvmlPciInfo_t* to),
     snprintf(to->busId, sizeof to->busId, "00000000:%02X:00.0", bus_of(card_of(device)));
     copy_text(to->busId, sizeof to->busId, answered_text(__func__, 6, to->busId)))
CALL(nvmlDeviceGetMemoryInfo, (nvmlDevice_t device, nvmlMemory_t* to),
     if (int code = memory_refusal(device)) return (nvmlReturn_t)code;
     return give(device, __func__, memory_of(device), &to->total, &to->free, &to->used))
CALL(nvmlDeviceGetUtilizationRates, (nvmlDevice_t device, nvmlUtilization_t* to), return give(device, __func__, {number("SIM_LOAD")}, &to->gpu))
CALL(nvmlDeviceGetTemperature, (nvmlDevice_t device, nvmlTemperatureSensors_t, unsigned* to), return give(device, __func__, {41}, to))
CALL(nvmlDeviceGetClockInfo, (nvmlDevice_t device, nvmlClockType_t clock, unsigned* to),
     return give(device, with(__func__, clock), {clock == NVML_CLOCK_MEM ? 2000 : 345}, to))
CALL(nvmlDeviceGetTotalEccErrors, (nvmlDevice_t device, nvmlMemoryErrorType_t type, nvmlEccCounterType_t counter, unsigned long long* to),
     return give(device, with(__func__, type, counter ? ",aggregate" : ",volatile"),
                 {type == NVML_MEMORY_ERROR_TYPE_UNCORRECTED ? number("SIM_ECC") : 7}, to))
CALL(nvmlDeviceGetPowerUsage, (nvmlDevice_t device, unsigned* to), return under_load(device, give(device, __func__, {71500}, to), to))
READING(nvmlDeviceGetEnforcedPowerLimit, unsigned, USUAL_LIMIT_MILLIWATTS)
READING(nvmlDeviceGetCurrentClocksThrottleReasons, unsigned long long, number("SIM_THROTTLE", 1))
READING(nvmlDeviceGetCurrPcieLinkGeneration, unsigned, link_now() / 100)
READING(nvmlDeviceGetCurrPcieLinkWidth, unsigned, link_now() % 100)
READING(nvmlDeviceGetMaxPcieLinkGeneration, unsigned, 4)
READING(nvmlDeviceGetMaxPcieLinkWidth, unsigned, 16)
READING(nvmlDeviceGetMaxMigDeviceCount, unsigned, 7)
CALL(nvmlDeviceGetMigMode, (nvmlDevice_t device, unsigned* now, unsigned* pending),
     return give(device, __func__, {number("SIM_MIG"), number("SIM_MIG")}, now, pending))
CALL(nvmlDeviceGetMigDeviceHandleByIndex, (nvmlDevice_t device, unsigned index, nvmlDevice_t* to),
     if (index != 2) return (nvmlReturn_t)NVML_ERROR_NOT_FOUND; *to = (nvmlDevice_t)((intptr_t)device + SLICE))
CALL(nvmlDeviceGetComputeRunningProcesses_v2, (nvmlDevice_t, unsigned* count, nvmlProcessInfo_v2_t* to),
     return list_process(number("SIM_PID"), count, to))
CALL(nvmlDeviceGetMPSComputeRunningProcesses_v2, (nvmlDevice_t, unsigned* count, nvmlProcessInfo_v2_t* to),
     return list_process(number("SIM_MPS_PID"), count, to))

// These are refused unless SIM_ANSWERS has them.
READING(nvmlDeviceGetPcieReplayCounter, unsigned, )
READING(nvmlDeviceGetPowerManagementDefaultLimit, unsigned, )
READING(nvmlDeviceGetRetiredPagesPendingStatus, nvmlEnableState_t, )
CALL(nvmlDeviceGetEccMode, (nvmlDevice_t device, nvmlEnableState_t* now, nvmlEnableState_t* pending), return give(device, __func__, {}, now, pending))
CALL(nvmlDeviceGetRemappedRows, (nvmlDevice_t device, unsigned* corrected, unsigned* uncorrected, unsigned* pending, unsigned* failed),
     return give(device, __func__, {}, corrected, uncorrected, pending, failed))
CALL(nvmlDeviceGetTemperatureThreshold, (nvmlDevice_t device, nvmlTemperatureThresholds_t which, unsigned* to),
     return give(device, with(__func__, which), {}, to))
CALL(nvmlDeviceGetNvLinkState, (nvmlDevice_t device, unsigned link, nvmlEnableState_t* to), return give(device, with(__func__, link), {}, to))
CALL(nvmlDeviceGetNvLinkRemoteDeviceType, (nvmlDevice_t device, unsigned link, nvmlIntNvLinkDeviceType_t* to),
     return give(device, with(__func__, link), {}, to))
// Its answer is the other card's number.
CALL(nvmlDeviceGetNvLinkRemotePciInfo_v2, (nvmlDevice_t device, unsigned link, nvmlPciInfo_t* to), int card = 0;
     if (nvmlReturn_t code = give(device, with(__func__, link), {}, &card)) return code;
     snprintf(to->busId, sizeof to->busId, "00000000:%02X:00.0", bus_of(card)))
CALL(nvmlDeviceGetRetiredPages, (nvmlDevice_t device, nvmlPageRetirementCause_t cause, unsigned* count, unsigned long long*),
     return count_pages(device, cause, count))
CALL(nvmlDeviceGetRetiredPages_v2, (nvmlDevice_t device, nvmlPageRetirementCause_t cause, unsigned* count, unsigned long long*, unsigned long long*),
     return count_pages(device, cause, count))
CALL(nvmlDeviceGetName, (nvmlDevice_t device, char* to, unsigned room),
     if (answer(__func__, card_of(device))) return give_text(device, __func__, to, room);
     copy_text(to, room, text("SIM_NAME", "Simulated CUDA card")))
CALL(nvmlDeviceGetSerial, (nvmlDevice_t device, char* to, unsigned room), return give_text(device, __func__, to, room))
CALL(nvmlDeviceGetBoardPartNumber, (nvmlDevice_t device, char* to, unsigned room), return give_text(device, __func__, to, room))
CALL(nvmlDeviceGetVbiosVersion, (nvmlDevice_t device, char* to, unsigned room), return give_text(device, __func__, to, room))
CALL(nvmlDeviceValidateInforom, (nvmlDevice_t device), unsigned ignored; return give(device, __func__, {}, &ignored))
READING(nvmlDeviceGetVirtualizationMode, nvmlGpuVirtualizationMode_t, )
CALL(nvmlDeviceGetFieldValues, (nvmlDevice_t device, int count, nvmlFieldValue_t* fields),
     for (nvmlFieldValue_t* field = fields; field < fields + count; field++) {
         field->nvmlReturn = give(device, with("field", field->fieldId), {}, &field->valueType, &field->value.ullVal);
         if (field->fieldId == NVML_FI_DEV_POWER_INSTANT) under_load(device, field->nvmlReturn, &field->value.ullVal);
     })

#ifndef OLD_DRIVER
CALL(nvmlDeviceGetMemoryInfo_v2, (nvmlDevice_t device, nvmlMemory_v2_t* to),
     REQUIRE(to->version == (sizeof *to | 2 << 24), (nvmlReturn_t)25);
     if (int code = memory_refusal(device)) return (nvmlReturn_t)code;
     auto bytes = memory_of(device);
     return give(device, __func__, {to->version, bytes[0], 0, bytes[1], bytes[2]}, &to->version, &to->total, &to->reserved, &to->free, &to->used))
CALL(nvmlDeviceGetC2cModeInfoV, (nvmlDevice_t device, nvmlC2cModeInfo_v1_t* to), return give(device, __func__, {number("SIM_C2C")}, &to->isC2cEnabled))
READING(nvmlDeviceGetModuleId, unsigned, )
READING(nvmlDeviceGetGpuMaxPcieLinkGeneration, unsigned, )
CALL(nvmlSystemGetConfComputeState, (nvmlConfComputeSystemState_t * to), return give((nvmlDevice_t)1, __func__, {}, &to->environment, &to->ccFeature))
// Its answer is the state, the status and the health mask.
CALL(nvmlDeviceGetGpuFabricInfoV, (nvmlDevice_t device, nvmlGpuFabricInfoV_t* given), auto* to = (nvmlGpuFabricInfo_v2_t*)given;
     REQUIRE(has_version(to, 2), (nvmlReturn_t)NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
     return give(device, __func__, {}, &to->state, &to->status, &to->healthMask))
CALL(nvmlDeviceGetGpuFabricInfo, (nvmlDevice_t device, nvmlGpuFabricInfo_t* to), return give(device, __func__, {}, &to->state, &to->status))
CALL(nvmlDeviceGetSramEccErrorStatus, (nvmlDevice_t device, nvmlEccSramErrorStatus_t* to),
     REQUIRE(has_version(to, 1), (nvmlReturn_t)NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
     return give(device, __func__, {}, &to->bThresholdExceeded))
CALL(nvmlDeviceGetRepairStatus, (nvmlDevice_t device, nvmlRepairStatus_t* to),
     REQUIRE(has_version(to, 1), (nvmlReturn_t)NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
     return give(device, __func__, {}, &to->bChannelRepairPending, &to->bTpcRepairPending))
CALL(nvmlDeviceGetUnrepairableMemoryFlag_v1, (nvmlDevice_t device, nvmlUnrepairableMemoryStatus_v1_t* to),
     return give(device, __func__, {}, &to->bUnrepairableMemory))
#endif
