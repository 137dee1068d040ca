//! Which device and result of one report stand for which of another.

use std::collections::HashMap;

use crate::device::DeviceInfo;
use crate::report::{Measurement, Report};
use crate::statistics::grouped;

type Matcher = fn(&DeviceInfo, &DeviceInfo) -> bool;

/// Each is tried on all devices before the next. The last pairs unlike hardware, so that it is
/// named as such and not as missing.
const MATCHERS: [Matcher; 5] = [
    |a, b| a.uuid.is_some() && a.uuid == b.uuid,
    |a, b| a.disk.is_some() && a.id == b.id,
    |a, b| a.pci.is_some() && a.pci == b.pci && a.name == b.name && a.masked == b.masked,
    |a, b| a.kind == b.kind && a.name == b.name && a.masked == b.masked,
    |a, b| a.kind == b.kind && a.masked == b.masked,
];

/// For each device of `old`, its place among those of `new`.
pub(super) fn pair_devices(old: &[DeviceInfo], new: &[&DeviceInfo]) -> Vec<Option<usize>> {
    let mut pairs = vec![None; old.len()];
    let mut taken = vec![false; new.len()];
    for matches in MATCHERS {
        for (pair, device) in pairs.iter_mut().zip(old).filter(|(pair, _)| pair.is_none()) {
            *pair = (0..new.len()).find(|at| !taken[*at] && matches(device, new[*at]));
            if let Some(at) = *pair {
                taken[at] = true;
            }
        }
    }
    pairs
}

/// A report's results, by device and key.
struct ResultIndex<'a>(HashMap<(&'a str, &'a str), Vec<&'a Measurement>>);

impl<'a> ResultIndex<'a> {
    pub fn of(report: &'a Report) -> Self {
        Self(
            grouped(&report.results, |result| (&*result.device, &*result.key))
                .into_iter()
                .collect(),
        )
    }

    /// The result on `device` that continues `old`: the same key over the same API.
    pub fn continuation(&self, old: &Measurement, device: &str) -> Option<&'a Measurement> {
        let index: &HashMap<(&str, &str), Vec<&'a Measurement>> = &self.0;
        let same_api = index.get(&(device, &old.key))?.iter().filter(|new| new.api() == old.api());
        // Two drivers of one API can reach one card.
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
        let at = old.devices.iter().position(|device| device.id == result.device)?;
        index.continuation(result, &new.devices[pairs[at]?].id)
    }
}

pub(super) fn hardware_difference(old: &DeviceInfo, new: &DeviceInfo) -> Option<String> {
    let model = |device: &DeviceInfo| device.name.clone().unwrap_or("an unknown model".to_owned());
    (old.name != new.name).then(|| format!("unlike hardware: {}, was {}", model(new), model(old)))
}

/// Why the two figures do not compare.
pub(crate) fn method_difference(old: &Measurement, new: &Measurement) -> Option<String> {
    let (was, is) = (old.method.revision, new.method.revision);
    let value =
        |of: &Measurement, name| of.params.get(name).map_or("unset".into(), |v| v.to_string());
    let mut names = old.params.keys().chain(new.params.keys());
    if was != is {
        Some(format!("unlike method: revision {is}, was {was}"))
    } else if old.unit != new.unit {
        Some(format!("unlike unit: {}, was {}", new.unit, old.unit))
    } else if old.params == new.params {
        None
    } else {
        let name = names.find(|name| value(old, *name) != value(new, *name))?;
        Some(format!("unlike params: {name} is {}, was {}", value(new, name), value(old, name)))
    }
}
