//! The listing of cards, and the facts that CUDA and HIP both give without a context.

use super::calls::{SimtCalls, Vendor};
use crate::backend::facts::{self, MAX_MEMORY_BYTES, c_text, plausible};
use crate::device::{Cache, DeviceInfo, DeviceKind, MemoryInfo, normalise_pci};
use crate::error::{Error, Result};

/// Each API's numbers for the device attributes that both have.
pub(crate) struct Attributes {
    pub units: i32,
    pub threads_per_unit: i32,
    pub threads_per_block: i32,
    pub warp_size: i32,
    /// The attributes for a block's shared memory. The first one that the driver answers is used.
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
pub(crate) struct SimtCard {
    pub calls: &'static SimtCalls,
    pub vendor: Vendor,
    pub attributes: &'static Attributes,
    pub device: i32,
}

/// Lists the cards in the driver's order. A card that does not answer has an error in its place.
pub(crate) fn cards(
    calls: &'static SimtCalls,
    vendor: Vendor,
    attributes: &'static Attributes,
) -> Result<Vec<Result<SimtCard>>> {
    let mut count = 0;
    // SAFETY: `count` is valid for the call to write.
    unsafe { calls.device_count(&mut count) }?;
    match count {
        0 => return Err(Error::unavailable("the driver lists no device")),
        1..=1024 => {}
        _ => return Err(Error::driver(format!("the driver claims {count} devices"))),
    }
    let mut cards = Vec::new();
    for ordinal in 0..count {
        let mut device = 0;
        // SAFETY: `device` is valid for the call to write.
        let answer = unsafe { calls.device(&mut device, ordinal) };
        cards.push(answer.map(|()| SimtCard { calls, vendor, attributes, device }));
    }
    Ok(cards)
}

impl SimtCard {
    pub fn attribute(&self, attribute: i32) -> Option<i32> {
        let mut value = 0;
        // SAFETY: `value` is valid for the call to write.
        unsafe { self.calls.attribute(&mut value, attribute, self.device) }.ok()?;
        Some(value)
    }

    /// Returns an attribute's value if it lies in `1..=max`.
    pub fn count<T: TryFrom<u64>>(&self, attribute: i32, max: u64) -> Option<T> {
        plausible(self.attribute(attribute)?, max)
    }

    pub fn flag(&self, attribute: i32) -> Option<bool> {
        match self.attribute(attribute)? {
            0 => Some(false),
            1 => Some(true),
            _ => None,
        }
    }

    /// Reads an attribute that is in kilohertz, and returns it in hertz.
    fn hertz(&self, attribute: i32) -> Option<u64> {
        let kilohertz: u64 = self.count(attribute, 50_000_000)?;
        Some(kilohertz * 1000)
    }

    fn name(&self) -> Option<String> {
        let mut name = [0u8; 256];
        // SAFETY: the buffer is longer than the call is told.
        unsafe { self.calls.name(name.as_mut_ptr().cast(), 255, self.device) }.ok()?;
        c_text(&name)
    }

    fn pci_address(&self) -> Option<String> {
        let mut address = [0u8; 32];
        // SAFETY: the buffer is longer than the call is told.
        unsafe { self.calls.pci_address(address.as_mut_ptr().cast(), 31, self.device) }.ok()?;
        normalise_pci(&c_text(&address)?)
    }

    fn uuid(&self) -> Option<String> {
        let mut uuid = [0u8; 16];
        // SAFETY: `uuid` is as long as the call writes.
        unsafe { self.calls.uuid(&mut uuid, self.device) }.ok()?;
        facts::uuid("GPU-", uuid)
    }

    fn total_bytes(&self) -> Option<u64> {
        let mut bytes = 0;
        // SAFETY: `bytes` is valid for the call to write.
        unsafe { self.calls.total_memory(&mut bytes, self.device) }.ok()?;
        plausible(bytes, MAX_MEMORY_BYTES)
    }

    pub fn describe(&self) -> DeviceInfo {
        let attributes = self.attributes;
        let name = self.name();
        let pci = self.pci_address();
        let uuid = self.uuid();
        let total_bytes = self.total_bytes();
        let mut caches = Vec::new();
        if let Some(size_bytes) = self.count(attributes.l2_bytes, 1 << 30) {
            caches.push(Cache { level: Some(2), size_bytes, count: 1 });
        }
        DeviceInfo {
            kind: DeviceKind::Gpu,
            vendor: Some(self.vendor.pick("nvidia", "amd").to_owned()),
            name,
            uuid,
            pci,
            compute_units: self.count(attributes.units, 4096),
            memory: MemoryInfo {
                total_bytes,
                shared: self.flag(attributes.integrated),
                clock_hz: self.hertz(attributes.memory_clock_khz),
                bus_bits: self.count(attributes.bus_bits, 1 << 16),
                ..MemoryInfo::default()
            },
            clock_hz: self.hertz(attributes.clock_khz),
            caches,
            max_threads_per_group: self.count(attributes.threads_per_block, 1 << 16),
            warp_size: self.count(attributes.warp_size, 256),
            shared_memory_bytes: attributes
                .shared_memory
                .iter()
                .find_map(|attribute| self.count(*attribute, 1 << 26)),
            unified_memory: self.flag(attributes.managed_memory),
            ..DeviceInfo::default()
        }
    }
}
