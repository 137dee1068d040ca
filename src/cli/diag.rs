//! The `diag` command, which tests a machine or a cluster and gives one verdict.

use std::time::Duration;

use super::flags::{QuestionArguments, RunArguments};
use crate::device::Name;
use crate::error::{Error, Result};
use crate::judge::{Depth, Outliers, Questions};
use crate::output::{Junit, Output, print, print_message};
use crate::report::VerdictStatus;
use crate::supervisor::{DiagOptions, Exit, Level, Task};
use crate::units::parse_duration;
use crate::{render, runner};

#[derive(clap::Args)]
#[command(after_help = "\
Levels:
  quick      inventory, health, and one small verified kernel on each card
  standard   also bandwidth, arithmetic, transfers, all-reduce, the CPU and a short stress
  burn       the same, with a stress of 30 minutes

Examples:
  devtool diag
  devtool diag --level quick --expect 8xH100
  devtool diag --level burn --time 2h -o node.html
  devtool diag --host 'gpu[01-64]' --failed-hosts -o fleet.json")]
pub(super) struct DiagArguments {
    /// The devices to judge [default: all, plus any disk that is named]
    #[arg(value_name = "DEVICE")]
    devices: Vec<Name>,
    /// How much to test
    #[arg(long, default_value = "standard", ignore_case = true)]
    level: Level,
    /// How long the stress lasts [default: 16s, or 30m for burn]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    time: Option<Duration>,
    /// Print only the hosts that failed, as a list for scontrol
    #[arg(long)]
    failed_hosts: bool,
    #[command(flatten)]
    questions: QuestionArguments,
    #[command(flatten)]
    run_arguments: RunArguments,
}

pub(super) fn run(arguments: &DiagArguments, output: &Output) -> Result<Exit> {
    let DiagArguments { level, time, .. } = *arguments;
    if level == Level::Quick && time.is_some() {
        return Err(Error::invalid("the quick level has no stress, so it takes no --time"));
    }
    if arguments.failed_hosts && (output.json || arguments.questions.prints_junit()) {
        return Err(Error::invalid(
            "--failed-hosts needs standard output to itself; save the rest with -o",
        ));
    }
    let questions = Questions {
        depth: Depth::Measured,
        outliers: Outliers::WherePossible,
        ..arguments.questions.questions()?
    };
    let task = Task::Diag(DiagOptions { level, time });
    let options = arguments.run_arguments.options();
    let (order, inputs) = runner::prepare_order(task, &arguments.devices, &options)?;
    let inputs = arguments.questions.add_inputs(inputs, &questions);
    let junit = arguments.questions.junit(&inputs, output)?;
    let run = runner::carry_out(&order, &options, &inputs, Some(&questions), output)?;
    let Some(judgement) = &run.judgement else { return Ok(run.exit) };
    let junit_written = junit.write(judgement);
    if arguments.failed_hosts {
        let is_any_inconclusive =
            judgement.verdicts.iter().any(|verdict| verdict.status == VerdictStatus::Inconclusive);
        if is_any_inconclusive {
            print_message("note", "hosts whose answer is inconclusive are not listed");
        }
        print(&render::failed_hosts(judgement))?;
    } else if output.json {
        print(&run.to_json()?)?;
    } else if !matches!(junit, Junit::Printed) {
        let page = render::diagnosis(&run.reports, judgement, output.style.width, output.verbose);
        print(&page.to_terminal(output.style))?;
    }
    run.saved?;
    junit_written?;
    Ok(run.exit)
}
