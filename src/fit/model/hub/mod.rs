//! Reads models by their names on the Hugging Face hub. No other part of devtool speaks HTTP.

#[cfg(feature = "hub")]
mod client;
#[cfg(feature = "hub")]
mod file;
mod name;
#[cfg(feature = "hub")]
mod repository;
mod settings;

use std::time::Duration;

pub(crate) use name::is_hub_name;

use super::description::{Description, WeightFormat};
use super::layout::snapshot;
use super::reader::{FindBase, Reader};
use super::store::DiskStore;
use crate::error::{Error, ErrorKind, Result};
use name::HubName;

/// The default time limit for one request.
pub(crate) const HUB_TIMEOUT: Duration = Duration::from_secs(20);

pub(super) fn read(name: &str, timeout: Duration) -> Result<Vec<Description>> {
    let name = HubName::parse(name)?;
    find(&name, timeout, Some(&|base: &str| find(&HubName::parse(base)?, timeout, None)))
}

/// Reads the base model of an adapter on a disk from the cache alone. A local adapter is no reason
/// to use the network.
pub(super) fn cached_base(name: &str) -> Result<Vec<Description>> {
    let name = HubName::parse(name).map_err(|_| Error::invalid("there is no such directory"))?;
    cached(&name, None)
        .ok_or_else(|| Error::invalid(format!("it is not on this machine; ask for {name}")))
}

/// Reads a model from the cache if all of it is there, and otherwise from the hub.
fn find(
    name: &HubName,
    timeout: Duration,
    find_base: Option<FindBase<'_>>,
) -> Result<Vec<Description>> {
    let cached = match cached(name, find_base) {
        Some(models) if models.iter().all(|model| is_complete(name, model)) => return Ok(models),
        other => other,
    };
    match (fetch(name, timeout, find_base), cached) {
        (Err(cause), Some(mut models)) if cause.kind() == ErrorKind::Unavailable => {
            let note =
                "The hub was not read, and the local cache may hold only part of the repository.";
            for model in &mut models {
                model.assumptions.push(note.to_owned());
            }
            Ok(models)
        }
        (fetched, _) => fetched,
    }
}

/// Returns whether a model from the cache is all that `name` asks for. A cache may hold only a
/// config, only the weights, or only some of the quantisations.
fn is_complete(name: &HubName, model: &Description) -> bool {
    if model.is_in(WeightFormat::Gguf) {
        return name.quantisation.is_some() || !name.path.is_empty();
    }
    let has_config = model.shape.architecture.is_some() || model.shape.cache.is_ok();
    model.weights().is_some() && has_config
}

/// Reads a model from the local Hugging Face cache, if it is there and readable.
fn cached(name: &HubName, find_base: Option<FindBase<'_>>) -> Option<Vec<Description>> {
    let repository =
        settings::cache()?.join(format!("models--{}", name.repository.replace('/', "--")));
    let root = snapshot(&DiskStore, &repository, &name.revision)?;
    let reader = Reader { store: &DiskStore, find_base };
    let mut models = reader.read(&name.within(&root), name.quantisation.as_deref()).ok()?;
    for model in &mut models {
        model.name = model.name.replacen(&root.display().to_string(), &name.root(), 1);
    }
    Some(models)
}

#[cfg(feature = "hub")]
fn fetch(
    name: &HubName,
    timeout: Duration,
    find_base: Option<FindBase<'_>>,
) -> Result<Vec<Description>> {
    let client = client::Client::new(timeout).map_err(|cause| with_name(name, &cause))?;
    let store =
        repository::Repository::list(&client, name).map_err(|cause| with_name(name, &cause))?;
    let path = name.within(name.root().as_ref());
    let reader = Reader { store: &store, find_base };
    let result = reader.read(&path, name.quantisation.as_deref());
    // A file that the network lost must not pass for a broken one, and be left out.
    if let Some(cause) = client.failure() {
        return Err(with_name(name, &cause));
    }
    let mut models = result?;
    // These files are not on this machine.
    for model in &mut models {
        model.files.clear();
    }
    Ok(models)
}

/// Puts the model's name before an error's message.
#[cfg(feature = "hub")]
fn with_name(name: &HubName, cause: &Error) -> Error {
    Error::new(cause.kind(), format!("{name}: {cause}"))
}

#[cfg(not(feature = "hub"))]
fn fetch(name: &HubName, _: Duration, _: Option<FindBase<'_>>) -> Result<Vec<Description>> {
    Err(Error::unavailable(format!(
        "{name}: it is not in the cache, and this build lacks the hub feature"
    )))
}
