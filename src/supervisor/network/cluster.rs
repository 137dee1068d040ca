//! The hosts of a run, and how what came of their meetings becomes results in their reports.

use std::time::Duration;

use super::meetings::{Meeting, Member, hold};
use crate::bench::{Case, Participants, Seat, Test};
use crate::device::{DeviceInfo, DeviceKind};
use crate::dispatch::Target;
use crate::report::{Measurement, Param, Report, Status};
use crate::supervisor::order::Notice;
use crate::supervisor::remote::{Links, Part};
use crate::worker::interrupted;

/// A host is left out after so many hangs in a row, since each costs everyone the whole timeout.
/// That takes two partners, so a good host is not left out for one bad one.
const MAX_HANGS: u32 = 4;

pub(super) struct Host {
    pub name: String,
    /// This has its devices, and gets its results.
    pub report: Report,
    /// Why its connection ended early.
    pub lost: Option<String>,
    /// Why it takes no further part in the current series, and so its partners get no figure.
    absence: Option<String>,
    hangs: u32,
}

impl Host {
    pub fn new(name: String, report: Report) -> Self {
        Self { name, report, lost: None, absence: None, hangs: 0 }
    }

    /// Its chosen devices of a kind, in the order of `gpu:N`.
    pub fn chosen(&self, kind: DeviceKind) -> impl Iterator<Item = &DeviceInfo> {
        let all = self.report.devices.iter();
        all.filter(move |device| device.kind == kind && self.report.chosen.contains(&device.id))
    }

    /// The devices that take part in a series. It may have none.
    pub fn devices(&self, series: &Series) -> Vec<&DeviceInfo> {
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
pub(super) struct Series {
    pub test: &'static Test,
    pub participants: Participants,
    pub rail: Option<usize>,
    pub size_bytes: Option<u64>,
    /// Whether the user gave the size, which is then part of the key.
    pub is_size_asked: bool,
}

pub(super) struct Cluster<'a> {
    pub hosts: Vec<Host>,
    pub links: &'a Links,
    pub time: Option<Duration>,
    pub notify: &'a mut dyn FnMut(&str, Notice),
}

/// Why a group has no figure.
type Obstacle = (Status, String);

impl Cluster<'_> {
    /// Gives each host that is still connected a new chance.
    pub fn begin_series(&mut self) {
        for host in self.hosts.iter_mut().filter(|host| host.lost.is_none()) {
            host.absence = None;
            host.hangs = 0;
        }
    }

    /// Runs disjoint groups at once. Each gets a result for each of its hosts, in their order, and
    /// nothing after an interruption.
    pub fn run(&mut self, series: &Series, groups: &[Vec<usize>]) -> Vec<Vec<Measurement>> {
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
        let losses = hold(&mut meetings, self.links);
        if interrupted() {
            return Vec::new();
        }
        for loss in losses {
            let host = &mut self.hosts[loss.host];
            let fate = if loss.has_hung {
                "hung or was cut off: its connection fell silent"
            } else {
                "died: its connection ended"
            };
            host.absence = Some(format!("{} {fate}", host.name));
            (self.notify)(&host.name, Notice::Note(loss.reason.clone()));
            host.lost = Some(loss.reason);
        }
        let mut meetings = meetings.into_iter();
        let mut results = Vec::new();
        for (group, obstacle) in groups.iter().zip(obstacles) {
            match obstacle {
                Some(obstacle) => results.push(self.without_figures(series, group, &obstacle)),
                None => {
                    results.extend(meetings.next().map(|held| self.conclude(series, group, held)))
                }
            }
        }
        results
    }

    fn obstacle(&self, group: &[usize]) -> Option<Obstacle> {
        let hosts: Vec<&Host> = group.iter().map(|host| &self.hosts[*host]).collect();
        if let Some(reason) = hosts.iter().find_map(|host| host.absence.clone()) {
            return Some((Status::Skipped, reason));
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
        Some((Status::Unsupported, reason.to_owned()))
    }

    fn meeting(&self, series: &Series, group: &[usize]) -> Meeting {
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
            members.push(Member::new(host, part));
        }
        Meeting::new(members)
    }

    fn conclude(&mut self, series: &Series, group: &[usize], meeting: Meeting) -> Vec<Measurement> {
        let has_hung = meeting.members.iter().any(|member| member.ending.has_hung);
        let mut obstacle = meeting.cause().map(|(member, result)| {
            let reason = result.reason.as_deref().unwrap_or_default();
            (result.status, format!("{reason} (said by {})", self.hosts[member.host].name))
        });
        if let Some((member, _)) = meeting.cause()
            && let Some((Status::Skipped | Status::Unsupported, reason)) = &obstacle
        {
            self.hosts[member.host].absence.get_or_insert(reason.clone());
        }
        if let Some(lost) =
            group.iter().map(|host| &self.hosts[*host]).find(|host| host.lost.is_some())
        {
            obstacle = lost.absence.clone().map(|reason| (Status::Skipped, reason));
        }
        let mut results = match (obstacle, &meeting.members[0].ending.result) {
            (None, Some(figure)) => {
                group.iter().map(|host| self.placed(series, *host, figure.clone())).collect()
            }
            (obstacle, _) => {
                let vague = (Status::Skipped, "its hosts gave no answer".to_owned());
                self.without_figures(series, group, &obstacle.unwrap_or(vague))
            }
        };
        for (member, result) in meeting.members.into_iter().zip(&mut results) {
            let host = &mut self.hosts[member.host];
            host.hangs = if has_hung { host.hangs + 1 } else { 0 };
            if host.hangs >= MAX_HANGS {
                let reason = format!("{} was left out after {MAX_HANGS} tests hung", host.name);
                host.absence.get_or_insert(reason);
            }
            if let Some(transport) = member.ending.transport {
                result.params.insert("transport".to_owned(), Param::Text(transport));
            }
            // A neighbour's load on either card may explain the figure.
            let own = member.ending.result.as_ref().and_then(|own| own.warning("busy"));
            if result.warning("busy").is_none() {
                result.warnings.extend(own.cloned());
            }
            for line in member.ending.printed {
                (self.notify)(&host.name, Notice::Printed(series.test.name.to_owned(), line));
            }
        }
        results
    }

    fn without_figures(
        &self,
        series: &Series,
        group: &[usize],
        (status, reason): &Obstacle,
    ) -> Vec<Measurement> {
        let mut results = Vec::new();
        for &host in group {
            let info = self.hosts[host].devices(series)[0].clone();
            let Ok(route) = info.id.clone().try_into() else { continue };
            let case = Case::new(series.test, &Target { info, route });
            results.push(self.placed(
                series,
                host,
                case.without_figure(*status, Some(reason.clone())),
            ));
        }
        results
    }

    /// Makes a result this host's own, and gives it the series' key.
    fn placed(&self, series: &Series, host: usize, mut result: Measurement) -> Measurement {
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

    /// Puts a result into a host's report, with the parameter that tells it from the others there.
    pub fn record(&mut self, host: usize, mut result: Measurement, name: &str, value: &str) {
        result.key += &format!(",{name}={value}");
        result.params.insert(name.to_owned(), Param::Text(value.to_owned()));
        let results = &mut self.hosts[host].report.results;
        let is_same = |old: &&Measurement| {
            old.route == result.route && old.key.split(",try=").next() == Some(&*result.key)
        };
        let turn = results.iter().filter(is_same).count() as u64 + 1;
        if turn > 1 {
            result.key += &format!(",try={turn}");
            result.params.insert("try".to_owned(), Param::Integer(turn));
        }
        results.push(result);
    }
}
