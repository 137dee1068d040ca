//! Arm's matrix and dot-product instructions. Stable Rust has no intrinsics for them.

use std::arch::aarch64::{uint32x4_t, vld1q_dup_u32, vld1q_u32};
use std::arch::{asm, is_aarch64_feature_detected};

use super::product::ProductKernel;
use crate::device::number::Number;

/// Defines a function of one instruction, which adds to its first register.
macro_rules! instruction {
    ($name:ident, $feature:literal, $text:literal) => {
        #[inline]
        #[target_feature(enable = $feature)]
        unsafe fn $name(mut sums: uint32x4_t, a: uint32x4_t, b: uint32x4_t) -> uint32x4_t {
            // SAFETY: it touches only these registers, and the caller vouches for the feature.
            unsafe {
                asm!($text, inout(vreg) sums, in(vreg) a, in(vreg) b,
                    options(nomem, nostack, preserves_flags));
            }
            sums
        }
    };
}

instruction!(bfmmla, "bf16", "bfmmla {:v}.4s, {:v}.8h, {:v}.8h");
instruction!(smmla, "i8mm", "smmla {:v}.4s, {:v}.16b, {:v}.16b");
instruction!(sdot, "dotprod", "sdot {:v}.4s, {:v}.16b, {:v}.16b");

// A register of a matrix instruction's input has eight bytes from each of two rows.
pub(super) static PRODUCTS: &[ProductKernel] = &[
    product_kernel! {
        name: "neon-bf16", number: Number::Bf16, is_left_unsigned: false,
        features: "neon,bf16", is_present: is_aarch64_feature_detected!("bf16"),
        register: uint32x4_t, tile: (2, 2), slice_words: 2, block: (6, 4),
        load_left: |from| vld1q_u32(from),
        multiply: |sums, a, b| bfmmla(sums, a, b),
    },
    product_kernel! {
        name: "neon-i8mm", number: Number::I8, is_left_unsigned: false,
        features: "neon,i8mm", is_present: is_aarch64_feature_detected!("i8mm"),
        register: uint32x4_t, tile: (2, 2), slice_words: 2, block: (6, 4),
        load_left: |from| vld1q_u32(from),
        multiply: |sums, a, b| smmla(sums, a, b),
    },
    product_kernel! {
        name: "neon-dotprod", number: Number::I8, is_left_unsigned: false,
        features: "neon,dotprod", is_present: is_aarch64_feature_detected!("dotprod"),
        register: uint32x4_t, tile: (1, 4), slice_words: 1, block: (6, 4),
        load_left: |from| vld1q_dup_u32(from),
        multiply: |sums, a, b| sdot(sums, a, b),
    },
];
