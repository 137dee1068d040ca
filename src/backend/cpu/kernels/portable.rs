//! Plain arrays, which the compiler vectorises as far as the baseline instruction set allows.

use std::array::from_fn;

use super::arithmetic::Square;
use super::memory::Vector;
use super::set::InstructionSet;
use crate::device::kernel::SQUARE_ADDEND;

pub(super) static SET: InstructionSet = InstructionSet {
    name: "portable",
    is_present: || true,
    memory: memory_kernels!([u32; 4]),
    arithmetic: &[
        arithmetic_kernel!(f64, [f64; 2], 12, |x: [f64; 2], m: [f64; 2], a: [f64; 2]| {
            from_fn(|lane| x[lane] * m[lane] + a[lane])
        }),
        arithmetic_kernel!(f32, [f32; 4], 12, |x: [f32; 4], m: [f32; 4], a: [f32; 4]| {
            from_fn(|lane| x[lane] * m[lane] + a[lane])
        }),
        arithmetic_kernel!(Square, [f32; 4], 12, |x: [f32; 4], _, _| {
            from_fn(|lane| x[lane] * x[lane] + SQUARE_ADDEND)
        }),
        arithmetic_kernel!(u32, [u32; 4], 12, |x: [u32; 4], m: [u32; 4], a: [u32; 4]| {
            from_fn(|lane| x[lane].wrapping_mul(m[lane]).wrapping_add(a[lane]))
        }),
    ],
};

impl Vector for [u32; 4] {
    const WORDS: usize = 4;
    const CAN_STREAM: bool = false;

    #[inline(always)]
    unsafe fn splat(word: u32) -> Self {
        [word; 4]
    }

    #[inline(always)]
    unsafe fn load(from: *const u32) -> Self {
        // SAFETY: the caller passes a pointer that is valid and aligned for four words.
        unsafe { from.cast::<Self>().read() }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u32) {
        // SAFETY: the caller passes a pointer that is valid and aligned for four words.
        unsafe { to.cast::<Self>().write(self) }
    }

    #[inline(always)]
    unsafe fn stream(self, to: *mut u32) {
        // SAFETY: the caller passes a pointer that is valid and aligned for four words.
        unsafe { self.store(to) }
    }

    #[inline(always)]
    unsafe fn add(self, other: Self) -> Self {
        from_fn(|lane| self[lane].wrapping_add(other[lane]))
    }

    #[inline(always)]
    unsafe fn scramble(self) -> Self {
        self.map(|word| word ^ (word >> 15))
    }

    #[inline(always)]
    unsafe fn add_scaled(self, other: Self, scale: Self) -> Self {
        let [x, y, scale] = [self, other, scale].map(|words| words.map(f32::from_bits));
        from_fn(|lane| (x[lane] + scale[lane] * y[lane]).to_bits())
    }

    #[inline(always)]
    unsafe fn prefetch<const LEVEL: u8>(_: *const u32) {}

    #[inline(always)]
    unsafe fn fence() {}
}
