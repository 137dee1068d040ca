//! Carrying out an order on this machine, from device names to a report and an exit.

use super::sampler::watch;
use crate::statistics::grouped;

use super::device_run::DeviceRun;
use super::discovery::discover;
use super::measuring::{Settings, measure};
use super::monitors::MonitorWorkers;
use super::order::{Exit, Notice, Order, Response, StressOptions, Task};
use super::stressing::stress;
use crate::bench::{self, BenchOptions, Estimate};
use crate::check::judge_stress;
use crate::device::{DeviceInfo, DeviceKind, Name};
use crate::dispatch::{self, Environment, Machine, Target};
use crate::error::{Error, Result};
use crate::report::{BackendReport, BackendStatus, Finding, Measurement, Report, Status, Warning};
use crate::worker::Moment;
use crate::worker::{Process, interrupted};
use crate::{doctor, health};

impl Order {
    /// Fails only on bad usage, before anything has run.
    pub fn run(&self, notify: &mut dyn FnMut(Notice)) -> Result<Response> {
        let (mut names, why_chosen) = self.device_names()?;
        let is_list = matches!(self.task, Task::List);
        let machine = discover(if is_list { &[Name::All] } else { &names }, self.timeout, notify);
        if self.names.is_empty()
            && matches!(self.task, Task::Stress(_))
            && machine.resolve(&Name::Gpus).is_ok()
        {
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
        if !is_list && response.report.complete {
            for message in unavailable {
                response.add_shortfall(Warning::new("unavailable", message));
            }
        }
        if matches!(self.task, Task::Bench(_) | Task::Plan(_) | Task::Stress(_))
            && response.report.complete
        {
            if let Some(why) = why_chosen.filter(|_| !targets.is_empty()) {
                notify(Notice::Note(format!(
                    "using {} ({why})",
                    response.report.chosen.join(", ")
                )));
            }
            let wants_any_gpu =
                |name: &Name| matches!(name, Name::Auto | Name::All | Name::Gpus | Name::Gpu(_));
            if names.iter().any(wants_any_gpu) {
                machine.report.missing_gpu_warnings().for_each(|w| response.add_shortfall(w));
            }
        }
        match &self.task {
            _ if !response.report.complete => {}
            Task::List | Task::Info => {}
            Task::Topology if targets.iter().all(|target| target.info.topology.is_none()) => {
                notify(Notice::Note(
                    "no GPU is among the devices, so there is no link to show".to_owned(),
                ));
            }
            Task::Topology => response.report.findings = health::missing_links(&response.report),
            Task::Doctor(python) => self.examine(python.as_deref(), &mut response),
            Task::Watch(options) => {
                notify(Notice::Planned(response.report.clone().into(), 0));
                watch(response.report.clone(), &names, options, self.timeout, notify);
            }
            Task::Plan(options) => {
                let runs = plan(&machine, &targets, options)?;
                let cases = runs.iter().flat_map(|run| &run.cases);
                response.estimates = cases.map(|case| Estimate::of(case, options)).collect();
            }
            Task::Bench(options) => {
                self.bench(plan(&machine, &targets, options)?, options, &mut response, notify);
                self.examine_after_run(&names, &mut response.report);
            }
            Task::Stress(options) => {
                self.stress(&targets, &names, options, &mut response, notify)?
            }
        }
        if interrupted() {
            (response.report.complete, response.exit) = (false, Exit::Interrupted);
        }
        Ok(response)
    }

    /// The user's names; or else the task's default, and where it came from.
    fn device_names(&self) -> Result<(Vec<Name>, Option<&'static str>)> {
        if !self.names.is_empty() {
            return Ok((self.names.iter().map(|name| name.parse()).collect::<Result<_>>()?, None));
        }
        if matches!(self.task, Task::Info | Task::Topology | Task::Watch(_) | Task::Doctor(_)) {
            return Ok((vec![Name::All], None));
        }
        if matches!(self.task, Task::Stress(_)) {
            return Ok((vec![Name::Auto], Some("every GPU, or else the CPU")));
        }
        Ok(match dispatch::default_name()? {
            Some(name) => (vec![name], Some("from DEVTOOL_DEVICE")),
            None => (vec![Name::Auto], Some("chosen by auto")),
        })
    }

    fn examine(&self, python: Option<&str>, response: &mut Response) {
        let mut findings = doctor::examine(&response.report, &Environment::read());
        if let Some(python) = python {
            findings.extend(doctor::compare_with_torch(self.ask_torch(python), &response.report));
        }
        if findings.iter().any(Finding::is_fault) {
            response.exit = Exit::No;
        }
        response.report.findings = findings;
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
        response: &mut Response,
        notify: &mut dyn FnMut(Notice),
    ) {
        let report = &mut response.report;
        notify(Notice::Planned(
            report.clone().into(),
            runs.iter().map(|run| run.cases.len()).sum(),
        ));
        let settings =
            Settings { time: options.time, timeout: self.timeout, in_step: options.together };
        // Or else one at a time, so that no device's figures depend on another's load.
        let at_once = if options.together { runs.len().max(1) } else { 1 };
        for runs in runs.chunks_mut(at_once).take_while(|_| !interrupted()) {
            measure(runs, settings, notify);
        }
        response.exit = response.exit.max(conclude(&runs, options));
        for run in runs {
            run.mark_if_lost(report);
            report.results.extend(run.results);
        }
    }

    fn stress(
        &self,
        targets: &[Target],
        names: &[Name],
        options: &StressOptions,
        response: &mut Response,
        notify: &mut dyn FnMut(Notice),
    ) -> Result<()> {
        let run = |target: &Target| {
            DeviceRun::new(target.clone(), bench::plan_loads(target, &options.loads), false)
        };
        let (mut runs, report) = (Vec::from_iter(targets.iter().map(run)), &mut response.report);
        prepare_to_run_at_once(&mut runs)?;
        stress(&mut runs, options, names, self.timeout, report, notify);
        self.examine_after_run(names, report);
        for device in targets.iter().filter_map(|target| report.device(&target.info.id)) {
            response.exit = response.exit.max(judge_stress(report, device).0.into());
        }
        if report.findings.iter().any(Finding::is_fault) {
            response.exit = Exit::No;
        }
        Ok(())
    }

    fn examine_after_run(&self, names: &[Name], report: &mut Report) {
        self.read_after_run(names, report);
        report.findings = findings_of_run(names, report);
    }

    /// Reads the measured GPUs' counters again, so that errors during the run show.
    fn read_after_run(&self, names: &[Name], report: &mut Report) {
        let is_measured =
            |gpu: &&mut DeviceInfo| gpu.kind == DeviceKind::Gpu && report.chosen.contains(&gpu.id);
        let gpus: Vec<&mut DeviceInfo> = report.devices.iter_mut().filter(is_measured).collect();
        // A monitor that hung would only cost its timeout again.
        if gpus.is_empty() || interrupted() || !report.monitors.iter().all(is_working) {
            return;
        }
        let replies = MonitorWorkers::new(names, self.timeout).read(true);
        for gpu in gpus {
            // A new monitor cannot tell which card it has lost, as one that saw it go could.
            if gpu.readings_after.as_ref().is_none_or(|during| during.error.is_none()) {
                gpu.readings_after = gpu.readings_in(&replies);
            }
        }
        for monitor in &mut report.monitors {
            let mut later = replies.iter().map(|reply| &reply.monitor);
            if let Some(failed) =
                later.find(|later| later.name == monitor.name && !is_working(later))
            {
                *monitor = failed.clone();
            }
        }
    }
}

fn is_working(monitor: &BackendReport) -> bool {
    monitor.status != BackendStatus::Failed
}

/// The faults of the measured devices and their errors during the run. A run of every GPU also
/// has the cards that are missing, which only this machine can tell.
fn findings_of_run(names: &[Name], report: &Report) -> Vec<Finding> {
    let mut findings = Vec::new();
    if names.iter().any(|name| matches!(name, Name::All | Name::Gpus)) {
        findings = doctor::missing_cards(report, &Environment::read());
    }
    findings.retain(Finding::is_fault);
    findings.extend(health::findings_of_run(report));
    findings
}

impl Response {
    fn add_shortfall(&mut self, warning: Warning) {
        self.report.warnings.push(warning);
        self.exit = Exit::NoAnswer;
    }
}

fn prepare_to_run_at_once(runs: &mut [DeviceRun]) -> Result<()> {
    for (_, same) in grouped(runs.iter().map(|run| &run.target), |target| &target.info.id) {
        if let [one, other, ..] = same[..] {
            return Err(Error::invalid(format!(
                "{} and {} are one device; name only one of them",
                one.route, other.route
            )));
        }
    }
    bench::share_host_memory(runs.iter_mut().flat_map(|run| &mut run.cases));
    Ok(())
}

fn plan(machine: &Machine, targets: &[Target], options: &BenchOptions) -> Result<Vec<DeviceRun>> {
    let gpus = machine.resolve(&Name::Gpus).unwrap_or_default();
    let watches = machine.report.monitors.iter().all(is_working);
    let run = |target: &Target| {
        DeviceRun::new(target.clone(), bench::plan(target, targets, &gpus, options), watches)
    };
    let mut runs: Vec<DeviceRun> = targets.iter().map(run).collect();
    if options.together {
        bench::join(runs.iter_mut().map(|run| &mut run.cases));
        prepare_to_run_at_once(&mut runs)?;
    }
    Ok(runs)
}

fn conclude(runs: &[DeviceRun], options: &BenchOptions) -> Exit {
    let results = || runs.iter().flat_map(|run| &run.results);
    let figures: Vec<&Measurement> =
        results().filter(|result| result.status == Status::Ok).collect();
    if results().any(|result| result.status == Status::Failed) {
        return Exit::No;
    }
    for (case, result) in runs.iter().flat_map(|run| run.cases.iter().zip(&run.results)) {
        // `bench all --test transfer.upload` is answered by the GPUs, though a CPU has no upload.
        let suits = case.check_suits().is_ok();
        let answers = |other: &&Measurement| {
            other.test == result.test && (!suits || other.route == result.route)
        };
        if options.names(&result.test) && !figures.iter().any(answers) {
            return Exit::NoAnswer;
        }
    }
    if figures.is_empty() { Exit::NoAnswer } else { Exit::Done }
}
