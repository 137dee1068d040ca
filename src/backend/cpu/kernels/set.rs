//! One instruction set's kernels.

use super::arithmetic::ArithmeticKernel;
use super::memory::MemoryKernel;
use crate::device::kernel::Kernel;

/// The kernels of one instruction set. Only sets that this CPU has ever leave `kernels`,
/// which is what makes running their kernels safe.
pub(crate) struct InstructionSet {
    pub name: &'static str,
    pub memory: &'static [MemoryKernel],
    pub(super) arithmetic: &'static [ArithmeticKernel],
    pub(super) is_present: fn() -> bool,
}

impl InstructionSet {
    pub fn arithmetic_for(&self, kernel: Kernel) -> Option<&'static ArithmeticKernel> {
        self.arithmetic.iter().find(|candidate| candidate.kernel == kernel)
    }
}
