//! Chooses the devices: the fewest GPUs that hold the model, or else the CPU.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use crate::device::{DeviceInfo, DeviceKind};
use crate::statistics::grouped;

/// A chosen device, with the part of the need that it takes.
pub(super) struct DeviceShare<'a> {
    pub device: &'a DeviceInfo,
    pub bytes: u64,
}

/// A function that returns the memory of a device that may be used: what is free, or all of it.
pub(super) type RoomFn = fn(&DeviceInfo) -> Option<u64>;

/// A device that has some room.
#[derive(Clone, Copy)]
struct DeviceOffer<'a> {
    device: &'a DeviceInfo,
    room_bytes: u64,
    /// The device's index in the list of all devices.
    index: usize,
}

/// Returns the chosen devices in the order of `devices`, or none if `required` bytes do not fit.
pub(super) fn choose<'a>(
    devices: &[&'a DeviceInfo],
    room: RoomFn,
    required: u64,
    counts: RangeInclusive<usize>,
) -> Vec<DeviceShare<'a>> {
    let mut gpus = Vec::new();
    let mut cpus = Vec::new();
    for (index, &device) in devices.iter().enumerate() {
        let room_bytes = room(device).unwrap_or(0);
        if room_bytes == 0 {
            continue;
        }
        let offer = DeviceOffer { device, room_bytes, index };
        if device.kind == DeviceKind::Gpu {
            gpus.push(offer);
        } else {
            cpus.push(offer);
        }
    }
    let choices =
        gpu_pools(gpus).into_iter().filter_map(|pool| fewest_that_hold(pool, required, &counts));
    if let Some(chosen) = choices.min_by_key(Vec::len) {
        return divide(chosen, required);
    }
    for cpu in cpus {
        if let Some(chosen) = fewest_that_hold(vec![cpu], required, &counts) {
            return divide(chosen, required);
        }
    }
    Vec::new()
}

/// Returns the sets of GPUs to choose from, each with the roomiest GPU first.
///
/// When two sets need equally many GPUs, the earlier set wins. Each vendor's discrete GPUs come
/// first, because they are easier to combine. All discrete GPUs come next, because they are faster.
fn gpu_pools(mut gpus: Vec<DeviceOffer<'_>>) -> Vec<Vec<DeviceOffer<'_>>> {
    gpus.sort_by_key(|gpu| Reverse(gpu.room_bytes));
    let mut discrete = Vec::new();
    let mut mixed = Vec::new();
    let mut has_shared = false;
    for gpu in gpus {
        if !gpu.device.shares_host_memory() {
            discrete.push(gpu);
            mixed.push(gpu);
        } else if !has_shared {
            // A second GPU that uses the host's memory would count that memory twice.
            has_shared = true;
            mixed.push(gpu);
        }
    }
    let by_vendor = grouped(discrete.clone(), |gpu| gpu.device.vendor.clone());
    let mut pools: Vec<_> = by_vendor.into_iter().map(|(_, pool)| pool).collect();
    pools.push(discrete);
    pools.push(mixed);
    pools
}

/// Returns the shortest start of `pool` that holds `required` bytes and has an allowed length.
/// `pool` must have the roomiest device first.
fn fewest_that_hold<'a>(
    mut pool: Vec<DeviceOffer<'a>>,
    required: u64,
    counts: &RangeInclusive<usize>,
) -> Option<Vec<DeviceOffer<'a>>> {
    let mut held = 0u64;
    for count in 1..=pool.len() {
        held = held.saturating_add(pool[count - 1].room_bytes);
        if held >= required && counts.contains(&count) {
            pool.truncate(count);
            return Some(pool);
        }
    }
    None
}

/// Divides `required` bytes among the devices in proportion to their room. The shares add up
/// exactly, and none exceeds its device's room.
fn divide(mut chosen: Vec<DeviceOffer<'_>>, required: u64) -> Vec<DeviceShare<'_>> {
    chosen.sort_by_key(|offer| offer.index);
    let mut bytes_left = required;
    let mut room_left: u128 = chosen.iter().map(|offer| u128::from(offer.room_bytes)).sum();
    let mut shares = Vec::new();
    for offer in chosen {
        let room = u128::from(offer.room_bytes);
        let bytes = (u128::from(bytes_left) * room).div_ceil(room_left) as u64;
        bytes_left -= bytes;
        room_left -= room;
        shares.push(DeviceShare { device: offer.device, bytes });
    }
    shares
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::fit::{FitOptions, Model, fit};
    use crate::report::Report;

    fn rarely() -> impl Strategy<Value = bool> {
        prop::bool::weighted(0.2)
    }

    fn any_device() -> impl Strategy<Value = DeviceInfo> {
        let kind = prop_oneof![6 => Just(DeviceKind::Gpu), 1 => Just(DeviceKind::Software)];
        (kind, prop::option::weighted(0.9, 0..40u64), rarely(), rarely(), rarely()).prop_map(
            |(kind, free, masked, shared, is_amd)| {
                let vendor = Some(if is_amd { "amd" } else { "nvidia" }.to_owned());
                let mut device = DeviceInfo { kind, masked, vendor, ..DeviceInfo::default() };
                device.memory.available_bytes = free;
                device.memory.shared = Some(shared);
                device
            },
        )
    }

    fn free(device: &DeviceInfo) -> u64 {
        device.memory.available_bytes.unwrap_or(0)
    }

    fn may_hold(set: &[&DeviceInfo], required: u64, counts: &RangeInclusive<usize>) -> bool {
        counts.contains(&set.len())
            && set.iter().all(|gpu| gpu.kind == DeviceKind::Gpu && !gpu.masked && free(gpu) > 0)
            && set.iter().filter(|gpu| gpu.shares_host_memory()).count() <= 1
            && set.iter().map(|gpu| free(gpu)).sum::<u64>() >= required
    }

    proptest! {
        #![proptest_config(crate::testing::seeded_cases(3000))]

        #[test]
        fn the_choice_is_as_small_as_brute_force_finds(
            mut devices in prop::collection::vec(any_device(), 0..8),
            (required, cpu_free, min, more) in (1..90u64, 0..90u64, 1..4usize, 0..5usize),
        ) {
            devices.push(DeviceInfo { kind: DeviceKind::Cpu, ..DeviceInfo::default() });
            devices.last_mut().unwrap().memory.available_bytes = Some(cpu_free);
            for (index, device) in devices.iter_mut().enumerate() {
                device.id = index.to_string();
            }
            let machine = Report { devices, ..Report::new() };
            let options = FitOptions::new().overhead(0, 0.0).min_devices(min).max_devices(min + more);
            let fit = fit(&Model::of_size(required), &options, &machine).unwrap();

            let subsets = (0..1u32 << machine.devices.len()).map(|bits| {
                let members = machine.devices.iter().enumerate().filter(|(index, _)| bits >> index & 1 == 1);
                members.map(|(_, device)| device).collect::<Vec<_>>()
            });
            let counts = min..=min + more;
            let chosen: Vec<_> = fit.devices.iter().map(|id| machine.device(id).unwrap()).collect();
            match subsets.filter(|set| may_hold(set, required, &counts)).map(|set| set.len()).min() {
                Some(count) => prop_assert!(chosen.len() == count && may_hold(&chosen, required, &counts)),
                None if min == 1 && cpu_free >= required => {
                    prop_assert_eq!(&chosen, &[machine.devices.last().unwrap()]);
                }
                None => prop_assert!(chosen.is_empty()),
            }
            prop_assert_eq!(fit.fits, !chosen.is_empty());
            let shares = fit.candidates.iter().filter_map(|candidate| candidate.share_bytes);
            prop_assert_eq!(shares.sum::<u64>(), if fit.fits { required } else { 0 });
            prop_assert!(fit.candidates.iter().all(|one| one.share_bytes <= one.available_bytes));
        }
    }
}
