//! Our own kernels as loads, on bits that look random, since those draw the most power.

use crate::bench::engine::data::BlockIo;
use crate::bench::engine::{Context, Loop, Steps};
use crate::bench::families::compute::Chains;
use crate::bench::families::matrix::{exact_sum, random_elements};
use crate::device::Block;
use crate::device::kernel::{Kernel, Product, STEP_GRANULE, Variant, squares_answers};
use crate::device::number::Number;
use crate::error::{Error, Result};

/// Products of f16 matrices with random signs and mantissas.
pub(super) struct Products {
    factors: [Box<dyn Block>; 2],
    /// Each element of one product, with the typical size of such a sum.
    exact: Vec<(f64, f64)>,
}

impl Products {
    pub fn new(context: &Context<'_>, Product { rows, columns, depth }: Product) -> Result<Self> {
        let upload = |matrix: u64, rows: u64| {
            let eights = (0..rows * depth / 4).map(|nth| random_elements(Number::F16, matrix, nth));
            context.upload(&Vec::from_iter(eights.flat_map(u64::to_le_bytes)))
        };
        let exact = |index: u64| exact_sum(Number::F16, depth, index / columns, index % columns);
        Ok(Self {
            factors: [upload(0, rows)?, upload(1, columns)?],
            exact: (0..rows * columns).map(exact).collect(),
        })
    }
}

impl Loop for Products {
    fn kernel(&self) -> Kernel {
        Kernel::Tensor(Number::F16)
    }

    fn inputs(&self) -> (Vec<&dyn Block>, u64) {
        (self.factors.iter().map(|factor| &**factor).collect(), 0)
    }

    fn steps(&self, _: &Variant) -> Steps {
        Steps { first: 1, factor: 2, most: 1 << 15 }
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
            for (index, (word, (wanted, typical))) in (first..).zip(words.iter().zip(exact)) {
                let found = f64::from(f32::from_bits(*word)) / f64::from(steps);
                if found.is_nan() || (found - wanted).abs() > (wanted.abs() + typical) * tolerance {
                    return Err(Error::wrong_answer(format!(
                        "element {index} is {found:.3}, not {wanted:.3}"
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
        Steps { first: STEP_GRANULE, factor: 2, most: if self.is_cpu { 1 << 24 } else { 1 << 19 } }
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
        let check = |is_fused| {
            io.check_lanes(output, variant.lanes, &squares_answers(variant.chains, steps, is_fused))
        };
        check(true).or_else(|error| check(false).map_err(|_| error))
    }
}
