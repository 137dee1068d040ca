//! Adds up a model's tensors. Only totals are kept, never the tensors one by one.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::shape::MAX_LAYERS;
use crate::units::format_bytes;

/// The endings of the names of input embeddings.
const EMBEDDINGS: [&str; 7] = [
    "token_embd.weight",
    "embed_tokens.weight",
    "embed_in.weight",
    "wte.weight",
    "word_embeddings.weight",
    "tok_embeddings.weight",
    "backbone.embeddings.weight",
];

/// Parts of the names of tensors that generating text hardly reads: tables of which a token reads
/// one row, and tensors that serve only pictures, sound or drafts.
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

/// Parts of the names of the scales and zero points of quantised matrices, which are not
/// parameters.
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

/// The words that come before a layer's number in a tensor's name. Only the first one in a name
/// counts, since T5 numbers the parts of a `block` as its `layer`s.
const BEFORE_LAYER_NUMBER: [&str; 6] = ["blk", "layers", "layer", "h", "blocks", "block"];

/// Parts of the names of the tensors of experts.
const EXPERTS: [&str; 3] = ["_exps.", "_chexps.", ".experts."];

/// The integer types in which quantisers pack several weights.
const PACKING_TYPES: [&str; 3] = ["u8", "i32", "u32"];

/// A total of bytes or of numbers, with the parts of it that are treated differently.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::fit) struct Parts {
    pub all: u64,
    pub embedding: u64,
    /// The output layer. It is zero if the embedding serves as the output layer too.
    pub output: u64,
    pub experts: u64,
    /// The part that is not read to generate a token of text.
    pub idle: u64,
}

impl Parts {
    /// Returns the part that is in the layers. A valid checkpoint may lack the rest: an embedder
    /// has no output layer, and a draft head borrows its embedding.
    pub(super) fn in_layers(&self) -> u64 {
        let rest = self.embedding.saturating_add(self.output).saturating_add(self.idle);
        self.all.saturating_sub(rest)
    }

    /// Assigns the size of one tensor to the part that its name shows.
    fn of_tensor(name: &str, size: u64) -> Self {
        let mut parts = Self { all: size, ..Self::default() };
        let is_output =
            name == "output.weight" || name == "embed_out.weight" || name.contains("lm_head.");
        if IDLE.iter().any(|part| name.contains(part)) {
            parts.idle = size;
        } else if EXPERTS.iter().any(|part| name.contains(part)) {
            parts.experts = size;
        } else if EMBEDDINGS.iter().any(|end| name.ends_with(end)) {
            parts.embedding = size;
        } else if is_output {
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

/// The totals of all of a model's tensors.
#[derive(Clone, Debug, Default)]
pub(in crate::fit) struct Weights {
    pub bytes: Parts,
    /// The count of numbers as they are stored, without scales.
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

    /// Adds one tensor.
    pub(super) fn add(&mut self, name: &str, dtype: &str, numbers: u64, bytes: u64) {
        let dtype = dtype.to_ascii_lowercase();
        let parts = Parts::of_tensor(name, bytes);
        self.bytes.add(parts);
        if !SCALES.iter().any(|part| name.contains(part)) {
            self.numbers.add(Parts::of_tensor(name, numbers));
            if PACKING_TYPES.contains(&dtype.as_str()) {
                self.packed_bytes = self.packed_bytes.saturating_add(bytes);
                self.packed_numbers = self.packed_numbers.saturating_add(numbers);
            }
        }
        if parts.idle == 0
            && let Some(layer) = layer_of(name)
        {
            self.layers.entry(layer).or_default().add(parts);
        }
        self.add_type(dtype, bytes);
        if name.contains(".lora_") || name.contains(".lora.") {
            self.adapter_tensors += 1;
        }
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

    /// Returns the names of the number types, starting with the one that has the most bytes.
    fn types(&self) -> Vec<&str> {
        let mut types: Vec<_> = self.bytes_by_type.iter().collect();
        types.sort_by_key(|(_, bytes)| Reverse(**bytes));
        types.into_iter().map(|(name, _)| name.as_str()).collect()
    }

    /// Returns whether several weights are packed in each integer, as in GPTQ and AWQ. If they are,
    /// `numbers` is too low.
    pub fn is_packed(&self) -> bool {
        self.packed_bytes > self.bytes.all / 10
    }

    /// Returns the count of parameters. Packed weights can be counted only if the bits of each are
    /// known.
    pub fn parameters(&self, packed_bits: Option<u64>) -> Option<u64> {
        if !self.is_packed() {
            return Some(self.numbers.all);
        }
        let unpacked = self.packed_bytes.checked_mul(8)?.checked_div(packed_bits?)?;
        let never_packed = self.numbers.all.checked_sub(self.packed_numbers)?;
        never_packed.checked_add(unpacked)
    }

    pub fn describe(&self) -> String {
        let files =
            if self.files > 1 { format!(" in {} files", self.files) } else { String::new() };
        format!("{} tensors{files}, of {}", self.tensors, self.types().join(", "))
    }
}

/// Returns the number of the layer that a tensor belongs to.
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
