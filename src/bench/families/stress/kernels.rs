//! Our own kernels as loads, on bits that look random, since those draw the most power.

use crate::bench::engine::data::BlockIo;
use crate::bench::engine::{Context, Loop, Steps};
use crate::bench::families::compute::Chains;
use crate::bench::families::matrix::{ExactSum, exact_sum, random_elements};
use crate::device::Block;
use crate::device::kernel::{Kernel, Product, STEP_GRANULE, Variant, squares_answers};
use crate::device::number::Number;
use crate::error::{Error, Result};

/// Products of f16 matrices with random signs and mantissas.
pub(super) struct RandomProducts {
    factors: [Box<dyn Block>; 2],
    /// The elements of one product, as the host computes them.
    exact: Vec<ExactSum>,
}

impl RandomProducts {
    pub fn new(context: &Context<'_>, Product { rows, columns, depth }: Product) -> Result<Self> {
        let factors =
            [upload_factor(context, 0, rows * depth)?, upload_factor(context, 1, columns * depth)?];
        let mut exact = Vec::new();
        for row in 0..rows {
            for column in 0..columns {
                exact.push(exact_sum(Number::F16, depth, row, column));
            }
        }
        Ok(Self { factors, exact })
    }
}

/// Uploads the left factor if `matrix` is 0, and the right one if it is 1.
fn upload_factor(context: &Context<'_>, matrix: u64, elements: u64) -> Result<Box<dyn Block>> {
    let mut bytes = Vec::new();
    for index in 0..elements / 4 {
        bytes.extend(random_elements(Number::F16, matrix, index).to_le_bytes());
    }
    context.upload(&bytes)
}

impl Loop for RandomProducts {
    fn kernel(&self) -> Kernel {
        Kernel::Tensor(Number::F16)
    }

    fn inputs(&self) -> (Vec<&dyn Block>, u64) {
        (self.factors.iter().map(|factor| &**factor).collect(), 0)
    }

    fn steps(&self, _: &Variant) -> Steps {
        Steps { first: 1, factor: 2, max: 1 << 15 }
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
        // Matrix units cut each partial sum short, and those errors all lean one way.
        let partial_sums = f64::from(steps) * variant.product.depth as f64 / 8.0;
        let tolerance = 1e-3 + 2.0 * f64::from(f32::EPSILON) * partial_sums;
        io.visit(output, 4 * variant.lanes, |first, words| {
            let exact = self.exact.iter().cycle().skip(first as usize % self.exact.len());
            for (index, (word, wanted)) in (first..).zip(words.iter().zip(exact)) {
                let found = f64::from(f32::from_bits(*word)) / f64::from(steps);
                if wanted.rejects(found, tolerance) {
                    return Err(Error::wrong_answer(format!(
                        "element {index} is {found:.3}, not {:.3}",
                        wanted.value
                    )));
                }
            }
            Ok(())
        })
    }
}

pub(super) struct Squares {
    pub is_cpu: bool,
}

impl Loop for Squares {
    fn kernel(&self) -> Kernel {
        Kernel::Squares
    }

    fn inputs(&self) -> (Vec<&dyn Block>, u64) {
        (Vec::new(), 0)
    }

    /// Some software drivers end any loop after 65,535 rounds, of 16 steps here.
    fn steps(&self, _: &Variant) -> Steps {
        Steps { first: STEP_GRANULE, factor: 2, max: if self.is_cpu { 1 << 24 } else { 1 << 19 } }
    }

    fn work(&self, variant: &Variant) -> f64 {
        Chains(Number::F32).work(variant)
    }

    fn check(
        &self,
        io: BlockIo<'_>,
        output: &dyn Block,
        variant: &Variant,
        steps: u32,
    ) -> Result<()> {
        // A device may fuse its multiply-adds or not, and either answer is right.
        let fused = squares_answers(variant.chains, steps, true);
        let Err(error) = io.check_lanes(output, variant.lanes, &fused) else { return Ok(()) };
        let unfused = squares_answers(variant.chains, steps, false);
        io.check_lanes(output, variant.lanes, &unfused).map_err(|_| error)
    }
}
