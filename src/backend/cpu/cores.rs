//! Work in which one thread is timed, while the others answer it or load the memory.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

use super::kernels::{self, MemoryKernel, Span};
use super::{Processor, team};
use crate::device::kernel::MemoryOp;
use crate::device::{Block, Cores, LoadedChase, Timing};
use crate::error::{Error, Result};
use crate::host::{Core, pin_thread};
use crate::sync::lock;

/// A value that has two cache lines to itself, since some CPUs fetch lines in pairs.
#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(T);

impl Cores for Processor {
    fn bounce(&self, cores: [usize; 2], trips: u64) -> Result<(Timing, u64)> {
        let cores = cores.map(|id| Core { id, ..Core::default() });
        let counter = Padded(AtomicU64::new(0));
        let is_unpinned = AtomicBool::new(false);
        let seconds = Mutex::new(0.0);
        let timing = team::run(&cores, |member| {
            let is_pinned = pin_thread(&[cores[member.index]]);
            is_unpinned.fetch_or(!is_pinned, Relaxed);
            member.meet();
            if is_unpinned.load(Relaxed) {
                return;
            }
            let start = Instant::now();
            // The first thread adds to an even count, and the second to an odd one.
            for count in (member.index as u64..2 * trips).step_by(2) {
                while counter.0.compare_exchange(count, count + 1, Relaxed, Relaxed).is_err() {}
            }
            if member.index == 1 {
                *lock(&seconds) = start.elapsed().as_secs_f64();
            }
        })?;
        if is_unpinned.into_inner() {
            return Err(Error::unsupported("this system does not keep a thread on a chosen core"));
        }
        let host_seconds = *lock(&seconds);
        Ok((Timing { host_seconds, ..timing }, counter.0.into_inner()))
    }

    fn chase_under_load(&self, chase: LoadedChase<'_>) -> Result<(Timing, u64)> {
        let parts = self.parts_to_read(chase.sums.len(), chase.piece_bytes)?;
        chase.pieces_read.resize(self.team.len(), 0);
        let pieces_before: u64 = chase.pieces_read.iter().sum();
        let counts: Vec<_> = chase.pieces_read.iter_mut().map(Mutex::new).collect();
        let links = words_of(chase.links.words())?;
        let mut position = [0; 4];
        chase.links.position().read(0, &mut position)?;
        let chased = Mutex::new((u32::from_ne_bytes(position), 0.0));
        let traffic = BackgroundReads {
            kernel: plain_reader()?,
            words: words_of(chase.traffic)?,
            piece_words: chase.piece_bytes / 4,
            sums: chase.sums,
            percent: chase.percent,
            is_over: Padded::default(),
            is_wrong: AtomicBool::new(false),
        };
        let timing = team::run(&self.team, |member| {
            if member.index > 0 {
                return traffic.draw(parts[member.index].clone(), &mut lock(&counts[member.index]));
            }
            let (position, seconds) = &mut *lock(&chased);
            let start = Instant::now();
            *position = follow(links, *position, chase.hops);
            *seconds = start.elapsed().as_secs_f64();
            traffic.is_over.0.store(true, Relaxed);
        })?;
        if traffic.is_wrong.into_inner() {
            return Err(Error::wrong_answer("a thread that drew bandwidth read a wrong sum"));
        }
        let (position, host_seconds) = *lock(&chased);
        chase.links.set_position(position)?;
        let pieces = counts.iter().map(|count| **lock(count)).sum::<u64>() - pieces_before;
        Ok((Timing { host_seconds, ..timing }, pieces * chase.piece_bytes as u64))
    }
}

impl Processor {
    /// Returns the pieces that each thread reads: those that it placed. The chasing core's threads
    /// read none, since they would slow the chase for another reason. The next thread takes their
    /// pieces over.
    fn parts_to_read(&self, pieces: usize, piece_bytes: usize) -> Result<Vec<Range<usize>>> {
        let threads = self.team.len();
        if pieces < threads {
            return Err(Error::unavailable(format!(
                "this test needs a size of at least {} bytes",
                threads * piece_bytes
            )));
        }
        let mut parts = Vec::new();
        let mut start = 0;
        for (index, core) in self.team.iter().enumerate() {
            let is_chasing = core.physical == self.team[0].physical;
            let end = if is_chasing { start } else { (index + 1) * pieces / threads };
            parts.push(start..end);
            start = end;
        }
        if start == 0 {
            return Err(Error::unavailable("this test needs two cores, and its threads share one"));
        }
        Ok(parts)
    }
}

fn words_of(block: &dyn Block) -> Result<&[u32]> {
    let bytes = block.host().ok_or_else(|| Error::unsupported("the buffer is another device's"))?;
    Ok(bytemuck::pod_align_to(bytes).1)
}

/// Returns a kernel that reads one stream, so that the prefetchers run on from each piece into the
/// next.
fn plain_reader() -> Result<&'static MemoryKernel> {
    let mut all = kernels::fastest().into_iter().flat_map(|set| set.memory.iter());
    all.find(|kernel| kernel.op == MemoryOp::Read && kernel.is_plain())
        .ok_or_else(|| Error::unsupported("this CPU has no kernel that reads"))
}

/// Follows `hops` links, and returns the index at which a chase ends.
pub(super) fn follow(links: &[u32], mut position: u32, hops: u64) -> u32 {
    for _ in 0..hops {
        let Some(next) = links.get(position as usize) else { break };
        position = *next;
    }
    position
}

/// The state that the threads which load the memory share.
struct BackgroundReads<'a> {
    kernel: &'static MemoryKernel,
    words: &'a [u32],
    piece_words: usize,
    sums: &'a [u32],
    percent: u32,
    is_over: Padded<AtomicBool>,
    is_wrong: AtomicBool,
}

impl BackgroundReads<'_> {
    /// Goes round these pieces until the chase is over, and adds them to `count`.
    fn draw(&self, pieces: Range<usize>, count: &mut u64) {
        if pieces.is_empty() || self.percent == 0 {
            return;
        }
        // The threads' counts share cache lines, so this one's is written only at the end.
        let mut done = *count;
        loop {
            let piece = pieces.start + (done % pieces.len() as u64) as usize;
            if self.percent < 100 {
                self.read_and_rest(piece);
            } else {
                self.read(piece);
            }
            done += 1;
            if self.is_over.0.load(Relaxed) {
                break;
            }
        }
        *count = done;
    }

    fn read(&self, piece: usize) {
        let first = &self.words[piece * self.piece_words..][..self.piece_words];
        let span = Span { first, second: &[], output: &mut [], seed: 0, passes: 1 };
        if self.kernel.run(span) != self.sums[piece] {
            self.is_wrong.store(true, Relaxed);
        }
    }

    fn read_and_rest(&self, piece: usize) {
        let start = Instant::now();
        self.read(piece);
        let period = start.elapsed() * 100 / self.percent;
        while start.elapsed() < period && !self.is_over.0.load(Relaxed) {
            std::hint::spin_loop();
        }
    }
}
