//! The report that `list`, `info`, `bench`, `stress` and `doctor` print.

use serde::{Deserialize, Serialize};

use super::measurement::{Measurement, Warning};
use super::verdict::{NotChecked, Verdict, VerdictStatus};
use crate::device::{Api, DeviceInfo, Node};

/// Rises only when a reader of the earlier version would misread a document.
pub(crate) const SCHEMA_VERSION: u32 = 1;

/// What was found on one machine, and what was measured there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Report {
    /// Always `report`.
    pub kind: String,
    /// The version of this format.
    pub schema_version: u32,
    /// What wrote the report.
    pub tool: Tool,
    /// When, in RFC 3339 and UTC.
    pub created: String,
    /// The command that wrote the report, such as `bench`.
    pub command: Option<String>,
    /// The ids of the devices that the command was about; for `list`, of the default one.
    #[serde(default)]
    pub chosen: Vec<String>,
    /// `false` if the run was cut short.
    pub complete: bool,
    /// The machine.
    pub host: Host,
    /// Each backend that was asked.
    pub backends: Vec<BackendReport>,
    /// Each source of live readings that was asked.
    #[serde(default)]
    pub monitors: Vec<BackendReport>,
    /// Every device that was found, measured or not.
    pub devices: Vec<DeviceInfo>,
    /// The measurements, in the order in which they ran.
    pub results: Vec<Measurement>,
    /// What concerns the whole run, such as a named device that is not there.
    #[serde(default)]
    pub warnings: Vec<Warning>,
    /// The faults and notes that the run found.
    #[serde(default)]
    pub findings: Vec<Finding>,
    /// The machine around the cards, at the time of discovery.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<Node>,
    /// The same when the run had ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_after: Option<Node>,
    /// This job's cards that a monitor or the kernel's log knows, and that no driver lists.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unlisted: Vec<DeviceInfo>,
    /// The variables, such as `CUDA_VISIBLE_DEVICES`, that may have hidden cards from this run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub masks: Vec<String>,
    /// The tests by which the run set out to judge its devices, where those are not the default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub planned_tests: Option<Vec<String>>,
    /// From `doctor`, `stress` and `diag`: the worst of the verdicts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<VerdictStatus>,
    /// From the same commands: their verdicts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verdicts: Option<Vec<Verdict>>,
    /// From the same commands: what they had no evidence for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_checked: Option<Vec<NotChecked>>,
}

/// The program that wrote a document.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Tool {
    /// Always `devtool`.
    pub name: String,
    /// Its version.
    pub version: String,
}

/// The machine that a report describes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Host {
    /// The name that the machine gives itself.
    pub name: Option<String>,
    /// Such as `linux`.
    pub os: Option<String>,
    /// Such as `x86_64`.
    pub arch: Option<String>,
    /// The kernel's version.
    pub kernel: Option<String>,
    /// In a fleet, the name by which the machine was asked for.
    pub target: Option<String>,
    /// In a fleet, whether it answered to the end.
    pub status: Option<HostStatus>,
    /// Why not.
    pub reason: Option<String>,
}

/// Whether a machine of a fleet answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum HostStatus {
    /// It gave its whole report.
    Ok,
    /// It could not be reached, or fell silent. Its report holds what had arrived.
    Failed,
    /// A status that this version does not know.
    #[serde(other)]
    Unknown,
}

/// Whether a driver stack answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum BackendStatus {
    /// It answered.
    Ok,
    /// There is no driver, only a stub, or no device.
    Absent,
    /// A driver is there, and it broke, crashed or hung.
    Failed,
    /// A status that this version does not know.
    #[serde(other)]
    Unknown,
}

/// How one backend or monitor answered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct BackendReport {
    /// Such as `cuda`.
    pub name: String,
    /// Whether it answered.
    pub status: BackendStatus,
    /// Why not.
    pub reason: Option<String>,
    /// The driver library that was loaded.
    pub library: Option<String>,
    /// That library's version.
    pub version: Option<String>,
}

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// Something is broken.
    Fault,
    /// Something is as it was set up, and worth knowing.
    Note,
    /// A severity that this version does not know.
    #[serde(other)]
    Unknown,
}

/// One thing that `doctor` has to say.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// A stable name for its kind, such as `unlisted-card`.
    pub code: String,
    /// The backend, device, file or variable that it is about.
    pub subject: String,
    /// What was found.
    pub message: String,
    /// What to do about it.
    pub remedy: Option<String>,
}

impl Finding {
    pub(crate) fn is_fault(&self) -> bool {
        self.severity == Severity::Fault
    }

    pub(crate) fn note(code: &str, subject: &str, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Note,
            code: code.into(),
            subject: subject.into(),
            message: message.into(),
            remedy: None,
        }
    }

    pub(crate) fn fault(
        code: &str,
        subject: &str,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self {
            severity: Severity::Fault,
            remedy: Some(remedy.into()),
            ..Self::note(code, subject, message)
        }
    }
}

impl BackendReport {
    pub(crate) fn new(name: &str, status: BackendStatus, reason: Option<String>) -> Self {
        Self { name: name.to_owned(), status, reason, library: None, version: None }
    }
}

impl Host {
    pub(crate) fn this() -> Self {
        Self {
            name: sysinfo::System::host_name().ok(),
            os: Some(std::env::consts::OS.to_owned()),
            arch: Some(std::env::consts::ARCH.to_owned()),
            kernel: sysinfo::System::kernel_version().ok(),
            ..Self::default()
        }
    }

    /// What the user calls the machine.
    pub(crate) fn label(&self) -> Option<&str> {
        self.target.as_deref().or(self.name.as_deref())
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.status.is_some_and(|status| status != HostStatus::Ok)
    }
}

/// The time, on a machine with a dead battery too: the formatter refuses any before 1970.
pub(super) fn clock() -> std::time::SystemTime {
    std::time::SystemTime::now().max(std::time::UNIX_EPOCH)
}

impl Report {
    /// A report of this machine, so far empty.
    pub(crate) fn new() -> Self {
        Self {
            kind: "report".to_owned(),
            schema_version: SCHEMA_VERSION,
            tool: Tool {
                name: "devtool".to_owned(),
                version: env!("CARGO_PKG_VERSION").to_owned(),
            },
            created: humantime::format_rfc3339_seconds(clock()).to_string(),
            command: None,
            chosen: Vec::new(),
            complete: true,
            host: Host::this(),
            backends: Vec::new(),
            monitors: Vec::new(),
            devices: Vec::new(),
            results: Vec::new(),
            warnings: Vec::new(),
            findings: Vec::new(),
            node: None,
            node_after: None,
            unlisted: Vec::new(),
            masks: Vec::new(),
            planned_tests: None,
            status: None,
            verdicts: None,
            not_checked: None,
        }
    }

    pub(crate) fn device(&self, id: &str) -> Option<&DeviceInfo> {
        self.devices.iter().find(|device| device.id == id)
    }

    /// The hardware GPUs that are neither masked nor lost, if any backend was asked for them.
    pub(crate) fn gpu_count(&self) -> Option<usize> {
        let count = self.devices.iter().filter(|gpu| gpu.is_usable_gpu() && !gpu.lost).count();
        let finds_none = |backend: &BackendReport| {
            [Api::CPU.0, Api::DISK.0, Api::NET.0].contains(&backend.name.as_str())
        };
        (count > 0 || !self.backends.iter().all(finds_none)).then_some(count)
    }

    /// The worst of the saved verdicts on one device. `None` if there is none.
    pub(crate) fn status_of(&self, device: &DeviceInfo) -> Option<VerdictStatus> {
        let verdicts = self.verdicts.iter().flatten();
        // A note is a pass with a code, and no evidence that the device is good.
        let own = verdicts.filter(|verdict| {
            verdict.device.as_ref() == Some(&device.id)
                && (verdict.status != VerdictStatus::Pass || verdict.code.is_none())
        });
        own.map(|verdict| verdict.status).max()
    }

    /// The same for a device that was measured, on which a doubt about the whole run bears too.
    pub(crate) fn worst_verdict_on(&self, device: &DeviceInfo) -> Option<&Verdict> {
        let own = self.verdicts.iter().flatten().filter(|verdict| match &verdict.device {
            Some(id) => *id == device.id,
            None => verdict.status == VerdictStatus::Inconclusive && verdict.is_on_the_whole_run(),
        });
        own.rev().max_by_key(|verdict| verdict.status)
    }

    pub(crate) fn is_of_a_judging_command(&self) -> bool {
        matches!(self.command.as_deref(), Some("doctor" | "stress" | "diag"))
    }

    pub(crate) fn is_stress(&self) -> bool {
        self.command.as_deref() == Some("stress")
    }

    /// A broken driver must not pass for a machine without a GPU.
    pub(crate) fn missing_gpu_warnings(&self) -> impl Iterator<Item = Warning> {
        self.failed_backends().map(|BackendReport { name, reason, .. }| {
            let reason = reason.as_deref().unwrap_or_default();
            Warning::new(
                "backend-failed",
                format!("a GPU may be missing, since {name} failed: {reason}"),
            )
        })
    }

    pub(crate) fn failed_monitors(&self) -> impl Iterator<Item = &BackendReport> {
        self.monitors.iter().filter(|monitor| monitor.status == BackendStatus::Failed)
    }

    pub(crate) fn failed_backends(&self) -> impl Iterator<Item = &BackendReport> {
        self.backends.iter().filter(|backend| backend.status == BackendStatus::Failed)
    }
}
