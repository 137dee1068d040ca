//! The answer of `diag`: the verdict in one line, each problem once, and what was not checked.

use indexmap::IndexSet;

use super::check::word;
use super::problems::{self, has_several_hosts};
use crate::bench::names_a_load;
use crate::device::DeviceKind;
use crate::judge::is_on_a_path;
use crate::render::formats::escape::clean;
use crate::render::formats::page::Page;
use crate::render::wording::ranges::folded;
use crate::render::wording::words::count;
use crate::report::{Judgement, Saved, VerdictStatus};
use crate::statistics::grouped;

/// Returns the page of `diag`. A pass at the quick level takes one line, unless `is_verbose` is
/// set.
pub(crate) fn diagnosis(
    reports: &[Saved],
    judgement: &Judgement,
    width: usize,
    is_verbose: bool,
) -> Page {
    let planned = reports.iter().flat_map(|saved| &saved.report.planned_tests).flatten();
    let is_quick = !planned.into_iter().any(|test| names_a_load(test));
    let is_brief = is_quick && !is_verbose && judgement.status == VerdictStatus::Pass;
    let mut line = headline(reports, judgement);
    if is_brief {
        line = with_gaps(line, judgement, width);
    }
    // Slurm takes the first line as its reason for a drain, so it must not be wrapped.
    let line = console::truncate_str(&clean(&line), width, "…").into_owned();
    let mut page = Page::default();
    page.verdict(judgement.status, line);
    if !is_brief {
        problems::show_all(&mut page, &judgement.verdicts, &judgement.not_checked);
    }
    page
}

pub(crate) fn headline(reports: &[Saved], judgement: &Judgement) -> String {
    let status = word(judgement.status).to_uppercase();
    let verdicts = &judgement.verdicts;
    let problems = problems::problems(verdicts);
    let hosts = grouped(verdicts, |verdict| &verdict.host).len();
    let Some(first) = problems.first() else {
        let place =
            if has_several_hosts(verdicts) { count(hosts, "host") + ", " } else { String::new() };
        return format!("{status}: {place}{}", what_was_judged(reports));
    };
    if hosts > 1 {
        let worst = hosts_with(judgement, judgement.status);
        if worst.is_empty() {
            return format!("{status}: {}", first.cause);
        }
        return format!("{status}: {} of {hosts} hosts: {}", worst.len(), folded(worst));
    }
    let more = if problems.len() > 1 {
        format!(" ({})", count(problems.len(), "problem"))
    } else {
        String::new()
    };
    let place = first.place(false);
    let separator = if place.is_empty() { "" } else { ": " };
    format!("{status}{more}: {place}{separator}{}", first.cause)
}

fn hosts_with(judgement: &Judgement, status: VerdictStatus) -> IndexSet<&str> {
    let verdicts = judgement.verdicts.iter().filter(|verdict| verdict.status == status);
    // Both ends of a bad path are good hosts.
    verdicts.filter(|verdict| !is_on_a_path(verdict)).map(|verdict| &*verdict.host).collect()
}

fn what_was_judged(reports: &[Saved]) -> String {
    let mut devices = Vec::new();
    for saved in reports {
        let chosen =
            saved.report.devices.iter().filter(|device| saved.report.chosen.contains(&device.id));
        devices.extend(chosen.map(|device| (saved.host(), device)));
    }
    let distinct = grouped(devices, |(host, device)| (*host, &device.uuid, &device.id));
    let gpus =
        distinct.iter().map(|(_, same)| same[0].1).filter(|device| device.kind == DeviceKind::Gpu);
    let mut parts = Vec::new();
    for (name, same) in grouped(gpus, |gpu| gpu.name.as_deref().unwrap_or("GPU")) {
        parts.push(format!("{} x {}", same.len(), name.trim_start_matches("NVIDIA ")));
    }
    if parts.is_empty() {
        let ids = folded(distinct.iter().map(|((_, _, id), _)| id.as_str()));
        let has_a_gpu = reports.iter().any(|saved| saved.report.gpu_count() != Some(0));
        parts.push(if has_a_gpu { ids } else { format!("no GPU, so only {ids}") });
    }
    parts.join(", ")
}

/// Appends what was not checked to the line. It names as many gaps as fit, and counts the rest.
fn with_gaps(mut line: String, judgement: &Judgement, width: usize) -> String {
    let notes = problems::notes(&judgement.verdicts).len();
    if notes > 0 {
        line += &format!("; {}", count(notes, "note"));
    }
    // Whole families of tests say more in little room than their members do.
    let (tests, readings): (Vec<&str>, Vec<&str>) = judgement
        .not_checked
        .iter()
        .map(|gap| &*gap.subject)
        .partition(|subject| subject.contains('.'));
    let families = tests.into_iter().filter_map(|test| test.split('.').next());
    let subjects: Vec<&str> =
        families.chain(readings).collect::<IndexSet<_>>().into_iter().collect();
    for shown in (1..=subjects.len()).rev() {
        let rest = subjects.len() - shown;
        let more = if rest > 0 { format!(", {rest} more (-v)") } else { String::new() };
        let whole = format!("{line}; not checked: {}{more}", subjects[..shown].join(", "));
        if shown == 1 || whole.chars().count() <= width {
            return whole;
        }
    }
    line
}

/// Returns the hosts that failed, in the form that `scontrol` takes. The text is empty if none
/// failed.
pub(crate) fn failed_hosts(judgement: &Judgement) -> String {
    let mut names = IndexSet::new();
    for host in hosts_with(judgement, VerdictStatus::Fail) {
        // Slurm knows neither the user nor the port of an ssh address.
        let address =
            host.strip_prefix("ssh://").map_or(host, |rest| rest.split(':').next().unwrap_or(rest));
        let name = address.rsplit('@').next().unwrap_or(address);
        // The list is pasted into a command, so a name keeps only what a host's name can have.
        names.insert(name.replace(|c: char| !c.is_ascii_alphanumeric() && !"-._".contains(c), "_"));
    }
    let list = folded(names.iter().map(String::as_str)).replace(", ", ",");
    if list.is_empty() { list } else { list + "\n" }
}
