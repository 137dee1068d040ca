//! GPUs as the PCI bus shows them in Linux's sysfs, with or without a driver.

mod bus;
mod clients;
pub(super) mod kfd;
mod links;
mod monitor;
mod node;
mod ports;
mod ras;
mod sensors;
mod throttling;
mod wiring;
mod xgmi;
mod xid;

pub(crate) use bus::{BusCard, cards};
pub(super) use monitor::open as monitor;
pub(super) use node::host_memory_errors;
