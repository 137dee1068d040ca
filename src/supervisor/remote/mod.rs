//! An order carried out by another machine's devtool, through the system's `ssh`.

mod client;
mod in_step;
mod links;
mod messages;
mod relay;
mod server;
mod together;
mod watching;

pub(crate) use client::ask_all;
pub(super) use client::failed;
pub(super) use links::{Heard, Links, with_links};
pub(super) use messages::{Ending, Instruction, Part};
pub(crate) use server::serve_remote;
pub(crate) use together::{ask_all_together, runs_together};
pub(crate) use watching::watch_all;
