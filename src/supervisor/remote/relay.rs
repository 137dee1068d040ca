//! A host's side of tests between hosts. Each part gets a worker of its own, so a listener lives
//! for one test.

use std::fs::File;
use std::io;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use tempfile::NamedTempFile;

use super::in_step::measure_in_step;
use super::messages::{Ending, Instruction, KEEP_ALIVE_EVERY, Part, Reply};
use crate::bench::{
    Case, Participants, log_settings, participants_of, test_named, transport_in, warnings_in,
};
use crate::device::DeviceInfo;
use crate::dispatch::Target;
use crate::executor::{Event, Request};
use crate::process::{Moment, interrupted};
use crate::report::Status;
use crate::supervisor::workers::{Update, Workers};
use crate::worker::{ChildProcess, send_line};

/// How long a worker gets to free its cards before the next one needs them.
const CLOSING_TIME: Duration = Duration::from_secs(5);

/// The most warnings that are passed on from the collective library's log.
const MAX_LOG_WARNINGS: usize = 20;

/// Serves parts until the client closes the connection.
pub(super) fn relay(
    devices: &[DeviceInfo],
    timeout: Duration,
    instructions: &Receiver<Instruction>,
    channel: &File,
) -> io::Result<()> {
    let mut running: Option<RunningPart> = None;
    let mut last_sent = Moment::now();
    while !interrupted() {
        let mut reply = match (instructions.try_recv(), &mut running) {
            (Ok(Instruction::Begin(part)), _) => {
                running = Some(RunningPart::start(part, devices, timeout)?);
                continue;
            }
            (Ok(Instruction::Measure(share)), None) => {
                measure_in_step(&share, devices, timeout, instructions, channel)?;
                continue;
            }
            (Ok(Instruction::Abandon), Some(running)) => {
                running.workers.close(0, Duration::ZERO);
                continue;
            }
            (_, Some(running)) => running.advance(),
            (_, None) => {
                ChildProcess::wait_for_any();
                None
            }
        };
        if matches!(reply, Some(Reply::Ended(_))) {
            running = None;
        }
        if last_sent.elapsed() >= KEEP_ALIVE_EVERY {
            reply.get_or_insert(Reply::Alive);
        }
        if let Some(reply) = reply {
            send_line(channel, &reply)?;
            last_sent = Moment::now();
        }
    }
    Ok(())
}

/// The part that this host is taking.
struct RunningPart {
    case: Case,
    workers: Workers,
    /// The file to which the collective library writes its log.
    log: Option<NamedTempFile>,
    ending: Ending,
}

fn case_of(part: Part, devices: &[DeviceInfo]) -> Option<Case> {
    let mut targets = Vec::new();
    for id in part.devices {
        let info = devices.iter().find(|device| device.id == id)?.clone();
        targets.push(Target { info, route: id.try_into().ok()? });
    }
    let (first, others) = targets.split_first()?;
    Some(Case::new(test_named(&part.test)?, first).seated(others, part.size_bytes, part.seat))
}

impl RunningPart {
    fn start(part: Part, devices: &[DeviceInfo], timeout: Duration) -> io::Result<Self> {
        let time = part.time;
        let case = case_of(part, devices).ok_or(io::ErrorKind::InvalidInput)?;
        let mut workers = Workers::new(timeout);
        let mut log = None;
        if participants_of(case.test.name) != Some(Participants::Interfaces) {
            // If the log cannot be made, only the name of the transport is lost.
            log = NamedTempFile::with_prefix("devtool.").ok();
            if let Some(log) = &log {
                workers.variables = log_settings(log.path());
            }
        }
        let mut ending = Ending::default();
        let cases = vec![case.clone()];
        let request = Request::Measure { cases, time, watches: false, in_step: false };
        if let Err(reason) = workers.start(0, &request) {
            ending.result = Some(case.without_figure(Status::Skipped, Some(reason)));
        }
        Ok(Self { case, workers, log, ending })
    }

    /// Handles the worker's next message, or waits briefly for one or for an instruction.
    fn advance(&mut self) -> Option<Reply> {
        match self.workers.next(Some(Moment::now())) {
            Some(Update::Message(_, Event::Invited(text))) => return Some(Reply::Invited(text)),
            Some(Update::Message(_, Event::Measured(result) | Event::Refused(result))) => {
                self.ending.result = Some(*result);
                self.workers.close(0, CLOSING_TIME);
            }
            Some(Update::Failed(_, failure)) => {
                let reason = format!("the worker {}", failure.reason);
                self.ending.result = Some(self.case.without_figure(Status::Failed, Some(reason)));
                self.ending.has_hung = failure.is_hang;
                self.workers.close(0, Duration::ZERO);
            }
            Some(Update::Closed(_, printed)) => return Some(self.end(printed)),
            None => return Some(self.end(Vec::new())),
            // A process's end wakes nobody once its pipes have closed.
            Some(Update::Due) if self.ending.result.is_some() => {
                std::thread::sleep(Duration::from_millis(2));
            }
            Some(Update::Due) => ChildProcess::wait_for_any(),
            Some(Update::Message(..) | Update::Interrupted) => {}
        }
        None
    }

    fn end(&mut self, mut printed: Vec<String>) -> Reply {
        let bytes = self.log.as_ref().and_then(|log| std::fs::read(log).ok()).unwrap_or_default();
        let log = String::from_utf8_lossy(&bytes);
        printed.extend(warnings_in(&log).take(MAX_LOG_WARNINGS).map(str::to_owned));
        let ending = std::mem::take(&mut self.ending);
        Reply::Ended(Ending { transport: transport_in(&log), printed, ..ending }.into())
    }
}
