//! The live readings of a device. Reading them needs no open device, and any one may be unknown.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::health::Health;

/// The state of a device at one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Readings {
    /// The memory that all processes together use.
    pub used_bytes: Option<u64>,
    /// The memory that can still be allocated.
    pub available_bytes: Option<u64>,
    /// The share of recent time that the device was busy, from 0 to 1.
    pub load: Option<f64>,
    /// The core temperature.
    pub temperature_celsius: Option<f64>,
    /// The power that the device draws.
    pub power_watts: Option<f64>,
    /// The power that the device is allowed to draw.
    pub power_limit_watts: Option<f64>,
    /// The core clock.
    pub clock_hz: Option<u64>,
    /// The memory clock.
    pub memory_clock_hz: Option<u64>,
    /// The reasons why the device is being slowed: `power`, `thermal`, `hardware`, `clock-setting`
    /// or `quota`.
    pub throttle_reasons: Option<Vec<String>>,
    /// Whether the hardware is slowing itself, to protect against heat or a failing power supply.
    pub hardware_slowdown: Option<bool>,
    /// The PCIe link as it is now. Idle cards slow it down to save power.
    pub link: Option<Link>,
    /// The best link that the card can make in this machine.
    pub max_link: Option<Link>,
    /// The number of memory errors that were corrected since the driver was loaded.
    pub ecc_corrected: Option<u64>,
    /// The number of memory errors that could not be corrected.
    pub ecc_uncorrected: Option<u64>,
    /// The processes that hold the device.
    pub processes: Option<Vec<Process>>,
    /// The counters that are slow to read. The samples of `watch` leave them out.
    pub health: Option<Health>,
    /// The reason why the device gave no readings, if it has stopped answering.
    pub error: Option<String>,
    /// The best link that the card could make in any machine.
    pub card_link: Option<Link>,
    /// Each PCIe link from the card up to the CPU. The list is empty if the bus shows no slot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pcie_hops: Option<Vec<PcieHop>>,
    /// The readings whose query failed, each with the error. Any other reading that is unknown
    /// is not offered by this card, system or user.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub failed: BTreeMap<String, String>,
}

/// One PCIe link on the way from a card to the CPU.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct PcieHop {
    /// The PCI address of the end that is nearer to the card.
    pub address: String,
    /// The link as it is now.
    pub link: Option<Link>,
    /// The best link that both ends can make.
    pub max_link: Option<Link>,
}

impl Readings {
    /// Returns the slowest link on the way to the CPU, when each link is at its best.
    pub(crate) fn narrowest_link(&self) -> Option<Link> {
        let hops = self.pcie_hops.iter().flatten().filter_map(|hop| hop.max_link);
        let mut narrowest = self.max_link?;
        for link in hops {
            if link.bytes_per_s() < narrowest.bytes_per_s() {
                narrowest = link;
            }
        }
        Some(narrowest)
    }
}

/// A PCIe link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Link {
    /// The PCIe generation.
    pub generation: u32,
    /// The number of lanes.
    pub width: u32,
}

/// A process that holds a device.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Process {
    /// The process id as the driver gave it. In a container, it is the id on the host.
    pub pid: u32,
    /// The name of the process. It is given only if the id is known to mean a process that is
    /// visible here.
    pub name: Option<String>,
    /// The device memory that the process holds.
    pub used_bytes: Option<u64>,
}

/// The reasons for which a card is slowed.
pub(crate) const THROTTLE_REASONS: [&str; 5] =
    ["power", "thermal", "hardware", "clock-setting", "quota"];

/// Returns every reason in any of these lists, sorted, or `None` if no list is known.
pub(crate) fn all_throttle_reasons<'a>(
    lists: impl Iterator<Item = &'a Option<Vec<String>>>,
) -> Option<Vec<String>> {
    let mut known_lists = lists.flatten();
    let mut reasons = known_lists.next()?.clone();
    for list in known_lists {
        reasons.extend_from_slice(list);
    }
    reasons.sort_unstable();
    reasons.dedup();
    Some(reasons)
}

impl Link {
    /// Returns a link, or `None` for the values that drivers give when they do not know.
    pub(crate) fn new(generation: u32, width: u32) -> Option<Link> {
        let is_valid = (1..=7).contains(&generation) && (1..=32).contains(&width);
        if is_valid { Some(Link { generation, width }) } else { None }
    }

    /// Returns the best link between two ends, one of which can make `self` and the other `other`.
    pub(crate) fn shared_with(self, other: Link) -> Link {
        Link {
            generation: self.generation.min(other.generation),
            width: self.width.min(other.width),
        }
    }

    /// Returns the rate in one direction, after line coding.
    pub(crate) fn bytes_per_s(self) -> Option<f64> {
        let bits_per_lane = match self.generation {
            1 => 2.5e9 * 0.8,
            2 => 5e9 * 0.8,
            3..=5 => 8e9 * f64::from(1 << (self.generation - 3)) * 128.0 / 130.0,
            6 | 7 => 64e9 * f64::from(1 << (self.generation - 6)) * 242.0 / 256.0,
            _ => return None,
        };
        Some(bits_per_lane / 8.0 * f64::from(self.width))
    }
}

impl std::fmt::Display for Link {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "PCIe {} x{}", self.generation, self.width)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn link_rates_match_the_published_ones() {
        for (generation, gigabytes) in [(3, 15.75), (4, 31.5), (5, 63.0)] {
            let rate = Link::new(generation, 16).unwrap().bytes_per_s().unwrap();
            assert!((rate / 1e9 - gigabytes).abs() < 0.02, "{rate}");
        }
        assert_eq!(Link::new(4, 255), None);
    }
}
