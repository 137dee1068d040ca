//! Holds the options that say how a model will be used.

use std::ops::RangeInclusive;

use crate::error::{Error, Result};

/// The options of [`fit`](crate::fit()), which say how a model will be used. The default is to
/// generate one sequence.
#[derive(Clone, Debug, Default)]
pub struct FitOptions {
    pub(super) dtype: Option<String>,
    pub(super) context: Option<u64>,
    pub(super) batch: Option<u64>,
    pub(super) kv_dtype: Option<String>,
    pub(super) overhead: Option<Overhead>,
    trains: bool,
    pub(super) lora_rank: Option<u64>,
    pub(super) checkpoints: bool,
    pub(super) is_tensor_parallel: bool,
    min_devices: Option<usize>,
    max_devices: Option<usize>,
}

/// The allowance for the runtime: a fixed size plus a share of the weights.
#[derive(Clone, Copy, Debug)]
pub(super) struct Overhead {
    pub bytes: u64,
    pub share_of_weights: f64,
}

impl Overhead {
    /// Returns the overhead in bytes for weights of this size.
    pub fn of(self, weights: u64) -> u64 {
        self.bytes.saturating_add((weights as f64 * self.share_of_weights).round() as u64)
    }
}

impl FitOptions {
    /// Returns the default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the weights' number type, such as `bf16` or `q4_0`, or a mix such as `q4_k_m` or `awq`.
    /// A count of parameters needs one; a model from files is estimated as if converted to it.
    #[must_use]
    pub fn dtype(self, name: &str) -> Self {
        Self { dtype: Some(name.to_owned()), ..self }
    }

    /// Sets the number of tokens in one sequence. The default is 4,096, or the model's own limit if
    /// that is lower.
    #[must_use]
    pub fn context(self, tokens: u64) -> Self {
        Self { context: Some(tokens), ..self }
    }

    /// Sets the number of sequences that are held at once.
    #[must_use]
    pub fn batch(self, sequences: u64) -> Self {
        Self { batch: Some(sequences), ..self }
    }

    /// Sets the KV cache's number type. The default is `f16`.
    #[must_use]
    pub fn kv_dtype(self, name: &str) -> Self {
        Self { kv_dtype: Some(name.to_owned()), ..self }
    }

    /// Sets the allowance for the runtime: these bytes, plus this share (0.1 is 10%) of the weights.
    #[must_use]
    pub fn overhead(self, bytes: u64, share_of_weights: f64) -> Self {
        Self { overhead: Some(Overhead { bytes, share_of_weights }), ..self }
    }

    /// Plans for training every weight with AdamW.
    #[must_use]
    pub fn train(self, trains: bool) -> Self {
        Self { trains, ..self }
    }

    /// Plans for training only LoRA adapters of this rank, over weights that may be quantised.
    #[must_use]
    pub fn lora(self, rank: u64) -> Self {
        Self { lora_rank: Some(rank), ..self }
    }

    /// Plans for training that keeps only each layer's input, and computes its activations again.
    #[must_use]
    pub fn checkpointing(self, checkpoints: bool) -> Self {
        Self { checkpoints, ..self }
    }

    /// Spreads the model over at least this many GPUs. With a count above one, the CPU is never
    /// chosen.
    #[must_use]
    pub fn min_devices(self, count: usize) -> Self {
        Self { min_devices: Some(count), ..self }
    }

    /// Spreads the model over at most this many GPUs.
    #[must_use]
    pub fn max_devices(self, count: usize) -> Self {
        Self { max_devices: Some(count), ..self }
    }

    /// Splits every layer evenly over GPUs of the same model, as vLLM does. The CPU is then never
    /// chosen.
    #[must_use]
    pub fn tensor_parallel(self, is_tensor_parallel: bool) -> Self {
        Self { is_tensor_parallel, ..self }
    }

    /// Returns whether anything is trained: every weight, or LoRA adapters.
    pub(super) fn trains(&self) -> bool {
        self.trains || self.lora_rank.is_some()
    }

    /// Returns the range of how many devices may be chosen.
    pub(super) fn device_counts(&self) -> Result<RangeInclusive<usize>> {
        let min = self.min_devices.unwrap_or(1);
        let max = self.max_devices.unwrap_or(usize::MAX);
        if min == 0 || max == 0 {
            return Err(Error::invalid("a count of devices must be above zero"));
        }
        if min > max {
            return Err(Error::invalid(format!(
                "the minimum of {min} devices is above the maximum of {max}"
            )));
        }
        Ok(min..=max)
    }

    /// Refuses options that are invalid for any model.
    pub(super) fn check(&self) -> Result<()> {
        if [self.context, self.batch, self.lora_rank].contains(&Some(0)) {
            return Err(Error::invalid("context, batch and a LoRA rank must be above zero"));
        }
        if self.is_tensor_parallel && self.trains() {
            return Err(Error::invalid(
                "tensor parallelism is estimated only for serving, not training",
            ));
        }
        if let Some(overhead) = self.overhead
            && !(0.0..f64::INFINITY).contains(&overhead.share_of_weights)
        {
            return Err(Error::invalid("the overhead's share must be a number from zero up"));
        }
        Ok(())
    }
}
