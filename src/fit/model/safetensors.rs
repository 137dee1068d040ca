//! Reads the header of a safetensors file: its length in eight bytes, then JSON.

use std::collections::BTreeMap;
use std::path::Path;

use safetensors::tensor::TensorInfo;
use serde_json::value::RawValue;

use super::parallel::map_in_parallel;
use super::shards::ShardSet;
use super::store::{ByteSource, CUT_IN_HEADER, Store, open, refuse};
use super::weights::{Weights, check_length};
use crate::error::Result;
use crate::units::{MIB, format_bytes};

/// The limit on a header, which is enough for some 200,000 tensors in one file.
const MAX_HEADER_BYTES: u64 = 32 * MIB;

const LENGTH_BYTES: u64 = 8;

/// Adds up the tensors of all shards of a set.
pub(super) fn read_set(store: &dyn Store, set: &ShardSet, threads: usize) -> Result<Weights> {
    let mut weights = Weights::default();
    for shard in map_in_parallel(&set.shards, threads, |path| read_shard(store, path)) {
        weights.merge(shard?);
    }
    if weights.tensors < set.listed_tensors
        && let Some(first) = set.shards.first()
    {
        let cause = format!(
            "the index lists {} tensors, and the shards hold {}",
            set.listed_tensors, weights.tensors
        );
        return Err(refuse(first, cause));
    }
    Ok(weights)
}

fn read_shard(store: &dyn Store, path: &Path) -> Result<Weights> {
    let mut file = open(store, path)?;
    read(&mut *file.source, file.length).map_err(|cause| refuse(path, cause))
}

/// Adds up the tensors of one file, which is `length` bytes long.
pub(super) fn read(file: &mut dyn ByteSource, length: u64) -> Result<Weights, String> {
    let mut prefix = [0; LENGTH_BYTES as usize];
    file.read_exact(&mut prefix).map_err(|_| CUT_IN_HEADER)?;
    let header_bytes = u64::from_le_bytes(prefix);
    if header_bytes > MAX_HEADER_BYTES {
        return Err(format!(
            "it is not a safetensors file, or its header of {} is over the limit of {}",
            format_bytes(header_bytes),
            format_bytes(MAX_HEADER_BYTES)
        ));
    }
    let data_bytes = length.checked_sub(LENGTH_BYTES + header_bytes).ok_or(CUT_IN_HEADER)?;
    file.will_read_to(LENGTH_BYTES + header_bytes);
    let mut header = vec![0; header_bytes as usize];
    file.read_exact(&mut header).map_err(|cause| format!("cannot read it: {cause}"))?;
    let entries: BTreeMap<String, &RawValue> = serde_json::from_slice(&header)
        .map_err(|cause| format!("its header is malformed: {:.200}", cause.to_string()))?;
    let mut weights = Weights::of_one_file();
    let mut ranges = Vec::new();
    for (name, entry) in entries.iter().filter(|(name, _)| *name != "__metadata__") {
        let (tensor, numbers) =
            parse_tensor(entry).map_err(|cause| format!("tensor '{name:.100}' {cause}"))?;
        let (start, end) = tensor.data_offsets;
        weights.add(name, &tensor.dtype.to_string(), numbers, (end - start) as u64);
        ranges.push(start as u64..end as u64);
    }
    ranges.sort_unstable_by_key(|range| (range.start, range.end));
    if ranges.windows(2).any(|pair| pair[1].start < pair[0].end) {
        return Err("its tensors overlap".to_owned());
    }
    let data_end = ranges.last().map_or(0, |range| range.end);
    check_length(data_end, data_bytes)?;
    Ok(weights)
}

/// Parses one entry of the header, and returns it with its count of numbers. Fails unless its shape
/// and its offsets agree.
fn parse_tensor(entry: &RawValue) -> Result<(TensorInfo, u64), String> {
    let tensor: TensorInfo = serde_json::from_str(entry.get()).map_err(|cause| {
        let cause = cause.to_string();
        match cause.strip_prefix("unknown variant `").and_then(|rest| rest.split_once('`')) {
            Some((name, _)) => {
                format!("has the unknown type {name:.40}; a newer devtool may know it")
            }
            None => format!("is malformed: {cause:.200}"),
        }
    })?;
    let numbers = tensor.shape.iter().try_fold(1u64, |all, side| all.checked_mul(*side as u64));
    let numbers = numbers.ok_or("has an absurd shape")?;
    let (start, end) = tensor.data_offsets;
    let bits = end.checked_sub(start).map(|bytes| bytes as u128 * 8);
    if bits != Some(u128::from(numbers) * tensor.dtype.bitsize() as u128) {
        return Err("has offsets that disagree with its shape".to_owned());
    }
    Ok((tensor, numbers))
}
