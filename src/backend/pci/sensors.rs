//! A card's hwmon sensors: temperatures, power and clocks.

use std::time::{Duration, Instant};

use super::bus::BusCard;
use crate::backend::facts::plausible;
use crate::device::Sensor;
use crate::host::sysroot::{entries, number, read};

/// Reads the first of these hwmon files that holds a number up to `max`.
pub(super) fn sensor(card: &BusCard, names: &[&str], max: u64) -> Option<u64> {
    let sensors = entries(card.directory.join("hwmon"));
    let mut files = names.iter().flat_map(|name| sensors.iter().map(move |s| s.join(name)));
    files.find_map(|file| plausible(number::<u64>(file)?, max))
}

pub(super) fn watts(card: &BusCard, names: &[&str]) -> Option<f64> {
    sensor(card, names, 10_000_000_000).map(|microwatts| microwatts as f64 / 1e6)
}

pub(super) fn celsius(card: &BusCard, names: &[&str]) -> Option<f64> {
    sensor(card, names, 200_000).map(|thousandths| thousandths as f64 / 1e3)
}

/// Reads every temperature that has a critical limit.
pub(super) fn limited_temperatures(card: &BusCard) -> Vec<Sensor> {
    let mut sensors = Vec::new();
    for limit_file in entries(card.directory.join("hwmon")).iter().flat_map(entries) {
        let file_name = limit_file.file_name().unwrap_or_default().to_string_lossy();
        let Some(id) = file_name.strip_suffix("_crit").filter(|id| id.starts_with("temp")) else {
            continue;
        };
        let now = celsius(card, &[&format!("{id}_input")]);
        let limit = celsius(card, &[&file_name]);
        if let Some(celsius) = now
            && let Some(limit_celsius) = limit
        {
            let name = match read(limit_file.with_file_name(format!("{id}_label"))) {
                Some(label) if label == "mem" || label == "vram" => Sensor::MEMORY.to_owned(),
                label => label.unwrap_or(id.to_owned()),
            };
            sensors.push(Sensor { name, celsius, limit_celsius });
        }
    }
    sensors
}

/// i915 and xe count energy, so power is the difference of two readings.
#[derive(Default)]
pub(super) struct EnergyMeter {
    last: Option<(Instant, u64)>,
}

impl EnergyMeter {
    pub fn watts(&mut self, card: &BusCard) -> Option<f64> {
        // Over less time, the counter's steps would show.
        if self.last.is_some_and(|(then, _)| then.elapsed() < Duration::from_millis(20)) {
            return None;
        }
        let microjoules = sensor(card, &["energy1_input", "energy2_input"], u64::MAX)?;
        let now = Instant::now();
        let (then, before) = self.last.replace((now, microjoules))?;
        Some(microjoules.checked_sub(before)? as f64 / 1e6 / (now - then).as_secs_f64())
    }
}
