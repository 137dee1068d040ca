//! `report`.

use std::path::{Path, PathBuf};

use clap::{ValueEnum, ValueHint};
use serde::{Deserialize, Serialize, Serializer};

use super::inputs::Inputs;
use super::output::{Output, print};
use crate::error::{Error, Result};
use crate::judge;
use crate::render::{self, Style};
use crate::report::{
    Documents, Fleet, HostStatus, Judgement, Saved, read_documents, redact, to_json,
};
use crate::supervisor::Exit;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  devtool report report.json
  devtool report baseline.json report.json --format markdown
  devtool report check.json --format markdown
  devtool report report.json check.json --format prometheus
  devtool report reports --redact -o fleet.html")]
pub(super) struct Arguments {
    /// Saved reports or checks, directories of reports, or - for standard input
    #[arg(value_name = "FILE", required = true, value_hint = ValueHint::AnyPath)]
    files: Vec<PathBuf>,
    /// What to print and save [default: a table; -o goes by its extension]
    #[arg(long)]
    format: Option<Format>,
    /// Swap host names, UUIDs and paths for stand-ins, for sharing
    #[arg(long)]
    redact: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Table,
    Json,
    #[value(alias = "md")]
    Markdown,
    Csv,
    #[value(alias = "htm")]
    Html,
    #[value(alias = "prom")]
    Prometheus,
}

pub(super) fn run(arguments: &Arguments, output: &Output) -> Result<Exit> {
    let chosen = match arguments.format {
        Some(Format::Json) | None if output.json => Some(Format::Json),
        Some(_) if output.json => return Err(Error::invalid("give --json or --format, not both")),
        format => format,
    };
    let mut documents = read_documents(&arguments.files)?;
    let path = output.path();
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
    let mut wanted = vec![(chosen.unwrap_or(Format::Table), output.style, None)];
    if let Some(file) = file {
        let implied = path.as_deref().and_then(Path::extension).and_then(|e| e.to_str());
        let format =
            chosen.or(implied.and_then(|extension| Format::from_str(extension, true).ok()));
        wanted.insert(
            0,
            (format.unwrap_or(Format::Table), Style { colour: false, ..output.style }, Some(file)),
        );
    }
    // The formats that give the reports back whole come before a view has them judged anew.
    wanted.sort_by_key(|(format, ..)| ![Format::Json, Format::Csv].contains(format));
    for (format, style, file) in wanted {
        let text = text(&mut documents, format, style, output.verbose)?;
        match file {
            Some(file) => file.write(&text)?,
            None => drop(print(&text)?),
        }
    }
    Ok(Exit::Done)
}

fn text(
    documents: &mut Documents,
    format: Format,
    style: Style,
    is_verbose: bool,
) -> Result<String> {
    if [Format::Json, Format::Csv].contains(&format) {
        return data(documents, format);
    }
    let checks = checks(documents)?;
    let own = judge::for_a_view(&mut documents.reports);
    let view = render::View { reports: &documents.reports, checks: &checks, own: &own, is_verbose };
    Ok(match format {
        Format::Markdown => view.shared_page().to_markdown(),
        Format::Html => view.to_html(),
        Format::Prometheus => render::saved_metrics(&view),
        Format::Table | Format::Json | Format::Csv => view.page(style.width).to_terminal(style),
    })
}

fn data(documents: &Documents, format: Format) -> Result<String> {
    match (&documents.reports[..], &documents.checks[..], format) {
        ([], [(_, check)], Format::Json) => to_json(check, true),
        (_, [_, ..], _) => Err(Error::invalid(
            "a check is shown as a table, Markdown, HTML or metrics, or by itself as JSON",
        )),
        (reports, _, Format::Csv) => render::csv(reports),
        ([only], ..) => to_json(&only.whole(), true),
        (reports, ..) => {
            let complete = reports.iter().all(|saved| saved.report.complete);
            to_json(
                &Fleet::new(reports.iter().map(Member).collect(), complete)
                    .with_verdicts_of(reports),
                true,
            )
        }
    }
}

/// A report in a fleet, where every host has a target and a status. Its tree takes many times
/// its text's memory, so it is made only while it is written.
struct Member<'a>(&'a Saved);

impl Serialize for Member<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut report = self.0.whole();
        report["host"]["target"] = self.0.host().into();
        if self.0.report.host.status.is_none() {
            report["host"]["status"] = serde_json::json!(HostStatus::Ok);
        }
        report.serialize(serializer)
    }
}

fn checks(documents: &Documents) -> Result<Vec<Judgement>> {
    let mut checks = Vec::new();
    for (file, check) in &documents.checks {
        checks.push(Judgement::deserialize(check).map_err(|cause| Error::in_file(file, cause))?);
    }
    Ok(checks)
}
