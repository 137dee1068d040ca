//! The dashboard's lines for devices, with their gauges, health and problems.

use std::collections::VecDeque;

use ratatui::style::{Color, Stylize};
use ratatui::text::{Line, Span};

use super::cells::{left, right, widest};
use super::history::{KEPT_SAMPLES, Shares, Watched};
use crate::device::{DeviceInfo, DeviceKind, Readings};
use crate::judge::is_abnormal_throttling;
use crate::render::charts::text::{bar, sparkline};
use crate::render::formats::escape::clean;
use crate::report::{Report, VerdictStatus};
use crate::units::GIB;

// Every array of three in this file is in the order of `Shares`: memory, load and power.
const GAUGES: [&str; 3] = ["GiB", "Load", "W"];
const LONG_GAUGES: [&str; 3] = ["Memory, GiB", "Load", "Power, W"];
const COLOURS: [Color; 3] = [Color::Blue, Color::Green, Color::Magenta];

const MAX_BAR: usize = 20;
const HEALTH_WIDTH: usize = 6;

/// How many lines a device takes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Density {
    /// A device takes two lines, with each history under its bar.
    Tall,
    /// A device takes one line, with each history beside its bar.
    Short,
}

/// The width of each column, in terminal cells. A column whose width is 0 is left out.
pub(super) struct DeviceLayout {
    width: usize,
    is_tall: bool,
    id: usize,
    name: usize,
    figures: [usize; 3],
    bar: usize,
    history: usize,
    clock: usize,
    throttle: usize,
}

impl DeviceLayout {
    pub fn new(devices: Vec<&DeviceInfo>, width: usize, density: Density) -> Self {
        let is_tall = density == Density::Tall;
        let names = widest(devices.iter().map(|device| short_name(device))).min(width / 6);
        let has_room = width >= 100;
        let ids = widest(devices.iter().map(|device| &device.id)).clamp(6, (width / 4).max(6));
        let (id, name) = match (is_tall, width) {
            (true, 80..) => (ids.max(names), 0),
            (false, 120..) => (ids, names),
            _ => (ids, 0),
        };
        let (clock, throttle) = match width {
            ..60 => (0, 0),
            60..100 => (4, 8),
            100.. => (4, 16),
        };
        // The figures get the widest room that they can need, so that no column moves.
        let totals = devices.iter().filter_map(|device| device.memory.total_bytes);
        let memory = 2 * widest(totals.map(|bytes| gibibytes(bytes, has_room))).max(2) + 1;
        let figures = [memory, 4, if has_room { 9 } else { 4 }];
        let columns = [id, name, 3, clock, HEALTH_WIDTH, throttle].into_iter().chain(figures);
        let taken: usize = columns.filter(|cells| *cells > 0).map(|cells| cells + 1).sum();
        let gauge_width = (width + 1).saturating_sub(taken) / 3;
        let (bar, history) = match gauge_width {
            _ if is_tall => (gauge_width.saturating_sub(1).min(KEPT_SAMPLES / 2), 0),
            ..8 => (gauge_width.saturating_sub(1), 0),
            _ => {
                let bar = ((gauge_width - 2) / 2).min(MAX_BAR);
                (bar, (gauge_width - 2 - bar).min(KEPT_SAMPLES))
            }
        };
        Self { width, is_tall, id, name, figures, bar, history, clock, throttle }
    }

    /// Returns whether the screen is wide enough for decimals and the power limit.
    fn has_room(&self) -> bool {
        self.figures[2] > 4
    }

    /// Returns the width of a gauge's bar, figure and history together.
    fn gauge_cells(&self, index: usize) -> usize {
        let parts = [self.bar, self.history].into_iter().filter(|cells| *cells > 0);
        self.figures[index] + parts.map(|cells| cells + 1).sum::<usize>()
    }

    pub fn header(&self) -> Line<'static> {
        let mut cells = vec![left("Device", self.id), left("Name", self.name)];
        for index in 0..3 {
            let room = self.gauge_cells(index);
            if LONG_GAUGES[index].len() <= room {
                cells.push(left(LONG_GAUGES[index], room));
            } else {
                cells.push(right(GAUGES[index], room));
            }
        }
        cells.extend([right("°C", 3), right("MHz", self.clock), left("Health", HEALTH_WIDTH)]);
        cells.push(left("Throttle", self.throttle));
        joined(cells.into_iter().map(Span::from)).bold().underlined()
    }

    /// Returns the lines of the host's devices, followed by its problems in full.
    pub fn lines(&self, host: &Watched) -> Vec<Line<'static>> {
        let Some(report) = host.report() else { return Vec::new() };
        let mut lines = Vec::new();
        for device in &report.devices {
            let past = &host.past[&device.id];
            lines.push(self.device_line(device, report, past));
            if self.is_tall {
                let name = left(short_name(device), self.id).dim();
                let histories = (0..3).map(|index| history(past, index, self.gauge_cells(index)));
                lines.push(joined([name].into_iter().chain(histories)));
            }
        }
        for problem in problems(report) {
            let wrapping = textwrap::Options::new(self.width).subsequent_indent("  ");
            let text = textwrap::fill(&clean(&problem), wrapping);
            lines.extend(text.lines().take(8).map(|line| Line::from(line.to_owned()).red()));
        }
        lines
    }

    fn device_line(
        &self,
        device: &DeviceInfo,
        report: &Report,
        past: &VecDeque<Shares>,
    ) -> Line<'static> {
        let now = device.readings.clone().unwrap_or_default();
        let mut cells =
            vec![left(&device.id, self.id).into(), left(short_name(device), self.name).into()];
        for (index, text) in self.figures_of(device, &now).into_iter().enumerate() {
            let share = past.back().and_then(|shares| shares[index]);
            let drawn = share.map(|share| bar(share, self.bar, '·')).unwrap_or_default();
            cells.extend([
                left(&drawn, self.bar).fg(COLOURS[index]),
                figure(text, self.figures[index]),
            ]);
            cells.push(history(past, index, self.history));
        }
        cells.push(figure(now.temperature_celsius.map(|degrees| format!("{degrees:.0}")), 3));
        cells.push(figure(now.clock_hz.map(|hertz| (hertz / 1_000_000).to_string()), self.clock));
        let mut reasons = now.throttle_reasons.clone().unwrap_or_default();
        reasons.sort_by_key(|reason| !is_abnormal_throttling(reason));
        cells.extend([
            state(device, &now, report),
            left(&reasons.join(","), self.throttle).yellow(),
        ]);
        joined(cells)
    }

    fn figures_of(&self, device: &DeviceInfo, now: &Readings) -> [Option<String>; 3] {
        let mut memory = now.used_bytes.map(|used| gibibytes(used, self.has_room()));
        if let Some(text) = &mut memory
            && let Some(total) = device.memory.total_bytes
        {
            *text += &format!("/{}", gibibytes(total, self.has_room()));
        }
        let load = now.load.map(|load| format!("{:.0}%", load * 100.0));
        let mut power = now.power_watts.map(|watts| format!("{watts:.0}"));
        if self.has_room()
            && let Some(text) = &mut power
            && let Some(limit) = now.power_limit_watts
        {
            *text += &format!("/{limit:.0}");
        }
        [memory, load, power]
    }
}

/// Returns a figure that is aligned to the right, or a dash if it is unknown.
fn figure(text: Option<String>, cells: usize) -> Span<'static> {
    Span::from(right(text.as_deref().unwrap_or("-"), cells))
}

fn gibibytes(bytes: u64, with_decimal: bool) -> String {
    format!("{:.*}", usize::from(with_decimal), bytes as f64 / GIB as f64)
}

fn short_name(device: &DeviceInfo) -> &str {
    let makers = ["NVIDIA ", "GeForce ", "AMD ", "Intel(R) "];
    let name = device.name.as_deref().unwrap_or_default();
    makers.iter().fold(name, |name, maker| name.strip_prefix(maker).unwrap_or(name))
}

/// Joins the cells that are not empty, with a space between them.
fn joined(cells: impl IntoIterator<Item = Span<'static>>) -> Line<'static> {
    let cells = cells.into_iter().filter(|cell| !cell.content.is_empty());
    cells.flat_map(|cell| [" ".into(), cell]).skip(1).collect()
}

/// Returns a sparkline of one gauge's recent samples, with the newest at the right.
fn history(past: &VecDeque<Shares>, index: usize, cells: usize) -> Span<'static> {
    let recent = past.iter().skip(past.len().saturating_sub(cells));
    right(&sparkline(recent.map(|shares| shares[index])), cells).fg(COLOURS[index]).dim()
}

fn state(device: &DeviceInfo, now: &Readings, report: &Report) -> Span<'static> {
    match report.status_of(device) {
        _ if now.error.is_some() => left("LOST", HEALTH_WIDTH).red().bold(),
        Some(VerdictStatus::Fail) => left("FAULT", HEALTH_WIDTH).red().bold(),
        Some(VerdictStatus::Inconclusive) => left("?", HEALTH_WIDTH).yellow(),
        Some(VerdictStatus::Pass) => left("ok", HEALTH_WIDTH).green(),
        None if device.kind == DeviceKind::Gpu => left("?", HEALTH_WIDTH).into(),
        None => left("-", HEALTH_WIDTH).into(),
    }
}

/// Returns a sentence for each problem in a report.
pub(super) fn problems(report: &Report) -> Vec<String> {
    let mut all =
        Vec::from_iter(report.host.reason.iter().map(|reason| format!("failed: {reason}")));
    all.extend(report.warnings.iter().map(|warning| warning.message.clone()));
    for driver in report.failed_backends().chain(report.failed_monitors()) {
        all.push(format!(
            "{} failed: {}",
            driver.name,
            driver.reason.as_deref().unwrap_or_default()
        ));
    }
    for verdict in report.verdicts.iter().flatten().filter(|v| v.status != VerdictStatus::Pass) {
        let reason = verdict.reason.as_deref().unwrap_or_default();
        match &verdict.device {
            Some(id) => all.push(format!("{id}: {reason}")),
            // The lines above already cover the run and its drivers.
            None if verdict.is_on_the_whole_run() => {}
            None => all.push(reason.to_owned()),
        }
    }
    all
}
