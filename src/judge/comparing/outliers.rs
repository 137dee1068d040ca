//! Finds the devices that fall behind others of their model.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::noise::{Change, ModelFigures, tolerance_of, why_no_direction};
use super::odd_facts;
use crate::bench::{names_a_load, participants_of};
use crate::device::DeviceKind;
use crate::judge::answers::Answers;
use crate::judge::evidence::{CardEvidence, HostEvidence, Outcome, is_collective};
use crate::judge::questions::{Outliers, Questions};
use crate::judge::run::kernel_in_doubt;
use crate::judge::verdict::RUN;
use crate::report::{Measurement, Saved, Status, Verdict};
use crate::statistics::{grouped, median};

const RULE: &str = "outliers";

/// A group needs three members, since neither of two is the odd one.
const MIN_GROUP_SIZE: usize = 3;

/// A wide scatter excuses a device that is up to this much beyond its tolerance, and no more.
const MAX_EXCUSED: f64 = 0.1;

/// Healthy cards of one model differ by up to a tenth at their power cap.
const TOLERANCE_AT_POWER_CAP: f64 = 0.15;

/// Results whose figures can be compared: they share a model, a test, a method and an API.
pub(crate) struct ComparableResults<'a> {
    pub model: &'a str,
    pub members: Vec<(&'a Saved, &'a Measurement)>,
}

impl ComparableResults<'_> {
    pub fn figures(&self) -> Vec<f64> {
        self.members.iter().filter_map(|(_, result)| result.figure()).collect()
    }
}

/// Groups the results of tests on single hosts by what makes their figures comparable.
pub(crate) fn comparable_results(reports: &[Saved]) -> Vec<ComparableResults<'_>> {
    let all = reports
        .iter()
        .flat_map(|saved| saved.report.results.iter().map(move |result| (saved, result)));
    let local = all.filter(|(_, result)| participants_of(&result.test).is_none());
    comparable_among(local, Peaks::Mixed)
}

/// Whether cards of one model are compared even if their peaks differ.
#[derive(Clone, Copy, PartialEq)]
enum Peaks {
    Mixed,
    /// Cards that are wired or clocked differently by design are kept apart.
    Separate,
}

/// What two results must share for their figures to be comparable.
#[derive(Clone, PartialEq, Eq, Hash)]
struct ComparisonKey<'a> {
    model: &'a str,
    api: &'a str,
    test: &'a str,
    unit: &'a str,
    revision: u32,
    params: Vec<(&'a String, String)>,
    /// The bits of the peak. It is `None` if the peak is unknown, or does not matter.
    peak: Option<u64>,
    is_kernel_in_doubt: bool,
}

impl<'a> ComparisonKey<'a> {
    fn of(saved: &'a Saved, result: &'a Measurement, peaks: Peaks) -> Self {
        let model = saved.report.device(&result.device).and_then(|device| device.name.as_deref());
        // A test between two cards compares with that between any other two over the same link.
        let params = result.params.iter().filter(|(name, _)| *name != "peer");
        let peak_matters = peaks == Peaks::Separate || result.params.contains_key("peer");
        Self {
            model: model.unwrap_or("an unknown model"),
            api: result.api(),
            test: &result.test,
            unit: &result.unit,
            revision: result.method.revision,
            params: params.map(|(name, value)| (name, value.to_string())).collect(),
            peak: if peak_matters { result.peak.map(f64::to_bits) } else { None },
            is_kernel_in_doubt: kernel_in_doubt(result).is_some(),
        }
    }
}

fn comparable_among<'a>(
    results: impl Iterator<Item = (&'a Saved, &'a Measurement)>,
    peaks: Peaks,
) -> Vec<ComparableResults<'a>> {
    let with_figure = results.filter(|(_, result)| result.figure().is_some());
    let groups = grouped(with_figure, |&(saved, result)| ComparisonKey::of(saved, result, peaks));
    groups
        .into_iter()
        .map(|(key, members)| ComparableResults { model: key.model, members })
        .collect()
}

pub(in crate::judge) fn judge_outliers(
    hosts: &[&HostEvidence<'_>],
    questions: &Questions,
    answers: &mut Answers,
) {
    if questions.outliers == Outliers::No {
        return;
    }
    let is_required = questions.outliers == Outliers::Required;
    answers.verdicts.extend(staged_paths(hosts));
    odd_facts::judge(hosts, is_required, answers);
    if is_required {
        answers.verdicts.extend(short_of_results(hosts));
        for outcome in hosts.iter().flat_map(|host| host.outcomes()) {
            if outcome.result.figure().is_none() && outcome.result.status != Status::Unsupported {
                answers.add(Verdict::on_outcome(outcome, RULE));
            }
        }
    }
    compare_figures(hosts, questions, answers);
    if is_required {
        for host in hosts.iter().filter(|host| has_nothing_to_compare(host)) {
            let verdict = Verdict::on(host.latest(), RULE, RUN);
            answers.add(verdict.inconclusive("the report has no figure"));
        }
    }
}

fn has_nothing_to_compare(host: &HostEvidence<'_>) -> bool {
    host.cards.iter().all(|card| card.between_hosts.is_empty())
        && host.outcomes().all(|outcome| outcome.result.status == Status::Unsupported)
}

/// Judges each group of comparable results that is large enough, and reports the other groups.
fn compare_figures(hosts: &[&HostEvidence<'_>], questions: &Questions, answers: &mut Answers) {
    let is_required = questions.outliers == Outliers::Required;
    let peaks = if is_required { Peaks::Mixed } else { Peaks::Separate };
    let identities = Identities::of(hosts);
    let results = hosts
        .iter()
        .flat_map(|host| host.outcomes())
        .filter(|outcome| is_required || !is_a_quick_check(outcome.saved))
        .map(|outcome| (outcome.saved, outcome.result));
    let mut compared_hosts = HashSet::new();
    let mut small_groups = Vec::new();
    for group in comparable_among(results, peaks) {
        let devices =
            grouped(&group.members, |(saved, result)| identities.of_result(saved, result));
        if devices.len() < MIN_GROUP_SIZE {
            small_groups.push(group);
            continue;
        }
        compared_hosts.extend(group.members.iter().map(|(saved, _)| saved.host()));
        let figures = devices.iter().map(|(_, runs)| usual_figure(runs)).collect();
        answers.verdicts.extend(judge_group(&group, figures, questions));
    }
    let compared_hosts = with_aliases(&compared_hosts, hosts);
    for group in small_groups {
        let reason = format!("fewer than three {} have comparable results", group.model);
        for (saved, result) in group.members {
            let device = saved.report.device(&result.device);
            // A host has only one CPU and one all-reduce. They must not make it inconclusive when
            // its cards could be compared.
            let is_one_per_host = is_collective(result)
                || device.is_some_and(|device| device.kind != DeviceKind::Gpu);
            if !is_required || (is_one_per_host && compared_hosts.contains(saved.host())) {
                answers.not_checked(saved.host(), device, "comparison", &reason);
            } else {
                answers.add(Verdict::on_result(saved, RULE, result).inconclusive(&reason));
            }
        }
    }
}

/// Returns every name of the hosts that have one of these names.
fn with_aliases<'a>(names: &HashSet<&str>, hosts: &[&HostEvidence<'a>]) -> HashSet<&'a str> {
    let mut all_names = HashSet::new();
    for host in hosts {
        if host.reports.iter().any(|saved| names.contains(saved.host())) {
            all_names.extend(host.reports.iter().map(|saved| saved.host()));
        }
    }
    all_names
}

/// Returns whether a run only set out to prove that each card computes. Such a run plans no load,
/// and its measurements are too brief to count against a card.
fn is_a_quick_check(saved: &Saved) -> bool {
    let planned = saved.report.planned_tests.as_ref();
    planned.is_some_and(|tests| !tests.iter().any(|test| names_a_load(test)))
}

/// Returns the median of one device's distinct figures. So a device counts once, however often it
/// ran, and a report that was given twice changes nothing.
fn usual_figure(runs: &[&(&Saved, &Measurement)]) -> f64 {
    let figures = runs.iter().filter_map(|(_, result)| result.figure());
    let distinct: IndexSet<u64> = figures.map(f64::to_bits).collect();
    let distinct: Vec<f64> = distinct.into_iter().map(f64::from_bits).collect();
    median(&distinct)
}

/// Decides which results come from the same device. A card is known by its UUID, even in containers
/// whose host name changes from run to run.
struct Identities<'a> {
    /// The UUIDs that were on two hosts at once, and so do not identify a card by themselves.
    shared_uuids: HashSet<&'a str>,
}

impl<'a> Identities<'a> {
    fn of(hosts: &[&HostEvidence<'a>]) -> Self {
        let mut first_hosts = HashMap::new();
        let mut shared = HashSet::new();
        for host in hosts {
            for seen in host.gpus().flat_map(|gpu| &gpu.sightings) {
                let Some(uuid) = seen.device.uuid.as_deref() else { continue };
                // The hosts that one command reached through ssh answer at different moments, so
                // all such reports count as simultaneous.
                let report = &seen.saved.report;
                let moment = if report.host.target.is_some() { "" } else { &*report.created };
                let first_host = *first_hosts.entry((uuid, moment)).or_insert(host.name);
                if first_host != host.name {
                    shared.insert(uuid);
                }
            }
        }
        Self { shared_uuids: shared }
    }

    /// Returns a key for a result's device: a host name, and an id within that host. The host name
    /// is empty where the UUID is enough.
    fn of_result<'r>(&self, saved: &'r Saved, result: &'r Measurement) -> (&'r str, &'r str) {
        let gpu =
            saved.report.device(&result.device).filter(|device| device.kind == DeviceKind::Gpu);
        let uuid = gpu.and_then(|gpu| gpu.uuid.as_deref());
        let holders =
            saved.report.devices.iter().filter(|other| other.uuid.as_deref() == uuid).count();
        match uuid {
            Some(_) if holders > 1 => (saved.host(), &result.device),
            Some(uuid) if self.shared_uuids.contains(uuid) => (saved.host(), uuid),
            Some(uuid) => ("", uuid),
            None => (saved.host(), &result.device),
        }
    }
}

/// Judges each member of a group. `figures` has one figure for each device.
fn judge_group(
    comparable: &ComparableResults<'_>,
    figures: Vec<f64>,
    questions: &Questions,
) -> Vec<Verdict> {
    let model = comparable.model;
    let (first_saved, first) = comparable.members[0];
    let mut tolerance =
        questions.tolerance.unwrap_or_else(|| tolerance_of(first, &first_saved.report));
    let mut results = comparable.members.iter().map(|(_, result)| result);
    if questions.outliers == Outliers::WherePossible
        && results.all(|result| result.throttle_reasons().contains(&"power"))
    {
        tolerance = tolerance.max(TOLERANCE_AT_POWER_CAP);
    }
    let model_figures = ModelFigures::of(figures, &first.unit);
    let mut verdicts = Vec::new();
    for (saved, result) in &comparable.members {
        let verdict = Verdict::on_result(saved, RULE, result);
        match model_figures.as_ref().and_then(|figures| figures.compare(result)) {
            Some(change) => verdicts.push(rule_on(verdict, &change, tolerance, model)),
            None => verdicts.push(verdict.inconclusive(why_no_direction(&result.unit))),
        }
    }
    verdicts
}

/// Rules on one figure by its difference from the median of its model.
fn rule_on(verdict: Verdict, change: &Change, tolerance: f64, model: &str) -> Verdict {
    let verdict = change.fill(verdict, tolerance);
    if change.is_worse_by(tolerance) && change.exceeds_noise {
        let remedy = "compare its clocks, power limit and links with the others' in 'devtool info'";
        verdict.too_slow(format!("behind the median of {model}")).with_remedy(remedy)
    } else if change.is_worse_by(tolerance + MAX_EXCUSED) {
        verdict.inconclusive(format!("far behind the median of {model}, which scatter widely"))
    } else if change.margin > tolerance + MAX_EXCUSED {
        verdict.inconclusive(format!("far ahead of the median of {model}, so most may be slow"))
    } else {
        verdict.passed()
    }
}

/// Counts the different results of each test that a card has. A collective result counts for every
/// card of that kind in its host.
fn result_counts<'a>(host: &HostEvidence<'a>, card: &CardEvidence<'a>) -> HashMap<&'a str, usize> {
    let shared = host
        .outcomes()
        .filter(|outcome| is_collective(outcome.result) && outcome.device.kind == card.info().kind);
    let results = card.outcomes.iter().chain(shared).map(|outcome| outcome.result);
    let supported = results.filter(|result| result.status != Status::Unsupported);
    let distinct: HashSet<_> =
        supported.map(|result| (&*result.test, result.api(), &result.key)).collect();
    let mut counts = HashMap::new();
    for (test, ..) in distinct {
        *counts.entry(test).or_default() += 1;
    }
    counts
}

/// Returns a verdict for each device that has fewer results of a test than at least half of its
/// model have.
fn short_of_results(hosts: &[&HostEvidence<'_>]) -> Vec<Verdict> {
    let all = hosts.iter().flat_map(|host| host.cards.iter().map(move |card| (*host, card)));
    let usable = all.filter(|(_, card)| card.is_present() && !card.info().masked);
    let mut verdicts = Vec::new();
    for (_, cards) in grouped(usable, |(_, card)| &card.info().name) {
        let mut counts: IndexMap<&str, Vec<usize>> = IndexMap::new();
        for (index, (host, card)) in cards.iter().enumerate() {
            for (test, count) in result_counts(host, card) {
                let by_card = counts.entry(test).or_insert_with(|| vec![0; cards.len()]);
                by_card[index] = count;
            }
        }
        counts.sort_keys();
        let is_measured: Vec<bool> = cards.iter().map(|(_, card)| card.is_in_a_run()).collect();
        for (test, counts) in counts {
            let of_measured = counts.iter().zip(&is_measured).filter(|(_, measured)| **measured);
            let among_measured = upper_median(of_measured.map(|(count, _)| *count).collect());
            // A device that was not named is missed only where most of its model were measured.
            let among_all = upper_median(counts.clone());
            for (index, (_, card)) in cards.iter().enumerate() {
                let expected = if is_measured[index] { among_measured } else { among_all };
                if counts[index] < expected {
                    let verdict = Verdict::on_test(card.latest(), RULE, test);
                    let reason = "it lacks results that others of its model have";
                    verdicts.push(verdict.inconclusive(reason));
                }
            }
        }
    }
    verdicts
}

fn upper_median(mut counts: Vec<usize>) -> usize {
    counts.sort_unstable();
    counts.get(counts.len() / 2).copied().unwrap_or(0)
}

/// Fails the copies between two cards that go through the host, if at least half of the hosts copy
/// directly between the same two.
fn staged_paths(hosts: &[&HostEvidence<'_>]) -> Vec<Verdict> {
    let all = hosts.iter().flat_map(|host| host.outcomes());
    let copies = all.filter(|outcome| outcome.result.params.contains_key("direct"));
    let mut verdicts = Vec::new();
    for (_, path) in grouped(copies, |outcome| {
        (&outcome.device.name, &outcome.result.route, &outcome.result.key)
    }) {
        let (direct, staged): (Vec<&Outcome<'_>>, Vec<_>) =
            path.into_iter().partition(|outcome| outcome.result.flag("direct"));
        if host_count(&direct) >= host_count(&staged) {
            for outcome in staged {
                let verdict = Verdict::on_outcome(outcome, RULE);
                verdicts.push(verdict.staged("on other hosts it is direct"));
            }
        }
    }
    verdicts
}

fn host_count(outcomes: &[&Outcome<'_>]) -> usize {
    let hosts: HashSet<&str> = outcomes.iter().map(|outcome| outcome.saved.host()).collect();
    hosts.len()
}
