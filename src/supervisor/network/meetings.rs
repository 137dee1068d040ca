//! Holds meetings. A meeting is a group of hosts that takes one test. Meetings that share no host
//! are held at the same time.

use std::collections::HashMap;

use crate::report::{Blame, Measurement, Status};
use crate::supervisor::remote::{Connections, Ending, HostNews, Instruction, Part};

/// A host's share of a meeting.
pub(super) struct MeetingMember {
    pub host: usize,
    pub part: Part,
    state: PartState,
    pub ending: Ending,
}

#[derive(Clone, Copy, PartialEq)]
enum PartState {
    Uninvited,
    Working,
    Done,
}

impl MeetingMember {
    pub fn new(host: usize, part: Part) -> Self {
        Self { host, part, state: PartState::Uninvited, ending: Ending::default() }
    }

    fn begin(&mut self, connections: &Connections, invitation: Option<&String>) {
        self.part.seat.invitation = invitation.cloned();
        self.state = PartState::Working;
        connections.send(self.host, Instruction::Begin(self.part.clone()));
    }
}

pub(super) struct Meeting {
    /// The hosts that meet. The first one leads.
    pub members: Vec<MeetingMember>,
    /// The index of the member whose part went wrong first. The other failures follow from that
    /// one.
    first_failure: Option<usize>,
}

/// A host whose connection has ended or fallen silent.
pub(super) struct Loss {
    pub host: usize,
    pub has_hung: bool,
    pub reason: String,
}

impl Meeting {
    pub fn new(members: Vec<MeetingMember>) -> Self {
        Self { members, first_failure: None }
    }

    /// Returns the member and the result that explain why there is no figure. A wrong answer comes
    /// before any other failure.
    pub fn cause(&self) -> Option<(&MeetingMember, &Measurement)> {
        let wrong = self.members.iter().find(|member| {
            member.ending.result.as_ref().and_then(Measurement::blame) == Some(Blame::WrongAnswer)
        });
        let member = wrong.or(self.members.get(self.first_failure?))?;
        Some((member, member.ending.result.as_ref()?))
    }

    /// Ends the other members' parts, and returns how many of them never began.
    fn call_off(&mut self, cause: usize, connections: &Connections) -> usize {
        if self.first_failure.is_some() {
            return 0;
        }
        self.first_failure = Some(cause);
        let mut uninvited = 0;
        for member in &mut self.members {
            match member.state {
                PartState::Uninvited => {
                    member.state = PartState::Done;
                    uninvited += 1;
                }
                PartState::Working => connections.send(member.host, Instruction::Abandon),
                PartState::Done => {}
            }
        }
        uninvited
    }
}

/// Holds the meetings until every part has ended, and returns the hosts that were lost meanwhile. A
/// part that fails is often only the first sign of a lost partner, so the partner is always waited
/// for.
pub(super) fn hold(meetings: &mut [Meeting], connections: &Connections) -> Vec<Loss> {
    let mut indices = HashMap::new();
    for (meeting_index, meeting) in meetings.iter_mut().enumerate() {
        for (member_index, member) in meeting.members.iter().enumerate() {
            indices.insert(member.host, (meeting_index, member_index));
        }
        meeting.members[0].begin(connections, None);
    }
    let mut losses = Vec::new();
    let mut unfinished = indices.len();
    while unfinished > 0 {
        let Some((host, news)) = connections.next() else { break };
        if let HostNews::Lost { has_hung, reason } = &news {
            losses.push(Loss { host, has_hung: *has_hung, reason: reason.clone() });
        }
        let Some(&(meeting_index, member_index)) = indices.get(&host) else { continue };
        let meeting = &mut meetings[meeting_index];
        let member = &mut meeting.members[member_index];
        if member.state == PartState::Done {
            continue;
        }
        match news {
            HostNews::Answered(_) | HostNews::Stepped(_) => continue,
            HostNews::Invited(invitation) => {
                for other in
                    meeting.members.iter_mut().filter(|other| other.state == PartState::Uninvited)
                {
                    other.begin(connections, Some(&invitation));
                }
                continue;
            }
            HostNews::Ended(ending) => member.ending = *ending,
            HostNews::Lost { .. } => {}
        }
        member.state = PartState::Done;
        unfinished -= 1;
        if member.ending.result.as_ref().is_none_or(|result| result.status != Status::Ok) {
            unfinished -= meeting.call_off(member_index, connections);
        }
    }
    losses
}
