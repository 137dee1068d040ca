//! The code that the CUDA and ROCm backends share. HIP copies CUDA's driver API call for call, so
//! one kind of open device serves both, and a [`Dialect`] supplies what differs.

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
pub(super) use calls::{Handle, SimtCalls, Vendor};
pub(super) use describe::{Attributes, SimtCard, cards};
pub(super) use dialect::{Dialect, NcclSearch, PeerAddress};
use session::SimtSession;

use crate::device::{Compute, Copier, DeviceInfo, Driver, Memory};
use crate::error::Result;

/// The source of the kernels, for a dialect that compiles them at run time.
pub(super) const KERNEL_SOURCE: &str = concat!(
    include_str!("kernels/common.cu"),
    include_str!("kernels/base.cu"),
    include_str!("kernels/half.cu"),
    include_str!("kernels/f64.cu"),
    include_str!("kernels/squares.cu"),
    include_str!("kernels/cache.cu"),
    include_str!("kernels/pattern.cu")
);

/// The source of AMD's matrix kernels. They are compiled separately, so that the other kernels
/// still work if the compiler fails on these.
pub(super) const AMD_TENSOR_SOURCE: &str =
    concat!(include_str!("kernels/common.cu"), include_str!("kernels/amd_tensor.cu"));

/// An open CUDA or HIP card.
struct SimtGpu {
    info: DeviceInfo,
    threads_per_unit: Option<u32>,
    /// Whether the driver says that it has no memory pool for this card.
    lacks_pool: bool,
    session: Arc<SimtSession>,
}

pub(super) fn open(
    card: SimtCard,
    info: DeviceInfo,
    dialect: Box<dyn Dialect>,
) -> Result<Arc<dyn Driver>> {
    Ok(Arc::new(SimtGpu {
        info,
        threads_per_unit: card.count(card.attributes.threads_per_unit, 1 << 16),
        lacks_pool: card.flag(card.attributes.memory_pools) == Some(false),
        session: Arc::new(SimtSession::new(card, dialect)?),
    }))
}

impl Driver for SimtGpu {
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
