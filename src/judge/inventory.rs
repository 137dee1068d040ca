//! Is every card there? What should be there comes from every source: the run's own lists, earlier
//! reports, and hosts of the same model. The bus and the monitors have their say in the findings.

use std::collections::HashSet;

use super::answers::Answers;
use super::evidence::{Host, Presence};
use super::questions::{Depth, Outliers, Questions};
use super::verdict::{COMPLETE, HEALTHY, INVENTORY, Sign};
use crate::device::DeviceKind;
use crate::report::Verdict;
use crate::statistics::grouped;

const LOOK_FOR_IT: &str = "look for the card with 'devtool doctor' and dmesg";

/// This is the address of an Intel processor's own graphics.
const INTEL_GRAPHICS: &str = "0000:00:02.0";

pub(super) fn judge(host: &Host<'_>, answers: &mut Answers) {
    let sightings = host.cards.iter().flat_map(|card| &card.sightings);
    let listed: HashSet<&String> = sightings.map(|seen| &seen.device.id).collect();
    for &saved in &host.reports {
        let report = &saved.report;
        let paths = report.devices.iter().flat_map(|gpu| &gpu.topology).flat_map(|own| &own.peers);
        let named = report.chosen.iter().chain(paths.map(|path| &path.device));
        let unlisted = named.filter(|id| !listed.contains(id));
        let measured = report.results.iter().map(|result| &result.device);
        for id in unlisted.chain(measured.filter(|id| report.device(id).is_none())) {
            let reason = format!("the report names {id}, and does not list it");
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

/// The server's model and that of most of its GPUs. Hosts that share both should be alike.
pub(super) fn kind_of<'a>(host: &Host<'a>) -> (Option<&'a str>, Option<&'a str>) {
    let mut nodes = host.reports.iter().filter_map(|saved| saved.report.node.as_ref());
    let server = nodes.find_map(|node| node.server_model.as_deref());
    let models = grouped(host.gpus().filter_map(|gpu| gpu.info().name.as_deref()), |name| *name);
    (server, models.iter().max_by_key(|(name, cards)| (cards.len(), *name)).map(|(name, _)| *name))
}

/// The count that most hosts have, the larger of two that tie, and how many hosts have it.
fn usual_count(hosts: &[(&Host<'_>, usize)]) -> (usize, usize) {
    let counts = grouped(hosts, |(_, count)| *count);
    let usual = counts.iter().map(|(count, hosts)| (hosts.len(), *count)).max().unwrap_or_default();
    (usual.1, usual.0)
}

/// The cards that a host has, and that a mask, a container, a cgroup or MIG keeps from the run.
fn hidden_gpus(host: &Host<'_>) -> usize {
    let cards = host.cards.iter().map(|card| card.info());
    let masked = cards.filter(|card| card.kind == DeviceKind::Gpu && card.masked);
    let mut places: HashSet<&str> =
        masked.map(|card| card.pci.as_deref().unwrap_or(&card.id)).collect();
    for found in host.reports.iter().flat_map(|saved| &saved.report.findings) {
        if found.code == "unlisted-card" && !found.is_fault() && found.subject != INTEL_GRAPHICS {
            places.insert(&found.subject);
        }
    }
    places.len()
}

/// Finds the hosts with fewer GPUs than others of their kind.
pub(super) fn compare_counts(hosts: &[&Host<'_>], questions: &Questions, answers: &mut Answers) {
    let is_compared = questions.outliers != Outliers::No;
    if !is_compared && questions.depth == Depth::Faults {
        return;
    }
    let counted: Vec<_> =
        hosts.iter().filter_map(|host| Some((*host, host.gpu_count()?))).collect();
    for ((server, model), alike) in grouped(counted.iter().copied(), |(host, _)| kind_of(host)) {
        // A host that has lost every card has no model to go by.
        let mut others = alike.clone();
        if model.is_none() {
            others =
                counted.iter().copied().filter(|(host, _)| kind_of(host).0 == server).collect();
        }
        let (usual, agreeing) = usual_count(&others);
        for (host, count) in alike.iter().filter(|(_, count)| *count < usual) {
            if count + hidden_gpus(host) >= usual {
                continue;
            }
            let rule = if is_compared { "outliers" } else { HEALTHY };
            let verdict = Verdict::on_gpu_count(host.latest(), rule, usual as f64, Some(*count));
            let verdict = verdict.with_remedy(LOOK_FOR_IT);
            let reason = "fewer GPUs than the rest of its kind";
            // Unasked, a smaller machine among larger ones is as likely a design as a fault.
            let is_alone = alike.iter().filter(|(_, other)| other == count).count() == 1;
            let is_of_a_known_kind = model.is_some() || server.is_some();
            let is_odd = is_of_a_known_kind && is_alone && agreeing > 1;
            if questions.outliers == Outliers::Required || (is_compared && is_odd) {
                answers.add(verdict.failed(reason));
            } else if is_odd || (is_compared && is_of_a_known_kind) {
                answers.add(verdict.inconclusive(reason));
            } else {
                let reason = format!("it has {count}, and other hosts have {usual}");
                answers.not_checked(host.name, None, "the count of GPUs", &reason);
            }
        }
    }
}
