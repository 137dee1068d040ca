//! Implements `--tolerance auto`, which compares one result with the rounds of its baseline by the
//! Hampel identifier.
//!
//! A spell is a few rounds in a row. A neighbour is another program that shares the machine.

use std::time::Duration;

use super::allowance::{Allowance, Scatter};
use super::noise::{Direction, MAX_INDEPENDENT_SAMPLES, improvement};
use crate::device::DeviceKind;
use crate::judge::evidence::Outcome;
use crate::report::{Measurement, Report, Round, Verdict};
use crate::statistics::{MAD_TO_SIGMA, median, median_error, percentile};

/// A baseline needs this many rounds to show a machine's noise.
const MIN_ROUNDS: usize = 5;

/// The threshold of the Hampel identifier, in standard deviations.
const SIGMAS: f64 = 3.0;

/// A run of more rounds than this is compared with spells of this many.
const MAX_ROUNDS_PER_SPELL: usize = 3;

/// This percentile of the baseline's spells is what the machine does when it is left alone.
const UNDISTURBED_PERCENTILE: usize = 90;

/// The percentage of the baseline's own spells that must pass.
const PERCENT_OF_SPELLS: usize = 95;
/// The allowance is at least this many times the loss of the slowest spell that must pass.
const ROOM_BEYOND_SPELLS: f64 = 1.25;

/// Samples that spread by more than this show that there is a neighbour.
const MAX_SPREAD_ALONE: f64 = 0.005;
/// A neighbour can halve the bandwidth of memory or a disk for minutes. Only a baseline of this
/// length has seen what it does.
const MIN_TIME_BESIDE_NEIGHBOURS: Duration = Duration::from_mins(10);

/// An unsteady result that falls by this many times its allowance is inconclusive, and not merely
/// left unchecked.
const FAR_BEYOND: f64 = 3.0;

/// A verdict, or the reason why the result is not checked.
pub(super) type Ruling = Result<Verdict, String>;

/// A round that has a figure.
struct RoundLevel {
    level: f64,
    spread: f64,
    is_busy: bool,
    /// The time of the round, in seconds since 1970.
    seconds: Option<f64>,
}

/// Returns the rounds of a result that have a figure. A result that was not repeated is one round.
fn levels_of_rounds(
    report: &Report,
    result: &Measurement,
    direction: Direction,
) -> Vec<RoundLevel> {
    let mut rounds = result.rounds.clone();
    if rounds.iter().all(|round| round.figure().is_none()) {
        let busy = result.warning("busy").is_some();
        rounds.push(Round { value: result.value, spread: result.spread, busy, ..Round::default() });
    }
    let created = humantime::parse_rfc3339_weak(&report.created).ok();
    let start = created.and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    let mut all = Vec::new();
    for round in rounds {
        let Some(figure) = round.figure() else { continue };
        all.push(RoundLevel {
            level: direction.level_of(figure),
            spread: round.spread.unwrap_or_default().max(0.0),
            is_busy: round.busy,
            seconds: start.map(|start| start.as_secs_f64() + round.seconds),
        });
    }
    all
}

/// Returns the best level in each spell of this many rounds.
fn best_of_spells(levels: &[f64], rounds: usize) -> Vec<f64> {
    levels.windows(rounds).map(|spell| spell.iter().copied().fold(f64::MIN, f64::max)).collect()
}

/// Returns the level that the machine reaches undisturbed, and how far below it a run may fall by
/// chance.
///
/// A run is judged by its best round, so the baseline is cut into spells that are judged alike.
fn expectation(levels: &[f64], rounds_of_run: usize) -> (f64, Scatter) {
    let rounds = rounds_of_run.min(MAX_ROUNDS_PER_SPELL).min(levels.len() / 4).max(1);
    let spells = best_of_spells(levels, rounds);
    let middle = median(&spells);
    let deviations: Vec<f64> = spells.iter().map(|level| (level - middle).abs()).collect();
    let sigma = MAD_TO_SIGMA * median(&deviations);
    // The scatter of few rounds is itself uncertain.
    let sigmas = SIGMAS * (1.0 + 4.0 / levels.len() as f64);
    // The median deviation ignores slow spells that make up under half of the baseline, but they
    // will come again. A single slow round does not count as a spell.
    let losses: Vec<f64> =
        best_of_spells(levels, rounds.max(2)).iter().map(|level| middle - level).collect();
    let slow_spell = percentile(&losses, PERCENT_OF_SPELLS).unwrap_or_default();
    let below_middle = (sigmas * sigma).max(ROOM_BEYOND_SPELLS * slow_spell);
    // The baseline may have been disturbed for most of its time, so a high percentile is used. It
    // is capped, so that one freak round cannot raise the expectation.
    let undisturbed =
        percentile(&spells, UNDISTURBED_PERCENTILE).unwrap_or(middle).min(middle + sigmas * sigma);
    (undisturbed, Scatter { sigma, noise: undisturbed - middle + below_middle })
}

/// Returns whether the baseline shows a neighbour, but is too short to show how much it can cost.
fn may_hide_a_neighbour(past: &[RoundLevel], now: &Outcome<'_>) -> bool {
    let spreads: Vec<f64> = past.iter().map(|round| round.spread).collect();
    let times = past.iter().filter_map(|round| round.seconds);
    let start = times.clone().fold(f64::MAX, f64::min);
    let end = times.fold(f64::MIN, f64::max);
    now.device.kind != DeviceKind::Gpu
        && now.result.unit == "B/s"
        && median(&spreads) > MAX_SPREAD_ALONE
        && end - start < MIN_TIME_BESIDE_NEIGHBOURS.as_secs_f64()
}

/// Rules on a result by the rounds of the `earlier` results, which have the oldest first. All of
/// these results must have a figure.
pub(super) fn rule_on(
    verdict: Verdict,
    now: &Outcome<'_>,
    earlier: &[(&Report, &Measurement)],
    direction: Direction,
) -> Ruling {
    let mut past = Vec::new();
    for (report, result) in earlier {
        past.extend(levels_of_rounds(report, result, direction));
    }
    if past.len() < MIN_ROUNDS {
        let reason = format!(
            "the baseline is too short: --tolerance auto needs {MIN_ROUNDS} rounds, and it has {}",
            past.len()
        );
        return Ok(verdict.inconclusive(reason).with_remedy("save it with 'bench --repeat 20'"));
    }
    past.retain(|round| !round.is_busy);
    if past.len() < MIN_ROUNDS {
        return Err("the device was busy in too many rounds of the baseline".to_owned());
    }
    rule_by_rounds(verdict, now, &past, direction)
}

fn rule_by_rounds(
    verdict: Verdict,
    now: &Outcome<'_>,
    past: &[RoundLevel],
    direction: Direction,
) -> Ruling {
    let rounds = levels_of_rounds(&now.saved.report, now.result, direction);
    // A neighbour slows some rounds, and a real loss slows all. So the best round decides.
    let Some(best) = rounds.iter().max_by(|a, b| a.level.total_cmp(&b.level)) else {
        return Ok(verdict);
    };
    let levels: Vec<f64> = past.iter().map(|round| round.level).collect();
    let (undisturbed, mut scatter) = expectation(&levels, rounds.len());
    // A distance of ln 2 allows the figure to halve.
    let has_unseen_neighbour =
        may_hide_a_neighbour(past, now) && scatter.noise < std::f64::consts::LN_2;
    if has_unseen_neighbour {
        scatter.noise = std::f64::consts::LN_2;
    }
    let is_on_gpu = now.device.kind == DeviceKind::Gpu;
    let allowance = Allowance::new(&now.result.test, is_on_gpu, direction, scatter, None)
        .with_error(SIGMAS * median_error(best.spread, MAX_INDEPENDENT_SAMPLES));
    let expected = direction.figure_at(undisturbed);
    let margin =
        verdict.observed.and_then(|observed| improvement(observed, expected, &now.result.unit));
    let verdict = allowance.fill(Verdict { expected: Some(expected), margin, ..verdict });
    let loss = undisturbed - best.level;
    if !allowance.is_too_unsteady {
        if loss > allowance.distance() {
            return Ok(verdict.too_slow("worse in every round than the baseline's noise allows"));
        }
        return Ok(verdict.passed());
    }
    if loss > FAR_BEYOND * allowance.distance() {
        return Ok(verdict.inconclusive("it is unsteady, but far worse than in the baseline"));
    }
    let mut reason = allowance.why_not_checked();
    if has_unseen_neighbour {
        reason += "; neighbours may halve it, and the baseline spans under ten minutes";
    }
    Err(reason)
}
