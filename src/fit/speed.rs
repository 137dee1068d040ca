//! Estimates the limit that memory bandwidth puts on generating text.

use super::need::FitWorkload;
use super::selection::DeviceShare;
use crate::bench::READING_TESTS;
use crate::report::{Measurement, Report};

pub(super) const ASSUMPTION: &str = "The ceiling is for one sequence at the end of its context: \
    each token reads the weights that it uses, and any known KV cache, at the measured bandwidth.";

/// Returns the highest possible rate, in tokens per second.
///
/// Devices that each hold some of the layers take turns, so their times add up. Devices that each
/// hold a part of every layer read at the same time.
pub(super) fn ceiling(
    workload: &FitWorkload<'_>,
    shares: &[DeviceShare<'_>],
    machine: &Report,
) -> Option<f64> {
    let cache = workload.cache();
    let generates_no_text = cache.as_ref().is_some_and(|cache| cache.is_empty());
    if workload.options.trains() || generates_no_text {
        return None;
    }
    let weights_read = workload.need().weights as f64 * workload.model.share_read_by_a_token()?;
    let cache_read = match cache {
        Some(cache) => cache.bytes_read(workload.tokens, workload.kv_dtype),
        None => 0,
    };
    let bytes_per_token = weights_read + cache_read as f64;
    let total_bytes: f64 = shares.iter().map(|share| share.bytes as f64).sum();
    let mut seconds = 0.0;
    for share in shares {
        let bytes_on_device = bytes_per_token * share.bytes as f64 / total_bytes;
        seconds += bytes_on_device / bandwidth(machine, &share.device.id)?;
    }
    let rate = workload.cards as f64 / seconds;
    rate.is_normal().then_some(rate)
}

/// Returns a device's best measured rate of reading from beyond its caches. If no read was
/// measured, returns its best rate of copying.
fn bandwidth(machine: &Report, id: &str) -> Option<f64> {
    READING_TESTS.into_iter().find_map(|test| best_figure(machine, id, test))
}

fn best_figure(machine: &Report, id: &str, test: &str) -> Option<f64> {
    let results = machine.results.iter().filter(|result| {
        result.device == id && result.test == test && !result.flag("cache_resident")
    });
    results.filter_map(Measurement::figure).reduce(f64::max)
}
