//! The closed set of kernels, and the answers that every implementation must give.

use super::number::Number;
use super::pattern::{Formula, sum};

/// The bytes that a memory kernel walks are a multiple of this size.
pub(crate) const GRANULE_BYTES: u64 = 64;

/// The number of steps of an arithmetic kernel is a multiple of this, so that its loop may be
/// unrolled.
pub(crate) const STEP_GRANULE: u32 = 16;

/// The size of a quad: the four words that a lane moves in one access.
pub(crate) const QUAD_BYTES: u64 = 16;

/// The size of the buffer for a reread of [`CacheLevel::Shared`]. Every API lets a group have this
/// much shared memory.
pub(crate) const SHARED_BYTES: u64 = 16 << 10;

/// The `c` of [`Kernel::Squares`]. It keeps `x` within ±1.9, and makes any error grow. Kernel
/// sources repeat it.
pub(crate) const SQUARE_ADDEND: f32 = -1.9;

impl Number {
    /// Returns the `m` and `a` of `x = x * m + a`. They reach kernels as arguments, so that no
    /// compiler can fold the chain. Floats count upwards by one, which is exact.
    pub fn coefficients(self) -> (u32, u32) {
        if self.is_integer() { (1_664_525, 1_013_904_223) } else { (1, 1) }
    }

    /// Returns the maximum number of steps in one launch. Short floats count exactly only so far,
    /// and some software drivers end any loop after 65,535 rounds.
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
    /// The kernel leaves one word per lane in the output. Their wrapping sum is that of the input.
    Read,
    /// The kernel sets `output[i] = written_word(i, argument)`.
    Write,
    /// The kernel sets `output[i] = first[i]`.
    Copy,
    /// The kernel sets `output[i] = first[i] + TRIAD_SCALE * second[i]`, as `f32`.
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

    /// Returns whether the kernel fills a buffer as large as its inputs. If not, it leaves the
    /// lanes' sums.
    pub fn stores(self) -> bool {
        match self {
            MemoryOp::Read => false,
            MemoryOp::Write | MemoryOp::Copy | MemoryOp::Triad => true,
        }
    }
}

/// The cache that should serve the loads of a reread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CacheLevel {
    First,
    /// The caches beyond the first level, where the API can bypass that level.
    Outer,
    /// Each group copies the buffer to its shared memory, and reads the copy.
    Shared,
}

/// A computation that a backend runs. Its buffers are arrays of 32-bit words: the inputs `first`
/// and `second`, and `output`.
///
/// Match it without a wildcard, so that a new kernel fails to compile wherever it is not handled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kernel {
    Memory(MemoryOp),
    /// One thread does `output[0] = first[output[0]]`, `argument` times.
    Chase,
    /// Each lane runs `chains` chains of `argument` multiply-adds: see [`arithmetic_answer`].
    Arithmetic(Number),
    /// Each lane runs `chains` chains of `argument` steps of `x = x * x + c` in `f32`, whose bits
    /// look random: see [`squares_answers`].
    Squares,
    /// Matrix units add up A × B `argument` times, and leave copies of the sum row by row: as
    /// `f32`, or `i32` for integers. `first` is A and `second` is B transposed: see [`Product`].
    Tensor(Number),
    /// Each lane loads `chains` quads `argument` times, and leaves their sum. Together the lanes
    /// read `first` from its start to its end, again and again.
    Reread(CacheLevel),
    /// The kernel stores the pattern that has this formula and the seed `argument`.
    Fill(Formula),
    /// The kernel compares `first` with the pattern that has this formula and the seed `argument`.
    /// Each thread writes four words of output: the quads that it saw, its wrong words, its first
    /// wrong quad, and its wrong bits.
    Check(Formula),
}

impl Kernel {
    /// Returns the kernel's two further arguments: [`Number::coefficients`], a formula with its
    /// tolerance, or zeros.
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

    /// Returns whether the kernel fills a buffer of the job's size. If not, it leaves its lanes'
    /// words.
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
    /// The number of output words, for a kernel that does not fill a buffer.
    pub lanes: u64,
    /// The number of independent chains in each lane of `Arithmetic`, or of a lane's loads in one
    /// step of `Reread`.
    pub chains: u32,
    /// The sides of a `Tensor` kernel's matrices. They are the same for all its variants on one
    /// device.
    pub product: Product,
    /// The reason why this variant cannot reach the device's top speed.
    pub caveat: Option<&'static str>,
    /// The backend's own number for this variant.
    pub id: usize,
}

impl Variant {
    /// Returns the length of one answer. A looping kernel's output is that answer, repeated.
    pub fn words_in_a_copy(&self) -> usize {
        (self.product.rows * self.product.columns).max(64).min(self.lanes) as usize
    }
}

/// Returns the word that `Arithmetic` leaves for `lane`. Chain `c` starts at `lane % 64 + c`, and
/// the answer is the wrapping sum of the chains, each converted to an integer.
pub(crate) fn arithmetic_answer(number: Number, lane: u64, chains: u32, steps: u32) -> u32 {
    // Squaring the affine step applies it `steps` times in logarithmic time.
    let (mut multiplier, mut addend) = number.coefficients();
    let mut scale = 1u32;
    let mut offset = 0u32;
    let mut left = steps;
    while left > 0 {
        if left & 1 == 1 {
            scale = scale.wrapping_mul(multiplier);
            offset = offset.wrapping_mul(multiplier).wrapping_add(addend);
        }
        addend = addend.wrapping_mul(multiplier).wrapping_add(addend);
        multiplier = multiplier.wrapping_mul(multiplier);
        left >>= 1;
    }
    let mut total = 0u32;
    for chain in 0..chains {
        let start = (lane % 64) as u32 + chain;
        let end = start.wrapping_mul(scale).wrapping_add(offset);
        total = total.wrapping_add(end);
    }
    total
}

/// Returns the words that `Squares` leaves for the first 64 lanes. Further lanes repeat them.
///
/// Chain `c` starts at `(lane + c) / 128`, and the answer is the wrapping sum of the chains' bits.
/// A device may fuse the multiply-add or not.
pub(crate) fn squares_answers(chains: u32, steps: u32, is_fused: bool) -> Vec<u32> {
    let ends: Vec<u32> =
        (0..63 + chains).map(|start| end_of_squares(start, steps, is_fused)).collect();
    ends.windows(chains as usize).map(sum).collect()
}

/// Returns the bits of the last value of one chain of `Squares`.
fn end_of_squares(start: u32, steps: u32, is_fused: bool) -> u32 {
    let mut x = start as f32 / 128.0;
    let mut done = 0;
    // Every chain soon runs in a cycle. It shows when an earlier, marked value comes back.
    let mut mark = x;
    let mut marked_at = 0;
    while done < steps {
        x = if is_fused { x.mul_add(x, SQUARE_ADDEND) } else { x * x + SQUARE_ADDEND };
        done += 1;
        if x == mark {
            // Whole laps of the cycle change nothing, so they are skipped.
            let lap_steps = done - marked_at;
            done = steps - (steps - done) % lap_steps;
        } else if done.is_power_of_two() {
            mark = x;
            marked_at = done;
        }
    }
    x.to_bits()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn square_by_hand(start: u32, steps: u32) -> u32 {
        let mut x = start as f32 / 128.0;
        for _ in 0..steps {
            x = x * x + SQUARE_ADDEND;
        }
        x.to_bits()
    }

    #[test]
    fn skipping_laps_of_squares_changes_no_answer() {
        for steps in [16, 4096, 100_000] {
            let ends: Vec<u32> = (0..65).map(|start| square_by_hand(start, steps)).collect();
            let by_hand: Vec<u32> =
                (0..64).map(|lane| sum(&[ends[lane], ends[lane + 1]])).collect();
            assert_eq!(squares_answers(2, steps, false), by_hand);
        }
    }

    #[test]
    fn the_arithmetic_answer_equals_stepping_by_hand() {
        let (multiplier, addend) = Number::I32.coefficients();
        let mut by_hand = 0u32;
        for chain in 0..3 {
            let mut x: u32 = 6 + chain;
            for _ in 0..1000 {
                x = x.wrapping_mul(multiplier).wrapping_add(addend);
            }
            by_hand = by_hand.wrapping_add(x);
        }
        assert_eq!(arithmetic_answer(Number::I32, 70, 3, 1000), by_hand);
        assert_eq!(arithmetic_answer(Number::F32, 1, 2, 100), 101 + 102);
    }
}
