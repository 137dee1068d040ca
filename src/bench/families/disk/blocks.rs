//! Blocks of one large file, read or written past the page cache.
//!
//! A block is checked as its request ends, while the others are in flight. Pauses for checking would
//! let a rate-limited disk save up credit, and seem faster.

use super::axes::{BLOCK, DEPTH, threads_of};
use super::contents;
use super::passes::{BlockAction, BlockWalk};
use super::shared_file::SharedFile;
use crate::bench::engine::{Context, RawResult, Trial};
use crate::bench::families::threads::THREADS;
use crate::device::{Flight, SECTOR_BYTES, Timing};
use crate::error::{Error, Result};
use crate::host::Region;
use crate::report::Param;
use crate::statistics::hash;
use crate::units::{MIB, format_bytes};

/// A run is this many times the requests in flight, so that the queue is full for most of even one.
const TURNS_IN_A_RUN: u64 = 4;

/// What a test does, with its block and depth for a case that names none.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub writes: bool,
    pub is_random: bool,
    pub block_bytes: u64,
    pub depth: u64,
}

pub(super) const SEQUENTIAL: Access =
    Access { writes: false, is_random: false, block_bytes: MIB, depth: 8 };

pub(super) const RANDOM: Access =
    Access { writes: false, is_random: true, block_bytes: SECTOR_BYTES as u64, depth: 32 };

struct Accesses<'a> {
    shared: &'a mut SharedFile,
    walk: BlockWalk,
    is_random: bool,
    engine: &'static str,
    /// Every request uses one of these few blocks again, which keeps them in the CPU's cache.
    memory: Region,
    first_offset: u64,
    /// The time that reading back may take.
    checking_seconds: f64,
    beat: &'a dyn Fn(),
}

impl Accesses<'_> {
    fn requests_in_a_run(&self) -> u64 {
        match self.walk.flight.streams * self.walk.flight.depth {
            1 => 1,
            in_flight => TURNS_IN_A_RUN * in_flight as u64,
        }
    }
}

impl Trial for Accesses<'_> {
    fn variants(&self) -> Vec<String> {
        vec![self.engine.to_owned()]
    }

    fn run(&mut self, _: usize, repeats: u64) -> Result<Timing> {
        let requests = repeats * self.requests_in_a_run();
        let seconds = self.shared.transfer(&self.walk, requests, &mut self.memory, self.beat)?;
        Ok(Timing::new(seconds, None))
    }

    fn work(&self, _: usize) -> f64 {
        let each = if self.is_random { 1 } else { self.walk.flight.block_bytes };
        self.requests_in_a_run() as f64 * each as f64
    }

    /// Each read poisons its own block, and a write's stamps are newer than anything in the file.
    fn poison(&mut self, _: usize) -> Result<()> {
        Ok(())
    }

    fn check(&mut self, _: usize) -> Result<()> {
        if self.shared.is_scratch() {
            self.shared.read_back(self.first_offset, self.checking_seconds, self.beat)
        } else {
            self.shared.read_twice(self.first_offset, self.walk.flight)
        }
    }
}

/// Returns the streams, depth and block size for a case. A test's own block and depth shrink to fit
/// a small file. What was asked for is kept or refused.
fn flight_of(context: &Context<'_>, access: Access, file_bytes: u64) -> Result<Flight> {
    let streams = threads_of(context)?;
    let block_bytes = BLOCK.value_in(context.params).unwrap_or(access.block_bytes.min(file_bytes));
    let mut depth = DEPTH.value_in(context.params).unwrap_or(access.depth);
    if [&BLOCK, &DEPTH, &THREADS].iter().all(|axis| axis.value_in(context.params).is_none()) {
        depth = depth.min(file_bytes / block_bytes);
    }
    let flight = Flight { streams, depth: depth as usize, block_bytes: block_bytes as usize };
    // Each write in flight needs a place of its own.
    let needed =
        if access.writes { flight.bytes_in_flight() } else { streams as u64 * block_bytes };
    if needed > file_bytes {
        return Err(Error::unavailable(format!(
            "these requests need a file of {}, and it has {}; raise --size, or lower --block, \
             --depth or --threads",
            format_bytes(needed),
            format_bytes(file_bytes)
        )));
    }
    context.room.check_host(flight.memory_bytes())?;
    Ok(flight)
}

pub(super) fn run(context: &mut Context<'_>, access: Access) -> Result<RawResult> {
    let wanted = context.bytes;
    let mut shared = match context.take_kept(|kept: &SharedFile| kept.wanted == wanted) {
        Some(kept) => kept,
        None => SharedFile::prepare(context)?,
    };
    let flight = flight_of(context, access, shared.bytes);
    let result = match flight {
        _ if access.writes && !shared.is_scratch() => Err(Error::unsupported(
            "an existing file is only ever read; name a directory to test writing",
        )),
        // After an error from here on, the file's contents are in doubt, so it is not kept.
        Ok(flight) => Ok(measure(context, &mut shared, access, flight)?),
        Err(refusal) => Err(refusal),
    };
    context.keep(shared);
    result
}

fn measure(
    context: &mut Context<'_>,
    shared: &mut SharedFile,
    access: Access,
    flight: Flight,
) -> Result<RawResult> {
    let Access { writes, is_random, .. } = access;
    let action = if writes { BlockAction::Write } else { BlockAction::Read };
    // Each test starts elsewhere, so that the drive's own cache does not hold its blocks.
    shared.uses += 1;
    let walk = BlockWalk::new(flight, action, is_random, 0..shared.bytes, hash(shared.uses));
    // A large block on small pages reaches the disk in hundreds of pieces.
    let mut memory = Region::in_whole_huge_pages(flight.memory_bytes())?;
    contents::lay(&mut memory, 0);
    // Random writes lie all over the file, so finding them takes longer.
    let share = if writes && is_random { 4.0 } else { 0.1 };
    let mut trial = Accesses {
        engine: shared.file.engine(flight),
        first_offset: walk.next_offset(),
        checking_seconds: share * context.rules().budget,
        beat: context.io.beat,
        shared,
        walk,
        is_random,
        memory,
    };
    let counts = match (writes, is_random) {
        (true, true) => "one write, with a flush after each sample",
        (true, false) => "bytes written and flushed",
        (false, true) => "one read",
        (false, false) => "bytes read",
    };
    let result = RawResult::new(context.sample(&mut trial)?, counts)
        .with("size_bytes", Param::Integer(shared.bytes))
        .with(BLOCK.name, Param::Integer(flight.block_bytes as u64))
        .with(DEPTH.name, Param::Integer(flight.depth as u64));
    Ok(contents::with_caching(result, shared.file.cached_because(shared.bytes)))
}
