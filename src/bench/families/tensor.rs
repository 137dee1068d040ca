//! The matrix units' own ceiling: our kernels multiply the same small matrices, held on the chip.

use super::threads::BY_THREADS;
use crate::bench::engine::data::BlockIo;
use crate::bench::engine::{
    Buffers, Context, Loop, Noise, Peak, RawResult, Rules, Sizes, Steps, Test, Unit, computes,
    is_accelerator,
};
use crate::device::Block;
use crate::device::kernel::{Kernel, Product, Variant};
use crate::device::number::Number;
use crate::dispatch::Target;
use crate::error::{Error, Result};
use crate::report::Warning;
use crate::statistics::hash;

pub(crate) const TESTS: &[Test] = &[F16, BF16, TF32, F8, I8, F64];

/// No tensor test has a floor, since no card has verified these kernels.
const F16: Test = Test {
    name: "tensor.f16",
    unit: Unit::FloatOpsPerSecond,
    revision: 1,
    is_default: false,
    suits: is_accelerator,
    sizes: Sizes::None,
    buffers: Buffers::on_device(0),
    axes: &[],
    sweep: None,
    rules: Rules::full_power,
    noise: Noise::between_runs(0.1, 0.1),
    floor: |_| None,
    run: |context| run(context, Number::F16),
};
const BF16: Test = Test {
    name: "tensor.bf16",
    is_default: true,
    suits: computes,
    axes: &[BY_THREADS],
    run: |context| run(context, Number::Bf16),
    ..F16
};
const TF32: Test = Test { name: "tensor.tf32", run: |context| run(context, Number::Tf32), ..F16 };
const F8: Test = Test { name: "tensor.f8", run: |context| run(context, Number::F8), ..F16 };
const I8: Test = Test {
    name: "tensor.i8",
    unit: Unit::IntegerOpsPerSecond,
    suits: computes,
    axes: &[BY_THREADS],
    run: |context| run(context, Number::I8),
    ..F16
};
const F64: Test = Test { name: "tensor.f64", run: |context| run(context, Number::F64), ..F16 };

/// Returns the tensor test that a default run has: bf16, or f16 where the card or the route lacks
/// it. A device that is not known to have matrix units gets none.
pub(crate) fn default_for(target: &Target) -> Option<&'static Test> {
    if target.info.tensor_cores != Some(true) {
        return None;
    }
    // WGSL has no bf16.
    let is_wgsl = ["vulkan", "metal", "dx12"].contains(&target.route.api.0);
    Some(if target.info.has_number_type(Number::Bf16) && !is_wgsl { &BF16 } else { &F16 })
}

/// The elements of a row that one f8 instruction takes.
const F8_SLICE: usize = 32;

/// Returns A, and B transposed, row by row. Every element is ±1 or ±2.
fn factors(number: Number, product: Product) -> [Vec<i32>; 2] {
    let depth = product.depth as usize;
    let mut left = random_matrix(0, product.rows * product.depth);
    let mut right = random_matrix(1, product.columns * product.depth);
    // Cards sum f8 with fewer bits than f32 has, so each row's halves cancel but for one element.
    // Neighbouring rows have that element in different slices, so every instruction meets one.
    if number == Number::F8 {
        let slices = depth / 2 / F8_SLICE;
        for (index, row) in left.chunks_mut(depth).enumerate() {
            let (first, second) = row.split_at_mut(depth / 2);
            for (second, first) in second.iter_mut().zip(&*first) {
                *second = -first;
            }
            let odd = &mut second[index % slices * F8_SLICE + index / slices % F8_SLICE];
            *odd = odd.signum() * (3 - odd.abs());
        }
        for row in right.chunks_mut(depth) {
            row.copy_within(..depth / 2, depth / 2);
        }
    }
    [left, right]
}

/// Returns the elements of the left factor if `matrix` is 0, and of the right one if it is 1.
fn random_matrix(matrix: u64, len: u64) -> Vec<i32> {
    (0..len).map(|index| [-2, -1, 1, 2][hash(index << 1 | matrix) as usize % 4]).collect()
}

fn multiply([left, right]: &[Vec<i32>; 2], depth: usize) -> Vec<i32> {
    let mut product = Vec::new();
    for row in left.chunks(depth) {
        for column in right.chunks(depth) {
            product.push(row.iter().zip(column).map(|(a, b)| a * b).sum());
        }
    }
    product
}

fn upload(context: &Context<'_>, number: Number, elements: &[i32]) -> Result<Box<dyn Block>> {
    let bytes: Vec<u8> = elements.iter().flat_map(|n| number.encode((*n).into())).collect();
    context.upload(&bytes)
}

struct TensorSums {
    number: Number,
    factors: [Box<dyn Block>; 2],
    exact: Vec<i32>,
}

impl Loop for TensorSums {
    fn kernel(&self) -> Kernel {
        Kernel::Tensor(self.number)
    }

    fn inputs(&self) -> (Vec<&dyn Block>, u64) {
        (self.factors.iter().map(|factor| &**factor).collect(), 0)
    }

    /// With either limit no sum passes 2^21, so f32 holds all exactly.
    fn steps(&self, variant: &Variant) -> Steps {
        Steps { first: 1, factor: 2, max: if variant.product.depth > 16 { 2048 } else { 32_768 } }
    }

    fn work(&self, variant: &Variant) -> f64 {
        2.0 * variant.lanes as f64 * variant.product.depth as f64
    }

    fn check(
        &self,
        io: BlockIo<'_>,
        output: &dyn Block,
        variant: &Variant,
        steps: u32,
    ) -> Result<()> {
        let stored_as = if self.number.is_integer() { Number::I32 } else { Number::F32 };
        io.visit(output, 4 * variant.lanes, |first, words| {
            let exact = self.exact.iter().cycle().skip(first as usize % self.exact.len());
            for (index, (word, once)) in (first..).zip(words.iter().zip(exact)) {
                // Values are compared, not bits, since a sum of nothing may be either zero.
                let found = stored_as.decode((*word).into());
                let wanted = once * steps as i32;
                if found != f64::from(wanted) {
                    return Err(Error::wrong_answer(format!(
                        "element {index} is {found}, not {wanted}"
                    )));
                }
            }
            Ok(())
        })
    }
}

fn run(context: &mut Context<'_>, number: Number) -> Result<RawResult> {
    let variants = context.driver.compute()?.variants(Kernel::Tensor(number), 0)?;
    let first =
        variants.first().ok_or_else(|| Error::unsupported("no tensor kernel fits the device"))?;
    let elements = factors(number, first.product);

    let sums = TensorSums {
        number,
        factors: [upload(context, number, &elements[0])?, upload(context, number, &elements[1])?],
        exact: multiply(&elements, first.product.depth as usize),
    };
    let samples = context.sample_loop(&sums, &variants)?;
    let caveat =
        variants.iter().find(|variant| variant.name == samples.variant).and_then(|v| v.caveat);
    Ok(RawResult {
        peak: Peak::rated(context.info().peak.matrix(number)),
        warnings: Vec::from_iter(caveat.map(|caveat| Warning::new("below-ceiling", caveat))),
        ..RawResult::new(samples, "a multiply-add as two operations")
            .with_threads(context.driver.threads())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_small(element: &i32) -> bool {
        [1, 2].contains(&element.abs())
    }

    /// Returns one of the eight slices of every row.
    fn slice_of(matrix: &[i32], depth: usize, slice: usize) -> Vec<i32> {
        matrix.chunks(depth / 8).skip(slice).step_by(8).flatten().copied().collect()
    }

    #[test]
    fn f8_sums_stay_small_and_no_element_is_zero() {
        let elements = factors(Number::F8, Product { rows: 64, columns: 128, depth: 256 });

        assert!(elements.iter().flatten().all(is_small));
        assert!(multiply(&elements, 256).iter().all(is_small));
    }

    /// No instruction makes less than 8 x 8 sums, and CUDA's take eight slices of a row in turn.
    #[test]
    fn leaving_out_any_slices_changes_every_tile_of_the_product() {
        for number in [Number::F16, Number::Tf32, Number::F8, Number::I8, Number::F64] {
            let depth = 256 / number.bytes() as usize;
            let [left, right] =
                factors(number, Product { rows: 64, columns: 128, depth: depth as u64 });
            let mut shares = Vec::new();
            for slice in 0..8 {
                let slices = [slice_of(&left, depth, slice), slice_of(&right, depth, slice)];
                shares.push(multiply(&slices, depth / 8));
            }
            for left_out in 1..256 {
                let mut is_tile_changed = [[false; 16]; 8];
                for index in 0..64 * 128 {
                    let slices = (0..8).filter(|slice| left_out >> slice & 1 == 1);
                    let lost: i32 = slices.map(|slice| shares[slice][index]).sum();
                    is_tile_changed[index / 128 / 8][index % 128 / 8] |= lost != 0;
                }
                assert_eq!(is_tile_changed, [[true; 16]; 8], "{number:?}: {left_out:08b}");
            }
        }
    }
}
