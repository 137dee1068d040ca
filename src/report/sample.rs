//! What `watch` sees at one moment, and the document that `--json` prints for it.

use serde::{Deserialize, Serialize};

use super::document::{BackendReport, Host, Report, SCHEMA_VERSION, clock};
use super::verdict::VerdictStatus;
use crate::device::{DeviceInfo, Readings};

/// One machine at one moment.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Snapshot {
    /// The watched devices with their readings, the health that was last read, and its faults.
    pub report: Report,
    pub commands: Vec<ProcessCommand>,
}

/// The user and the command line of a process. A command line may hold a secret, so no document has
/// it.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct ProcessCommand {
    pub pid: u32,
    pub user: Option<String>,
    pub line: Option<String>,
}

impl Snapshot {
    pub fn now(report: Report, commands: Vec<ProcessCommand>) -> Self {
        let created = humantime::format_rfc3339_millis(clock()).to_string();
        Self { report: Report { created, ..report }, commands }
    }
}

/// The live readings of some devices at one moment.
#[derive(Serialize, schemars::JsonSchema)]
pub(crate) struct Sample {
    /// The kind of document, which is always `sample`.
    kind: &'static str,
    schema_version: u32,
    /// The time of the readings, in RFC 3339 and UTC.
    pub created: String,
    /// The machine, which is given only with `--host`. A host that has failed has no devices.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<Host>,
    pub monitors: Vec<BackendReport>,
    pub devices: Vec<SampledDevice>,
    /// The judge's worst verdict on the machine.
    pub status: Option<VerdictStatus>,
}

#[derive(Serialize, schemars::JsonSchema)]
pub(crate) struct SampledDevice {
    pub id: String,
    pub name: Option<String>,
    pub uuid: Option<String>,
    pub total_bytes: Option<u64>,
    pub readings: Readings,
    /// The judge's worst verdict on the device. It is null if nothing is known of its health.
    pub status: Option<VerdictStatus>,
}

impl SampledDevice {
    fn of(device: &DeviceInfo, report: &Report) -> Self {
        let readings = device.readings.clone().unwrap_or_default();
        Self {
            id: device.id.clone(),
            name: device.name.clone(),
            uuid: device.uuid.clone(),
            total_bytes: device.memory.total_bytes,
            readings: Readings { health: None, pcie_hops: None, ..readings },
            status: report.status_of(device),
        }
    }
}

impl Sample {
    pub fn of(snapshot: &Snapshot) -> Self {
        let report = &snapshot.report;
        let is_remote = report.host.status.is_some();
        Self {
            kind: "sample",
            schema_version: SCHEMA_VERSION,
            created: report.created.clone(),
            host: if is_remote { Some(report.host.clone()) } else { None },
            monitors: report.monitors.clone(),
            devices: report
                .devices
                .iter()
                .map(|device| SampledDevice::of(device, report))
                .collect(),
            status: report.status,
        }
    }
}
