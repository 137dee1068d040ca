//! The machine that every backend runs on: its cores, its memory and the limits on both.

mod cgroup;
mod limits;
mod nodes;
mod placement;
mod process;
mod region;
mod scheduling;
pub(crate) mod sysroot;
mod threads;
mod topology;

#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(not(any(target_os = "macos", windows)), path = "linux.rs")]
mod platform;

pub(crate) use cgroup::{Quota, cpu_quota, quota, throttled_periods};
pub(crate) use limits::HostMemory;
pub(crate) use nodes::{bind_to_node, check_on_node, free_on_node, memory_nodes};
pub(crate) use placement::NodeBinding;
pub(crate) use platform::pin_thread;
#[cfg(feature = "cli")]
pub(crate) use process::process_command;
pub(crate) use process::process_name;
pub(crate) use region::Region;
#[cfg(feature = "cli")]
pub(crate) use scheduling::count_pauses;
pub(crate) use scheduling::{CoreUse, pauses, thread_time};
pub(crate) use threads::run_at_once;
pub(crate) use topology::{Core, Topology};
