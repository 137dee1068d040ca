//! The `check` command, which passes or fails saved reports.

use std::path::PathBuf;

use clap::ValueHint;
use indexmap::IndexSet;

use super::flags::{QuestionArguments, TestName};
use crate::error::{Error, Result};
use crate::judge::{self, Depth, History, Outliers, Questions, Recorder, Selection};
use crate::output::{Inputs, Junit, Output, print_message, save};
use crate::render;
use crate::report::{Saved, read_each_report, read_reports};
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
  devtool check report.json --baseline baseline.json --tolerance auto
  devtool check reports --trend
  devtool check report.json --require 'bandwidth.read>=1MB/s'
  devtool check reports --outliers")]
pub(super) struct CheckArguments {
    /// Saved reports, directories of them, or '-' for standard input
    #[arg(value_name = "FILE", required = true, value_hint = ValueHint::AnyPath)]
    files: Vec<PathBuf>,
    /// Judge the machine by itself: its faults, throttling, links and built-in minimum speeds
    #[arg(long)]
    healthy: bool,
    #[command(flatten)]
    questions: QuestionArguments,
    /// Find the devices that fall behind others of their model, or are set up differently
    #[arg(long)]
    outliers: bool,
    /// Take the reports as a history, and fail a lasting loss of speed or growing memory damage
    #[arg(long)]
    trend: bool,
    /// How much worse a result may be: a percentage, or auto to learn it from the baseline's noise [default: each test's own]
    #[arg(long, value_name = "PERCENT", value_parser = parse_tolerance, allow_hyphen_values = true)]
    tolerance: Option<Tolerance>,
    /// Judge only these tests, by full name or family
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = TestName::Any, hide_possible_values = true)]
    test: Vec<String>,
    /// Leave these tests out; a failed one still fails the check
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = TestName::Any, hide_possible_values = true)]
    skip: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Tolerance {
    Share(f64),
    Auto,
}

fn parse_tolerance(text: &str) -> Result<Tolerance> {
    if text.trim().eq_ignore_ascii_case("auto") {
        return Ok(Tolerance::Auto);
    }
    parse_share(text)
        .map(Tolerance::Share)
        .map_err(|cause| Error::invalid(format!("{cause}; or say auto")))
}

struct ReportsToCheck {
    reports: Vec<Saved>,
    /// The history of the reports, which is empty without `--trend`.
    history: History,
    /// Every file that was read.
    inputs: Inputs,
}

fn read(arguments: &CheckArguments) -> Result<ReportsToCheck> {
    if !arguments.trend {
        let reports = read_reports(&arguments.files)?;
        let inputs = Inputs::default().with(reports.iter().map(Saved::path));
        return Ok(ReportsToCheck { reports, history: History::default(), inputs });
    }
    let mut recorder = Recorder::default();
    let mut files = IndexSet::new();
    read_each_report(&arguments.files, &mut |saved| {
        files.insert(saved.file.clone());
        recorder.add(saved)
    })?;
    let (reports, history) = recorder.finish();
    Ok(ReportsToCheck { reports, history, inputs: Inputs::default().with(files) })
}

impl CheckArguments {
    fn has_questions(&self) -> bool {
        self.healthy || self.outliers || self.trend || self.questions.has_questions()
    }
}

/// Returns whether the arguments look like a shell's expansion of `report.json --baseline
/// old/*.json`.
fn has_glob_after_baseline(arguments: &CheckArguments) -> bool {
    match (&arguments.files[..], &arguments.questions.baseline[..]) {
        ([first, .., last], [old]) => {
            last.parent() == old.parent() && first.parent() != old.parent()
        }
        _ => false,
    }
}

pub(super) fn run(arguments: &CheckArguments, output: &Output) -> Result<Exit> {
    if has_glob_after_baseline(arguments) {
        print_message(
            "warning",
            "each --baseline takes one file, and the rest are being checked; name their directory",
        );
    }
    let has_auto_tolerance = arguments.tolerance == Some(Tolerance::Auto);
    if has_auto_tolerance && arguments.questions.baseline.is_empty() && !arguments.trend {
        return Err(Error::invalid("--tolerance auto learns from a --baseline, or from --trend"));
    }
    let ReportsToCheck { reports, history, inputs } = read(arguments)?;
    let mut questions = Questions {
        depth: if arguments.healthy { Depth::Measured } else { Depth::Faults },
        outliers: if arguments.outliers { Outliers::Required } else { Outliers::No },
        tolerance: match arguments.tolerance {
            Some(Tolerance::Share(share)) => Some(share),
            Some(Tolerance::Auto) | None => None,
        },
        has_auto_tolerance,
        tests: Selection { only: arguments.test.clone(), skipped: arguments.skip.clone() },
        ..arguments.questions.questions()?
    };
    if !arguments.has_questions() {
        if reports.iter().any(|saved| saved.report.verdicts.is_none()) {
            return Err(Error::invalid(
                "a question is required: --healthy, --expect, --baseline, --trend, --require, --rules \
                 or --outliers. Only reports from diag, doctor and stress need none.",
            ));
        }
        let Questions { depth, outliers, .. } = Questions::of_view(&reports);
        questions = Questions { depth, outliers, ..questions };
    }
    let inputs = arguments.questions.add_inputs(inputs, &questions);
    let junit = arguments.questions.junit(&inputs, output)?;
    let file = output.destination(&inputs)?;
    let judgement = judge::ask_with_history(&reports, &history, &questions);
    let written = junit.write(&judgement);
    if matches!(junit, Junit::Printed) {
        save(file, &judgement)?;
    } else {
        output.deliver(&judgement, || render::check(&judgement, output.verbose), file.as_ref())?;
    }
    let exit = judgement.status.into();
    // The process is about to end, and freeing a large fleet piece by piece would only delay that.
    std::mem::forget((reports, questions, judgement));
    written?;
    Ok(exit)
}
