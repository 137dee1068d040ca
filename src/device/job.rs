//! Kernels with their buffers, as a test hands them to a backend.

use super::kernel::{CacheLevel, GRANULE_BYTES, Kernel, SHARED_BYTES, Variant};
use super::memory::Block;
use super::number::Number;
use crate::error::{Error, Result};

/// A kernel with its buffers.
pub(crate) struct Job<'a> {
    pub kernel: Kernel,
    pub inputs: &'a [&'a dyn Block],
    pub output: &'a mut dyn Block,
    /// The number of bytes of each buffer that the kernel walks. It is the size that the variant
    /// was offered for.
    pub bytes: u64,
    /// A seed or a number of steps.
    pub argument: u32,
    /// The proof that a chase stays inside its buffer. A chase is refused without it, and no other
    /// kernel needs it.
    pub closed_links: Option<ClosedLinks>,
}

/// The proof that no link of a chase leads outside its buffer. Only `ChaseLinks` gives one.
pub(crate) struct ClosedLinks(pub(super) ());

impl Job<'_> {
    /// Fails unless the kernel stays inside the buffers.
    ///
    /// A backend that relies on this for an unsafe launch must pass the variant of the exact shape
    /// that it launches, and not the variant that its caller gave.
    pub fn check(&self, variant: &Variant) -> Result<()> {
        if self.kernel == Kernel::Chase && self.closed_links.is_none() {
            return Err(Error::invalid("the links of this chase were not checked"));
        }
        let input_bytes = match self.kernel {
            Kernel::Memory(op) => vec![self.bytes; op.inputs()],
            Kernel::Chase | Kernel::Check(_) => vec![self.bytes],
            Kernel::Reread(CacheLevel::Shared) => vec![SHARED_BYTES],
            Kernel::Reread(CacheLevel::First | CacheLevel::Outer) => vec![self.bytes],
            Kernel::Arithmetic(_) | Kernel::Squares | Kernel::Fill(_) => Vec::new(),
            Kernel::Tensor(number) => {
                let row_bytes = variant.product.depth * number.bytes();
                vec![variant.product.rows * row_bytes, variant.product.columns * row_bytes]
            }
        };
        let output_bytes = if self.kernel.stores() { self.bytes } else { 4 * variant.lanes.max(1) };
        let fits = self.bytes.is_multiple_of(GRANULE_BYTES)
            && self.inputs.len() == input_bytes.len()
            && self.inputs.iter().zip(input_bytes).all(|(input, bytes)| input.len() >= bytes)
            && self.output.len() >= output_bytes;
        if fits {
            return Ok(());
        }
        Err(Error::invalid(format!("the buffers do not suit {}", self.kernel.name())))
    }
}

/// A job that computes `product = transpose(left) * right` for square column-major matrices.
pub(crate) struct MatrixJob<'a> {
    pub number: Number,
    pub order: u32,
    pub left: &'a dyn Block,
    pub right: &'a dyn Block,
    pub product: &'a mut dyn Block,
}

impl Number {
    /// Returns the type in which a library stores the product of two matrices of this type.
    pub fn of_product(self) -> Number {
        match self {
            Number::F64 | Number::F32 | Number::F16 | Number::Bf16 | Number::I32 => self,
            Number::Tf32 => Number::F32,
            Number::F8 => Number::Bf16,
            Number::I8 => Number::I32,
        }
    }
}
