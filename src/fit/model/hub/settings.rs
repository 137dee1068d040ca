//! Reads the environment variables that Hugging Face's own tools follow.

use std::path::PathBuf;

pub(super) fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    let value = value.trim();
    if value.is_empty() { None } else { Some(value.to_owned()) }
}

#[cfg(feature = "hub")]
pub(super) fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase()))
}

/// Returns the path in a variable, with a leading `~` replaced by the home directory.
pub(super) fn path(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(std::env::var_os(name).filter(|value| !value.is_empty())?);
    match path.strip_prefix("~") {
        Ok(rest) => Some(std::env::home_dir()?.join(rest)),
        Err(_) => Some(path),
    }
}

/// Returns the directory in which Hugging Face keeps its token and its cache.
pub(super) fn home() -> Option<PathBuf> {
    if let Some(home) = path("HF_HOME") {
        return Some(home);
    }
    let caches = match path("XDG_CACHE_HOME") {
        Some(caches) => caches,
        None => std::env::home_dir()?.join(".cache"),
    };
    Some(caches.join("huggingface"))
}

pub(super) fn cache() -> Option<PathBuf> {
    path("HF_HUB_CACHE").or(path("HUGGINGFACE_HUB_CACHE")).or_else(|| Some(home()?.join("hub")))
}

/// Returns the hub's URL, without a slash at its end.
pub(super) fn endpoint() -> String {
    let given = variable("HF_ENDPOINT");
    given.as_deref().unwrap_or("https://huggingface.co").trim_end_matches('/').to_owned()
}
