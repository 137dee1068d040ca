//! What a card's own readings show: its errors, its heat and its settings.

use crate::device::{DeviceInfo, DeviceKind, Health, Readings, Xid};
use crate::judge::verdict::Sign;

pub(super) const RESET: &str =
    "reset the card or reboot; if it happens again, have the card replaced";
const REPLACE: &str = "have the card replaced";
pub(crate) const COOLING: &str = "check the fans, the airflow, the heat sink and the power cables";

/// Azure's node checks allow this many corrected errors since the driver was loaded.
const MAX_CORRECTED: u64 = 20_000_000;

/// DCGM warns from ten corrected errors a minute. This is far beyond a handful, in a run of any length.
pub(super) const MAX_CORRECTED_IN_A_RUN: u64 = 1000;

/// A healthy link corrects some errors, and no published limit holds for every generation.
const MAX_LINK_ERRORS_IN_A_RUN: u64 = 100_000;

type Counter = fn(&Readings) -> Option<u64>;
type Flag = fn(&Health) -> Option<bool>;

/// Each has a code, the words after its count, and a counter that a healthy card keeps at zero.
const FATAL_COUNTS: [(&str, &str, Counter); 4] = [
    ("memory-errors", "memory errors were not corrected", |r| r.ecc_uncorrected),
    ("chip-errors", "errors outside the memory were not corrected", |r| {
        r.health.as_ref()?.other_uncorrected
    }),
    ("deferred-errors", "errors were not corrected, in data that nothing has read yet", |r| {
        r.health.as_ref()?.deferred_errors
    }),
    ("pcie-errors", "PCIe errors were fatal to the link", |r| r.health.as_ref()?.pcie_fatal),
];

/// These are errors from which the card recovered, so only their growth is told.
const RECOVERED_COUNTS: [(&str, &str, Counter); 5] = [
    ("corrected-errors", "memory errors were corrected", |r| r.ecc_corrected),
    ("corrected-chip-errors", "errors outside the memory were corrected", |r| {
        r.health.as_ref()?.other_corrected
    }),
    ("pcie-replays", "PCIe packets were sent again", |r| r.health.as_ref()?.pcie_replays),
    ("pcie-replays", "PCIe errors were corrected", |r| r.health.as_ref()?.pcie_corrected),
    ("nvlink-errors", "NVLink errors were counted", |r| r.health.as_ref()?.nvlink_errors),
];

/// Each has a code, a message, a remedy and a flag that a healthy card keeps clear.
const FATAL_FLAGS: [(&str, &str, &str, Flag); 6] = [
    ("remap-failed", "a bad memory row could not be replaced by a spare one", REPLACE, |h| {
        h.remap_failed
    }),
    ("retirement-failed", "a bad memory page could not be taken out of use", REPLACE, |h| {
        h.retirement_failed
    }),
    ("unrepairable-memory", "its memory has a fault that cannot be repaired", REPLACE, |h| {
        h.unrepairable_memory
    }),
    (
        "sram-errors",
        "the chip's own memories have had more errors than NVIDIA allows",
        REPLACE,
        |h| h.sram_threshold_exceeded,
    ),
    ("repair-pending", "bad memory has been found, and waits for a reset", RESET, |h| {
        h.remap_pending.max(h.retirement_pending)
    }),
    ("repair-pending", "a bad channel or unit has been found, and waits for a reset", RESET, |h| {
        h.repair_pending
    }),
];

/// Whether a throttle reason may mean trouble. A power cap is how a healthy card works.
pub(crate) fn is_abnormal_throttling(reason: &str) -> bool {
    ["thermal", "hardware"].contains(&reason)
}

/// Everything that the readings from before, during and after a run show, the latest first.
pub(super) fn state(device: &DeviceInfo) -> Vec<Sign> {
    let mut signs = Vec::new();
    for readings in device.all_readings().rev() {
        signs.extend(damage(readings));
        signs.extend(overheating(readings));
        let reasons = readings.throttle_reasons.as_deref().unwrap_or_default();
        // The first release did not tell the hardware's slowdown from the software's.
        let may_be_hardware = reasons.iter().any(|reason| is_abnormal_throttling(reason));
        if device.kind == DeviceKind::Gpu && readings.hardware_slowdown.unwrap_or(may_be_hardware) {
            let message =
                format!("throttled: {}; the hardware is slowing itself", reasons.join(", "));
            signs.push(Sign::fault("throttled", message, COOLING));
        }
    }
    let idle_reasons = device.readings.as_ref().and_then(|idle| idle.throttle_reasons.as_ref());
    if let Some(reasons) = idle_reasons.filter(|reasons| !reasons.is_empty()) {
        signs.push(Sign::note("throttled", format!("throttled: {}", reasons.join(", "))));
    }
    signs.extend(failed_queries(device));
    signs
}

fn failed_queries(device: &DeviceInfo) -> Option<Sign> {
    let failed: std::collections::BTreeMap<_, _> =
        device.all_readings().flat_map(|r| &r.failed).collect();
    let error = failed.values().next()?;
    let names: Vec<&str> = failed.keys().map(|name| name.as_str()).collect();
    let message = format!("these readings failed: {} ({error})", names.join(", "));
    Some(Sign::doubt(
        "reading-failed",
        message,
        "look for the cause with dmesg, and reset the card",
    ))
}

/// The errors that the card has recorded.
pub(super) fn damage(readings: &Readings) -> Vec<Sign> {
    let mut signs = Vec::new();
    if let Some(error) = &readings.error {
        signs.push(Sign::fault("lost-card", error, RESET));
    }
    for (code, what, counter) in FATAL_COUNTS {
        if let Some(count @ 1..) = counter(readings) {
            signs.push(Sign::fault(code, format!("{count} {what}"), RESET));
        }
    }
    if let Some(count @ MAX_CORRECTED..) = readings.ecc_corrected {
        let message = format!("{count} memory errors were corrected since the driver was loaded");
        signs.push(Sign::fault("corrected-error-storm", message, RESET));
    }
    let Some(health) = &readings.health else { return signs };
    for (code, message, remedy, flag) in FATAL_FLAGS {
        if flag(health) == Some(true) {
            signs.push(Sign::fault(code, message, remedy));
        }
    }
    if let Some(action) = health.recovery_action.as_ref().filter(|action| *action != "none") {
        let remedy = "stop the card's jobs, and then do as the driver asks";
        signs.push(Sign::fault(
            "recovery-needed",
            format!("the driver asks for recovery: {action}"),
            remedy,
        ));
    }
    if health.inforom_corrupt == Some(true) {
        let message = "its infoROM is corrupt, so its record of bad memory cannot be trusted";
        signs.push(Sign::fault(
            "inforom-corrupt",
            message,
            "have the vendor write the infoROM again",
        ));
    }
    signs.extend(xid_signs(health.xids.as_deref().unwrap_or_default()));
    signs.extend(history(health));
    signs
}

pub(super) fn listed<'a>(name: &str, xids: impl Iterator<Item = &'a Xid>) -> Option<String> {
    let list: Vec<String> = xids.map(|xid| format!("{name} {} x{}", xid.code, xid.count)).collect();
    (!list.is_empty()).then(|| list.join(", "))
}

fn xid_signs(xids: &[Xid]) -> Vec<Sign> {
    let mut signs = Vec::new();
    let hardware = xids.iter().filter(|xid| xid.cause == Xid::HARDWARE);
    if let Some(list) = listed("Xid", hardware.clone().filter(|xid| !xid.recovered)) {
        let remedy = "reboot; if it returns, send the vendor the output of nvidia-bug-report.sh";
        let message = format!("the kernel's log reports a hardware fault: {list}");
        signs.push(Sign::fault("hardware-xid", message, remedy));
    }
    if let Some(list) = listed("Xid", hardware.filter(|xid| xid.recovered)) {
        let message = format!("the kernel's log has {list}, from before the card was reset");
        signs.push(Sign::note("xid-history", message));
    }
    if let Some(list) = listed("Xid", xids.iter().filter(|xid| xid.cause == Xid::APPLICATION)) {
        let message = format!("the kernel's log has {list}, usually a program's own fault");
        signs.push(Sign::note("application-xid", message));
    }
    if let Some(list) = listed("Xid", xids.iter().filter(|xid| xid.cause == Xid::OTHER)) {
        let message =
            format!("the kernel's log has {list}; NVIDIA's Xid catalogue says what it means");
        signs.push(Sign::note("other-xid", message));
    }
    signs
}

fn history(health: &Health) -> Option<Sign> {
    let mut parts = Vec::new();
    for (count, what) in [
        (health.remapped_rows, "remapped rows"),
        (health.retired_pages, "retired pages"),
        (health.ecc_lifetime_uncorrected, "uncorrected errors"),
    ] {
        if let Some(count @ 1..) = count {
            parts.push(format!("{count} {what}"));
        }
    }
    let message = format!("in its life the memory has had {}", parts.join(", "));
    (!parts.is_empty()).then(|| Sign::note("memory-history", message))
}

pub(super) fn overheated(what: &str, celsius: Option<f64>, limit: Option<f64>) -> Option<Sign> {
    let (celsius, limit) = celsius.zip(limit).filter(|(celsius, limit)| celsius >= limit)?;
    let message = format!("{what} reached {celsius:.0} °C, and slows down from {limit:.0} °C");
    Some(Sign::fault("overheated", message, COOLING))
}

/// Each sensor is held against its own limit.
pub(super) fn overheating(readings: &Readings) -> Vec<Sign> {
    let Some(health) = &readings.health else { return Vec::new() };
    let core = overheated("it", readings.temperature_celsius, health.slowdown_temperature_celsius);
    let others = health.sensors.iter().flatten().filter_map(|sensor| {
        let what = format!("its sensor {}", sensor.name);
        overheated(&what, Some(sensor.celsius), Some(sensor.limit_celsius))
    });
    core.into_iter().chain(others).collect()
}

/// What changed between the readings before a run and the later ones.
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

fn rise(from: &Readings, to: &Readings, counter: Counter) -> Option<u64> {
    counter(to)?.checked_sub(counter(from)?).filter(|count| *count > 0)
}

pub(super) fn changes(before: &Readings, later: &Readings) -> Vec<Sign> {
    let mut signs = Vec::new();
    for (code, what, counter) in FATAL_COUNTS {
        if let Some(count) = rise(before, later, counter) {
            signs.push(Sign::fault(code, format!("during the run, {count} {what}"), RESET));
        }
    }
    let link_counts: [(&str, &str, Counter); 2] = [
        ("nvlink-down", "NVLink links", |r| r.health.as_ref()?.nvlinks_up.map(u64::from)),
        ("xgmi-down", "xGMI peers", |r| r.health.as_ref()?.xgmi_peers.map(u64::from)),
    ];
    for (code, what, counter) in link_counts {
        if let Some(count) = rise(later, before, counter) {
            signs.push(Sign::fault(
                code,
                format!("during the run, {count} {what} went down"),
                RESET,
            ));
        }
    }
    for (code, what, counter) in RECOVERED_COUNTS {
        let Some(count) = rise(before, later, counter) else { continue };
        let message = format!("during the run, {count} {what}");
        if code.starts_with("corrected") && count >= MAX_CORRECTED_IN_A_RUN {
            signs.push(Sign::fault("corrected-error-storm", message, RESET));
        } else if count >= MAX_LINK_ERRORS_IN_A_RUN {
            let remedy = "reseat the card, its riser and its bridge, and run it again";
            signs.push(Sign::doubt("link-error-storm", message, remedy));
        } else {
            signs.push(Sign::note(code, message));
        }
    }
    signs
}

/// How the card was set up, where that makes it slower or less safe than it could be.
pub(super) fn settings(device: &DeviceInfo) -> Vec<Sign> {
    let mut signs =
        Vec::from_iter(lowered_power_limit(device).map(|text| Sign::note("power-limit", text)));
    if device.health().is_some_and(|health| health.ecc_enabled == Some(false)) {
        signs.push(Sign::note("ecc-off", "ECC is off, so memory errors go unseen"));
    }
    signs
}

pub(crate) fn lowered_power_limit(device: &DeviceInfo) -> Option<String> {
    let limit = device.all_readings().filter_map(|r| r.power_limit_watts).reduce(f64::min)?;
    let default = device.health()?.default_power_limit_watts?;
    (limit < default)
        .then(|| format!("its power limit is {limit:.0} W, and the default {default:.0} W"))
}
