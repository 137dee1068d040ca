//! What `bench --dry-run` would do.

use crate::bench::Plan;
use crate::render::formats::page::{Column, Page, Table};
use crate::render::wording::labels::case_name;
use crate::render::wording::words::count;
use crate::statistics::grouped;
use crate::units::{figure, format_bytes};

/// Returns the plan of the tests between hosts, with a row for each round. Only the JSON lists the
/// pairs.
pub(crate) fn rounds(plan: &Plan) -> Page {
    let mut page = Page::default();
    let figures = ["Round", "Pairs", "Time"].map(Column::Figure);
    let mut table = Table::new([Column::Name("Test")].into_iter().chain(figures));
    for ((test, round), cases) in grouped(&plan.cases, |case| (&case.test, case.round)) {
        table.rows.push(vec![
            test.clone(),
            round.unwrap_or_default().to_string(),
            (cases.len() / 2).to_string(),
            format!("{:.1} s", 2.0 * cases[0].seconds),
        ]);
    }
    page.table(table);
    let results = count(plan.cases.len(), "result");
    page.note(format!("{results} in about {} s, without logins and retries", figure(plan.seconds)));
    page
}

pub(crate) fn plan(plan: &Plan) -> Page {
    let mut page = Page::default();
    for (route, cases) in grouped(&plan.cases, |case| &case.route) {
        page.heading(route);
        let figures = ["Size", "On device", "On host", "Time"].map(Column::Figure);
        let mut table = Table::new(
            [Column::Name("Test")].into_iter().chain(figures).chain([Column::Text("No figure")]),
        );
        for case in cases {
            table.rows.push(vec![
                case_name(&case.test, &case.params),
                bytes_or_blank(case.size_bytes.unwrap_or(0)),
                bytes_or_blank(case.device_bytes),
                bytes_or_blank(case.host_bytes),
                format!("{:.1} s", case.seconds),
                case.reason.clone().unwrap_or_default(),
            ]);
        }
        page.table(table.without_empty_columns());
    }
    let results = count(plan.cases.len(), "result");
    let seconds = figure(plan.seconds);
    page.note(format!(
        "{results} in about {seconds} s, with at most {} in buffers at a time",
        format_bytes(plan.peak_bytes)
    ));
    page
}

fn bytes_or_blank(bytes: u64) -> String {
    if bytes > 0 { format_bytes(bytes) } else { String::new() }
}
