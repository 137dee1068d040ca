//! Chooses the size of a test's buffers.

pub(crate) use super::room::Headroom;
use super::room::{shortage, usable};
use super::test::{Sizes, Test};
use crate::device::kernel::GRANULE_BYTES;
use crate::device::{DeviceInfo, DeviceKind};
use crate::error::{Error, ErrorKind, Result};
use crate::units::{GIB, MIB, format_bytes};

pub(crate) const MIN_CHOSEN_BYTES: u64 = MIB;

/// Returns a size that is too large for the device's caches.
pub(crate) fn beyond_caches(device: &DeviceInfo) -> u64 {
    let is_discrete = device.kind == DeviceKind::Gpu && !device.shares_host_memory();
    let floor = if is_discrete { GIB } else { 256 * MIB };
    let cache_bytes = device.last_level_cache_bytes().unwrap_or(0);
    let bytes = cache_bytes.saturating_mul(4).min(1 << 40).next_multiple_of(2 * MIB);
    bytes.max(floor)
}

/// Returns whether the caches may serve a good part of a buffer of this size.
pub(crate) fn is_cache_resident(device: &DeviceInfo, bytes: u64) -> bool {
    bytes < device.last_level_cache_bytes().map_or(256 * MIB, |cache| cache.saturating_mul(4))
}

/// Returns the size of one buffer. A size that was asked for is kept or refused. The test's own
/// size is halved until it fits.
pub(crate) fn choose(
    test: &Test,
    asked: Option<u64>,
    device: &DeviceInfo,
    room: &Headroom,
) -> Result<u64> {
    let (ideal, granule) = match test.sizes {
        Sizes::None => return Ok(0),
        Sizes::Each(sizes) => (sizes[0], 1),
        Sizes::Chosen(ideal) => (ideal(device), GRANULE_BYTES),
        Sizes::MostOfFree => (most_of_free(device, room)?, GRANULE_BYTES),
    };
    let Some(asked) = asked else {
        let mut bytes = ideal;
        // Our own choice leaves a quarter to whoever else runs here.
        let share = if matches!(test.sizes, Sizes::MostOfFree) { 1.0 } else { 0.75 };
        while bytes > MIN_CHOSEN_BYTES && check_fits(test, bytes, device, room, share).is_err() {
            bytes = bytes / 2 / granule * granule;
        }
        check_fits(test, bytes, device, room, 1.0)?;
        return Ok(bytes);
    };
    let bytes = asked / granule * granule;
    if bytes == 0 {
        let message = format!("this test needs a size of at least {granule} bytes");
        return Err(Error::unavailable(message));
    }
    check_fits(test, bytes, device, room, 1.0)?;
    Ok(bytes)
}

/// Returns nine tenths of the free memory, or half if the rest of the machine needs that memory
/// too.
fn most_of_free(device: &DeviceInfo, room: &Headroom) -> Result<u64> {
    let bytes = if device.uses_host_memory() {
        let shared = room.host.map(|host| device.room_beside(host));
        room.device.into_iter().chain(shared).min().map(|free| free / 2)
    } else {
        room.device.map(|free| (free / 10 * 9).min(usable(free)))
    };
    let bytes =
        bytes.ok_or_else(|| Error::unavailable("this route does not report its free memory"))?;
    Ok((bytes / MIB).max(1) * MIB)
}

/// Fails unless the test's buffers of this size take at most `share` of the free memory.
fn check_fits(
    test: &Test,
    bytes: u64,
    device: &DeviceInfo,
    room: &Headroom,
    share: f64,
) -> Result<()> {
    let is_one_buffer = !matches!(test.sizes, Sizes::MostOfFree);
    if is_one_buffer
        && let Some(max_bytes) = room.max_buffer
        && bytes > max_bytes
    {
        let message = format!("one buffer holds at most {} here", format_bytes(max_bytes));
        return Err(Error::new(ErrorKind::TooLarge, message));
    }
    if device.kind == DeviceKind::Disk && device.disk.as_ref().is_some_and(|disk| disk.read_only) {
        return Ok(());
    }
    let on_device = bytes.saturating_mul(test.buffers.device);
    let on_host = bytes.saturating_mul(test.buffers.host);
    if device.kind == DeviceKind::Disk {
        room.check_disk(device, on_device)?;
    }
    let borrowed_from_host = if device.uses_host_memory() {
        on_device.saturating_sub(device.memory.reserved_bytes.unwrap_or(0))
    } else {
        0
    };
    check_pool(on_device, room.device, share, "")?;
    check_pool(on_host.saturating_add(borrowed_from_host), room.host, share, " of host memory")
}

/// Fails unless `needed` is at most `share` of one pool's free bytes. `place` names the pool in the
/// error.
fn check_pool(needed: u64, free: Option<u64>, share: f64, place: &str) -> Result<()> {
    let free = free.unwrap_or(1 << 50);
    let allowed = ((free as f64 * share) as u64).min(usable(free));
    if needed > allowed {
        return Err(shortage(needed, place, free));
    }
    Ok(())
}
