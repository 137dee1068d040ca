//! Finds the signs in a device's rate and temperature over the time of a long load.

use std::collections::HashMap;

use super::card::{COOLING, lowered_power_limit, overheated};
use crate::bench::unit_label;
use crate::device::{DeviceKind, Sensor};
use crate::judge::evidence::{CardEvidence, HostEvidence, Outcome};
use crate::judge::run::kernel_in_doubt;
use crate::judge::verdict::Sign;
use crate::report::{Measurement, Point, rate_at_share, stretches};
use crate::units::format_decimal;

pub(super) const SANK: &str = "rate-sank";
pub(super) const BEHIND: &str = "rate-behind";

/// A device must keep this share of its early rate. A healthy GPU loses some of its clock as it
/// warms, and a CPU loses all of its turbo.
const MIN_SHARE_OF_EARLY_ON_GPU: f64 = 0.75;
const MIN_SHARE_OF_EARLY_ON_OTHERS: f64 = 0.45;

/// A card must reach this share of the fastest card's rate. Healthy cards of one model differ by up
/// to a tenth at their power cap.
const MIN_SHARE_OF_FASTEST: f64 = 0.8;

/// A test that is shorter than this has too few points to show a trend.
const MIN_SECONDS: f64 = 7.5;

/// A device has stalled when its rate is under this share of its usual rate.
const STALLED_SHARE: f64 = 0.1;

/// Stalls are reported when they add up to this many seconds.
const MIN_STALLED_SECONDS: f64 = 4.0;

const RUN_AGAIN: &str = "look for the cause with dmesg, and run it again";

/// Heat that goes unread for longer than this has not been watched.
pub(crate) const MAX_UNWATCHED_SECONDS: f64 = 5.0;

pub(super) fn signs(outcome: &Outcome<'_>, fastest: &FastestCards<'_>) -> Vec<Sign> {
    let Outcome { device, result, .. } = *outcome;
    let health = device.health();
    let core_limit = health.and_then(|health| health.slowdown_temperature_celsius);
    let highest = result.conditions.as_ref().and_then(|conditions| conditions.highest_celsius);
    let mut signs = Vec::from_iter(overheated("it", highest, core_limit));
    if result.series.is_empty() {
        return signs;
    }
    let mut rate_signs = Vec::new();
    if let Some(text) = sank(outcome) {
        rate_signs.push(blame_for_rate(SANK, text, outcome));
    }
    if let Some(text) = fastest.ahead_of(outcome) {
        rate_signs.push(blame_for_rate(BEHIND, text, outcome));
    }
    let is_slow = rate_signs.iter().any(Sign::is_fault);
    signs.extend(slowdown(result, is_slow));
    if rate_signs.is_empty() {
        rate_signs.extend(stall(result));
    }
    signs.extend(rate_signs);
    let whole = Point::merged(&result.series);
    let sensors = health.and_then(|health| health.sensors.as_deref()).unwrap_or_default();
    let memory = sensors.iter().find(|sensor| sensor.name == Sensor::MEMORY);
    let memory_limit = memory.map(|sensor| sensor.limit_celsius);
    signs.extend(overheated("it", whole.temperature_celsius, core_limit));
    signs.extend(overheated("its memory", whole.memory_temperature_celsius, memory_limit));
    if device.kind == DeviceKind::Gpu {
        signs.extend(unwatched(&result.series));
    }
    signs
}

/// Turns a low rate into a fault, or only into a doubt if other programs may have caused it.
fn blame_for_rate(code: &str, text: String, outcome: &Outcome<'_>) -> Sign {
    const RUN_ALONE: &str = "run it again on an idle machine";
    if let Some(busy) = outcome.result.warning("busy") {
        Sign::doubt(code, format!("{text}; {}", busy.message), RUN_ALONE)
    } else if outcome.device.kind == DeviceKind::Software {
        Sign::doubt(code, format!("{text}; other programs may have shared its cores"), RUN_ALONE)
    } else if let Some(limit) = lowered_power_limit(outcome.device) {
        Sign::fault(code, format!("{text}; {limit}"), "restore the default power limit")
    } else {
        Sign::fault(code, text, COOLING)
    }
}

fn has_reason(point: &Point, wanted: &str) -> bool {
    point.throttle_reasons.iter().flatten().any(|reason| reason == wanted)
}

/// Returns a sign if the device throttled itself.
///
/// Laptops and small cards limit their temperature by software. That is a fault only if it makes
/// them slow.
fn slowdown(result: &Measurement, is_slow: bool) -> Option<Sign> {
    // The plain slowdown bit flickers when the clock changes, so it must be in two points.
    let is_lasting = result.series.iter().filter(|point| has_reason(point, "hardware")).count() > 1;
    let by_hardware = result.series.iter().find(|point| {
        // An older report does not say whether hardware or software slowed a hot card.
        point.hardware_slowdown.unwrap_or(has_reason(point, "thermal"))
            || (is_lasting && has_reason(point, "hardware"))
    });
    let for_heat = result.series.iter().find(|point| has_reason(point, "thermal"));
    let point = by_hardware.or(for_heat)?;
    let reasons = point.throttle_reasons.as_deref().unwrap_or_default().join(", ");
    let message = format!("after {:.0} s of load it slowed itself: {reasons}", point.seconds);
    if by_hardware.is_some() || is_slow {
        Some(Sign::fault("throttled", message, COOLING))
    } else {
        Some(Sign::note(
            "throttled",
            format!("{message}; software did that to limit its temperature"),
        ))
    }
}

fn format_rate(rate: f64, result: &Measurement) -> String {
    format_decimal(rate, unit_label(&result.test, &result.unit))
}

/// Returns the rate before the device was hot, or `None` if the test was too short to tell.
fn early_rate(result: &Measurement) -> Option<f64> {
    let all = stretches(&result.series);
    let seconds: f64 = all.iter().map(|stretch| stretch.seconds).sum();
    if seconds < MIN_SECONDS {
        return None;
    }
    let mut seconds_left = (seconds / 4.0).min(Point::EARLY as f64) + 0.5;
    let mut early_count = 0;
    while early_count < all.len() && all[early_count].seconds <= seconds_left {
        seconds_left -= all[early_count].seconds;
        early_count += 1;
    }
    rate_at_share(&all[..early_count.max(1)], 0.5)
}

/// Describes the fall, if the rate in the slowest quarter of the time is far below the early rate.
fn sank(outcome: &Outcome<'_>) -> Option<String> {
    let Outcome { device, result, .. } = *outcome;
    let early = early_rate(result)?;
    let lowest = rate_at_share(&stretches(&result.series), 0.25)?;
    let min_share = if device.kind == DeviceKind::Gpu {
        MIN_SHARE_OF_EARLY_ON_GPU
    } else {
        MIN_SHARE_OF_EARLY_ON_OTHERS
    };
    if lowest < min_share * early {
        let from = format_rate(early, result);
        let to = format_rate(lowest, result);
        return Some(format!("{} sank from {from} to {to}", result.test));
    }
    None
}

/// Returns a doubt if the device nearly stopped for a while, because it was then not under load for
/// the whole time.
fn stall(result: &Measurement) -> Option<Sign> {
    let all = stretches(&result.series);
    let candidates = [early_rate(result), rate_at_share(&all, 0.9)];
    let usual = candidates.into_iter().flatten().reduce(f64::max)?;
    let stalled = all.iter().filter(|stretch| stretch.rate < STALLED_SHARE * usual);
    let last_with_rate = result.series.iter().rfind(|point| point.rate.is_some())?;
    let silent_at_the_end = result.series.last()?.seconds - last_with_rate.seconds;
    let seconds = stalled.map(|stretch| stretch.seconds).sum::<f64>() + silent_at_the_end;
    if result.figure().is_some() && seconds >= MIN_STALLED_SECONDS {
        let message = format!("{} nearly stopped for {seconds:.0} s", result.test);
        return Some(Sign::doubt("rate-stalled", message, RUN_AGAIN));
    }
    None
}

/// Finds a stretch without a temperature, in a series that has some.
fn unwatched(series: &[Point]) -> Option<Sign> {
    if series.iter().all(|point| point.temperature_celsius.is_none()) {
        return None;
    }
    let mut last_read = series[0].seconds;
    let mut longest: f64 = 0.0;
    for point in series {
        if point.temperature_celsius.is_some() {
            last_read = point.seconds;
        }
        longest = longest.max(point.seconds - last_read);
    }
    if longest > MAX_UNWATCHED_SECONDS {
        let message = format!("its temperature went unread for {longest:.0} s of the load");
        return Some(Sign::doubt("unwatched", message, RUN_AGAIN));
    }
    None
}

/// The two fastest of a host's cards, for each model and load. Cards are compared with the fastest,
/// so that several slow cards do not excuse each other.
pub(super) struct FastestCards<'a> {
    by_load: HashMap<String, Vec<LoadRate<'a>>>,
}

/// The rate of one card under one load.
struct LoadRate<'a> {
    rate: f64,
    outcome: &'a Outcome<'a>,
}

/// Returns a key that is equal for loads whose rates can be compared.
fn kind_of_load(Outcome { device, result, .. }: &Outcome<'_>) -> Option<String> {
    if result.series.is_empty() || device.kind != DeviceKind::Gpu {
        return None;
    }
    let how = (&result.key, result.api(), &result.params, kernel_in_doubt(result).is_some());
    Some(format!("{:?}", (device.name.as_ref()?, device.compute_units, how)))
}

/// Returns the lower of a load's saved figure and its median rate over time. An earlier release
/// saved a figure that took no account of time.
fn rate_of(result: &Measurement) -> Option<f64> {
    let figure = result.figure()?;
    match rate_at_share(&stretches(&result.series), 0.5) {
        Some(median) => Some(median.min(figure)),
        None => Some(figure),
    }
}

impl<'a> FastestCards<'a> {
    pub fn on(host: &'a HostEvidence<'a>) -> Self {
        let mut by_load: HashMap<String, Vec<LoadRate<'a>>> = HashMap::new();
        for outcome in host.cards.iter().flat_map(CardEvidence::local_outcomes) {
            let Some(kind) = kind_of_load(outcome) else { continue };
            let Some(rate) = rate_of(outcome.result) else { continue };
            let fastest = by_load.entry(kind).or_default();
            fastest.push(LoadRate { rate, outcome });
            fastest.sort_by(|a, b| b.rate.total_cmp(&a.rate));
            fastest.dedup_by(|slower, faster| is_same_card(slower.outcome, faster.outcome));
            fastest.truncate(2);
        }
        Self { by_load }
    }

    /// Describes the difference, if another card of the same model ran this load much faster.
    fn ahead_of(&self, outcome: &Outcome<'_>) -> Option<String> {
        let result = outcome.result;
        let fastest = self.by_load.get(&kind_of_load(outcome)?)?;
        let other = fastest.iter().find(|other| !is_same_card(outcome, other.outcome))?;
        let rate = rate_of(result)?;
        if rate < MIN_SHARE_OF_FASTEST * other.rate {
            return Some(format!(
                "{} ran at {}, and on {}, of the same model, at {}",
                result.test,
                format_rate(rate, result),
                other.outcome.result.route,
                format_rate(other.rate, result)
            ));
        }
        None
    }
}

fn is_same_card(a: &Outcome<'_>, b: &Outcome<'_>) -> bool {
    a.device.uuid == b.device.uuid && a.device.pci == b.device.pci
}
