//! Finds the links and ports that an earlier report had, and a later one lacks. A dead switch harms
//! every card alike, so only an earlier report can reveal it.

use crate::device::{DeviceInfo, Node};
use crate::judge::evidence::HostEvidence;
use crate::judge::verdict::{LINKS, PORTS, Sign};
use crate::report::{Saved, Verdict};

const REMEDY: &str = "look for the cause with dmesg; if it was meant, use only newer reports";

/// Returns a fault if both counts are known, and the count has fallen.
fn fewer(code: &str, what: &str, earlier: Option<u32>, now: Option<u32>) -> Option<Sign> {
    let earlier = earlier?;
    let now = now?;
    if now >= earlier {
        return None;
    }
    Some(Sign::fault(code, format!("{now} {what}, and an earlier report had {earlier}"), REMEDY))
}

fn lost_links(earlier: &DeviceInfo, now: &DeviceInfo) -> Option<Sign> {
    // MIG turns a card's links off.
    if now.is_in_mig_mode() {
        return None;
    }
    let earlier = earlier.health()?;
    let now = now.health()?;
    let nvlinks = fewer("nvlink-down", "NVLink links are up", earlier.nvlinks_up, now.nvlinks_up);
    if nvlinks.is_some() {
        return nvlinks;
    }
    fewer("xgmi-down", "cards are reached over xGMI", earlier.xgmi_peers, now.xgmi_peers)
}

fn lost_ports(earlier: &Node, now: &Node) -> Option<Sign> {
    fewer("port-down", "are active", earlier.active_ports, now.active_ports)
}

/// Compares a host's newest evidence with earlier reports on the same machine.
pub(in crate::judge) fn losses_since(earlier: &[&Saved], host: &HostEvidence<'_>) -> Vec<Verdict> {
    let mut verdicts = Vec::new();
    for card in host.gpus() {
        let now = card.latest();
        let devices = earlier.iter().flat_map(|saved| &saved.report.devices);
        let mut same = devices.filter(|old| old.uuid.is_some() && old.uuid == now.device.uuid);
        if let Some(sign) = same.find_map(|old| lost_links(old, now.device)) {
            verdicts.push(sign.on_card(now, LINKS));
        }
    }
    let latest = host.latest();
    if let Some(now) = &latest.report.node {
        let mut same = earlier.iter().filter(|saved| saved.host() == latest.host());
        let sign = same.find_map(|saved| lost_ports(saved.report.node.as_ref()?, now));
        if let Some(sign) = sign {
            verdicts.push(sign.on_subject(latest, "network ports", PORTS));
        }
    }
    verdicts
}
