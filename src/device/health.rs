//! What a card records of its own faults.

use serde::{Deserialize, Serialize};

/// A card's error counters and limits. Any one of them may be unknown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Health {
    /// Whether the memory is protected by ECC.
    pub ecc_enabled: Option<bool>,
    /// The number of memory errors that were corrected in the card's life.
    pub ecc_lifetime_corrected: Option<u64>,
    /// The number of memory errors that could not be corrected in the card's life.
    pub ecc_lifetime_uncorrected: Option<u64>,
    /// The number of memory rows that were replaced by spare ones.
    pub remapped_rows: Option<u64>,
    /// Whether a bad row waits for a reset to be replaced.
    pub remap_pending: Option<bool>,
    /// Whether a bad row could not be replaced.
    pub remap_failed: Option<bool>,
    /// The number of memory pages that were taken out of use.
    pub retired_pages: Option<u64>,
    /// Whether a bad page stays in use until the next reset.
    pub retirement_pending: Option<bool>,
    /// Whether a bad page could not be taken out of use.
    pub retirement_failed: Option<bool>,
    /// The number of corrected errors outside the memory, as AMD's driver counts them.
    pub other_corrected: Option<u64>,
    /// The number of errors outside the memory that could not be corrected.
    pub other_uncorrected: Option<u64>,
    /// The action that the driver asks for: `none`, `reset`, `reboot`, `drain-peers`,
    /// `drain-and-reset`, `recover-imex-domain`, `bus-reset` or `system-reboot`.
    pub recovery_action: Option<String>,
    /// NVIDIA's error reports in the kernel's log, since the driver was loaded.
    pub xids: Option<Vec<Xid>>,
    /// The number of PCIe packets that had to be sent again. Only an increase matters.
    pub pcie_replays: Option<u64>,
    /// The number of NVLink links that are active.
    pub nvlinks_up: Option<u32>,
    /// The number of NVLink links that are not active. A card without its bridges has some.
    pub nvlinks_down: Option<u32>,
    /// The number of errors on all NVLink links together. Only an increase matters.
    pub nvlink_errors: Option<u64>,
    /// The number of other cards that AMD's xGMI reaches.
    pub xgmi_peers: Option<u32>,
    /// The memory's temperature.
    pub memory_temperature_celsius: Option<f64>,
    /// The core temperature at which the hardware slows itself.
    pub slowdown_temperature_celsius: Option<f64>,
    /// The power limit that the card comes with.
    pub default_power_limit_watts: Option<f64>,
    /// The number of memory rows that were replaced because of repeated corrected errors.
    pub rows_remapped_for_corrected: Option<u64>,
    /// The number of memory rows that were replaced because of an uncorrected error.
    pub rows_remapped_for_uncorrected: Option<u64>,
    /// Whether the chip's own memories have had more uncorrected errors than NVIDIA allows.
    pub sram_threshold_exceeded: Option<bool>,
    /// Whether the memory has a fault that no spare part can replace.
    pub unrepairable_memory: Option<bool>,
    /// Whether a memory channel or a group of multiprocessors waits for a reset to be replaced.
    pub repair_pending: Option<bool>,
    /// Whether the infoROM, which holds the card's record of bad memory, is corrupt.
    pub inforom_corrupt: Option<bool>,
    /// The number of uncorrected errors in data that nothing has read yet, as AMD's driver counts
    /// them.
    pub deferred_errors: Option<u64>,
    /// The number of PCIe errors that the kernel counts as corrected. Only an increase matters.
    pub pcie_corrected: Option<u64>,
    /// The number of PCIe errors after which the kernel had to reset the link.
    pub pcie_fatal: Option<u64>,
    /// Whether the NVLink links that are up lead to a switch.
    pub on_nvswitch: Option<bool>,
    /// The card's state in an NVLink fabric: `joined`, `degraded`, `joining`, `not-started`, or
    /// `failed` with the cause.
    pub fabric: Option<String>,
    /// The temperature sensors that have a limit of their own.
    pub sensors: Option<Vec<Sensor>>,
}

impl Health {
    /// The values of `recovery_action`, in the order of NVML's numbers for them.
    pub(crate) const RECOVERY_ACTIONS: [&str; 8] = [
        "none",
        "reset",
        "reboot",
        "drain-peers",
        "drain-and-reset",
        "recover-imex-domain",
        "bus-reset",
        "system-reboot",
    ];
    pub(crate) const FABRIC_JOINED: &str = "joined";
    pub(crate) const FABRIC_DEGRADED: &str = "degraded";
    pub(crate) const FABRIC_JOINING: &str = "joining";
}

/// A temperature, and the limit that the card sets for that sensor.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Sensor {
    /// The driver's name for the sensor, such as `junction`.
    pub name: String,
    /// The temperature that the sensor reads.
    pub celsius: f64,
    /// The temperature at which the card starts to protect itself.
    pub limit_celsius: f64,
}

impl Sensor {
    pub(crate) const MEMORY: &str = "memory";
}

/// The reports of one kind that NVIDIA's driver wrote to the kernel's log.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Xid {
    /// The error's number in NVIDIA's catalogue.
    pub code: u32,
    /// The number of times that the error was reported.
    pub count: u64,
    /// The kind of cause. It is `hardware` if the catalogue calls for a reset or a repair,
    /// `application` if a program's own fault causes the error, and otherwise `other`.
    pub cause: String,
    /// Whether the driver has since logged that the card needs no recovery, as after a reset.
    pub recovered: bool,
    /// The first report and the latest ones, up to five in all.
    pub lines: Vec<LogLine>,
}

/// A line of the kernel's log.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct LogLine {
    /// The time at which the line was written, in RFC 3339 and UTC.
    pub time: Option<String>,
    /// The text of the line.
    pub text: String,
}

impl Xid {
    pub(crate) const HARDWARE: &str = "hardware";
    pub(crate) const APPLICATION: &str = "application";
    pub(crate) const OTHER: &str = "other";
}
