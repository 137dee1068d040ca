//! The worker's side: one request, served with the drivers loaded into this process.

use std::cell::Cell;
use std::io::{self, BufRead};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use super::platform;
use super::protocol::{self, Cue, Event, Request};
use crate::bench::{Case, Group, Measurer, Signal};
use crate::report::Status;
use crate::{dispatch, host};

/// A supervisor that is stopped watches no temperature, so a load waits after this many
/// signals without an answer.
const MAX_UNANSWERED: u32 = 20;

const BEAT_EVERY: Duration = Duration::from_millis(20);

/// The lines of standard input. When it ends, whoever started this process is gone, however
/// that came about, and `on_close` is called.
pub(crate) fn stdin_lines(on_close: fn()) -> io::Result<Receiver<String>> {
    let (sender, lines) = mpsc::channel();
    std::thread::Builder::new().stack_size(128 << 10).spawn(move || {
        for line in io::stdin().lock().lines().map_while(Result::ok).filter(|line| !line.is_empty())
        {
            let _ = sender.send(line);
        }
        on_close();
    })?;
    Ok(lines)
}

pub(crate) fn serve() -> io::Result<()> {
    let channel = platform::take_stdout()?;
    host::count_pauses();
    let lines = stdin_lines(|| platform::die())?;
    let send = |event: Event| protocol::send(&channel, &event).unwrap_or_else(|_| platform::die());
    match serde_json::from_str(&lines.recv().map_err(io::Error::other)?)? {
        Request::Discover { backend, named } => {
            let backend = dispatch::backend_named(&backend).ok_or(io::ErrorKind::NotFound)?;
            send(Event::Discovered(dispatch::ask_backend(backend, &named)));
        }
        Request::Watch { monitor } => {
            let mut read = dispatch::watch(&monitor);
            send(Event::Readings(read(true)));
            for cue in lines.iter().filter_map(cue) {
                send(Event::Readings(read(cue == Cue::Read { with_health: true })));
            }
        }
        Request::Commands { pids } => {
            pids.into_iter().for_each(|pid| send(Event::Command(host::process_command(pid))));
        }
        Request::Measure { cases, time, watches, in_step } => {
            let group = Supervisor { lines, send: &send, unanswered: Cell::new(0) };
            measure(&cases, time, watches, in_step.then_some(&group), &send);
            dispatch::close_all();
        }
    }
    Ok(())
}

fn cue(line: String) -> Option<Cue> {
    serde_json::from_str(&line).ok()
}

/// The way to the other devices' workers.
struct Supervisor<'a> {
    lines: Receiver<String>,
    send: &'a dyn Fn(Event),
    unanswered: Cell<u32>,
}

impl Group for Supervisor<'_> {
    fn signal(&self, signal: Signal) {
        let waits = matches!(signal, Signal::Ready(_));
        self.unanswered.update(|count| count + u32::from(matches!(signal, Signal::Worked(_))));
        (self.send)(Event::Signal(signal));
        if waits {
            self.unanswered.set(0);
            self.lines.iter().filter_map(cue).find(|cue| *cue == Cue::Start);
        }
    }

    fn is_stopped(&self) -> bool {
        let awaited = self.lines.iter().take(usize::from(self.unanswered.get() >= MAX_UNANSWERED));
        let cues = awaited.chain(self.lines.try_iter()).inspect(|_| self.unanswered.set(0));
        cues.filter_map(cue).any(|cue| cue == Cue::Stop)
    }
}

fn measure(
    cases: &[Case],
    time: Option<Duration>,
    watches: bool,
    group: Option<&dyn Group>,
    send: &dyn Fn(Event),
) {
    let Some(first) = cases.first() else { return };
    let device = match dispatch::open(first.target()) {
        Ok(device) => device,
        Err(error) => return send(Event::Refused(first.stopped_by(&error).into())),
    };
    send(Event::Opened);
    let last_beat = Cell::new(Instant::now());
    let beat = || {
        if last_beat.get().elapsed() >= BEAT_EVERY {
            last_beat.set(Instant::now());
            send(Event::Alive);
        }
    };
    let ask_for_retry = || send(Event::Signal(Signal::Trying));
    let mut measurer = Measurer::new(device, time, watches, &beat);
    measurer.ask_for_retry = &ask_for_retry;
    let invite = |invitation| send(Event::Invited(invitation));
    measurer.invite = &invite;
    measurer.group = group;
    for case in cases {
        let result = measurer.measure(case);
        let has_failed = result.status == Status::Failed;
        send(Event::Measured(result.into()));
        // A driver's error can spoil its context for good, so the rest get a fresh process.
        if has_failed {
            return;
        }
    }
}
