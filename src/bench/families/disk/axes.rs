//! The axes of `--block` and `--depth`, and the limit on a disk's threads.

use crate::bench::engine::{Axis, AxisLayout, Context, Parameter, ParameterFlag};
use crate::bench::families::threads::THREADS;
use crate::device::{Api, SECTOR_BYTES};
use crate::error::{Error, Result};
use crate::units::{MIB, format_bytes, parse_size};

const MAX_BLOCK_BYTES: u64 = 256 * MIB;
const MAX_DEPTH: u64 = 1024;
const MAX_THREADS: u64 = 256;

pub(super) const BLOCK: Parameter = Parameter {
    name: "block_bytes",
    title: "Block",
    cell: format_bytes,
    label: |bytes| format!("{} blocks", format_bytes(bytes)),
    flag: Some(ParameterFlag {
        long: "block",
        value_name: "SIZE",
        help: "Sizes of a disk's requests and small files; several, such as 4KiB,1MiB, give a curve \
               [default: 1MiB; 4KiB at random and for small files]",
        parse: parse_block,
        only_for: Some(Api::DISK),
    }),
};

pub(super) const DEPTH: Parameter = Parameter {
    name: "depth",
    title: "Depth",
    cell: |depth| depth.to_string(),
    label: |depth| format!("depth {depth}"),
    flag: Some(ParameterFlag {
        long: "depth",
        value_name: "N",
        help: "Requests that each thread keeps in flight on a disk; several, such as 1,8,32, give a \
               curve [default: 8; 32 at random]",
        parse: parse_depth,
        only_for: Some(Api::DISK),
    }),
};

pub(super) const BY_BLOCK: Axis =
    Axis::new(|scope| scope.asked_values(&BLOCK), AxisLayout::Curve(&BLOCK));

pub(super) const BY_DEPTH: Axis =
    Axis::new(|scope| scope.asked_values(&DEPTH), AxisLayout::Curve(&DEPTH));

fn parse_block(text: &str) -> Result<u64> {
    let bytes = parse_size(text)?;
    if bytes > MAX_BLOCK_BYTES || !bytes.is_multiple_of(SECTOR_BYTES as u64) {
        let max = format_bytes(MAX_BLOCK_BYTES);
        return Err(Error::invalid(format!(
            "a block is a multiple of 4KiB (4096 bytes), as direct I/O needs, and at most {max}"
        )));
    }
    Ok(bytes)
}

fn parse_depth(text: &str) -> Result<u64> {
    match text.parse() {
        Ok(depth @ 1..=MAX_DEPTH) => Ok(depth),
        _ => Err(Error::invalid(format!("a depth is a whole number from 1 to {MAX_DEPTH}"))),
    }
}

/// Returns the case's number of threads, which is one by default.
pub(super) fn threads_of(context: &Context<'_>) -> Result<usize> {
    match THREADS.value_in(context.params).unwrap_or(1) {
        threads @ ..=MAX_THREADS => Ok(threads as usize),
        threads => Err(Error::unavailable(format!(
            "{threads} threads were asked for, but a disk test takes at most {MAX_THREADS}"
        ))),
    }
}
