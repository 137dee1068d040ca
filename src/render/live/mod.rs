//! What `watch` shows: lines for a log, or a full screen.

pub(super) mod dashboard;
pub(super) mod watch;
