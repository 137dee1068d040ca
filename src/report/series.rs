//! The series of points that records a device under load over time.

use serde::{Deserialize, Serialize};

use crate::device::{DeviceInfo, all_throttle_reasons};
use crate::statistics::median;

/// One point of a series, which covers the time since the point before. Its rate, clock and power
/// are means, and its temperatures are the highest in that time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Point {
    /// The time at which the point ends, counted from the start of the first load.
    pub seconds: f64,
    /// The mean rate, in the result's unit.
    pub rate: Option<f64>,
    /// The mean core clock.
    pub clock_hz: Option<u64>,
    /// The mean power that the device drew.
    pub power_watts: Option<f64>,
    /// The highest core temperature.
    pub temperature_celsius: Option<f64>,
    /// The highest temperature of the memory.
    pub memory_temperature_celsius: Option<f64>,
    /// Every reason for which the device was slowed.
    pub throttle_reasons: Option<Vec<String>>,
    /// Whether the hardware slowed itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hardware_slowdown: Option<bool>,
}

/// A rate, and for how long it held.
#[derive(Clone, Copy)]
pub(crate) struct Stretch {
    pub rate: f64,
    pub seconds: f64,
}

/// Returns the rates of a series with their durations. A device that stalls gives no rate until its
/// round ends, so each rate stands for all the time since the one before.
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

/// Returns the rate that the device stayed at or under for this share of the time.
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

/// Returns the median power of a series, as a share of the device's power limit.
pub(crate) fn share_of_power_limit(device: &DeviceInfo, series: &[Point]) -> Option<f64> {
    let limits = device.all_readings().filter_map(|readings| readings.power_limit_watts);
    let limit = limits.reduce(f64::min)?;
    let watts: Vec<f64> = series.iter().filter_map(|point| point.power_watts).collect();
    if limit > 0.0 && !watts.is_empty() { Some(median(&watts) / limit) } else { None }
}

/// Returns the mean of a field over the points in which it is known.
fn mean_of(points: &[Point], field: fn(&Point) -> Option<f64>) -> Option<f64> {
    let values = points.iter().filter_map(field);
    let count = values.clone().count();
    let sum = values.reduce(|sum, value| sum + value)?;
    Some(sum / count as f64)
}

/// Returns the maximum of a field over the points in which it is known.
fn max_of(points: &[Point], field: fn(&Point) -> Option<f64>) -> Option<f64> {
    points.iter().filter_map(field).reduce(f64::max)
}

impl Point {
    /// The number of points at the start of a series that are never merged. They show the device
    /// before it is hot.
    pub(crate) const EARLY: usize = 10;

    /// Returns one point that covers the time of several.
    pub(crate) fn merged(points: &[Point]) -> Point {
        let clock_hz = mean_of(points, |point| point.clock_hz.map(|hertz| hertz as f64));
        Point {
            seconds: points.last().map_or(0.0, |last| last.seconds),
            rate: mean_of(points, |point| point.rate),
            clock_hz: clock_hz.map(|hertz| hertz as u64),
            power_watts: mean_of(points, |point| point.power_watts),
            temperature_celsius: max_of(points, |point| point.temperature_celsius),
            memory_temperature_celsius: max_of(points, |point| point.memory_temperature_celsius),
            throttle_reasons: all_throttle_reasons(
                points.iter().map(|point| &point.throttle_reasons),
            ),
            hardware_slowdown: points.iter().filter_map(|point| point.hardware_slowdown).max(),
        }
    }
}
