//! Runs `stress`: loads all devices at once, watches them, and records a series for each.

use std::ops::RangeInclusive;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use super::device_run::{DeviceRun, Phase, prepare_to_run_at_once};
use super::recording::Recording;
use super::scheduler::{MeasureSettings, Scheduler};
use crate::bench::{Signal, plan_loads};
use crate::device::{DeviceInfo, DeviceKind, Name, Readings};
use crate::dispatch::{MonitorReply, Target};
use crate::error::Result;
use crate::judge::{Depth, MAX_UNWATCHED_SECONDS, concluded, shows_trouble};
use crate::process::Moment;
use crate::report::{Report, Status};
use crate::supervisor::order::{Loading, Notice, Notify, StressOptions};
use crate::supervisor::readings::MonitorWorkers;
use crate::supervisor::readings::keep_failures;

const POINT_EVERY: Duration = Duration::from_secs(1);

/// The monitors are read twice for each point, so that every point has readings.
const READ_EVERY: Duration = Duration::from_millis(500);

/// How soon a hot device or the end of a load's time is noticed.
const TICK: Duration = Duration::from_millis(50);

/// A partial report is saved after a tenth of the elapsed time, within this range.
const PARTIAL_REPORT_EVERY: RangeInclusive<Duration> =
    Duration::from_secs(2)..=Duration::from_secs(10);

/// The longest time for which a device is loaded without a temperature, if the user set a limit.
const MAX_UNWATCHED: Duration = Duration::from_secs(10);

/// The replies from reading every monitor once.
struct MonitorRound {
    replies: Vec<MonitorReply>,
    with_health: bool,
}

struct Stressing<'a> {
    scheduler: Scheduler<'a>,
    options: &'a StressOptions,
    report: &'a mut Report,
    /// The recording of each case, indexed by device and then by case.
    recordings: Vec<Vec<Recording>>,
    /// When each device's temperature was last read.
    last_watched: Vec<Moment>,
    /// When the first load began.
    began: Option<Moment>,
    /// How many results the report had before this run.
    earlier_results: usize,
}

pub(in crate::supervisor) fn plan_stress(
    targets: &[Target],
    options: &StressOptions,
) -> Result<Vec<DeviceRun>> {
    let mut runs = Vec::new();
    for target in targets {
        runs.push(DeviceRun::new(target.clone(), plan_loads(target, &options.loads), false));
    }
    prepare_to_run_at_once(&mut runs)?;
    Ok(runs)
}

/// Loads the devices, and adds the results to `report`, even after an interruption.
pub(in crate::supervisor) fn stress(
    runs: &mut [DeviceRun],
    options: &StressOptions,
    names: &[Name],
    timeout: Duration,
    report: &mut Report,
    notify: Notify<'_>,
) {
    for run in runs.iter_mut() {
        if options.max_celsius.is_some() && temperature(&run.target.info).is_none() {
            run.give_up(Status::Skipped, UNWATCHED_REASON, &mut |_| {});
        }
    }
    let load_count = runs.iter().map(|run| run.cases.len() as u32).fold(1, u32::max);
    let time_per_load = options.time / load_count;
    let mut recordings = Vec::new();
    for run in runs.iter() {
        recordings.push(run.cases.iter().map(|_| Recording::of(&run.target.info)).collect());
    }
    let earlier_results = report.results.len();
    let last_watched = vec![Moment::now(); runs.len()];
    let settings = MeasureSettings { time: None, timeout, in_step: true };
    let scheduler = Scheduler::start(runs, settings, &mut |_| {});
    let mut stressing = Stressing {
        scheduler,
        options,
        report,
        recordings,
        last_watched,
        began: None,
        earlier_results,
    };
    stressing.run(time_per_load, &read_monitors(names, timeout), notify);
    stressing.update_report();
}

const UNWATCHED_REASON: &str =
    "its temperature cannot be read, so --max-temperature cannot be kept";

fn temperature(device: &DeviceInfo) -> Option<f64> {
    device.readings.as_ref()?.temperature_celsius
}

/// Starts a thread that reads the monitors, so that a hung monitor delays no load. The thread ends
/// when the receiver is dropped.
fn read_monitors(names: &[Name], timeout: Duration) -> Receiver<MonitorRound> {
    let (sender, monitor_rounds) = mpsc::channel();
    let names = names.to_vec();
    // Without the thread no reading comes, as when a monitor hangs.
    let _ = std::thread::Builder::new().spawn(move || {
        let mut monitors = MonitorWorkers::new(&names, timeout);
        for with_health in [true, false].into_iter().cycle() {
            let start = Instant::now();
            let replies = monitors.read(with_health);
            if sender.send(MonitorRound { replies, with_health }).is_err() {
                break;
            }
            std::thread::sleep(READ_EVERY.saturating_sub(start.elapsed()));
        }
    });
    monitor_rounds
}

impl Stressing<'_> {
    fn run(
        &mut self,
        time_per_load: Duration,
        monitor_rounds: &Receiver<MonitorRound>,
        notify: Notify<'_>,
    ) {
        let mut load_ends = Moment::now();
        let mut next_point = Moment::now();
        let mut next_partial_report = Moment::now();
        while self.advance(notify) {
            for MonitorRound { replies, with_health } in monitor_rounds.try_iter() {
                self.take_readings(&replies, with_health);
            }
            self.unload_unwatched();
            let now = Moment::now();
            if self.scheduler.start_if_all_are_ready() {
                self.began.get_or_insert(now);
                load_ends = now + time_per_load;
                next_point = now + POINT_EVERY;
            }
            if now >= load_ends {
                self.scheduler.stop_if_all_have_enough();
            }
            if now >= next_point {
                next_point = (next_point + POINT_EVERY).max(now);
                self.close_all_points();
                notify(Notice::Loading(self.loading()));
            }
            if now >= next_partial_report {
                let (min, max) = PARTIAL_REPORT_EVERY.into_inner();
                next_partial_report = now + (self.elapsed() / 10).clamp(min, max);
                self.update_report();
                notify(Notice::SoFar(self.so_far().into()));
            }
        }
        self.close_all_points();
    }

    /// Returns the index of the case that a device has come to.
    fn current_case(&self, id: usize) -> usize {
        self.scheduler.runs[id].results.len()
    }

    fn elapsed(&self) -> Duration {
        self.began.map_or(Duration::ZERO, |began| began.elapsed())
    }

    fn close_point(&mut self, id: usize, case: usize) {
        let seconds = self.elapsed().as_secs_f64();
        if let Some(recording) = self.recordings[id].get_mut(case) {
            recording.close_point(seconds);
        }
    }

    fn close_all_points(&mut self) {
        for id in 0..self.recordings.len() {
            self.close_point(id, self.current_case(id));
        }
    }

    fn advance(&mut self, notify: Notify<'_>) -> bool {
        let before: Vec<usize> =
            (0..self.recordings.len()).map(|id| self.current_case(id)).collect();
        let goes_on = self.scheduler.advance(
            Some(Moment::now() + TICK),
            &mut |notice| pass_on_printed(notice, notify),
            &mut |id, signal| {
                if let Some(recording) = self.recordings[id].get_mut(before[id]) {
                    record_signal(recording, signal);
                }
            },
        );
        for (id, case) in before.into_iter().enumerate() {
            if self.current_case(id) > case {
                self.close_point(id, case);
            }
        }
        goes_on
    }

    fn take_readings(&mut self, replies: &[MonitorReply], with_health: bool) {
        keep_failures(replies, self.report);
        for id in 0..self.recordings.len() {
            let run = &self.scheduler.runs[id];
            let info = &run.target.info;
            let Some(readings) = info.readings_in(replies) else { continue };
            if [Phase::Loaded, Phase::HasEnough].contains(&run.phase) {
                self.recordings[id][run.results.len()].add_readings(&readings);
            }
            let device_limit = info.health().and_then(|health| health.slowdown_temperature_celsius);
            let limit = self.options.max_celsius.map(f64::from).or(device_limit);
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
            if let Some(celsius) = celsius
                && let Some(limit) = limit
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
            let run = &self.scheduler.runs[id];
            let is_loaded = run.phase == Phase::Loaded || run.phase == Phase::HasEnough;
            // The first reading may take as long as a cold monitor needs to start.
            let seconds = unwatched.min(self.elapsed()).as_secs_f64();
            if is_loaded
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
                self.unload(id, Status::Skipped, UNWATCHED_REASON);
            }
        }
    }

    fn unload(&mut self, id: usize, status: Status, reason: &str) {
        self.close_point(id, self.current_case(id));
        self.scheduler.unload(id, status, reason, &mut |_| {});
    }

    fn loading(&self) -> Loading {
        let mut latest = Vec::new();
        for (run, recordings) in self.scheduler.runs.iter().zip(&self.recordings) {
            let failed = run.results.iter().position(|result| result.status == Status::Failed);
            let begun = recordings.iter().rposition(|recording| recording.first.is_some());
            let case = failed.or(begun).unwrap_or(0);
            if let Some(recording) = recordings.get(case) {
                latest.extend(recording.latest(run.results.get(case)));
            }
        }
        Loading { elapsed: self.elapsed(), total: self.options.time, latest }
    }

    fn update_report(&mut self) {
        self.report.results.truncate(self.earlier_results);
        for (run, recordings) in self.scheduler.runs.iter().zip(&self.recordings) {
            for (case, recording) in recordings.iter().enumerate() {
                self.report.results.extend(recording.result(run.results.get(case)));
            }
            run.mark_if_lost(self.report);
        }
    }

    fn so_far(&self) -> Report {
        concluded(Report { complete: false, ..self.report.clone() }, Depth::Measured)
    }
}

/// Passes on only what drivers print. A worker's result lacks the series, and the live table
/// already shows what is running.
fn pass_on_printed(notice: Notice, notify: Notify<'_>) {
    if matches!(notice, Notice::Printed(..)) {
        notify(notice);
    }
}

fn record_signal(recording: &mut Recording, signal: Signal) {
    match signal {
        Signal::Ready(first) => recording.first = first.map(|first| *first),
        Signal::Worked(progress) => recording.add_progress(progress),
        Signal::Trying => {}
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
