//! A card's place on the bus, and the network ports near it.

use std::path::Path;

use crate::device::{NetworkPort, PciPlace, RdmaPort, Wiring};
use crate::host::sysroot::{number, read};

pub(super) fn place(function: &Path) -> Option<PciPlace> {
    let real = function.canonicalize().ok()?;
    let names = real.iter().map(|name| name.to_string_lossy().into_owned());
    let is_host_bridge = |name: &String| name.starts_with("pci") && name.contains(':');
    let chain: Vec<String> = names.skip_while(|name| !is_host_bridge(name)).collect();
    (!chain.is_empty()).then(|| PciPlace { chain, numa_node: number(real.join("numa_node")) })
}

pub(super) fn of_card(card: &Path, ports: &[(PciPlace, RdmaPort)]) -> Wiring {
    let place = place(card);
    let nearest = place.as_ref().map(|own| {
        let least = ports.iter().map(|(other, _)| own.distance_to(other)).min();
        let nearest = ports.iter().filter(|(other, _)| Some(own.distance_to(other)) == least);
        let nearest = nearest.map(|(_, port)| NetworkPort {
            name: port.name.clone(),
            kind: port.kind.clone(),
            state: port.state.clone(),
            bytes_per_s: port.bytes_per_s,
            pcie_path: least.map(|distance| distance.name().to_owned()),
        });
        nearest.collect()
    });
    let cpus = read(card.join("local_cpulist")).filter(|list| !list.is_empty());
    Wiring { place, cpus, ports: nearest, fabric: None }
}
