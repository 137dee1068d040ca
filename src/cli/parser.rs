//! The list of commands. The help, the man pages and the completions all come from here.

use clap::{Parser, Subcommand};

use super::flags::OutputArguments;
use super::{bench, check, diag, doctor, fit, generate, info, list, report, stress, watch};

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
    pub command: Option<CliCommand>,
    #[command(flatten)]
    pub output: OutputArguments,
}

#[derive(Subcommand)]
pub(super) enum CliCommand {
    /// List the devices, one row each (the default)
    List(list::ListArguments),
    /// Show what devices can do, side by side
    Info(info::InfoArguments),
    /// Say whether a machine, or a cluster, is good
    Diag(diag::DiagArguments),
    /// Measure allocation, bandwidth, transfers, latency and compute
    Bench(bench::BenchArguments),
    /// Load every device at once, check every result, and test the memory
    Stress(stress::StressArguments),
    /// Show saved reports and checks, several side by side
    Report(report::ReportArguments),
    /// Pass or fail saved reports: by health, against a baseline, by rule, or within a fleet
    Check(check::CheckArguments),
    /// Say whether a model fits in memory, and on which devices
    Fit(fit::FitArguments),
    /// Show memory, load, temperature, power and processes as they change
    Watch(watch::WatchArguments),
    /// Say why a device is missing or slow, and what to do about it
    Doctor(doctor::DoctorArguments),
    /// Print a man page, the JSON Schema or shell completions
    Generate(generate::GenerateArguments),
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    /// A wrapped line that starts with a hyphen looks like a flag, and any word may come first.
    #[test]
    fn no_word_of_the_help_starts_with_a_hyphen() {
        let mut root = Cli::command();
        root.build();
        for command in root.get_subcommands().chain([&root]) {
            let helps = command.get_arguments().filter_map(clap::Arg::get_help);
            for text in helps.chain(command.get_about()) {
                let text = text.to_string();
                assert!(!text.split_whitespace().any(|word| word.starts_with('-')), "{text}");
            }
        }
    }
}
