//! The commands. Help, man pages and completions all come from here.

use clap::{Parser, Subcommand, ValueHint};

use super::output::OutputArguments;
use super::run_arguments::RunArguments;
use super::{bench, check, diag, fit, generate, report, stress, watch};
use crate::device::Name;

/// Find a machine's compute devices, show what they can do, and measure them
#[derive(Parser)]
#[command(
    name = "devtool",
    version,
    max_term_width = 100,
    after_help = "\
Devices:
  cpu  cuda:N  rocm:N  oneapi:N  opencl:N  vulkan:N  metal:N  dx12:N  wgpu:N
  disk:PATH  net:INTERFACE  gpu:N  GPU-<uuid>  pci:<address>  auto  gpus  all

Exit status:
  0 done   1 the answer is no   2 bad usage   3 no answer   130 interrupted

Examples:
  devtool
  devtool info cpu
  devtool diag
  devtool bench"
)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub output: OutputArguments,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// List the devices, one row each (the default)
    #[command(
        after_help = "Examples:\n  devtool list\n  devtool list --json\n  devtool list --host 'gpu[01-04]'"
    )]
    List(RunArguments),
    /// Show what devices can do, side by side
    #[command(
        after_help = "Examples:\n  devtool info\n  devtool info cpu disk:.\n  devtool info --topology\n  devtool info gpu:0 --json"
    )]
    Info {
        /// The devices to show [default: all]
        #[arg(value_name = "DEVICE")]
        devices: Vec<Name>,
        /// Show the links between GPUs, and each one's CPUs and network ports
        #[arg(long)]
        topology: bool,
        #[command(flatten)]
        run_arguments: RunArguments,
    },
    /// Say whether a machine, or a cluster, is good
    Diag(diag::Arguments),
    /// Measure allocation, bandwidth, transfers, latency and compute
    Bench(bench::Arguments),
    /// Load every device at once, check every result, and test the memory
    Stress(stress::Arguments),
    /// Show saved reports and checks, several side by side
    Report(report::Arguments),
    /// Pass or fail saved reports: by health, against a baseline, by rule, or within a fleet
    Check(check::Arguments),
    /// Say whether a model fits in memory, and on which devices
    Fit(fit::Arguments),
    /// Show memory, load, temperature, power and processes as they change
    Watch(watch::Arguments),
    /// Say why a device is missing or slow, and what to do about it
    #[command(
        after_help = "Examples:\n  devtool doctor\n  devtool doctor --torch .venv/bin/python"
    )]
    Doctor {
        /// Also ask this interpreter's PyTorch what it sees
        #[arg(long, value_name = "PYTHON", num_args = 0..=1, value_hint = ValueHint::CommandName,
            default_missing_value = if cfg!(windows) { "python" } else { "python3" })]
        torch: Option<String>,
        #[command(flatten)]
        run_arguments: RunArguments,
    },
    /// Print a man page, the JSON Schema or shell completions
    Generate(generate::Arguments),
}
