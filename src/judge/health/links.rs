//! Finds the signs in a card's links: PCIe on the way to the CPU, and NVLink or xGMI to the other
//! cards.

use crate::device::{Board, DeviceInfo, Health, Readings};
use crate::judge::evidence::{CardEvidence, HostEvidence, Sighting};
use crate::judge::verdict::Sign;
use crate::report::Report;

pub(crate) const RESEAT: &str =
    "reseat the card and its riser, and check that the slot has all its lanes";
const FABRIC_MANAGER: &str =
    "check that nvidia-fabricmanager runs, read its log, and reset the cards";
const BRIDGE: &str =
    "reseat the bridge or reset the card; on an NVSwitch machine, see nvidia-fabricmanager's log";

/// What is known of the slot behind a link that is narrower than the card.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SlotWiring {
    /// Nothing suggests that the slot is narrower than the card's best link.
    AsReported,
    /// A virtual machine hides the slot, so a narrow link may be a design or a fault.
    Hidden,
    /// The slot is not shown, and the card is a model that clouds wire with eight lanes.
    EightLanes,
}

pub(crate) fn slot_of(device: &DeviceInfo, report: &Report) -> SlotWiring {
    let Some(readings) = &device.readings else { return SlotWiring::AsReported };
    if readings.pcie_hops.as_ref().is_some_and(|hops| !hops.is_empty()) {
        return SlotWiring::AsReported;
    }
    let is_small_card = ["L4", "T4", "T4G", "A10G"].iter().any(|model| device.is_model(model));
    let mode = device.board.as_ref().and_then(|board| board.virtualization.as_deref());
    let is_virtual = report.node.as_ref().is_some_and(|node| node.is_virtual == Some(true));
    if is_small_card && readings.link.is_some_and(|link| link.width == 8) {
        SlotWiring::EightLanes
    } else if [Some(Board::PASSTHROUGH), Some(Board::VGPU)].contains(&mode)
        || (is_virtual && readings.pcie_hops.is_some())
    {
        SlotWiring::Hidden
    } else {
        SlotWiring::AsReported
    }
}

pub(super) fn signs(
    seen: Sighting<'_>,
    card: &CardEvidence<'_>,
    host: &HostEvidence<'_>,
) -> Vec<Sign> {
    let mut signs = Vec::new();
    let Some(idle) = &seen.device.readings else { return signs };
    signs.extend(pcie_at_rest(&seen.device.id, idle));
    for readings in seen.device.all_readings() {
        signs.extend(degraded_hops(readings));
        signs.extend(readings.health.as_ref().and_then(fabric));
    }
    if let Some(health) = &idle.health {
        signs.extend(nvlinks(seen, health, card, host));
        signs.extend(xgmi(health, card, host));
    }
    signs
}

fn pcie_at_rest(id: &str, idle: &Readings) -> Vec<Sign> {
    let mut signs = Vec::new();
    // An idle link drops its speed, and on some laptops its width too, so this is only a note.
    if let Some(link) = idle.link
        && let Some(best) = idle.max_link
        && link.width < best.width
    {
        let message = format!(
            "the link is x{} of x{}; 'devtool bench {id}' checks it under load",
            link.width, best.width
        );
        signs.push(Sign::note("narrow-link", message));
    }
    if let Some(card_link) = idle.card_link.or(idle.max_link)
        && let Some(path) = idle.narrowest_link()
        && path.bytes_per_s() < card_link.bytes_per_s()
    {
        let message = format!("the card can do {card_link}, and its way to the CPU only {path}");
        signs.push(Sign::note("slow-slot", message));
    }
    signs
}

/// Checks the links between the card's own link and the CPU. They stay wide while the card is idle.
fn degraded_hops(readings: &Readings) -> Vec<Sign> {
    let mut signs = Vec::new();
    for hop in readings.pcie_hops.iter().flatten().skip(1) {
        let Some(link) = hop.link else { continue };
        let Some(best) = hop.max_link else { continue };
        let message = format!(
            "the link above the switch at {} runs at {link}, and both its ends can do {best}",
            hop.address
        );
        if link.width < best.width {
            let remedy = "reseat the switch's board and its cables";
            signs.push(Sign::fault("narrow-uplink", message, remedy));
        } else if link.generation < best.generation {
            // A board with two chips slows its own switch too while it is idle.
            signs.push(Sign::note("narrow-uplink", message));
        }
    }
    signs
}

fn fabric(health: &Health) -> Option<Sign> {
    match health.fabric.as_deref()? {
        Health::FABRIC_JOINED => None,
        Health::FABRIC_JOINING => {
            let message = "it is still joining the NVLink fabric";
            Some(Sign::doubt("fabric-not-joined", message, FABRIC_MANAGER))
        }
        Health::FABRIC_DEGRADED => {
            let message = "the NVLink fabric reports lost bandwidth or a bad route";
            Some(Sign::fault("fabric-degraded", message, FABRIC_MANAGER))
        }
        state => {
            let message = format!("it has not joined the NVLink fabric ({state})");
            Some(Sign::fault("fabric-not-joined", message, FABRIC_MANAGER))
        }
    }
}

/// Returns the newest known count of each of the host's cards of this model, this card included.
fn counts_of_model(
    card: &CardEvidence<'_>,
    host: &HostEvidence<'_>,
    read: fn(&Health) -> Option<u32>,
) -> Vec<u32> {
    let mut counts = Vec::new();
    for other in host.cards.iter().filter(|other| other.is_present() && other.is_like(card)) {
        let mut newest_first = other.sightings.iter().rev().filter_map(|seen| seen.device.health());
        counts.extend(newest_first.find_map(read));
    }
    counts
}

fn nvlinks(
    seen: Sighting<'_>,
    health: &Health,
    card: &CardEvidence<'_>,
    host: &HostEvidence<'_>,
) -> Option<Sign> {
    let up = health.nvlinks_up?;
    let down = health.nvlinks_down.unwrap_or(0);
    // MIG turns a card's links off.
    if seen.device.is_in_mig_mode() {
        return None;
    }
    let counts = counts_of_model(card, host, |health| health.nvlinks_up);
    let node = seen.saved.report.node.as_ref();
    let has_switch =
        health.on_nvswitch == Some(true) || node.is_some_and(|node| node.nvswitches > Some(0));
    if let Some(sign) = NVLINK.fewer_than_its_model(up, &counts, has_switch) {
        return Some(sign);
    }
    let message = format!("{up} of its {} NVLink links are up", up.saturating_add(down));
    // The H800 and A800 are sold with all but eight of their links turned off.
    let has_all_it_was_sold_with =
        up >= 8 && (seen.device.is_model("H800") || seen.device.is_model("A800"));
    let name = seen.device.name.as_deref().unwrap_or_default();
    if down == 0 || has_all_it_was_sold_with {
        None
    } else if has_switch {
        let message = format!("{message}, on a machine with NVSwitch");
        Some(Sign::fault("nvlink-down", message, FABRIC_MANAGER))
    } else if up > 0 {
        let message =
            format!("{message}; some models leave links unused, or else a bridge is loose");
        Some(Sign::note("nvlink-down", message))
    } else if counts.len() > 1 && (name.contains("SXM") || name.contains("HBM3")) {
        let message = format!("{message}, though such cards are made to be linked");
        // A cloud may rent out some of a board's cards without their links.
        if node.is_some_and(|node| node.is_virtual == Some(true)) {
            Some(Sign::note("nvlink-down", message))
        } else {
            Some(Sign::doubt("nvlink-down", message, BRIDGE))
        }
    } else {
        None
    }
}

fn xgmi(health: &Health, card: &CardEvidence<'_>, host: &HostEvidence<'_>) -> Option<Sign> {
    let up = health.xgmi_peers?;
    let counts = counts_of_model(card, host, |health| health.xgmi_peers);
    let has_switch = false;
    XGMI.fewer_than_its_model(up, &counts, has_switch)
}

/// A kind of link between cards, and how a sign reports that some are down.
struct Interconnect {
    code: &'static str,
    /// The words that follow the number of working links in a message.
    what: &'static str,
    remedy: &'static str,
}

const NVLINK: Interconnect =
    Interconnect { code: "nvlink-down", what: "NVLink links are up", remedy: BRIDGE };

const XGMI: Interconnect = Interconnect {
    code: "xgmi-down",
    what: "cards are reached over xGMI",
    remedy: "reseat the bridge or reboot, and look for xgmi in the kernel's log",
};

impl Interconnect {
    /// Returns a sign if a card has fewer links `up` than another of its model. `counts` has the
    /// links of all cards of that model.
    fn fewer_than_its_model(&self, up: u32, counts: &[u32], has_switch: bool) -> Option<Sign> {
        let max = counts.iter().copied().max()?;
        if up >= max {
            return None;
        }
        let message = format!("{up} {}, and another card of this model has {max}", self.what);
        // Bridges join cards in pairs or fours, and need not join them all.
        let linked_cards = counts.iter().filter(|count| **count > 0).count();
        if up == 0 && !has_switch && linked_cards.is_multiple_of(2) {
            Some(Sign::note(self.code, message))
        } else {
            Some(Sign::fault(self.code, message, self.remedy))
        }
    }
}
