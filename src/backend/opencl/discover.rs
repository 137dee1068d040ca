//! OpenCL's platforms and devices, and their facts.

use std::ffi::c_void;

use cl3::device::*;
use cl3::error_codes::DLOPEN_RUNTIME_LOAD_FAILED;
use cl3::platform::{CL_PLATFORM_NAME, CL_PLATFORM_VERSION, get_platform_data, get_platform_ids};

use super::api::{API, failed, integer};
use crate::backend::facts::{self, MAX_MEMORY_BYTES, c_text, plausible};
use crate::device::number::Number;
use crate::device::{
    Cache, DeviceInfo, DeviceKind, DriverFacts, FoundDevice, MemoryInfo, Route, RouteRank,
};
use crate::error::{Error, Result};

const NO_PLATFORM: i32 = -1001;

// The queries of extensions, by their numbers in `cl_ext.h`.
const UUID_KHR: u32 = 0x106A;
const LUID_VALID_KHR: u32 = 0x106C;
const LUID_KHR: u32 = 0x106D;
const PCI_BUS_INFO_KHR: u32 = 0x410F;
const WARP_SIZE_NV: u32 = 0x4003;
const PCI_BUS_ID_NV: u32 = 0x4008;
const PCI_SLOT_ID_NV: u32 = 0x4009;
const PCI_DOMAIN_ID_NV: u32 = 0x400A;
const TOPOLOGY_AMD: u32 = 0x4037;
const BOARD_NAME_AMD: u32 = 0x4038;
const WAVEFRONT_WIDTH_AMD: u32 = 0x4043;

const LOADER: &str = if cfg!(windows) {
    "OpenCL.dll"
} else if cfg!(target_vendor = "apple") {
    "OpenCL.framework"
} else {
    "libOpenCL.so.1"
};

#[derive(Clone, Copy)]
pub(super) struct Device {
    pub id: *mut c_void,
    pub platform: *mut c_void,
}

// SAFETY: device and platform ids are valid on any thread for the life of the process.
unsafe impl Send for Device {}
// SAFETY: as above.
unsafe impl Sync for Device {}

/// Platforms are sorted by name, since the loader's own order is that of a directory listing.
pub(super) fn devices(driver: &mut DriverFacts) -> Result<Vec<Device>> {
    let mut platforms = match get_platform_ids() {
        Err(DLOPEN_RUNTIME_LOAD_FAILED) => {
            return Err(Error::unavailable(format!("{LOADER} not found")));
        }
        Err(NO_PLATFORM) => Vec::new(),
        listed => listed.map_err(failed("clGetPlatformIDs"))?,
    };
    driver.library = Some(LOADER.to_owned());
    if platforms.is_empty() {
        return Err(Error::unavailable("the loader finds no OpenCL driver"));
    }
    let text = |platform, query| c_text(&get_platform_data(platform, query).ok()?);
    platforms.sort_by_cached_key(|p| (text(*p, CL_PLATFORM_NAME), text(*p, CL_PLATFORM_VERSION)));
    let versions: Vec<_> = platforms.iter().filter_map(|p| text(*p, CL_PLATFORM_VERSION)).collect();
    driver.version = facts::text(&versions.join("; "));
    let mut devices = Vec::new();
    for platform in platforms {
        match get_device_ids(platform, CL_DEVICE_TYPE_ALL) {
            Ok(ids) => devices.extend(ids.into_iter().map(|id| Device { id, platform })),
            Err(code) => {
                let name = text(platform, CL_PLATFORM_NAME).unwrap_or_default();
                driver.partial_fault = Some(format!("{name}: {}", failed("clGetDeviceIDs")(code)));
            }
        }
    }
    Ok(devices)
}

impl Device {
    fn bytes(&self, query: u32) -> Option<Vec<u8>> {
        get_device_data(self.id, query).ok()
    }

    fn text(&self, query: u32) -> Option<String> {
        c_text(&self.bytes(query)?)
    }

    fn integer(&self, query: u32) -> Option<u64> {
        integer(get_device_data(self.id, query))
    }

    fn count<T: TryFrom<u64>>(&self, query: u32, most: u64) -> Option<T> {
        plausible(self.integer(query)?, most)
    }

    /// A simulator may claim to be both.
    pub fn is_cpu_and_gpu(&self) -> (bool, bool) {
        let bits = self.integer(CL_DEVICE_TYPE).unwrap_or(0);
        (bits & CL_DEVICE_TYPE_CPU != 0, bits & CL_DEVICE_TYPE_GPU != 0)
    }

    fn pci(&self, has: impl Fn(&str) -> bool) -> Option<String> {
        if has("cl_khr_pci_bus_info") {
            let [domain, bus, slot, function] =
                bytemuck::try_pod_read_unaligned(&self.bytes(PCI_BUS_INFO_KHR)?).ok()?;
            facts::pci_address(domain, bus, slot, function)
        } else if has("cl_nv_device_attribute_query") {
            let (bus, slot) =
                (self.integer(PCI_BUS_ID_NV)? as u32, self.integer(PCI_SLOT_ID_NV)? as u32);
            facts::pci_address(self.integer(PCI_DOMAIN_ID_NV)? as u32, bus, slot >> 3, slot & 7)
        } else if has("cl_amd_device_attribute_query") {
            // A 4-byte type, 17 unused bytes, then bus, slot and function. It has no domain.
            let topology: [u8; 24] = self.bytes(TOPOLOGY_AMD)?.try_into().ok()?;
            let [bus, slot, function] = [21, 22, 23].map(|at| u32::from(topology[at]));
            in_its_domain(facts::pci_address(0, bus, slot, function).filter(|_| topology[0] == 1)?)
        } else {
            None
        }
    }

    pub fn describe_route(&self, index: u32) -> FoundDevice {
        let extensions = self.text(CL_DEVICE_EXTENSIONS);
        let has = |name: &str| extensions.iter().flat_map(|all| all.split(' ')).any(|e| e == name);
        let if_has = |extension, query| has(extension).then_some(query);
        let amd = |query| if_has("cl_amd_device_attribute_query", query);
        let identity = |query| self.bytes(if_has("cl_khr_device_uuid", query)?);
        let types = Number::portable_names(has("cl_khr_fp64"), has("cl_khr_fp16"));
        let warp_size =
            if_has("cl_nv_device_attribute_query", WARP_SIZE_NV).or(amd(WAVEFRONT_WIDTH_AMD));
        let (is_cpu, is_gpu) = self.is_cpu_and_gpu();
        // The name comes first, since PoCL gives Intel's id to a CPU that it does not know.
        let maker = self.text(CL_DEVICE_VENDOR);
        let vendor = (maker.as_deref().and_then(facts::known_vendor))
            .or_else(|| facts::vendor_from_id(self.integer(CL_DEVICE_VENDOR_ID)? as u32))
            .or_else(|| facts::vendor_from_name(&maker?));
        // NVIDIA and AMD answer this query with their first level, which would pass for the last.
        let cache = self.count(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, 1 << 32);
        let cache = cache.filter(|_| is_cpu || vendor.as_deref() == Some("intel"));
        let mut info = DeviceInfo {
            kind: if is_gpu { DeviceKind::Gpu } else { DeviceKind::Unknown },
            name: amd(BOARD_NAME_AMD)
                .and_then(|query| self.text(query))
                // Apple adds these words, and only the name joins its card to Metal's.
                .or_else(|| {
                    Some(self.text(CL_DEVICE_NAME)?.trim_end_matches(" Compute Engine").into())
                }),
            vendor,
            uuid: identity(UUID_KHR).and_then(|bytes| facts::uuid("GPU-", bytes.try_into().ok()?)),
            pci: self.pci(has),
            compute_units: self.count(CL_DEVICE_MAX_COMPUTE_UNITS, 1 << 14),
            memory: MemoryInfo {
                total_bytes: self.count(CL_DEVICE_GLOBAL_MEM_SIZE, MAX_MEMORY_BYTES),
                shared: self.integer(CL_DEVICE_HOST_UNIFIED_MEMORY).map(|unified| unified != 0),
                max_buffer_bytes: self.count(CL_DEVICE_MAX_MEM_ALLOC_SIZE, MAX_MEMORY_BYTES),
                ..MemoryInfo::default()
            },
            clock_hz: self
                .count::<u64>(CL_DEVICE_MAX_CLOCK_FREQUENCY, 50_000)
                .map(|mhz| mhz * 1_000_000),
            caches: cache
                .map(|size_bytes| Cache { level: None, size_bytes, count: 1 })
                .into_iter()
                .collect(),
            cache_line_bytes: self.count(CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE, 4096),
            max_threads_per_group: self.count(CL_DEVICE_MAX_WORK_GROUP_SIZE, 1 << 20),
            warp_size: warp_size.and_then(|query| self.count(query, 256)),
            shared_memory_bytes: self.count(CL_DEVICE_LOCAL_MEM_SIZE, 1 << 32),
            number_types: extensions.is_some().then_some(types),
            driver_version: self.text(CL_DRIVER_VERSION),
            ..DeviceInfo::default()
        };
        if is_cpu || info.name.as_deref().is_some_and(facts::is_software_renderer) {
            facts::mark_as_software(&mut info);
        }
        let platform = get_platform_data(self.platform, CL_PLATFORM_NAME);
        let platform = platform.ok().and_then(|name| c_text(&name)).unwrap_or_default();
        // Microsoft's layer over DX12 makes these two up.
        if platform == "OpenCLOn12" {
            (info.compute_units, info.clock_hz) = (None, None);
        }
        // Intel's own stack for kernels is its OpenCL driver.
        let is_native = platform.starts_with("Intel");
        let rank = if is_native { RouteRank::Native } else { RouteRank::Fallback };
        let has_luid = has("cl_khr_device_uuid") && self.integer(LUID_VALID_KHR) == Some(1);
        let luid = has_luid.then(|| self.integer(LUID_KHR)).flatten();
        FoundDevice { luid, ..FoundDevice::new(Route::new(API, index), rank, info) }
    }
}

/// An AMD card's address, with the domain that the bus has for it, unless that is ambiguous.
fn in_its_domain(address: String) -> Option<String> {
    let mut cards = crate::backend::pci::cards();
    cards.retain(|card| card.vendor == "amd" && card.address.ends_with(&address[4..]));
    match &cards[..] {
        [] => Some(address),
        [only] => Some(only.address.clone()),
        _ => None,
    }
}
