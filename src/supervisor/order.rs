//! A command's work for one machine, and what comes back. These also cross ssh: see `PROTOCOL`.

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
    /// As `Info`, with the links between devices.
    Topology,
    Bench(BenchOptions),
    /// As `Bench`, up to the plan.
    Plan(BenchOptions),
    Stress(StressOptions),
    Watch(WatchOptions),
    /// With the interpreter whose PyTorch to ask.
    Doctor(Option<String>),
    Diag(DiagOptions),
    /// As `Info`. The host then stays, and takes parts in tests between hosts.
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
    /// This is the user's time for the load.
    pub time: Option<Duration>,
}

impl DiagOptions {
    pub(super) fn load_time(&self) -> Duration {
        let usual = if self.level == Level::Burn { Duration::from_mins(30) } else { SHORT_LOAD };
        self.time.unwrap_or(usual)
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct StressOptions {
    /// The tests, and the memory's size.
    pub loads: BenchOptions,
    /// For all tests together.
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
    /// Refuses options that none of the named devices would heed.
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

    /// What the task asks of the judge, if its exit is a verdict.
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
    /// As printed. An empty list means the task's default.
    pub names: Vec<String>,
    /// For discovery, and for each call into a driver.
    pub timeout: Duration,
}

/// Progress, sent while an order runs.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) enum Notice {
    /// This driver is taking long.
    Slow(String),
    /// A sentence for the user.
    Note(String),
    /// Who printed, and what.
    #[serde(rename = "Remark")]
    Printed(String, String),
    /// The report so far, and how many results will come.
    Planned(Box<Report>, usize),
    /// The case that is running; also a sign of life.
    Running(String),
    Measured(Box<Measurement>),
    Loading(Loading),
    /// The report as it would be if the machine died now.
    SoFar(Box<Report>),
    Sampled(Box<Snapshot>),
    /// A sign of life between samples.
    Waiting,
}

/// How far a `stress` run has come.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Loading {
    pub elapsed: Duration,
    pub total: Duration,
    /// Each device's current or failed test, with only the last point of its series.
    pub latest: Vec<Measurement>,
}

/// How a command ends. Where several apply, the greatest wins.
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

/// What an order returns.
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
    /// The longest between a healthy supervisor's messages: the driver's timeout, plus the time
    /// to kill its process.
    pub(super) fn message_timeout(&self) -> Duration {
        self.timeout.saturating_mul(2).saturating_add(Duration::from_secs(5))
    }
}
