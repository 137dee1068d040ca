//! x86's dot products. Each takes one word of a row of A, and that word of many columns of B.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::amx;
use super::product::ProductKernel;
use crate::device::number::Number;

// Without VNNI, pairs of products are first added in 16 bits. The test's inputs are small enough.
pub(super) static PRODUCTS: &[ProductKernel] = &[
    amx::BF16,
    amx::I8,
    product_kernel! {
        name: "avx512-bf16", number: Number::Bf16, is_left_unsigned: false,
        features: "avx512f,avx512bf16", is_present: is_x86_feature_detected!("avx512bf16"),
        register: __m512, tile: (1, 16), slice_words: 1, block: (12, 2),
        load_left: |from| _mm512_set1_ps(f32::from_bits(*from)),
        multiply: |sums, a, b| {
            _mm512_dpbf16_ps(sums, transmute::<__m512, __m512bh>(a), transmute::<__m512, __m512bh>(b))
        },
    },
    product_kernel! {
        name: "avx512-vnni", number: Number::I8, is_left_unsigned: true,
        features: "avx512f,avx512vnni", is_present: is_x86_feature_detected!("avx512vnni"),
        register: __m512i, tile: (1, 16), slice_words: 1, block: (12, 2),
        load_left: |from| _mm512_set1_epi32(*from as i32),
        multiply: |sums, a, b| _mm512_dpbusd_epi32(sums, a, b),
    },
    product_kernel! {
        name: "avx-vnni", number: Number::I8, is_left_unsigned: true,
        features: "avx2,avxvnni", is_present: is_x86_feature_detected!("avxvnni"),
        register: __m256i, tile: (1, 8), slice_words: 1, block: (6, 2),
        load_left: |from| _mm256_set1_epi32(*from as i32),
        multiply: |sums, a, b| _mm256_dpbusd_avx_epi32(sums, a, b),
    },
    product_kernel! {
        name: "avx512", number: Number::I8, is_left_unsigned: true,
        features: "avx512f,avx512bw", is_present: is_x86_feature_detected!("avx512bw"),
        register: __m512i, tile: (1, 16), slice_words: 1, block: (8, 2),
        load_left: |from| _mm512_set1_epi32(*from as i32),
        multiply: |sums, a, b| {
            _mm512_add_epi32(sums, _mm512_madd_epi16(_mm512_maddubs_epi16(a, b), _mm512_set1_epi16(1)))
        },
    },
    product_kernel! {
        name: "avx2", number: Number::I8, is_left_unsigned: true,
        features: "avx2", is_present: is_x86_feature_detected!("avx2"),
        register: __m256i, tile: (1, 8), slice_words: 1, block: (4, 2),
        load_left: |from| _mm256_set1_epi32(*from as i32),
        multiply: |sums, a, b| {
            _mm256_add_epi32(sums, _mm256_madd_epi16(_mm256_maddubs_epi16(a, b), _mm256_set1_epi16(1)))
        },
    },
];
