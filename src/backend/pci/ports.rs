//! The InfiniBand and RoCE ports, from the kernel's RDMA class.

use std::path::Path;

use super::bus::BusCard;
use super::wiring::place;
use crate::device::{PciPlace, PcieDistance, RdmaPort, normalise_pci};
use crate::host::sysroot::{self, entries, number, read};

/// Reads every port that has a place on the bus. Ports that are emulated in software have none.
pub(super) fn read_all(cards: &[BusCard]) -> Vec<(PciPlace, RdmaPort)> {
    let mut ports = Vec::new();
    for adapter in entries(sysroot::path("sys/class/infiniband")) {
        let Some(adapter_place) = place(&adapter.join("device")) else { continue };
        let is_virtual_function = adapter.join("device/physfn").exists();
        for directory in entries(adapter.join("ports")) {
            let mut port = read_port(&adapter, &directory);
            // A host keeps many virtual functions that nobody has been given.
            if is_virtual_function && !port.is_active() {
                continue;
            }
            port.pci = adapter_place.chain.last().and_then(|address| normalise_pci(address));
            for card in cards {
                let distance = place(&card.directory).map(|card| card.distance_to(&adapter_place));
                if distance.is_some_and(|distance| distance <= PcieDistance::Switches) {
                    port.gpus.push(card.address.clone());
                }
            }
            ports.push((adapter_place.clone(), port));
        }
    }
    ports
}

fn read_port(adapter: &Path, port: &Path) -> RdmaPort {
    let adapter_name = adapter.file_name().unwrap_or_default().display();
    let port_number = port.file_name().unwrap_or_default().display();
    let state = state_in(&port.join("state"));
    // The file reads "400 Gb/sec (4X NDR)". A port that is down tells a rate that it does not have.
    let rate = read(port.join("rate")).and_then(|text| text.split(' ').next()?.parse::<f64>().ok());
    let is_down = state.as_deref() == Some("down");
    let gigabits = if is_down { None } else { rate.filter(|rate| rate.is_finite()) };
    let kind = match read(port.join("link_layer")).as_deref() {
        Some("InfiniBand") => Some("infiniband".to_owned()),
        Some("Ethernet") => Some("roce".to_owned()),
        _ => None,
    };
    let counters = port.join("counters");
    let integrity_errors = ["local_link_integrity_errors", "excessive_buffer_overrun_errors"]
        .into_iter()
        .filter_map(|name| number::<u64>(counters.join(name)));
    RdmaPort {
        name: format!("{adapter_name}:{port_number}"),
        kind,
        state,
        physical_state: state_in(&port.join("phys_state")),
        bytes_per_s: gigabits.map(|rate| rate * 1e9 / 8.0),
        model: read(adapter.join("board_id")),
        firmware: read(adapter.join("fw_ver")),
        link_downed: number(counters.join("link_downed")),
        symbol_errors: number(counters.join("symbol_error")),
        integrity_errors: integrity_errors.reduce(u64::saturating_add),
        ..RdmaPort::default()
    }
}

/// Reads the state's name from a file whose text is such as "4: ACTIVE".
fn state_in(file: &Path) -> Option<String> {
    Some(read(file)?.split_once(": ")?.1.to_lowercase())
}
