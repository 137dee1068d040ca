//! The command line. Each command has one thin file with its arguments, and `flags` has the
//! arguments that take more code or that several commands share.

mod bench;
mod check;
mod descriptions;
mod diag;
mod doctor;
mod fit;
mod flags;
mod generate;
mod info;
mod list;
mod parser;
mod report;
mod stress;
mod watch;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::error::Result;
use crate::output::print_message;
use crate::render::clean;
use crate::supervisor::{self, Exit};
use crate::{executor, process, worker};
use parser::{Cli, CliCommand};

const BAD_USAGE: u8 = 2;

/// Runs the command line that this process was started with.
pub fn main() -> ExitCode {
    process::limit_allocator_arenas();
    let first_argument = std::env::args_os().nth(1).unwrap_or_default();
    if first_argument == worker::WORKER_ARGUMENT {
        return exit_after_serving(executor::serve());
    }
    if first_argument == worker::SERVE_ARGUMENT {
        return exit_after_serving(supervisor::serve_remote());
    }
    // Shells on Windows leave `*.json` for the program to expand.
    let cli = match Cli::try_parse_from(wild::args_os()) {
        Ok(cli) => cli,
        Err(refusal) => return show_usage(&refusal),
    };
    let code = match run(cli) {
        Ok(Exit::Done) => 0,
        Ok(Exit::No) => 1,
        Ok(Exit::NoAnswer) => 3,
        Ok(Exit::Interrupted) => 130,
        Err(error) => {
            print_message("error", &error.to_string());
            BAD_USAGE
        }
    };
    ExitCode::from(code)
}

fn exit_after_serving(outcome: io::Result<()>) -> ExitCode {
    if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Prints the help, the version, or a usage error.
fn show_usage(refusal: &clap::Error) -> ExitCode {
    if !refusal.use_stderr() {
        let _ = refusal.print();
        return ExitCode::SUCCESS;
    }
    // An error quotes what the user typed, which may hold control characters.
    for line in refusal.to_string().lines() {
        let _ = writeln!(io::stderr(), "{}", clean(line));
    }
    ExitCode::from(BAD_USAGE)
}

fn run(cli: Cli) -> Result<Exit> {
    let output = cli.output.to_output()?;
    match cli.command.unwrap_or(CliCommand::List(list::ListArguments::default())) {
        CliCommand::List(arguments) => list::run(&arguments, &output),
        CliCommand::Info(arguments) => info::run(&arguments, &output),
        CliCommand::Diag(arguments) => diag::run(&arguments, &output),
        CliCommand::Bench(arguments) => bench::run(&arguments, &output),
        CliCommand::Stress(arguments) => stress::run(&arguments, &output),
        CliCommand::Report(arguments) => report::run(&arguments, &output),
        CliCommand::Check(arguments) => check::run(&arguments, &output),
        CliCommand::Fit(arguments) => fit::run(&arguments, &output),
        CliCommand::Watch(arguments) => watch::run(&arguments, &output),
        CliCommand::Doctor(arguments) => doctor::run(&arguments, &output),
        CliCommand::Generate(arguments) => generate::run(&arguments, Cli::command(), &output),
    }
}
