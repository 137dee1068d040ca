//! One step: disjoint groups of hosts, each of which takes one test, all at once.

use std::collections::HashMap;

use crate::report::{Blame, Measurement, Status};
use crate::supervisor::remote::{Ending, Heard, Instruction, Links, Part};

/// A host's share of a meeting.
pub(super) struct Member {
    pub host: usize,
    pub part: Part,
    state: State,
    pub ending: Ending,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Uninvited,
    Working,
    Done,
}

impl Member {
    pub fn new(host: usize, part: Part) -> Self {
        Self { host, part, state: State::Uninvited, ending: Ending::default() }
    }

    fn begin(&mut self, links: &Links, invitation: Option<&String>) {
        self.part.seat.invitation = invitation.cloned();
        self.state = State::Working;
        links.send(self.host, Instruction::Begin(self.part.clone()));
    }
}

pub(super) struct Meeting {
    /// The first one leads.
    pub members: Vec<Member>,
    /// This is the place of the member whose part went wrong first. The others' follow from that.
    first_failure: Option<usize>,
}

/// A host whose connection has ended or fallen silent.
pub(super) struct Loss {
    pub host: usize,
    pub has_hung: bool,
    pub reason: String,
}

impl Meeting {
    pub fn new(members: Vec<Member>) -> Self {
        Self { members, first_failure: None }
    }

    /// The member and result that tell why there is no figure. Changed data matters most.
    pub fn cause(&self) -> Option<(&Member, &Measurement)> {
        let wrong = self.members.iter().find(|member| {
            member.ending.result.as_ref().and_then(Measurement::blame) == Some(Blame::WrongAnswer)
        });
        let member = wrong.or(self.members.get(self.first_failure?))?;
        Some((member, member.ending.result.as_ref()?))
    }

    /// Ends the other members' parts, and tells how many of them never began.
    fn call_off(&mut self, cause: usize, links: &Links) -> usize {
        if self.first_failure.is_some() {
            return 0;
        }
        self.first_failure = Some(cause);
        let mut uninvited = 0;
        for member in &mut self.members {
            match member.state {
                State::Uninvited => {
                    member.state = State::Done;
                    uninvited += 1;
                }
                State::Working => links.send(member.host, Instruction::Abandon),
                State::Done => {}
            }
        }
        uninvited
    }
}

/// Returns when every part has ended, with the hosts that were lost meanwhile. A part that fails is
/// often only the first sign of a lost partner, so the partner is always waited for.
pub(super) fn hold(meetings: &mut [Meeting], links: &Links) -> Vec<Loss> {
    let mut places = HashMap::new();
    for (nth, meeting) in meetings.iter_mut().enumerate() {
        for (place, member) in meeting.members.iter().enumerate() {
            places.insert(member.host, (nth, place));
        }
        meeting.members[0].begin(links, None);
    }
    let mut losses = Vec::new();
    let mut unfinished = places.len();
    while unfinished > 0 {
        let Some((host, heard)) = links.next() else { break };
        if let Heard::Lost { has_hung, reason } = &heard {
            losses.push(Loss { host, has_hung: *has_hung, reason: reason.clone() });
        }
        let Some(&(nth, place)) = places.get(&host) else { continue };
        let meeting = &mut meetings[nth];
        let member = &mut meeting.members[place];
        match heard {
            _ if member.state == State::Done => continue,
            Heard::Answered(_) | Heard::Stepped(_) => continue,
            Heard::Invited(invitation) => {
                for other in meeting.members.iter_mut().filter(|m| m.state == State::Uninvited) {
                    other.begin(links, Some(&invitation));
                }
                continue;
            }
            Heard::Ended(ending) => member.ending = *ending,
            Heard::Lost { .. } => {}
        }
        member.state = State::Done;
        unfinished -= 1;
        if member.ending.result.as_ref().is_none_or(|result| result.status != Status::Ok) {
            unfinished -= meeting.call_off(place, links);
        }
    }
    losses
}
