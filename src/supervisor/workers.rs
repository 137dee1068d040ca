//! The event loop. It serves any number of workers, and each has a deadline.

use std::ffi::OsString;
use std::time::Duration;

use crate::executor::{Cue, Event, Request};
use crate::process::{Moment, interrupt, interrupted};
use crate::worker::{ChildProcess, NoMessage};

/// The next thing that happened. A worker is named by the number that the caller gave it.
pub(super) enum Update {
    Message(usize, Event),
    /// The worker has died or hung. The caller removes it.
    Failed(usize, Failure),
    /// A worker that was told to close has ended, or has been given up. It printed these lines.
    Closed(usize, Vec<String>),
    /// The moment that the caller was waiting for has come.
    Due,
    Interrupted,
}

pub(super) struct Failure {
    /// What became of the worker, such as "crashed with SIGSEGV".
    pub reason: String,
    pub is_hang: bool,
}

struct Worker {
    id: usize,
    process: ChildProcess,
    /// The deadline for the worker's next message, or `None` while none is expected.
    deadline: Option<Moment>,
    /// Whether only the worker's end is expected. It is then killed at the deadline.
    is_closing: bool,
}

pub(super) struct Workers {
    running: Vec<Worker>,
    /// The longest that a worker may take for each message.
    timeout: Duration,
    /// The variables that are added to each worker's environment.
    pub variables: Vec<(&'static str, OsString)>,
}

impl Workers {
    pub fn new(timeout: Duration) -> Self {
        Self { running: Vec::new(), timeout, variables: Vec::new() }
    }

    pub fn start(&mut self, id: usize, request: &Request) -> Result<(), String> {
        let deadline = Some(Moment::now() + self.timeout);
        let process = ChildProcess::start_worker(request, &self.variables)?;
        self.running.push(Worker { id, process, deadline, is_closing: false });
        Ok(())
    }

    /// Returns the workers from which a message is expected.
    pub fn pending(&self) -> impl Iterator<Item = usize> {
        self.running.iter().filter(|worker| worker.deadline.is_some()).map(|worker| worker.id)
    }

    /// Expects nothing of a worker until its next cue.
    pub fn pause(&mut self, id: usize) {
        for worker in self.running.iter_mut().filter(|worker| worker.id == id) {
            worker.deadline = None;
        }
    }

    /// Sends a worker a cue, and expects a message.
    pub fn cue(&mut self, id: usize, cue: Cue) {
        for worker in self.running.iter_mut().filter(|worker| worker.id == id && !worker.is_closing)
        {
            worker.process.send(&cue);
            worker.deadline = Some(Moment::now() + self.timeout);
        }
    }

    /// Gives a worker `patience` to end by itself. This does not wait, since a driver can hang
    /// while it closes, and the other workers must be served meanwhile.
    pub fn close(&mut self, id: usize, patience: Duration) {
        for worker in self.running.iter_mut().filter(|worker| worker.id == id) {
            worker.is_closing = true;
            worker.deadline = Some(Moment::now() + patience);
        }
    }

    /// Stops serving a worker, and returns its process, which ends when it is dropped.
    pub fn remove(&mut self, id: usize) -> Option<ChildProcess> {
        let index = self.running.iter().position(|worker| worker.id == id)?;
        Some(self.running.remove(index).process)
    }

    /// Waits for the next update from any worker, or until `due`. Returns `None` if no message is
    /// expected.
    pub fn next(&mut self, due: Option<Moment>) -> Option<Update> {
        while self.pending().next().is_some() {
            for _ in 0..self.running.len() {
                // The workers take turns, so that a busy one cannot starve the others.
                self.running.rotate_left(1);
                let worker = &mut self.running[0];
                if !worker.is_closing {
                    if let Some(update) = worker.poll(self.timeout) {
                        return Some(update);
                    }
                } else if worker.process.has_ended_or_is_given_up(worker.deadline?) {
                    let mut worker = self.running.remove(0);
                    return Some(Update::Closed(worker.id, worker.process.take_stderr()));
                } else if interrupted() {
                    return Some(Update::Interrupted);
                }
            }
            if due.is_some_and(|due| Moment::now() >= due) {
                return Some(Update::Due);
            }
            if self.running.iter().any(|worker| worker.is_closing) {
                // A process's end wakes nobody once its pipes have closed.
                std::thread::park_timeout(Duration::from_millis(1));
            } else {
                ChildProcess::wait_for_any();
            }
        }
        None
    }
}

impl Worker {
    fn poll(&mut self, timeout: Duration) -> Option<Update> {
        let received = self.process.try_receive(self.deadline?)?;
        Some(match received {
            Ok(event) => {
                self.deadline = Some(Moment::now() + timeout);
                Update::Message(self.id, event)
            }
            Err(NoMessage::Interrupted) => Update::Interrupted,
            // The signal may reach a worker before it reaches this process, or instead.
            Err(NoMessage::Ended) if self.process.was_told_to_end() => {
                interrupt();
                Update::Interrupted
            }
            Err(cause) => {
                let reason = self.process.exit_reason_and_output(&cause, timeout);
                let is_hang = matches!(cause, NoMessage::TimedOut);
                Update::Failed(self.id, Failure { reason, is_hang })
            }
        })
    }
}
