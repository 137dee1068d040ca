//! The header of a GGUF file, versions 2 and 3: metadata, then a list of tensors.

use std::collections::HashMap;
use std::io::{BufReader, Read};
use std::path::PathBuf;

use super::shape::MAX_LAYERS;
use super::store::{CUT_IN_HEADER, Source, Store, for_each, open, refuse};
use super::weights::{Weights, check_length};
use crate::error::Result;
use crate::fit::dtype::Dtype;
use crate::units::{MIB, format_bytes};

/// The largest vocabularies take some 20 MiB.
const MAX_HEADER_BYTES: u64 = 256 * MIB;
const MAX_TENSORS: u64 = 1 << 20;
const MAX_KEYS: u64 = 1 << 14;
const MAX_LISTS: usize = 16;
const MAX_DIMENSIONS: u32 = 8;
const MAX_ARRAY_DEPTH: u32 = 4;
const ITEMS_PER_FORECAST: u64 = 64;

/// Longer strings, such as chat templates, are passed over.
const MAX_KEPT_STRING: u64 = 256;

const USUAL_ALIGNMENT: u64 = 32;
const STRING: u32 = 8;
const ARRAY: u32 = 9;

/// Within the keys that may have a value for each layer.
const LISTS: [&str; 4] =
    [".head_count", ".feed_forward_length", ".sliding_window_pattern", ".recurrent_layers"];

#[derive(Debug, PartialEq)]
pub(super) enum Value {
    /// An integer from zero up, or a flag.
    Number(u64),
    Text(String),
    /// One for each layer.
    Numbers(Vec<u64>),
    /// Any other array.
    Array {
        count: u64,
        bytes: u64,
    },
    Other,
}

pub(super) type Metadata = HashMap<String, Value>;

pub(super) fn text<'a>(metadata: &'a Metadata, key: &str) -> Option<&'a str> {
    match metadata.get(key)? {
        Value::Text(text) => Some(text),
        _ => None,
    }
}

fn number(metadata: &Metadata, key: &str) -> Option<u64> {
    match metadata.get(key)? {
        Value::Number(value) => Some(*value),
        _ => None,
    }
}

/// The weights of all shards, and the first one's metadata: the others have next to none.
///
/// Most of a header is the vocabulary, whose end can be found only by reading it. With the metadata
/// of a `sibling`, another quantisation, it is jumped over if it has the same length.
pub(super) fn read_set(
    store: &dyn Store,
    shards: &[PathBuf],
    sibling: &Metadata,
    threads: usize,
) -> Result<(Weights, Metadata)> {
    let read_shard = |path: &PathBuf| {
        let mut file = open(store, path)?;
        let header = read(&mut *file.source, file.length, sibling).or_else(|cause| {
            file.source.rewind().ok().filter(|()| !sibling.is_empty()).ok_or(cause)?;
            read(&mut *file.source, file.length, &Metadata::new())
        });
        header.map_err(|cause| refuse(path, cause))
    };
    let (mut weights, mut first) = (Weights::default(), None);
    for (nth, (path, header)) in
        shards.iter().zip(for_each(shards, threads, read_shard)).enumerate()
    {
        let (shard, metadata) = header?;
        weights.merge(shard);
        let count = number(&metadata, "split.count").unwrap_or(0).max(1);
        let own = number(&metadata, "split.no").unwrap_or(0);
        if (own, count) != (nth as u64, shards.len() as u64) {
            let cause = format!(
                "its header makes it shard {} of {count}, and its name {} of {}; shards are named NAME-00001-of-{count:05}.gguf",
                own.saturating_add(1),
                nth + 1,
                shards.len()
            );
            return Err(refuse(path, cause));
        }
        let listed = number(first.get_or_insert(metadata), "split.tensors.count");
        if let Some(listed) =
            listed.filter(|listed| count > 1 && own + 1 == count && *listed != weights.tensors)
        {
            let cause =
                format!("the shards should hold {listed} tensors, and hold {}", weights.tensors);
            return Err(refuse(path, cause));
        }
    }
    Ok((weights, first.unwrap_or_default()))
}

pub(super) fn read(
    file: &mut dyn Source,
    length: u64,
    sibling: &Metadata,
) -> Result<(Weights, Metadata), String> {
    let source = BufReader::with_capacity(1 << 16, file);
    let mut header = Header { source, at: 0, length, is_big_endian: false };
    header.preamble()?;
    let (tensors, keys) = (header.count(MAX_TENSORS, "tensors")?, header.count(MAX_KEYS, "keys")?);
    let (mut metadata, mut lists) = (Metadata::new(), 0);
    for _ in 0..keys {
        let (key, kind) = (header.string()?, header.word()?);
        // Only a few lists are kept, so that memory stays bounded.
        let keeps_list = LISTS.iter().any(|part| key.contains(part)) && lists < MAX_LISTS;
        let value = match kind {
            ARRAY => header.array(keeps_list, sibling.get(&key), 0)?,
            _ => header.single(kind)?,
        };
        lists += usize::from(matches!(value, Value::Numbers(_)));
        metadata.insert(key, value);
    }
    let (mut weights, mut end) = (Weights::of_one_file(), 0);
    let list_start = header.at;
    for nth in 0..tensors {
        header.foresee(list_start, nth, tensors);
        end = header.tensor(&mut weights)?.max(end);
    }
    let alignment = number(&metadata, "general.alignment").unwrap_or(USUAL_ALIGNMENT);
    let start = header.at.checked_next_multiple_of(alignment).ok_or("its alignment is absurd")?;
    check_length(end, length.saturating_sub(start))?;
    if weights.bytes.all > end {
        return Err("its tensors overlap".to_owned());
    }
    Ok((weights, metadata))
}

struct Header<'a> {
    source: BufReader<&'a mut dyn Source>,
    at: u64,
    length: u64,
    is_big_endian: bool,
}

impl Header<'_> {
    /// No list states its length, so the rest of its items are taken to be like those read so far.
    fn foresee(&mut self, list_start: u64, done: u64, count: u64) {
        if done.is_multiple_of(ITEMS_PER_FORECAST) {
            let each = (self.at - list_start).checked_div(done).unwrap_or(0);
            self.source.get_mut().will_read_to(self.at + each * (count - done));
        }
    }

    /// Every length is compared with the file's and the limit before anything is done with it.
    fn expect(&self, bytes: u64) -> Result<(), String> {
        match self.at.saturating_add(bytes) {
            end if end > MAX_HEADER_BYTES => Err(format!(
                "its header claims to be over the limit of {}",
                format_bytes(MAX_HEADER_BYTES)
            )),
            end if end > self.length => Err(CUT_IN_HEADER.to_owned()),
            _ => Ok(()),
        }
    }

    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), String> {
        self.expect(bytes.len() as u64)?;
        self.at += bytes.len() as u64;
        self.source.read_exact(bytes).map_err(|cause| format!("cannot read it: {cause}"))
    }

    fn skip(&mut self, bytes: u64) -> Result<(), String> {
        self.expect(bytes)?;
        self.at += bytes;
        self.source.seek_relative(bytes as i64).map_err(|cause| format!("cannot read it: {cause}"))
    }

    fn integer(&mut self, width: usize) -> Result<u64, String> {
        let mut bytes = [0; 8];
        self.fill(&mut bytes[..width])?;
        if self.is_big_endian {
            bytes[..width].reverse();
        }
        Ok(u64::from_le_bytes(bytes))
    }

    fn word(&mut self) -> Result<u32, String> {
        self.integer(4).map(|word| word as u32)
    }

    fn preamble(&mut self) -> Result<(), String> {
        if self.word()?.to_le_bytes() != *b"GGUF" {
            return Err("it is no GGUF file".to_owned());
        }
        // Nothing but the version tells the byte order.
        let version = self.word()?;
        self.is_big_endian = version.swap_bytes() < version;
        match version.min(version.swap_bytes()) {
            2 | 3 => Ok(()),
            other => Err(format!("it is GGUF version {other}, and only 2 and 3 are read")),
        }
    }

    fn count(&mut self, most: u64, what: &str) -> Result<u64, String> {
        match self.integer(8)? {
            count if count > most => {
                Err(format!("it claims {count} {what}, over the limit of {most}"))
            }
            count => Ok(count),
        }
    }

    /// Its start, if it is long.
    fn string(&mut self) -> Result<String, String> {
        let length = self.integer(8)?;
        self.expect(length)?;
        let mut kept = vec![0; length.min(MAX_KEPT_STRING) as usize];
        self.fill(&mut kept)?;
        self.skip(length - kept.len() as u64)?;
        Ok(String::from_utf8_lossy(&kept).into_owned())
    }

    fn single(&mut self, kind: u32) -> Result<Value, String> {
        if kind == STRING {
            return self.string().map(Value::Text);
        }
        let (width, sort) = scalar(kind)?;
        let bits = self.integer(width)?;
        let is_negative = sort == Sort::Signed && bits >> (8 * width - 1) == 1;
        Ok(if is_negative || sort == Sort::Real { Value::Other } else { Value::Number(bits) })
    }

    fn array(
        &mut self,
        keeps_list: bool,
        sibling: Option<&Value>,
        depth: u32,
    ) -> Result<Value, String> {
        let (kind, count) = (self.word()?, self.integer(8)?);
        self.expect(count)?;
        let start = self.at;
        match (kind, sibling) {
            (STRING, Some(Value::Array { count: same, bytes })) if *same == count => {
                self.skip(*bytes)?
            }
            (STRING, _) => {
                for nth in 0..count {
                    self.foresee(start, nth, count);
                    let length = self.integer(8)?;
                    self.skip(length)?;
                }
            }
            (ARRAY, _) if depth == MAX_ARRAY_DEPTH => {
                return Err("its arrays nest absurdly deep".to_owned());
            }
            (ARRAY, _) => {
                (0..count).try_for_each(|_| self.array(false, None, depth + 1).map(drop))?
            }
            _ if keeps_list && count <= MAX_LAYERS => {
                let width = scalar(kind)?.0;
                return (0..count)
                    .map(|_| self.integer(width))
                    .collect::<Result<_, _>>()
                    .map(Value::Numbers);
            }
            _ => self.skip(count * scalar(kind)?.0 as u64)?,
        }
        Ok(Value::Array { count, bytes: self.at - start })
    }

    /// Adds one tensor, and tells where in the data it ends.
    fn tensor(&mut self, weights: &mut Weights) -> Result<u64, String> {
        let (name, dimensions) = (self.string()?, self.word()?);
        let refusal = |cause: &str| format!("tensor '{name}' {cause}");
        if dimensions > MAX_DIMENSIONS {
            return Err(refusal(&format!("claims {dimensions} dimensions")));
        }
        let sides: Vec<u64> = (0..dimensions).map(|_| self.integer(8)).collect::<Result<_, _>>()?;
        let (kind, offset) = (self.word()?, self.integer(8)?);
        let dtype = Dtype::of_gguf(kind).ok_or_else(|| {
            refusal(&format!("has the unknown type {kind}; a newer devtool may know it"))
        })?;
        if !sides.first().unwrap_or(&1).is_multiple_of(dtype.block_numbers) {
            return Err(refusal(&format!("has rows that are no whole blocks of {}", dtype.name)));
        }
        let numbers = sides.iter().try_fold(1u64, |all, side| all.checked_mul(*side));
        let numbers =
            numbers.filter(|all| *all < 1 << 56).ok_or_else(|| refusal("has an absurd shape"))?;
        weights.add(&name, dtype.name, numbers, dtype.bytes(numbers));
        Ok(offset.saturating_add(dtype.bytes(numbers)))
    }
}

#[derive(PartialEq)]
enum Sort {
    Unsigned,
    Signed,
    Real,
}

/// The bytes and the sort of a metadata type.
fn scalar(kind: u32) -> Result<(usize, Sort), String> {
    Ok(match kind {
        0 | 7 => (1, Sort::Unsigned),
        1 => (1, Sort::Signed),
        2 => (2, Sort::Unsigned),
        3 => (2, Sort::Signed),
        4 => (4, Sort::Unsigned),
        5 => (4, Sort::Signed),
        6 => (4, Sort::Real),
        10 => (8, Sort::Unsigned),
        11 => (8, Sort::Signed),
        12 => (8, Sort::Real),
        _ => return Err(format!("its metadata has the unknown type {kind}")),
    })
}
