//! The `report` command, which shows saved reports and checks.

use std::path::{Path, PathBuf};

use clap::ValueHint;

use crate::error::{Error, Result};
use crate::output::{Inputs, Output, ReportFormat, show_documents};
use crate::report::{Saved, read_documents, redact};
use crate::supervisor::Exit;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  devtool report report.json
  devtool report baseline.json report.json --format markdown
  devtool report check.json --format markdown
  devtool report report.json check.json --format prometheus
  devtool report reports --redact -o fleet.html")]
pub(super) struct ReportArguments {
    /// Saved reports or checks, directories of reports, or '-' for standard input
    #[arg(value_name = "FILE", required = true, value_hint = ValueHint::AnyPath)]
    files: Vec<PathBuf>,
    /// The format to print and save [default: a table; a saved file goes by its extension]
    #[arg(long)]
    format: Option<ReportFormat>,
    /// Replace host names, UUIDs and paths with stand-ins, so that the result can be shared
    #[arg(long)]
    redact: bool,
}

pub(super) fn run(arguments: &ReportArguments, output: &Output) -> Result<Exit> {
    let chosen = match arguments.format {
        Some(ReportFormat::Json) | None if output.json => Some(ReportFormat::Json),
        Some(_) if output.json => return Err(Error::invalid("give --json or --format, not both")),
        format => format,
    };
    let mut documents = read_documents(&arguments.files)?;
    let checks = documents.checks.iter().map(|(file, _)| Path::new(file));
    let inputs = Inputs::default().with(documents.reports.iter().map(Saved::path)).with(checks);
    let file = output.destination(&inputs)?;
    if arguments.redact {
        if !documents.checks.is_empty() {
            return Err(Error::invalid(
                "--redact takes only reports; redact them first, and check those",
            ));
        }
        redact(&mut documents.reports)?;
    }
    show_documents(&mut documents, chosen, file, output)?;
    Ok(Exit::Done)
}
