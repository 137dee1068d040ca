//! One host's latest snapshot, and its devices' recent past.

use std::collections::{HashMap, VecDeque};

use crate::device::{DeviceInfo, Readings};
use crate::report::{Report, Snapshot};

pub(super) const KEPT_SAMPLES: usize = 60;

/// Memory, load and power, each as a share of its limit.
pub(super) type Shares = [Option<f64>; 3];

#[derive(Default)]
pub(super) struct Watched {
    pub latest: Option<Snapshot>,
    /// The recent samples of each device, by its id. The oldest sample is first.
    pub past: HashMap<String, VecDeque<Shares>>,
}

impl Watched {
    pub fn report(&self) -> Option<&Report> {
        self.latest.as_ref().map(|snapshot| &snapshot.report)
    }

    pub fn record(&mut self, snapshot: Snapshot) {
        let mut earlier = std::mem::take(&mut self.past);
        for device in &snapshot.report.devices {
            let mut past = earlier.remove(&device.id).unwrap_or_default();
            if past.len() == KEPT_SAMPLES {
                past.pop_front();
            }
            past.push_back(match &device.readings {
                Some(now) => shares(device, now),
                None => Shares::default(),
            });
            self.past.insert(device.id.clone(), past);
        }
        self.latest = Some(snapshot);
    }
}

fn shares(device: &DeviceInfo, now: &Readings) -> Shares {
    let used = now.used_bytes.map(|bytes| bytes as f64);
    let total = device.memory.total_bytes.map(|bytes| bytes as f64);
    let shares = [ratio(used, total), now.load, ratio(now.power_watts, now.power_limit_watts)];
    shares.map(|share| share.filter(|share| share.is_finite()))
}

fn ratio(value: Option<f64>, limit: Option<f64>) -> Option<f64> {
    Some(value? / limit?)
}
