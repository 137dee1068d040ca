//! Lists Level Zero's cards and reads their facts, without creating a context.

use super::api::{self, API, LevelZeroCalls, ZeHandle, filled, list};
use super::structs::*;
use crate::backend::facts::{self, MAX_MEMORY_BYTES, c_text, plausible};
use crate::device::number::Number;
use crate::device::{
    Cache, DeviceInfo, DeviceKind, DriverFacts, FoundDevice, MemoryInfo, Route, RouteRank,
};
use crate::error::Result;

const TYPE_GPU: u32 = 1;
const INTEGRATED: u32 = 1;
const HAS_F16: u32 = 1;
const HAS_F64: u32 = 2;

/// A card that Level Zero lists.
#[derive(Clone, Copy)]
pub(super) struct LevelZeroCard {
    pub calls: &'static LevelZeroCalls,
    pub driver: ZeHandle,
    pub device: ZeHandle,
}

pub(super) fn cards(facts: &mut DriverFacts) -> Result<Vec<LevelZeroCard>> {
    let calls = api::start(facts)?;
    let mut cards = Vec::new();
    // SAFETY: `list` passes buffers as long as the counts beside them.
    unsafe {
        for driver in list(0, |count, to| calls.drivers(count, to))? {
            let devices = list(0, |count, to| calls.devices(driver, count, to))?;
            cards.extend(devices.into_iter().map(|device| LevelZeroCard { calls, driver, device }));
        }
    }
    cards.retain(LevelZeroCard::may_be_gpu);
    facts.version = cards.first().and_then(LevelZeroCard::driver_version);
    Ok(cards)
}

impl LevelZeroCard {
    pub fn properties(&self) -> Result<DeviceProperties> {
        // SAFETY: the struct is that of the call.
        filled(DeviceProperties::new(), |to| unsafe { self.calls.properties(self.device, to) })
    }

    /// Returns whether to list the device, since some loaders list neural processors too. A card
    /// that does not answer is listed, so that it keeps its number.
    fn may_be_gpu(&self) -> bool {
        match self.properties() {
            Ok(about) => about.device_type == TYPE_GPU,
            Err(_) => true,
        }
    }

    /// Asks an extension for the number of execution units. The plain properties give those of the
    /// chip's design, and a card may have fewer.
    fn execution_units(&self) -> Option<u32> {
        let mut about = DeviceProperties::new();
        let mut units = EuCount::new();
        about.next = (&raw mut units).expose_provenance();
        // SAFETY: the struct is that of the call, and its extension outlives it.
        unsafe { self.calls.properties(self.device, &mut about) }.ok()?;
        plausible(units.count, 1 << 14)
    }

    /// Returns the driver's version in hexadecimal, since the specification leaves the layout of
    /// the number to the driver.
    fn driver_version(&self) -> Option<String> {
        // SAFETY: the struct is that of the call.
        let about = filled(DriverProperties::new(), |to| unsafe {
            self.calls.driver_properties(self.driver, to)
        });
        Some(format!("Level Zero driver {:#x}", about.ok()?.version))
    }

    /// Returns the sum of the sizes of the card's memories.
    fn total_bytes(&self) -> Option<u64> {
        // SAFETY: the struct is that of the call, and `list` passes as many as the count says.
        let memories = list(MemoryProperties::new(), |count, to| unsafe {
            self.calls.memories(self.device, count, to)
        });
        let total =
            memories.ok()?.iter().map(|memory| memory.total_bytes).fold(0, u64::saturating_add);
        plausible(total, MAX_MEMORY_BYTES)
    }

    fn largest_cache(&self) -> Option<Cache> {
        // SAFETY: the struct is that of the call, and `list` passes as many as the count says.
        let caches = list(CacheProperties::new(), |count, to| unsafe {
            self.calls.caches(self.device, count, to)
        });
        let bytes = caches.ok()?.iter().map(|cache| cache.bytes).max()?;
        Some(Cache { level: None, size_bytes: plausible(bytes, 1 << 32)?, count: 1 })
    }

    pub fn describe_route(&self, index: u32) -> Result<FoundDevice> {
        let calls = self.calls;
        let device = self.device;
        let about = self.properties()?;
        // SAFETY: the struct is that of the call.
        let compute =
            filled(ComputeProperties::new(), |to| unsafe { calls.compute_properties(device, to) })
                .ok();
        // SAFETY: the struct is that of the call.
        let module =
            filled(ModuleProperties::new(), |to| unsafe { calls.module_properties(device, to) })
                .ok();
        // SAFETY: the struct is that of the call.
        let access =
            filled(AccessProperties::new(), |to| unsafe { calls.access_properties(device, to) })
                .ok();
        // SAFETY: the struct is that of the call.
        let pci =
            filled(PciProperties::new(), |to| unsafe { calls.pci_properties(device, to) }).ok();
        let total_bytes = self.total_bytes();
        let caches = Vec::from_iter(self.largest_cache());
        let info = DeviceInfo {
            kind: DeviceKind::Gpu,
            vendor: facts::vendor_from_id(about.vendor_id),
            name: c_text(&about.name),
            uuid: facts::uuid("GPU-", about.uuid),
            pci: pci.and_then(pci_address),
            compute_units: self.execution_units(),
            memory: MemoryInfo {
                total_bytes,
                shared: Some(about.flags & INTEGRATED != 0),
                max_buffer_bytes: plausible(about.max_alloc_bytes, MAX_MEMORY_BYTES),
                ..MemoryInfo::default()
            },
            clock_hz: plausible::<u64>(about.core_megahertz, 50_000).map(|mhz| mhz * 1_000_000),
            caches,
            max_threads_per_group: compute
                .and_then(|compute| plausible(compute.max_group_size, 1 << 20)),
            warp_size: compute.and_then(warp_size),
            shared_memory_bytes: compute
                .and_then(|compute| plausible(compute.shared_local_bytes, 1 << 30)),
            unified_memory: access.map(|access| access.shared != 0),
            number_types: module.map(number_types),
            driver_version: self.driver_version(),
            ..DeviceInfo::default()
        };
        Ok(FoundDevice::new(Route::new(API, index), RouteRank::WithoutKernels, info))
    }
}

fn pci_address(pci: PciProperties) -> Option<String> {
    let [domain, bus, slot, function] = pci.address;
    facts::pci_address(domain, bus, slot, function)
}

/// Returns the size of a subgroup, if the card has only one such size.
fn warp_size(compute: ComputeProperties) -> Option<u32> {
    if compute.subgroup_size_count != 1 {
        return None;
    }
    plausible(compute.subgroup_sizes[0], 256)
}

fn number_types(module: ModuleProperties) -> Vec<String> {
    let has_f64 = module.flags & HAS_F64 != 0;
    let has_f16 = module.flags & HAS_F16 != 0;
    Number::portable_names(has_f64, has_f16)
}
