//! A card that takes the time that the real H100 took, on a made-up clock, and does no work.

use std::sync::{Arc, Mutex};

use super::scripted_block::{Content, ScriptedBlock};
use crate::device::kernel::{Kernel, MemoryOp, Product, QUAD_BYTES, Variant, arithmetic_answer};
use crate::device::number::Number;
use crate::device::pattern::{Formula, Pattern, sum_of_floats};
use crate::device::{
    Block, Compute, Copier, DeviceInfo, Driver, Job, Memory, MemoryKind, Timing, Transfer,
};
use crate::error::{Error, Result};
use crate::report::Report;
use crate::statistics::MAD_TO_SIGMA;
use crate::sync::lock;
use crate::testing::Random;
use crate::units::MIB;

/// Each launch shape's share of the best rate. Several are near the best, as on the real card.
const SHAPES: [f64; 12] =
    [0.992, 0.97, 0.985, 0.998, 0.94, 0.99, 0.96, 1.0, 0.9, 0.997, 0.88, 0.93];
const THREADS: u64 = 132 * 2048;
const PINNING_BYTES_PER_S: f64 = 256.0 * MIB as f64 / 0.126;
/// The rate of the host's own loops, and of the slower direction of pageable copies.
pub(super) const HOST_BYTES_PER_S: f64 = 8.4e9;
/// No card has run the tensor kernels, so they get their target, and the spread of cuBLAS's products.
pub(super) const TENSOR_OPS_PER_S: f64 = 900e12;
const TENSOR_SPREAD: f64 = 0.0017;
const PRODUCT: Product = Product { rows: 64, columns: 128, depth: 128 };

pub(super) struct Clock {
    pub now: f64,
    pub random: Random,
    /// The time that the card must work to rise from a sixth of its rate to all of it.
    pub ramp_seconds: f64,
    pub worked: f64,
    /// The smallest spread of any timing.
    pub min_spread: f64,
}

pub(super) struct ScriptedCard {
    /// The real card's default run.
    pub real: Report,
    pub clock: Arc<Mutex<Clock>>,
}

impl ScriptedCard {
    /// Returns a real result's median and spread.
    fn measured(&self, key: &str) -> Result<(f64, f64)> {
        let result = self.real.results.iter().find(|result| result.key == key);
        result
            .and_then(|r| r.value.zip(r.spread))
            .ok_or_else(|| Error::invalid(format!("no {key}")))
    }

    /// Moves the clock on by work that takes `seconds` at the full rate.
    fn work(&self, seconds: f64, spread: f64) -> Result<Timing> {
        let wait = self.measured("latency.launch")?.0;
        let clock = &mut *lock(&self.clock);
        let noise = 1.0 + MAD_TO_SIGMA * spread.max(clock.min_spread) * clock.random.normal();
        let speed = (1.0 / 6.0 + clock.worked / clock.ramp_seconds * 5.0 / 6.0).min(1.0);
        let seconds = seconds * noise / speed;
        clock.worked += seconds;
        clock.now += seconds + wait;
        Ok(Timing::new(seconds + wait, Some(seconds)))
    }

    fn work_at(&self, key: &str, amount: f64) -> Result<Timing> {
        let (rate, spread) = self.measured(key)?;
        self.work(amount / rate, spread)
    }
}

impl Driver for ScriptedCard {
    fn info(&self) -> &DeviceInfo {
        &self.real.devices[0]
    }

    fn memory(&self) -> &dyn Memory {
        self
    }

    fn copier(&self) -> Result<&dyn Copier> {
        Ok(self)
    }

    fn compute(&self) -> Result<&dyn Compute> {
        Ok(self)
    }

    fn time_calls(&self, calls: &mut dyn FnMut() -> Result<()>) -> Result<Timing> {
        let start = lock(&self.clock).now;
        calls()?;
        Ok(Timing::new(lock(&self.clock).now - start, None))
    }
}

impl Memory for ScriptedCard {
    /// These times have no scatter here: the real ones move by tens of percent between runs.
    fn alloc(&self, kind: MemoryKind, bytes: u64) -> Result<Box<dyn Block>> {
        let like = [4096, MIB].into_iter().find(|size| bytes <= *size).unwrap_or(256 * MIB);
        let (raw, _) = self.measured(&format!("alloc.raw,size_bytes={like}"))?;
        let (touch, _) = self.measured(&format!("alloc.touch,size_bytes={like}"))?;
        let is_pinned = kind == MemoryKind::Pinned;
        lock(&self.clock).now += if is_pinned { bytes as f64 / PINNING_BYTES_PER_S } else { raw };
        let clock = self.clock.clone();
        Ok(Box::new(ScriptedBlock::new(bytes, move |len, is_fill| {
            lock(&clock).now += if is_fill && !is_pinned {
                touch - raw
            } else {
                1e-5 + len as f64 / HOST_BYTES_PER_S
            };
        })))
    }

    fn allocator(&self, _: MemoryKind) -> Result<&'static str> {
        Ok("a script")
    }

    fn available(&self) -> Result<Option<u64>> {
        Ok(self.info().memory.available_bytes)
    }
}

impl Copier for ScriptedCard {
    fn run(&self, transfers: &mut [Transfer<'_>], repeats: u64) -> Result<Timing> {
        let Transfer { from, to, bytes } = &transfers[0];
        let source: &ScriptedBlock = from.own()?;
        to.own::<ScriptedBlock>()?.copy(source, *bytes);
        let amount = (bytes * repeats) as f64;
        // Only the device fills a block with a whole pattern, and only transfers have this size.
        match (source.pattern().is_ok(), from.len() == 256 * MIB) {
            (false, _) => self.work_at("transfer.upload", amount),
            (true, true) => self.work_at("transfer.download", amount),
            (true, false) => self.work_at("bandwidth.copy", 2.0 * amount / 0.98),
        }
    }
}

/// Returns what a tensor kernel leaves, for a type of two bytes.
fn sums_of_products(job: &Job<'_>, number: Number) -> Result<Vec<u32>> {
    let mut matrices = Vec::new();
    for input in job.inputs {
        let mut elements = vec![0u16; input.len() as usize / 2];
        input.read(0, bytemuck::cast_slice_mut(&mut elements))?;
        matrices.push(Vec::from_iter(elements.iter().map(|bits| number.decode((*bits).into()))));
    }
    let mut sums = Vec::new();
    for row in matrices[0].chunks(PRODUCT.depth as usize) {
        for column in matrices[1].chunks(PRODUCT.depth as usize) {
            let once: f64 = row.iter().zip(column).map(|(a, b)| a * b).sum();
            sums.push((once as f32 * job.argument as f32).to_bits());
        }
    }
    Ok(sums)
}

fn input<'a>(job: &Job<'a>) -> Result<&'a ScriptedBlock> {
    job.inputs[0].own()
}

fn store(output: &ScriptedBlock, bytes: u64, formula: Formula, seed: u32) {
    output.put(0, bytes, Content::Pattern(Pattern { formula, seed }));
}

/// Fills the first `bytes` of the output with these words, over and over.
fn leave(output: &ScriptedBlock, words: &[u32], bytes: u64) {
    output.put(0, bytes, Content::Cycle(bytemuck::cast_slice(words).into()));
}

/// Leaves these words in the first lanes, and zeros in the others.
fn leave_first(output: &ScriptedBlock, variant: &Variant, words: &[u32]) {
    leave(output, &[0; 1024], 4 * variant.lanes);
    leave(output, words, size_of_val(words) as u64);
}

impl Compute for ScriptedCard {
    /// Returns as many variants, and as large, as the CUDA backend offers.
    fn variants(&self, kernel: Kernel, _: u64) -> Result<Vec<Variant>> {
        let (ids, lanes) = match kernel {
            Kernel::Memory(op) if op.stores() => (0..12, 0),
            Kernel::Memory(_) => (0..8, 4 * THREADS),
            Kernel::Arithmetic(_) => (5..8, 4 * THREADS),
            Kernel::Fill(_) | Kernel::Check(_) => (0..1, 4 * THREADS),
            Kernel::Tensor(_) => (5..9, 132 * 3 * PRODUCT.rows * PRODUCT.columns),
            Kernel::Chase | Kernel::Squares | Kernel::Reread(_) => (0..0, 0),
        };
        let mut variants = Vec::new();
        for id in ids {
            variants.push(Variant {
                name: format!("{id}"),
                lanes,
                chains: 8,
                product: PRODUCT,
                id,
                ..Variant::default()
            });
        }
        Ok(variants)
    }

    fn run(&self, job: Job<'_>, variant: &Variant, repeats: u64) -> Result<Timing> {
        job.check(variant)?;
        let output: &ScriptedBlock = job.output.own()?;

        let (key, amount) = match job.kernel {
            Kernel::Memory(op) => {
                match op {
                    MemoryOp::Read => {
                        let seed = input(&job)?.pattern()?.seed;
                        leave_first(output, variant, &[sum_of_floats(seed, job.bytes / 4)]);
                    }
                    MemoryOp::Write => store(output, job.bytes, Formula::Written, job.argument),
                    MemoryOp::Copy => output.copy(input(&job)?, job.bytes),
                    MemoryOp::Triad => {
                        let seed = input(&job)?.pattern()?.seed;
                        store(output, job.bytes, Formula::Triad, seed);
                    }
                }
                let passes = op.inputs() as u64 + u64::from(op.stores());
                (format!("bandwidth.{}", op.name()), job.bytes * passes)
            }
            Kernel::Arithmetic(number) => {
                let answers: Vec<u32> = (0..64)
                    .map(|lane| arithmetic_answer(number, lane, variant.chains, job.argument))
                    .collect();
                leave(output, &answers, 4 * variant.lanes);
                (
                    "compute.f32".to_owned(),
                    2 * variant.lanes * u64::from(variant.chains * job.argument),
                )
            }
            // No card has run these two, so they are given a quarter of the memory's rate.
            Kernel::Fill(formula) => {
                store(output, job.bytes, formula, job.argument);
                ("bandwidth.write".to_owned(), 4 * job.bytes)
            }
            Kernel::Check(formula) => {
                let wrong =
                    input(&job)?.differences(job.bytes, Pattern { formula, seed: job.argument });
                let (index, bits) = wrong.first().copied().unwrap_or_default();
                leave_first(
                    output,
                    variant,
                    &[
                        (job.bytes / QUAD_BYTES) as u32,
                        wrong.len() as u32,
                        (index / 4) as u32,
                        bits,
                    ],
                );
                ("bandwidth.read".to_owned(), 4 * job.bytes)
            }
            Kernel::Tensor(number) => {
                leave(output, &sums_of_products(&job, number)?, 4 * variant.lanes);
                let operations = 2 * variant.lanes * PRODUCT.depth * u64::from(job.argument);
                let rate = TENSOR_OPS_PER_S * SHAPES[variant.id];
                return self.work((operations * repeats) as f64 / rate, TENSOR_SPREAD);
            }
            Kernel::Chase | Kernel::Squares | Kernel::Reread(_) => {
                return Err(Error::unsupported("not a default test's kernel"));
            }
        };
        self.work_at(&key, (amount * repeats) as f64 / SHAPES[variant.id])
    }

    fn round_trips(&self, output: &mut dyn Block, token: u32, count: u64) -> Result<Timing> {
        output.own::<ScriptedBlock>()?.put(0, 4, Content::Cycle(token.to_ne_bytes().into()));
        let (seconds, spread) = self.measured("latency.launch")?;
        let timing = self.work(seconds * count as f64, spread)?;
        Ok(Timing::new(timing.host_seconds - seconds, None))
    }
}
