//! One sample of live readings, as lines for a log.

use crate::render::formats::escape::clean;
use crate::report::{BackendStatus, Sample, SampledDevice, VerdictStatus};

/// A line for each device, with the readings that are known as `name=value`.
pub(crate) fn sample_lines(sample: &Sample) -> String {
    let host = sample.host.as_ref().and_then(|host| host.label());
    let start = host.map_or(sample.created.clone(), |host| format!("{} {host}", sample.created));
    let line = |device: &SampledDevice| {
        let readings = &device.readings;
        let fields = [
            ("used_mib", readings.used_bytes.map(|bytes| (bytes >> 20).to_string())),
            ("total_mib", device.total_bytes.map(|bytes| (bytes >> 20).to_string())),
            ("load_percent", readings.load.map(|load| format!("{:.0}", load * 100.0))),
            ("celsius", readings.temperature_celsius.map(|degrees| format!("{degrees:.0}"))),
            ("watts", readings.power_watts.map(|watts| format!("{watts:.0}"))),
            ("processes", readings.processes.as_ref().map(|processes| processes.len().to_string())),
            (
                "throttled",
                readings
                    .throttle_reasons
                    .as_ref()
                    .filter(|r| !r.is_empty())
                    .map(|reasons| reasons.join(",")),
            ),
            ("status", trouble(device.status).map(str::to_owned)),
            ("error", readings.error.as_ref().map(|error| format!("{error:?}"))),
        ];
        let known: String = fields
            .into_iter()
            .filter_map(|(name, value)| Some(format!(" {name}={}", value?)))
            .collect();
        clean(&format!("{start} {}{known}", device.id)) + "\n"
    };
    let failed = sample.monitors.iter().filter(|monitor| monitor.status == BackendStatus::Failed);
    let failed =
        failed.map(|monitor| (&*monitor.name, monitor.reason.as_deref().unwrap_or_default()));
    let lost = sample.host.iter().filter_map(|host| Some(("ssh", host.reason.as_deref()?)));
    let failure = |(name, reason)| clean(&format!("{start} {name} error={reason:?}")) + "\n";
    let mut lines: String =
        sample.devices.iter().map(line).chain(failed.chain(lost).map(failure)).collect();
    // A missing card or a dead port is the machine's trouble, and no listed device's.
    if sample.status > sample.devices.iter().filter_map(|device| device.status).max()
        && sample.monitors.iter().all(|monitor| monitor.status != BackendStatus::Failed)
        && let Some(status) = trouble(sample.status)
    {
        lines += &(clean(&format!("{start} host status={status}")) + "\n");
    }
    lines
}

fn trouble(status: Option<VerdictStatus>) -> Option<&'static str> {
    status.filter(|status| *status != VerdictStatus::Pass).map(VerdictStatus::name)
}
