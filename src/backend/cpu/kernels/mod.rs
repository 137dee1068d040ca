//! The CPU's kernels, written once over [`memory::Vector`] and built for each instruction set.

#[macro_use]
mod arithmetic;
#[macro_use]
mod memory;
#[macro_use]
pub(super) mod product;

#[cfg(target_arch = "x86_64")]
mod amx;
#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(target_arch = "aarch64")]
mod neon_products;
mod portable;
mod set;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;
#[cfg(target_arch = "x86_64")]
mod x86_products;

pub(super) use arithmetic::ArithmeticKernel;
pub(super) use memory::{MemoryKernel, Span};

#[cfg(target_arch = "aarch64")]
use neon::SETS;
#[cfg(target_arch = "x86_64")]
use x86::SETS;

#[cfg(target_arch = "aarch64")]
use neon_products::PRODUCTS;
#[cfg(target_arch = "x86_64")]
use x86_products::PRODUCTS;

use crate::device::number::Number;
use product::ProductKernel;
use set::InstructionSet;
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
static SETS: [InstructionSet; 0] = [];
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
static PRODUCTS: &[ProductKernel] = &[];

/// Returns this CPU's matrix and dot-product kernels for a number type, the likeliest winner first.
pub(super) fn products(number: Number) -> Vec<&'static ProductKernel> {
    PRODUCTS.iter().filter(|kernel| kernel.number == number && (kernel.is_present)()).collect()
}

/// Returns this CPU's vector instruction sets, widest first.
pub(super) fn vector_sets() -> Vec<&'static InstructionSet> {
    SETS.iter().filter(|set| (set.is_present)()).collect()
}

/// Returns the vector sets and the portable fallback.
pub(super) fn available() -> Vec<&'static InstructionSet> {
    vector_sets().into_iter().chain([&portable::SET]).collect()
}

/// Returns the sets that are worth measuring. The fallback is among them only if there is no other.
pub(super) fn fastest() -> Vec<&'static InstructionSet> {
    let mut sets = available();
    sets.truncate((sets.len() - 1).max(1));
    sets
}
