//! The closed set of kernels, and the answers that every implementation must give.

use super::number::Number;
use super::pattern::{Formula, sum};

/// Memory kernels walk a whole number of these.
pub(crate) const GRANULE_BYTES: u64 = 64;

/// The steps of an arithmetic kernel are a multiple of this, so that it may unroll.
pub(crate) const STEP_GRANULE: u32 = 16;

/// What a lane moves in one access.
pub(crate) const QUAD_BYTES: u64 = 16;

/// The buffer of a reread of [`CacheLevel::Shared`]. Every API lets a group have this much.
pub(crate) const SHARED_BYTES: u64 = 16 << 10;

/// The `c` of [`Kernel::Squares`]. It keeps `x` within ±1.9, and makes any error grow. Kernel
/// sources repeat it.
pub(crate) const SQUARE_ADDEND: f32 = -1.9;

impl Number {
    /// The `m` and `a` of `x = x * m + a`. They reach kernels as arguments, so that no
    /// compiler can fold the chain. Floats count upwards by one, which is exact.
    pub fn coefficients(self) -> (u32, u32) {
        if self.is_integer() { (1_664_525, 1_013_904_223) } else { (1, 1) }
    }

    /// The most steps in one launch: short floats count exactly only so far, and some software
    /// drivers end any loop after 65,535 rounds.
    pub fn max_steps(self) -> u32 {
        match self {
            Number::F8 => STEP_GRANULE,
            Number::Bf16 => 128,
            Number::F16 | Number::Tf32 => 1920,
            Number::F64 | Number::F32 | Number::I32 | Number::I8 => 1 << 16,
        }
    }
}

/// The kernels that walk whole buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum MemoryOp {
    /// Leaves one word per lane in the output. Their wrapping sum is that of the input.
    Read,
    /// `output[i] = written_word(i, argument)`.
    Write,
    /// `output[i] = first[i]`.
    Copy,
    /// `output[i] = first[i] + TRIAD_SCALE * second[i]`, as `f32`.
    Triad,
}

impl MemoryOp {
    pub const ALL: [MemoryOp; 4] = [Self::Read, Self::Write, Self::Copy, Self::Triad];

    pub fn name(self) -> &'static str {
        match self {
            MemoryOp::Read => "read",
            MemoryOp::Write => "write",
            MemoryOp::Copy => "copy",
            MemoryOp::Triad => "triad",
        }
    }

    pub fn inputs(self) -> usize {
        match self {
            MemoryOp::Write => 0,
            MemoryOp::Read | MemoryOp::Copy => 1,
            MemoryOp::Triad => 2,
        }
    }

    /// Whether it fills a buffer as large as its inputs. If not, it leaves the lanes' sums.
    pub fn stores(self) -> bool {
        match self {
            MemoryOp::Read => false,
            MemoryOp::Write | MemoryOp::Copy | MemoryOp::Triad => true,
        }
    }
}

/// Where a reread's loads should be served.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CacheLevel {
    First,
    /// Beyond the first, where the API can pass that by.
    Outer,
    /// Each group copies the buffer to its shared memory, and reads the copy.
    Shared,
}

/// All buffers are arrays of 32-bit words. Match it without a wildcard, so that a new kernel
/// fails to compile wherever it is not handled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kernel {
    Memory(MemoryOp),
    /// One thread does `output[0] = first[output[0]]`, `argument` times.
    Chase,
    /// Each lane runs `chains` chains of `argument` multiply-adds: see [`arithmetic_answer`].
    Arithmetic(Number),
    /// As `Arithmetic` in `f32`, with `x = x * x + c`, whose bits look random: see [`squares_answers`].
    Squares,
    /// Matrix units add up A × B `argument` times, and leave copies of the sum row by row: as
    /// `f32`, or `i32` for integers. `first` is A and `second` is B transposed: see [`Product`].
    Tensor(Number),
    /// Each lane loads `chains` quads `argument` times, and leaves their sum. Between them the
    /// lanes read `first` from its start, round and round.
    Reread(CacheLevel),
    /// Stores the pattern whose seed is `argument`.
    Fill(Formula),
    /// Compares `first` with that pattern. Each four words of output tell of one thread: the quads
    /// that it saw, its wrong words, its first wrong quad, and its wrong bits.
    Check(Formula),
}

impl Kernel {
    /// Its two further arguments: [`Number::coefficients`], a formula with its tolerance, or zeros.
    pub fn coefficients(self) -> (u32, u32) {
        match self {
            Kernel::Arithmetic(number) => number.coefficients(),
            Kernel::Fill(formula) | Kernel::Check(formula) => (formula as u32, formula.tolerance()),
            Kernel::Memory(_)
            | Kernel::Chase
            | Kernel::Squares
            | Kernel::Tensor(_)
            | Kernel::Reread(_) => (0, 0),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Kernel::Memory(op) => op.name(),
            Kernel::Chase => "chase",
            Kernel::Squares => "squares",
            Kernel::Arithmetic(number) | Kernel::Tensor(number) => number.name(),
            Kernel::Reread(_) => "reread",
            Kernel::Fill(_) => "fill",
            Kernel::Check(_) => "check",
        }
    }

    /// Whether it fills a buffer of the job's size. If not, it leaves its lanes' words.
    pub fn stores(self) -> bool {
        match self {
            Kernel::Memory(op) => op.stores(),
            Kernel::Fill(_) => true,
            Kernel::Chase
            | Kernel::Arithmetic(_)
            | Kernel::Squares
            | Kernel::Tensor(_)
            | Kernel::Reread(_)
            | Kernel::Check(_) => false,
        }
    }
}

/// The sides of a tensor kernel's matrices: A is `rows` × `depth`, and B `depth` × `columns`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Product {
    pub rows: u64,
    pub columns: u64,
    pub depth: u64,
}

/// One way of running a kernel.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Variant {
    pub name: String,
    /// The words of output of a kernel that does not fill a buffer.
    pub lanes: u64,
    /// The independent chains in each lane of `Arithmetic`, or its loads in a step of `Reread`.
    pub chains: u32,
    /// For `Tensor`. All its variants on one device have the same.
    pub product: Product,
    /// Why it cannot reach this device's ceiling.
    pub caveat: Option<&'static str>,
    /// The backend's own number for this variant.
    pub id: usize,
}

impl Variant {
    /// A looping kernel's output is one answer of this length, again and again.
    pub fn words_in_a_copy(&self) -> usize {
        (self.product.rows * self.product.columns).max(64).min(self.lanes) as usize
    }
}

/// What `Arithmetic` leaves for `lane`. Chain `c` starts at `lane % 64 + c`, and the answer is
/// the wrapping sum of the chains, each converted to an integer.
pub(crate) fn arithmetic_answer(number: Number, lane: u64, chains: u32, steps: u32) -> u32 {
    // Squaring the affine step applies it `steps` times in logarithmic time.
    let (mut multiplier, mut addend) = number.coefficients();
    let (mut scale, mut offset, mut left) = (1u32, 0u32, steps);
    while left > 0 {
        if left & 1 == 1 {
            scale = scale.wrapping_mul(multiplier);
            offset = offset.wrapping_mul(multiplier).wrapping_add(addend);
        }
        addend = addend.wrapping_mul(multiplier).wrapping_add(addend);
        multiplier = multiplier.wrapping_mul(multiplier);
        left >>= 1;
    }
    let starts = (0..chains).map(|chain| (lane % 64) as u32 + chain);
    starts.fold(0, |sum, start| sum.wrapping_add(start.wrapping_mul(scale).wrapping_add(offset)))
}

/// What `Squares` leaves for each of 64 lanes; further lanes repeat them. Chain `c` starts at
/// `(lane + c) / 128`, and the answer is the wrapping sum of the chains' bits. A device may fuse the
/// multiply-add or not.
pub(crate) fn squares_answers(chains: u32, steps: u32, is_fused: bool) -> Vec<u32> {
    let step = |x: f32| if is_fused { x.mul_add(x, SQUARE_ADDEND) } else { x * x + SQUARE_ADDEND };
    let end_of = |start: u32| {
        let mut x = start as f32 / 128.0;
        let (mut mark, mut marked_at, mut done) = (x, 0, 0);
        while done < steps {
            (x, done) = (step(x), done + 1);
            // Every chain soon runs in a cycle, whose whole laps need no computing.
            if x == mark {
                done = steps - (steps - done) % (done - marked_at);
            } else if done.is_power_of_two() {
                (mark, marked_at) = (x, done);
            }
        }
        x.to_bits()
    };
    let ends: Vec<u32> = (0..63 + chains).map(end_of).collect();
    ends.windows(chains as usize).map(sum).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skipping_laps_of_squares_changes_no_answer() {
        for steps in [16, 4096, 100_000] {
            let end = |start: u32| {
                (0..steps).fold(start as f32 / 128.0, |x, _| x * x + SQUARE_ADDEND).to_bits()
            };
            let by_hand: Vec<u32> = (0..64).map(|lane| sum(&[end(lane), end(lane + 1)])).collect();
            assert_eq!(squares_answers(2, steps, false), by_hand);
        }
    }

    #[test]
    fn the_arithmetic_answer_equals_stepping_by_hand() {
        let (multiplier, addend) = Number::I32.coefficients();
        let step = |x: u32, _| x.wrapping_mul(multiplier).wrapping_add(addend);
        let by_hand =
            (0..3).map(|chain| (0..1000).fold(6 + chain, step)).fold(0, u32::wrapping_add);
        assert_eq!(arithmetic_answer(Number::I32, 70, 3, 1000), by_hand);
        assert_eq!(arithmetic_answer(Number::F32, 1, 2, 100), 101 + 102);
    }
}
