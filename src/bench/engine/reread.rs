//! Reads of a buffer so small that one launch must go round it many times.

use super::context::Context;
use super::data::BlockIo;
use super::looped::{Loop, Steps};
use super::sampler::Samples;
use crate::device::kernel::{CacheLevel, Kernel, QUAD_BYTES, Variant};
use crate::device::pattern::{Pattern, sum_of_floats};
use crate::device::{Block, MemoryKind};
use crate::error::Result;

const PATTERN: Pattern = Pattern::floats(3);

/// Steps are powers of 3: a checksum times a power of 2 would lose its high bits, and groups that
/// start so many tiles apart would meet. Some software drivers end a loop after 65,535 rounds.
const MAX_STEPS: u32 = 3u32.pow(10);

struct Reread {
    level: CacheLevel,
    bytes: u64,
    input: Box<dyn Block>,
}

fn step_bytes(variant: &Variant) -> u64 {
    QUAD_BYTES * variant.lanes * u64::from(variant.chains)
}

impl Loop for Reread {
    fn kernel(&self) -> Kernel {
        Kernel::Reread(self.level)
    }

    fn inputs(&self) -> (Vec<&dyn Block>, u64) {
        (vec![&*self.input], self.bytes)
    }

    /// The shortest launch goes round the buffer at least once.
    fn steps(&self, variant: &Variant) -> Steps {
        let mut first = 1;
        while u64::from(first) * step_bytes(variant) < self.bytes {
            first *= 3;
        }
        Steps { first, factor: 3, max: MAX_STEPS }
    }

    fn work(&self, variant: &Variant) -> f64 {
        step_bytes(variant) as f64
    }

    fn check(
        &self,
        io: BlockIo<'_>,
        output: &dyn Block,
        variant: &Variant,
        steps: u32,
    ) -> Result<()> {
        let read_bytes = step_bytes(variant) * u64::from(steps);
        let laps = (read_bytes / self.bytes) as u32;
        let sum_of_a_lap = sum_of_floats(PATTERN.seed, self.bytes / 4);
        let sum_of_the_rest = sum_of_floats(PATTERN.seed, read_bytes % self.bytes / 4);
        let expected = sum_of_a_lap.wrapping_mul(laps).wrapping_add(sum_of_the_rest);
        io.check_sum(output, variant.lanes, expected)
    }
}

/// Samples repeated reads of a buffer. Returns `None` if no variant can go round a buffer of this
/// size.
pub(crate) fn sample_rereads(
    context: &mut Context<'_>,
    level: CacheLevel,
    bytes: u64,
) -> Result<Option<Samples>> {
    let mut variants = context.driver.compute()?.variants(Kernel::Reread(level), bytes)?;
    variants.retain(|variant| step_bytes(variant) * u64::from(MAX_STEPS) >= bytes);
    if variants.is_empty() {
        return Ok(None);
    }
    let mut input = context.alloc(MemoryKind::Device, bytes)?;
    context.patterns_with_fallback().fill(&mut *input, bytes, PATTERN)?;
    context.sample_loop(&Reread { level, bytes, input }, &variants).map(Some)
}
