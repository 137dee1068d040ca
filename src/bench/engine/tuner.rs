//! Picks the fastest variant on this very device, within a share of the time.
//!
//! Variants run in turn, round after round, so that drift and bursts of noise hit them alike.
//! One is dropped only when even its best round is clearly behind the leader's usual one.

use super::rules::Rules;
use super::sampler::{Runner, Samples};
use super::trial::Trial;
use crate::error::{Error, Result};
use crate::statistics::{median, median_error, spread};

const SHARE_OF_BUDGET: f64 = 0.5;
const MAX_ROUNDS: usize = 15;

/// Tuning ends when the scores are known to within this share, since a further round could gain no
/// more.
const KNOWN_WITHIN: f64 = 0.001;

/// Rehearses, warms up, tunes, and then samples afresh: the rounds that chose the winner
/// are biased upward, and are thrown away.
pub(crate) fn measure(
    trial: &mut dyn Trial,
    rules: &Rules,
    beat: &dyn Fn(),
    under_load: &mut dyn FnMut(),
) -> Result<Samples> {
    let mut runner = Runner::new(trial, beat);
    if runner.variants() == 0 {
        return Err(Error::unsupported("no variant of this kernel fits the device's limits"));
    }
    for variant in 0..runner.variants() {
        runner.rehearse(variant)?;
    }
    runner.warm_up(rules.warm_up)?;
    let winner = tune(&mut runner, rules)?;
    runner.sample(winner, rules, under_load)
}

/// A variant that may still win, with its rate in each round.
struct Contender {
    variant: usize,
    rates: Vec<f64>,
}

impl Contender {
    /// Returns the median rate, or the best of fewer than three, since noise mostly slows a run
    /// down.
    fn score(&self) -> f64 {
        if self.rates.len() < 3 { self.best() } else { median(&self.rates) }
    }

    fn best(&self) -> f64 {
        self.rates.iter().copied().fold(0.0, f64::max)
    }
}

/// Returns the index of the fastest variant.
fn tune(runner: &mut Runner<'_>, rules: &Rules) -> Result<usize> {
    let budget = rules.budget * SHARE_OF_BUDGET;
    let mut contenders: Vec<_> =
        (0..runner.variants()).map(|variant| Contender { variant, rates: Vec::new() }).collect();
    let seconds = (budget / (8 * contenders.len()) as f64).clamp(0.001, 0.02);
    for round in 1..=MAX_ROUNDS {
        if contenders.len() == 1 {
            break;
        }
        // The first rounds only sort out those that are far behind.
        let seconds =
            if round <= 2 { seconds.min(rules.min_sample_seconds / 2.0) } else { seconds };
        for contender in &mut contenders {
            contender.rates.push(runner.batch(contender.variant, seconds)?.rate());
        }
        contenders.sort_by(|a, b| b.score().total_cmp(&a.score()));
        let spreads: Vec<f64> =
            contenders.iter().map(|contender| spread(&contender.rates)).collect();
        let scatter = median(&spreads);
        let margin = match round {
            // One burst of noise can cost a single round a third.
            1 => 0.4,
            2 => (10.0 * scatter).clamp(0.005, 0.1),
            // The leader's own scatter says how far behind is clearly behind.
            _ => (2.0 * spread(&contenders[0].rates)).min(0.1),
        };
        let cutoff = contenders[0].score() * (1.0 - margin);
        contenders.retain(|contender| contender.best() >= cutoff);
        if runner.spent >= budget || (round > 1 && median_error(scatter, round) < KNOWN_WITHIN) {
            // A single round never decides between close variants.
            contenders.truncate(if round == 1 { 3 } else { 1 });
        }
    }
    Ok(contenders[0].variant)
}
