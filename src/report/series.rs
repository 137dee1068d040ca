//! A device under load, over time.

use serde::{Deserialize, Serialize};

use crate::device::{DeviceInfo, all_throttle_reasons};
use crate::statistics::median;

/// The stretch of a run since the point before. Rates, clocks and power are means, and
/// temperatures the highest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Point {
    /// When it ended, counted from the start of the first load.
    pub seconds: f64,
    /// In the result's unit.
    pub rate: Option<f64>,
    /// The core clock.
    pub clock_hz: Option<u64>,
    /// The power drawn.
    pub power_watts: Option<f64>,
    /// The core temperature.
    pub temperature_celsius: Option<f64>,
    /// The memory's temperature.
    pub memory_temperature_celsius: Option<f64>,
    /// Every reason for which the device was slowed.
    pub throttle_reasons: Option<Vec<String>>,
    /// Whether the hardware itself did that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hardware_slowdown: Option<bool>,
}

/// A rate, and for how long it held.
#[derive(Clone, Copy)]
pub(crate) struct Stretch {
    pub rate: f64,
    pub seconds: f64,
}

/// The rates of a series. A device that stalls gives no rate until its round ends, so each rate
/// stands for all the time since the one before.
pub(crate) fn stretches(series: &[Point]) -> Vec<Stretch> {
    let mut stretches = Vec::new();
    // The series of a later test does not start at zero, and a first point spans one second.
    let mut since = series.first().map_or(0.0, |first| (first.seconds - 1.0).max(0.0));
    for point in series {
        if let Some(rate) = point.rate {
            // Times are rounded, so the last two points may have the same.
            stretches.push(Stretch { rate, seconds: (point.seconds - since).max(0.05) });
            since = point.seconds;
        }
    }
    stretches
}

/// The rate that the device stayed at or under for this share of the time.
pub(crate) fn rate_at_share(stretches: &[Stretch], share: f64) -> Option<f64> {
    let mut slowest_first = stretches.to_vec();
    slowest_first.sort_by(|a, b| a.rate.total_cmp(&b.rate));
    let mut left = share * stretches.iter().map(|stretch| stretch.seconds).sum::<f64>();
    for stretch in slowest_first {
        left -= stretch.seconds;
        if left <= 0.0 {
            return Some(stretch.rate);
        }
    }
    None
}

/// The median power of a series, over the limit that the device had.
pub(crate) fn share_of_power_limit(device: &DeviceInfo, series: &[Point]) -> Option<f64> {
    let limit = device.all_readings().filter_map(|r| r.power_limit_watts).reduce(f64::min)?;
    let watts: Vec<f64> = series.iter().filter_map(|point| point.power_watts).collect();
    (limit > 0.0 && !watts.is_empty()).then(|| median(&watts) / limit)
}

impl Point {
    /// The first points of a series are never merged, since they show the device before it is hot.
    pub(crate) const EARLY: usize = 10;

    /// One point for the stretch of several.
    pub(crate) fn merged(points: &[Point]) -> Point {
        let known = |field: fn(&Point) -> Option<f64>| points.iter().filter_map(field);
        let mean = |field| {
            let count = known(field).count() as f64;
            known(field).reduce(|sum, value| sum + value).map(|sum| sum / count)
        };
        Point {
            seconds: points.last().map_or(0.0, |last| last.seconds),
            rate: mean(|point| point.rate),
            clock_hz: mean(|point| Some(point.clock_hz? as f64)).map(|hertz| hertz as u64),
            power_watts: mean(|point| point.power_watts),
            temperature_celsius: known(|point| point.temperature_celsius).reduce(f64::max),
            memory_temperature_celsius: known(|point| point.memory_temperature_celsius)
                .reduce(f64::max),
            throttle_reasons: all_throttle_reasons(
                points.iter().map(|point| &point.throttle_reasons),
            ),
            hardware_slowdown: points.iter().filter_map(|point| point.hardware_slowdown).max(),
        }
    }
}
