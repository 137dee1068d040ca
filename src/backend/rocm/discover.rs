//! Reads an AMD card's facts.

use super::api::{API, HipApi, Properties, TARGET_OFFSET_HIP_5, TARGET_OFFSET_HIP_6};
use super::{compiler, peaks};
use crate::backend::facts::{c_text, plausible};
use crate::backend::pci::kfd;
use crate::backend::simt::SimtCard;
use crate::device::{Cache, FoundDevice, Route, RouteRank};
use crate::error::{Error, ErrorKind, Result};
use crate::host::sysroot::{self, entries, field, read};

/// Returns the compiler's target with its features, such as `gfx90a:sramecc+:xnack-`.
pub(super) fn target(hip: &HipApi, card: &SimtCard) -> Result<String> {
    let mut properties = Properties([0; _]);
    // SAFETY: the buffer is larger than either struct.
    let offset = match unsafe { hip.specific.properties_hip_6(&mut properties, card.device) } {
        Err(error) if error.kind() == ErrorKind::Unsupported => {
            // SAFETY: the buffer is larger than either struct.
            unsafe { hip.specific.properties_hip_5(&mut properties, card.device) }?;
            TARGET_OFFSET_HIP_5
        }
        Err(error) => return Err(error),
        Ok(()) => TARGET_OFFSET_HIP_6,
    };
    c_text(&properties.0[offset..offset + 256])
        .filter(|target| target.starts_with("gfx"))
        .ok_or_else(|| Error::driver("HIP does not tell the card's architecture"))
}

pub(super) fn describe_route(hip: &HipApi, card: &SimtCard, index: u32) -> FoundDevice {
    let mut info = card.describe();
    correct_uuid(card, &mut info.uuid);
    info.caches.extend(info.pci.as_deref().and_then(infinity_cache));
    let is_partitioned = info.pci.as_deref().is_some_and(is_partitioned);
    info.driver_version = hip.version_text();
    info.architecture =
        target(hip, card).ok().map(|target| peaks::architecture(&target).to_owned());
    peaks::apply(&mut info, is_partitioned);
    let rank =
        if compiler::library(hip).is_ok() { RouteRank::Native } else { RouteRank::WithoutKernels };
    FoundDevice::new(Route::new(API, index), rank, info)
}

/// Corrects a UUID that was read as 16 raw bytes. HIP's UUID is really text: the digits that
/// `rocminfo` shows after `GPU-`, or `XX` for a card without any. Any other answer is left as it
/// is.
fn correct_uuid(card: &SimtCard, uuid: &mut Option<String>) {
    let mut raw = [0; 16];
    // SAFETY: `raw` is as long as the call writes.
    if unsafe { card.calls.uuid(&mut raw, card.device) }.is_err() {
        return;
    }
    if raw.iter().all(u8::is_ascii_hexdigit) {
        *uuid = c_text(&raw).map(|digits| format!("GPU-{}", digits.to_ascii_lowercase()));
    } else if raw.starts_with(b"XX") {
        *uuid = None;
    }
}

/// Reads the third level of cache from the kernel driver's topology. HIP reports only L2.
fn infinity_cache(pci: &str) -> Option<Cache> {
    let node = kfd::node_of(pci)?;
    for cache in entries(node.join("caches")) {
        let Some(properties) = read(cache.join("properties")) else { continue };
        if field(&properties, "level") == Some(3) {
            let kibibytes: u64 = plausible(field(&properties, "size")?, 1 << 22)?;
            return Some(Cache { level: Some(3), size_bytes: kibibytes << 10, count: 1 });
        }
    }
    None
}

/// Returns whether the device is a partition of a card. A partition has the card's PCI address with
/// another function number, and reports the bus width of the whole card.
fn is_partitioned(pci: &str) -> bool {
    let card = format!("{}0", &pci[..pci.len() - 1]);
    let mode =
        read(sysroot::path("sys/bus/pci/devices").join(&card).join("current_compute_partition"));
    card != pci || mode.is_some_and(|mode| mode.trim() != "SPX")
}
