//! How large a test's buffers are.

pub(crate) use super::room::Room;
use super::room::{shortage, usable};
use super::test::{Buffers, Sizes, Test};
use crate::device::kernel::GRANULE_BYTES;
use crate::device::{DeviceInfo, DeviceKind};
use crate::error::{Error, ErrorKind, Result};
use crate::units::{GIB, MIB, format_bytes};

pub(crate) const MIN_CHOSEN_BYTES: u64 = MIB;

/// A size that leaves the caches behind.
pub(crate) fn beyond_caches(device: &DeviceInfo) -> u64 {
    let is_discrete = device.kind == DeviceKind::Gpu && !device.shares_host_memory();
    let floor = if is_discrete { GIB } else { 256 * MIB };
    floor.max(
        device
            .last_level_cache_bytes()
            .unwrap_or(0)
            .saturating_mul(4)
            .min(1 << 40)
            .next_multiple_of(2 * MIB),
    )
}

/// Whether the caches may serve a good part of a buffer of this size.
pub(crate) fn is_cache_resident(device: &DeviceInfo, bytes: u64) -> bool {
    bytes < device.last_level_cache_bytes().map_or(256 * MIB, |cache| cache.saturating_mul(4))
}

/// The size of one buffer. One that was asked for is kept or refused; the test's own is halved
/// until it fits.
pub(crate) fn choose(
    test: &Test,
    asked: Option<u64>,
    device: &DeviceInfo,
    room: &Room,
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
        while bytes > MIN_CHOSEN_BYTES && fits(test, bytes, device, room, share).is_err() {
            bytes = bytes / 2 / granule * granule;
        }
        return fits(test, bytes, device, room, 1.0).map(|()| bytes);
    };
    match asked / granule * granule {
        0 => Err(Error::unavailable(format!("this test needs a size of at least {granule} bytes"))),
        bytes => fits(test, bytes, device, room, 1.0).map(|()| bytes),
    }
}

/// Nine tenths, or half of memory that the rest of the machine needs too.
fn most_of_free(device: &DeviceInfo, room: &Room) -> Result<u64> {
    let bytes = match device.uses_host_memory() {
        true => {
            let shared = room.host.map(|host| device.room_beside(host));
            room.device.into_iter().chain(shared).min().map(|free| free / 2)
        }
        false => room.device.map(|free| (free / 10 * 9).min(usable(free))),
    };
    let bytes =
        bytes.ok_or_else(|| Error::unavailable("this route does not tell its free memory"))?;
    Ok((bytes / MIB).max(1) * MIB)
}

fn fits(test: &Test, bytes: u64, device: &DeviceInfo, room: &Room, share: f64) -> Result<()> {
    let is_one_buffer = !matches!(test.sizes, Sizes::MostOfFree);
    if let Some(most) = room.max_buffer.filter(|most| is_one_buffer && bytes > *most) {
        let message = format!("one buffer holds at most {} here", format_bytes(most));
        return Err(Error::new(ErrorKind::TooLarge, message));
    }
    if device.kind == DeviceKind::Disk && device.disk.as_ref().is_some_and(|disk| disk.read_only) {
        return Ok(());
    }
    let Buffers { device: on_device, host: on_host } = test.buffers;
    let (on_device, on_host) = (bytes.saturating_mul(on_device), bytes.saturating_mul(on_host));
    if device.kind == DeviceKind::Disk {
        room.check_disk(device, on_device)?;
    }
    let borrowed = match device.uses_host_memory() {
        true => on_device.saturating_sub(device.memory.reserved_bytes.unwrap_or(0)),
        false => 0,
    };
    let pools = [
        (on_device, room.device, ""),
        (on_host.saturating_add(borrowed), room.host, " of host memory"),
    ];
    for (needed, free, place) in pools {
        let free = free.unwrap_or(1 << 50);
        if needed > ((free as f64 * share) as u64).min(usable(free)) {
            return Err(shortage(needed, place, free));
        }
    }
    Ok(())
}
