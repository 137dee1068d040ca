//! Reads a card's NVLink links: which are up, where they lead, and which fabric they join.

use nvml_wrapper::error::{NvmlError, nvml_try};
use nvml_wrapper_sys::bindings::{nvmlGpuFabricInfo_v2_t, nvmlReturn_t};

use super::query::{Queries, is_not_offered, struct_version};
use crate::device::{FabricLinks, Health, normalise_pci};
use crate::statistics::grouped;

/// The `NVML_FI_DEV_NVLINK_` fields for a link's rate in MB/s. The first is common to all links,
/// and the second is for NVLink 5 and later.
const SPEED_FIELDS: [u32; 2] = [90, 164];
/// The fields that count errors over all links before NVLink 5: both kinds of CRC error, replays
/// and recoveries.
const ERROR_TOTALS: [u32; 4] = [38, 45, 52, 59];
/// The fields that count each link's errors from NVLink 5 on: bad packets received, and recoveries.
const ERROR_COUNTS: [u32; 2] = [208, 215];

/// A number of links that no card exceeds. Every link is asked for, since a driver may refuse one
/// and answer for the next.
const MAX_LINKS: u32 = 72;

// These are values of `nvmlIntNvLinkDeviceType_t`.
const TO_CPU: u32 = 1;
const TO_SWITCH: u32 = 2;

// These are values of `nvmlGpuFabricState_t`.
const FABRIC_NOT_STARTED: u8 = 1;
const FABRIC_IN_PROGRESS: u8 = 2;
const FABRIC_COMPLETED: u8 = 3;

/// The numbers of the links that the driver answers for.
#[derive(Default)]
struct LinkStates {
    up: Vec<u32>,
    down: Vec<u32>,
}

fn links(queries: &mut Queries<'_>) -> LinkStates {
    let mut links = LinkStates::default();
    for link in 0..MAX_LINKS {
        let state = queries.card.link_wrapper_for(link).is_active();
        match queries.ask("nvlinks", state) {
            Some(true) => links.up.push(link),
            Some(false) => links.down.push(link),
            None => {}
        }
    }
    links
}

/// Reads the part of a card's health that is about its links.
pub(super) fn health(queries: &mut Queries<'_>) -> Health {
    let LinkStates { up, down } = links(queries);
    let fabric = fabric_state(queries);
    // A count that lacks a link would blame the card for a query that failed.
    if (up.is_empty() && down.is_empty()) || queries.failed.contains_key("nvlinks") {
        return Health { fabric, ..Health::default() };
    }
    let far_end = up.first().and_then(|link| remote_type(queries, *link));
    Health {
        nvlinks_up: Some(up.len() as u32),
        nvlinks_down: Some(down.len() as u32),
        nvlink_errors: errors(queries, &[up, down].concat()),
        on_nvswitch: far_end.map(|kind| kind == TO_SWITCH),
        fabric,
        ..Health::default()
    }
}

fn errors(queries: &mut Queries<'_>, links: &[u32]) -> Option<u64> {
    let mut counts = Vec::new();
    for id in ERROR_TOTALS {
        counts.extend(queries.field("nvlink_errors", id, 0));
    }
    if counts.is_empty() {
        for link in links {
            for id in ERROR_COUNTS {
                counts.extend(queries.field("nvlink_errors", id, *link));
            }
        }
    }
    counts.into_iter().reduce(u64::saturating_add)
}

/// The fields that devtool uses of NVML's two versions of the fabric's information.
struct FabricRegistration {
    state: u8,
    status: nvmlReturn_t,
    /// The fabric's health bits. The older call has none, and leaves this 0.
    health_mask: u32,
}

fn fabric_registration(queries: &mut Queries<'_>) -> Option<FabricRegistration> {
    let library = queries.library();
    // SAFETY: both structs are plain numbers, and the newer one is told its version.
    unsafe {
        let mut info: nvmlGpuFabricInfo_v2_t = std::mem::zeroed();
        info.version = struct_version::<nvmlGpuFabricInfo_v2_t>(2);
        let newer = library.__library.get(b"nvmlDeviceGetGpuFabricInfoV\0");
        if let Some(info) = queries.fill("fabric", newer.ok().map(|function| *function), info) {
            return Some(FabricRegistration {
                state: info.state,
                status: info.status,
                health_mask: info.healthMask,
            });
        }
        let older = library.nvmlDeviceGetGpuFabricInfo.as_ref().ok().copied();
        let info = queries.fill("fabric", older, std::mem::zeroed())?;
        Some(FabricRegistration { state: info.state, status: info.status, health_mask: 0 })
    }
}

/// Returns the state of the card's registration with the fabric manager. Cards before Hopper have
/// none.
fn fabric_state(queries: &mut Queries<'_>) -> Option<String> {
    let FabricRegistration { state, status, health_mask } = fabric_registration(queries)?;
    // Each condition has two bits of the mask, in which 1 means yes.
    let has_lost_bandwidth = health_mask & 3 == 1;
    let has_bad_route = (health_mask >> 4) & 3 == 1;
    let is_degraded = has_lost_bandwidth || has_bad_route;
    Some(match (state, nvml_try(status)) {
        (FABRIC_NOT_STARTED, _) => "not-started".to_owned(),
        (FABRIC_IN_PROGRESS, _) => Health::FABRIC_JOINING.to_owned(),
        (FABRIC_COMPLETED, Ok(())) if is_degraded => Health::FABRIC_DEGRADED.to_owned(),
        (FABRIC_COMPLETED, Ok(())) => Health::FABRIC_JOINED.to_owned(),
        (FABRIC_COMPLETED, Err(NvmlError::UnexpectedVariant(code))) => {
            format!("failed: NVML's error {code}")
        }
        (FABRIC_COMPLETED, Err(error)) if !is_not_offered(&error) => format!("failed: {error}"),
        _ => return None,
    })
}

/// A link that is up, and leads to a card or a switch.
struct ActiveLink {
    /// The PCI address of the card at the other end, or `None` for a switch.
    to: Option<String>,
    bytes_per_s: Option<f64>,
}

/// Returns where the links that are up lead, or `None` if the driver does not name the other end of
/// one.
pub(super) fn wiring(queries: &mut Queries<'_>) -> Option<Vec<FabricLinks>> {
    let mut active = Vec::new();
    for link in links(queries).up {
        let to = match remote_type(queries, link) {
            Some(TO_CPU) => continue,
            Some(TO_SWITCH) => None,
            _ => {
                let far_end = queries.card.link_wrapper_for(link).remote_pci_info();
                let far_end = queries.ask("nvlink_peers", far_end)?;
                Some(normalise_pci(&far_end.bus_id)?)
            }
        };
        active.push(ActiveLink { to, bytes_per_s: link_bytes_per_s(queries, link) });
    }
    let mut bundles = Vec::new();
    for (to, links) in grouped(active, |link| link.to.clone()) {
        bundles.push(FabricLinks {
            is_nvlink: true,
            to,
            count: Some(links.len() as u32),
            bytes_per_s: links.iter().map(|link| link.bytes_per_s).sum(),
        });
    }
    Some(bundles)
}

fn link_bytes_per_s(queries: &mut Queries<'_>, link: u32) -> Option<f64> {
    for id in SPEED_FIELDS {
        if let Some(megabytes) = queries.field("nvlink_rate", id, link)
            && megabytes > 0
        {
            return Some(megabytes as f64 * 1e6);
        }
    }
    None
}

/// Returns the kind of device at the other end of a link.
fn remote_type(queries: &mut Queries<'_>, link: u32) -> Option<u32> {
    let get = queries.library().nvmlDeviceGetNvLinkRemoteDeviceType.as_ref().ok()?;
    let mut kind = 0;
    // SAFETY: `kind` is valid for the call to write, and the handle is this NVML's.
    let code = unsafe { get(queries.card.handle(), link, &raw mut kind) };
    queries.ask("nvlink_peers", nvml_try(code))?;
    Some(kind)
}
