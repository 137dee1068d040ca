//! Turns what a test found into a result: its figure, compared with physics, and its warnings.

use super::case::Case;
use super::raw_result::{Peak, RawResult};
use super::sampler::Timer;
use super::test::{Sizes, Unit};
use crate::error::{Error, Result};
use crate::report::{Measurement, Param, Status, Warning};
use crate::statistics::{median, percentile, spread};
use crate::units::{format_bytes, format_decimal};

/// Cards boost a little past their rated clocks, and no more.
const PEAK_ALLOWANCE: f64 = 1.1;

/// `bytes` is the size of one buffer that the test was given.
pub(super) fn judge(case: &Case, raw: RawResult, bytes: u64) -> Result<Measurement> {
    let (test, mut result) = (case.test, case.without_figure(Status::Ok, None));
    result.samples = raw.samples.rates;
    if test.unit == Unit::Seconds {
        result.samples.iter_mut().for_each(|rate| *rate = rate.recip());
        result.p99 = percentile(&result.samples, 99);
    }
    let (value, scatter) = (median(&result.samples), spread(&result.samples));
    (result.value, result.spread) = (Some(value), Some(scatter));
    let shown = |figure| format_decimal(figure, test.unit.label());
    result.peak = match raw.peak {
        Peak::Hard(peak) if value > peak * PEAK_ALLOWANCE => {
            let (value, peak) = (shown(value), shown(peak));
            return Err(Error::wrong_answer(format!(
                "{value} is beyond the memory's peak of {peak}"
            )));
        }
        Peak::Hard(peak) | Peak::Rated(peak) => Some(peak),
        Peak::Unknown => None,
    };

    result.warnings = raw.warnings;
    let mut warn = |code, message: &str| result.warnings.push(Warning::new(code, message));
    if let Some(peak) = result.peak.filter(|peak| value > *peak) {
        warn("above-peak", &format!("above the rated peak of {}", shown(peak)));
    }
    if scatter > test.noise.within_run {
        warn("noisy", &format!("the samples spread by {:.0}%", scatter * 100.0));
    }
    if raw.samples.timer == Timer::HostAfterBadClock {
        warn(
            "host-clock",
            "timed on the host, since the device's clock ran backwards or disagreed",
        );
    }
    if let (Sizes::Chosen(ideal), None) = (test.sizes, case.size())
        && bytes < ideal(&case.target().info)
    {
        warn("shrunk", &format!("free memory allowed only buffers of {}", format_bytes(bytes)));
    }
    if cfg!(debug_assertions) {
        warn("debug-build", "this is a debug build; measure with --release");
    }

    // What is free differs from run to run, and runs whose parameters differ do not compare.
    if bytes > 0 && !matches!(test.sizes, Sizes::MostOfFree) {
        result.params.insert("size_bytes".to_owned(), Param::Integer(bytes));
    }
    result.params.extend(raw.params.into_iter().map(|(name, value)| (name.to_owned(), value)));
    let timer = if raw.samples.timer == Timer::Device { "device" } else { "host" };
    result.method.timer = Some(timer.to_owned());
    result.method.variant = Some(raw.samples.variant);
    result.method.counts = Some(raw.counts.to_owned());
    result.method.placement = raw.placement;
    result.cache = raw.cache;
    result.tested_bytes = raw.tested_bytes;
    result.load_bytes_per_s = raw.load_bytes_per_s;
    Ok(result)
}
