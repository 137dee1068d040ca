//! Turns reports into verdicts. Nothing else in devtool judges a machine.
//!
//! Reports become evidence for each host. Each question about that evidence gets a verdict, or is
//! listed as not checked. A pass needs evidence, and so does a failure. Anything that is known to
//! be broken fails, whatever was asked.

mod answers;
mod comparing;
mod evidence;
mod feeding;
mod health;
mod history;
mod inventory;
mod measured;
mod network;
mod questions;
mod results;
#[cfg(feature = "cli")]
mod rules;
mod run;
mod selection;
mod verdict;

use std::collections::{HashMap, HashSet};

pub(crate) use comparing::{
    Change, ComparableResults, comparable_results, counterpart, improvement, method_difference,
    tolerance_of,
};
pub(crate) use health::{MAX_UNWATCHED_SECONDS, is_abnormal_throttling, shows_trouble};
pub(crate) use history::{COUNTERS, CardHistory, History, HostHistory, Recorder, Series};
pub(crate) use network::{PairMatrix, is_on_a_path, is_slow_group};
pub(crate) use questions::{Depth, Outliers, Questions};
#[cfg(feature = "cli")]
pub(crate) use rules::{Rule, read_rules};
pub(crate) use selection::Selection;

use crate::memory::Device;
use crate::report::{Finding, Judgement, Report, Saved, Severity, Verdict, VerdictStatus};
use crate::statistics::grouped;
use answers::{Answers, worst_status};

/// Answers the questions, from any mix of reports on any number of hosts.
pub(crate) fn ask(reports: &[Saved], questions: &Questions) -> Judgement {
    ask_with_history(reports, &History::default(), questions)
}

/// Answers the questions as [`ask`] does, and also judges the trend of each host in the history.
pub(crate) fn ask_with_history(
    reports: &[Saved],
    history: &History,
    questions: &Questions,
) -> Judgement {
    let hosts = evidence::gather(reports, &questions.tests);
    let proofs = run::Proofs::among(reports);
    let mut answers = Answers::default();
    for host in &hosts {
        run::judge(host, questions, &proofs, &mut answers);
        inventory::judge(host, &mut answers);
        health::judge(host, questions.depth, &mut answers);
    }
    // Nothing is known about a host that never answered, so it cannot be said to lack anything.
    let answered: Vec<_> = hosts.iter().filter(|host| host.has_answered()).collect();
    for host in &answered {
        measured::judge(host, questions, &mut answers);
        if questions.depth.includes_results() {
            feeding::add_notes(host, &mut answers);
        }
        #[cfg(feature = "cli")]
        for rule in &questions.rules {
            answers.verdicts.extend(rule.judge(host));
        }
    }
    inventory::compare_counts(&answered, questions, &mut answers);
    comparing::judge_by_baselines(&hosts, questions, &mut answers);
    comparing::judge_trends(&hosts, history, questions, &mut answers);
    comparing::judge_outliers(&answered, questions, &mut answers);
    network::judge(&hosts, questions, &mut answers);
    run::account_for_selection(&questions.tests, &answered, &mut answers);
    let tolerance = questions.tolerance.unwrap_or(comparing::FALLBACK_TOLERANCE);
    answers.into_judgement(&hosts, tolerance)
}

/// Judges reports as `devtool check --healthy` does: by their faults, links and built-in floors.
///
/// The reports of one host are one body of evidence. A GPU that none of them measured makes the
/// answer inconclusive.
pub fn judge(reports: &[Report]) -> Judgement {
    let reports: Vec<Saved> = reports.iter().cloned().map(Saved::new).collect();
    ask(&reports, &Questions::to(Depth::Measured))
}

impl Device {
    /// Judges the device by its readings now, as `devtool doctor` does. It runs no kernel.
    pub fn health(&self) -> Judgement {
        let report = crate::dispatch::read_now(self.info());
        ask(&[Saved::new(report)], &Questions::to(Depth::Readings))
    }
}

/// Judges reports together, and saves in each the verdicts on its own host.
pub(crate) fn conclude(reports: &mut [Saved], questions: &Questions) -> Judgement {
    for saved in reports.iter_mut() {
        saved.report.verdicts = None;
    }
    let judgement = ask(reports, questions);
    record(&judgement, reports.iter_mut());
    judgement
}

/// Judges saved reports in order to show them.
///
/// The reports of a command that judges get new verdicts, because an earlier release saved none.
/// Nobody has asked for trends, so only those that fail are included.
pub(crate) fn for_a_view(reports: &mut [Saved]) -> Judgement {
    let mut judgement = ask(reports, &Questions::of_view(reports));
    let judged = reports.iter_mut().filter(|saved| saved.report.is_of_a_judging_command());
    record(&judgement, judged);
    for verdict in comparing::failing_trends(reports) {
        judgement.status = VerdictStatus::Fail;
        judgement.verdicts.push(verdict);
    }
    judgement
}

/// Saves in each report the verdicts and gaps that belong to it.
fn record<'a>(judgement: &Judgement, reports: impl Iterator<Item = &'a mut Saved>) {
    let verdicts_by_report: HashMap<_, _> =
        grouped(&judgement.verdicts, |verdict| (&*verdict.host, &*verdict.file))
            .into_iter()
            .collect();
    let gaps_by_host: HashMap<_, _> =
        grouped(&judgement.not_checked, |gap| &*gap.host).into_iter().collect();
    for saved in reports {
        let verdicts: Vec<Verdict> = match verdicts_by_report.get(&(saved.host(), &*saved.file)) {
            Some(verdicts) => verdicts.iter().copied().cloned().collect(),
            None => Vec::new(),
        };
        let gaps = match gaps_by_host.get(saved.host()) {
            Some(gaps) => gaps.iter().copied().cloned().collect(),
            None => Vec::new(),
        };
        let report = &mut saved.report;
        add_findings(report, &verdicts);
        report.status = Some(worst_status(&verdicts));
        report.verdicts = Some(verdicts);
        report.not_checked = Some(gaps);
    }
}

/// Judges one report, and returns it with its verdicts saved in it.
pub(crate) fn concluded(report: Report, depth: Depth) -> Report {
    let mut reports = [Saved::new(report)];
    conclude(&mut reports, &Questions::to(depth));
    let [saved] = reports;
    saved.report
}

/// Adds the faults and notes that the readings show to a report that holds no verdict.
pub(crate) fn with_findings(report: Report) -> Report {
    let reports = [Saved::new(report)];
    let mut verdicts = ask(&reports, &Questions::to(Depth::Readings)).verdicts;
    // A report has its own list of drivers, and whether a broken one is a fault depends on the
    // question.
    verdicts.retain(|verdict| verdict.question != verdict::DRIVERS);
    let [Saved { mut report, .. }] = reports;
    add_findings(&mut report, &verdicts);
    report
}

/// Saves each verdict that has a code as a finding, which is the form that every release has saved.
fn add_findings(report: &mut Report, verdicts: &[Verdict]) {
    let mut known: HashSet<(String, String)> =
        report.findings.iter().map(|found| (found.code.clone(), found.subject.clone())).collect();
    for verdict in verdicts {
        let subject = verdict.subject.as_ref().or(verdict.device.as_ref());
        let Some(subject) = subject else { continue };
        let Some(code) = &verdict.code else { continue };
        let is_new = known.insert((code.clone(), subject.clone()));
        if !is_new {
            continue;
        }
        let reason = verdict.reason.as_deref().unwrap_or_default();
        let is_fault = verdict.status == VerdictStatus::Fail;
        report.findings.push(Finding {
            severity: if is_fault { Severity::Fault } else { Severity::Note },
            code: code.clone(),
            subject: subject.clone(),
            message: reason.strip_prefix(&format!("{subject}: ")).unwrap_or(reason).to_owned(),
            remedy: verdict.remedy.clone(),
        });
    }
}
