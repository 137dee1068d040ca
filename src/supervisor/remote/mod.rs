//! Has another machine's devtool carry out an order, through the system's `ssh` or another
//! launcher.

mod client;
mod connections;
mod in_step;
mod logins;
mod messages;
mod relay;
mod server;
mod together;
mod watching;

pub(crate) use client::ask_all;
pub(super) use client::failed_response;
pub(super) use connections::{Connections, HostNews, with_connections};
pub(super) use messages::{Ending, Instruction, Part};
pub(crate) use server::serve_remote;
pub(crate) use together::{ask_all_together, runs_together};
pub(crate) use watching::watch_all;
