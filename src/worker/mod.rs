//! Child processes and ssh. Drivers crash, hang and print, so they run in a process of their own.

mod child;
mod clock;
mod hosts;
mod interrupt;
mod launcher;
pub(crate) mod platform;
mod pool;
mod process;
pub(crate) mod protocol;
mod ssh;

pub(crate) use child::{serve, stdin_lines};
pub(crate) use clock::Moment;
pub(crate) use hosts::{Hosts, each_host_once};
pub(crate) use interrupt::{
    catch_rare_signals, catch_signals, catch_signals_and_end, interrupt, interrupted, sleep_until,
};
pub(crate) use launcher::Launcher;
pub(crate) use platform::{check_stdout, limit_allocator_arenas};
pub(crate) use pool::{HostEvent, for_each_host, make_room_for, max_hosts_at_once};
pub(crate) use process::{NoMessage, Process};
pub(crate) use protocol::WORKER_ARGUMENT;
pub(crate) use ssh::{SERVE_ARGUMENT, Ssh};
