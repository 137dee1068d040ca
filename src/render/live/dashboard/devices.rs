//! The devices' lines. A tall layout puts each history under its bar, and a short one beside it.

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

const GAUGES: [&str; 3] = ["GiB", "Load", "W"];
const LONG_GAUGES: [&str; 3] = ["Memory, GiB", "Load", "Power, W"];
const COLOURS: [Color; 3] = [Color::Blue, Color::Green, Color::Magenta];

const MAX_BAR: usize = 20;

/// The cells of each column. One of none is left out.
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
    pub fn new(devices: Vec<&DeviceInfo>, width: usize, is_tall: bool) -> Self {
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
        // As wide as they can get, so that nothing moves.
        let totals = devices.iter().filter_map(|device| device.memory.total_bytes);
        let memory = 2 * widest(totals.map(|bytes| gibibytes(bytes, has_room))).max(2) + 1;
        let figures = [memory, 4, if has_room { 9 } else { 4 }];
        let columns = [id, name, 3, clock, 6, throttle].into_iter().chain(figures);
        let taken: usize = columns.filter(|cells| *cells > 0).map(|cells| cells + 1).sum();
        let each = (width + 1).saturating_sub(taken) / 3;
        let (bar, history) = match each {
            _ if is_tall => (each.saturating_sub(1).min(KEPT_SAMPLES / 2), 0),
            ..8 => (each.saturating_sub(1), 0),
            _ => {
                let bar = ((each - 2) / 2).min(MAX_BAR);
                (bar, (each - 2 - bar).min(KEPT_SAMPLES))
            }
        };
        Self { width, is_tall, id, name, figures, bar, history, clock, throttle }
    }

    fn has_room(&self) -> bool {
        self.figures[2] > 4
    }

    fn gauge_cells(&self, index: usize) -> usize {
        let parts = [self.bar, self.history].into_iter().filter(|cells| *cells > 0);
        self.figures[index] + parts.map(|cells| cells + 1).sum::<usize>()
    }

    pub fn header(&self) -> Line<'static> {
        let mut cells = vec![left("Device", self.id), left("Name", self.name)];
        for index in 0..3 {
            let room = self.gauge_cells(index);
            let long = Some(LONG_GAUGES[index]).filter(|title| title.len() <= room);
            cells.push(long.map_or_else(|| right(GAUGES[index], room), |title| left(title, room)));
        }
        cells.extend([right("°C", 3), right("MHz", self.clock), left("Health", 6)]);
        cells.push(left("Throttle", self.throttle));
        joined(cells.into_iter().map(Span::from)).bold().underlined()
    }

    /// The host's devices, and then its problems in full.
    pub fn lines(&self, host: &Watched) -> Vec<Line<'static>> {
        let Some(report) = host.report() else { return Vec::new() };
        let mut lines = Vec::new();
        for device in &report.devices {
            let past = &host.past[&device.id];
            lines.push(self.now(device, report, past));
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

    fn now(&self, device: &DeviceInfo, report: &Report, past: &VecDeque<Shares>) -> Line<'static> {
        let now = device.readings.clone().unwrap_or_default();
        let figure =
            |text: Option<String>, cells| Span::from(right(text.as_deref().unwrap_or("-"), cells));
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
        let of = |limit: Option<String>| limit.map(|limit| format!("/{limit}")).unwrap_or_default();
        let size = |bytes| gibibytes(bytes, self.has_room());
        let power_limit = now.power_limit_watts.filter(|_| self.has_room());
        [
            now.used_bytes.map(|used| size(used) + &of(device.memory.total_bytes.map(size))),
            now.load.map(|load| format!("{:.0}%", load * 100.0)),
            now.power_watts
                .map(|watts| format!("{watts:.0}") + &of(power_limit.map(|w| format!("{w:.0}")))),
        ]
    }
}

fn gibibytes(bytes: u64, is_exact: bool) -> String {
    format!("{:.*}", usize::from(is_exact), bytes as f64 / GIB as f64)
}

fn short_name(device: &DeviceInfo) -> &str {
    let makers = ["NVIDIA ", "GeForce ", "AMD ", "Intel(R) "];
    let name = device.name.as_deref().unwrap_or_default();
    makers.iter().fold(name, |name, maker| name.strip_prefix(maker).unwrap_or(name))
}

fn joined(cells: impl IntoIterator<Item = Span<'static>>) -> Line<'static> {
    let cells = cells.into_iter().filter(|cell| !cell.content.is_empty());
    cells.flat_map(|cell| [" ".into(), cell]).skip(1).collect()
}

/// The newest is at the right.
fn history(past: &VecDeque<Shares>, index: usize, cells: usize) -> Span<'static> {
    let recent = past.iter().skip(past.len().saturating_sub(cells));
    right(&sparkline(recent.map(|shares| shares[index])), cells).fg(COLOURS[index]).dim()
}

fn state(device: &DeviceInfo, now: &Readings, report: &Report) -> Span<'static> {
    let word = |word| left(word, 6);
    match report.status_of(device) {
        _ if now.error.is_some() => word("LOST").red().bold(),
        Some(VerdictStatus::Fail) => word("FAULT").red().bold(),
        Some(VerdictStatus::Inconclusive) => word("?").yellow(),
        Some(VerdictStatus::Pass) => word("ok").green(),
        None if device.kind == DeviceKind::Gpu => word("?").into(),
        None => word("-").into(),
    }
}

/// A sentence for each.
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
            // The lines above have told of the run and its drivers.
            None if verdict.is_on_the_whole_run() => {}
            None => all.push(reason.to_owned()),
        }
    }
    all
}
