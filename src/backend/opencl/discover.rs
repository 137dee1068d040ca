//! Lists OpenCL's platforms and devices, and reads their facts.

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

// These are the numbers that `cl_ext.h` gives to the queries of extensions.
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

/// The type of an answer to [`TOPOLOGY_AMD`] that holds a PCI address.
const TOPOLOGY_TYPE_PCIE_AMD: u8 = 1;

const UUID_EXTENSION: &str = "cl_khr_device_uuid";
const NVIDIA_EXTENSION: &str = "cl_nv_device_attribute_query";
const AMD_EXTENSION: &str = "cl_amd_device_attribute_query";

const LOADER: &str = if cfg!(windows) {
    "OpenCL.dll"
} else if cfg!(target_vendor = "apple") {
    "OpenCL.framework"
} else {
    "libOpenCL.so.1"
};

/// A device that OpenCL lists.
#[derive(Clone, Copy)]
pub(super) struct OpenClDevice {
    pub id: *mut c_void,
    pub platform: *mut c_void,
}

// SAFETY: device and platform ids are valid on any thread for the life of the process.
unsafe impl Send for OpenClDevice {}
// SAFETY: the ids are never changed, and are valid on any thread.
unsafe impl Sync for OpenClDevice {}

/// Lists the devices of all platforms. Platforms are sorted by name, since the loader's own order
/// is that of a directory listing.
pub(super) fn devices(driver: &mut DriverFacts) -> Result<Vec<OpenClDevice>> {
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
    platforms.sort_by_cached_key(|&platform| {
        (platform_text(platform, CL_PLATFORM_NAME), platform_text(platform, CL_PLATFORM_VERSION))
    });
    let versions: Vec<_> = platforms
        .iter()
        .filter_map(|&platform| platform_text(platform, CL_PLATFORM_VERSION))
        .collect();
    driver.version = facts::text(&versions.join("; "));
    let mut devices = Vec::new();
    for platform in platforms {
        match get_device_ids(platform, CL_DEVICE_TYPE_ALL) {
            Ok(ids) => devices.extend(ids.into_iter().map(|id| OpenClDevice { id, platform })),
            Err(code) => {
                let name = platform_text(platform, CL_PLATFORM_NAME).unwrap_or_default();
                driver.partial_fault = Some(format!("{name}: {}", failed("clGetDeviceIDs")(code)));
            }
        }
    }
    Ok(devices)
}

fn platform_text(platform: *mut c_void, query: u32) -> Option<String> {
    c_text(&get_platform_data(platform, query).ok()?)
}

/// The types that a device claims to have. A simulator may claim both.
pub(super) struct ClaimedTypes {
    pub is_cpu: bool,
    pub is_gpu: bool,
}

/// The names of a device's extensions, separated by spaces, or `None` if it does not list them.
struct Extensions(Option<String>);

impl Extensions {
    fn has(&self, name: &str) -> bool {
        self.0.as_ref().is_some_and(|all| all.split(' ').any(|extension| extension == name))
    }

    fn number_types(&self) -> Option<Vec<String>> {
        self.0.as_ref()?;
        Some(Number::portable_names(self.has("cl_khr_fp64"), self.has("cl_khr_fp16")))
    }
}

impl OpenClDevice {
    fn bytes(&self, query: u32) -> Option<Vec<u8>> {
        get_device_data(self.id, query).ok()
    }

    fn text(&self, query: u32) -> Option<String> {
        c_text(&self.bytes(query)?)
    }

    fn integer(&self, query: u32) -> Option<u64> {
        integer(get_device_data(self.id, query))
    }

    fn count<T: TryFrom<u64>>(&self, query: u32, max: u64) -> Option<T> {
        plausible(self.integer(query)?, max)
    }

    pub fn claimed_types(&self) -> ClaimedTypes {
        let bits = self.integer(CL_DEVICE_TYPE).unwrap_or(0);
        ClaimedTypes {
            is_cpu: bits & CL_DEVICE_TYPE_CPU != 0,
            is_gpu: bits & CL_DEVICE_TYPE_GPU != 0,
        }
    }

    fn vendor(&self) -> Option<String> {
        // The name comes first, since PoCL gives Intel's id to a CPU that it does not know.
        let name = self.text(CL_DEVICE_VENDOR);
        if let Some(vendor) = name.as_deref().and_then(facts::known_vendor) {
            return Some(vendor);
        }
        if let Some(id) = self.integer(CL_DEVICE_VENDOR_ID)
            && let Some(vendor) = facts::vendor_from_id(id as u32)
        {
            return Some(vendor);
        }
        facts::vendor_from_name(&name?)
    }

    fn name(&self, extensions: &Extensions) -> Option<String> {
        if extensions.has(AMD_EXTENSION)
            && let Some(name) = self.text(BOARD_NAME_AMD)
        {
            return Some(name);
        }
        // Apple adds these words, and only the name joins its card to Metal's.
        Some(self.text(CL_DEVICE_NAME)?.trim_end_matches(" Compute Engine").to_owned())
    }

    fn uuid(&self, extensions: &Extensions) -> Option<String> {
        if !extensions.has(UUID_EXTENSION) {
            return None;
        }
        facts::uuid("GPU-", self.bytes(UUID_KHR)?.try_into().ok()?)
    }

    fn luid(&self, extensions: &Extensions) -> Option<u64> {
        if !extensions.has(UUID_EXTENSION) || self.integer(LUID_VALID_KHR) != Some(1) {
            return None;
        }
        self.integer(LUID_KHR)
    }

    fn warp_size(&self, extensions: &Extensions) -> Option<u32> {
        if extensions.has(NVIDIA_EXTENSION) {
            self.count(WARP_SIZE_NV, 256)
        } else if extensions.has(AMD_EXTENSION) {
            self.count(WAVEFRONT_WIDTH_AMD, 256)
        } else {
            None
        }
    }

    fn pci(&self, extensions: &Extensions) -> Option<String> {
        if extensions.has("cl_khr_pci_bus_info") {
            let [domain, bus, slot, function] =
                bytemuck::try_pod_read_unaligned(&self.bytes(PCI_BUS_INFO_KHR)?).ok()?;
            facts::pci_address(domain, bus, slot, function)
        } else if extensions.has(NVIDIA_EXTENSION) {
            let bus = self.integer(PCI_BUS_ID_NV)? as u32;
            let slot_and_function = self.integer(PCI_SLOT_ID_NV)? as u32;
            let domain = self.integer(PCI_DOMAIN_ID_NV)? as u32;
            facts::pci_address(domain, bus, slot_and_function >> 3, slot_and_function & 7)
        } else if extensions.has(AMD_EXTENSION) {
            // The answer has a 4-byte type, 17 unused bytes, then bus, slot and function. It has
            // no domain.
            let topology: [u8; 24] = self.bytes(TOPOLOGY_AMD)?.try_into().ok()?;
            let [kind, .., bus, slot, function] = topology;
            if kind != TOPOLOGY_TYPE_PCIE_AMD {
                return None;
            }
            in_its_domain(facts::pci_address(0, bus.into(), slot.into(), function.into())?)
        } else {
            None
        }
    }

    pub fn describe_route(&self, index: u32) -> FoundDevice {
        let extensions = Extensions(self.text(CL_DEVICE_EXTENSIONS));
        let ClaimedTypes { is_cpu, is_gpu } = self.claimed_types();
        let vendor = self.vendor();
        let mut caches = Vec::new();
        // NVIDIA and AMD answer this query with their first level, which would pass for the last.
        if let Some(size_bytes) = self.count(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, 1 << 32)
            && (is_cpu || vendor.as_deref() == Some("intel"))
        {
            caches.push(Cache { level: None, size_bytes, count: 1 });
        }
        let mut info = DeviceInfo {
            kind: if is_gpu { DeviceKind::Gpu } else { DeviceKind::Unknown },
            name: self.name(&extensions),
            vendor,
            uuid: self.uuid(&extensions),
            pci: self.pci(&extensions),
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
            caches,
            cache_line_bytes: self.count(CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE, 4096),
            max_threads_per_group: self.count(CL_DEVICE_MAX_WORK_GROUP_SIZE, 1 << 20),
            warp_size: self.warp_size(&extensions),
            shared_memory_bytes: self.count(CL_DEVICE_LOCAL_MEM_SIZE, 1 << 32),
            number_types: extensions.number_types(),
            driver_version: self.text(CL_DRIVER_VERSION),
            ..DeviceInfo::default()
        };
        if is_cpu || info.name.as_deref().is_some_and(facts::is_software_renderer) {
            facts::mark_as_software(&mut info);
        }
        let platform = platform_text(self.platform, CL_PLATFORM_NAME).unwrap_or_default();
        // Microsoft's layer over DX12 invents these two figures.
        if platform == "OpenCLOn12" {
            info.compute_units = None;
            info.clock_hz = None;
        }
        // Intel's own stack for kernels is its OpenCL driver.
        let is_native = platform.starts_with("Intel");
        let rank = if is_native { RouteRank::Native } else { RouteRank::Fallback };
        let luid = self.luid(&extensions);
        FoundDevice { luid, ..FoundDevice::new(Route::new(API, index), rank, info) }
    }
}

/// Completes an AMD card's address with the domain that the PCI bus has for it. Returns `None` if
/// several cards match.
fn in_its_domain(address: String) -> Option<String> {
    let mut cards = crate::backend::pci::cards();
    cards.retain(|card| card.vendor == "amd" && card.address.ends_with(&address[4..]));
    match &cards[..] {
        [] => Some(address),
        [only] => Some(only.address.clone()),
        _ => None,
    }
}
