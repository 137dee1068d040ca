//! Finds the signs in a card's own readings: its errors, its heat and its settings.

use std::collections::BTreeMap;

use crate::device::{DeviceInfo, DeviceKind, Health, Readings, Xid};
use crate::judge::verdict::Sign;

pub(super) const RESET: &str =
    "reset the card or reboot; if it happens again, have the card replaced";
const REPLACE: &str = "have the card replaced";
pub(crate) const COOLING: &str = "check the fans, the airflow, the heat sink and the power cables";

/// Azure's node checks allow this many corrected errors since the driver was loaded.
const MAX_CORRECTED: u64 = 20_000_000;

/// This many corrected errors in a run of any length are a fault. It is far more than a handful;
/// DCGM warns from ten a minute.
pub(super) const MAX_CORRECTED_IN_A_RUN: u64 = 1000;

/// This many errors on a link in one run raise a doubt. A healthy link corrects some errors, and no
/// published limit holds for every generation.
const MAX_LINK_ERRORS_IN_A_RUN: u64 = 100_000;

/// A count in a card's readings, and how a sign reports it.
struct ReadingCount {
    code: &'static str,
    /// The words that follow the number in a message.
    what: &'static str,
    read: fn(&Readings) -> Option<u64>,
}

impl ReadingCount {
    /// Returns how much higher the count is in `to` than in `from`, if it is higher.
    fn rise(&self, from: &Readings, to: &Readings) -> Option<u64> {
        let start = (self.read)(from)?;
        let end = (self.read)(to)?;
        if end > start { Some(end - start) } else { None }
    }
}

/// The counts that are zero on a healthy card.
const FATAL_COUNTS: [ReadingCount; 4] = [
    ReadingCount {
        code: "memory-errors",
        what: "memory errors were not corrected",
        read: |readings| readings.ecc_uncorrected,
    },
    ReadingCount {
        code: "chip-errors",
        what: "errors outside the memory were not corrected",
        read: |readings| readings.health.as_ref()?.other_uncorrected,
    },
    ReadingCount {
        code: "deferred-errors",
        what: "errors were not corrected, in data that nothing has read yet",
        read: |readings| readings.health.as_ref()?.deferred_errors,
    },
    ReadingCount {
        code: "pcie-errors",
        what: "PCIe errors were fatal to the link",
        read: |readings| readings.health.as_ref()?.pcie_fatal,
    },
];

/// The counts of errors from which the card recovered. Only their growth is reported.
const RECOVERED_COUNTS: [ReadingCount; 5] = [
    ReadingCount {
        code: "corrected-errors",
        what: "memory errors were corrected",
        read: |readings| readings.ecc_corrected,
    },
    ReadingCount {
        code: "corrected-chip-errors",
        what: "errors outside the memory were corrected",
        read: |readings| readings.health.as_ref()?.other_corrected,
    },
    ReadingCount {
        code: "pcie-replays",
        what: "PCIe packets were sent again",
        read: |readings| readings.health.as_ref()?.pcie_replays,
    },
    ReadingCount {
        code: "pcie-replays",
        what: "PCIe errors were corrected",
        read: |readings| readings.health.as_ref()?.pcie_corrected,
    },
    ReadingCount {
        code: "nvlink-errors",
        what: "NVLink errors were counted",
        read: |readings| readings.health.as_ref()?.nvlink_errors,
    },
];

/// The counts of working links to other cards. They must not fall during a run.
const LINKS_UP: [ReadingCount; 2] = [
    ReadingCount {
        code: "nvlink-down",
        what: "NVLink links",
        read: |readings| readings.health.as_ref()?.nvlinks_up.map(u64::from),
    },
    ReadingCount {
        code: "xgmi-down",
        what: "xGMI peers",
        read: |readings| readings.health.as_ref()?.xgmi_peers.map(u64::from),
    },
];

/// A flag that is clear on a healthy card, and how a sign reports it.
struct FatalFlag {
    code: &'static str,
    message: &'static str,
    remedy: &'static str,
    read: fn(&Health) -> Option<bool>,
}

const FATAL_FLAGS: [FatalFlag; 6] = [
    FatalFlag {
        code: "remap-failed",
        message: "a bad memory row could not be replaced by a spare one",
        remedy: REPLACE,
        read: |health| health.remap_failed,
    },
    FatalFlag {
        code: "retirement-failed",
        message: "a bad memory page could not be taken out of use",
        remedy: REPLACE,
        read: |health| health.retirement_failed,
    },
    FatalFlag {
        code: "unrepairable-memory",
        message: "its memory has a fault that cannot be repaired",
        remedy: REPLACE,
        read: |health| health.unrepairable_memory,
    },
    FatalFlag {
        code: "sram-errors",
        message: "the chip's own memories have had more errors than NVIDIA allows",
        remedy: REPLACE,
        read: |health| health.sram_threshold_exceeded,
    },
    FatalFlag {
        code: "repair-pending",
        message: "bad memory has been found, and waits for a reset",
        remedy: RESET,
        read: |health| health.remap_pending.max(health.retirement_pending),
    },
    FatalFlag {
        code: "repair-pending",
        message: "a bad channel or unit has been found, and waits for a reset",
        remedy: RESET,
        read: |health| health.repair_pending,
    },
];

/// Returns whether a throttle reason may mean trouble. A power cap does not: healthy cards have
/// one.
pub(crate) fn is_abnormal_throttling(reason: &str) -> bool {
    ["thermal", "hardware"].contains(&reason)
}

/// Returns the signs in the readings from before, during and after a run, the latest first.
pub(super) fn state(device: &DeviceInfo) -> Vec<Sign> {
    let mut signs = Vec::new();
    for readings in device.all_readings().rev() {
        signs.extend(damage(readings));
        signs.extend(overheating(readings));
        let reasons = readings.throttle_reasons.as_deref().unwrap_or_default();
        // The first release did not record whether hardware or software slowed the card.
        let may_be_hardware = reasons.iter().any(|reason| is_abnormal_throttling(reason));
        if device.kind == DeviceKind::Gpu && readings.hardware_slowdown.unwrap_or(may_be_hardware) {
            let message =
                format!("throttled: {}; the hardware is slowing itself", reasons.join(", "));
            signs.push(Sign::fault("throttled", message, COOLING));
        }
    }
    let idle_reasons = device.readings.as_ref().and_then(|idle| idle.throttle_reasons.as_ref());
    if let Some(reasons) = idle_reasons
        && !reasons.is_empty()
    {
        signs.push(Sign::note("throttled", format!("throttled: {}", reasons.join(", "))));
    }
    signs.extend(failed_queries(device));
    signs
}

fn failed_queries(device: &DeviceInfo) -> Option<Sign> {
    let failed: BTreeMap<_, _> =
        device.all_readings().flat_map(|readings| &readings.failed).collect();
    let error = failed.values().next()?;
    let names: Vec<&str> = failed.keys().map(|name| name.as_str()).collect();
    let message = format!("these readings failed: {} ({error})", names.join(", "));
    let remedy = "look for the cause with dmesg, and reset the card";
    Some(Sign::doubt("reading-failed", message, remedy))
}

/// Returns the signs of the errors that the card has recorded.
pub(super) fn damage(readings: &Readings) -> Vec<Sign> {
    let mut signs = Vec::new();
    if let Some(error) = &readings.error {
        signs.push(Sign::fault("lost-card", error, RESET));
    }
    for ReadingCount { code, what, read } in FATAL_COUNTS {
        if let Some(count) = read(readings)
            && count > 0
        {
            signs.push(Sign::fault(code, format!("{count} {what}"), RESET));
        }
    }
    if let Some(count) = readings.ecc_corrected
        && count >= MAX_CORRECTED
    {
        let message = format!("{count} memory errors were corrected since the driver was loaded");
        signs.push(Sign::fault("corrected-error-storm", message, RESET));
    }
    let Some(health) = &readings.health else { return signs };
    for FatalFlag { code, message, remedy, read } in FATAL_FLAGS {
        if read(health) == Some(true) {
            signs.push(Sign::fault(code, message, remedy));
        }
    }
    if let Some(action) = &health.recovery_action
        && action != "none"
    {
        let message = format!("the driver asks for recovery: {action}");
        let remedy = "stop the card's jobs, and then do as the driver asks";
        signs.push(Sign::fault("recovery-needed", message, remedy));
    }
    if health.inforom_corrupt == Some(true) {
        let message = "its infoROM is corrupt, so its record of bad memory cannot be trusted";
        let remedy = "have the vendor write the infoROM again";
        signs.push(Sign::fault("inforom-corrupt", message, remedy));
    }
    signs.extend(xid_signs(health.xids.as_deref().unwrap_or_default()));
    signs.extend(memory_history(health));
    signs
}

/// Lists errors from the kernel's log, as in `Xid 79 x2`. Returns `None` if there are none.
pub(super) fn list_xids<'a>(name: &str, xids: impl Iterator<Item = &'a Xid>) -> Option<String> {
    let list: Vec<String> = xids.map(|xid| format!("{name} {} x{}", xid.code, xid.count)).collect();
    if list.is_empty() { None } else { Some(list.join(", ")) }
}

fn xid_signs(xids: &[Xid]) -> Vec<Sign> {
    let mut signs = Vec::new();
    let hardware = xids.iter().filter(|xid| xid.cause == Xid::HARDWARE);
    if let Some(list) = list_xids("Xid", hardware.clone().filter(|xid| !xid.recovered)) {
        let remedy = "reboot; if it returns, send the vendor the output of nvidia-bug-report.sh";
        let message = format!("the kernel's log reports a hardware fault: {list}");
        signs.push(Sign::fault("hardware-xid", message, remedy));
    }
    if let Some(list) = list_xids("Xid", hardware.filter(|xid| xid.recovered)) {
        let message = format!("the kernel's log has {list}, from before the card was reset");
        signs.push(Sign::note("xid-history", message));
    }
    if let Some(list) = list_xids("Xid", xids.iter().filter(|xid| xid.cause == Xid::APPLICATION)) {
        let message = format!("the kernel's log has {list}, usually a program's own fault");
        signs.push(Sign::note("application-xid", message));
    }
    if let Some(list) = list_xids("Xid", xids.iter().filter(|xid| xid.cause == Xid::OTHER)) {
        let message =
            format!("the kernel's log has {list}; NVIDIA's Xid catalogue says what it means");
        signs.push(Sign::note("other-xid", message));
    }
    signs
}

/// Returns a note on the damage that the memory has had in its whole life.
fn memory_history(health: &Health) -> Option<Sign> {
    let mut parts = Vec::new();
    for (count, what) in [
        (health.remapped_rows, "remapped rows"),
        (health.retired_pages, "retired pages"),
        (health.ecc_lifetime_uncorrected, "uncorrected errors"),
    ] {
        if let Some(count) = count
            && count > 0
        {
            parts.push(format!("{count} {what}"));
        }
    }
    if parts.is_empty() {
        return None;
    }
    let message = format!("in its life the memory has had {}", parts.join(", "));
    Some(Sign::note("memory-history", message))
}

/// Returns a fault if a temperature and its limit are both known, and the limit was reached.
pub(super) fn overheated(what: &str, celsius: Option<f64>, limit: Option<f64>) -> Option<Sign> {
    let celsius = celsius?;
    let limit = limit?;
    if celsius >= limit {
        let message = format!("{what} reached {celsius:.0} °C, and slows down from {limit:.0} °C");
        return Some(Sign::fault("overheated", message, COOLING));
    }
    None
}

/// Compares each of the card's sensors with its own limit.
pub(super) fn overheating(readings: &Readings) -> Vec<Sign> {
    let Some(health) = &readings.health else { return Vec::new() };
    let core = overheated("it", readings.temperature_celsius, health.slowdown_temperature_celsius);
    let mut signs = Vec::from_iter(core);
    for sensor in health.sensors.iter().flatten() {
        let what = format!("its sensor {}", sensor.name);
        signs.extend(overheated(&what, Some(sensor.celsius), Some(sensor.limit_celsius)));
    }
    signs
}

/// Returns the signs of what changed between the readings before a run and the later ones.
pub(super) fn during_the_run(device: &DeviceInfo) -> Vec<Sign> {
    let mut signs = Vec::new();
    if device.lost {
        signs.push(Sign::fault("lost-card", "it stopped answering during the run", RESET));
    }
    if let Some(before) = &device.readings {
        for later in device.readings_after.iter().chain(&device.readings_during) {
            signs.extend(changes(before, later));
        }
    }
    signs
}

/// Returns the signs of errors that were counted, and links that went down, between two readings.
pub(super) fn changes(before: &Readings, later: &Readings) -> Vec<Sign> {
    let mut signs = Vec::new();
    for counter in FATAL_COUNTS {
        if let Some(count) = counter.rise(before, later) {
            let message = format!("during the run, {count} {}", counter.what);
            signs.push(Sign::fault(counter.code, message, RESET));
        }
    }
    for counter in LINKS_UP {
        // A rise from the later readings to the earlier ones is a fall.
        if let Some(count) = counter.rise(later, before) {
            let message = format!("during the run, {count} {} went down", counter.what);
            signs.push(Sign::fault(counter.code, message, RESET));
        }
    }
    for counter in RECOVERED_COUNTS {
        let Some(count) = counter.rise(before, later) else { continue };
        let message = format!("during the run, {count} {}", counter.what);
        if counter.code.starts_with("corrected") && count >= MAX_CORRECTED_IN_A_RUN {
            signs.push(Sign::fault("corrected-error-storm", message, RESET));
        } else if count >= MAX_LINK_ERRORS_IN_A_RUN {
            let remedy = "reseat the card, its riser and its bridge, and run it again";
            signs.push(Sign::doubt("link-error-storm", message, remedy));
        } else {
            signs.push(Sign::note(counter.code, message));
        }
    }
    signs
}

/// Returns a note for each setting that makes the card slower or less safe than it could be.
pub(super) fn settings(device: &DeviceInfo) -> Vec<Sign> {
    let mut signs = Vec::new();
    if let Some(message) = lowered_power_limit(device) {
        signs.push(Sign::note("power-limit", message));
    }
    if device.health().is_some_and(|health| health.ecc_enabled == Some(false)) {
        signs.push(Sign::note("ecc-off", "ECC is off, so memory errors go unseen"));
    }
    signs
}

/// Describes the card's power limit, if any reading shows it below the default.
pub(crate) fn lowered_power_limit(device: &DeviceInfo) -> Option<String> {
    let limits = device.all_readings().filter_map(|readings| readings.power_limit_watts);
    let limit = limits.reduce(f64::min)?;
    let default = device.health()?.default_power_limit_watts?;
    if limit < default {
        return Some(format!("its power limit is {limit:.0} W, and the default {default:.0} W"));
    }
    None
}
