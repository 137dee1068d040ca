//! The memory and arithmetic kernels for NEON.

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};

use super::arithmetic::Square;
use super::memory::Vector;
use super::set::InstructionSet;
use crate::device::kernel::SQUARE_ADDEND;

// NEON's multiply-add accumulates into its addend, so `x * m + a` would cost a register copy
// per step. With `m` and `a` both 1, `x + m * a` is the same work and the same answer.
pub(super) static SETS: [InstructionSet; 2] = [
    InstructionSet {
        name: "neon",
        is_present: || is_aarch64_feature_detected!("neon"),
        memory: memory_kernels!(RegisterPair, "neon"),
        arithmetic: &[
            arithmetic_kernel!("neon", f64, float64x2_t, 24, |x, m, a| vfmaq_f64(x, m, a)),
            arithmetic_kernel!("neon", f32, float32x4_t, 24, |x, m, a| vfmaq_f32(x, m, a)),
            arithmetic_kernel!("neon", Square, float32x4_t, 24, |x, _, _| {
                vfmaq_f32(vdupq_n_f32(SQUARE_ADDEND), x, x)
            }),
            arithmetic_kernel!("neon", u32, uint32x4_t, 24, |x, m, a| vmlaq_u32(a, x, m)),
        ],
    },
    InstructionSet {
        name: "neon-fp16",
        is_present: || is_aarch64_feature_detected!("fp16"),
        memory: &[],
        arithmetic: &[arithmetic_kernel!("neon,fp16", half::f16, float16x8_t, 24, |x, m, a| {
            vfmaq_f16(x, m, a)
        })],
    },
];

/// Two registers, since the non-temporal store takes a pair.
#[derive(Clone, Copy)]
struct RegisterPair(uint32x4_t, uint32x4_t);

/// Computes `x ^ (x >> 15)` in one register. NEON must be present.
#[inline(always)]
unsafe fn scramble_half(x: uint32x4_t) -> uint32x4_t {
    // SAFETY: the caller vouches for the instruction set.
    unsafe { veorq_u32(x, vshrq_n_u32::<15>(x)) }
}

/// Computes `x + scale * y` in one register, as `f32`. NEON must be present.
#[inline(always)]
unsafe fn add_scaled_half(x: uint32x4_t, y: uint32x4_t, scale: uint32x4_t) -> uint32x4_t {
    // SAFETY: the caller vouches for the instruction set.
    unsafe {
        let x = vreinterpretq_f32_u32(x);
        let y = vreinterpretq_f32_u32(y);
        let scale = vreinterpretq_f32_u32(scale);
        vreinterpretq_u32_f32(vfmaq_f32(x, y, scale))
    }
}

impl Vector for RegisterPair {
    const WORDS: usize = 8;

    #[inline(always)]
    unsafe fn splat(word: u32) -> Self {
        // SAFETY: the caller vouches for the instruction set.
        unsafe { RegisterPair(vdupq_n_u32(word), vdupq_n_u32(word)) }
    }

    #[inline(always)]
    unsafe fn load(from: *const u32) -> Self {
        // SAFETY: the caller vouches for the instruction set and the pointer.
        unsafe { RegisterPair(vld1q_u32(from), vld1q_u32(from.add(4))) }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u32) {
        // SAFETY: the caller vouches for the instruction set and the pointer.
        unsafe {
            vst1q_u32(to, self.0);
            vst1q_u32(to.add(4), self.1);
        }
    }

    #[inline(always)]
    unsafe fn stream(self, to: *mut u32) {
        // SAFETY: the caller vouches for the instruction set and the pointer.
        unsafe {
            asm!("stnp {:q}, {:q}, [{}]", in(vreg) self.0, in(vreg) self.1, in(reg) to,
                options(nostack, preserves_flags));
        }
    }

    #[inline(always)]
    unsafe fn add(self, other: Self) -> Self {
        // SAFETY: the caller vouches for the instruction set.
        unsafe { RegisterPair(vaddq_u32(self.0, other.0), vaddq_u32(self.1, other.1)) }
    }

    #[inline(always)]
    unsafe fn scramble(self) -> Self {
        // SAFETY: the caller vouches for the instruction set.
        unsafe { RegisterPair(scramble_half(self.0), scramble_half(self.1)) }
    }

    #[inline(always)]
    unsafe fn add_scaled(self, other: Self, scale: Self) -> Self {
        // SAFETY: the caller vouches for the instruction set.
        unsafe {
            RegisterPair(
                add_scaled_half(self.0, other.0, scale.0),
                add_scaled_half(self.1, other.1, scale.0),
            )
        }
    }

    #[inline(always)]
    unsafe fn prefetch<const LEVEL: u8>(at: *const u32) {
        // SAFETY: the instruction set is present, and a prefetch never faults.
        unsafe {
            match LEVEL {
                0 => asm!("prfm pldl1strm, [{}]", in(reg) at, options(nostack, preserves_flags)),
                1 => asm!("prfm pldl1keep, [{}]", in(reg) at, options(nostack, preserves_flags)),
                _ => asm!("prfm pldl2keep, [{}]", in(reg) at, options(nostack, preserves_flags)),
            }
        }
    }

    /// Arm orders non-temporal stores like any others.
    #[inline(always)]
    unsafe fn fence() {}
}
