//! Reads an NVIDIA card's facts, without creating a context.

use cudarc::driver::sys::CUdevice_attribute as Attribute;

use super::api::{API, CudaApi};
use super::peaks;
use crate::backend::facts;
use crate::backend::simt::SimtCard;
use crate::device::{FoundDevice, Route, RouteRank};

/// Returns the major and minor number of the card's compute capability.
pub(super) fn capability(card: &SimtCard) -> Option<(u32, u32)> {
    let major = card.count(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR as i32, 99)?;
    let minor = card.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR as i32)?;
    if !(0..10).contains(&minor) {
        return None;
    }
    Some((major, minor as u32))
}

pub(super) fn describe_route(cuda: &CudaApi, card: &SimtCard, index: u32) -> FoundDevice {
    let mut info = card.describe();
    info.driver_version = cuda.version();
    let whole_card_uuid = whole_card_uuid(cuda, card);
    let luid = luid(cuda, card);
    // A device whose UUID is not that of its card is a MIG slice.
    if let Some(uuid) = &mut info.uuid
        && let Some(whole_card_uuid) = whole_card_uuid
        && *uuid != whole_card_uuid
    {
        uuid.replace_range(..3, "MIG");
    }
    if let Some(capability) = capability(card) {
        let f64_ratio = Attribute::CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO;
        peaks::apply(&mut info, capability, card.count(f64_ratio as i32, 256));
    }
    let device = FoundDevice::new(Route::new(API, index), RouteRank::Native, info);
    FoundDevice { luid, ..device }
}

/// Returns the UUID of the physical card, even if the device is a MIG slice of it.
fn whole_card_uuid(cuda: &CudaApi, card: &SimtCard) -> Option<String> {
    let mut bytes = [0; 16];
    // SAFETY: `bytes` is as long as the call writes.
    unsafe { cuda.specific.card_uuid(&mut bytes, card.device) }.ok()?;
    facts::uuid("GPU-", bytes)
}

/// Returns the id by which Windows knows the card.
fn luid(cuda: &CudaApi, card: &SimtCard) -> Option<u64> {
    let mut bytes = [0; 8];
    let mut node_mask = 0;
    // SAFETY: each of the two is as long as the call writes.
    unsafe { cuda.specific.luid(&mut bytes, &mut node_mask, card.device) }.ok()?;
    let luid = u64::from_le_bytes(bytes);
    if luid == 0 { None } else { Some(luid) }
}
