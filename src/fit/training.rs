//! Estimates the memory that training needs beyond the weights, with PyTorch and Transformers.

use super::dtype::F32;
use super::model::{Input, ModelShape};

/// The bytes of one f32 number.
const F32_BYTES: f64 = 4.0;

/// The number of a layer's matrices that get a LoRA adapter: four in attention, and three in the
/// feed-forward part.
const ADAPTERS_PER_LAYER: f64 = 7.0;

/// The bytes that training needs beyond the weights.
#[derive(Clone, Copy)]
pub(super) struct TrainingNeed {
    pub adapters: Option<u64>,
    pub gradients: u64,
    pub optimizer: u64,
    /// The bytes of the activations, or `None` if the length of the sequences is unknown.
    pub activations: Option<u64>,
}

impl TrainingNeed {
    pub fn total(&self) -> u64 {
        let parts = [
            self.adapters.unwrap_or(0),
            self.gradients,
            self.optimizer,
            self.activations.unwrap_or(0),
        ];
        parts.into_iter().fold(0, u64::saturating_add)
    }
}

/// The sides of one layer's matrices, and the number of layers.
#[derive(Clone, Copy)]
pub(super) struct Dimensions {
    pub layers: f64,
    pub width: f64,
    pub vocabulary: f64,
    mlp: f64,
    queries: f64,
    keys: f64,
    norms_heads: bool,
    /// Whether this is a vision transformer, which has plain norms, no gate in its feed-forward
    /// part and no vocabulary.
    is_vision: bool,
}

impl Dimensions {
    /// Takes the dimensions from `shape`, and guesses those that it lacks.
    ///
    /// The guess is a recent Llama of the same size. Each of its layers has 13 times the width
    /// squared in parameters, its width is 128 times its number of layers, and its vocabulary
    /// takes at most a quarter of its parameters.
    pub fn new(shape: &ModelShape, parameters: u64) -> Self {
        let mut layers = (parameters as f64 / (13.0 * 128.0 * 128.0)).cbrt().ceil().max(1.0);
        let mut width = 128.0 * layers;
        if let Some(known_layers) = shape.layers
            && let Some(known_width) = shape.width
        {
            layers = known_layers as f64;
            width = known_width as f64;
        }
        let is_vision = matches!(shape.input, Input::Patches(_));
        let usual_vocabulary = (parameters as f64 / 4.0 / width).min(128_000.0).floor();
        Self {
            layers,
            width,
            vocabulary: if is_vision { 0.0 } else { known_or(shape.vocabulary, usual_vocabulary) },
            mlp: known_or(shape.mlp_width, 3.5 * width),
            queries: known_or(shape.query_width, width),
            keys: known_or(shape.key_width, width / 4.0),
            norms_heads: shape.norms_heads,
            is_vision,
        }
    }

    /// Returns the number of gate matrices in a feed-forward part.
    fn gates(&self) -> f64 {
        if self.is_vision { 0.0 } else { 1.0 }
    }

    /// Returns the sum of the input widths of one layer's matrices.
    fn inputs(&self) -> f64 {
        (4.0 + self.gates()) * self.width + self.queries + self.mlp
    }

    /// Returns the sum of the output widths of one layer's matrices.
    fn outputs(&self) -> f64 {
        self.queries + 2.0 * (self.keys + self.width) + (1.0 + self.gates()) * self.mlp
    }
}

fn known_or(known: Option<u64>, guess: f64) -> f64 {
    match known {
        Some(value) => value as f64,
        None => guess,
    }
}

/// A model together with the way in which it is trained.
pub(super) struct Trainer {
    pub dimensions: Dimensions,
    pub parameters: u64,
    pub weights_bytes: u64,
    pub is_f32: bool,
    pub checkpoints: bool,
    pub lora_rank: Option<u64>,
}

impl Trainer {
    /// Estimates the need for a batch that has `tokens` in all its sequences together.
    pub fn need(&self, tokens: Option<f64>) -> TrainingNeed {
        let activations = tokens.map(|tokens| (self.activation_bytes_per_token() * tokens) as u64);
        let Some(rank) = self.lora_rank else {
            // AdamW keeps two moments, and an f32 copy of weights that are not f32.
            let copies = if self.is_f32 { 2 } else { 3 };
            let optimizer = F32.bytes(self.parameters).saturating_mul(copies);
            return TrainingNeed {
                adapters: None,
                gradients: self.weights_bytes,
                optimizer,
                activations,
            };
        };
        let sides = self.dimensions.inputs() + self.dimensions.outputs();
        let adapter_parameters = self.dimensions.layers * rank as f64 * sides;
        let adapter_bytes = F32.bytes(adapter_parameters as u64);
        TrainingNeed {
            adapters: Some(adapter_bytes),
            gradients: adapter_bytes,
            optimizer: adapter_bytes.saturating_mul(2),
            activations,
        }
    }

    /// Returns the peak of one token's activations. The peak comes as the backward pass starts:
    /// with the loss, or with the first layer that is computed again.
    fn activation_bytes_per_token(&self) -> f64 {
        let Dimensions { layers, width, vocabulary, mlp, is_vision, .. } = self.dimensions;
        let number_bytes = self.number_bytes();
        let layer = self.bytes_saved_per_layer();
        let logits = number_bytes * vocabulary;
        // The loss keeps the softmax of the logits, and the gradients of both, in f32.
        let loss = 3.0 * F32_BYTES * vocabulary;
        let gradient_bytes = if self.lora_rank.is_some() { F32_BYTES } else { number_bytes };
        let layer_gradients = 2.0 * mlp * gradient_bytes;
        let f32_copy = if is_vision { 0.0 } else { F32_BYTES };
        let last_norm = (f32_copy + 2.0 * number_bytes) * width;
        let beside_logits = if self.checkpoints {
            // A vision transformer has no large loss, so it peaks after its last norm is freed.
            let kept_norm = if is_vision { 0.0 } else { last_norm };
            layers * width * number_bytes + kept_norm + loss.max(layer + layer_gradients)
        } else {
            layers * layer + last_norm + loss.max(layer_gradients)
        };
        logits + beside_logits
    }

    fn number_bytes(&self) -> f64 {
        if self.is_f32 { F32_BYTES } else { 2.0 }
    }

    /// Returns the bytes per token that one layer saves for the backward pass, with fused attention.
    fn bytes_saved_per_layer(&self) -> f64 {
        let Dimensions { width, mlp, queries, keys, norms_heads, is_vision, .. } = self.dimensions;
        let number_bytes = self.number_bytes();
        let normalised_heads = if norms_heads { queries + keys } else { 0.0 };
        let normalised = 2.0 * width + normalised_heads;
        // Attention keeps its inputs and its output.
        let attention = 2.0 * (queries + keys);
        let always = if is_vision {
            // A plain norm keeps only its input, in the model's own type, and there is no gate.
            number_bytes * (normalised + attention + mlp)
        } else {
            // A norm keeps its input in f32, and the gate keeps three products.
            F32_BYTES * normalised + number_bytes * (attention + 3.0 * mlp)
        };
        let for_norms = if is_vision { 0.0 } else { normalised };
        // Only what is trained keeps its input.
        let for_trained_parts = match self.lora_rank {
            None => number_bytes * (for_norms + 2.0 * width + mlp),
            Some(rank) if self.is_f32 => {
                F32_BYTES * (2.0 * width + mlp + ADAPTERS_PER_LAYER * rank as f64)
            }
            // Each adapter has its own f32 copy of its input.
            Some(rank) => F32_BYTES * (self.dimensions.inputs() + ADAPTERS_PER_LAYER * rank as f64),
        };
        always + for_trained_parts
    }
}
