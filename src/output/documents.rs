//! Prints and saves saved reports and checks in the formats of `report`.

use std::path::Path;

use clap::ValueEnum;
use serde::{Deserialize, Serialize, Serializer};

use super::settings::Output;
use super::streams::print;
use crate::error::{Error, Result};
use crate::judge;
use crate::render::{self, Style};
use crate::report::{Destination, Documents, Fleet, HostStatus, Judgement, Saved, to_json};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum ReportFormat {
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

impl ReportFormat {
    fn of_extension(path: &Path) -> Option<Self> {
        Self::from_str(path.extension()?.to_str()?, true).ok()
    }

    /// Returns whether the format gives the reports as they were saved, without judging them again.
    fn is_raw_data(self) -> bool {
        matches!(self, Self::Json | Self::Csv)
    }
}

/// One text to make, and the file that it goes to. Without a file, it is printed.
struct Rendition {
    format: ReportFormat,
    style: Style,
    file: Option<Destination>,
}

/// Prints the documents, and saves them if there is a file. Unless a format was chosen, they are
/// printed as a table, and saved in the format that the file's extension implies.
pub(crate) fn show_documents(
    documents: &mut Documents,
    chosen: Option<ReportFormat>,
    file: Option<Destination>,
    output: &Output,
) -> Result<()> {
    let mut renditions = Vec::new();
    if file.is_some() {
        let implied = output.path().and_then(|path| ReportFormat::of_extension(&path));
        let format = chosen.or(implied).unwrap_or(ReportFormat::Table);
        renditions.push(Rendition { format, style: Style { colour: false, ..output.style }, file });
    }
    let format = chosen.unwrap_or(ReportFormat::Table);
    renditions.push(Rendition { format, style: output.style, file: None });
    // Raw data comes first, because the other formats judge the reports again and so change them.
    renditions.sort_by_key(|rendition| !rendition.format.is_raw_data());
    for Rendition { format, style, file } in renditions {
        let text = if format.is_raw_data() {
            raw_data(documents, format)?
        } else {
            judged_view(documents, format, style, output.verbose)?
        };
        match file {
            Some(file) => file.write(&text)?,
            None => print(&text)?,
        }
    }
    Ok(())
}

fn judged_view(
    documents: &mut Documents,
    format: ReportFormat,
    style: Style,
    is_verbose: bool,
) -> Result<String> {
    let mut checks = Vec::new();
    for (file, check) in &documents.checks {
        checks.push(Judgement::deserialize(check).map_err(|cause| Error::in_file(file, cause))?);
    }
    let judgement = judge::for_a_view(&mut documents.reports);
    let view =
        render::View { reports: &documents.reports, checks: &checks, own: &judgement, is_verbose };
    Ok(match format {
        ReportFormat::Markdown => view.shared_page().to_markdown(),
        ReportFormat::Html => view.to_html(),
        ReportFormat::Prometheus => render::saved_metrics(&view),
        ReportFormat::Table | ReportFormat::Json | ReportFormat::Csv => {
            view.page(style.width).to_terminal(style)
        }
    })
}

fn raw_data(documents: &Documents, format: ReportFormat) -> Result<String> {
    let reports = &documents.reports[..];
    if let [(_, check)] = &documents.checks[..]
        && reports.is_empty()
        && format == ReportFormat::Json
    {
        return to_json(check, true);
    }
    if !documents.checks.is_empty() {
        return Err(Error::invalid(
            "a check is shown as a table, Markdown, HTML or metrics, or by itself as JSON",
        ));
    }
    if format == ReportFormat::Csv {
        return render::csv(reports);
    }
    if let [only] = reports {
        return to_json(&only.whole(), true);
    }
    let complete = reports.iter().all(|saved| saved.report.complete);
    let fleet = Fleet::new(reports.iter().map(FleetMember).collect(), complete);
    to_json(&fleet.with_verdicts_of(reports), true)
}

/// A report in a fleet, where every host has a target and a status. Its JSON tree takes many times
/// the memory of its text, so the tree exists only while it is being written.
struct FleetMember<'a>(&'a Saved);

impl Serialize for FleetMember<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut report = self.0.whole();
        report["host"]["target"] = self.0.host().into();
        if self.0.report.host.status.is_none() {
            report["host"]["status"] = serde_json::json!(HostStatus::Ok);
        }
        report.serialize(serializer)
    }
}
