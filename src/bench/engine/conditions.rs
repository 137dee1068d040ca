//! What the device's live readings say about a result.

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use super::rules::Rules;
use crate::device::{DeviceInfo, DeviceKind, Link, Readings, all_throttle_reasons};
use crate::dispatch::Live;
use crate::report::{Conditions, Warning};
use crate::statistics::median;

const BUSY_FROM_LOAD: f64 = 0.1;

/// A process that computes holds more of a card than this.
const MIN_BYTES_OF_A_PROCESS: u64 = 64 << 20;

/// Reads the monitors on a thread of its own, so that a slow or hung one costs no test.
pub(crate) struct Watcher {
    requests: Sender<()>,
    answers: Receiver<Option<Readings>>,
    pending: usize,
}

impl Watcher {
    pub fn start(device: &DeviceInfo) -> Option<Self> {
        let ((requests, asked), (answer, answers), device) =
            (mpsc::channel(), mpsc::channel(), device.clone());
        let serve = move || {
            let mut live = Live::of(&device);
            asked.iter().try_for_each(|()| answer.send(live.read(false)).ok())
        };
        std::thread::Builder::new().spawn(serve).ok().map(|_| Self {
            requests,
            answers,
            pending: 0,
        })
    }

    /// Asks for a reading, and returns at once.
    pub fn request(&mut self) {
        self.pending += usize::from(self.requests.send(()).is_ok());
    }

    /// The readings asked for so far. `None` if the monitors have stopped answering.
    pub fn collect(&mut self) -> Option<Vec<Readings>> {
        let answers = (0..std::mem::take(&mut self.pending))
            .map(|_| self.answers.recv_timeout(Duration::from_secs(2)).ok());
        Some(answers.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
    }
}

/// The readings from before our work, on a device that has just been opened.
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
        let Some(load) = watcher.collect().and_then(|mut now| now.pop()?.load) else { break };
        if load < BUSY_FROM_LOAD {
            idle.load = Some(load);
            break;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    Some(idle)
}

/// The best link under load, with the best that the card can make. A card takes a moment to wake
/// its link up.
pub(super) fn loaded_link(loaded: &[Readings]) -> Option<(Link, Link)> {
    let links = loaded.iter().filter_map(|readings| readings.link.zip(readings.max_link));
    links.max_by_key(|(link, _)| (link.width, link.generation))
}

/// `idle` was read before any of our work, and `loaded` while the samples were taken.
pub(crate) fn explain(
    idle: Option<&Readings>,
    loaded: &[Readings],
    crosses_link: bool,
    rules: &Rules,
) -> Vec<Warning> {
    let link = if crosses_link { loaded_link(loaded) } else { None };
    let narrow =
        link.filter(|(link, best)| link.width < best.width || link.generation < best.generation);
    let reasons = throttle_reasons(loaded).unwrap_or_default();
    let is_usual = reasons.is_empty() || (rules.draws_full_power && reasons == ["power"]);
    [
        idle.and_then(|idle| busy(idle, loaded)).map(|message| Warning::new("busy", message)),
        (!is_usual)
            .then(|| Warning::new("throttled", format!("throttled: {}", reasons.join(", ")))),
        narrow.map(|(link, best)| {
            Warning::new(
                "narrow-link",
                format!("the link ran at {link} under load, and can do {best}"),
            )
        }),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// `None` if no monitor tells any of it.
pub(crate) fn summarise(loaded: &[Readings]) -> Option<Conditions> {
    let middle = |reading: fn(&Readings) -> Option<f64>| {
        let values: Vec<f64> = loaded.iter().filter_map(reading).collect();
        (!values.is_empty()).then(|| median(&values))
    };
    let conditions = Conditions {
        clock_hz: middle(|r| Some(r.clock_hz? as f64)).map(|hertz| hertz as u64),
        memory_clock_hz: middle(|r| Some(r.memory_clock_hz? as f64)).map(|hertz| hertz as u64),
        power_watts: middle(|r| r.power_watts),
        temperature_celsius: middle(|r| r.temperature_celsius),
        throttle_reasons: throttle_reasons(loaded),
        hardware_slowdown: loaded.iter().filter_map(|readings| readings.hardware_slowdown).max(),
        highest_celsius: loaded.iter().filter_map(|r| r.temperature_celsius).reduce(f64::max),
        link: None,
    };
    (conditions != Conditions::default()).then_some(conditions)
}

fn throttle_reasons(loaded: &[Readings]) -> Option<Vec<String>> {
    all_throttle_reasons(loaded.iter().map(|readings| &readings.throttle_reasons))
}

fn busy(idle: &Readings, loaded: &[Readings]) -> Option<String> {
    if let Some(load) = idle.load.filter(|load| *load >= BUSY_FROM_LOAD) {
        return Some(format!("the device was {:.0}% busy before the run began", load * 100.0));
    }
    let processes = |readings: &Readings| readings.processes.as_ref().map(Vec::len);
    // One more than before is this process.
    let has_newcomer = loaded.iter().filter_map(processes).max()? > processes(idle)? + 1;
    has_newcomer.then(|| "another process began to use the device during the run".to_owned())
}
