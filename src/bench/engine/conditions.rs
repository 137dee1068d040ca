//! Takes a device's live readings during a test, and turns them into conditions and warnings.

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use super::rules::Rules;
use crate::device::{DeviceInfo, DeviceKind, Link, Readings, all_throttle_reasons};
use crate::dispatch::Live;
use crate::report::{Conditions, Warning};
use crate::statistics::median;

/// A device counts as busy if its load before the run is at least this share.
const BUSY_FROM_LOAD: f64 = 0.1;

/// A process that computes holds more of a card than this.
const MIN_BYTES_OF_A_PROCESS: u64 = 64 << 20;

/// Reads the monitors on a thread of its own, so that a slow or hung one costs no test.
pub(crate) struct Watcher {
    requests: Sender<()>,
    answers: Receiver<Option<Readings>>,
    /// The number of requests whose answers have not been collected.
    pending: usize,
}

impl Watcher {
    pub fn start(device: &DeviceInfo) -> Option<Self> {
        let (requests, request_receiver) = mpsc::channel();
        let (answer_sender, answers) = mpsc::channel();
        let device = device.clone();
        std::thread::Builder::new()
            .spawn(move || serve(&device, &request_receiver, &answer_sender))
            .ok()?;
        Some(Self { requests, answers, pending: 0 })
    }

    /// Asks for a reading, and returns at once.
    pub fn request(&mut self) {
        if self.requests.send(()).is_ok() {
            self.pending += 1;
        }
    }

    /// Returns the readings that were requested so far, or `None` if the monitors have stopped
    /// answering.
    pub fn collect(&mut self) -> Option<Vec<Readings>> {
        let mut readings = Vec::new();
        for _ in 0..std::mem::take(&mut self.pending) {
            let answer = self.answers.recv_timeout(Duration::from_secs(2)).ok()?;
            readings.extend(answer);
        }
        Some(readings)
    }

    /// Collects the requested readings, and returns the newest.
    pub fn collect_newest(&mut self) -> Option<Readings> {
        self.collect()?.pop()
    }
}

/// Answers each request with a reading, until the watcher is dropped.
fn serve(device: &DeviceInfo, requests: &Receiver<()>, answers: &Sender<Option<Readings>>) {
    let mut live = Live::of(device);
    while requests.recv().is_ok() {
        if answers.send(live.read(false)).is_err() {
            return;
        }
    }
}

/// Returns the readings from before our work, on a device that has just been opened.
///
/// After a job is killed, a card's load counter can stay at 100% until the next context is made.
/// A load that no process and no memory explains is therefore read again, until the driver's next
/// sample is due.
pub(super) fn idle_readings(device: &DeviceInfo) -> Option<Readings> {
    let mut idle = device.readings.clone()?;
    let is_unexplained = device.kind == DeviceKind::Gpu
        && idle.processes.as_ref().is_some_and(Vec::is_empty)
        && idle.used_bytes.is_some_and(|bytes| bytes < MIN_BYTES_OF_A_PROCESS);
    if !is_unexplained || idle.load < Some(BUSY_FROM_LOAD) {
        return Some(idle);
    }
    let Some(mut watcher) = Watcher::start(device) else { return Some(idle) };
    for _ in 0..12 {
        watcher.request();
        let Some(load) = watcher.collect_newest().and_then(|now| now.load) else { break };
        if load < BUSY_FROM_LOAD {
            idle.load = Some(load);
            break;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    Some(idle)
}

/// Returns the best link seen under load, and the best that the card can make. A card takes a
/// moment to wake its link up.
pub(super) fn loaded_link(loaded: &[Readings]) -> Option<(Link, Link)> {
    let links = loaded.iter().filter_map(|readings| readings.link.zip(readings.max_link));
    links.max_by_key(|(link, _)| (link.width, link.generation))
}

/// Returns the warnings that the readings call for. `idle` was read before any of our work, and
/// `loaded` while the samples were taken.
pub(crate) fn explain(
    idle: Option<&Readings>,
    loaded: &[Readings],
    crosses_link: bool,
    rules: &Rules,
) -> Vec<Warning> {
    let mut warnings = Vec::new();
    if let Some(idle) = idle
        && let Some(message) = why_busy(idle, loaded)
    {
        warnings.push(Warning::new("busy", message));
    }
    let reasons = throttle_reasons(loaded).unwrap_or_default();
    let is_usual = reasons.is_empty() || (rules.draws_full_power && reasons == ["power"]);
    if !is_usual {
        warnings.push(Warning::new("throttled", format!("throttled: {}", reasons.join(", "))));
    }
    if crosses_link
        && let Some((link, best)) = loaded_link(loaded)
        && (link.width < best.width || link.generation < best.generation)
    {
        let message = format!("the link ran at {link} under load, and can do {best}");
        warnings.push(Warning::new("narrow-link", message));
    }
    warnings
}

/// Sums up the readings taken under load. Returns `None` if no monitor gave any of the values.
pub(crate) fn summarise(loaded: &[Readings]) -> Option<Conditions> {
    let clock_hz = median_of(loaded, |r| Some(r.clock_hz? as f64));
    let memory_clock_hz = median_of(loaded, |r| Some(r.memory_clock_hz? as f64));
    let conditions = Conditions {
        clock_hz: clock_hz.map(|hertz| hertz as u64),
        memory_clock_hz: memory_clock_hz.map(|hertz| hertz as u64),
        power_watts: median_of(loaded, |r| r.power_watts),
        temperature_celsius: median_of(loaded, |r| r.temperature_celsius),
        throttle_reasons: throttle_reasons(loaded),
        hardware_slowdown: loaded.iter().filter_map(|readings| readings.hardware_slowdown).max(),
        highest_celsius: loaded.iter().filter_map(|r| r.temperature_celsius).reduce(f64::max),
        link: None,
    };
    if conditions == Conditions::default() { None } else { Some(conditions) }
}

/// Returns the median of one value, over the readings that have it.
fn median_of(loaded: &[Readings], value: fn(&Readings) -> Option<f64>) -> Option<f64> {
    let values: Vec<f64> = loaded.iter().filter_map(value).collect();
    if values.is_empty() { None } else { Some(median(&values)) }
}

fn throttle_reasons(loaded: &[Readings]) -> Option<Vec<String>> {
    all_throttle_reasons(loaded.iter().map(|readings| &readings.throttle_reasons))
}

/// Returns the message of the `busy` warning, if something else used the device.
fn why_busy(idle: &Readings, loaded: &[Readings]) -> Option<String> {
    if let Some(load) = idle.load.filter(|load| *load >= BUSY_FROM_LOAD) {
        return Some(format!("the device was {:.0}% busy before the run began", load * 100.0));
    }
    let count_before = process_count(idle)?;
    let max_count = loaded.iter().filter_map(process_count).max()?;
    // One of the new processes is this one.
    if max_count > count_before + 1 {
        return Some("another process began to use the device during the run".to_owned());
    }
    None
}

fn process_count(readings: &Readings) -> Option<usize> {
    readings.processes.as_ref().map(Vec::len)
}
