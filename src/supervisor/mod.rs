//! Carries out an order: plans it, runs one or many workers, and concludes. It loads no driver.
//!
//! `run` is the place to start reading. `readings` asks the monitors, `measuring` runs the tests on
//! this machine, `remote` hands an order to other machines, and `network` tests between them.

mod discovery;
mod measuring;
mod network;
mod order;
mod readings;
mod remote;
mod run;
mod workers;

pub(crate) use discovery::discover;
pub(crate) use network::{Orders, measure_network, split_order};
pub(crate) use order::{
    DiagOptions, Exit, Level, Loading, Notice, Order, Response, StressOptions, Task, WatchOptions,
};
pub(crate) use remote::{ask_all, ask_all_together, runs_together, serve_remote, watch_all};
