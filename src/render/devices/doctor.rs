//! The drivers that were found, and what is wrong.

use crate::render::formats::page::{Column, Page, Table};
use crate::render::verdicts::problems;
use crate::render::wording::ranges::folded;
use crate::render::wording::words::{backend_status, count};
use crate::report::{Finding, Report, Saved, VerdictStatus};
use crate::statistics::grouped;

const COLUMNS: [Column; 3] =
    [Column::Name("Driver"), Column::Name("Status"), Column::Text("Details")];

fn drivers(report: &Report) -> impl Iterator<Item = Vec<String>> {
    report.backends.iter().chain(&report.monitors).map(|backend| {
        let is_a_finding = report.findings.iter().any(|finding| finding.subject == backend.name);
        let reason = backend.reason.as_deref().filter(|_| !is_a_finding);
        let is_news = |library: &&str| !reason.is_some_and(|reason| reason.contains(library));
        let details =
            [backend.library.as_deref().filter(is_news), backend.version.as_deref(), reason];
        let details: Vec<&str> = details.into_iter().flatten().collect();
        vec![backend.name.clone(), backend_status(backend.status).to_owned(), details.join("; ")]
    })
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
    page.table(Table { rows: drivers(report).collect(), ..Table::new(COLUMNS) });
    findings(&mut page, report);
    problems::show_gaps(&mut page, report.not_checked.as_deref().unwrap_or_default(), 1);
    page.heading(conclusion(report));
    page
}

/// Each distinct line once, with the hosts that it is true of.
pub(crate) fn on_hosts(reports: &[&Saved]) -> Page {
    fn hosts<T>(same: &[(&str, T)]) -> String {
        folded(same.iter().map(|(host, _)| *host))
    }
    let mut page = Page::default();
    let mut table = Table::new([Column::Text("Hosts")].into_iter().chain(COLUMNS));
    table.extra_key_columns = 1;
    let rows =
        reports.iter().flat_map(|saved| drivers(&saved.report).map(|row| (saved.host(), row)));
    for (_, of_driver) in grouped(rows, |(_, row)| row[0].clone()) {
        for (row, same) in grouped(of_driver, |(_, row)| row.clone()) {
            table.rows.push([vec![hosts(&same)], row].concat());
        }
    }
    page.table(table);
    let findings = reports.iter().flat_map(|saved| {
        saved
            .report
            .findings
            .iter()
            .map(|found| (saved.host(), (found, status_of(found, &saved.report))))
    });
    for ((status, ..), same) in
        grouped(findings, |(_, (f, status))| (*status, &f.subject, &f.message, &f.remedy))
    {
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

/// A finding is a fault or a note. The verdict that it came from tells whether a note is a doubt.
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
