//! From the path that the user gave to the files of a model.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::shards::{Set, directory_of, first_of_each, is_index, stem};
use super::store::{CONFIG, Listing, Store, name_of, open, read_json, refuse};
use crate::error::{Error, Result};

pub(super) const ADAPTER_CONFIG: &str = "adapter_config.json";
pub(super) const PIPELINE_CONFIG: &str = "model_index.json";

/// In the order in which Transformers and Diffusers look for them. Mistral's models hold their
/// weights twice, so other names count only without these.
const USUAL_STEMS: [&str; 3] = ["model", "diffusion_pytorch_model", "adapter_model"];

const MAX_QUANTISATIONS: usize = 100;

pub(super) enum Layout {
    /// One file of each quantisation.
    Gguf(Vec<PathBuf>),
    Safetensors(Set),
    Pipeline {
        config: PathBuf,
        parts: Vec<(String, Set)>,
    },
    Config(PathBuf),
}

/// The directory that a path stands for. `None` if it names the weights themselves.
pub(super) fn directory_meant(store: &dyn Store, path: &Path) -> Option<PathBuf> {
    if store.is_directory(path) {
        return Some(snapshot(store, path, "main").unwrap_or_else(|| path.to_owned()));
    }
    let is_config = [CONFIG, ADAPTER_CONFIG, PIPELINE_CONFIG].contains(&name_of(path).as_str());
    (is_config && store.has(path)).then(|| directory_of(path).to_owned())
}

pub(super) fn of_file(store: &dyn Store, path: &Path) -> Result<Layout> {
    let name = name_of(path);
    if name.ends_with(".index.json") || is_index(&name) {
        return Set::of_index(store, path).map(Layout::Safetensors);
    }
    let start = open(store, path)?.first_bytes;
    if start.starts_with(b"GGUF") || name.ends_with(".gguf") {
        Ok(Layout::Gguf(vec![path.to_owned()]))
    } else if start.get(8) == Some(&b'{') || name.ends_with(".safetensors") {
        Set::of_shard(store, path).map(Layout::Safetensors)
    } else {
        Err(refuse(path, "it is neither GGUF nor safetensors"))
    }
}

/// `variant` chooses among quantisations, as `Q4_K_M` or `fp16` does.
pub(super) fn in_directory(
    store: &dyn Store,
    directory: &Path,
    variant: Option<&str>,
) -> Result<Layout> {
    let listing = store.list(directory)?;
    if listing.files.contains(PIPELINE_CONFIG) {
        return pipeline(store, directory, variant);
    }
    if let Some(set) = usual_set(store, directory, variant) {
        return set.map(Layout::Safetensors);
    }
    let ggufs = ggufs(store, directory, &listing);
    if let Some(variant) = variant {
        return named(directory, &ggufs, variant).map(|file| Layout::Gguf(vec![file]));
    }
    let others = other_sets(&listing);
    match (&others[..], &ggufs[..]) {
        ([only], _) if is_index(only) || ggufs.is_empty() => {
            set_of(store, &directory.join(only)).map(Layout::Safetensors)
        }
        ([first, second, ..], _) => Err(several(directory, first, second)),
        ([first], [second, ..]) => Err(several(directory, first, &name_of(second))),
        (_, all) if all.len() > MAX_QUANTISATIONS => Err(refuse(
            directory,
            format!("it holds over {MAX_QUANTISATIONS} GGUF models; name one"),
        )),
        (_, [_, ..]) => Ok(Layout::Gguf(ggufs)),
        _ if listing.files.contains(CONFIG) => Ok(Layout::Config(directory.join(CONFIG))),
        _ => Err(refuse(directory, "it holds no GGUF or safetensors file, and no config.json")),
    }
}

pub(super) fn several(directory: &Path, first: &str, second: &str) -> Error {
    refuse(directory, format!("it holds several models; name one, such as {first} or {second}"))
}

fn set_of(store: &dyn Store, file: &Path) -> Result<Set> {
    if is_index(&name_of(file)) { Set::of_index(store, file) } else { Set::of_shard(store, file) }
}

fn usual_set(store: &dyn Store, directory: &Path, variant: Option<&str>) -> Option<Result<Set>> {
    let variant = variant.map(|name| format!(".{name}")).unwrap_or_default();
    let names = USUAL_STEMS.iter().flat_map(|stem| {
        [format!("{stem}{variant}.safetensors"), format!("{stem}.safetensors.index{variant}.json")]
    });
    let file = names.map(|name| directory.join(name)).find(|file| store.has(file))?;
    Some(set_of(store, &file))
}

/// The indexes, or without any, one shard of each set.
fn other_sets(listing: &Listing) -> Vec<&String> {
    let indexes: Vec<&String> = listing.files.iter().filter(|name| is_index(name)).collect();
    match indexes[..] {
        [] => first_of_each(listing.files.iter().filter(|name| name.ends_with(".safetensors"))),
        _ => indexes,
    }
}

/// One file of each set. Large quantisations have a directory each, named as their files are.
fn ggufs(store: &dyn Store, directory: &Path, listing: &Listing) -> Vec<PathBuf> {
    let models = |directory: &Path, listing: &Listing, part: &str| -> Vec<PathBuf> {
        // Projectors and importance matrices lie beside the model that they belong to.
        let is_model = |name: &&String| {
            let name = name.to_lowercase();
            name.ends_with(".gguf")
                && name.contains(part)
                && !name.contains("mmproj")
                && !name.starts_with("imatrix")
        };
        let names = first_of_each(listing.files.iter().filter(is_model));
        names.into_iter().map(|name| directory.join(name)).collect()
    };
    let mut all = models(directory, listing, "");
    for name in &listing.directories {
        let inner = directory.join(name);
        all.extend(models(&inner, &store.list(&inner).unwrap_or_default(), &name.to_lowercase()));
    }
    all
}

/// What tells these files apart: their names, less the words with which all of them start.
pub(super) fn labels(files: &[PathBuf]) -> Vec<String> {
    let stems: Vec<String> = files.iter().map(|file| stem(file)).collect();
    let first = stems.first().map_or("", String::as_str);
    let mut ends = first.rmatch_indices(['-', '.']).map(|(at, _)| at + 1);
    let is_shared = |end: &usize| stems.iter().all(|stem| stem.starts_with(&first[..*end]));
    let shared = ends.find(is_shared).unwrap_or(0);
    stems.iter().map(|stem| stem[shared..].to_owned()).collect()
}

/// Of several, the one with the shortest name: `Q8_0` is not the draft model's `Q8_0`.
fn named(directory: &Path, ggufs: &[PathBuf], quantisation: &str) -> Result<PathBuf> {
    let words = |text: &str| format!("-{}-", text.to_lowercase().replace('.', "-"));
    let wanted = words(quantisation.trim_end_matches(".gguf"));
    let has_it = |file: &&PathBuf| {
        let own = words(&stem(file));
        own.contains(&wanted) || own.ends_with(&wanted.replacen('-', "_", 1))
    };
    let found = ggufs.iter().filter(has_it).min_by_key(|file| stem(file).len());
    found.cloned().ok_or_else(|| {
        let advice = match ggufs {
            [] => "it has no GGUF files, but --dtype gives an estimate".to_owned(),
            _ => format!("it has {}", labels(ggufs).join(", ")),
        };
        refuse(directory, format!("it has no quantisation '{quantisation}'; {advice}"))
    })
}

/// Diffusers keeps each part in a directory of its own.
fn pipeline(store: &dyn Store, directory: &Path, variant: Option<&str>) -> Result<Layout> {
    let config = directory.join(PIPELINE_CONFIG);
    let (mut parts, mut has_variant) = (Vec::new(), false);
    for (name, class) in read_json::<Map<String, Value>>(store, &config)? {
        let Some(class) = class[1].as_str() else { continue };
        let is_weightless = ["Tokenizer", "Scheduler", "Processor", "Extractor", "Guidance"];
        if name.starts_with('_') || is_weightless.iter().any(|kind| class.contains(kind)) {
            continue;
        }
        if name_of(Path::new(&name)) != name {
            return Err(refuse(&config, format!("'{name}' is outside the model's directory")));
        }
        let part = directory.join(&name);
        let asked = variant.and_then(|_| usual_set(store, &part, variant));
        has_variant |= asked.is_some();
        let any = || {
            let listing = store.list(&part).ok()?;
            Some(set_of(store, &part.join(other_sets(&listing).first()?)))
        };
        let set = asked.or_else(|| usual_set(store, &part, None)).or_else(any);
        parts.push((name, set.ok_or_else(|| refuse(&part, "this part has no safetensors file"))??));
    }
    match variant.filter(|_| !has_variant) {
        Some(variant) => Err(refuse(directory, format!("no part has the variant '{variant}'"))),
        None => Ok(Layout::Pipeline { config, parts }),
    }
}

/// The directory of a branch, a tag or a commit within a Hugging Face cache's `models--ORG--NAME`.
pub(super) fn snapshot(store: &dyn Store, repository: &Path, revision: &str) -> Option<PathBuf> {
    let reference = open(store, &repository.join("refs").join(revision)).ok();
    let commit = match reference.filter(|file| file.length < 100) {
        Some(file) => std::io::read_to_string(file.source).ok()?,
        None => revision.to_owned(),
    };
    let is_hash =
        |commit: &&str| !commit.is_empty() && commit.chars().all(|c| c.is_ascii_hexdigit());
    let snapshot = repository.join("snapshots").join(Some(commit.trim()).filter(is_hash)?);
    (store.is_directory(&snapshot) && !store.has(&snapshot.join("refs"))).then_some(snapshot)
}
