//! Accounts for every weight file in a directory, so that no answer describes the wrong files.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::description::{Description, Origin, WeightFormat};
use super::shards::{directory_of, set_name};
use super::store::{CONFIG, Store, is_weight_file, name_of, read_json, refuse};
use super::transformers;
use super::weights::{Parts, Weights};
use crate::error::Result;
use crate::report::Warning;
use crate::statistics::grouped;
use crate::units::{format_bytes, format_count};

/// The limits of the search. A model may lie in a directory that holds much else.
const MAX_DIRECTORIES: usize = 1000;
const MAX_DEPTH: usize = 4;

/// The most that another copy of the same model can take. A copy in f32 takes four bytes, and some
/// formats store tied weights twice.
const MAX_BYTES_PER_PARAMETER: u64 = 6;

/// Words in the names of files that a trainer saves beside the weights. The optimiser's state is
/// larger than the weights.
const TRAINING_STATE: [&str; 5] = ["optim", "scheduler", "rng_state", "training_args", "scaler"];

/// A weight file, or all shards of one set.
struct WeightSet {
    first: PathBuf,
    files: usize,
    bytes: u64,
}

/// The weight files in a directory that no model counts.
struct UncountedSets {
    sets: Vec<WeightSet>,
    /// Whether the search reached every subdirectory.
    searched_all: bool,
}

/// Adds notes to `models` that name the weight files which they leave out. Fails if those files, or
/// the config, show that another model may be meant. The sets in `warned_of` get no note, because
/// they already have a warning.
pub(super) fn account(
    store: &dyn Store,
    directory: &Path,
    warned_of: &[PathBuf],
    models: &mut [Description],
) -> Result<()> {
    let UncountedSets { sets: mut left_out, searched_all } =
        uncounted_sets(store, directory, models);
    let mut is_confirmed = false;
    if let Some(stated) = stated_parameters(store, directory) {
        for model in models.iter_mut() {
            if compare_with_config(model, stated) {
                is_confirmed = true;
            }
        }
    }
    if !is_confirmed {
        refuse_a_larger_model(directory, &left_out, &models[0])?;
    }
    left_out.retain(|set| !warned_of.contains(&set.first));
    let mut notes = Vec::new();
    for (reason, sets) in grouped(&left_out, |set| set.reason(directory)) {
        let names: Vec<String> = sets.iter().map(|set| set.describe(directory)).collect();
        notes.push(format!("Not counted ({reason}): {}.", names.join(", ")));
    }
    if !searched_all {
        notes.push("Not all of its directories were searched for other weight files.".to_owned());
    }
    for model in models {
        model.assumptions.extend_from_slice(&notes);
    }
    Ok(())
}

/// Searches `root` and its subdirectories for weight files that `models` do not count.
fn uncounted_sets(store: &dyn Store, root: &Path, models: &[Description]) -> UncountedSets {
    let counted: BTreeSet<&PathBuf> = models.iter().flat_map(|model| &model.files).collect();
    let mut sets = IndexMap::new();
    let mut queue = VecDeque::from([(root.to_owned(), 0)]);
    let mut searched_all = true;
    for _ in 0..MAX_DIRECTORIES {
        let Some((directory, depth)) = queue.pop_front() else { break };
        if depth > MAX_DEPTH {
            searched_all = false;
            break;
        }
        let Ok(listing) = store.list(&directory) else {
            searched_all = false;
            continue;
        };
        for name in &listing.files {
            let file = directory.join(name);
            if is_weight_file(name) && !counted.contains(&file) {
                let bytes = store.source(&file).map_or(0, |(_, length)| length);
                let empty = WeightSet { first: file, files: 0, bytes: 0 };
                let set = sets.entry(directory.join(set_name(name))).or_insert(empty);
                set.files += 1;
                set.bytes = set.bytes.saturating_add(bytes);
            }
        }
        queue.extend(listing.directories.iter().map(|name| (directory.join(name), depth + 1)));
    }
    UncountedSets {
        sets: sets.into_values().collect(),
        searched_all: searched_all && queue.is_empty(),
    }
}

/// Counts the parameters from the directory's config, if it states the model's size and devtool can
/// count that family.
fn stated_parameters(store: &dyn Store, directory: &Path) -> Option<Parts> {
    let config = read_json(store, &directory.join(CONFIG)).ok()?;
    transformers::stated_parameters(&config)
}

/// Returns the config's count of parameters if the files hold less than half of it.
pub(super) fn missing_model(
    store: &dyn Store,
    directory: &Path,
    model: &Description,
) -> Option<u64> {
    let stated = stated_parameters(store, directory)?;
    let found = max_parameters(model, model.weights()?);
    if found < stated.in_layers() / 2 { Some(stated.all) } else { None }
}

/// Returns the most parameters that the files can hold. Weights that are packed in an unknown way
/// may have as little as one bit each.
fn max_parameters(model: &Description, weights: &Weights) -> u64 {
    model.parameters().unwrap_or(weights.bytes.all.saturating_mul(8))
}

/// Adds a warning or a note on how the files compare with the config's count, and returns whether
/// they agree.
fn compare_with_config(model: &mut Description, stated: Parts) -> bool {
    let Some(found) = model.parameters() else { return false };
    let message = format!(
        "the files hold {} parameters, and config.json describes about {}",
        format_count(found),
        format_count(stated.all)
    );
    if found < stated.in_layers() / 10 * 9 {
        model.warnings.push(Warning::new("partial-weights", message));
        return false;
    }
    if found / 2 > stated.all {
        model.warnings.push(Warning::new("unlike-config", message));
        return false;
    }
    model.assumptions.push(format!("As a check, {message}."));
    true
}

/// Fails if a set that was left out is too large to be another copy of `model`.
fn refuse_a_larger_model(root: &Path, left_out: &[WeightSet], model: &Description) -> Result<()> {
    let parameters = match &model.origin {
        Origin::Files { weights, .. } => max_parameters(model, weights),
        Origin::Config { numbers, .. } => numbers.all,
        Origin::Size(_) | Origin::Count(_) => return Ok(()),
    };
    for set in left_out {
        // A pipeline names its parts, and often has whole training checkpoints beside them.
        let is_beside_parts = model.is_in(WeightFormat::Pipeline) && !set.is_in_subdirectory(root);
        let is_larger = set.bytes / MAX_BYTES_PER_PARAMETER > parameters;
        if is_larger && !is_beside_parts && !set.is_training_state() {
            let cause = format!(
                "{} is too large to be a copy of the model in {}; name the file that you mean, or give a size",
                set.describe(root),
                name_of(&model.files[0])
            );
            return Err(refuse(root, cause));
        }
    }
    Ok(())
}

impl WeightSet {
    fn is_training_state(&self) -> bool {
        let name = name_of(&self.first);
        !is_readable(&name) && TRAINING_STATE.iter().any(|word| name.contains(word))
    }

    fn is_in_subdirectory(&self, root: &Path) -> bool {
        directory_of(&self.first) != root
    }

    /// Says why this set is not counted.
    fn reason(&self, root: &Path) -> &'static str {
        let name = name_of(&self.first).to_lowercase();
        if self.is_training_state() {
            "a trainer's state"
        } else if !is_readable(&name) {
            "only GGUF and safetensors are read"
        } else if name.contains("mmproj") {
            "a projector, which pictures or sound need too"
        } else if name.starts_with("imatrix") {
            "an importance matrix"
        } else if self.is_in_subdirectory(root) {
            "in a subdirectory, and not among the model's files"
        } else {
            "another copy, variant or part, which you can name by itself"
        }
    }

    fn describe(&self, root: &Path) -> String {
        let name = self.first.strip_prefix(root).unwrap_or(&self.first).display();
        match self.files {
            1 => format!("{name} ({})", format_bytes(self.bytes)),
            files => format!("{name} ({} in {files} shards)", format_bytes(self.bytes)),
        }
    }
}

fn is_readable(name: &str) -> bool {
    name.ends_with(".gguf") || name.ends_with(".safetensors")
}
