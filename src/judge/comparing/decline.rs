//! Finds whether a series of figures has fallen and stayed down, and since when.
//!
//! The figures are logarithms, signed so that higher is better. Medians decide whether they have
//! fallen. Least squares only find the shape and the date of the fall. The time that this takes is
//! linear in the number of figures.

use super::allowance::Scatter;
use crate::statistics::{MAD_TO_SIGMA, median};

/// A change has lasted when this many runs in a row show it.
pub(super) const LASTING_RUNS: usize = 3;

/// A trend needs enough runs for a level to fall from and a level to fall to.
pub(super) const MIN_RUNS: usize = 2 * LASTING_RUNS;

/// A level is the median of a quarter of the runs, but of no more runs than this.
const MAX_RUNS_PER_LEVEL: usize = 15;

/// Each of the last runs must be this many standard deviations low.
const SIGMAS: f64 = 2.5;

/// Whether a series fell at once or gradually.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum FallShape {
    Step,
    Drift,
}

/// The best level and the current level of a series.
pub(super) struct Levels {
    /// The best level that the series held before its last runs.
    pub best: f64,
    /// The index of the first run of the best level.
    best_start: usize,
    /// The median of the last runs.
    pub now: f64,
    /// The distance from the best level down to the best of the last runs.
    pub lasting_loss: f64,
    pub scatter: Scatter,
}

/// The shape and the start of a fall.
pub(super) struct Fall {
    pub shape: FallShape,
    /// The index of the first run that was worse.
    pub first_run: usize,
}

impl Levels {
    /// Finds the levels of a series. Returns `None` if the series is too short.
    pub fn of(figures: &[f64]) -> Option<Self> {
        if figures.len() < MIN_RUNS {
            return None;
        }
        let (earlier, last) = figures.split_at(figures.len() - LASTING_RUNS);
        let width = (figures.len() / 4).clamp(LASTING_RUNS, MAX_RUNS_PER_LEVEL);
        let long = earlier.windows(width).map(median).enumerate();
        // A level that lasted only briefly counts by its worst run.
        let brief = earlier.windows(LASTING_RUNS).map(lowest).enumerate();
        // The order is reversed so that the first of several equal levels wins.
        let (best_start, best) = long.chain(brief).rev().max_by(|(_, a), (_, b)| a.total_cmp(b))?;
        let sigma = sigma_of(figures);
        // The noise of a short series is itself uncertain, and in a long one chance lifts the best
        // level.
        let runs = figures.len() as f64;
        let sigmas = (SIGMAS * (1.0 + 2.0 / runs)).max((1.7 * runs.ln()).sqrt());
        Some(Self {
            best,
            best_start,
            now: median(last),
            lasting_loss: best - last.iter().copied().fold(f64::MIN, f64::max),
            scatter: Scatter { sigma, noise: sigmas * sigma },
        })
    }

    /// Fits a step and a ramp to the fall, and returns the one that fits better.
    pub fn shape_of_fall(&self, figures: &[f64]) -> Fall {
        let values = without_spikes(&figures[self.best_start..]);
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let mut best_fit = f64::MIN;
        let mut fall = Fall { shape: FallShape::Step, first_run: figures.len() - 1 };
        // These are the dot products of the centred values with a step, and with a ramp, that start
        // at `first`.
        let mut by_step = 0.0;
        let mut by_ramp = 0.0;
        for first in (1..values.len()).rev() {
            by_step += values[first] - mean;
            by_ramp += by_step;
            let length = (values.len() - first) as f64;
            let ramp_sum = length * (length + 1.0) / 2.0;
            let ramp_squares = ramp_sum * (2.0 * length + 1.0) / 3.0;
            for (shape, product, variance) in [
                (FallShape::Step, by_step, length - length * length / count),
                (FallShape::Drift, by_ramp, ramp_squares - ramp_sum * ramp_sum / count),
            ] {
                let fit = -product / variance.sqrt();
                if fit > best_fit {
                    best_fit = fit;
                    fall = Fall { shape, first_run: self.best_start + first };
                }
            }
        }
        fall
    }
}

fn lowest(figures: &[f64]) -> f64 {
    figures.iter().copied().fold(f64::MAX, f64::min)
}

/// Estimates the standard deviation from the median absolute deviation of the differences between
/// consecutive figures. Neither a step nor a steady drift changes that.
fn sigma_of(figures: &[f64]) -> f64 {
    let differences: Vec<f64> = figures.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let slope = median(&differences);
    let deviations: Vec<f64> =
        differences.iter().map(|difference| (difference - slope).abs()).collect();
    MAD_TO_SIGMA * median(&deviations) / std::f64::consts::SQRT_2
}

/// Applies a running median of three, which removes spikes and leaves steps and ramps as they are.
fn without_spikes(figures: &[f64]) -> Vec<f64> {
    let mut smooth = figures.to_vec();
    for (index, three) in figures.windows(3).enumerate() {
        smooth[index + 1] = median(three);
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
