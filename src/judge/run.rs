//! Judges the runs themselves: did they finish, did their drivers work, and did any test fail?

use std::collections::HashSet;

use super::answers::Answers;
use super::evidence::HostEvidence;
use super::questions::{Depth, Questions};
use super::selection::Selection;
use super::verdict::{COMPLETE, DRIVERS, FAULT, HEALTHY, RUN, Sign};
use crate::bench::{Test, participants_of};
use crate::dispatch::backend_named;
use crate::report::{
    BackendReport, BackendStatus, Measurement, Report, Saved, Status, Verdict, VerdictStatus,
    is_our_own_failure,
};

pub(super) const DRIVER_FAILED: &str = "driver-failed";

pub(super) fn judge(
    host: &HostEvidence<'_>,
    questions: &Questions,
    proofs: &Proofs<'_>,
    answers: &mut Answers,
) {
    for &saved in &host.reports {
        let report = &saved.report;
        if let Some(reason) = shortfall(report) {
            answers.add(Verdict::on(saved, COMPLETE, RUN).inconclusive(reason));
        }
        judge_drivers(host, saved, questions.depth, answers);
        for result in &report.results {
            // Tests between hosts are judged with the network.
            if participants_of(&result.test).is_some() {
                continue;
            }
            if result.status == Status::Failed {
                answers.add(Verdict::on_result(saved, FAULT, result));
            }
            answers.verdicts.extend(proofs.against(saved, result));
        }
        if questions.depth.includes_results() {
            keep_saved_verdicts(host, saved, answers);
        }
    }
}

/// Keeps a report's saved verdicts that did not pass and may not be found again. Its run may have
/// been given rules, a baseline or a fleet that are not available now.
fn keep_saved_verdicts(host: &HostEvidence<'_>, saved: &Saved, answers: &mut Answers) {
    for verdict in saved.report.verdicts.iter().flatten() {
        let is_built_in = [COMPLETE, FAULT, HEALTHY].contains(&&*verdict.rule);
        if verdict.status != VerdictStatus::Pass && !is_built_in {
            let file = saved.file.clone();
            answers.add(Verdict { file, host: host.name.to_owned(), ..verdict.clone() });
        }
    }
}

/// Returns why a report does not hold all that its run was asked for, or `None` if it does.
pub(super) fn shortfall(report: &Report) -> Option<String> {
    if report.host.has_failed() {
        let reason = report.host.reason.as_deref().unwrap_or("no reason given");
        return Some(format!("the host failed: {reason}"));
    }
    if !report.complete {
        return Some("the report is incomplete: its run was cut short".to_owned());
    }
    let mut warnings = report.warnings.iter();
    let lacking =
        warnings.find(|warning| ["unavailable", "backend-failed"].contains(&&*warning.code));
    lacking.map(|warning| warning.message.clone())
}

/// What a driver is used for.
#[derive(Clone, Copy, PartialEq)]
enum DriverRole {
    Backend,
    Monitor,
}

fn judge_drivers(host: &HostEvidence<'_>, saved: &Saved, depth: Depth, answers: &mut Answers) {
    let report = &saved.report;
    let backends = report.backends.iter().map(|backend| (backend, DriverRole::Backend));
    let monitors = report.monitors.iter().map(|monitor| (monitor, DriverRole::Monitor));
    let mut has_failure = false;
    for (driver, role) in backends.chain(monitors) {
        if [BackendStatus::Ok, BackendStatus::Absent].contains(&driver.status) {
            continue;
        }
        has_failure = true;
        let reason = driver.reason.as_deref().unwrap_or("its status is unknown");
        let mut sign = Sign::doubt(DRIVER_FAILED, reason, remedy_for(driver));
        let is_recorded = report
            .findings
            .iter()
            .any(|finding| finding.is_fault() && finding.subject == driver.name);
        let is_needed = depth == Depth::EveryDriver || shows_a_bad_machine(driver, role, host);
        let is_fault = depth != Depth::Faults && is_needed && !is_our_own_failure(reason);
        if is_recorded || is_fault {
            sign.status = VerdictStatus::Fail;
        } else if depth == Depth::Faults {
            answers.not_checked(host.name, None, &driver.name, &format!("it failed: {reason}"));
            continue;
        } else if role == DriverRole::Monitor {
            sign.message = format!("a monitor failed, so heat and errors are unknown: {reason}");
        }
        answers.add(sign.on_subject(saved, &driver.name, DRIVERS));
    }
    if depth != Depth::Faults && !has_failure && !report.backends.is_empty() {
        let verdict = Verdict::on(saved, HEALTHY, DRIVERS);
        answers.add(verdict.ruled(VerdictStatus::Pass, "every driver that is installed answers"));
    }
}

fn remedy_for(driver: &BackendReport) -> &'static str {
    let remedy = backend_named(&driver.name).and_then(|backend| backend.remedy());
    remedy.unwrap_or("check the kernel's log with dmesg, and reboot if the driver was updated")
}

/// Returns whether a driver's failure proves that the machine is unfit for jobs.
///
/// Jobs need their vendor's own driver. A monitor or a graphics driver that will not start proves
/// nothing.
fn shows_a_bad_machine(driver: &BackendReport, role: DriverRole, host: &HostEvidence<'_>) -> bool {
    if driver.status != BackendStatus::Failed {
        return false;
    }
    if role == DriverRole::Monitor {
        return driver.reason.as_ref().is_some_and(|why| why.contains("does not answer"));
    }
    ["cuda", "rocm", "oneapi"].contains(&&*driver.name) || host.gpus().next().is_none()
}

/// The kernels that are in doubt on some card, and that ran correctly on another.
///
/// A kernel that has never run on a real card may itself be wrong. Its failure counts against a
/// card only when another card of the model, with the same driver, got it right.
pub(super) struct Proofs<'a> {
    proven: HashSet<KernelKey<'a>>,
}

/// A test's kernel on one model of card, with one driver and one API.
#[derive(PartialEq, Eq, Hash)]
struct KernelKey<'a> {
    model: &'a str,
    driver_version: Option<&'a str>,
    api: &'a str,
    test: &'a str,
}

/// Returns what went wrong, if a result's kernel failed and the kernel itself may be at fault.
pub(super) fn kernel_in_doubt(result: &Measurement) -> Option<&str> {
    let warning = result.warning("fallback-load").or(result.warning("unproven-kernel"))?;
    Some(result.reason.as_ref().unwrap_or(&warning.message))
}

fn kernel_of<'a>(saved: &'a Saved, result: &'a Measurement) -> Option<KernelKey<'a>> {
    let device = saved.report.device(&result.device)?;
    Some(KernelKey {
        model: device.name.as_deref()?,
        driver_version: device.driver_version.as_deref(),
        api: result.api(),
        test: &result.test,
    })
}

impl<'a> Proofs<'a> {
    pub fn among(reports: &'a [Saved]) -> Self {
        let mut doubted_tests: HashSet<&str> = HashSet::new();
        for result in reports.iter().flat_map(|saved| &saved.report.results) {
            if kernel_in_doubt(result).is_some() {
                doubted_tests.insert(&result.test);
            }
        }
        let mut proven = HashSet::new();
        for saved in reports {
            for result in &saved.report.results {
                if doubted_tests.contains(&*result.test)
                    && result.figure().is_some()
                    && kernel_in_doubt(result).is_none()
                    && let Some(kernel) = kernel_of(saved, result)
                {
                    proven.insert(kernel);
                }
            }
        }
        Self { proven }
    }

    /// Fails a result whose kernel is in doubt, if that kernel ran correctly on the same model.
    fn against(&self, saved: &'a Saved, result: &'a Measurement) -> Option<Verdict> {
        let doubt = kernel_in_doubt(result).filter(|doubt| !is_our_own_failure(doubt))?;
        if !self.proven.contains(&kernel_of(saved, result)?) {
            return None;
        }
        let reason =
            format!("a kernel failed here, but ran correctly on a card of the same model: {doubt}");
        let mut verdict = Verdict::on_result(saved, FAULT, result).failed(reason).with_remedy(
            "reset it and run the test again; a card that gives wrong answers must be replaced",
        );
        verdict.code = Some("kernel-failed".to_owned());
        verdict.warnings.clear();
        Some(verdict)
    }
}

/// Accounts for `--test` and `--skip`. A test that was asked for by name must not pass by being
/// absent. A test that was left out is listed as not checked.
pub(super) fn account_for_selection(
    tests: &Selection,
    hosts: &[&HostEvidence<'_>],
    answers: &mut Answers,
) {
    for name in &tests.only {
        let mut judged_hosts = HashSet::new();
        for verdict in &answers.verdicts {
            let test = verdict.key.as_ref().and_then(|key| key.split(',').next());
            if test.is_some_and(|test| Test::is_meant_by(test, name)) {
                judged_hosts.insert(verdict.host.clone());
            }
        }
        for host in hosts {
            if !host.reports.iter().any(|saved| judged_hosts.contains(saved.host())) {
                let reason = format!("--test names {name}, and no such result was judged");
                answers.add(Verdict::on(host.latest(), COMPLETE, RUN).inconclusive(reason));
            }
        }
    }
    for host in hosts {
        if !tests.only.is_empty() {
            let reason = format!("--test names only {}", tests.only.join(", "));
            answers.not_checked(host.name, None, "other tests", &reason);
        }
        for name in &tests.skipped {
            answers.not_checked(host.name, None, name, "--skip leaves it out");
        }
    }
}
