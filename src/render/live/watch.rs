//! One sample of live readings, as lines for a log.

use crate::render::formats::escape::clean;
use crate::report::{BackendStatus, Sample, SampledDevice, VerdictStatus};

/// Returns a line for each device, and one for each failure that belongs to no device.
pub(crate) fn sample_lines(sample: &Sample) -> String {
    let mut lines: Vec<String> = sample.devices.iter().map(device_line).collect();
    let mut has_failed_monitor = false;
    for monitor in &sample.monitors {
        if monitor.status == BackendStatus::Failed {
            let reason = monitor.reason.as_deref().unwrap_or_default();
            lines.push(format!("{} error={reason:?}", monitor.name));
            has_failed_monitor = true;
        }
    }
    if let Some(host) = &sample.host
        && let Some(reason) = &host.reason
    {
        lines.push(format!("ssh error={reason:?}"));
    }
    // A missing card or a dead port is a problem of the machine, and not of any listed device.
    let worst_device_status = sample.devices.iter().filter_map(|device| device.status).max();
    if sample.status > worst_device_status
        && !has_failed_monitor
        && let Some(status) = trouble(sample.status)
    {
        lines.push(format!("host status={status}"));
    }

    let prefix = match sample.host.as_ref().and_then(|host| host.label()) {
        Some(host) => format!("{} {host}", sample.created),
        None => sample.created.clone(),
    };
    lines.iter().map(|line| clean(&format!("{prefix} {line}")) + "\n").collect()
}

/// Returns a device's id, followed by each reading that is known as `name=value`.
fn device_line(device: &SampledDevice) -> String {
    let readings = &device.readings;
    let throttle_reasons = readings.throttle_reasons.as_ref().filter(|reasons| !reasons.is_empty());
    let fields = [
        ("used_mib", readings.used_bytes.map(|bytes| (bytes >> 20).to_string())),
        ("total_mib", device.total_bytes.map(|bytes| (bytes >> 20).to_string())),
        ("load_percent", readings.load.map(|load| format!("{:.0}", load * 100.0))),
        ("celsius", readings.temperature_celsius.map(|degrees| format!("{degrees:.0}"))),
        ("watts", readings.power_watts.map(|watts| format!("{watts:.0}"))),
        ("processes", readings.processes.as_ref().map(|processes| processes.len().to_string())),
        ("throttled", throttle_reasons.map(|reasons| reasons.join(","))),
        ("status", trouble(device.status).map(str::to_owned)),
        ("error", readings.error.as_ref().map(|error| format!("{error:?}"))),
    ];
    let mut line = device.id.clone();
    for (name, value) in fields {
        if let Some(value) = value {
            line += &format!(" {name}={value}");
        }
    }
    line
}

/// Returns the name of a status, unless it is a pass or is unknown.
fn trouble(status: Option<VerdictStatus>) -> Option<&'static str> {
    status.filter(|status| *status != VerdictStatus::Pass).map(VerdictStatus::name)
}
