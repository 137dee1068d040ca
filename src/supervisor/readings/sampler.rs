//! Takes snapshots of some devices for `watch`, one after another.

use std::time::{Duration, Instant};

use super::commands::ProcessCommands;
use super::monitors::MonitorWorkers;
use crate::device::{DeviceInfo, DeviceKind, Name, Readings};
use crate::dispatch::node_in;
use crate::judge::{Depth, concluded};
use crate::process::{interrupted, sleep_until};
use crate::report::{Report, Snapshot};
use crate::supervisor::discovery::discover;
use crate::supervisor::order::{Notice, WatchOptions};

/// The first sample waits this long, since a CPU's load is the difference of two readings.
const FIRST_WAIT: Duration =
    sysinfo::MINIMUM_CPU_UPDATE_INTERVAL.saturating_add(Duration::from_millis(10));

/// How often health and command lines are read. They are slow to read, and seldom change.
const SLOW_READINGS_EVERY: Duration = Duration::from_secs(30);

/// The longest silence between samples. A remote client would take a longer one for a hang.
const SIGN_OF_LIFE_EVERY: Duration = Duration::from_secs(2);

/// Watches the report's chosen devices, until the count is reached or it is interrupted.
pub(in crate::supervisor) fn watch(
    mut report: Report,
    names: &[Name],
    options: &WatchOptions,
    timeout: Duration,
    notify: &mut dyn FnMut(Notice),
) {
    report.devices.retain(|device| report.chosen.contains(&device.id));
    // A machine whose cards have all dropped out is worth watching most of all.
    if report.devices.is_empty() && report.unlisted.is_empty() {
        return;
    }
    let mut sampler =
        SnapshotSampler { report, monitors: MonitorWorkers::new(names, timeout), timeout };
    sampler.read(false);
    let mut due = Instant::now() + FIRST_WAIT;
    let mut slow_read_at = Instant::now();
    let mut known_commands = ProcessCommands::default();
    for _ in 0..options.count.unwrap_or(u64::MAX) {
        while sleep_until(due.min(Instant::now() + SIGN_OF_LIFE_EVERY)) && Instant::now() < due {
            notify(Notice::Waiting);
        }
        let is_slow_turn = slow_read_at.elapsed() >= SLOW_READINGS_EVERY;
        if is_slow_turn {
            slow_read_at = Instant::now();
            known_commands.forget_answers();
        }
        sampler.read(is_slow_turn);
        let commands = if options.with_commands {
            known_commands.look_up(&sampler.report.devices)
        } else {
            Vec::new()
        };
        if interrupted() {
            break;
        }
        // After a stall it goes on from now, and does not rush to catch up.
        due = (due + options.interval).max(Instant::now());
        let report = concluded(sampler.report.clone(), Depth::Readings);
        notify(Notice::Sampled(Snapshot::now(report, commands).into()));
    }
}

struct SnapshotSampler {
    /// The report with the latest readings.
    report: Report,
    monitors: MonitorWorkers,
    timeout: Duration,
}

impl SnapshotSampler {
    fn read(&mut self, with_health: bool) {
        let replies = self.monitors.read(with_health);
        let report = &mut self.report;
        let failed_before = report.failed_monitors().count();
        report.monitors = replies.iter().map(|reply| reply.monitor.clone()).collect();
        let keeps_health = !with_health && report.failed_monitors().count() <= failed_before;
        for device in report.devices.iter_mut().chain(&mut report.unlisted) {
            let mut readings = match device.kind {
                DeviceKind::Disk => read_disk(device, self.timeout),
                _ => device.readings_in(&replies).unwrap_or_default(),
            };
            let earlier = device.readings.take().unwrap_or_default();
            // Only the kernel's log knows of a card that has left the bus.
            if readings == Readings::default() && earlier.error.is_some() {
                readings = earlier;
            } else if keeps_health && readings.error.is_none() && readings.health.is_none() {
                readings.health = earlier.health;
                readings.pcie_hops = earlier.pcie_hops;
                // A slow query that failed counts as failed until it is made again.
                readings.failed.extend(earlier.failed);
            }
            device.readings = Some(readings);
        }
        // A port's counters are judged by their growth since the slow reading before.
        if with_health {
            if let Some(before) = report.node_after.take() {
                report.node = Some(before);
            }
            report.node_after = node_in(&replies);
        }
    }
}

/// Reads a disk's free space. A worker does that, since the disk's mount may die.
fn read_disk(disk: &DeviceInfo, timeout: Duration) -> Readings {
    let names = Vec::from_iter(disk.id.parse::<Name>());
    let (found, mut reasons) = discover(&names, timeout, &mut |_| {}).resolve_all(&names);
    let memory = found.first().map(|disk| disk.info.memory.clone()).unwrap_or_default();
    let used_bytes = match (memory.total_bytes, memory.available_bytes) {
        (Some(total), Some(free)) => total.checked_sub(free),
        _ => None,
    };
    Readings {
        used_bytes,
        available_bytes: memory.available_bytes,
        error: reasons.pop(),
        ..Readings::default()
    }
}
