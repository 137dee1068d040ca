//! The judge's verdicts for a person: each problem once, the notes, and what was not checked.

use std::collections::HashSet;

use indexmap::IndexSet;

use crate::render::formats::page::Page;
use crate::render::wording::labels::series_name;
use crate::render::wording::ranges::folded;
use crate::render::wording::verdict_figures::VerdictFigures;
use crate::render::wording::words::count;
use crate::report::{NotChecked, Verdict, VerdictStatus};
use crate::statistics::grouped;

/// More lines than this would bury the verdict. The JSON has them all.
const MAX_LINES: usize = 20;

pub(crate) const NOT_CHECKED: &str = "Not checked";
pub(crate) const GAP_LABEL: &str = "- ";

/// One thing that is wrong, on one or several cards of one or several hosts.
pub(crate) struct Problem {
    pub status: VerdictStatus,
    pub hosts: String,
    /// The devices that have the problem. The text is empty for a problem of the machine itself.
    pub devices: String,
    pub cause: String,
    pub remedy: Option<String>,
}

impl Problem {
    pub fn place(&self, with_hosts: bool) -> String {
        let hosts = if with_hosts { &*self.hosts } else { "" };
        format!("{hosts} {}", self.devices).trim().to_owned()
    }
}

fn cause_of(verdict: &Verdict) -> String {
    let VerdictFigures { expected, observed, .. } = VerdictFigures::of(verdict);
    let mut parts = Vec::new();
    let name = verdict.key.as_deref().map(series_name);
    let reason = verdict.reason.as_deref().unwrap_or_default();
    // The line starts with the host, and hosts with one cause share a line.
    if let Some(rest) = reason.strip_prefix(&format!("{} has ", verdict.host)) {
        return format!("it has {rest}");
    }
    match name {
        // Its reason has both counts.
        Some(_) if verdict.rule.starts_with("expect ") => {}
        Some(name) if verdict.observed.is_some() && verdict.expected.is_some() => {
            parts.push(format!("{name} is {observed}, against {expected}"));
        }
        Some(name) if !reason.contains(&name) => parts.push(name),
        _ => {}
    }
    if reason.is_empty() || verdict.question == "rules" {
        parts.push(format!("the rule is {}", verdict.rule));
    }
    if !reason.is_empty() {
        parts.push(reason.to_owned());
    }
    parts.join("; ")
}

/// Chooses one verdict for each cause, and returns it with the text of the cause. For example, a
/// slow memory fails every bandwidth test, against both its floor and its siblings, but is one
/// problem.
fn one_for_each_cause(verdicts: Vec<&Verdict>) -> Vec<(&Verdict, String)> {
    let alike = grouped(verdicts, |v| {
        let is_on_a_test =
            v.route.is_some() || v.key.as_ref().is_some_and(|key| key.starts_with(&v.question));
        let topic = if is_on_a_test && v.code.is_none() {
            None
        } else {
            Some((&v.code, &v.key, &v.reason))
        };
        (&v.host, &v.device, &v.uuid, &v.question, topic, v.since.is_some())
    });
    let mut chosen = Vec::new();
    for (_, same) in alike {
        // A floor's verdict names the likely cause, where a comparison cannot.
        let best =
            same.iter().rev().max_by_key(|v| (v.status, v.rule == "healthy", v.remedy.is_some()));
        let Some(&best) = best else { continue };
        let others: IndexSet<_> =
            same.iter().filter(|v| v.key != best.key).map(|v| &v.key).collect();
        let mut cause = cause_of(best);
        if !others.is_empty() {
            cause += &format!("; likewise {}", count(others.len(), "other result"));
        }
        chosen.push((best, cause));
    }
    chosen
}

/// Merges the verdicts into as few problems as possible. Failures come first.
fn fold(verdicts: Vec<&Verdict>) -> Vec<Problem> {
    let mut by_host = Vec::new();
    for (_, same) in
        grouped(one_for_each_cause(verdicts), |(v, cause)| (&v.host, v.status, cause.clone()))
    {
        let devices = folded(same.iter().filter_map(|(verdict, _)| verdict.device.as_deref()));
        by_host.push((same[0].0, same[0].1.clone(), devices));
    }
    let mut problems = Vec::new();
    for ((status, cause, devices), same) in grouped(by_host, |(verdict, cause, devices)| {
        (verdict.status, cause.clone(), devices.clone())
    }) {
        let hosts = folded(same.iter().map(|(verdict, ..)| &*verdict.host));
        problems.push(Problem { status, hosts, devices, cause, remedy: same[0].0.remedy.clone() });
    }
    problems.sort_by_key(|problem| std::cmp::Reverse(problem.status));
    problems
}

pub(crate) fn problems(verdicts: &[Verdict]) -> Vec<Problem> {
    let mut all: Vec<&Verdict> =
        verdicts.iter().filter(|v| v.status != VerdictStatus::Pass).collect();
    // A dead link or port also makes its host differ from the fleet, which is no second problem.
    let explained: HashSet<_> =
        all.iter().filter(|v| v.code.is_some()).map(|v| (topic_of(v), v.status)).collect();
    all.retain(|v| v.rule != "outliers" || !explained.contains(&(topic_of(v), v.status)));
    fold(all)
}

fn topic_of(verdict: &Verdict) -> (&str, Option<&str>, &str) {
    (&verdict.host, verdict.device.as_deref(), &verdict.question)
}

/// Returns the notes. A note is a pass that has something to say, which its code shows.
pub(crate) fn notes(verdicts: &[Verdict]) -> Vec<Problem> {
    fold(verdicts.iter().filter(|v| v.status == VerdictStatus::Pass && v.code.is_some()).collect())
}

pub(crate) fn has_several_hosts(verdicts: &[Verdict]) -> bool {
    verdicts.iter().any(|verdict| verdict.host != verdicts[0].host)
}

pub(crate) fn show(page: &mut Page, problems: &[Problem], with_hosts: bool) {
    for problem in problems {
        let place = problem.place(with_hosts);
        let text = if place.is_empty() {
            problem.cause.clone()
        } else {
            format!("{place}: {}", problem.cause)
        };
        page.problem(problem.status, text, problem.remedy.clone());
    }
}

pub(crate) fn show_notes(page: &mut Page, verdicts: &[Verdict]) {
    let notes = notes(verdicts);
    show(page, &notes[..notes.len().min(MAX_LINES)], has_several_hosts(verdicts));
    say_how_many_more(page, notes.len());
}

fn say_how_many_more(page: &mut Page, lines: usize) {
    if lines > MAX_LINES {
        page.note(format!("And {} more; --json gives them all.", lines - MAX_LINES));
    }
}

/// Lists what was not checked, with a line for each reason.
pub(crate) fn show_gaps(page: &mut Page, gaps: &[NotChecked], hosts: usize) {
    let mut entries = Vec::new();
    for ((subject, reason), same) in grouped(gaps, |gap| (&*gap.subject, &*gap.reason)) {
        let names: IndexSet<&str> = same.iter().map(|gap| &*gap.host).collect();
        let devices = folded(same.iter().flat_map(|gap| &gap.devices).map(String::as_str));
        let names = if names.len() < hosts { folded(names) } else { String::new() };
        entries.push((format!("{names} {devices}").trim().to_owned(), reason, subject));
    }
    let lines = grouped(entries, |(place, reason, _)| (place.clone(), *reason));
    if !lines.is_empty() {
        page.heading(NOT_CHECKED);
    }
    for ((place, reason), same) in lines.iter().take(MAX_LINES) {
        let subjects: Vec<&str> = same.iter().map(|(.., subject)| *subject).collect();
        let place = if place.is_empty() { String::new() } else { format!(" on {place}") };
        page.labelled(GAP_LABEL, format!("{}{place}: {reason}", subjects.join(", ")));
    }
    say_how_many_more(page, lines.len());
}

/// Shows the problems, the notes and what was not checked, at the end of a page of figures.
pub(crate) fn show_all(page: &mut Page, verdicts: &[Verdict], gaps: &[NotChecked]) {
    let hosts = grouped(verdicts, |verdict| &verdict.host).len();
    show(page, &problems(verdicts), hosts > 1);
    show_notes(page, verdicts);
    show_gaps(page, gaps, hosts);
}
