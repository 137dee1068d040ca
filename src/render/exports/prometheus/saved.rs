//! The metrics of saved reports and checks.

use std::collections::HashSet;

use super::metrics::{Labels, Metric, Metrics, flag, unix_seconds};
use crate::render::reports::view::View;
use crate::report::{Measurement, Report, Saved, Status, Verdict, VerdictStatus};
use crate::statistics::grouped;

/// The metric for each unit that a result can have.
const FIGURES: [(&str, Metric); 3] = [
    ("B/s", ("result_bytes_per_second", "A measured bandwidth.")),
    ("op/s", ("result_operations_per_second", "A measured rate of operations.")),
    ("s", ("result_seconds", "A measured time.")),
];
const OF_PEAK: Metric = ("result_peak_ratio", "The figure as a share of the theoretical peak.");
const SPREAD: Metric =
    ("result_spread_ratio", "The samples' deviation as a share of their median.");
const FAILED: Metric = ("result_failed", "Whether the test broke or gave a wrong answer.");

const CREATED: Metric = ("report_timestamp_seconds", "When the report was made.");
const COMPLETE: Metric =
    ("report_complete", "Whether the report's run had every device, and ran to the end.");
const FAULTS: Metric = ("report_faults", "The faults that the report's run found.");

const CHECK: Metric = ("check_status", "1 for the worst status of all verdicts.");
const HOST: Metric = ("report_status", "1 for the worst verdict on the host.");
const VERDICT: Metric = ("verdict_status", "1 for the status of one verdict.");
const MARGIN: Metric =
    ("verdict_margin_ratio", "How much better or worse than expected a figure is.");

/// Returns the metrics of the reports and checks in a view. Where several give the same series,
/// the newest result and the worst verdict are kept.
pub(crate) fn saved_metrics(view: &View<'_>) -> String {
    let mut metrics = Metrics::default();
    for (name, mut reports) in grouped(view.reports, |saved| saved.host()) {
        reports.sort_by_key(|saved| &saved.report.created);
        add_host(&mut metrics, &Labels::default().with("host", name), &reports);
    }
    let judgement = view.judgement();
    let mut verdicts: Vec<&Verdict> =
        view.checks.iter().flat_map(|check| &check.verdicts).collect();
    // The worst verdict is set last, so it replaces the others.
    verdicts.sort_by_key(|verdict| verdict.status);
    for verdict in verdicts {
        let labels = (Labels::default().with("host", &*verdict.host))
            .with("device", verdict.device.as_deref())
            .with("route", verdict.route.as_deref())
            .with("key", verdict.key.as_deref())
            .with("rule", &*verdict.rule);
        metrics.set_status(VERDICT, &labels, verdict.status);
        metrics.set(MARGIN, &labels, verdict.margin);
    }
    for (host, verdicts) in grouped(&judgement.verdicts, |verdict| &*verdict.host) {
        let worst =
            verdicts.iter().map(|verdict| verdict.status).fold(VerdictStatus::Pass, Ord::max);
        metrics.set_status(HOST, &Labels::default().with("host", host), worst);
    }
    if !view.checks.is_empty() {
        metrics.set_status(CHECK, &Labels::default(), judgement.status);
    }
    metrics.to_text()
}

/// Adds the metrics of one host's reports, which must be sorted with the oldest first.
fn add_host(metrics: &mut Metrics, host: &Labels, reports: &[&Saved]) {
    let runs = reports.iter().map(|saved| &saved.report);
    for (command, runs) in grouped(runs, |report| report.command.as_deref()) {
        add_runs(metrics, host, command, &runs);
    }
    // Each rank of a job calls its own card cuda:0, so only the UUID keeps their series apart.
    let devices = reports.iter().flat_map(|saved| &saved.report.devices);
    let mut shared_ids = HashSet::new();
    for (id, same) in grouped(devices, |device| &device.id) {
        if same.iter().any(|device| device.uuid != same[0].uuid) {
            shared_ids.insert(id);
        }
    }
    let mut stressed = Vec::new();
    for report in reports.iter().map(|saved| &saved.report) {
        for device in &report.devices {
            let uuid = if shared_ids.contains(&device.id) { device.uuid.as_deref() } else { None };
            let labels = host.with("device", &*device.id).with("uuid", uuid);
            if report.is_stress() && report.chosen.contains(&device.id) {
                let status = match report.worst_verdict_on(device) {
                    Some(verdict) => verdict.status,
                    None => VerdictStatus::Inconclusive,
                };
                stressed.push((status, labels.with("rule", "stress")));
            }
        }
        for result in &report.results {
            let device =
                report.device(&result.device).filter(|device| shared_ids.contains(&device.id));
            let labels = host
                .with("device", &*result.device)
                .with("uuid", device.and_then(|d| d.uuid.as_deref()));
            add_result(metrics, &labels, result);
        }
    }
    stressed.sort_by_key(|(status, _)| *status);
    for (status, labels) in &stressed {
        metrics.set_status(VERDICT, labels, *status);
    }
}

/// Adds the metrics of the runs of one command on one host. The oldest report must be first.
fn add_runs(metrics: &mut Metrics, host: &Labels, command: Option<&str>, reports: &[&Report]) {
    let labels = host.with("command", command);
    metrics.set(CREATED, &labels, reports.last().and_then(|newest| unix_seconds(&newest.created)));
    let is_whole = reports.iter().all(|report| report.complete && report.warnings.is_empty());
    metrics.set(COMPLETE, &labels, flag(is_whole));
    let mut max_faults = 0;
    for report in reports {
        let faults = report.findings.iter().filter(|finding| finding.is_fault()).count();
        max_faults = max_faults.max(faults);
    }
    // A count of zero means something only if every run looked for faults.
    let has_looked = reports
        .iter()
        .all(|report| report.complete && (command == Some("doctor") || !report.results.is_empty()));
    let faults = if has_looked || max_faults > 0 { Some(max_faults as f64) } else { None };
    metrics.set(FAULTS, &labels, faults);
}

fn add_result(metrics: &mut Metrics, device: &Labels, result: &Measurement) {
    let labels = device.with("route", &*result.route);
    let labels = labels.with("test", &*result.test).with("key", &*result.key);
    for (_, metric) in FIGURES.iter().filter(|(unit, _)| *unit == result.unit) {
        metrics.set(*metric, &labels, result.figure());
    }
    metrics.set(OF_PEAK, &labels, result.share_of_peak());
    metrics.set(SPREAD, &labels, result.figure().and(result.spread));
    let has_run = matches!(result.status, Status::Ok | Status::Failed);
    let failed = if has_run { Some(flag(result.status == Status::Failed)) } else { None };
    metrics.set(FAILED, &labels, failed);
}
