//! The hosts of a run, and how the outcomes of their meetings become results in their reports.

use std::time::Duration;

use super::meetings::{Meeting, MeetingMember, hold};
use crate::bench::{Case, Participants, Seat, Test};
use crate::device::{DeviceInfo, DeviceKind};
use crate::dispatch::Target;
use crate::process::interrupted;
use crate::report::{Measurement, Param, Report, Status};
use crate::supervisor::order::Notice;
use crate::supervisor::remote::{Connections, Part};

/// A host is left out after this many hangs in a row, since each hang costs everyone the whole
/// timeout. That takes two partners, so a good host is not left out because of one bad partner.
const MAX_HANGS: u32 = 4;

pub(super) struct ClusterHost {
    pub name: String,
    /// The report that lists the host's devices, and that gets its results.
    pub report: Report,
    /// The reason why the host's connection ended early, if it did.
    pub lost: Option<String>,
    /// The reason why the host takes no further part in the current series. Its partners then get
    /// no figure.
    absence: Option<String>,
    hangs_in_a_row: u32,
}

impl ClusterHost {
    pub fn new(name: String, report: Report) -> Self {
        Self { name, report, lost: None, absence: None, hangs_in_a_row: 0 }
    }

    /// Returns the host's chosen devices of one kind, in the order of `gpu:N`.
    pub fn chosen(&self, kind: DeviceKind) -> impl Iterator<Item = &DeviceInfo> {
        let all = self.report.devices.iter();
        all.filter(move |device| device.kind == kind && self.report.chosen.contains(&device.id))
    }

    /// Returns the host's devices that take part in a series. There may be none.
    pub fn devices(&self, series: &TestSeries) -> Vec<&DeviceInfo> {
        let gpus = self.chosen(DeviceKind::Gpu);
        match series.participants {
            Participants::Interfaces => self.chosen(DeviceKind::Net).take(1).collect(),
            Participants::Rails => gpus.skip(series.rail.unwrap_or(0)).take(1).collect(),
            Participants::AllCards => gpus.collect(),
        }
    }

    pub fn is_present(&self) -> bool {
        self.absence.is_none()
    }

    fn address(&self) -> Option<std::net::IpAddr> {
        self.chosen(DeviceKind::Net).next()?.net.as_ref()?.ip()
    }
}

/// One test, at one size, on one rail.
pub(super) struct TestSeries {
    pub test: &'static Test,
    pub participants: Participants,
    pub rail: Option<usize>,
    pub size_bytes: Option<u64>,
    /// Whether the user gave the size, which is then part of the key.
    pub is_size_asked: bool,
}

pub(super) struct Cluster<'a> {
    pub hosts: Vec<ClusterHost>,
    pub connections: &'a Connections,
    pub time: Option<Duration>,
    pub notify: &'a mut dyn FnMut(&str, Notice),
}

/// The reason why a group has no figure, and the status that its results get.
struct Obstacle {
    status: Status,
    reason: String,
}

impl Cluster<'_> {
    /// Gives each host that is still connected a new chance.
    pub fn begin_series(&mut self) {
        for host in self.hosts.iter_mut().filter(|host| host.lost.is_none()) {
            host.absence = None;
            host.hangs_in_a_row = 0;
        }
    }

    /// Runs groups that share no host, all at once. Returns the results of each group, in the order
    /// of its hosts. After an interruption it returns nothing.
    pub fn run(&mut self, series: &TestSeries, groups: &[Vec<usize>]) -> Vec<Vec<Measurement>> {
        if interrupted() {
            return Vec::new();
        }
        (self.notify)("", Notice::Running(series.test.name.to_owned()));
        let obstacles: Vec<_> = groups.iter().map(|group| self.obstacle(group)).collect();
        let mut meetings = Vec::new();
        for (group, obstacle) in groups.iter().zip(&obstacles) {
            if obstacle.is_none() {
                meetings.push(self.meeting(series, group));
            }
        }
        let losses = hold(&mut meetings, self.connections);
        if interrupted() {
            return Vec::new();
        }
        for loss in losses {
            let host = &mut self.hosts[loss.host];
            let what_happened = if loss.has_hung {
                "hung or was cut off: its connection fell silent"
            } else {
                "died: its connection ended"
            };
            host.absence = Some(format!("{} {what_happened}", host.name));
            (self.notify)(&host.name, Notice::Note(loss.reason.clone()));
            host.lost = Some(loss.reason);
        }
        let mut meetings = meetings.into_iter();
        let mut results = Vec::new();
        for (group, obstacle) in groups.iter().zip(obstacles) {
            match obstacle {
                Some(obstacle) => results.push(self.without_figures(series, group, &obstacle)),
                None => {
                    if let Some(meeting) = meetings.next() {
                        results.push(self.conclude(series, group, meeting));
                    }
                }
            }
        }
        results
    }

    /// Returns the reason why this group cannot meet, if there is one.
    fn obstacle(&self, group: &[usize]) -> Option<Obstacle> {
        let hosts: Vec<&ClusterHost> = group.iter().map(|host| &self.hosts[*host]).collect();
        if let Some(reason) = hosts.iter().find_map(|host| host.absence.clone()) {
            return Some(Obstacle { status: Status::Skipped, reason });
        }
        let [one, other, ..] = hosts[..] else { return None };
        let address = one.address()?;
        // Loopback is chosen only by name, by someone who means to measure within a machine.
        let reason = if address.is_loopback() && one.report.host.name != other.report.host.name {
            "a loopback interface leads to no other host"
        } else if !address.is_loopback() && other.address() == Some(address) {
            "both hosts have one address, so they are one machine or the interface is a local one"
        } else {
            return None;
        };
        Some(Obstacle { status: Status::Unsupported, reason: reason.to_owned() })
    }

    fn meeting(&self, series: &TestSeries, group: &[usize]) -> Meeting {
        let ranks = group.iter().map(|host| self.hosts[*host].devices(series).len() as u32).sum();
        let mut first_rank = 0;
        let mut members = Vec::new();
        for &host in group {
            let devices = self.hosts[host].devices(series);
            let part = Part {
                test: series.test.name.to_owned(),
                devices: devices.iter().map(|device| device.id.clone()).collect(),
                size_bytes: series.size_bytes,
                time: self.time,
                seat: Seat { first_rank, ranks, invitation: None },
            };
            first_rank += devices.len() as u32;
            members.push(MeetingMember::new(host, part));
        }
        Meeting::new(members)
    }

    /// Returns the reason why a meeting gave no figure. A host that could not take its part is left
    /// out of the rest of the series.
    fn obstacle_after(&mut self, group: &[usize], meeting: &Meeting) -> Option<Obstacle> {
        let mut obstacle = None;
        if let Some((member, result)) = meeting.cause() {
            let host = &mut self.hosts[member.host];
            let reason = result.reason.as_deref().unwrap_or_default();
            let reason = format!("{reason} (said by {})", host.name);
            if matches!(result.status, Status::Skipped | Status::Unsupported) {
                host.absence.get_or_insert(reason.clone());
            }
            obstacle = Some(Obstacle { status: result.status, reason });
        }
        let mut hosts = group.iter().map(|host| &self.hosts[*host]);
        if let Some(lost_host) = hosts.find(|host| host.lost.is_some()) {
            let reason = lost_host.absence.clone()?;
            return Some(Obstacle { status: Status::Skipped, reason });
        }
        obstacle
    }

    /// Turns a meeting that has ended into a result for each of its hosts.
    fn conclude(
        &mut self,
        series: &TestSeries,
        group: &[usize],
        meeting: Meeting,
    ) -> Vec<Measurement> {
        let has_hung = meeting.members.iter().any(|member| member.ending.has_hung);
        let mut results = if let Some(obstacle) = self.obstacle_after(group, &meeting) {
            self.without_figures(series, group, &obstacle)
        } else if let Some(figure) = &meeting.members[0].ending.result {
            group.iter().map(|host| self.for_host(series, *host, figure.clone())).collect()
        } else {
            let reason = "its hosts gave no answer".to_owned();
            self.without_figures(series, group, &Obstacle { status: Status::Skipped, reason })
        };
        for (member, result) in meeting.members.into_iter().zip(&mut results) {
            let host = &mut self.hosts[member.host];
            host.hangs_in_a_row = if has_hung { host.hangs_in_a_row + 1 } else { 0 };
            if host.hangs_in_a_row >= MAX_HANGS {
                let reason = format!("{} was left out after {MAX_HANGS} tests hung", host.name);
                host.absence.get_or_insert(reason);
            }
            if let Some(transport) = member.ending.transport {
                result.params.insert("transport".to_owned(), Param::Text(transport));
            }
            // A neighbour's load on either card may explain the figure.
            let busy = member.ending.result.as_ref().and_then(|result| result.warning("busy"));
            if result.warning("busy").is_none() {
                result.warnings.extend(busy.cloned());
            }
            for line in member.ending.printed {
                (self.notify)(&host.name, Notice::Printed(series.test.name.to_owned(), line));
            }
        }
        results
    }

    fn without_figures(
        &self,
        series: &TestSeries,
        group: &[usize],
        obstacle: &Obstacle,
    ) -> Vec<Measurement> {
        let mut results = Vec::new();
        for &host in group {
            let info = self.hosts[host].devices(series)[0].clone();
            let Ok(route) = info.id.clone().try_into() else { continue };
            let case = Case::new(series.test, &Target { info, route });
            let result = case.without_figure(obstacle.status, Some(obstacle.reason.clone()));
            results.push(self.for_host(series, host, result));
        }
        results
    }

    /// Assigns a result to this host's device, and gives it the key of the series.
    fn for_host(&self, series: &TestSeries, host: usize, mut result: Measurement) -> Measurement {
        result.device = self.hosts[host].devices(series)[0].id.clone();
        result.route = result.device.clone();
        result.key = series.test.name.to_owned();
        if let Some(bytes) = series.size_bytes {
            result.params.insert("size_bytes".to_owned(), Param::Integer(bytes));
            if series.is_size_asked {
                result.key += &format!(",size_bytes={bytes}");
            }
        }
        if let Some(rail) = series.rail {
            result.params.insert("rail".to_owned(), Param::Integer(rail as u64));
        }
        result
    }

    /// Puts a result into a host's report. `name` and `value` are the parameter that tells it from
    /// the other results there.
    pub fn record(&mut self, host: usize, mut result: Measurement, name: &str, value: &str) {
        result.key += &format!(",{name}={value}");
        result.params.insert(name.to_owned(), Param::Text(value.to_owned()));
        let results = &mut self.hosts[host].report.results;
        let earlier_tries = results.iter().filter(|old| {
            old.route == result.route && old.key.split(",try=").next() == Some(&*result.key)
        });
        let try_number = earlier_tries.count() as u64 + 1;
        if try_number > 1 {
            result.key += &format!(",try={try_number}");
            result.params.insert("try".to_owned(), Param::Integer(try_number));
        }
        results.push(result);
    }
}
