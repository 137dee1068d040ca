//! Several reports side by side, with what differs between them.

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

/// More than this are summed up as a fleet.
pub(crate) const MAX_SIDE_BY_SIDE: usize = 8;

/// The width of a figure with its change.
const CELL_WIDTH: usize = 22;

/// Of the longest name of a test, and the first report's figure.
const FIRST_COLUMNS_WIDTH: usize = 40;

const MARKS: [(char, &str); 3] = [
    ('!', "worse than the first, beyond its tolerance and the noise"),
    ('^', "better than the first, beyond its tolerance and the noise"),
    ('?', "measured in another way"),
];

pub(crate) fn comparison(reports: &[Saved], width: usize) -> Page {
    let is_doctors = |saved: &Saved| view(&saved.report) == "doctor";
    if reports.iter().all(is_doctors)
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
        let (file, host) = (saved.file.clone(), or_unknown(saved.report.host.label()));
        table.rows.push(vec![format!("#{number}"), file, host, saved.report.created.clone()]);
    }
    page.table(table);
    for (number, saved) in (1..).zip(reports) {
        shortfalls(&saved.report).for_each(|text| page.labelled(format!("#{number} "), text));
    }
    let by_routes = is_one_card_by_routes(reports);
    let mut series = align(reports, by_routes);
    // Different hosts' results with each other make one matrix, and are no before and after.
    let has_several_hosts = grouped(reports, |saved| saved.host()).len() > 1;
    if has_several_hosts {
        series.retain(|series| participants_of(&series.first().1.test).is_none());
    }
    let others = reports.len() - 1;
    let others_at_once =
        if by_routes { others } else { width.saturating_sub(34) / CELL_WIDTH }.max(1);
    // To see all routes at once matters more than by how much they differ.
    let with_changes = !by_routes || FIRST_COLUMNS_WIDTH + others * CELL_WIDTH <= width;
    let mut marks = Vec::new();
    for (_, mut rows) in grouped(&series, |series| (!by_routes).then(|| &series.first().1.route)) {
        let firsts: Vec<&Measurement> = rows.iter().map(|series| series.first().1).collect();
        page.heading(device_heading(&reports[rows[0].first().0].report, &firsts));
        rows.sort_by_cached_key(|series| place_in_tables(&series.first().1.test));
        for others in (1..reports.len()).collect::<Vec<_>>().chunks(others_at_once) {
            let places = [&[0], others].concat();
            let table = side_by_side(reports, &rows, &places, by_routes, with_changes);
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

/// One result in each report that has it.
struct AlignedResults<'a>(Vec<Option<&'a Measurement>>);

impl<'a> AlignedResults<'a> {
    /// The first that there is, with its report's place.
    fn first(&self) -> (usize, &'a Measurement) {
        let found = self.0.iter().enumerate().find_map(|(at, result)| Some((at, (*result)?)));
        found.expect("a series starts from a result")
    }
}

/// Whether all reports measure one and the same card, each by a route of its own.
fn is_one_card_by_routes(reports: &[Saved]) -> bool {
    fn card_and_route(saved: &Saved) -> Option<(&String, &String)> {
        let (first, others) = saved.report.results.split_first()?;
        let uuid = saved.report.device(&first.device)?.uuid.as_ref()?;
        others.iter().all(|other| other.route == first.route).then_some((uuid, &first.route))
    }
    reports.iter().map(card_and_route).collect::<Option<Vec<_>>>().is_some_and(|all| {
        grouped(&all, |one| one.0).len() == 1 && grouped(&all, |one| one.1).len() == all.len()
    })
}

fn align(reports: &[Saved], by_routes: bool) -> Vec<AlignedResults<'_>> {
    if by_routes {
        let results = reports.iter().flat_map(|saved| &saved.report.results);
        let of_key = |key: &String| {
            reports
                .iter()
                .map(|saved| saved.report.results.iter().find(|r| r.key == *key))
                .collect()
        };
        return grouped(results, |result| &result.key)
            .iter()
            .map(|(key, _)| AlignedResults(of_key(key)))
            .collect();
    }
    let mut all: Vec<AlignedResults<'_>> = Vec::new();
    let mut placed = std::collections::HashSet::new();
    for (at, saved) in reports.iter().enumerate() {
        let finders: Vec<_> = reports[at + 1..]
            .iter()
            .map(|later| counterpart(&saved.report, &later.report))
            .collect();
        for result in &saved.report.results {
            if placed.insert(std::ptr::from_ref(result)) {
                let later = finders
                    .iter()
                    .map(|find| find(result).filter(|r| placed.insert(std::ptr::from_ref(*r))));
                all.push(AlignedResults(
                    std::iter::repeat_n(None, at).chain([Some(result)]).chain(later).collect(),
                ));
            }
        }
    }
    all
}

fn side_by_side(
    reports: &[Saved],
    rows: &[&AlignedResults<'_>],
    places: &[usize],
    by_routes: bool,
    with_changes: bool,
) -> Table {
    let mut table = Table::new([Column::Text("Test")]);
    for at in places {
        let route = reports[*at].report.results.first().filter(|_| by_routes);
        let route = route.map(|result| format!(" {}", result.route)).unwrap_or_default();
        table.add_column(Column::Figure, format!("#{}{route}", at + 1));
        table.add_column(Column::Name, String::new());
    }
    for series in rows {
        let (first_at, first) = series.first();
        let tolerance = tolerance_of(first, &reports[first_at].report);
        let cells = places.iter().flat_map(|at| match series.0[*at] {
            None => ["-".to_owned(), String::new()],
            Some(result) if *at == first_at || !with_changes => [outcome(result), String::new()],
            Some(result) => [outcome(result), change(first, result, tolerance).unwrap_or_default()],
        });
        table.rows.push([series_name(&first.key)].into_iter().chain(cells).collect());
    }
    table.without_empty_columns()
}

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

fn differences(page: &mut Page, reports: &[Saved], series: &[AlignedResults<'_>]) {
    let mut table = Table::new([Column::Text("What"), Column::Text("Values")]);
    let mut add = |what: String, values: Vec<(usize, Option<String>)>| {
        let distinct = grouped(values, |(_, value)| value.clone());
        let said = distinct.iter().map(|(value, holders)| {
            let numbers: Vec<_> = holders.iter().map(|(at, _)| format!("#{}", at + 1)).collect();
            format!("{} ({})", value.as_deref().unwrap_or("none"), numbers.join(" "))
        });
        if distinct.len() > 1 {
            table.rows.push(vec![what, said.collect::<Vec<_>>().join("; ")]);
        }
    };
    let all: Vec<_> = reports.iter().map(|saved| facts(&saved.report)).collect();
    for (what, _) in grouped(all.iter().flatten(), |(what, _)| what) {
        let value = |facts: &Vec<(String, Option<String>)>| {
            facts.iter().find(|fact| fact.0 == *what)?.1.clone()
        };
        add(what.clone(), all.iter().map(value).enumerate().collect());
    }
    for series in series {
        let results = || {
            series
                .0
                .iter()
                .enumerate()
                .filter_map(|(at, r)| Some((at, r.filter(|r| r.figure().is_some())?)))
        };
        let first = series.first().1;
        let mut add_for = |what: &str, value: &dyn Fn(&Measurement) -> Option<String>| {
            let what = format!("{} {} {what}", first.route, series_name(&first.key));
            add(what, results().map(|(at, result)| (at, value(result))).collect());
        };
        add_for("revision", &|result| Some(result.method.revision.to_string()));
        add_for("timer", &|result| result.method.timer.clone());
        add_for("variant", &|result| result.method.variant.clone());
        for (name, _) in
            grouped(results().flat_map(|(_, result)| result.params.keys()), |name| *name)
        {
            add_for(name, &|result| result.params.get(name).map(ToString::to_string));
        }
    }
    if table.rows.is_empty() {
        page.note("Host, drivers and method are the same.");
    } else {
        page.heading("Differences");
    }
    page.table(table);
}
