//! The memory and arithmetic kernels for AVX2 and AVX-512.

use std::arch::x86_64::*;

use super::arithmetic::Square;
use super::memory::Vector;
use super::set::InstructionSet;
use crate::device::kernel::SQUARE_ADDEND;

pub(super) static SETS: [InstructionSet; 3] = [
    InstructionSet {
        name: "avx512",
        is_present: || is_x86_feature_detected!("avx512f"),
        memory: memory_kernels!(__m512i, "avx512f"),
        arithmetic: &[
            arithmetic_kernel!("avx512f", f64, __m512d, 16, |x, m, a| _mm512_fmadd_pd(x, m, a)),
            arithmetic_kernel!("avx512f", f32, __m512, 16, |x, m, a| _mm512_fmadd_ps(x, m, a)),
            arithmetic_kernel!("avx512f", Square, __m512, 16, |x, _, _| {
                _mm512_fmadd_ps(x, x, _mm512_set1_ps(SQUARE_ADDEND))
            }),
            arithmetic_kernel!("avx512f", u32, __m512i, 16, |x, m, a| {
                _mm512_add_epi32(_mm512_mullo_epi32(x, m), a)
            }),
        ],
    },
    InstructionSet {
        name: "avx512-fp16",
        is_present: || is_x86_feature_detected!("avx512fp16"),
        memory: &[],
        arithmetic: &[arithmetic_kernel!("avx512fp16", half::f16, __m512h, 16, |x, m, a| {
            _mm512_fmadd_ph(x, m, a)
        })],
    },
    InstructionSet {
        name: "avx2",
        is_present: || is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"),
        memory: memory_kernels!(__m256i, "avx2,fma"),
        arithmetic: &[
            arithmetic_kernel!("avx2,fma", f64, __m256d, 12, |x, m, a| _mm256_fmadd_pd(x, m, a)),
            arithmetic_kernel!("avx2,fma", f32, __m256, 12, |x, m, a| _mm256_fmadd_ps(x, m, a)),
            arithmetic_kernel!("avx2,fma", Square, __m256, 12, |x, _, _| {
                _mm256_fmadd_ps(x, x, _mm256_set1_ps(SQUARE_ADDEND))
            }),
            arithmetic_kernel!("avx2,fma", u32, __m256i, 12, |x, m, a| {
                _mm256_add_epi32(_mm256_mullo_epi32(x, m), a)
            }),
        ],
    },
];

macro_rules! vector {
    ($register:ty: $splat:ident $store:ident $stream:ident $add:ident $xor:ident
     $shift:ident $fmadd:ident $as_floats:ident $as_words:ident) => {
        impl Vector for $register {
            const WORDS: usize = size_of::<$register>() / 4;

            #[inline(always)]
            unsafe fn splat(word: u32) -> Self {
                // SAFETY: the caller vouches for the instruction set.
                unsafe { $splat(word as i32) }
            }

            #[inline(always)]
            unsafe fn load(from: *const u32) -> Self {
                // The load is volatile, or the optimiser would reorder a burst and confuse the prefetchers.
                // SAFETY: the caller vouches for the instruction set and the pointer.
                unsafe { from.cast::<Self>().read_volatile() }
            }

            #[inline(always)]
            unsafe fn store(self, to: *mut u32) {
                // SAFETY: the caller vouches for the instruction set and the pointer.
                unsafe { $store(to.cast(), self) }
            }

            #[inline(always)]
            unsafe fn stream(self, to: *mut u32) {
                // SAFETY: the caller vouches for the instruction set and the pointer.
                unsafe { $stream(to.cast(), self) }
            }

            #[inline(always)]
            unsafe fn add(self, other: Self) -> Self {
                // SAFETY: the caller vouches for the instruction set.
                unsafe { $add(self, other) }
            }

            #[inline(always)]
            unsafe fn scramble(self) -> Self {
                // SAFETY: the caller vouches for the instruction set.
                unsafe { $xor(self, $shift::<15>(self)) }
            }

            #[inline(always)]
            unsafe fn add_scaled(self, other: Self, scale: Self) -> Self {
                // SAFETY: the caller vouches for the instruction set.
                unsafe { $as_words($fmadd($as_floats(other), $as_floats(scale), $as_floats(self))) }
            }

            #[inline(always)]
            unsafe fn prefetch<const LEVEL: u8>(at: *const u32) {
                // SAFETY: the instruction set is present, and a prefetch never faults.
                unsafe {
                    match LEVEL {
                        0 => _mm_prefetch::<_MM_HINT_NTA>(at.cast()),
                        1 => _mm_prefetch::<_MM_HINT_T0>(at.cast()),
                        _ => _mm_prefetch::<_MM_HINT_T1>(at.cast()),
                    }
                }
            }

            #[inline(always)]
            unsafe fn fence() {
                // SAFETY: the caller vouches for the instruction set.
                unsafe { _mm_sfence() }
            }
        }
    };
}

vector!(__m512i: _mm512_set1_epi32 _mm512_store_si512 _mm512_stream_si512
    _mm512_add_epi32 _mm512_xor_si512 _mm512_srli_epi32 _mm512_fmadd_ps
    _mm512_castsi512_ps _mm512_castps_si512);
vector!(__m256i: _mm256_set1_epi32 _mm256_store_si256 _mm256_stream_si256
    _mm256_add_epi32 _mm256_xor_si256 _mm256_srli_epi32 _mm256_fmadd_ps
    _mm256_castsi256_ps _mm256_castps_si256);
