//! Describes a model from the `config.json` of Hugging Face's Transformers.
//!
//! `config.rs` reads the values, with the defaults that `family.rs` finds in `families.txt`.
//! `kinds.rs` gives the kind of each layer, `layers.rs` its cache, and `count.rs` the parameters.

mod config;
mod count;
mod family;
mod kinds;
mod layers;

use serde_json::{Map, Value};

#[cfg(test)]
pub(super) use {config::all_keys, family::model_types};

use super::shape::{Input, ModelShape, share_of_experts};
use super::weights::Parts;
use config::Config;

const VOCABULARY_KEYS: [&str; 2] = ["vocab_size", "padded_vocab_size"];

/// Keys that show that a model takes sound or pictures. Such a model has a vocabulary too if it
/// writes text.
const SOUND_AND_PICTURE_KEYS: [&str; 5] =
    ["conv_stride", "num_mel_bins", "input_feat_per_channel", "encoder_config", "image_size"];

/// The values for which the user is told if a default was taken.
const MAIN_VALUES: [&str; 8] =
    ["layers", "width", "heads", "kv_heads", "head_width", "vocabulary", "context", "window"];

/// Returns the model's shape, and a sentence that names the defaults if any main value needed one.
pub(super) fn shape(whole: &Map<String, Value>) -> (ModelShape, Option<String>) {
    let config = Config::new(whole);
    let used_experts = config.known("used_experts");
    let experts = config.known("experts");
    let used_experts = if experts.is_some_and(|count| count > 1) { used_experts } else { None };
    let quantisation = quantisation(whole);
    let shape = ModelShape {
        input: input(&config),
        architecture: config.model_type.map(|name| format!("{name:.100}")),
        layers: match kinds::kinds(&config) {
            Ok(kinds) => Some(kinds.len() as u64),
            Err(_) => config.known("layers"),
        },
        width: config.known("width"),
        heads: config.known("heads"),
        mlp_width: match used_experts {
            Some(used) => count::expert_width(&config).map(|width| used * width).ok(),
            None => count::dense_width(&config).ok(),
        },
        query_width: width_of_heads(&config, config.known("heads")),
        key_width: width_of_heads(&config, layers::kv_heads(&config, None).ok()),
        norms_heads: config.family.has("norms_heads"),
        vocabulary: config.known("vocabulary"),
        trained_context: config.known("context"),
        share_of_experts_used: share_of_experts(used_experts, experts),
        is_quantised: quantisation.is_some(),
        packed_bits: quantisation.and_then(|(_, bits)| bits),
        cache: layers::cache(&config),
    };
    (shape, describe_defaults(&config))
}

fn width_of_heads(config: &Config<'_>, heads: Option<u64>) -> Option<u64> {
    let heads = heads?;
    let head_width = layers::head_width(config, None).ok()?;
    Some(heads * head_width)
}

/// Returns a sentence that names the main values for which a default has been taken so far.
fn describe_defaults(config: &Config<'_>) -> Option<String> {
    let mut defaults = Vec::new();
    for name in MAIN_VALUES {
        if config.took_default(name)
            && let Some(value) = config.known(name)
        {
            let words = name.replace("kv", "KV").replace('_', " ");
            defaults.push(format!("{words} {value}"));
        }
    }
    if defaults.is_empty() {
        return None;
    }
    Some(format!("Transformers' defaults fill in config.json: {}.", defaults.join(", ")))
}

fn input(config: &Config<'_>) -> Input {
    if config.family.has("picture")
        && let Some(picture) = config.known("picture")
        && let Some(patch) = config.known("patch")
    {
        // One more token stands for the whole picture.
        return Input::Patches((picture / patch).pow(2) + 1);
    }
    let takes_text = if config.is_known {
        !config.family.has("no_text")
    } else {
        config.first_field(&VOCABULARY_KEYS).is_some()
            && config.first_field(&SOUND_AND_PICTURE_KEYS).is_none()
    };
    if takes_text { Input::Text } else { Input::Other }
}

/// Counts the model's parameters, or says why they cannot be counted.
pub(super) fn parameters(whole: &Map<String, Value>) -> Result<Parts, String> {
    count::parameters(&Config::new(whole))
}

/// Counts the parameters only if the config itself states the model's size. A count from defaults
/// is no evidence of what the files should hold.
pub(super) fn stated_parameters(whole: &Map<String, Value>) -> Option<Parts> {
    let config = Config::new(whole);
    let parts = count::parameters(&config).ok()?;
    let is_guess = ["layers", "width", "vocabulary"].iter().any(|name| config.took_default(name));
    if is_guess { None } else { Some(parts) }
}

/// Returns the name of the method of quantisation, and the bits of each weight if all have the
/// same.
fn quantisation(whole: &Map<String, Value>) -> Option<(&str, Option<u64>)> {
    let outer = whole.get("quantization_config").or(whole.get("quantization"));
    let settings = outer
        .or(Config::new(whole).field("quantization_config"))
        .filter(|settings| settings.is_object())?;
    let method = settings["quant_method"].as_str().unwrap_or("an unnamed method");
    let is_mixed = settings["dynamic"].as_object().is_some_and(|rules| !rules.is_empty());
    let bits = match method {
        "awq" | "gptq" if !is_mixed => settings["bits"].as_u64(),
        "bitsandbytes" if settings["load_in_4bit"] == true => Some(4),
        "bitsandbytes" | "fp8" => Some(8),
        "mxfp4" => Some(4),
        _ => None,
    };
    Some((method, bits))
}

/// Returns the name of the weights' type. Configs that name none date from when it was always f32.
pub(super) fn dtype(whole: &Map<String, Value>) -> Result<String, String> {
    let config = Config::new(whole);
    let name = match quantisation(whole) {
        None => text_field(&config, "dtype")
            .or_else(|| text_field(&config, "torch_dtype"))
            .unwrap_or("f32"),
        Some((method @ ("awq" | "gptq"), Some(4))) => method,
        Some(("bitsandbytes", Some(4))) => "nf4",
        Some(("mxfp4", _)) => "mxfp4_moe",
        Some((_, Some(8))) => "w8a16",
        Some((method, _)) => {
            return Err(format!("the size of weights quantised by {method:.40} is unknown"));
        }
    };
    Ok(name.to_owned())
}

/// Returns a text from the top of the config, or else from the language model's settings.
fn text_field<'a>(config: &Config<'a>, key: &str) -> Option<&'a str> {
    let at_top = config.whole.get(key).and_then(Value::as_str);
    at_top.or_else(|| config.field(key)?.as_str())
}
