//! Reads a model from its files, from the hub, or from a figure. Only headers are read.
//!
//! The result is one `Description` (`description.rs`) for each quantisation. It holds the totals of
//! the tensors (`weights.rs`), the dimensions (`shape.rs`) and what each layer keeps of a sequence
//! (`cache.rs`). The rest of `fit` works from that alone. `reader.rs` runs steps 2 to 5.
//!
//! | Step | Files |
//! |---|---|
//! | 1. Open the place where the files are | `store.rs` for a disk, `hub/` for the Hugging Face hub |
//! | 2. Decide which files are the model | `layout.rs`, `shards.rs` |
//! | 3. Add up the tensors in their headers | `gguf.rs`, `safetensors.rs` |
//! | 4. Find the dimensions and the cache | `gguf_shape.rs`, or `transformers/` for `config.json` |
//! | 5. Account for the files that were left out | `inventory.rs` |
//!
//! A model family is a row of `transformers/families.txt`, and for GGUF a name in `gguf_shape.rs`.
//! `parallel.rs` reads several headers at once.

mod cache;
mod description;
mod gguf;
mod gguf_shape;
mod hub;
mod inventory;
mod layout;
mod parallel;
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
pub(super) use description::{Description, Origin, WeightFormat};
pub(crate) use hub::{HUB_TIMEOUT, is_hub_name};
pub(super) use shape::{Input, ModelShape};
pub(super) use weights::Parts;

use crate::error::Result;
use crate::units::{format_bytes, format_count};
use reader::Reader;
use store::DiskStore;

/// A model to [`fit`](crate::fit()): its files, its size or its count of parameters.
#[derive(Clone, Debug)]
pub struct Model {
    /// One description for each quantisation. The list is never empty.
    pub(super) quantisations: Vec<Description>,
}

impl Model {
    /// Reads the headers of a GGUF or safetensors file, or of a model's directory, which may hold
    /// several quantisations or only `config.json`. One shard stands for its whole set. This never
    /// uses the network.
    ///
    /// # Errors
    ///
    /// Fails if a file is missing, cut short or malformed. The message names the file and the cause.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let reader = Reader { store: &DiskStore, find_base: Some(&find_local_base) };
        Ok(Self { quantisations: reader.read(path.as_ref(), None)? })
    }

    /// Reads `ORG/NAME[@REVISION][:QUANT]`, with or without `hf:`, or a URL, from the Hugging Face
    /// cache or else the hub. It follows the `HF_*` variables, and fetches only headers. Without the
    /// `hub` feature, only the cache is read.
    ///
    /// # Errors
    ///
    /// Fails where [`open`](Self::open) does, and also if the model is missing or gated, or the hub
    /// does not answer.
    pub fn from_hub(name: &str) -> Result<Self> {
        Self::from_hub_within(name, HUB_TIMEOUT)
    }

    pub(crate) fn from_hub_within(name: &str, timeout: Duration) -> Result<Self> {
        Ok(Self { quantisations: hub::read(name, timeout)? })
    }

    /// Returns a model of which only the weights' size is known.
    pub fn of_size(bytes: u64) -> Self {
        Self::of_figure(format_bytes(bytes), Origin::Size(bytes), "only a size was given")
    }

    /// Returns a model of which only the count of parameters is known. It needs a
    /// [`dtype`](crate::FitOptions::dtype).
    pub fn of_parameters(count: u64) -> Self {
        let name = format!("{} parameters", format_count(count));
        Self::of_figure(name, Origin::Count(count), "only a count was given")
    }

    fn of_figure(name: String, origin: Origin, why: &str) -> Self {
        Self {
            quantisations: vec![Description::new(
                name,
                origin,
                ModelShape::unknown(why),
                Vec::new(),
            )],
        }
    }

    /// Returns the local files that were read.
    pub(crate) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.quantisations.iter().flat_map(|description| &description.files)
    }
}

/// Reads an adapter's base model from a path, or else from the Hugging Face cache.
fn find_local_base(name: &str) -> Result<Vec<Description>> {
    let path = Path::new(name);
    if !path.exists() {
        return hub::cached_base(name);
    }
    let reader = Reader { store: &DiskStore, find_base: None };
    reader.read(path, None)
}
