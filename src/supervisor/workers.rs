//! The event loop: any number of workers, each under a deadline.

use std::ffi::OsString;
use std::time::Duration;

use crate::worker::Moment;
use crate::worker::protocol::{Cue, Event, Request};
use crate::worker::{NoMessage, Process, interrupt, interrupted};

/// What happened next. Workers go by the number that their caller gave them.
pub(super) enum Update {
    Message(usize, Event),
    /// The worker has died or hung. The caller removes it.
    Failed(usize, Failure),
    /// A worker that was told to close has ended, or has been given up. It printed these lines.
    Closed(usize, Vec<String>),
    /// The caller's own time has come.
    Due,
    Interrupted,
}

pub(super) struct Failure {
    /// Such as "crashed with SIGSEGV".
    pub reason: String,
    pub is_hang: bool,
}

struct Worker {
    id: usize,
    process: Process,
    /// For its next message. `None` while none is expected.
    deadline: Option<Moment>,
    /// Whether only its end is expected. It is killed at the deadline.
    is_closing: bool,
}

pub(super) struct Workers {
    running: Vec<Worker>,
    /// The longest that a worker may take for each message.
    timeout: Duration,
    /// These are added to each worker's environment.
    pub variables: Vec<(&'static str, OsString)>,
}

impl Workers {
    pub fn new(timeout: Duration) -> Self {
        Self { running: Vec::new(), timeout, variables: Vec::new() }
    }

    pub fn start(&mut self, id: usize, request: &Request) -> Result<(), String> {
        let deadline = Some(Moment::now() + self.timeout);
        self.running.push(Worker {
            id,
            process: Process::worker(request, &self.variables)?,
            deadline,
            is_closing: false,
        });
        Ok(())
    }

    /// The workers from which a message is expected.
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
        for worker in self.running.iter_mut().filter(|w| w.id == id && !w.is_closing) {
            worker.process.send(&cue);
            worker.deadline = Some(Moment::now() + self.timeout);
        }
    }

    /// Gives a worker so long to end by itself. Nothing waits for that, since a driver can hang
    /// while it closes, and the other workers must be served meanwhile.
    pub fn close(&mut self, id: usize, patience: Duration) {
        for worker in self.running.iter_mut().filter(|worker| worker.id == id) {
            worker.is_closing = true;
            worker.deadline = Some(Moment::now() + patience);
        }
    }

    /// The process ends when it is dropped.
    pub fn remove(&mut self, id: usize) -> Option<Process> {
        let place = self.running.iter().position(|worker| worker.id == id)?;
        Some(self.running.remove(place).process)
    }

    /// Waits for whichever worker is next, or until `due`. `None` if no message is expected.
    pub fn next(&mut self, due: Option<Moment>) -> Option<Update> {
        while self.pending().next().is_some() {
            for _ in 0..self.running.len() {
                // In turn, so that a busy worker starves no other.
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
                Process::wait_for_any();
            }
        }
        None
    }
}

impl Worker {
    fn poll(&mut self, timeout: Duration) -> Option<Update> {
        Some(match self.process.try_receive(self.deadline?)? {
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
                Update::Failed(
                    self.id,
                    Failure { reason, is_hang: matches!(cause, NoMessage::TimedOut) },
                )
            }
        })
    }
}
