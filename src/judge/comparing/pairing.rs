//! Matches the devices and results of one report with those of another.

use std::collections::HashMap;

use crate::device::DeviceInfo;
use crate::report::{Measurement, Report};
use crate::statistics::grouped;

/// A test of whether two devices in different reports stand for each other.
type Matcher = fn(&DeviceInfo, &DeviceInfo) -> bool;

/// The ways to recognise a device, best first. Each is tried on all devices before the next. The
/// last one pairs different hardware, so that it is reported as different and not as missing.
const MATCHERS: [Matcher; 5] = [
    |a, b| a.uuid.is_some() && a.uuid == b.uuid,
    |a, b| a.disk.is_some() && a.id == b.id,
    |a, b| a.pci.is_some() && a.pci == b.pci && a.name == b.name && a.masked == b.masked,
    |a, b| a.kind == b.kind && a.name == b.name && a.masked == b.masked,
    |a, b| a.kind == b.kind && a.masked == b.masked,
];

/// Returns, for each device of `old`, the index of its match in `new`.
pub(super) fn pair_devices(old: &[DeviceInfo], new: &[&DeviceInfo]) -> Vec<Option<usize>> {
    let mut pairs = vec![None; old.len()];
    let mut taken = vec![false; new.len()];
    for matches in MATCHERS {
        for (pair, device) in pairs.iter_mut().zip(old) {
            if pair.is_some() {
                continue;
            }
            *pair = (0..new.len()).find(|&index| !taken[index] && matches(device, new[index]));
            if let Some(index) = *pair {
                taken[index] = true;
            }
        }
    }
    pairs
}

/// A report's results, by device and key.
struct ResultIndex<'a>(HashMap<(&'a str, &'a str), Vec<&'a Measurement>>);

impl<'a> ResultIndex<'a> {
    pub fn of(report: &'a Report) -> Self {
        let groups = grouped(&report.results, |result| (&*result.device, &*result.key));
        Self(groups.into_iter().collect())
    }

    /// Returns the result on `device` that continues `old`: it has the same key and the same API.
    pub fn continuation(&self, old: &Measurement, device: &str) -> Option<&'a Measurement> {
        let index: &HashMap<(&str, &str), Vec<&'a Measurement>> = &self.0;
        let same_api = index.get(&(device, &old.key))?.iter().filter(|new| new.api() == old.api());
        // Two drivers of one API can reach one card, so the same route is preferred.
        same_api.min_by_key(|new| new.route != old.route).copied()
    }
}

/// Finds, for a result of `old`, the one of `new` that continues it.
pub(crate) fn counterpart<'a>(
    old: &'a Report,
    new: &'a Report,
) -> impl Fn(&Measurement) -> Option<&'a Measurement> {
    let pairs = pair_devices(&old.devices, &Vec::from_iter(&new.devices));
    let index = ResultIndex::of(new);
    move |result| {
        let old_index = old.devices.iter().position(|device| device.id == result.device)?;
        let new_device = &new.devices[pairs[old_index]?];
        index.continuation(result, &new_device.id)
    }
}

/// Describes the difference, if two devices are of different models.
pub(super) fn hardware_difference(old: &DeviceInfo, new: &DeviceInfo) -> Option<String> {
    if old.name == new.name {
        return None;
    }
    Some(format!("unlike hardware: {}, was {}", model_name(new), model_name(old)))
}

fn model_name(device: &DeviceInfo) -> &str {
    device.name.as_deref().unwrap_or("an unknown model")
}

/// Returns why the figures of two results cannot be compared, or `None` if they can.
pub(crate) fn method_difference(old: &Measurement, new: &Measurement) -> Option<String> {
    let old_revision = old.method.revision;
    let new_revision = new.method.revision;
    if old_revision != new_revision {
        return Some(format!("unlike method: revision {new_revision}, was {old_revision}"));
    }
    if old.unit != new.unit {
        return Some(format!("unlike unit: {}, was {}", new.unit, old.unit));
    }
    if old.params == new.params {
        return None;
    }
    for name in old.params.keys().chain(new.params.keys()) {
        let old_value = param_text(old, name);
        let new_value = param_text(new, name);
        if old_value != new_value {
            return Some(format!("unlike params: {name} is {new_value}, was {old_value}"));
        }
    }
    None
}

fn param_text(result: &Measurement, name: &str) -> String {
    match result.params.get(name) {
        Some(value) => value.to_string(),
        None => "unset".to_owned(),
    }
}
