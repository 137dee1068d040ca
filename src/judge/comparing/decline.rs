//! Whether a series of figures has fallen and stayed down, and since when.
//!
//! The figures are logarithms, signed so that higher is better. Medians decide whether they have
//! fallen, and least squares only tell the shape and the date. The time is linear in their number.

use super::allowance::Scatter;
use crate::statistics::{MAD_TO_SIGMA, median};

/// A change has lasted when so many runs in a row show it.
pub(super) const LASTING_RUNS: usize = 3;

/// A level to fall from, and one to fall to.
pub(super) const MIN_RUNS: usize = 2 * LASTING_RUNS;

/// A level is the median of a quarter of the runs, and of no more than this.
const MAX_RUNS_OF_A_LEVEL: usize = 15;

/// Each of the last runs must be this many standard deviations low.
const SIGMAS: f64 = 2.5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    Step,
    Drift,
}

pub(super) struct Levels {
    /// The best level that the series held before its last runs.
    pub best: f64,
    /// The place of the first run of that level.
    best_from: usize,
    /// The median of its last runs.
    pub now: f64,
    /// How far all of its last runs are below the best level.
    pub lasting_loss: f64,
    pub scatter: Scatter,
}

impl Levels {
    /// It is `None` for a series that is too short.
    pub fn of(figures: &[f64]) -> Option<Self> {
        if figures.len() < MIN_RUNS {
            return None;
        }
        let (earlier, last) = figures.split_at(figures.len() - LASTING_RUNS);
        let width = (figures.len() / 4).clamp(LASTING_RUNS, MAX_RUNS_OF_A_LEVEL);
        let long = earlier.windows(width).map(median).enumerate();
        // A level that lasted only briefly counts by its worst run.
        let brief = earlier.windows(LASTING_RUNS).map(lowest).enumerate();
        let (best_from, best) = long.chain(brief).rev().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let sigma = sigma_of(figures);
        // The noise of a short series is itself uncertain, and in a long one chance lifts the best level.
        let runs = figures.len() as f64;
        let sigmas = (SIGMAS * (1.0 + 2.0 / runs)).max((1.7 * runs.ln()).sqrt());
        Some(Self {
            best,
            best_from,
            now: median(last),
            lasting_loss: best - last.iter().copied().fold(f64::MIN, f64::max),
            scatter: Scatter { sigma, noise: sigmas * sigma },
        })
    }

    /// Whichever of a step and a ramp fits the fall better, and the place of its first run.
    pub fn shape_of_fall(&self, figures: &[f64]) -> (Shape, usize) {
        let values = without_spikes(&figures[self.best_from..]);
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let mut best = (f64::MIN, Shape::Step, values.len() - 1);
        // These are the sums of the values, times a step and times a ramp that start at `first`.
        let mut by_step = 0.0;
        let mut by_ramp = 0.0;
        for first in (1..values.len()).rev() {
            by_step += values[first] - mean;
            by_ramp += by_step;
            let length = (values.len() - first) as f64;
            let ramp_sum = length * (length + 1.0) / 2.0;
            let ramp_squares = ramp_sum * (2.0 * length + 1.0) / 3.0;
            for (shape, product, variance) in [
                (Shape::Step, by_step, length - length * length / count),
                (Shape::Drift, by_ramp, ramp_squares - ramp_sum * ramp_sum / count),
            ] {
                let fit = -product / variance.sqrt();
                if fit > best.0 {
                    best = (fit, shape, first);
                }
            }
        }
        (best.1, self.best_from + best.2)
    }
}

fn lowest(figures: &[f64]) -> f64 {
    figures.iter().copied().fold(f64::MAX, f64::min)
}

/// The median absolute deviation of the differences between neighbours. Neither a step nor a
/// steady drift moves it.
fn sigma_of(figures: &[f64]) -> f64 {
    let differences: Vec<f64> = figures.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let slope = median(&differences);
    let deviations: Vec<f64> = differences.iter().map(|one| (one - slope).abs()).collect();
    MAD_TO_SIGMA * median(&deviations) / std::f64::consts::SQRT_2
}

/// A running median of three, which leaves steps and ramps as they are.
fn without_spikes(figures: &[f64]) -> Vec<f64> {
    let mut smooth = figures.to_vec();
    for (nth, three) in figures.windows(3).enumerate() {
        smooth[nth + 1] = median(three);
    }
    smooth
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Random;

    /// The H100's noisiest results move by a tenth, which is beyond what their tolerance covers.
    #[test]
    fn in_a_year_of_noise_chance_seldom_looks_like_a_fall() {
        let mut random = Random(0);
        let mut falls = 0;
        for _ in 0..1000 {
            let figures: Vec<f64> = (0..365).map(|_| random.normal()).collect();
            let levels = Levels::of(&figures).unwrap();
            falls += usize::from(levels.lasting_loss > levels.scatter.noise);
        }
        assert!(falls <= 1, "{falls} of 1000");
    }
}
