//! Runs a command from start to end. It gives the order to the supervisor, here or on other hosts,
//! and passes the progress and the reports to the output.

mod finished;
mod fleet;
mod fleet_files;
mod host_list;
mod options;
mod report_file;
mod tasks;
mod watching;

pub(crate) use host_list::HostList;
pub(crate) use options::RunOptions;
pub(crate) use tasks::{carry_out, discover_here, prepare_order, run_task};
pub(crate) use watching::{WatchRequest, watch};
