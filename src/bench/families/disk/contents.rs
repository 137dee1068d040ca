//! What scratch files hold, and how it is checked.
//!
//! Each sector is a part of one incompressible body, under a stamp. The stamp has the sector's place,
//! its age, and which part of the body it is. So a block of memory can be written anywhere, and only
//! its stamps need change.

use std::sync::LazyLock;

use crate::bench::engine::RawResult;
use crate::bench::engine::data::POISON;
use crate::device::SECTOR_BYTES;
use crate::error::{Error, Result};
use crate::report::{Param, Warning};
use crate::statistics::hash;

/// The place and the age come first, and then the part's number.
const MARK_BYTES: usize = 12;
const STAMP_BYTES: usize = 16;

/// The body is longer than what file systems compress at a time.
const PARTS: usize = 256;

/// A block up to this size gets new parts for each place, or a file would repeat itself too soon.
const MAX_RELAID_BYTES: usize = 64 << 10;

/// The bytes that all sectors are cut from. Each part holds its own number, at the place where a
/// stamp has it.
static BODY: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let words = (PARTS * SECTOR_BYTES / 8) as u64;
    let mut body: Vec<u8> = (0..words).flat_map(|index| hash(index).to_le_bytes()).collect();
    for (number, part) in (0u32..).zip(body.chunks_exact_mut(SECTOR_BYTES)) {
        part[MARK_BYTES..STAMP_BYTES].copy_from_slice(&number.to_le_bytes());
    }
    body
});

fn part(number: usize) -> &'static [u8] {
    &BODY[number % PARTS * SECTOR_BYTES..][..SECTOR_BYTES]
}

fn mark(offset: u64, age: u32) -> [u8; MARK_BYTES] {
    let mut mark = [0; MARK_BYTES];
    mark[..8].copy_from_slice(&offset.to_le_bytes());
    mark[8..].copy_from_slice(&age.to_le_bytes());
    mark
}

fn offsets_from(offset: u64) -> impl Iterator<Item = u64> {
    (offset..).step_by(SECTOR_BYTES)
}

/// Fills memory with the parts that belong at this offset.
pub(super) fn lay(memory: &mut [u8], offset: u64) {
    let first = offset as usize / SECTOR_BYTES;
    for (number, sector) in (first..).zip(memory.chunks_exact_mut(SECTOR_BYTES)) {
        sector.copy_from_slice(part(number));
    }
}

/// Stamps a block for this offset, so that it is ready to be written. [`lay`] must have filled it
/// before.
pub(super) fn stamp(block: &mut [u8], offset: u64, age_at: impl Fn(u64) -> u32) {
    if block.len() <= MAX_RELAID_BYTES {
        lay(block, offset);
    }
    for (offset, sector) in offsets_from(offset).zip(block.chunks_exact_mut(SECTOR_BYTES)) {
        sector[..MARK_BYTES].copy_from_slice(&mark(offset, age_at(offset)));
    }
}

/// Makes sure that a read which brings nothing, or ends early, cannot pass on what the block held.
pub(super) fn poison(block: &mut [u8]) {
    let last = block.len() - SECTOR_BYTES;
    block[..MARK_BYTES].fill(POISON);
    block[last..][..MARK_BYTES].fill(POISON);
}

/// Checks that each sector is from the right place, and was written at the right time.
pub(super) fn check_stamps(block: &[u8], offset: u64, age_at: impl Fn(u64) -> u32) -> Result<()> {
    for (offset, sector) in offsets_from(offset).zip(block.chunks_exact(SECTOR_BYTES)) {
        if sector[..MARK_BYTES] != mark(offset, age_at(offset)) {
            return Err(wrong_sector(offset));
        }
    }
    Ok(())
}

/// Checks every byte that [`check_stamps`] does not.
pub(super) fn check_bodies(block: &[u8], offset: u64) -> Result<()> {
    for (offset, sector) in offsets_from(offset).zip(block.chunks_exact(SECTOR_BYTES)) {
        if sector[MARK_BYTES..] != part(sector[MARK_BYTES].into())[MARK_BYTES..] {
            return Err(wrong_sector(offset));
        }
    }
    Ok(())
}

/// Checks every byte of a block whose sectors have one age.
pub(super) fn check(block: &[u8], offset: u64, age: u32) -> Result<()> {
    check_stamps(block, offset, |_| age)?;
    check_bodies(block, offset)
}

fn wrong_sector(offset: u64) -> Error {
    Error::wrong_answer(format!("the sector at byte {offset} is not what was written"))
}

/// Records whether memory answered in the disk's place.
pub(super) fn with_caching(result: RawResult, cached_because: Option<String>) -> RawResult {
    let mut result = result.with("cached", Param::Flag(cached_because.is_some()));
    if let Some(cause) = cached_because {
        let message = format!("cached, and not the disk's own speed: {cause}");
        result.warnings.push(Warning::new("cached", message));
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_wrong_byte_place_or_age_is_found() {
        let offset = 5 << 20;
        let mut block = vec![0; 2 * SECTOR_BYTES];
        stamp(&mut block, offset, |_| 7);
        check(&block, offset, 7).unwrap();
        assert!(check(&block, offset, 8).is_err() && check(&block, 0, 7).is_err());
        for at in 0..block.len() {
            block[at] ^= 1;
            let error = check(&block, offset, 7).unwrap_err().to_string();
            let sector = offset as usize + at / SECTOR_BYTES * SECTOR_BYTES;
            assert!(error.contains(&format!("byte {sector} ")), "{at}: {error}");
            block[at] ^= 1;
        }
        poison(&mut block);
        assert!(check(&block, offset, 7).is_err());
    }
}
