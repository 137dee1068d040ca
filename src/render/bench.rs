//! The results of one report: a table per device, curves, matrices and totals.

use super::footnotes::Footnotes;
use super::page::{Column, Page, Table};
use super::words::{asked_size, asked_threads, count, in_unit, kind, outcome, percent};
use super::{chart, doctor, matrix, network, rounds, routes, scaling, sweep};
use crate::bench::{place_in_tables, span_of};
use crate::device::DeviceKind;
use crate::report::{Measurement, Report};
use crate::statistics::grouped;
use crate::units::format_bytes;

/// The threads, if all results that have any had the same.
fn thread_count(results: &[&Measurement]) -> Option<u64> {
    let mut counts = results.iter().filter_map(|result| result.integer("threads"));
    counts.next().filter(|first| counts.all(|other| other == *first))
}

/// For results of one device, by one route or several.
pub(super) fn device_heading(report: &Report, results: &[&Measurement]) -> String {
    let (first, device) = (results[0], report.device(&results[0].device));
    let has_one_route = results.iter().all(|result| result.route == first.route);
    let name = if has_one_route { &first.route } else { &first.device };
    let parts = [
        device.and_then(|device| device.name.clone()),
        device.filter(|d| d.kind == DeviceKind::Software || d.masked || d.lost).map(kind),
        (first.device != *name).then(|| format!("also {}", first.device)),
        thread_count(results).map(|threads| count(threads as usize, "thread")),
    ];
    format!("{name}  {}", parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

/// The results of one device, apart from those in matrices.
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
    let on_route = |result: &Measurement| {
        if has_routes { format!(" on {}", result.route) } else { String::new() }
    };
    let has_curves =
        thread_count(&results).is_none() && results.iter().any(|r| asked_threads(r).is_some());
    let (swept, single): (Vec<_>, Vec<_>) =
        results.iter().copied().partition(|result| result.flag("sweep"));
    let (curves, single): (Vec<_>, Vec<_>) =
        single.into_iter().partition(|result| has_curves && asked_threads(result).is_some());
    if has_routes {
        page.table(routes::side_by_side(&single, width, footnotes));
    } else {
        page.table(table(&single, footnotes));
    }
    page.chart(chart::shares_of_peak(&single, |result| result.test.clone() + &on_route(result)));
    for (_, series) in grouped(curves, |result| (&result.test, asked_size(result))) {
        scaling::draw(&mut page, &series, width, footnotes);
    }
    for ((route, test, threads), series) in grouped(swept, |result| {
        (on_route(result), &result.test, result.integer("threads").filter(|_| has_curves))
    }) {
        let threads = threads.map(|threads| format!(", {}", count(threads as usize, "thread")));
        let title = format!("{test}{route}{}", threads.unwrap_or_default());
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

pub(super) fn results(report: &Report, width: usize) -> Page {
    let (mut page, mut footnotes) = (Page::default(), Footnotes::default());
    let within_host = report.results.iter().filter(|result| span_of(&result.test).is_none());
    let (in_matrices, others): (Vec<_>, Vec<_>) =
        within_host.partition(|result| matrix::has_cell(result));
    for (_, results) in grouped(others, |result| &result.device) {
        page.append(device(report, results, width, &mut footnotes));
    }
    matrix::draw_all(&mut page, &in_matrices, &mut footnotes);
    network::draw(&mut page, [report].into_iter(), &mut footnotes);
    totals(&mut page, &report.results);
    rounds::draw(&mut page, &report.results);
    footnotes.write(&mut page);
    doctor::findings(&mut page, report);
    if !report.complete {
        page.note("The run was cut short; these are the results that had finished.");
    }
    page
}

pub(super) const COLUMNS: [Column; 7] = [
    Column::Name("Test"),
    Column::Figure("Size"),
    Column::Figure("Median"),
    Column::Figure("Spread"),
    Column::Figure("Of peak"),
    Column::Figure("p99"),
    Column::Text(""),
];

pub(super) fn row(result: &Measurement, footnotes: &mut Footnotes) -> Vec<String> {
    vec![
        result
            .integer("ranks")
            .map_or(result.test.clone(), |ranks| format!("{} x{ranks}", result.test)),
        result.integer("size_bytes").map(format_bytes).unwrap_or_default(),
        outcome(result),
        result.spread.map(percent).unwrap_or_default(),
        result.share_of_peak().map(percent).unwrap_or_default(),
        result.p99.map(|p99| in_unit(p99, result)).unwrap_or_default(),
        footnotes.marks(result),
    ]
}

fn table(results: &[&Measurement], footnotes: &mut Footnotes) -> Table {
    let rows = results.iter().map(|result| row(result, footnotes)).collect();
    Table { rows, ..Table::new(COLUMNS) }.without_empty_columns()
}

/// What the devices did between them, for each rate that was measured on all at once.
fn totals(page: &mut Page, results: &[Measurement]) {
    let together =
        results.iter().filter(|result| result.integer("together") > Some(1) && result.unit != "s");
    let mut table = Table::new([
        Column::Name("Test"),
        Column::Figure("Devices"),
        Column::Figure("Slowest"),
        Column::Figure("Total"),
    ]);
    let mut together: Vec<&Measurement> = together.collect();
    together.sort_by_cached_key(|result| place_in_tables(&result.test));
    let mut turns = Vec::new();
    for (_, own) in grouped(together, |result| (&result.route, &result.test, asked_size(result))) {
        turns.extend(own.into_iter().enumerate());
    }
    for (_, step) in grouped(turns, |(turn, result)| (&result.test, asked_size(result), *turn)) {
        let (first, rates) =
            (step[0].1, Vec::from_iter(step.iter().filter_map(|(_, result)| result.figure())));
        let Some(slowest) = rates.iter().copied().reduce(f64::min) else { continue };
        let size =
            asked_size(first).map(|bytes| format!(" {}", format_bytes(bytes))).unwrap_or_default();
        let devices = if rates.len() < step.len() {
            format!("{} of {}", rates.len(), step.len())
        } else {
            step.len().to_string()
        };
        let [slowest, total] = [slowest, rates.iter().sum()].map(|rate| in_unit(rate, first));
        table.rows.push(vec![format!("{}{size}", first.test), devices, slowest, total]);
    }
    if !table.rows.is_empty() {
        page.heading("All together");
        page.table(table);
    }
}
