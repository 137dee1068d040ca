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
    /// By device, the oldest first.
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
            past.push_back(
                device.readings.as_ref().map(|now| shares(device, now)).unwrap_or_default(),
            );
            self.past.insert(device.id.clone(), past);
        }
        self.latest = Some(snapshot);
    }
}

fn shares(device: &DeviceInfo, now: &Readings) -> Shares {
    let memory = now.used_bytes.zip(device.memory.total_bytes);
    [
        memory.map(|(used, total)| used as f64 / total as f64),
        now.load,
        now.power_watts.zip(now.power_limit_watts).map(|(drawn, limit)| drawn / limit),
    ]
    .map(|share| share.filter(|share| share.is_finite()))
}
