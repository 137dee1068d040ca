//! Reads the header of a GGUF file, versions 2 and 3: metadata, then a list of tensors.

use std::collections::HashMap;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use super::parallel::map_in_parallel;
use super::shape::MAX_LAYERS;
use super::store::{ByteSource, CUT_IN_HEADER, Store, open, refuse};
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

/// The bytes that are kept of a string. The rest of a longer one, such as a chat template, is
/// skipped.
const MAX_KEPT_STRING: u64 = 256;

const USUAL_ALIGNMENT: u64 = 32;

/// The numbers by which a file marks these two types of metadata.
const STRING: u32 = 8;
const ARRAY: u32 = 9;

/// Parts of the keys that may have a value for each layer.
const LISTS: [&str; 4] =
    [".head_count", ".feed_forward_length", ".sliding_window_pattern", ".recurrent_layers"];

#[derive(Debug, PartialEq)]
pub(super) enum MetadataValue {
    /// An integer from zero up, or a flag.
    Number(u64),
    Text(String),
    /// A list with one number for each layer.
    Numbers(Vec<u64>),
    /// Any other array, of which only the size is kept.
    Array {
        count: u64,
        bytes: u64,
    },
    Other,
}

pub(super) type Metadata = HashMap<String, MetadataValue>;

pub(super) fn text<'a>(metadata: &'a Metadata, key: &str) -> Option<&'a str> {
    match metadata.get(key)? {
        MetadataValue::Text(text) => Some(text),
        _ => None,
    }
}

fn number(metadata: &Metadata, key: &str) -> Option<u64> {
    match metadata.get(key)? {
        MetadataValue::Number(value) => Some(*value),
        _ => None,
    }
}

/// Returns the weights of all shards, and the first shard's metadata. The others have almost none.
///
/// Most of a header is the vocabulary, whose end can be found only by reading it. `sibling` is the
/// metadata of another quantisation, or empty. If its vocabulary has as many tokens, this jumps
/// over the same number of bytes.
pub(super) fn read_set(
    store: &dyn Store,
    shards: &[PathBuf],
    sibling: &Metadata,
    threads: usize,
) -> Result<(Weights, Metadata)> {
    let headers = map_in_parallel(shards, threads, |path| read_shard(store, path, sibling));
    let mut weights = Weights::default();
    let mut first_metadata = None;
    for (index, (path, header)) in shards.iter().zip(headers).enumerate() {
        let (shard_weights, metadata) = header?;
        weights.merge(shard_weights);
        let count = number(&metadata, "split.count").unwrap_or(0).max(1);
        let stated_index = number(&metadata, "split.no").unwrap_or(0);
        if stated_index != index as u64 || count != shards.len() as u64 {
            let cause = format!(
                "its header makes it shard {} of {count}, and its name {} of {}; shards are named NAME-00001-of-{count:05}.gguf",
                stated_index.saturating_add(1),
                index + 1,
                shards.len()
            );
            return Err(refuse(path, cause));
        }
        let first = first_metadata.get_or_insert(metadata);
        let is_last_of_several = count > 1 && stated_index + 1 == count;
        if is_last_of_several
            && let Some(listed) = number(first, "split.tensors.count")
            && listed != weights.tensors
        {
            let cause =
                format!("the shards should hold {listed} tensors, and hold {}", weights.tensors);
            return Err(refuse(path, cause));
        }
    }
    Ok((weights, first_metadata.unwrap_or_default()))
}

fn read_shard(store: &dyn Store, path: &Path, sibling: &Metadata) -> Result<(Weights, Metadata)> {
    let mut file = open(store, path)?;
    let mut header = read(&mut *file.source, file.length, sibling);
    if header.is_err() {
        // The jump over the sibling's vocabulary may have been wrong, so try again without it.
        let is_rewound = file.source.rewind().is_ok();
        if is_rewound && !sibling.is_empty() {
            header = read(&mut *file.source, file.length, &Metadata::new());
        }
    }
    header.map_err(|cause| refuse(path, cause))
}

/// Reads the header of one file, which is `length` bytes long.
pub(super) fn read(
    file: &mut dyn ByteSource,
    length: u64,
    sibling: &Metadata,
) -> Result<(Weights, Metadata), String> {
    let source = BufReader::with_capacity(1 << 16, file);
    let mut header = Header { source, at: 0, length, is_big_endian: false };
    header.preamble()?;
    let tensors = header.count(MAX_TENSORS, "tensors")?;
    let keys = header.count(MAX_KEYS, "keys")?;
    let mut metadata = Metadata::new();
    let mut lists = 0;
    for _ in 0..keys {
        let key = header.string()?;
        let kind = header.word()?;
        // Only a few lists are kept, so that memory stays bounded.
        let keeps_list = LISTS.iter().any(|part| key.contains(part)) && lists < MAX_LISTS;
        let value = match kind {
            ARRAY => header.array(keeps_list, sibling.get(&key), 0)?,
            _ => header.single(kind)?,
        };
        if matches!(value, MetadataValue::Numbers(_)) {
            lists += 1;
        }
        metadata.insert(key, value);
    }
    let mut weights = Weights::of_one_file();
    let mut end = 0;
    let list_start = header.at;
    for index in 0..tensors {
        header.foresee(list_start, index, tensors);
        let tensor_end = header.tensor(&mut weights)?;
        end = end.max(tensor_end);
    }
    let alignment = number(&metadata, "general.alignment").unwrap_or(USUAL_ALIGNMENT);
    let start = header.at.checked_next_multiple_of(alignment).ok_or("its alignment is absurd")?;
    check_length(end, length.saturating_sub(start))?;
    if weights.bytes.all > end {
        return Err("its tensors overlap".to_owned());
    }
    Ok((weights, metadata))
}

/// A reader of one header, which checks every length before it uses it.
struct Header<'a> {
    source: BufReader<&'a mut dyn ByteSource>,
    /// The offset of the next byte to read.
    at: u64,
    length: u64,
    is_big_endian: bool,
}

impl Header<'_> {
    /// Tells the source where a list probably ends. No list states its size in bytes, so its
    /// remaining items are taken to be like the `done` items read so far.
    fn foresee(&mut self, list_start: u64, done: u64, count: u64) {
        if done.is_multiple_of(ITEMS_PER_FORECAST) {
            let item_bytes = (self.at - list_start).checked_div(done).unwrap_or(0);
            self.source.get_mut().will_read_to(self.at + item_bytes * (count - done));
        }
    }

    /// Fails if so many more bytes would pass the limit or the end of the file.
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

    /// Reads an integer of `width` bytes.
    fn integer(&mut self, width: usize) -> Result<u64, String> {
        let mut bytes = [0; 8];
        self.fill(&mut bytes[..width])?;
        if self.is_big_endian {
            bytes[..width].reverse();
        }
        Ok(u64::from_le_bytes(bytes))
    }

    /// Reads `count` integers of `width` bytes each.
    fn integers(&mut self, count: u64, width: usize) -> Result<Vec<u64>, String> {
        let mut integers = Vec::new();
        for _ in 0..count {
            integers.push(self.integer(width)?);
        }
        Ok(integers)
    }

    /// Reads an integer of four bytes.
    fn word(&mut self) -> Result<u32, String> {
        self.integer(4).map(|word| word as u32)
    }

    /// Reads the magic bytes and the version.
    fn preamble(&mut self) -> Result<(), String> {
        if self.word()?.to_le_bytes() != *b"GGUF" {
            return Err("it is not a GGUF file".to_owned());
        }
        // Nothing but the version tells the byte order.
        let version = self.word()?;
        self.is_big_endian = version.swap_bytes() < version;
        match version.min(version.swap_bytes()) {
            2 | 3 => Ok(()),
            other => Err(format!("it is GGUF version {other}, and only 2 and 3 are read")),
        }
    }

    /// Reads a count, and fails if it is above `max`.
    fn count(&mut self, max: u64, what: &str) -> Result<u64, String> {
        match self.integer(8)? {
            count if count > max => {
                Err(format!("it claims {count} {what}, over the limit of {max}"))
            }
            count => Ok(count),
        }
    }

    /// Reads a string, and keeps only its start if it is long.
    fn string(&mut self) -> Result<String, String> {
        let length = self.integer(8)?;
        self.expect(length)?;
        let mut kept = vec![0; length.min(MAX_KEPT_STRING) as usize];
        self.fill(&mut kept)?;
        self.skip(length - kept.len() as u64)?;
        Ok(String::from_utf8_lossy(&kept).into_owned())
    }

    /// Reads a value that is not an array.
    fn single(&mut self, kind: u32) -> Result<MetadataValue, String> {
        if kind == STRING {
            return self.string().map(MetadataValue::Text);
        }
        let (width, sort) = scalar(kind)?;
        let bits = self.integer(width)?;
        let is_negative = sort == Sort::Signed && bits >> (8 * width - 1) == 1;
        Ok(if is_negative || sort == Sort::Real {
            MetadataValue::Other
        } else {
            MetadataValue::Number(bits)
        })
    }

    /// Reads an array. `keeps_list` asks for its numbers, and `sibling` is the same key's value in
    /// another quantisation.
    fn array(
        &mut self,
        keeps_list: bool,
        sibling: Option<&MetadataValue>,
        depth: u32,
    ) -> Result<MetadataValue, String> {
        let kind = self.word()?;
        let count = self.integer(8)?;
        self.expect(count)?;
        let start = self.at;
        match (kind, sibling) {
            (STRING, Some(MetadataValue::Array { count: same, bytes })) if *same == count => {
                self.skip(*bytes)?;
            }
            (STRING, _) => {
                for index in 0..count {
                    self.foresee(start, index, count);
                    let length = self.integer(8)?;
                    self.skip(length)?;
                }
            }
            (ARRAY, _) if depth == MAX_ARRAY_DEPTH => {
                return Err("its arrays nest absurdly deep".to_owned());
            }
            (ARRAY, _) => {
                for _ in 0..count {
                    self.array(false, None, depth + 1)?;
                }
            }
            _ if keeps_list && count <= MAX_LAYERS => {
                let (width, _) = scalar(kind)?;
                return self.integers(count, width).map(MetadataValue::Numbers);
            }
            _ => {
                let (width, _) = scalar(kind)?;
                self.skip(count * width as u64)?;
            }
        }
        Ok(MetadataValue::Array { count, bytes: self.at - start })
    }

    /// Reads one tensor's entry, adds it to `weights`, and returns where in the data the tensor
    /// ends.
    fn tensor(&mut self, weights: &mut Weights) -> Result<u64, String> {
        let name = self.string()?;
        let dimensions = self.word()?;
        if dimensions > MAX_DIMENSIONS {
            return Err(format!("tensor '{name}' claims {dimensions} dimensions"));
        }
        let sides = self.integers(u64::from(dimensions), 8)?;
        let kind = self.word()?;
        let offset = self.integer(8)?;
        let Some(dtype) = Dtype::of_gguf(kind) else {
            return Err(format!(
                "tensor '{name}' has the unknown type {kind}; a newer devtool may know it"
            ));
        };
        let row_length = sides.first().copied().unwrap_or(1);
        if !row_length.is_multiple_of(dtype.block_numbers) {
            return Err(format!(
                "tensor '{name}' has rows that are not whole blocks of {}",
                dtype.name
            ));
        }
        let product = sides.iter().try_fold(1u64, |product, side| product.checked_mul(*side));
        let Some(numbers) = product.filter(|product| *product < 1 << 56) else {
            return Err(format!("tensor '{name}' has an absurd shape"));
        };
        let bytes = dtype.bytes(numbers);
        weights.add(&name, dtype.name, numbers, bytes);
        Ok(offset.saturating_add(bytes))
    }
}

#[derive(PartialEq)]
enum Sort {
    Unsigned,
    Signed,
    Real,
}

/// Returns the size in bytes and the sort of a metadata type.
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
