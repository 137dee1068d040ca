//! One report, as its command shows it.

use crate::bench::names_a_load;
use crate::render::devices::{doctor, info, list, topology};
use crate::render::formats::page::Page;
use crate::render::results::{bench, stress};
use crate::report::Report;

/// Returns the name of the command whose table suits a report.
pub(crate) fn view(report: &Report) -> &str {
    match report.command.as_deref() {
        _ if !report.results.is_empty() => "bench",
        Some("info") if has_chosen_topology(report) => "topology",
        _ if !report.findings.is_empty() => "doctor",
        command => command.unwrap_or("list"),
    }
}

/// Returns the page of a report, as its command shows it.
pub(crate) fn report(report: &Report, width: usize) -> Page {
    match view(report) {
        _ if report.is_stress() => stress::stress(report, width),
        _ if report.command.as_deref() == Some("diag") => {
            // Its verdicts stand above these figures, and cover every finding.
            let mut page = Page::default();
            let (loads, others) =
                report.results.iter().cloned().partition(|result| names_a_load(&result.test));
            let bare = Report { findings: Vec::new(), results: Vec::new(), ..report.clone() };
            page.append(bench::results(&Report { results: others, ..bare.clone() }, width));
            page.append(stress::figures(&Report { results: loads, ..bare }, width));
            page
        }
        "bench" => bench::results(report, width),
        "topology" => topology::topology(report),
        "doctor" => doctor::doctor(report),
        "info" => info::info(report, width),
        _ => list::list(report),
    }
}

/// Returns a page that says where and when a report was made, and what its run lacked.
pub(crate) fn provenance(report: &Report) -> Page {
    let mut page = Page::default();
    let host = report.host.label().unwrap_or("An unnamed host");
    page.note(format!("{host}, {}, devtool {}", report.created, report.tool.version));
    for message in shortfalls(report) {
        page.labelled("Error: ", message);
    }
    page
}

/// Returns a message for each thing that a report's run lacked.
pub(crate) fn shortfalls(report: &Report) -> impl Iterator<Item = String> {
    let cut_short = if report.complete { None } else { Some("the run was cut short".to_owned()) };
    let warnings = report.warnings.iter().map(|warning| warning.message.clone());
    report.host.reason.clone().or(cut_short).into_iter().chain(warnings)
}

fn has_chosen_topology(report: &Report) -> bool {
    let mut chosen = report.chosen.iter().filter_map(|id| report.device(id));
    chosen.any(|device| device.topology.is_some())
}
