//! The machine around the cards: its switches, its own memory, and settings that slow it.

use super::card::{MAX_CORRECTED_IN_A_RUN, listed};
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
        (
            "NVSwitch",
            LINKS,
            switch_errors(now)
                .into_iter()
                .chain(switch_errors(before))
                .rev()
                .max_by_key(|s| s.status),
        ),
        ("ACS", SETTINGS, acs(now, report.gpu_count().unwrap_or(0))),
        ("GPUDirect RDMA", SETTINGS, gpudirect(now)),
    ] {
        verdicts.extend(sign.map(|sign| sign.on_subject(saved, subject, question)));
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
    if let Some(count @ 1..) = now.memory_uncorrected.max(before.memory_uncorrected) {
        let message = format!("{count} errors were not corrected");
        return Some(Sign::fault("host-memory-errors", message, FIND_THE_MODULE));
    }
    let total = now.memory_corrected.filter(|count| *count > 0)?;
    let new = total.saturating_sub(before.memory_corrected.unwrap_or(total));
    if new >= MAX_CORRECTED_IN_A_RUN {
        let message = format!("during the run, {new} errors were corrected");
        return Some(Sign::fault("host-memory-errors", message, FIND_THE_MODULE));
    }
    Some(Sign::note(
        "host-corrected-errors",
        format!("{total} errors were corrected since the machine started"),
    ))
}

fn switch_errors(node: &Node) -> Option<Sign> {
    let sxids = node.sxids.as_ref()?;
    if let Some(list) = listed("SXid", sxids.iter().filter(|sxid| sxid.cause == Xid::HARDWARE)) {
        let remedy =
            "reset all cards and switches, or reboot; if it returns, have the board serviced";
        let message = format!("the kernel's log reports a fatal error: {list}");
        return Some(Sign::fault("fatal-sxid", message, remedy));
    }
    let list = listed("SXid", sxids.iter())?;
    Some(Sign::note("other-sxid", format!("the kernel's log has {list}, which is not fatal")))
}

/// A virtual machine needs ACS, and one card without a port has no peer to be cut off from.
fn acs(node: &Node, gpus: usize) -> Option<Sign> {
    let bridges = node.acs_bridges.as_ref().filter(|bridges| !bridges.is_empty())?;
    let has_peers = gpus > 1 || node.active_ports > Some(0);
    let message = format!(
        "it is on at {}, so packets between cards and ports detour through the CPU",
        bridges.join(", ")
    );
    (has_peers && node.is_virtual != Some(true)).then(|| Sign::note("acs-on", message))
}

fn gpudirect(node: &Node) -> Option<Sign> {
    let message = "the driver has neither nvidia_peermem nor dma-buf, so the network's data is \
                   staged through the host";
    (node.gpudirect_rdma == Some(false) && node.active_ports > Some(0))
        .then(|| Sign::note("no-gpudirect", message))
}
