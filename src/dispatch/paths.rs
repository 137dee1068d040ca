//! The way between each pair of GPUs, from what the monitors said of each.

use super::live::{MonitorReply, observe};
use crate::device::{
    DeviceInfo, DeviceKind, FabricLinks, PcieDistance, PeerPath, Topology, Wiring,
};

type Card<'a> = (&'a DeviceInfo, Wiring);

pub(super) fn add_topology(devices: &mut [DeviceInfo], replies: &[MonitorReply]) {
    let gpus = devices.iter().filter(|device| device.kind == DeviceKind::Gpu);
    let cards: Vec<Card<'_>> =
        gpus.map(|gpu| (gpu, observe(gpu, replies).unwrap_or_default().wiring)).collect();
    let topology = |card: &Card<'_>| Topology {
        cpus: card.1.cpus.clone(),
        peers: cards
            .iter()
            .filter(|other| other.0.id != card.0.id)
            .map(|other| path(card, other))
            .collect(),
        ports: card.1.ports.clone().unwrap_or_default(),
    };
    let all: Vec<Topology> = cards.iter().map(topology).collect();
    for (gpu, topology) in
        devices.iter_mut().filter(|device| device.kind == DeviceKind::Gpu).zip(all)
    {
        gpu.topology = Some(topology);
    }
}

fn path((from, own): &Card<'_>, (to, other): &Card<'_>) -> PeerPath {
    let mut path = PeerPath { device: to.id.clone(), ..PeerPath::default() };
    // Slices of one card, and cards inside the CPU, have no link between them.
    if from.pci == to.pci || from.shares_host_memory() || to.shares_host_memory() {
        return path;
    }
    let places = own.place.as_ref().zip(other.place.as_ref());
    path.pcie_path = places.map(|(own, other)| own.distance_to(other).name().to_owned());
    let direct = links_to(own, to.pci.as_deref()).filter(|_| to.pci.is_some());
    // Through a switch, the card with fewer links sets the rate.
    let switched = links_to(own, None).zip(links_to(other, None));
    let switched = switched.map(|(own, other)| if own.count <= other.count { own } else { other });
    let may_have_fabric =
        from.vendor == to.vendor && matches!(from.vendor.as_deref(), Some("nvidia" | "amd"));
    if let Some(links) = direct.or(switched) {
        path.link =
            Some(if links.is_nvlink { PeerPath::NVLINK } else { PeerPath::XGMI }.to_owned());
        (path.links, path.bytes_per_s) = (links.count, links.bytes_per_s);
    } else if !may_have_fabric || (own.fabric.is_some() && other.fabric.is_some()) {
        path.link = Some(PeerPath::PCIE.to_owned());
        let shares_a_switch = path.pcie_path.as_deref() == Some(PcieDistance::Switch.name());
        let [own, other] = [from, to].map(|card| {
            // Packets between two ports of one switch do not cross its link to the CPU.
            let own_link = card.readings.as_ref().and_then(|readings| readings.max_link);
            if shares_a_switch { own_link?.bytes_per_s() } else { card.peak.link_bytes_per_s }
        });
        path.bytes_per_s = own.zip(other).map(|(own, other)| own.min(other));
    }
    path
}

fn links_to<'a>(card: &'a Wiring, end: Option<&str>) -> Option<&'a FabricLinks> {
    card.fabric.as_ref()?.iter().find(|links| links.to.as_deref() == end)
}
