//! Defines the document that `fit` prints.

use serde::{Deserialize, Serialize};

use super::need::FitWorkload;
use crate::device::{DeviceInfo, DeviceKind};
use crate::report::Warning;

/// The memory that a model needs, and the devices on which it fits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Fit {
    /// The kind of document, which is always `fit`.
    pub kind: String,
    /// The version of this format.
    pub schema_version: u32,
    /// The model's path, size or parameter count.
    pub model: String,
    /// The name that the model's files give to its architecture.
    pub architecture: Option<String>,
    /// The count of numbers in the model's tensors, without scales. It is null if they are packed
    /// in an unknown way.
    pub parameters: Option<u64>,
    /// The number of tokens in one sequence, if the memory needed depends on it.
    pub context: Option<u64>,
    /// The total memory needed: the sum of the weights, the KV cache, the parts for training and
    /// the overhead.
    pub required_bytes: u64,
    /// The size of the weights, including every shard and every expert.
    pub weights_bytes: u64,
    /// Whether the size of the weights is exact, and not estimated from a count or a config.
    pub weights_are_exact: bool,
    /// The size of the attention cache. If it is unknown, the overhead has to cover it.
    pub kv_cache_bytes: Option<u64>,
    /// The estimated size of the adapters, when training with LoRA.
    #[serde(default)]
    pub adapter_bytes: Option<u64>,
    /// The estimated size of the gradients, when training.
    pub gradients_bytes: Option<u64>,
    /// The estimated size of the optimiser's state, when training.
    pub optimizer_bytes: Option<u64>,
    /// The estimated size of the activations, when training. It is null if the length of the
    /// sequences is unknown.
    pub activations_bytes: Option<u64>,
    /// The allowance for the runtime.
    pub overhead_bytes: u64,
    /// Whether the model fits in the memory that is free.
    pub fits: bool,
    /// Whether `fits` is false only because the activations, or the KV cache that was asked for, are unknown.
    #[serde(default)]
    pub is_undecided: bool,
    /// The ids of the chosen devices. The list is empty if the model does not fit.
    pub devices: Vec<String>,
    /// The number of devices over which tensor parallelism splits every layer. The sizes in this
    /// document are then sums over those devices.
    #[serde(default)]
    pub tensor_parallel_size: Option<u64>,
    /// The number of sequences of `context` tokens that the chosen devices hold at once. It is
    /// given only for tensor parallelism.
    #[serde(default)]
    pub max_sequences: Option<u64>,
    /// The reason why no GPU was chosen.
    pub reason: Option<String>,
    /// The ids of the devices that would be chosen if nothing else used any memory.
    pub devices_when_empty: Vec<String>,
    /// The devices that were considered: the CPU and each hardware GPU that is not masked.
    pub candidates: Vec<Candidate>,
    /// The limit that the chosen devices' measured bandwidth puts on generating one sequence.
    pub tokens_per_s_ceiling: Option<f64>,
    /// The part of the model that the GPUs can take, if no set of GPUs holds all of it.
    #[serde(default)]
    pub offload: Option<Offload>,
    /// A summary of each quantisation, smallest first, if the model has several. The other fields
    /// describe the chosen one.
    #[serde(default)]
    pub quantisations: Vec<Quantisation>,
    /// Everything that was assumed, in sentences for people to read.
    pub assumptions: Vec<String>,
    /// Warnings about anything that may make the answer wrong.
    pub warnings: Vec<Warning>,
}

/// The result of trying the whole model on one device.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Candidate {
    /// The device's id, such as `cuda:0`.
    pub id: String,
    /// The device's model name.
    pub name: Option<String>,
    /// The kind of device: a CPU or a GPU.
    pub kind: DeviceKind,
    /// Whether the model fits on this device alone.
    pub status: FitStatus,
    /// The size of the device's memory.
    pub total_bytes: Option<u64>,
    /// The part of the device's memory that is free.
    pub available_bytes: Option<u64>,
    /// The free memory minus the required memory. A negative value tells how much is lacking.
    pub headroom_bytes: Option<i64>,
    /// The longest context that fits now. It is at most the model's own, or a longer one that was
    /// asked for.
    pub longest_context: Option<u64>,
    /// The part of the required memory that this device takes, if it is chosen.
    pub share_bytes: Option<u64>,
}

/// The summary for one of a model's several quantisations.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Quantisation {
    /// The quantisation's name, such as `Q4_K_M`.
    pub name: String,
    /// The quantisation's file, or the first of its shards.
    pub model: String,
    /// The size of the quantisation's weights.
    pub weights_bytes: u64,
    /// The total memory needed, including the KV cache and the overhead.
    pub required_bytes: u64,
    /// The ids of the devices that would be chosen. The list is empty if the quantisation does not
    /// fit.
    pub devices: Vec<String>,
    /// The longest context that fits now on all of `devices` together.
    pub longest_context: Option<u64>,
    /// The limit that the measured bandwidth of `devices` puts on generating one sequence.
    pub tokens_per_s_ceiling: Option<f64>,
}

/// Two ways to put part of a model on GPUs, and the rest on the CPU.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Offload {
    /// The ids of the GPUs.
    pub devices: Vec<String>,
    /// The number of the model's layers, counting the output layer as one more.
    pub layers: u64,
    /// Whether the model's files are GGUF, which llama.cpp can load.
    pub is_gguf: bool,
    /// The placement with as many whole layers as the GPUs hold.
    pub by_layers: Option<Placement>,
    /// The placement of a mixture of experts that puts all layers on the GPUs, and leaves the
    /// experts of as few layers as possible on the CPU.
    pub by_experts: Option<Placement>,
}

/// One division of a model's layers between the GPUs and the CPU.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Placement {
    /// The number of layers that go to the GPUs, counted from the last. This is llama.cpp's `-ngl`.
    pub gpu_layers: u64,
    /// The number of layers whose experts stay on the CPU, counted from the first. This is
    /// llama.cpp's `--n-cpu-moe`.
    pub cpu_expert_layers: u64,
    /// The size of the weights and the KV cache on each GPU, without the overhead.
    pub gpu_bytes: Vec<u64>,
    /// The size of the weights and the KV cache on the CPU.
    pub cpu_bytes: u64,
}

/// Whether a model fits on a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FitStatus {
    /// The model fits in the memory that is free.
    FitsNow,
    /// The model fits in the device's whole memory, but too little is free, or the driver does not
    /// tell how much.
    FitsWhenEmpty,
    /// The model is larger than the device's whole memory.
    DoesNotFit,
    /// The device's memory or the need is unknown, or this version does not know the status.
    #[serde(other)]
    Unknown,
}

impl Fit {
    /// Returns whether any of `ids` is a CPU.
    pub(crate) fn names_cpu(&self, ids: &[String]) -> bool {
        self.candidates.iter().any(|one| one.kind == DeviceKind::Cpu && ids.contains(&one.id))
    }
}

impl Candidate {
    pub(super) fn new(device: &DeviceInfo, workload: &FitWorkload<'_>, share: Option<u64>) -> Self {
        let total = device.memory.total_bytes;
        let free = device.memory.available_bytes;
        let required = workload.need().total();
        let is_lower_bound = workload.need_is_lower_bound();
        let status = if is_lower_bound {
            match total {
                Some(total) if total < required => FitStatus::DoesNotFit,
                _ => FitStatus::Unknown,
            }
        } else if free.is_some_and(|free| free >= required) {
            FitStatus::FitsNow
        } else {
            match total {
                Some(total) if total >= required => FitStatus::FitsWhenEmpty,
                Some(_) => FitStatus::DoesNotFit,
                None => FitStatus::Unknown,
            }
        };
        let headroom_bytes = match free {
            Some(free) if !is_lower_bound => free.checked_signed_diff(required),
            _ => None,
        };
        Self {
            id: device.id.clone(),
            name: device.name.clone(),
            kind: device.kind,
            status,
            total_bytes: total,
            available_bytes: free,
            headroom_bytes,
            longest_context: free.and_then(|free| workload.longest_context(free)),
            share_bytes: share,
        }
    }
}
