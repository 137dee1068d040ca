//! Find a machine's compute devices, hold memory on them, and measure them.
//!
//! Drivers load at run time, so a program builds with no vendor SDK and runs with no driver.
//! Nothing here prints or exits, and bad input is an [`Error`], not a panic.
//!
//! ```
//! let device = devtool::device("cpu")?; // the same name gives the same shared device
//! let mut buffer = device.alloc(1 << 20)?; // back to the cache when its last handle drops
//! buffer.write(0, &[1, 2, 3])?;
//! let mut bytes = [0u8; 3];
//! buffer.read(0, &mut bytes)?;
//! assert_eq!(bytes, [1, 2, 3]);
//! assert_eq!(device.stats().peak_bytes, 1 << 20);
//! # Ok::<(), devtool::Error>(())
//! ```
//!
//! [`discover`] lists the devices, [`device()`] opens one, and [`bench()`] measures it.
//! [`Device::health`] and [`judge()`] say whether a machine is good.
//! [`fit()`] tells which devices can hold a model.
//!
//! The Cargo features `cuda`, `rocm`, `oneapi`, `opencl` and `wgpu` each add a backend, and `cli`
//! the command line. All are on by default; with none, `cpu` and `disk` still work.

// Backends and the command line share helpers, so only the full build can tell what is unused.
#![cfg_attr(
    not(all(
        feature = "cli",
        feature = "cuda",
        feature = "rocm",
        feature = "oneapi",
        feature = "opencl",
        feature = "wgpu"
    )),
    allow(dead_code, unused_imports)
)]

// Each module imports only those above it.
mod error;

mod statistics;
mod sync;
mod units;

#[cfg(test)]
mod testing;
mod text;

mod device;

mod report;

mod host;

mod backend;

mod memory;

mod dispatch;

mod bench;

mod judge;

#[cfg(feature = "cli")]
mod doctor;
mod fit;

#[cfg(feature = "cli")]
mod process;

#[cfg(feature = "cli")]
mod worker;

#[cfg(feature = "cli")]
mod executor;

#[cfg(feature = "cli")]
mod supervisor;

#[cfg(feature = "cli")]
mod render;

#[cfg(feature = "cli")]
mod output;

#[cfg(feature = "cli")]
mod runner;

#[cfg(feature = "cli")]
mod cli;

pub use bench::{BenchOptions, bench};
/// The `devtool` binary's entry point. It is not part of the library's interface.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as __main;
pub use device::{
    Board, Cache, CoreClass, CpuInfo, DeviceInfo, DeviceKind, DiskInfo, Health, Link, LogLine,
    MemoryInfo, MemoryKind, NetInfo, NetworkPort, Node, PcieHop, Peaks, PeerPath, Process,
    RawHandle, RdmaPort, Readings, Sensor, Topology, Xid,
};
pub use dispatch::{device, discover, primary_device, set_primary_device};
pub use error::{Error, ErrorKind, Result};
pub use fit::{
    Candidate, Fit, FitOptions, FitStatus, Model, Offload, Placement, Quantisation, fit,
};
pub use judge::judge;
pub use memory::{Buffer, Device};
pub use report::{
    BackendReport, BackendStatus, Conditions, Finding, Host, HostStatus, Judgement, Measurement,
    Method, NotChecked, Param, Point, Report, Round, Severity, Stats, Status, Tool, Verdict,
    VerdictStatus, Warning,
};

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct ManualExamples;
