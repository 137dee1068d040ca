//! A model from the `config.json` of Hugging Face's Transformers.

mod config;
mod count;
mod family;
mod kinds;
mod layers;

use serde_json::{Map, Value};

#[cfg(test)]
pub(super) use {config::all_keys, family::model_types};

use super::shape::{Input, Shape, share_of_experts};
use super::weights::Parts;
use config::Config;

const VOCABULARY_KEYS: [&str; 2] = ["vocab_size", "padded_vocab_size"];

/// A model that only writes text has a vocabulary too, and one of these.
const SOUND_AND_PICTURE_KEYS: [&str; 5] =
    ["conv_stride", "num_mel_bins", "input_feat_per_channel", "encoder_config", "image_size"];

/// With a sentence on the main values that the file leaves out, if it does.
pub(super) fn shape(whole: &Map<String, Value>) -> (Shape, Option<String>) {
    let config = Config::new(whole);
    let value = |name| config.positive(name).ok().flatten();
    let all_heads = |heads: Option<u64>| Some(heads? * layers::head_width(&config, None).ok()?);
    let used_experts = value("used_experts").filter(|_| value("experts") > Some(1));
    let shape = Shape {
        input: input(&config),
        architecture: config.model_type.map(|name| format!("{name:.100}")),
        layers: kinds::kinds(&config).map(|all| all.len() as u64).ok().or_else(|| value("layers")),
        width: value("width"),
        heads: value("heads"),
        mlp_width: match used_experts {
            Some(used) => count::expert_width(&config).map(|width| used * width).ok(),
            None => count::dense_width(&config).ok(),
        },
        query_width: all_heads(value("heads")),
        key_width: all_heads(layers::kv_heads(&config, None).ok()),
        norms_heads: config.family.has("norms_heads"),
        vocabulary: value("vocabulary"),
        trained_context: value("context"),
        share_of_experts_used: share_of_experts(used_experts, value("experts")),
        is_quantised: quantisation(whole).is_some(),
        packed_bits: quantisation(whole).and_then(|(_, bits)| bits),
        cache: layers::cache(&config),
    };
    let main =
        ["layers", "width", "heads", "kv_heads", "head_width", "vocabulary", "context", "window"];
    let taken = main.into_iter().filter(|name| config.defaulted.borrow().contains(name));
    let taken: Vec<String> = taken
        .collect::<Vec<_>>()
        .into_iter()
        .filter_map(|name| {
            Some(format!("{} {}", name.replace("kv", "KV").replace('_', " "), value(name)?))
        })
        .collect();
    let sentence = format!("Transformers' defaults fill in config.json: {}.", taken.join(", "));
    (shape, (!taken.is_empty()).then_some(sentence))
}

fn input(config: &Config<'_>) -> Input {
    let value = |name| config.positive(name).ok().flatten();
    if let Some((picture, patch)) = value("picture").zip(value("patch"))
        && config.family.has("picture")
    {
        // One more token stands for the whole picture.
        return Input::Patches((picture / patch).pow(2) + 1);
    }
    let takes_text = if config.is_known {
        !config.family.has("no_text")
    } else {
        let has_any = |keys: &[&str]| keys.iter().any(|key| config.field(key).is_some());
        has_any(&VOCABULARY_KEYS) && !has_any(&SOUND_AND_PICTURE_KEYS)
    };
    if takes_text { Input::Text } else { Input::Other }
}

pub(super) fn parameters(whole: &Map<String, Value>) -> Result<Parts, String> {
    count::parameters(&Config::new(whole))
}

/// `None` also where a default stands for the model's size, since the count is then no evidence.
pub(super) fn stated_parameters(whole: &Map<String, Value>) -> Option<Parts> {
    let config = Config::new(whole);
    let parts = count::parameters(&config).ok()?;
    let defaulted = config.defaulted.borrow();
    let is_guess = ["layers", "width", "vocabulary"].iter().any(|name| defaulted.contains(name));
    (!is_guess).then_some(parts)
}

/// The method's name, and the bits of each weight if all have the same.
fn quantisation(whole: &Map<String, Value>) -> Option<(&str, Option<u64>)> {
    let outer = whole.get("quantization_config").or(whole.get("quantization"));
    let about = outer
        .or(Config::new(whole).field("quantization_config"))
        .filter(|about| about.is_object())?;
    let method = about["quant_method"].as_str().unwrap_or("an unnamed method");
    let is_mixed = about["dynamic"].as_object().is_some_and(|rules| !rules.is_empty());
    Some((
        method,
        match method {
            "awq" | "gptq" if !is_mixed => about["bits"].as_u64(),
            "bitsandbytes" if about["load_in_4bit"] == true => Some(4),
            "bitsandbytes" | "fp8" => Some(8),
            "mxfp4" => Some(4),
            _ => None,
        },
    ))
}

/// The name of the weights' type. Configs that name none are from when it was f32.
pub(super) fn dtype(whole: &Map<String, Value>) -> Result<String, String> {
    let config = Config::new(whole);
    let named = |key: &&str| {
        whole.get(*key).and_then(Value::as_str).or_else(|| config.field(key)?.as_str())
    };
    let name = match quantisation(whole) {
        None => ["dtype", "torch_dtype"].iter().find_map(named).unwrap_or("f32"),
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
