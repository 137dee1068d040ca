//! Charts, as SVG and as lines of text.

pub(super) mod chart;
pub(super) mod history_chart;
pub(super) mod plots;
pub(super) mod svg;
pub(super) mod text;
