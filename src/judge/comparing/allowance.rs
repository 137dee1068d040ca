//! How far a result may fall, by what its machine does by itself. Distances are between logarithms.

use super::noise::{Direction, usual_tolerance};
use crate::report::Verdict;

/// A run that is this many standard deviations beyond its allowance is all but sure to fail.
const SIGMAS_TO_BE_SURE: f64 = 2.0;

/// A gate that must allow a larger loss than this is no gate, unless the test's own tolerance is wider.
const MAX_TOLERANCE: f64 = 0.25;

/// What a result does by itself.
#[derive(Clone, Copy)]
pub(super) struct Scatter {
    /// The standard deviation of one figure.
    pub sigma: f64,
    /// How far it may fall without a cause.
    pub noise: f64,
}

/// The loss that a result is allowed, and the noise behind that.
pub(super) struct Allowance {
    direction: Direction,
    scatter: Scatter,
    /// This is allowed even to a result without any noise.
    least: f64,
    pub is_too_unsteady: bool,
}

impl Allowance {
    /// Without a `tolerance` from the user, a GPU gets half of the test's own, since its noise is
    /// now known. Other devices get all of it: their neighbours may not have shown themselves yet.
    pub fn new(
        test: &str,
        is_on_gpu: bool,
        direction: Direction,
        scatter: Scatter,
        tolerance: Option<f64>,
    ) -> Self {
        let own = usual_tolerance(test, is_on_gpu);
        let least = tolerance.unwrap_or(if is_on_gpu { own / 2.0 } else { own });
        Self {
            direction,
            scatter,
            least: direction.distance_of(least),
            is_too_unsteady: direction.loss_at(scatter.noise) > MAX_TOLERANCE.max(own).max(least),
        }
    }

    /// Adds the error of the figure that is judged. A noisy run gains at most a quarter more.
    pub fn with_error(self, error: f64) -> Self {
        Self { least: self.least + error.min(self.least / 4.0), ..self }
    }

    pub fn distance(&self) -> f64 {
        self.least.max(self.scatter.noise)
    }

    /// The smallest loss that would be seen.
    fn detectable_loss(&self) -> f64 {
        self.direction.loss_at(self.distance() + SIGMAS_TO_BE_SURE * self.scatter.sigma)
    }

    /// Puts its figures into a verdict.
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
