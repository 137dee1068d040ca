//! A card's links: PCIe on the way to the CPU, and NVLink or xGMI to the other cards.

use crate::device::{Board, DeviceInfo, Health, Readings};
use crate::judge::evidence::{Card, Host, Sighting};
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
pub(crate) enum Slot {
    /// Nothing suggests that it is narrower than the card's best link says.
    AsReported,
    /// A virtual machine hides it, so a narrow link may be a design or a fault.
    Hidden,
    /// It is not shown, and the card is one that clouds wire with eight lanes.
    EightLanes,
}

pub(crate) fn slot_of(device: &DeviceInfo, report: &Report) -> Slot {
    let Some(readings) = &device.readings else { return Slot::AsReported };
    if readings.pcie_hops.as_ref().is_some_and(|hops| !hops.is_empty()) {
        return Slot::AsReported;
    }
    let is_small_card = ["L4", "T4", "T4G", "A10G"].iter().any(|model| device.is_model(model));
    let mode = device.board.as_ref().and_then(|board| board.virtualization.as_deref());
    let is_virtual = report.node.as_ref().is_some_and(|node| node.is_virtual == Some(true));
    if is_small_card && readings.link.is_some_and(|link| link.width == 8) {
        Slot::EightLanes
    } else if [Some(Board::PASSTHROUGH), Some(Board::VGPU)].contains(&mode)
        || (is_virtual && readings.pcie_hops.is_some())
    {
        Slot::Hidden
    } else {
        Slot::AsReported
    }
}

pub(super) fn signs(seen: Sighting<'_>, card: &Card<'_>, host: &Host<'_>) -> Vec<Sign> {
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
    if let Some((link, best)) = idle.link.zip(idle.max_link)
        && link.width < best.width
    {
        let message = format!(
            "the link is x{} of x{}; 'devtool bench {id}' checks it under load",
            link.width, best.width
        );
        signs.push(Sign::note("narrow-link", message));
    }
    if let Some((own, path)) = idle.card_link.or(idle.max_link).zip(idle.narrowest_link())
        && path.bytes_per_s() < own.bytes_per_s()
    {
        let message = format!("the card can do {own}, and its way to the CPU only {path}");
        signs.push(Sign::note("slow-slot", message));
    }
    signs
}

/// The links above the card's own, which stay wide while the card rests.
fn degraded_hops(readings: &Readings) -> Vec<Sign> {
    let mut signs = Vec::new();
    for hop in readings.pcie_hops.iter().flatten().skip(1) {
        let Some((link, best)) = hop.link.zip(hop.max_link) else { continue };
        let message = format!(
            "the link above the switch at {} runs at {link}, and both its ends can do {best}",
            hop.address
        );
        if link.width < best.width {
            signs.push(Sign::fault(
                "narrow-uplink",
                message,
                "reseat the switch's board and its cables",
            ));
        } else if link.generation < best.generation {
            // Boards with two chips let their own switch rest too.
            signs.push(Sign::note("narrow-uplink", message));
        }
    }
    signs
}

fn fabric(health: &Health) -> Option<Sign> {
    match health.fabric.as_deref()? {
        Health::FABRIC_JOINED => None,
        Health::FABRIC_JOINING => Some(Sign::doubt(
            "fabric-not-joined",
            "it is still joining the NVLink fabric",
            FABRIC_MANAGER,
        )),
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

/// The counts of this host's cards of one model, the card's own among them.
fn counts_of_model(
    card: &Card<'_>,
    host: &Host<'_>,
    count: fn(&Health) -> Option<u32>,
) -> Vec<u32> {
    let alike = host.cards.iter().filter(|other| other.is_present() && other.is_like(card));
    let latest =
        alike.map(|other| other.sightings.iter().rev().filter_map(|seen| seen.device.health()));
    latest.filter_map(|mut healths| healths.find_map(count)).collect()
}

fn nvlinks(seen: Sighting<'_>, health: &Health, card: &Card<'_>, host: &Host<'_>) -> Option<Sign> {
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
    if let Some(sign) =
        fewer_than_its_model("nvlink-down", "NVLink links are up", up, &counts, has_switch, BRIDGE)
    {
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
        Some(Sign::fault(
            "nvlink-down",
            format!("{message}, on a machine with NVSwitch"),
            FABRIC_MANAGER,
        ))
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

fn xgmi(health: &Health, card: &Card<'_>, host: &Host<'_>) -> Option<Sign> {
    let counts = counts_of_model(card, host, |health| health.xgmi_peers);
    let remedy = "reseat the bridge or reboot, and look for xgmi in the kernel's log";
    fewer_than_its_model(
        "xgmi-down",
        "cards are reached over xGMI",
        health.xgmi_peers?,
        &counts,
        false,
        remedy,
    )
}

fn fewer_than_its_model(
    code: &str,
    what: &str,
    up: u32,
    counts: &[u32],
    has_switch: bool,
    remedy: &str,
) -> Option<Sign> {
    let most = counts.iter().copied().max().filter(|most| *most > up)?;
    let message = format!("{up} {what}, and another card of this model has {most}");
    // Bridges join cards in pairs or fours, and need not join them all.
    let linked = counts.iter().filter(|count| **count > 0).count();
    if up == 0 && !has_switch && linked.is_multiple_of(2) {
        Some(Sign::note(code, message))
    } else {
        Some(Sign::fault(code, message, remedy))
    }
}
