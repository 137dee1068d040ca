//! Turns reports and verdicts into text. Nothing here reads a device or prints.
//!
//! Most functions build a [`Page`] of headings, tables, notes and charts. The caller then chooses
//! the format in which the page is written.
//!
//! | Module | Job |
//! |---|---|
//! | `reports` | Whole pages for one report, several reports, a fleet or a history |
//! | `devices` | The pages of `list`, `info` and `doctor` |
//! | `results` | The parts of a page that show measured figures |
//! | `verdicts` | The parts of a page that show the judge's answers |
//! | `fit` | The page of `fit` |
//! | `live` | What `watch` shows while it runs |
//! | `exports` | CSV, JUnit XML and Prometheus metrics, which need no page |
//! | `formats` | The `Page` type, and its output for a terminal, as Markdown and as HTML |
//! | `charts` | Charts, as SVG and as lines of text |
//! | `wording` | The text for values, names and footnotes that all pages share |

mod charts;
mod devices;
mod exports;
mod fit;
mod formats;
mod live;
mod reports;
mod results;
mod verdicts;
mod wording;

pub(crate) use exports::csv::csv;
pub(crate) use exports::junit::junit;
pub(crate) use exports::prometheus::{LiveMetrics, saved_metrics};
pub(crate) use fit::fit;
pub(crate) use formats::escape::clean;
pub(crate) use formats::page::Page;
pub(crate) use formats::terminal::Style;
pub(crate) use live::dashboard::{Dashboard, Scroll};
pub(crate) use live::watch::sample_lines;
pub(crate) use reports::fleet::fleet;
pub(crate) use reports::report::report;
pub(crate) use reports::view::{View, web_page};
pub(crate) use results::plan::{plan, rounds};
pub(crate) use results::stress::{live_lines, live_table};
pub(crate) use verdicts::check::check;
pub(crate) use verdicts::diag::{diagnosis, failed_hosts};
