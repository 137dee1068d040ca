//! Several reports side by side, with what differs between them.

use std::collections::HashSet;

use super::fleet;
use super::report::{shortfalls, view};
use crate::bench::{participants_of, place_in_tables};
use crate::judge::{Change, comparable_results, counterpart, method_difference, tolerance_of};
use crate::render::formats::page::{Column, Page, Table};
use crate::render::results::bench::device_heading;
use crate::render::results::{network, totals};
use crate::render::wording::labels::series_name;
use crate::render::wording::words::{count, or_unknown, outcome, signed_percent};
use crate::report::{Measurement, Report, Saved};
use crate::statistics::grouped;

/// More reports than this are summarised as a fleet.
pub(crate) const MAX_SIDE_BY_SIDE: usize = 8;

/// The width of a figure with its change.
const CELL_WIDTH: usize = 22;

/// The width of the longest test name and the first report's figure together.
const FIRST_COLUMNS_WIDTH: usize = 40;

const MARKS: [(char, &str); 3] = [
    ('!', "worse than the first, beyond its tolerance and the noise"),
    ('^', "better than the first, beyond its tolerance and the noise"),
    ('?', "measured in another way"),
];

/// Returns the page that compares each report with the first.
pub(crate) fn comparison(reports: &[Saved], width: usize) -> Page {
    if reports.iter().all(|saved| view(&saved.report) == "doctor")
        && grouped(reports, |saved| saved.host()).len() == reports.len()
    {
        return fleet::fleet(reports, None, width);
    }
    if reports.len() > MAX_SIDE_BY_SIDE {
        return fleet::summary(reports);
    }
    let mut page = Page::default();
    let mut table = Table::new([
        Column::Name("#"),
        Column::Text("File"),
        Column::Text("Host"),
        Column::Name("Created"),
    ]);
    for (number, saved) in (1..).zip(reports) {
        let file = saved.file.clone();
        let host = or_unknown(saved.report.host.label());
        table.rows.push(vec![format!("#{number}"), file, host, saved.report.created.clone()]);
    }
    page.table(table);
    for (number, saved) in (1..).zip(reports) {
        for text in shortfalls(&saved.report) {
            page.labelled(format!("#{number} "), text);
        }
    }
    let by_routes = is_one_card_by_routes(reports);
    let mut series = if by_routes { align_by_key(reports) } else { align_by_counterpart(reports) };
    // Tests between hosts are left out here, because the network's matrix below shows them.
    let has_several_hosts = grouped(reports, |saved| saved.host()).len() > 1;
    if has_several_hosts {
        series.retain(|series| participants_of(&series.first().1.test).is_none());
    }
    let other_count = reports.len() - 1;
    // About 34 columns go to the name of a test and the first report's figure.
    let others_at_once =
        if by_routes { other_count } else { width.saturating_sub(34) / CELL_WIDTH }.max(1);
    // To see all routes at once matters more than by how much they differ.
    let with_changes = !by_routes || FIRST_COLUMNS_WIDTH + other_count * CELL_WIDTH <= width;
    let mut marks = Vec::new();
    for (_, mut rows) in grouped(&series, |series| (!by_routes).then(|| &series.first().1.route)) {
        let firsts: Vec<&Measurement> = rows.iter().map(|series| series.first().1).collect();
        page.heading(device_heading(&reports[rows[0].first().0].report, &firsts));
        rows.sort_by_cached_key(|series| place_in_tables(&series.first().1.test));
        for others in (1..reports.len()).collect::<Vec<_>>().chunks(others_at_once) {
            let report_indices = [&[0], others].concat();
            let table = side_by_side(reports, &rows, &report_indices, by_routes, with_changes);
            let cells = table.rows.iter().flat_map(|row| &row[1..]);
            marks.extend(cells.filter_map(|cell| cell.chars().last()));
            page.table(table);
        }
    }
    for (mark, meaning) in MARKS.into_iter().filter(|(mark, _)| marks.contains(mark)) {
        page.labelled(format!("{mark} "), meaning);
    }
    if has_several_hosts {
        page.append(network::page(reports));
        totals::across_hosts(&mut page, reports);
    }
    differences(&mut page, reports, &series);
    fleet::spread_charts(&mut page, &comparable_results(reports));
    page
}

/// The same measurement across the reports. Each report has an entry, which is `None` if it lacks
/// that measurement.
struct AlignedResults<'a>(Vec<Option<&'a Measurement>>);

impl<'a> AlignedResults<'a> {
    /// Returns the first result that exists, with the index of its report.
    fn first(&self) -> (usize, &'a Measurement) {
        let found = self.0.iter().enumerate().find_map(|(at, result)| Some((at, (*result)?)));
        found.expect("a series starts from a result")
    }

    /// Returns the results that have a figure, each with the index of its report.
    fn measured(&self) -> Vec<(usize, &'a Measurement)> {
        let mut measured = Vec::new();
        for (index, result) in self.0.iter().enumerate() {
            if let Some(result) = *result
                && result.figure().is_some()
            {
                measured.push((index, result));
            }
        }
        measured
    }
}

/// Returns whether all reports measure the same card, each by a different route.
fn is_one_card_by_routes(reports: &[Saved]) -> bool {
    fn card_and_route(saved: &Saved) -> Option<(&String, &String)> {
        let (first, others) = saved.report.results.split_first()?;
        let uuid = saved.report.device(&first.device)?.uuid.as_ref()?;
        others.iter().all(|other| other.route == first.route).then_some((uuid, &first.route))
    }
    let all: Option<Vec<_>> = reports.iter().map(card_and_route).collect();
    let Some(all) = all else { return false };
    let card_count = grouped(&all, |(uuid, _)| *uuid).len();
    let route_count = grouped(&all, |(_, route)| *route).len();
    card_count == 1 && route_count == all.len()
}

/// Matches the reports' results by their keys alone, which is enough for a single card.
fn align_by_key(reports: &[Saved]) -> Vec<AlignedResults<'_>> {
    let results = reports.iter().flat_map(|saved| &saved.report.results);
    let mut all = Vec::new();
    for (key, _) in grouped(results, |result| &result.key) {
        let mut row = Vec::new();
        for saved in reports {
            row.push(saved.report.results.iter().find(|result| result.key == *key));
        }
        all.push(AlignedResults(row));
    }
    all
}

/// Matches each result with its counterparts in the later reports. No result is used twice.
fn align_by_counterpart(reports: &[Saved]) -> Vec<AlignedResults<'_>> {
    let mut all: Vec<AlignedResults<'_>> = Vec::new();
    let mut placed = HashSet::new();
    for (at, saved) in reports.iter().enumerate() {
        let finders: Vec<_> = reports[at + 1..]
            .iter()
            .map(|later| counterpart(&saved.report, &later.report))
            .collect();
        for result in &saved.report.results {
            if !placed.insert(std::ptr::from_ref(result)) {
                continue;
            }
            let mut row = vec![None; at];
            row.push(Some(result));
            for find in &finders {
                let mut later = find(result);
                if let Some(found) = later {
                    let is_unused = placed.insert(std::ptr::from_ref(found));
                    if !is_unused {
                        later = None;
                    }
                }
                row.push(later);
            }
            all.push(AlignedResults(row));
        }
    }
    all
}

/// Returns a table with columns for the reports whose indices are in `report_indices`.
fn side_by_side(
    reports: &[Saved],
    rows: &[&AlignedResults<'_>],
    report_indices: &[usize],
    by_routes: bool,
    with_changes: bool,
) -> Table {
    let mut table = Table::new([Column::Text("Test")]);
    for at in report_indices {
        let mut title = format!("#{}", at + 1);
        if by_routes && let Some(result) = reports[*at].report.results.first() {
            title += &format!(" {}", result.route);
        }
        table.add_column(Column::Figure, title);
        table.add_column(Column::Name, String::new());
    }
    for series in rows {
        let (first_at, first) = series.first();
        let tolerance = tolerance_of(first, &reports[first_at].report);
        let cells = report_indices.iter().flat_map(|at| match series.0[*at] {
            None => ["-".to_owned(), String::new()],
            Some(result) if *at == first_at || !with_changes => [outcome(result), String::new()],
            Some(result) => [outcome(result), change(first, result, tolerance).unwrap_or_default()],
        });
        table.rows.push([series_name(&first.key)].into_iter().chain(cells).collect());
    }
    table.without_empty_columns()
}

/// Returns the change as a percentage, followed by one of [`MARKS`] if any applies.
fn change(old: &Measurement, new: &Measurement, tolerance: f64) -> Option<String> {
    let ratio = new.figure()? / old.figure()?;
    let mark = match Change::since(new, &[old]) {
        _ if method_difference(old, new).is_some() => " ?",
        Some(change) if change.exceeds_noise && change.is_worse_by(tolerance) => " !",
        Some(change) if change.exceeds_noise && change.margin > tolerance => " ^",
        _ => "",
    };
    Some(signed_percent(ratio - 1.0) + mark)
}

/// Returns the names and values of the facts about a report's host and devices.
fn facts(report: &Report) -> Vec<(String, Option<String>)> {
    let host = &report.host;
    let mut facts = vec![
        ("Host".to_owned(), host.label().map(str::to_owned)),
        ("System".to_owned(), host.os.clone()),
        ("Architecture".to_owned(), host.arch.clone()),
        ("Kernel".to_owned(), host.kernel.clone()),
        ("devtool".to_owned(), Some(report.tool.version.clone())),
        ("Hardware".to_owned(), report.gpu_count().map(|gpus| count(gpus, "GPU"))),
    ];
    facts
        .extend(report.backends.iter().map(|b| (format!("{} library", b.name), b.version.clone())));
    for device in &report.devices {
        facts.push((device.id.clone(), device.name.clone()));
        facts.push((format!("{} driver", device.id), device.driver_version.clone()));
    }
    facts
}

/// Adds a row that says which reports have which value, unless all have the same. Each value comes
/// with the index of its report.
fn add_if_different(table: &mut Table, what: String, values: Vec<(usize, Option<String>)>) {
    let distinct = grouped(values, |(_, value)| value.clone());
    if distinct.len() <= 1 {
        return;
    }
    let mut parts = Vec::new();
    for (value, holders) in &distinct {
        let numbers: Vec<_> = holders.iter().map(|(index, _)| format!("#{}", index + 1)).collect();
        parts.push(format!("{} ({})", value.as_deref().unwrap_or("none"), numbers.join(" ")));
    }
    table.rows.push(vec![what, parts.join("; ")]);
}

/// Adds a row if the results that have a figure differ in the property that `value_of` reads.
fn compare_property(
    table: &mut Table,
    series: &AlignedResults<'_>,
    property: &str,
    value_of: impl Fn(&Measurement) -> Option<String>,
) {
    let first = series.first().1;
    let what = format!("{} {} {property}", first.route, series_name(&first.key));
    let values = series.measured().into_iter().map(|(index, result)| (index, value_of(result)));
    add_if_different(table, what, values.collect());
}

/// Shows how the reports differ in their hosts, drivers and methods.
fn differences(page: &mut Page, reports: &[Saved], series: &[AlignedResults<'_>]) {
    let mut table = Table::new([Column::Text("What"), Column::Text("Values")]);
    let all: Vec<_> = reports.iter().map(|saved| facts(&saved.report)).collect();
    for (what, _) in grouped(all.iter().flatten(), |(what, _)| what) {
        let mut values = Vec::new();
        for (index, facts) in all.iter().enumerate() {
            let fact = facts.iter().find(|(name, _)| name == what);
            values.push((index, fact.and_then(|(_, value)| value.clone())));
        }
        add_if_different(&mut table, what.clone(), values);
    }
    for series in series {
        compare_property(&mut table, series, "revision", |result| {
            Some(result.method.revision.to_string())
        });
        compare_property(&mut table, series, "timer", |result| result.method.timer.clone());
        compare_property(&mut table, series, "variant", |result| result.method.variant.clone());
        let names = series.measured().into_iter().flat_map(|(_, result)| result.params.keys());
        for (name, _) in grouped(names, |name| *name) {
            compare_property(&mut table, series, name, |result| {
                result.params.get(name).map(ToString::to_string)
            });
        }
    }
    if table.rows.is_empty() {
        page.note("Host, drivers and method are the same.");
    } else {
        page.heading("Differences");
    }
    page.table(table);
}
