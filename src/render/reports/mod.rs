//! Whole pages for one report, several, a fleet or a history.

pub(super) mod comparison;
pub(super) mod fleet;
pub(super) mod history;
pub(super) mod report;
pub(super) mod ticket;
pub(super) mod view;
