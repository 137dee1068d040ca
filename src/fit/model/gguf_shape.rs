//! A model's shape from GGUF metadata, read as llama.cpp reads it.

use super::cache::{Attention, KvCache, Layer};
use super::gguf::{Metadata, Value, text};
use super::shape::{Input, MAX_DIMENSION, MAX_LAYERS, Shape, length, share_of_experts};
use crate::fit::dtype::F32;

const WINDOW: &str = "attention.sliding_window";
const WINDOW_PATTERN: &str = "attention.sliding_window_pattern";
const KV_HEADS: &str = "attention.head_count_kv";

/// How an architecture's layers differ.
#[derive(Clone, Copy, PartialEq)]
enum Layers {
    /// An encoder, which keeps nothing.
    Uncached,
    /// Even where the metadata names a window.
    Full,
    /// All but the last of each period have a window, which is `usual` where the file names none.
    Sliding { period: u64, usual: Option<u64> },
    /// The same, and only this many layers keep anything: later ones use their cache.
    SlidingShared { period: u64, keeping: u64 },
    /// The file lists those with a window.
    SlidingListed,
    /// Those without KV heads are recurrent.
    RecurrentWithoutHeads,
    /// Those with neither KV heads nor a feed-forward part are recurrent.
    RecurrentWithoutMlp,
    /// All but the last of each period are recurrent.
    RecurrentByPeriod,
    /// Each is recurrent, and attends too if it has KV heads.
    AllRecurrent,
}

/// `tests/models/llama_cpp.py` compares each architecture here with llama.cpp.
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

pub(super) fn shape(metadata: &Metadata) -> Shape {
    let Some(architecture) = text(metadata, "general.architecture") else {
        return Shape::unknown("the file names no architecture");
    };
    let keys = Keys { metadata, architecture };
    let tokens = match metadata.get("tokenizer.ggml.tokens") {
        Some(Value::Array { count, .. }) => Some(*count),
        _ => None,
    };
    let all_heads = |key| Some(keys.number(key)? * keys.head_width("key", false).ok()?);
    let used_experts = keys.number("expert_used_count");
    let expert_width = used_experts.zip(keys.number("expert_feed_forward_length"));
    let vocabulary = tokens.or(keys.number("vocab_size"));
    let cache = keys.cache();
    Shape {
        input: if vocabulary.is_some() || cache.is_ok() { Input::Text } else { Input::Other },
        architecture: Some(architecture.to_owned()),
        layers: keys.number("block_count"),
        width: keys.number("embedding_length"),
        heads: keys.number("attention.head_count"),
        mlp_width: expert_width
            .map(|(used, width)| used * width)
            .or(keys.number("feed_forward_length")),
        query_width: all_heads("attention.head_count"),
        key_width: all_heads(KV_HEADS),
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
    fn get(&self, key: &str) -> Option<&Value> {
        self.metadata.get(&format!("{}.{key}", self.architecture))
    }

    fn number(&self, key: &str) -> Option<u64> {
        match self.get(key)? {
            Value::Number(value) => length(*value),
            _ => None,
        }
    }

    /// `None` if the key is absent. One that is there must make sense.
    fn of_layer(&self, key: &str, layer: u64) -> Result<Option<u64>, String> {
        let value = match self.get(key) {
            None => return Ok(None),
            Some(Value::Number(value)) => Some(*value),
            Some(Value::Numbers(values)) => values.get(layer as usize).copied(),
            Some(_) => None,
        };
        value.filter(|value| *value <= MAX_DIMENSION).map(Some).ok_or_else(|| self.lacks(key))
    }

    fn required(&self, key: &str) -> Result<u64, String> {
        self.of_layer(key, 0)?.filter(|value| *value > 0).ok_or_else(|| self.lacks(key))
    }

    fn lacks(&self, key: &str) -> String {
        format!("the file has no sound {}.{key}", self.architecture)
    }

    fn cache(&self) -> Result<KvCache, String> {
        let is_named = |names: &str| names.split(' ').any(|name| name == self.architecture);
        let kind = match ARCHITECTURES.iter().find(|(names, _)| is_named(names)) {
            None => return Err(format!("devtool has no formula for '{}'", self.architecture)),
            Some((_, Layers::Uncached)) => return Ok(KvCache::default()),
            Some((_, kind)) => *kind,
        };
        let count = self.number("block_count").filter(|count| *count <= MAX_LAYERS);
        let count = count.ok_or_else(|| self.lacks("block_count"))?;
        // The last layers may only draft tokens, or use the cache of earlier ones.
        let spare =
            ["nextn_predict_layers", "attention.shared_kv_layers"].map(|key| self.number(key));
        let keeping = match kind {
            Layers::SlidingShared { keeping, .. } => keeping,
            _ => count.saturating_sub(spare.into_iter().flatten().sum()),
        };
        let layer = |nth| if nth < keeping { self.layer(kind, nth) } else { Ok(Layer::default()) };
        let layers: Vec<Layer> = (0..count).map(layer).collect::<Result<_, _>>()?;
        if layers.iter().all(|layer| layer.attention.is_none() && layer.state_bytes == 0) {
            return Err(self.lacks(KV_HEADS));
        }
        Ok(KvCache { layers, follows_llama_cpp: true })
    }

    fn layer(&self, kind: Layers, nth: u64) -> Result<Layer, String> {
        let heads = self.of_layer(KV_HEADS, nth)?.or(self.of_layer("attention.head_count", nth)?);
        let heads = heads.ok_or_else(|| self.lacks("attention.head_count"))?;
        let is_recurrent = match kind {
            Layers::RecurrentWithoutHeads => heads == 0,
            Layers::RecurrentWithoutMlp => {
                heads == 0 && self.of_layer("feed_forward_length", nth)?.unwrap_or(0) == 0
            }
            Layers::RecurrentByPeriod => match self.of_layer("attention.recurrent_layers", nth)? {
                Some(listed) => listed > 0,
                None => {
                    !(nth + 1).is_multiple_of(self.number("full_attention_interval").unwrap_or(4))
                }
            },
            _ => kind == Layers::AllRecurrent,
        };
        let attends = heads > 0 && (!is_recurrent || kind == Layers::AllRecurrent);
        Ok(Layer {
            attention: attends
                .then(|| self.attention(heads, self.window(kind, nth)?))
                .transpose()?,
            index: None,
            state_bytes: if is_recurrent { F32.bytes(self.state_numbers(nth)?) } else { 0 },
        })
    }

    fn attention(&self, heads: u64, window: Option<u64>) -> Result<Attention, String> {
        let is_latent = self.number("attention.key_length_mla").is_some()
            && self.number("attention.value_length_mla").is_some();
        let value_width = if is_latent { 0 } else { self.head_width("value", window.is_some())? };
        let key_width = self.head_width("key", window.is_some())?;
        Ok(Attention { window, ..Attention::full(heads, key_width, value_width) })
    }

    /// Of a `key` or a `value`.
    fn head_width(&self, of: &str, slides: bool) -> Result<u64, String> {
        let (own, sliding) =
            (format!("attention.{of}_length"), format!("attention.{of}_length_swa"));
        match [sliding, own]
            .into_iter()
            .skip(usize::from(!slides))
            .find(|key| self.get(key).is_some())
        {
            Some(key) => self.required(&key),
            None => {
                length(self.required("embedding_length")? / self.required("attention.head_count")?)
                    .ok_or_else(|| self.lacks("embedding_length"))
            }
        }
    }

    fn window(&self, kind: Layers, nth: u64) -> Result<Option<u64>, String> {
        let (period, usual) = match kind {
            Layers::Sliding { period, usual } => (Some(period), usual),
            Layers::SlidingShared { period, .. } => (Some(period), None),
            Layers::SlidingListed => (None, None),
            _ => return Ok(None),
        };
        let slides = match (self.get(WINDOW_PATTERN), period) {
            (Some(Value::Numbers(_)), _) | (_, None) => {
                self.of_layer(WINDOW_PATTERN, nth)?.ok_or_else(|| self.lacks(WINDOW_PATTERN))? > 0
            }
            (_, Some(period)) => {
                !(nth + 1).is_multiple_of(self.number(WINDOW_PATTERN).unwrap_or(period))
            }
        };
        Ok(self.of_layer(WINDOW, 0)?.or(usual).filter(|window| slides && *window > 0))
    }

    /// A convolution keeps all but the newest of its inputs.
    fn state_numbers(&self, nth: u64) -> Result<u64, String> {
        if self.get("shortconv.l_cache").is_some() {
            return Ok(
                self.required("embedding_length")? * (self.required("shortconv.l_cache")? - 1)
            );
        }
        let history = self.required("ssm.conv_kernel")? - 1;
        if self.get("kda.head_dim").is_some() {
            let heads = self.of_layer("attention.head_count", nth)?.unwrap_or(0);
            let width = self.required("kda.head_dim")?;
            return Ok(heads * width * (3 * history + width));
        }
        let (inner, state) = (self.required("ssm.inner_size")?, self.required("ssm.state_size")?);
        let groups = self.of_layer("ssm.group_count", 0)?.unwrap_or(0);
        Ok(history * (inner + 2 * groups * state) + inner * state)
    }
}
