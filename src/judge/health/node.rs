//! Judges the machine around the cards: its switches, its own memory, and settings that slow it.

use super::card::{MAX_CORRECTED_IN_A_RUN, list_xids};
use super::ports;
use crate::device::{Node, Xid};
use crate::judge::verdict::{HEALTHY, HOST, LINKS, PORTS, SETTINGS, Sign};
use crate::report::{Saved, Verdict, VerdictStatus};

const FIND_THE_MODULE: &str =
    "find the module in the kernel's log or the BMC's, and have it replaced";

pub(super) fn judge(saved: &Saved) -> Vec<Verdict> {
    let report = &saved.report;
    let Some(before) = report.node.as_ref().or(report.node_after.as_ref()) else {
        return Vec::new();
    };
    let now = report.node_after.as_ref().unwrap_or(before);
    let mut verdicts = Vec::new();
    for (subject, question, sign) in [
        ("host memory", HOST, host_memory(before, now)),
        ("NVSwitch", LINKS, worst_switch_errors(before, now)),
        ("ACS", SETTINGS, acs(now, report.gpu_count().unwrap_or(0))),
        ("GPUDirect RDMA", SETTINGS, gpudirect(now)),
    ] {
        if let Some(sign) = sign {
            verdicts.push(sign.on_subject(saved, subject, question));
        }
    }
    for (port, sign) in ports::signs(before, now) {
        verdicts.push(sign.on_subject(saved, &port, PORTS));
    }
    for (question, has_evidence, reason) in [
        (HOST, now.memory_uncorrected.is_some(), "the host's memory has had no uncorrected error"),
        (PORTS, now.active_ports > Some(0), "the network ports that are in use show no fault"),
    ] {
        if has_evidence && verdicts.iter().all(|verdict| verdict.question != question) {
            verdicts.push(Verdict::on(saved, HEALTHY, question).ruled(VerdictStatus::Pass, reason));
        }
    }
    verdicts
}

fn host_memory(before: &Node, now: &Node) -> Option<Sign> {
    if let Some(count) = now.memory_uncorrected.max(before.memory_uncorrected)
        && count > 0
    {
        let message = format!("{count} errors were not corrected");
        return Some(Sign::fault("host-memory-errors", message, FIND_THE_MODULE));
    }
    let total = now.memory_corrected.filter(|count| *count > 0)?;
    let new = total.saturating_sub(before.memory_corrected.unwrap_or(total));
    if new >= MAX_CORRECTED_IN_A_RUN {
        let message = format!("during the run, {new} errors were corrected");
        return Some(Sign::fault("host-memory-errors", message, FIND_THE_MODULE));
    }
    let message = format!("{total} errors were corrected since the machine started");
    Some(Sign::note("host-corrected-errors", message))
}

/// Returns the worse of the signs from before and after a run. If they are equally bad, it returns
/// the later one.
fn worst_switch_errors(before: &Node, now: &Node) -> Option<Sign> {
    let signs = [switch_errors(before), switch_errors(now)];
    signs.into_iter().flatten().max_by_key(|sign| sign.status)
}

fn switch_errors(node: &Node) -> Option<Sign> {
    let sxids = node.sxids.as_ref()?;
    if let Some(list) = list_xids("SXid", sxids.iter().filter(|sxid| sxid.cause == Xid::HARDWARE)) {
        let remedy =
            "reset all cards and switches, or reboot; if it returns, have the board serviced";
        let message = format!("the kernel's log reports a fatal error: {list}");
        return Some(Sign::fault("fatal-sxid", message, remedy));
    }
    let list = list_xids("SXid", sxids.iter())?;
    Some(Sign::note("other-sxid", format!("the kernel's log has {list}, which is not fatal")))
}

/// Returns a note if PCIe access control (ACS) slows the traffic between devices. A virtual machine
/// needs ACS, and a single card without a network port has no such traffic.
fn acs(node: &Node, gpu_count: usize) -> Option<Sign> {
    let bridges = node.acs_bridges.as_ref()?;
    let has_peers = gpu_count > 1 || node.active_ports > Some(0);
    if bridges.is_empty() || !has_peers || node.is_virtual == Some(true) {
        return None;
    }
    let message = format!(
        "it is on at {}, so packets between cards and ports detour through the CPU",
        bridges.join(", ")
    );
    Some(Sign::note("acs-on", message))
}

fn gpudirect(node: &Node) -> Option<Sign> {
    let message = "the driver has neither nvidia_peermem nor dma-buf, so the network's data is \
                   staged through the host";
    if node.gpudirect_rdma == Some(false) && node.active_ports > Some(0) {
        return Some(Sign::note("no-gpudirect", message));
    }
    None
}
