//! The kind of each layer, which configs give in many ways and families by a pattern.

use serde_json::Value;

use super::config::{Config, lacks};
use crate::fit::model::shape::MAX_LAYERS;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Full,
    Sliding,
    /// Full, with an index by which it reads only some tokens.
    Indexed,
    /// Sliding, with a summary of each small group of older tokens and an index of those.
    Compressed,
    /// Sliding, with a summary of each large group.
    HeavilyCompressed,
    Recurrent,
    RecurrentAndFull,
    RecurrentAndSliding,
    /// Only a feed-forward part.
    Mlp,
    /// Only experts.
    Experts,
}

/// With its letter in a pattern, and its names in `layer_types`.
const KINDS: [(Kind, u8, &[&str]); 10] = [
    (Kind::Full, b'F', &["full_attention", "attention"]),
    (Kind::Sliding, b'S', &["sliding_attention", "chunked_attention"]),
    (
        Kind::Indexed,
        b'I',
        &[
            "indexed_attention",
            "deepseek_sparse_attention",
            "qwen_sparse_attention",
            "minimax_m3_sparse",
        ],
    ),
    (Kind::Compressed, b'C', &["compressed_sparse_attention"]),
    (Kind::HeavilyCompressed, b'D', &["heavily_compressed_attention"]),
    (Kind::Recurrent, b'M', &["linear_attention", "mamba", "conv"]),
    (Kind::RecurrentAndFull, b'H', &["hybrid"]),
    (Kind::RecurrentAndSliding, b'G', &["hybrid_sliding"]),
    (Kind::Mlp, b'-', &["mlp"]),
    (Kind::Experts, b'E', &["moe"]),
];

impl Kind {
    /// Nemotron's patterns have the same letters, but a star for attention.
    fn of_letter(letter: u8) -> Result<Self, String> {
        let letter = if letter == b'*' { b'F' } else { letter };
        let found = KINDS.iter().find(|(_, own, _)| *own == letter);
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

pub(super) fn kinds(config: &Config<'_>) -> Result<Vec<Kind>, String> {
    let spelled = config.field("hybrid_override_pattern").and_then(Value::as_str);
    let listed: Option<Vec<Kind>> =
        match (config.list(&["layer_types", "layers_block_type"])?, spelled) {
            (Some(names), _) => Some(names.iter().map(Kind::named).collect::<Result<_, _>>()?),
            (None, Some(letters)) => {
                Some(letters.bytes().map(Kind::of_letter).collect::<Result<_, _>>()?)
            }
            (None, None) => None,
        };
    let count = match &listed {
        Some(kinds) if config.family.has("one_part") => kinds.len().min(MAX_LAYERS as usize),
        _ => config.required("layers")? as usize,
    };
    let mut kinds = match listed {
        Some(kinds) => kinds.get(..count).ok_or_else(|| lacks("layer_types"))?.to_vec(),
        None => (0..count as u64)
            .map(|nth| by_rule(config, nth, count as u64))
            .collect::<Result<_, _>>()?,
    };
    if config.family.has("always_indexed") {
        kinds.iter_mut().filter(|kind| **kind == Kind::Full).for_each(|kind| *kind = Kind::Indexed);
    }
    let last = kinds.last_mut().ok_or_else(|| lacks("layer_types"))?;
    if config.family.has("ends_full") {
        *last = Kind::Full;
    }
    Ok(kinds)
}

/// For a config without `layer_types`.
fn by_rule(config: &Config<'_>, nth: u64, count: u64) -> Result<Kind, String> {
    let either = |is_first, first, second| Ok(if is_first { first } else { second });
    let holds = |numbers: &[Value], number: u64| numbers.iter().any(|one| *one == number);
    let entry = |all: &[Value]| {
        all.get(nth as usize).and_then(Value::as_u64).ok_or_else(|| lacks("layer_types"))
    };
    if let Some(full) = config.list(&["attn_layer_indices", "full_attn_idxs"])? {
        either(holds(full, nth), Kind::Full, Kind::Recurrent)
    } else if let Some(full) = config
        .list(&["linear_attn_config.full_attn_layers"])?
        .filter(|_| config.family.has("counts_from_one"))
    {
        either(holds(full, nth + 1), Kind::Full, Kind::Recurrent)
    } else if let Some(local) = config.list(&["local_layer_ids"])? {
        either(holds(local, nth), Kind::RecurrentAndSliding, Kind::RecurrentAndFull)
    } else if let Some(sparse) = config.list(&["sparse_attention_config.sparse_attention_freq"])? {
        either(entry(sparse)? > 0, Kind::Indexed, Kind::Full)
    } else if let Some(ratios) = config.list(&["compress_ratios"])? {
        match entry(ratios)? {
            0 => Ok(Kind::Sliding),
            4 => Ok(Kind::Compressed),
            128 => Ok(Kind::HeavilyCompressed),
            _ => Err(lacks("compress_ratios")),
        }
    } else if let Some(roped) = config
        .list(&["no_rope_layers"])?
        .filter(|all| config.family.has("rope_slides") && !all.is_empty())
    {
        either(entry(roped)? > 0, Kind::Sliding, Kind::Full)
    } else if config.family.has("attention_period") {
        let place = nth % config.required("attention_period")?;
        either(place == config.or_zero("attention_offset")?, Kind::Full, Kind::Recurrent)
    } else if config.family.has("uses_window") && !config.is("uses_window")? {
        Ok(Kind::Full)
    } else if config.family.has("window_from") {
        either(nth >= config.or_zero("window_from")?, Kind::Sliding, Kind::Full)
    } else {
        by_pattern(config, if config.family.has("from_the_end") { count - 1 - nth } else { nth })
    }
}

fn by_pattern(config: &Config<'_>, nth: u64) -> Result<Kind, String> {
    let pattern = config.family.get("pattern").unwrap_or("F");
    let (start, repeated) = pattern.split_once(',').unwrap_or(("", pattern));
    let (start, repeated) = (start.as_bytes(), repeated.as_bytes());
    let Some(nth) = nth.checked_sub(start.len() as u64) else {
        return Kind::of_letter(start[nth as usize]);
    };
    let place = match config.family.has("period").then(|| config.required("period")).transpose()? {
        Some(period) if repeated.starts_with(b"F") => u64::from(!nth.is_multiple_of(period)),
        Some(period) => u64::from((nth + 1).is_multiple_of(period)),
        None => nth % repeated.len() as u64,
    };
    Kind::of_letter(repeated[place as usize])
}
