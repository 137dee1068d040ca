//! A host's side of a run in which all hosts load their disks at once. It keeps its own workers in
//! step as ever, but takes the moments to start and to stop from the client.

use std::fs::File;
use std::io;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use super::messages::{Instruction, KEEP_ALIVE_EVERY, Reply, Share, Step};
use crate::bench;
use crate::device::{DeviceInfo, DeviceKind};
use crate::dispatch::Target;
use crate::report::Status;
use crate::supervisor::device_run::{DeviceRun, Phase};
use crate::supervisor::measuring::{Measuring, Settings};
use crate::supervisor::order::{Exit, Notice};
use crate::supervisor::run::exit_of_bench;
use crate::worker::{Moment, Process, interrupted, protocol};

/// While workers run, it looks for an instruction this often.
const LOOK_EVERY: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, PartialEq)]
enum State {
    Preparing,
    Loaded,
    /// It has told the client, and waits for the answer.
    Waiting,
}

pub(super) fn measure_in_step(
    share: &Share,
    devices: &[DeviceInfo],
    timeout: Duration,
    instructions: &Receiver<Instruction>,
    channel: &File,
) -> io::Result<()> {
    let mut runs = plan(share, devices);
    let settings = Settings { time: share.options.time, timeout, in_step: true };
    let mut notices = Vec::new();
    let mut measuring = Measuring::start(&mut runs, settings, &mut |notice| notices.push(notice));
    let mut state = State::Preparing;
    let mut last_sent = Moment::now();
    loop {
        let due = Some(Moment::now() + LOOK_EVERY);
        let has_workers =
            measuring.advance(due, &mut |notice| notices.push(notice), &mut |_, _| {});
        for notice in notices.drain(..) {
            if let Notice::Measured(result) = notice {
                protocol::send(channel, &Reply::Stepped(Step::Measured(result)))?;
            }
        }
        if interrupted() {
            return Ok(());
        }
        if !has_workers && measuring.runs.iter().all(|run| run.cases_left().is_empty()) {
            break;
        }
        if let Some(step) = step_reached(measuring.runs, state) {
            protocol::send(channel, &Reply::Stepped(step))?;
            state = State::Waiting;
        }
        match instructions.try_recv() {
            Ok(Instruction::Start) => {
                measuring.start_if_all_are_ready();
                state = State::Loaded;
            }
            Ok(Instruction::Stop) => {
                measuring.stop_if_all_have_enough();
                state = State::Preparing;
            }
            _ if !has_workers => Process::wait_for_any(),
            _ => {}
        }
        if last_sent.elapsed() >= KEEP_ALIVE_EVERY {
            protocol::send(channel, &Reply::Alive)?;
            last_sent = Moment::now();
        }
    }
    drop(measuring);
    let mut results = runs.iter().flat_map(|run| &run.results);
    let has_failed = results.any(|result| result.status == Status::Failed);
    let exit = if has_failed { Exit::No } else { exit_of_bench(&runs, &share.options) };
    let lost =
        runs.iter().filter(|run| run.is_lost).map(|run| run.target.info.id.clone()).collect();
    protocol::send(channel, &Reply::Stepped(Step::Finished { exit, lost }))
}

fn plan(share: &Share, devices: &[DeviceInfo]) -> Vec<DeviceRun> {
    let mut runs = Vec::new();
    for info in devices.iter().filter(|device| device.kind == DeviceKind::Disk) {
        let Ok(route) = info.id.clone().try_into() else { continue };
        let target = Target { info: info.clone(), route };
        let cases = bench::plan(&target, &[], &[], &share.options);
        runs.push(DeviceRun::new(target, cases, false));
    }
    bench::join(runs.iter_mut().map(|run| &mut run.cases));
    bench::join_hosts(runs.iter_mut().flat_map(|run| &mut run.cases), share.hosts, share.disks);
    runs
}

/// What the client must now be told, if anything.
fn step_reached(runs: &[DeviceRun], state: State) -> Option<Step> {
    let mut unfinished = runs.iter().filter(|run| !run.cases_left().is_empty());
    match state {
        State::Preparing => {
            let cases_left = unfinished.clone().map(|run| run.cases_left().len()).max()?;
            unfinished.all(|run| run.phase == Phase::Ready).then_some(Step::Ready { cases_left })
        }
        State::Loaded => {
            unfinished.all(|run| run.phase != Phase::Loaded).then_some(Step::HasEnough)
        }
        State::Waiting => None,
    }
}
