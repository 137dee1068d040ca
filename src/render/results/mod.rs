//! The parts of a page that show measured figures.

pub(super) mod bench;
pub(super) mod matrix;
pub(super) mod network;
pub(super) mod plan;
pub(super) mod roofline;
pub(super) mod rounds;
pub(super) mod routes;
pub(super) mod scaling;
pub(super) mod stress;
pub(super) mod sweep;
pub(super) mod totals;
