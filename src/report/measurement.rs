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
    /// Measured and verified.
    Ok,
    /// The device cannot run this test.
    Unsupported,
    /// It could, but not now: too little memory, a limit, a missing library.
    Skipped,
    /// It broke, or gave a wrong answer.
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
    /// The way in which it was reached.
    pub route: String,
    /// Such as `bandwidth.copy`.
    pub test: String,
    /// Unique for a route, and the same from run to run: the test, then the parameters that
    /// the user gave or that tell its results apart.
    pub key: String,
    /// What was really used, such as `size_bytes`.
    #[serde(default, deserialize_with = "known_params")]
    pub params: BTreeMap<String, Param>,
    /// Whether there is a figure.
    pub status: Status,
    /// Why not.
    pub reason: Option<String>,
    /// The median of `samples`.
    pub value: Option<f64>,
    /// `B/s`, `op/s` or `s`.
    pub unit: String,
    /// The samples' median absolute deviation over their median.
    pub spread: Option<f64>,
    /// For times, the 99th percentile of `samples`; of fewer than 100, that is the largest.
    pub p99: Option<f64>,
    /// The theoretical limit, where the device's facts determine one.
    pub peak: Option<f64>,
    /// The figures that were taken after tuning.
    #[serde(default)]
    pub samples: Vec<f64>,
    /// How they were taken.
    #[serde(default)]
    pub method: Method,
    /// What may have bent the figure.
    #[serde(default)]
    pub warnings: Vec<Warning>,
    /// For `alloc.cached`, the cache's statistics at the end of the test.
    pub cache: Option<Stats>,
    /// The device's state while the samples were taken.
    pub conditions: Option<Conditions>,
    /// For `stress.memory`, the memory that it held and tested.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tested_bytes: Option<u64>,
    /// For `latency.loaded`, the bandwidth that the other threads drew meanwhile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load_bytes_per_s: Option<f64>,
    /// For `stress`, the run over time. A result that failed keeps it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub series: Vec<Point>,
    /// With `--repeat`, every round. The figure and its samples are then those of the middle one.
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
    /// The power drawn.
    pub power_watts: Option<f64>,
    /// The core temperature.
    pub temperature_celsius: Option<f64>,
    /// Every reason for which the device was slowed at any of those moments.
    pub throttle_reasons: Option<Vec<String>>,
    /// Whether the hardware itself slowed it at any of those moments.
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
    /// Any other number.
    Real(f64),
    /// Yes or no.
    Flag(bool),
    /// A name.
    Text(String),
}

/// A later version may add a parameter of a shape that [`Param`] lacks.
fn known_params<'de, D: serde::Deserializer<'de>>(
    from: D,
) -> Result<BTreeMap<String, Param>, D::Error> {
    let all = BTreeMap::<String, serde_json::Value>::deserialize(from)?;
    let known = |(name, value)| Some((name, Param::deserialize(value).ok()?));
    Ok(all.into_iter().filter_map(known).collect())
}

/// How a figure was taken.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Method {
    /// Rises when a test changes so much that older figures no longer compare.
    pub revision: u32,
    /// `device` or `host`.
    pub timer: Option<String>,
    /// The kernel that the tuner chose, or the allocator or engine that was used.
    pub variant: Option<String>,
    /// What one run counts as.
    pub counts: Option<String>,
    /// Where host memory was put, on a machine with several NUMA nodes.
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

/// Something to know beside a figure or a report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Warning {
    /// A stable name for its kind, such as `busy`.
    pub code: String,
    /// The details, for people.
    pub message: String,
}

/// What a device's allocator has done. Empty buffers and failed requests are not counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Stats {
    /// Buffers handed out: `hits` plus `misses`.
    pub allocations: u64,
    /// Buffers whose last handle was dropped.
    pub frees: u64,
    /// The sizes of the buffers that are alive, as they were asked for.
    pub live_bytes: u64,
    /// The sizes of the idle blocks in the cache.
    pub cached_bytes: u64,
    /// The most that `live_bytes` has been.
    pub peak_bytes: u64,
    /// Allocations served from the cache.
    pub hits: u64,
    /// Allocations that went to the driver.
    pub misses: u64,
    /// The mean time of those.
    pub mean_driver_alloc_seconds: Option<f64>,
}

/// How a worker's reason says that the system killed it.
pub(crate) const KILLED: &str = "was killed by SIGKILL";

/// How a reason says that no worker could be started.
pub(crate) const NO_WORKER: &str = "cannot start a worker process";

/// Whether a reason tells of something that befell devtool's own process, and not the device.
pub(crate) fn is_our_own_failure(reason: &str) -> bool {
    let signs = [KILLED, NO_WORKER, "the driver's bindings gave up", "beyond the memory's peak"];
    signs.iter().any(|sign| reason.contains(sign))
}

/// What a failed result is evidence of.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Blame {
    /// The device computed or stored something wrongly.
    WrongAnswer,
    /// The device or its driver broke off, crashed or hung.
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
    /// The value, unless a saved report holds one that no test can give.
    pub(crate) fn figure(&self) -> Option<f64> {
        self.value.filter(|value| self.status == Status::Ok && *value > 0.0)
    }

    /// The part of the route before its colon.
    pub(crate) fn api(&self) -> &str {
        self.route.split(':').next().unwrap_or_default()
    }

    pub(crate) fn integer(&self, name: &str) -> Option<u64> {
        self.params.get(name)?.integer()
    }

    /// A key's test, and its parameters' names and values.
    pub(crate) fn split_key(key: &str) -> (&str, impl Iterator<Item = (&str, &str)>) {
        let mut parts = key.split(',');
        let test = parts.next().unwrap_or_default();
        (test, parts.map(|part| part.split_once('=').unwrap_or((part, ""))))
    }

    /// The value that was asked for. `params` has what was used, whoever chose it.
    pub(crate) fn key_integer(&self, name: &str) -> Option<u64> {
        let (_, mut parts) = Self::split_key(&self.key);
        parts.find(|(own, _)| *own == name)?.1.parse().ok()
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

    /// Why the device was slowed while this was sampled.
    pub(crate) fn throttle_reasons(&self) -> Vec<&str> {
        if let Some(reasons) = self.conditions.as_ref().and_then(|c| c.throttle_reasons.as_ref()) {
            return reasons.iter().map(String::as_str).collect();
        }
        // Reports without conditions have them only in the warning.
        let listed = self.warning("throttled").and_then(|w| w.message.strip_prefix("throttled: "));
        listed.map_or(Vec::new(), |reasons| reasons.split(", ").collect())
    }

    /// Whom a failed result accuses. Every release keeps that only in the reason, which starts
    /// with the name of the call that failed.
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
        Some(self.figure()? / self.peak.filter(|peak| *peak > 0.0)?)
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
