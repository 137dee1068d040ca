//! The facts that both APIs give without a context.

use super::calls::{Calls, Vendor};
use crate::backend::facts::{self, MAX_MEMORY_BYTES, c_text, plausible};
use crate::device::{Cache, DeviceInfo, DeviceKind, MemoryInfo, normalise_pci};
use crate::error::{Error, Result};

/// Each API's numbers for the device attributes that both have.
pub(crate) struct Attributes {
    pub units: i32,
    pub threads_per_unit: i32,
    pub threads_per_block: i32,
    pub warp_size: i32,
    /// The first of these that the driver answers.
    pub shared_memory: &'static [i32],
    pub clock_khz: i32,
    pub memory_clock_khz: i32,
    pub bus_bits: i32,
    pub l2_bytes: i32,
    pub integrated: i32,
    pub managed_memory: i32,
    pub memory_pools: i32,
}

/// A card that the driver lists.
#[derive(Clone, Copy)]
pub(crate) struct Card {
    pub calls: &'static Calls,
    pub vendor: Vendor,
    pub attributes: &'static Attributes,
    pub device: i32,
}

/// Every card by its ordinal, or the error that it answered with.
pub(crate) fn cards(
    calls: &'static Calls,
    vendor: Vendor,
    attributes: &'static Attributes,
) -> Result<Vec<Result<Card>>> {
    let mut count = 0;
    // SAFETY: `count` is valid for the call to write.
    unsafe { calls.device_count(&mut count) }?;
    match count {
        0 => return Err(Error::unavailable("the driver lists no device")),
        1..=1024 => {}
        _ => return Err(Error::driver(format!("the driver claims {count} devices"))),
    }
    let card = |ordinal| {
        let mut device = 0;
        // SAFETY: `device` is valid for the call to write.
        unsafe { calls.device(&mut device, ordinal) }?;
        Ok(Card { calls, vendor, attributes, device })
    };
    Ok((0..count).map(card).collect())
}

impl Card {
    pub fn attribute(&self, attribute: i32) -> Option<i32> {
        let mut value = 0;
        // SAFETY: `value` is valid for the call to write.
        unsafe { self.calls.attribute(&mut value, attribute, self.device) }.ok().map(|()| value)
    }

    pub fn count<T: TryFrom<u64>>(&self, attribute: i32, most: u64) -> Option<T> {
        plausible(self.attribute(attribute)?, most)
    }

    pub fn flag(&self, attribute: i32) -> Option<bool> {
        self.attribute(attribute).filter(|value| (0..=1).contains(value)).map(|value| value == 1)
    }

    pub fn describe(&self) -> DeviceInfo {
        let (calls, attributes, device) = (self.calls, self.attributes, self.device);
        let (mut name, mut pci, mut uuid, mut total) = ([0u8; 256], [0u8; 32], [0u8; 16], 0);
        // SAFETY: each buffer is as long as the call is told, or as its type requires.
        let (name, pci, uuid, total) = unsafe {
            (
                calls.name(name.as_mut_ptr().cast(), 255, device).map(|()| name),
                calls.pci_address(pci.as_mut_ptr().cast(), 31, device).map(|()| pci),
                calls.uuid(&mut uuid, device).map(|()| uuid),
                calls.total_memory(&mut total, device).map(|()| total),
            )
        };
        let hertz = |attribute| self.count::<u64>(attribute, 50_000_000).map(|khz| khz * 1000);
        let l2 = self.count(attributes.l2_bytes, 1 << 30);
        DeviceInfo {
            kind: DeviceKind::Gpu,
            vendor: Some(self.vendor.pick("nvidia", "amd").to_owned()),
            name: name.ok().and_then(|name| c_text(&name)),
            uuid: uuid.ok().and_then(|uuid| facts::uuid("GPU-", uuid)),
            pci: pci.ok().and_then(|pci| normalise_pci(&c_text(&pci)?)),
            compute_units: self.count(attributes.units, 4096),
            memory: MemoryInfo {
                total_bytes: total.ok().and_then(|total| plausible(total, MAX_MEMORY_BYTES)),
                shared: self.flag(attributes.integrated),
                clock_hz: hertz(attributes.memory_clock_khz),
                bus_bits: self.count(attributes.bus_bits, 1 << 16),
                ..MemoryInfo::default()
            },
            clock_hz: hertz(attributes.clock_khz),
            caches: l2
                .map(|size_bytes| Cache { level: Some(2), size_bytes, count: 1 })
                .into_iter()
                .collect(),
            max_threads_per_group: self.count(attributes.threads_per_block, 1 << 16),
            warp_size: self.count(attributes.warp_size, 256),
            shared_memory_bytes: attributes
                .shared_memory
                .iter()
                .find_map(|a| self.count(*a, 1 << 26)),
            unified_memory: self.flag(attributes.managed_memory),
            ..DeviceInfo::default()
        }
    }
}
