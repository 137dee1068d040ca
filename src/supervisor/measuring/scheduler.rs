//! Measures several devices at the same time, each in a worker, and keeps them in step.

use std::time::Duration;

use super::device_run::{DeviceRun, Phase, WorkerState};
use crate::bench::Signal;
use crate::executor::{Cue, Event, Request};
use crate::process::{Moment, interrupted};
use crate::report::{Status, Warning};
use crate::statistics::grouped;
use crate::supervisor::order::{Notice, Notify};
use crate::supervisor::workers::{Update, Workers};

/// How long a worker gets to free the device before the next one needs it.
const CLOSING_TIME: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub(in crate::supervisor) struct MeasureSettings {
    /// The time that the user asked for each result.
    pub time: Option<Duration>,
    pub timeout: Duration,
    /// Whether each load starts and stops on all devices at once.
    pub in_step: bool,
}

pub(in crate::supervisor) struct Scheduler<'a> {
    pub runs: &'a mut [DeviceRun],
    workers: Workers,
    settings: MeasureSettings,
}

/// Measures all devices. Unless they run in step they take turns, so that no device's figures
/// depend on another's load.
pub(super) fn measure_in_turn(
    runs: &mut [DeviceRun],
    settings: MeasureSettings,
    notify: Notify<'_>,
) {
    let at_once = if settings.in_step { runs.len().max(1) } else { 1 };
    for runs in runs.chunks_mut(at_once).take_while(|_| !interrupted()) {
        measure(runs, settings, notify);
    }
}

/// Measures these devices at the same time, until each has all its results.
pub(super) fn measure(runs: &mut [DeviceRun], settings: MeasureSettings, notify: Notify<'_>) {
    let mut scheduler = Scheduler::start(runs, settings, notify);
    while scheduler.advance(None, notify, &mut |_, _| {}) {
        scheduler.stop_if_all_have_enough();
        scheduler.start_if_all_are_ready();
    }
    if settings.in_step {
        warn_of_absent_devices(scheduler.runs);
    }
}

/// Adds a warning to the figures of each step in which some device gave none. That device may not
/// have loaded the machine, though the others' keys say that it did.
fn warn_of_absent_devices(runs: &mut [DeviceRun]) {
    let all = runs.iter_mut().flat_map(|run| run.cases.iter().zip(&mut run.results));
    let suitable = all.filter(|(case, _)| case.check_suits().is_ok());
    for (_, step) in grouped(suitable, |(case, _)| case.step.clone()) {
        let (present, absent): (Vec<_>, Vec<_>) =
            step.into_iter().partition(|(_, result)| result.figure().is_some());
        if absent.is_empty() {
            continue;
        }
        let routes: Vec<&str> = absent.iter().map(|(_, result)| result.route.as_str()).collect();
        let message = format!("{} may not have run beside it", routes.join(", "));
        for (_, result) in present {
            result.warnings.push(Warning::new("fewer-together", &message));
        }
    }
}

impl<'a> Scheduler<'a> {
    pub fn start(runs: &'a mut [DeviceRun], settings: MeasureSettings, notify: Notify<'_>) -> Self {
        let mut scheduler = Self { runs, workers: Workers::new(settings.timeout), settings };
        for id in 0..scheduler.runs.len() {
            scheduler.start_worker(id, notify);
        }
        scheduler
    }

    /// Starts a worker for the cases that are left, if any are.
    fn start_worker(&mut self, id: usize, notify: Notify<'_>) {
        let MeasureSettings { time, in_step, .. } = self.settings;
        let run = &mut self.runs[id];
        let cases = run.cases_left().to_vec();
        run.phase = Phase::Opening;
        if cases.is_empty() {
            return;
        }
        let request = Request::Measure { cases, time, watches: run.watches, in_step };
        match self.workers.start(id, &request) {
            Ok(()) => run.announce(notify),
            Err(reason) => run.give_up(Status::Skipped, &reason, notify),
        }
    }

    /// Handles the next message, or waits until `due`. Returns `false` when no worker has more to
    /// say, or at an interruption.
    pub fn advance(
        &mut self,
        due: Option<Moment>,
        notify: Notify<'_>,
        on_signal: &mut dyn FnMut(usize, Signal),
    ) -> bool {
        let (id, state) = match self.workers.next(due) {
            Some(Update::Message(id, event)) => {
                let state = self.runs[id].on_event(&event, notify);
                if let Event::Signal(Signal::Worked(_)) = event {
                    self.workers.cue(id, Cue::GoOn);
                }
                if let Event::Signal(signal) = event {
                    on_signal(id, signal);
                }
                (id, state)
            }
            Some(Update::Failed(id, failure)) => (id, self.runs[id].on_failure(&failure, notify)),
            Some(Update::Closed(id, printed)) => {
                for line in printed {
                    notify(Notice::Printed(self.runs[id].target.route.to_string(), line));
                }
                self.start_worker(id, notify);
                return true;
            }
            Some(Update::Due) => return true,
            Some(Update::Interrupted) | None => return false,
        };
        if state == WorkerState::Running {
            self.runs[id].announce(notify);
            if self.runs[id].phase == Phase::Ready {
                self.workers.pause(id);
            }
        } else {
            self.runs[id].phase = Phase::Opening;
            let patience = if state == WorkerState::Closing {
                CLOSING_TIME.min(self.settings.timeout)
            } else {
                Duration::ZERO
            };
            self.workers.close(id, patience);
        }
        true
    }

    /// Starts the devices whose case comes next if all devices are ready, and returns whether it
    /// did.
    pub fn start_if_all_are_ready(&mut self) -> bool {
        if self.unfinished().any(|run| run.phase != Phase::Ready) {
            return false;
        }
        // A step must wait while it still lies ahead of some device, so any other step goes first.
        let current_steps = self.unfinished().map(|run| &run.cases_left()[0].step);
        let Some(step) = current_steps.min_by_key(|step| self.lies_ahead(step)).cloned() else {
            return false;
        };
        self.cue_where(
            |run| run.cases_left().first().is_some_and(|case| case.step == step),
            Cue::Start,
            Phase::Loaded,
        );
        true
    }

    fn unfinished(&self) -> impl Iterator<Item = &DeviceRun> {
        self.runs.iter().filter(|run| !run.cases_left().is_empty())
    }

    /// Returns whether some device has this step after its current case.
    fn lies_ahead(&self, step: &str) -> bool {
        self.unfinished().any(|run| run.cases_left()[1..].iter().any(|case| case.step == step))
    }

    pub fn stop_if_all_have_enough(&mut self) {
        if self.runs.iter().all(|run| run.phase != Phase::Loaded) {
            self.cue_where(|run| run.phase == Phase::HasEnough, Cue::Stop, Phase::Stopping);
        }
    }

    fn cue_where(&mut self, is_meant: impl Fn(&DeviceRun) -> bool, cue: Cue, phase: Phase) {
        for (id, run) in self.runs.iter_mut().enumerate().filter(|(_, run)| is_meant(run)) {
            run.phase = phase;
            self.workers.cue(id, cue);
        }
    }

    /// Ends a device's load at once. Its current case gets this status, and the rest are skipped.
    pub fn unload(&mut self, id: usize, status: Status, reason: &str, notify: Notify<'_>) {
        self.workers.close(id, Duration::ZERO);
        let run = &mut self.runs[id];
        run.phase = Phase::Opening;
        run.give_up_case(status, reason, notify);
        while !run.cases_left().is_empty() {
            run.give_up_case(Status::Skipped, reason, notify);
        }
    }
}
