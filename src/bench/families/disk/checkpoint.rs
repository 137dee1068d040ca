//! A checkpoint, as a training job saves it: each thread writes a new file through the page cache,
//! and then waits for its `fsync`.

use std::ops::Range;

use super::axes::{BLOCK, threads_of};
use super::contents;
use crate::bench::engine::{Context, RawResult, Trial};
use crate::device::{PlainFile, SECTOR_BYTES, Storage, Timing};
use crate::error::{Error, Result};
use crate::host::{Region, run_at_once};
use crate::report::Param;
use crate::units::{MIB, format_bytes};

/// A checkpoint of this size tells how long a whole one would take.
const TRIAL_BYTES: u64 = 32 * MIB;

/// On a slow disk, a size of our own choosing is halved until a checkpoint takes at most this.
const MAX_SECONDS: f64 = 4.0;

/// There is a sign of life each time that every thread has written this much.
const TURN_BYTES: u64 = 256 * MIB;

const READING_STEP_BYTES: u64 = 8 * MIB;

/// One thread's file.
struct Shard {
    file: Box<dyn PlainFile>,
    /// The age in the file's stamps. No two files have the same.
    age: u32,
}

impl Shard {
    fn write(&mut self, range: Range<u64>, block: &mut [u8]) -> Result<()> {
        for offset in range.clone().step_by(block.len()) {
            let len = block.len().min((range.end - offset) as usize);
            contents::stamp(&mut block[..len], offset, |_| self.age);
            self.file.write(offset, &block[..len])?;
        }
        Ok(())
    }

    fn check(&mut self, bytes: u64, memory: &mut [u8], beat: &dyn Fn()) -> Result<()> {
        for offset in (0..bytes).step_by(memory.len()) {
            let len = memory.len().min((bytes - offset) as usize);
            contents::poison(&mut memory[..len]);
            self.file.read_back(offset, &mut memory[..len])?;
            contents::check(&memory[..len], offset, self.age)?;
            beat();
        }
        Ok(())
    }
}

struct Checkpoints<'a> {
    storage: &'a dyn Storage,
    shard_bytes: u64,
    /// One block of memory for each thread to write from.
    blocks: Vec<Region>,
    /// The files of the last checkpoint.
    shards: Vec<Shard>,
    files_made: u32,
    beat: &'a dyn Fn(),
}

impl Checkpoints<'_> {
    /// Removes the last checkpoint and saves a new one. Returns the seconds that the writing and
    /// flushing took.
    fn save(&mut self, shard_bytes: u64) -> Result<f64> {
        self.shards.clear();
        for _ in &self.blocks {
            self.files_made += 1;
            let file = self.storage.plain_file(shard_bytes)?;
            self.shards.push(Shard { file, age: self.files_made });
        }
        let turn_bytes = TURN_BYTES.next_multiple_of(self.blocks[0].len() as u64);
        let mut parts: Vec<_> = self.shards.iter_mut().zip(&mut self.blocks).collect();
        let mut seconds = 0.0;
        for start in (0..shard_bytes).step_by(turn_bytes as usize) {
            let end = shard_bytes.min(start + turn_bytes);
            seconds += run_at_once(&mut parts, |(shard, block)| {
                shard.write(start..end, block)?;
                if end == shard_bytes { shard.file.flush() } else { Ok(()) }
            })?;
            (self.beat)();
        }
        Ok(seconds)
    }

    fn shrink_for_a_slow_disk(&mut self) -> Result<()> {
        let block_bytes = self.blocks[0].len() as u64;
        let trial_bytes = whole_sectors(TRIAL_BYTES / self.blocks.len() as u64).max(block_bytes);
        if trial_bytes >= self.shard_bytes {
            return Ok(());
        }
        let seconds_for_a_byte = self.save(trial_bytes)? / trial_bytes as f64;
        while self.shard_bytes as f64 * seconds_for_a_byte > MAX_SECONDS
            && self.shard_bytes / 2 >= trial_bytes
        {
            self.shard_bytes = whole_sectors(self.shard_bytes / 2);
        }
        Ok(())
    }

    fn total_bytes(&self) -> u64 {
        self.shard_bytes * self.blocks.len() as u64
    }
}

fn whole_sectors(bytes: u64) -> u64 {
    bytes - bytes % SECTOR_BYTES as u64
}

impl Trial for Checkpoints<'_> {
    fn variants(&self) -> Vec<String> {
        vec!["buffered writes, a file for each thread".to_owned()]
    }

    fn run(&mut self, _: usize, repeats: u64) -> Result<Timing> {
        let mut seconds = 0.0;
        for _ in 0..repeats {
            seconds += self.save(self.shard_bytes)?;
        }
        Ok(Timing::new(seconds, None))
    }

    fn work(&self, _: usize) -> f64 {
        self.total_bytes() as f64
    }

    /// Every run makes new files.
    fn poison(&mut self, _: usize) -> Result<()> {
        Ok(())
    }

    fn check(&mut self, _: usize) -> Result<()> {
        let mut memory = Region::new(self.shard_bytes.min(READING_STEP_BYTES))?;
        for shard in &mut self.shards {
            shard.check(self.shard_bytes, &mut memory, self.beat)?;
        }
        Ok(())
    }
}

pub(super) fn run(context: &mut Context<'_>) -> Result<RawResult> {
    context.drop_kept();
    let threads = threads_of(context)? as u64;
    let shard_bytes = whole_sectors(context.bytes / threads);
    let default_block_bytes = shard_bytes.clamp(SECTOR_BYTES as u64, MIB);
    let block_bytes = BLOCK.value_in(context.params).unwrap_or(default_block_bytes);
    if shard_bytes < block_bytes {
        return Err(Error::unavailable(format!(
            "this checkpoint needs a size of at least {}; raise --size, or lower --block or --threads",
            format_bytes(threads * block_bytes)
        )));
    }
    context.room.check_host(threads * block_bytes)?;
    let mut blocks = Vec::new();
    for _ in 0..threads {
        let mut block = Region::new(block_bytes)?;
        contents::lay(&mut block, 0);
        blocks.push(block);
    }
    let driver = context.driver;
    let mut trial = Checkpoints {
        storage: driver.storage()?,
        shard_bytes,
        blocks,
        shards: Vec::new(),
        files_made: 0,
        beat: context.io.beat,
    };
    if !context.is_size_fixed {
        trial.shrink_for_a_slow_disk()?;
    }
    let result = RawResult::new(context.sample(&mut trial)?, "bytes written and flushed")
        .with("size_bytes", Param::Integer(trial.total_bytes()))
        .with(BLOCK.name, Param::Integer(block_bytes));
    let cached_because = trial.shards.first().and_then(|shard| shard.file.cached_because());
    Ok(contents::with_caching(result, cached_because))
}
