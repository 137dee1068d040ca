//! Intel's AMX. Its eight tiles hold 32 x 32 sums and both of their inputs, so the loop loads nothing.

use std::arch::asm;
use std::arch::x86_64::{__cpuid_count, _xgetbv};
use std::sync::LazyLock;

use super::product::{COLUMNS, Packed, ProductKernel, ProductSums, ROW_WORDS, ROWS};
use crate::device::number::Number;

/// The bits of CPUID's leaf 7, in EDX.
const HAS_BF16: u32 = 1 << 22;
const HAS_TILES: u32 = 1 << 24;
const HAS_I8: u32 = 1 << 25;

/// The numbers of the tiles' configuration and data among the states that the system saves.
const TILE_CONFIGURATION: u64 = 17;
const TILE_DATA: u64 = 18;

const TILE_ROWS: usize = 16;

/// The CPU's feature bits, or 0 if the system does not save the tiles. CPUID is slow in a virtual
/// machine, so it is asked once.
static FEATURES: LazyLock<u32> = LazyLock::new(|| {
    if !is_x86_feature_detected!("avx") || __cpuid_count(0, 0).eax < 7 {
        return 0;
    }
    // SAFETY: every CPU with AVX has XGETBV, and its system has turned that on.
    let saved = unsafe { _xgetbv(0) };
    let wanted = 1 << TILE_CONFIGURATION | 1 << TILE_DATA;
    if saved & wanted == wanted { __cpuid_count(7, 0).edx } else { 0 }
});

fn has(feature: u32) -> bool {
    *FEATURES & HAS_TILES != 0 && *FEATURES & feature != 0
}

/// Asks for the tiles. Linux gives them only to a process that asks, since they enlarge every
/// signal's frame.
#[cfg(target_os = "linux")]
fn is_permitted() -> bool {
    const REQUEST_PERMISSION: u64 = 0x1023;
    // SAFETY: the call takes no pointer.
    unsafe { libc::syscall(libc::SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0 }
}

#[cfg(not(target_os = "linux"))]
fn is_permitted() -> bool {
    true
}

/// The layout of the tiles, as `ldtilecfg` reads it.
#[repr(C, align(64))]
struct Configuration {
    palette: u8,
    reserved: [u8; 15],
    row_bytes: [u16; 16],
    rows: [u8; 16],
}

/// Each of the eight tiles is 16 rows of 64 bytes.
static FULL_TILES: Configuration = Configuration {
    palette: 1,
    reserved: [0; 15],
    row_bytes: [64, 64, 64, 64, 64, 64, 64, 64, 0, 0, 0, 0, 0, 0, 0, 0],
    rows: [16, 16, 16, 16, 16, 16, 16, 16, 0, 0, 0, 0, 0, 0, 0, 0],
};

macro_rules! amx_kernel {
    ($name:literal, $number:expr, $feature:expr, $instruction:literal) => {{
        unsafe fn entry(left: &Packed<ROWS>, right: &Packed<COLUMNS>, steps: u32, sums: &mut ProductSums) {
            for top in (0..ROWS).step_by(2 * TILE_ROWS) {
                // SAFETY: `Factors::multiply` vouches for AMX. Two tiles of A from this row on,
                // two of B and four of the sums lie inside their matrices.
                unsafe {
                    asm!(
                        "ldtilecfg [{configuration}]",
                        "tileloadd tmm4, [{left} + {narrow}]",
                        "tileloadd tmm5, [{left} + {narrow} + {left_tile}]",
                        "tileloadd tmm6, [{right} + {wide}]",
                        "tileloadd tmm7, [{right} + {wide} + 64]",
                        "test {steps:e}, {steps:e}",
                        "jz 3f",
                        // Loading the configuration has set the sums to zero.
                        "2:",
                        concat!($instruction, " tmm0, tmm4, tmm6"),
                        concat!($instruction, " tmm1, tmm4, tmm7"),
                        concat!($instruction, " tmm2, tmm5, tmm6"),
                        concat!($instruction, " tmm3, tmm5, tmm7"),
                        "dec {steps:e}",
                        "jnz 2b",
                        "3:",
                        "tilestored [{sums} + {wide}], tmm0",
                        "tilestored [{sums} + {wide} + 64], tmm1",
                        "tilestored [{sums} + {wide} + {sum_tiles}], tmm2",
                        "tilestored [{sums} + {wide} + {sum_tiles} + 64], tmm3",
                        "tilerelease",
                        configuration = in(reg) &raw const FULL_TILES,
                        left = in(reg) left.as_ptr().add(top * ROW_WORDS),
                        right = in(reg) right.as_ptr(),
                        sums = in(reg) sums.as_mut_ptr().add(top * COLUMNS),
                        narrow = in(reg) 4 * ROW_WORDS,
                        wide = in(reg) 4 * COLUMNS,
                        steps = inout(reg) steps => _,
                        left_tile = const 4 * ROW_WORDS * TILE_ROWS,
                        sum_tiles = const 4 * COLUMNS * TILE_ROWS,
                        out("tmm0") _, out("tmm1") _, out("tmm2") _, out("tmm3") _,
                        out("tmm4") _, out("tmm5") _, out("tmm6") _, out("tmm7") _,
                        options(nostack),
                    );
                }
            }
        }

        ProductKernel {
            name: $name,
            number: $number,
            is_present: || has($feature),
            is_permitted,
            // A tile of A has whole rows, and a row of a tile of B has one word of 16 columns.
            slice_words: [ROW_WORDS, 1],
            is_left_unsigned: false,
            entry,
        }
    }};
}

pub(super) const BF16: ProductKernel = amx_kernel!("amx-bf16", Number::Bf16, HAS_BF16, "tdpbf16ps");
pub(super) const I8: ProductKernel = amx_kernel!("amx-int8", Number::I8, HAS_I8, "tdpbssd");
