//! The limit that memory bandwidth puts on generating text.

use super::need::Workload;
use super::selection::Share;
use crate::bench::READING_TESTS;
use crate::report::{Measurement, Report};

pub(super) const ASSUMPTION: &str = "The ceiling is for one sequence at the end of its context: \
    each token reads the weights that it uses, and any known KV cache, at the measured bandwidth.";

/// Tokens a second. Devices that share a model's layers take turns, so their times add. Those
/// that split every layer read at once.
pub(super) fn ceiling(
    workload: &Workload<'_>,
    shares: &[Share<'_>],
    machine: &Report,
) -> Option<f64> {
    let cache = workload.cache();
    if workload.options.trains() || cache.as_ref().is_some_and(|cache| cache.is_empty()) {
        return None;
    }
    let read = workload.need().weights as f64 * workload.model.share_read_by_a_token()?
        + cache.map_or(0, |cache| cache.bytes_read(workload.tokens, workload.kv_dtype)) as f64;
    let total: f64 = shares.iter().map(|share| share.bytes as f64).sum();
    let time = |share: &Share<'_>| {
        Some(read * share.bytes as f64 / total / bandwidth(machine, &share.device.id)?)
    };
    let seconds: f64 = shares.iter().map(time).sum::<Option<f64>>()?;
    Some(workload.cards as f64 / seconds).filter(|rate| rate.is_normal())
}

/// The best read from beyond the caches, or without one the best copy.
fn bandwidth(machine: &Report, id: &str) -> Option<f64> {
    READING_TESTS.into_iter().find_map(|test| {
        let counts = |result: &&Measurement| {
            result.device == id && result.test == test && !result.flag("cache_resident")
        };
        machine.results.iter().filter(counts).filter_map(Measurement::figure).reduce(f64::max)
    })
}
