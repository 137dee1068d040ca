//! From one file to all shards of its set.
//!
//! Links are followed only to read: in a Hugging Face cache the names are on the links.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;

use super::store::{Store, name_of, read_json, refuse};
use crate::error::Result;

/// The safetensors files of one model.
pub(super) struct Set {
    pub shards: Vec<PathBuf>,
    pub listed_tensors: u64,
    pub index: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Index {
    /// Each tensor's shard.
    weight_map: BTreeMap<String, PathBuf>,
}

pub(super) fn is_index(name: &str) -> bool {
    name.contains(".safetensors.index.") && name.ends_with(".json")
}

pub(super) fn directory_of(file: &Path) -> &Path {
    file.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
}

impl Set {
    pub fn of_index(store: &dyn Store, path: &Path) -> Result<Self> {
        read_json::<Index>(store, path)?.set(store, path)
    }

    /// An index knows a set better than its names do: some count from 0, and some not at all.
    pub fn of_shard(store: &dyn Store, shard: &Path) -> Result<Self> {
        let names = store.list(directory_of(shard)).unwrap_or_default().files;
        for name in names.iter().filter(|name| is_index(name)) {
            let file = shard.with_file_name(name);
            let index: Index = read_json(store, &file)?;
            if index.weight_map.values().any(|listed| listed.file_name() == shard.file_name()) {
                return index.set(store, &file);
            }
        }
        Ok(Self { shards: by_name(store, shard)?, listed_tensors: 0, index: None })
    }
}

impl Index {
    /// Each shard once. `path` is the index's own.
    fn set(&self, store: &dyn Store, path: &Path) -> Result<Set> {
        let beside = |name: &PathBuf| {
            let parts = name.components().filter(|part| *part != Component::CurDir);
            if !parts.clone().all(|part| matches!(part, Component::Normal(_))) {
                let cause = format!("'{}' is outside the model's directory", name.display());
                return Err(refuse(path, cause));
            }
            present(store, path.with_file_name(parts.collect::<PathBuf>()))
        };
        let names: BTreeSet<&PathBuf> = self.weight_map.values().collect();
        let shards: BTreeSet<PathBuf> = names.into_iter().map(beside).collect::<Result<_>>()?;
        Ok(Set {
            shards: shards.into_iter().collect(),
            listed_tensors: self.weight_map.len() as u64,
            index: Some(path.to_owned()),
        })
    }
}

fn present(store: &dyn Store, shard: PathBuf) -> Result<PathBuf> {
    if store.has(&shard) { Ok(shard) } else { Err(refuse(&shard, "this shard is missing")) }
}

pub(super) fn by_name(store: &dyn Store, path: &Path) -> Result<Vec<PathBuf>> {
    let own = name_of(path);
    let Some(name) = ShardName::parse(&own) else { return Ok(vec![path.to_owned()]) };
    let shard = |nth| path.with_file_name(name.nth(nth));
    // gpt-oss counts from 0, and its names give the last number in place of the count.
    let first = u32::from(!store.has(&shard(0)));
    (first..=name.count).map(|nth| present(store, shard(nth))).collect()
}

/// The first name of each set among these.
pub(super) fn first_of_each<'a>(names: impl Iterator<Item = &'a String>) -> Vec<&'a String> {
    let mut seen = BTreeSet::new();
    names.filter(|name| seen.insert(set_name(name))).collect()
}

/// A name that all shards of one set share.
pub(super) fn set_name(name: &str) -> String {
    ShardName::parse(name).map_or(name.to_owned(), |shard| shard.nth(1))
}

/// A file's name without its shard's number and its extension.
pub(super) fn stem(path: &Path) -> String {
    let name = name_of(path);
    match ShardName::parse(&name) {
        Some(shard) => shard.prefix.to_owned(),
        None => path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
    }
}

/// `PREFIX-00002-of-00005.EXTENSION`.
struct ShardName<'a> {
    prefix: &'a str,
    digits: usize,
    count: u32,
    /// All that follows `-of-`.
    tail: &'a str,
}

impl<'a> ShardName<'a> {
    fn parse(name: &'a str) -> Option<Self> {
        let (head, tail) = name.rsplit_once("-of-")?;
        let (prefix, own) = head.rsplit_once('-')?;
        let count = tail.split_once('.')?.0.parse().ok()?;
        let is_shard = (0..=count).contains(&own.parse().ok()?);
        is_shard.then_some(Self { prefix, digits: own.len(), count, tail })
    }

    fn nth(&self, nth: u32) -> String {
        format!("{}-{nth:0digits$}-of-{}", self.prefix, self.tail, digits = self.digits)
    }
}
