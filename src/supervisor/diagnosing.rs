//! `diag`: the planner's rounds one after another, and then a load on the cards.

use std::time::Duration;

use indexmap::IndexSet;

use super::device_run::{DeviceRun, Notify};
use super::measuring::{Settings, measure};
use super::order::{DiagOptions, Level, Notice, StressOptions};
use super::stressing::{plan_stress, stress};
use crate::bench::{BenchOptions, plan_diagnosis};
use crate::device::{DeviceKind, Name};
use crate::dispatch::Target;
use crate::error::Result;
use crate::judge::{Depth, concluded};
use crate::report::Report;
use crate::units::GIB;
use crate::worker::interrupted;

const SHORT_TEST_BYTES: u64 = GIB;

/// Adds the results to `report`, also after an interruption.
pub(super) fn diagnose(
    targets: &[Target],
    names: &[Name],
    options: &DiagOptions,
    timeout: Duration,
    report: &mut Report,
    notify: Notify<'_>,
) -> Result<()> {
    let rounds = plan_diagnosis(targets, options.level == Level::Quick);
    let to_be_stressed = to_be_stressed(targets);
    let loads = load_options(&to_be_stressed, options);
    let mut stressed = Vec::new();
    if options.level != Level::Quick {
        stressed = plan_stress(&to_be_stressed, &loads)?;
    }
    let measured = rounds.iter().flat_map(|round| &round.cases).flatten();
    let all = measured.clone().chain(stressed.iter().flat_map(|run| &run.cases));
    let tests: IndexSet<&str> = all.clone().map(|case| case.test.name).collect();
    report.planned_tests = Some(tests.into_iter().map(str::to_owned).collect());
    report.chosen.retain(|id| all.clone().any(|case| case.target().info.id == *id));
    notify(Notice::Planned(report.clone().into(), measured.count()));
    let watches = report.failed_monitors().next().is_none();
    for round in rounds {
        if interrupted() {
            return Ok(());
        }
        let mut runs = Vec::new();
        for cases in round.cases {
            let target = cases[0].target().clone();
            if report.device(&target.info.id).is_some_and(|device| !device.lost) {
                runs.push(DeviceRun::new(target, cases, watches));
            }
        }
        measure(&mut runs, Settings { time: round.time, timeout, in_step: false }, notify);
        for run in runs {
            run.mark_if_lost(report);
            report.results.extend(run.results);
        }
        let so_far = Report { complete: false, ..report.clone() };
        notify(Notice::SoFar(concluded(so_far, Depth::Measured).into()));
    }
    stressed.retain(|run| report.device(&run.target.info.id).is_some_and(|device| !device.lost));
    if !stressed.is_empty() && !interrupted() {
        stress(&mut stressed, &loads, names, timeout, report, notify);
    }
    Ok(())
}

/// One pass over half of a host's own memory can take minutes, which only a burn-in has.
fn load_options(targets: &[Target], options: &DiagOptions) -> StressOptions {
    let mut loads = BenchOptions::new();
    let has_own_memory = targets
        .iter()
        .any(|target| target.info.kind == DeviceKind::Gpu && !target.info.shares_host_memory());
    let min_free = targets.iter().filter_map(|target| target.info.memory.available_bytes).min();
    let is_plentiful = min_free > Some(2 * SHORT_TEST_BYTES * targets.len() as u64);
    if options.level != Level::Burn && !has_own_memory && is_plentiful {
        loads = loads.size(SHORT_TEST_BYTES);
    }
    StressOptions { loads, time: options.load_time(), max_celsius: None }
}

/// The GPUs, or without any, the other devices that compute.
fn to_be_stressed(targets: &[Target]) -> Vec<Target> {
    let has_gpu = targets.iter().any(|target| target.info.kind == DeviceKind::Gpu);
    let mut stressed = targets.to_vec();
    stressed.retain(|target| match target.info.kind {
        DeviceKind::Gpu => true,
        DeviceKind::Disk => false,
        _ => !has_gpu,
    });
    stressed
}
