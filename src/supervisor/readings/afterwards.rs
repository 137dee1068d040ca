//! Reads the monitors again when a run has ended, so that errors during the run are seen.

use std::time::Duration;

use super::monitors::MonitorWorkers;
use crate::device::{DeviceKind, Name};
use crate::dispatch::{MonitorReply, node_in};
use crate::process::interrupted;
use crate::report::{BackendStatus, Report};

pub(in crate::supervisor) fn read_after_run(
    names: &[Name],
    timeout: Duration,
    report: &mut Report,
) {
    let has_gpu = report
        .devices
        .iter()
        .any(|device| device.kind == DeviceKind::Gpu && report.chosen.contains(&device.id));
    let counts_errors = report.node.as_ref().is_some_and(|node| node.memory_corrected.is_some());
    // A monitor that hung would only cost its timeout again.
    let has_hung = report.failed_monitors().any(|monitor| {
        monitor.reason.as_ref().is_some_and(|reason| reason.contains("gave no answer"))
    });
    if !(has_gpu || counts_errors) || interrupted() || has_hung {
        return;
    }
    let replies = MonitorWorkers::new(names, timeout).read(true);
    for gpu in report.devices.iter_mut().filter(|device| device.kind == DeviceKind::Gpu) {
        // Only a monitor that saw a card go can tell that it is lost, so that reading is kept.
        let was_lost = gpu.readings_after.as_ref().is_some_and(|during| during.error.is_some());
        if report.chosen.contains(&gpu.id)
            && !was_lost
            && let Some(readings) = gpu.readings_in(&replies)
        {
            gpu.readings_after = Some(readings);
        }
    }
    report.node_after = node_in(&replies);
    keep_failures(&replies, report);
}

/// Marks each monitor as failed that worked at first, but has failed or gone in `replies`.
pub(in crate::supervisor) fn keep_failures(replies: &[MonitorReply], report: &mut Report) {
    for monitor in &mut report.monitors {
        if monitor.status != BackendStatus::Ok {
            continue;
        }
        let failure = replies.iter().find(|reply| {
            reply.monitor.name == monitor.name && reply.monitor.status != BackendStatus::Ok
        });
        if let Some(reply) = failure {
            monitor.status = BackendStatus::Failed;
            monitor.reason = reply.monitor.reason.clone();
        }
    }
}
