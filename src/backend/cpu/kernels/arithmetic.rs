//! Chains of multiply-adds, enough of them to hide each one's latency.

use std::hint::black_box;

use half::f16;

use crate::device::kernel::Kernel;
use crate::device::number::Number;

pub(crate) struct ArithmeticKernel {
    pub(super) kernel: Kernel,
    pub lanes: usize,
    pub chains: u32,
    pub(super) entry: unsafe fn(usize, u32, u64, &mut [u32]),
}

impl ArithmeticKernel {
    /// Runs `runs` times, and leaves the answers for the lanes from `first_lane` in `output`.
    pub fn run(&self, first_lane: usize, steps: u32, runs: u64, output: &mut [u32]) {
        // SAFETY: only present instruction sets are handed out.
        unsafe { (self.entry)(first_lane, steps, runs, output) }
    }
}

/// One lane of a register.
pub(super) trait Element: Copy {
    const KERNEL: Kernel;
    fn from_word(word: u32) -> Self;
    fn to_word(self) -> u32;
}

macro_rules! element {
    ($($type:ty => $number:ident),*) => {$(
        impl Element for $type {
            const KERNEL: Kernel = Kernel::Arithmetic(Number::$number);
            fn from_word(word: u32) -> Self {
                word as _
            }
            fn to_word(self) -> u32 {
                self as _
            }
        }
    )*};
}
element!(f64 => F64, f32 => F32, u32 => I32);

impl Element for f16 {
    const KERNEL: Kernel = Kernel::Arithmetic(Number::F16);

    fn from_word(word: u32) -> Self {
        f16::from_f32(word as f32)
    }

    fn to_word(self) -> u32 {
        self.to_f32() as u32
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Square(f32);

impl Element for Square {
    const KERNEL: Kernel = Kernel::Squares;

    fn from_word(word: u32) -> Self {
        Self(word as f32 / 128.0)
    }

    fn to_word(self) -> u32 {
        self.0.to_bits()
    }
}

/// Steps `CHAINS` registers, and sums each lane's results into `output`. `V` must be a register of
/// exactly `LANES` elements, valid for any bits.
#[inline(always)]
pub(super) unsafe fn chains<E: Element, V: Copy, const LANES: usize, const CHAINS: usize>(
    first_lane: usize,
    steps: u32,
    runs: u64,
    output: &mut [u32],
    step: impl Fn(V, V, V) -> V,
) {
    const { assert!(size_of::<V>() == size_of::<[E; LANES]>()) };
    let register = |word: &dyn Fn(usize) -> u32| -> V {
        let elements: [E; LANES] = std::array::from_fn(|lane| E::from_word(word(lane)));
        // SAFETY: the sizes are equal, and any bits are a register.
        unsafe { std::mem::transmute_copy(&elements) }
    };
    let (multiplier, addend) = E::KERNEL.coefficients();
    let (multiplier, addend) = black_box((register(&|_| multiplier), register(&|_| addend)));
    let starts: [V; CHAINS] =
        std::array::from_fn(|chain| register(&|lane| ((first_lane + lane) % 64 + chain) as u32));
    let mut ends = starts;
    for _ in 0..runs {
        let mut values = black_box(starts);
        for _ in 0..steps / 2 {
            for value in &mut values {
                *value = step(*value, multiplier, addend);
            }
            for value in &mut values {
                *value = step(*value, multiplier, addend);
            }
        }
        ends = black_box(values);
    }
    // SAFETY: the sizes are equal, and any bits are an element.
    let ends: [[E; LANES]; CHAINS] = unsafe { std::mem::transmute_copy(&ends) };
    for (lane, answer) in output.iter_mut().enumerate().take(LANES) {
        *answer = ends.iter().fold(0, |sum, chain| sum.wrapping_add(chain[lane].to_word()));
    }
}

/// Builds an [`ArithmeticKernel`] of `$chains` registers, stepped by `$step(x, multiplier,
/// addend)`.
macro_rules! arithmetic_kernel {
    ($($features:literal,)? $element:ty, $register:ty, $chains:literal, $step:expr) => {{
        use super::arithmetic::{ArithmeticKernel, Element, chains};
        const LANES: usize = size_of::<$register>() / size_of::<$element>();

        $(#[target_feature(enable = $features)])?
        unsafe fn entry(first_lane: usize, steps: u32, runs: u64, output: &mut [u32]) {
            let step = $step;
            // SAFETY: the register is a plain vector of these elements.
            unsafe {
                chains::<$element, $register, LANES, $chains>(first_lane, steps, runs, output, step)
            }
        }

        ArithmeticKernel { kernel: <$element>::KERNEL, lanes: LANES, chains: $chains, entry }
    }};
}
