//! The requests of one test: which block each stream takes next, and what is checked as it ends.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU16, AtomicU64};
use std::time::{Duration, Instant};

use super::contents;
use crate::device::{Flight, Requests, SECTOR_BYTES};
use crate::error::Result;
use crate::statistics::{hash, next_in_cycle};
use crate::sync::lock;

/// This much of each block that is read is checked in full. More would hold a fast disk back.
const CHECKED_BYTES: usize = 32 << 10;

/// A slow disk with many requests must still give signs of life.
const MAX_PASS: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum BlockAction {
    Write,
    /// Every sector's stamp is checked, and a stretch of the block in full.
    Read,
    /// Every byte is checked.
    ReadBack,
}

/// The blocks that the streams of a test go round. Each has a part of the file to itself.
pub(super) struct BlockWalk {
    pub flight: Flight,
    action: BlockAction,
    is_random: bool,
    streams: Vec<Stream>,
    blocks_in_a_part: u64,
}

/// One stream's part of the file. It is aligned so that no two threads share a cache line.
#[repr(align(128))]
struct Stream {
    first_offset: u64,
    place: Mutex<StreamPlace>,
}

struct StreamPlace {
    block: u64,
    /// The number of requests that the stream has made in the current pass.
    taken: u64,
}

impl BlockWalk {
    /// Splits `range` among the streams. It must have a block or more for each. `start` is the
    /// first block within each part.
    pub fn new(
        flight: Flight,
        action: BlockAction,
        is_random: bool,
        range: Range<u64>,
        start: u64,
    ) -> Self {
        let block_bytes = flight.block_bytes as u64;
        let blocks_in_a_part = (range.end - range.start) / block_bytes / flight.streams as u64;
        let streams = (0..flight.streams as u64).map(|index| Stream {
            first_offset: range.start + index * blocks_in_a_part * block_bytes,
            place: Mutex::new(StreamPlace { block: start % blocks_in_a_part, taken: 0 }),
        });
        Self { flight, action, is_random, streams: streams.collect(), blocks_in_a_part }
    }

    pub fn writes(&self) -> bool {
        self.action == BlockAction::Write
    }

    /// Returns the offset at which the first stream goes on.
    pub fn next_offset(&self) -> u64 {
        let stream = &self.streams[0];
        stream.first_offset + lock(&stream.place).block * self.flight.block_bytes as u64
    }

    /// Starts a pass of this many requests. `ages` tells how often each sector was written, and is
    /// empty for a file whose contents are unknown.
    pub fn pass<'a>(&'a self, requests: u64, ages: &'a [AtomicU16]) -> Pass<'a> {
        for stream in &self.streams {
            lock(&stream.place).taken = 0;
        }
        Pass { walk: self, ages, left: AtomicU64::new(requests), end: Instant::now() + MAX_PASS }
    }
}

/// A number of requests that the streams share, so that a slow one does not leave the others idle.
pub(super) struct Pass<'a> {
    walk: &'a BlockWalk,
    ages: &'a [AtomicU16],
    left: AtomicU64,
    end: Instant,
}

impl Pass<'_> {
    /// Returns the number of requests that are still to be made. A pass ends early when its time is
    /// spent, and before any block's second write, since two in flight to one place may land in
    /// either order.
    pub fn left(&self) -> u64 {
        self.left.load(Relaxed)
    }

    fn age_at(&self, offset: u64) -> &AtomicU16 {
        &self.ages[(offset / SECTOR_BYTES as u64) as usize]
    }

    /// Raises a sector's age, and returns the new one. Only one thread at a time writes a sector.
    fn next_age_at(&self, offset: u64) -> u32 {
        let age = self.age_at(offset).load(Relaxed).wrapping_add(1);
        self.age_at(offset).store(age, Relaxed);
        age.into()
    }

    fn next_offset(&self, stream: &Stream) -> Option<u64> {
        let BlockWalk { blocks_in_a_part: blocks, is_random, flight, .. } = *self.walk;
        let mut place = lock(&stream.place);
        if (self.writes() && place.taken == blocks) || Instant::now() > self.end {
            return None;
        }
        self.left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).ok()?;
        let block = place.block;
        place.block = if is_random { next_in_cycle(block, blocks) } else { (block + 1) % blocks };
        place.taken += 1;
        Some(stream.first_offset + block * flight.block_bytes as u64)
    }

    fn check(&self, offset: u64, block: &[u8]) -> Result<()> {
        contents::check_stamps(block, offset, |at| self.age_at(at).load(Relaxed).into())?;
        if self.walk.action == BlockAction::ReadBack || block.len() <= CHECKED_BYTES {
            return contents::check_bodies(block, offset);
        }
        let stretches = block.len().div_ceil(CHECKED_BYTES) as u64;
        let start = (hash(offset ^ self.left()) % stretches) as usize * CHECKED_BYTES;
        let end = block.len().min(start + CHECKED_BYTES);
        contents::check_bodies(&block[start..end], offset + start as u64)
    }
}

impl Requests for Pass<'_> {
    fn writes(&self) -> bool {
        self.walk.writes()
    }

    fn begin(&self, stream: usize, block: &mut [u8]) -> Option<u64> {
        let offset = self.next_offset(&self.walk.streams[stream])?;
        if self.writes() {
            contents::stamp(block, offset, |at| self.next_age_at(at));
        } else {
            contents::poison(block);
        }
        Some(offset)
    }

    fn end(&self, offset: u64, block: &[u8]) -> Result<()> {
        if self.writes() || self.ages.is_empty() {
            return Ok(());
        }
        let checked = self.check(offset, block);
        if checked.is_err() {
            // This makes the other streams stop too.
            self.left.store(0, Relaxed);
        }
        checked
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_of_writes_takes_each_block_of_a_streams_own_part_once() {
        let flight = Flight { streams: 3, depth: 2, block_bytes: SECTOR_BYTES };
        let ages: Vec<AtomicU16> = (0..31).map(|_| AtomicU16::new(0)).collect();
        let walk = BlockWalk::new(flight, BlockAction::Write, true, 0..31 * 4096, 4);
        let pass = Pass { end: Instant::now() + Duration::from_hours(1), ..walk.pass(100, &ages) };
        let mut block = [0; SECTOR_BYTES];
        for stream in 0..3 {
            let offsets = std::iter::from_fn(|| pass.begin(stream, &mut block));
            let mut sectors: Vec<usize> = offsets.map(|offset| offset as usize / 4096).collect();
            assert!(!sectors.is_sorted());
            sectors.sort_unstable();
            assert!(sectors.into_iter().eq(10 * stream..10 * stream + 10));
        }
        assert_eq!(pass.left(), 70);
    }
}
