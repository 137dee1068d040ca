//! Plans and runs `bench` on this machine, and decides its exit.

use std::time::Duration;

use super::device_run::{DeviceRun, prepare_to_run_at_once};
use super::repeating::repeat;
use super::scheduler::{MeasureSettings, measure_in_turn};
use crate::bench::{self, BenchOptions};
use crate::device::Name;
use crate::dispatch::{Machine, Target};
use crate::error::Result;
use crate::report::{Measurement, Report, Status};
use crate::supervisor::order::{Exit, Notice, Notify};

pub(in crate::supervisor) fn plan_bench(
    machine: &Machine,
    targets: &[Target],
    options: &BenchOptions,
) -> Result<Vec<DeviceRun>> {
    let gpus = machine.resolve(&Name::Gpus).unwrap_or_default();
    let monitors_work = machine.report.failed_monitors().next().is_none();
    let mut runs = Vec::new();
    for target in targets {
        let cases = bench::plan(target, targets, &gpus, options);
        runs.push(DeviceRun::new(target.clone(), cases, monitors_work));
    }
    if options.together {
        bench::join(runs.iter_mut().map(|run| &mut run.cases));
        prepare_to_run_at_once(&mut runs)?;
    }
    Ok(runs)
}

/// Measures the planned cases, and adds their results to `report`.
pub(in crate::supervisor) fn run_bench(
    mut runs: Vec<DeviceRun>,
    options: &BenchOptions,
    names: &[Name],
    timeout: Duration,
    report: &mut Report,
    notify: Notify<'_>,
) -> Exit {
    let case_count: usize = runs.iter().map(|run| run.cases.len()).sum();
    let result_count = case_count * options.repeat.unwrap_or(1) as usize;
    notify(Notice::Planned(report.clone().into(), result_count));
    let settings = MeasureSettings { time: options.time, timeout, in_step: options.together };
    match options.repeat {
        Some(round_count) => repeat(&mut runs, round_count, names, settings, notify),
        None => measure_in_turn(&mut runs, settings, notify),
    }
    let exit = exit_of_bench(&runs, options);
    for run in runs {
        run.mark_if_lost(report);
        report.results.extend(run.results);
    }
    bench::withdraw_excuses(report);
    let has_failed = report.results.iter().any(|result| result.status == Status::Failed);
    if has_failed { Exit::No } else { exit }
}

/// Returns `Done` if the tests that were asked for gave figures. That says nothing about the
/// machine's health.
pub(in crate::supervisor) fn exit_of_bench(runs: &[DeviceRun], options: &BenchOptions) -> Exit {
    let results = runs.iter().flat_map(|run| &run.results);
    let figures: Vec<&Measurement> = results.filter(|result| result.status == Status::Ok).collect();
    for run in runs {
        for (case, result) in run.cases.iter().zip(&run.results) {
            // Another device may answer for one that a test does not suit. For example, the GPUs
            // answer `bench all --test transfer.upload`, though a CPU has no upload.
            let suits = case.check_suits().is_ok();
            let is_answered = figures
                .iter()
                .any(|other| other.test == result.test && (!suits || other.route == result.route));
            if options.names(&result.test) && !is_answered {
                return Exit::NoAnswer;
            }
        }
    }
    if figures.is_empty() { Exit::NoAnswer } else { Exit::Done }
}
