//! `watch`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::ValueHint;
use indexmap::IndexSet;

use super::inputs::Inputs;
use super::machine::SHORT_TIMEOUT;
use super::output::{self, Output, print, print_message};
use super::pattern::Pattern;
use super::progress::Progress;
use super::run_arguments::RunArguments;
use super::screen::Screen;
use crate::device::Name;
use crate::error::{Error, Result};
use crate::render::{self, Dashboard, LiveMetrics};
use crate::report::{Destination, Sample, Snapshot, to_json};
use crate::supervisor::{self, Exit, Notice, Order, Task, WatchOptions};
use crate::units::parse_duration;
use crate::worker::{self, interrupted};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  devtool watch
  devtool watch gpus --interval 5s --count 12 --json
  devtool watch --count 3 -o log.jsonl
  devtool watch gpus --prometheus devtool.prom
  devtool watch gpus --host 'gpu[01-64]'")]
pub(super) struct Arguments {
    /// The devices to watch [default: all]
    #[arg(value_name = "DEVICE")]
    devices: Vec<Name>,
    /// Time between samples
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "1s")]
    interval: Duration,
    /// Stop after N samples
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
    /// Keep metrics in FILE for node_exporter's textfile collector, and show nothing
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    prometheus: Option<PathBuf>,
    #[command(flatten)]
    run_arguments: RunArguments,
}

pub(super) fn run(arguments: &Arguments, output: &Output) -> Result<Exit> {
    let Arguments { devices, interval, count, run_arguments, .. } = arguments;
    let hosts = run_arguments.hosts()?;
    let timeout = run_arguments.timeout.unwrap_or(SHORT_TIMEOUT);
    worker::catch_signals_and_end();
    let inputs = Inputs::default().with_disks(devices, timeout).with(run_arguments.host_files());
    let mut outputs = Outputs::new(arguments, output, &inputs, &hosts)?;
    let with_commands = outputs.dashboard.is_some();
    let order = Order {
        task: Task::Watch(WatchOptions { interval: *interval, count: *count, with_commands }),
        names: devices.iter().map(Name::to_string).collect(),
        timeout,
    };
    let exit = if hosts.is_empty() {
        order.run(&mut |notice| outputs.take(None, notice))?.exit
    } else {
        let (ssh, logins) = (run_arguments.ssh()?, run_arguments.parallel());
        outputs.open_screen();
        supervisor::watch_all(&ssh, &hosts, &order, logins, &mut |host, notice| {
            outputs.take(Some(host), notice);
        })?
    };
    let was_quit = outputs.finish(count.is_some())?;
    Ok(match was_quit {
        true if exit == Exit::Interrupted => Exit::Done,
        false if interrupted() => Exit::Interrupted,
        _ => exit,
    })
}

/// Everywhere that samples go.
struct Outputs<'a> {
    output: &'a Output,
    progress: Progress,
    /// Opened at the first sample, so that a run without one leaves no file.
    log: Option<Destination>,
    metrics: Option<MetricsFile>,
    /// What the screen will show, until that is opened.
    dashboard: Option<Dashboard>,
    screen: Option<Screen>,
    /// Labels and messages that wait until the screen is closed.
    held: IndexSet<(&'static str, String)>,
    /// Set when the output can take no more: `Ok` if only its reader has left.
    ending: Option<Result<()>>,
}

struct MetricsFile {
    file: Destination,
    metrics: LiveMetrics,
    /// Many hosts' samples share one write.
    min_gap: Duration,
    written_at: Option<Instant>,
}

impl<'a> Outputs<'a> {
    fn new(
        arguments: &Arguments,
        output: &'a Output,
        inputs: &Inputs,
        hosts: &[String],
    ) -> Result<Self> {
        let pattern = arguments.prometheus.clone().map(Pattern::new).transpose()?;
        if !hosts.is_empty() && pattern.iter().chain(&output.pattern).any(Pattern::is_per_host) {
            return Err(Error::invalid("watch saves all hosts to one file, so it takes no {host}"));
        }
        let log = output.destination(inputs)?;
        let file = pattern.map(|pattern| pattern.destination(None, inputs)).transpose()?;
        if log.as_ref().zip(file.as_ref()).is_some_and(|(log, file)| log.is_same_file(file)) {
            return Err(Error::invalid("-o and --prometheus name the same file"));
        }
        if let Some(path) =
            arguments.prometheus.as_ref().filter(|_| std::io::stderr().is_terminal())
        {
            print_message("note", &format!("keeping {} up to date", path.display()));
        }
        let min_gap = if hosts.len() > 1 { arguments.interval / 2 } else { Duration::ZERO };
        let is_shown = !output.json && file.is_none() && Screen::is_possible();
        Ok(Self {
            output,
            progress: Progress::new(output.verbose),
            log,
            metrics: file.map(|file| MetricsFile {
                file,
                metrics: LiveMetrics::default(),
                min_gap,
                written_at: None,
            }),
            dashboard: is_shown.then(|| Dashboard::new(hosts, output.style.colour)),
            screen: None,
            held: IndexSet::new(),
            ending: None,
        })
    }

    /// A terminal that refuses gets lines instead.
    fn open_screen(&mut self) {
        if let Some(dashboard) = self.dashboard.take() {
            self.screen = Screen::open(dashboard).ok();
        }
    }

    fn say(&mut self, label: &'static str, host: Option<&str>, message: &str) {
        let message = host.map_or(message.to_owned(), |host| format!("{host}: {message}"));
        match self.screen {
            Some(_) => drop(self.held.insert((label, message))),
            None => print_message(label, &message),
        }
    }

    fn take(&mut self, host: Option<&str>, notice: Notice) {
        match notice {
            Notice::Planned(report, _) => {
                report
                    .warnings
                    .iter()
                    .for_each(|warning| self.say("error", host, &warning.message));
                for backend in report.failed_backends() {
                    let reason = backend.reason.as_deref().unwrap_or_default();
                    self.say("warning", host, &format!("{} failed: {reason}", backend.name));
                }
                // No sample will come to say so.
                if let Some((screen, host)) =
                    self.screen.as_ref().zip(host).filter(|_| report.chosen.is_empty())
                {
                    let mut empty = Snapshot::now(*report, Vec::new());
                    empty.report.devices.clear();
                    screen.show(Some(host), empty);
                }
            }
            Notice::Sampled(snapshot) if self.ending.is_none() => {
                snapshot
                    .report
                    .host
                    .reason
                    .iter()
                    .for_each(|reason| self.say("error", host, reason));
                match self.deliver(host, *snapshot) {
                    Ok(true) => {}
                    outcome => {
                        self.ending = Some(outcome.map(drop));
                        worker::interrupt();
                    }
                }
            }
            notice if host.is_none() => self.progress.show(notice),
            _ => {}
        }
    }

    /// Tells whether anyone is still reading.
    fn deliver(&mut self, host: Option<&str>, snapshot: Snapshot) -> Result<bool> {
        let sample = Sample::of(&snapshot);
        self.log = self.log.take().map(Destination::into_log).transpose()?;
        self.log.iter().try_for_each(|log| log.write(&to_json(&sample, false)?))?;
        if let Some(kept) = &mut self.metrics {
            kept.metrics.record(snapshot.report.clone());
            let has_failed = snapshot.report.host.has_failed();
            if has_failed || kept.written_at.is_none_or(|at| at.elapsed() >= kept.min_gap) {
                kept.written_at = Some(Instant::now());
                kept.file.write(&kept.metrics.to_text())?;
            }
        }
        self.open_screen();
        match &self.screen {
            Some(screen) => screen.show(host, snapshot),
            None if self.output.json => return print(&to_json(&sample, false)?),
            None if self.metrics.is_none() => return print(&render::sample_lines(&sample)),
            None => {}
        }
        Ok(true)
    }

    /// Tells whether the user or the reader ended it. A counted run leaves its last screen behind.
    fn finish(self, is_counted: bool) -> Result<bool> {
        let closed = self.screen.map(Screen::close);
        if let Some((dashboard, _)) = closed.as_ref().filter(|_| is_counted && !interrupted()) {
            print(&dashboard.to_text(output::style().width))?;
        }
        self.held.iter().for_each(|(label, message)| print_message(label, message));
        if let Some(kept) =
            self.metrics.filter(|kept| kept.written_at.is_some() && !kept.min_gap.is_zero())
        {
            kept.file.write(&kept.metrics.to_text())?;
        }
        Ok(self.ending.transpose()?.is_some() || closed.is_some_and(|(_, was_quit)| was_quit))
    }
}
