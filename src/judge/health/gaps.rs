//! Lists the optional readings that a card or a machine does not offer, so that a pass says what it
//! did not cover.

use crate::device::{DeviceInfo, DeviceKind, Health, RdmaPort, Readings};
use crate::judge::answers::Answers;
use crate::judge::evidence::{CardEvidence, HostEvidence};

const NOT_OFFERED: &str = "the card or its driver does not offer it, or this user may not read it";

/// A reading that some cards, drivers or users do not have.
struct OptionalReading {
    /// The name under which it is listed as not checked.
    subject: &'static str,
    /// The function that says whether a card's readings include it.
    is_in: fn(&Readings, &Health) -> bool,
}

impl OptionalReading {
    /// Returns whether the readings include it. `no_health` stands in if they have no health.
    fn is_known(&self, readings: &Readings, no_health: &Health) -> bool {
        (self.is_in)(readings, readings.health.as_ref().unwrap_or(no_health))
    }
}

const OF_EVERY_CARD: [OptionalReading; 8] = [
    OptionalReading {
        subject: "temperature",
        is_in: |readings, health| {
            readings.temperature_celsius.is_some() && health.slowdown_temperature_celsius.is_some()
        },
    },
    OptionalReading {
        subject: "throttling",
        is_in: |readings, _| readings.throttle_reasons.is_some(),
    },
    OptionalReading {
        subject: "power limit",
        is_in: |readings, health| {
            readings.power_limit_watts.is_some() && health.default_power_limit_watts.is_some()
        },
    },
    OptionalReading {
        subject: "memory errors",
        is_in: |readings, _| readings.ecc_uncorrected.is_some() && readings.ecc_corrected.is_some(),
    },
    OptionalReading { subject: "ECC mode", is_in: |_, health| health.ecc_enabled.is_some() },
    OptionalReading { subject: "memory repairs", is_in: |_, health| reports_repairs(health) },
    OptionalReading { subject: "PCIe errors", is_in: |_, health| health.pcie_fatal.is_some() },
    OptionalReading { subject: "memory temperature", is_in: |_, health| health.sensors.is_some() },
];

const OF_NVIDIA: [OptionalReading; 6] = [
    OptionalReading { subject: "PCIe replays", is_in: |_, health| health.pcie_replays.is_some() },
    OptionalReading {
        subject: "recovery action",
        is_in: |_, health| health.recovery_action.is_some(),
    },
    OptionalReading {
        subject: "SRAM errors",
        is_in: |_, health| health.sram_threshold_exceeded.is_some(),
    },
    OptionalReading {
        subject: "repair status",
        is_in: |_, health| health.repair_pending.is_some() && health.unrepairable_memory.is_some(),
    },
    OptionalReading { subject: "infoROM", is_in: |_, health| health.inforom_corrupt.is_some() },
    OptionalReading {
        subject: "NVLink",
        is_in: |_, health| health.nvlinks_up.is_some() && health.nvlinks_down.is_some(),
    },
];

const OF_AMD: [OptionalReading; 2] = [
    OptionalReading {
        subject: "chip errors",
        is_in: |_, health| health.other_uncorrected.is_some() && health.deferred_errors.is_some(),
    },
    OptionalReading { subject: "xGMI", is_in: |_, health| health.xgmi_peers.is_some() },
];

/// Returns whether a card reports the repairs of its memory. It replaces either rows or pages.
fn reports_repairs(health: &Health) -> bool {
    let reports_rows = health.remap_pending.is_some() && health.remap_failed.is_some();
    // NVML never reports that a page could not be retired.
    let reports_pages = health.retirement_pending.is_some()
        && (health.retirement_failed.is_some() || health.other_uncorrected.is_none());
    reports_rows || reports_pages
}

/// Returns whether a monitor reported anything that could have shown a fault.
pub(super) fn has_evidence(device: &DeviceInfo) -> bool {
    device.kind == DeviceKind::Gpu
        && device.all_readings().any(|readings| {
            readings.ecc_uncorrected.is_some()
                || (readings.health.is_some() && readings.temperature_celsius.is_some())
        })
}

pub(super) fn list(host: &HostEvidence<'_>, answers: &mut Answers) {
    for card in host.cards.iter().filter(|card| card.info().kind == DeviceKind::Gpu) {
        if card.belongs_to_job() {
            for (subject, reason) in gaps_of_card(card) {
                answers.not_checked(host.name, Some(card.info()), subject, reason);
            }
        } else {
            let reason = "they may be another job's";
            answers.not_checked(host.name, Some(card.info()), "masked cards", reason);
        }
    }
    for (subject, reason) in gaps_of_host(host) {
        answers.not_checked(host.name, None, subject, reason);
    }
}

/// Returns the subject and the reason of each gap in a card's readings.
fn gaps_of_card(card: &CardEvidence<'_>) -> Vec<(&'static str, &'static str)> {
    let device = card.info();
    let all: Vec<&Readings> =
        card.sightings.iter().flat_map(|seen| seen.device.all_readings()).collect();
    if !card.sightings.iter().any(|seen| has_evidence(seen.device)) {
        return vec![("heat and errors", "no monitor, such as NVML, reports them")];
    }
    let of_vendor: &[OptionalReading] = match device.vendor.as_deref() {
        Some("nvidia") => &OF_NVIDIA,
        Some("amd") => &OF_AMD,
        _ => &[],
    };
    let no_health = Health::default();
    let mut gaps = Vec::new();
    for reading in OF_EVERY_CARD.iter().chain(of_vendor) {
        let was_read = all.iter().any(|readings| reading.is_known(readings, &no_health));
        // A reading from before a run does not show what the run did.
        let mut after_runs = card.sightings.iter().flat_map(|seen| &seen.device.readings_after);
        if !was_read || !after_runs.all(|readings| reading.is_known(readings, &no_health)) {
            gaps.push((reading.subject, NOT_OFFERED));
        }
    }
    let healths = all.iter().filter_map(|readings| readings.health.as_ref());
    let has_kernel_log = healths.clone().any(|health| health.xids.is_some());
    if device.vendor.as_deref() == Some("nvidia") && !has_kernel_log {
        gaps.push(("kernel log", "it could not be read, which usually takes root"));
    }
    let is_on_nvswitch = healths.clone().any(|health| health.on_nvswitch == Some(true));
    if is_on_nvswitch && healths.clone().all(|health| health.fabric.is_none()) {
        gaps.push(("NVLink fabric", NOT_OFFERED));
    }
    let has_link =
        all.iter().any(|readings| readings.link.is_some() && readings.max_link.is_some());
    if !device.shares_host_memory() && !has_link {
        gaps.push(("PCIe link", NOT_OFFERED));
    }
    let mut hops = all.iter().flat_map(|readings| readings.pcie_hops.iter().flatten().skip(1));
    if hops.any(|hop| hop.link.is_none()) {
        gaps.push(("PCIe switches", "the bus does not report the state of their links"));
    }
    let mut runs = card.outcomes.iter().map(|outcome| outcome.device);
    if runs.any(|device| device.readings.is_none() || device.readings_after.is_none()) {
        gaps.push(("errors during the run", "the card was not read both before and after it"));
    }
    gaps
}

/// Returns the subject and the reason of each gap in the readings of the machine around the cards.
fn gaps_of_host(host: &HostEvidence<'_>) -> Vec<(&'static str, &'static str)> {
    let reports = host.reports.iter().map(|saved| &saved.report);
    // A reading from before a run does not show what the run did.
    let nodes: Vec<_> = reports
        .clone()
        .filter_map(|report| report.node_after.as_ref().or(report.node.as_ref()))
        .collect();
    let has_gpus = host.gpus().next().is_some();
    let mut findings = reports.flat_map(|report| &report.findings);
    let mut gaps = Vec::new();
    if host.gpu_count().is_none() {
        gaps.push(("GPUs", "the run asked no GPU backend"));
    }
    if findings.any(|finding| finding.code == "unlisted-card" && !finding.is_fault()) {
        gaps.push(("other cards", "they are on the bus, and this job cannot use them"));
    }
    if nodes.iter().all(|node| node.memory_uncorrected.is_none()) {
        gaps.push(("host memory errors", "the kernel does not count them here"));
    }
    if has_gpus && nodes.iter().all(|node| node.ports.as_ref().is_none_or(Vec::is_empty)) {
        gaps.push(("network ports", "no InfiniBand or RoCE port was found"));
    }
    let mut ports = nodes.iter().flat_map(|node| node.ports.iter().flatten());
    if ports.any(|port| port.state.is_none() || (port.is_active() && !is_fully_read(port))) {
        gaps.push(("network ports", "some do not report their state, their rate or their errors"));
    }
    if nodes.iter().any(|node| node.nvswitches > Some(0))
        && nodes.iter().all(|node| node.sxids.is_none())
    {
        gaps.push(("NVSwitch errors", "the kernel's log could not be read"));
    }
    if host.gpus().count() > 1 && nodes.iter().all(|node| node.acs_bridges.is_none()) {
        gaps.push(("ACS", "the PCIe switches' settings could not be read, which takes root"));
    }
    gaps
}

fn is_fully_read(port: &RdmaPort) -> bool {
    port.bytes_per_s.is_some() && port.link_downed.is_some() && port.symbol_errors.is_some()
}
