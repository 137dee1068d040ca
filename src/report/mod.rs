//! The JSON documents: their types, and reading, redacting and saving them.

mod document;
#[cfg(feature = "cli")]
mod file_id;
#[cfg(feature = "cli")]
mod fleet;
#[cfg(feature = "cli")]
mod load;
mod measurement;
#[cfg(feature = "cli")]
mod read;
#[cfg(feature = "cli")]
mod redact;
mod round;
#[cfg(feature = "cli")]
mod sample;
#[cfg(feature = "cli")]
mod save;
mod saved;
mod series;
#[cfg(feature = "cli")]
mod temporary;
mod verdict;

pub use document::*;
pub use measurement::*;
pub use round::Round;
pub(crate) use saved::Saved;
pub use series::Point;
pub(crate) use series::{rate_at_share, share_of_power_limit, stretches};
pub use verdict::{Judgement, NotChecked, Verdict, VerdictStatus};
#[cfg(feature = "cli")]
pub(crate) use {
    file_id::FileId,
    fleet::Fleet,
    read::{Documents, read_documents, read_each_report, read_reports},
    redact::redact,
    sample::{ProcessCommand, Sample, SampledDevice, Snapshot},
    save::{Destination, to_json},
};
