//! Serves one request, with the drivers loaded into this process.

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use super::messages::{Cue, Event, Request};
use crate::bench::{Case, Group, Measurer, Signal};
use crate::report::Status;
use crate::{dispatch, host, worker};

/// A load waits after this many signals without an answer, because a supervisor that has been
/// stopped does not watch the temperature.
const MAX_UNANSWERED_SIGNALS: u32 = 20;

/// The shortest time between two signs of life.
const HEARTBEAT_EVERY: Duration = Duration::from_millis(20);

/// Reads a request from standard input, and sends its events to standard output.
pub(crate) fn serve() -> io::Result<()> {
    let channel = worker::take_stdout()?;
    host::count_pauses();
    let lines = worker::stdin_lines(|| worker::die())?;
    let first_line = lines.recv().map_err(io::Error::other)?;
    match serde_json::from_str(&first_line)? {
        Request::Discover { backend, named } => {
            let backend = dispatch::backend_named(&backend).ok_or(io::ErrorKind::NotFound)?;
            send(&channel, Event::Discovered(dispatch::ask_backend(backend, &named)));
        }
        Request::Watch { monitor } => {
            let mut read_monitor = dispatch::watch(&monitor);
            // The first reading always has health.
            send(&channel, Event::Readings(read_monitor(true)));
            for cue in lines.iter().filter_map(parse_cue) {
                let with_health = cue == Cue::Read { with_health: true };
                send(&channel, Event::Readings(read_monitor(with_health)));
            }
        }
        Request::Commands { pids } => {
            for pid in pids {
                send(&channel, Event::Command(host::process_command(pid)));
            }
        }
        Request::Measure { cases, time, watches, in_step } => {
            let supervisor = Supervisor { lines, channel: &channel, unanswered: Cell::new(0) };
            let group: Option<&dyn Group> = if in_step { Some(&supervisor) } else { None };
            measure(&cases, time, watches, group, &channel);
            dispatch::close_all();
        }
    }
    Ok(())
}

/// Sends an event, and ends this process if the supervisor is gone.
fn send(channel: &File, event: Event) {
    if worker::send_line(channel, &event).is_err() {
        worker::die();
    }
}

fn parse_cue(line: String) -> Option<Cue> {
    serde_json::from_str(&line).ok()
}

/// The supervisor as a worker sees it. It keeps this worker in step with the other devices' workers.
struct Supervisor<'a> {
    lines: Receiver<String>,
    channel: &'a File,
    /// The number of signals of progress since the supervisor's last line.
    unanswered: Cell<u32>,
}

impl Supervisor<'_> {
    fn wait_for_start(&self) {
        self.unanswered.set(0);
        for line in &self.lines {
            if parse_cue(line) == Some(Cue::Start) {
                return;
            }
        }
    }

    /// Returns the next line if there is one. Waits for it if too many signals are unanswered.
    fn next_answer(&self) -> Option<String> {
        let line = if self.unanswered.get() >= MAX_UNANSWERED_SIGNALS {
            self.lines.recv().ok()?
        } else {
            self.lines.try_recv().ok()?
        };
        self.unanswered.set(0);
        Some(line)
    }
}

impl Group for Supervisor<'_> {
    fn signal(&self, signal: Signal) {
        if matches!(signal, Signal::Worked(_)) {
            self.unanswered.update(|count| count + 1);
        }
        let is_ready = matches!(signal, Signal::Ready(_));
        send(self.channel, Event::Signal(signal));
        if is_ready {
            self.wait_for_start();
        }
    }

    fn is_stopped(&self) -> bool {
        while let Some(line) = self.next_answer() {
            if parse_cue(line) == Some(Cue::Stop) {
                return true;
            }
        }
        false
    }
}

/// Opens the device of the cases, and sends a result for each case until one fails.
fn measure(
    cases: &[Case],
    time: Option<Duration>,
    watches: bool,
    group: Option<&dyn Group>,
    channel: &File,
) {
    let Some(first) = cases.first() else { return };
    let device = match dispatch::open(first.target()) {
        Ok(device) => device,
        Err(error) => {
            send(channel, Event::Refused(first.stopped_by(&error).into()));
            return;
        }
    };
    send(channel, Event::Opened);
    let last_beat = Cell::new(Instant::now());
    // The measurer borrows these three callbacks, so they need names that outlive it.
    let beat = || {
        if last_beat.get().elapsed() >= HEARTBEAT_EVERY {
            last_beat.set(Instant::now());
            send(channel, Event::Alive);
        }
    };
    let ask_for_retry = || send(channel, Event::Signal(Signal::Trying));
    let invite = |invitation| send(channel, Event::Invited(invitation));
    let mut measurer = Measurer::new(device, time, watches, &beat);
    measurer.ask_for_retry = &ask_for_retry;
    measurer.invite = &invite;
    measurer.group = group;
    for case in cases {
        let result = measurer.measure(case);
        let has_failed = result.status == Status::Failed;
        send(channel, Event::Measured(result.into()));
        // A driver's error can spoil its context for good, so the other cases get a fresh process.
        if has_failed {
            return;
        }
    }
}
