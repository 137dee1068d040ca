//! The CPU's live readings.

use std::time::Instant;

use sysinfo::{CpuRefreshKind, MINIMUM_CPU_UPDATE_INTERVAL, System};

use crate::backend::pci::host_memory_errors;
use crate::device::{Monitor, Observation, Readings};
use crate::error::{Error, Result};
use crate::host::{HostMemory, sysroot, throttled_periods};

struct CpuMonitor {
    system: System,
    /// The time of the last reading. Load is a difference, so the first reading has none.
    last_refresh: Option<Instant>,
    throttled_periods: Option<u64>,
}

pub(crate) fn open() -> Result<Box<dyn Monitor>> {
    let system = System::new().map_err(|cause| Error::unavailable(cause.to_string()))?;
    Ok(Box::new(CpuMonitor { system, last_refresh: None, throttled_periods: throttled_periods() }))
}

impl CpuMonitor {
    fn load(&mut self) -> Option<f64> {
        if self.last_refresh.is_some_and(|last| last.elapsed() < MINIMUM_CPU_UPDATE_INTERVAL) {
            return None;
        }
        self.system.refresh_cpu_specifics(CpuRefreshKind::everything());
        let is_first = self.last_refresh.is_none();
        self.last_refresh = Some(Instant::now());
        if is_first {
            return None;
        }
        Some(f64::from(self.system.global_cpu_usage()) / 100.0).filter(|load| load.is_finite())
    }

    fn throttle_reasons(&mut self) -> Option<Vec<String>> {
        let now = throttled_periods();
        let before = std::mem::replace(&mut self.throttled_periods, now);
        if now? > before? { Some(vec!["quota".to_owned()]) } else { Some(Vec::new()) }
    }
}

impl Monitor for CpuMonitor {
    fn read(&mut self, with_health: bool) -> Result<Vec<Observation>> {
        let memory = HostMemory::read();
        let load = self.load();
        let megahertz = self.system.cpus().iter().map(sysinfo::Cpu::frequency).max();
        let used_bytes = match (memory.total_bytes, memory.available_bytes) {
            (Some(total), Some(available)) => Some(total.saturating_sub(available)),
            _ => None,
        };
        let readings = Readings {
            used_bytes,
            available_bytes: memory.available_bytes,
            load,
            temperature_celsius: package_temperature(),
            clock_hz: megahertz.filter(|mhz| *mhz > 0).map(|mhz| mhz * 1_000_000),
            throttle_reasons: self.throttle_reasons(),
            ..Readings::default()
        };
        let mut observations = vec![Observation { is_cpu: true, readings, ..Default::default() }];
        if with_health {
            observations
                .push(Observation { node: Some(host_memory_errors()), ..Default::default() });
        }
        Ok(observations)
    }
}

/// Returns the temperature of the hottest package. Other sensors are left alone: reading a disk's
/// can take milliseconds.
fn package_temperature() -> Option<f64> {
    const PACKAGE_DRIVERS: [&str; 4] = ["coretemp", "k10temp", "zenpower", "cpu_thermal"];
    let mut hottest: Option<i32> = None;
    for sensor in sysroot::entries(sysroot::path("sys/class/hwmon")) {
        let name = sysroot::read(sensor.join("name")).unwrap_or_default();
        if PACKAGE_DRIVERS.contains(&name.as_str()) {
            hottest = hottest.max(sysroot::number(sensor.join("temp1_input")));
        }
    }
    hottest.map(|millidegrees| f64::from(millidegrees) / 1000.0)
}
