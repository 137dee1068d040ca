//! The parts of a page that show the judge's answers.

pub(super) mod check;
pub(super) mod diag;
pub(super) mod grid;
pub(super) mod problems;
