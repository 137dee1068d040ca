//! Checks that every card is there.
//!
//! The cards that should be there are known from the run's own lists, from earlier reports, and
//! from hosts of the same model. What the bus and the monitors saw arrives as a report's findings.

use std::collections::HashSet;

use super::answers::Answers;
use super::evidence::{HostEvidence, Presence};
use super::questions::{Depth, Outliers, Questions};
use super::verdict::{COMPLETE, HEALTHY, INVENTORY, Sign};
use crate::device::DeviceKind;
use crate::report::{Report, Verdict};
use crate::statistics::grouped;

const LOOK_FOR_IT: &str = "look for the card with 'devtool doctor' and dmesg";

/// The PCI address of an Intel processor's integrated graphics.
const INTEL_GRAPHICS: &str = "0000:00:02.0";

pub(super) fn judge(host: &HostEvidence<'_>, answers: &mut Answers) {
    let sightings = host.cards.iter().flat_map(|card| &card.sightings);
    let listed: HashSet<&String> = sightings.map(|seen| &seen.device.id).collect();
    for &saved in &host.reports {
        for id in unlisted_ids(&saved.report, &listed) {
            let reason = format!("the report names {id}, but does not list it among its devices");
            answers.add(Verdict::on(saved, COMPLETE, INVENTORY).inconclusive(reason));
        }
    }
    for card in &host.cards {
        if let Presence::MissingFrom(later) = card.presence {
            let message = format!("the later report of {} lacks this card", later.report.created);
            let sign = Sign::doubt("missing-card", message, LOOK_FOR_IT);
            answers.add(sign.on_card(card.latest(), INVENTORY));
        }
    }
}

/// Returns the ids that a report refers to without describing their devices. `listed` holds the
/// ids in all reports of its host.
fn unlisted_ids<'a>(report: &'a Report, listed: &HashSet<&String>) -> Vec<&'a String> {
    let topologies = report.devices.iter().flat_map(|device| &device.topology);
    let peers = topologies.flat_map(|topology| &topology.peers).map(|path| &path.device);
    let mut unlisted = Vec::new();
    for id in report.chosen.iter().chain(peers) {
        if !listed.contains(id) {
            unlisted.push(id);
        }
    }
    for result in &report.results {
        if report.device(&result.device).is_none() {
            unlisted.push(&result.device);
        }
    }
    unlisted
}

/// The kind of machine that a host is. Hosts of one kind should be set up alike.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct MachineKind<'a> {
    server_model: Option<&'a str>,
    /// The most common model among the host's GPUs.
    gpu_model: Option<&'a str>,
}

pub(super) fn kind_of<'a>(host: &HostEvidence<'a>) -> MachineKind<'a> {
    let mut nodes = host.reports.iter().filter_map(|saved| saved.report.node.as_ref());
    let server_model = nodes.find_map(|node| node.server_model.as_deref());
    let models = grouped(host.gpus().filter_map(|gpu| gpu.info().name.as_deref()), |name| *name);
    let most_common = models.iter().max_by_key(|(name, cards)| (cards.len(), *name));
    MachineKind { server_model, gpu_model: most_common.map(|(name, _)| *name) }
}

/// The most common number of GPUs among some hosts.
#[derive(Default)]
struct UsualCount {
    gpus: usize,
    /// The number of hosts that have this many GPUs.
    hosts: usize,
}

/// Finds the most common count of GPUs. If two counts are equally common, the larger wins.
fn usual_count(hosts: &[(&HostEvidence<'_>, usize)]) -> UsualCount {
    let groups = grouped(hosts, |(_, count)| *count);
    let counts = groups.iter().map(|(gpus, hosts)| UsualCount { gpus: *gpus, hosts: hosts.len() });
    counts.max_by_key(|count| (count.hosts, count.gpus)).unwrap_or_default()
}

/// Counts the cards that a host has, but that a mask, a container, a cgroup or MIG hides from the
/// run.
fn hidden_gpus(host: &HostEvidence<'_>) -> usize {
    let cards = host.cards.iter().map(|card| card.info());
    let masked = cards.filter(|card| card.kind == DeviceKind::Gpu && card.masked);
    let mut addresses: HashSet<&str> =
        masked.map(|card| card.pci.as_deref().unwrap_or(&card.id)).collect();
    for finding in host.reports.iter().flat_map(|saved| &saved.report.findings) {
        if finding.code == "unlisted-card"
            && !finding.is_fault()
            && finding.subject != INTEL_GRAPHICS
        {
            addresses.insert(&finding.subject);
        }
    }
    addresses.len()
}

/// Finds the hosts with fewer GPUs than others of their kind.
pub(super) fn compare_counts(
    hosts: &[&HostEvidence<'_>],
    questions: &Questions,
    answers: &mut Answers,
) {
    let is_compared = questions.outliers != Outliers::No;
    if !is_compared && questions.depth == Depth::Faults {
        return;
    }
    let counted: Vec<_> =
        hosts.iter().filter_map(|host| Some((*host, host.gpu_count()?))).collect();
    for (kind, alike) in grouped(counted.iter().copied(), |(host, _)| kind_of(host)) {
        let usual = if kind.gpu_model.is_some() {
            usual_count(&alike)
        } else {
            // A host that has lost every card has no GPU model, so only its server model is used.
            let mut same_server = counted.clone();
            same_server.retain(|(host, _)| kind_of(host).server_model == kind.server_model);
            usual_count(&same_server)
        };
        for &(host, count) in &alike {
            if count >= usual.gpus || count + hidden_gpus(host) >= usual.gpus {
                continue;
            }
            let rule = if is_compared { "outliers" } else { HEALTHY };
            let verdict =
                Verdict::on_gpu_count(host.latest(), rule, usual.gpus as f64, Some(count));
            let verdict = verdict.with_remedy(LOOK_FOR_IT);
            let reason = "fewer GPUs than the rest of its kind";
            // Unless the user asked for this comparison, a smaller machine among larger ones is as
            // likely to be a design as a fault.
            let is_alone = alike.iter().filter(|(_, other)| *other == count).count() == 1;
            let is_of_a_known_kind = kind.gpu_model.is_some() || kind.server_model.is_some();
            let is_odd = is_of_a_known_kind && is_alone && usual.hosts > 1;
            if questions.outliers == Outliers::Required || (is_compared && is_odd) {
                answers.add(verdict.failed(reason));
            } else if is_odd || (is_compared && is_of_a_known_kind) {
                answers.add(verdict.inconclusive(reason));
            } else {
                let reason = format!("it has {count}, and other hosts have {}", usual.gpus);
                answers.not_checked(host.name, None, "the count of GPUs", &reason);
            }
        }
    }
}
