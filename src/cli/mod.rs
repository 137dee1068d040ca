//! The command line: arguments, and one thin file for each command.

mod arguments;
mod axes;
mod bench;
mod check;
mod diag;
mod finished;
mod fit;
mod fleet;
mod generate;
mod inputs;
mod job_control;
mod machine;
mod output;
mod pattern;
mod progress;
mod questions;
mod report;
mod run_arguments;
mod screen;
mod stress;
mod test_name;
mod watch;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::error::Result;
use crate::supervisor::{self, Exit, Task};
use crate::worker;
use arguments::{Cli, Command};
use output::{BAD_USAGE, Output, print_message};

/// Runs the command line that this process was started with.
pub fn main() -> ExitCode {
    worker::limit_allocator_arenas();
    let outcome = match std::env::args_os().nth(1) {
        Some(first) if first == worker::WORKER_ARGUMENT => {
            return ExitCode::from(u8::from(worker::serve().is_err()));
        }
        Some(first) if first == worker::SERVE_ARGUMENT => {
            return ExitCode::from(u8::from(supervisor::serve_remote().is_err()));
        }
        // Windows' shells leave `*.json` for the program to expand.
        _ => match Cli::try_parse_from(wild::args_os()) {
            Ok(cli) => run(cli),
            Err(refusal) => return output::show_usage(&refusal),
        },
    };
    ExitCode::from(match outcome {
        Ok(Exit::Done) => 0,
        Ok(Exit::No) => 1,
        Ok(Exit::NoAnswer) => 3,
        Ok(Exit::Interrupted) => 130,
        Err(error) => {
            print_message("error", &error.to_string());
            BAD_USAGE
        }
    })
}

fn run(cli: Cli) -> Result<Exit> {
    let output = Output::new(&cli.output)?;
    match cli.command.unwrap_or(Command::List(Default::default())) {
        Command::List(run_arguments) => machine::run(Task::List, &[], &run_arguments, &output),
        Command::Info { devices, topology, run_arguments } => machine::run(
            if topology { Task::Topology } else { Task::Info },
            &devices,
            &run_arguments,
            &output,
        ),
        Command::Bench(bench) => {
            machine::run(bench.task()?, &bench.devices, &bench.run_arguments, &output)
        }
        Command::Stress(stress) => {
            machine::run(stress.task(), &stress.devices, &stress.run_arguments, &output)
        }
        Command::Doctor { torch, run_arguments } => {
            machine::run(Task::Doctor(torch), &[], &run_arguments, &output)
        }
        Command::Diag(arguments) => diag::run(&arguments, &output),
        Command::Report(arguments) => report::run(&arguments, &output),
        Command::Check(arguments) => check::run(&arguments, &output),
        Command::Fit(arguments) => fit::run(&arguments, &output),
        Command::Watch(arguments) => watch::run(&arguments, &output),
        Command::Generate(arguments) => generate::run(&arguments, Cli::command(), &output),
    }
}
