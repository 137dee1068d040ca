//! Decides what the argument of `fit` means: a file, a name on the hub, a size or a count.

use std::path::Path;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::fit::{Model, is_hub_name};
use crate::units::{parse_count, parse_size};

/// Returns the model that the user means. A file that exists wins over any other meaning.
pub(in crate::cli) fn resolve_model(
    typed: &Path,
    has_dtype: bool,
    hub_timeout: Duration,
) -> Result<Model> {
    if typed.symlink_metadata().is_ok() {
        return Model::open(typed);
    }
    match typed.to_str() {
        Some(name) if is_hub_name(name) => model_on_hub(name, hub_timeout),
        Some(text) if looks_like_a_figure(text) => model_of_figure(text, has_dtype),
        _ => Model::open(typed).map_err(|cause| cause.because("for the hub, write hf:ORG/NAME")),
    }
}

fn model_on_hub(name: &str, timeout: Duration) -> Result<Model> {
    let could_be_a_path = !name.contains(':') && name.matches('/').count() == 1;
    match Model::from_hub_within(name, timeout) {
        Err(cause) if could_be_a_path => {
            Err(Error::new(cause.kind(), format!("{name} is no file or directory, and {cause}")))
        }
        outcome => outcome,
    }
}

fn looks_like_a_figure(text: &str) -> bool {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    text.starts_with(|c: char| c.is_ascii_digit())
        && !unit.contains(['.', '/', '-'])
        && !text.ends_with(".gguf")
        && !text.ends_with(".safetensors")
}

/// Reads a count of parameters or a size. `70B` is always a count. `135M` is a count if the user
/// gave a type, and otherwise a size.
fn model_of_figure(text: &str, has_dtype: bool) -> Result<Model> {
    if let Ok(count) = parse_count(text) {
        if has_dtype {
            return Ok(Model::of_parameters(count));
        }
        if text.ends_with(['b', 'B']) {
            return Err(Error::invalid(format!(
                "'{text}' is a count of parameters, which needs --dtype, such as bf16 or q4_0"
            )));
        }
    }
    match parse_size(text) {
        Ok(bytes) => Ok(Model::of_size(bytes)),
        Err(cause) => Err(Error::invalid(format!("'{text}' is no file, and {cause}"))),
    }
}
