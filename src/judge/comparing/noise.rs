//! Decides whether a difference between figures is more than noise. Noise is judged on logarithms,
//! so that half and double are equally far from no change.

use crate::bench::test_named;
use crate::device::DeviceKind;
use crate::report::{Measurement, Report, Round, Verdict};
use crate::statistics::{MAD_TO_SIGMA, MEDIAN_INEFFICIENCY, median, median_error, spread};

/// The tolerance of a test that this version does not know. The first release allowed this much to
/// every test, so no default is tighter.
pub(crate) const FALLBACK_TOLERANCE: f64 = 0.05;

/// Returns the share by which a result's test usually moves between runs on its kind of device.
pub(crate) fn tolerance_of(result: &Measurement, report: &Report) -> f64 {
    let is_gpu = report.device(&result.device).is_some_and(|device| device.kind == DeviceKind::Gpu);
    usual_tolerance(&result.test, is_gpu)
}

pub(super) fn usual_tolerance(test: &str, is_gpu: bool) -> f64 {
    match test_named(test) {
        Some(test) if is_gpu => test.noise.on_gpu.max(FALLBACK_TOLERANCE),
        Some(test) => test.noise.on_others,
        None => FALLBACK_TOLERANCE,
    }
}

/// Samples that are taken back to back share their noise, so at most this many count as
/// independent.
pub(super) const MAX_INDEPENDENT_SAMPLES: usize = 9;

/// A difference of this many standard deviations is not noise.
const SIGMAS: f64 = 3.0;

/// This keeps rounding from failing a figure that is exactly at the tolerance.
const ROUNDING_SLACK: f64 = 1e-12;

/// The comparison of one figure with what was expected of it.
pub(crate) struct Change {
    pub expected: f64,
    /// The share by which the figure is better than expected. It is negative if the figure is
    /// worse.
    pub margin: f64,
    /// The share by which noise alone could make the figure worse.
    pub noise: f64,
    pub exceeds_noise: bool,
}

fn higher_is_better(unit: &str) -> Option<bool> {
    match unit {
        "B/s" | "op/s" => Some(true),
        "s" => Some(false),
        _ => None,
    }
}

/// Which way is better for a unit. It turns figures into levels: logarithms that are signed so that
/// higher is better.
#[derive(Clone, Copy)]
pub(super) struct Direction {
    sign: f64,
}

impl Direction {
    /// Returns the direction of a unit, or `None` if the unit is unknown.
    pub fn of(unit: &str) -> Option<Self> {
        Some(Self { sign: if higher_is_better(unit)? { 1.0 } else { -1.0 } })
    }

    pub fn level_of(self, figure: f64) -> f64 {
        self.sign * figure.ln()
    }

    pub fn figure_at(self, level: f64) -> f64 {
        (self.sign * level).exp()
    }

    /// Returns how much worse a figure is that lies this distance below another, as a share of that
    /// other.
    pub fn loss_at(self, distance: f64) -> f64 {
        (self.figure_at(-distance) - 1.0).abs().min(f64::MAX)
    }

    /// Returns the distance of a loss, which reverses [`Direction::loss_at`]. A rate cannot lose
    /// more than all of itself.
    pub fn distance_of(self, loss: f64) -> f64 {
        -self.level_of((1.0 - self.sign * loss).max(0.0))
    }
}

/// Returns how much better `observed` is, as a share of `expected`, or `None` for an unknown unit.
pub(crate) fn improvement(observed: f64, expected: f64, unit: &str) -> Option<f64> {
    let gain = if higher_is_better(unit)? { observed - expected } else { expected - observed };
    Some(gain / expected)
}

/// Returns the reason why figures in an unknown unit cannot be compared.
pub(super) fn why_no_direction(unit: &str) -> String {
    format!("which way is better for {unit} is unknown")
}

impl Change {
    fn new(result: &Measurement, expected: f64, log_noise: f64) -> Option<Self> {
        let observed = result.figure()?;
        let is_rate = higher_is_better(&result.unit)?;
        Some(Self {
            expected,
            margin: improvement(observed, expected, &result.unit)?,
            noise: if is_rate { -(-log_noise).exp_m1() } else { log_noise.exp_m1() },
            exceeds_noise: (observed / expected).ln().abs() > log_noise,
        })
    }

    /// Compares a result with earlier runs, which must all have a figure.
    pub fn since(result: &Measurement, earlier: &[&Measurement]) -> Option<Self> {
        Past::of(earlier).compare(result)
    }

    /// Writes the comparison and the tolerance into a verdict.
    pub(super) fn fill(&self, verdict: Verdict, tolerance: f64) -> Verdict {
        Verdict {
            expected: Some(self.expected),
            margin: Some(self.margin),
            noise: Some(self.noise),
            tolerance: Some(tolerance),
            ..verdict
        }
    }

    pub fn is_worse_by(&self, tolerance: f64) -> bool {
        -self.margin > tolerance + ROUNDING_SLACK
    }
}

/// A summary of the earlier runs of one result.
pub(super) struct Past {
    middle: f64,
    error_of_middle: f64,
    noise_between: f64,
}

impl Past {
    pub fn of(earlier: &[&Measurement]) -> Self {
        let figures: Vec<f64> = earlier.iter().flat_map(|run| figures_of_rounds(run)).collect();
        let errors: Vec<f64> = earlier.iter().map(|run| error_within(run)).collect();
        Self {
            middle: median(&figures),
            error_of_middle: median(&errors) / (figures.len() as f64).sqrt(),
            noise_between: noise_between(&figures),
        }
    }

    /// Compares a result with the past. The noise is the larger of that within the runs and that
    /// between them.
    pub fn compare(&self, result: &Measurement) -> Option<Change> {
        let within = SIGMAS * error_within(result).hypot(self.error_of_middle);
        Change::new(result, self.middle, within.max(self.noise_between))
    }
}

/// Returns the figures of a result's rounds, or else its one figure. A busy round is left out,
/// unless the whole result was busy.
fn figures_of_rounds(result: &Measurement) -> Vec<f64> {
    let is_busy = result.warning("busy").is_some();
    let rounds = result.rounds.iter().filter(|round| is_busy || !round.busy);
    let figures: Vec<f64> = rounds.filter_map(Round::figure).collect();
    if figures.is_empty() { Vec::from_iter(result.figure()) } else { figures }
}

/// Returns the standard error of a run's figure, from the spread of its samples.
fn error_within(run: &Measurement) -> f64 {
    let spread = run.spread.unwrap_or_else(|| spread(&run.samples)).max(0.0);
    median_error(spread, run.samples.len().min(MAX_INDEPENDENT_SAMPLES))
}

/// Returns how far one more run may stray from the median of these figures, as a 99% interval.
fn noise_between(figures: &[f64]) -> f64 {
    if figures.len() < 2 {
        return 0.0;
    }
    let logs = figures.iter().map(|figure| figure.ln());
    let runs = figures.len() as f64;
    let mean = logs.clone().sum::<f64>() / runs;
    let sum_of_squares: f64 = logs.map(|log| (log - mean).powi(2)).sum();
    let sigma = (sum_of_squares / (runs - 1.0)).sqrt();
    // This approximates Student's t. It is capped, so that a baseline of two runs can still fail a
    // result.
    let quantile = (2.33 + 5.7 / (runs - 1.0)).min(5.0);
    quantile * sigma * (1.0 + MEDIAN_INEFFICIENCY.powi(2) / runs).sqrt()
}

/// The middle and the scatter of one model's figures. Both come from the better half, so that slow
/// devices can neither lower the expectation nor widen their own allowance.
pub(super) struct ModelFigures {
    middle: f64,
    log_scatter: f64,
}

impl ModelFigures {
    /// Summarises the figures. Returns `None` if there are none, or if the unit is unknown.
    pub fn of(mut figures: Vec<f64>, unit: &str) -> Option<Self> {
        figures.sort_by(f64::total_cmp);
        if !higher_is_better(unit)? {
            figures.reverse();
        }
        let better_half = &figures[figures.len() / 2..];
        let middle = *better_half.first()?;
        let distances: Vec<f64> =
            better_half.iter().map(|figure| (figure / middle).ln().abs()).collect();
        // The more devices, the farther chance alone puts the worst of them.
        let sigmas = SIGMAS.max((2.0 * (20.0 * figures.len() as f64).ln()).sqrt());
        Some(Self { middle, log_scatter: sigmas * MAD_TO_SIGMA * median(&distances) })
    }

    pub fn compare(&self, result: &Measurement) -> Option<Change> {
        Change::new(result, self.middle, self.log_scatter)
    }
}
