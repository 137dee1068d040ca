//! The judge's output: its verdicts, and the things that it had no evidence for.

use serde::{Deserialize, Serialize};

use super::measurement::Warning;

/// The answer to one question. Where several apply, the worst wins: fail, then inconclusive, then
/// pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum VerdictStatus {
    /// The evidence shows that the subject is good.
    Pass,
    /// Some evidence that is needed is missing or unreliable.
    Inconclusive,
    /// The evidence shows that the subject is bad.
    Fail,
}

impl VerdictStatus {
    pub(crate) const ALL: [Self; 3] = [Self::Pass, Self::Inconclusive, Self::Fail];

    /// Returns the word that stands for this status in JSON.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Inconclusive => "inconclusive",
            Self::Fail => "fail",
        }
    }
}

/// All verdicts on some reports. It is the document that `check` writes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema), schemars(rename = "Check"))]
#[non_exhaustive]
pub struct Judgement {
    /// The kind of document, which is always `check`.
    pub(crate) kind: String,
    pub(crate) schema_version: u32,
    /// The worst of the verdicts. With no verdict, it is inconclusive.
    pub status: VerdictStatus,
    /// The tolerance that was given, or else the default for tests that declare none. A value of
    /// 0.05 means 5%.
    pub(crate) tolerance: f64,
    /// One verdict for each question that the evidence answers, or should have answered.
    pub verdicts: Vec<Verdict>,
    /// The optional evidence that was not offered. It has no effect on the status.
    #[serde(default)]
    pub not_checked: Vec<NotChecked>,
}

/// Something that was not checked, so that a pass says nothing about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct NotChecked {
    /// The name of the machine.
    pub host: String,
    /// The ids of the devices that were not checked. The list is empty if this is about the machine
    /// as a whole.
    pub devices: Vec<String>,
    /// The thing that was not checked, such as `kernel log`.
    pub subject: String,
    /// The reason why the subject was not checked.
    pub reason: String,
}

/// The answer to one question. Numbers are in base units.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Verdict {
    /// The file that holds the evidence. It is empty for a report that came from no file.
    pub file: String,
    /// The name of the machine.
    pub host: String,
    /// The id of the device in the report that holds the evidence.
    pub device: Option<String>,
    /// The route by which the device was reached, such as `cuda:0`.
    pub route: Option<String>,
    /// The name of the device's model.
    pub model: Option<String>,
    /// The version of the device's driver.
    pub driver_version: Option<String>,
    /// The device's UUID.
    pub uuid: Option<String>,
    /// The device's PCI address.
    pub pci: Option<String>,
    /// The name of what was judged: a result's key, a fact's name, or `gpus`.
    pub key: Option<String>,
    /// The rule that was applied: `baseline`, `trend`, `outliers`, `healthy`, `fault`, `complete`,
    /// or a user's rule as it was given.
    pub rule: String,
    /// The answer to the question.
    pub status: VerdictStatus,
    /// The figure that was asked for.
    pub expected: Option<f64>,
    /// The figure that was found.
    pub observed: Option<f64>,
    /// The amount by which `observed` is better (above 0) or worse (below 0), as a share of
    /// `expected`.
    pub margin: Option<f64>,
    /// The amount by which noise or the group's scatter could make `observed` worse, as a share of
    /// `expected`.
    pub noise: Option<f64>,
    /// The amount by which `observed` was allowed to be worse.
    pub tolerance: Option<f64>,
    /// The unit of the figures: `B/s`, `op/s` or `s`. It is null for a count.
    pub unit: Option<String>,
    /// The stable code of a fault, a doubt or a note, such as `memory-errors`.
    pub code: Option<String>,
    /// A description of what the evidence shows.
    pub reason: Option<String>,
    /// The action that the user can take.
    pub remedy: Option<String>,
    /// The result's own warnings, which may explain the verdict.
    pub warnings: Vec<Warning>,
    /// The topic of the verdict: `run`, `drivers`, `inventory`, `health`, `links`, `ports`, `host`,
    /// `settings`, `rules`, or the family of a test.
    #[serde(default)]
    pub question: String,
    /// The driver, port, address or file that the verdict is about, if it is not about a device.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// The smallest loss that would have been seen, as a share of `expected`. It is given with
    /// `--tolerance auto` or `--trend`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detectable_loss: Option<f64>,
    /// The time of the first run that shows a failing trend, in RFC 3339 and UTC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<String>,
}

impl Verdict {
    pub(crate) const RUN: &str = "run";
    pub(crate) const DRIVERS: &str = "drivers";
    pub(crate) const TREND: &str = "trend";

    /// Returns whether the verdict is about the run or its drivers, and not about one device.
    pub(crate) fn is_on_the_whole_run(&self) -> bool {
        self.device.is_none() && [Self::RUN, Self::DRIVERS].contains(&&*self.question)
    }
}
