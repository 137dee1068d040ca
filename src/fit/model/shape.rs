//! Holds a model's dimensions, whichever format they were read from.

use super::cache::KvCache;

/// The limits on layers and dimensions. They are far above any real model, and low enough that a
/// layer's products cannot overflow.
pub(super) const MAX_LAYERS: u64 = 4096;
pub(super) const MAX_DIMENSION: u64 = 1 << 20;

/// The limit on vocabularies and contexts.
const MAX_LENGTH: u64 = 1 << 30;

/// The kind of input that a model's sequences are made of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::fit) enum Input {
    Text,
    /// A vision transformer makes this many tokens of one picture.
    Patches(u64),
    /// Sound, or pictures that become no sequence of known length.
    Other,
}

/// A model's dimensions. Each one is `None` if it is unknown.
#[derive(Clone, Debug)]
pub(in crate::fit) struct ModelShape {
    pub input: Input,
    pub architecture: Option<String>,
    pub layers: Option<u64>,
    pub width: Option<u64>,
    /// The number of query heads in one layer.
    pub heads: Option<u64>,
    /// The width of the feed-forward part, with as many experts as one token uses.
    pub mlp_width: Option<u64>,
    /// The width of all query heads together.
    pub query_width: Option<u64>,
    /// The width of all key heads together.
    pub key_width: Option<u64>,
    /// Whether each query and key head is normalised, as in Qwen3.
    pub norms_heads: bool,
    pub vocabulary: Option<u64>,
    pub trained_context: Option<u64>,
    pub share_of_experts_used: Option<f64>,
    /// Whether the model's config names a method of quantisation.
    pub is_quantised: bool,
    /// The bits of one weight where several are packed into an integer.
    pub packed_bits: Option<u64>,
    /// The KV cache, or the reason why it is unknown.
    pub cache: Result<KvCache, String>,
}

impl ModelShape {
    pub(super) fn unknown(why: &str) -> Self {
        Self {
            input: Input::Text,
            architecture: None,
            layers: None,
            width: None,
            heads: None,
            mlp_width: None,
            query_width: None,
            key_width: None,
            norms_heads: false,
            vocabulary: None,
            trained_context: None,
            share_of_experts_used: None,
            is_quantised: false,
            packed_bits: None,
            cache: Err(why.to_owned()),
        }
    }
}

/// Returns `value` if it is above zero and within the limit.
pub(super) fn valid_length(value: u64) -> Option<u64> {
    (1..=MAX_LENGTH).contains(&value).then_some(value)
}

/// Returns the share of the experts that one token uses, if both counts are known and valid.
pub(super) fn share_of_experts(used: Option<u64>, count: Option<u64>) -> Option<f64> {
    let used = used?;
    let count = count?;
    if (1..=count).contains(&used) { Some(used as f64 / count as f64) } else { None }
}
