//! What each layer keeps, as Transformers' own cache does.

use serde_json::Value;

use super::config::{Config, lacks, lacks_value};
use super::kinds::{Kind, kinds};
use crate::fit::dtype::{F16, F32};
use crate::fit::model::cache::{Attention, Index, KvCache, Layer};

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

pub(super) fn cache(config: &Config<'_>) -> Result<KvCache, String> {
    if keeps_nothing(config)? {
        return Ok(KvCache::default());
    }
    match config.model_type {
        Some(_) if config.is_known => {}
        Some(name) => return Err(format!("devtool has no formula for '{name:.100}'")),
        None => return Err("config.json names no model_type".to_owned()),
    }
    let kinds = kinds(config)?;
    let keeping = (kinds.len() as u64).saturating_sub(config.or_zero("sharing_layers")?);
    let usual = config.family.get("for_pictures").unwrap_or_default().split(',');
    let for_pictures: Vec<u64> = match config.list(&["cross_attention_layers"])? {
        Some(listed) => listed.iter().filter_map(Value::as_u64).collect(),
        None => usual.filter_map(|nth| nth.parse().ok()).collect(),
    };
    let mut layers = Vec::new();
    for (nth, kind) in (0..).zip(kinds) {
        let keeps = nth < keeping && !for_pictures.contains(&nth);
        layers.push(if keeps { layer(config, kind, nth)? } else { Layer::default() });
    }
    if layers.iter().all(|layer| layer.attention.is_none() && layer.state_bytes == 0) {
        return Err(lacks("layer_types"));
    }
    Ok(KvCache { layers, follows_llama_cpp: false })
}

fn keeps_nothing(config: &Config<'_>) -> Result<bool, String> {
    let class =
        config.whole.get("architectures").and_then(|all| all[0].as_str()).unwrap_or_default();
    let is_timm = config.whole.contains_key("pretrained_cfg");
    let looks_both_ways =
        config.field("use_bidirectional_attention").is_some_and(|how| *how == true || how == "all");
    Ok(looks_both_ways
        || config.family.has("uncached")
        || ENCODERS_ALONE.iter().any(|end| class.ends_with(end))
        || config.family.has("is_decoder") && !config.is("is_decoder")?
        || !config.is_known
            && (is_timm || TASKS_WITHOUT_CACHE.iter().any(|task| class.ends_with(task))))
}

fn layer(config: &Config<'_>, kind: Kind, nth: u64) -> Result<Layer, String> {
    let attention = kind.attends().then(|| attention(config, kind, nth)).transpose()?;
    let (index, unfinished_group) = index(config, kind, nth)?.unzip();
    let state = if kind.is_recurrent() { state_bytes(config, attention)? } else { 0 };
    Ok(Layer { attention, index, state_bytes: state + F16.bytes(unfinished_group.unwrap_or(0)) })
}

pub(super) fn head_width(config: &Config<'_>, layer: Option<u64>) -> Result<u64, String> {
    let width = match config.in_layer("head_width", layer)? {
        Some(width) => width,
        None if config.family.has("doubles_head_width") => {
            2 * config.required("width")? / config.required("heads")?
        }
        None => config.required("width")? / config.required("heads")?,
    };
    Some(width).filter(|width| *width > 0).ok_or_else(|| lacks("head_dim"))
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

pub(super) fn attention(config: &Config<'_>, kind: Kind, nth: u64) -> Result<Attention, String> {
    let (family, layer) = (config.family, Some(nth));
    let mut attention = if family.has("latent") {
        let latent = config.in_layer("latent", layer)?.filter(|width| *width > 0);
        let rope = config.in_layer("rope", layer)?.ok_or_else(|| lacks_value("rope"))?;
        Attention::full(1, latent.ok_or_else(|| lacks_value("latent"))? + rope, 0)
    } else {
        let (mut heads, mut width) = (kv_heads(config, layer)?, head_width(config, layer)?);
        if kind.slides() && family.has("sliding_kv_heads") {
            (heads, width) =
                (config.required("sliding_kv_heads")?, config.required("sliding_head_width")?);
        } else if kind.slides() && family.has("doubles_sliding_heads") {
            heads *= 2;
        } else if !kind.slides()
            && family.has("full_head_width")
            && config.field("per_layer_config").is_none()
        {
            width = config.required("full_head_width")?;
            let own_heads = config.positive("full_kv_heads")?;
            heads = if config.is("keys_are_values")? { own_heads.unwrap_or(heads) } else { heads };
        }
        let value_width =
            if family.has("value_width") { config.required("value_width")? } else { width };
        Attention::full(heads, width, value_width)
    };
    if family.has("source") {
        attention.encoder_tokens = config.required("source")?;
    } else if family.has("two_blocks") || config.is("has_encoder")? {
        // A second block in each layer, or attention to an encoder's input of the same length.
        attention.heads *= 2;
    }
    if kind.slides() {
        attention.window = config.in_layer("window", layer)?.filter(|tokens| *tokens > 0);
    }
    Ok(Attention { is_sparse: kind == Kind::Indexed, ..attention })
}

/// With the numbers that it keeps of a group that is not yet full.
fn index(config: &Config<'_>, kind: Kind, nth: u64) -> Result<Option<(Index, u64)>, String> {
    let (numbers, group_tokens, unfinished) = match kind {
        Kind::Indexed if !has_own_index(config, nth)? => return Ok(None),
        Kind::Indexed => {
            let (numbers, group) = (config.required("index")?, config.positive("index_group")?);
            let beside = match config.family.get("index_keeps") {
                None => return Ok(Some((Index { numbers, group_tokens: 1 }, 0))),
                Some("gates") => numbers,
                Some(_) => 2 * rotary_width(config)?,
            };
            (numbers, group.ok_or_else(|| lacks_value("index_group"))?, numbers + beside)
        }
        Kind::Compressed => {
            let numbers = head_width(config, None)? + config.required("index")?;
            (numbers, config.required("index_group")?, 8 * numbers)
        }
        Kind::HeavilyCompressed => {
            let numbers = head_width(config, None)?;
            (numbers, config.required("heavy_group")?, 2 * numbers)
        }
        _ => return Ok(None),
    };
    Ok(Some((Index { numbers, group_tokens }, unfinished * group_tokens)))
}

fn rotary_width(config: &Config<'_>) -> Result<u64, String> {
    let keys = ["rope_parameters.partial_rotary_factor", "partial_rotary_factor"];
    let share = keys.iter().find_map(|key| config.field(key)?.as_f64()).unwrap_or(1.0);
    Ok((head_width(config, None)? as f64 * share.clamp(0.0, 1.0)) as u64)
}

/// Other layers use the choice of an earlier one.
fn has_own_index(config: &Config<'_>, nth: u64) -> Result<bool, String> {
    match ["indexer_types", "index_topk_pattern"].iter().find_map(|key| config.field(key)) {
        Some(Value::String(letters)) => Ok(letters.as_bytes().get(nth as usize) != Some(&b'S')),
        Some(kinds) => Ok(kinds[nth as usize] != "shared"),
        None => {
            let place = (nth + 1).saturating_sub(config.optional("index_offset")?.unwrap_or(2));
            Ok(place.is_multiple_of(config.positive("index_period")?.unwrap_or(1)))
        }
    }
}

pub(super) fn ssm_width(config: &Config<'_>) -> Result<u64, String> {
    match config.positive("ssm_width")? {
        _ if config.family.has("ssm_heads") => {
            Ok(config.required("ssm_heads")?.saturating_mul(config.required("ssm_head_width")?))
        }
        Some(width) => Ok(width),
        None => Ok(config.required("ssm_factor")? * config.required("width")?),
    }
}

/// Of all key heads, and of all value heads, in a delta-rule layer.
pub(super) fn delta_widths(config: &Config<'_>) -> Result<(u64, u64), String> {
    if config.family.has("shares_heads") {
        let all = config.required("heads")? * delta_key_width(config)?;
        return Ok((all, all));
    }
    Ok((
        config.required("key_heads")? * delta_key_width(config)?,
        config.required("value_heads")? * config.required("value_head_width")?,
    ))
}

fn delta_key_width(config: &Config<'_>) -> Result<u64, String> {
    match config.positive("key_head_width")? {
        None if config.family.has("shares_heads") => head_width(config, None),
        _ => config.required("key_head_width"),
    }
}

/// A convolution's last inputs have the model's 16 bits, and a state that adds up has 32.
fn state_bytes(config: &Config<'_>, attention: Option<Attention>) -> Result<u64, String> {
    let value = |name| config.required(name);
    let history = |channels: u64| Ok::<_, String>(channels.saturating_mul(value("conv")?));
    let kv_width = attention.map_or(0, |attention| attention.heads * attention.key_width);
    let (short, long) = match config.family.get("state") {
        Some("ssm") => {
            let (inner, state) = (ssm_width(config)?, value("ssm_state")?);
            (
                history(inner + 2 * config.or_zero("ssm_groups")? * state)?,
                inner.saturating_mul(state),
            )
        }
        Some("delta") => {
            let (keys, values) = delta_widths(config)?;
            (history(2 * keys + values)?, values.saturating_mul(delta_key_width(config)?))
        }
        Some("conv") => (history(value("width")?)?, 0),
        Some("lightning") => (value("heads")? * head_width(config, None)?.pow(2), 0),
        Some("four_convs") => (0, history(2 * kv_width + 2 * value("width")?)?),
        Some("two_convs") => {
            let channels = value("heads")? * head_width(config, None)? + kv_width;
            (
                channels
                    .saturating_mul(value("conv")? + value("second_conv")? - 2)
                    .saturating_add(kv_width / 2),
                0,
            )
        }
        _ => return Err("devtool has no formula for this family's recurrent layers".to_owned()),
    };
    Ok(F16.bytes(short).saturating_add(F32.bytes(long)))
}
