//! The text for values, names and footnotes that all pages share.

pub(super) mod footnotes;
pub(super) mod labels;
pub(super) mod ranges;
pub(super) mod verdict_figures;
pub(super) mod words;
