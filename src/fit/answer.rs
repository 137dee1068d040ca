//! The document that `fit` prints.

use serde::{Deserialize, Serialize};

use super::need::Workload;
use crate::device::{DeviceInfo, DeviceKind};
use crate::report::Warning;

/// What a model needs, and where it fits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Fit {
    /// Always `fit`.
    pub kind: String,
    /// The version of this format.
    pub schema_version: u32,
    /// The model's path, size or parameter count.
    pub model: String,
    /// What its files call its architecture.
    pub architecture: Option<String>,
    /// The numbers in its tensors, without scales. Unknown if they are packed in an unknown way.
    pub parameters: Option<u64>,
    /// The tokens of one sequence, where they enter into the need.
    pub context: Option<u64>,
    /// The sum of the parts below.
    pub required_bytes: u64,
    /// The weights, with every shard and every expert.
    pub weights_bytes: u64,
    /// `false` if the weights are estimated from a count or a config.
    pub weights_are_exact: bool,
    /// The attention cache. Where it is unknown, the overhead has to cover it.
    pub kv_cache_bytes: Option<u64>,
    /// For training with LoRA, an estimate of the adapters.
    #[serde(default)]
    pub adapter_bytes: Option<u64>,
    /// For training, an estimate of the gradients.
    pub gradients_bytes: Option<u64>,
    /// For training, an estimate of the optimiser's state.
    pub optimizer_bytes: Option<u64>,
    /// For training, an estimate of the activations, unless the length of its sequences is unknown.
    pub activations_bytes: Option<u64>,
    /// The allowance for the runtime.
    pub overhead_bytes: u64,
    /// Whether it fits in the memory that is free.
    pub fits: bool,
    /// Whether `fits` is false only because the activations, or the KV cache that was asked for, are unknown.
    #[serde(default)]
    pub is_undecided: bool,
    /// The ids of the chosen devices; none if it does not fit.
    pub devices: Vec<String>,
    /// Tensor parallelism splits every layer over this many devices. The sizes above are their sums.
    #[serde(default)]
    pub tensor_parallel_size: Option<u64>,
    /// They hold this many sequences of `context` at once. Only tensor parallelism gives it.
    #[serde(default)]
    pub max_sequences: Option<u64>,
    /// Why no GPU was chosen.
    pub reason: Option<String>,
    /// The ids that would be chosen if nothing else used any memory.
    pub devices_when_empty: Vec<String>,
    /// The CPU and each unmasked hardware GPU.
    pub candidates: Vec<Candidate>,
    /// The limit that the chosen devices' measured bandwidth puts on generating one sequence.
    pub tokens_per_s_ceiling: Option<f64>,
    /// If no set of GPUs holds it, how much of it they can take.
    #[serde(default)]
    pub offload: Option<Offload>,
    /// Of a model with several, each from the smallest up. The other fields are for the chosen one.
    #[serde(default)]
    pub quantisations: Vec<Quantisation>,
    /// Everything that was assumed, for people.
    pub assumptions: Vec<String>,
    /// What may make the answer wrong.
    pub warnings: Vec<Warning>,
}

/// How the whole model fits on one device.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Candidate {
    /// Such as `cuda:0`.
    pub id: String,
    /// The device's model name.
    pub name: Option<String>,
    /// A CPU or a GPU.
    pub kind: DeviceKind,
    /// Whether the model fits here alone.
    pub status: FitStatus,
    /// The device's memory.
    pub total_bytes: Option<u64>,
    /// What is free of it.
    pub available_bytes: Option<u64>,
    /// What is free less what is required; below zero, what is lacking.
    pub headroom_bytes: Option<i64>,
    /// The longest context that fits now, up to the model's own or a longer one that was asked for.
    pub longest_context: Option<u64>,
    /// If the device is chosen, the part of the need that it takes.
    pub share_bytes: Option<u64>,
}

/// How one of a model's several quantisations fits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Quantisation {
    /// Such as `Q4_K_M`.
    pub name: String,
    /// Its file, or the first of its shards.
    pub model: String,
    /// Its weights.
    pub weights_bytes: u64,
    /// With the KV cache and the overhead.
    pub required_bytes: u64,
    /// The ids of the devices that would be chosen; none if it does not fit.
    pub devices: Vec<String>,
    /// The longest context that fits now on those devices together.
    pub longest_context: Option<u64>,
    /// The limit that their measured bandwidth puts on generating one sequence.
    pub tokens_per_s_ceiling: Option<f64>,
}

/// Two ways to put part of a model on GPUs, and the rest on the CPU.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Offload {
    /// The ids of the GPUs.
    pub devices: Vec<String>,
    /// The model's layers, with the output layer as one more.
    pub layers: u64,
    /// Whether llama.cpp can load these files.
    pub is_gguf: bool,
    /// As many whole layers as the GPUs hold.
    pub by_layers: Option<Placement>,
    /// For a mixture of experts: all layers, with the experts of as few as possible on the CPU.
    pub by_experts: Option<Placement>,
}

/// Where a model's layers go.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Placement {
    /// The last layers, which go to the GPUs: llama.cpp's `-ngl`.
    pub gpu_layers: u64,
    /// The first layers, whose experts stay on the CPU: llama.cpp's `--n-cpu-moe`.
    pub cpu_expert_layers: u64,
    /// The weights and the KV cache on each GPU, without the overhead.
    pub gpu_bytes: Vec<u64>,
    /// Those on the CPU.
    pub cpu_bytes: u64,
}

/// Whether a model fits on a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FitStatus {
    /// In the memory that is free.
    FitsNow,
    /// In all of its memory; too little is free, or the driver does not tell how much.
    FitsWhenEmpty,
    /// Not even then.
    DoesNotFit,
    /// The device's memory or the need is unknown, or this version does not know the status.
    #[serde(other)]
    Unknown,
}

impl Fit {
    pub(crate) fn names_cpu(&self, ids: &[String]) -> bool {
        self.candidates.iter().any(|one| one.kind == DeviceKind::Cpu && ids.contains(&one.id))
    }
}

impl Candidate {
    pub(super) fn new(device: &DeviceInfo, workload: &Workload<'_>, share: Option<u64>) -> Self {
        let (total, free) = (device.memory.total_bytes, device.memory.available_bytes);
        let required = workload.need().total();
        let is_unknown = workload.is_beyond_reckoning();
        let status = match total {
            Some(total) if is_unknown && total < required => FitStatus::DoesNotFit,
            _ if is_unknown => FitStatus::Unknown,
            _ if free >= Some(required) => FitStatus::FitsNow,
            Some(total) if total >= required => FitStatus::FitsWhenEmpty,
            Some(_) => FitStatus::DoesNotFit,
            None => FitStatus::Unknown,
        };
        Self {
            id: device.id.clone(),
            name: device.name.clone(),
            kind: device.kind,
            status,
            total_bytes: total,
            available_bytes: free,
            headroom_bytes: free
                .filter(|_| !is_unknown)
                .and_then(|free| free.checked_signed_diff(required)),
            longest_context: free.and_then(|free| workload.longest_context(free)),
            share_bytes: share,
        }
    }
}
