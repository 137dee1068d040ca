//! Reads the values of a `config.json`, under one name each, with the defaults of their family.

use std::cell::RefCell;
use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::family::Family;
use crate::fit::model::shape::{MAX_DIMENSION, MAX_LAYERS, valid_length};

/// The objects in which a model that also sees or hears keeps its language model's settings.
const NESTS: [&str; 4] = ["thinker_config", "text_config", "llm_config", "language_config"];

/// One line for each value: its name here and in `families.txt`, then its keys in a config. The
/// first key that is found counts.
const KEYS: &str = "\
    layers decoder_layers num_decoder_layers num_hidden_layers n_layer n_layers num_layers layers
    width hidden_size n_embd n_embed d_model embed_dim
    heads decoder_attention_heads num_attention_heads n_head n_heads num_heads attention_heads
    kv_heads attn_config.kv_n_heads num_key_value_heads num_attention_groups
    head_width attention_head_dim head_dim kv_channels d_kv
    value_width v_head_dim
    mlp intermediate_size_mlp dense_intermediate_size block_ff_dim intermediate_size n_inner decoder_ffn_dim ffn_dim ffn_hidden_size dff d_ff
    vocabulary vocab_size
    context max_position_embeddings n_positions max_seq_len model_max_length max_target_positions
    source max_source_positions
    picture image_size
    patch patch_size
    is_tied tie_word_embeddings
    is_decoder is_decoder
    has_encoder is_encoder_decoder
    one_kv_head multi_query
    all_kv_heads new_decoder_architecture
    window sliding_window sliding_window_size attention_chunk_size
    uses_window use_sliding_window
    window_from max_window_layers
    period sliding_window_pattern _sliding_window_pattern full_attention_interval global_attn_every_n_layers global_attention_every_n_layers layer_group_size
    attention_period attn_layer_period
    attention_offset attn_layer_offset
    sharing_layers num_kv_shared_layers
    full_head_width global_head_dim
    full_kv_heads num_global_key_value_heads
    keys_are_values attention_k_eq_v
    sliding_head_width swa_head_dim
    sliding_kv_heads swa_num_key_value_heads
    latent kv_lora_rank
    rope qk_rope_head_dim
    nope qk_nope_head_dim
    query_rank q_lora_rank
    index index_head_dim indexer_head_dim sparse_attention_config.sparse_index_dim
    index_group indexer_compress_ratio index_kpool compress_rates.compressed_sparse_attention compress_rate_csa
    heavy_group compress_rates.heavily_compressed_attention compress_rate_hca
    index_period index_topk_freq
    index_offset index_skip_topk_offset
    conv linear_attn_config.short_conv_kernel_size linear_conv_kernel_dim mamba_d_conv conv_kernel conv_L_cache conv_kernel_size sconv_kernel_size short_conv_kernel_size cca_time0
    second_conv cca_time1
    ssm_state mamba_d_state ssm_state_size state_size
    ssm_groups mamba_n_groups mamba_ngroups n_groups
    ssm_factor mamba_expand expand
    ssm_width mamba_d_ssm
    ssm_heads mamba_num_heads
    ssm_head_width mamba_head_dim
    key_heads linear_attn_config.num_heads linear_num_key_heads linear_num_heads
    value_heads linear_attn_config.num_heads linear_num_value_heads linear_num_heads
    key_head_width linear_attn_config.head_dim linear_key_head_dim linear_head_dim
    value_head_width linear_attn_config.head_dim linear_value_head_dim linear_head_dim
    experts num_experts num_local_experts n_routed_experts moe_num_experts ffn_config.moe_num_experts
    used_experts num_experts_per_tok num_experts_per_token top_k_experts moe_k moe_topk moe_top_k ffn_config.moe_top_k
    expert_mlp moe_intermediate_size expert_ffn_hidden_size ffn_config.ffn_hidden_size
    plain_mlp intermediate_size
    trims_mlp block_auto_adjust_ff_dim
    mlp_multiple block_multiple_of
    layer_vocabulary vocab_size_per_layer_input
    layer_width hidden_size_per_layer_input
    shared_experts n_shared_experts num_shared_experts moe_num_shared_experts
    shared_mlp shared_expert_intermediate_size moe_shared_expert_intermediate_size shared_intermediate_size
    dense_layers first_k_dense_replace num_dense_layers moe_layer_start_index
    expert_period decoder_sparse_step interleave_moe_layer_step expert_layer_period moe_layer_interval";

type Fields = Map<String, Value>;

pub(super) struct Config<'a> {
    /// All of `config.json`.
    pub whole: &'a Fields,
    /// The language model's settings, which may be nested inside `whole`.
    fields: &'a Fields,
    pub model_type: Option<&'a str>,
    pub family: Family,
    /// Whether `families.txt` has a row for the model type.
    pub is_known: bool,
    /// The names of the values for which the family's default was taken.
    defaulted: RefCell<BTreeSet<&'static str>>,
}

impl<'a> Config<'a> {
    pub fn new(whole: &'a Fields) -> Self {
        let mut fields = whole;
        let mut model_type = model_type_of(whole);
        for nest in NESTS {
            if let Some(inner) = fields.get(nest).and_then(Value::as_object) {
                fields = inner;
                model_type = model_type_of(inner).or(model_type);
            }
        }
        let family = model_type.and_then(Family::named);
        let is_known = family.is_some();
        let family = family.unwrap_or_default();
        Self { whole, fields, model_type, family, is_known, defaulted: RefCell::default() }
    }

    /// Returns a field by its key in the file, in which a dot leads into an object. Null counts as
    /// absent.
    pub fn field(&self, key: &str) -> Option<&'a Value> {
        within(self.fields, key).filter(|value| !value.is_null())
    }

    /// Returns the field of the first of `keys` that is there.
    pub fn first_field(&self, keys: &[&str]) -> Option<&'a Value> {
        keys.iter().find_map(|key| self.field(key))
    }

    /// Returns the list under the first of `keys` that is there. Fails if that is not a list.
    pub fn list(&self, keys: &[&str]) -> Result<Option<&'a [Value]>, String> {
        for key in keys {
            if let Some(value) = self.field(key) {
                let items = value.as_array().ok_or_else(|| lacks(key))?;
                return Ok(Some(items.as_slice()));
            }
        }
        Ok(None)
    }

    /// Returns a value by its name, or `None` if it is null or is absent with no default. Fails if
    /// it is invalid.
    pub fn optional(&self, name: &'static str) -> Result<Option<u64>, String> {
        self.in_layer(name, None)
    }

    /// Returns a value as `optional` does, but first looks at what `per_layer_config` says of
    /// `layer`.
    pub fn in_layer(&self, name: &'static str, layer: Option<u64>) -> Result<Option<u64>, String> {
        let default = self.family.get(name);
        if default == Some("-") {
            return Ok(None);
        }
        let layer_fields = layer.and_then(|layer| self.fields_of_layer(layer));
        let mut has_null = false;
        for fields in layer_fields.into_iter().chain([self.fields]) {
            for key in keys(name) {
                match within(fields, key) {
                    None => {}
                    Some(Value::Null) => has_null = true,
                    Some(value) => return number(name, value).map(Some).ok_or_else(|| lacks(key)),
                }
            }
        }
        // A null turns the value off, so the default does not apply.
        if has_null {
            return Ok(None);
        }
        let default: Option<u64> = default.and_then(|text| text.parse().ok());
        if default.is_some() {
            self.defaulted.borrow_mut().insert(name);
        }
        Ok(default)
    }

    /// Returns one layer's entry in `per_layer_config`, whose keys may have leading zeros.
    fn fields_of_layer(&self, layer: u64) -> Option<&'a Fields> {
        let by_layer = self.field("per_layer_config")?.as_object()?;
        let entry = (1..=4).find_map(|digits| by_layer.get(&format!("{layer:0digits$}")))?;
        entry.as_object()
    }

    /// Returns a value that must be there and above zero.
    pub fn required(&self, name: &'static str) -> Result<u64, String> {
        self.positive(name)?.ok_or_else(|| lacks_value(name))
    }

    /// Returns a value if it is above zero. Zero counts as absent.
    pub fn positive(&self, name: &'static str) -> Result<Option<u64>, String> {
        Ok(self.optional(name)?.filter(|value| *value > 0))
    }

    /// Returns a value if it is valid and above zero. An invalid value counts as unknown.
    pub fn known(&self, name: &'static str) -> Option<u64> {
        self.positive(name).ok().flatten()
    }

    /// Returns whether a read so far has taken the family's default for this value.
    pub fn took_default(&self, name: &str) -> bool {
        self.defaulted.borrow().contains(name)
    }

    pub fn or_zero(&self, name: &'static str) -> Result<u64, String> {
        self.optional(name).map(Option::unwrap_or_default)
    }

    /// Returns whether a flag is set.
    pub fn is(&self, name: &'static str) -> Result<bool, String> {
        self.or_zero(name).map(|value| value > 0)
    }
}

fn model_type_of(fields: &Fields) -> Option<&str> {
    fields.get("model_type")?.as_str().filter(|name| !name.is_empty())
}

/// Returns the keys under which a config may give the named value.
fn keys(name: &str) -> impl Iterator<Item = &'static str> {
    let row = KEYS.lines().find_map(|line| line.trim_start().strip_prefix(name)?.strip_prefix(' '));
    row.unwrap_or_default().split_whitespace()
}

fn within<'a>(fields: &'a Fields, key: &str) -> Option<&'a Value> {
    match key.split_once('.') {
        Some((outer, inner)) => fields.get(outer)?.get(inner),
        None => fields.get(key),
    }
}

/// Converts a JSON value to a number within the limit for its name. A flag is 0 or 1, and a list of
/// equal numbers is that number.
fn number(name: &str, value: &Value) -> Option<u64> {
    let whole = match value {
        Value::Bool(flag) => u64::from(*flag),
        Value::Array(items) if items.iter().all(|item| item.is_number() && *item == items[0]) => {
            number(name, items.first()?)?
        }
        // EXAONE writes its period as letters, such as LLLG.
        Value::String(letters) if name == "period" && letters.trim_start_matches('L') == "G" => {
            letters.len() as u64
        }
        _ => value.as_f64().filter(|number| number.fract() == 0.0 && *number >= 0.0)? as u64,
    };
    match name {
        "vocabulary" | "context" | "window" if whole > 0 => valid_length(whole),
        "layers" => (whole <= MAX_LAYERS).then_some(whole),
        _ => (whole <= MAX_DIMENSION).then_some(whole),
    }
}

/// Returns the message for a key that is missing or invalid.
pub(super) fn lacks(key: &str) -> String {
    format!("config.json has no valid {key}")
}

/// Returns the message for a value that is missing, naming its most usual key.
pub(super) fn lacks_value(name: &str) -> String {
    let usual = keys(name).find(|key| key.starts_with("num_") && !key.contains("decoder"));
    lacks(usual.or(keys(name).next()).unwrap_or(name))
}

#[cfg(test)]
pub(in crate::fit::model) fn all_keys() -> Vec<&'static str> {
    KEYS.split_whitespace().collect()
}
