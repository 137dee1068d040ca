//! What a model keeps of a sequence, layer by layer. GGUF and `config.json` both end up here.

use crate::fit::dtype::{Dtype, F16};
use crate::units::format_bytes;

/// llama.cpp rounds a cache up to this many tokens, and gives a window room for one micro-batch.
const LLAMA_CPP_ROUNDING: u64 = 256;
const LLAMA_CPP_MICRO_BATCH: u64 = 512;

/// Without layers for a model that generates no text, such as an encoder.
#[derive(Clone, Debug, Default)]
pub(in crate::fit) struct KvCache {
    pub(super) layers: Vec<Layer>,
    pub(super) follows_llama_cpp: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Layer {
    pub attention: Option<Attention>,
    pub index: Option<Index>,
    /// A recurrent layer's state, which does not grow.
    pub state_bytes: u64,
}

/// What is kept for each token.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Attention {
    pub heads: u64,
    pub key_width: u64,
    /// Zero in latent attention, where the values are part of the key.
    pub value_width: u64,
    /// The most tokens that it looks back.
    pub window: Option<u64>,
    /// It also keeps this many tokens of an encoder's output, whatever the context.
    pub encoder_tokens: u64,
    /// Whether a token reads only some of what is kept.
    pub is_sparse: bool,
}

/// A summary of each group of tokens, by which sparse attention chooses what to read.
#[derive(Clone, Copy, Debug)]
pub(super) struct Index {
    pub numbers: u64,
    pub group_tokens: u64,
}

impl KvCache {
    pub fn is_empty(&self) -> bool {
        self.layers.is_empty()
    }

    /// For one sequence.
    pub fn bytes(&self, tokens: u64, dtype: Dtype) -> u64 {
        self.bytes_by_layer(tokens, dtype).fold(0, u64::saturating_add)
    }

    pub fn bytes_by_layer(&self, tokens: u64, dtype: Dtype) -> impl Iterator<Item = u64> {
        let (slack, rounding) = match self.follows_llama_cpp {
            true => (LLAMA_CPP_MICRO_BATCH, LLAMA_CPP_ROUNDING),
            false => (0, 1),
        };
        self.layers.iter().map(move |layer| {
            let attention = layer.attention.map_or(0, |attention| {
                let kept = attention.window.map_or(tokens, |window| tokens.min(window + slack));
                attention.bytes(kept.div_ceil(rounding).saturating_mul(rounding), dtype)
            });
            // Runtimes do not all quantise an index with the cache.
            let index = layer.index.map_or(0, |Index { numbers, group_tokens }| {
                let each = dtype.bytes(numbers).max(F16.bytes(numbers));
                tokens.div_ceil(group_tokens).saturating_mul(each)
            });
            attention.saturating_add(index).saturating_add(layer.state_bytes)
        })
    }

    /// Cards must share each layer's KV heads evenly, or each head must go to equally many.
    pub fn splits_over(&self, cards: u64) -> bool {
        let mut heads = self.layers.iter().filter_map(|layer| Some(layer.attention?.heads));
        heads.all(|heads| heads.is_multiple_of(cards) || cards.is_multiple_of(heads))
    }

    /// What so many cards keep together. Each has at least one KV head, and a whole index.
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

    /// The keys and values that all layers make of one token.
    pub fn numbers_of_a_token(&self) -> u64 {
        let attending = self.layers.iter().filter_map(|layer| layer.attention);
        attending.map(|one| one.heads * (one.key_width + one.value_width)).sum()
    }

    /// The least that the token after these has to read.
    pub fn bytes_read(&self, tokens: u64, dtype: Dtype) -> u64 {
        let of_layer = |layer: &Layer| {
            let dense = layer.attention.filter(|attention| !attention.is_sparse);
            let read =
                |dense: Attention| dense.bytes(tokens.min(dense.window.unwrap_or(tokens)), dtype);
            dense.map_or(0, read).saturating_add(layer.state_bytes)
        };
        self.layers.iter().map(of_layer).fold(0, u64::saturating_add)
    }

    pub fn describe(&self) -> String {
        let attending: Vec<Attention> = self.layers.iter().filter_map(|l| l.attention).collect();
        let mut parts = Vec::new();
        if let Some(first) = attending.first() {
            let is_even = |other: &Attention| {
                (other.heads, other.key_width) == (first.heads, first.key_width)
            };
            let kept = match first {
                _ if !attending.iter().all(is_even) => "varying KV heads".to_owned(),
                Attention { value_width: 0, key_width, .. } => {
                    format!("one latent vector of {key_width}")
                }
                Attention { heads, key_width, .. } => format!("{heads} KV heads of {key_width}"),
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
        parts.extend((indexed > 0).then(|| format!("{indexed} with an index")));
        let states =
            || self.layers.iter().map(|layer| layer.state_bytes).filter(|bytes| *bytes > 0);
        if let count @ 1.. = states().count() {
            let bytes = format_bytes(states().fold(0, u64::saturating_add));
            parts.push(format!("{count} recurrent layers with {bytes} of state"));
        }
        parts.extend(self.follows_llama_cpp.then(|| "rounded up as llama.cpp does".to_owned()));
        parts.join(", ")
    }
}

impl Attention {
    /// Every head sees all tokens.
    pub fn full(heads: u64, key_width: u64, value_width: u64) -> Self {
        Self { heads, key_width, value_width, window: None, encoder_tokens: 0, is_sparse: false }
    }

    fn bytes(self, tokens: u64, dtype: Dtype) -> u64 {
        let [keys, values] =
            [self.key_width, self.value_width].map(|w| dtype.bytes(w * self.heads));
        tokens.saturating_add(self.encoder_tokens).saturating_mul(keys.saturating_add(values))
    }
}
