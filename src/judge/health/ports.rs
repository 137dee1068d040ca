//! The InfiniBand and RoCE ports. Healthy machines have ports that nobody has cabled, so one that
//! is down needs evidence that it should be up.

use crate::device::{Node, RdmaPort};
use crate::judge::verdict::Sign;
use crate::units::format_decimal;

const CABLE: &str = "check the cable, the transceivers and the switch's port";

/// The InfiniBand specification's error rate allows this many symbol errors an hour.
const MAX_SYMBOL_ERRORS_AN_HOUR: f64 = 120.0;

/// In a short run, fewer than this tell nothing of the rate.
const MIN_SYMBOL_ERRORS: u64 = 10;

/// Where so many like ports are up and only one is not, all were meant to be.
const MIN_UP_TO_SHOW_A_PLAN: usize = 5;

/// Each sign comes with the name of its port.
pub(super) fn signs(before: &Node, now: &Node) -> Vec<(String, Sign)> {
    let ports = now.ports.as_deref().unwrap_or_default();
    let seconds = now.uptime_seconds.zip(before.uptime_seconds).map(|(now, then)| now - then);
    let mut signs = Vec::new();
    for port in ports {
        let earlier = before.ports.iter().flatten().find(|earlier| earlier.name == port.name);
        let change = earlier.and_then(|earlier| change(earlier, port, seconds));
        let worst = state(port, ports).into_iter().chain(change).max_by_key(|sign| sign.status);
        signs.extend(worst.map(|sign| (port.name.clone(), sign)));
    }
    for earlier in before.ports.iter().flatten().filter(|port| port.is_active()) {
        if ports.iter().all(|port| port.name != earlier.name) {
            signs.push((
                earlier.name.clone(),
                Sign::fault("port-down", "it vanished during the run", CABLE),
            ));
        }
    }
    signs
}

/// Ports with the same job are on the same model of adapter, and equally near to the GPUs.
fn is_like(port: &RdmaPort, other: &RdmaPort) -> bool {
    port.kind == other.kind
        && port.model == other.model
        && port.gpus.is_empty() == other.gpus.is_empty()
}

fn shares_an_adapter(port: &RdmaPort, other: &RdmaPort) -> bool {
    let [own, others] = [port, other].map(|port| Some(port.pci.as_ref()?.rsplit_once('.')?.0));
    own.is_some() && own == others
}

fn state(port: &RdmaPort, all: &[RdmaPort]) -> Option<Sign> {
    port.state.as_ref()?;
    let like: Vec<&RdmaPort> = all.iter().filter(|other| is_like(port, other)).collect();
    let up: Vec<&RdmaPort> = like.iter().copied().filter(|other| other.is_active()).collect();
    if port.is_active() {
        let best = up.iter().filter_map(|other| other.bytes_per_s).reduce(f64::max)?;
        let own = port.bytes_per_s.filter(|own| *own < best)?;
        let [own, best] = [own, best].map(|rate| format_decimal(8.0 * rate, "b/s"));
        return Some(Sign::fault(
            "port-slow",
            format!("it runs at {own}, and its like at {best}"),
            CABLE,
        ));
    }
    let states: Vec<&str> =
        port.state.iter().chain(&port.physical_state).map(String::as_str).collect();
    let message = format!("it is not active ({}), and {} like it are", states.join(", "), up.len());
    let is_infiniband = port.kind.as_deref() == Some("infiniband");
    // Ethernet ports count a link going down whenever their interface is configured.
    if is_infiniband && port.link_downed > Some(0) {
        return Some(Sign::fault("port-down", format!("{message}; it has been up"), CABLE));
    }
    if is_infiniband && port.physical_state.as_deref() == Some("linkup") {
        let remedy = "check that a subnet manager runs on the fabric";
        return Some(Sign::fault("port-down", format!("{message}; it has a link"), remedy));
    }
    // Many machines have only one port of each adapter cabled.
    let has_active_twin =
        all.iter().any(|other| other.is_active() && shares_an_adapter(port, other));
    let is_a_rail = !port.gpus.is_empty() && up.iter().all(|other| other.gpus != port.gpus);
    let is_one_of_few = 4 * up.len() >= 3 * like.len();
    // Half of a node's rails may have been turned off on purpose, but hardly just one.
    let is_disabled = port.physical_state.as_deref() == Some("disabled");
    let is_missed = is_one_of_few || (is_a_rail && !is_disabled);
    let is_the_only_one = up.len() + 1 == like.len() && up.len() >= MIN_UP_TO_SHOW_A_PLAN;
    if is_the_only_one || (!up.is_empty() && !has_active_twin && is_missed) {
        Some(Sign::fault("port-down", message, CABLE))
    } else if is_one_of_few || (is_infiniband && !has_active_twin && !is_disabled) {
        Some(Sign::note("port-down", format!("{message}; it may have no cable")))
    } else {
        None
    }
}

fn rise(before: Option<u64>, now: Option<u64>) -> u64 {
    before.zip(now).map_or(0, |(before, now)| now.saturating_sub(before))
}

fn change(before: &RdmaPort, now: &RdmaPort, seconds: Option<f64>) -> Option<Sign> {
    if (before.is_active() && now.state.is_some() && !now.is_active())
        || rise(before.link_downed, now.link_downed) > 0
    {
        return Some(Sign::fault("port-down", "it went down during the run", CABLE));
    }
    let rates = now.bytes_per_s.zip(before.bytes_per_s);
    if now.is_active() && rates.is_some_and(|(now, before)| now < before) {
        return Some(Sign::fault("port-slow", "it lowered its rate during the run", CABLE));
    }
    if let count @ 1.. = rise(before.integrity_errors, now.integrity_errors) {
        let message =
            format!("during the run, its errors or overruns passed their threshold {count} times");
        return Some(Sign::fault("port-errors", message, CABLE));
    }
    let count = rise(before.symbol_errors, now.symbol_errors);
    let message = format!("during the run, {count} symbols arrived damaged");
    let allowed = MAX_SYMBOL_ERRORS_AN_HOUR * seconds.unwrap_or(3600.0) / 3600.0;
    if count >= MIN_SYMBOL_ERRORS && count as f64 > allowed {
        Some(Sign::fault("port-errors", message, CABLE))
    } else {
        (count > 0).then(|| Sign::note("port-errors", message))
    }
}
