//! The links between GPUs, and what lies near each.

use super::doctor;
use super::list;
use crate::device::{DeviceInfo, NetworkPort, PeerPath, Topology};
use crate::render::formats::page::{Column, Page, Table};
use crate::render::wording::words::or_unknown;
use crate::report::Report;
use crate::statistics::grouped;
use crate::units::{figure, format_decimal};

/// A path's short name in the matrix, and what that means.
fn describe(path: &PeerPath) -> (String, String) {
    let rate = path.bytes_per_s.map(|rate| format!(", {} each way", format_decimal(rate, "B/s")));
    let (short, what) = match (path.link.as_deref(), path.links) {
        (Some(PeerPath::NVLINK), Some(links)) => (format!("NV{links}"), format!("NVLink x{links}")),
        (Some(PeerPath::XGMI), Some(links)) => (format!("XG{links}"), format!("xGMI x{links}")),
        (Some(PeerPath::XGMI), None) => {
            ("XG".to_owned(), "xGMI, through another card or at an unknown width".to_owned())
        }
        (link, _) => {
            let (short, what) = match path.pcie_path.as_deref() {
                Some("switch") => ("PIX", "PCIe, through one switch"),
                Some("switches") => ("PXB", "PCIe, through several switches"),
                Some("host-bridge") => ("PHB", "PCIe, through a host bridge"),
                Some("numa-node") => ("NODE", "PCIe, between the host bridges of one NUMA node"),
                Some("numa-nodes") => ("SYS", "PCIe, and the link between NUMA nodes"),
                Some(_) => ("HOST", "PCIe, through the CPU"),
                None if link.is_some() => ("PCIe", "PCIe, by an unknown path"),
                None => return ("?".to_owned(), "unknown".to_owned()),
            };
            match link {
                Some(_) => (short.to_owned(), what.to_owned()),
                None => (
                    format!("{short}?"),
                    format!("{what}; whether there is a faster link is unknown"),
                ),
            }
        }
    };
    (short, what + &rate.unwrap_or_default())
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
    let others = grouped(cards.iter().flat_map(|(_, own)| &own.peers), |path| &path.device);
    let ids = report.devices.iter().map(|device| &device.id);
    let columns: Vec<&String> =
        ids.filter(|id| others.iter().any(|(other, _)| other == id)).collect();
    for columns in columns.chunks(8) {
        let mut table = Table::new([Column::Name("")]);
        for id in columns {
            table.add_column(Column::Figure, (*id).clone());
        }
        for (card, _) in &cards {
            let cell =
                |id: &&String| card.path_to(id).map_or("-".to_owned(), |path| describe(path).0);
            table
                .rows
                .push([card.id.clone()].into_iter().chain(columns.iter().map(cell)).collect());
        }
        page.table(table);
    }
    for ((short, what), _) in
        grouped(cards.iter().flat_map(|(_, own)| &own.peers), |path| describe(path))
    {
        page.labelled(format!("{short:<6}"), what);
    }
    let mut table = Table::new([
        Column::Name("Device"),
        Column::Name("PCI address"),
        Column::Figure("NUMA node"),
        Column::Text("CPUs"),
        Column::Text("Nearest ports"),
    ]);
    for (card, own) in &cards {
        let ports: Vec<String> = own.ports.iter().map(port).collect();
        let node = card.numa_node.map(|node| node.to_string());
        table.rows.push(vec![
            card.id.clone(),
            or_unknown(card.pci.clone()),
            or_unknown(node),
            or_unknown(own.cpus.clone()),
            ports.join(", "),
        ]);
    }
    page.table(table.without_empty_columns());
    doctor::findings(&mut page, report);
    page.append(list::failures(report));
    page
}
