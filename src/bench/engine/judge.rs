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

/// Returns the result of a case, or fails if its figure is impossible. `bytes` is the size of one
/// buffer that the test was given.
pub(super) fn judge(case: &Case, raw: RawResult, bytes: u64) -> Result<Measurement> {
    let test = case.test;
    let mut result = case.without_figure(Status::Ok, None);
    result.samples = raw.samples.rates;
    if test.unit == Unit::Seconds {
        for sample in &mut result.samples {
            *sample = sample.recip();
        }
        result.p99 = percentile(&result.samples, 99);
    }
    let value = median(&result.samples);
    let scatter = spread(&result.samples);
    result.value = Some(value);
    result.spread = Some(scatter);
    let unit = test.unit.label();
    result.peak = match raw.peak {
        Peak::Hard(peak) if value > peak * PEAK_ALLOWANCE => {
            let value = format_decimal(value, unit);
            let peak = format_decimal(peak, unit);
            let message = format!("{value} is beyond the memory's peak of {peak}");
            return Err(Error::wrong_answer(message));
        }
        Peak::Hard(peak) | Peak::Rated(peak) => Some(peak),
        Peak::Unknown => None,
    };

    result.warnings = raw.warnings;
    if let Some(peak) = result.peak
        && value > peak
    {
        let message = format!("above the rated peak of {}", format_decimal(peak, unit));
        result.warnings.push(Warning::new("above-peak", message));
    }
    if scatter > test.noise.within_run {
        let message = format!("the samples spread by {:.0}%", scatter * 100.0);
        result.warnings.push(Warning::new("noisy", message));
    }
    if raw.samples.timer == Timer::HostAfterBadClock {
        let message = "timed on the host, since the device's clock ran backwards or disagreed";
        result.warnings.push(Warning::new("host-clock", message));
    }
    if let Sizes::Chosen(ideal) = test.sizes
        && case.size().is_none()
        && bytes < ideal(&case.target().info)
    {
        let message = format!("free memory allowed only buffers of {}", format_bytes(bytes));
        result.warnings.push(Warning::new("shrunk", message));
    }
    if cfg!(debug_assertions) {
        let message = "this is a debug build; measure with --release";
        result.warnings.push(Warning::new("debug-build", message));
    }

    // What is free differs from run to run, and runs whose parameters differ do not compare.
    if bytes > 0 && !matches!(test.sizes, Sizes::MostOfFree) {
        result.params.insert("size_bytes".to_owned(), Param::Integer(bytes));
    }
    for (name, param) in raw.params {
        result.params.insert(name.to_owned(), param);
    }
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
