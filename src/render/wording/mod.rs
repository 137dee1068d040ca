//! How values, names and remarks read, the same on every page.

pub(super) mod footnotes;
pub(super) mod labels;
pub(super) mod margins;
pub(super) mod ranges;
pub(super) mod words;
