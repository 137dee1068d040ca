//! Works out how much of a card's memory is used and free, also where it shares the CPU's memory.
//!
//! A route reports how much memory a device has for this process. A monitor reports how much of
//! the whole card's memory is in use.

use crate::device::{DeviceInfo, Observation, Pool};

/// A device whose total is below this share of the monitor's total is a partition of a card. A
/// whole card's total is only a little below, by what the driver keeps.
const PARTITION_BELOW: f64 = 0.75;

/// The state of a GPU's memory at one moment.
#[derive(Default)]
pub(super) struct MemoryUse {
    pub used_bytes: Option<u64>,
    pub available_bytes: Option<u64>,
    pub reserved_bytes: Option<u64>,
}

/// Works out a GPU's memory use from a monitor's observation. `host_free` is called only for a card
/// that shares the host's memory.
pub(super) fn memory_use(
    gpu: &DeviceInfo,
    seen: &Observation,
    host_free: impl FnOnce() -> Option<u64>,
) -> MemoryUse {
    let used = seen.readings.used_bytes;
    let free = seen.readings.available_bytes;
    let total = gpu.memory.total_bytes;
    let card = match (used, free) {
        (Some(used), Some(free)) => Some(Pool::new(used.saturating_add(free), free)),
        _ => None,
    };

    if gpu.shares_host_memory() {
        if let Some(card) = card
            && let Some(mappable) = seen.mappable
        {
            let used = at_most(card.used().saturating_add(mappable.used()), total);
            let mappable_free = mappable.free().min(host_free().unwrap_or(0));
            let free = card.free().saturating_add(mappable_free);
            let unused = total.map(|total| total - used);
            return MemoryUse {
                used_bytes: Some(used),
                available_bytes: Some(at_most(free, unused)),
                reserved_bytes: Some(at_most(card.total(), total)),
            };
        }
        return MemoryUse {
            used_bytes: used.map(|used| at_most(used, total)),
            available_bytes: host_free().map(|free| at_most(free, total)),
            reserved_bytes: None,
        };
    }

    if let Some(card) = card
        && let Some(total) = total
        && (total as f64) < card.total() as f64 * PARTITION_BELOW
    {
        // The monitor does not say which partition holds what, so all the used memory may
        // belong to this one.
        return MemoryUse {
            available_bytes: total.checked_sub(card.used()),
            ..MemoryUse::default()
        };
    }
    MemoryUse {
        used_bytes: used.map(|used| at_most(used, total)),
        available_bytes: free.map(|free| at_most(free, total)),
        reserved_bytes: None,
    }
}

/// Caps `bytes` at `limit`, if the limit is known.
fn at_most(bytes: u64, limit: Option<u64>) -> u64 {
    bytes.min(limit.unwrap_or(u64::MAX))
}

impl DeviceInfo {
    /// Sets the available, reserved and mappable memory from what the monitors and the route
    /// reported.
    pub(super) fn settle_memory(&mut self, seen: &Observation, host_free: Option<u64>) {
        let MemoryUse { available_bytes, reserved_bytes, .. } =
            memory_use(self, seen, || host_free);
        let by_route = self.memory.available_bytes;
        let free = if self.shares_host_memory() {
            available_bytes.map(|free| at_most(free, by_route))
        } else {
            available_bytes.or(by_route)
        };
        self.memory.available_bytes = free.map(|free| at_most(free, self.memory.total_bytes));
        self.memory.reserved_bytes = reserved_bytes;
        if self.shares_host_memory() {
            self.memory.mappable_bytes = seen.mappable.map(Pool::total);
        }
    }
}
