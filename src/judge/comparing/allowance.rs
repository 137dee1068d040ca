//! Works out how far a result may fall, from how much it varies without a cause. A distance here is
//! a difference between the logarithms of two figures.

use super::noise::{Direction, usual_tolerance};
use crate::report::Verdict;

/// A run that is this many standard deviations beyond its allowance is almost sure to fail.
const SIGMAS_TO_BE_SURE: f64 = 2.0;

/// A result whose noise needs a larger tolerance than this is too unsteady to gate, unless the
/// test's own tolerance is wider.
const MAX_TOLERANCE: f64 = 0.25;

/// How much a result varies from run to run without a cause.
#[derive(Clone, Copy)]
pub(super) struct Scatter {
    /// The standard deviation of one figure.
    pub sigma: f64,
    /// The distance that a figure may fall by chance.
    pub noise: f64,
}

/// The loss that a result is allowed, and the noise behind that.
pub(super) struct Allowance {
    direction: Direction,
    scatter: Scatter,
    /// The distance that is allowed even to a result without any noise.
    min_distance: f64,
    /// Whether the noise is so large that a pass would mean little.
    pub is_too_unsteady: bool,
}

impl Allowance {
    /// Creates the allowance for one result.
    ///
    /// Without a `tolerance` from the user, a GPU gets half of the test's usual tolerance, since
    /// its noise is now known. Other devices get all of it, because the programs that share them
    /// may not have disturbed them yet.
    pub fn new(
        test: &str,
        is_on_gpu: bool,
        direction: Direction,
        scatter: Scatter,
        tolerance: Option<f64>,
    ) -> Self {
        let usual = usual_tolerance(test, is_on_gpu);
        let min_tolerance = tolerance.unwrap_or(if is_on_gpu { usual / 2.0 } else { usual });
        let max_tolerance = MAX_TOLERANCE.max(usual).max(min_tolerance);
        Self {
            direction,
            scatter,
            min_distance: direction.distance_of(min_tolerance),
            is_too_unsteady: direction.loss_at(scatter.noise) > max_tolerance,
        }
    }

    /// Adds the error of the figure that is judged. A noisy run gains at most a quarter more.
    pub fn with_error(self, error: f64) -> Self {
        Self { min_distance: self.min_distance + error.min(self.min_distance / 4.0), ..self }
    }

    /// Returns the distance that the result may fall.
    pub fn distance(&self) -> f64 {
        self.min_distance.max(self.scatter.noise)
    }

    /// Returns the smallest loss that would almost surely be noticed.
    fn detectable_loss(&self) -> f64 {
        self.direction.loss_at(self.distance() + SIGMAS_TO_BE_SURE * self.scatter.sigma)
    }

    /// Writes the noise, the tolerance and the detectable loss into a verdict.
    pub fn fill(&self, verdict: Verdict) -> Verdict {
        Verdict {
            noise: Some(self.direction.loss_at(self.scatter.noise)),
            tolerance: Some(self.direction.loss_at(self.distance())),
            detectable_loss: Some(self.detectable_loss()),
            ..verdict
        }
    }

    pub fn why_not_checked(&self) -> String {
        let percent = 100.0 * self.detectable_loss();
        format!("it is too unsteady to gate: only a loss of {percent:.0}% would show")
    }
}
