//! Measuring devices at the same time, each in a worker, and keeping them in step.

use std::time::Duration;

use super::device_run::{DeviceRun, Notify, Phase, WorkerState};
use super::order::Notice;
use super::workers::{Update, Workers};
use crate::bench::Signal;
use crate::report::{Status, Warning};
use crate::statistics::grouped;
use crate::worker::protocol::{Cue, Event, Request};
use crate::worker::{Moment, interrupted};

/// How long a worker gets to free the device before the next one needs it.
const CLOSING: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub(super) struct Settings {
    /// For each result.
    pub time: Option<Duration>,
    pub timeout: Duration,
    /// Whether each load starts and stops on all devices at once.
    pub in_step: bool,
}

pub(super) struct Measuring<'a> {
    pub runs: &'a mut [DeviceRun],
    workers: Workers,
    settings: Settings,
}

/// Unless they run in step, devices take turns, so that no device's figures depend on another's load.
pub(super) fn measure_in_turn(runs: &mut [DeviceRun], settings: Settings, notify: Notify<'_>) {
    let at_once = if settings.in_step { runs.len().max(1) } else { 1 };
    for runs in runs.chunks_mut(at_once).take_while(|_| !interrupted()) {
        measure(runs, settings, notify);
    }
}

/// Runs these until each has all its results.
pub(super) fn measure(runs: &mut [DeviceRun], settings: Settings, notify: Notify<'_>) {
    let mut measuring = Measuring::start(runs, settings, notify);
    while measuring.advance(None, notify, &mut |_, _| {}) {
        measuring.stop_if_all_have_enough();
        measuring.start_if_all_are_ready();
    }
    if settings.in_step {
        warn_of_absent_devices(measuring.runs);
    }
}

/// A device that gave no figure may not have loaded the machine as the others' keys say.
fn warn_of_absent_devices(runs: &mut [DeviceRun]) {
    let all = runs.iter_mut().flat_map(|run| run.cases.iter().zip(&mut run.results));
    for (_, step) in
        grouped(all.filter(|(case, _)| case.check_suits().is_ok()), |(case, _)| case.step.clone())
    {
        let (present, absent): (Vec<_>, Vec<_>) =
            step.into_iter().partition(|(_, result)| result.figure().is_some());
        let routes: Vec<&str> = absent.iter().map(|(_, result)| result.route.as_str()).collect();
        let message = format!("{} may not have run beside it", routes.join(", "));
        for (_, result) in present.into_iter().filter(|_| !routes.is_empty()) {
            result.warnings.push(Warning::new("fewer-together", &message));
        }
    }
}

impl<'a> Measuring<'a> {
    pub fn start(runs: &'a mut [DeviceRun], settings: Settings, notify: Notify<'_>) -> Self {
        let mut measuring = Self { runs, workers: Workers::new(settings.timeout), settings };
        (0..measuring.runs.len()).for_each(|id| measuring.start_worker(id, notify));
        measuring
    }

    /// Starts a worker for the cases that are left, if any are.
    fn start_worker(&mut self, id: usize, notify: Notify<'_>) {
        let (run, Settings { time, in_step, .. }) = (&mut self.runs[id], self.settings);
        let cases = run.cases_left().to_vec();
        run.phase = Phase::Opening;
        if cases.is_empty() {
            return;
        }
        match self
            .workers
            .start(id, &Request::Measure { cases, time, watches: run.watches, in_step })
        {
            Ok(()) => run.announce(notify),
            Err(reason) => run.give_up(Status::Skipped, &reason, notify),
        }
    }

    /// Handles the next message, or waits until `due`. `false` at the end, or at an interruption.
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
            let is_closing = state == WorkerState::Closing;
            self.workers.close(
                id,
                if is_closing { CLOSING.min(self.settings.timeout) } else { Duration::ZERO },
            );
        }
        true
    }

    /// Starts the devices whose case comes next, and tells whether it did.
    pub fn start_if_all_are_ready(&mut self) -> bool {
        let unfinished = || self.runs.iter().filter(|run| !run.cases_left().is_empty());
        if unfinished().any(|run| run.phase != Phase::Ready) {
            return false;
        }
        // A case must wait while any device has yet to come to it.
        let lies_ahead = |step: &String| {
            unfinished().any(|run| run.cases_left()[1..].iter().any(|case| case.step == *step))
        };
        let next = unfinished().map(|run| run.cases_left()[0].step.clone()).min_by_key(lies_ahead);
        let Some(step) = next else { return false };
        let is_next =
            |run: &DeviceRun| run.cases_left().first().is_some_and(|case| case.step == step);
        self.cue_those(is_next, Cue::Start, Phase::Loaded);
        true
    }

    pub fn stop_if_all_have_enough(&mut self) {
        if self.runs.iter().all(|run| run.phase != Phase::Loaded) {
            self.cue_those(|run| run.phase == Phase::HasEnough, Cue::Stop, Phase::Stopping);
        }
    }

    fn cue_those(&mut self, is_meant: impl Fn(&DeviceRun) -> bool, cue: Cue, phase: Phase) {
        for (id, run) in self.runs.iter_mut().enumerate().filter(|(_, run)| is_meant(run)) {
            run.phase = phase;
            self.workers.cue(id, cue);
        }
    }

    /// Ends a device's load at once. Its current case gets this status, and the rest are skipped.
    pub fn unload(&mut self, id: usize, mut status: Status, reason: &str, notify: Notify<'_>) {
        self.workers.close(id, Duration::ZERO);
        let run = &mut self.runs[id];
        run.phase = Phase::Opening;
        while !run.cases_left().is_empty() {
            run.give_up_case(std::mem::replace(&mut status, Status::Skipped), reason, notify);
        }
    }
}
