//! The device's own memory: read, write, copy and triad, with bytes counted as STREAM does.

use super::threads::BY_THREADS;
use crate::bench::engine::sizing::{beyond_caches, is_cache_resident};
use crate::bench::engine::{
    Buffers, CacheUse, Context, Floor, Noise, PatternsWithFallback, Peak, RawResult, Rules,
    Samples, Sizes, Sweep, Test, Trial, Unit, Workspace, computes, sample_rereads,
};
use crate::device::kernel::{CacheLevel, Kernel, MemoryOp, Variant};
use crate::device::pattern::{Formula, Pattern, sum_of_floats};
use crate::device::{Block, DeviceInfo, DeviceKind, Driver, Job, MemoryKind, Timing, Transfer};
use crate::error::{Error, ErrorKind, Result};
use crate::report::Warning;
use crate::statistics::median;
use crate::units::{KIB, MIB};

pub(crate) const TESTS: &[Test] = &[READ, WRITE, COPY, TRIAD];

/// The tests that tell how fast memory can be read, the most direct first.
pub(crate) const READING_TESTS: [&str; 2] = [READ.name, COPY.name];

const READ: Test = Test {
    name: "bandwidth.read",
    unit: Unit::BytesPerSecond,
    revision: 1,
    is_default: true,
    suits: computes,
    sizes: Sizes::Chosen(beyond_caches),
    buffers: Buffers::on_device(1),
    axes: &[BY_THREADS],
    sweep: Some(Sweep { is_default: true, caches: CacheUse::AllCores }),
    rules: Rules::steady_load,
    noise: Noise::between_runs(0.04, 0.1),
    floor,
    run: |context| run(context, MemoryOp::Read),
};
const WRITE: Test = Test {
    name: "bandwidth.write",
    sweep: Some(Sweep { is_default: false, caches: CacheUse::AllCores }),
    run: |context| run(context, MemoryOp::Write),
    ..READ
};
const COPY: Test = Test {
    name: "bandwidth.copy",
    buffers: Buffers::on_device(2),
    run: |context| run(context, MemoryOp::Copy),
    ..WRITE
};
const TRIAD: Test = Test {
    name: "bandwidth.triad",
    buffers: Buffers::on_device(3),
    run: |context| run(context, MemoryOp::Triad),
    ..WRITE
};

fn floor(device: &DeviceInfo) -> Option<Floor> {
    device.peak.memory_bytes_per_s?;
    // Only HBM has so wide a bus. GDDR reaches less of its peak, and less again with ECC.
    let is_hbm = device.memory.bus_bits.is_some_and(|bits| bits >= 1024);
    Some(Floor {
        share: if is_hbm && !is_amd(device) { 0.65 } else { 0.55 },
        from_bytes: 128 * MIB,
        peak: |_, result| result.peak,
        is_of_a_library: false,
        cause: "a lowered memory clock, hot memory, or memory that keeps retrying",
        remedy: "reset the clocks and check the cooling; if it stays slow, have the card replaced",
    })
}

/// Returns whether the device is AMD's. No AMD card has been measured, and not every system reports
/// its last cache.
fn is_amd(device: &DeviceInfo) -> bool {
    device.vendor.as_deref() == Some("amd")
}

const INPUTS: [Pattern; 2] = [Pattern::floats(1), Pattern::floats(2)];
const WRITE_SEED: u32 = 0x51ED_270B;

/// The size of a rehearsal is no multiple of any tile, so that it reaches each kernel's tail.
const REHEARSAL_BYTES: u64 = (256 << 10) + 3 * 64;

/// On a GPU, one pass over a buffer up to this size is too short to hide its launch.
const MAX_REREAD_BYTES: u64 = 64 * MIB;

/// No GPU's first level holds more.
const MAX_FIRST_LEVEL_BYTES: u64 = 256 * KIB;

/// A launch takes some microseconds, which is a good part of a run as short as this.
const LAUNCH_BOUND_SECONDS: f64 = 20e-6;

/// The buffers that the four tests share.
#[derive(Default)]
struct StreamBuffers {
    bytes: u64,
    inputs: Vec<Box<dyn Block>>,
    output: Option<Box<dyn Block>>,
}

impl Workspace for StreamBuffers {
    fn held_bytes(&self) -> u64 {
        self.bytes * (self.inputs.len() as u64 + u64::from(self.output.is_some()))
    }
}

impl StreamBuffers {
    /// Allocates and fills the buffers that this operation needs and that are still missing.
    fn provide(&mut self, context: &Context<'_>, op: MemoryOp) -> Result<()> {
        let room_to_spare = (context.available_bytes)()?.is_some_and(|free| free / 2 > self.bytes);
        if !room_to_spare {
            // The size was chosen for this test's buffers alone.
            self.inputs.truncate(op.inputs());
            if op == MemoryOp::Read {
                self.output = None;
            }
        }
        for pattern in INPUTS.iter().take(op.inputs()).skip(self.inputs.len()) {
            let mut block = context.alloc(MemoryKind::Device, self.bytes)?;
            context.patterns_with_fallback().fill(&mut *block, self.bytes, *pattern)?;
            self.inputs.push(block);
        }
        if op != MemoryOp::Read && self.output.is_none() {
            let mut block = context.alloc(MemoryKind::Device, self.bytes)?;
            // Some drivers allocate on first use, which must not fall into a timing.
            if block.host().is_none() {
                context.io.poison(&mut *block, self.bytes)?;
            }
            self.output = Some(block);
        }
        Ok(())
    }
}

fn run(context: &mut Context<'_>, op: MemoryOp) -> Result<RawResult> {
    let bytes = context.bytes;
    let info = context.info();
    let is_cached = is_cache_resident(info, bytes);
    let is_gpu = info.kind == DeviceKind::Gpu;
    let mut rereads = None;
    if op == MemoryOp::Read && is_gpu && is_cached && bytes <= MAX_REREAD_BYTES {
        let level =
            if bytes <= MAX_FIRST_LEVEL_BYTES { CacheLevel::First } else { CacheLevel::Outer };
        rereads = sample_rereads(context, level, bytes)?;
    }
    let result = match rereads {
        Some(samples) => RawResult::new(samples, counts(op)),
        None => in_passes(context, op, bytes)?,
    };
    let peak = match info.peak.memory_bytes_per_s {
        Some(peak) if !is_amd(info) => Peak::Hard(peak),
        peak => Peak::rated(peak),
    };
    Ok(result.with_threads(context.driver.threads()).over_memory(is_cached, peak))
}

/// Samples reads of a buffer of any size, by the kernels of `bandwidth.read`.
pub(super) fn sample_reads(context: &mut Context<'_>, bytes: u64) -> Result<Samples> {
    Ok(in_passes(context, MemoryOp::Read, bytes)?.samples)
}

/// Measures an operation with runs that each make one pass over the buffers.
fn in_passes(context: &mut Context<'_>, op: MemoryOp, bytes: u64) -> Result<RawResult> {
    let driver = context.driver;
    let has_driver_copy = op == MemoryOp::Copy && driver.copier().is_ok();
    let mut warnings = Vec::new();
    let variants =
        match driver.compute().and_then(|compute| compute.variants(Kernel::Memory(op), bytes)) {
            Err(error) if has_driver_copy => {
                if error.kind() != ErrorKind::Unsupported {
                    warnings.push(Warning::new(
                        "driver-copy-only",
                        format!("only the driver's copy ran: {}", error.reason()),
                    ));
                }
                Vec::new()
            }
            variants => variants?,
        };
    let kept = context.take_kept(|kept: &StreamBuffers| kept.bytes == bytes);
    let mut workspace = kept.unwrap_or(StreamBuffers { bytes, ..StreamBuffers::default() });
    workspace.provide(context, op)?;
    let mut sums = None;
    if op == MemoryOp::Read
        && let Some(lanes) = variants.iter().map(|variant| variant.lanes).max()
    {
        sums = Some(context.alloc(MemoryKind::Device, lanes * 4)?);
    }
    let Some(output) = sums.as_mut().or(workspace.output.as_mut()) else {
        return Err(Error::unsupported("no variant of this kernel fits the device's limits"));
    };
    let mut trial = Streams {
        driver: &**driver,
        patterns: context.patterns_with_fallback(),
        op,
        bytes,
        inputs: workspace.inputs[..op.inputs()].iter().map(|block| &**block).collect(),
        output: &mut **output,
        variants,
        has_driver_copy,
    };
    let samples = context.sample(&mut trial)?;
    context.keep(workspace);
    let seconds = (bytes * passes(op) as u64) as f64 / median(&samples.rates);
    if context.info().kind == DeviceKind::Gpu && seconds < LAUNCH_BOUND_SECONDS {
        warnings.push(Warning::new("launch-bound", "a run this short is mostly its launch"));
    }
    Ok(RawResult { warnings, ..RawResult::new(samples, counts(op)) })
}

fn counts(op: MemoryOp) -> &'static str {
    match op {
        MemoryOp::Read | MemoryOp::Write => "the buffer once",
        MemoryOp::Copy => "the buffer twice: read and written",
        MemoryOp::Triad => "the buffer three times: two read, one written",
    }
}

/// Returns how many buffers an operation reads or writes.
fn passes(op: MemoryOp) -> usize {
    op.inputs() + usize::from(op != MemoryOp::Read)
}

struct Streams<'a> {
    driver: &'a dyn Driver,
    patterns: PatternsWithFallback<'a>,
    op: MemoryOp,
    bytes: u64,
    inputs: Vec<&'a dyn Block>,
    /// The buffer that is written. For a read, it holds the lanes' sums.
    output: &'a mut dyn Block,
    variants: Vec<Variant>,
    /// Whether the driver's own copy follows the kernels as one more variant.
    has_driver_copy: bool,
}

impl Streams<'_> {
    fn run_over(&mut self, bytes: u64, variant: usize, repeats: u64) -> Result<Timing> {
        let Some(variant) = self.variants.get(variant) else {
            let copy = Transfer { from: self.inputs[0], to: self.output, bytes };
            return self.driver.copier()?.run(&mut [copy], repeats);
        };
        let job = Job {
            kernel: Kernel::Memory(self.op),
            inputs: &self.inputs,
            output: self.output,
            bytes,
            argument: WRITE_SEED,
            closed_links: None,
        };
        self.driver.compute()?.run(job, variant, repeats)
    }

    fn output_bytes(&self, bytes: u64, variant: usize) -> u64 {
        if self.op == MemoryOp::Read { self.variants[variant].lanes * 4 } else { bytes }
    }

    fn poison_over(&mut self, bytes: u64, variant: usize) -> Result<()> {
        let bytes = self.output_bytes(bytes, variant);
        self.patterns.io().poison(self.output, bytes)
    }

    fn check_pattern(&mut self, bytes: u64, formula: Formula, seed: u32) -> Result<()> {
        self.patterns.check(self.output, bytes, Pattern { formula, seed })
    }

    fn check_over(&mut self, bytes: u64, variant: usize) -> Result<()> {
        let checked = match self.op {
            MemoryOp::Write => self.check_pattern(bytes, Formula::Written, WRITE_SEED),
            MemoryOp::Copy => self.check_pattern(bytes, Formula::Floats, INPUTS[0].seed),
            MemoryOp::Triad => self.check_pattern(bytes, Formula::Triad, INPUTS[0].seed),
            MemoryOp::Read => {
                let sum = sum_of_floats(INPUTS[0].seed, bytes / 4);
                self.patterns.io().check_sum(self.output, self.variants[variant].lanes, sum)
            }
        };
        checked.map_err(|error| error.because(format!("in {}", self.variants()[variant])))
    }
}

impl Trial for Streams<'_> {
    fn variants(&self) -> Vec<String> {
        let mut names: Vec<String> =
            self.variants.iter().map(|variant| variant.name.clone()).collect();
        if self.has_driver_copy {
            names.push("the driver's copy".to_owned());
        }
        names
    }

    fn rehearse(&mut self, variant: usize) -> Result<()> {
        let bytes = self.bytes.min(REHEARSAL_BYTES);
        self.poison_over(bytes, variant)?;
        self.run_over(bytes, variant, 1)?;
        self.check_over(bytes, variant)
    }

    fn run(&mut self, variant: usize, repeats: u64) -> Result<Timing> {
        self.run_over(self.bytes, variant, repeats)
    }

    fn work(&self, _: usize) -> f64 {
        self.bytes as f64 * passes(self.op) as f64
    }

    fn poison(&mut self, variant: usize) -> Result<()> {
        self.poison_over(self.bytes, variant)
    }

    fn check(&mut self, variant: usize) -> Result<()> {
        self.check_over(self.bytes, variant)
    }
}
