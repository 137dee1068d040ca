//! The kernels that stream through memory: read, write, copy and triad.
//!
//! A core reaches memory's limit only with enough misses in flight, and what gets it there differs:
//! several distant streams, each with its own hardware prefetcher; long bursts, which make a stride
//! prefetcher look further ahead; or prefetch instructions. The tuner picks among these shapes.

use std::hint::black_box;

use crate::device::kernel::MemoryOp;
use crate::device::pattern::{TRIAD_SCALE, WRITE_MULTIPLIER};

const LINE_WORDS: usize = 16;

const PAGE_WORDS: usize = 1024;

pub(super) const READ: u8 = 0;
pub(super) const WRITE: u8 = 1;
pub(super) const COPY: u8 = 2;
pub(super) const TRIAD: u8 = 3;

/// A register of 32-bit words. Every method needs the instruction set to be present, and
/// pointers to be valid and aligned for the whole register.
pub(super) trait Vector: Copy {
    const WORDS: usize;
    /// Whether `stream` and `prefetch` do what they say, so that variants are named truly.
    const CAN_STREAM: bool = true;
    unsafe fn splat(word: u32) -> Self;
    unsafe fn load(from: *const u32) -> Self;
    unsafe fn store(self, to: *mut u32);
    /// Stores past the caches, and so need not read the line first.
    unsafe fn stream(self, to: *mut u32);
    unsafe fn add(self, other: Self) -> Self;
    /// Returns `x ^ (x >> 15)` for each word `x`.
    unsafe fn scramble(self) -> Self;
    /// Returns `self + scale * other`, computed as `f32`.
    unsafe fn add_scaled(self, other: Self, scale: Self) -> Self;
    /// Takes any address, and asks for its line in L1 or L2. Level 0 is L1 for a single use.
    unsafe fn prefetch<const LEVEL: u8>(at: *const u32);
    /// Orders earlier [`stream`](Self::stream) stores before whatever follows.
    unsafe fn fence();
}

/// The buffers that one call walks, `passes` times. Buffers that the kernel does not use are empty.
pub(crate) struct Span<'a> {
    pub first: &'a [u32],
    pub second: &'a [u32],
    pub output: &'a mut [u32],
    /// `Write`'s seed plus the index of the first word.
    pub seed: u32,
    pub passes: u64,
}

pub(crate) struct MemoryKernel {
    pub op: MemoryOp,
    pub(super) streams: usize,
    /// The cache lines taken from a stream in one turn.
    pub(super) burst: usize,
    pub(super) non_temporal: bool,
    /// The level of cache that it prefetches into, if it does.
    pub(super) prefetch_level: Option<u8>,
    pub(super) entry: unsafe fn(Span<'_>) -> u32,
}

impl MemoryKernel {
    /// Returns whether this is one stream through the caches, which suits data that is in them.
    pub fn is_plain(&self) -> bool {
        self.streams == 1 && !self.non_temporal
    }

    pub fn describe(&self) -> String {
        let streams = if self.streams == 1 { "stream" } else { "streams" };
        let stores = if self.non_temporal { ", non-temporal" } else { "" };
        let prefetch = match self.prefetch_level {
            None => "",
            Some(0) => ", prefetch for one use",
            Some(1) => ", prefetch to L1",
            Some(_) => ", prefetch",
        };
        format!("{} {streams} x{}{stores}{prefetch}", self.streams, self.burst)
    }

    /// Returns `Read`'s checksum. Panics unless the buffers are equal runs of whole cache lines.
    pub fn run(&self, span: Span<'_>) -> u32 {
        let used: &[&[u32]] = match self.op {
            MemoryOp::Read => &[span.first],
            MemoryOp::Write => &[span.output],
            MemoryOp::Copy => &[span.first, span.output],
            MemoryOp::Triad => &[span.first, span.second, span.output],
        };
        let words = span.first.len().max(span.output.len());
        assert!(words.is_multiple_of(LINE_WORDS));
        assert!(used.iter().all(|b| b.len() == words && b.as_ptr().addr().is_multiple_of(64)));
        // SAFETY: the buffers were just checked, and only present instruction sets are handed out.
        unsafe { (self.entry)(span) }
    }
}

#[derive(Clone, Copy)]
struct Cursor<V> {
    first: *const u32,
    second: *const u32,
    output: *mut u32,
    /// `Write`'s next words, before scrambling.
    ramp: V,
    scale: V,
}

#[repr(align(64))]
struct CacheLine([u32; LINE_WORDS]);

impl<V: Vector> Cursor<V> {
    #[inline(always)]
    unsafe fn moved(self, words: usize) -> Self {
        Self {
            first: self.first.wrapping_add(words),
            second: self.second.wrapping_add(words),
            output: self.output.wrapping_add(words),
            // SAFETY: the caller vouches for the instruction set.
            ramp: unsafe { self.ramp.add(V::splat((words as u32).wrapping_mul(WRITE_MULTIPLIER))) },
            scale: self.scale,
        }
    }

    /// Asks for the inputs' lines at the cursor, which may lie beyond the buffers.
    #[inline(always)]
    unsafe fn prefetch<const OP: u8, const LEVEL: u8>(self) {
        // SAFETY: the caller vouches for the instruction set.
        unsafe {
            V::prefetch::<LEVEL>(self.first);
            if OP == TRIAD {
                V::prefetch::<LEVEL>(self.second);
            }
        }
    }

    /// Handles the cache line at the cursor. A whole line at once lets non-temporal stores combine.
    #[inline(always)]
    unsafe fn line<const OP: u8, const NT: bool>(self, sum: &mut V) {
        // SAFETY: the caller keeps the line inside each buffer that `OP` uses.
        unsafe {
            for index in 0..LINE_WORDS / V::WORDS {
                let at = self.moved(index * V::WORDS);
                let value = match OP {
                    WRITE => at.ramp.scramble(),
                    TRIAD => V::load(at.first).add_scaled(V::load(at.second), at.scale),
                    _ => V::load(at.first),
                };
                match OP {
                    READ => *sum = sum.add(value),
                    _ if NT => value.stream(at.output),
                    _ => value.store(at.output),
                }
            }
        }
    }
}

/// Returns the number of words in each stream: whole bursts, and as many as fit, since a hardware
/// prefetcher takes a while to get up to speed. If there are several streams, each ends just short
/// of a page, to fall into different cache sets.
fn stream_words(words: usize, streams: usize, burst: usize) -> usize {
    let burst_words = burst * LINE_WORDS;
    if streams == 1 {
        return words / burst_words * burst_words;
    }
    (words / streams / PAGE_WORDS * PAGE_WORDS).saturating_sub(burst_words.max(4 * LINE_WORDS))
}

/// Runs one shape of kernel. The buffers must pass the checks in [`MemoryKernel::run`], and the
/// instruction set must be present.
#[inline(always)]
pub(super) unsafe fn walk<
    V: Vector,
    const OP: u8,
    const STREAMS: usize,
    const BURST: usize,
    const NT: bool,
    const AHEAD: usize,
    const LEVEL: u8,
>(
    span: Span<'_>,
) -> u32 {
    const { assert!(PAGE_WORDS.is_multiple_of(BURST * LINE_WORDS)) };
    const SUMS: usize = 8;
    let words = span.first.len().max(span.output.len());
    let gap = stream_words(words, STREAMS, BURST);
    let mut line = CacheLine(std::array::from_fn(|lane| {
        span.seed.wrapping_add(lane as u32).wrapping_mul(WRITE_MULTIPLIER)
    }));
    // SAFETY: the caller vouches for the instruction set and the buffers, and every line that is
    // handled lies below `words`.
    unsafe {
        let start = Cursor {
            first: span.first.as_ptr(),
            second: span.second.as_ptr(),
            output: span.output.as_mut_ptr(),
            ramp: V::load(line.0.as_ptr()),
            scale: V::splat(TRIAD_SCALE.to_bits()),
        };
        let mut total = V::splat(0);
        for _ in 0..span.passes {
            // Hidden from the optimiser, which would otherwise make one pass of them all.
            let mut at =
                Cursor { first: black_box(start.first), output: black_box(start.output), ..start };
            let mut sums = [V::splat(0); SUMS];
            for _ in 0..gap / (BURST * LINE_WORDS) {
                for stream in 0..STREAMS {
                    for index in 0..BURST {
                        let here = at.moved(stream * gap + index * LINE_WORDS);
                        if AHEAD > 0 {
                            here.moved(AHEAD * LINE_WORDS).prefetch::<OP, LEVEL>();
                        }
                        here.line::<OP, NT>(&mut sums[(stream * BURST + index) % SUMS]);
                    }
                }
                at = at.moved(BURST * LINE_WORDS);
            }
            at = at.moved((STREAMS - 1) * gap);
            for index in 0..(words - STREAMS * gap) / LINE_WORDS {
                at.moved(index * LINE_WORDS).line::<OP, NT>(&mut sums[0]);
            }
            if NT {
                V::fence();
            }
            total = sums[0];
            for sum in &sums[1..] {
                total = total.add(*sum);
            }
            total = black_box(total);
        }
        total.store(line.0.as_mut_ptr());
    }
    line.0[..V::WORDS].iter().fold(0, |sum, word| sum.wrapping_add(*word))
}

/// Lists every shape of every memory kernel for one vector type, the likeliest winners first.
macro_rules! memory_kernels {
    ($vector:ty $(, $features:literal)?) => {{
        use $crate::device::kernel::MemoryOp;
        use super::memory::{COPY, MemoryKernel, READ, Span, TRIAD, WRITE, walk};

        $(#[target_feature(enable = $features)])?
        unsafe fn entry<
            const OP: u8, const STREAMS: usize, const BURST: usize, const NT: bool, const AHEAD: usize,
            const LEVEL: u8,
        >(span: Span<'_>) -> u32 {
            // SAFETY: `MemoryKernel::run` is the only caller, and has checked the buffers.
            unsafe { walk::<$vector, OP, STREAMS, BURST, NT, AHEAD, LEVEL>(span) }
        }

        const fn shape<
            const OP: u8, const STREAMS: usize, const BURST: usize, const NT: bool, const AHEAD: usize,
            const LEVEL: u8,
        >() -> MemoryKernel {
            MemoryKernel {
                op: MemoryOp::ALL[OP as usize],
                streams: STREAMS,
                burst: BURST,
                non_temporal: NT && <$vector>::CAN_STREAM,
                prefetch_level: if AHEAD > 0 && <$vector>::CAN_STREAM { Some(LEVEL) } else { None },
                entry: entry::<OP, STREAMS, BURST, NT, AHEAD, LEVEL>,
            }
        }

        // After the operation come the streams, the lines in a burst, whether stores are
        // non-temporal, the lines to prefetch ahead, and the cache to prefetch into.
        &[
            shape::<READ, 2, 8, false, 0, 2>(),
            shape::<READ, 4, 1, false, 0, 2>(),
            shape::<READ, 16, 1, false, 0, 2>(),
            shape::<READ, 8, 1, false, 0, 2>(),
            shape::<READ, 8, 1, false, 16, 2>(),
            shape::<READ, 16, 1, false, 16, 2>(),
            shape::<READ, 1, 8, false, 0, 2>(),
            shape::<WRITE, 1, 8, true, 0, 2>(),
            shape::<WRITE, 2, 4, true, 0, 2>(),
            shape::<WRITE, 4, 1, true, 0, 2>(),
            shape::<WRITE, 8, 1, false, 0, 2>(),
            shape::<WRITE, 1, 8, false, 0, 2>(),
            shape::<COPY, 2, 2, true, 32, 1>(),
            shape::<COPY, 2, 8, true, 8, 1>(),
            shape::<COPY, 8, 2, true, 8, 1>(),
            shape::<COPY, 2, 1, true, 4, 2>(),
            shape::<COPY, 4, 1, true, 0, 2>(),
            shape::<COPY, 8, 1, true, 16, 2>(),
            shape::<COPY, 16, 1, true, 0, 2>(),
            shape::<COPY, 1, 8, true, 16, 2>(),
            shape::<COPY, 2, 1, false, 0, 2>(),
            shape::<COPY, 1, 8, false, 0, 2>(),
            shape::<TRIAD, 1, 4, true, 4, 2>(),
            shape::<TRIAD, 4, 8, true, 8, 0>(),
            shape::<TRIAD, 2, 8, true, 8, 1>(),
            shape::<TRIAD, 1, 4, true, 32, 1>(),
            shape::<TRIAD, 2, 2, true, 32, 1>(),
            shape::<TRIAD, 1, 2, true, 0, 2>(),
            shape::<TRIAD, 2, 1, true, 0, 2>(),
            shape::<TRIAD, 8, 1, true, 16, 2>(),
            shape::<TRIAD, 4, 1, true, 0, 2>(),
            shape::<TRIAD, 2, 1, false, 0, 2>(),
            shape::<TRIAD, 1, 8, false, 0, 2>(),
        ]
    }};
}
