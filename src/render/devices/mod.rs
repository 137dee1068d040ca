//! The pages that show what a machine has: `list`, `info` and `doctor`.

pub(super) mod doctor;
pub(super) mod facts;
pub(super) mod info;
pub(super) mod list;
pub(super) mod topology;
