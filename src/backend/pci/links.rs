//! The PCIe links from a card up to the CPU, and the card's slot.

use std::path::{Path, PathBuf};

use super::bus::BusCard;
use crate::device::{Link, PcieHop, Readings};
use crate::host::sysroot::{self, entries, number, read};

/// These vendors' ports are a hypervisor's, and tell nothing of the real slot: Red Hat, VMware and
/// Microsoft.
const EMULATED_VENDORS: [&str; 3] = ["0x1b36", "0x15ad", "0x1414"];

/// Returns the card's end of its link, and each port above that. AMD's and Intel's cards sit behind
/// a switch of their own, whose inner link says nothing of the slot, so it is left out.
pub(super) fn chain_of(card: &BusCard) -> Vec<PathBuf> {
    let Ok(real) = std::fs::canonicalize(&card.directory) else { return Vec::new() };
    let ports = real.ancestors().take_while(|port| port.join("vendor").exists());
    let mut chain: Vec<PathBuf> = ports.map(Path::to_owned).collect();
    if chain.len() >= 4 && is_own_switch(card, &chain[1], &chain[2]) {
        chain.drain(..2);
    }
    chain
}

fn is_own_switch(card: &BusCard, downstream: &Path, upstream: &Path) -> bool {
    let maker = read(upstream.join("vendor"));
    if read(downstream.join("vendor")) != maker {
        return false;
    }
    // AMD also uses its processors' vendor id, as its chipsets' switches do, which have more ports.
    let ports = entries(upstream).iter().filter(|port| port.join("vendor").exists()).count();
    maker == read(card.directory.join("vendor"))
        || (card.vendor == "amd" && maker.as_deref() == Some("0x1022") && ports == 1)
}

/// Reads a port's link. `which` is `current` or `max`.
fn link_of(port: &Path, which: &str) -> Option<Link> {
    let speed = read(port.join(format!("{which}_link_speed")))?;
    let rate: f64 = speed.split(' ').next()?.parse().ok()?;
    let generation = [2.5, 5.0, 8.0, 16.0, 32.0, 64.0, 128.0].iter().position(|r| *r == rate)?;
    Link::new(generation as u32 + 1, number(port.join(format!("{which}_link_width")))?)
}

fn is_emulated(port: &Path) -> bool {
    let vendor = read(port.join("vendor")).unwrap_or_default();
    // QEMU's older root port and switch pose as Intel's and Texas Instruments'.
    let posing = ["0x8086 0x3420", "0x104c 0x8232", "0x104c 0x8233"];
    let id = format!("{vendor} {}", read(port.join("device")).unwrap_or_default());
    EMULATED_VENDORS.contains(&&*vendor) || posing.contains(&&*id)
}

/// Returns the link between a function and the port above it, if both tell what they can do.
fn hop(lower: &Path, upper: &Path) -> Option<PcieHop> {
    if is_emulated(upper) {
        return None;
    }
    let max_link = link_of(lower, "max")?.shared_with(link_of(upper, "max")?);
    Some(PcieHop {
        address: lower.file_name()?.to_string_lossy().into_owned(),
        link: link_of(lower, "current"),
        max_link: Some(max_link),
    })
}

/// Returns the readings that are about links. They include the hops above the card's own only if
/// `with_path` is set.
pub(super) fn readings(card: &BusCard, with_path: bool) -> Readings {
    let chain = chain_of(card);
    let Some(end) = chain.first() else { return Readings::default() };
    let card_link = link_of(end, "max");
    let pairs = chain.chunks_exact(2).take(if with_path { chain.len() } else { 1 });
    let hops: Vec<PcieHop> = pairs.map_while(|pair| hop(&pair[0], &pair[1])).collect();
    Readings {
        link: link_of(end, "current"),
        max_link: hops.first().map_or(card_link, |hop| hop.max_link),
        card_link,
        pcie_hops: with_path.then_some(hops),
        ..Readings::default()
    }
}

/// Returns the firmware's name for the nearest slot that holds the card, or a switch above it.
pub(super) fn slot(card: &BusCard) -> Option<String> {
    let slots = entries(sysroot::path("sys/bus/pci/slots"));
    for function in chain_of(card) {
        let name = function.file_name()?.to_string_lossy().into_owned();
        let (address, _) = name.rsplit_once('.')?;
        let holder =
            slots.iter().find(|slot| read(slot.join("address")).as_deref() == Some(address));
        if let Some(holder) = holder {
            return Some(holder.file_name()?.to_string_lossy().into_owned());
        }
    }
    None
}
