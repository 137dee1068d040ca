//! Compares a host's evidence with the earlier runs that `--baseline` names.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::auto::{self, Ruling};
use super::earlier_runs::{EarlierRuns, prefer};
use super::noise::{Direction, Past, tolerance_of, why_no_direction};
use super::pairing::{hardware_difference, method_difference, pair_devices};
use crate::bench::participants_of;
use crate::device::{DeviceInfo, DeviceKind};
use crate::judge::answers::Answers;
use crate::judge::evidence::{CardEvidence, HostEvidence, Outcome};
use crate::judge::health::losses_since;
use crate::judge::questions::Questions;
use crate::judge::run::{kernel_in_doubt, shortfall};
use crate::judge::verdict::{INVENTORY, RUN};
use crate::report::{Blame, Measurement, Report, Saved, Status, Verdict, VerdictStatus};
use crate::statistics::{grouped, median};

const RULE: &str = "baseline";

/// A result of the baseline that has a figure, with its report and its device there.
struct Earlier<'a> {
    report: &'a Report,
    result: &'a Measurement,
    device: &'a DeviceInfo,
}

/// What the figures of one series have in common.
#[derive(PartialEq, Eq, Hash)]
struct SeriesKey<'a> {
    /// The index of the host's card that the figures are paired with.
    card: usize,
    route: &'a str,
    key: &'a str,
}

/// The baseline's figures and devices, paired with a host's cards.
struct PairedBaseline<'a> {
    series: IndexMap<SeriesKey<'a>, Vec<Earlier<'a>>>,
    /// The baseline's devices that the host lacks.
    missing: Vec<&'a DeviceInfo>,
}

pub(in crate::judge) fn judge_by_baselines(
    hosts: &[HostEvidence<'_>],
    questions: &Questions,
    answers: &mut Answers,
) {
    if questions.baselines.is_empty() {
        return;
    }
    let earlier = EarlierRuns::new(&questions.baselines);
    answers.verdicts.extend(earlier.missing_hosts(hosts));
    for host in hosts.iter().filter(|host| host.has_answered()) {
        let runs = earlier.of(host);
        judge(host, &runs, questions, answers);
        answers.verdicts.extend(losses_since(&runs, host));
    }
}

/// Returns why a run lacks something that it was asked to measure, or `None` if it is whole.
fn flaw(run: &Saved, questions: &Questions) -> Option<String> {
    let mut asked =
        run.report.results.iter().filter(|result| questions.tests.includes(&result.test));
    if let Some(reason) = shortfall(&run.report) {
        return Some(reason);
    }
    let failed = asked.find(|result| result.status == Status::Failed)?;
    Some(format!("its {} failed", failed.key))
}

fn judge(
    host: &HostEvidence<'_>,
    all_runs: &[&Saved],
    questions: &Questions,
    answers: &mut Answers,
) {
    let mut runs = all_runs.to_vec();
    prefer(&mut runs, |run| flaw(run, questions).is_none());
    if questions.has_auto_tolerance {
        runs.sort_by_key(|run| &run.report.created);
        // A file that was named twice must not count as twice the rounds.
        runs.dedup_by(|a, b| a.report == b.report);
    }
    let cards: Vec<&CardEvidence<'_>> =
        host.cards.iter().filter(|card| card.is_present()).collect();
    let baseline = pair_results(&cards, &runs, questions);
    let verdicts_before = answers.verdicts.len();
    for (_, devices) in grouped(&baseline.missing, |device| (&device.id, &device.uuid)) {
        let name = devices[0].name.as_deref().unwrap_or("this device");
        let reason = format!("the baseline has {name}, and the report lacks it");
        answers.add(Verdict::on(host.latest(), RULE, INVENTORY).about(devices[0]).failed(reason));
    }
    let is_gated = judge_series(host, &cards, &baseline, questions, answers);
    account_for_cards(host, &cards, &baseline, &is_gated, answers);
    if answers.verdicts.len() == verdicts_before {
        let verdict = Verdict::on(host.latest(), RULE, RUN);
        answers.add(verdict.inconclusive("the baseline has no figure"));
    }
    let has_whole_run = runs.iter().any(|run| flaw(run, questions).is_none());
    for run in all_runs {
        let Some(flaw) = flaw(run, questions) else { continue };
        if has_whole_run {
            let reason = format!("{} was left out: {flaw}", run.file);
            answers.not_checked(host.name, None, "a run of the baseline", &reason);
        } else {
            let reason = format!("the baseline {} is not whole: {flaw}", run.file);
            answers.add(Verdict::on(host.latest(), RULE, RUN).inconclusive(reason));
        }
    }
}

/// Compares each series of the baseline with the results that continue it. Returns, for each card,
/// whether any of its results got a verdict.
fn judge_series(
    host: &HostEvidence<'_>,
    cards: &[&CardEvidence<'_>],
    baseline: &PairedBaseline<'_>,
    questions: &Questions,
    answers: &mut Answers,
) -> Vec<bool> {
    let mut outcomes_by_key: Vec<IndexMap<_, _>> = Vec::new();
    for card in cards {
        let groups = grouped(&card.outcomes, |outcome| &*outcome.result.key);
        outcomes_by_key.push(groups.into_iter().collect());
    }
    let mut is_gated = vec![false; cards.len()];
    for (&SeriesKey { card: index, route, key }, earlier) in &baseline.series {
        let card = cards[index];
        let mut now = outcomes_by_key[index].get(key).cloned().unwrap_or_default();
        now.retain(|outcome| outcome.result.api() == earlier[0].result.api());
        // Two drivers of one API can reach one card.
        if now.iter().any(|outcome| outcome.result.route == route) {
            now.retain(|outcome| outcome.result.route == route);
        }
        for ruling in compare(card, earlier, &now, questions) {
            match ruling {
                Ok(verdict) => {
                    is_gated[index] = true;
                    answers.add(verdict);
                }
                Err(reason) => answers.not_checked(host.name, Some(card.info()), key, &reason),
            }
        }
    }
    is_gated
}

/// Reports the cards and the results that the baseline could not judge.
fn account_for_cards(
    host: &HostEvidence<'_>,
    cards: &[&CardEvidence<'_>],
    baseline: &PairedBaseline<'_>,
    is_gated: &[bool],
    answers: &mut Answers,
) {
    let paired: HashSet<(usize, &str)> =
        baseline.series.keys().map(|series| (series.card, series.key)).collect();
    for (index, card) in cards.iter().enumerate() {
        let is_gpu = card.info().kind == DeviceKind::Gpu;
        let has_past = baseline.series.keys().any(|series| series.card == index);
        let mut unpaired = Vec::new();
        for outcome in &card.outcomes {
            let result = outcome.result;
            if result.figure().is_some() && !paired.contains(&(index, &*result.key)) {
                unpaired.push(outcome);
            }
        }
        if !has_past && !unpaired.is_empty() && is_gpu {
            let reason = "the baseline has no figure for this card";
            answers.add(Verdict::on_card(card.latest(), RULE, RUN).inconclusive(reason));
        }
        // A device other than a GPU needs a verdict only if no device has one.
        let is_needed = is_gpu || !is_gated.contains(&true);
        if has_past && !is_gated[index] && is_needed {
            let verdict = Verdict::on_card(card.latest(), RULE, RUN)
                .inconclusive("none of its results is steady enough in the baseline to be gated");
            answers.add(verdict.with_remedy("save a longer baseline, or one at a quieter time"));
        }
        for outcome in unpaired {
            let reason = "the baseline has no figure for it";
            answers.not_checked(host.name, Some(outcome.device), &outcome.result.test, reason);
        }
    }
}

/// Files each figure of the runs under the card that continues it.
fn pair_results<'a>(
    cards: &[&CardEvidence<'_>],
    runs: &[&'a Saved],
    questions: &Questions,
) -> PairedBaseline<'a> {
    let devices: Vec<&DeviceInfo> = cards.iter().map(|card| card.info()).collect();
    let mut baseline = PairedBaseline { series: IndexMap::new(), missing: Vec::new() };
    for report in runs.iter().map(|run| &run.report) {
        let pairs = pair_devices(&report.devices, &devices);
        for (device, pair) in report.devices.iter().zip(pairs) {
            let mut results = report
                .results
                .iter()
                .filter(|result| result.device == device.id && is_compared(result, questions));
            // A card that the baseline could use, and that is now masked, counts as missing.
            let Some(card) = pair.filter(|&index| device.masked || !devices[index].masked) else {
                if device.is_usable_gpu() || results.next().is_some() {
                    baseline.missing.push(device);
                }
                continue;
            };
            for result in results {
                // Masks renumber a card's main route, but not its other routes.
                let route = if result.route == device.id { result.api() } else { &result.route };
                let key = SeriesKey { card, route, key: &result.key };
                baseline.series.entry(key).or_default().push(Earlier { report, result, device });
            }
        }
    }
    baseline
}

/// Returns whether a baseline's result has a figure of a selected test that runs on one host.
fn is_compared(result: &Measurement, questions: &Questions) -> bool {
    result.figure().is_some()
        && questions.tests.includes(&result.test)
        && participants_of(&result.test).is_none()
}

/// Compares the results `now` with their earlier series. If there are none, that is a failure.
fn compare(
    card: &CardEvidence<'_>,
    series: &[Earlier<'_>],
    now: &[&Outcome<'_>],
    questions: &Questions,
) -> Vec<Ruling> {
    let first = series[0].result;
    let figures: Vec<f64> = series.iter().filter_map(|earlier| earlier.result.figure()).collect();
    let expected = Some(median(&figures));
    if now.is_empty() {
        let reason = format!("the report lacks this result over {}", first.api());
        let verdict = Verdict::on_test(card.latest(), RULE, &first.key).failed(reason);
        return vec![Ok(Verdict { unit: Some(first.unit.clone()), expected, ..verdict })];
    }
    let mut rulings = Vec::new();
    // Results of one method share one summary of the past, which matters when a host has many runs.
    let methods = grouped(now, |outcome| {
        let result = outcome.result;
        // A single result is a group by itself, so its parameters need not be formatted.
        let params = if now.len() > 1 { Some(format!("{:?}", result.params)) } else { None };
        (result.method.revision, &result.unit, params)
    });
    for (_, alike) in methods {
        let past = comparable_past(series, alike[0]);
        for outcome in alike {
            let verdict = Verdict { expected, ..Verdict::on_outcome(outcome, RULE) };
            rulings.push(rule_on(verdict, outcome, &past, questions));
        }
    }
    rulings
}

/// The earlier figures that were measured on the same hardware and by the same method.
struct ComparablePast<'a> {
    results: Vec<(&'a Report, &'a Measurement)>,
    /// The summary of `results`, if there are any.
    past: Option<Past>,
    /// The reason why some or all of the figures were left out.
    difference: Option<String>,
    /// Whether at least half of the earlier copies on this model went directly between two cards.
    was_direct: bool,
}

fn comparable_past<'a>(series: &[Earlier<'a>], now: &Outcome<'_>) -> ComparablePast<'a> {
    let same_model = series.iter().filter(|earlier| earlier.device.name == now.device.name);
    let direct_count = same_model.clone().filter(|earlier| earlier.result.flag("direct")).count();
    let mut comparable = Vec::new();
    let mut difference = None;
    for Earlier { report, result, device } in series {
        let reason = hardware_difference(device, now.device)
            .or_else(|| method_difference(result, now.result));
        if reason.is_none() {
            comparable.push((*report, *result));
        } else if difference.is_none() {
            difference = reason;
        }
    }
    let results: Vec<&Measurement> = comparable.iter().map(|(_, result)| *result).collect();
    ComparablePast {
        past: if results.is_empty() { None } else { Some(Past::of(&results)) },
        results: comparable,
        difference,
        was_direct: direct_count > 0 && 2 * direct_count >= same_model.count(),
    }
}

fn rule_on(
    verdict: Verdict,
    now: &Outcome<'_>,
    earlier: &ComparablePast<'_>,
    questions: &Questions,
) -> Ruling {
    let result = now.result;
    if result.figure().is_none() {
        let is_blameless =
            result.blame() == Some(Blame::Software) || kernel_in_doubt(result).is_some();
        let status = if is_blameless { verdict.status } else { VerdictStatus::Fail };
        return Ok(Verdict { status, ..verdict });
    }
    if earlier.was_direct && !result.flag("direct") {
        return Ok(verdict.staged("in the baseline it is direct"));
    }
    let Some(past) = &earlier.past else {
        return Ok(verdict.inconclusive(earlier.difference.clone().unwrap_or_default()));
    };
    let Some(change) = past.compare(result) else {
        return Ok(verdict.inconclusive(why_no_direction(&result.unit)));
    };
    let Some(direction) = Direction::of(&result.unit) else {
        return Ok(verdict.inconclusive(why_no_direction(&result.unit)));
    };
    // Any ruling but a pass gives a reason of its own.
    let reason =
        earlier.difference.as_ref().map(|why| format!("some runs were left out because of {why}"));
    let verdict = Verdict { reason, ..verdict };
    if questions.has_auto_tolerance {
        return auto::rule_on(verdict, now, &earlier.results, direction);
    }
    let tolerance = questions.tolerance.unwrap_or_else(|| tolerance_of(result, &now.saved.report));
    let verdict = change.fill(verdict, tolerance);
    if !change.is_worse_by(tolerance) {
        Ok(verdict.passed())
    } else if change.exceeds_noise {
        Ok(verdict.too_slow("worse than the tolerance and the noise allow"))
    } else {
        Ok(verdict.inconclusive("worse than the tolerance, but too noisy to tell"))
    }
}
