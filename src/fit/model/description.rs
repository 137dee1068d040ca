//! Holds what is known of a model: its weights and its shape.

use std::path::PathBuf;

use super::shape::ModelShape;
use super::weights::{Parts, Weights};
use crate::report::Warning;

/// Everything that is known about one quantisation of a model.
#[derive(Clone, Debug)]
pub(in crate::fit) struct Description {
    pub name: String,
    /// The short name that tells this quantisation from the others, if there are several.
    pub label: String,
    pub origin: Origin,
    pub shape: ModelShape,
    /// The local files that were read.
    pub files: Vec<PathBuf>,
    /// Sentences on what was assumed while the model was read.
    pub assumptions: Vec<String>,
    pub warnings: Vec<Warning>,
}

/// The source of what is known about a model's weights.
#[derive(Clone, Debug)]
pub(in crate::fit) enum Origin {
    /// The user gave their size in bytes.
    Size(u64),
    /// The user gave the count of parameters.
    Count(u64),
    /// The parameters were counted from `config.json`.
    Config {
        numbers: Parts,
        /// The type that the config names, or the reason why it cannot be used.
        dtype: Result<String, String>,
    },
    /// The tensors were read from the headers of weight files.
    Files { weights: Weights, format: WeightFormat },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::fit) enum WeightFormat {
    Gguf,
    Safetensors,
    /// A Diffusers pipeline, whose parts are each in safetensors.
    Pipeline,
}

impl Description {
    pub(super) fn new(
        name: String,
        origin: Origin,
        shape: ModelShape,
        files: Vec<PathBuf>,
    ) -> Self {
        Self {
            name,
            label: String::new(),
            origin,
            shape,
            files,
            assumptions: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub fn weights(&self) -> Option<&Weights> {
        match &self.origin {
            Origin::Files { weights, .. } => Some(weights),
            _ => None,
        }
    }

    /// Returns the count of parameters in the files, unless they may be packed in an unknown way.
    pub(super) fn parameters(&self) -> Option<u64> {
        if self.shape.is_quantised && self.shape.packed_bits.is_none() {
            return None;
        }
        self.weights()?.parameters(self.shape.packed_bits)
    }

    /// Returns whether the user gave only a size or a count of parameters.
    pub fn is_only_a_figure(&self) -> bool {
        matches!(self.origin, Origin::Size(_) | Origin::Count(_))
    }

    pub fn is_in(&self, wanted: WeightFormat) -> bool {
        matches!(self.origin, Origin::Files { format, .. } if format == wanted)
    }

    /// Returns the share of the weights that is read to generate one token. A token reads only its
    /// own experts, and one row of an input embedding.
    pub fn share_read_by_a_token(&self) -> Option<f64> {
        let parts = match &self.origin {
            Origin::Size(_) | Origin::Count(_) => return Some(1.0),
            Origin::Config { numbers, .. } => numbers,
            Origin::Files { weights, .. } => &weights.bytes,
        };
        let idle_experts = match (parts.experts, self.shape.share_of_experts_used) {
            (0, None) => 0.0,
            (1.., Some(used)) => parts.experts as f64 * (1.0 - used),
            _ => return None,
        };
        // Without an output layer of its own, the embedding serves as one, and is read whole.
        let lookup = if parts.output > 0 { parts.embedding } else { 0 };
        Some(1.0 - (idle_experts + lookup as f64 + parts.idle as f64) / parts.all as f64)
    }
}
