//! The `bench` command, which measures devices.

use std::time::Duration;

use super::flags::{AxisArguments, RunArguments, TestName};
use crate::bench::{BenchOptions, tests, tests_between_hosts};
use crate::device::Name;
use crate::error::Result;
use crate::output::Output;
use crate::runner;
use crate::statistics::grouped;
use crate::supervisor::{Exit, Task};
use crate::units::{parse_duration, parse_size};

/// The rounds are limited because all their samples stay in memory until the run ends.
const MAX_ROUNDS: i64 = 1000;

#[derive(clap::Args)]
#[command(after_help = test_table() + "
Examples:
  devtool bench
  devtool bench cuda:0 --test bandwidth,compute.f32 -o report.json
  devtool bench cuda:0 --test all --skip alloc,transfer
  devtool bench gpus --together
  devtool bench gpus --repeat 5 -o baseline.json
  devtool bench cpu --test bandwidth.read --threads 1,2
  devtool bench cpu --sweep --threads 1
  devtool bench all --test all --dry-run
  devtool bench disk:.
  devtool bench disk:. --test disk.random-read --depth 1,8,32
  devtool bench all --host 'gpu[01-04]' -o 'reports/{host}.json'
  devtool bench net --host 'gpu[01-04]'")]
pub(super) struct BenchArguments {
    /// The devices to measure [default: $DEVTOOL_DEVICE, else auto]
    #[arg(value_name = "DEVICE")]
    devices: Vec<Name>,
    /// The tests to run, by full name or family, or all
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = TestName::OfBench, hide_possible_values = true)]
    test: Vec<String>,
    /// Leave out these tests or families
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = TestName::OfBench, hide_possible_values = true)]
    skip: Vec<String>,
    /// Sizes of one buffer, such as 64KiB,1.5GiB [default: beyond the caches]
    #[arg(long, value_delimiter = ',', value_parser = parse_size, allow_hyphen_values = true)]
    size: Vec<u64>,
    /// Run at every size from 4 KiB to beyond the last cache, and draw a chart
    #[arg(long, conflicts_with = "size")]
    sweep: bool,
    #[command(flatten)]
    axes: AxisArguments,
    /// Run each test on all the devices at the same moment; for disks, also on all hosts
    #[arg(long)]
    together: bool,
    /// Measure between every two hosts, instead of in three rounds of pairs
    #[arg(long, requires = "machines")]
    all_pairs: bool,
    /// Time for each result, such as 500ms; a steady result ends sooner
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    time: Option<Duration>,
    /// Measure everything N times in fresh processes, and keep every round for check
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MAX_ROUNDS))]
    repeat: Option<u32>,
    /// Show the plan without allocating or launching anything
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    run_arguments: RunArguments,
}

pub(super) fn run(arguments: &BenchArguments, output: &Output) -> Result<Exit> {
    let task = arguments.task()?;
    runner::run_task(task, &arguments.devices, &arguments.run_arguments.options(), output)
}

impl BenchArguments {
    fn task(&self) -> Result<Task> {
        let mut options = BenchOptions {
            asked: self.axes.0.clone(),
            together: self.together,
            all_pairs: self.all_pairs,
            repeat: self.repeat.filter(|rounds| *rounds > 1),
            time: self.time,
            sweep: self.sweep,
            ..BenchOptions::new()
        };
        for name in &self.test {
            options = options.test(name);
        }
        for name in &self.skip {
            options = options.skip(name);
        }
        for bytes in &self.size {
            options = options.size(*bytes);
        }
        options.check()?;
        Ok(if self.dry_run { Task::Plan(options) } else { Task::Bench(options) })
    }
}

/// Returns the help's list of tests, with one row for each family.
fn test_table() -> String {
    let mut table = "Tests (those with a * run by default):\n".to_owned();
    for (family, tests) in grouped(tests().chain(tests_between_hosts()), |test| test.family()) {
        let mut names = Vec::new();
        for test in tests {
            let mark = if test.is_default { "*" } else { "" };
            names.push(format!("{}{mark}", test.own_name()));
        }
        let first_indent = format!("  {family:<11}");
        let later_indent = " ".repeat(13);
        let layout = textwrap::Options::new(80)
            .initial_indent(&first_indent)
            .subsequent_indent(&later_indent)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        table += &textwrap::fill(&names.join(" "), layout);
        table += "\n";
    }
    table
}
