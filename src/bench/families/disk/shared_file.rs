//! The large file that the tests of blocks share.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicU16;
use std::time::{Duration, Instant};

use super::contents;
use super::passes::{BlockAction, BlockWalk};
use crate::bench::engine::data::POISON;
use crate::bench::engine::{Context, Workspace};
use crate::device::{Flight, Requests, SECTOR_BYTES, TestFile};
use crate::error::{Error, Result};
use crate::host::Region;
use crate::sync::lock;
use crate::units::MIB;

/// On a slow disk, a scratch file of our own choosing ends where this runs out.
const PREPARATION: Duration = Duration::from_secs(4);

/// The file is written and read back in steps of these sizes, with a look at the clock after each.
const WRITING_STEP_BYTES: u64 = 64 * MIB;
const READING_STEP_BYTES: u64 = 16 * MIB;

pub(super) struct SharedFile {
    pub file: Box<dyn TestFile>,
    /// The size that the file was made for.
    pub wanted: u64,
    /// The number of the file's bytes that the tests use.
    pub bytes: u64,
    /// The number of tests that have used the file.
    pub uses: u64,
    /// The number of times that each sector has been written. It is empty for an existing file.
    ages: Vec<AtomicU16>,
}

impl Workspace for SharedFile {
    fn held_bytes(&self) -> u64 {
        if self.is_scratch() { self.wanted } else { 0 }
    }
}

impl SharedFile {
    pub fn prepare(context: &Context<'_>) -> Result<Self> {
        let wanted = context.bytes;
        let file = context.driver.storage()?.test_file()?;
        let bytes = match file.existing_bytes() {
            Some(len) if !context.is_size_fixed => len,
            Some(len) if len < wanted => {
                return Err(Error::unavailable(format!("the file has only {len} bytes")));
            }
            _ => wanted,
        };
        let granule = if bytes < MIB { SECTOR_BYTES as u64 } else { MIB };
        let bytes = bytes - bytes % granule;
        if bytes == 0 {
            return Err(Error::unavailable(format!(
                "this test needs a file of at least {SECTOR_BYTES} bytes"
            )));
        }
        let mut shared = Self { file, wanted, bytes, uses: 0, ages: Vec::new() };
        if shared.file.existing_bytes().is_none() {
            shared.fill(context)?;
        }
        Ok(shared)
    }

    /// Returns whether this is a scratch file, whose contents are known.
    pub fn is_scratch(&self) -> bool {
        !self.ages.is_empty()
    }

    /// Returns the requests with which the file is filled and read back.
    fn in_bulk(&self) -> Flight {
        let block_bytes = self.bytes.min(MIB);
        let depth = (self.bytes / block_bytes).min(8);
        Flight { streams: 1, depth: depth as usize, block_bytes: block_bytes as usize }
    }

    fn fill(&mut self, context: &Context<'_>) -> Result<()> {
        let sectors = self.bytes / SECTOR_BYTES as u64;
        context.room.check_host(sectors * size_of::<AtomicU16>() as u64)?;
        self.file.reserve(self.bytes)?;
        self.ages.resize_with(sectors as usize, AtomicU16::default);
        let mut memory = Region::in_whole_huge_pages(self.in_bulk().memory_bytes())?;
        contents::lay(&mut memory, 0);
        let start = Instant::now();
        for done in (0..self.bytes).step_by(WRITING_STEP_BYTES as usize) {
            if done > 0 && !context.is_size_fixed && start.elapsed() > PREPARATION {
                self.bytes = done;
                break;
            }
            let step = done..self.bytes.min(done + WRITING_STEP_BYTES);
            self.go_over(step, BlockAction::Write, &mut memory, context.io.beat)?;
        }
        Ok(())
    }

    fn go_over(
        &mut self,
        range: Range<u64>,
        action: BlockAction,
        memory: &mut [u8],
        beat: &dyn Fn(),
    ) -> Result<()> {
        let flight = self.in_bulk();
        let requests = (range.end - range.start) / flight.block_bytes as u64;
        let walk = BlockWalk::new(flight, action, false, range, 0);
        self.transfer(&walk, requests, memory, beat)?;
        Ok(())
    }

    /// Makes a walk's next requests, and flushes what they wrote. Returns the seconds that both took.
    pub fn transfer(
        &mut self,
        walk: &BlockWalk,
        mut requests: u64,
        memory: &mut [u8],
        beat: &dyn Fn(),
    ) -> Result<f64> {
        let mut seconds = 0.0;
        while requests > 0 {
            let pass = walk.pass(requests, &self.ages);
            seconds += self.file.transfer(walk.flight, memory, &pass)?;
            requests = pass.left();
            beat();
        }
        if walk.writes() {
            let start = Instant::now();
            self.file.flush()?;
            seconds += start.elapsed().as_secs_f64();
        }
        Ok(seconds)
    }

    /// Checks every byte from about this offset on, once round the file or until the time is spent.
    pub fn read_back(&mut self, offset: u64, seconds: f64, beat: &dyn Fn()) -> Result<()> {
        let mut memory = Region::in_whole_huge_pages(self.in_bulk().memory_bytes())?;
        let start = Instant::now();
        let first = offset - offset % self.in_bulk().block_bytes as u64;
        let mut checked = 0;
        while checked < self.bytes.min(READING_STEP_BYTES)
            || (checked < self.bytes && start.elapsed().as_secs_f64() < seconds)
        {
            let from = (first + checked) % self.bytes;
            let end = self.bytes.min(from + READING_STEP_BYTES);
            self.go_over(from..end, BlockAction::ReadBack, &mut memory, beat)?;
            checked += end - from;
        }
        Ok(())
    }

    /// Reads some blocks twice, and fails if they differ. An existing file's contents are unknown,
    /// so this is its only check.
    pub fn read_twice(&mut self, offset: u64, flight: Flight) -> Result<()> {
        let block_bytes = flight.block_bytes as u64;
        let count = ((self.bytes - offset) / block_bytes).min(READING_STEP_BYTES / block_bytes);
        let offsets: Vec<u64> = (0..count.clamp(1, 8)).map(|n| offset + n * block_bytes).collect();
        let mut readings = Vec::new();
        for (depth, filler) in [(flight.depth.min(offsets.len()), POISON), (1, 0)] {
            let flight = Flight { streams: 1, depth, ..flight };
            let reads =
                KeptReads { waiting: offsets.clone().into(), found: Mutex::default(), filler };
            self.file.transfer(flight, &mut Region::new(flight.memory_bytes())?, &reads)?;
            let mut found = std::mem::take(&mut *lock(&reads.found));
            found.sort_unstable_by_key(|(offset, _)| *offset);
            readings.push(found);
        }
        if readings[0] != readings[1] {
            return Err(Error::wrong_answer("two reads differ; is the file being written?"));
        }
        Ok(())
    }
}

/// Reads that keep what they find.
struct KeptReads {
    waiting: Mutex<Vec<u64>>,
    found: Mutex<Vec<(u64, Vec<u8>)>>,
    /// A block holds this before it is read.
    filler: u8,
}

impl Requests for KeptReads {
    fn writes(&self) -> bool {
        false
    }

    fn begin(&self, _: usize, block: &mut [u8]) -> Option<u64> {
        block.fill(self.filler);
        lock(&self.waiting).pop()
    }

    fn end(&self, offset: u64, block: &[u8]) -> Result<()> {
        lock(&self.found).push((offset, block.to_vec()));
        Ok(())
    }
}
