//! `check`.

use std::path::PathBuf;

use clap::ValueHint;

use super::inputs::Inputs;
use super::output::{Output, print_message, save};
use super::questions::{Junit, QuestionArguments};
use super::test_name::TestName;
use crate::error::{Error, Result};
use crate::judge::{self, Depth, Outliers, Questions, Selection};
use crate::render;
use crate::report::{Saved, read_reports};
use crate::supervisor::Exit;
use crate::units::parse_share;

#[derive(clap::Args)]
#[command(after_help = "\
Rules (quote them):
  'bandwidth.copy>=80%'               of the theoretical peak
  'gpus/transfer.upload>=50GB/s'      only on these devices
  'alloc.raw,size_bytes=4KiB<=10us'   only with this parameter
  'gpus=8'                            unmasked hardware GPUs
  'model~H100'  'memory>=79GiB'       facts and readings of every GPU, also
  'driver>=550'  'ecc=on'             by their names in the JSON
  'processes=0'  'active_ports>=8'    lists by their length, and the machine's own
  'warning!=throttled'                no result has this warning

Examples:
  devtool check report.json --healthy --expect 8xH100
  devtool check report.json --baseline baseline.json --junit check.xml
  devtool check report.json --require 'bandwidth.read>=1MB/s'
  devtool check reports --outliers")]
pub(super) struct Arguments {
    /// Saved reports, directories of them, or - for standard input
    #[arg(value_name = "FILE", required = true, value_hint = ValueHint::AnyPath)]
    files: Vec<PathBuf>,
    /// Judge the machine by itself: its faults, throttling, links and built-in floors
    #[arg(long)]
    healthy: bool,
    #[command(flatten)]
    questions: QuestionArguments,
    /// Find the devices that fall behind others of their model, or are set up differently
    #[arg(long)]
    outliers: bool,
    /// How much worse than the baseline or the median a result may be [default: each test's own]
    #[arg(long, value_name = "PERCENT", value_parser = parse_share, allow_hyphen_values = true)]
    tolerance: Option<f64>,
    /// Judge only these tests, by full name or family
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = TestName::Any, hide_possible_values = true)]
    test: Vec<String>,
    /// Leave these tests out; a failed one still fails the check
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = TestName::Any, hide_possible_values = true)]
    skip: Vec<String>,
}

impl Arguments {
    fn has_questions(&self) -> bool {
        let QuestionArguments { expect, baseline, require, rules, .. } = &self.questions;
        let count = expect.len() + baseline.len() + require.len() + rules.len();
        self.healthy || self.outliers || count > 0
    }
}

/// What a shell makes of `report.json --baseline old/*.json`.
fn has_glob_after_baseline(arguments: &Arguments) -> bool {
    match (&arguments.files[..], &arguments.questions.baseline[..]) {
        ([first, .., last], [old]) => {
            last.parent() == old.parent() && first.parent() != old.parent()
        }
        _ => false,
    }
}

pub(super) fn run(arguments: &Arguments, output: &Output) -> Result<Exit> {
    if has_glob_after_baseline(arguments) {
        print_message(
            "warning",
            "each --baseline takes one file, and the rest are being checked; name their directory",
        );
    }
    let reports = read_reports(&arguments.files)?;
    let mut questions = Questions {
        depth: if arguments.healthy { Depth::Measured } else { Depth::Faults },
        outliers: if arguments.outliers { Outliers::Required } else { Outliers::No },
        tolerance: arguments.tolerance,
        tests: Selection { only: arguments.test.clone(), skipped: arguments.skip.clone() },
        ..arguments.questions.questions()?
    };
    if !arguments.has_questions() {
        if reports.iter().any(|saved| saved.report.verdicts.is_none()) {
            return Err(Error::invalid(
                "a question is required: --healthy, --expect, --baseline, --require, --rules or \
                 --outliers. Only what diag, doctor and stress save has its own.",
            ));
        }
        let Questions { depth, outliers, .. } = Questions::of_view(&reports);
        questions = Questions { depth, outliers, ..questions };
    }
    let inputs = Inputs::default().with(reports.iter().map(Saved::path));
    let inputs = arguments.questions.add_inputs(inputs, &questions);
    let junit = arguments.questions.junit(&inputs, output)?;
    let file = output.destination(&inputs)?;
    let judgement = judge::ask(&reports, &questions);
    let written = junit.write(&judgement);
    if matches!(junit, Junit::Printed) {
        save(file, &judgement)?;
    } else {
        output.deliver(&judgement, || render::check(&judgement, output.verbose), file.as_ref())?;
    }
    written.map(|()| judgement.status.into())
}
