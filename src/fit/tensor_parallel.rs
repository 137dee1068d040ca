//! Splits every layer evenly over GPUs of the same model.
//!
//! The rules are vLLM's, and `docs/fit.md` cites each one.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use super::model::ModelShape;
use super::need::FitWorkload;
use super::selection::{DeviceShare, RoomFn};
use crate::device::DeviceInfo;
use crate::statistics::grouped;

pub(super) const ASSUMPTION: &str =
    "All free memory may be used; vLLM takes only its --gpu-memory-utilization of each card.";

/// vLLM pads a vocabulary to a multiple of this before it divides it.
const VOCABULARY_PADDING: u64 = 64;

/// The largest count of GPUs that `why_none` lists.
const MAX_NAMED_COUNT: u64 = 16;

/// Returns whether the model splits evenly over so many cards. If its number of heads is unknown,
/// only powers of two are accepted.
fn divides(shape: &ModelShape, cards: u64) -> bool {
    let Some(heads) = shape.heads else { return cards.is_power_of_two() };
    let vocabulary = shape.vocabulary.map(|tokens| tokens.next_multiple_of(VOCABULARY_PADDING));
    let mut sides = [Some(heads), shape.mlp_width, vocabulary].into_iter().flatten();
    sides.all(|side| side.is_multiple_of(cards))
        && shape.cache.iter().all(|cache| cache.splits_over(cards))
}

/// Returns the fewest GPUs of one model that each hold an equal share, in the order of `devices`.
pub(super) fn choose<'a>(
    workload: &FitWorkload<'_>,
    devices: &[&'a DeviceInfo],
    room: RoomFn,
    counts: &RangeInclusive<usize>,
) -> Vec<DeviceShare<'a>> {
    let mut gpus: Vec<&DeviceInfo> =
        devices.iter().copied().filter(|device| device.is_usable_gpu()).collect();
    gpus.sort_by_key(|gpu| (gpu.shares_host_memory(), Reverse(room(gpu))));
    let max_count = gpus.len().min(*counts.end());
    for count in *counts.start()..=max_count {
        if !divides(&workload.model.shape, count as u64) {
            continue;
        }
        let bytes = workload.on_cards(count as u64).need().total().div_ceil(count as u64);
        let with_room =
            gpus.iter().copied().filter(|gpu| room(gpu).is_some_and(|room| room >= bytes));
        for (_, mut same_model) in grouped(with_room, |gpu| (&gpu.vendor, &gpu.name)) {
            // Several GPUs that use the host's memory would count it once each.
            if same_model.len() >= count && (count == 1 || !same_model[0].shares_host_memory()) {
                same_model.truncate(count);
                same_model.sort_by_key(|gpu| devices.iter().position(|device| device.id == gpu.id));
                return same_model
                    .into_iter()
                    .map(|device| DeviceShare { device, bytes })
                    .collect();
            }
        }
    }
    Vec::new()
}

/// Returns the memory that the chosen cards can use together. Every card takes the same share, so
/// the fullest one limits them all.
pub(super) fn room(shares: &[DeviceShare<'_>]) -> u64 {
    let min_free = shares.iter().filter_map(|share| share.device.memory.available_bytes).min();
    min_free.unwrap_or(0).saturating_mul(shares.len() as u64)
}

/// Explains that no GPUs were found, and lists the counts over which the model splits.
pub(super) fn why_none(shape: &ModelShape) -> String {
    let counts = (1..=MAX_NAMED_COUNT).filter(|cards| divides(shape, *cards));
    let counts: Vec<String> = counts.map(|cards| cards.to_string()).collect();
    format!(
        "no allowed count of identical GPUs has enough free memory; it splits over: {}",
        counts.join(", ")
    )
}
