//! The report that `list`, `info`, `bench`, `stress` and `doctor` print.

use serde::{Deserialize, Serialize};

use super::measurement::{Measurement, Warning};
use super::verdict::{NotChecked, Verdict, VerdictStatus};
use crate::device::{Api, DeviceInfo, Node};

/// The version of the documents' format. It rises only when a reader of the earlier version would
/// misread a document.
pub(crate) const SCHEMA_VERSION: u32 = 1;

/// A record of what was found on one machine, and of what was measured there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Report {
    /// The kind of document, which is always `report`.
    pub kind: String,
    /// The version of this format.
    pub schema_version: u32,
    /// The program that wrote the report.
    pub tool: Tool,
    /// The time at which the report was made, in RFC 3339 and UTC.
    pub created: String,
    /// The command that wrote the report, such as `bench`.
    pub command: Option<String>,
    /// The ids of the devices that the command was about. For `list`, it is the id of the default
    /// device.
    #[serde(default)]
    pub chosen: Vec<String>,
    /// Whether the run reached its end. It is `false` if the run was cut short.
    pub complete: bool,
    /// The machine that the report describes.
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
    /// The warnings about the whole run, such as that a named device is not there.
    #[serde(default)]
    pub warnings: Vec<Warning>,
    /// The faults and notes that the run found.
    #[serde(default)]
    pub findings: Vec<Finding>,
    /// The machine around the cards, at the time of discovery.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<Node>,
    /// The machine around the cards, at the end of the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_after: Option<Node>,
    /// The cards of this job that a monitor or the kernel's log knows, but that no driver lists.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unlisted: Vec<DeviceInfo>,
    /// The variables, such as `CUDA_VISIBLE_DEVICES`, that may have hidden cards from this run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub masks: Vec<String>,
    /// The tests by which the run meant to judge its devices, if those are not the default ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub planned_tests: Option<Vec<String>>,
    /// The worst of the verdicts. Only `doctor`, `stress` and `diag` give it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<VerdictStatus>,
    /// The verdicts of `doctor`, `stress` or `diag`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verdicts: Option<Vec<Verdict>>,
    /// The things that `doctor`, `stress` or `diag` had no evidence for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_checked: Option<Vec<NotChecked>>,
}

/// The program that wrote a document.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Tool {
    /// The program's name, which is always `devtool`.
    pub name: String,
    /// The program's version.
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
    /// The operating system, such as `linux`.
    pub os: Option<String>,
    /// The processor's architecture, such as `x86_64`.
    pub arch: Option<String>,
    /// The kernel's version.
    pub kernel: Option<String>,
    /// The name by which the user asked for the machine, in a fleet.
    pub target: Option<String>,
    /// Whether the machine answered to the end, in a fleet.
    pub status: Option<HostStatus>,
    /// The reason why the machine did not answer to the end.
    pub reason: Option<String>,
}

/// Whether a machine of a fleet answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum HostStatus {
    /// The machine gave its whole report.
    Ok,
    /// The machine could not be reached, or stopped answering. Its report holds what had arrived.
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
    /// The driver stack answered.
    Ok,
    /// There is no driver, only a stub, or no device.
    Absent,
    /// A driver is there, and it broke, crashed or hung.
    Failed,
    /// A status that this version does not know.
    #[serde(other)]
    Unknown,
}

/// The outcome of asking one backend or monitor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct BackendReport {
    /// The name of the backend or monitor, such as `cuda`.
    pub name: String,
    /// Whether the backend or monitor answered.
    pub status: BackendStatus,
    /// The reason why the backend or monitor is absent or failed.
    pub reason: Option<String>,
    /// The driver library that was loaded.
    pub library: Option<String>,
    /// The version of the driver library.
    pub version: Option<String>,
}

/// The importance of a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// Something is broken.
    Fault,
    /// Something works as it was set up, but is worth knowing.
    Note,
    /// A severity that this version does not know.
    #[serde(other)]
    Unknown,
}

/// A fault or a note that `doctor` reports.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Finding {
    /// The importance of the finding.
    pub severity: Severity,
    /// A stable name for the kind of finding, such as `unlisted-card`.
    pub code: String,
    /// The backend, device, file or variable that the finding is about.
    pub subject: String,
    /// A description of what was found.
    pub message: String,
    /// The action that the user can take.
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

    /// Returns the name by which the user knows the machine.
    pub(crate) fn label(&self) -> Option<&str> {
        self.target.as_deref().or(self.name.as_deref())
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.status.is_some_and(|status| status != HostStatus::Ok)
    }
}

/// Returns the time, but never one before 1970. A machine with a dead battery may give such a time,
/// and the formatter refuses it.
pub(super) fn clock() -> std::time::SystemTime {
    std::time::SystemTime::now().max(std::time::UNIX_EPOCH)
}

impl Report {
    /// Returns an empty report of this machine.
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

    /// Counts the hardware GPUs that are neither masked nor lost. Returns `None` if no backend was
    /// asked for GPUs.
    pub(crate) fn gpu_count(&self) -> Option<usize> {
        let count = self.devices.iter().filter(|gpu| gpu.is_usable_gpu() && !gpu.lost).count();
        let without_gpus = [Api::CPU.0, Api::DISK.0, Api::NET.0];
        let asked_for_gpus =
            self.backends.iter().any(|backend| !without_gpus.contains(&backend.name.as_str()));
        if count > 0 || asked_for_gpus { Some(count) } else { None }
    }

    /// Returns the worst status among the saved verdicts on one device, or `None` if there is no
    /// such verdict.
    pub(crate) fn status_of(&self, device: &DeviceInfo) -> Option<VerdictStatus> {
        let verdicts = self.verdicts.iter().flatten();
        // A note is a pass with a code, and no evidence that the device is good.
        let on_device = verdicts.filter(|verdict| {
            verdict.device.as_ref() == Some(&device.id)
                && (verdict.status != VerdictStatus::Pass || verdict.code.is_none())
        });
        on_device.map(|verdict| verdict.status).max()
    }

    /// Returns the worst verdict on a device that was measured. An inconclusive verdict on the
    /// whole run counts too.
    pub(crate) fn worst_verdict_on(&self, device: &DeviceInfo) -> Option<&Verdict> {
        let relevant = self.verdicts.iter().flatten().filter(|verdict| match &verdict.device {
            Some(id) => *id == device.id,
            None => verdict.status == VerdictStatus::Inconclusive && verdict.is_on_the_whole_run(),
        });
        // Reversing makes the first of several equally bad verdicts win.
        relevant.rev().max_by_key(|verdict| verdict.status)
    }

    pub(crate) fn is_of_a_judging_command(&self) -> bool {
        matches!(self.command.as_deref(), Some("doctor" | "stress" | "diag"))
    }

    pub(crate) fn is_stress(&self) -> bool {
        self.command.as_deref() == Some("stress")
    }

    /// Returns a warning for each backend that failed, so that a broken driver does not look like a
    /// machine without a GPU.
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
