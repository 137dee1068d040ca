//! Finds a model's shape in GGUF metadata, which it reads as llama.cpp does.

use super::cache::{Attention, KvCache, LayerCache};
use super::gguf::{Metadata, MetadataValue, text};
use super::shape::{Input, MAX_DIMENSION, MAX_LAYERS, ModelShape, share_of_experts, valid_length};
use crate::fit::dtype::F32;

const WINDOW: &str = "attention.sliding_window";
const WINDOW_PATTERN: &str = "attention.sliding_window_pattern";
const KV_HEADS: &str = "attention.head_count_kv";

/// The ways in which an architecture's layers differ from each other.
#[derive(Clone, Copy, PartialEq)]
enum Layers {
    /// No layer keeps anything, because the model is an encoder.
    Uncached,
    /// Every layer sees all tokens, even if the metadata names a window.
    Full,
    /// All layers but the last of each period have a window. Its size is `usual` if the file names
    /// none.
    Sliding { period: u64, usual: Option<u64> },
    /// All layers but the last of each period have a window, and only the first `keeping` layers
    /// keep anything. Later layers use the cache of earlier ones.
    SlidingShared { period: u64, keeping: u64 },
    /// The file lists the layers that have a window.
    SlidingListed,
    /// Layers without KV heads are recurrent.
    RecurrentWithoutHeads,
    /// Layers with neither KV heads nor a feed-forward part are recurrent.
    RecurrentWithoutMlp,
    /// All layers but the last of each period are recurrent.
    RecurrentByPeriod,
    /// Every layer is recurrent, and also attends if it has KV heads.
    AllRecurrent,
}

/// The known architectures, with the names in a row separated by spaces.
/// `tests/models/llama_cpp.py` reads this table from the source, and compares each one with
/// llama.cpp.
const ARCHITECTURES: [(&str, Layers); 14] = [
    (
        "llama mistral3 qwen2 qwen2moe qwen2vl qwen3 qwen3moe qwen3vl qwen3vlmoe gemma phi2 phi3 \
         phimoe gpt2 gptneox falcon starcoder starcoder2 command-r olmo olmoe granite granitemoe \
         internlm2 glm4 glm4moe smollm3 deepseek deepseek2 minimax-m2 nemotron exaone seed_oss \
         ernie4_5 ernie4_5-moe hunyuan-dense hunyuan-moe bailingmoe2 dots1 arcee stablelm bloom deci",
        Layers::Full,
    ),
    ("gemma2", Layers::Sliding { period: 2, usual: Some(4096) }),
    ("gpt-oss", Layers::Sliding { period: 2, usual: None }),
    ("gemma3", Layers::Sliding { period: 6, usual: None }),
    ("cohere2 olmo2 afmoe", Layers::Sliding { period: 4, usual: None }),
    ("llama4", Layers::Sliding { period: 4, usual: Some(8192) }),
    ("exaone-moe", Layers::Sliding { period: 4, usual: Some(128) }),
    ("gemma3n", Layers::SlidingShared { period: 5, keeping: 20 }),
    ("gemma4 mimo2 step35", Layers::SlidingListed),
    ("jamba granitehybrid lfm2 lfm2moe kimi-linear", Layers::RecurrentWithoutHeads),
    ("nemotron_h nemotron_h_moe", Layers::RecurrentWithoutMlp),
    ("qwen3next qwen35 qwen35moe", Layers::RecurrentByPeriod),
    ("falcon-h1 mamba", Layers::AllRecurrent),
    (
        "bert nomic-bert nomic-bert-moe jina-bert-v2 jina-bert-v3 neo-bert modern-bert gemma-embedding",
        Layers::Uncached,
    ),
];

/// The metadata under one architecture's name.
struct Keys<'a> {
    metadata: &'a Metadata,
    architecture: &'a str,
}

pub(super) fn shape(metadata: &Metadata) -> ModelShape {
    let Some(architecture) = text(metadata, "general.architecture") else {
        return ModelShape::unknown("the file names no architecture");
    };
    let keys = Keys { metadata, architecture };
    let tokens = match metadata.get("tokenizer.ggml.tokens") {
        Some(MetadataValue::Array { count, .. }) => Some(*count),
        _ => None,
    };
    let used_experts = keys.number("expert_used_count");
    let mlp_width = match (used_experts, keys.number("expert_feed_forward_length")) {
        (Some(used), Some(expert_width)) => Some(used * expert_width),
        _ => keys.number("feed_forward_length"),
    };
    let vocabulary = tokens.or(keys.number("vocab_size"));
    let cache = keys.cache();
    ModelShape {
        input: if vocabulary.is_some() || cache.is_ok() { Input::Text } else { Input::Other },
        architecture: Some(architecture.to_owned()),
        layers: keys.number("block_count"),
        width: keys.number("embedding_length"),
        heads: keys.number("attention.head_count"),
        mlp_width,
        query_width: keys.width_of_all_heads("attention.head_count"),
        key_width: keys.width_of_all_heads(KV_HEADS),
        norms_heads: ["qwen3", "gemma3", "gemma4"]
            .iter()
            .any(|name| architecture.starts_with(name)),
        vocabulary,
        trained_context: keys.number("context_length"),
        share_of_experts_used: share_of_experts(used_experts, keys.number("expert_count")),
        is_quantised: false,
        packed_bits: None,
        cache,
    }
}

impl Keys<'_> {
    fn get(&self, key: &str) -> Option<&MetadataValue> {
        self.metadata.get(&format!("{}.{key}", self.architecture))
    }

    fn number(&self, key: &str) -> Option<u64> {
        match self.get(key)? {
            MetadataValue::Number(value) => valid_length(*value),
            _ => None,
        }
    }

    /// Returns a key's value for one layer, or `None` if the key is absent. Fails if the value is
    /// invalid.
    fn of_layer(&self, key: &str, layer: u64) -> Result<Option<u64>, String> {
        let value = match self.get(key) {
            None => return Ok(None),
            Some(MetadataValue::Number(value)) => Some(*value),
            Some(MetadataValue::Numbers(values)) => values.get(layer as usize).copied(),
            Some(_) => None,
        };
        match value {
            Some(value) if value <= MAX_DIMENSION => Ok(Some(value)),
            _ => Err(self.lacks(key)),
        }
    }

    /// Returns a value that must be there and above zero.
    fn required(&self, key: &str) -> Result<u64, String> {
        self.of_layer(key, 0)?.filter(|value| *value > 0).ok_or_else(|| self.lacks(key))
    }

    /// Returns the message for a key that is missing or invalid.
    fn lacks(&self, key: &str) -> String {
        format!("the file has no valid {}.{key}", self.architecture)
    }

    fn cache(&self) -> Result<KvCache, String> {
        let row = ARCHITECTURES
            .iter()
            .find(|(names, _)| names.split(' ').any(|name| name == self.architecture));
        let kind = match row {
            None => return Err(format!("devtool has no formula for '{}'", self.architecture)),
            Some((_, Layers::Uncached)) => return Ok(KvCache::default()),
            Some((_, kind)) => *kind,
        };
        let count = self.number("block_count").filter(|count| *count <= MAX_LAYERS);
        let count = count.ok_or_else(|| self.lacks("block_count"))?;
        // The last layers may only draft tokens, or use the cache of earlier ones.
        let drafting = self.number("nextn_predict_layers").unwrap_or(0);
        let sharing = self.number("attention.shared_kv_layers").unwrap_or(0);
        let keeping = match kind {
            Layers::SlidingShared { keeping, .. } => keeping,
            _ => count.saturating_sub(drafting + sharing),
        };
        let mut layers = Vec::new();
        for index in 0..count {
            let layer =
                if index < keeping { self.layer(kind, index)? } else { LayerCache::default() };
            layers.push(layer);
        }
        if layers.iter().all(|layer| layer.attention.is_none() && layer.state_bytes == 0) {
            return Err(self.lacks(KV_HEADS));
        }
        Ok(KvCache { layers, follows_llama_cpp: true })
    }

    fn layer(&self, kind: Layers, index: u64) -> Result<LayerCache, String> {
        let heads =
            self.of_layer(KV_HEADS, index)?.or(self.of_layer("attention.head_count", index)?);
        let heads = heads.ok_or_else(|| self.lacks("attention.head_count"))?;
        let is_recurrent = match kind {
            Layers::RecurrentWithoutHeads => heads == 0,
            Layers::RecurrentWithoutMlp => {
                heads == 0 && self.of_layer("feed_forward_length", index)?.unwrap_or(0) == 0
            }
            Layers::RecurrentByPeriod => {
                match self.of_layer("attention.recurrent_layers", index)? {
                    Some(listed) => listed > 0,
                    None => {
                        let period = self.number("full_attention_interval").unwrap_or(4);
                        !(index + 1).is_multiple_of(period)
                    }
                }
            }
            _ => kind == Layers::AllRecurrent,
        };
        let attends = heads > 0 && (!is_recurrent || kind == Layers::AllRecurrent);
        let mut cache = LayerCache::default();
        if attends {
            let window = self.window(kind, index)?;
            cache.attention = Some(self.attention(heads, window)?);
        }
        if is_recurrent {
            cache.state_bytes = F32.bytes(self.state_numbers(index)?);
        }
        Ok(cache)
    }

    fn attention(&self, heads: u64, window: Option<u64>) -> Result<Attention, String> {
        let is_latent = self.number("attention.key_length_mla").is_some()
            && self.number("attention.value_length_mla").is_some();
        let value_width = if is_latent { 0 } else { self.head_width("value", window.is_some())? };
        let key_width = self.head_width("key", window.is_some())?;
        Ok(Attention { window, ..Attention::full(heads, key_width, value_width) })
    }

    /// Returns the width of one head. `part` is `key` or `value`.
    fn head_width(&self, part: &str, slides: bool) -> Result<u64, String> {
        let sliding_key = format!("attention.{part}_length_swa");
        if slides && self.get(&sliding_key).is_some() {
            return self.required(&sliding_key);
        }
        let key = format!("attention.{part}_length");
        if self.get(&key).is_some() {
            return self.required(&key);
        }
        let width = self.required("embedding_length")?;
        let heads = self.required("attention.head_count")?;
        valid_length(width / heads).ok_or_else(|| self.lacks("embedding_length"))
    }

    /// Returns the width of all the heads that `count_key` counts.
    fn width_of_all_heads(&self, count_key: &str) -> Option<u64> {
        let heads = self.number(count_key)?;
        let head_width = self.head_width("key", false).ok()?;
        Some(heads * head_width)
    }

    /// Returns the window of one layer, or `None` if that layer sees all tokens.
    fn window(&self, kind: Layers, index: u64) -> Result<Option<u64>, String> {
        let (period, usual) = match kind {
            Layers::Sliding { period, usual } => (Some(period), usual),
            Layers::SlidingShared { period, .. } => (Some(period), None),
            Layers::SlidingListed => (None, None),
            _ => return Ok(None),
        };
        let is_listed = matches!(self.get(WINDOW_PATTERN), Some(MetadataValue::Numbers(_)));
        let slides = match period {
            Some(usual_period) if !is_listed => {
                let period = self.number(WINDOW_PATTERN).unwrap_or(usual_period);
                !(index + 1).is_multiple_of(period)
            }
            _ => {
                self.of_layer(WINDOW_PATTERN, index)?.ok_or_else(|| self.lacks(WINDOW_PATTERN))? > 0
            }
        };
        let window = self.of_layer(WINDOW, 0)?.or(usual).unwrap_or(0);
        Ok(if slides && window > 0 { Some(window) } else { None })
    }

    /// Returns how many numbers a recurrent layer's state has. A convolution keeps all but the
    /// newest of its inputs.
    fn state_numbers(&self, index: u64) -> Result<u64, String> {
        if self.get("shortconv.l_cache").is_some() {
            return Ok(
                self.required("embedding_length")? * (self.required("shortconv.l_cache")? - 1)
            );
        }
        let history = self.required("ssm.conv_kernel")? - 1;
        if self.get("kda.head_dim").is_some() {
            let heads = self.of_layer("attention.head_count", index)?.unwrap_or(0);
            let width = self.required("kda.head_dim")?;
            return Ok(heads * width * (3 * history + width));
        }
        let inner = self.required("ssm.inner_size")?;
        let state = self.required("ssm.state_size")?;
        let groups = self.of_layer("ssm.group_count", 0)?.unwrap_or(0);
        Ok(history * (inner + 2 * groups * state) + inner * state)
    }
}
