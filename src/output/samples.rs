//! Sends the samples of `watch` to the screen, to standard output, to a log and to a metrics file.

use std::io::IsTerminal;
use std::path::Path;
use std::time::{Duration, Instant};

use indexmap::IndexSet;

use super::inputs::Inputs;
use super::pattern::PathPattern;
use super::progress::ProgressDisplay;
use super::screen::Screen;
use super::settings::Output;
use super::streams::{Printed, print, print_message, terminal_style, try_print};
use crate::error::{Error, Result};
use crate::process::{interrupt, interrupted};
use crate::render::{self, Dashboard, LiveMetrics};
use crate::report::{Destination, Report, Sample, Snapshot, to_json};
use crate::supervisor::Notice;

/// All the places that samples go to.
pub(crate) struct SampleOutputs<'a> {
    output: &'a Output,
    progress: ProgressDisplay,
    /// The file of `-o`. It is opened at the first sample, so a run without one leaves no file.
    log: Option<Destination>,
    metrics_file: Option<MetricsFile>,
    /// The dashboard that the screen will show, until the screen is opened.
    dashboard: Option<Dashboard>,
    screen: Option<Screen>,
    /// Labels and messages that wait until the screen is closed.
    held_messages: IndexSet<(&'static str, String)>,
    /// The reason why the output can take no more. It is `Ok` if only the reader has left.
    ending: Option<Result<()>>,
}

struct MetricsFile {
    file: Destination,
    metrics: LiveMetrics,
    /// The shortest time between two writes, so that many hosts' samples share one.
    min_gap: Duration,
    written_at: Option<Instant>,
}

impl MetricsFile {
    fn record(&mut self, report: &Report) -> Result<()> {
        self.metrics.record(report.clone());
        let is_due = self.written_at.is_none_or(|at| at.elapsed() >= self.min_gap);
        if is_due || report.host.has_failed() {
            self.written_at = Some(Instant::now());
            self.file.write(&self.metrics.to_text())?;
        }
        Ok(())
    }

    /// Writes the samples that may have come too soon after the last write.
    fn finish(self) -> Result<()> {
        if self.written_at.is_some() && !self.min_gap.is_zero() {
            self.file.write(&self.metrics.to_text())?;
        }
        Ok(())
    }
}

impl<'a> SampleOutputs<'a> {
    pub fn new(
        output: &'a Output,
        metrics_path: Option<&Path>,
        interval: Duration,
        inputs: &Inputs,
        hosts: &[String],
    ) -> Result<Self> {
        let pattern = metrics_path.map(|path| PathPattern::new(path.to_owned())).transpose()?;
        let is_per_host = pattern.iter().chain(&output.pattern).any(PathPattern::is_per_host);
        if !hosts.is_empty() && is_per_host {
            return Err(Error::invalid("watch saves all hosts to one file, so it takes no {host}"));
        }
        let log = output.destination(inputs)?;
        let mut metrics_file = None;
        if let Some(pattern) = pattern {
            let file = pattern.destination(None, inputs)?;
            if log.as_ref().is_some_and(|log| log.is_same_file(&file)) {
                return Err(Error::invalid("-o and --prometheus name the same file"));
            }
            let min_gap = if hosts.len() > 1 { interval / 2 } else { Duration::ZERO };
            let metrics = LiveMetrics::default();
            metrics_file = Some(MetricsFile { file, metrics, min_gap, written_at: None });
        }
        if let Some(path) = metrics_path
            && std::io::stderr().is_terminal()
        {
            print_message("note", &format!("keeping {} up to date", path.display()));
        }
        let mut dashboard = None;
        if !output.json && metrics_file.is_none() && Screen::is_possible() {
            dashboard = Some(Dashboard::new(hosts, output.style.colour));
        }
        Ok(Self {
            output,
            progress: ProgressDisplay::new(output.verbose),
            log,
            metrics_file,
            dashboard,
            screen: None,
            held_messages: IndexSet::new(),
            ending: None,
        })
    }

    pub fn will_open_screen(&self) -> bool {
        self.dashboard.is_some()
    }

    /// Opens the screen if there is to be one. A terminal that refuses gets lines instead.
    pub fn open_screen(&mut self) {
        if let Some(dashboard) = self.dashboard.take() {
            self.screen = Screen::open(dashboard).ok();
        }
    }

    fn say(&mut self, label: &'static str, host: Option<&str>, message: &str) {
        let message = match host {
            Some(host) => format!("{host}: {message}"),
            None => message.to_owned(),
        };
        if self.screen.is_some() {
            self.held_messages.insert((label, message));
        } else {
            print_message(label, &message);
        }
    }

    /// Handles a notice from a host, or from this machine if `host` is `None`.
    pub fn on_notice(&mut self, host: Option<&str>, notice: Notice) {
        match notice {
            Notice::Planned(report, _) => self.on_start(host, *report),
            Notice::Sampled(snapshot) if self.ending.is_none() => self.on_sample(host, *snapshot),
            notice if host.is_none() => self.progress.show(notice),
            _ => {}
        }
    }

    fn on_start(&mut self, host: Option<&str>, report: Report) {
        for warning in &report.warnings {
            self.say("error", host, &warning.message);
        }
        for backend in report.failed_backends() {
            let reason = backend.reason.as_deref().unwrap_or_default();
            self.say("warning", host, &format!("{} failed: {reason}", backend.name));
        }
        // A host without chosen devices sends no sample, so the screen gets an empty one.
        if let Some(screen) = &self.screen
            && host.is_some()
            && report.chosen.is_empty()
        {
            let mut empty = Snapshot::now(report, Vec::new());
            empty.report.devices.clear();
            screen.show(host, empty);
        }
    }

    fn on_sample(&mut self, host: Option<&str>, snapshot: Snapshot) {
        if let Some(reason) = &snapshot.report.host.reason {
            self.say("error", host, reason);
        }
        match self.deliver(host, snapshot) {
            Ok(Printed::Delivered) => return,
            Ok(Printed::ReaderHasLeft) => self.ending = Some(Ok(())),
            Err(error) => self.ending = Some(Err(error)),
        }
        interrupt();
    }

    fn deliver(&mut self, host: Option<&str>, snapshot: Snapshot) -> Result<Printed> {
        let sample = Sample::of(&snapshot);
        if let Some(file) = self.log.take() {
            let log = self.log.insert(file.into_log()?);
            log.write(&to_json(&sample, false)?)?;
        }
        if let Some(metrics_file) = &mut self.metrics_file {
            metrics_file.record(&snapshot.report)?;
        }
        self.open_screen();
        if let Some(screen) = &self.screen {
            screen.show(host, snapshot);
        } else if self.output.json {
            return try_print(&to_json(&sample, false)?);
        } else if self.metrics_file.is_none() {
            return try_print(&render::sample_lines(&sample));
        }
        Ok(Printed::Delivered)
    }

    /// Closes the outputs, and returns whether the user quit or the reader left. A run with
    /// `--count` leaves its last screen behind as text.
    pub fn finish(self, has_count: bool) -> Result<bool> {
        let mut was_quit = false;
        if let Some(screen) = self.screen {
            let closed = screen.close();
            was_quit = closed.was_quit;
            if has_count && !interrupted() {
                print(&closed.dashboard.to_text(terminal_style().width))?;
            }
        }
        for (label, message) in &self.held_messages {
            print_message(label, message);
        }
        if let Some(metrics_file) = self.metrics_file {
            metrics_file.finish()?;
        }
        match self.ending {
            Some(Ok(())) => Ok(true),
            Some(Err(error)) => Err(error),
            None => Ok(was_quit),
        }
    }
}
