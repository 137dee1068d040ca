//! A host's evidence against earlier runs.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::auto::{self, Ruling};
use super::earlier_runs::{EarlierRuns, prefer};
use super::noise::{Direction, Past, tolerance_of};
use super::pairing::{hardware_difference, method_difference, pair_devices};
use crate::bench::participants_of;
use crate::device::{DeviceInfo, DeviceKind};
use crate::judge::answers::Answers;
use crate::judge::evidence::{Card, Host, Outcome};
use crate::judge::health::losses_since;
use crate::judge::questions::Questions;
use crate::judge::run::{kernel_in_doubt, shortfall};
use crate::judge::verdict::{INVENTORY, RUN};
use crate::report::{Blame, Measurement, Report, Saved, Status, Verdict, VerdictStatus};
use crate::statistics::{grouped, median};

const RULE: &str = "baseline";

/// A figure of a baseline, with its device there.
struct Earlier<'a> {
    report: &'a Report,
    result: &'a Measurement,
    device: &'a DeviceInfo,
}

/// The earlier figures, by the place of the card that they are paired with, their route and key.
type Series<'a> = IndexMap<(usize, &'a str, &'a str), Vec<Earlier<'a>>>;

pub(in crate::judge) fn judge_by_baselines(
    hosts: &[Host<'_>],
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

/// Why a run cannot vouch for all that it was asked to measure.
fn flaw(run: &Saved, questions: &Questions) -> Option<String> {
    let mut asked =
        run.report.results.iter().filter(|result| questions.tests.includes(&result.test));
    let failed = asked.find(|result| result.status == Status::Failed);
    shortfall(&run.report).or(failed.map(|result| format!("its {} failed", result.key)))
}

fn judge(host: &Host<'_>, all_runs: &[&Saved], questions: &Questions, answers: &mut Answers) {
    let mut runs = all_runs.to_vec();
    prefer(&mut runs, |run| flaw(run, questions).is_none());
    if questions.has_auto_tolerance {
        runs.sort_by_key(|run| &run.report.created);
        // A file that was named twice has no more rounds for that.
        runs.dedup_by(|a, b| a.report == b.report);
    }
    let cards: Vec<&Card<'_>> = host.cards.iter().filter(|card| card.is_present()).collect();
    let (series, missing) = pair_results(&cards, &runs, questions);
    let before = answers.verdicts.len();
    for (_, devices) in grouped(missing, |device| (&device.id, &device.uuid)) {
        let name = devices[0].name.as_deref().unwrap_or("this device");
        let reason = format!("the baseline has {name}, and the report lacks it");
        answers.add(Verdict::on(host.latest(), RULE, INVENTORY).about(devices[0]).failed(reason));
    }
    let by_key: Vec<IndexMap<_, _>> = cards
        .iter()
        .map(|card| grouped(&card.outcomes, |o| &*o.result.key).into_iter().collect())
        .collect();
    let mut is_gated = vec![false; cards.len()];
    for (&(place, route, key), earlier) in &series {
        let mut now = by_key[place].get(key).cloned().unwrap_or_default();
        now.retain(|outcome| outcome.result.api() == earlier[0].result.api());
        // Two drivers of one API can reach one card.
        if now.iter().any(|outcome| outcome.result.route == route) {
            now.retain(|outcome| outcome.result.route == route);
        }
        for ruling in compare(cards[place], earlier, &now, questions) {
            is_gated[place] |= ruling.is_ok();
            match ruling {
                Ok(verdict) => answers.add(verdict),
                Err(why) => answers.not_checked(host.name, Some(cards[place].info()), key, &why),
            }
        }
    }
    let paired: HashSet<(usize, &str)> =
        series.keys().map(|&(place, _, key)| (place, key)).collect();
    for (place, card) in cards.iter().enumerate() {
        let figures = card.outcomes.iter().filter(|outcome| outcome.result.figure().is_some());
        let (old, new): (Vec<_>, Vec<&Outcome<'_>>) =
            figures.partition(|outcome| paired.contains(&(place, &*outcome.result.key)));
        let has_past = !old.is_empty() || paired.iter().any(|(other, _)| *other == place);
        if !has_past && !new.is_empty() && card.info().kind == DeviceKind::Gpu {
            let reason = "the baseline has no figure for this card";
            answers.add(Verdict::on_card(card.latest(), RULE, RUN).inconclusive(reason));
        }
        let is_needed = card.info().kind == DeviceKind::Gpu || !is_gated.contains(&true);
        if has_past && !is_gated[place] && is_needed {
            let verdict = Verdict::on_card(card.latest(), RULE, RUN)
                .inconclusive("none of its results is steady enough in the baseline to be gated");
            answers.add(verdict.with_remedy("save a longer baseline, or one at a quieter time"));
        }
        for outcome in new {
            let reason = "the baseline has no figure for it";
            answers.not_checked(host.name, Some(outcome.device), &outcome.result.test, reason);
        }
    }
    if answers.verdicts.len() == before {
        answers
            .add(Verdict::on(host.latest(), RULE, RUN).inconclusive("the baseline has no figure"));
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

/// Each figure of the runs under the card that continues it, and the devices that the host lacks.
fn pair_results<'a>(
    cards: &[&Card<'_>],
    runs: &[&'a Saved],
    questions: &Questions,
) -> (Series<'a>, Vec<&'a DeviceInfo>) {
    let devices: Vec<&DeviceInfo> = cards.iter().map(|card| card.info()).collect();
    let mut series = Series::new();
    let mut missing = Vec::new();
    for run in runs.iter().map(|run| &run.report) {
        for (device, pair) in run.devices.iter().zip(pair_devices(&run.devices, &devices)) {
            let own =
                run.results.iter().filter(|old| old.device == device.id && old.figure().is_some());
            let mut figures = own
                .filter(|old| {
                    questions.tests.includes(&old.test) && participants_of(&old.test).is_none()
                })
                .peekable();
            match pair.filter(|place| device.masked || !devices[*place].masked) {
                Some(place) => {
                    for result in figures {
                        // A card's own route is renumbered by masks, and its other routes are not.
                        let route =
                            if result.route == device.id { result.api() } else { &result.route };
                        let earlier = series.entry((place, route, &result.key)).or_default();
                        earlier.push(Earlier { report: run, result, device });
                    }
                }
                None if device.is_usable_gpu() || figures.peek().is_some() => missing.push(device),
                None => {}
            }
        }
    }
    (series, missing)
}

fn compare(
    card: &Card<'_>,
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
    let mut verdicts = Vec::new();
    // Many runs of one host share one look at the past.
    let methods = grouped(now, |outcome| {
        let result = outcome.result;
        (
            result.method.revision,
            &result.unit,
            (now.len() > 1).then(|| format!("{:?}", result.params)),
        )
    });
    for (_, alike) in methods {
        let past = comparable_past(series, alike[0]);
        for outcome in alike {
            let verdict = Verdict { expected, ..Verdict::on_outcome(outcome, RULE) };
            verdicts.push(rule_on(verdict, outcome, &past, questions));
        }
    }
    verdicts
}

/// What the earlier figures of the same hardware and method come to.
struct ComparablePast<'a> {
    results: Vec<(&'a Report, &'a Measurement)>,
    past: Option<Past>,
    /// Why some or all of the figures were left out.
    difference: Option<String>,
    was_direct: bool,
}

fn comparable_past<'a>(series: &[Earlier<'a>], now: &Outcome<'_>) -> ComparablePast<'a> {
    let same_model = series.iter().filter(|earlier| earlier.device.name == now.device.name);
    let direct = same_model.clone().filter(|earlier| earlier.result.flag("direct")).count();
    let mut comparable = Vec::new();
    let mut difference = None;
    for Earlier { report, result, device } in series {
        match hardware_difference(device, now.device)
            .or_else(|| method_difference(result, now.result))
        {
            Some(why) => difference = difference.or(Some(why)),
            None => comparable.push((*report, *result)),
        }
    }
    let results: Vec<&Measurement> = comparable.iter().map(|(_, result)| *result).collect();
    ComparablePast {
        past: (!results.is_empty()).then(|| Past::of(&results)),
        results: comparable,
        difference,
        was_direct: direct > 0 && 2 * direct >= same_model.count(),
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
    let Some((change, direction)) = past.place(result).zip(Direction::of(&result.unit)) else {
        let reason = format!("which way is better for {} is unknown", result.unit);
        return Ok(verdict.inconclusive(reason));
    };
    // Any ruling but a pass gives a reason of its own.
    let reason =
        earlier.difference.as_ref().map(|why| format!("some runs were left out, for {why}"));
    let verdict = Verdict { reason, ..verdict };
    if questions.has_auto_tolerance {
        return auto::rule_on(verdict, now, &earlier.results, direction);
    }
    let tolerance = questions.tolerance.unwrap_or_else(|| tolerance_of(result, &now.saved.report));
    let verdict = change.fill(verdict, tolerance);
    Ok(if !change.is_worse_by(tolerance) {
        verdict.passed()
    } else if change.exceeds_noise {
        verdict.too_slow("worse than the tolerance and the noise allow")
    } else {
        verdict.inconclusive("worse than the tolerance, but too noisy to tell")
    })
}
