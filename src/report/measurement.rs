//! One result of one test.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::round::Round;
use super::series::Point;
use crate::device::Link;
use crate::error::WRONG_ANSWER;

/// Whether a test gave a figure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// The test was measured, and its output was verified.
    Ok,
    /// The device cannot run this test.
    Unsupported,
    /// The device could run the test, but not now. The cause may be too little memory, a limit or a
    /// missing library.
    Skipped,
    /// The test broke, or gave a wrong answer.
    Failed,
    /// A status that this version does not know.
    #[serde(other)]
    Unknown,
}

/// One result of one test. Numbers are in base units.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Measurement {
    /// The `id` of the device.
    pub device: String,
    /// The route by which the device was reached, such as `cuda:0`.
    pub route: String,
    /// The name of the test, such as `bandwidth.copy`.
    pub test: String,
    /// The name of the result, which is unique for a route and the same from run to run. It is the
    /// test, followed by the parameters that the user gave or that tell the test's results apart.
    pub key: String,
    /// The parameters that were really used, such as `size_bytes`.
    #[serde(default, deserialize_with = "known_params")]
    pub params: BTreeMap<String, Param>,
    /// Whether the test gave a figure.
    pub status: Status,
    /// The reason why the test gave no figure.
    pub reason: Option<String>,
    /// The median of `samples`.
    pub value: Option<f64>,
    /// The unit of the figures: `B/s`, `op/s` or `s`.
    pub unit: String,
    /// The median absolute deviation of the samples, divided by their median.
    pub spread: Option<f64>,
    /// The 99th percentile of `samples`, if they are times. With fewer than 100 samples, it is the
    /// largest.
    pub p99: Option<f64>,
    /// The theoretical limit, where the device's facts determine one.
    pub peak: Option<f64>,
    /// The figures that were taken after tuning.
    #[serde(default)]
    pub samples: Vec<f64>,
    /// The way in which the samples were taken.
    #[serde(default)]
    pub method: Method,
    /// The warnings about anything that may have distorted the figure.
    #[serde(default)]
    pub warnings: Vec<Warning>,
    /// The cache's statistics at the end of an `alloc.cached` test.
    pub cache: Option<Stats>,
    /// The device's state while the samples were taken.
    pub conditions: Option<Conditions>,
    /// The amount of memory that a `stress.memory` test held and tested.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tested_bytes: Option<u64>,
    /// The bandwidth that the other threads used during a `latency.loaded` test.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load_bytes_per_s: Option<f64>,
    /// The course of a `stress` run over time. A result that failed keeps it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub series: Vec<Point>,
    /// Every round of a run with `--repeat`. The figure and its samples are then those of the
    /// middle round.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rounds: Vec<Round>,
}

/// The medians of the readings that were taken during a test.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Conditions {
    /// The core clock.
    pub clock_hz: Option<u64>,
    /// The memory clock.
    pub memory_clock_hz: Option<u64>,
    /// The power that the device drew.
    pub power_watts: Option<f64>,
    /// The core temperature.
    pub temperature_celsius: Option<f64>,
    /// Every reason for which the device was slowed in any of the readings.
    pub throttle_reasons: Option<Vec<String>>,
    /// Whether the hardware slowed itself in any of the readings.
    pub hardware_slowdown: Option<bool>,
    /// The highest core temperature.
    pub highest_celsius: Option<f64>,
    /// The PCIe link, for a test that loads it or that runs for long.
    pub link: Option<Link>,
}

/// The value of a parameter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(untagged)]
#[non_exhaustive]
pub enum Param {
    /// A size or a count.
    Integer(u64),
    /// A number that is not a size or a count.
    Real(f64),
    /// A value that is either true or false.
    Flag(bool),
    /// A name.
    Text(String),
}

/// Reads the parameters, and skips any that [`Param`] cannot hold. A later version may add such a
/// parameter.
fn known_params<'de, D: serde::Deserializer<'de>>(
    from: D,
) -> Result<BTreeMap<String, Param>, D::Error> {
    let all = BTreeMap::<String, serde_json::Value>::deserialize(from)?;
    let mut known = BTreeMap::new();
    for (name, value) in all {
        if let Ok(param) = Param::deserialize(value) {
            known.insert(name, param);
        }
    }
    Ok(known)
}

/// The way in which a figure was taken.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Method {
    /// The revision of the test. It rises when the test changes so much that older figures are no
    /// longer comparable.
    pub revision: u32,
    /// The clock that timed the samples: `device` or `host`.
    pub timer: Option<String>,
    /// The kernel that the tuner chose, or the allocator or engine that was used.
    pub variant: Option<String>,
    /// A description of the work that is counted for one run.
    pub counts: Option<String>,
    /// The place where host memory was put, on a machine with several NUMA nodes.
    pub placement: Option<String>,
}

/// The codes of the warnings that a result can have.
pub(crate) const WARNING_CODES: &[&str] = &[
    "noisy",
    "busy",
    "throttled",
    "narrow-link",
    "far-numa-node",
    "shrunk",
    "cached",
    "lazy-alloc",
    "host-clock",
    "above-peak",
    "below-ceiling",
    "launch-bound",
    "fallback-load",
    "fewer-together",
    "driver-copy-only",
    "host-fallback",
    "debug-build",
    "unproven-kernel",
];

/// Something that the reader of a figure or a report should know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Warning {
    /// A stable name for the kind of warning, such as `busy`.
    pub code: String,
    /// The details, written for people to read.
    pub message: String,
}

/// The statistics of a device's allocator. Empty buffers and failed requests are not counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Stats {
    /// The number of buffers that were handed out, which is `hits` plus `misses`.
    pub allocations: u64,
    /// The number of buffers whose last handle was dropped.
    pub frees: u64,
    /// The total size that was asked for by the buffers that are alive.
    pub live_bytes: u64,
    /// The total size of the idle blocks in the cache.
    pub cached_bytes: u64,
    /// The highest value that `live_bytes` has had.
    pub peak_bytes: u64,
    /// The number of allocations that were served from the cache.
    pub hits: u64,
    /// The number of allocations that went to the driver.
    pub misses: u64,
    /// The mean time of the allocations that went to the driver.
    pub mean_driver_alloc_seconds: Option<f64>,
}

/// The words in a reason that say that the system killed a worker.
pub(crate) const KILLED: &str = "was killed by SIGKILL";

/// The words in a reason that say that no worker could be started.
pub(crate) const NO_WORKER: &str = "cannot start a worker process";

/// Returns whether a reason describes a failure of devtool's own process, and not of the device.
pub(crate) fn is_our_own_failure(reason: &str) -> bool {
    let signs = [KILLED, NO_WORKER, "the driver's bindings gave up", "beyond the memory's peak"];
    signs.iter().any(|sign| reason.contains(sign))
}

/// The cause that a failed result points to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Blame {
    /// The device computed or stored something wrongly.
    WrongAnswer,
    /// The device or its driver stopped, crashed or hung.
    Device,
    /// A library, a compiler or devtool itself failed, which says nothing of the device.
    Software,
}

impl Status {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Status::Ok => "ok",
            Status::Unsupported => "unsupported",
            Status::Skipped => "skipped",
            Status::Failed => "failed",
            Status::Unknown => "unknown",
        }
    }
}

impl Warning {
    pub(crate) fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into() }
    }
}

impl Measurement {
    /// Returns the value of a result that is ok, unless a saved report holds one that no test can
    /// give.
    pub(crate) fn figure(&self) -> Option<f64> {
        if self.status != Status::Ok {
            return None;
        }
        self.value.filter(|value| *value > 0.0)
    }

    /// Returns the part of the route before its colon.
    pub(crate) fn api(&self) -> &str {
        self.route.split(':').next().unwrap_or_default()
    }

    pub(crate) fn integer(&self, name: &str) -> Option<u64> {
        self.params.get(name)?.integer()
    }

    /// Splits a key into its test and its parameters' names and values.
    pub(crate) fn split_key(key: &str) -> (&str, impl Iterator<Item = (&str, &str)>) {
        let mut parts = key.split(',');
        let test = parts.next().unwrap_or_default();
        (test, parts.map(|part| part.split_once('=').unwrap_or((part, ""))))
    }

    /// Returns the value of a parameter in the key, which is the one that was asked for. `params`
    /// has the value that was used, whoever chose it.
    pub(crate) fn key_integer(&self, name: &str) -> Option<u64> {
        let (_, mut parts) = Self::split_key(&self.key);
        let (_, value) = parts.find(|(part_name, _)| *part_name == name)?;
        value.parse().ok()
    }

    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        match self.params.get(name)? {
            Param::Text(text) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn flag(&self, name: &str) -> bool {
        self.params.get(name) == Some(&Param::Flag(true))
    }

    pub(crate) fn warning(&self, code: &str) -> Option<&Warning> {
        self.warnings.iter().find(|warning| warning.code == code)
    }

    /// Returns the reasons why the device was slowed while this result was sampled.
    pub(crate) fn throttle_reasons(&self) -> Vec<&str> {
        if let Some(conditions) = &self.conditions
            && let Some(reasons) = &conditions.throttle_reasons
        {
            return reasons.iter().map(String::as_str).collect();
        }
        // Reports without conditions have them only in the warning.
        if let Some(warning) = self.warning("throttled")
            && let Some(reasons) = warning.message.strip_prefix("throttled: ")
        {
            return reasons.split(", ").collect();
        }
        Vec::new()
    }

    /// Returns the cause of a failed result. Every release records that only in the reason, which
    /// starts with the name of the call that failed.
    pub(crate) fn blame(&self) -> Option<Blame> {
        const LIBRARY_CALLS: [&str; 9] = [
            "nccl",
            "cublas",
            "hipblas",
            "rocblas",
            "nvrtc",
            "hiprtc",
            "cuModule",
            "hipModuleLoad",
            "clBuildProgram",
        ];
        if self.status != Status::Failed {
            return None;
        }
        let reason = self.reason.as_deref().unwrap_or_default();
        if is_our_own_failure(reason) || LIBRARY_CALLS.iter().any(|call| reason.starts_with(call)) {
            Some(Blame::Software)
        } else if reason.starts_with(WRONG_ANSWER) {
            Some(Blame::WrongAnswer)
        } else {
            Some(Blame::Device)
        }
    }

    pub(crate) fn share_of_peak(&self) -> Option<f64> {
        let figure = self.figure()?;
        let peak = self.peak.filter(|peak| *peak > 0.0)?;
        Some(figure / peak)
    }
}

impl Param {
    pub(crate) fn integer(&self) -> Option<u64> {
        match self {
            Param::Integer(value) => Some(*value),
            _ => None,
        }
    }
}

impl fmt::Display for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Param::Integer(value) => value.fmt(f),
            Param::Real(value) => value.fmt(f),
            Param::Flag(value) => value.fmt(f),
            Param::Text(value) => value.fmt(f),
        }
    }
}
