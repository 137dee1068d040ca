//! What a supervisor and its worker say to each other: one JSON value to a line.

use std::io::{self, Write};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::bench::{Case, Signal};
use crate::device::Route;
use crate::dispatch::{BackendReply, MonitorReply};
use crate::report::{Measurement, ProcessCommand};

/// The only argument of a worker. Its request comes on standard input.
pub(crate) const WORKER_ARGUMENT: &str = "__worker";

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Discover {
        backend: String,
        named: Vec<Route>,
    },
    /// Answered at once with health, and again for every [`Cue`].
    Watch {
        monitor: String,
    },
    /// Who runs these processes, and what. Each gets an answer of its own.
    Commands {
        pids: Vec<u32>,
    },
    Measure {
        /// All on one device.
        cases: Vec<Case>,
        /// The user's time for each result.
        time: Option<Duration>,
        /// Whether to read the monitors meanwhile.
        watches: bool,
        /// Whether each load waits for [`Cue::Start`], and goes on until [`Cue::Stop`].
        in_step: bool,
    },
}

/// What follows a request.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Cue {
    Read {
        with_health: bool,
    },
    Start,
    /// The answer to each signal of progress.
    GoOn,
    Stop,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Event {
    Discovered(BackendReply),
    Readings(MonitorReply),
    Command(ProcessCommand),
    Opened,
    /// The device would not open. The result has the status and reason for every case.
    Refused(Box<Measurement>),
    /// A driver call has returned.
    Alive,
    Signal(Signal),
    /// What the other hosts of a test need to find this one.
    Invited(String),
    Measured(Box<Measurement>),
}

pub(crate) fn send(mut to: impl Write, message: &impl Serialize) -> io::Result<()> {
    // The first newline ends whatever a preloaded library or a login script left unfinished.
    to.write_all(format!("\n{}\n", serde_json::to_string(message)?).as_bytes())?;
    to.flush()
}
