//! Measures how much of its power limit a card draws under a load.

use std::time::{Duration, Instant};

use super::conditions::Watcher;
use super::load::Load;
use crate::device::{DeviceInfo, DeviceKind};
use crate::error::Result;
use crate::statistics::median;

/// From this share of the limit on, no other load could do much better.
pub(crate) const HOT_ENOUGH: f64 = 0.9;

const READ_EVERY: Duration = Duration::from_millis(100);

/// Some cards report the mean of the last second, so only later readings are of this load alone.
const SETTLING: Duration = Duration::from_secs(1);
const SETTLED_READINGS: usize = 3;

pub(crate) struct Wattmeter {
    /// The source of readings. It is `None` for a device that reports no power, and once its
    /// monitor has stopped answering.
    watcher: Option<Watcher>,
}

impl Wattmeter {
    pub fn of(device: &DeviceInfo) -> Self {
        let reports_power = device.readings.as_ref().is_some_and(|readings| {
            readings.power_watts.is_some() && readings.power_limit_watts.is_some()
        });
        if device.kind == DeviceKind::Gpu && reports_power {
            Self { watcher: Watcher::start(device) }
        } else {
            Self { watcher: None }
        }
    }

    /// Runs the load until its share is known. A card at its power cap has a share of 1.
    pub fn share_under(&mut self, load: &mut dyn Load) -> Result<Option<f64>> {
        let start = Instant::now();
        let mut settled = Vec::new();
        while settled.len() < SETTLED_READINGS {
            let is_settled = start.elapsed() >= SETTLING;
            let Some(share) = self.read_under(load)? else { return Ok(None) };
            if share >= HOT_ENOUGH {
                return Ok(Some(share));
            }
            if is_settled {
                settled.push(share);
            }
        }
        Ok(Some(median(&settled)))
    }

    /// Takes one reading while the load runs, and returns its share of the power limit.
    fn read_under(&mut self, load: &mut dyn Load) -> Result<Option<f64>> {
        let Some(watcher) = &mut self.watcher else { return Ok(None) };
        let start = Instant::now();
        watcher.request();
        while start.elapsed() < READ_EVERY {
            load.round()?;
        }
        let Some(readings) = watcher.collect_newest() else {
            self.watcher = None;
            return Ok(None);
        };
        if readings.throttle_reasons.iter().flatten().any(|reason| reason == "power") {
            return Ok(Some(1.0));
        }
        let Some(watts) = readings.power_watts else { return Ok(None) };
        let Some(limit) = readings.power_limit_watts else { return Ok(None) };
        let share = watts / limit;
        Ok(if share.is_finite() { Some(share) } else { None })
    }
}
