//! The `info` command, which shows what devices can do.

use super::flags::RunArguments;
use crate::device::Name;
use crate::error::Result;
use crate::output::Output;
use crate::runner;
use crate::supervisor::{Exit, Task};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  devtool info
  devtool info cpu disk:.
  devtool info --topology
  devtool info gpu:0 --json")]
pub(super) struct InfoArguments {
    /// The devices to show [default: all]
    #[arg(value_name = "DEVICE")]
    devices: Vec<Name>,
    /// Show the links between GPUs, and each one's CPUs and network ports
    #[arg(long)]
    topology: bool,
    #[command(flatten)]
    run_arguments: RunArguments,
}

pub(super) fn run(arguments: &InfoArguments, output: &Output) -> Result<Exit> {
    let task = if arguments.topology { Task::Topology } else { Task::Info };
    runner::run_task(task, &arguments.devices, &arguments.run_arguments.options(), output)
}
