//! The flags of `bench`.

use crate::error::Result;
use std::time::Duration;

use super::axes::AxisArguments;
use super::run_arguments::RunArguments;
use super::test_name::TestName;
use crate::bench::{BenchOptions, Test, tests, tests_between_hosts};
use crate::device::Name;
use crate::statistics::grouped;
use crate::supervisor::Task;
use crate::units::{parse_duration, parse_size};

/// Every round's samples stay in memory until the run ends.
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
pub(super) struct Arguments {
    /// The devices to measure [default: $DEVTOOL_DEVICE, else auto]
    #[arg(value_name = "DEVICE")]
    pub devices: Vec<Name>,
    /// Tests by full name or family, or all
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
    /// Run each test on all the devices at the same moment; disks also on all hosts
    #[arg(long)]
    together: bool,
    /// Measure between every two hosts, and not in three rounds of pairs
    #[arg(long, requires = "machines")]
    all_pairs: bool,
    /// Time for each result, such as 500ms; a steady one ends sooner
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    time: Option<Duration>,
    /// Measure everything N times in fresh processes, and keep every round for check
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MAX_ROUNDS))]
    repeat: Option<u32>,
    /// Show the plan, and allocate and launch nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    pub run_arguments: RunArguments,
}

impl Arguments {
    pub fn task(&self) -> Result<Task> {
        let options = BenchOptions {
            asked: self.axes.0.clone(),
            together: self.together,
            all_pairs: self.all_pairs,
            repeat: self.repeat.filter(|rounds| *rounds > 1),
            time: self.time,
            sweep: self.sweep,
            ..BenchOptions::new()
        };
        let options = self.test.iter().fold(options, |options, name| options.test(name));
        let options = self.skip.iter().fold(options, |options, name| options.skip(name));
        let options = self.size.iter().fold(options, |options, bytes| options.size(*bytes));
        options.check()?;
        Ok(if self.dry_run { Task::Plan(options) } else { Task::Bench(options) })
    }
}

fn test_table() -> String {
    let mut table = "Tests (those with a * run by default):\n".to_owned();
    for (family, tests) in grouped(tests().chain(tests_between_hosts()), |test| test.family()) {
        let name =
            |test: &&Test| format!("{}{}", test.own_name(), if test.is_default { "*" } else { "" });
        let (first, rest) = (format!("  {family:<11}"), " ".repeat(13));
        let layout = textwrap::Options::new(80)
            .initial_indent(&first)
            .subsequent_indent(&rest)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        table += &textwrap::fill(&tests.iter().map(name).collect::<Vec<_>>().join(" "), layout);
        table += "\n";
    }
    table
}
