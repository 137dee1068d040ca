//! The results of one report: a table per device, curves, matrices and totals.

use super::{matrix, network, rounds, routes, scaling, sweep, totals};
use crate::bench::{THREADS, parameters, participants_of, place_in_tables};
use crate::device::DeviceKind;
use crate::render::charts::chart;
use crate::render::devices::doctor;
use crate::render::formats::page::{Column, Page, Table};
use crate::render::wording::footnotes::Footnotes;
use crate::render::wording::labels::{asked_labels, with_labels};
use crate::render::wording::words::{device_kind, in_unit, outcome, percent};
use crate::report::{Measurement, Report};
use crate::statistics::grouped;
use crate::units::format_bytes;

/// Returns the number of threads, if all results that have one agree on it.
fn thread_count(results: &[&Measurement]) -> Option<u64> {
    let mut counts = results.iter().filter_map(|result| result.integer(THREADS.name));
    let first = counts.next()?;
    if counts.all(|other| other == first) { Some(first) } else { None }
}

/// Returns the heading for the results of one device, by one route or several.
pub(crate) fn device_heading(report: &Report, results: &[&Measurement]) -> String {
    let first = results[0];
    let device = report.device(&first.device);
    let has_one_route = results.iter().all(|result| result.route == first.route);
    let name = if has_one_route { &first.route } else { &first.device };
    let parts = [
        device.and_then(|device| device.name.clone()),
        device.filter(|d| d.kind == DeviceKind::Software || d.masked || d.lost).map(device_kind),
        (first.device != *name).then(|| format!("also {}", first.device)),
        thread_count(results).map(THREADS.label),
    ];
    format!("{name}  {}", parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

/// Returns the page for the results of one device, apart from those in matrices.
fn device(
    report: &Report,
    mut results: Vec<&Measurement>,
    width: usize,
    footnotes: &mut Footnotes,
) -> Page {
    let mut page = Page::default();
    page.heading(device_heading(report, &results));
    results.sort_by_cached_key(|result| place_in_tables(&result.test));
    let has_routes = results.iter().any(|result| result.route != results[0].route);
    let in_heading = thread_count(&results).map(|_| THREADS.name);
    let (swept, single): (Vec<_>, Vec<_>) =
        results.iter().copied().partition(|result| result.flag("sweep"));
    let (curves, single) = scaling::find(&single);
    if has_routes {
        page.table(routes::side_by_side(&single, width, footnotes));
    } else {
        page.table(table(&single, in_heading, footnotes));
    }
    let shares = chart::shares_of_peak(&single, |result| test_label(result, has_routes));
    if let Some(chart) = shares {
        page.chart(chart);
    }
    for series in &curves {
        scaling::draw(&mut page, series, width, footnotes);
    }
    for ((name, labels), series) in
        grouped(swept, |result| (test_label(result, has_routes), asked_labels(result, in_heading)))
    {
        let title = with_labels(name, &labels);
        page.append(sweep::draw(
            title,
            &series,
            report.device(&series[0].device),
            width,
            footnotes,
        ));
    }
    page
}

pub(crate) fn results(report: &Report, width: usize) -> Page {
    let mut page = Page::default();
    let mut footnotes = Footnotes::default();
    let within_host =
        report.results.iter().filter(|result| participants_of(&result.test).is_none());
    let (in_matrices, others): (Vec<_>, Vec<_>) =
        within_host.partition(|result| matrix::has_cell(result));
    for (_, results) in grouped(others, |result| &result.device) {
        page.append(device(report, results, width, &mut footnotes));
    }
    matrix::draw_all(&mut page, &in_matrices, &mut footnotes);
    network::draw(&mut page, [report].into_iter(), &mut footnotes);
    totals::within_host(&mut page, &report.results);
    rounds::draw(&mut page, &report.results);
    footnotes.write(&mut page);
    doctor::findings(&mut page, report);
    if !report.complete {
        page.note("The run was cut short; these are the results that had finished.");
    }
    page
}

pub(crate) const COLUMNS: [Column; 7] = [
    Column::Name("Test"),
    Column::Figure("Size"),
    Column::Figure("Median"),
    Column::Figure("Spread"),
    Column::Figure("Of peak"),
    Column::Figure("p99"),
    Column::Text(""),
];

pub(crate) fn row(result: &Measurement, footnotes: &mut Footnotes) -> Vec<String> {
    let name = match result.integer("ranks") {
        Some(ranks) => format!("{} x{ranks}", result.test),
        None => result.test.clone(),
    };
    vec![
        name,
        result.integer("size_bytes").map(format_bytes).unwrap_or_default(),
        outcome(result),
        result.spread.map(percent).unwrap_or_default(),
        result.share_of_peak().map(percent).unwrap_or_default(),
        result.p99.map(|p99| in_unit(p99, result)).unwrap_or_default(),
        footnotes.marks(result),
    ]
}

/// Returns a row for each result. Each parameter has a column after the size, except the one that
/// is already in the heading.
fn table(results: &[&Measurement], in_heading: Option<&str>, footnotes: &mut Footnotes) -> Table {
    const FIRST_PARAMETER: usize = 2;
    let rows = results.iter().map(|result| row(result, footnotes)).collect();
    let mut table = Table { rows, ..Table::new(COLUMNS) };
    let shown = parameters().filter(|parameter| Some(parameter.name) != in_heading);
    for (at, parameter) in (FIRST_PARAMETER..).zip(shown) {
        table.columns.insert(at, Column::Figure(parameter.title));
        table.header.insert(at, parameter.title.to_owned());
        for (row, result) in table.rows.iter_mut().zip(results) {
            row.insert(at, result.integer(parameter.name).map(parameter.cell).unwrap_or_default());
        }
    }
    table.without_empty_columns()
}

fn test_label(result: &Measurement, with_route: bool) -> String {
    if with_route { format!("{} on {}", result.test, result.route) } else { result.test.clone() }
}
