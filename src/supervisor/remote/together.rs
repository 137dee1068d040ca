//! Runs `--together` on the disks of several hosts. Each test starts on all of them at once. All
//! stay loaded until each has its samples, so that the rates add up to a shared file system's
//! total.

use indexmap::IndexSet;

use super::client::{empty_report, failed_response};
use super::connections::{Connections, HostNews, with_connections};
use super::messages::{Instruction, Share, Step};
use crate::error::{Error, Result};
use crate::report::{Measurement, Warning};
use crate::statistics::grouped;
use crate::supervisor::order::{Exit, Notice, Order, Response, Task, are_all_disks};
use crate::worker::{HostEvent, Ssh, make_room_for};

/// Returns whether the hosts must run this order in step. Only disks can be shared between hosts.
pub(crate) fn runs_together(order: &Order, hosts: usize) -> bool {
    matches!(&order.task, Task::Bench(options) if options.together)
        && hosts > 1
        && order.parsed_names().is_ok_and(|names| are_all_disks(&names))
}

#[derive(Clone, Copy, PartialEq)]
enum HostState {
    /// The host is logging in, preparing a case or checking one.
    Busy,
    /// The host waits to start a case, and has this many cases left.
    Ready(usize),
    Loaded,
    HasEnough,
    Gone,
}

struct DiskHost<'a> {
    name: &'a str,
    state: HostState,
    response: Response,
}

/// Does what `ask_all` does, with all hosts connected at once and at most `logins` logging in.
pub(crate) fn ask_all_together(
    ssh: &Ssh,
    hosts: &[String],
    order: &Order,
    logins: usize,
    on_event: &mut dyn FnMut(&str, HostEvent<Notice, &Response>),
) -> Result<Vec<Response>> {
    let Task::Bench(options) = &order.task else { return Ok(Vec::new()) };
    if options.repeat.is_some() {
        return Err(Error::invalid("disks that run together on several hosts take no --repeat"));
    }
    make_room_for(hosts.len())?;
    let disks = hosts.len() * IndexSet::<&String>::from_iter(&order.names).len();
    let share = Share { options: options.clone(), hosts: hosts.len() as u64, disks: disks as u64 };
    let mut members = Vec::new();
    for name in hosts {
        let response = failed_response(empty_report(order), name, "it gave no answer".to_owned());
        members.push(DiskHost { name, state: HostState::Busy, response });
    }
    let names: Vec<&str> = hosts.iter().map(String::as_str).collect();
    let meeting = Order { task: Task::Meet, ..order.clone() };
    with_connections(ssh, &names, &meeting, logins, |connections| {
        while members.iter().any(|member| member.state != HostState::Gone) {
            let Some((index, news)) = connections.next() else { break };
            let member = &mut members[index];
            if let HostNews::Stepped(Step::Measured(result)) = &news {
                on_event(member.name, HostEvent::Notice(Notice::Running(result.key.clone())));
            }
            if matches!(news, HostNews::Answered(_)) {
                connections.send(index, Instruction::Measure(share.clone()));
            }
            member.take_news(news);
            send_cues(&mut members, connections);
        }
    })?;
    warn_of_absent_disks(&mut members, disks);
    for member in &members {
        on_event(member.name, HostEvent::Finished(&member.response));
    }
    Ok(members.into_iter().map(|member| member.response).collect())
}

impl DiskHost<'_> {
    fn take_news(&mut self, news: HostNews) {
        if self.state == HostState::Gone {
            return;
        }
        let report = &mut self.response.report;
        match news {
            HostNews::Answered(response) => {
                if response.report.host.has_failed() {
                    self.state = HostState::Gone;
                }
                self.response = *response;
            }
            HostNews::Stepped(Step::Ready { cases_left }) => {
                self.state = HostState::Ready(cases_left);
            }
            HostNews::Stepped(Step::HasEnough) => self.state = HostState::HasEnough,
            HostNews::Stepped(Step::Measured(result)) => report.results.push(*result),
            HostNews::Stepped(Step::Finished { exit, lost }) => {
                for device in &mut report.devices {
                    device.lost |= lost.contains(&device.id);
                }
                self.response.exit = Exit::max(self.response.exit, exit);
                self.state = HostState::Gone;
            }
            HostNews::Lost { reason, .. } => {
                self.response = failed_response(report.clone(), self.name, reason);
                self.state = HostState::Gone;
            }
            HostNews::Invited(_) | HostNews::Ended(_) => {}
        }
    }
}

/// Stops the hosts once none needs more samples, and starts them once all are ready. A host that
/// skipped a case is ahead, and waits for the others to come to its next.
fn send_cues(members: &mut [DiskHost<'_>], connections: &Connections) {
    if members.iter().any(|member| member.state == HostState::Loaded) {
        return;
    }
    let mut max_cases_left = None;
    let mut are_all_ready = true;
    for (index, member) in members.iter_mut().enumerate() {
        if member.state == HostState::HasEnough {
            member.state = HostState::Busy;
            connections.send(index, Instruction::Stop);
        }
        match member.state {
            HostState::Ready(cases_left) => max_cases_left = max_cases_left.max(Some(cases_left)),
            HostState::Gone => {}
            HostState::Busy | HostState::Loaded | HostState::HasEnough => are_all_ready = false,
        }
    }
    if !are_all_ready {
        return;
    }
    let Some(cases_left) = max_cases_left else { return };
    for (index, member) in members.iter_mut().enumerate() {
        if member.state == HostState::Ready(cases_left) {
            member.state = HostState::Loaded;
            connections.send(index, Instruction::Start);
        }
    }
}

/// Adds a warning to the figures of each case for which some disk gave none. That disk may not have
/// loaded the file system, though the others' keys say that it did.
fn warn_of_absent_disks(members: &mut [DiskHost<'_>], disks: usize) {
    let results = members.iter_mut().flat_map(|member| &mut member.response.report.results);
    let figures = results.filter(|result| result.figure().is_some());
    for (_, step) in grouped(figures, |result: &&mut Measurement| result.key.clone()) {
        let absent = disks.saturating_sub(step.len());
        if absent > 0 {
            let message =
                format!("{absent} of the hosts' {disks} disks may not have run beside it");
            for result in step {
                result.warnings.push(Warning::new("fewer-together", &message));
            }
        }
    }
}
