//! What is known of a model: its weights and its shape.

use std::path::PathBuf;

use super::shape::Shape;
use super::weights::{Parts, Weights};
use crate::report::Warning;

#[derive(Clone, Debug)]
pub(in crate::fit) struct Description {
    pub name: String,
    /// Among several quantisations, what tells this one apart.
    pub label: String,
    pub origin: Origin,
    pub shape: Shape,
    /// Those that were read.
    pub files: Vec<PathBuf>,
    /// What was assumed in reading it.
    pub assumptions: Vec<String>,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Debug)]
pub(in crate::fit) enum Origin {
    Size(u64),
    Count(u64),
    /// With the type that the config names, or why that cannot be used.
    Config {
        numbers: Parts,
        dtype: Result<String, String>,
    },
    Files {
        weights: Weights,
        format: Format,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::fit) enum Format {
    Gguf,
    Safetensors,
    Pipeline,
}

impl Description {
    pub(super) fn new(name: String, origin: Origin, shape: Shape, files: Vec<PathBuf>) -> Self {
        let (label, assumptions, warnings) = Default::default();
        Self { name, label, origin, shape, files, assumptions, warnings }
    }

    pub fn weights(&self) -> Option<&Weights> {
        match &self.origin {
            Origin::Files { weights, .. } => Some(weights),
            _ => None,
        }
    }

    /// The count in its files, unless they may be packed in an unknown way.
    pub(super) fn parameters(&self) -> Option<u64> {
        if self.shape.is_quantised && self.shape.packed_bits.is_none() {
            return None;
        }
        self.weights()?.parameters(self.shape.packed_bits)
    }

    pub fn is_in(&self, wanted: Format) -> bool {
        matches!(self.origin, Origin::Files { format, .. } if format == wanted)
    }

    /// A token reads only its own experts, and one row of an input embedding.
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
