//! The header of a safetensors file: its length in eight bytes, then JSON.

use std::collections::BTreeMap;
use std::path::PathBuf;

use safetensors::tensor::TensorInfo;
use serde_json::value::RawValue;

use super::shards::Set;
use super::store::{CUT_IN_HEADER, Source, Store, for_each, open, refuse};
use super::weights::{Weights, check_length};
use crate::error::Result;
use crate::units::{MIB, format_bytes};

/// Enough for some 200,000 tensors in one file.
const MAX_HEADER_BYTES: u64 = 32 * MIB;

const LENGTH_BYTES: u64 = 8;

pub(super) fn read_set(store: &dyn Store, set: &Set, threads: usize) -> Result<Weights> {
    let read_shard = |path: &PathBuf| {
        let mut file = open(store, path)?;
        read(&mut *file.source, file.length).map_err(|cause| refuse(path, cause))
    };
    let mut weights = Weights::default();
    for shard in for_each(&set.shards, threads, read_shard) {
        weights.merge(shard?);
    }
    match set.shards.first().filter(|_| weights.tensors < set.listed_tensors) {
        Some(path) => Err(refuse(
            path,
            format!(
                "the index lists {} tensors, and the shards hold {}",
                set.listed_tensors, weights.tensors
            ),
        )),
        None => Ok(weights),
    }
}

pub(super) fn read(file: &mut dyn Source, length: u64) -> Result<Weights, String> {
    let cut_short = || CUT_IN_HEADER.to_owned();
    let mut prefix = [0; LENGTH_BYTES as usize];
    file.read_exact(&mut prefix).map_err(|_| cut_short())?;
    let header_bytes = u64::from_le_bytes(prefix);
    if header_bytes > MAX_HEADER_BYTES {
        return Err(format!(
            "it is no safetensors file, or its header of {} is over the limit of {}",
            format_bytes(header_bytes),
            format_bytes(MAX_HEADER_BYTES)
        ));
    }
    let data_bytes = length.checked_sub(LENGTH_BYTES + header_bytes).ok_or_else(cut_short)?;
    file.will_read_to(LENGTH_BYTES + header_bytes);
    let mut header = vec![0; header_bytes as usize];
    file.read_exact(&mut header).map_err(|cause| format!("cannot read it: {cause}"))?;
    let entries: BTreeMap<String, &RawValue> = serde_json::from_slice(&header)
        .map_err(|cause| format!("its header is malformed: {:.200}", cause.to_string()))?;
    let (mut weights, mut ranges) = (Weights::of_one_file(), Vec::new());
    for (name, entry) in entries.iter().filter(|(name, _)| *name != "__metadata__") {
        let (tensor, numbers) =
            tensor(entry).map_err(|cause| format!("tensor '{name:.100}' {cause}"))?;
        let (start, end) = tensor.data_offsets;
        weights.add(name, &tensor.dtype.to_string(), numbers, (end - start) as u64);
        ranges.push((start as u64, end as u64));
    }
    ranges.sort_unstable();
    if ranges.windows(2).any(|pair| pair[1].0 < pair[0].1) {
        return Err("its tensors overlap".to_owned());
    }
    check_length(ranges.last().map_or(0, |(_, end)| *end), data_bytes).map(|()| weights)
}

/// With its count of numbers, once its shape and its offsets agree.
fn tensor(entry: &RawValue) -> Result<(TensorInfo, u64), String> {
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
