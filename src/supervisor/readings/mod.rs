//! Reads the monitors through workers: during a run, after a run, and for `watch`.

mod afterwards;
mod commands;
mod monitors;
mod sampler;

pub(super) use afterwards::{keep_failures, read_after_run};
pub(super) use monitors::MonitorWorkers;
pub(super) use sampler::watch;
