//! The formats for other programs, which need no page.

pub(super) mod csv;
pub(super) mod junit;
pub(super) mod prometheus;
