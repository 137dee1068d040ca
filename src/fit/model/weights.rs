//! The running totals of a model's tensors, which are never kept one by one.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::shape::MAX_LAYERS;
use crate::units::format_bytes;

const EMBEDDINGS: [&str; 7] = [
    "token_embd.weight",
    "embed_tokens.weight",
    "embed_in.weight",
    "wte.weight",
    "word_embeddings.weight",
    "tok_embeddings.weight",
    "backbone.embeddings.weight",
];

/// Within names: tables of which a token reads one row, and what serves only pictures, sound or drafts.
const IDLE: [&str; 10] = [
    "per_layer_token_embd",
    "embed_tokens_per_layer",
    "position_embd",
    "wpe.",
    "vision_",
    "visual.",
    "audio_",
    "projector",
    "mtp.",
    "mtp_",
];

/// Within names: the scales and zero points of quantised matrices, which are no parameters.
const SCALES: [&str; 9] = [
    ".qzeros",
    ".g_idx",
    "scales",
    "_scale",
    ".biases",
    "absmax",
    "quant_map",
    ".quant_state.",
    ".weight_shape",
];

/// The first of these counts, since T5 numbers the parts of a `block` as its `layer`s.
const BEFORE_LAYER_NUMBER: [&str; 6] = ["blk", "layers", "layer", "h", "blocks", "block"];

const PACKING_TYPES: [&str; 3] = ["u8", "i32", "u32"];

/// Bytes or numbers, in all and in the parts that are treated differently.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::fit) struct Parts {
    pub all: u64,
    pub embedding: u64,
    /// Zero if the embedding serves as the output layer too.
    pub output: u64,
    pub experts: u64,
    /// Not read to generate a token of text.
    pub idle: u64,
}

impl Parts {
    /// A sound checkpoint may lack the rest: an embedder has no output layer, and a draft head
    /// borrows its embedding.
    pub(super) fn in_layers(&self) -> u64 {
        let rest = self.embedding.saturating_add(self.output).saturating_add(self.idle);
        self.all.saturating_sub(rest)
    }

    fn of_tensor(name: &str, size: u64) -> Self {
        let mut parts = Self { all: size, ..Self::default() };
        let is_output = name == "output.weight" || name.contains("lm_head.");
        if IDLE.iter().any(|part| name.contains(part)) {
            parts.idle = size;
        } else if ["_exps.", "_chexps.", ".experts."].iter().any(|part| name.contains(part)) {
            parts.experts = size;
        } else if EMBEDDINGS.iter().any(|end| name.ends_with(end)) {
            parts.embedding = size;
        } else if is_output || name == "embed_out.weight" {
            parts.output = size;
        }
        parts
    }

    fn add(&mut self, more: Self) {
        *self = Self {
            all: self.all.saturating_add(more.all),
            embedding: self.embedding.saturating_add(more.embedding),
            output: self.output.saturating_add(more.output),
            experts: self.experts.saturating_add(more.experts),
            idle: self.idle.saturating_add(more.idle),
        };
    }
}

#[derive(Clone, Debug, Default)]
pub(in crate::fit) struct Weights {
    pub bytes: Parts,
    /// As they are stored, without scales.
    pub numbers: Parts,
    /// The bytes of each numbered layer.
    pub layers: BTreeMap<u64, Parts>,
    pub(super) tensors: u64,
    pub(super) adapter_tensors: u64,
    files: usize,
    packed_bytes: u64,
    packed_numbers: u64,
    bytes_by_type: BTreeMap<String, u64>,
}

impl Weights {
    pub(super) fn of_one_file() -> Self {
        Self { files: 1, ..Self::default() }
    }

    pub(super) fn add(&mut self, name: &str, dtype: &str, numbers: u64, bytes: u64) {
        let (dtype, parts) = (dtype.to_ascii_lowercase(), Parts::of_tensor(name, bytes));
        self.bytes.add(parts);
        if !SCALES.iter().any(|part| name.contains(part)) {
            self.numbers.add(Parts::of_tensor(name, numbers));
            if PACKING_TYPES.contains(&dtype.as_str()) {
                self.packed_bytes = self.packed_bytes.saturating_add(bytes);
                self.packed_numbers = self.packed_numbers.saturating_add(numbers);
            }
        }
        if let Some(layer) = layer_of(name).filter(|_| parts.idle == 0) {
            self.layers.entry(layer).or_default().add(parts);
        }
        self.add_type(dtype, bytes);
        self.adapter_tensors += u64::from(name.contains(".lora_") || name.contains(".lora."));
        self.tensors += 1;
    }

    fn add_type(&mut self, dtype: String, bytes: u64) {
        let total = self.bytes_by_type.entry(dtype).or_default();
        *total = total.saturating_add(bytes);
    }

    pub(super) fn merge(&mut self, more: Self) {
        self.bytes.add(more.bytes);
        self.numbers.add(more.numbers);
        for (layer, parts) in more.layers {
            self.layers.entry(layer).or_default().add(parts);
        }
        for (dtype, bytes) in more.bytes_by_type {
            self.add_type(dtype, bytes);
        }
        self.tensors += more.tensors;
        self.adapter_tensors += more.adapter_tensors;
        self.files += more.files;
        self.packed_bytes = self.packed_bytes.saturating_add(more.packed_bytes);
        self.packed_numbers = self.packed_numbers.saturating_add(more.packed_numbers);
    }

    /// The types, the one with the most bytes first.
    fn types(&self) -> Vec<&str> {
        let mut types: Vec<_> = self.bytes_by_type.iter().collect();
        types.sort_by_key(|(_, bytes)| Reverse(**bytes));
        types.into_iter().map(|(name, _)| name.as_str()).collect()
    }

    /// GPTQ, AWQ and their kin hide several weights in each integer, so `numbers` is too low.
    pub fn is_packed(&self) -> bool {
        self.packed_bytes > self.bytes.all / 10
    }

    /// Packed weights can be counted only if the bits of each are known.
    pub fn parameters(&self, packed_bits: Option<u64>) -> Option<u64> {
        if !self.is_packed() {
            return Some(self.numbers.all);
        }
        let unpacked = self.packed_bytes.checked_mul(8)?.checked_div(packed_bits?)?;
        self.numbers.all.checked_sub(self.packed_numbers)?.checked_add(unpacked)
    }

    pub fn describe(&self) -> String {
        let files =
            if self.files > 1 { format!(" in {} files", self.files) } else { String::new() };
        format!("{} tensors{files}, of {}", self.tensors, self.types().join(", "))
    }
}

fn layer_of(name: &str) -> Option<u64> {
    // llama.cpp keeps these two of Gemma's with the first layer.
    if ["per_layer_model_proj.weight", "per_layer_proj_norm.weight"].contains(&name) {
        return Some(0);
    }
    let number = name.split('.').skip_while(|word| !BEFORE_LAYER_NUMBER.contains(word)).nth(1)?;
    number.parse().ok().filter(|layer| *layer < MAX_LAYERS)
}

/// Refuses a file whose tensors end beyond its data.
pub(super) fn check_length(needed: u64, present: u64) -> Result<(), String> {
    match needed.saturating_sub(present) {
        0 => Ok(()),
        lacking => Err(format!(
            "it is cut short: {} of its tensors are missing; download it again",
            format_bytes(lacking)
        )),
    }
}
