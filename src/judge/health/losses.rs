//! The links and ports that an earlier report had, and a later one lacks. A dead switch harms every
//! card alike, so only the past can tell.

use crate::device::{DeviceInfo, Health, Node};
use crate::judge::evidence::Host;
use crate::judge::verdict::{LINKS, PORTS, Sign};
use crate::report::{Saved, Verdict};

const REMEDY: &str = "look for the cause with dmesg; if it was meant, use only newer reports";

type LinkCount = fn(&Health) -> Option<u32>;

const LINK_COUNTS: [(&str, &str, LinkCount); 2] = [
    ("nvlink-down", "NVLink links are up", |health| health.nvlinks_up),
    ("xgmi-down", "cards are reached over xGMI", |health| health.xgmi_peers),
];

fn fewer(code: &str, what: &str, earlier: Option<u32>, now: Option<u32>) -> Option<Sign> {
    let (earlier, now) = earlier.zip(now).filter(|(earlier, now)| now < earlier)?;
    Some(Sign::fault(code, format!("{now} {what}, and an earlier report had {earlier}"), REMEDY))
}

fn lost_links(earlier: &DeviceInfo, now: &DeviceInfo) -> Option<Sign> {
    // MIG turns a card's links off.
    if now.is_in_mig_mode() {
        return None;
    }
    let (earlier, now) = earlier.health().zip(now.health())?;
    LINK_COUNTS.iter().find_map(|(code, what, count)| fewer(code, what, count(earlier), count(now)))
}

fn lost_ports(earlier: &Node, now: &Node) -> Option<Sign> {
    fewer("port-down", "are active", earlier.active_ports, now.active_ports)
}

/// Compares a host's newest evidence with earlier reports on the same machine.
pub(in crate::judge) fn since(earlier: &[&Saved], host: &Host<'_>) -> Vec<Verdict> {
    let mut verdicts = Vec::new();
    for card in host.gpus() {
        let now = card.latest();
        let all = earlier.iter().flat_map(|saved| &saved.report.devices);
        let mut same = all.filter(|old| old.uuid.is_some() && old.uuid == now.device.uuid);
        let sign = same.find_map(|old| lost_links(old, now.device));
        verdicts.extend(sign.map(|sign| sign.on_card(now, LINKS)));
    }
    let latest = host.latest();
    if let Some(now) = &latest.report.node {
        let mut same = earlier.iter().filter(|saved| saved.host() == latest.host());
        let sign = same.find_map(|saved| lost_ports(saved.report.node.as_ref()?, now));
        verdicts.extend(sign.map(|sign| sign.on_subject(latest, "network ports", PORTS)));
    }
    verdicts
}
