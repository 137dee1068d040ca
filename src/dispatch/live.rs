//! Live readings, and which device they belong to.

use serde::{Deserialize, Serialize};

use super::backends::report_of;
use super::identity::{fill_unknowns, is_slice};
use super::pools::memory_use;
use crate::backend::{MONITORS, MonitorSource};
use crate::device::{
    Api, Board, DeviceInfo, DeviceKind, Link, Monitor, Name, Node, Observation, Readings,
};
use crate::error::contain;
use crate::host::HostMemory;
use crate::memory::Device;
use crate::report::{BackendReport, BackendStatus, Report};

/// One monitor's answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MonitorReply {
    pub monitor: BackendReport,
    pub observations: Vec<Observation>,
}

impl MonitorReply {
    /// For a monitor whose worker gave no answer.
    pub fn failed(name: &str, reason: String) -> Self {
        Self {
            monitor: BackendReport::new(name, BackendStatus::Failed, Some(reason)),
            observations: Vec::new(),
        }
    }

    /// A card that fails before it could be identified is the monitor's own failure.
    fn of_cards(name: &str, observations: Vec<Observation>) -> Self {
        let mut unnamed =
            observations.iter().filter(|seen| seen.uuid.is_none() && seen.pci.is_none());
        let reason = unnamed.find_map(|seen| {
            let failure = seen.readings.failed.values().next();
            let failure =
                failure.map(|error| format!("it cannot tell which card it reads: {error}"));
            seen.readings.error.clone().or(failure)
        });
        let status = if reason.is_some() { BackendStatus::Failed } else { BackendStatus::Ok };
        let version = observations.iter().find_map(|seen| seen.driver_version.clone());
        Self {
            monitor: BackendReport { version, ..BackendReport::new(name, status, reason) },
            observations,
        }
    }

    /// Monitors number cards in their own way, so only the UUID and the address join them.
    fn of(&self, device: &DeviceInfo) -> Option<&Observation> {
        let all = self.observations.iter();
        match device.kind {
            DeviceKind::Cpu => return all.clone().find(|seen| seen.is_cpu),
            DeviceKind::Gpu => {}
            _ => return None,
        }
        let by_uuid: Vec<_> =
            all.clone().filter(|seen| seen.uuid.is_some() && seen.uuid == device.uuid).collect();
        let at_address = |seen: &&Observation| seen.pci.is_some() && seen.pci == device.pci;
        let is_whole = |seen: &&Observation| {
            seen.uuid.is_none() || !(is_slice(&seen.uuid) || is_slice(&device.uuid))
        };
        match by_uuid[..] {
            [] => all.clone().filter(at_address).find(is_whole).or_else(|| {
                let card = device.partitioned_card()?;
                all.clone().find(|seen| seen.pci.as_ref() == Some(&card))
            }),
            [only] => Some(only),
            _ => by_uuid.into_iter().find(at_address),
        }
    }
}

/// The monitors that could know the named devices.
pub(crate) fn sources(names: &[Name]) -> Vec<&'static MonitorSource> {
    let could_know = |source: &MonitorSource, name: &Name| match name {
        Name::Route(route) => {
            ![Api::DISK, Api::NET].contains(&route.api)
                && source.reads_cpu == (route.api == Api::CPU)
        }
        _ => true,
    };
    MONITORS.iter().filter(|source| names.iter().any(|name| could_know(source, name))).collect()
}

/// Opens a monitor in this process, and returns a way to read it again and again, with or
/// without health.
pub(crate) fn watch(name: &str) -> impl FnMut(bool) -> MonitorReply + Send + use<> {
    let source = MONITORS.iter().find(|source| source.name == name);
    let unknown = || crate::error::Error::unavailable("this build has no such monitor");
    let mut monitor: crate::error::Result<Box<dyn Monitor>> =
        source.ok_or_else(unknown).and_then(|source| contain(source.open));
    let name = name.to_owned();
    move |with_health| {
        let opened = monitor.as_mut().map_err(|error| error.clone());
        match opened.and_then(|monitor| contain(|| monitor.read(with_health))) {
            Ok(observations) => MonitorReply::of_cards(&name, observations),
            Err(error) => {
                MonitorReply { monitor: report_of(&name, &error), observations: Vec::new() }
            }
        }
    }
}

/// What all monitors together say of a device.
pub(super) fn observe(device: &DeviceInfo, replies: &[MonitorReply]) -> Option<Observation> {
    let mut seen = replies.iter().filter_map(|reply| reply.of(device).cloned()).reduce(join)?;
    // No PCIe link lies between such a card and the CPU's memory, whatever its PCI entry claims.
    if seen.is_on_c2c || device.shares_host_memory() {
        let readings = &mut seen.readings;
        readings.link = None;
        readings.max_link = None;
        readings.card_link = None;
        readings.pcie_hops = None;
    }
    Some(seen)
}

/// The first monitor's values win, but for what a link can do, which the bus knows best.
fn join(mut seen: Observation, other: Observation) -> Observation {
    fill_unknowns!(seen, other: driver_version, numa_node, mappable, vendor, name);
    fill_unknowns!(seen.wiring, other.wiring: place, cpus, ports, fabric);
    fill_unknowns!(seen.board, other.board: serial, part_number, vbios, slot);
    fill_unknowns!(seen.readings, other.readings: used_bytes, available_bytes, load,
        temperature_celsius, power_watts, power_limit_watts, clock_hz, memory_clock_hz,
        throttle_reasons, link, max_link, ecc_corrected, ecc_uncorrected, processes,
        hardware_slowdown, health, error, pcie_hops);
    let readings = &mut seen.readings;
    if let Some((own, on_bus)) = readings.max_link.zip(other.readings.max_link) {
        readings.max_link = Some(own.shared_with(on_bus));
    }
    readings.card_link = other.readings.card_link.or(readings.card_link);
    readings.failed.extend(other.readings.failed);
    if let Some((health, other)) = readings.health.as_mut().zip(other.readings.health) {
        fill_unknowns!(*health, other: xids, pcie_corrected, pcie_fatal);
    }
    seen
}

/// What the monitors said of the machine itself. It is `None` if they know nothing of it.
pub(crate) fn node_in(replies: &[MonitorReply]) -> Option<Node> {
    // The CPU's monitor comes first, and tells only a part of what the bus's does.
    let observations = replies.iter().flat_map(|reply| &reply.observations);
    let node = observations.filter_map(|seen| seen.node.as_ref()).next_back()?;
    (*node != Node::default()).then(|| node.clone())
}

/// The whole cards that a monitor knows, and that are none of these devices.
pub(super) fn unlisted_cards(devices: &[DeviceInfo], replies: &[MonitorReply]) -> Vec<DeviceInfo> {
    let mut cards: Vec<DeviceInfo> = Vec::new();
    for seen in replies.iter().flat_map(|reply| &reply.observations) {
        let Some(address) = seen.pci.as_ref() else { continue };
        let is_this_card = |device: &DeviceInfo| {
            device.pci == seen.pci || (seen.uuid.is_some() && device.uuid == seen.uuid)
        };
        if is_slice(&seen.uuid) || devices.iter().chain(&cards).any(is_this_card) {
            continue;
        }
        let mut card = DeviceInfo {
            id: format!("pci:{address}"),
            kind: DeviceKind::Gpu,
            vendor: seen.vendor.clone(),
            name: seen.name.clone(),
            uuid: seen.uuid.clone(),
            pci: seen.pci.clone(),
            ..DeviceInfo::default()
        };
        card.add_readings(replies, None);
        cards.push(card);
    }
    cards
}

impl DeviceInfo {
    /// AMD gives a card's later partitions its address with a function that the bus lacks.
    fn partitioned_card(&self) -> Option<String> {
        let (slot, _) = self.pci.as_ref()?.rsplit_once('.')?;
        (self.vendor.as_deref() == Some("amd")).then(|| format!("{slot}.0"))
    }

    /// This device's readings among what the monitors said.
    pub(crate) fn readings_in(&self, replies: &[MonitorReply]) -> Option<Readings> {
        self.readings_of(observe(self, replies)?, || HostMemory::read().available_bytes).into()
    }

    fn readings_of(&self, seen: Observation, host_free: impl FnOnce() -> Option<u64>) -> Readings {
        let memory = (self.kind == DeviceKind::Gpu).then(|| memory_use(self, &seen, host_free));
        let mut readings = seen.readings;
        if let Some(memory) = memory {
            (readings.used_bytes, readings.available_bytes) =
                (memory.used_bytes, memory.available_bytes);
        }
        readings
    }

    /// Adds the readings, and the facts that only monitors know.
    pub(super) fn add_readings(&mut self, replies: &[MonitorReply], host_free: Option<u64>) {
        let seen = observe(self, replies);
        if self.kind != DeviceKind::Cpu {
            self.settle_memory(&seen.clone().unwrap_or_default(), host_free);
        }
        let Some(seen) = seen else { return };
        self.numa_node = seen.numa_node;
        self.driver_version = match (seen.driver_version.clone(), self.driver_version.take()) {
            (Some(release), Some(api)) if !api.contains(&release) => {
                Some(format!("{release} ({api})"))
            }
            (release, api) => api.or(release),
        };
        self.board = (seen.board != Board::default()).then(|| seen.board.clone());
        let readings = self.readings_of(seen, || host_free);
        self.peak.link_bytes_per_s = readings.narrowest_link().and_then(Link::bytes_per_s);
        self.readings = Some(readings);
    }
}

/// The open monitors of one device, in this process.
pub(crate) struct Live {
    device: DeviceInfo,
    monitors: Vec<Box<dyn FnMut(bool) -> MonitorReply + Send>>,
}

impl Live {
    pub fn of(device: &DeviceInfo) -> Self {
        let knows = |source: &&MonitorSource| {
            device.kind == if source.reads_cpu { DeviceKind::Cpu } else { DeviceKind::Gpu }
        };
        let monitors =
            MONITORS.iter().filter(knows).map(|source| Box::new(watch(source.name)) as _);
        Self { device: device.clone(), monitors: monitors.collect() }
    }

    fn replies(&mut self, with_health: bool) -> Vec<MonitorReply> {
        self.monitors.iter_mut().map(|read| read(with_health)).collect()
    }

    pub fn read(&mut self, with_health: bool) -> Option<Readings> {
        let replies = self.replies(with_health);
        self.device.readings_in(&replies)
    }
}

/// A report of one device, with its readings and its machine's as they are now.
pub(crate) fn read_now(device: &DeviceInfo) -> Report {
    let replies = Live::of(device).replies(true);
    let readings = device.readings_in(&replies);
    Report {
        monitors: replies.iter().map(|reply| reply.monitor.clone()).collect(),
        node: node_in(&replies),
        devices: vec![DeviceInfo { readings, topology: None, ..device.clone() }],
        chosen: vec![device.id.clone()],
        ..Report::new()
    }
}

impl Device {
    /// The device's live readings. Those that no monitor knows are `None`, as is a CPU's load,
    /// which takes two readings.
    pub fn readings(&self) -> Readings {
        let mut readings = Live::of(self.info()).read(true).unwrap_or_default();
        if readings.available_bytes.is_none() {
            readings.available_bytes = self.available_bytes().ok().flatten();
            let known = self.info().memory.total_bytes.zip(readings.available_bytes);
            readings.used_bytes = known.and_then(|(total, free)| total.checked_sub(free));
        }
        readings
    }
}
