//! Reading the monitors again when a run has ended, so that errors during it show.

use std::time::Duration;

use super::monitors::MonitorWorkers;
use crate::device::{DeviceKind, Name};
use crate::dispatch::{MonitorReply, node_in};
use crate::report::{BackendStatus, Report};
use crate::worker::interrupted;

pub(super) fn read_after_run(names: &[Name], timeout: Duration, report: &mut Report) {
    let has_gpu =
        report.devices.iter().any(|d| d.kind == DeviceKind::Gpu && report.chosen.contains(&d.id));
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
        // A new monitor cannot tell which card it has lost, as one that saw it go could.
        let was_lost = gpu.readings_after.as_ref().is_some_and(|during| during.error.is_some());
        if report.chosen.contains(&gpu.id) && !was_lost {
            gpu.readings_after = gpu.readings_in(&replies).or(gpu.readings_after.take());
        }
    }
    report.node_after = node_in(&replies);
    keep_failures(&replies, report);
}

/// A monitor that worked at first, and has failed or gone since, stays failed in the report.
pub(super) fn keep_failures(replies: &[MonitorReply], report: &mut Report) {
    for monitor in report.monitors.iter_mut().filter(|monitor| monitor.status == BackendStatus::Ok)
    {
        let mut later = replies.iter().map(|reply| &reply.monitor);
        if let Some(later) =
            later.find(|later| later.name == monitor.name && later.status != monitor.status)
        {
            monitor.status = BackendStatus::Failed;
            monitor.reason = later.reason.clone();
        }
    }
}
