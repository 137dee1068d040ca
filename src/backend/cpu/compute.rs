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
                variants.push(Variant { name: "one thread".into(), ..Variant::default() });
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
                for MemoryChoice { id, set_name, kernel } in
                    memory_kernels(op, bytes, threads, cache_bytes)
                {
                    let name = format!("{set_name}, {}", kernel.describe());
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
        let words = job.bytes as usize / 4;
        // Matrices have sizes of their own.
        let is_whole = matches!(job.kernel, Kernel::Tensor(_));
        let mut inputs: Vec<&[u32]> = Vec::new();
        for block in job.inputs.iter() {
            let all: &[u32] = bytemuck::pod_align_to(block.host().ok_or_else(foreign)?).1;
            let used = if is_whole { all } else { all.get(..words).ok_or_else(foreign)? };
            inputs.push(used);
        }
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
                let walk =
                    MemoryWalk { kernel, inputs: &inputs, words, seed: job.argument, repeats };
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
                    for _ in 0..runs {
                        factors.multiply(job.argument, output);
                    }
                })
            }
            Kernel::Reread(_) => Err(foreign()),
        }
    }
}

fn foreign() -> Error {
    Error::unsupported("the buffer or variant belongs to another device")
}

/// A memory kernel that the tuner may choose.
struct MemoryChoice {
    /// The kernel's index in `all_memory_kernels`.
    id: usize,
    set_name: &'static str,
    kernel: &'static MemoryKernel,
}

fn all_memory_kernels() -> impl Iterator<Item = (&'static str, &'static MemoryKernel)> {
    kernels::fastest()
        .into_iter()
        .flat_map(|set| set.memory.iter().map(|kernel| (set.name, kernel)))
}

/// Returns the kernels that are worth trying at this size.
fn memory_kernels(
    wanted: MemoryOp,
    bytes: u64,
    threads: u64,
    cache_bytes: Option<u64>,
) -> Vec<MemoryChoice> {
    let may_be_cached = cache_bytes.is_none_or(|cache| bytes <= cache);
    // Other tenants may hold much of a shared cache.
    let may_miss = !may_be_cached || bytes / threads >= MIN_PIECE_WORDS as u64 * 4;
    let mut widest_set = None;
    let mut choices = Vec::new();
    for (id, (set_name, kernel)) in all_memory_kernels().enumerate() {
        if kernel.op != wanted {
            continue;
        }
        // The widest instruction set comes first.
        if widest_set.is_none() {
            widest_set = Some(set_name);
        }
        let is_widest = widest_set == Some(set_name);
        let is_worth_trying = if kernel.is_plain() {
            // Some cores read as fast from one stream as from several.
            may_be_cached || (wanted == MemoryOp::Read && is_widest)
        } else {
            may_miss && is_widest
        };
        if is_worth_trying {
            choices.push(MemoryChoice { id, set_name, kernel });
        }
    }
    choices
}

fn arithmetic_kernels(kernel: Kernel) -> Vec<(&'static str, &'static ArithmeticKernel)> {
    let sets = kernels::fastest().into_iter();
    sets.filter_map(|set| Some((set.name, set.arithmetic_for(kernel)?))).collect()
}

struct MemoryWalk<'a> {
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

impl MemoryWalk<'_> {
    /// Returns a piece's part of an input, or nothing if the kernel has no such input.
    fn input(&self, index: usize, piece: &Piece<'_>) -> &[u32] {
        match self.inputs.get(index) {
            Some(all) => &all[piece.start..][..piece.len],
            None => &[],
        }
    }

    fn run(&self, piece: &Piece<'_>, passes: u64) -> u32 {
        let seed = self.seed.wrapping_add(piece.start as u32);
        self.kernel.run(Span {
            first: self.input(0, piece),
            second: self.input(1, piece),
            output: &mut lock(&piece.output),
            seed,
            passes,
        })
    }

    /// Divides the buffers into each thread's pieces. `output` is empty for a read.
    fn divide<'a>(&self, mut output: &'a mut [u32], threads: usize) -> Vec<Vec<Piece<'a>>> {
        let share = team::share_words(self.words, threads);
        // A share that may fit a private cache stays whole, and so with its thread.
        let max_len =
            team::share_words(share, (share / MIN_PIECE_WORDS).clamp(1, PIECES_PER_SHARE));
        let mut shares = Vec::new();
        for thread in 0..threads {
            let end = self.words.min((thread + 1) * share);
            let mut pieces = Vec::new();
            for start in (thread * share..end).step_by(max_len) {
                let len = max_len.min(end - start);
                let piece_output = output.split_off_mut(..len).unwrap_or_default();
                pieces.push(Piece { start, len, output: Mutex::new(piece_output) });
            }
            shares.push(pieces);
        }
        shares
    }
}

/// Takes the next number from a counter, unless the counter has reached `limit`.
#[inline]
fn take_next(counter: &AtomicUsize, limit: usize) -> Option<usize> {
    counter.fetch_update(Relaxed, Relaxed, |taken| (taken < limit).then_some(taken + 1)).ok()
}

impl Processor {
    fn walk(&self, walk: &MemoryWalk<'_>, output: &mut [u32]) -> Result<Timing> {
        let threads = self.team.len();
        // A kernel either stores into the output, or leaves each thread's checksum there.
        let mut sums: &mut [u32] = &mut [];
        let mut stored: &mut [u32] = &mut [];
        if walk.kernel.op.stores() {
            stored = &mut output[..walk.words];
        } else {
            sums = &mut output[..threads];
        }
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
                        while let Some(index) = take_next(&taken[owner], pass * pieces.len()) {
                            sum = sum.wrapping_add(walk.run(&pieces[index % pieces.len()], 1));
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
        let taken = AtomicU64::new(threads as u64);
        let total = threads as u64 * repeats;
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
    use crate::device::{Api, Backend, Block, ChaseLinks, Driver, MemoryKind, Route};
    use crate::units::MIB;

    fn block(driver: &dyn Driver) -> Box<dyn Block> {
        driver.memory().alloc(MemoryKind::Device, 4096).unwrap()
    }

    fn offered(op: MemoryOp, threads: u64) -> Vec<usize> {
        let choices = memory_kernels(op, 256 * MIB, threads, Some(36 * MIB));
        assert!(choices.iter().any(|choice| !choice.kernel.is_plain()), "{threads}");
        choices.iter().map(|choice| choice.id).collect()
    }

    #[test]
    fn a_chase_runs_only_on_links_that_stay_inside_their_buffer() {
        let driver = crate::backend::cpu::Cpu.open(&Route::new(Api::CPU, 0)).unwrap();
        let compute = driver.compute().unwrap();
        let variant = compute.variants(Kernel::Chase, 4096).unwrap().remove(0);

        assert!(
            ChaseLinks::new(block(&*driver), block(&*driver), |_, words| words.fill(1024)).is_err()
        );

        let mut links =
            ChaseLinks::new(block(&*driver), block(&*driver), |_, words| words.fill(1023)).unwrap();
        assert!(links.set_position(1024).is_err());
        links.with_job(3, |job| compute.run(job, &variant, 1)).unwrap();
        let unproven =
            links.with_job(3, |job| compute.run(Job { closed_links: None, ..job }, &variant, 1));
        assert!(unproven.is_err());
    }

    #[test]
    fn beyond_the_cache_any_number_of_threads_gets_the_same_kernels() {
        for op in MemoryOp::ALL {
            assert_eq!(offered(op, 1), offered(op, 96));
        }
    }

    #[test]
    fn a_private_cache_gets_only_plain_kernels() {
        let kernels = memory_kernels(MemoryOp::Copy, MIB, 2, Some(36 * MIB));
        assert!(!kernels.is_empty() && kernels.iter().all(|choice| choice.kernel.is_plain()));
    }
}
