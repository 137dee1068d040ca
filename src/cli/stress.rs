//! The `stress` command, which loads all devices at once.

use std::time::Duration;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use super::flags::RunArguments;
use crate::bench::{BenchOptions, Test, loads};
use crate::device::Name;
use crate::error::Result;
use crate::output::Output;
use crate::runner;
use crate::supervisor::{Exit, StressOptions, Task};
use crate::units::{parse_duration, parse_size};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  devtool stress
  devtool stress gpus --time 1h -o stress.json
  devtool stress cuda:0 --test memory --time 10m
  devtool stress --host 'gpu[01-04]' --max-temperature 85 -o 'reports/{host}.json'")]
pub(super) struct StressArguments {
    /// The devices to load, all at once [default: every hardware GPU, else the CPU]
    #[arg(value_name = "DEVICE")]
    devices: Vec<Name>,
    /// How long to load them; the tests share it equally
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "1m")]
    time: Duration,
    /// The tests to run [default: both]
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = load_name_parser(), ignore_case = true)]
    test: Vec<&'static str>,
    /// The memory to test on each device [default: 90% of what is free, or half of the CPU's]
    #[arg(long, value_parser = parse_size, allow_hyphen_values = true)]
    size: Option<u64>,
    /// Unload and fail a device that gets hotter than this, in °C [default: its slowdown threshold]
    #[arg(long, value_name = "DEGREES", value_parser = clap::value_parser!(u32).range(1..=150))]
    max_temperature: Option<u32>,
    #[command(flatten)]
    run_arguments: RunArguments,
}

/// Returns a parser that takes a test's name with or without its family, and gives the full name.
fn load_name_parser() -> impl TypedValueParser<Value = &'static str> {
    PossibleValuesParser::new(loads().map(possible_value)).map(|typed: String| {
        let load = loads().find(|load| possible_value(load).matches(&typed, true));
        load.map_or("", |load| load.name)
    })
}

fn possible_value(load: &Test) -> PossibleValue {
    PossibleValue::new(load.own_name()).alias(load.name)
}

pub(super) fn run(arguments: &StressArguments, output: &Output) -> Result<Exit> {
    let task = arguments.task();
    runner::run_task(task, &arguments.devices, &arguments.run_arguments.options(), output)
}

impl StressArguments {
    fn task(&self) -> Task {
        let mut loads = BenchOptions::new();
        for name in &self.test {
            loads = loads.test(name);
        }
        if let Some(bytes) = self.size {
            loads = loads.size(bytes);
        }
        Task::Stress(StressOptions { loads, time: self.time, max_celsius: self.max_temperature })
    }
}
