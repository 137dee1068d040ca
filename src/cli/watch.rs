//! The `watch` command, which shows readings as they change.

use std::path::PathBuf;
use std::time::Duration;

use clap::ValueHint;

use super::flags::RunArguments;
use crate::device::Name;
use crate::error::Result;
use crate::output::Output;
use crate::runner::{self, WatchRequest};
use crate::supervisor::Exit;
use crate::units::parse_duration;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  devtool watch
  devtool watch gpus --interval 5s --count 12 --json
  devtool watch --count 3 -o log.jsonl
  devtool watch gpus --prometheus devtool.prom
  devtool watch gpus --host 'gpu[01-64]'")]
pub(super) struct WatchArguments {
    /// The devices to watch [default: all]
    #[arg(value_name = "DEVICE")]
    devices: Vec<Name>,
    /// Time between samples
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "1s")]
    interval: Duration,
    /// Stop after N samples
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
    /// Keep metrics in FILE for node_exporter's textfile collector, and show nothing
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    prometheus: Option<PathBuf>,
    #[command(flatten)]
    run_arguments: RunArguments,
}

pub(super) fn run(arguments: &WatchArguments, output: &Output) -> Result<Exit> {
    let request = WatchRequest {
        devices: &arguments.devices,
        interval: arguments.interval,
        count: arguments.count,
        metrics_path: arguments.prometheus.as_deref(),
    };
    runner::watch(&request, &arguments.run_arguments.options(), output)
}
