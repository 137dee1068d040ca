//! How much of a model that is too large for the GPUs they can still take, placed as llama.cpp does.

use std::cmp::Reverse;

use super::answer::{Offload, Placement};
use super::model::Format;
use super::need::Workload;
use super::options::Overhead;
use crate::device::DeviceInfo;
use crate::statistics::grouped;

/// A layer, or the output layer, which counts as the last.
#[derive(Clone, Copy)]
struct Block {
    weights: u64,
    /// Of the weights.
    experts: u64,
    cache: u64,
}

struct Placer<'a> {
    blocks: Vec<Block>,
    /// The embedding stays on the CPU.
    input_bytes: u64,
    /// With what each has free.
    gpus: Vec<(&'a DeviceInfo, u64)>,
    /// On each GPU that takes anything.
    overhead: Overhead,
}

/// `None` unless the tensors and the cache of every layer are known, and the GPUs can take some.
pub(super) fn advise(
    workload: &Workload<'_>,
    devices: &[&DeviceInfo],
    max_gpus: usize,
) -> Option<Offload> {
    if workload.options.is_tensor_parallel {
        return None;
    }
    let (weights, cache) = (workload.model.weights()?, workload.model.shape.cache.as_ref().ok()?);
    let mut blocks = Vec::new();
    for (nth, bytes) in (0..).zip(cache.bytes_by_layer(workload.tokens, workload.kv_dtype)) {
        let layer = weights.layers.get(&nth)?;
        blocks.push(Block {
            weights: layer.all,
            experts: layer.experts,
            cache: bytes.saturating_mul(workload.batch),
        });
    }
    if blocks.is_empty() || !workload.has_exact_weights || workload.options.trains() {
        return None;
    }
    let (parts, layers) = (weights.bytes, blocks.len());
    let input_bytes = parts.embedding + parts.idle;
    let rest = parts
        .all
        .saturating_sub(input_bytes + blocks.iter().map(|block| block.weights).sum::<u64>());
    // An embedding that is also the output layer is loaded twice.
    blocks.push(Block {
        weights: rest + if parts.output == 0 { parts.embedding } else { 0 },
        experts: 0,
        cache: 0,
    });
    let overhead = workload.overhead();
    let placer =
        Placer { blocks, input_bytes, gpus: gpus(devices, overhead.bytes, max_gpus)?, overhead };
    let by_layers = (1..=layers + 1).rev().find_map(|count| placer.place(count, 0));
    let by_experts = (1..=layers)
        .filter(|_| parts.experts > 0)
        .find_map(|count| placer.place(layers + 1, count));
    by_layers.as_ref().or(by_experts.as_ref())?;
    Some(Offload {
        devices: placer.gpus.iter().map(|(gpu, _)| gpu.id.clone()).collect(),
        layers: layers as u64 + 1,
        is_gguf: workload.model.is_in(Format::Gguf),
        by_layers,
        by_experts,
    })
}

/// The roomiest of one vendor, in their order. Those that share the CPU's memory add none.
fn gpus<'a>(
    devices: &[&'a DeviceInfo],
    least: u64,
    max_gpus: usize,
) -> Option<Vec<(&'a DeviceInfo, u64)>> {
    let offers =
        devices.iter().filter(|device| device.is_usable_gpu() && !device.shares_host_memory());
    let mut offers: Vec<_> = offers
        .filter_map(|gpu| Some((*gpu, gpu.memory.available_bytes.filter(|free| *free > least)?)))
        .collect();
    offers.sort_by_key(|(_, free)| Reverse(*free));
    let pools = grouped(offers, |(gpu, _)| gpu.vendor.clone()).into_iter();
    let pools = pools.map(|(_, pool)| pool.into_iter().take(max_gpus).collect::<Vec<_>>());
    let mut pool =
        pools.max_by_key(|pool| pool.iter().map(|(_, free)| u128::from(*free)).sum::<u128>())?;
    pool.sort_by_key(|(gpu, _)| devices.iter().position(|device| device.id == gpu.id));
    Some(pool)
}

impl Placer<'_> {
    /// The last `gpu_layers` blocks go to the GPUs, in runs that follow free memory, but for the
    /// experts of the first `cpu_expert_layers`.
    fn place(&self, gpu_layers: usize, cpu_expert_layers: usize) -> Option<Placement> {
        let first = self.blocks.len() - gpu_layers;
        let (mut cpu_bytes, mut loads) = (self.input_bytes, vec![(0u64, 0u64); self.gpus.len()]);
        for (nth, block) in self.blocks.iter().enumerate() {
            let Some(place) = nth.checked_sub(first) else {
                cpu_bytes = cpu_bytes.saturating_add(block.weights).saturating_add(block.cache);
                continue;
            };
            let staying = if nth < cpu_expert_layers { block.experts } else { 0 };
            cpu_bytes = cpu_bytes.saturating_add(staying);
            let (weights, cache) = &mut loads[self.gpu_at(place as f32 / gpu_layers as f32)];
            *weights = weights.saturating_add(block.weights - staying);
            *cache = cache.saturating_add(block.cache);
        }
        let holds = |((_, free), (weights, cache)): (&(_, u64), &(u64, u64))| {
            *weights == 0
                || weights.saturating_add(*cache).saturating_add(self.overhead.of(*weights))
                    <= *free
        };
        self.gpus.iter().zip(&loads).all(holds).then(|| Placement {
            gpu_layers: gpu_layers as u64,
            cpu_expert_layers: cpu_expert_layers as u64,
            gpu_bytes: loads
                .iter()
                .map(|(weights, cache)| weights.saturating_add(*cache))
                .collect(),
            cpu_bytes,
        })
    }

    /// In f32, so that a layer on a boundary falls to the same side as in llama.cpp.
    fn gpu_at(&self, share: f32) -> usize {
        let (all, mut so_far) = (self.gpus.iter().map(|(_, free)| *free as f32).sum::<f32>(), 0.0);
        let is_past = |(_, free): &(_, u64)| {
            so_far += *free as f32;
            so_far / all > share
        };
        self.gpus.iter().position(is_past).unwrap_or(self.gpus.len() - 1)
    }
}
