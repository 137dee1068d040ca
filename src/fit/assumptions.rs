//! Puts into words what was assumed about a workload, and what may make the answer wrong.

use super::model::Input;
use super::need::FitWorkload;
use super::options::Overhead;
use super::training::{Dimensions, Trainer};
use crate::report::Warning;
use crate::units::format_bytes;

impl FitWorkload<'_> {
    /// Returns one sentence for each assumption behind the need.
    pub fn assumptions(&self) -> Vec<String> {
        let mut sentences = self.model.assumptions.clone();
        if let Some(encoding) = self.encoding {
            sentences.push(encoding.describe());
        } else if let Some(weights) = self.model.weights() {
            sentences.push(format!("The weights load as they are stored: {}.", weights.describe()));
        }
        if self.context().is_some() {
            sentences.push(self.context_assumption());
        }
        if let Some(trainer) = self.trainer() {
            sentences.push(optimizer_assumption(&trainer));
            sentences.push(self.activations_assumption(&trainer));
        } else {
            sentences.push(self.cache_assumption());
        }
        sentences.push(self.overhead_assumption());
        if self.cards > 1 {
            sentences.push(self.split_assumption());
        }
        sentences
    }

    fn context_assumption(&self) -> String {
        let source = match (self.options.context, self.model.shape.input) {
            (Some(_), _) => "",
            (None, Input::Patches(_)) => " (one picture)",
            (None, _) => " (the default)",
        };
        let limit = match self.model.shape.trained_context {
            Some(tokens) => format!("; the model goes to {tokens}"),
            None => String::new(),
        };
        format!(
            "A batch of {}, with a context of {} tokens{source}{limit}.",
            self.batch, self.tokens
        )
    }

    fn cache_assumption(&self) -> String {
        match &self.model.shape.cache {
            Ok(cache) if cache.is_empty() => {
                "It keeps no KV cache that grows with a context.".to_owned()
            }
            Ok(cache) => format!("The KV cache is {}: {}.", self.kv_dtype.name, cache.describe()),
            Err(why) if self.need_is_lower_bound() => format!("The KV cache is unknown: {why}."),
            Err(why) => format!("The KV cache is unknown, and left to the overhead: {why}."),
        }
    }

    fn overhead_assumption(&self) -> String {
        let Overhead { bytes, share_of_weights } = self.overhead();
        let percent = (share_of_weights * 1e4).round() / 100.0;
        if bytes == 0 {
            format!("The overhead is {percent}% of the weights.")
        } else if share_of_weights == 0.0 {
            format!("The overhead is {}.", format_bytes(bytes))
        } else {
            format!("The overhead is {} and {percent}% of the weights.", format_bytes(bytes))
        }
    }

    fn split_assumption(&self) -> String {
        let repeats = match self.repeated_weights() {
            0 => String::new(),
            bytes => format!(
                " KV heads are repeated so that each has one, which adds to the cache, and {} of weights to the overhead.",
                format_bytes(bytes)
            ),
        };
        format!(
            "Every layer is split evenly over {} GPUs, each with an overhead of its own.{repeats}",
            self.cards
        )
    }

    fn activations_assumption(&self, trainer: &Trainer) -> String {
        if self.has_unknown_activations() {
            return "Activations are unknown: nothing shows that the model takes text, or how long its sequences are.".to_owned();
        }
        let Dimensions { layers, width, .. } = trainer.dimensions;
        let shape = &self.model.shape;
        let is_guess = shape.layers.is_none() || shape.width.is_none();
        let guess = if is_guess { ", guessed from the size" } else { "" };
        let with_or_without = if self.options.checkpoints { "with" } else { "without" };
        format!(
            "Activations are for {layers} layers of width {width}{guess}, with fused attention and {with_or_without} checkpointing."
        )
    }

    /// Returns the warnings from reading the model, followed by those about this use of it.
    pub fn warnings(&self) -> Vec<Warning> {
        let options = self.options;
        let has_cache_options =
            options.context.is_some() || options.batch.is_some() || options.kv_dtype.is_some();
        let mut warnings = self.model.warnings.clone();
        if self.has_unknown_cache() && (has_cache_options || !self.model.is_only_a_figure()) {
            let message =
                "the KV cache is unknown, so its size for a context or batch cannot be worked out";
            warnings.push(Warning::new("unknown-kv-cache", message));
        }
        if options.is_tensor_parallel && self.model.shape.heads.is_none() {
            let message =
                "its attention heads are unknown, so a power of two is taken to divide them";
            warnings.push(Warning::new("unknown-heads", message));
        }
        if let Some(trained) = self.model.shape.trained_context
            && self.tokens > trained
        {
            let message = format!("the model was trained for a context of {trained} tokens");
            warnings.push(Warning::new("beyond-trained-context", message));
        }
        warnings
    }
}

fn optimizer_assumption(trainer: &Trainer) -> String {
    if let Some(rank) = trainer.lora_rank {
        return format!(
            "AdamW trains f32 adapters of rank {rank} on each layer's attention and feed-forward matrices."
        );
    }
    let f32_copy = if trainer.is_f32 { "" } else { " and an f32 copy of the weights" };
    format!("AdamW trains every weight, with two f32 moments{f32_copy}.")
}
