//! The full screen of `watch`: a title, and under it the devices and processes, which scroll.

mod cells;
mod devices;
mod history;
mod hosts;
mod processes;
#[cfg(test)]
mod tests;

use indexmap::IndexMap;
use ratatui::Frame;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use crate::device::DeviceKind;
use crate::render::formats::escape::clean;
use crate::render::wording::words::count;
use crate::report::{Report, Snapshot};
use crate::statistics::grouped;
use cells::{left, width_of};
use devices::{Density, DeviceLayout};
use history::Watched;

/// Devices get two lines each if this many processes are then still in sight.
const PROCESSES_IN_SIGHT: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scroll {
    Lines(isize),
    Pages(isize),
}

#[derive(Default)]
pub(crate) struct Dashboard {
    /// The hosts, by the name that the user typed. The name of this machine is empty.
    hosts: IndexMap<String, Watched>,
    colour: bool,
    first_line: usize,
    /// The number of scrolling lines that the screen had room for when it was last drawn.
    page_lines: usize,
}

impl Dashboard {
    pub fn new(hosts: &[String], colour: bool) -> Self {
        let hosts = hosts.iter().map(|host| (host.clone(), Watched::default())).collect();
        Self { hosts, colour, ..Self::default() }
    }

    pub fn record(&mut self, host: Option<&str>, snapshot: Snapshot) {
        self.hosts.entry(host.unwrap_or_default().to_owned()).or_default().record(snapshot);
    }

    pub fn scroll(&mut self, how: Scroll) {
        let lines = match how {
            Scroll::Lines(lines) => lines,
            Scroll::Pages(pages) => pages * self.page_lines as isize,
        };
        self.first_line = self.first_line.saturating_add_signed(lines);
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>) {
        let width = usize::from(frame.area().width);
        let height = usize::from(frame.area().height);
        // The title and one header do not scroll.
        self.page_lines = height.saturating_sub(2);
        let mut body = self.devices(width, Density::Tall);
        let processes = self.processes(width);
        if body.len() + processes.len().min(PROCESSES_IN_SIGHT + 1) > self.page_lines + 1 {
            body = self.devices(width, Density::Short);
        }
        if self.hosts.len() > 1 && body.len() > self.page_lines + 1 {
            body = hosts::lines(&self.hosts, width);
        }
        let processes_start = body.len();
        body.extend(processes);
        let hidden = (body.len() - 1).saturating_sub(self.page_lines);
        self.first_line = self.first_line.min(hidden);
        let keys = if hidden == 0 {
            "q quits"
        } else if self.first_line == 0 {
            "↓ more, q quits"
        } else if self.first_line == hidden {
            "↑ more, q quits"
        } else {
            "↑↓ more, q quits"
        };
        // The header of the list that is at the top stays there.
        let header = if self.first_line < processes_start { 0 } else { processes_start };
        let mut lines = vec![self.title(width, keys), body[header].clone()];
        lines.extend(body.into_iter().skip(1 + self.first_line).take(self.page_lines));
        if !self.colour {
            for line in &mut lines {
                line.style.fg = None;
                for span in &mut line.spans {
                    span.style.fg = None;
                }
            }
        }
        frame.render_widget(Paragraph::new(lines), frame.area());
    }

    /// Returns the whole dashboard as plain text, which stays on the terminal after `watch` ends.
    pub fn to_text(&self, width: usize) -> String {
        let lines = [
            vec![self.title(width, "")],
            self.devices(width, Density::Tall),
            self.processes(width),
        ];
        lines.concat().iter().map(|line| line.to_string().trim_end().to_owned() + "\n").collect()
    }

    fn reports(&self) -> impl Iterator<Item = &Report> {
        self.hosts.values().filter_map(Watched::report)
    }

    fn is_fleet(&self) -> bool {
        !self.hosts.contains_key("")
    }

    fn title(&self, width: usize, keys: &str) -> Line<'static> {
        let place = if self.is_fleet() {
            count(self.hosts.len(), "host")
        } else {
            self.reports().filter_map(|report| report.host.label()).collect()
        };
        let alarm = match self.reports().map(|report| devices::problems(report).len()).sum() {
            0 => String::new(),
            problems => format!(" {} ", count(problems, "problem")),
        };
        let time = self.reports().filter_map(|report| report.created.get(11..19)).max();
        let end = match time {
            Some(time) if width >= 60 => format!(" {} UTC  {keys}", clean(time)),
            _ => format!(" {keys}"),
        };
        let room = width.saturating_sub(width_of(&alarm) + width_of(&end));
        let start = left(&format!("{place}  {}", models(self.reports())), room);
        Line::from(vec![start.bold(), alarm.red().bold(), end.into()])
    }

    /// Returns a header, followed by the lines of every host's devices.
    fn devices(&self, width: usize, density: Density) -> Vec<Line<'static>> {
        let all = self.reports().flat_map(|report| &report.devices);
        let layout = DeviceLayout::new(all.collect(), width, density);
        let mut lines = vec![layout.header()];
        for (name, host) in &self.hosts {
            if self.is_fleet() {
                let about = match host.report() {
                    Some(report) => models([report]),
                    None => "connecting".to_owned(),
                };
                lines.push(Line::from(Span::from(left(&format!("{name}  {about}"), width)).bold()));
            }
            lines.extend(layout.lines(host));
        }
        lines
    }

    fn processes(&self, width: usize) -> Vec<Line<'static>> {
        let snapshots =
            self.hosts.iter().filter_map(|(name, host)| Some((&**name, host.latest.as_ref()?)));
        processes::lines(snapshots, width)
    }
}

/// Returns the number of GPUs of each model, such as "8 x NVIDIA H100".
fn models<'a>(reports: impl IntoIterator<Item = &'a Report>) -> String {
    let devices = reports.into_iter().flat_map(|report| &report.devices);
    let names = devices.filter(|d| d.kind == DeviceKind::Gpu).filter_map(|gpu| gpu.name.as_ref());
    let groups = grouped(names, |name| *name).into_iter();
    groups.map(|(name, same)| format!("{} x {name}", same.len())).collect::<Vec<_>>().join(", ")
}
