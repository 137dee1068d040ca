//! Fills and checks a block where that is quickest. A checker on the device must prove itself each
//! time, by finding a word that was made wrong.

use super::data::{BlockIo, compare};
use crate::device::kernel::{Kernel, QUAD_BYTES, Variant};
use crate::device::pattern::{PAGE_WORDS, Pattern, Tally};
use crate::device::{Block, Driver, Job, MemoryKind, Timing};
use crate::error::{Error, ErrorKind, Result};
use crate::statistics::hash;
use crate::units::{GIB, MIB};

/// Smaller blocks are quicker through the host, and the kernels count quads in 32 bits.
const ON_DEVICE_BYTES: std::ops::Range<u64> = MIB..64 * GIB;

/// The number of scattered pages that the host reads itself, besides the first and the last.
const SPOT_CHECKS: u64 = 14;

/// The bit that is flipped to make a word wrong. It is beyond any tolerance.
const PLANTED_BIT: u32 = 1 << 20;

/// Fills blocks with patterns and checks them, on the device or on the host.
#[derive(Clone, Copy)]
pub(crate) struct Patterns<'a> {
    pub io: BlockIo<'a>,
    /// The device whose own memory holds the blocks, or `None` for the host's memory.
    pub owner: Option<&'a dyn Driver>,
}

impl Patterns<'_> {
    /// Returns a copy that does not use the device's kernels.
    pub fn on_host(self) -> Self {
        Self { owner: None, ..self }
    }

    /// Finds the kernel on the owner. Returns `None` for a device without this kernel or without a
    /// compiler, and fails if the driver rejects the kernel.
    fn find(&self, kernel: Kernel, bytes: u64) -> Result<Option<(&dyn Driver, Variant)>> {
        let Some(owner) = self.owner else { return Ok(None) };
        if !ON_DEVICE_BYTES.contains(&bytes) {
            return Ok(None);
        }
        match owner.compute().and_then(|compute| compute.variants(kernel, bytes)) {
            Ok(variants) => Ok(variants.into_iter().next().map(|variant| (owner, variant))),
            Err(error) if error.kind() == ErrorKind::Driver => Err(error),
            Err(_) => Ok(None),
        }
    }

    pub(super) fn has(self, kernel: Kernel, bytes: u64) -> Result<bool> {
        Ok(self.find(kernel, bytes)?.is_some())
    }

    /// Returns the kernel to use, or `None` if the host must do its job.
    fn kernel_for(&self, kernel: Kernel, bytes: u64) -> Option<(&dyn Driver, Variant)> {
        self.find(kernel, bytes).ok()?
    }

    /// Writes the pattern to the first `bytes` of a block, and returns the time that this took.
    pub fn fill(self, block: &mut dyn Block, bytes: u64, pattern: Pattern) -> Result<Timing> {
        let kernel = Kernel::Fill(pattern.formula);
        let Some((owner, variant)) = self.kernel_for(kernel, bytes) else {
            return Timing::on_host(|| {
                self.io.fill(block, bytes, &|first, words| pattern.page(first, words))
            });
        };
        let job = Job {
            kernel,
            inputs: &[],
            output: block,
            bytes,
            argument: pattern.seed,
            closed_links: None,
        };
        let timing = owner.compute()?.run(job, &variant, 1)?;
        (self.io.beat)();
        Ok(timing)
    }

    /// Checks every word, and leaves the block as it was. A checker that fails is an error.
    pub fn check(self, block: &mut dyn Block, bytes: u64, pattern: Pattern) -> Result<()> {
        if self.kernel_for(Kernel::Check(pattern.formula), bytes).is_none() {
            return self.check_on_host(block, bytes, pattern);
        }
        let Err(error) = self.check_on_device(block, bytes, pattern) else { return Ok(()) };
        // The host can name the wrong word, if there is one.
        self.check_on_host(block, bytes, pattern)?;
        Err(error)
    }

    fn check_on_host(self, block: &dyn Block, bytes: u64, pattern: Pattern) -> Result<()> {
        let tolerance = pattern.formula.tolerance();
        self.io.check(block, bytes, tolerance, &|first, words| pattern.page(first, words))
    }

    /// Makes one word wrong, and checks that the device finds just that one. An error does not tell
    /// whether the block or the checker is wrong.
    pub(super) fn check_on_device(
        self,
        block: &mut dyn Block,
        bytes: u64,
        pattern: Pattern,
    ) -> Result<()> {
        let Some((owner, variant)) = self.kernel_for(Kernel::Check(pattern.formula), bytes) else {
            return self.check_on_host(block, bytes, pattern);
        };
        let Ok(Some(mut tallies)) = self.scratch(bytes, pattern) else {
            return self.check_on_host(block, bytes, pattern);
        };
        let words = bytes / 4;
        let planted = hash(bytes ^ u64::from(pattern.seed)) % words;
        let scattered = (0..SPOT_CHECKS).map(|spot| hash(spot) % words);
        for index in scattered.chain([0, words - 1, planted]) {
            check_page_of(block, words, pattern, index)?;
        }
        let right = flip(block, planted)? ^ PLANTED_BIT;
        let tally = self.tally(owner, &variant, block, &mut *tallies, bytes, pattern);
        block.write(4 * planted, &right.to_ne_bytes())?;
        let (found, _) = tally?;
        let is_only_the_planted = found.quads_seen == bytes / QUAD_BYTES
            && found.wrong_words == 1
            && found.first_wrong_quad == Some((planted / 4) as u32);
        if is_only_the_planted && found.wrong_bits & PLANTED_BIT != 0 {
            return Ok(());
        }
        Err(Error::wrong_answer(format!(
            "of {words} words with one made wrong, the checker on the device saw {} and found {}",
            4 * found.quads_seen,
            found.wrong_words
        )))
    }

    /// Allocates the output block for the checker of [`count_wrong`](Self::count_wrong), if the
    /// device has a checker.
    pub fn scratch(self, bytes: u64, pattern: Pattern) -> Result<Option<Box<dyn Block>>> {
        let Some((owner, variant)) = self.kernel_for(Kernel::Check(pattern.formula), bytes) else {
            return Ok(None);
        };
        Ok(Some(owner.memory().alloc(MemoryKind::Device, 4 * variant.lanes)?))
    }

    /// Counts a block's wrong words. This is quicker than [`check`](Self::check), which the caller
    /// must still use now and then to prove the checker.
    pub fn count_wrong(
        self,
        block: &dyn Block,
        scratch: Option<&mut dyn Block>,
        pattern: Pattern,
    ) -> Result<(Tally, Timing)> {
        let bytes = block.len();
        let Some((owner, variant)) = self.kernel_for(Kernel::Check(pattern.formula), bytes) else {
            return self.count_wrong_on_host(block, pattern);
        };
        let Some(scratch) = scratch else { return self.count_wrong_on_host(block, pattern) };
        let (tally, timing) = self.tally(owner, &variant, block, scratch, bytes, pattern)?;
        if tally.quads_seen != bytes / QUAD_BYTES {
            let words = bytes / 4;
            let seen = 4 * tally.quads_seen;
            return Err(Error::wrong_answer(format!(
                "of {words} words, the checker on the device saw {seen}"
            )));
        }
        Ok((tally, timing))
    }

    fn count_wrong_on_host(self, block: &dyn Block, pattern: Pattern) -> Result<(Tally, Timing)> {
        let mut tally = Tally::default();
        let timing = Timing::on_host(|| {
            self.io.visit(block, block.len(), |first, page| {
                tally.compare(pattern, first, page);
                Ok(())
            })
        })?;
        Ok((tally, timing))
    }

    /// Runs the checker on the device, and adds up what its threads found.
    fn tally(
        self,
        owner: &dyn Driver,
        variant: &Variant,
        block: &dyn Block,
        output: &mut dyn Block,
        bytes: u64,
        pattern: Pattern,
    ) -> Result<(Tally, Timing)> {
        output.fill(0, 4 * variant.lanes, 0)?;
        let job = Job {
            kernel: Kernel::Check(pattern.formula),
            inputs: &[block],
            output,
            bytes,
            argument: pattern.seed,
            closed_links: None,
        };
        let timing = owner.compute()?.run(job, variant, 1)?;
        let mut all = Tally::default();
        self.io.visit(output, 4 * variant.lanes, |_, words| {
            let (threads, _) = words.as_chunks();
            for thread in threads {
                all.add(*thread);
            }
            Ok(())
        })?;
        Ok((all, timing))
    }
}

/// Makes one word wrong, and returns its new value.
fn flip(block: &mut dyn Block, index: u64) -> Result<u32> {
    let mut word = [0; 4];
    block.read(4 * index, &mut word)?;
    let wrong = u32::from_ne_bytes(word) ^ PLANTED_BIT;
    block.write(4 * index, &wrong.to_ne_bytes())?;
    Ok(wrong)
}

/// Checks, on the host, the page that holds the word at `index`.
fn check_page_of(block: &dyn Block, words: u64, pattern: Pattern, index: u64) -> Result<()> {
    let first = index - index % PAGE_WORDS as u64;
    let mut found = vec![0; PAGE_WORDS.min((words - first) as usize)];
    let mut wanted = found.clone();
    block.read(4 * first, bytemuck::cast_slice_mut(&mut found))?;
    pattern.page(first, &mut wanted);
    compare(first, &found, &wanted, pattern.formula.tolerance())
}
