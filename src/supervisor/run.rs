//! Carries out an order on this machine, from the devices' names to a report and an exit.

use super::discovery::discover;
use super::measuring::{diagnose, plan_bench, plan_stress, run_bench, stress};
use super::order::{Exit, Notice, Notify, Order, Response, Task};
use super::readings::{read_after_run, watch};
use crate::bench::Estimate;
use crate::device::{Api, Name};
use crate::dispatch::{self, Environment, Machine, Target};
use crate::error::Result;
use crate::process::{Moment, interrupted};
use crate::report::{Finding, Report, Warning};
use crate::worker::ChildProcess;
use crate::{doctor, judge};

/// The devices that an order runs on.
struct DeviceChoice {
    names: Vec<Name>,
    /// A phrase that tells the user where a default came from.
    origin: Option<&'static str>,
}

impl Order {
    /// Runs the order on this machine. It fails only on bad usage, before anything has run.
    pub fn run(&self, notify: Notify<'_>) -> Result<Response> {
        let DeviceChoice { mut names, origin } = self.choose_devices()?;
        let is_list = matches!(self.task, Task::List);
        let machine = discover(if is_list { &[Name::All] } else { &names }, self.timeout, notify);
        let is_default_stress = self.names.is_empty() && matches!(self.task, Task::Stress(_));
        if is_default_stress && machine.resolve(&Name::Gpus).is_ok() {
            names = vec![Name::Gpus];
        }
        let (targets, unavailable) = machine.resolve_all(&names);
        let report = self.initial_report(&machine, &targets);
        let mut response = Response { report, estimates: Vec::new(), exit: Exit::Done };
        if response.report.complete {
            if !is_list {
                for reason in unavailable {
                    response.add_shortfall(Warning::new("unavailable", reason));
                }
            }
            if self.is_about_tests() {
                announce_choice(origin, &response.report, notify);
                if names.iter().any(depends_on_every_driver) {
                    for warning in machine.report.missing_gpu_warnings() {
                        response.add_shortfall(warning);
                    }
                }
            }
            let names_every_gpu = names.iter().any(|name| matches!(name, Name::All | Name::Gpus));
            if is_default_stress || names_every_gpu {
                self.take_stock(&machine, &mut response.report);
            }
            self.carry_out(&machine, &targets, &names, &mut response, notify)?;
        }
        Ok(self.conclude(response))
    }

    fn is_about_tests(&self) -> bool {
        matches!(
            self.task,
            Task::Bench(_) | Task::Plan(_) | Task::Stress(_) | Task::Diag(_) | Task::Meet
        )
    }

    fn initial_report(&self, machine: &Machine, targets: &[Target]) -> Report {
        let mut report = Report {
            command: Some(self.task.command().to_owned()),
            chosen: targets.iter().map(|target| target.info.id.clone()).collect(),
            ..machine.report.clone()
        };
        if matches!(self.task, Task::List | Task::Info | Task::Watch(_) | Task::Doctor(_)) {
            for device in &mut report.devices {
                device.topology = None;
            }
        }
        report
    }

    /// Adds what the judge says to the report, and decides the final exit.
    fn conclude(&self, mut response: Response) -> Response {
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
        response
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
                let runs = plan_bench(machine, targets, options)?;
                let cases = runs.iter().flat_map(|run| &run.cases);
                response.estimates = cases.map(|case| Estimate::of(case, options)).collect();
            }
            Task::Bench(options) => {
                let runs = plan_bench(machine, targets, options)?;
                let exit = run_bench(runs, options, names, self.timeout, report, notify);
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

    /// Returns the devices that the user named, or else the task's default.
    fn choose_devices(&self) -> Result<DeviceChoice> {
        let mut names = self.parsed_names()?;
        let mut origin = None;
        let has_only_disks =
            names.iter().all(|name| matches!(name, Name::Route(route) if route.api == Api::DISK));
        match self.task {
            // A disk is judged beside the machine's other devices, since it exists only when named.
            Task::Diag(_) if has_only_disks => names.insert(0, Name::All),
            _ if !names.is_empty() => {}
            Task::Info | Task::Topology | Task::Watch(_) | Task::Doctor(_) | Task::Diag(_) => {
                names.push(Name::All);
            }
            Task::Stress(_) => {
                names.push(Name::Auto);
                origin = Some("every GPU, or else the CPU");
            }
            Task::List | Task::Bench(_) | Task::Plan(_) | Task::Meet => {
                if let Some(name) = dispatch::default_name()? {
                    names.push(name);
                    origin = Some("from DEVTOOL_DEVICE");
                } else {
                    names.push(Name::Auto);
                    origin = Some("chosen by auto");
                }
            }
        }
        Ok(DeviceChoice { names, origin })
    }

    /// Records the cards that are missing from a run on every GPU. Only this machine can tell which
    /// they are.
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
        let mut probe = ChildProcess::start(python, &["-c", doctor::TORCH_PROBE])
            .map_err(|cause| format!("cannot start {python}: {cause}"))?;
        let line = probe.receive(Moment::now() + self.timeout);
        line.map_err(|cause| {
            format!("{python} {}", probe.exit_reason_and_output(&cause, self.timeout))
        })
    }
}

/// Returns whether a broken driver could change which devices this name stands for.
fn depends_on_every_driver(name: &Name) -> bool {
    matches!(name, Name::Auto | Name::All | Name::Gpus | Name::Gpu(_))
}

fn announce_choice(origin: Option<&str>, report: &Report, notify: Notify<'_>) {
    if let Some(origin) = origin
        && !report.chosen.is_empty()
    {
        notify(Notice::Note(format!("using {} ({origin})", report.chosen.join(", "))));
    }
}

impl Response {
    /// Records that a device which was asked for is missing, or may be.
    fn add_shortfall(&mut self, warning: Warning) {
        self.report.warnings.push(warning);
        self.exit = Exit::NoAnswer;
    }
}
