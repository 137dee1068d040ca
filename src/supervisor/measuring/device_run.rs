//! One device's cases, and how far they have come. A worker that dies costs only its current test.

use crate::bench::{Case, Signal, excuse_unproven, share_host_memory};
use crate::dispatch::Target;
use crate::error::{Error, Result, WRONG_ANSWER};
use crate::executor::Event;
use crate::report::{Measurement, Report, Status, is_our_own_failure};
use crate::statistics::grouped;
use crate::supervisor::order::{Notice, Notify};
use crate::supervisor::workers::Failure;

/// A device is given up after this many hangs in a row, since each further test would cost the full
/// timeout.
const MAX_HANGS: u32 = 2;

pub(in crate::supervisor) struct DeviceRun {
    pub target: Target,
    pub cases: Vec<Case>,
    /// The results so far. In the end each case has one, unless the run was interrupted.
    pub results: Vec<Measurement>,
    /// Whether the device stopped answering after it had begun.
    pub is_lost: bool,
    /// Whether the device gave results in an earlier round.
    pub has_answered_before: bool,
    /// Whether workers read the monitors. They stop after a worker has died, since a monitor may be
    /// the cause.
    pub watches: bool,
    pub phase: Phase,
    hangs_in_a_row: u32,
}

/// Where a worker is in its current case. Only devices that run in step get beyond `Preparing`.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::supervisor) enum Phase {
    Opening,
    Preparing,
    /// The worker runs a kernel that no card of this kind has verified.
    Trying,
    Ready,
    Loaded,
    /// The device has enough samples, and stays loaded for the sake of the other devices.
    HasEnough,
    Stopping,
}

#[derive(PartialEq)]
pub(in crate::supervisor) enum WorkerState {
    Running,
    /// The worker is closing the device, because it has finished or a test has failed.
    Closing,
    Gone,
}

impl DeviceRun {
    pub fn new(target: Target, cases: Vec<Case>, watches: bool) -> Self {
        Self {
            target,
            cases,
            results: Vec::new(),
            is_lost: false,
            has_answered_before: false,
            watches,
            phase: Phase::Opening,
            hangs_in_a_row: 0,
        }
    }

    pub fn cases_left(&self) -> &[Case] {
        self.cases.get(self.results.len()..).unwrap_or_default()
    }

    pub fn mark_if_lost(&self, report: &mut Report) {
        for device in report.devices.iter_mut().filter(|device| device.id == self.target.info.id) {
            device.lost |= self.is_lost;
        }
    }

    pub fn announce(&self, notify: Notify<'_>) {
        if let Some(case) = self.cases_left().first() {
            notify(Notice::Running(format!("{} {}", self.target.route, case.key())));
        }
    }

    pub fn on_event(&mut self, event: &Event, notify: Notify<'_>) -> WorkerState {
        match event {
            Event::Opened => self.phase = Phase::Preparing,
            Event::Signal(Signal::Trying) => self.phase = Phase::Trying,
            Event::Signal(Signal::Ready(_)) => self.phase = Phase::Ready,
            Event::Signal(Signal::Worked(progress)) => {
                if progress.has_enough && self.phase == Phase::Loaded {
                    self.phase = Phase::HasEnough;
                }
            }
            Event::Refused(result) => {
                self.give_up(result.status, result.reason.as_deref().unwrap_or_default(), notify);
                return WorkerState::Gone;
            }
            Event::Measured(result) => return self.on_result(result, notify),
            Event::Alive
            | Event::Invited(_)
            | Event::Discovered(_)
            | Event::Readings(_)
            | Event::Command(_) => {}
        }
        WorkerState::Running
    }

    fn on_result(&mut self, result: &Measurement, notify: Notify<'_>) -> WorkerState {
        let has_failed = result.status == Status::Failed;
        let reason = result.reason.as_deref().unwrap_or_default();
        // After a wrong answer, the worker has already found out whether the kernel or the card is wrong.
        if has_failed && !reason.starts_with(WRONG_ANSWER) && self.mark_for_retry(reason) {
            return WorkerState::Closing;
        }
        self.hangs_in_a_row = 0;
        self.phase = Phase::Preparing;
        let mut result = result.clone();
        excuse_unproven(&mut result);
        self.record(result, notify);
        if has_failed || self.cases_left().is_empty() {
            WorkerState::Closing
        } else {
            WorkerState::Running
        }
    }

    pub fn on_failure(&mut self, failure: &Failure, notify: Notify<'_>) -> WorkerState {
        let reason = format!("the worker {}", failure.reason);
        if !is_our_own_failure(&reason) && self.mark_for_retry(&reason) {
            return WorkerState::Gone;
        }
        if self.phase == Phase::Opening {
            self.give_up(Status::Failed, &format!("while opening the device, {reason}"), notify);
            return WorkerState::Gone;
        }
        self.watches = false;
        if failure.is_hang {
            self.hangs_in_a_row += 1;
        }
        if let Some(case) = self.cases_left().first() {
            let mut result = case.without_figure(Status::Failed, Some(reason.clone()));
            excuse_unproven(&mut result);
            self.record(result, notify);
        }
        if self.hangs_in_a_row >= MAX_HANGS {
            self.give_up(Status::Failed, &reason, notify);
        }
        WorkerState::Gone
    }

    /// Marks the current case for another try if it failed in an unverified kernel, and returns
    /// whether it did. Such a failure says nothing about the card, so the next worker leaves the
    /// kernel out.
    fn mark_for_retry(&mut self, reason: &str) -> bool {
        let Some(case) = self.cases.get_mut(self.results.len()) else { return false };
        if self.phase != Phase::Trying || case.failed_try.is_some() {
            return false;
        }
        case.failed_try = Some(reason.to_owned());
        true
    }

    /// Gives every case that is left this reason. After any result, the device counts as lost,
    /// unless it was devtool's own process that failed.
    pub fn give_up(&mut self, status: Status, reason: &str, notify: Notify<'_>) {
        // Between two rounds, a neighbour may have taken the card or its memory.
        let has_broken_since = self.has_answered_before && status == Status::Failed;
        let has_begun = has_broken_since || !self.results.is_empty();
        self.is_lost = has_begun && !is_our_own_failure(reason);
        let status = if self.is_lost { Status::Failed } else { status };
        let reason =
            if self.is_lost { format!("the device was lost: {reason}") } else { reason.to_owned() };
        while !self.cases_left().is_empty() {
            self.give_up_case(status, &reason, notify);
        }
    }

    pub fn give_up_case(&mut self, status: Status, reason: &str, notify: Notify<'_>) {
        if let Some(case) = self.cases_left().first() {
            self.record(case.without_figure(status, Some(reason.to_owned())), notify);
        }
    }

    fn record(&mut self, result: Measurement, notify: Notify<'_>) {
        notify(Notice::Measured(result.clone().into()));
        self.results.push(result);
    }
}

/// Refuses two routes to one device, and divides the host's memory among the cases.
pub(super) fn prepare_to_run_at_once(runs: &mut [DeviceRun]) -> Result<()> {
    for (_, routes) in grouped(runs.iter().map(|run| &run.target), |target| &target.info.id) {
        if let [one, other, ..] = routes[..] {
            return Err(Error::invalid(format!(
                "{} and {} are one device; name only one of them",
                one.route, other.route
            )));
        }
    }
    share_host_memory(runs.iter_mut().flat_map(|run| &mut run.cases));
    Ok(())
}
