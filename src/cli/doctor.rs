//! The `doctor` command, which says why a device is missing or slow.

use clap::ValueHint;

use super::flags::RunArguments;
use crate::error::Result;
use crate::output::Output;
use crate::runner;
use crate::supervisor::{Exit, Task};

const DEFAULT_PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  devtool doctor
  devtool doctor --torch .venv/bin/python")]
pub(super) struct DoctorArguments {
    /// Also ask this interpreter's PyTorch what it sees
    #[arg(long, value_name = "PYTHON", num_args = 0..=1, value_hint = ValueHint::CommandName,
        default_missing_value = DEFAULT_PYTHON)]
    torch: Option<String>,
    #[command(flatten)]
    run_arguments: RunArguments,
}

pub(super) fn run(arguments: &DoctorArguments, output: &Output) -> Result<Exit> {
    let task = Task::Doctor(arguments.torch.clone());
    runner::run_task(task, &[], &arguments.run_arguments.options(), output)
}
