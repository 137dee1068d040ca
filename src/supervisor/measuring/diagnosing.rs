//! Runs `diag`: first the planned rounds one after another, and then a load on the cards.

use std::time::Duration;

use indexmap::IndexSet;

use super::device_run::DeviceRun;
use super::scheduler::{MeasureSettings, measure};
use super::stressing::{plan_stress, stress};
use crate::bench::{BenchOptions, Case, plan_diagnosis};
use crate::device::{DeviceKind, Name};
use crate::dispatch::Target;
use crate::error::Result;
use crate::judge::{Depth, concluded};
use crate::process::interrupted;
use crate::report::Report;
use crate::supervisor::order::{DiagOptions, Level, Notice, Notify, StressOptions};
use crate::units::GIB;

const SHORT_TEST_BYTES: u64 = GIB;

/// Runs the diagnosis, and adds its results to `report`, even after an interruption.
pub(in crate::supervisor) fn diagnose(
    targets: &[Target],
    names: &[Name],
    options: &DiagOptions,
    timeout: Duration,
    report: &mut Report,
    notify: Notify<'_>,
) -> Result<()> {
    let rounds = plan_diagnosis(targets, options.level == Level::Quick);
    let stress_targets = targets_to_stress(targets);
    let loads = load_options(&stress_targets, options);
    let mut stressed = Vec::new();
    if options.level != Level::Quick {
        stressed = plan_stress(&stress_targets, &loads)?;
    }
    let measured: Vec<&Case> = rounds.iter().flat_map(|round| &round.cases).flatten().collect();
    announce_plan(&measured, &stressed, report, notify);
    let watches = report.failed_monitors().next().is_none();
    for round in rounds {
        if interrupted() {
            return Ok(());
        }
        let mut runs = Vec::new();
        for cases in round.cases {
            let target = cases[0].target().clone();
            if is_still_there(&target, report) {
                runs.push(DeviceRun::new(target, cases, watches));
            }
        }
        measure(&mut runs, MeasureSettings { time: round.time, timeout, in_step: false }, notify);
        for run in runs {
            run.mark_if_lost(report);
            report.results.extend(run.results);
        }
        let so_far = Report { complete: false, ..report.clone() };
        notify(Notice::SoFar(concluded(so_far, Depth::Measured).into()));
    }
    stressed.retain(|run| is_still_there(&run.target, report));
    if !stressed.is_empty() && !interrupted() {
        stress(&mut stressed, &loads, names, timeout, report, notify);
    }
    Ok(())
}

/// Records the planned tests in the report, and keeps only the devices that have a case as chosen.
fn announce_plan(
    measured: &[&Case],
    stressed: &[DeviceRun],
    report: &mut Report,
    notify: Notify<'_>,
) {
    let mut cases = measured.to_vec();
    cases.extend(stressed.iter().flat_map(|run| &run.cases));
    let tests: IndexSet<&str> = cases.iter().map(|case| case.test.name).collect();
    report.planned_tests = Some(tests.into_iter().map(str::to_owned).collect());
    report.chosen.retain(|id| cases.iter().any(|case| case.target().info.id == *id));
    notify(Notice::Planned(report.clone().into(), measured.len()));
}

fn is_still_there(target: &Target, report: &Report) -> bool {
    report.device(&target.info.id).is_some_and(|device| !device.lost)
}

/// Chooses the load's time and size. One pass over half of a host's memory can take minutes, and
/// only a burn-in has that much time.
fn load_options(targets: &[Target], options: &DiagOptions) -> StressOptions {
    let mut loads = BenchOptions::new();
    let has_own_memory = targets
        .iter()
        .any(|target| target.info.kind == DeviceKind::Gpu && !target.info.shares_host_memory());
    let min_free = targets.iter().filter_map(|target| target.info.memory.available_bytes).min();
    let is_plentiful =
        min_free.is_some_and(|free| free > 2 * SHORT_TEST_BYTES * targets.len() as u64);
    if options.level != Level::Burn && !has_own_memory && is_plentiful {
        loads = loads.size(SHORT_TEST_BYTES);
    }
    StressOptions { loads, time: options.load_time(), max_celsius: None }
}

/// Returns the GPUs, or if there is none, the other devices that compute.
fn targets_to_stress(targets: &[Target]) -> Vec<Target> {
    let has_gpu = targets.iter().any(|target| target.info.kind == DeviceKind::Gpu);
    let mut stressed = targets.to_vec();
    stressed.retain(|target| match target.info.kind {
        DeviceKind::Gpu => true,
        DeviceKind::Disk => false,
        _ => !has_gpu,
    });
    stressed
}
