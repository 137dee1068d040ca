//! Works out what each layer keeps of a sequence, as the cache of Transformers does.

use serde_json::Value;

use super::config::{Config, lacks, lacks_value};
use super::kinds::{LayerKind, kinds};
use crate::fit::dtype::{F16, F32};
use crate::fit::model::cache::{Attention, KvCache, LayerCache, SparseIndex};

/// The ends of the names of classes that generate no text.
const TASKS_WITHOUT_CACHE: [&str; 7] = [
    "Classification",
    "MaskedLM",
    "CTC",
    "Detection",
    "Segmentation",
    "QuestionAnswering",
    "DepthEstimation",
];

/// The ends of the names of classes that leave out their family's decoder.
const ENCODERS_ALONE: [&str; 2] = ["EncoderModel", "AudioClassification"];

/// Returns the model's cache, or the reason why it is unknown.
pub(super) fn cache(config: &Config<'_>) -> Result<KvCache, String> {
    if keeps_nothing(config)? {
        return Ok(KvCache::default());
    }
    let name = config.model_type.ok_or("config.json names no model_type")?;
    if !config.is_known {
        return Err(format!("devtool has no formula for '{name:.100}'"));
    }
    let kinds = kinds(config)?;
    let keeping = (kinds.len() as u64).saturating_sub(config.or_zero("sharing_layers")?);
    let usual = config.family.get("for_pictures").unwrap_or_default().split(',');
    let for_pictures: Vec<u64> = match config.list(&["cross_attention_layers"])? {
        Some(listed) => listed.iter().filter_map(Value::as_u64).collect(),
        None => usual.filter_map(|number| number.parse().ok()).collect(),
    };
    let mut layers = Vec::new();
    for (index, kind) in (0..).zip(kinds) {
        let keeps = index < keeping && !for_pictures.contains(&index);
        layers.push(if keeps { layer(config, kind, index)? } else { LayerCache::default() });
    }
    if layers.iter().all(|layer| layer.attention.is_none() && layer.state_bytes == 0) {
        return Err(lacks("layer_types"));
    }
    Ok(KvCache { layers, follows_llama_cpp: false })
}

/// Returns whether the model generates no text, and so has no cache.
fn keeps_nothing(config: &Config<'_>) -> Result<bool, String> {
    let class =
        config.whole.get("architectures").and_then(|all| all[0].as_str()).unwrap_or_default();
    let is_timm = config.whole.contains_key("pretrained_cfg");
    let looks_both_ways =
        config.field("use_bidirectional_attention").is_some_and(|how| *how == true || how == "all");
    let is_encoder_alone = ENCODERS_ALONE.iter().any(|end| class.ends_with(end));
    if looks_both_ways || config.family.has("uncached") || is_encoder_alone {
        return Ok(true);
    }
    if config.family.has("is_decoder") && !config.is("is_decoder")? {
        return Ok(true);
    }
    let has_other_task = TASKS_WITHOUT_CACHE.iter().any(|task| class.ends_with(task));
    Ok(!config.is_known && (is_timm || has_other_task))
}

fn layer(config: &Config<'_>, kind: LayerKind, index: u64) -> Result<LayerCache, String> {
    let mut cache = LayerCache::default();
    if kind.attends() {
        cache.attention = Some(attention(config, kind, index)?);
    }
    if let Some(IndexCache { summaries, unfinished_numbers }) = index_cache(config, kind, index)? {
        cache.index = Some(summaries);
        cache.state_bytes = F16.bytes(unfinished_numbers);
    }
    if kind.is_recurrent() {
        cache.state_bytes += state_bytes(config, cache.attention)?;
    }
    Ok(cache)
}

pub(super) fn head_width(config: &Config<'_>, layer: Option<u64>) -> Result<u64, String> {
    let width = match config.in_layer("head_width", layer)? {
        Some(width) => width,
        None if config.family.has("doubles_head_width") => {
            2 * config.required("width")? / config.required("heads")?
        }
        None => config.required("width")? / config.required("heads")?,
    };
    if width > 0 { Ok(width) } else { Err(lacks("head_dim")) }
}

pub(super) fn kv_heads(config: &Config<'_>, layer: Option<u64>) -> Result<u64, String> {
    if config.family.has("one_kv_head")
        && config.is("one_kv_head")?
        && !config.is("all_kv_heads")?
    {
        return Ok(1);
    }
    match config.in_layer("kv_heads", layer)? {
        Some(0) => Err(lacks_value("kv_heads")),
        Some(heads) => Ok(heads),
        None => config.required("heads"),
    }
}

/// Returns what one layer's attention keeps.
pub(super) fn attention(
    config: &Config<'_>,
    kind: LayerKind,
    index: u64,
) -> Result<Attention, String> {
    let family = config.family;
    let mut attention = if family.has("latent") {
        latent_attention(config, index)?
    } else {
        attention_with_heads(config, kind, index)?
    };
    if family.has("source") {
        attention.encoder_tokens = config.required("source")?;
    } else if family.has("two_blocks") || config.is("has_encoder")? {
        // A second block in each layer, or attention to an encoder's input of the same length.
        attention.heads *= 2;
    }
    if kind.slides() {
        attention.window = config.in_layer("window", Some(index))?.filter(|tokens| *tokens > 0);
    }
    attention.is_sparse = kind == LayerKind::Indexed;
    Ok(attention)
}

/// Returns attention that keeps one compressed vector in place of all keys and values.
fn latent_attention(config: &Config<'_>, index: u64) -> Result<Attention, String> {
    let latent = config.in_layer("latent", Some(index))?.filter(|width| *width > 0);
    let rope = config.in_layer("rope", Some(index))?.ok_or_else(|| lacks_value("rope"))?;
    let latent = latent.ok_or_else(|| lacks_value("latent"))?;
    Ok(Attention::full(1, latent + rope, 0))
}

/// Returns attention that keeps a key and a value for each KV head.
fn attention_with_heads(
    config: &Config<'_>,
    kind: LayerKind,
    index: u64,
) -> Result<Attention, String> {
    let family = config.family;
    let mut heads = kv_heads(config, Some(index))?;
    let mut width = head_width(config, Some(index))?;
    if kind.slides() {
        if family.has("sliding_kv_heads") {
            heads = config.required("sliding_kv_heads")?;
            width = config.required("sliding_head_width")?;
        } else if family.has("doubles_sliding_heads") {
            heads *= 2;
        }
    } else if family.has("full_head_width") && config.field("per_layer_config").is_none() {
        width = config.required("full_head_width")?;
        let full_heads = config.positive("full_kv_heads")?;
        if config.is("keys_are_values")? {
            heads = full_heads.unwrap_or(heads);
        }
    }
    let value_width =
        if family.has("value_width") { config.required("value_width")? } else { width };
    Ok(Attention::full(heads, width, value_width))
}

/// Everything that a layer keeps for its index.
struct IndexCache {
    summaries: SparseIndex,
    /// The count of numbers that are kept for a group of tokens that is not yet full.
    unfinished_numbers: u64,
}

impl IndexCache {
    fn new(numbers: u64, group_tokens: u64, unfinished_per_token: u64) -> Self {
        Self {
            summaries: SparseIndex { numbers, group_tokens },
            unfinished_numbers: unfinished_per_token * group_tokens,
        }
    }
}

fn index_cache(
    config: &Config<'_>,
    kind: LayerKind,
    index: u64,
) -> Result<Option<IndexCache>, String> {
    let cache = match kind {
        LayerKind::Indexed if !has_own_index(config, index)? => return Ok(None),
        LayerKind::Indexed => {
            let numbers = config.required("index")?;
            let group_tokens = config.positive("index_group")?;
            let beside_keys = match config.family.get("index_keeps") {
                None => return Ok(Some(IndexCache::new(numbers, 1, 0))),
                Some("gates") => numbers,
                Some(_) => 2 * rotary_width(config)?,
            };
            let group_tokens = group_tokens.ok_or_else(|| lacks_value("index_group"))?;
            IndexCache::new(numbers, group_tokens, numbers + beside_keys)
        }
        LayerKind::Compressed => {
            let numbers = head_width(config, None)? + config.required("index")?;
            IndexCache::new(numbers, config.required("index_group")?, 8 * numbers)
        }
        LayerKind::HeavilyCompressed => {
            let numbers = head_width(config, None)?;
            IndexCache::new(numbers, config.required("heavy_group")?, 2 * numbers)
        }
        _ => return Ok(None),
    };
    Ok(Some(cache))
}

/// Returns the part of a head's width that has rotary positions.
fn rotary_width(config: &Config<'_>) -> Result<u64, String> {
    let keys = ["rope_parameters.partial_rotary_factor", "partial_rotary_factor"];
    let share = keys.iter().find_map(|key| config.field(key)?.as_f64()).unwrap_or(1.0);
    Ok((head_width(config, None)? as f64 * share.clamp(0.0, 1.0)) as u64)
}

/// Returns whether a layer has an index of its own. Other layers reuse an earlier layer's choice.
fn has_own_index(config: &Config<'_>, index: u64) -> Result<bool, String> {
    match config.first_field(&["indexer_types", "index_topk_pattern"]) {
        Some(Value::String(letters)) => Ok(letters.as_bytes().get(index as usize) != Some(&b'S')),
        Some(kinds) => Ok(kinds[index as usize] != "shared"),
        None => {
            let place = (index + 1).saturating_sub(config.optional("index_offset")?.unwrap_or(2));
            Ok(place.is_multiple_of(config.positive("index_period")?.unwrap_or(1)))
        }
    }
}

/// Returns the inner width of a state-space layer.
pub(super) fn ssm_width(config: &Config<'_>) -> Result<u64, String> {
    let stated = config.positive("ssm_width")?;
    if config.family.has("ssm_heads") {
        return Ok(config
            .required("ssm_heads")?
            .saturating_mul(config.required("ssm_head_width")?));
    }
    match stated {
        Some(width) => Ok(width),
        None => Ok(config.required("ssm_factor")? * config.required("width")?),
    }
}

/// Returns the width of all key heads and the width of all value heads in a delta-rule layer.
pub(super) fn delta_widths(config: &Config<'_>) -> Result<(u64, u64), String> {
    if config.family.has("shares_heads") {
        let all = config.required("heads")? * delta_key_width(config)?;
        return Ok((all, all));
    }
    let keys = config.required("key_heads")? * delta_key_width(config)?;
    let values = config.required("value_heads")? * config.required("value_head_width")?;
    Ok((keys, values))
}

fn delta_key_width(config: &Config<'_>) -> Result<u64, String> {
    match config.positive("key_head_width")? {
        None if config.family.has("shares_heads") => head_width(config, None),
        _ => config.required("key_head_width"),
    }
}

/// Returns the size of a recurrent layer's state. A convolution's last inputs have the model's
/// 16 bits, and a state that adds up has 32.
fn state_bytes(config: &Config<'_>, attention: Option<Attention>) -> Result<u64, String> {
    let kv_width = attention.map_or(0, |attention| attention.heads * attention.key_width);
    let mut f16_numbers = 0;
    let mut f32_numbers = 0;
    match config.family.get("state") {
        Some("ssm") => {
            let inner = ssm_width(config)?;
            let state = config.required("ssm_state")?;
            let groups = config.or_zero("ssm_groups")?;
            f16_numbers = convolution_inputs(config, inner + 2 * groups * state)?;
            f32_numbers = inner.saturating_mul(state);
        }
        Some("delta") => {
            let (keys, values) = delta_widths(config)?;
            f16_numbers = convolution_inputs(config, 2 * keys + values)?;
            f32_numbers = values.saturating_mul(delta_key_width(config)?);
        }
        Some("conv") => f16_numbers = convolution_inputs(config, config.required("width")?)?,
        Some("lightning") => {
            f16_numbers = config.required("heads")? * head_width(config, None)?.pow(2);
        }
        Some("four_convs") => {
            let channels = 2 * kv_width + 2 * config.required("width")?;
            f32_numbers = convolution_inputs(config, channels)?;
        }
        Some("two_convs") => {
            let channels = config.required("heads")? * head_width(config, None)? + kv_width;
            let history = config.required("conv")? + config.required("second_conv")? - 2;
            f16_numbers = channels.saturating_mul(history).saturating_add(kv_width / 2);
        }
        _ => return Err("devtool has no formula for this family's recurrent layers".to_owned()),
    }
    Ok(F16.bytes(f16_numbers).saturating_add(F32.bytes(f32_numbers)))
}

/// Returns how many numbers a convolution over so many channels keeps.
fn convolution_inputs(config: &Config<'_>, channels: u64) -> Result<u64, String> {
    Ok(channels.saturating_mul(config.required("conv")?))
}
