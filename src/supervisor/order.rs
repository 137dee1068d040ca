//! An order is a command's work for one machine. This file has the orders, and what comes back from
//! them. These types also travel over ssh, so a change to them needs a new `PROTOCOL`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::bench::{BenchOptions, Estimate, SHORT_LOAD};
use crate::device::{Api, Name};
use crate::error::{Error, Result};
use crate::judge::Depth;
use crate::report::{Measurement, Report, Snapshot, VerdictStatus};

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) enum Task {
    List,
    Info,
    /// Does what `Info` does, and adds the links between devices.
    Topology,
    Bench(BenchOptions),
    /// Plans what `Bench` would do, and measures nothing.
    Plan(BenchOptions),
    Stress(StressOptions),
    Watch(WatchOptions),
    /// Examines the machine. The text names an interpreter whose PyTorch is asked too.
    Doctor(Option<String>),
    Diag(DiagOptions),
    /// Does what `Info` does. The host then stays connected, and takes part in tests between hosts.
    Meet,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) enum Level {
    Quick,
    Standard,
    Burn,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct DiagOptions {
    pub level: Level,
    /// The time that the user asked for the load.
    pub time: Option<Duration>,
}

impl DiagOptions {
    pub(super) fn load_time(&self) -> Duration {
        let default = if self.level == Level::Burn { Duration::from_mins(30) } else { SHORT_LOAD };
        self.time.unwrap_or(default)
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct StressOptions {
    /// The tests to run, and the size of the memory to test.
    pub loads: BenchOptions,
    /// The time for all tests together.
    pub time: Duration,
    pub max_celsius: Option<u32>,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct WatchOptions {
    pub interval: Duration,
    pub count: Option<u64>,
    /// Whether to look up each process's user and command line.
    pub with_commands: bool,
}

pub(super) fn are_all_disks(names: &[Name]) -> bool {
    !names.is_empty() && names.iter().all(|name| name.is_of(Api::DISK))
}

impl Task {
    /// Refuses options that would have no effect on any of the named devices.
    pub fn check_suits(&self, names: &[Name]) -> Result<()> {
        let (Task::Bench(options) | Task::Plan(options)) = self else { return Ok(()) };
        if options.sweep && are_all_disks(names) {
            return Err(Error::invalid(
                "a disk takes no --sweep; give several values to --block, --depth or --threads",
            ));
        }
        options.check_heeded(names)
    }

    pub fn command(&self) -> &'static str {
        match self {
            Task::List => "list",
            Task::Info | Task::Topology => "info",
            Task::Bench(_) | Task::Plan(_) | Task::Meet => "bench",
            Task::Stress(_) => "stress",
            Task::Watch(_) => "watch",
            Task::Doctor(_) => "doctor",
            Task::Diag(_) => "diag",
        }
    }

    /// Returns how deeply the judge must look, if the task's exit is a verdict.
    pub fn depth(&self) -> Option<Depth> {
        match self {
            Task::Doctor(_) => Some(Depth::EveryDriver),
            Task::Stress(_) | Task::Diag(_) => Some(Depth::Measured),
            Task::List
            | Task::Info
            | Task::Topology
            | Task::Bench(_)
            | Task::Plan(_)
            | Task::Meet
            | Task::Watch(_) => None,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Order {
    pub task: Task,
    /// The devices' names, as they are printed. An empty list means the task's default.
    pub names: Vec<String>,
    /// The time limit for discovery, and for each call into a driver.
    pub timeout: Duration,
}

/// A message about progress, which is sent while an order runs.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) enum Notice {
    /// The driver with this name is taking a long time.
    Slow(String),
    /// A sentence for the user.
    Note(String),
    /// The name of a driver, route or test, and a line that it printed.
    #[serde(rename = "Remark")]
    Printed(String, String),
    /// The report so far, and how many results will come.
    Planned(Box<Report>, usize),
    /// The case that is running. This notice is also a sign of life.
    Running(String),
    Measured(Box<Measurement>),
    Loading(Loading),
    /// The report as it would be if the machine died now.
    SoFar(Box<Report>),
    Sampled(Box<Snapshot>),
    /// A sign of life between samples.
    Waiting,
}

/// The callback that receives an order's notices.
pub(super) type Notify<'a> = &'a mut dyn FnMut(Notice);

/// How far a `stress` run has come.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Loading {
    pub elapsed: Duration,
    pub total: Duration,
    /// Each device's current or failed test, with only the last point of its series.
    pub latest: Vec<Measurement>,
}

/// The way in which a command ends. If several apply, the greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) enum Exit {
    Done,
    NoAnswer,
    No,
    Interrupted,
}

impl From<VerdictStatus> for Exit {
    fn from(status: VerdictStatus) -> Self {
        match status {
            VerdictStatus::Pass => Exit::Done,
            VerdictStatus::Inconclusive => Exit::NoAnswer,
            VerdictStatus::Fail => Exit::No,
        }
    }
}

/// The outcome of an order.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Response {
    pub report: Report,
    #[serde(skip)]
    pub estimates: Vec<Estimate>,
    #[serde(rename = "verdict")]
    pub exit: Exit,
}

impl Order {
    pub(super) fn parsed_names(&self) -> Result<Vec<Name>> {
        self.names.iter().map(|name| name.parse()).collect()
    }

    /// Returns the longest time between two messages from a healthy supervisor. It covers the
    /// driver's timeout, and the time to kill the driver's process.
    pub(super) fn message_timeout(&self) -> Duration {
        self.timeout.saturating_mul(2).saturating_add(Duration::from_secs(5))
    }
}
