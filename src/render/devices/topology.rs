//! The page that shows the links between GPUs, and the CPUs and ports near each GPU.

use super::doctor;
use super::list;
use crate::device::{DeviceInfo, NetworkPort, PeerPath, Topology};
use crate::render::formats::page::{Column, Page, Table};
use crate::render::wording::words::or_unknown;
use crate::report::Report;
use crate::statistics::grouped;
use crate::units::{figure, format_decimal};

/// The maximum number of peers in one table of the matrix.
const MAX_COLUMNS: usize = 8;

/// Returns a path's short name in the matrix, and the meaning of that name.
fn describe(path: &PeerPath) -> (String, String) {
    let (short, mut meaning) = match (path.link.as_deref(), path.links) {
        (Some(PeerPath::NVLINK), Some(links)) => (format!("NV{links}"), format!("NVLink x{links}")),
        (Some(PeerPath::XGMI), Some(links)) => (format!("XG{links}"), format!("xGMI x{links}")),
        (Some(PeerPath::XGMI), None) => {
            ("XG".to_owned(), "xGMI, through another card or at an unknown width".to_owned())
        }
        (None, _) if path.pcie_path.is_none() => return ("?".to_owned(), "unknown".to_owned()),
        (None, _) => {
            let (short, meaning) = describe_pcie(path);
            (format!("{short}?"), format!("{meaning}; whether there is a faster link is unknown"))
        }
        (Some(_), _) => {
            let (short, meaning) = describe_pcie(path);
            (short.to_owned(), meaning.to_owned())
        }
    };
    if let Some(rate) = path.bytes_per_s {
        meaning += &format!(", {} each way", format_decimal(rate, "B/s"));
    }
    (short, meaning)
}

/// Returns the short name of a path's way through PCIe, and the meaning of that name.
fn describe_pcie(path: &PeerPath) -> (&'static str, &'static str) {
    match path.pcie_path.as_deref() {
        Some("switch") => ("PIX", "PCIe, through one switch"),
        Some("switches") => ("PXB", "PCIe, through several switches"),
        Some("host-bridge") => ("PHB", "PCIe, through a host bridge"),
        Some("numa-node") => ("NODE", "PCIe, between the host bridges of one NUMA node"),
        Some("numa-nodes") => ("SYS", "PCIe, and the link between NUMA nodes"),
        Some(_) => ("HOST", "PCIe, through the CPU"),
        None => ("PCIe", "PCIe, by an unknown path"),
    }
}

fn port(port: &NetworkPort) -> String {
    let rate = port.bytes_per_s.map(|bytes| format!("{} Gb/s", figure(bytes * 8.0 / 1e9)));
    let details: Vec<String> =
        [port.kind.clone(), port.state.clone(), rate].into_iter().flatten().collect();
    format!("{} ({})", port.name, details.join(", "))
}

pub(crate) fn topology(report: &Report) -> Page {
    let mut page = Page::default();
    let chosen = report.devices.iter().filter(|device| report.chosen.contains(&device.id));
    let cards: Vec<(&DeviceInfo, &Topology)> =
        chosen.filter_map(|device| Some((device, device.topology.as_ref()?))).collect();
    let paths: Vec<&PeerPath> = cards.iter().flat_map(|(_, topology)| &topology.peers).collect();
    let ids = report.devices.iter().map(|device| &device.id);
    let peer_ids: Vec<&String> =
        ids.filter(|id| paths.iter().any(|path| path.device == **id)).collect();
    for columns in peer_ids.chunks(MAX_COLUMNS) {
        page.table(matrix(&cards, columns));
    }
    for ((short, meaning), _) in grouped(paths, |path| describe(path)) {
        page.labelled(format!("{short:<6}"), meaning);
    }
    page.table(surroundings(&cards));
    doctor::findings(&mut page, report);
    page.append(list::failures(report));
    page
}

/// Returns a table of the paths from each card to each of these peers.
fn matrix(cards: &[(&DeviceInfo, &Topology)], peer_ids: &[&String]) -> Table {
    let mut table = Table::new([Column::Name("")]);
    for id in peer_ids {
        table.add_column(Column::Figure, (*id).clone());
    }
    for (card, _) in cards {
        let mut row = vec![card.id.clone()];
        for id in peer_ids {
            match card.path_to(id) {
                Some(path) => row.push(describe(path).0),
                None => row.push("-".to_owned()),
            }
        }
        table.rows.push(row);
    }
    table
}

/// Returns a table of each card's address, and of the CPUs and network ports near it.
fn surroundings(cards: &[(&DeviceInfo, &Topology)]) -> Table {
    let mut table = Table::new([
        Column::Name("Device"),
        Column::Name("PCI address"),
        Column::Figure("NUMA node"),
        Column::Text("CPUs"),
        Column::Text("Nearest ports"),
    ]);
    for (card, topology) in cards {
        let ports: Vec<String> = topology.ports.iter().map(port).collect();
        let node = card.numa_node.map(|node| node.to_string());
        table.rows.push(vec![
            card.id.clone(),
            or_unknown(card.pci.clone()),
            or_unknown(node),
            or_unknown(topology.cpus.clone()),
            ports.join(", "),
        ]);
    }
    table.without_empty_columns()
}
