//! One line for each host, for a fleet whose cards do not fit on the screen.

use std::cmp::Reverse;

use indexmap::IndexMap;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::cells::{left, right, widest};
use super::devices::problems;
use super::history::Watched;
use crate::device::{DeviceKind, Readings};
use crate::report::{Report, VerdictStatus};

/// The title and the width of each column of figures.
const FIGURES: [(&str, usize); 4] = [("GPUs", 4), ("Load", 4), ("°C", 3), ("W", 5)];

/// Returns a header and a line for each host. The hosts with the worst status come first.
pub(super) fn lines(hosts: &IndexMap<String, Watched>, width: usize) -> Vec<Line<'static>> {
    let name_cells = widest(hosts.keys()).clamp(4, (width / 3).max(4));
    let taken = name_cells + 8 + FIGURES.iter().map(|(_, cells)| cells + 1).sum::<usize>();
    let titles: String = FIGURES.iter().map(|(title, cells)| right(title, *cells) + " ").collect();
    let header = format!("{} {titles}Health Problem", left("Host", name_cells));
    let mut lines = vec![Line::from(left(&header, width)).bold().underlined()];
    let mut in_order = Vec::from_iter(hosts);
    in_order.sort_by_key(|(_, host)| Reverse(host.report().map(status)));
    for (name, host) in in_order {
        let mut spans = vec![Span::from(left(name, name_cells) + " ")];
        let Some(report) = host.report() else {
            lines.push(Line::from([spans, vec!["connecting".into()]].concat()));
            continue;
        };
        for (text, (_, cells)) in figures(report).into_iter().zip(FIGURES) {
            spans.push(Span::from(right(text.as_deref().unwrap_or("-"), cells) + " "));
        }
        spans.push(match status(report) {
            VerdictStatus::Pass => "ok     ".green(),
            VerdictStatus::Inconclusive => "?      ".yellow(),
            VerdictStatus::Fail => "FAULT  ".red().bold(),
        });
        spans.push(left(&problems(report).join("; "), width.saturating_sub(taken)).red());
        lines.push(Line::from(spans));
    }
    lines
}

/// Returns the host's status. A host that has failed has no verdict, and so is inconclusive.
fn status(report: &Report) -> VerdictStatus {
    report.status.unwrap_or(VerdictStatus::Inconclusive)
}

/// Returns the number of GPUs, their mean load, their highest temperature and their total power.
fn figures(report: &Report) -> [Option<String>; 4] {
    let gpus: Vec<_> =
        report.devices.iter().filter(|device| device.kind == DeviceKind::Gpu).collect();
    let readings: Vec<&Readings> = gpus.iter().flat_map(|gpu| &gpu.readings).collect();
    let loads: Vec<f64> = readings.iter().filter_map(|now| now.load).collect();
    let total_load = loads.iter().copied().reduce(|sum, load| sum + load);
    let load = total_load.map(|total| total / loads.len() as f64);
    let hottest = readings.iter().filter_map(|now| now.temperature_celsius).reduce(f64::max);
    let watts = readings.iter().filter_map(|now| now.power_watts).reduce(|sum, watts| sum + watts);
    [
        if report.host.has_failed() { None } else { Some(gpus.len().to_string()) },
        load.map(|load| format!("{:.0}%", load * 100.0)),
        hottest.map(|degrees| format!("{degrees:.0}")),
        watts.map(|watts| format!("{watts:.0}")),
    ]
}
