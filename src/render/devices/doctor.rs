//! The page of `doctor`, which shows the drivers that were found and any problems.

use crate::render::formats::page::{Column, Page, Table};
use crate::render::verdicts::problems;
use crate::render::wording::ranges::folded;
use crate::render::wording::words::{backend_status, count};
use crate::report::{Finding, Report, Saved, VerdictStatus};
use crate::statistics::grouped;

const COLUMNS: [Column; 3] =
    [Column::Name("Driver"), Column::Name("Status"), Column::Text("Details")];

/// Returns a row for each driver, with cells in the order of `COLUMNS`.
fn driver_rows(report: &Report) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    for driver in report.backends.iter().chain(&report.monitors) {
        // A finding gives the reason already, and a reason may name the library.
        let has_finding = report.findings.iter().any(|finding| finding.subject == driver.name);
        let reason = if has_finding { None } else { driver.reason.as_deref() };
        let mut details = Vec::new();
        if let Some(library) = driver.library.as_deref()
            && !reason.is_some_and(|reason| reason.contains(library))
        {
            details.push(library);
        }
        details.extend(driver.version.as_deref());
        details.extend(reason);
        let status = backend_status(driver.status).to_owned();
        rows.push(vec![driver.name.clone(), status, details.join("; ")]);
    }
    rows
}

fn conclusion(report: &Report) -> String {
    match report.findings.iter().filter(|finding| finding.is_fault()).count() {
        0 if report.status == Some(VerdictStatus::Inconclusive) => {
            "Inconclusive: evidence is missing or spoilt".to_owned()
        }
        0 => "No fault found".to_owned(),
        faults => format!("{} found", count(faults, "fault")),
    }
}

pub(crate) fn doctor(report: &Report) -> Page {
    let mut page = Page::default();
    page.table(Table { rows: driver_rows(report), ..Table::new(COLUMNS) });
    findings(&mut page, report);
    problems::show_gaps(&mut page, report.not_checked.as_deref().unwrap_or_default(), 1);
    page.heading(conclusion(report));
    page
}

/// Returns the names of a group's hosts, folded into ranges.
fn hosts<T>(group: &[(&str, T)]) -> String {
    folded(group.iter().map(|(host, _)| *host))
}

/// Returns the page for several hosts. Each distinct line appears once, with its hosts.
pub(crate) fn on_hosts(reports: &[&Saved]) -> Page {
    let mut rows = Vec::new();
    let mut findings = Vec::new();
    for saved in reports {
        for row in driver_rows(&saved.report) {
            rows.push((saved.host(), row));
        }
        for found in &saved.report.findings {
            findings.push((saved.host(), (found, status_of(found, &saved.report))));
        }
    }

    let mut page = Page::default();
    let mut table = Table::new([Column::Text("Hosts")].into_iter().chain(COLUMNS));
    table.extra_key_columns = 1;
    for (_, rows_of_driver) in grouped(rows, |(_, row)| row[0].clone()) {
        for (row, same) in grouped(rows_of_driver, |(_, row)| row.clone()) {
            table.rows.push([vec![hosts(&same)], row].concat());
        }
    }
    page.table(table);

    let distinct_findings = grouped(findings, |(_, (found, status))| {
        (*status, &found.subject, &found.message, &found.remedy)
    });
    for ((status, ..), same) in distinct_findings {
        let (_, (first, _)) = same[0];
        let subject = format!("{} {}", hosts(&same), first.subject);
        finding(&mut page, &Finding { subject, ..first.clone() }, status);
    }

    let conclusions = reports.iter().map(|saved| (saved.host(), conclusion(&saved.report)));
    for (text, same) in grouped(conclusions, |(_, text)| text.clone()) {
        page.note(format!("{}: {text}", hosts(&same)));
    }
    page
}

/// Returns the status to show a finding with. A fault fails. A note passes, unless it came from an
/// inconclusive verdict.
pub(crate) fn status_of(finding: &Finding, report: &Report) -> VerdictStatus {
    let is_doubt = report.verdicts.iter().flatten().any(|verdict| {
        verdict.status == VerdictStatus::Inconclusive
            && verdict.code.as_ref() == Some(&finding.code)
            && verdict.subject.as_ref().or(verdict.device.as_ref()) == Some(&finding.subject)
    });
    if finding.is_fault() {
        VerdictStatus::Fail
    } else if is_doubt {
        VerdictStatus::Inconclusive
    } else {
        VerdictStatus::Pass
    }
}

pub(crate) fn findings(page: &mut Page, report: &Report) {
    for found in &report.findings {
        finding(page, found, status_of(found, report));
    }
}

pub(crate) fn finding(page: &mut Page, finding: &Finding, status: VerdictStatus) {
    let text = format!("{}: {}", finding.subject, finding.message);
    page.problem(status, text, finding.remedy.clone());
}
