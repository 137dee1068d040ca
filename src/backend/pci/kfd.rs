//! The nodes of the topology that amdkfd publishes.

use std::path::{Path, PathBuf};

use crate::backend::facts::pci_address;
use crate::host::sysroot::{self, entries, field, read};

pub(super) fn nodes() -> PathBuf {
    sysroot::path("sys/class/kfd/kfd/topology/nodes")
}

/// Returns the PCI address that the text of a node's `properties` gives.
pub(super) fn address(properties: &str) -> Option<String> {
    let domain = field(properties, "domain").unwrap_or(0) as u32;
    let location = field(properties, "location_id")? as u32;
    let bus = location >> 8;
    let slot = (location >> 3) & 31;
    let function = location & 7;
    pci_address(domain, bus, slot, function)
}

pub(crate) fn node_of(card: &str) -> Option<PathBuf> {
    entries(nodes()).into_iter().find(|node| address_of_node(node).as_deref() == Some(card))
}

fn address_of_node(node: &Path) -> Option<String> {
    address(&read(node.join("properties"))?)
}
