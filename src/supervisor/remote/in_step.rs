//! A host's side of a run in which all hosts load their disks at once. The host keeps its own
//! workers in step as usual, but the client says when to start and when to stop.

use std::fs::File;
use std::io;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use super::messages::{Instruction, KEEP_ALIVE_EVERY, Reply, Share, Step};
use crate::bench;
use crate::device::{DeviceInfo, DeviceKind};
use crate::dispatch::Target;
use crate::process::{Moment, interrupted};
use crate::report::Status;
use crate::supervisor::measuring::{DeviceRun, MeasureSettings, Phase, Scheduler, exit_of_bench};
use crate::supervisor::order::{Exit, Notice};
use crate::worker::{ChildProcess, send_line};

/// How often the host looks for an instruction while workers run.
const POLL_EVERY: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, PartialEq)]
enum StepState {
    Preparing,
    Loaded,
    /// The host has reported a step to the client, and waits for the answer.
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
    let settings = MeasureSettings { time: share.options.time, timeout, in_step: true };
    let mut notices = Vec::new();
    let mut scheduler = Scheduler::start(&mut runs, settings, &mut |notice| notices.push(notice));
    let mut state = StepState::Preparing;
    let mut last_sent = Moment::now();
    loop {
        let due = Some(Moment::now() + POLL_EVERY);
        let has_workers =
            scheduler.advance(due, &mut |notice| notices.push(notice), &mut |_, _| {});
        for notice in notices.drain(..) {
            if let Notice::Measured(result) = notice {
                send_line(channel, &Reply::Stepped(Step::Measured(result)))?;
            }
        }
        if interrupted() {
            return Ok(());
        }
        if !has_workers && scheduler.runs.iter().all(|run| run.cases_left().is_empty()) {
            break;
        }
        if let Some(step) = step_reached(scheduler.runs, state) {
            send_line(channel, &Reply::Stepped(step))?;
            state = StepState::Waiting;
        }
        match instructions.try_recv() {
            Ok(Instruction::Start) => {
                scheduler.start_if_all_are_ready();
                state = StepState::Loaded;
            }
            Ok(Instruction::Stop) => {
                scheduler.stop_if_all_have_enough();
                state = StepState::Preparing;
            }
            _ if !has_workers => ChildProcess::wait_for_any(),
            _ => {}
        }
        if last_sent.elapsed() >= KEEP_ALIVE_EVERY {
            send_line(channel, &Reply::Alive)?;
            last_sent = Moment::now();
        }
    }
    drop(scheduler);
    let mut results = runs.iter().flat_map(|run| &run.results);
    let has_failed = results.any(|result| result.status == Status::Failed);
    let exit = if has_failed { Exit::No } else { exit_of_bench(&runs, &share.options) };
    let lost =
        runs.iter().filter(|run| run.is_lost).map(|run| run.target.info.id.clone()).collect();
    send_line(channel, &Reply::Stepped(Step::Finished { exit, lost }))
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

/// Returns the step that the client must now be told of, if there is one.
fn step_reached(runs: &[DeviceRun], state: StepState) -> Option<Step> {
    let mut unfinished = runs.iter().filter(|run| !run.cases_left().is_empty());
    match state {
        StepState::Preparing => {
            let cases_left = unfinished.clone().map(|run| run.cases_left().len()).max()?;
            let are_all_ready = unfinished.all(|run| run.phase == Phase::Ready);
            if are_all_ready { Some(Step::Ready { cases_left }) } else { None }
        }
        StepState::Loaded => {
            let needs_more = unfinished.any(|run| run.phase == Phase::Loaded);
            if needs_more { None } else { Some(Step::HasEnough) }
        }
        StepState::Waiting => None,
    }
}
