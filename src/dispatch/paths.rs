//! Works out the link between each pair of GPUs from what the monitors report of each one.

use super::live::{MonitorReply, observe};
use crate::device::{
    DeviceInfo, DeviceKind, FabricLinks, PcieDistance, PeerPath, Topology, Wiring,
};

/// A GPU together with what the monitors know of its links.
struct WiredGpu<'a> {
    info: &'a DeviceInfo,
    wiring: Wiring,
}

/// Sets the `topology` of every GPU among the devices.
pub(super) fn add_topology(devices: &mut [DeviceInfo], replies: &[MonitorReply]) {
    let mut gpus = Vec::new();
    for info in devices.iter().filter(|device| device.kind == DeviceKind::Gpu) {
        let wiring = observe(info, replies).unwrap_or_default().wiring;
        gpus.push(WiredGpu { info, wiring });
    }
    let topologies: Vec<Topology> = gpus.iter().map(|gpu| topology_of(gpu, &gpus)).collect();

    let gpus = devices.iter_mut().filter(|device| device.kind == DeviceKind::Gpu);
    for (gpu, topology) in gpus.zip(topologies) {
        gpu.topology = Some(topology);
    }
}

fn topology_of(gpu: &WiredGpu<'_>, all: &[WiredGpu<'_>]) -> Topology {
    let peers = all.iter().filter(|other| other.info.id != gpu.info.id);
    Topology {
        cpus: gpu.wiring.cpus.clone(),
        peers: peers.map(|peer| path_between(gpu, peer)).collect(),
        ports: gpu.wiring.ports.clone().unwrap_or_default(),
    }
}

fn path_between(from: &WiredGpu<'_>, to: &WiredGpu<'_>) -> PeerPath {
    let mut path = PeerPath { device: to.info.id.clone(), ..PeerPath::default() };
    // Slices of one card, and cards inside the CPU, have no link between them.
    if from.info.pci == to.info.pci
        || from.info.shares_host_memory()
        || to.info.shares_host_memory()
    {
        return path;
    }
    if let Some(from_place) = &from.wiring.place
        && let Some(to_place) = &to.wiring.place
    {
        path.pcie_path = Some(from_place.distance_to(to_place).name().to_owned());
    }

    let may_have_fabric = from.info.vendor == to.info.vendor
        && matches!(from.info.vendor.as_deref(), Some("nvidia" | "amd"));
    let is_fabric_known = from.wiring.fabric.is_some() && to.wiring.fabric.is_some();
    if let Some(links) = fabric_between(from, to) {
        let kind = if links.is_nvlink { PeerPath::NVLINK } else { PeerPath::XGMI };
        path.link = Some(kind.to_owned());
        path.links = links.count;
        path.bytes_per_s = links.bytes_per_s;
    } else if !may_have_fabric || is_fabric_known {
        path.link = Some(PeerPath::PCIE.to_owned());
        let shares_a_switch = path.pcie_path.as_deref() == Some(PcieDistance::Switch.name());
        if let Some(from_rate) = pcie_rate(from.info, shares_a_switch)
            && let Some(to_rate) = pcie_rate(to.info, shares_a_switch)
        {
            path.bytes_per_s = Some(from_rate.min(to_rate));
        }
    }
    path
}

/// Returns the NVLink or xGMI links that join two GPUs, directly or else through a switch.
fn fabric_between<'a>(from: &'a WiredGpu<'_>, to: &'a WiredGpu<'_>) -> Option<&'a FabricLinks> {
    if let Some(address) = &to.info.pci
        && let Some(direct) = links_to(&from.wiring, Some(address))
    {
        return Some(direct);
    }
    // Through a switch, the card with fewer links sets the rate.
    let from_links = links_to(&from.wiring, None)?;
    let to_links = links_to(&to.wiring, None)?;
    if from_links.count <= to_links.count { Some(from_links) } else { Some(to_links) }
}

/// Returns a card's links to the PCI address `end`, or to a switch if `end` is `None`.
fn links_to<'a>(card: &'a Wiring, end: Option<&str>) -> Option<&'a FabricLinks> {
    card.fabric.as_ref()?.iter().find(|links| links.to.as_deref() == end)
}

/// Returns the peak rate of one card's side of the PCIe path to a peer.
fn pcie_rate(card: &DeviceInfo, shares_a_switch: bool) -> Option<f64> {
    if shares_a_switch {
        // Packets between two ports of one switch do not cross its link to the CPU.
        card.readings.as_ref()?.max_link?.bytes_per_s()
    } else {
        card.peak.link_bytes_per_s
    }
}
