//! A card's place on the bus, and the network ports near it.

use std::path::Path;

use crate::device::{NetworkPort, PciPlace, RdmaPort, Wiring};
use crate::host::sysroot::{number, read};

pub(super) fn place(function: &Path) -> Option<PciPlace> {
    let real = function.canonicalize().ok()?;
    let names = real.iter().map(|name| name.to_string_lossy().into_owned());
    let chain: Vec<String> = names.skip_while(|name| !is_host_bridge(name)).collect();
    if chain.is_empty() {
        return None;
    }
    Some(PciPlace { chain, numa_node: number(real.join("numa_node")) })
}

fn is_host_bridge(name: &str) -> bool {
    name.starts_with("pci") && name.contains(':')
}

/// Returns the ports that have the shortest path to a card.
fn nearest_ports(card: &PciPlace, ports: &[(PciPlace, RdmaPort)]) -> Vec<NetworkPort> {
    let Some(min_distance) = ports.iter().map(|(place, _)| card.distance_to(place)).min() else {
        return Vec::new();
    };
    let mut nearest = Vec::new();
    for (place, port) in ports {
        if card.distance_to(place) == min_distance {
            nearest.push(NetworkPort {
                name: port.name.clone(),
                kind: port.kind.clone(),
                state: port.state.clone(),
                bytes_per_s: port.bytes_per_s,
                pcie_path: Some(min_distance.name().to_owned()),
            });
        }
    }
    nearest
}

pub(super) fn of_card(card: &Path, ports: &[(PciPlace, RdmaPort)]) -> Wiring {
    let place = place(card);
    let nearest = place.as_ref().map(|place| nearest_ports(place, ports));
    let cpus = read(card.join("local_cpulist")).filter(|list| !list.is_empty());
    Wiring { place, cpus, ports: nearest, fabric: None }
}
