//! Describes what a model keeps of a sequence, layer by layer.
//!
//! GGUF metadata and `config.json` are both translated into these types.

use crate::fit::dtype::{Dtype, F16};
use crate::units::format_bytes;

/// llama.cpp rounds a cache up to a multiple of this many tokens.
const LLAMA_CPP_ROUNDING: u64 = 256;
/// llama.cpp gives a window extra room for one micro-batch of this many tokens.
const LLAMA_CPP_MICRO_BATCH: u64 = 512;

/// The cache of all layers. A model that generates no text, such as an encoder, has no layers here.
#[derive(Clone, Debug, Default)]
pub(in crate::fit) struct KvCache {
    pub(super) layers: Vec<LayerCache>,
    pub(super) follows_llama_cpp: bool,
}

/// The parts of the cache that one layer has.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct LayerCache {
    pub attention: Option<Attention>,
    pub index: Option<SparseIndex>,
    /// A recurrent layer's state, which does not grow.
    pub state_bytes: u64,
}

/// The keys and values that a layer's attention keeps for each token.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Attention {
    pub heads: u64,
    pub key_width: u64,
    /// The width of a value. It is zero in latent attention, where the values are part of the key.
    pub value_width: u64,
    /// The maximum number of tokens that the layer looks back.
    pub window: Option<u64>,
    /// The number of tokens of an encoder's output that the layer also keeps, whatever the context.
    pub encoder_tokens: u64,
    /// Whether a token reads only some of what is kept.
    pub is_sparse: bool,
}

/// A summary of each group of tokens, by which sparse attention chooses what to read.
#[derive(Clone, Copy, Debug)]
pub(super) struct SparseIndex {
    pub numbers: u64,
    pub group_tokens: u64,
}

impl KvCache {
    pub fn is_empty(&self) -> bool {
        self.layers.is_empty()
    }

    /// Returns the cache's size for one sequence of `tokens`.
    pub fn bytes(&self, tokens: u64, dtype: Dtype) -> u64 {
        self.bytes_by_layer(tokens, dtype).fold(0, u64::saturating_add)
    }

    pub fn bytes_by_layer(&self, tokens: u64, dtype: Dtype) -> impl Iterator<Item = u64> {
        self.layers.iter().map(move |layer| self.bytes_of_layer(layer, tokens, dtype))
    }

    fn bytes_of_layer(&self, layer: &LayerCache, tokens: u64, dtype: Dtype) -> u64 {
        let mut bytes = layer.state_bytes;
        if let Some(attention) = layer.attention {
            let kept = self.tokens_kept(attention, tokens);
            bytes = bytes.saturating_add(attention.bytes(kept, dtype));
        }
        if let Some(index) = layer.index {
            // Runtimes do not all quantise an index with the cache.
            let group_bytes = dtype.bytes(index.numbers).max(F16.bytes(index.numbers));
            let groups = tokens.div_ceil(index.group_tokens);
            bytes = bytes.saturating_add(groups.saturating_mul(group_bytes));
        }
        bytes
    }

    /// Returns the number of tokens for which the runtime allocates room in one layer.
    fn tokens_kept(&self, attention: Attention, tokens: u64) -> u64 {
        let slack = if self.follows_llama_cpp { LLAMA_CPP_MICRO_BATCH } else { 0 };
        let rounding = if self.follows_llama_cpp { LLAMA_CPP_ROUNDING } else { 1 };
        let kept = match attention.window {
            Some(window) => tokens.min(window + slack),
            None => tokens,
        };
        kept.div_ceil(rounding).saturating_mul(rounding)
    }

    /// Returns whether the cache divides over so many cards. Either the cards share each layer's KV
    /// heads evenly, or each head goes to equally many cards.
    pub fn splits_over(&self, cards: u64) -> bool {
        let mut heads = self.layers.iter().filter_map(|layer| Some(layer.attention?.heads));
        heads.all(|heads| heads.is_multiple_of(cards) || cards.is_multiple_of(heads))
    }

    /// Returns what so many cards keep together. Each card has at least one KV head, and a whole
    /// index.
    pub fn on_cards(&self, cards: u64) -> Self {
        let mut cache = self.clone();
        for layer in &mut cache.layers {
            if let Some(attention) = &mut layer.attention {
                attention.heads = attention.heads.max(cards);
            }
            if let Some(index) = &mut layer.index {
                index.numbers = index.numbers.saturating_mul(cards);
            }
        }
        cache
    }

    /// Returns how many numbers all layers make of one token, as keys and values.
    pub fn numbers_of_a_token(&self) -> u64 {
        let attending = self.layers.iter().filter_map(|layer| layer.attention);
        attending.map(|layer| layer.heads * (layer.key_width + layer.value_width)).sum()
    }

    /// Returns the minimum that must be read to generate the token after `tokens` earlier ones.
    pub fn bytes_read(&self, tokens: u64, dtype: Dtype) -> u64 {
        let mut bytes = 0u64;
        for layer in &self.layers {
            if let Some(attention) = layer.attention
                && !attention.is_sparse
            {
                let visible = tokens.min(attention.window.unwrap_or(tokens));
                bytes = bytes.saturating_add(attention.bytes(visible, dtype));
            }
            bytes = bytes.saturating_add(layer.state_bytes);
        }
        bytes
    }

    pub fn describe(&self) -> String {
        let attending: Vec<Attention> =
            self.layers.iter().filter_map(|layer| layer.attention).collect();
        let mut parts = Vec::new();
        if let Some(first) = attending.first() {
            let all_alike = attending
                .iter()
                .all(|other| other.heads == first.heads && other.key_width == first.key_width);
            let kept = if !all_alike {
                "varying KV heads".to_owned()
            } else if first.value_width == 0 {
                format!("one latent vector of {}", first.key_width)
            } else {
                format!("{} KV heads of {}", first.heads, first.key_width)
            };
            parts.push(format!("{} layers with {kept}", attending.len()));
            if first.encoder_tokens > 0 {
                parts.push(format!("each also keeping {} encoded tokens", first.encoder_tokens));
            }
        }
        let windows: Vec<u64> = attending.iter().filter_map(|attention| attention.window).collect();
        if let Some(window) = windows.first() {
            parts.push(format!("{} of them keeping a window of {window} tokens", windows.len()));
        }
        let indexed = self.layers.iter().filter(|layer| layer.index.is_some()).count();
        if indexed > 0 {
            parts.push(format!("{indexed} with an index"));
        }
        let recurrent = self.layers.iter().filter(|layer| layer.state_bytes > 0).count();
        if recurrent > 0 {
            let states = self.layers.iter().map(|layer| layer.state_bytes);
            let bytes = format_bytes(states.fold(0, u64::saturating_add));
            parts.push(format!("{recurrent} recurrent layers with {bytes} of state"));
        }
        if self.follows_llama_cpp {
            parts.push("rounded up as llama.cpp does".to_owned());
        }
        parts.join(", ")
    }
}

impl Attention {
    /// Returns attention in which every head sees all tokens.
    pub fn full(heads: u64, key_width: u64, value_width: u64) -> Self {
        Self { heads, key_width, value_width, window: None, encoder_tokens: 0, is_sparse: false }
    }

    fn bytes(self, tokens: u64, dtype: Dtype) -> u64 {
        let keys = dtype.bytes(self.key_width * self.heads);
        let values = dtype.bytes(self.value_width * self.heads);
        tokens.saturating_add(self.encoder_tokens).saturating_mul(keys.saturating_add(values))
    }
}
