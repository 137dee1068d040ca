//! Finds the kind of each layer. Configs give it in many ways, and a family's pattern is the default.

use serde_json::Value;

use super::config::{Config, lacks};
use crate::fit::model::shape::MAX_LAYERS;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum LayerKind {
    Full,
    Sliding,
    /// Full attention, with an index by which it reads only some tokens.
    Indexed,
    /// Sliding attention, with a summary of each small group of older tokens and an index of those.
    Compressed,
    /// Sliding attention, with a summary of each large group of older tokens.
    HeavilyCompressed,
    Recurrent,
    RecurrentAndFull,
    RecurrentAndSliding,
    /// A layer that has only a feed-forward part.
    Mlp,
    /// A layer that has only experts.
    Experts,
}

/// Each kind with its letter in a pattern, and its names in `layer_types`.
const KINDS: [(LayerKind, u8, &[&str]); 10] = [
    (LayerKind::Full, b'F', &["full_attention", "attention"]),
    (LayerKind::Sliding, b'S', &["sliding_attention", "chunked_attention"]),
    (
        LayerKind::Indexed,
        b'I',
        &[
            "indexed_attention",
            "deepseek_sparse_attention",
            "qwen_sparse_attention",
            "minimax_m3_sparse",
        ],
    ),
    (LayerKind::Compressed, b'C', &["compressed_sparse_attention"]),
    (LayerKind::HeavilyCompressed, b'D', &["heavily_compressed_attention"]),
    (LayerKind::Recurrent, b'M', &["linear_attention", "mamba", "conv"]),
    (LayerKind::RecurrentAndFull, b'H', &["hybrid"]),
    (LayerKind::RecurrentAndSliding, b'G', &["hybrid_sliding"]),
    (LayerKind::Mlp, b'-', &["mlp"]),
    (LayerKind::Experts, b'E', &["moe"]),
];

impl LayerKind {
    /// Returns the kind that a letter stands for. Nemotron's patterns have the same letters, but a
    /// star for attention.
    fn of_letter(letter: u8) -> Result<Self, String> {
        let letter = if letter == b'*' { b'F' } else { letter };
        let found = KINDS.iter().find(|(_, known, _)| *known == letter);
        found.map(|(kind, ..)| *kind).ok_or_else(|| lacks("layer_types"))
    }

    fn named(name: &Value) -> Result<Self, String> {
        let name = name.as_str().ok_or_else(|| lacks("layer_types"))?;
        let found = KINDS.iter().find(|(.., names)| names.contains(&name));
        found
            .map(|(kind, ..)| *kind)
            .ok_or_else(|| format!("devtool has no formula for '{name:.100}' layers"))
    }

    pub fn is_recurrent(self) -> bool {
        matches!(self, Self::Recurrent | Self::RecurrentAndFull | Self::RecurrentAndSliding)
    }

    pub fn attends(self) -> bool {
        !matches!(self, Self::Recurrent | Self::Mlp | Self::Experts)
    }

    pub fn slides(self) -> bool {
        matches!(
            self,
            Self::Sliding | Self::RecurrentAndSliding | Self::Compressed | Self::HeavilyCompressed
        )
    }
}

/// Returns the kind of every layer, in order.
pub(super) fn kinds(config: &Config<'_>) -> Result<Vec<LayerKind>, String> {
    let listed = listed_kinds(config)?;
    let count = match &listed {
        Some(kinds) if config.family.has("one_part") => kinds.len().min(MAX_LAYERS as usize),
        _ => config.required("layers")? as usize,
    };
    let mut kinds = match listed {
        Some(kinds) => kinds.get(..count).ok_or_else(|| lacks("layer_types"))?.to_vec(),
        None => (0..count as u64)
            .map(|index| by_rule(config, index, count as u64))
            .collect::<Result<_, _>>()?,
    };
    if config.family.has("always_indexed") {
        for kind in &mut kinds {
            if *kind == LayerKind::Full {
                *kind = LayerKind::Indexed;
            }
        }
    }
    let last = kinds.last_mut().ok_or_else(|| lacks("layer_types"))?;
    if config.family.has("ends_full") {
        *last = LayerKind::Full;
    }
    Ok(kinds)
}

/// Returns the kinds that the config lists by name or spells as letters, if it does.
fn listed_kinds(config: &Config<'_>) -> Result<Option<Vec<LayerKind>>, String> {
    if let Some(names) = config.list(&["layer_types", "layers_block_type"])? {
        let kinds = names.iter().map(LayerKind::named).collect::<Result<_, _>>()?;
        return Ok(Some(kinds));
    }
    if let Some(letters) = config.field("hybrid_override_pattern").and_then(Value::as_str) {
        let kinds = letters.bytes().map(LayerKind::of_letter).collect::<Result<_, _>>()?;
        return Ok(Some(kinds));
    }
    Ok(None)
}

/// Returns the kind of one of `count` layers, for a config without `layer_types`. The first rule
/// that applies decides.
fn by_rule(config: &Config<'_>, index: u64, count: u64) -> Result<LayerKind, String> {
    let family = config.family;
    let kind = if let Some(full) = config.list(&["attn_layer_indices", "full_attn_idxs"])? {
        if contains(full, index) { LayerKind::Full } else { LayerKind::Recurrent }
    } else if let Some(full) = config.list(&["linear_attn_config.full_attn_layers"])?
        && family.has("counts_from_one")
    {
        if contains(full, index + 1) { LayerKind::Full } else { LayerKind::Recurrent }
    } else if let Some(local) = config.list(&["local_layer_ids"])? {
        if contains(local, index) {
            LayerKind::RecurrentAndSliding
        } else {
            LayerKind::RecurrentAndFull
        }
    } else if let Some(sparse) = config.list(&["sparse_attention_config.sparse_attention_freq"])? {
        if number_at(sparse, index)? > 0 { LayerKind::Indexed } else { LayerKind::Full }
    } else if let Some(ratios) = config.list(&["compress_ratios"])? {
        match number_at(ratios, index)? {
            0 => LayerKind::Sliding,
            4 => LayerKind::Compressed,
            128 => LayerKind::HeavilyCompressed,
            _ => return Err(lacks("compress_ratios")),
        }
    } else if let Some(has_rope) = config.list(&["no_rope_layers"])?
        && family.has("rope_slides")
        && !has_rope.is_empty()
    {
        if number_at(has_rope, index)? > 0 { LayerKind::Sliding } else { LayerKind::Full }
    } else if family.has("attention_period") {
        let position = index % config.required("attention_period")?;
        if position == config.or_zero("attention_offset")? {
            LayerKind::Full
        } else {
            LayerKind::Recurrent
        }
    } else if family.has("uses_window") && !config.is("uses_window")? {
        LayerKind::Full
    } else if family.has("window_from") {
        if index >= config.or_zero("window_from")? { LayerKind::Sliding } else { LayerKind::Full }
    } else if family.has("from_the_end") {
        by_pattern(config, count - 1 - index)?
    } else {
        by_pattern(config, index)?
    };
    Ok(kind)
}

fn contains(list: &[Value], number: u64) -> bool {
    list.iter().any(|item| *item == number)
}

fn number_at(list: &[Value], index: u64) -> Result<u64, String> {
    list.get(index as usize).and_then(Value::as_u64).ok_or_else(|| lacks("layer_types"))
}

/// Returns the kind of one layer from the family's `pattern=START,REPEATED`.
fn by_pattern(config: &Config<'_>, index: u64) -> Result<LayerKind, String> {
    let pattern = config.family.get("pattern").unwrap_or("F");
    let (start, repeated) = pattern.split_once(',').unwrap_or(("", pattern));
    let Some(after_start) = index.checked_sub(start.len() as u64) else {
        return LayerKind::of_letter(start.as_bytes()[index as usize]);
    };
    let position = if config.family.has("period") {
        // The pattern has two letters. If F is the first, each period starts with its one full
        // layer. Otherwise each period ends with it.
        let period = config.required("period")?;
        let takes_second_letter = if repeated.starts_with('F') {
            !after_start.is_multiple_of(period)
        } else {
            (after_start + 1).is_multiple_of(period)
        };
        u64::from(takes_second_letter)
    } else {
        after_start % repeated.len() as u64
    };
    LayerKind::of_letter(repeated.as_bytes()[position as usize])
}
