//! Live readings from sysfs: all that amdgpu, i915 and xe publish, any card's link and node, and
//! the machine around the cards.

use std::collections::BTreeMap;

use super::bus::{BusCard, cards};
use super::clients::Clients;
use super::node::read_node;
use super::sensors::{EnergyMeter, celsius, limited_temperatures, sensor, watts};
use super::throttling::ThrottleMeter;
use super::xid::KernelLog;
use super::{links, ports, ras, wiring, xgmi};
use crate::backend::facts::{plausible, text};
use crate::device::{Board, Health, Monitor, Observation, Pool, Readings, Wiring, Xid};
use crate::error::Result;
use crate::host::sysroot::{self, entries, field, number, read};

const LEFT_THE_BUS: &str = "it has left the PCI bus";

struct SysfsMonitor {
    cards: Vec<BusCard>,
    /// The meters of each card, in the order of `cards`.
    meters: Vec<(EnergyMeter, ThrottleMeter)>,
    clients: Option<Clients>,
    has_reported_wiring: bool,
}

pub(crate) fn open() -> Result<Box<dyn Monitor>> {
    let cards = cards();
    let meters = cards.iter().map(|_| Default::default()).collect();
    Ok(Box::new(SysfsMonitor { cards, meters, clients: None, has_reported_wiring: false }))
}

fn is_nvidia(card: &BusCard) -> bool {
    card.vendor == "nvidia"
}

impl Monitor for SysfsMonitor {
    fn read(&mut self, with_health: bool) -> Result<Vec<Observation>> {
        // NVML lists the processes of NVIDIA's cards.
        if with_health && !self.cards.iter().all(is_nvidia) {
            self.clients = Clients::find();
        }
        let mut observations = Vec::new();
        for (card, (energy, throttle)) in self.cards.iter().zip(&mut self.meters) {
            let mut readings = readings(card, with_health);
            readings.power_watts = readings.power_watts.or_else(|| energy.watts(card));
            if let Some(limits) = throttle.read(card) {
                readings.throttle_reasons = Some(limits.reasons());
                readings.hardware_slowdown = Some(limits.hardware);
            }
            if !is_nvidia(card) {
                readings.processes = self.clients.as_ref().map(|all| all.of_card(&card.address));
            }
            observations.push(Observation {
                pci: Some(card.address.clone()),
                vendor: Some(card.vendor.clone()),
                numa_node: number(card.directory.join("numa_node")),
                readings,
                mappable: mappable(card),
                ..Observation::default()
            });
        }
        if with_health {
            self.add_slow_readings(&mut observations);
        }
        Ok(observations)
    }
}

impl SysfsMonitor {
    /// Adds health and wiring to `observations`, which has one for each card. It then appends the
    /// observations of vanished cards and of the machine.
    fn add_slow_readings(&mut self, observations: &mut Vec<Observation>) {
        let has_nvidia =
            self.cards.iter().any(is_nvidia) || sysroot::path("sys/module/nvidia").exists();
        let log = if has_nvidia { KernelLog::read() } else { None };
        let ports = ports::read_all(&self.cards);
        for (card, seen) in self.cards.iter().zip(observations.iter_mut()) {
            let mut health = health(card, &mut seen.readings.failed);
            if is_nvidia(card) {
                health.xids = log.as_ref().map(|log| log.xids_of(&card.address));
            }
            seen.readings.health = (health != Health::default()).then_some(health);
            if !self.has_reported_wiring {
                seen.board = board(card);
                seen.wiring = Wiring {
                    fabric: xgmi::links(&card.address).map(|links| links.to_peers),
                    ..wiring::of_card(&card.directory, &ports)
                };
            }
        }
        self.has_reported_wiring = true;
        if let Some(log) = &log {
            observations.extend(self.vanished_cards(log));
        }
        let ports = ports.into_iter().map(|(_, port)| port).collect();
        let node = Some(read_node(&self.cards, ports, log.as_ref()));
        observations.push(Observation { node, ..Observation::default() });
    }

    /// Returns the cards whose hardware fault is in the log, and that the bus no longer has.
    fn vanished_cards(&self, log: &KernelLog) -> Vec<Observation> {
        let mut vanished = Vec::new();
        for address in log.cards() {
            let xids = log.xids_of(address);
            let has_failed = xids.iter().any(|xid| xid.cause == Xid::HARDWARE && !xid.recovered);
            if has_failed && self.cards.iter().all(|card| card.address != *address) {
                let readings = Readings {
                    health: Some(Health { xids: Some(xids), ..Health::default() }),
                    error: Some(LEFT_THE_BUS.to_owned()),
                    ..Readings::default()
                };
                vanished.push(Observation {
                    pci: Some(address.clone()),
                    vendor: Some("nvidia".to_owned()),
                    readings,
                    ..Observation::default()
                });
            }
        }
        vanished
    }
}

fn mappable(card: &BusCard) -> Option<Pool> {
    let total = number(card.directory.join("mem_info_gtt_total"))?;
    Some(Pool::with_used(total, number(card.directory.join("mem_info_gtt_used"))?))
}

/// Reads a card's identity and slot. Only amdgpu has the files for the identity.
fn board(card: &BusCard) -> Board {
    let [serial, part_number, vbios] = ["serial_number", "product_number", "vbios_version"]
        .map(|name| text(&read(card.directory.join(name))?));
    Board { serial, part_number, vbios, slot: links::slot(card), ..Board::default() }
}

fn health(card: &BusCard, failed: &mut BTreeMap<String, String>) -> Health {
    let pcie_corrected = read(card.directory.join("aer_dev_correctable"))
        .and_then(|counts| field(&counts, "TOTAL_ERR_COR"));
    let pcie_fatal = read(card.directory.join("aer_dev_fatal"))
        .and_then(|counts| field(&counts, "TOTAL_ERR_FATAL"));
    let sensors = limited_temperatures(card);
    // The limit must be that of the sensor which gives the temperature.
    let limit = if celsius(card, &["temp1_input"]).is_some() { "temp1_crit" } else { "temp2_crit" };
    let mut health = Health {
        pcie_corrected,
        pcie_fatal,
        sensors: (!sensors.is_empty()).then_some(sensors),
        // Both amdgpu and xe number the memory's sensor 3.
        memory_temperature_celsius: celsius(card, &["temp3_input"]),
        slowdown_temperature_celsius: celsius(card, &[limit]),
        ..ras::health(&card.directory.join("ras"), failed)
    };
    if card.vendor == "amd" {
        let links = xgmi::links(&card.address).filter(|links| links.is_complete);
        health.xgmi_peers = links.map(|links| links.to_peers.len() as u32);
        health.pcie_replays = number(card.directory.join("pcie_replay_count"));
        health.default_power_limit_watts = watts(card, &["power1_cap_default"]);
    }
    health
}

fn intel_hertz(card: &BusCard) -> Option<u64> {
    let nodes = entries(card.directory.join("drm"));
    let i915 = nodes.iter().find_map(|node| number::<u64>(node.join("gt_act_freq_mhz")));
    let megahertz = i915.or_else(|| number(card.directory.join("tile0/gt0/freq0/act_freq")))?;
    Some(plausible::<u64>(megahertz, 50_000)? * 1_000_000)
}

fn readings(card: &BusCard, with_path: bool) -> Readings {
    let directory = &card.directory;
    let used: Option<u64> = number(directory.join("mem_info_vram_used"));
    let total: Option<u64> = number(directory.join("mem_info_vram_total"));
    let percent: Option<u64> = number(directory.join("gpu_busy_percent"));
    let mut failed = BTreeMap::new();
    let errors = ras::memory_errors(&directory.join("ras"), &mut failed);
    Readings {
        used_bytes: used,
        available_bytes: total.and_then(|total| total.checked_sub(used?)),
        load: percent.filter(|percent| *percent <= 100).map(|percent| percent as f64 / 100.0),
        temperature_celsius: celsius(card, &["temp1_input", "temp2_input"]),
        power_watts: watts(card, &["power1_average", "power1_input"]),
        power_limit_watts: watts(card, &["power1_max", "power1_cap"]),
        clock_hz: sensor(card, &["freq1_input"], 50_000_000_000).or_else(|| intel_hertz(card)),
        memory_clock_hz: sensor(card, &["freq2_input"], 50_000_000_000),
        ecc_corrected: errors.corrected,
        ecc_uncorrected: errors.uncorrected,
        error: (!directory.exists()).then(|| LEFT_THE_BUS.to_owned()),
        failed,
        ..links::readings(card, with_path)
    }
}
