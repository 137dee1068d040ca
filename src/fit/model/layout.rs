//! Decides which files make up the model at the path that the user gave.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::shards::{ShardSet, directory_of, first_of_each, is_index, stem};
use super::store::{CONFIG, Listing, Store, name_of, open, read_json, refuse};
use crate::error::{Error, Result};

pub(super) const ADAPTER_CONFIG: &str = "adapter_config.json";
pub(super) const PIPELINE_CONFIG: &str = "model_index.json";

/// The usual names of weight files, in the order in which Transformers and Diffusers look for them.
/// Mistral's models hold their weights twice, so other names count only if none of these is there.
const USUAL_STEMS: [&str; 3] = ["model", "diffusion_pytorch_model", "adapter_model"];

const MAX_QUANTISATIONS: usize = 100;

/// Words in the class names of a pipeline's parts that have no weights.
const WEIGHTLESS_CLASSES: [&str; 5] =
    ["Tokenizer", "Scheduler", "Processor", "Extractor", "Guidance"];

/// The files that make up a model.
pub(super) enum FileLayout {
    /// One GGUF file of each quantisation.
    Gguf(Vec<PathBuf>),
    Safetensors(ShardSet),
    Pipeline {
        config: PathBuf,
        parts: Vec<(String, ShardSet)>,
    },
    /// A `config.json` without readable weights.
    Config(PathBuf),
}

/// Returns the directory that a path stands for, or `None` if the path names the weights
/// themselves.
pub(super) fn directory_meant(store: &dyn Store, path: &Path) -> Option<PathBuf> {
    if store.is_directory(path) {
        return Some(snapshot(store, path, "main").unwrap_or_else(|| path.to_owned()));
    }
    let is_config = [CONFIG, ADAPTER_CONFIG, PIPELINE_CONFIG].contains(&name_of(path).as_str());
    if is_config && store.has(path) { Some(directory_of(path).to_owned()) } else { None }
}

/// Finds the model that one file belongs to.
pub(super) fn of_file(store: &dyn Store, path: &Path) -> Result<FileLayout> {
    let name = name_of(path);
    if name.ends_with(".index.json") || is_index(&name) {
        return ShardSet::of_index(store, path).map(FileLayout::Safetensors);
    }
    let start = open(store, path)?.first_bytes;
    if start.starts_with(b"GGUF") || name.ends_with(".gguf") {
        Ok(FileLayout::Gguf(vec![path.to_owned()]))
    } else if start.get(8) == Some(&b'{') || name.ends_with(".safetensors") {
        ShardSet::of_shard(store, path).map(FileLayout::Safetensors)
    } else {
        Err(refuse(path, "it is neither GGUF nor safetensors"))
    }
}

/// Finds the model in a directory. `variant` chooses among quantisations, as `Q4_K_M` or `fp16`
/// does.
pub(super) fn in_directory(
    store: &dyn Store,
    directory: &Path,
    variant: Option<&str>,
) -> Result<FileLayout> {
    let listing = store.list(directory)?;
    if listing.files.contains(PIPELINE_CONFIG) {
        return pipeline(store, directory, variant);
    }
    if let Some(set) = usual_set(store, directory, variant) {
        return set.map(FileLayout::Safetensors);
    }
    let ggufs = ggufs(store, directory, &listing);
    if let Some(variant) = variant {
        let file = find_quantisation(directory, &ggufs, variant)?;
        return Ok(FileLayout::Gguf(vec![file]));
    }
    let others = other_sets(&listing);
    match (&others[..], &ggufs[..]) {
        ([only], _) if is_index(only) || ggufs.is_empty() => {
            return set_of(store, &directory.join(only)).map(FileLayout::Safetensors);
        }
        ([first, second, ..], _) => return Err(several_models(directory, first, second)),
        ([first], [second, ..]) => return Err(several_models(directory, first, &name_of(second))),
        _ => {}
    }
    if ggufs.len() > MAX_QUANTISATIONS {
        Err(refuse(directory, format!("it holds over {MAX_QUANTISATIONS} GGUF models; name one")))
    } else if !ggufs.is_empty() {
        Ok(FileLayout::Gguf(ggufs))
    } else if listing.files.contains(CONFIG) {
        Ok(FileLayout::Config(directory.join(CONFIG)))
    } else {
        Err(refuse(directory, "it holds no GGUF or safetensors file, and no config.json"))
    }
}

/// Returns the error for a directory that holds more than one model.
pub(super) fn several_models(directory: &Path, first: &str, second: &str) -> Error {
    refuse(directory, format!("it holds several models; name one, such as {first} or {second}"))
}

fn set_of(store: &dyn Store, file: &Path) -> Result<ShardSet> {
    if is_index(&name_of(file)) {
        ShardSet::of_index(store, file)
    } else {
        ShardSet::of_shard(store, file)
    }
}

/// Returns the safetensors set with one of the usual names, if the directory has one.
fn usual_set(
    store: &dyn Store,
    directory: &Path,
    variant: Option<&str>,
) -> Option<Result<ShardSet>> {
    let variant = variant.map(|name| format!(".{name}")).unwrap_or_default();
    for stem in USUAL_STEMS {
        let single = format!("{stem}{variant}.safetensors");
        let index = format!("{stem}.safetensors.index{variant}.json");
        for name in [single, index] {
            let file = directory.join(name);
            if store.has(&file) {
                return Some(set_of(store, &file));
            }
        }
    }
    None
}

/// Returns the names of the safetensors indexes. If there are none, returns one shard of each set.
fn other_sets(listing: &Listing) -> Vec<&String> {
    let indexes: Vec<&String> = listing.files.iter().filter(|name| is_index(name)).collect();
    if !indexes.is_empty() {
        return indexes;
    }
    first_of_each(listing.files.iter().filter(|name| name.ends_with(".safetensors")))
}

/// Returns one file of each GGUF set. A large quantisation has a subdirectory, which is named as
/// its files are.
fn ggufs(store: &dyn Store, directory: &Path, listing: &Listing) -> Vec<PathBuf> {
    let mut files = ggufs_containing(directory, listing, "");
    for name in &listing.directories {
        let subdirectory = directory.join(name);
        let sublisting = store.list(&subdirectory).unwrap_or_default();
        files.extend(ggufs_containing(&subdirectory, &sublisting, &name.to_lowercase()));
    }
    files
}

/// Returns one file of each GGUF model in `listing` whose lowercase name contains `text`.
fn ggufs_containing(directory: &Path, listing: &Listing, text: &str) -> Vec<PathBuf> {
    let models = listing.files.iter().filter(|name| {
        let name = name.to_lowercase();
        // Projectors and importance matrices lie beside the model that they belong to.
        let is_accessory = name.contains("mmproj") || name.starts_with("imatrix");
        name.ends_with(".gguf") && name.contains(text) && !is_accessory
    });
    first_of_each(models).into_iter().map(|name| directory.join(name)).collect()
}

/// Returns the text that tells each file from the others: its name, without the words with which
/// all of the names start.
pub(super) fn labels(files: &[PathBuf]) -> Vec<String> {
    let stems: Vec<String> = files.iter().map(|file| stem(file)).collect();
    let shared = shared_prefix_len(&stems);
    stems.iter().map(|stem| stem[shared..].to_owned()).collect()
}

/// Returns the length of the whole words with which all `stems` start.
fn shared_prefix_len(stems: &[String]) -> usize {
    let Some(first) = stems.first() else { return 0 };
    for (separator, _) in first.rmatch_indices(['-', '.']) {
        let prefix = &first[..=separator];
        if stems.iter().all(|stem| stem.starts_with(prefix)) {
            return prefix.len();
        }
    }
    0
}

/// Finds the file of the named quantisation. If several match, the shortest name wins, so that
/// `Q8_0` does not choose the draft model's `Q8_0`.
fn find_quantisation(directory: &Path, ggufs: &[PathBuf], quantisation: &str) -> Result<PathBuf> {
    let wanted = delimited(quantisation.trim_end_matches(".gguf"));
    let after_underscore = wanted.replacen('-', "_", 1);
    let matching = ggufs.iter().filter(|file| {
        let name = delimited(&stem(file));
        name.contains(&wanted) || name.ends_with(&after_underscore)
    });
    if let Some(file) = matching.min_by_key(|file| stem(file).len()) {
        return Ok(file.clone());
    }
    let advice = if ggufs.is_empty() {
        "it has no GGUF files, but --dtype gives an estimate".to_owned()
    } else {
        format!("it has {}", labels(ggufs).join(", "))
    };
    Err(refuse(directory, format!("it has no quantisation '{quantisation}'; {advice}")))
}

/// Returns `text` in lowercase with a dash on both sides of each word, so that only whole words match.
fn delimited(text: &str) -> String {
    format!("-{}-", text.to_lowercase().replace('.', "-"))
}

/// Finds the parts of a Diffusers pipeline, which keeps each part in a directory of its own.
fn pipeline(store: &dyn Store, directory: &Path, variant: Option<&str>) -> Result<FileLayout> {
    let config = directory.join(PIPELINE_CONFIG);
    let mut parts = Vec::new();
    let mut has_variant = false;
    for (name, class) in read_json::<Map<String, Value>>(store, &config)? {
        let Some(class) = class[1].as_str() else { continue };
        if name.starts_with('_') || WEIGHTLESS_CLASSES.iter().any(|kind| class.contains(kind)) {
            continue;
        }
        if name_of(Path::new(&name)) != name {
            return Err(refuse(&config, format!("'{name}' is outside the model's directory")));
        }
        let part = directory.join(&name);
        let variant_set = if variant.is_some() { usual_set(store, &part, variant) } else { None };
        has_variant |= variant_set.is_some();
        let Some(set) = variant_set.or_else(|| any_set(store, &part)) else {
            return Err(refuse(&part, "this part has no safetensors file"));
        };
        parts.push((name, set?));
    }
    if let Some(variant) = variant
        && !has_variant
    {
        return Err(refuse(directory, format!("no part has the variant '{variant}'")));
    }
    Ok(FileLayout::Pipeline { config, parts })
}

/// Returns a directory's set with a usual name, or else its first set.
fn any_set(store: &dyn Store, directory: &Path) -> Option<Result<ShardSet>> {
    if let Some(set) = usual_set(store, directory, None) {
        return Some(set);
    }
    let listing = store.list(directory).ok()?;
    let file = directory.join(other_sets(&listing).first()?);
    Some(set_of(store, &file))
}

/// Returns the directory of a branch, a tag or a commit within a Hugging Face cache's
/// `models--ORG--NAME`.
pub(super) fn snapshot(store: &dyn Store, repository: &Path, revision: &str) -> Option<PathBuf> {
    let reference = open(store, &repository.join("refs").join(revision)).ok();
    let commit = match reference.filter(|file| file.length < 100) {
        Some(file) => std::io::read_to_string(file.source).ok()?,
        None => revision.to_owned(),
    };
    let commit = commit.trim();
    let is_hash = !commit.is_empty() && commit.chars().all(|c| c.is_ascii_hexdigit());
    if !is_hash {
        return None;
    }
    let snapshot = repository.join("snapshots").join(commit);
    let is_snapshot = store.is_directory(&snapshot) && !store.has(&snapshot.join("refs"));
    is_snapshot.then_some(snapshot)
}
