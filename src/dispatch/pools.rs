//! Whose memory is whose: what a card owns, what it shares with the CPU, and what is free of both.
//!
//! A route tells how much memory a device has for this process, and a monitor how much of the
//! whole card's is in use.

use crate::device::{DeviceInfo, Observation, Pool};

/// A monitor's total is a little above a route's, by what the driver keeps. Far above, the
/// device is a partition.
const PARTITION_BELOW: f64 = 0.75;

/// A GPU's memory now.
#[derive(Default)]
pub(super) struct MemoryUse {
    pub used_bytes: Option<u64>,
    pub available_bytes: Option<u64>,
    pub reserved_bytes: Option<u64>,
}

/// `host_free` is asked only for a card that shares the host's memory.
pub(super) fn memory_use(
    gpu: &DeviceInfo,
    seen: &Observation,
    host_free: impl FnOnce() -> Option<u64>,
) -> MemoryUse {
    let (used, free) = (seen.readings.used_bytes, seen.readings.available_bytes);
    let own = used.zip(free).map(|(used, free)| Pool::new(used.saturating_add(free), free));
    let total = gpu.memory.total_bytes;
    let at_most_total = |bytes: u64| bytes.min(total.unwrap_or(u64::MAX));
    match (own, seen.mappable, total) {
        (Some(own), Some(mappable), _) if gpu.shares_host_memory() => {
            let used = at_most_total(own.used().saturating_add(mappable.used()));
            let free = own.free().saturating_add(mappable.free().min(host_free().unwrap_or(0)));
            MemoryUse {
                used_bytes: Some(used),
                available_bytes: Some(free.min(total.map_or(u64::MAX, |total| total - used))),
                reserved_bytes: Some(at_most_total(own.total())),
            }
        }
        _ if gpu.shares_host_memory() => MemoryUse {
            used_bytes: used.map(at_most_total),
            available_bytes: host_free().map(at_most_total),
            reserved_bytes: None,
        },
        // Which partition holds what is not told, so all that is used may be this one's.
        (Some(card), _, Some(total)) if (total as f64) < card.total() as f64 * PARTITION_BELOW => {
            MemoryUse { available_bytes: total.checked_sub(card.used()), ..MemoryUse::default() }
        }
        _ => MemoryUse {
            used_bytes: used.map(at_most_total),
            available_bytes: free.map(at_most_total),
            reserved_bytes: None,
        },
    }
}

impl DeviceInfo {
    /// Settles what is free, from what the monitors and the route said.
    pub(super) fn settle_memory(&mut self, seen: &Observation, host_free: Option<u64>) {
        let MemoryUse { available_bytes, reserved_bytes, .. } =
            memory_use(self, seen, || host_free);
        let by_route = self.memory.available_bytes;
        let free = match self.shares_host_memory() {
            true => available_bytes.map(|free| free.min(by_route.unwrap_or(u64::MAX))),
            false => available_bytes.or(by_route),
        };
        self.memory.available_bytes =
            free.map(|free| free.min(self.memory.total_bytes.unwrap_or(u64::MAX)));
        self.memory.reserved_bytes = reserved_bytes;
        if self.shares_host_memory() {
            self.memory.mappable_bytes = seen.mappable.map(Pool::total);
        }
    }
}
