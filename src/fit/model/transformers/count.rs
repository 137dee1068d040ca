//! Counts a model's parameters from its config alone. Only matrices count, not norms or biases.

use serde_json::Value;

use super::config::Config;
use super::kinds::{LayerKind, kinds};
use super::layers::{attention, delta_widths, head_width, ssm_width};
use crate::fit::model::weights::Parts;

pub(super) fn parameters(config: &Config<'_>) -> Result<Parts, String> {
    let is_counted = config.is_known && !config.family.has("uncounted");
    let name = config.model_type.ok_or("config.json names no model_type")?;
    if !is_counted || config.is("has_encoder")? {
        return Err(format!("devtool cannot count the parameters of '{name:.100}'"));
    }
    let width = config.required("width")? as f64;
    let mut dense = 0.0;
    let mut experts = 0.0;
    for (index, kind) in (0..).zip(kinds(config)?) {
        if kind.attends() {
            dense += attention_parameters(config, kind, index)?;
        }
        if kind.is_recurrent() {
            dense += width * recurrent_columns(config)?;
        }
        let matrices = if config.family.has("ungated") { 2.0 } else { 3.0 };
        let MlpWidths { shared, routed } = mlp_widths(config, kind, index)?;
        dense += matrices * width * shared;
        experts += matrices * width * routed;
    }
    let embedding = config.required("vocabulary")? as f64 * width;
    let is_tied = match config.whole.get("tie_word_embeddings").and_then(Value::as_bool) {
        Some(is_tied) => is_tied,
        None => config.is("is_tied")?,
    };
    let output = if is_tied { 0.0 } else { embedding };
    let positions =
        if config.family.has("learns_positions") { config.or_zero("context")? } else { 0 };
    let table = (config.or_zero("layer_vocabulary")? * config.or_zero("layer_width")?) as f64;
    let idle =
        positions as f64 * width + table * config.or_zero("layers")? as f64 + towers(config)?;
    Ok(Parts {
        all: (dense + experts + embedding + output + idle) as u64,
        embedding: embedding as u64,
        output: output as u64,
        experts: experts as u64,
        idle: idle as u64,
    })
}

/// Counts the parameters of one layer's attention.
fn attention_parameters(config: &Config<'_>, kind: LayerKind, index: u64) -> Result<f64, String> {
    let width = config.or_zero("width")? as f64;
    let heads = config.or_zero("heads")? as f64;
    if config.family.has("latent") {
        return latent_attention_parameters(config, width, heads);
    }
    let kept = attention(config, kind, index)?;
    let key_width = kept.key_width as f64;
    let key_and_value_width = (kept.key_width + kept.value_width) as f64;
    let gate = if config.family.has("gates_attention") { heads * key_width } else { 0.0 };
    Ok(width * ((heads + kept.heads as f64) * key_and_value_width + gate))
}

fn latent_attention_parameters(config: &Config<'_>, width: f64, heads: f64) -> Result<f64, String> {
    // A head has a part without rotary positions ("nope") and a part with them ("rope").
    let nope = config.or_zero("nope")? as f64;
    let rope = config.or_zero("rope")? as f64;
    let query_rank = config.or_zero("query_rank")? as f64;
    let latent = config.or_zero("latent")? as f64;
    let value_width = config.or_zero("value_width")? as f64;
    let query_width = heads * (nope + rope);
    let queries =
        if query_rank > 0.0 { query_rank * (width + query_width) } else { width * query_width };
    let keys = latent * (width + heads * (nope + value_width));
    Ok(queries + keys + width * (rope + heads * value_width))
}

/// Returns the columns of all matrices of a recurrent layer. Each matrix has the model's width as
/// its other side.
fn recurrent_columns(config: &Config<'_>) -> Result<f64, String> {
    let columns = match config.family.get("state") {
        Some("ssm") => {
            3 * ssm_width(config)?
                + 2 * config.or_zero("ssm_groups")? * config.required("ssm_state")?
        }
        Some("delta") => {
            let (keys, values) = delta_widths(config)?;
            2 * keys + 3 * values
        }
        Some("conv") => 4 * config.required("width")?,
        Some("lightning") => 5 * config.required("heads")? * head_width(config, None)?,
        _ => 0,
    };
    Ok(columns as f64)
}

/// The widths of one layer's feed-forward part.
#[derive(Default)]
struct MlpWidths {
    /// The width that every token passes through.
    shared: f64,
    /// The width of all routed experts together.
    routed: f64,
}

fn mlp_widths(config: &Config<'_>, kind: LayerKind, index: u64) -> Result<MlpWidths, String> {
    let listed = config.list(&["mlp_layer_types"])?;
    let has_one_part = config.family.has("one_part");
    if has_one_part && !matches!(kind, LayerKind::Mlp | LayerKind::Experts) {
        return Ok(MlpWidths::default());
    }
    let is_sparse = if has_one_part {
        kind == LayerKind::Experts
    } else if let Some(listed) = listed {
        listed.get(index as usize).is_none_or(|name| name != "dense")
    } else {
        index >= config.or_zero("dense_layers")?
            && (index + 1).is_multiple_of(config.positive("expert_period")?.unwrap_or(1))
    };
    let experts = config.or_zero("experts")?;
    let shared_mlp = config.positive("shared_mlp")?;
    if !is_sparse || experts < 2 {
        let shared = match shared_mlp {
            Some(width) if config.family.has("shares_mlp") => width,
            _ => dense_width(config)?,
        };
        return Ok(MlpWidths { shared: shared as f64, routed: 0.0 });
    }
    let one_expert = expert_width(config)?;
    let shared = if config.family.has("keeps_mlp") {
        dense_width(config)?
    } else if let Some(width) = shared_mlp {
        width
    } else {
        one_expert * config.or_zero("shared_experts")?
    };
    Ok(MlpWidths { shared: shared as f64, routed: (experts * one_expert) as f64 })
}

/// Returns the width of a feed-forward part that has no experts.
pub(super) fn dense_width(config: &Config<'_>) -> Result<u64, String> {
    if config.family.get("mlp") == Some("-") {
        return Ok(0);
    }
    match config.optional("mlp")? {
        Some(width) if config.is("trims_mlp")? => {
            Ok((2 * width / 3).next_multiple_of(config.required("mlp_multiple")?))
        }
        Some(width) => Ok(width),
        None => Ok(4 * config.required("width")?),
    }
}

pub(super) fn expert_width(config: &Config<'_>) -> Result<u64, String> {
    let width = config.positive("expert_mlp")?.or(config.positive("plain_mlp")?);
    match width {
        Some(width) => Ok(width),
        None => dense_width(config),
    }
}

/// Counts the parameters of the encoders for pictures and sound, each taken as a plain transformer.
fn towers(config: &Config<'_>) -> Result<f64, String> {
    let mut parameters = 0.0;
    let thinker = config.whole.get("thinker_config").and_then(Value::as_object);
    let settings = thinker.unwrap_or(config.whole);
    for name in ["vision_config", "audio_config"] {
        let Some(tower) = settings.get(name).filter(|tower| tower.is_object()) else { continue };
        parameters +=
            tower_parameters(tower).ok_or_else(|| format!("the size of its {name} is unknown"))?;
    }
    Ok(parameters)
}

fn tower_parameters(tower: &Value) -> Option<f64> {
    let layers =
        first_positive(tower, &["num_hidden_layers", "depth", "encoder_layers", "num_layers"])?;
    let width = first_positive(tower, &["embed_dim", "hidden_size", "d_model"])?;
    let mlp =
        first_positive(tower, &["intermediate_size", "encoder_ffn_dim"]).unwrap_or(4.0 * width);
    Some(layers * width * (4.0 * width + 2.0 * mlp))
}

/// Returns the value of the first of `keys` that holds a number above zero.
fn first_positive(object: &Value, keys: &[&str]) -> Option<f64> {
    keys.iter().filter_map(|key| object[key].as_f64()).find(|value| *value > 0.0)
}
