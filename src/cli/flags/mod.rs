//! The arguments that several commands share, and those whose values take some code to read.

mod axes;
mod model;
mod output;
mod questions;
mod run;
mod test_name;

pub(super) use axes::AxisArguments;
pub(super) use model::resolve_model;
pub(super) use output::OutputArguments;
pub(super) use questions::QuestionArguments;
pub(super) use run::RunArguments;
pub(super) use test_name::TestName;
