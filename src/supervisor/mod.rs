//! What a command does: plan, run one or many workers, and conclude. It loads no driver.

mod afterwards;
mod commands;
mod device_run;
mod diagnosing;
mod discovery;
mod measuring;
mod monitors;
mod network;
mod order;
mod recording;
mod remote;
mod repeating;
mod rounds;
mod run;
mod sampler;
mod stressing;
mod workers;

pub(crate) use discovery::discover;
pub(crate) use network::{Orders, measure_network, split_order};
pub(crate) use order::{
    DiagOptions, Exit, Level, Loading, Notice, Order, Response, StressOptions, Task, WatchOptions,
};
pub(crate) use remote::{ask_all, ask_all_together, runs_together, serve_remote, watch_all};
