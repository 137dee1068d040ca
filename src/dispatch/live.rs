//! Live readings, and which device they belong to.

use serde::{Deserialize, Serialize};

use super::backends::report_of;
use super::identity::{fill_unknowns, is_slice};
use super::pools::memory_use;
use crate::backend::{MONITORS, MonitorSource};
use crate::device::{
    Api, Board, DeviceInfo, DeviceKind, Link, Monitor, Name, Node, Observation, Readings,
};
use crate::error::{Error, Result, contain};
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
    /// Returns the reply for a monitor whose worker gave no answer.
    pub fn failed(name: &str, reason: String) -> Self {
        Self {
            monitor: BackendReport::new(name, BackendStatus::Failed, Some(reason)),
            observations: Vec::new(),
        }
    }

    /// Returns the reply for these observations. If a card failed before it could be identified,
    /// that counts as a failure of the monitor.
    fn of_cards(name: &str, observations: Vec<Observation>) -> Self {
        let mut unnamed =
            observations.iter().filter(|seen| seen.uuid.is_none() && seen.pci.is_none());
        let reason = unnamed.find_map(|seen| why_unidentified(&seen.readings));
        let status = if reason.is_some() { BackendStatus::Failed } else { BackendStatus::Ok };
        let version = observations.iter().find_map(|seen| seen.driver_version.clone());
        Self {
            monitor: BackendReport { version, ..BackendReport::new(name, status, reason) },
            observations,
        }
    }

    /// Monitors number cards in their own way, so only the UUID and the address join them.
    fn observation_of(&self, device: &DeviceInfo) -> Option<&Observation> {
        match device.kind {
            DeviceKind::Cpu => self.observations.iter().find(|seen| seen.is_cpu),
            DeviceKind::Gpu => self.observation_of_gpu(device),
            _ => None,
        }
    }

    /// Finds a GPU by its UUID and its address, since each monitor numbers cards in its own way.
    fn observation_of_gpu(&self, gpu: &DeviceInfo) -> Option<&Observation> {
        let all = self.observations.iter();
        let by_uuid: Vec<_> =
            all.filter(|seen| seen.uuid.is_some() && seen.uuid == gpu.uuid).collect();
        match by_uuid[..] {
            [] => self.observation_by_address(gpu),
            [only] => Some(only),
            _ => by_uuid.into_iter().find(|seen| is_at_address_of(seen, gpu)),
        }
    }

    fn observation_by_address(&self, gpu: &DeviceInfo) -> Option<&Observation> {
        for seen in &self.observations {
            // MIG slices share their card's address, so it cannot tell them apart.
            let is_whole_card =
                seen.uuid.is_none() || !(is_slice(&seen.uuid) || is_slice(&gpu.uuid));
            if is_whole_card && is_at_address_of(seen, gpu) {
                return Some(seen);
            }
        }
        let card = gpu.partitioned_card()?;
        self.observations.iter().find(|seen| seen.pci.as_ref() == Some(&card))
    }
}

fn is_at_address_of(seen: &Observation, device: &DeviceInfo) -> bool {
    seen.pci.is_some() && seen.pci == device.pci
}

fn is_same_card(seen: &Observation, device: &DeviceInfo) -> bool {
    device.pci == seen.pci || (seen.uuid.is_some() && device.uuid == seen.uuid)
}

/// Returns the error that kept a monitor from identifying a card, if there was one.
fn why_unidentified(readings: &Readings) -> Option<String> {
    if let Some(error) = &readings.error {
        return Some(error.clone());
    }
    let error = readings.failed.values().next()?;
    Some(format!("it cannot tell which card it reads: {error}"))
}

/// Returns the monitors that could know the named devices.
pub(crate) fn sources(names: &[Name]) -> Vec<&'static MonitorSource> {
    MONITORS.iter().filter(|source| names.iter().any(|name| could_know(source, name))).collect()
}

fn could_know(source: &MonitorSource, name: &Name) -> bool {
    let Name::Route(route) = name else { return true };
    let has_monitors = ![Api::DISK, Api::NET].contains(&route.api);
    has_monitors && source.reads_cpu == (route.api == Api::CPU)
}

/// Opens a monitor in this process, and returns a function that reads it. The function's argument
/// says whether to read health too.
pub(crate) fn watch(name: &str) -> impl FnMut(bool) -> MonitorReply + Send + use<> {
    let source = MONITORS.iter().find(|source| source.name == name);
    let mut monitor: Result<Box<dyn Monitor>> = match source {
        Some(source) => contain(source.open),
        None => Err(Error::unavailable("this build has no such monitor")),
    };
    let name = name.to_owned();
    move |with_health| {
        let outcome = match &mut monitor {
            Ok(monitor) => contain(|| monitor.read(with_health)),
            Err(error) => Err(error.clone()),
        };
        match outcome {
            Ok(observations) => MonitorReply::of_cards(&name, observations),
            Err(error) => {
                MonitorReply { monitor: report_of(&name, &error), observations: Vec::new() }
            }
        }
    }
}

/// Returns what all monitors together report of a device.
pub(super) fn observe(device: &DeviceInfo, replies: &[MonitorReply]) -> Option<Observation> {
    let observations = replies.iter().filter_map(|reply| reply.observation_of(device));
    let mut seen = observations.cloned().reduce(join)?;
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

/// Merges two monitors' observations of one device. The first monitor's values win, except for a
/// link's limits, which the bus knows best.
fn join(mut seen: Observation, other: Observation) -> Observation {
    fill_unknowns!(seen, other: driver_version, numa_node, mappable, vendor, name);
    fill_unknowns!(seen.wiring, other.wiring: place, cpus, ports, fabric);
    fill_unknowns!(seen.board, other.board: serial, part_number, vbios, slot);
    fill_unknowns!(seen.readings, other.readings: used_bytes, available_bytes, load,
        temperature_celsius, power_watts, power_limit_watts, clock_hz, memory_clock_hz,
        throttle_reasons, link, max_link, ecc_corrected, ecc_uncorrected, processes,
        hardware_slowdown, health, error, pcie_hops);
    let readings = &mut seen.readings;
    if let Some(link) = readings.max_link
        && let Some(on_bus) = other.readings.max_link
    {
        readings.max_link = Some(link.shared_with(on_bus));
    }
    readings.card_link = other.readings.card_link.or(readings.card_link);
    readings.failed.extend(other.readings.failed);
    if let Some(health) = &mut readings.health
        && let Some(other) = other.readings.health
    {
        fill_unknowns!(*health, other: xids, pcie_corrected, pcie_fatal);
    }
    seen
}

/// Returns what the monitors reported of the machine itself, or `None` if they know nothing of it.
pub(crate) fn node_in(replies: &[MonitorReply]) -> Option<Node> {
    // The CPU's monitor comes first, and tells only a part of what the bus's does.
    let observations = replies.iter().flat_map(|reply| &reply.observations);
    let node = observations.filter_map(|seen| seen.node.as_ref()).next_back()?;
    if *node == Node::default() { None } else { Some(node.clone()) }
}

/// Returns the whole cards that a monitor knows, but that are not among `devices`.
pub(super) fn unlisted_cards(devices: &[DeviceInfo], replies: &[MonitorReply]) -> Vec<DeviceInfo> {
    let mut cards: Vec<DeviceInfo> = Vec::new();
    for seen in replies.iter().flat_map(|reply| &reply.observations) {
        let Some(address) = seen.pci.as_ref() else { continue };
        let is_listed = devices.iter().chain(&cards).any(|device| is_same_card(seen, device));
        if is_slice(&seen.uuid) || is_listed {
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
    /// Returns the address of the card that this device may be a partition of. AMD gives a card's
    /// later partitions the card's address, with a function number that the bus lacks.
    fn partitioned_card(&self) -> Option<String> {
        let (slot, _) = self.pci.as_ref()?.rsplit_once('.')?;
        if self.vendor.as_deref() == Some("amd") { Some(format!("{slot}.0")) } else { None }
    }

    /// Returns this device's readings from the monitors' replies.
    pub(crate) fn readings_in(&self, replies: &[MonitorReply]) -> Option<Readings> {
        let seen = observe(self, replies)?;
        Some(self.readings_of(seen, || HostMemory::read().available_bytes))
    }

    fn readings_of(
        &self,
        mut seen: Observation,
        host_free: impl FnOnce() -> Option<u64>,
    ) -> Readings {
        if self.kind == DeviceKind::Gpu {
            let memory = memory_use(self, &seen, host_free);
            seen.readings.used_bytes = memory.used_bytes;
            seen.readings.available_bytes = memory.available_bytes;
        }
        seen.readings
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
        self.board = if seen.board == Board::default() { None } else { Some(seen.board.clone()) };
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
        let mut monitors: Vec<Box<dyn FnMut(bool) -> MonitorReply + Send>> = Vec::new();
        for source in MONITORS.iter() {
            let kind = if source.reads_cpu { DeviceKind::Cpu } else { DeviceKind::Gpu };
            if device.kind == kind {
                monitors.push(Box::new(watch(source.name)));
            }
        }
        Self { device: device.clone(), monitors }
    }

    fn replies(&mut self, with_health: bool) -> Vec<MonitorReply> {
        self.monitors.iter_mut().map(|read| read(with_health)).collect()
    }

    pub fn read(&mut self, with_health: bool) -> Option<Readings> {
        let replies = self.replies(with_health);
        self.device.readings_in(&replies)
    }
}

/// Returns a report of one device, with the current readings of the device and of its machine.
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
    /// Returns the device's live readings. A reading that no monitor knows is `None`. So is a CPU's
    /// load, because it takes two readings.
    pub fn readings(&self) -> Readings {
        let mut readings = Live::of(self.info()).read(true).unwrap_or_default();
        if readings.available_bytes.is_none() {
            readings.available_bytes = self.available_bytes().ok().flatten();
            readings.used_bytes = match (self.info().memory.total_bytes, readings.available_bytes) {
                (Some(total), Some(free)) => total.checked_sub(free),
                _ => None,
            };
        }
        readings
    }
}
