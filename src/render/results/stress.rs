//! A `stress` run: each device's figures, its series over time, and its verdict.

use crate::device::DeviceInfo;
use crate::render::charts::chart::Chart;
use crate::render::charts::text::{bar_width, sparkline};
use crate::render::devices::doctor;
use crate::render::formats::page::{Column, Page, Table};
use crate::render::verdicts::check::tally_of;
use crate::render::verdicts::problems;
use crate::render::wording::footnotes::Footnotes;
use crate::render::wording::words::{outcome, unit_of};
use crate::report::{Measurement, Point, Report, Status, VerdictStatus, share_of_power_limit};
use crate::statistics::grouped;
use crate::units::{format_bytes, format_decimal};

/// A sensor reading that is followed over the run.
struct Trace {
    title: &'static str,
    unit: &'static str,
    value_at: fn(&Point) -> Option<f64>,
}

const READINGS: [Trace; 4] = [
    Trace { title: "Clock", unit: "Hz", value_at: |point| Some(point.clock_hz? as f64) },
    Trace { title: "Power", unit: "W", value_at: |point| point.power_watts },
    Trace { title: "Core", unit: "°C", value_at: |point| point.temperature_celsius },
    Trace { title: "Memory", unit: "°C", value_at: |point| point.memory_temperature_celsius },
];

fn format_value(value: f64, unit: &str) -> String {
    if ["°C", "W"].contains(&unit) {
        format!("{value:.0} {unit}")
    } else {
        format_decimal(value, unit)
    }
}

fn readings(point: &Point) -> impl Iterator<Item = String> {
    READINGS.iter().map(|trace| {
        let value = (trace.value_at)(point);
        value.map(|value| format_value(value, trace.unit)).unwrap_or_default()
    })
}

/// Returns an empty table with the columns for [`readings`] between `before` and `after`.
fn table(before: &[Column], after: &'static str) -> Table {
    let readings = READINGS.map(|trace| Column::Figure(trace.title));
    let columns = before.iter().copied().chain(readings).chain([Column::Text(after)]);
    Table { extra_key_columns: 1, ..Table::new(columns) }
}

const FIRST_COLUMNS: [Column; 3] =
    [Column::Name("Device"), Column::Name("Test"), Column::Figure("Rate")];

/// Returns a page with each load's figures and charts.
pub(crate) fn figures(report: &Report, width: usize) -> Page {
    let mut page = Page::default();
    let mut footnotes = Footnotes::default();
    let mut table = table(&FIRST_COLUMNS, "");
    let after_power = FIRST_COLUMNS.len() + 2;
    table.columns.insert(after_power, Column::Figure(""));
    table.header.insert(after_power, "Of limit".to_owned());
    for result in &report.results {
        let mut row = vec![result.route.clone(), result.test.clone(), outcome(result)];
        row.extend(readings(&Point::merged(&result.series)).chain([footnotes.marks(result)]));
        let device = report.device(&result.device);
        let share = device.and_then(|device| share_of_power_limit(device, &result.series));
        row.insert(after_power, share.map(|s| format!("{:.0}%", 100.0 * s)).unwrap_or_default());
        table.rows.push(row);
    }
    page.table(table.without_empty_columns());
    footnotes.write(&mut page);
    over_time(&mut page, report, bar_width(width, 38));
    page
}

pub(crate) fn stress(report: &Report, width: usize) -> Page {
    let mut page = figures(report, width);
    doctor::findings(&mut page, report);
    problems::show_gaps(&mut page, report.not_checked.as_deref().unwrap_or_default(), 1);
    page.table(verdicts(report).without_empty_columns());
    if let Some(status) = report.status
        && let Some(all) = &report.verdicts
    {
        page.verdict(status, tally_of(all, status));
    }
    page
}

fn verdict_on(device: &DeviceInfo, report: &Report) -> String {
    match report.worst_verdict_on(device) {
        Some(worst) if worst.status == VerdictStatus::Pass => "PASS".to_owned(),
        Some(worst) if worst.status == VerdictStatus::Fail => "FAIL".to_owned(),
        worst => {
            let reason = worst.and_then(|verdict| verdict.reason.as_deref());
            format!("INCONCLUSIVE: {}", reason.unwrap_or("it has no verdict"))
        }
    }
}

pub(crate) fn verdicts(report: &Report) -> Table {
    let mut verdicts = Table::new([
        Column::Name("Device"),
        Column::Text("Model"),
        Column::Figure("Memory tested"),
        Column::Text("Verdict"),
    ]);
    for device in report.chosen.iter().filter_map(|id| report.device(id)) {
        let passed = report
            .results
            .iter()
            .filter(|result| result.device == device.id && result.status == Status::Ok);
        let tested = if report.complete {
            passed.filter_map(|result| result.tested_bytes).max()
        } else {
            None
        };
        let tested = tested.map(format_bytes).unwrap_or_default();
        let verdict = verdict_on(device, report);
        let name = device.name.clone().unwrap_or_default();
        verdicts.rows.push(vec![device.id.clone(), name, tested, verdict]);
    }
    verdicts
}

/// Adds a chart of each test's rate and of each reading, with a line for each device.
fn over_time(page: &mut Page, report: &Report, max_cells: usize) {
    let all: Vec<&Measurement> = report.results.iter().collect();
    for (test, results) in grouped(&report.results, |result| &result.test) {
        draw(page, test, unit_of(results[0]), &results, max_cells, |point| point.rate);
    }
    for Trace { title, unit, value_at } in READINGS {
        let title = if unit == "°C" { format!("{title} temperature") } else { title.to_owned() };
        draw(page, &title, unit, &all, max_cells, value_at);
    }
}

fn draw(
    page: &mut Page,
    title: &str,
    unit: &str,
    results: &[&Measurement],
    max_cells: usize,
    value_at: fn(&Point) -> Option<f64>,
) {
    let mut lines: Vec<(String, Vec<(f64, f64)>)> = Vec::new();
    for (route, results) in grouped(results, |result| &result.route) {
        let points = results.iter().flat_map(|result| &result.series);
        lines.push((
            route.clone(),
            points.filter_map(|point| Some((point.seconds, value_at(point)?))).collect(),
        ));
    }
    lines.retain(|(_, points)| !points.is_empty());
    if lines.iter().all(|(_, points)| points.len() < 2) {
        return;
    }
    let all = lines.iter().flat_map(|(_, points)| points);
    let (first, last) = range(all.clone().map(|(seconds, _)| *seconds));
    let (_, max_value) = range(all.map(|(_, value)| *value));
    let cells = lines.iter().map(|(_, points)| points.len()).fold(0, usize::max).min(max_cells);
    let width = lines.iter().map(|(route, _)| route.chars().count()).fold(0, usize::max);
    let mut drawn = vec![format!("{title}, from {first:.0} s to {last:.0} s")];
    for (route, points) in &lines {
        let mut heights = Vec::new();
        for cell in 0..cells {
            // Each cell shows the point that covers the cell's time.
            let time = first + (last - first) * cell as f64 / (cells - 1) as f64;
            let point = points.iter().find(|(seconds, _)| *seconds >= time - 0.25);
            heights.push(point.map(|(_, value)| value / max_value));
        }
        let spark = sparkline(heights.into_iter());
        let (low, high) = range(points.iter().map(|(_, value)| *value));
        let low = format_value(low, unit);
        let high = format_value(high, unit);
        let span = if low == high { low } else { format!("{low} to {high}") };
        drawn.push(format!("{route:width$}  {spark}  {span}"));
    }
    page.drawing(drawn);
    page.chart(Chart::Timeline { title: title.to_owned(), unit: unit.to_owned(), lines });
}

fn range(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::INFINITY, 0.0), |(low, high), value| (low.min(value), high.max(value)))
}

fn live_row(result: &Measurement) -> Vec<String> {
    let point = match result.series.last() {
        Some(last) if result.status == Status::Ok => last.clone(),
        _ => Point::default(),
    };
    let rate = point.rate.map(|rate| format_value(rate, unit_of(result))).unwrap_or_default();
    let state = match result.status {
        Status::Ok => point.throttle_reasons.as_deref().unwrap_or_default().join(", "),
        status => status.name().to_uppercase(),
    };
    [result.route.clone(), result.test.clone(), rate]
        .into_iter()
        .chain(readings(&point))
        .chain([state])
        .collect()
}

/// Returns the table of a run in progress, which shows only the last point of each result.
pub(crate) fn live_table(latest: &[Measurement]) -> Page {
    let mut page = Page::default();
    let rows = latest.iter().map(live_row).collect();
    page.table(Table { rows, ..table(&FIRST_COLUMNS, "State") }.without_empty_columns());
    page
}

/// Returns the rows of [`live_table`] as lines for a log.
pub(crate) fn live_lines(latest: &[Measurement]) -> Vec<String> {
    let mut lines = Vec::new();
    for result in latest {
        let mut row = live_row(result);
        row.retain(|cell| !cell.is_empty());
        lines.push(row.join("  "));
    }
    lines
}
