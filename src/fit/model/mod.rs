//! Models: from their files, from the hub, or from a figure. Only headers are read.

mod cache;
mod description;
mod gguf;
mod gguf_shape;
mod hub;
mod inventory;
mod layout;
mod reader;
mod safetensors;
mod shape;
mod shards;
mod store;
#[cfg(test)]
mod tests;
mod transformers;
mod weights;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub(super) use cache::KvCache;
pub(super) use description::{Description, Format, Origin};
pub(crate) use hub::{HUB_TIMEOUT, is_hub_name};
pub(super) use shape::{Input, Shape};
pub(super) use weights::Parts;

use crate::error::Result;
use crate::units::{format_bytes, format_count};
use reader::Reader;
use store::Disk;

/// A model to [`fit`](crate::fit()): its files, its size or its count of parameters.
#[derive(Clone, Debug)]
pub struct Model {
    /// Never empty.
    pub(super) quantisations: Vec<Description>,
}

impl Model {
    /// Reads the headers of a GGUF or safetensors file, or of a model's directory, which may hold
    /// several quantisations or only `config.json`. One shard stands for its whole set. This never
    /// uses the network.
    ///
    /// # Errors
    ///
    /// If a file is missing, cut short or malformed. The message names the file and the cause.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let find_base = |name: &str| match Path::new(name) {
            base if base.exists() => Reader { store: &Disk, find_base: None }.read(base, None),
            _ => hub::cached_base(name),
        };
        let reader = Reader { store: &Disk, find_base: Some(&find_base) };
        Ok(Self { quantisations: reader.read(path.as_ref(), None)? })
    }

    /// Reads `ORG/NAME[@REVISION][:QUANT]`, with or without `hf:`, or a URL, from the Hugging Face
    /// cache or else the hub. It follows the `HF_*` variables, and fetches only headers. Without the
    /// `hub` feature, only the cache is read.
    ///
    /// # Errors
    ///
    /// As [`open`](Self::open), and if the model is missing or gated, or the hub does not answer.
    pub fn from_hub(name: &str) -> Result<Self> {
        Self::from_hub_within(name, HUB_TIMEOUT)
    }

    pub(crate) fn from_hub_within(name: &str, timeout: Duration) -> Result<Self> {
        Ok(Self { quantisations: hub::read(name, timeout)? })
    }

    /// A model of which only the weights' size is known.
    pub fn of_size(bytes: u64) -> Self {
        Self::of_figure(format_bytes(bytes), Origin::Size(bytes), "only a size was given")
    }

    /// A model of which only the count of parameters is known. It needs a
    /// [`dtype`](crate::FitOptions::dtype).
    pub fn of_parameters(count: u64) -> Self {
        let name = format!("{} parameters", format_count(count));
        Self::of_figure(name, Origin::Count(count), "only a count was given")
    }

    fn of_figure(name: String, origin: Origin, why: &str) -> Self {
        Self {
            quantisations: vec![Description::new(name, origin, Shape::unknown(why), Vec::new())],
        }
    }

    /// Those that were read.
    pub(crate) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.quantisations.iter().flat_map(|one| &one.files)
    }
}
