//! The messages between a supervisor and its worker.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::bench::{Case, Signal};
use crate::device::Route;
use crate::dispatch::{BackendReply, MonitorReply};
use crate::report::{Measurement, ProcessCommand};

/// The supervisor's first message, which is the worker's whole job.
#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// Asks a backend for its devices.
    Discover { backend: String, named: Vec<Route> },
    /// Asks a monitor for readings: at once with health, and then again for every [`Cue`].
    Watch { monitor: String },
    /// Asks for the user and the command line of each process. Each gets an answer of its own.
    Commands { pids: Vec<u32> },
    /// Asks for a result for each case.
    Measure {
        /// The cases, which are all on one device.
        cases: Vec<Case>,
        /// The time that the user asked for each result.
        time: Option<Duration>,
        /// Whether the worker reads the monitors while it measures.
        watches: bool,
        /// Whether each load waits for [`Cue::Start`], and goes on until [`Cue::Stop`].
        in_step: bool,
    },
}

/// A message that the supervisor sends after the request.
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

/// A message from the worker.
#[derive(Serialize, Deserialize)]
pub(crate) enum Event {
    Discovered(BackendReply),
    Readings(MonitorReply),
    Command(ProcessCommand),
    Opened,
    /// The device would not open. The result has the status and the reason for every case.
    Refused(Box<Measurement>),
    /// A driver call has returned.
    Alive,
    Signal(Signal),
    /// The text that the other hosts of a test need to find this one.
    Invited(String),
    Measured(Box<Measurement>),
}
