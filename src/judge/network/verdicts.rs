//! What the network's verdicts have in common.

use crate::bench::PairSeries;
use crate::device::RdmaPort;
use crate::judge::evidence::{Outcome, Sighting};
use crate::report::Verdict;

// These are the codes of verdicts that are about no one host.
pub(super) const BAD_PATH: &str = "bad-path";
pub(super) const UNCLEAR: &str = "bad-pair";
pub(super) const BAD_GROUP: &str = "bad-group";

/// A reason names so many hosts, and counts the rest.
const MAX_NAMES: usize = 8;

/// Whether a verdict stands in a host's report only because it has to stand somewhere.
pub(crate) fn is_on_a_path(verdict: &Verdict) -> bool {
    verdict.code.as_deref().is_some_and(|code| [BAD_PATH, UNCLEAR, BAD_GROUP].contains(&code))
}

/// A result, with the name of the host that holds it.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub host: &'a str,
    pub outcome: Outcome<'a>,
}

/// Starts a verdict on a device's part in a whole series.
pub(super) fn verdict_on(
    own: Outcome<'_>,
    series: &PairSeries<'_, Source<'_>>,
    rule: &str,
) -> Verdict {
    let mut verdict =
        Verdict::on_test(Sighting { saved: own.saved, device: own.device }, rule, series.test);
    verdict.route = Some(own.result.route.clone());
    verdict.unit = Some(own.result.unit.clone());
    verdict
}

/// The active port that shares a PCIe switch with a card, if only one does.
pub(super) fn port_of(own: Outcome<'_>) -> Option<&RdmaPort> {
    let address = own.device.pci.as_ref()?;
    let ports = own.saved.report.node.as_ref()?.ports.as_ref()?;
    let mut near = ports.iter().filter(|port| port.is_active() && port.gpus.contains(address));
    let first = near.next();
    if near.next().is_some() { None } else { first }
}

pub(super) fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<&str> = names.collect();
    if names.len() > MAX_NAMES {
        return format!("{} and {} more", names[..MAX_NAMES].join(", "), names.len() - MAX_NAMES);
    }
    names.join(", ")
}
