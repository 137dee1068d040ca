//! The one judge. Reports become evidence for each host, and each question that is asked of that
//! evidence gets a verdict or is listed as not checked. Nothing else in devtool judges a machine.
//!
//! A pass rests on evidence, and so does blame. What is known to be broken fails whatever was asked.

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
use answers::Answers;

/// Answers the questions, from any mix of reports on any number of hosts.
pub(crate) fn ask(reports: &[Saved], questions: &Questions) -> Judgement {
    ask_with_history(reports, &History::default(), questions)
}

/// Does the same, and also judges the trend of each host that the history has.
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
    // Nothing is known of a host that never answered, so nothing of it is missing either.
    let answered: Vec<_> = hosts.iter().filter(|host| host.has_answered()).collect();
    for host in &answered {
        measured::judge(host, questions, &mut answers);
        if [Depth::Measured, Depth::AsRun].contains(&questions.depth) {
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
    answers.into_judgement(&hosts, questions.tolerance.unwrap_or(comparing::FALLBACK_TOLERANCE))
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
        ask(&[Saved::new(crate::dispatch::read_now(self.info()))], &Questions::to(Depth::Readings))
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

/// Judges saved reports for a view. Those of a command that judges get today's verdicts, since an
/// earlier release saved none. Nobody has asked for a trend, so only one that fails is told.
pub(crate) fn for_a_view(reports: &mut [Saved]) -> Judgement {
    let mut judgement = ask(reports, &Questions::of_view(reports));
    record(&judgement, reports.iter_mut().filter(|saved| saved.report.is_of_a_judging_command()));
    for verdict in comparing::failing_trends(reports) {
        judgement.status = VerdictStatus::Fail;
        judgement.verdicts.push(verdict);
    }
    judgement
}

fn record<'a>(judgement: &Judgement, reports: impl Iterator<Item = &'a mut Saved>) {
    let verdicts: HashMap<_, _> =
        grouped(&judgement.verdicts, |v| (&*v.host, &*v.file)).into_iter().collect();
    let gaps: HashMap<_, _> =
        grouped(&judgement.not_checked, |gap| &*gap.host).into_iter().collect();
    for saved in reports {
        let own = verdicts.get(&(saved.host(), &*saved.file)).into_iter().flatten();
        let own: Vec<Verdict> = own.copied().cloned().collect();
        let gaps = gaps.get(saved.host()).into_iter().flatten().copied().cloned().collect();
        let report = &mut saved.report;
        add_findings(report, &own);
        report.status =
            Some(own.iter().map(|v| v.status).max().unwrap_or(VerdictStatus::Inconclusive));
        report.verdicts = Some(own);
        report.not_checked = Some(gaps);
    }
}

/// Does what [`conclude`] does, for one report.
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
    // A report lists its drivers by themselves, and what a broken one costs depends on the question.
    verdicts.retain(|verdict| verdict.question != verdict::DRIVERS);
    let [Saved { mut report, .. }] = reports;
    add_findings(&mut report, &verdicts);
    report
}

/// A finding is a verdict that has a code, in the form that every release has saved.
fn add_findings(report: &mut Report, verdicts: &[Verdict]) {
    let mut known: HashSet<(String, String)> =
        report.findings.iter().map(|found| (found.code.clone(), found.subject.clone())).collect();
    for verdict in verdicts {
        let subject = verdict.subject.as_ref().or(verdict.device.as_ref());
        let Some((code, subject)) = verdict.code.as_ref().zip(subject) else { continue };
        if !known.insert((code.clone(), subject.clone())) {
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
