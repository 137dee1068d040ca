//! The parts that all of the network's verdicts share.

use crate::bench::PairSeries;
use crate::device::RdmaPort;
use crate::judge::evidence::{Outcome, Sighting};
use crate::report::Verdict;

// These are the codes of verdicts that are about no single host.
pub(super) const BAD_PATH: &str = "bad-path";
pub(super) const UNCLEAR: &str = "bad-pair";
pub(super) const BAD_GROUP: &str = "bad-group";

/// A reason names at most this many hosts, and counts the rest.
const MAX_NAMES: usize = 8;

/// Returns whether a verdict is about a path or a group. Such a verdict is saved in one host's
/// report, but does not blame that host.
pub(crate) fn is_on_a_path(verdict: &Verdict) -> bool {
    verdict.code.as_deref().is_some_and(|code| [BAD_PATH, UNCLEAR, BAD_GROUP].contains(&code))
}

/// A result, with the name of the host that holds it.
#[derive(Clone, Copy)]
pub(super) struct HostOutcome<'a> {
    pub host: &'a str,
    pub outcome: Outcome<'a>,
}

/// Starts a verdict on a device's part in a whole series.
pub(super) fn verdict_on(
    outcome: Outcome<'_>,
    series: &PairSeries<'_, HostOutcome<'_>>,
    rule: &str,
) -> Verdict {
    let seen = Sighting { saved: outcome.saved, device: outcome.device };
    let mut verdict = Verdict::on_test(seen, rule, series.test);
    verdict.route = Some(outcome.result.route.clone());
    verdict.unit = Some(outcome.result.unit.clone());
    verdict
}

/// Returns the active port that shares a PCIe switch with a card, if there is exactly one.
pub(super) fn port_of(outcome: Outcome<'_>) -> Option<&RdmaPort> {
    let address = outcome.device.pci.as_ref()?;
    let ports = outcome.saved.report.node.as_ref()?.ports.as_ref()?;
    let mut near = ports.iter().filter(|port| port.is_active() && port.gpus.contains(address));
    let first = near.next();
    if near.next().is_some() { None } else { first }
}

/// Joins names with commas, and shortens a long list.
pub(super) fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<&str> = names.collect();
    if names.len() > MAX_NAMES {
        return format!("{} and {} more", names[..MAX_NAMES].join(", "), names.len() - MAX_NAMES);
    }
    names.join(", ")
}
