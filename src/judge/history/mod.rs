//! Each host's cards over time. A report is boiled down to its figures and counts as it is read, so
//! years of them fit in memory.

mod digest;
mod recorder;
mod timeline;

pub(crate) use digest::COUNTERS;
pub(crate) use recorder::Recorder;
pub(crate) use timeline::{CardHistory, History, HostHistory, Series};
pub(super) use {digest::Counter, timeline::Figure};
