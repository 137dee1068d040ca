//! What training needs beyond the weights, as PyTorch and Transformers run it.

use super::dtype::F32;
use super::model::{Input, Shape};

#[derive(Clone, Copy)]
pub(super) struct Training {
    pub adapters: Option<u64>,
    pub gradients: u64,
    pub optimizer: u64,
    /// `None` if the length of the sequences is unknown.
    pub activations: Option<u64>,
}

/// The sides of one layer's matrices, and how many layers there are.
#[derive(Clone, Copy)]
pub(super) struct Dimensions {
    pub layers: f64,
    pub width: f64,
    pub vocabulary: f64,
    mlp: f64,
    queries: f64,
    keys: f64,
    norms_heads: bool,
    /// A vision transformer has plain norms, no gate in its feed-forward part and no vocabulary.
    is_vision: bool,
}

impl Dimensions {
    /// What is unknown is that of a recent Llama of this size: 13 times the width squared in each
    /// layer, a width of 128 for each layer, and a vocabulary that takes at most a quarter.
    pub fn new(shape: &Shape, parameters: u64) -> Self {
        let usual_layers = (parameters as f64 / (13.0 * 128.0 * 128.0)).cbrt().ceil().max(1.0);
        let known = shape.layers.zip(shape.width);
        let (layers, width) =
            known.map_or((usual_layers, 128.0 * usual_layers), |(l, w)| (l as f64, w as f64));
        let or = |side: Option<u64>, usual: f64| side.map_or(usual, |side| side as f64);
        let is_vision = matches!(shape.input, Input::Patches(_));
        let usual_vocabulary = (parameters as f64 / 4.0 / width).min(128_000.0).floor();
        Self {
            layers,
            width,
            vocabulary: if is_vision { 0.0 } else { or(shape.vocabulary, usual_vocabulary) },
            mlp: or(shape.mlp_width, 3.5 * width),
            queries: or(shape.query_width, width),
            keys: or(shape.key_width, width / 4.0),
            norms_heads: shape.norms_heads,
            is_vision,
        }
    }

    fn gates(&self) -> f64 {
        if self.is_vision { 0.0 } else { 1.0 }
    }

    /// The inputs of a layer's matrices together.
    fn inputs(&self) -> f64 {
        (4.0 + self.gates()) * self.width + self.queries + self.mlp
    }

    fn outputs(&self) -> f64 {
        self.queries + 2.0 * (self.keys + self.width) + (1.0 + self.gates()) * self.mlp
    }
}

pub(super) struct Trainer {
    pub dimensions: Dimensions,
    pub parameters: u64,
    pub weights_bytes: u64,
    pub is_f32: bool,
    pub checkpoints: bool,
    pub lora_rank: Option<u64>,
}

impl Trainer {
    pub fn need(&self, tokens: Option<f64>) -> Training {
        let activations = tokens.map(|tokens| (self.bytes_of_a_token() * tokens) as u64);
        let Some(rank) = self.lora_rank else {
            let copies = if self.is_f32 { 2 } else { 3 };
            let optimizer = F32.bytes(self.parameters).saturating_mul(copies);
            return Training {
                adapters: None,
                gradients: self.weights_bytes,
                optimizer,
                activations,
            };
        };
        let sides = &self.dimensions;
        let bytes =
            F32.bytes((sides.layers * rank as f64 * (sides.inputs() + sides.outputs())) as u64);
        Training {
            adapters: Some(bytes),
            gradients: bytes,
            optimizer: bytes.saturating_mul(2),
            activations,
        }
    }

    /// The peak comes as the backward pass starts: with the loss, or with the first layer that is
    /// computed again.
    fn bytes_of_a_token(&self) -> f64 {
        let Dimensions { layers, width, vocabulary, mlp, .. } = self.dimensions;
        let (number, layer) = (self.number_bytes(), self.saved_by_a_layer());
        // Beside the logits: their softmax, and the gradients of both, in f32.
        let (logits, loss) = (number * vocabulary, 12.0 * vocabulary);
        let layer_gradients = 2.0 * mlp * if self.lora_rank.is_some() { 4.0 } else { number };
        let f32_copy = if self.dimensions.is_vision { 0.0 } else { 4.0 };
        let last_norm = (f32_copy + 2.0 * number) * width;
        logits
            + match self.checkpoints {
                true => layers * width * number + last_norm + loss.max(layer + layer_gradients),
                false => layers * layer + last_norm + loss.max(layer_gradients),
            }
    }

    fn number_bytes(&self) -> f64 {
        if self.is_f32 { 4.0 } else { 2.0 }
    }

    /// For the backward pass, with fused attention.
    fn saved_by_a_layer(&self) -> f64 {
        let Dimensions { width, mlp, queries, keys, norms_heads, .. } = self.dimensions;
        let normalised = 2.0 * width + if norms_heads { queries + keys } else { 0.0 };
        // A norm keeps its input in f32; attention, its inputs and output; the gate, three products.
        let attention = 2.0 * (queries + keys);
        let mut always = 4.0 * normalised + self.number_bytes() * (attention + 3.0 * mlp);
        let mut for_norms = normalised;
        if self.dimensions.is_vision {
            // A plain norm keeps only its input, in the model's own type, and there is no gate.
            always = self.number_bytes() * (normalised + attention + mlp);
            for_norms = 0.0;
        }
        always
            + match self.lora_rank {
                // Only what is trained keeps its input.
                None => self.number_bytes() * (for_norms + 2.0 * width + mlp),
                Some(rank) if self.is_f32 => 4.0 * (2.0 * width + mlp + 7.0 * rank as f64),
                // Each adapter has its own f32 copy.
                Some(rank) => 4.0 * (self.dimensions.inputs() + 7.0 * rank as f64),
            }
    }
}
