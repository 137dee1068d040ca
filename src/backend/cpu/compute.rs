//! Shares a kernel's work among the team.
//!
//! Whoever finishes first takes over what is left, so slow cores do not hold fast ones back.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use super::kernels::{self, ArithmeticKernel, MemoryKernel, Span};
use super::{Processor, cores, patterns, products, team};
use crate::device::kernel::{Kernel, MemoryOp, Variant};
use crate::device::pattern::Pattern;
use crate::device::{Compute, Job, Timing};
use crate::error::{Error, Result};
use crate::sync::lock;

/// A share is cut into this many pieces for others to take over. More would shorten the streams.
const PIECES_PER_SHARE: usize = 8;
const MIN_PIECE_WORDS: usize = 1 << 20;

impl Compute for Processor {
    fn variants(&self, kernel: Kernel, bytes: u64) -> Result<Vec<Variant>> {
        let threads = self.team.len() as u64;
        let mut variants = Vec::new();
        match kernel {
            Kernel::Chase => {
                variants.push(Variant { name: "one thread".into(), ..Variant::default() })
            }
            Kernel::Arithmetic(_) | Kernel::Squares => {
                for (id, (set, kernel)) in arithmetic_kernels(kernel).into_iter().enumerate() {
                    let name = format!("{set}, {} chains", kernel.chains);
                    let lanes = kernel.lanes as u64 * threads;
                    variants.push(Variant {
                        name,
                        lanes,
                        chains: kernel.chains,
                        id,
                        ..Variant::default()
                    });
                }
            }
            Kernel::Memory(op) => {
                let cache_bytes = self.info.last_level_cache_bytes();
                for (id, set, kernel) in memory_kernels(op, bytes, threads, cache_bytes) {
                    let name = format!("{set}, {}", kernel.describe());
                    variants.push(Variant { name, lanes: threads, id, ..Variant::default() });
                }
            }
            Kernel::Fill(_) | Kernel::Check(_) => {
                let name = "a page at a time".to_owned();
                variants.push(Variant { name, lanes: 4 * threads, ..Variant::default() });
            }
            Kernel::Tensor(number) => return products::variants(number, threads),
            Kernel::Reread(_) => {
                return Err(Error::unsupported("this kernel is for accelerators"));
            }
        }
        if variants.is_empty() {
            let name = kernel.name();
            return Err(Error::unsupported(format!("this CPU has no {name} vector arithmetic")));
        }
        Ok(variants)
    }

    fn run(&self, job: Job<'_>, variant: &Variant, repeats: u64) -> Result<Timing> {
        job.check(variant)?;
        let foreign = || Error::unsupported("the buffer or variant belongs to another device");
        let words = job.bytes as usize / 4;
        // Matrices have sizes of their own.
        let is_whole = matches!(job.kernel, Kernel::Tensor(_));
        let inputs = job.inputs.iter().map(|block| {
            let all: &[u32] = bytemuck::pod_align_to(block.host()?).1;
            if is_whole { Some(all) } else { all.get(..words) }
        });
        let inputs: Vec<&[u32]> = inputs.collect::<Option<_>>().ok_or_else(foreign)?;
        let output = job.output.host_mut().ok_or_else(foreign)?;
        let output: &mut [u32] = bytemuck::pod_align_to_mut(output).1;
        match job.kernel {
            Kernel::Chase => {
                self.chase(inputs[0], &mut output[0], u64::from(job.argument) * repeats)
            }
            Kernel::Arithmetic(_) | Kernel::Squares => {
                let (_, kernel) =
                    *arithmetic_kernels(job.kernel).get(variant.id).ok_or_else(foreign)?;
                let grain = u64::from(65_536 / job.argument.max(1)).max(1);
                self.share_runs(kernel.lanes, output, grain, repeats, |thread, runs, output| {
                    kernel.run(thread * kernel.lanes, job.argument, runs, output);
                })
            }
            Kernel::Memory(op) => {
                let found = all_memory_kernels().nth(variant.id);
                let (_, kernel) =
                    found.filter(|(_, kernel)| kernel.op == op).ok_or_else(foreign)?;
                let walk = Walk { kernel, inputs: &inputs, words, seed: job.argument, repeats };
                self.walk(&walk, output)
            }
            Kernel::Fill(formula) => patterns::fill(
                &self.team,
                Pattern { formula, seed: job.argument },
                &mut output[..words],
            ),
            Kernel::Check(formula) => patterns::check(
                &self.team,
                Pattern { formula, seed: job.argument },
                inputs[0],
                output,
            ),
            Kernel::Tensor(number) => {
                let kernel = *kernels::products(number).get(variant.id).ok_or_else(foreign)?;
                let factors = kernel.pack(inputs[0], inputs[1]).ok_or_else(foreign)?;
                self.share_runs(products::WORDS, output, 1, repeats, |_, runs, output| {
                    (0..runs).for_each(|_| factors.multiply(job.argument, output));
                })
            }
            Kernel::Reread(_) => Err(foreign()),
        }
    }
}

fn all_memory_kernels() -> impl Iterator<Item = (&'static str, &'static MemoryKernel)> {
    kernels::fastest()
        .into_iter()
        .flat_map(|set| set.memory.iter().map(|kernel| (set.name, kernel)))
}

/// The kernels worth trying at this size, each with its place among all.
fn memory_kernels(
    wanted: MemoryOp,
    bytes: u64,
    threads: u64,
    cache_bytes: Option<u64>,
) -> Vec<(usize, &'static str, &'static MemoryKernel)> {
    let may_be_cached = cache_bytes.is_none_or(|cache| bytes <= cache);
    // Other tenants may hold much of a shared cache.
    let may_miss = !may_be_cached || bytes / threads >= MIN_PIECE_WORDS as u64 * 4;
    let all = all_memory_kernels().enumerate().filter(|(_, (_, kernel))| kernel.op == wanted);
    let all: Vec<_> = all.map(|(id, (set, kernel))| (id, set, kernel)).collect();
    let widest = all.first().map(|(_, set, _)| *set);
    let suits = |(_, set, kernel): &(usize, &str, &MemoryKernel)| match kernel.is_plain() {
        // Some cores read as fast from one stream as from several.
        true if wanted == MemoryOp::Read && Some(*set) == widest => true,
        true => may_be_cached,
        false => may_miss && Some(*set) == widest,
    };
    all.iter().copied().filter(suits).collect()
}

fn arithmetic_kernels(kernel: Kernel) -> Vec<(&'static str, &'static ArithmeticKernel)> {
    let sets = kernels::fastest().into_iter();
    sets.filter_map(|set| Some((set.name, set.arithmetic_for(kernel)?))).collect()
}

struct Walk<'a> {
    kernel: &'static MemoryKernel,
    inputs: &'a [&'a [u32]],
    words: usize,
    seed: u32,
    repeats: u64,
}

/// The part of the buffers that one thread handles at a time.
struct Piece<'a> {
    start: usize,
    len: usize,
    output: Mutex<&'a mut [u32]>,
}

impl Walk<'_> {
    fn run(&self, piece: &Piece<'_>, passes: u64) -> u32 {
        let input = |nth: usize| {
            self.inputs.get(nth).map_or(&[][..], |all| &all[piece.start..][..piece.len])
        };
        let seed = self.seed.wrapping_add(piece.start as u32);
        self.kernel.run(Span {
            first: input(0),
            second: input(1),
            output: &mut lock(&piece.output),
            seed,
            passes,
        })
    }

    /// Each thread's pieces. `output` is empty for a read.
    fn divide<'a>(&self, mut output: &'a mut [u32], threads: usize) -> Vec<Vec<Piece<'a>>> {
        let share = team::share_words(self.words, threads);
        // A share that may fit a private cache stays whole, and so with its thread.
        let most = team::share_words(share, (share / MIN_PIECE_WORDS).clamp(1, PIECES_PER_SHARE));
        let mut pieces_of = |thread: usize| {
            let end = self.words.min((thread + 1) * share);
            let piece = |start: usize| {
                let len = most.min(end - start);
                let output = output.split_off_mut(..len).unwrap_or_default();
                Piece { start, len, output: Mutex::new(output) }
            };
            (thread * share..end).step_by(most).map(piece).collect()
        };
        (0..threads).map(&mut pieces_of).collect()
    }
}

impl Processor {
    fn walk(&self, walk: &Walk<'_>, output: &mut [u32]) -> Result<Timing> {
        let threads = self.team.len();
        let (sums, stored) = match walk.kernel.op.stores() {
            false => (&mut output[..threads], Default::default()),
            true => (Default::default(), &mut output[..walk.words]),
        };
        let shares = walk.divide(stored, threads);
        let taken: Vec<AtomicUsize> = shares.iter().map(|_| AtomicUsize::new(0)).collect();
        let sums: Vec<_> = sums.iter_mut().map(Mutex::new).collect();
        let is_small = shares.iter().all(|pieces| pieces.len() <= 1);
        team::run(&self.team, |member| {
            let mut sum = 0u32;
            if is_small {
                sum = shares[member.index].first().map_or(0, |piece| walk.run(piece, walk.repeats));
            } else {
                for pass in 1..=walk.repeats as usize {
                    sum = 0;
                    for owner in (member.index..threads).chain(0..member.index) {
                        let pieces = &shares[owner];
                        let next =
                            |taken: usize| (taken < pass * pieces.len()).then_some(taken + 1);
                        while let Ok(nth) = taken[owner].fetch_update(Relaxed, Relaxed, next) {
                            sum = sum.wrapping_add(walk.run(&pieces[nth % pieces.len()], 1));
                        }
                    }
                    member.meet();
                }
            }
            if let Some(slot) = sums.get(member.index) {
                **lock(slot) = sum;
            }
        })
    }

    /// Shares out `repeats` runs for each thread, `grain` at a time. `run` gets a thread's number,
    /// how many runs to do, and that thread's `lanes` words of the output.
    fn share_runs(
        &self,
        lanes: usize,
        output: &mut [u32],
        grain: u64,
        repeats: u64,
        run: impl Fn(usize, u64, &mut [u32]) + Sync,
    ) -> Result<Timing> {
        let threads = self.team.len();
        let outputs: Vec<_> = output.chunks_mut(lanes).take(threads).map(Mutex::new).collect();
        // Each thread does one run for certain, so that all lanes have an answer.
        let (taken, total) = (AtomicU64::new(threads as u64), threads as u64 * repeats);
        team::run(&self.team, |member| {
            let mut output = lock(&outputs[member.index]);
            let mut runs = 1;
            while runs > 0 {
                run(member.index, runs, &mut output);
                runs = grain.min(total.saturating_sub(taken.fetch_add(grain, Relaxed)));
            }
        })
    }

    fn chase(&self, links: &[u32], position: &mut u32, steps: u64) -> Result<Timing> {
        let position = Mutex::new(position);
        team::run(&self.team[..1], |_| {
            let mut position = lock(&position);
            **position = cores::follow(links, **position, steps);
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::{Api, Backend, ChaseLinks, MemoryKind, Route};
    use crate::units::MIB;

    #[test]
    fn a_chase_runs_only_on_links_that_stay_inside_their_buffer() {
        let driver = crate::backend::cpu::Cpu.open(&Route::new(Api::CPU, 0)).unwrap();
        let compute = driver.compute().unwrap();
        let variant = compute.variants(Kernel::Chase, 4096).unwrap().remove(0);
        let block = || driver.memory().alloc(MemoryKind::Device, 4096).unwrap();
        assert!(ChaseLinks::new(block(), block(), |_, words| words.fill(1024)).is_err());

        let mut links = ChaseLinks::new(block(), block(), |_, words| words.fill(1023)).unwrap();
        assert!(links.set_position(1024).is_err());
        links.with_job(3, |job| compute.run(job, &variant, 1)).unwrap();
        let unproven =
            links.with_job(3, |job| compute.run(Job { closed_links: None, ..job }, &variant, 1));
        assert!(unproven.is_err());
    }

    #[test]
    fn beyond_the_cache_any_number_of_threads_gets_the_same_kernels() {
        for op in MemoryOp::ALL {
            let offered = |threads| -> Vec<usize> {
                let kernels = memory_kernels(op, 256 * MIB, threads, Some(36 * MIB));
                assert!(kernels.iter().any(|(_, _, kernel)| !kernel.is_plain()), "{threads}");
                kernels.iter().map(|(id, ..)| *id).collect()
            };
            assert_eq!(offered(1), offered(96));
        }
    }

    #[test]
    fn a_private_cache_gets_only_plain_kernels() {
        let kernels = memory_kernels(MemoryOp::Copy, MIB, 2, Some(36 * MIB));
        assert!(!kernels.is_empty() && kernels.iter().all(|(_, _, kernel)| kernel.is_plain()));
    }
}
