//! Carrying out an order on this machine, from device names to a report and an exit.

use super::afterwards::read_after_run;
use super::device_run::{DeviceRun, Notify, prepare_to_run_at_once};
use super::diagnosing::diagnose;
use super::discovery::discover;
use super::measuring::{Settings, measure_in_turn};
use super::order::{Exit, Notice, Order, Response, Task};
use super::repeating::repeat;
use super::sampler::watch;
use super::stressing::{plan_stress, stress};
use crate::bench::{self, BenchOptions, Estimate};
use crate::device::{Api, Name};
use crate::dispatch::{self, Environment, Machine, Target};
use crate::error::Result;
use crate::report::{Finding, Measurement, Report, Status, Warning};
use crate::worker::{Moment, Process, interrupted};
use crate::{doctor, judge};

impl Order {
    /// Fails only on bad usage, before anything has run.
    pub fn run(&self, notify: Notify<'_>) -> Result<Response> {
        let (mut names, why_chosen) = self.device_names()?;
        let is_list = matches!(self.task, Task::List);
        let machine = discover(if is_list { &[Name::All] } else { &names }, self.timeout, notify);
        let is_bare_stress = self.names.is_empty() && matches!(self.task, Task::Stress(_));
        if is_bare_stress && machine.resolve(&Name::Gpus).is_ok() {
            names = vec![Name::Gpus];
        }
        let (targets, unavailable) = machine.resolve_all(&names);
        let report = Report {
            command: Some(self.task.command().to_owned()),
            chosen: targets.iter().map(|target| target.info.id.clone()).collect(),
            ..machine.report.clone()
        };
        let mut response = Response { report, estimates: Vec::new(), exit: Exit::Done };
        if matches!(self.task, Task::List | Task::Info | Task::Watch(_) | Task::Doctor(_)) {
            response.report.devices.iter_mut().for_each(|device| device.topology = None);
        }
        if response.report.complete {
            if !is_list {
                unavailable
                    .into_iter()
                    .for_each(|why| response.add_shortfall(Warning::new("unavailable", why)));
            }
            if matches!(
                self.task,
                Task::Bench(_) | Task::Plan(_) | Task::Stress(_) | Task::Diag(_) | Task::Meet
            ) {
                announce_choice(why_chosen, &response.report, notify);
                if names
                    .iter()
                    .any(|name| matches!(name, Name::Auto | Name::All | Name::Gpus | Name::Gpu(_)))
                {
                    machine.report.missing_gpu_warnings().for_each(|w| response.add_shortfall(w));
                }
            }
            if is_bare_stress || names.iter().any(|name| matches!(name, Name::All | Name::Gpus)) {
                self.take_stock(&machine, &mut response.report);
            }
            self.carry_out(&machine, &targets, &names, &mut response, notify)?;
        }
        response.report.complete &= !interrupted();
        if let Some(depth) = self.task.depth() {
            response.report = judge::concluded(response.report, depth);
            response.exit = response.report.status.map_or(Exit::NoAnswer, Exit::from);
        } else if matches!(self.task, Task::Bench(_) | Task::Topology) {
            response.report = judge::with_findings(response.report);
        }
        if interrupted() {
            response.exit = Exit::Interrupted;
        }
        Ok(response)
    }

    fn carry_out(
        &self,
        machine: &Machine,
        targets: &[Target],
        names: &[Name],
        response: &mut Response,
        notify: Notify<'_>,
    ) -> Result<()> {
        let report = &mut response.report;
        match &self.task {
            Task::List | Task::Info | Task::Meet => {}
            Task::Topology => {
                if targets.iter().all(|target| target.info.topology.is_none()) {
                    let note = "no GPU is among the devices, so there is no link to show";
                    notify(Notice::Note(note.to_owned()));
                }
            }
            Task::Doctor(python) => {
                doctor::examine(report, &Environment::read());
                if let Some(python) = python {
                    let findings = doctor::compare_with_torch(self.ask_torch(python), report);
                    report.findings.extend(findings);
                }
            }
            Task::Watch(options) => {
                notify(Notice::Planned(report.clone().into(), 0));
                watch(report.clone(), names, options, self.timeout, notify);
            }
            Task::Plan(options) => {
                let runs = plan(machine, targets, options)?;
                let cases = runs.iter().flat_map(|run| &run.cases);
                response.estimates = cases.map(|case| Estimate::of(case, options)).collect();
            }
            Task::Bench(options) => {
                let runs = plan(machine, targets, options)?;
                let exit = self.bench(runs, options, names, report, notify);
                response.exit = response.exit.max(exit);
                read_after_run(names, self.timeout, report);
            }
            Task::Stress(options) => {
                let mut runs = plan_stress(targets, options)?;
                let cases = runs.iter().take(1).flat_map(|run| &run.cases);
                report.planned_tests = Some(cases.map(|case| case.test.name.to_owned()).collect());
                stress(&mut runs, options, names, self.timeout, report, notify);
                read_after_run(names, self.timeout, report);
            }
            Task::Diag(options) => {
                diagnose(targets, names, options, self.timeout, report, notify)?;
                read_after_run(names, self.timeout, report);
            }
        }
        Ok(())
    }

    /// The user's names; or else the task's default, and where it came from.
    fn device_names(&self) -> Result<(Vec<Name>, Option<&'static str>)> {
        let mut names: Vec<Name> =
            self.names.iter().map(|name| name.parse()).collect::<Result<_>>()?;
        let has_only_disks =
            names.iter().all(|name| matches!(name, Name::Route(route) if route.api == Api::DISK));
        match self.task {
            // A disk is judged beside the machine's other devices, since it exists only when named.
            Task::Diag(_) if has_only_disks => names.insert(0, Name::All),
            _ if !names.is_empty() => {}
            Task::Info | Task::Topology | Task::Watch(_) | Task::Doctor(_) | Task::Diag(_) => {
                names.push(Name::All)
            }
            Task::Stress(_) => return Ok((vec![Name::Auto], Some("every GPU, or else the CPU"))),
            Task::List | Task::Bench(_) | Task::Plan(_) | Task::Meet => {
                return Ok(match dispatch::default_name()? {
                    Some(name) => (vec![name], Some("from DEVTOOL_DEVICE")),
                    None => (vec![Name::Auto], Some("chosen by auto")),
                });
            }
        }
        Ok((names, None))
    }

    /// Records the cards that a run of every GPU lacks, which only this machine can tell.
    fn take_stock(&self, machine: &Machine, report: &mut Report) {
        if matches!(self.task, Task::List | Task::Info | Task::Topology | Task::Plan(_)) {
            return;
        }
        let wants_every_card = matches!(self.task, Task::Doctor(_));
        doctor::take_stock(report, &machine.unlisted, &Environment::read(), wants_every_card);
        if matches!(self.task, Task::Bench(_)) {
            report.findings.retain(Finding::is_fault);
        }
    }

    fn ask_torch(&self, python: &str) -> Result<doctor::ProbeLine, String> {
        let mut probe = Process::start(python, &["-c", doctor::TORCH_PROBE])
            .map_err(|cause| format!("cannot start {python}: {cause}"))?;
        let line = probe.receive(Moment::now() + self.timeout);
        line.map_err(|cause| {
            format!("{python} {}", probe.exit_reason_and_output(&cause, self.timeout))
        })
    }

    fn bench(
        &self,
        mut runs: Vec<DeviceRun>,
        options: &BenchOptions,
        names: &[Name],
        report: &mut Report,
        notify: Notify<'_>,
    ) -> Exit {
        let cases: usize = runs.iter().map(|run| run.cases.len()).sum();
        notify(Notice::Planned(
            report.clone().into(),
            cases * options.repeat.unwrap_or(1) as usize,
        ));
        let settings =
            Settings { time: options.time, timeout: self.timeout, in_step: options.together };
        match options.repeat {
            Some(rounds) => repeat(&mut runs, rounds, names, settings, notify),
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
}

fn announce_choice(why: Option<&str>, report: &Report, notify: Notify<'_>) {
    if let Some(why) = why
        && !report.chosen.is_empty()
    {
        notify(Notice::Note(format!("using {} ({why})", report.chosen.join(", "))));
    }
}

impl Response {
    fn add_shortfall(&mut self, warning: Warning) {
        self.report.warnings.push(warning);
        self.exit = Exit::NoAnswer;
    }
}

fn plan(machine: &Machine, targets: &[Target], options: &BenchOptions) -> Result<Vec<DeviceRun>> {
    let gpus = machine.resolve(&Name::Gpus).unwrap_or_default();
    let watches = machine.report.failed_monitors().next().is_none();
    let mut runs = Vec::new();
    for target in targets {
        runs.push(DeviceRun::new(
            target.clone(),
            bench::plan(target, targets, &gpus, options),
            watches,
        ));
    }
    if options.together {
        bench::join(runs.iter_mut().map(|run| &mut run.cases));
        prepare_to_run_at_once(&mut runs)?;
    }
    Ok(runs)
}

/// Whether the tests that were asked for gave figures. That tells nothing of the machine's health.
pub(super) fn exit_of_bench(runs: &[DeviceRun], options: &BenchOptions) -> Exit {
    let results = runs.iter().flat_map(|run| &run.results);
    let figures: Vec<&Measurement> = results.filter(|result| result.status == Status::Ok).collect();
    for (case, result) in runs.iter().flat_map(|run| run.cases.iter().zip(&run.results)) {
        // `bench all --test transfer.upload` is answered by the GPUs, though a CPU has no upload.
        let suits = case.check_suits().is_ok();
        let is_answered = figures
            .iter()
            .any(|other| other.test == result.test && (!suits || other.route == result.route));
        if options.names(&result.test) && !is_answered {
            return Exit::NoAnswer;
        }
    }
    if figures.is_empty() { Exit::NoAnswer } else { Exit::Done }
}
