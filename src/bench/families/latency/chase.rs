//! The time of one dependent load.

use crate::bench::engine::sizing::is_cache_resident;
use crate::bench::engine::{Context, Peak, RawResult, Samples, Trial};
use crate::device::kernel::{Kernel, Variant};
use crate::device::{Block, ChaseLinks, Compute, DeviceInfo, MemoryKind, Timing};
use crate::error::{Error, Result};
use crate::report::Param;
use crate::statistics::next_in_cycle;

/// The number of hops is odd, so that no number of runs short of the ring's length comes back to
/// the start.
pub(super) const HOPS_PER_RUN: u32 = 16_381;

/// Fails unless the block's first word is `expected`. `what` begins the error's message.
pub(super) fn expect_word(block: &dyn Block, expected: u32, what: &str) -> Result<()> {
    let mut word = [0; 4];
    block.read(0, &mut word)?;
    match u32::from_ne_bytes(word) {
        found if found == expected => Ok(()),
        found => Err(Error::wrong_answer(format!("{what} {found:#x}, not {expected:#x}"))),
    }
}

/// One cycle through every line of a buffer, in an order that no prefetcher follows.
pub(super) struct Ring {
    lines: u64,
    line_bytes: u64,
    /// Each run goes on from where the last ended, and so finds nothing that one left in a cache.
    pub links: ChaseLinks,
    /// The number of hops that led to the current position.
    pub hops: u64,
}

impl Ring {
    pub fn new(context: &Context<'_>, bytes: u64) -> Result<Self> {
        let line_bytes = context.info().cache_line_bytes.filter(|line| line.is_power_of_two());
        let line_bytes = line_bytes.map_or(128, |line| u64::from(line.clamp(64, 256)));
        let lines = bytes / line_bytes;
        let line_words = line_bytes / 4;
        if lines < 2 {
            return Err(Error::unavailable(format!(
                "this test needs a size of at least {} bytes",
                2 * line_bytes
            )));
        }
        // The whole team must not place the pages: the one thread that chases should find its own
        // memory.
        let driver = context.driver;
        let mut links = driver.memory().alloc(MemoryKind::Device, bytes)?;
        let first_thread = driver.with_threads(1).unwrap_or(driver.clone());
        first_thread.memory().place(&mut *links)?;
        let position = context.alloc(MemoryKind::Device, 64)?;
        let links = ChaseLinks::new(links, position, |first, words| {
            for (line, words) in (first / line_words..).zip(words.chunks_mut(line_words as usize)) {
                words.fill((next_in_cycle(line % lines, lines) * line_words) as u32);
            }
            (context.io.beat)();
        })?;
        Ok(Self { lines, line_bytes, links, hops: 0 })
    }

    /// Returns the number of runs that make a lap, or enough of one to push the freshly written
    /// lines out of the caches.
    pub fn runs_to_settle(&self) -> u64 {
        self.lines.min(1 << 19).div_ceil(HOPS_PER_RUN.into())
    }

    /// Checks the position, which depends on every hop so far.
    pub fn check(&self) -> Result<()> {
        let mut line = 0;
        for _ in 0..self.hops % self.lines {
            line = next_in_cycle(line, self.lines);
        }
        let expected = (line * self.line_bytes / 4) as u32;
        expect_word(self.links.position(), expected, "the chase ended at")
    }

    pub fn result(&self, samples: Samples, device: &DeviceInfo, bytes: u64) -> RawResult {
        RawResult::new(samples, "one dependent load")
            .with("size_bytes", Param::Integer(bytes))
            .with("stride_bytes", Param::Integer(self.line_bytes))
            .over_memory(is_cache_resident(device, bytes), Peak::Unknown)
    }
}

struct Chase<'a> {
    compute: &'a dyn Compute,
    variant: Variant,
    ring: Ring,
}

impl Trial for Chase<'_> {
    fn variants(&self) -> Vec<String> {
        vec![self.variant.name.clone()]
    }

    fn rehearse(&mut self, variant: usize) -> Result<()> {
        // Run by run, since a display driver resets a long submission.
        for _ in 0..self.ring.runs_to_settle() {
            self.run(variant, 1)?;
        }
        // On a small ring, a wrong chase can pass the last check by chance.
        self.check(variant)
    }

    fn run(&mut self, _: usize, repeats: u64) -> Result<Timing> {
        let ring = &mut self.ring;
        ring.hops += repeats * u64::from(HOPS_PER_RUN);
        ring.links.with_job(HOPS_PER_RUN, |job| self.compute.run(job, &self.variant, repeats))
    }

    fn work(&self, _: usize) -> f64 {
        HOPS_PER_RUN.into()
    }

    /// The position depends on every hop so far, so there is nothing stale to spoil.
    fn poison(&mut self, _: usize) -> Result<()> {
        Ok(())
    }

    fn check(&mut self, _: usize) -> Result<()> {
        self.ring.check()
    }
}

pub(in crate::bench::families) fn chase(context: &mut Context<'_>) -> Result<RawResult> {
    let driver = context.driver;
    let compute = driver.compute()?;
    let bytes = context.bytes.min(compute.chase_reach());
    if bytes < context.bytes && context.is_size_fixed {
        return Err(Error::unavailable(format!(
            "a chase reaches at most {bytes} bytes on this route"
        )));
    }
    // What the last test kept counted as free when the size was chosen.
    context.drop_kept();
    let variant = compute
        .variants(Kernel::Chase, bytes)?
        .pop()
        .ok_or_else(|| Error::unsupported("this route has no chase"))?;
    let mut trial = Chase { compute, variant, ring: Ring::new(context, bytes)? };
    let samples = context.sample(&mut trial)?;
    Ok(trial.ring.result(samples, context.info(), bytes))
}
