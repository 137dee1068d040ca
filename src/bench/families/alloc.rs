//! What it costs to get memory and give it back.

use std::hint::black_box;

use crate::bench::engine::{
    Buffers, Context, Noise, RawResult, Rules, Sampling, Sizes, Test, Trial, Unit, computes,
    is_accelerator,
};
use crate::device::{Block, Driver, Memory, MemoryKind, Timing};
use crate::error::{Error, Result};
use crate::memory::Device;
use crate::report::Warning;
use crate::units::{KIB, MIB};

pub(crate) const TESTS: &[Test] = &[RAW, TOUCH, CACHED, PINNED, MANAGED, POOL];

const RAW: Test = Test {
    name: "alloc.raw",
    unit: Unit::Seconds,
    revision: 1,
    is_default: true,
    suits: computes,
    sizes: Sizes::Each(&[4 * KIB, MIB, 256 * MIB]),
    buffers: Buffers::on_device(1),
    axes: &[],
    sweep: None,
    rules,
    noise: Noise::between_runs(0.5, 0.5),
    floor: |_| None,
    run: |context| direct(context, MemoryKind::Device, false),
};

const TOUCH: Test =
    Test { name: "alloc.touch", run: |context| direct(context, MemoryKind::Device, true), ..RAW };

const CACHED: Test = Test { name: "alloc.cached", is_default: false, run: cached, ..RAW };

const POOL: Test = Test { name: "alloc.pool", suits: is_accelerator, run: pooled, ..CACHED };

const PINNED: Test = Test {
    name: "alloc.pinned",
    buffers: Buffers { device: 0, host: 1 },
    run: |context| direct(context, MemoryKind::Pinned, false),
    ..POOL
};

const MANAGED: Test = Test {
    name: "alloc.managed",
    run: |context| direct(context, MemoryKind::Managed, false),
    ..POOL
};

/// Returns rules that time single calls as far as the clock allows, and enough of them for a 99th
/// percentile.
fn rules(sampling: Sampling) -> Rules {
    let usual = Rules::in_samples(sampling.budget_or(0.1), 200.0);
    Rules { min_sample_seconds: 1e-6, min_samples: 200, loads_device: false, ..usual }
}

/// The byte that is stored in a block and read back, to prove that the memory is real.
const MARK: u8 = 0xA7;

struct Allocations<'a, Cycle, Evidence> {
    driver: &'a dyn Driver,
    allocator: &'static str,
    /// Allocates one block and frees it.
    cycle: Cycle,
    /// Allocates in the same way, and returns the last byte after storing `MARK` there.
    evidence: Evidence,
}

impl<Cycle: FnMut() -> Result<()>, Evidence: FnMut() -> Result<u8>> Trial
    for Allocations<'_, Cycle, Evidence>
{
    fn variants(&self) -> Vec<String> {
        vec![self.allocator.to_owned()]
    }

    /// The first call of a kind often sets the driver up.
    fn rehearse(&mut self, variant: usize) -> Result<()> {
        self.check(variant)
    }

    fn run(&mut self, _: usize, repeats: u64) -> Result<Timing> {
        self.driver.time_calls(&mut || (0..repeats).try_for_each(|_| (self.cycle)()))
    }

    fn work(&self, _: usize) -> f64 {
        1.0
    }

    fn poison(&mut self, _: usize) -> Result<()> {
        Ok(())
    }

    fn check(&mut self, _: usize) -> Result<()> {
        match (self.evidence)()? {
            MARK => Ok(()),
            other => Err(Error::wrong_answer(format!("the last byte read back as {other:#04x}"))),
        }
    }
}

fn last_byte(block: &dyn Block) -> Result<u8> {
    let mut byte = [0];
    block.read(block.len() - 1, &mut byte)?;
    Ok(byte[0])
}

/// Stores `MARK` in the block's last byte, and returns what reads back.
fn marked(mut block: Box<dyn Block>) -> Result<u8> {
    block.write(block.len() - 1, &[MARK])?;
    last_byte(&*block)
}

/// Stores `MARK` at the end of a buffer from the device's cache, and returns what reads back.
fn marked_in_cache(device: &Device, bytes: u64) -> Result<u8> {
    let mut buffer = device.alloc(bytes)?;
    buffer.write(bytes - 1, &[MARK])?;
    let mut byte = [0];
    buffer.read(bytes - 1, &mut byte)?;
    Ok(byte[0])
}

/// Allocates a block, and fills all of it with `MARK` if `touches` is set.
fn obtain(
    memory: &dyn Memory,
    kind: MemoryKind,
    bytes: u64,
    touches: bool,
) -> Result<Box<dyn Block>> {
    let mut block = memory.alloc(kind, bytes)?;
    block.fill(0, if touches { bytes } else { 0 }, MARK)?;
    Ok(block)
}

/// Measures the driver's own allocator. If `touches` is set, every byte is written too.
fn direct(context: &mut Context<'_>, kind: MemoryKind, touches: bool) -> Result<RawResult> {
    let bytes = context.bytes;
    let driver = context.driver;
    let memory = driver.memory();

    let samples = context.sample(&mut Allocations {
        driver: &**driver,
        allocator: memory.allocator(kind)?,
        cycle: || {
            drop(black_box(obtain(memory, kind, bytes, touches)?));
            Ok(())
        },
        evidence: || {
            let block = obtain(memory, kind, bytes, touches)?;
            if touches { last_byte(&*block) } else { marked(block) }
        },
    })?;
    let counts = if touches { "allocate, write every byte, free" } else { "allocate and free" };
    let mut result = RawResult::new(samples, counts);
    if kind == MemoryKind::Device && !touches && memory.may_allocate_late() {
        let message = "this driver may allocate only at first use; alloc.touch has the whole cost";
        result.warnings.push(Warning::new("lazy-alloc", message));
    }
    Ok(result)
}

fn pooled(context: &mut Context<'_>) -> Result<RawResult> {
    let bytes = context.bytes;
    let driver = context.driver;
    let samples = context.sample(&mut Allocations {
        driver: &**driver,
        allocator: "the driver's stream-ordered pool",
        cycle: || driver.memory().alloc_pooled(bytes).map(drop),
        evidence: || marked(driver.memory().alloc_pooled(bytes)?),
    });
    // The pool is trimmed even if sampling failed.
    let trimmed = driver.memory().trim_pool();
    let samples = samples?;
    trimmed?;
    Ok(RawResult::new(samples, "allocate and free"))
}

fn cached(context: &mut Context<'_>) -> Result<RawResult> {
    let bytes = context.bytes;
    let driver = context.driver;
    // The test gets a cache of its own, so that the statistics are its alone.
    let device =
        Device::new(context.info().clone(), context.target.route.clone(), context.driver.clone());
    device.set_cache_limit(u64::MAX);

    let samples = context.sample(&mut Allocations {
        driver: &**driver,
        allocator: "devtool's cache",
        cycle: || device.alloc(black_box(bytes)).map(drop),
        evidence: || marked_in_cache(&device, bytes),
    })?;
    if device.stats().misses > 1 {
        return Err(Error::unavailable("there is no room to cache a block of this size"));
    }
    Ok(RawResult { cache: Some(device.stats()), ..RawResult::new(samples, "allocate and drop") })
}
