//! The backends and monitors. A new one is a folder here and an entry in one of these lists.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod disk;
mod net;
#[cfg(feature = "oneapi")]
mod oneapi;
#[cfg(feature = "opencl")]
mod opencl;
#[cfg(feature = "rocm")]
mod rocm;
#[cfg(feature = "wgpu")]
mod wgpu;

#[cfg(any(feature = "cuda", feature = "rocm", feature = "oneapi"))]
mod dynamic;
mod facts;
mod listing;
pub(crate) mod pci;
#[cfg(any(feature = "cuda", feature = "rocm", feature = "oneapi", feature = "opencl"))]
mod pinned;
#[cfg(feature = "cuda")]
mod pip;
#[cfg(any(feature = "cuda", feature = "rocm"))]
mod simt;

use crate::device::{Backend, Monitor};
use crate::error::Result;

/// Every backend, in the order in which reports list them. Between routes of equal rank, the
/// earlier backend wins.
pub(crate) static BACKENDS: &[&dyn Backend] = &[
    &cpu::Cpu,
    #[cfg(feature = "cuda")]
    &cuda::Cuda,
    #[cfg(feature = "rocm")]
    &rocm::Rocm,
    #[cfg(feature = "wgpu")]
    &wgpu::Wgpu,
    #[cfg(feature = "opencl")]
    &opencl::OpenCl,
    #[cfg(feature = "oneapi")]
    &oneapi::OneApi,
    &disk::DiskBackend,
    &net::Net,
];

/// A source of live readings.
pub(crate) struct MonitorSource {
    pub name: &'static str,
    pub reads_cpu: bool,
    pub open: fn() -> Result<Box<dyn Monitor>>,
}

/// Every monitor. Where two give the same reading, the earlier wins.
pub(crate) static MONITORS: &[MonitorSource] = &[
    MonitorSource { name: "sysinfo", reads_cpu: true, open: cpu::monitor },
    #[cfg(feature = "cuda")]
    MonitorSource { name: "nvml", reads_cpu: false, open: cuda::monitor },
    MonitorSource { name: "sysfs", reads_cpu: false, open: pci::monitor },
];
