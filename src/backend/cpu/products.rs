//! The ways in which this CPU can run the tensor kernel. Each thread makes one copy of the product.

use super::kernels;
use super::kernels::product::{COLUMNS, ROW_WORDS, ROWS};
use crate::device::kernel::{Product, Variant};
use crate::device::number::Number;
use crate::error::{Error, Result};

/// The number of words in one copy of the product.
pub(super) const WORDS: usize = ROWS * COLUMNS;

pub(super) fn variants(number: Number, threads: u64) -> Result<Vec<Variant>> {
    let depth = 4 * ROW_WORDS as u64 / number.bytes();
    let product = Product { rows: ROWS as u64, columns: COLUMNS as u64, depth };
    let lanes = WORDS as u64 * threads;
    let mut variants = Vec::new();
    let mut caveat = None;
    for (id, kernel) in kernels::products(number).into_iter().enumerate() {
        if (kernel.is_permitted)() {
            let name = kernel.name.to_owned();
            variants.push(Variant { name, lanes, product, caveat, id, ..Variant::default() });
        } else {
            caveat = Some("this CPU has AMX, and the system does not let this process use it");
        }
    }
    if variants.is_empty() {
        let name = number.name();
        return Err(Error::unsupported(format!("this CPU has no {name} dot-product instructions")));
    }
    Ok(variants)
}
