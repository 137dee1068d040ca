//! The devices that fall behind others of their model.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::noise::{Group, tolerance_of};
use super::odd_facts;
use crate::bench::{names_a_load, participants_of};
use crate::device::DeviceKind;
use crate::judge::answers::Answers;
use crate::judge::evidence::{Card, Host, Outcome, is_of_a_group};
use crate::judge::questions::{Outliers, Questions};
use crate::judge::run::kernel_in_doubt;
use crate::judge::verdict::RUN;
use crate::report::{Measurement, Saved, Status, Verdict};
use crate::statistics::{grouped, median};

const RULE: &str = "outliers";

/// A group needs three members, since neither of two is the odd one.
const MIN_GROUP: usize = 3;

/// Scatter excuses a device that is this much further from the middle than its tolerance, and no more.
const MAX_EXCUSED: f64 = 0.1;

/// Healthy cards of one model differ by up to a tenth at their power cap.
const TOLERANCE_AT_POWER_CAP: f64 = 0.15;

/// The figures that compare: one model, one test and one method, over one API.
pub(crate) struct ComparableResults<'a> {
    pub model: &'a str,
    pub members: Vec<(&'a Saved, &'a Measurement)>,
}

impl ComparableResults<'_> {
    pub fn figures(&self) -> Vec<f64> {
        self.members.iter().filter_map(|(_, result)| result.figure()).collect()
    }
}

pub(crate) fn comparable_results(reports: &[Saved]) -> Vec<ComparableResults<'_>> {
    let all = reports.iter().flat_map(|saved| saved.report.results.iter().map(move |r| (saved, r)));
    comparable_among(all.filter(|(_, result)| participants_of(&result.test).is_none()), false)
}

/// With `by_peak`, cards that are wired or clocked differently by design are kept apart.
fn comparable_among<'a>(
    all: impl Iterator<Item = (&'a Saved, &'a Measurement)>,
    by_peak: bool,
) -> Vec<ComparableResults<'a>> {
    let groups =
        grouped(all.filter(|(_, result)| result.figure().is_some()), |&(saved, result)| {
            let model =
                saved.report.device(&result.device).and_then(|device| device.name.as_deref());
            // A test between two cards compares with that between any other two over the same link.
            let params = result.params.iter().filter(|(name, _)| *name != "peer");
            let params: Vec<_> = params.map(|(name, value)| (name, value.to_string())).collect();
            let peak = (by_peak || result.params.contains_key("peer"))
                .then(|| result.peak.map(f64::to_bits));
            let method = (&result.test, &result.unit, result.method.revision, params);
            (
                model.unwrap_or("an unknown model"),
                result.api(),
                method,
                peak,
                kernel_in_doubt(result).is_some(),
            )
        });
    groups.into_iter().map(|((model, ..), members)| ComparableResults { model, members }).collect()
}

pub(in crate::judge) fn judge_outliers(
    hosts: &[&Host<'_>],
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
        for host in hosts {
            let absent = host.outcomes().filter(|outcome| {
                outcome.result.figure().is_none() && outcome.result.status != Status::Unsupported
            });
            answers.verdicts.extend(absent.map(|outcome| Verdict::on_outcome(outcome, RULE)));
        }
    }
    let identities = Identities::of(hosts);
    let all = hosts.iter().flat_map(|host| host.outcomes());
    let all = all.filter(|o| is_required || !is_a_glance(o.saved)).map(|o| (o.saved, o.result));
    let mut compared = HashSet::new();
    let mut too_few = Vec::new();
    for group in comparable_among(all, !is_required) {
        let devices =
            grouped(&group.members, |(saved, result)| identities.of_result(saved, result));
        if devices.len() < MIN_GROUP {
            too_few.push(group);
            continue;
        }
        compared.extend(group.members.iter().map(|(saved, _)| saved.host()));
        let figures = devices.iter().map(|(_, runs)| usual_figure(runs)).collect();
        answers.verdicts.extend(judge_group(&group, figures, questions));
    }
    let compared: HashSet<&str> = hosts
        .iter()
        .filter(|host| host.reports.iter().any(|saved| compared.contains(saved.host())))
        .flat_map(|host| host.reports.iter().map(|saved| saved.host()))
        .collect();
    for group in too_few {
        let reason = format!("fewer than three {} have comparable results", group.model);
        for (saved, result) in group.members {
            let device = saved.report.device(&result.device);
            // A host has one CPU and one all-reduce, which must not keep its cards from an answer.
            let is_one_to_a_host =
                is_of_a_group(result) || device.is_some_and(|d| d.kind != DeviceKind::Gpu);
            if !is_required || (is_one_to_a_host && compared.contains(saved.host())) {
                answers.not_checked(saved.host(), device, "comparison", &reason);
            } else {
                answers.add(Verdict::on_result(saved, RULE, result).inconclusive(&reason));
            }
        }
    }
    for host in hosts {
        if is_required
            && host.cards.iter().all(|card| card.between_hosts.is_empty())
            && host.outcomes().all(|outcome| outcome.result.status == Status::Unsupported)
        {
            answers.add(
                Verdict::on(host.latest(), RULE, RUN).inconclusive("the report has no figure"),
            );
        }
    }
}

/// A run that planned no load only set out to prove that each card computes, and its figures are too
/// brief to hold against a card.
fn is_a_glance(saved: &Saved) -> bool {
    let planned = saved.report.planned_tests.as_ref();
    planned.is_some_and(|tests| !tests.iter().any(|test| names_a_load(test)))
}

/// A device counts once, however often it ran, and a report that was given twice does not move it.
fn usual_figure(runs: &[&(&Saved, &Measurement)]) -> f64 {
    let figures = runs.iter().filter_map(|(_, result)| result.figure());
    let distinct: IndexSet<u64> = figures.map(f64::to_bits).collect();
    median(&distinct.into_iter().map(f64::from_bits).collect::<Vec<_>>())
}

/// A card is its UUID, also in containers whose host name changes from run to run. These UUIDs were
/// on two hosts at once, and so tell no cards apart.
struct Identities<'a>(HashSet<&'a str>);

impl<'a> Identities<'a> {
    fn of(hosts: &[&Host<'a>]) -> Self {
        let mut first_hosts = HashMap::new();
        let mut shared = HashSet::new();
        for host in hosts {
            for seen in host.gpus().flat_map(|gpu| &gpu.sightings) {
                let Some(uuid) = seen.device.uuid.as_deref() else { continue };
                // The hosts that one command reached through ssh answer at different moments.
                let report = &seen.saved.report;
                let moment = if report.host.target.is_some() { "" } else { &*report.created };
                if *first_hosts.entry((uuid, moment)).or_insert(host.name) != host.name {
                    shared.insert(uuid);
                }
            }
        }
        Self(shared)
    }

    fn of_result<'r>(&self, saved: &'r Saved, result: &'r Measurement) -> (&'r str, &'r str) {
        let gpu =
            saved.report.device(&result.device).filter(|device| device.kind == DeviceKind::Gpu);
        let uuid = gpu.and_then(|gpu| gpu.uuid.as_deref());
        let holders =
            saved.report.devices.iter().filter(|other| other.uuid.as_deref() == uuid).count();
        match uuid {
            Some(_) if holders > 1 => (saved.host(), &result.device),
            Some(uuid) if self.0.contains(uuid) => (saved.host(), uuid),
            Some(uuid) => ("", uuid),
            None => (saved.host(), &result.device),
        }
    }
}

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
    let group = Group::of(figures, &first.unit);
    let mut verdicts = Vec::new();
    for (saved, result) in &comparable.members {
        let verdict = Verdict::on_result(saved, RULE, result);
        let Some(change) = group.as_ref().and_then(|group| group.place(result)) else {
            verdicts.push(
                verdict.inconclusive(format!("which way is better for {} is unknown", result.unit)),
            );
            continue;
        };
        let verdict = change.fill(verdict, tolerance);
        verdicts.push(if change.is_worse_by(tolerance) && change.exceeds_noise {
            verdict.too_slow(format!("behind the median of {model}")).with_remedy(
                "compare its clocks, power limit and links with the others' in 'devtool info'",
            )
        } else if change.is_worse_by(tolerance + MAX_EXCUSED) {
            verdict.inconclusive(format!("far behind the median of {model}, which scatter widely"))
        } else if change.margin > tolerance + MAX_EXCUSED {
            verdict.inconclusive(format!("far ahead of the median of {model}, so most may be slow"))
        } else {
            verdict.passed()
        });
    }
    verdicts
}

/// How many different results of each test a card has. A collective counts for each of its host's.
fn result_counts<'a>(host: &Host<'a>, card: &Card<'a>) -> HashMap<&'a str, usize> {
    let shared =
        host.outcomes().filter(|o| is_of_a_group(o.result) && o.device.kind == card.info().kind);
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

/// The devices with fewer results of a test than at least half of their model have.
fn short_of_results(hosts: &[&Host<'_>]) -> Vec<Verdict> {
    let all = hosts.iter().flat_map(|host| host.cards.iter().map(move |card| (*host, card)));
    let ours = all.filter(|(_, card)| card.is_present() && !card.info().masked);
    let mut verdicts = Vec::new();
    for (_, cards) in grouped(ours, |(_, card)| &card.info().name) {
        let mut counts: IndexMap<&str, Vec<usize>> = IndexMap::new();
        for (nth, (host, card)) in cards.iter().enumerate() {
            for (test, count) in result_counts(host, card) {
                counts.entry(test).or_insert_with(|| vec![0; cards.len()])[nth] = count;
            }
        }
        counts.sort_keys();
        let is_measured: Vec<bool> = cards.iter().map(|(_, card)| card.is_in_a_run()).collect();
        for (test, counts) in counts {
            let of_measured = counts.iter().zip(&is_measured).filter(|(_, measured)| **measured);
            let among_measured = upper_median(of_measured.map(|(count, _)| *count).collect());
            // A device that was not named is missed only where most of its model were measured.
            let among_all = upper_median(counts.clone());
            for (nth, (_, card)) in cards.iter().enumerate() {
                if counts[nth] < if is_measured[nth] { among_measured } else { among_all } {
                    let verdict = Verdict::on_test(card.latest(), RULE, test);
                    verdicts.push(
                        verdict.inconclusive("it lacks results that others of its model have"),
                    );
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

/// The copies between two cards that go through the host, where half of the hosts or more copy
/// directly between the same two.
fn staged_paths(hosts: &[&Host<'_>]) -> Vec<Verdict> {
    let all = hosts.iter().flat_map(|host| host.outcomes());
    let copies = all.filter(|outcome| outcome.result.params.contains_key("direct"));
    let mut verdicts = Vec::new();
    for (_, path) in grouped(copies, |o| (&o.device.name, &o.result.route, &o.result.key)) {
        let (direct, staged): (Vec<&Outcome<'_>>, Vec<_>) =
            path.into_iter().partition(|o| o.result.flag("direct"));
        let [direct_hosts, staged_hosts] = [&direct, &staged]
            .map(|copies| grouped(copies.iter(), |outcome| outcome.saved.host()).len());
        if direct_hosts >= staged_hosts {
            for outcome in staged {
                verdicts
                    .push(Verdict::on_outcome(outcome, RULE).staged("on other hosts it is direct"));
            }
        }
    }
    verdicts
}
