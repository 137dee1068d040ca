//! Works out how much of a model the GPUs can take when they cannot take all of it.
//!
//! Layers are placed as llama.cpp places them.

use std::cmp::Reverse;

use super::answer::{Offload, Placement};
use super::model::WeightFormat;
use super::need::FitWorkload;
use super::options::Overhead;
use crate::device::DeviceInfo;
use crate::statistics::grouped;

/// The bytes of one layer. The output layer counts as the last one.
#[derive(Clone, Copy)]
struct LayerBytes {
    weights: u64,
    /// The part of `weights` that belongs to experts.
    experts: u64,
    cache: u64,
}

/// A GPU that may take layers.
struct FreeGpu<'a> {
    device: &'a DeviceInfo,
    free_bytes: u64,
}

/// The bytes that a placement puts on one GPU.
#[derive(Clone, Copy, Default)]
struct PlacedBytes {
    weights: u64,
    cache: u64,
}

impl PlacedBytes {
    fn total(&self) -> u64 {
        self.weights.saturating_add(self.cache)
    }
}

/// Everything that is needed to try out placements of one model.
struct Placer<'a> {
    layers: Vec<LayerBytes>,
    /// The bytes that always stay on the CPU, such as the embedding.
    input_bytes: u64,
    gpus: Vec<FreeGpu<'a>>,
    /// The overhead on each GPU that takes any weights.
    overhead: Overhead,
}

/// Finds the placements that put the most on the GPUs. Returns `None` unless the tensors and the
/// cache of every layer are known, and the GPUs can take some layers.
pub(super) fn advise(
    workload: &FitWorkload<'_>,
    devices: &[&DeviceInfo],
    max_gpus: usize,
) -> Option<Offload> {
    if workload.options.is_tensor_parallel {
        return None;
    }
    let weights = workload.model.weights()?;
    let cache = workload.model.shape.cache.as_ref().ok()?;
    let mut layers = Vec::new();
    for (index, cache_bytes) in (0..).zip(cache.bytes_by_layer(workload.tokens, workload.kv_dtype))
    {
        let layer = weights.layers.get(&index)?;
        layers.push(LayerBytes {
            weights: layer.all,
            experts: layer.experts,
            cache: cache_bytes.saturating_mul(workload.batch),
        });
    }
    if layers.is_empty() || !workload.has_exact_weights || workload.options.trains() {
        return None;
    }

    let parts = weights.bytes;
    let input_bytes = parts.embedding + parts.idle;
    let layer_bytes: u64 = layers.iter().map(|layer| layer.weights).sum();
    let mut output_bytes = parts.all.saturating_sub(input_bytes + layer_bytes);
    if parts.output == 0 {
        // An embedding that is also the output layer is loaded twice.
        output_bytes += parts.embedding;
    }
    layers.push(LayerBytes { weights: output_bytes, experts: 0, cache: 0 });
    let layer_count = layers.len();

    let overhead = workload.overhead();
    let gpus = choose_gpus(devices, overhead.bytes, max_gpus)?;
    let placer = Placer { layers, input_bytes, gpus, overhead };
    let by_layers = (1..=layer_count).rev().find_map(|gpu_layers| placer.place(gpu_layers, 0));
    let by_experts = if parts.experts > 0 {
        (1..layer_count).find_map(|cpu_expert_layers| placer.place(layer_count, cpu_expert_layers))
    } else {
        None
    };
    if by_layers.is_none() && by_experts.is_none() {
        return None;
    }
    Some(Offload {
        devices: placer.gpus.iter().map(|gpu| gpu.device.id.clone()).collect(),
        layers: layer_count as u64,
        is_gguf: workload.model.is_in(WeightFormat::Gguf),
        by_layers,
        by_experts,
    })
}

/// Returns the GPUs of one vendor that have the most free memory together, in the order of
/// `devices`. GPUs that share the CPU's memory are left out, because they add none.
fn choose_gpus<'a>(
    devices: &[&'a DeviceInfo],
    overhead_bytes: u64,
    max_gpus: usize,
) -> Option<Vec<FreeGpu<'a>>> {
    let mut gpus = Vec::new();
    for &device in devices {
        if device.is_usable_gpu()
            && !device.shares_host_memory()
            && let Some(free_bytes) = device.memory.available_bytes
            && free_bytes > overhead_bytes
        {
            gpus.push(FreeGpu { device, free_bytes });
        }
    }
    gpus.sort_by_key(|gpu| Reverse(gpu.free_bytes));
    let mut pools = Vec::new();
    for (_, mut pool) in grouped(gpus, |gpu| gpu.device.vendor.clone()) {
        pool.truncate(max_gpus);
        pools.push(pool);
    }
    let mut best = pools.into_iter().max_by_key(|pool| total_free_bytes(pool))?;
    best.sort_by_key(|gpu| devices.iter().position(|device| device.id == gpu.device.id));
    Some(best)
}

fn total_free_bytes(gpus: &[FreeGpu<'_>]) -> u128 {
    gpus.iter().map(|gpu| u128::from(gpu.free_bytes)).sum()
}

impl Placer<'_> {
    /// Tries one placement, and returns it if every GPU has room for its part.
    ///
    /// The last `gpu_layers` layers go to the GPUs, and each GPU takes a run of them in proportion
    /// to its free memory. The experts of the first `cpu_expert_layers` layers stay on the CPU.
    fn place(&self, gpu_layers: usize, cpu_expert_layers: usize) -> Option<Placement> {
        let first_gpu_layer = self.layers.len() - gpu_layers;
        let mut cpu_bytes = self.input_bytes;
        let mut loads = vec![PlacedBytes::default(); self.gpus.len()];
        for (index, layer) in self.layers.iter().enumerate() {
            if index < first_gpu_layer {
                cpu_bytes = cpu_bytes.saturating_add(layer.weights).saturating_add(layer.cache);
                continue;
            }
            let experts_on_cpu = if index < cpu_expert_layers { layer.experts } else { 0 };
            cpu_bytes = cpu_bytes.saturating_add(experts_on_cpu);
            let position = (index - first_gpu_layer) as f32 / gpu_layers as f32;
            let load = &mut loads[self.gpu_at(position)];
            load.weights = load.weights.saturating_add(layer.weights - experts_on_cpu);
            load.cache = load.cache.saturating_add(layer.cache);
        }
        for (gpu, load) in self.gpus.iter().zip(&loads) {
            let required = load.total().saturating_add(self.overhead.of(load.weights));
            if load.weights > 0 && required > gpu.free_bytes {
                return None;
            }
        }
        Some(Placement {
            gpu_layers: gpu_layers as u64,
            cpu_expert_layers: cpu_expert_layers as u64,
            gpu_bytes: loads.iter().map(PlacedBytes::total).collect(),
            cpu_bytes,
        })
    }

    /// Returns the index of the GPU that takes the layer at `position`, which runs from 0 to 1.
    ///
    /// This computes in f32, so that a layer on a boundary falls to the same side as in llama.cpp.
    fn gpu_at(&self, position: f32) -> usize {
        let total: f32 = self.gpus.iter().map(|gpu| gpu.free_bytes as f32).sum();
        let mut so_far = 0.0;
        for (index, gpu) in self.gpus.iter().enumerate() {
            so_far += gpu.free_bytes as f32;
            if so_far / total > position {
                return index;
            }
        }
        self.gpus.len() - 1
    }
}
