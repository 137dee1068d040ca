//! Finds all shards of a set, given one of its files.
//!
//! Links are followed only to read a file. In a Hugging Face cache, only the links have the names.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;

use super::store::{Store, name_of, read_json, refuse};
use crate::error::Result;

/// The safetensors files of one model.
pub(super) struct ShardSet {
    pub shards: Vec<PathBuf>,
    /// The number of tensors that the index lists, or zero without an index.
    pub listed_tensors: u64,
    pub index: Option<PathBuf>,
}

#[derive(Deserialize)]
struct ShardIndex {
    /// The shard that holds each tensor.
    weight_map: BTreeMap<String, PathBuf>,
}

pub(super) fn is_index(name: &str) -> bool {
    name.contains(".safetensors.index.") && name.ends_with(".json")
}

pub(super) fn directory_of(file: &Path) -> &Path {
    file.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
}

impl ShardSet {
    pub fn of_index(store: &dyn Store, path: &Path) -> Result<Self> {
        read_json::<ShardIndex>(store, path)?.set(store, path)
    }

    /// Finds the set that a shard belongs to. An index is trusted over the names, because some sets
    /// count from 0 and some have no numbers.
    pub fn of_shard(store: &dyn Store, shard: &Path) -> Result<Self> {
        let names = store.list(directory_of(shard)).unwrap_or_default().files;
        for name in names.iter().filter(|name| is_index(name)) {
            let file = shard.with_file_name(name);
            let index: ShardIndex = read_json(store, &file)?;
            if index.weight_map.values().any(|listed| listed.file_name() == shard.file_name()) {
                return index.set(store, &file);
            }
        }
        Ok(Self { shards: by_name(store, shard)?, listed_tensors: 0, index: None })
    }
}

impl ShardIndex {
    /// Returns the set that this index lists, with each shard once. `path` is where the index is.
    fn set(&self, store: &dyn Store, path: &Path) -> Result<ShardSet> {
        let names: BTreeSet<&PathBuf> = self.weight_map.values().collect();
        let mut shards = BTreeSet::new();
        for name in names {
            shards.insert(shard_beside(store, path, name)?);
        }
        Ok(ShardSet {
            shards: shards.into_iter().collect(),
            listed_tensors: self.weight_map.len() as u64,
            index: Some(path.to_owned()),
        })
    }
}

/// Returns the path of a shard that an index names. Fails if it is missing or outside the directory.
fn shard_beside(store: &dyn Store, index: &Path, name: &Path) -> Result<PathBuf> {
    let parts = name.components().filter(|part| *part != Component::CurDir);
    if !parts.clone().all(|part| matches!(part, Component::Normal(_))) {
        let cause = format!("'{}' is outside the model's directory", name.display());
        return Err(refuse(index, cause));
    }
    require_shard(store, index.with_file_name(parts.collect::<PathBuf>()))
}

fn require_shard(store: &dyn Store, shard: PathBuf) -> Result<PathBuf> {
    if store.has(&shard) { Ok(shard) } else { Err(refuse(&shard, "this shard is missing")) }
}

/// Returns all shards of a file's set, going by the numbers in its name.
pub(super) fn by_name(store: &dyn Store, path: &Path) -> Result<Vec<PathBuf>> {
    let file_name = name_of(path);
    let Some(name) = ShardName::parse(&file_name) else { return Ok(vec![path.to_owned()]) };
    // gpt-oss counts from 0, and its names give the last number in place of the count.
    let counts_from_zero = store.has(&path.with_file_name(name.with_number(0)));
    let first = if counts_from_zero { 0 } else { 1 };
    let mut shards = Vec::new();
    for number in first..=name.count {
        let shard = path.with_file_name(name.with_number(number));
        shards.push(require_shard(store, shard)?);
    }
    Ok(shards)
}

/// Returns the first name of each set among `names`.
pub(super) fn first_of_each<'a>(names: impl Iterator<Item = &'a String>) -> Vec<&'a String> {
    let mut seen = BTreeSet::new();
    let mut firsts = Vec::new();
    for name in names {
        let is_new = seen.insert(set_name(name));
        if is_new {
            firsts.push(name);
        }
    }
    firsts
}

/// Returns a name that all shards of one set share.
pub(super) fn set_name(name: &str) -> String {
    match ShardName::parse(name) {
        Some(shard) => shard.with_number(1),
        None => name.to_owned(),
    }
}

/// Returns a file's name without its shard number and its extension.
pub(super) fn stem(path: &Path) -> String {
    let name = name_of(path);
    match ShardName::parse(&name) {
        Some(shard) => shard.prefix.to_owned(),
        None => path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
    }
}

/// The parts of a name of the form `PREFIX-00002-of-00005.EXTENSION`.
struct ShardName<'a> {
    prefix: &'a str,
    digits: usize,
    count: u32,
    /// The text that follows `-of-`.
    tail: &'a str,
}

impl<'a> ShardName<'a> {
    fn parse(name: &'a str) -> Option<Self> {
        let (head, tail) = name.rsplit_once("-of-")?;
        let (prefix, number) = head.rsplit_once('-')?;
        let (count, _extension) = tail.split_once('.')?;
        let count = count.parse().ok()?;
        let is_shard = (0..=count).contains(&number.parse().ok()?);
        is_shard.then_some(Self { prefix, digits: number.len(), count, tail })
    }

    fn with_number(&self, number: u32) -> String {
        format!("{}-{number:0digits$}-of-{}", self.prefix, self.tail, digits = self.digits)
    }
}
