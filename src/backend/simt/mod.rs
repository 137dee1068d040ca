//! What CUDA and HIP share. HIP copies CUDA's driver API call for call, so one open device
//! serves both, and a [`Dialect`] supplies the rest.

mod allocation;
mod blas;
mod calls;
mod compute;
mod copies;
mod describe;
mod dialect;
mod memory;
mod nccl;
mod session;
mod shapes;

use std::sync::Arc;

pub(super) use blas::BlasSearch;
pub(super) use calls::{Calls, Handle, Vendor};
pub(super) use describe::{Attributes, Card, cards};
pub(super) use dialect::Dialect;
use session::Session;

use crate::device::{Compute, Copier, DeviceInfo, Driver, Memory};
use crate::error::Result;

/// The kernels, for a dialect that compiles them at run time.
pub(super) const KERNEL_SOURCE: &str = concat!(
    include_str!("kernels/common.cu"),
    include_str!("kernels/base.cu"),
    include_str!("kernels/half.cu"),
    include_str!("kernels/f64.cu"),
    include_str!("kernels/squares.cu"),
    include_str!("kernels/cache.cu"),
    include_str!("kernels/pattern.cu")
);

/// AMD's matrix kernels are compiled apart, so that a compiler which fails on them costs no other.
pub(super) const AMD_TENSOR_SOURCE: &str =
    concat!(include_str!("kernels/common.cu"), include_str!("kernels/amd_tensor.cu"));

/// An open card.
struct Gpu {
    info: DeviceInfo,
    threads_per_unit: Option<u32>,
    lacks_pool: bool,
    session: Arc<Session>,
}

pub(super) fn open(
    card: Card,
    info: DeviceInfo,
    dialect: Box<dyn Dialect>,
) -> Result<Arc<dyn Driver>> {
    Ok(Arc::new(Gpu {
        info,
        threads_per_unit: card.count(card.attributes.threads_per_unit, 1 << 16),
        lacks_pool: card.flag(card.attributes.memory_pools) == Some(false),
        session: Arc::new(Session::new(card, dialect)?),
    }))
}

impl Driver for Gpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn memory(&self) -> &dyn Memory {
        self
    }

    fn copier(&self) -> Result<&dyn Copier> {
        Ok(self)
    }

    fn compute(&self) -> Result<&dyn Compute> {
        Ok(self)
    }
}
