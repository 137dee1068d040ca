//! Splitting every layer evenly over like GPUs, by vLLM's rules. `docs/fit.md` cites each one.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use super::model::Shape;
use super::need::Workload;
use super::selection::{Room, Share};
use crate::device::DeviceInfo;
use crate::statistics::grouped;

pub(super) const ASSUMPTION: &str =
    "All free memory may be used; vLLM takes only its --gpu-memory-utilization of each card.";

/// vLLM pads a vocabulary to a multiple of this before it divides it.
const VOCABULARY_PADDING: u64 = 64;

/// A reason names the counts that would do, up to this one.
const MAX_NAMED_COUNT: u64 = 16;

/// Without a count of heads, only powers of two are tried.
fn divides(shape: &Shape, cards: u64) -> bool {
    let Some(heads) = shape.heads else { return cards.is_power_of_two() };
    let vocabulary = shape.vocabulary.map(|tokens| tokens.next_multiple_of(VOCABULARY_PADDING));
    let mut sides = [Some(heads), shape.mlp_width, vocabulary].into_iter().flatten();
    sides.all(|side| side.is_multiple_of(cards))
        && shape.cache.iter().all(|cache| cache.splits_over(cards))
}

/// The fewest like GPUs that each hold an equal share, in the order of `devices`.
pub(super) fn choose<'a>(
    workload: &Workload<'_>,
    devices: &[&'a DeviceInfo],
    room: Room,
    counts: &RangeInclusive<usize>,
) -> Vec<Share<'a>> {
    let mut gpus: Vec<&DeviceInfo> = devices.to_vec();
    gpus.retain(|device| device.is_usable_gpu());
    gpus.sort_by_key(|gpu| (gpu.shares_host_memory(), Reverse(room(gpu))));
    for count in *counts.start()..=gpus.len().min(*counts.end()) {
        if !divides(&workload.model.shape, count as u64) {
            continue;
        }
        let bytes = workload.on_cards(count as u64).need().total().div_ceil(count as u64);
        let holding = gpus.iter().copied().filter(|gpu| room(gpu) >= Some(bytes));
        for (_, mut like) in grouped(holding, |gpu| (&gpu.vendor, &gpu.name)) {
            // GPUs that use the host's memory would count it once each.
            if like.len() >= count && (count == 1 || !like[0].shares_host_memory()) {
                like.truncate(count);
                like.sort_by_key(|gpu| devices.iter().position(|device| device.id == gpu.id));
                return like.into_iter().map(|device| Share { device, bytes }).collect();
            }
        }
    }
    Vec::new()
}

/// Every card takes the same share, so the fullest one limits them all.
pub(super) fn room(shares: &[Share<'_>]) -> u64 {
    let least = shares.iter().filter_map(|share| share.device.memory.available_bytes).min();
    least.unwrap_or(0).saturating_mul(shares.len() as u64)
}

pub(super) fn why_none(shape: &Shape) -> String {
    let counts = (1..=MAX_NAMED_COUNT).filter(|cards| divides(shape, *cards));
    let counts: Vec<String> = counts.map(|cards| cards.to_string()).collect();
    format!(
        "no allowed count of like GPUs has the free memory; it splits over: {}",
        counts.join(", ")
    )
}
