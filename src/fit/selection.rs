//! Choosing the devices: the fewest GPUs that hold the model, or else the CPU.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use crate::device::{DeviceInfo, DeviceKind};
use crate::statistics::grouped;

pub(super) struct Share<'a> {
    pub device: &'a DeviceInfo,
    pub bytes: u64,
}

/// Reads the memory that a choice may use: what is free, or all of it.
pub(super) type Room = fn(&DeviceInfo) -> Option<u64>;

/// A device with the bytes that it has room for, and its place in the list.
type Offer<'a> = (&'a DeviceInfo, u64, usize);

/// In the order of `devices`. Empty if nothing holds it.
pub(super) fn choose<'a>(
    devices: &[&'a DeviceInfo],
    room: Room,
    required: u64,
    counts: RangeInclusive<usize>,
) -> Vec<Share<'a>> {
    let offers = devices.iter().enumerate().filter_map(|(place, device)| {
        Some((*device, room(device).filter(|bytes| *bytes > 0)?, place))
    });
    let (mut gpus, cpus): (Vec<Offer<'a>>, Vec<_>) =
        offers.partition(|(device, ..)| device.kind == DeviceKind::Gpu);
    gpus.sort_by_key(|(_, bytes, _)| Reverse(*bytes));
    // Among equally few GPUs, one vendor's are easier to combine, and discrete ones are faster.
    let discrete: Vec<_> =
        gpus.iter().copied().filter(|(gpu, ..)| !gpu.shares_host_memory()).collect();
    let by_vendor = grouped(discrete.clone(), |(gpu, ..)| gpu.vendor.clone());
    let mut has_shared = false;
    gpus.retain(|(gpu, ..)| !gpu.shares_host_memory() || !std::mem::replace(&mut has_shared, true));
    let pools = by_vendor.into_iter().map(|(_, pool)| pool).chain([discrete, gpus]);
    let fewest = |pool| fewest(pool, required, counts.clone());
    let chosen = pools.filter_map(fewest).min_by_key(Vec::len);
    let on_cpu = || cpus.into_iter().find_map(|cpu| fewest(vec![cpu]));
    divide(chosen.or_else(on_cpu).unwrap_or_default(), required)
}

/// `pool` has the roomiest first.
fn fewest(
    mut pool: Vec<Offer<'_>>,
    required: u64,
    counts: RangeInclusive<usize>,
) -> Option<Vec<Offer<'_>>> {
    let mut held = 0u64;
    let last = pool.iter().position(|(_, bytes, _)| {
        held = held.saturating_add(*bytes);
        held >= required
    })?;
    let count = (last + 1).max(*counts.start());
    pool.truncate(count);
    (pool.len() == count && counts.contains(&count)).then_some(pool)
}

/// Shares in proportion to room, which add up to `required` and never exceed a device's room.
fn divide(mut chosen: Vec<Offer<'_>>, mut required: u64) -> Vec<Share<'_>> {
    chosen.sort_by_key(|(.., place)| *place);
    let mut room: u128 = chosen.iter().map(|(_, bytes, _)| u128::from(*bytes)).sum();
    let share = |(device, own, _): (_, u64, _)| {
        let bytes = (u128::from(required) * u128::from(own)).div_ceil(room) as u64;
        (required, room) = (required - bytes, room - u128::from(own));
        Share { device, bytes }
    };
    chosen.into_iter().map(share).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::fit::{FitOptions, Model, fit};
    use crate::report::Report;

    fn any_device() -> impl Strategy<Value = DeviceInfo> {
        let kind = prop_oneof![6 => Just(DeviceKind::Gpu), 1 => Just(DeviceKind::Software)];
        let rarely = || prop::bool::weighted(0.2);
        (kind, prop::option::weighted(0.9, 0..40u64), rarely(), rarely(), rarely()).prop_map(
            |(kind, free, masked, shared, is_amd)| {
                let vendor = Some(if is_amd { "amd" } else { "nvidia" }.to_owned());
                let mut device = DeviceInfo { kind, masked, vendor, ..DeviceInfo::default() };
                (device.memory.available_bytes, device.memory.shared) = (free, Some(shared));
                device
            },
        )
    }

    fn free(device: &DeviceInfo) -> u64 {
        device.memory.available_bytes.unwrap_or(0)
    }

    fn may_hold(set: &[&DeviceInfo], required: u64) -> bool {
        set.iter().all(|gpu| gpu.kind == DeviceKind::Gpu && !gpu.masked && free(gpu) > 0)
            && set.iter().filter(|gpu| gpu.shares_host_memory()).count() <= 1
            && set.iter().map(|gpu| free(gpu)).sum::<u64>() >= required
    }

    proptest! {
        #![proptest_config(crate::testing::seeded_cases(3000))]

        #[test]
        fn the_choice_is_as_small_as_brute_force_finds(
            mut devices in prop::collection::vec(any_device(), 0..8),
            (required, cpu_free, least, more) in (1..90u64, 0..90u64, 1..4usize, 0..5usize),
        ) {
            devices.push(DeviceInfo { kind: DeviceKind::Cpu, ..DeviceInfo::default() });
            devices.last_mut().unwrap().memory.available_bytes = Some(cpu_free);
            devices.iter_mut().enumerate().for_each(|(nth, device)| device.id = nth.to_string());
            let machine = Report { devices, ..Report::new() };
            let options = FitOptions::new().overhead(0, 0.0).min_devices(least).max_devices(least + more);
            let fit = fit(&Model::of_size(required), &options, &machine).unwrap();

            let subsets = (0..1u32 << machine.devices.len()).map(|bits| {
                let members = machine.devices.iter().enumerate().filter(|(nth, _)| bits >> nth & 1 == 1);
                members.map(|(_, device)| device).collect::<Vec<_>>()
            });
            let allowed = |set: &Vec<_>| (least..=least + more).contains(&set.len()) && may_hold(set, required);
            let chosen: Vec<_> = fit.devices.iter().map(|id| machine.device(id).unwrap()).collect();
            match subsets.filter(allowed).map(|set| set.len()).min() {
                Some(count) => prop_assert!(chosen.len() == count && allowed(&chosen)),
                None if least == 1 && cpu_free >= required => {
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
