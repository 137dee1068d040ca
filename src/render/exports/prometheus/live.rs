//! The metrics of `watch`.

use indexmap::IndexMap;

use super::metrics::{Labels, Metric, Metrics, flag, unix_seconds};
use super::node::add_node;
use crate::device::{DeviceInfo, Health, Readings, THROTTLE_REASONS};
use crate::report::{BackendStatus, Report, VerdictStatus};
use crate::statistics::grouped;

/// A metric, and the function that reads its value.
type LiveReader<T> = (Metric, fn(&T) -> Option<f64>);

const READINGS: &[LiveReader<Readings>] = &[
    (("memory_used_bytes", "Memory in use by every process."), |r| Some(r.used_bytes? as f64)),
    (("memory_available_bytes", "Memory that can still be allocated."), |r| {
        Some(r.available_bytes? as f64)
    }),
    (("load_ratio", "The share of recent time that the device was busy."), |r| r.load),
    (("temperature_celsius", "The core temperature."), |r| r.temperature_celsius),
    (("power_watts", "The power drawn."), |r| r.power_watts),
    (("power_limit_watts", "The power allowed."), |r| r.power_limit_watts),
    (("clock_hertz", "The core clock."), |r| Some(r.clock_hz? as f64)),
    (("memory_clock_hertz", "The memory clock."), |r| Some(r.memory_clock_hz? as f64)),
    (("link_generation", "The PCIe generation now."), |r| Some(r.link?.generation.into())),
    (("link_lanes", "The PCIe lanes now."), |r| Some(r.link?.width.into())),
    (("ecc_corrected_total", "Memory errors corrected."), |r| Some(r.ecc_corrected? as f64)),
    (("ecc_uncorrected_total", "Memory errors not corrected."), |r| {
        Some(r.ecc_uncorrected? as f64)
    }),
    (("processes", "The processes that hold the device."), |r| {
        Some(r.processes.as_ref()?.len() as f64)
    }),
];

const HEALTH: &[LiveReader<Health>] = &[
    (("memory_temperature_celsius", "The memory's temperature."), |h| h.memory_temperature_celsius),
    (("remapped_rows", "Memory rows replaced by spare ones."), |h| Some(h.remapped_rows? as f64)),
    (("retired_pages", "Memory pages taken out of use."), |h| Some(h.retired_pages? as f64)),
    (("pcie_replays_total", "PCIe packets sent again."), |h| Some(h.pcie_replays? as f64)),
    (("nvlinks_up", "The NVLink links that are active."), |h| Some(h.nvlinks_up?.into())),
    (("nvlink_errors_total", "Errors on all NVLink links."), |h| Some(h.nvlink_errors? as f64)),
    (("nvlinks_down", "The NVLink links that are not active."), |h| Some(h.nvlinks_down?.into())),
    (("fabric_joined", "Whether the card has fully joined its NVLink fabric."), |h| {
        Some(flag(h.fabric.as_ref()? == Health::FABRIC_JOINED))
    }),
    (("xgmi_peers", "The cards that xGMI reaches."), |h| Some(h.xgmi_peers?.into())),
    (("chip_corrected_total", "Errors corrected outside the memory."), |h| {
        Some(h.other_corrected? as f64)
    }),
    (("chip_uncorrected_total", "Errors outside the memory that were not corrected."), |h| {
        Some(h.other_uncorrected? as f64)
    }),
    (("deferred_errors_total", "Uncorrected errors in data that nothing has read."), |h| {
        Some(h.deferred_errors? as f64)
    }),
    (("pcie_corrected_total", "PCIe errors that were corrected."), |h| {
        Some(h.pcie_corrected? as f64)
    }),
    (("pcie_fatal_total", "PCIe errors that were fatal to the link."), |h| {
        Some(h.pcie_fatal? as f64)
    }),
];

const HOST_UP: Metric = ("host_up", "Whether the host answers.");
const DRIVER_UP: Metric = ("driver_up", "Whether a driver or a source of readings works.");
const DEVICE_UP: Metric = ("device_up", "Whether the device gives readings.");
const LAST_GOOD: Metric =
    ("last_good_sample_timestamp_seconds", "When the device last gave readings.");
const INFO: Metric = ("device_info", "What the device is.");
const CAPACITY: Metric = ("memory_capacity_bytes", "All of the device's memory.");
const THROTTLED: Metric = ("throttled", "Whether the device is being slowed for this reason.");
const HEALTHY: Metric = ("healthy", "Whether the device is without a fault.");
const FAULT: Metric = ("fault", "A fault of a device or of the machine, by its code in doctor.");
const STATUS: Metric = ("host_status", "1 for the worst verdict on the machine.");
const FAILED_READING: Metric = ("reading_failed", "A reading whose query failed.");
const SENSOR: Metric = ("sensor_celsius", "The temperature of a sensor that has its own limit.");
const SENSOR_LIMIT: Metric = ("sensor_limit_celsius", "The temperature limit of a sensor.");
const XIDS: Metric = ("xids_total", "NVIDIA's error reports in the kernel's log.");

/// Each host's latest report, and when each device last gave readings.
#[derive(Default)]
pub(crate) struct LiveMetrics {
    reports: IndexMap<Labels, Report>,
    last_good: IndexMap<Labels, Option<f64>>,
}

impl LiveMetrics {
    pub fn record(&mut self, report: Report) {
        let host = Labels::default().with("host", report.host.label());
        for device in report.devices.iter().filter(|device| is_up(device, &report) == Some(true)) {
            self.last_good.insert(labels_of(&host, device), unix_seconds(&report.created));
        }
        self.reports.insert(host, report);
    }

    pub fn to_text(&self) -> String {
        let mut metrics = Metrics::default();
        for (host, report) in &self.reports {
            metrics.set(HOST_UP, host, flag(!report.host.has_failed()));
            let drivers = report.backends.iter().chain(&report.monitors);
            for driver in drivers.filter(|driver| driver.status != BackendStatus::Absent) {
                let mut failures = report.failed_backends().chain(report.failed_monitors());
                let is_up = failures.all(|failed| failed.name != driver.name);
                metrics.set(DRIVER_UP, &host.with("driver", &*driver.name), flag(is_up));
            }
            metrics.set_status(STATUS, host, report.status.unwrap_or(VerdictStatus::Inconclusive));
            for device in report.devices.iter().chain(&report.unlisted) {
                add_device(&mut metrics, &labels_of(host, device), device, report);
            }
            let verdicts = report.verdicts.iter().flatten();
            for fault in verdicts.filter(|verdict| verdict.status == VerdictStatus::Fail) {
                let labels = host
                    .with("device", fault.device.as_deref())
                    .with("uuid", fault.uuid.as_deref())
                    .with("subject", fault.subject.as_deref())
                    .with("code", fault.code.as_deref());
                metrics.set(FAULT, &labels, 1.0);
            }
            if let Some(node) = report.node_after.as_ref().or(report.node.as_ref()) {
                add_node(&mut metrics, host, node);
            }
        }
        for (labels, time) in &self.last_good {
            metrics.set(LAST_GOOD, labels, *time);
        }
        metrics.to_text()
    }
}

fn labels_of(host: &Labels, device: &DeviceInfo) -> Labels {
    host.with("device", &*device.id).with("uuid", device.uuid.as_deref())
}

/// Returns whether a device gives readings, or `None` if no monitor knows the device.
fn is_up(device: &DeviceInfo, report: &Report) -> Option<bool> {
    let now = device.readings.as_ref()?;
    let has_any = now.used_bytes.is_some()
        || [now.load, now.temperature_celsius, now.power_watts].iter().any(Option::is_some);
    let is_known = has_any || now.error.is_some() || report.failed_monitors().next().is_some();
    if is_known { Some(has_any && now.error.is_none()) } else { None }
}

fn add_device(metrics: &mut Metrics, labels: &Labels, device: &DeviceInfo, report: &Report) {
    let info = labels
        .with("name", device.name.as_deref())
        .with("pci", device.pci.as_deref())
        .with("driver_version", device.driver_version.as_deref());
    metrics.set(INFO, &info, 1.0);
    metrics.set(DEVICE_UP, labels, is_up(device, report).map(flag));
    // A device whose health is unknown has no series. `host_status` shows that case.
    let status = report.status_of(device).filter(|status| *status != VerdictStatus::Inconclusive);
    metrics.set(HEALTHY, labels, status.map(|status| flag(status == VerdictStatus::Pass)));
    metrics.set(CAPACITY, labels, device.memory.total_bytes.map(|bytes| bytes as f64));
    let Some(now) = &device.readings else { return };
    for (metric, read) in READINGS {
        metrics.set(*metric, labels, read(now));
    }
    for reading in now.failed.keys() {
        metrics.set(FAILED_READING, &labels.with("reading", &**reading), 1.0);
    }
    for reason in THROTTLE_REASONS {
        // A CPU reports only its quota, and a card has no quota.
        let applies = (reason == "quota") == device.cpu.is_some();
        let value = match &now.throttle_reasons {
            Some(active) if applies => Some(flag(active.iter().any(|name| name == reason))),
            _ => None,
        };
        metrics.set(THROTTLED, &labels.with("reason", reason), value);
    }
    let Some(health) = &now.health else { return };
    for (metric, read) in HEALTH {
        metrics.set(*metric, labels, read(health));
    }
    for sensor in health.sensors.iter().flatten() {
        let labels = labels.with("sensor", &*sensor.name);
        metrics.set(SENSOR, &labels, sensor.celsius);
        metrics.set(SENSOR_LIMIT, &labels, sensor.limit_celsius);
    }
    for ((code, cause), same) in grouped(health.xids.iter().flatten(), |xid| (xid.code, &xid.cause))
    {
        let labels = labels.with("code", &*code.to_string()).with("cause", &**cause);
        metrics.set(XIDS, &labels, same.iter().map(|xid| xid.count as f64).sum::<f64>());
    }
}
