//! Follows each host's cards over time. A report is reduced to its figures and counts as it is
//! read, so that years of reports fit in memory.

mod digest;
mod recorder;
mod timeline;

pub(crate) use digest::COUNTERS;
pub(super) use digest::DamageCounter;
pub(crate) use recorder::Recorder;
pub(crate) use timeline::{CardHistory, History, HostHistory, Series};
pub(super) use timeline::{Figure, ShortRun};
