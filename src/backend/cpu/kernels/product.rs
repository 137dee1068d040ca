//! Products of two small matrices that stay in L1, by dot-product or matrix instructions.

use std::hint::black_box;

use crate::device::number::Number;

/// A has `ROWS` rows, and B transposed has `COLUMNS`. Every kernel's block of sums divides them.
pub(crate) const ROWS: usize = 96;
pub(crate) const COLUMNS: usize = 32;

/// A row of either matrix is one cache line, which is what an AMX tile takes.
pub(crate) const ROW_WORDS: usize = 16;

/// Flipping these bits adds 128 to each signed byte of a word, and makes it unsigned.
const SIGN_BITS: u32 = 0x8080_8080;

/// A matrix as an instruction wants it: the first slice of every row, then the second, and so on.
#[repr(C, align(64))]
pub(super) struct Packed<const HEIGHT: usize>([[u32; ROW_WORDS]; HEIGHT]);

impl<const HEIGHT: usize> Packed<HEIGHT> {
    fn new(rows: &[u32], slice_words: usize, flipped_bits: u32) -> Self {
        let mut packed = Self([[0; ROW_WORDS]; HEIGHT]);
        for (index, word) in rows.iter().enumerate() {
            let row = index / ROW_WORDS;
            let slice = index % ROW_WORDS / slice_words;
            let place = (slice * HEIGHT + row) * slice_words + index % slice_words;
            packed.0.as_flattened_mut()[place] = word ^ flipped_bits;
        }
        packed
    }

    pub fn as_ptr(&self) -> *const u32 {
        self.0.as_ptr().cast()
    }
}

pub(super) type ProductSums = [u32; ROWS * COLUMNS];

pub(crate) struct ProductKernel {
    pub name: &'static str,
    pub(super) number: Number,
    pub(super) is_present: fn() -> bool,
    /// Asks the system for the registers, where it must be asked.
    pub is_permitted: fn() -> bool,
    /// The words in a slice of a row, for A and for B.
    pub(super) slice_words: [usize; 2],
    /// Whether it takes A's bytes as unsigned, as most of x86's instructions do.
    pub(super) is_left_unsigned: bool,
    pub(super) entry: unsafe fn(&Packed<ROWS>, &Packed<COLUMNS>, u32, &mut ProductSums),
}

/// Both matrices, ready for a kernel that may run here.
pub(crate) struct Factors {
    kernel: &'static ProductKernel,
    left: Packed<ROWS>,
    right: Packed<COLUMNS>,
    /// The amount that making A unsigned adds to each column of one product.
    excess: [i32; COLUMNS],
}

impl ProductKernel {
    /// Lays out both matrices for this kernel. Returns `None` if a matrix is too short, or the
    /// system does not permit this kernel.
    pub fn pack(&'static self, left: &[u32], right: &[u32]) -> Option<Factors> {
        let left = left.get(..ROWS * ROW_WORDS)?;
        let right = right.get(..COLUMNS * ROW_WORDS)?;
        let mut excess = [0; COLUMNS];
        let mut flipped_bits = 0;
        if self.is_left_unsigned {
            flipped_bits = SIGN_BITS;
            for (excess, column) in excess.iter_mut().zip(right.chunks(ROW_WORDS)) {
                let bytes = column.iter().flat_map(|word| word.to_le_bytes());
                *excess = bytes.map(|byte| 128 * i32::from(byte as i8)).sum();
            }
        }
        if !(self.is_permitted)() {
            return None;
        }
        Some(Factors {
            kernel: self,
            left: Packed::new(left, self.slice_words[0], flipped_bits),
            right: Packed::new(right, self.slice_words[1], 0),
            excess,
        })
    }
}

impl Factors {
    /// Adds up the product `steps` times. Panics unless `output` holds exactly one product.
    pub fn multiply(&self, steps: u32, output: &mut [u32]) {
        let sums: &mut ProductSums = output.try_into().expect("room for one product");
        // SAFETY: only present kernels are handed out, and `pack` has the system's permission.
        unsafe { (self.kernel.entry)(&self.left, &self.right, steps, sums) };
        if !self.kernel.is_left_unsigned {
            return;
        }
        for row in sums.chunks_mut(COLUMNS) {
            for (sum, excess) in row.iter_mut().zip(self.excess) {
                *sum = sum.wrapping_sub(steps.wrapping_mul(excess as u32));
            }
        }
    }
}

/// An instruction that adds to a tile of sums in one vector register. Every method needs the
/// instruction set to be present, and pointers to be valid for a slice of each of the tile's rows.
pub(super) trait TileInstruction {
    type Register: Copy;
    /// The rows and columns of the tile, which lies in the register row by row.
    const TILE: (usize, usize);
    const SLICE_WORDS: usize;
    unsafe fn load_left(from: *const u32) -> Self::Register;
    unsafe fn multiply(
        sums: Self::Register,
        a: Self::Register,
        b: Self::Register,
    ) -> Self::Register;
}

/// Keeps `DOWN` x `ACROSS` tiles in registers, which must be enough to hide the instruction's latency.
#[inline(always)]
pub(super) unsafe fn by_blocks<I: TileInstruction, const DOWN: usize, const ACROSS: usize>(
    left: &Packed<ROWS>,
    right: &Packed<COLUMNS>,
    steps: u32,
    output: &mut ProductSums,
) {
    const {
        assert!(
            ROWS.is_multiple_of(DOWN * I::TILE.0) && COLUMNS.is_multiple_of(ACROSS * I::TILE.1)
        );
        assert!(size_of::<I::Register>() == 4 * I::TILE.0 * I::TILE.1);
    }
    let (height, width) = I::TILE;
    for top in (0..ROWS).step_by(DOWN * height) {
        for start in (0..COLUMNS).step_by(ACROSS * width) {
            // SAFETY: the caller vouches for the instruction set, and the block lies in the product.
            let sums = unsafe {
                let rows = left.as_ptr().add(top * I::SLICE_WORDS);
                block::<I, DOWN, ACROSS>(rows, right.as_ptr().add(start * I::SLICE_WORDS), steps)
            };
            for (index, tile) in sums.as_flattened().iter().enumerate() {
                // SAFETY: a register is this many plain words.
                let words = unsafe {
                    std::slice::from_raw_parts((&raw const *tile).cast::<u32>(), height * width)
                };
                for (line, words) in words.chunks(width).enumerate() {
                    let row = top + index / ACROSS * height + line;
                    let column = start + index % ACROSS * width;
                    output[row * COLUMNS + column..][..width].copy_from_slice(words);
                }
            }
        }
    }
}

/// Returns one block of sums. The pointers are to the first slices of the block's first row and
/// first column.
#[inline(always)]
unsafe fn block<I: TileInstruction, const DOWN: usize, const ACROSS: usize>(
    rows: *const u32,
    columns: *const u32,
    steps: u32,
) -> [[I::Register; ACROSS]; DOWN] {
    let (height, width) = I::TILE;
    // SAFETY: all zeros is a register, and the caller keeps the block inside both matrices.
    unsafe {
        let mut sums = [[std::mem::zeroed(); ACROSS]; DOWN];
        for _ in 0..steps {
            // Hidden from the optimiser, which would otherwise work out one step for them all.
            let rows = black_box(rows);
            let columns = black_box(columns);
            for slice in 0..ROW_WORDS / I::SLICE_WORDS {
                let mut b = [std::mem::zeroed(); ACROSS];
                for (index, b) in b.iter_mut().enumerate() {
                    let from = columns.add((slice * COLUMNS + index * width) * I::SLICE_WORDS);
                    *b = from.cast::<I::Register>().read_unaligned();
                }
                for (index, sums) in sums.iter_mut().enumerate() {
                    let a =
                        I::load_left(rows.add((slice * ROWS + index * height) * I::SLICE_WORDS));
                    for across in 0..ACROSS {
                        sums[across] = I::multiply(sums[across], a, b[across]);
                    }
                }
            }
        }
        sums
    }
}

/// Builds a kernel from one instruction: its register, tile, words in a slice, and block of tiles.
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), allow(unused_macros))]
macro_rules! product_kernel {
    (
        name: $name:literal, number: $number:expr, is_left_unsigned: $is_left_unsigned:literal,
        features: $features:literal, is_present: $is_present:expr,
        register: $register:ty, tile: $tile:expr, slice_words: $slice_words:literal,
        block: ($down:literal, $across:literal),
        load_left: |$from:ident| $load:expr,
        multiply: |$sums:ident, $a:ident, $b:ident| $multiply:expr $(,)?
    ) => {{
        use super::product::{COLUMNS, Packed, ProductSums, ROWS, TileInstruction, by_blocks};

        struct This;

        impl TileInstruction for This {
            type Register = $register;
            const TILE: (usize, usize) = $tile;
            const SLICE_WORDS: usize = $slice_words;

            #[inline(always)]
            unsafe fn load_left($from: *const u32) -> $register {
                // SAFETY: the caller vouches for the instruction set and the pointer.
                unsafe { $load }
            }

            #[inline(always)]
            unsafe fn multiply($sums: $register, $a: $register, $b: $register) -> $register {
                // SAFETY: the caller vouches for the instruction set.
                unsafe { $multiply }
            }
        }

        #[target_feature(enable = $features)]
        unsafe fn entry(
            left: &Packed<ROWS>,
            right: &Packed<COLUMNS>,
            steps: u32,
            sums: &mut ProductSums,
        ) {
            // SAFETY: `Factors::multiply` is the only caller, and vouches for the instruction set.
            unsafe { by_blocks::<This, $down, $across>(left, right, steps, sums) }
        }

        ProductKernel {
            name: $name,
            number: $number,
            is_present: || $is_present,
            is_permitted: || true,
            slice_words: [$slice_words; 2],
            is_left_unsigned: $is_left_unsigned,
            entry,
        }
    }};
}
