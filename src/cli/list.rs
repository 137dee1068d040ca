//! The `list` command, which shows one row for each device.

use super::flags::RunArguments;
use crate::error::Result;
use crate::output::Output;
use crate::runner;
use crate::supervisor::{Exit, Task};

#[derive(clap::Args, Default)]
#[command(after_help = "\
Examples:
  devtool list
  devtool list --json
  devtool list --host 'gpu[01-04]'")]
pub(super) struct ListArguments {
    #[command(flatten)]
    run_arguments: RunArguments,
}

pub(super) fn run(arguments: &ListArguments, output: &Output) -> Result<Exit> {
    runner::run_task(Task::List, &[], &arguments.run_arguments.options(), output)
}
