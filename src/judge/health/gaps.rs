//! The optional readings that a card or a machine does not offer. A pass lists each of them.

use crate::device::{DeviceInfo, DeviceKind, Health, RdmaPort, Readings};
use crate::judge::answers::Answers;
use crate::judge::evidence::{Card, Host};

const NOT_OFFERED: &str = "the card, its driver or this user's rights do not offer it";

/// Each has a subject, and tells whether a card's readings have the evidence for it.
type Evidence = (&'static str, fn(&Readings, &Health) -> bool);

const OF_EVERY_CARD: [Evidence; 8] = [
    ("temperature", |r, h| {
        r.temperature_celsius.is_some() && h.slowdown_temperature_celsius.is_some()
    }),
    ("throttling", |r, _| r.throttle_reasons.is_some()),
    ("power limit", |r, h| r.power_limit_watts.is_some() && h.default_power_limit_watts.is_some()),
    ("memory errors", |r, _| r.ecc_uncorrected.is_some() && r.ecc_corrected.is_some()),
    ("ECC mode", |_, h| h.ecc_enabled.is_some()),
    ("memory repairs", |_, h| {
        // A card replaces either rows or pages. NVML tells of no page that could not be retired.
        let tells_of_pages = h.retirement_pending.is_some()
            && (h.retirement_failed.is_some() || h.other_uncorrected.is_none());
        (h.remap_pending.is_some() && h.remap_failed.is_some()) || tells_of_pages
    }),
    ("PCIe errors", |_, h| h.pcie_fatal.is_some()),
    ("memory temperature", |_, h| h.sensors.is_some()),
];

const OF_NVIDIA: [Evidence; 6] = [
    ("PCIe replays", |_, h| h.pcie_replays.is_some()),
    ("recovery action", |_, h| h.recovery_action.is_some()),
    ("SRAM errors", |_, h| h.sram_threshold_exceeded.is_some()),
    ("repair status", |_, h| h.repair_pending.is_some() && h.unrepairable_memory.is_some()),
    ("infoROM", |_, h| h.inforom_corrupt.is_some()),
    ("NVLink", |_, h| h.nvlinks_up.is_some() && h.nvlinks_down.is_some()),
];

const OF_AMD: [Evidence; 2] = [
    ("chip errors", |_, h| h.other_uncorrected.is_some() && h.deferred_errors.is_some()),
    ("xGMI", |_, h| h.xgmi_peers.is_some()),
];

/// Whether a monitor told anything that could have shown a fault.
pub(super) fn has_evidence(device: &DeviceInfo) -> bool {
    device.kind == DeviceKind::Gpu
        && device.all_readings().any(|readings| {
            readings.ecc_uncorrected.is_some()
                || (readings.health.is_some() && readings.temperature_celsius.is_some())
        })
}

pub(super) fn list(host: &Host<'_>, answers: &mut Answers) {
    for card in host.cards.iter().filter(|card| card.info().kind == DeviceKind::Gpu) {
        if card.is_ours() {
            for (subject, reason) in of_card(card) {
                answers.not_checked(host.name, Some(card.info()), subject, reason);
            }
        } else {
            answers.not_checked(
                host.name,
                Some(card.info()),
                "masked cards",
                "they may be another job's",
            );
        }
    }
    for (subject, reason) in of_host(host) {
        answers.not_checked(host.name, None, subject, reason);
    }
}

fn of_card(card: &Card<'_>) -> Vec<(&'static str, &'static str)> {
    let device = card.info();
    let all: Vec<&Readings> =
        card.sightings.iter().flat_map(|seen| seen.device.all_readings()).collect();
    if !card.sightings.iter().any(|seen| has_evidence(seen.device)) {
        return vec![("heat and errors", "no monitor, such as NVML, tells them")];
    }
    let of_vendor: &[Evidence] = match device.vendor.as_deref() {
        Some("nvidia") => &OF_NVIDIA,
        Some("amd") => &OF_AMD,
        _ => &[],
    };
    let no_health = Health::default();
    let mut gaps = Vec::new();
    for (subject, is_known) in OF_EVERY_CARD.iter().chain(of_vendor) {
        let has_it = |r: &Readings| is_known(r, r.health.as_ref().unwrap_or(&no_health));
        // A reading from before a run does not tell what the run did.
        let mut after_runs = card.sightings.iter().flat_map(|seen| &seen.device.readings_after);
        if !all.iter().copied().any(has_it) || !after_runs.all(has_it) {
            gaps.push((*subject, NOT_OFFERED));
        }
    }
    let healths = all.iter().filter_map(|readings| readings.health.as_ref());
    if device.vendor.as_deref() == Some("nvidia") && healths.clone().all(|h| h.xids.is_none()) {
        gaps.push(("kernel log", "it could not be read, which usually takes root"));
    }
    if healths.clone().any(|h| h.on_nvswitch == Some(true))
        && healths.clone().all(|h| h.fabric.is_none())
    {
        gaps.push(("NVLink fabric", NOT_OFFERED));
    }
    if !device.shares_host_memory() && all.iter().all(|r| r.link.is_none() || r.max_link.is_none())
    {
        gaps.push(("PCIe link", NOT_OFFERED));
    }
    let mut hops = all.iter().flat_map(|r| r.pcie_hops.iter().flatten().skip(1));
    if hops.any(|hop| hop.link.is_none()) {
        gaps.push(("PCIe switches", "the bus does not tell the state of their links"));
    }
    let mut runs = card.outcomes.iter().map(|outcome| outcome.device);
    if runs.any(|device| device.readings.is_none() || device.readings_after.is_none()) {
        gaps.push(("errors during the run", "the card was not read both before and after it"));
    }
    gaps
}

fn of_host(host: &Host<'_>) -> Vec<(&'static str, &'static str)> {
    let reports = host.reports.iter().map(|saved| &saved.report);
    // A reading from before a run does not tell what the run did.
    let nodes: Vec<_> =
        reports.clone().filter_map(|r| r.node_after.as_ref().or(r.node.as_ref())).collect();
    let has_gpus = host.gpus().next().is_some();
    let mut findings = reports.flat_map(|report| &report.findings);
    let mut gaps = Vec::new();
    if host.gpu_count().is_none() {
        gaps.push(("GPUs", "the run asked no GPU backend"));
    }
    if findings.any(|found| found.code == "unlisted-card" && !found.is_fault()) {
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
        gaps.push(("network ports", "some do not tell their state, their rate or their errors"));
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
