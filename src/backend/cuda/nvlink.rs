//! A card's NVLink links: which are up, where they lead, and the fabric that they join.

use nvml_wrapper::error::{NvmlError, nvml_try};
use nvml_wrapper_sys::bindings::nvmlGpuFabricInfo_v2_t;

use super::query::{Queries, is_not_offered, struct_version};
use crate::device::{FabricLinks, Health, normalise_pci};
use crate::statistics::grouped;

/// The `NVML_FI_DEV_NVLINK_` fields for a link's rate in MB/s: for all links, and from NVLink 5 on.
const SPEED_FIELDS: [u32; 2] = [90, 164];
/// Before NVLink 5, these count over all links: both kinds of CRC error, replays and recoveries.
const ERROR_TOTALS: [u32; 4] = [38, 45, 52, 59];
/// From NVLink 5 on, these count for each link: bad packets received, and recoveries.
const ERROR_COUNTS: [u32; 2] = [208, 215];

/// No card has more. Each is asked for, since a driver may refuse one and answer for the next.
const MAX_LINKS: u32 = 72;

// These are values of `nvmlIntNvLinkDeviceType_t`.
const TO_CPU: u32 = 1;
const TO_SWITCH: u32 = 2;

/// The numbers of the links that the driver answers for.
#[derive(Default)]
struct Links {
    up: Vec<u32>,
    down: Vec<u32>,
}

fn links(queries: &mut Queries<'_>) -> Links {
    let mut links = Links::default();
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

/// The part of a card's health that is about its links.
pub(super) fn health(queries: &mut Queries<'_>) -> Health {
    let Links { up, down } = links(queries);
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

/// How the card's registration with the fabric manager stands. Cards before Hopper have none.
fn fabric_state(queries: &mut Queries<'_>) -> Option<String> {
    let library = queries.library();
    // SAFETY: both structs are plain numbers, and the newer one is told its version.
    let (state, status, health_mask) = unsafe {
        let mut info: nvmlGpuFabricInfo_v2_t = std::mem::zeroed();
        info.version = struct_version::<nvmlGpuFabricInfo_v2_t>(2);
        let newer = library.__library.get(b"nvmlDeviceGetGpuFabricInfoV\0");
        if let Some(info) = queries.fill("fabric", newer.ok().map(|function| *function), info) {
            (info.state, info.status, info.healthMask)
        } else {
            let older = library.nvmlDeviceGetGpuFabricInfo.as_ref().ok().copied();
            let info = queries.fill("fabric", older, std::mem::zeroed())?;
            (info.state, info.status, 0)
        }
    };
    // Two bits each tell of lost bandwidth and of a bad route, and 1 means yes.
    let is_degraded = health_mask & 3 == 1 || (health_mask >> 4) & 3 == 1;
    Some(match (state, nvml_try(status)) {
        (1, _) => "not-started".to_owned(),
        (2, _) => Health::FABRIC_JOINING.to_owned(),
        (3, Ok(())) if is_degraded => Health::FABRIC_DEGRADED.to_owned(),
        (3, Ok(())) => Health::FABRIC_JOINED.to_owned(),
        (3, Err(NvmlError::UnexpectedVariant(code))) => format!("failed: NVML's error {code}"),
        (3, Err(error)) if !is_not_offered(&error) => format!("failed: {error}"),
        _ => return None,
    })
}

/// Where the links that are up lead. It is `None` if the driver does not tell a link's other end.
pub(super) fn wiring(queries: &mut Queries<'_>) -> Option<Vec<FabricLinks>> {
    let mut ends = Vec::new();
    for link in links(queries).up {
        let to = match remote_type(queries, link) {
            Some(TO_CPU) => continue,
            Some(TO_SWITCH) => None,
            _ => {
                let far_end = queries.card.link_wrapper_for(link).remote_pci_info();
                Some(normalise_pci(&queries.ask("nvlink_peers", far_end)?.bus_id)?)
            }
        };
        let mut rates =
            SPEED_FIELDS.iter().filter_map(|id| queries.field("nvlink_rate", *id, link));
        let megabytes = rates.find(|rate| *rate > 0);
        ends.push((to, megabytes.map(|rate| rate as f64 * 1e6)));
    }
    let mut bundles = Vec::new();
    for (to, links) in grouped(ends, |(to, _)| to.clone()) {
        bundles.push(FabricLinks {
            is_nvlink: true,
            to,
            count: Some(links.len() as u32),
            bytes_per_s: links.iter().map(|(_, rate)| *rate).sum(),
        });
    }
    Some(bundles)
}

fn remote_type(queries: &mut Queries<'_>, link: u32) -> Option<u32> {
    let get = queries.library().nvmlDeviceGetNvLinkRemoteDeviceType.as_ref().ok()?;
    let mut kind = 0;
    // SAFETY: `kind` is valid for the call to write, and the handle is this NVML's.
    let code = unsafe { get(queries.card.handle(), link, &raw mut kind) };
    queries.ask("nvlink_peers", nvml_try(code))?;
    Some(kind)
}
