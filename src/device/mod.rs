//! What a device is: its name, its facts, and the traits that a backend implements.

mod cores;
mod driver;
mod health;
mod info;
mod job;
pub(crate) mod kernel;
mod links;
mod memory;
mod name;
mod node;
pub(crate) mod number;
pub(crate) mod pattern;
mod pool;
mod readings;
mod storage;
mod timing;
mod topology;

pub(crate) use cores::{Cores, LoadedChase};
pub(crate) use driver::*;
pub use health::{Health, LogLine, Sensor, Xid};
pub use info::*;
pub(crate) use job::{Job, MatrixJob};
pub(crate) use links::ChaseLinks;
pub(crate) use memory::*;
pub use memory::{MemoryKind, RawHandle};
pub(crate) use name::{Address, Api, Name, Route, normalise_pci};
pub use node::{NetInfo, Node, RdmaPort};
pub(crate) use pool::Pool;
pub use readings::*;
pub(crate) use storage::*;
pub(crate) use timing::Timing;
pub(crate) use topology::{FabricLinks, PciPlace, PcieDistance, Wiring};
pub use topology::{NetworkPort, PeerPath, Topology};
