//! Questions about the runs themselves: did they finish, did their drivers work, and did any test
//! fail?

use std::collections::{HashMap, HashSet};

use super::answers::Answers;
use super::evidence::Host;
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
    host: &Host<'_>,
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
        for result in report.results.iter().filter(|result| participants_of(&result.test).is_none())
        {
            if result.status == Status::Failed {
                answers.add(Verdict::on_result(saved, FAULT, result));
            }
            answers.verdicts.extend(proofs.against(saved, result));
        }
        if [Depth::Measured, Depth::AsRun].contains(&questions.depth) {
            // A run may have been given rules, a baseline or a fleet that are not at hand now.
            let own = report.verdicts.iter().flatten().filter(|v| v.status != VerdictStatus::Pass);
            for verdict in own.filter(|v| ![COMPLETE, FAULT, HEALTHY].contains(&&*v.rule)) {
                let file = saved.file.clone();
                answers.add(Verdict { file, host: host.name.to_owned(), ..verdict.clone() });
            }
        }
    }
}

/// Why a report does not hold all that its run was asked for.
pub(super) fn shortfall(report: &Report) -> Option<String> {
    if report.host.has_failed() {
        let reason = report.host.reason.as_deref().unwrap_or("no reason given");
        return Some(format!("the host failed: {reason}"));
    }
    if !report.complete {
        return Some("the report is incomplete: its run was cut short".to_owned());
    }
    let mut warnings = report.warnings.iter();
    let lacking = warnings.find(|w| ["unavailable", "backend-failed"].contains(&&*w.code));
    lacking.map(|warning| warning.message.clone())
}

fn judge_drivers(host: &Host<'_>, saved: &Saved, depth: Depth, answers: &mut Answers) {
    let report = &saved.report;
    let backends = report.backends.iter().map(|backend| (backend, false));
    let mut has_failure = false;
    for (driver, is_monitor) in
        backends.chain(report.monitors.iter().map(|monitor| (monitor, true)))
    {
        if [BackendStatus::Ok, BackendStatus::Absent].contains(&driver.status) {
            continue;
        }
        has_failure = true;
        let reason = driver.reason.as_deref().unwrap_or("its status is unknown");
        let mut sign = Sign::doubt(DRIVER_FAILED, reason, remedy_for(driver));
        let is_recorded =
            report.findings.iter().any(|found| found.is_fault() && found.subject == driver.name);
        let is_proof = depth == Depth::EveryDriver || shows_a_bad_machine(driver, is_monitor, host);
        if is_recorded || (depth != Depth::Faults && is_proof && !is_our_own_failure(reason)) {
            sign.status = VerdictStatus::Fail;
        } else if depth == Depth::Faults {
            answers.not_checked(host.name, None, &driver.name, &format!("it failed: {reason}"));
            continue;
        } else if is_monitor {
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
    let own = backend_named(&driver.name).and_then(|backend| backend.remedy());
    own.unwrap_or("check the kernel's log with dmesg, and reboot if the driver was updated")
}

/// Jobs need their vendor's own driver. A monitor or a graphics driver that will not start leaves
/// a question open, and proves nothing.
fn shows_a_bad_machine(driver: &BackendReport, is_monitor: bool, host: &Host<'_>) -> bool {
    if driver.status != BackendStatus::Failed {
        return false;
    }
    if is_monitor {
        return driver.reason.as_ref().is_some_and(|why| why.contains("does not answer"));
    }
    ["cuda", "rocm", "oneapi"].contains(&&*driver.name) || host.gpus().next().is_none()
}

/// The cards that ran a kernel rightly. A kernel that no real card has run accuses a card only when
/// another of the model, with the same driver, got it right.
pub(super) struct Proofs<'a>(HashMap<Kernel<'a>, (&'a Saved, &'a Measurement)>);

/// This is a model, its driver's version, an API and a test.
type Kernel<'a> = (&'a str, Option<&'a str>, &'a str, &'a str);

/// The warning which tells that a result's kernel went wrong, and that it may be the kernel's fault.
pub(super) fn kernel_in_doubt(result: &Measurement) -> Option<&str> {
    let warning = result.warning("fallback-load").or(result.warning("unproven-kernel"))?;
    Some(result.reason.as_ref().unwrap_or(&warning.message))
}

fn kernel_of<'a>(saved: &'a Saved, result: &'a Measurement) -> Option<Kernel<'a>> {
    let device = saved.report.device(&result.device)?;
    Some((device.name.as_deref()?, device.driver_version.as_deref(), result.api(), &result.test))
}

impl<'a> Proofs<'a> {
    pub fn among(reports: &'a [Saved]) -> Self {
        let all =
            reports.iter().flat_map(|saved| saved.report.results.iter().map(move |r| (saved, r)));
        let doubted = all.clone().filter(|(_, result)| kernel_in_doubt(result).is_some());
        let tests: HashSet<&str> = doubted.map(|(_, result)| &*result.test).collect();
        let mut proofs = HashMap::new();
        for (saved, result) in all.filter(|(_, result)| tests.contains(&*result.test)) {
            if result.figure().is_some()
                && kernel_in_doubt(result).is_none()
                && let Some(kernel) = kernel_of(saved, result)
            {
                proofs.insert(kernel, (saved, result));
            }
        }
        Self(proofs)
    }

    fn against(&self, saved: &'a Saved, result: &'a Measurement) -> Option<Verdict> {
        let doubt = kernel_in_doubt(result).filter(|doubt| !is_our_own_failure(doubt))?;
        self.0.get(&kernel_of(saved, result)?)?;
        let reason = format!("a card of its model ran rightly a kernel that failed here: {doubt}");
        let mut verdict = Verdict::on_result(saved, FAULT, result).failed(reason).with_remedy(
            "reset it and run the test again; a card that gives wrong answers must be replaced",
        );
        verdict.code = Some("kernel-failed".to_owned());
        verdict.warnings.clear();
        Some(verdict)
    }
}

/// A test that was asked for by name must not pass by being absent, and one that was left out is
/// listed.
pub(super) fn account_for_selection(tests: &Selection, hosts: &[&Host<'_>], answers: &mut Answers) {
    for name in &tests.only {
        let mut judged = HashSet::new();
        for verdict in &answers.verdicts {
            let test = verdict.key.as_ref().and_then(|key| key.split(',').next());
            if test.is_some_and(|test| Test::is_meant_by(test, name)) {
                judged.insert(verdict.host.clone());
            }
        }
        for host in hosts {
            if !host.reports.iter().any(|saved| judged.contains(saved.host())) {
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
