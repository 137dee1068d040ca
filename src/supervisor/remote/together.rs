//! `--together` on the disks of several hosts. Each test starts on all of them at once, and all stay
//! loaded until each has its samples, so that the rates add up to a shared file system's total.

use indexmap::IndexSet;

use super::client::{empty_report, failed};
use super::links::{Heard, Links, with_links};
use super::messages::{Instruction, Share, Step};
use crate::device::Name;
use crate::error::{Error, Result};
use crate::report::{Measurement, Warning};
use crate::statistics::grouped;
use crate::supervisor::order::{Exit, Notice, Order, Response, Task, are_all_disks};
use crate::worker::{HostEvent, Ssh, make_room_for};

/// Whether the hosts must run this order in step. Other devices share nothing between hosts.
pub(crate) fn runs_together(order: &Order, hosts: usize) -> bool {
    let names: Result<Vec<Name>> = order.names.iter().map(|name| name.parse()).collect();
    matches!(&order.task, Task::Bench(options) if options.together)
        && hosts > 1
        && names.is_ok_and(|names| are_all_disks(&names))
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// It logs in, prepares a case or checks one.
    Busy,
    /// It has so many cases left.
    Ready(usize),
    Loaded,
    HasEnough,
    Gone,
}

struct Member<'a> {
    name: &'a str,
    state: State,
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
        let response = failed(empty_report(order), name, "it gave no answer".to_owned());
        members.push(Member { name, state: State::Busy, response });
    }
    let names: Vec<&str> = hosts.iter().map(String::as_str).collect();
    let meeting = Order { task: Task::Meet, ..order.clone() };
    with_links(ssh, &names, &meeting, logins, |links| {
        while members.iter().any(|member| member.state != State::Gone) {
            let Some((place, heard)) = links.next() else { break };
            let member = &mut members[place];
            if let Heard::Stepped(Step::Measured(result)) = &heard {
                on_event(member.name, HostEvent::Notice(Notice::Running(result.key.clone())));
            }
            if matches!(heard, Heard::Answered(_)) {
                links.send(place, Instruction::Measure(share.clone()));
            }
            member.hear(heard);
            cue(&mut members, links);
        }
    })?;
    warn_of_absent_disks(&mut members, disks);
    for member in &members {
        on_event(member.name, HostEvent::Finished(&member.response));
    }
    Ok(members.into_iter().map(|member| member.response).collect())
}

impl Member<'_> {
    fn hear(&mut self, heard: Heard) {
        let report = &mut self.response.report;
        match heard {
            _ if self.state == State::Gone => {}
            Heard::Answered(response) => {
                if response.report.host.has_failed() {
                    self.state = State::Gone;
                }
                self.response = *response;
            }
            Heard::Stepped(Step::Ready { cases_left }) => self.state = State::Ready(cases_left),
            Heard::Stepped(Step::HasEnough) => self.state = State::HasEnough,
            Heard::Stepped(Step::Measured(result)) => report.results.push(*result),
            Heard::Stepped(Step::Finished { exit, lost }) => {
                for device in &mut report.devices {
                    device.lost |= lost.contains(&device.id);
                }
                self.response.exit = Exit::max(self.response.exit, exit);
                self.state = State::Gone;
            }
            Heard::Lost { reason, .. } => {
                self.response = failed(report.clone(), self.name, reason);
                self.state = State::Gone;
            }
            Heard::Invited(_) | Heard::Ended(_) => {}
        }
    }
}

/// Stops the hosts once none needs more samples, and starts them once all are ready. A host that
/// skipped a case is ahead, and waits for the others to come to its next.
fn cue(members: &mut [Member<'_>], links: &Links) {
    if members.iter().any(|member| member.state == State::Loaded) {
        return;
    }
    let mut next = None;
    let mut are_all_ready = true;
    for (place, member) in members.iter_mut().enumerate() {
        if member.state == State::HasEnough {
            member.state = State::Busy;
            links.send(place, Instruction::Stop);
        }
        match member.state {
            State::Ready(cases_left) => next = next.max(Some(cases_left)),
            state => are_all_ready &= state == State::Gone,
        }
    }
    for (place, member) in members.iter_mut().enumerate() {
        if are_all_ready && Some(member.state) == next.map(State::Ready) {
            member.state = State::Loaded;
            links.send(place, Instruction::Start);
        }
    }
}

/// A disk that gave no figure may not have loaded the file system as the others' keys say.
fn warn_of_absent_disks(members: &mut [Member<'_>], disks: usize) {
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
