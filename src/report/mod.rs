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
#[cfg(feature = "cli")]
mod sample;
#[cfg(feature = "cli")]
mod save;
mod series;
#[cfg(feature = "cli")]
mod temporary;

pub use document::*;
pub use measurement::*;
pub use series::Point;
#[cfg(feature = "cli")]
pub(crate) use {
    file_id::FileId,
    fleet::Fleet,
    read::{Documents, Saved, read_documents, read_reports},
    redact::redact,
    sample::{ProcessCommand, Sample, SampledDevice, Snapshot},
    save::{Destination, to_json},
};
