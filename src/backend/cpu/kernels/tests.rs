//! Every kernel of every instruction set that this CPU has, against scalar code.

use super::product::{COLUMNS, ROW_WORDS, ROWS};
use super::{Span, available, products};
use crate::device::kernel::{Kernel, MemoryOp, arithmetic_answer, squares_answers};
use crate::device::number::Number;
use crate::device::pattern::{TRIAD_SCALE, written_word};

const POISON: u32 = 0xDEAD_BEEF;

/// Returns `words` words that start on a cache line, and one line more.
fn aligned(storage: &mut Vec<u32>, words: usize, word: impl Fn(u32) -> u32) -> &mut [u32] {
    storage.resize(words + 32, 0);
    let start = storage.as_ptr().align_offset(64);
    let slice = &mut storage[start..start + words + 16];
    for (index, slot) in slice.iter_mut().enumerate() {
        *slot = word(index as u32);
    }
    slice
}

fn float_bits(index: u32, seed: u32) -> u32 {
    (written_word(index, seed) as f32).to_bits()
}

fn expected_word(op: MemoryOp, index: usize, first: &[u32], second: &[u32]) -> u32 {
    match op {
        MemoryOp::Read => POISON,
        MemoryOp::Write => written_word(index as u32, 77),
        MemoryOp::Copy => first[index],
        MemoryOp::Triad => {
            let scaled = TRIAD_SCALE * f32::from_bits(second[index]);
            (f32::from_bits(first[index]) + scaled).to_bits()
        }
    }
}

#[test]
fn memory_kernels_handle_every_word_and_no_more() {
    // One line; an unrolled run with a tail; a page for each stream, to the word and one line short;
    // several pages for each, with a tail.
    for words in [16, 16 * 11, 16 << 10, (16 << 10) - 16, (80 << 10) + 16 * 11] {
        let mut first_storage = Vec::new();
        let mut second_storage = Vec::new();
        let mut output_storage = Vec::new();
        let first = &aligned(&mut first_storage, words, |index| float_bits(index, 1))[..words];
        let second = &aligned(&mut second_storage, words, |index| float_bits(index, 2))[..words];
        for (set, kernel) in available().iter().flat_map(|s| s.memory.iter().map(|k| (s.name, k))) {
            let what = format!("{set} {:?} {}, {words} words", kernel.op, kernel.describe());
            let (output, guard) =
                aligned(&mut output_storage, words, |_| POISON).split_at_mut(words);
            let sum = kernel.run(Span { first, second, output, seed: 77, passes: 2 });
            let first_wrong = (0..words)
                .find(|index| output[*index] != expected_word(kernel.op, *index, first, second));
            assert_eq!(first_wrong, None, "{what}");
            assert_eq!(guard, [POISON; 16], "{what}");
            if kernel.op == MemoryOp::Read {
                assert_eq!(sum, first.iter().copied().fold(0, u32::wrapping_add), "{what}");
            }
        }
    }
}

#[test]
fn arithmetic_kernels_give_the_defined_answers() {
    for set in available() {
        for kernel in set.arithmetic {
            let mut output = vec![POISON; kernel.lanes];
            let chains = kernel.chains;
            let steps: u32;
            let answers: Vec<u32>;
            if let Kernel::Arithmetic(number) = kernel.kernel {
                steps = number.max_steps();
                answers =
                    (0..64).map(|lane| arithmetic_answer(number, lane, chains, steps)).collect();
            } else {
                steps = 50_000;
                answers = squares_answers(chains, steps, set.name != "portable");
            }
            kernel.run(60, steps, 2, &mut output);
            let expected = Vec::from_iter(answers.into_iter().cycle().skip(60).take(kernel.lanes));
            assert_eq!(output, expected, "{} {:?}", set.name, kernel.kernel);
        }
    }
}

fn small_integers(count: usize, seed: u32) -> Vec<i32> {
    (0..count as u32).map(|index| (written_word(index, seed) >> 8) as i32 % 15 - 7).collect()
}

fn encode(number: Number, elements: &[i32]) -> Vec<u32> {
    let bytes: Vec<u8> = elements.iter().flat_map(|n| number.encode((*n).into())).collect();
    bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()
}

#[test]
fn product_kernels_give_the_exact_sums() {
    for number in [Number::Bf16, Number::I8] {
        let depth = 4 * ROW_WORDS / number.bytes() as usize;
        let left = small_integers(ROWS * depth, 1);
        let right = small_integers(COLUMNS * depth, 1 << 20);
        let mut expected = Vec::new();
        for row in left.chunks(depth) {
            for column in right.chunks(depth) {
                let once: i32 = row.iter().zip(column).map(|(a, b)| a * b).sum();
                expected.push(f64::from(3 * once));
            }
        }
        let stored_as = if number.is_integer() { Number::I32 } else { Number::F32 };
        for kernel in products(number) {
            let Some(factors) = kernel.pack(&encode(number, &left), &encode(number, &right)) else {
                assert!(!(kernel.is_permitted)(), "{}", kernel.name);
                continue;
            };
            let mut output = vec![POISON; ROWS * COLUMNS];
            factors.multiply(3, &mut output);
            let found = Vec::from_iter(output.iter().map(|word| stored_as.decode((*word).into())));
            assert_eq!(found, expected, "{} {number:?}", kernel.name);
        }
    }
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "aarch64"))]
fn the_product_kernels_found_are_those_of_the_features() {
    use std::arch::is_aarch64_feature_detected as has;
    let counts = [Number::Bf16, Number::I8].map(|number| products(number).len());
    assert_eq!(
        counts,
        [has!("bf16").into(), usize::from(has!("i8mm")) + usize::from(has!("dotprod"))]
    );
}

/// The operating system's own list is a second opinion on the detection.
#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn the_sets_found_are_those_that_the_system_lists() {
    let cpuinfo = std::fs::read_to_string("/proc/cpuinfo").unwrap();
    let flags = cpuinfo.lines().find(|line| line.starts_with("flags")).unwrap();
    let mut expected = Vec::new();
    for (set, needs) in
        [("avx512", "avx512f"), ("avx512-fp16", "avx512_fp16"), ("avx2", "avx2 fma")]
    {
        if needs.split(' ').all(|flag| flags.split(' ').any(|listed| listed == flag)) {
            expected.push(set);
        }
    }
    assert_eq!(Vec::from_iter(super::vector_sets().iter().map(|set| set.name)), expected);
    let mut expected = Vec::new();
    for (kernel, needs) in [
        ("amx-bf16", "amx_bf16"),
        ("avx512-bf16", "avx512_bf16"),
        ("amx-int8", "amx_int8"),
        ("avx512-vnni", "avx512_vnni"),
        ("avx-vnni", "avx_vnni"),
        ("avx512", "avx512bw"),
        ("avx2", "avx2"),
    ] {
        if flags.split(' ').any(|listed| listed == needs) {
            expected.push(kernel);
        }
    }
    let found = [Number::Bf16, Number::I8].into_iter().flat_map(products);
    assert_eq!(Vec::from_iter(found.map(|kernel| kernel.name)), expected);
}

#[test]
#[cfg(target_arch = "aarch64")]
fn every_arm_cpu_has_neon() {
    assert!(super::vector_sets().iter().any(|set| set.name == "neon"));
}
