//! What a device's series under a long load show.

use std::collections::HashMap;

use super::card::{COOLING, lowered_power_limit, overheated};
use crate::bench::unit_label;
use crate::device::{DeviceKind, Sensor};
use crate::judge::evidence::{Host, Outcome};
use crate::judge::run::kernel_in_doubt;
use crate::judge::verdict::Sign;
use crate::report::{Measurement, Point, rate_at_share, stretches};
use crate::units::format_decimal;

pub(super) const SANK: &str = "rate-sank";
pub(super) const BEHIND: &str = "rate-behind";

/// A healthy GPU loses some of its clock as it warms, and a CPU all of its turbo.
const MIN_OF_EARLY_ON_GPU: f64 = 0.75;
const MIN_OF_EARLY_ON_OTHERS: f64 = 0.45;

/// Healthy cards of one model differ by up to a tenth at their power cap.
const MIN_OF_FASTEST: f64 = 0.8;

/// A shorter test has too few points to show a trend.
const MIN_SECONDS: f64 = 7.5;

/// A device has stalled when it stays under this share of its first rate for so many seconds.
const STALL: (f64, f64) = (0.1, 4.0);

/// Heat that goes unread for longer than this has not been watched.
pub(crate) const MAX_UNWATCHED_SECONDS: f64 = 5.0;

pub(super) fn signs(outcome: &Outcome<'_>, fastest: &Fastest<'_>) -> Vec<Sign> {
    let Outcome { device, result, .. } = *outcome;
    let health = device.health();
    let core_limit = health.and_then(|health| health.slowdown_temperature_celsius);
    let highest = result.conditions.as_ref().and_then(|conditions| conditions.highest_celsius);
    let mut signs = Vec::from_iter(overheated("it", highest, core_limit));
    if result.series.is_empty() {
        return signs;
    }
    let mut rates = Vec::new();
    for (code, text) in [(SANK, sank(outcome)), (BEHIND, fastest.ahead_of(outcome))] {
        rates.extend(text.map(|text| blame_for_rate(code, text, outcome)));
    }
    signs.extend(slowdown(result, rates.iter().any(Sign::is_fault)));
    if rates.is_empty() {
        rates.extend(stall(result));
    }
    signs.extend(rates);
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

fn blame_for_rate(code: &str, text: String, outcome: &Outcome<'_>) -> Sign {
    const ALONE: &str = "run it again on an idle machine";
    if let Some(busy) = outcome.result.warning("busy") {
        Sign::doubt(code, format!("{text}; {}", busy.message), ALONE)
    } else if outcome.device.kind == DeviceKind::Software {
        Sign::doubt(code, format!("{text}; other programs may have shared its cores"), ALONE)
    } else if let Some(limit) = lowered_power_limit(outcome.device) {
        Sign::fault(code, format!("{text}; {limit}"), "restore the default power limit")
    } else {
        Sign::fault(code, text, COOLING)
    }
}

fn has_reason(point: &Point, wanted: &str) -> bool {
    point.throttle_reasons.iter().flatten().any(|reason| reason == wanted)
}

/// Laptops and small cards hold their temperature by software, which is a fault only if it makes
/// them slow.
fn slowdown(result: &Measurement, is_slow: bool) -> Option<Sign> {
    // The plain slowdown bit flickers when the clock changes, so it must be in two points.
    let lasts = result.series.iter().filter(|point| has_reason(point, "hardware")).count() > 1;
    let by_hardware = result.series.iter().find(|point| {
        // An older report does not tell who slowed the card for its heat.
        point.hardware_slowdown.unwrap_or(has_reason(point, "thermal"))
            || (lasts && has_reason(point, "hardware"))
    });
    let point = by_hardware.or(result.series.iter().find(|point| has_reason(point, "thermal")))?;
    let reasons = point.throttle_reasons.as_deref().unwrap_or_default().join(", ");
    let message = format!("after {:.0} s of load it slowed itself: {reasons}", point.seconds);
    if by_hardware.is_some() || is_slow {
        Some(Sign::fault("throttled", message, COOLING))
    } else {
        Some(Sign::note("throttled", format!("{message}; software held its temperature")))
    }
}

fn shown(rate: f64, result: &Measurement) -> String {
    format_decimal(rate, unit_label(&result.test, &result.unit))
}

/// The rate before the device was hot. It is `None` for a test that is too short to tell.
fn early_rate(result: &Measurement) -> Option<f64> {
    let all = stretches(&result.series);
    let seconds: f64 = all.iter().map(|stretch| stretch.seconds).sum();
    if seconds < MIN_SECONDS {
        return None;
    }
    let mut left = (seconds / 4.0).min(Point::EARLY as f64) + 0.5;
    let mut early = 0;
    while early < all.len() && all[early].seconds <= left {
        left -= all[early].seconds;
        early += 1;
    }
    rate_at_share(&all[..early.max(1)], 0.5)
}

/// Compares the first rate with that of the slowest quarter of the time.
fn sank(Outcome { device, result, .. }: &Outcome<'_>) -> Option<String> {
    let early = early_rate(result)?;
    let lowest = rate_at_share(&stretches(&result.series), 0.25)?;
    let share =
        if device.kind == DeviceKind::Gpu { MIN_OF_EARLY_ON_GPU } else { MIN_OF_EARLY_ON_OTHERS };
    let text =
        format!("{} sank from {} to {}", result.test, shown(early, result), shown(lowest, result));
    (lowest < share * early).then_some(text)
}

/// A device that all but stopped for a while was not under load for the whole time.
fn stall(result: &Measurement) -> Option<Sign> {
    let all = stretches(&result.series);
    let usual = early_rate(result).into_iter().chain(rate_at_share(&all, 0.9)).reduce(f64::max)?;
    let stalled = all.iter().filter(|stretch| stretch.rate < STALL.0 * usual);
    let last_rate = result.series.iter().rfind(|point| point.rate.is_some())?;
    let at_the_end = result.series.last()?.seconds - last_rate.seconds;
    let seconds = stalled.map(|stretch| stretch.seconds).sum::<f64>() + at_the_end;
    let message = format!("{} all but stopped for {seconds:.0} s", result.test);
    (result.figure().is_some() && seconds >= STALL.1).then(|| {
        Sign::doubt("rate-stalled", message, "look for the cause with dmesg, and run it again")
    })
}

/// Finds a stretch without a temperature, in a series that has some.
fn unwatched(series: &[Point]) -> Option<Sign> {
    series.iter().find(|point| point.temperature_celsius.is_some())?;
    let mut last_read = series[0].seconds;
    let mut longest: f64 = 0.0;
    for point in series {
        if point.temperature_celsius.is_some() {
            last_read = point.seconds;
        }
        longest = longest.max(point.seconds - last_read);
    }
    let message = format!("its temperature went unread for {longest:.0} s of the load");
    (longest > MAX_UNWATCHED_SECONDS).then(|| {
        Sign::doubt("unwatched", message, "look for the cause with dmesg, and run it again")
    })
}

/// For each load, the fastest two of a host's cards of one model. With the fastest as the measure,
/// several slow cards do not excuse each other.
pub(super) struct Fastest<'a>(HashMap<String, Vec<(f64, &'a Outcome<'a>)>>);

/// Two loads compare if this is the same.
fn kind_of_load(Outcome { device, result, .. }: &Outcome<'_>) -> Option<String> {
    if result.series.is_empty() || device.kind != DeviceKind::Gpu {
        return None;
    }
    let how = (&result.key, result.api(), &result.params, kernel_in_doubt(result).is_some());
    Some(format!("{:?}", (device.name.as_ref()?, device.compute_units, how)))
}

/// An earlier release saved a value that took no account of time.
fn rate_of(result: &Measurement) -> Option<f64> {
    let figure = result.figure()?;
    Some(rate_at_share(&stretches(&result.series), 0.5).map_or(figure, |rate| rate.min(figure)))
}

impl<'a> Fastest<'a> {
    pub fn on(host: &'a Host<'a>) -> Self {
        let mut fastest: HashMap<String, Vec<(f64, &Outcome<'_>)>> = HashMap::new();
        for outcome in host.cards.iter().flat_map(|card| card.outcomes.iter().chain(&card.left_out))
        {
            let Some((kind, rate)) = kind_of_load(outcome).zip(rate_of(outcome.result)) else {
                continue;
            };
            let best = fastest.entry(kind).or_default();
            best.push((rate, outcome));
            best.sort_by(|a, b| b.0.total_cmp(&a.0));
            best.dedup_by(|slower, faster| is_same_card(slower.1, faster.1));
            best.truncate(2);
        }
        Self(fastest)
    }

    fn ahead_of(&self, outcome: &Outcome<'_>) -> Option<String> {
        let result = outcome.result;
        let best = self.0.get(&kind_of_load(outcome)?)?;
        let (fast, other) = best.iter().find(|(_, other)| !is_same_card(outcome, other))?;
        let own = rate_of(result).filter(|own| *own < MIN_OF_FASTEST * fast)?;
        Some(format!(
            "{} ran at {}, and on {}, of the same model, at {}",
            result.test,
            shown(own, result),
            other.result.route,
            shown(*fast, result)
        ))
    }
}

fn is_same_card(a: &Outcome<'_>, b: &Outcome<'_>) -> bool {
    a.device.uuid == b.device.uuid && a.device.pci == b.device.pci
}
