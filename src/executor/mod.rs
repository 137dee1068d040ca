//! What a worker process does, and the messages between it and its supervisor. In the command line
//! program, only this code loads drivers.

mod messages;
mod serve;

pub(crate) use messages::{Cue, Event, Request};
pub(crate) use serve::serve;
