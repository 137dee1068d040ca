//! Finds the signs in the InfiniBand and RoCE ports. Healthy machines have ports without a cable,
//! so a port that is down is a fault only with evidence that it should be up.

use crate::device::{Node, RdmaPort};
use crate::judge::verdict::Sign;
use crate::units::format_decimal;

const CABLE: &str = "check the cable, the transceivers and the switch's port";

/// The InfiniBand specification's error rate allows this many symbol errors an hour.
const MAX_SYMBOL_ERRORS_PER_HOUR: f64 = 120.0;

/// Fewer symbol errors than this are too few to estimate their rate in a short run.
const MIN_SYMBOL_ERRORS: u64 = 10;

/// If this many similar ports are up and only one is down, all were meant to be up.
const MIN_UP_TO_EXPECT_ALL: usize = 5;

/// Returns the worst sign of each port, with the port's name.
pub(super) fn signs(before: &Node, now: &Node) -> Vec<(String, Sign)> {
    let ports = now.ports.as_deref().unwrap_or_default();
    let seconds = seconds_between(before, now);
    let mut signs = Vec::new();
    for port in ports {
        let earlier = before.ports.iter().flatten().find(|earlier| earlier.name == port.name);
        let change = earlier.and_then(|earlier| change(earlier, port, seconds));
        let worst = state(port, ports).into_iter().chain(change).max_by_key(|sign| sign.status);
        if let Some(sign) = worst {
            signs.push((port.name.clone(), sign));
        }
    }
    for earlier in before.ports.iter().flatten().filter(|port| port.is_active()) {
        if ports.iter().all(|port| port.name != earlier.name) {
            let sign = Sign::fault("port-down", "it vanished during the run", CABLE);
            signs.push((earlier.name.clone(), sign));
        }
    }
    signs
}

/// Returns whether two ports have the same job: they are on the same model of adapter, and equally
/// near to the GPUs.
fn is_similar(port: &RdmaPort, other: &RdmaPort) -> bool {
    port.kind == other.kind
        && port.model == other.model
        && port.gpus.is_empty() == other.gpus.is_empty()
}

fn seconds_between(before: &Node, now: &Node) -> Option<f64> {
    Some(now.uptime_seconds? - before.uptime_seconds?)
}

/// Returns a port's PCI address without the function's number, which names its adapter.
fn adapter_of(port: &RdmaPort) -> Option<&str> {
    let (adapter, _function) = port.pci.as_ref()?.rsplit_once('.')?;
    Some(adapter)
}

fn shares_an_adapter(port: &RdmaPort, other: &RdmaPort) -> bool {
    let adapter = adapter_of(port);
    adapter.is_some() && adapter == adapter_of(other)
}

/// Returns a fault if an active port is slower than one of the similar ports that are `up`.
fn slower_than_similar(port: &RdmaPort, up: &[&RdmaPort]) -> Option<Sign> {
    let best = up.iter().filter_map(|other| other.bytes_per_s).reduce(f64::max)?;
    let rate = port.bytes_per_s?;
    if rate < best {
        let rate = format_decimal(8.0 * rate, "b/s");
        let best = format_decimal(8.0 * best, "b/s");
        let message = format!("it runs at {rate}, and a similar port at {best}");
        return Some(Sign::fault("port-slow", message, CABLE));
    }
    None
}

/// Returns a sign if a port is down or slow, judging by the machine's other ports.
fn state(port: &RdmaPort, all: &[RdmaPort]) -> Option<Sign> {
    port.state.as_ref()?;
    let similar: Vec<&RdmaPort> = all.iter().filter(|other| is_similar(port, other)).collect();
    let up: Vec<&RdmaPort> = similar.iter().copied().filter(|other| other.is_active()).collect();
    if port.is_active() {
        return slower_than_similar(port, &up);
    }
    let states: Vec<&str> =
        port.state.iter().chain(&port.physical_state).map(String::as_str).collect();
    let message =
        format!("it is not active ({}), but {} similar ports are", states.join(", "), up.len());
    let is_infiniband = port.kind.as_deref() == Some("infiniband");
    // Ethernet ports count a link going down whenever their interface is configured.
    if is_infiniband && port.link_downed > Some(0) {
        return Some(Sign::fault("port-down", format!("{message}; it was up earlier"), CABLE));
    }
    if is_infiniband && port.physical_state.as_deref() == Some("linkup") {
        let remedy = "check that a subnet manager runs on the fabric";
        return Some(Sign::fault("port-down", format!("{message}; it has a link"), remedy));
    }
    // Many machines have only one port of each adapter cabled.
    let has_active_twin =
        all.iter().any(|other| other.is_active() && shares_an_adapter(port, other));
    // A rail is a port that serves its own GPUs.
    let is_a_rail = !port.gpus.is_empty() && up.iter().all(|other| other.gpus != port.gpus);
    let are_most_up = 4 * up.len() >= 3 * similar.len();
    // Half of a node's rails may have been turned off on purpose, but hardly just one.
    let is_disabled = port.physical_state.as_deref() == Some("disabled");
    let is_missed = are_most_up || (is_a_rail && !is_disabled);
    let is_the_only_one = up.len() + 1 == similar.len() && up.len() >= MIN_UP_TO_EXPECT_ALL;
    if is_the_only_one || (!up.is_empty() && !has_active_twin && is_missed) {
        Some(Sign::fault("port-down", message, CABLE))
    } else if are_most_up || (is_infiniband && !has_active_twin && !is_disabled) {
        Some(Sign::note("port-down", format!("{message}; it may have no cable")))
    } else {
        None
    }
}

/// Returns how much a count grew, or 0 if either value is unknown.
fn rise(before: Option<u64>, now: Option<u64>) -> u64 {
    match (before, now) {
        (Some(before), Some(now)) => now.saturating_sub(before),
        _ => 0,
    }
}

/// Returns a sign of what happened to a port during a run that lasted this many seconds.
fn change(before: &RdmaPort, now: &RdmaPort, seconds: Option<f64>) -> Option<Sign> {
    let is_down_now = before.is_active() && now.state.is_some() && !now.is_active();
    if is_down_now || rise(before.link_downed, now.link_downed) > 0 {
        return Some(Sign::fault("port-down", "it went down during the run", CABLE));
    }
    if now.is_active()
        && let Some(rate) = now.bytes_per_s
        && let Some(earlier_rate) = before.bytes_per_s
        && rate < earlier_rate
    {
        return Some(Sign::fault("port-slow", "it lowered its rate during the run", CABLE));
    }
    let count = rise(before.integrity_errors, now.integrity_errors);
    if count > 0 {
        let message =
            format!("during the run, its errors or overruns passed their threshold {count} times");
        return Some(Sign::fault("port-errors", message, CABLE));
    }
    let count = rise(before.symbol_errors, now.symbol_errors);
    let message = format!("during the run, {count} symbols arrived damaged");
    let allowed = MAX_SYMBOL_ERRORS_PER_HOUR * seconds.unwrap_or(3600.0) / 3600.0;
    if count >= MIN_SYMBOL_ERRORS && count as f64 > allowed {
        Some(Sign::fault("port-errors", message, CABLE))
    } else if count > 0 {
        Some(Sign::note("port-errors", message))
    } else {
        None
    }
}
