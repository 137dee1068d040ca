//! A `stress` run: all devices under load at once, watched and recorded.

use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use super::afterwards::keep_failures;
use super::device_run::{DeviceRun, Notify, Phase, prepare_to_run_at_once};
use super::measuring::{Measuring, Settings};
use super::monitors::MonitorWorkers;
use super::order::{Loading, Notice, StressOptions};
use super::recording::Recording;
use crate::bench::{Signal, plan_loads};
use crate::device::{DeviceInfo, DeviceKind, Name, Readings};
use crate::dispatch::{MonitorReply, Target};
use crate::error::Result;
use crate::judge::{Depth, MAX_UNWATCHED_SECONDS, concluded, shows_trouble};
use crate::report::{Report, Status};
use crate::worker::Moment;

const POINT_EVERY: Duration = Duration::from_secs(1);

/// Twice for each point, so that none goes without.
const READ_EVERY: Duration = Duration::from_millis(500);

/// How soon a hot device or the end of a load's time is noticed.
const TICK: Duration = Duration::from_millis(50);

/// The least and the most time between two reports so far. Within those, a tenth of the run's.
const SO_FAR_EVERY: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(10));

/// The longest that a device with a limit from the user is loaded without a temperature.
const MAX_UNWATCHED: Duration = Duration::from_secs(10);

struct Stressing<'a> {
    measuring: Measuring<'a>,
    options: &'a StressOptions,
    report: &'a mut Report,
    /// For each device, one for each case.
    recordings: Vec<Vec<Recording>>,
    /// When each device's temperature was last read.
    last_watched: Vec<Moment>,
    /// When the first load began.
    began: Option<Moment>,
    /// How many results the report had before this run.
    earlier_results: usize,
}

pub(super) fn plan_stress(targets: &[Target], options: &StressOptions) -> Result<Vec<DeviceRun>> {
    let mut runs = Vec::new();
    for target in targets {
        runs.push(DeviceRun::new(target.clone(), plan_loads(target, &options.loads), false));
    }
    prepare_to_run_at_once(&mut runs)?;
    Ok(runs)
}

/// Adds the results to `report`, also after an interruption.
pub(super) fn stress(
    runs: &mut [DeviceRun],
    options: &StressOptions,
    names: &[Name],
    timeout: Duration,
    report: &mut Report,
    notify: Notify<'_>,
) {
    for run in runs.iter_mut() {
        if options.max_celsius.is_some() && temperature(&run.target.info).is_none() {
            run.give_up(Status::Skipped, UNWATCHED, &mut |_| {});
        }
    }
    let each_load = options.time / runs.iter().map(|run| run.cases.len() as u32).fold(1, u32::max);
    let mut recordings = Vec::new();
    for run in runs.iter() {
        recordings.push(run.cases.iter().map(|_| Recording::of(&run.target.info)).collect());
    }
    let earlier_results = report.results.len();
    let last_watched = vec![Moment::now(); runs.len()];
    let settings = Settings { time: None, timeout, in_step: true };
    let measuring = Measuring::start(runs, settings, &mut |_| {});
    let mut stressing = Stressing {
        measuring,
        options,
        report,
        recordings,
        last_watched,
        began: None,
        earlier_results,
    };
    stressing.run(each_load, &read_monitors(names, timeout), notify);
    stressing.update_report();
}

const UNWATCHED: &str = "its temperature cannot be read, so --max-temperature cannot be kept";

fn temperature(device: &DeviceInfo) -> Option<f64> {
    device.readings.as_ref()?.temperature_celsius
}

/// On a thread of its own, so that a hung monitor holds up no load. It ends with the receiver.
fn read_monitors(names: &[Name], timeout: Duration) -> Receiver<(Vec<MonitorReply>, bool)> {
    let ((sender, replies), names) = (mpsc::channel(), names.to_vec());
    // Without the thread no reading comes, as when a monitor hangs.
    let _ = std::thread::Builder::new().spawn(move || {
        let mut monitors = MonitorWorkers::new(&names, timeout);
        for with_health in [true, false].into_iter().cycle() {
            let start = Instant::now();
            if sender.send((monitors.read(with_health), with_health)).is_err() {
                break;
            }
            std::thread::sleep(READ_EVERY.saturating_sub(start.elapsed()));
        }
    });
    replies
}

impl Stressing<'_> {
    fn run(
        &mut self,
        each_load: Duration,
        replies: &Receiver<(Vec<MonitorReply>, bool)>,
        notify: Notify<'_>,
    ) {
        let (mut load_ends, mut next_point, mut next_so_far) =
            (Moment::now(), Moment::now(), Moment::now());
        while self.advance(notify) {
            for (replies, with_health) in replies.try_iter() {
                self.take_readings(&replies, with_health);
            }
            self.unload_unwatched();
            let now = Moment::now();
            if self.measuring.start_if_all_are_ready() {
                self.began.get_or_insert(now);
                (load_ends, next_point) = (now + each_load, now + POINT_EVERY);
            }
            if now >= load_ends {
                self.measuring.stop_if_all_have_enough();
            }
            if now >= next_point {
                next_point = (next_point + POINT_EVERY).max(now);
                (0..self.recordings.len()).for_each(|id| self.close_point(id, self.current(id)));
                notify(Notice::Loading(self.loading()));
            }
            if now >= next_so_far {
                next_so_far = now + (self.elapsed() / 10).clamp(SO_FAR_EVERY.0, SO_FAR_EVERY.1);
                self.update_report();
                notify(Notice::SoFar(self.so_far().into()));
            }
        }
        (0..self.recordings.len()).for_each(|id| self.close_point(id, self.current(id)));
    }

    /// The case that a device has come to.
    fn current(&self, id: usize) -> usize {
        self.measuring.runs[id].results.len()
    }

    fn elapsed(&self) -> Duration {
        self.began.map_or(Duration::ZERO, |began| began.elapsed())
    }

    fn close_point(&mut self, id: usize, case: usize) {
        let seconds = self.elapsed().as_secs_f64();
        self.recordings[id].get_mut(case).into_iter().for_each(|own| own.close_point(seconds));
    }

    fn advance(&mut self, notify: Notify<'_>) -> bool {
        let before: Vec<usize> = (0..self.recordings.len()).map(|id| self.current(id)).collect();
        let mut on_signal =
            |id: usize, signal| match (self.recordings[id].get_mut(before[id]), signal) {
                (Some(recording), Signal::Ready(first)) => {
                    recording.first = first.map(|first| *first)
                }
                (Some(recording), Signal::Worked(progress)) => recording.add_progress(progress),
                _ => {}
            };
        // A worker's result lacks the series, and the live table shows what is running.
        let mut only_printed = |notice| {
            if matches!(notice, Notice::Printed(..)) {
                notify(notice);
            }
        };
        let goes_on =
            self.measuring.advance(Some(Moment::now() + TICK), &mut only_printed, &mut on_signal);
        for (id, case) in before.into_iter().enumerate() {
            if self.current(id) > case {
                self.close_point(id, case);
            }
        }
        goes_on
    }

    fn take_readings(&mut self, replies: &[MonitorReply], with_health: bool) {
        keep_failures(replies, self.report);
        for id in 0..self.recordings.len() {
            let run = &self.measuring.runs[id];
            let info = &run.target.info;
            let Some(readings) = info.readings_in(replies) else { continue };
            if [Phase::Loaded, Phase::HasEnough].contains(&run.phase) {
                self.recordings[id][run.results.len()].add_readings(&readings);
            }
            let own_limit = info.health().and_then(|health| health.slowdown_temperature_celsius);
            let limit = self.options.max_celsius.map(f64::from).or(own_limit);
            let celsius = readings.temperature_celsius;
            if celsius.is_some() {
                self.last_watched[id] = Moment::now();
            }
            if let Some(gpu) = gpu_in(self.report, &info.id) {
                keep_trouble(gpu, &readings);
                if with_health {
                    gpu.readings_after = Some(readings);
                }
            }
            if let Some((celsius, limit)) = celsius.zip(limit)
                && celsius > limit
            {
                let reason =
                    format!("it was unloaded at {celsius:.0} °C, past the limit of {limit:.0} °C");
                self.unload(id, Status::Failed, &reason);
            }
        }
    }

    fn unload_unwatched(&mut self) {
        for id in 0..self.recordings.len() {
            let unwatched = self.last_watched[id].elapsed();
            let run = &self.measuring.runs[id];
            let is_due = run.phase == Phase::Loaded || run.phase == Phase::HasEnough;
            // The first reading may take as long as a cold monitor needs to start.
            let seconds = unwatched.min(self.elapsed()).as_secs_f64();
            if is_due
                && seconds > MAX_UNWATCHED_SECONDS
                && temperature(&run.target.info).is_some()
                && let Some(gpu) = gpu_in(self.report, &run.target.info.id)
            {
                let failed = &mut gpu.readings_during.get_or_insert_default().failed;
                failed.insert(
                    "temperature".into(),
                    format!("none came for {seconds:.0} s of the load"),
                );
            }
            if self.options.max_celsius.is_some() && unwatched > MAX_UNWATCHED {
                self.unload(id, Status::Skipped, UNWATCHED);
            }
        }
    }

    fn unload(&mut self, id: usize, status: Status, reason: &str) {
        self.close_point(id, self.current(id));
        self.measuring.unload(id, status, reason, &mut |_| {});
    }

    fn loading(&self) -> Loading {
        let mut latest = Vec::new();
        for (run, recordings) in self.measuring.runs.iter().zip(&self.recordings) {
            let failed = run.results.iter().position(|result| result.status == Status::Failed);
            let begun = recordings.iter().rposition(|recording| recording.first.is_some());
            let nth = failed.or(begun).unwrap_or(0);
            latest.extend(recordings.get(nth).and_then(|own| own.latest(run.results.get(nth))));
        }
        Loading { elapsed: self.elapsed(), total: self.options.time, latest }
    }

    fn update_report(&mut self) {
        self.report.results.truncate(self.earlier_results);
        for (run, recordings) in self.measuring.runs.iter().zip(&self.recordings) {
            let results = recordings.iter().enumerate();
            self.report
                .results
                .extend(results.filter_map(|(nth, own)| own.result(run.results.get(nth))));
            run.mark_if_lost(self.report);
        }
    }

    fn so_far(&self) -> Report {
        concluded(Report { complete: false, ..self.report.clone() }, Depth::Measured)
    }
}

fn gpu_in<'a>(report: &'a mut Report, id: &str) -> Option<&'a mut DeviceInfo> {
    report.devices.iter_mut().find(|device| device.id == id && device.kind == DeviceKind::Gpu)
}

/// Keeps what later readings might no longer show: the first fault, and every query that failed.
fn keep_trouble(gpu: &mut DeviceInfo, now: &Readings) {
    let Some(before) = &gpu.readings else { return };
    let has_trouble = gpu.readings_during.as_ref().is_some_and(|kept| shows_trouble(before, kept));
    let is_first_trouble = !has_trouble && shows_trouble(before, now);
    if !is_first_trouble && now.failed.is_empty() {
        return;
    }
    let kept = gpu.readings_during.get_or_insert_default();
    kept.failed.extend(now.failed.clone());
    if is_first_trouble {
        *kept = Readings { failed: std::mem::take(&mut kept.failed), ..now.clone() };
    }
}
