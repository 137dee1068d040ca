//! The transport to other processes: child processes, ssh and other launchers, and lines over a
//! pipe. Drivers crash, hang and print, so they run in a process of their own. Nothing here knows
//! what the lines mean.

mod child;
mod launcher;
mod lines;
mod platform;
mod pool;
mod ssh;

pub(crate) use child::{ChildProcess, NoMessage, WORKER_ARGUMENT};
pub(crate) use launcher::{Launcher, slurm_node_list};
pub(crate) use lines::{send_line, stdin_lines};
pub(crate) use platform::{die, take_stdout};
pub(crate) use pool::{HostEvent, for_each_host, make_room_for, max_hosts_at_once};
pub(crate) use ssh::{SERVE_ARGUMENT, Ssh};
