//! What a workload's need assumes, in words.

use super::model::{Input, Origin};
use super::need::Workload;
use super::options::Overhead;
use super::training::{Dimensions, Trainer};
use crate::report::Warning;
use crate::units::format_bytes;

impl Workload<'_> {
    pub fn assumptions(&self) -> Vec<String> {
        let mut all = self.model.assumptions.clone();
        if let Some(encoding) = self.encoding {
            all.push(encoding.describe());
        } else if let Some(weights) = self.model.weights() {
            all.push(format!("The weights load as they are stored: {}.", weights.describe()));
        }
        if self.context().is_some() {
            let why = match (self.options.context, self.model.shape.input) {
                (Some(_), _) => "",
                (None, Input::Patches(_)) => " (one picture)",
                (None, _) => " (the default)",
            };
            let trained = self.model.shape.trained_context;
            let trained =
                trained.map(|most| format!("; the model goes to {most}")).unwrap_or_default();
            all.push(format!(
                "A batch of {}, with a context of {} tokens{why}{trained}.",
                self.batch, self.tokens
            ));
        }
        match (&self.model.shape.cache, self.trainer()) {
            (_, Some(trainer)) => all.extend(self.training_assumptions(&trainer)),
            (Ok(cache), _) if cache.is_empty() => {
                all.push("It keeps no KV cache that grows with a context.".to_owned())
            }
            (Err(why), _) if self.is_beyond_reckoning() => {
                all.push(format!("The KV cache is unknown: {why}."))
            }
            (Ok(cache), _) => {
                all.push(format!("The KV cache is {}: {}.", self.kv_dtype.name, cache.describe()))
            }
            (Err(why), _) => {
                all.push(format!("The KV cache is unknown, and left to the overhead: {why}."))
            }
        }
        let Overhead { bytes, share_of_weights } = self.overhead();
        let share = format!("{}% of the weights", (share_of_weights * 1e4).round() / 100.0);
        all.push(match bytes {
            0 => format!("The overhead is {share}."),
            _ if share_of_weights == 0.0 => format!("The overhead is {}.", format_bytes(bytes)),
            _ => format!("The overhead is {} and {share}.", format_bytes(bytes)),
        });
        if self.cards > 1 {
            all.push(self.split_assumption());
        }
        all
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

    fn training_assumptions(&self, trainer: &Trainer) -> [String; 2] {
        let (shape, Dimensions { layers, width, .. }) = (&self.model.shape, trainer.dimensions);
        let master = if trainer.is_f32 { "" } else { " and an f32 copy of the weights" };
        let guess =
            if shape.layers.and(shape.width).is_none() { ", guessed from the size" } else { "" };
        let saving = if self.options.checkpoints { "with" } else { "without" };
        [
            match trainer.lora_rank {
                Some(rank) => format!(
                    "AdamW trains f32 adapters of rank {rank} on each layer's attention and feed-forward matrices."
                ),
                None => format!("AdamW trains every weight, with two f32 moments{master}."),
            },
            if self.has_unknown_activations() {
                "Activations are unknown: nothing shows that the model takes text, or how long its sequences are.".to_owned()
            } else {
                format!(
                    "Activations are for {layers} layers of width {width}{guess}, with fused attention and {saving} checkpointing."
                )
            },
        ]
    }

    pub fn warnings(&self) -> Vec<Warning> {
        let options = self.options;
        let is_given = options.context.or(options.batch).is_some() || options.kv_dtype.is_some();
        let is_figure = matches!(self.model.origin, Origin::Size(_) | Origin::Count(_));
        let mut all = self.model.warnings.clone();
        if self.has_unknown_cache() && (is_given || !is_figure) {
            let message = "the KV cache is unknown, so no context or batch can be reckoned";
            all.push(Warning::new("unknown-kv-cache", message));
        }
        if options.is_tensor_parallel && self.model.shape.heads.is_none() {
            let message =
                "its attention heads are unknown, so a power of two is taken to divide them";
            all.push(Warning::new("unknown-heads", message));
        }
        if let Some(trained) = self.model.shape.trained_context.filter(|most| self.tokens > *most) {
            let message = format!("the model was trained for a context of {trained} tokens");
            all.push(Warning::new("beyond-trained-context", message));
        }
        all
    }
}
