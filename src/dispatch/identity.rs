//! Telling which routes lead to the same card.

use super::backends::BackendReply;
use crate::device::{DeviceInfo, DeviceKind, FoundDevice, Peaks, RouteRank};

/// Groups what the routes found by physical device. Each group has its best route first.
pub(super) fn group(found: Vec<FoundDevice>) -> Vec<Vec<FoundDevice>> {
    let mut groups: Vec<Vec<NumberedDevice>> = Vec::new();
    for (order, device) in found.into_iter().enumerate() {
        groups.push(vec![NumberedDevice { order, device }]);
    }
    // Devices with an address come first, since UUIDs have been seen to collide.
    groups.sort_by_key(|group| group[0].device.info.pci.is_none());
    join_groups(&mut groups, MatchBy::Identifier);
    join_groups(&mut groups, MatchBy::Name);

    for group in &mut groups {
        group.sort_by_key(|member| (member.device.rank, member.order));
    }
    groups.sort_by_key(|group| group[0].order);
    let mut devices = Vec::new();
    for group in groups {
        devices.push(group.into_iter().map(|member| member.device).collect());
    }
    devices
}

/// A device with its position in the order of discovery.
struct NumberedDevice {
    order: usize,
    device: FoundDevice,
}

/// The weakest evidence that may show two routes to lead to one device.
#[derive(Clone, Copy, PartialEq)]
enum MatchBy {
    /// The routes have the same LUID, PCI address or UUID.
    Identifier,
    /// The routes have the same vendor and name. This is for routes with no kind of identifier in
    /// common, as on macOS.
    Name,
}

/// Moves each group into the first earlier group that is the same device.
fn join_groups(groups: &mut Vec<Vec<NumberedDevice>>, match_by: MatchBy) {
    let mut later = 1;
    while later < groups.len() {
        let same =
            groups[..later].iter().position(|earlier| are_one(earlier, &groups[later], match_by));
        if let Some(earlier) = same {
            let joining = groups.remove(later);
            groups[earlier].extend(joining);
        } else {
            later += 1;
        }
    }
}

/// Returns whether two groups of routes lead to one physical device.
fn are_one(first: &[NumberedDevice], second: &[NumberedDevice], match_by: MatchBy) -> bool {
    let mut pairs = first.iter().flat_map(|a| second.iter().map(move |b| (&a.device, &b.device)));
    if !pairs.clone().all(|(a, b)| may_be_one(a, b)) {
        return false;
    }
    // The strongest identifier that any pair can compare decides, and all such pairs must agree.
    for is_same in [same_luid, same_address, same_uuid] {
        let answers: Vec<bool> = pairs.clone().filter_map(|(a, b)| is_same(a, b)).collect();
        if !answers.is_empty() {
            return !answers.contains(&false);
        }
    }
    match_by == MatchBy::Name && pairs.any(|(a, b)| is_same_gpu_model(&a.info, &b.info))
}

fn is_same_gpu_model(a: &DeviceInfo, b: &DeviceInfo) -> bool {
    a.kind == DeviceKind::Gpu && a.name.is_some() && a.vendor == b.vendor && a.name == b.name
}

/// Returns whether two routes could lead to one device. One driver never lists a device twice,
/// unless that driver is installed twice.
fn may_be_one(a: &FoundDevice, b: &FoundDevice) -> bool {
    let kind = a.info.kind;
    let is_one_api = a.route.api == b.route.api;
    let is_installed_twice = matches!(a.rank, RouteRank::Portable | RouteRank::Fallback)
        && same_uuid(a, b) == Some(true)
        && (kind == DeviceKind::Software || same_address(a, b) == Some(true));
    kind == b.info.kind
        && matches!(kind, DeviceKind::Gpu | DeviceKind::Software)
        && (!is_one_api || a.info.driver_version != b.info.driver_version || is_installed_twice)
}

fn same_luid(a: &FoundDevice, b: &FoundDevice) -> Option<bool> {
    Some(a.luid? == b.luid?)
}

/// Compares two PCI addresses. A card's MIG slices share its address, so for a slice an equal
/// address gives `None`.
fn same_address(a: &FoundDevice, b: &FoundDevice) -> Option<bool> {
    let is_same = a.info.pci.as_ref()? == b.info.pci.as_ref()?;
    if is_same && (is_slice(&a.info.uuid) || is_slice(&b.info.uuid)) {
        return None;
    }
    Some(is_same)
}

/// Compares two UUIDs without their prefixes, since only CUDA marks a slice's UUID with `MIG-`.
fn same_uuid(a: &FoundDevice, b: &FoundDevice) -> Option<bool> {
    Some(uuid_digits(a.info.uuid.as_ref()?) == uuid_digits(b.info.uuid.as_ref()?))
}

pub(super) fn uuid_digits(uuid: &str) -> &str {
    uuid.trim_start_matches("GPU-").trim_start_matches("MIG-")
}

pub(super) fn is_slice(uuid: &Option<String>) -> bool {
    uuid.as_ref().is_some_and(|uuid| uuid.starts_with("MIG-"))
}

/// Returns the best route's facts, with the unknown ones filled in from the other routes.
pub(super) fn merge(group: &[FoundDevice]) -> DeviceInfo {
    let mut info = group[0].info.clone();
    for other in group[1..].iter().map(|device| device.info.clone()) {
        fill_unknowns!(info, other: vendor, name, uuid, pci, compute_units, architecture,
            compute_capability, clock_hz, cache_line_bytes, max_threads_per_group, warp_size,
            shared_memory_bytes, tensor_cores, unified_memory, number_types, driver_version);
        fill_unknowns!(info.memory, other.memory: total_bytes, available_bytes, shared, clock_hz,
            bus_bits);
        if info.peak == Peaks::default() {
            info.peak = other.peak;
        }
        if info.caches.is_empty() {
            info.caches = other.caches;
        }
        info.aliases.push(other.id);
        info.aliases.extend(other.aliases);
    }
    info
}

/// Completes the cards in `replies` with facts from `others`. Those are the same cards as seen by a
/// backend that the user did not ask for.
pub(crate) fn borrow_facts(replies: &mut [BackendReply], others: &[FoundDevice]) {
    let found = replies.iter().flat_map(|reply| &reply.found).chain(others);
    for group in group(found.cloned().collect()) {
        let Some(best) = group.iter().find(|device| others.contains(device)) else { continue };
        let routes = replies.iter_mut().flat_map(|reply| &mut reply.found);
        for info in routes.filter(|device| group.contains(device)).map(|device| &mut device.info) {
            let original = info.clone();
            let best = best.info.clone();
            *info = DeviceInfo {
                peak: best.peak,
                caches: best.caches,
                compute_units: best.compute_units,
                architecture: best.architecture,
                compute_capability: best.compute_capability,
                clock_hz: best.clock_hz,
                tensor_cores: best.tensor_cores,
                number_types: best.number_types,
                shared_memory_bytes: best.shared_memory_bytes,
                ..original.clone()
            };
            fill_unknowns!(*info, original: compute_units, clock_hz, number_types,
                shared_memory_bytes);
            fill_unknowns!(info.memory, best.memory: clock_hz, bus_bits);
        }
    }
}

/// Copies each listed field from the second value to the first, where the first has `None`.
macro_rules! fill_unknowns {
    ($known:expr, $($other:ident).+: $($field:ident),*) => {{
        let known = &mut $known;
        let other = $($other).+.clone();
        $(known.$field = known.$field.take().or(other.$field);)*
    }};
}
pub(super) use fill_unknowns;
