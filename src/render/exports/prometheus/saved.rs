//! The metrics of saved reports and checks.

use std::collections::HashSet;

use super::metrics::{Labels, Metric, Metrics, flag, unix_seconds};
use crate::render::reports::view::View;
use crate::report::{Measurement, Saved, Status, Verdict, VerdictStatus};
use crate::statistics::grouped;

/// With the unit in a report.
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
    ("report_complete", "Whether its run had every device, and ran to the end.");
const FAULTS: Metric = ("report_faults", "The faults that its run found.");

const CHECK: Metric = ("check_status", "1 for the worst status of all verdicts.");
const HOST: Metric = ("report_status", "1 for the worst verdict on the host.");
const VERDICT: Metric = ("verdict_status", "1 for the status of one verdict.");
const MARGIN: Metric =
    ("verdict_margin_ratio", "How much better or worse than expected a figure is.");

/// Where two have the same series, the newest result counts, and the worst verdict.
pub(crate) fn saved_metrics(view: &View<'_>) -> String {
    let mut metrics = Metrics::default();
    for (name, mut reports) in grouped(view.reports, |saved| saved.host()) {
        reports.sort_by_key(|saved| &saved.report.created);
        add_host(&mut metrics, &Labels::default().with("host", name), &reports);
    }
    let judgement = view.judgement();
    let mut verdicts: Vec<&Verdict> =
        view.checks.iter().flat_map(|check| &check.verdicts).collect();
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
    for (host, own) in grouped(&judgement.verdicts, |verdict| &*verdict.host) {
        let worst = own.iter().map(|verdict| verdict.status).fold(VerdictStatus::Pass, Ord::max);
        metrics.set_status(HOST, &Labels::default().with("host", host), worst);
    }
    if !view.checks.is_empty() {
        metrics.set_status(CHECK, &Labels::default(), judgement.status);
    }
    metrics.to_text()
}

/// `reports` has the oldest first.
fn add_host(metrics: &mut Metrics, host: &Labels, reports: &[&Saved]) {
    for (command, same) in
        grouped(reports.iter().map(|saved| &saved.report), |report| report.command.as_deref())
    {
        let labels = host.with("command", command);
        metrics.set(CREATED, &labels, same.last().and_then(|newest| unix_seconds(&newest.created)));
        let is_whole = same.iter().all(|report| report.complete && report.warnings.is_empty());
        metrics.set(COMPLETE, &labels, flag(is_whole));
        let faults =
            same.iter().map(|report| report.findings.iter().filter(|f| f.is_fault()).count());
        let faults = faults.max().unwrap_or(0);
        let has_looked = same.iter().all(|report| {
            report.complete && (command == Some("doctor") || !report.results.is_empty())
        });
        metrics.set(FAULTS, &labels, (has_looked || faults > 0).then_some(faults as f64));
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
                let status = report
                    .worst_verdict_on(device)
                    .map_or(VerdictStatus::Inconclusive, |v| v.status);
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

fn add_result(metrics: &mut Metrics, device: &Labels, result: &Measurement) {
    let labels = device.with("route", &*result.route);
    let labels = labels.with("test", &*result.test).with("key", &*result.key);
    for (_, metric) in FIGURES.iter().filter(|(unit, _)| *unit == result.unit) {
        metrics.set(*metric, &labels, result.figure());
    }
    metrics.set(OF_PEAK, &labels, result.share_of_peak());
    metrics.set(SPREAD, &labels, result.figure().and(result.spread));
    let has_run = matches!(result.status, Status::Ok | Status::Failed);
    metrics.set(FAILED, &labels, has_run.then(|| flag(result.status == Status::Failed)));
}
