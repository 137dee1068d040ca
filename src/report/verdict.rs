//! What the judge says: verdicts, and what it had no evidence for.

use serde::{Deserialize, Serialize};

use super::measurement::Warning;

/// The answer to one question. Where several apply, the greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum VerdictStatus {
    /// Evidence shows that it is good.
    Pass,
    /// Evidence that is needed is missing or spoilt.
    Inconclusive,
    /// Evidence shows that it is bad.
    Fail,
}

impl VerdictStatus {
    pub(crate) const ALL: [Self; 3] = [Self::Pass, Self::Inconclusive, Self::Fail];

    /// The word that the JSON has.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Inconclusive => "inconclusive",
            Self::Fail => "fail",
        }
    }
}

/// All verdicts on some reports. It is the document of `check`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema), schemars(rename = "Check"))]
#[non_exhaustive]
pub struct Judgement {
    /// Always `check`.
    pub(crate) kind: String,
    pub(crate) schema_version: u32,
    /// The worst of the verdicts. With no verdict, it is inconclusive.
    pub status: VerdictStatus,
    /// The one that was given, or else that for tests that declare none. 0.05 is 5%.
    pub(crate) tolerance: f64,
    /// One for each question that evidence answers, or should have answered.
    pub verdicts: Vec<Verdict>,
    /// The optional evidence that was not offered. It has no effect on the status.
    #[serde(default)]
    pub not_checked: Vec<NotChecked>,
}

/// Something that a pass says nothing about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct NotChecked {
    /// The machine.
    pub host: String,
    /// The ids of the devices that it is true of. It is empty for the machine as a whole.
    pub devices: Vec<String>,
    /// What was not checked, such as `kernel log`.
    pub subject: String,
    /// Why not.
    pub reason: String,
}

/// The answer to one question. Numbers are in base units.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Verdict {
    /// The file that holds the evidence. It is empty for a report that came from no file.
    pub file: String,
    /// The machine.
    pub host: String,
    /// The device's id in that file.
    pub device: Option<String>,
    /// The way in which the device was reached.
    pub route: Option<String>,
    /// The name of the device's model.
    pub model: Option<String>,
    /// The version of the device's driver.
    pub driver_version: Option<String>,
    /// The device's UUID.
    pub uuid: Option<String>,
    /// The device's PCI address.
    pub pci: Option<String>,
    /// A result's key, a fact's name, or `gpus`.
    pub key: Option<String>,
    /// `baseline`, `trend`, `outliers`, `healthy`, `fault`, `complete`, or a rule as it was given.
    pub rule: String,
    /// The answer.
    pub status: VerdictStatus,
    /// The figure that was asked for.
    pub expected: Option<f64>,
    /// The figure that was found.
    pub observed: Option<f64>,
    /// How much better (above 0) or worse `observed` is, as a share of `expected`.
    pub margin: Option<f64>,
    /// How much worse noise or the group's scatter could make it, as a share of `expected`.
    pub noise: Option<f64>,
    /// How much worse it was allowed to be.
    pub tolerance: Option<f64>,
    /// `B/s`, `op/s` or `s`; null for a count.
    pub unit: Option<String>,
    /// The stable code of a fault, a doubt or a note, such as `memory-errors`.
    pub code: Option<String>,
    /// What the evidence shows.
    pub reason: Option<String>,
    /// What to do about it.
    pub remedy: Option<String>,
    /// The result's own warnings, which may explain it.
    pub warnings: Vec<Warning>,
    /// What it is about: `run`, `drivers`, `inventory`, `health`, `links`, `ports`, `host`,
    /// `settings`, `rules`, or the family of a test.
    #[serde(default)]
    pub question: String,
    /// What it is about, where that is no device: a driver, a port, an address or a file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// With `--tolerance auto` or `--trend`, the smallest loss that would have been seen, as a share
    /// of `expected`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detectable_loss: Option<f64>,
    /// For a trend that fails, the time of the first run that shows it, in RFC 3339 and UTC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<String>,
}

impl Verdict {
    pub(crate) const RUN: &str = "run";
    pub(crate) const DRIVERS: &str = "drivers";
    pub(crate) const TREND: &str = "trend";

    /// Whether it is about the run or its drivers, and so about no one device.
    pub(crate) fn is_on_the_whole_run(&self) -> bool {
        self.device.is_none() && [Self::RUN, Self::DRIVERS].contains(&&*self.question)
    }
}
