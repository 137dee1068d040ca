//! `--tolerance auto`: one result against the rounds of its baseline, by the Hampel identifier.

use std::time::Duration;

use super::allowance::{Allowance, Scatter};
use super::noise::{Direction, MAX_INDEPENDENT_SAMPLES, improvement};
use crate::device::DeviceKind;
use crate::judge::evidence::Outcome;
use crate::report::{Measurement, Report, Round, Verdict};
use crate::statistics::{MAD_TO_SIGMA, median, median_error, percentile};

/// Fewer rounds than this show nothing of a machine's noise.
const MIN_ROUNDS: usize = 5;

/// This is the threshold of the Hampel identifier, in standard deviations.
const SIGMAS: f64 = 3.0;

/// A run of more rounds than this is compared with spells of this many.
const MAX_ROUNDS_OF_A_SPELL: usize = 3;

/// This percentile of the baseline's spells is what the machine does when it is left alone.
const PERCENTILE_ALONE: usize = 90;

/// So many percent of the baseline's own spells must pass, with a quarter to spare.
const PERCENT_OF_SPELLS: usize = 95;
const ROOM_BEYOND_SPELLS: f64 = 1.25;

/// A neighbour can halve the bandwidth of memory or a disk for minutes. Samples that spread by more
/// than this show that there is one, and only a baseline of this length has seen what it does.
const MAX_SPREAD_ALONE: f64 = 0.005;
const MIN_TIME_BESIDE_NEIGHBOURS: Duration = Duration::from_mins(10);

/// An unsteady result that falls by this many times its allowance is more than unsteady.
const FAR_BEYOND: f64 = 3.0;

/// A verdict, or why the result is not checked.
pub(super) type Ruling = Result<Verdict, String>;

/// A round that has a figure.
struct Observation {
    level: f64,
    spread: f64,
    is_busy: bool,
    /// This counts from 1970.
    seconds: Option<f64>,
}

/// A result that was not repeated is one round.
fn observations(report: &Report, result: &Measurement, direction: Direction) -> Vec<Observation> {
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
        all.push(Observation {
            level: direction.level_of(figure),
            spread: round.spread.unwrap_or_default().max(0.0),
            is_busy: round.busy,
            seconds: start.map(|start| start.as_secs_f64() + round.seconds),
        });
    }
    all
}

/// The best level in each spell of so many rounds in a row.
fn best_of_spells(levels: &[f64], rounds: usize) -> Vec<f64> {
    levels.windows(rounds).map(|spell| spell.iter().copied().fold(f64::MIN, f64::max)).collect()
}

/// What the machine does when it is left alone, and how far below that a run may fall by itself.
///
/// A run is judged by its best round, so the baseline is cut into spells that are judged alike.
fn expectation(levels: &[f64], rounds_of_run: usize) -> (f64, Scatter) {
    let rounds = rounds_of_run.min(MAX_ROUNDS_OF_A_SPELL).min(levels.len() / 4).max(1);
    let spells = best_of_spells(levels, rounds);
    let middle = median(&spells);
    let deviations: Vec<f64> = spells.iter().map(|level| (level - middle).abs()).collect();
    let sigma = MAD_TO_SIGMA * median(&deviations);
    // The scatter of few rounds is itself uncertain.
    let sigmas = SIGMAS * (1.0 + 4.0 / levels.len() as f64);
    // That measure ignores slow spells that are under half of the baseline, and they will come
    // again. One slow round is no spell.
    let losses: Vec<f64> =
        best_of_spells(levels, rounds.max(2)).iter().map(|level| middle - level).collect();
    let slow_spell = percentile(&losses, PERCENT_OF_SPELLS).unwrap_or_default();
    let below_middle = (sigmas * sigma).max(ROOM_BEYOND_SPELLS * slow_spell);
    // The baseline may have been disturbed for most of its time. A freak round raises nothing.
    let alone =
        percentile(&spells, PERCENTILE_ALONE).unwrap_or(middle).min(middle + sigmas * sigma);
    (alone, Scatter { sigma, noise: alone - middle + below_middle })
}

fn may_hide_a_neighbour(past: &[Observation], now: &Outcome<'_>) -> bool {
    let spreads: Vec<f64> = past.iter().map(|one| one.spread).collect();
    let times = past.iter().filter_map(|one| one.seconds);
    let length = times.clone().fold(f64::MIN, f64::max) - times.fold(f64::MAX, f64::min);
    now.device.kind != DeviceKind::Gpu
        && now.result.unit == "B/s"
        && median(&spreads) > MAX_SPREAD_ALONE
        && length < MIN_TIME_BESIDE_NEIGHBOURS.as_secs_f64()
}

/// `earlier` has the oldest first. They and the outcome all have a figure.
pub(super) fn rule_on(
    verdict: Verdict,
    now: &Outcome<'_>,
    earlier: &[(&Report, &Measurement)],
    direction: Direction,
) -> Ruling {
    let mut past = Vec::new();
    for (report, result) in earlier {
        past.extend(observations(report, result, direction));
    }
    if past.len() < MIN_ROUNDS {
        let reason = format!(
            "the baseline is too short: --tolerance auto needs {MIN_ROUNDS} rounds, and it has {}",
            past.len()
        );
        return Ok(verdict.inconclusive(reason).with_remedy("save it with 'bench --repeat 20'"));
    }
    past.retain(|one| !one.is_busy);
    if past.len() < MIN_ROUNDS {
        return Err("the device was busy in too many rounds of the baseline".to_owned());
    }
    rule_by_rounds(verdict, now, &past, direction)
}

fn rule_by_rounds(
    verdict: Verdict,
    now: &Outcome<'_>,
    past: &[Observation],
    direction: Direction,
) -> Ruling {
    let rounds = observations(&now.saved.report, now.result, direction);
    // A neighbour slows some rounds, and a real loss slows all. So the best round decides.
    let Some(best) = rounds.iter().max_by(|a, b| a.level.total_cmp(&b.level)) else {
        return Ok(verdict);
    };
    let levels: Vec<f64> = past.iter().map(|one| one.level).collect();
    let (alone, mut scatter) = expectation(&levels, rounds.len());
    let is_unseen = may_hide_a_neighbour(past, now) && scatter.noise < std::f64::consts::LN_2;
    if is_unseen {
        scatter.noise = std::f64::consts::LN_2;
    }
    let is_on_gpu = now.device.kind == DeviceKind::Gpu;
    let allowance = Allowance::new(&now.result.test, is_on_gpu, direction, scatter, None)
        .with_error(SIGMAS * median_error(best.spread, MAX_INDEPENDENT_SAMPLES));
    let expected = direction.figure_at(alone);
    let margin = verdict.observed.and_then(|own| improvement(own, expected, &now.result.unit));
    let verdict = allowance.fill(Verdict { expected: Some(expected), margin, ..verdict });
    let loss = alone - best.level;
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
    if is_unseen {
        reason += "; neighbours may halve it, and the baseline spans under ten minutes";
    }
    Err(reason)
}
