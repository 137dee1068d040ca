//! The CPU's kernels, written once over [`memory::Vector`] and built for each instruction set.

#[macro_use]
mod arithmetic;
#[macro_use]
mod memory;

#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

pub(super) use arithmetic::ArithmeticKernel;
pub(super) use memory::{MemoryKernel, Span};

use crate::device::kernel::Number;

/// The kernels of one instruction set. Only sets that this CPU has ever leave the module,
/// which is what makes running their kernels safe.
pub(super) struct InstructionSet {
    pub name: &'static str,
    pub memory: &'static [MemoryKernel],
    arithmetic: &'static [ArithmeticKernel],
    is_present: fn() -> bool,
}

impl InstructionSet {
    pub fn arithmetic_for(&self, number: Number) -> Option<&'static ArithmeticKernel> {
        self.arithmetic.iter().find(|kernel| kernel.number == number)
    }
}

#[cfg(target_arch = "aarch64")]
use neon::SETS;
#[cfg(target_arch = "x86_64")]
use x86::SETS;
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
static SETS: [InstructionSet; 0] = [];

/// This CPU's vector instruction sets, widest first.
pub(super) fn vector_sets() -> Vec<&'static InstructionSet> {
    SETS.iter().filter(|set| (set.is_present)()).collect()
}

/// The vector sets and the portable fallback.
pub(super) fn available() -> Vec<&'static InstructionSet> {
    vector_sets().into_iter().chain([&portable::SET]).collect()
}

/// The sets worth measuring: the fallback only where there is nothing else.
pub(super) fn fastest() -> Vec<&'static InstructionSet> {
    let mut sets = available();
    sets.truncate((sets.len() - 1).max(1));
    sets
}
