//! Level Zero's cards and their facts, read without a context.

use super::api::{self, API, Calls, Handle, filled, list};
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

#[derive(Clone, Copy)]
pub(super) struct Card {
    pub calls: &'static Calls,
    pub driver: Handle,
    pub device: Handle,
}

pub(super) fn cards(facts: &mut DriverFacts) -> Result<Vec<Card>> {
    let calls = api::start(facts)?;
    let mut cards = Vec::new();
    // SAFETY: `list` passes buffers as long as the counts beside them.
    unsafe {
        for driver in list(0, |count, to| calls.drivers(count, to))? {
            let devices = list(0, |count, to| calls.devices(driver, count, to))?;
            cards.extend(devices.into_iter().map(|device| Card { calls, driver, device }));
        }
    }
    // Some loaders list neural processors too. A card that does not answer keeps its number.
    cards.retain(|card| card.properties().map_or(true, |about| about.device_type == TYPE_GPU));
    facts.version = cards.first().and_then(Card::driver_version);
    Ok(cards)
}

impl Card {
    pub fn properties(&self) -> Result<DeviceProperties> {
        // SAFETY: the struct is that of the call.
        filled(DeviceProperties::new(), |to| unsafe { self.calls.properties(self.device, to) })
    }

    /// The slices and units in the plain properties are the design's, of which a card may have fewer.
    fn execution_units(&self) -> Option<u32> {
        let (mut about, mut units) = (DeviceProperties::new(), EuCount::new());
        about.next = (&raw mut units).expose_provenance();
        // SAFETY: the struct is that of the call, and its extension outlives it.
        unsafe { self.calls.properties(self.device, &mut about) }.ok()?;
        plausible(units.count, 1 << 14)
    }

    /// The specification leaves the number's layout to the driver.
    fn driver_version(&self) -> Option<String> {
        // SAFETY: the struct is that of the call.
        let about = filled(DriverProperties::new(), |to| unsafe {
            self.calls.driver_properties(self.driver, to)
        });
        Some(format!("Level Zero driver {:#x}", about.ok()?.version))
    }

    pub fn describe_route(&self, index: u32) -> Result<FoundDevice> {
        let (calls, device, about) = (self.calls, self.device, self.properties()?);
        // SAFETY: each struct is that of its call.
        let (compute, module, access, pci, memories, caches) = unsafe {
            (
                filled(ComputeProperties::new(), |to| calls.compute_properties(device, to)).ok(),
                filled(ModuleProperties::new(), |to| calls.module_properties(device, to)).ok(),
                filled(AccessProperties::new(), |to| calls.access_properties(device, to)).ok(),
                filled(PciProperties::new(), |to| calls.pci_properties(device, to)).ok(),
                list(MemoryProperties::new(), |count, to| calls.memories(device, count, to))
                    .unwrap_or_default(),
                list(CacheProperties::new(), |count, to| calls.caches(device, count, to))
                    .unwrap_or_default(),
            )
        };
        let total = memories.iter().map(|memory| memory.total_bytes).fold(0, u64::saturating_add);
        let cache = caches
            .iter()
            .map(|cache| cache.bytes)
            .max()
            .and_then(|bytes| plausible(bytes, 1 << 32));
        let types = |module: ModuleProperties| {
            Number::portable_names(module.flags & HAS_F64 != 0, module.flags & HAS_F16 != 0)
        };
        let info = DeviceInfo {
            kind: DeviceKind::Gpu,
            vendor: facts::vendor_from_id(about.vendor_id),
            name: c_text(&about.name),
            uuid: facts::uuid("GPU-", about.uuid),
            pci: pci.map(|pci| pci.address).and_then(|[d, b, s, f]| facts::pci_address(d, b, s, f)),
            compute_units: self.execution_units(),
            memory: MemoryInfo {
                total_bytes: plausible(total, MAX_MEMORY_BYTES),
                shared: Some(about.flags & INTEGRATED != 0),
                max_buffer_bytes: plausible(about.max_alloc_bytes, MAX_MEMORY_BYTES),
                ..MemoryInfo::default()
            },
            clock_hz: plausible::<u64>(about.core_megahertz, 50_000).map(|mhz| mhz * 1_000_000),
            caches: cache
                .map(|size_bytes| Cache { level: None, size_bytes, count: 1 })
                .into_iter()
                .collect(),
            max_threads_per_group: compute.and_then(|c| plausible(c.max_group_size, 1 << 20)),
            warp_size: compute
                .filter(|c| c.subgroup_size_count == 1)
                .and_then(|c| plausible(c.subgroup_sizes[0], 256)),
            shared_memory_bytes: compute.and_then(|c| plausible(c.shared_local_bytes, 1 << 30)),
            unified_memory: access.map(|access| access.shared != 0),
            number_types: module.map(types),
            driver_version: self.driver_version(),
            ..DeviceInfo::default()
        };
        Ok(FoundDevice::new(Route::new(API, index), RouteRank::WithoutKernels, info))
    }
}
