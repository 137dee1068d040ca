//! Data in, text out. Nothing here reads a device or prints.

// What a page holds, and its formats.
mod chart;
mod escape;
mod footnotes;
mod history_chart;
mod html;
mod labels;
mod markdown;
mod page;
mod plots;
mod ranges;
mod svg;
mod terminal;
mod words;

// Formats that need no page.
mod csv;
mod dashboard;
mod junit;
mod margins;
mod prometheus;
mod watch;

// The pages.
mod bench;
mod check;
mod comparison;
mod diag;
mod doctor;
mod facts;
mod fit;
mod fleet;
mod grid;
mod history;
mod info;
mod list;
mod matrix;
mod network;
mod plan;
mod problems;
mod report;
mod roofline;
mod rounds;
mod routes;
mod scaling;
mod stress;
mod sweep;
mod ticket;
mod topology;
mod totals;
mod view;

pub(crate) use self::csv::csv;
pub(crate) use check::check;
pub(crate) use dashboard::{Dashboard, Scroll};
pub(crate) use diag::{diagnosis, failed_hosts};
pub(crate) use escape::clean;
pub(crate) use fit::fit;
pub(crate) use fleet::fleet;
pub(crate) use junit::junit;
pub(crate) use page::Page;
pub(crate) use plan::{plan, rounds};
pub(crate) use prometheus::{LiveMetrics, saved_metrics};
pub(crate) use report::report;
pub(crate) use stress::{live_lines, live_table};
pub(crate) use terminal::Style;
pub(crate) use view::{View, web_page};
pub(crate) use watch::sample_lines;
