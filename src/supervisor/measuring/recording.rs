//! Records one load on one device, as a series that stays small however long the load runs.

use crate::bench::Progress;
use crate::device::{DeviceInfo, Link, Readings};
use crate::report::{Conditions, Measurement, Point, Status, Warning, rate_at_share, stretches};
use crate::statistics::spread;

/// When a series has this many points, all but the early ones are merged in pairs.
const MAX_POINTS: usize = Point::EARLY + 400;

/// A load counts as busy if its threads waited for their cores for this share of the time.
const MIN_BUSY_SHARE: f64 = 0.1;

#[derive(Default)]
pub(super) struct Recording {
    /// The readings from before any of our work.
    idle: Readings,
    /// The result as the worker gave it at the start.
    pub first: Option<Measurement>,
    points: Vec<Point>,
    /// How many times the points have been merged in pairs.
    halvings: u32,
    /// The points that will be merged into the next point of the series.
    pending: Vec<Point>,
    /// The progress since the last point.
    progress: Progress,
    /// The readings since the last point.
    readings: Vec<Point>,
    latest: Option<Point>,
    /// All the progress so far.
    total: Progress,
    /// The narrowest link so far. The first reading is left out, since a link takes a moment to
    /// wake.
    link: Option<Link>,
    has_readings: bool,
    /// How many readings showed a process beside ours that had not been there before.
    readings_with_a_newcomer: u32,
}

impl Recording {
    pub fn of(device: &DeviceInfo) -> Self {
        Self { idle: device.readings.clone().unwrap_or_default(), ..Self::default() }
    }

    pub fn add_progress(&mut self, progress: Progress) {
        self.progress.work += progress.work;
        self.progress.seconds += progress.seconds;
        self.total.seconds += progress.seconds;
        self.total.waited_seconds += progress.waited_seconds;
    }

    pub fn add_readings(&mut self, readings: &Readings) {
        if self.has_readings
            && let Some(link) = readings.link
            && self.link.is_none_or(|narrowest| link.width < narrowest.width)
        {
            self.link = Some(link);
        }
        self.has_readings = true;
        // One of the new processes is our own worker.
        if let Some(before) = &self.idle.processes
            && let Some(now) = &readings.processes
            && now.len() > before.len() + 1
        {
            self.readings_with_a_newcomer += 1;
        }
        self.readings.push(Point {
            hardware_slowdown: readings.hardware_slowdown,
            clock_hz: readings.clock_hz,
            power_watts: readings.power_watts,
            temperature_celsius: readings.temperature_celsius,
            memory_temperature_celsius: readings
                .health
                .as_ref()
                .and_then(|health| health.memory_temperature_celsius),
            throttle_reasons: readings.throttle_reasons.clone(),
            ..Point::default()
        });
    }

    /// Makes a point from the progress and readings since the last point, if there are any.
    pub fn close_point(&mut self, seconds: f64) {
        let progress = std::mem::take(&mut self.progress);
        let readings = std::mem::take(&mut self.readings);
        let rate = Some(progress.work / progress.seconds).filter(|rate| rate.is_finite());
        if rate.is_none() && readings.is_empty() {
            return;
        }
        let point =
            Point { seconds: (seconds * 10.0).round() / 10.0, rate, ..Point::merged(&readings) };
        self.pending.push(point.clone());
        self.latest = Some(point);
        if self.pending.len() == 1 << self.halvings {
            self.points.push(Point::merged(&std::mem::take(&mut self.pending)));
        }
        if self.points.len() == MAX_POINTS {
            let later = self.points.split_off(Point::EARLY);
            self.points.extend(later.chunks(2).map(Point::merged));
            self.halvings += 1;
        }
    }

    /// Returns the result so far. `last` is the worker's final result, once there is one.
    pub fn result(&self, last: Option<&Measurement>) -> Option<Measurement> {
        let mut series = self.points.clone();
        if !self.pending.is_empty() {
            series.push(Point::merged(&self.pending));
        }
        let Some(first) = &self.first else { return last.cloned() };
        let rates: Vec<f64> = series.iter().filter_map(|point| point.rate).collect();
        let mut result = match last {
            None if rates.is_empty() => return None,
            Some(last) if last.status != Status::Ok => Measurement {
                status: last.status,
                reason: last.reason.clone(),
                value: None,
                spread: None,
                samples: Vec::new(),
                ..first.clone()
            },
            _ => Measurement {
                value: rate_at_share(&stretches(&series), 0.5),
                spread: Some(spread(&rates)),
                samples: rates,
                ..last.unwrap_or(first).clone()
            },
        };
        result.conditions = conditions(&series).map(|all| Conditions { link: self.link, ..all });
        for warning in self.warnings(result.conditions.as_ref()) {
            if result.warning(&warning.code).is_none() {
                result.warnings.push(warning);
            }
        }
        result.series = series;
        Some(result)
    }

    /// The worker reads no monitor during a load, so these warnings are made here.
    fn warnings(&self, conditions: Option<&Conditions>) -> Vec<Warning> {
        let mut warnings = Vec::new();
        let waited = self.total.waited_seconds / self.total.seconds;
        if waited >= MIN_BUSY_SHARE {
            let message =
                format!("a thread was kept from its core for {:.0}% of the time", waited * 100.0);
            warnings.push(Warning::new("busy", message));
        } else if self.readings_with_a_newcomer > 1 {
            warnings.push(Warning::new(
                "busy",
                "another process began to use the device during the run",
            ));
        }
        let reasons =
            conditions.and_then(|all| all.throttle_reasons.as_deref()).unwrap_or_default();
        if reasons.iter().any(|reason| reason != "power") {
            warnings.push(Warning::new("throttled", format!("throttled: {}", reasons.join(", "))));
        }
        // A load sends little over the link, so some cards lower its speed. None narrows it.
        if let Some(link) = self.link
            && let Some(best) = self.idle.max_link
            && link.width < best.width
        {
            let message = format!("the link ran at {link} under load, and can do {best}");
            warnings.push(Warning::new("narrow-link", message));
        }
        warnings
    }

    /// Returns the result with only its latest point, for the live table.
    pub fn latest(&self, last: Option<&Measurement>) -> Option<Measurement> {
        let result = last.or(self.first.as_ref())?.clone();
        Some(Measurement { series: Vec::from_iter(self.latest.clone()), ..result })
    }
}

fn conditions(series: &[Point]) -> Option<Conditions> {
    let readings: Vec<Readings> = series.iter().map(readings_at).collect();
    crate::bench::summarise(&readings)
}

fn readings_at(point: &Point) -> Readings {
    Readings {
        clock_hz: point.clock_hz,
        power_watts: point.power_watts,
        temperature_celsius: point.temperature_celsius,
        throttle_reasons: point.throttle_reasons.clone(),
        hardware_slowdown: point.hardware_slowdown,
        ..Readings::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge;
    use crate::report::{Report, to_json};

    /// Records a day on an H100. `second` gives the rate, temperature and throttle reason at each
    /// second.
    fn day(second: impl Fn(u32) -> (f64, f64, &'static str)) -> Report {
        let mut report: Report =
            serde_json::from_str(include_str!("../../../tests/fixtures/h100/cuda-default.json"))
                .unwrap();
        let mut recording = Recording { first: report.results.pop(), ..Recording::default() };
        for elapsed in 1..=24 * 3600 {
            let (work, celsius, reason) = second(elapsed);
            recording.add_progress(Progress { work, seconds: 1.0, ..Progress::default() });
            recording.add_readings(&Readings {
                temperature_celsius: Some(celsius),
                power_watts: Some(699.1),
                throttle_reasons: Some(vec![reason.to_owned()]),
                ..Readings::default()
            });
            recording.close_point(elapsed.into());
            assert!(
                recording.points.len() + recording.pending.len() + recording.readings.len() < 700
            );
        }
        report.results = Vec::from_iter(recording.result(None));
        report
    }

    fn codes(report: &Report) -> Vec<String> {
        let findings = judge::with_findings(report.clone()).findings;
        findings.into_iter().map(|found| found.code).collect()
    }

    #[test]
    fn a_day_stays_small_and_a_warm_card_at_its_power_cap_is_healthy() {
        let report = day(|second| (if second < 60 { 800e12 } else { 700e12 }, 75.0, "power"));
        assert!(to_json(&report, true).unwrap().len() < 200_000);
        let series = &report.results[0].series;
        assert_eq!((series[0].seconds, series.last().unwrap().seconds), (1.0, 86_400.0));
        assert_eq!((report.results[0].value, codes(&report)), (Some(700e12), Vec::new()));
    }

    #[test]
    fn thinning_hides_no_hot_second_and_no_early_fall() {
        let report =
            day(
                |second| {
                    if second == 40_001 {
                        (700e12, 88.0, "thermal")
                    } else {
                        (700e12, 75.0, "power")
                    }
                },
            );
        assert_eq!(Point::merged(&report.results[0].series).temperature_celsius, Some(88.0));
        assert_eq!(codes(&report), ["throttled"]);
        let report = day(|second| (if second < 120 { 700e12 } else { 400e12 }, 75.0, "power"));
        assert_eq!(codes(&report), ["rate-sank"]);
    }
}
