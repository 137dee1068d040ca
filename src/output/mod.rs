//! Delivers what a command has to show: to the standard streams, to files, or to a full screen.

mod documents;
mod inputs;
mod junit;
mod man_page;
mod pattern;
mod progress;
mod samples;
mod screen;
mod settings;
mod streams;

pub(crate) use documents::{ReportFormat, show_documents};
pub(crate) use inputs::Inputs;
pub(crate) use junit::Junit;
pub(crate) use man_page::man_page;
pub(crate) use pattern::PathPattern;
pub(crate) use progress::ProgressDisplay;
pub(crate) use samples::SampleOutputs;
pub(crate) use settings::{Output, refresh, save};
pub(crate) use streams::{check_stdout, print, print_message, terminal_style};
