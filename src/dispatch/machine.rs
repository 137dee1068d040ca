//! Builds one row for each physical device from the replies of the backends and monitors. Nothing
//! here calls a driver.

use super::backends::BackendReply;
use super::identity;
use super::live::{MonitorReply, node_in, unlisted_cards};
use super::mask::{ActiveMask, active_masks};
use super::paths::add_topology;
use crate::backend::pci::BusCard;
use crate::device::{DeviceInfo, DeviceKind, Route};
use crate::host::HostMemory;
use crate::report::Report;

/// The facts about this machine that are known without any driver.
#[derive(Clone, Debug, Default)]
pub(crate) struct Environment {
    pub masks: Vec<ActiveMask>,
    pub bus: Vec<BusCard>,
    pub host_available_bytes: Option<u64>,
}

impl Environment {
    pub fn read() -> Self {
        Self {
            masks: active_masks(),
            bus: crate::backend::pci::cards(),
            host_available_bytes: HostMemory::read().available_bytes,
        }
    }
}

/// The devices of one machine, with the routes to each.
pub(crate) struct Machine {
    /// The report, whose devices are the CPU, the hardware GPUs in the order of `gpu:N`, and then
    /// the rest.
    pub report: Report,
    /// The cards that only a monitor knows. They may be another job's, or another backend's.
    pub unlisted: Vec<DeviceInfo>,
    /// The routes to each device of the report, with the best route first.
    pub(super) routes: Vec<Vec<Route>>,
    pub(super) dead_ends: Vec<(Route, String)>,
}

impl Machine {
    pub fn assemble(
        replies: &[BackendReply],
        monitors: &[MonitorReply],
        environment: &Environment,
    ) -> Self {
        let found = replies.iter().flat_map(|reply| reply.found.iter().cloned()).collect();
        let mut rows: Vec<(DeviceInfo, Vec<Route>)> = Vec::new();
        for group in identity::group(found) {
            let routes = group.iter().map(|device| device.route.clone()).collect();
            rows.push((identity::merge(&group), routes));
        }
        // Among GPUs, discrete cards come before integrated ones, each in the order of the bus.
        rows.sort_by_key(|(info, _)| match info.kind {
            DeviceKind::Cpu => (0, false, false, None),
            DeviceKind::Gpu => (1, info.shares_host_memory(), info.pci.is_none(), info.pci.clone()),
            _ => (2, false, false, None),
        });
        let (mut devices, routes): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        for index in 0..devices.len() {
            let position = position_among_vendor(&devices, index, &environment.bus);
            let info = &mut devices[index];
            let mut masks = environment.masks.iter();
            info.masked = masks.any(|mask| mask.hides(info, &routes[index], position, replies));
            info.add_readings(monitors, environment.host_available_bytes);
        }
        add_topology(&mut devices, monitors);
        let unlisted = unlisted_cards(&devices, monitors);
        let own_masks = environment.masks.iter().filter(|mask| !mask.is_borrowed);
        let report = Report {
            node: node_in(monitors),
            masks: own_masks.map(|mask| mask.variable.to_owned()).collect(),
            backends: replies.iter().map(|reply| reply.backend.clone()).collect(),
            monitors: monitors.iter().map(|reply| reply.monitor.clone()).collect(),
            devices,
            ..Report::new()
        };
        let dead_ends = replies.iter().flat_map(|reply| reply.dead_ends.clone()).collect();
        Self { report, unlisted, routes, dead_ends }
    }
}

/// Returns a card's position among its vendor's cards. The order on the bus is preferred, since the
/// route that saw the card may itself hide others.
fn position_among_vendor(devices: &[DeviceInfo], index: usize, bus: &[BusCard]) -> usize {
    let card = &devices[index];
    let mut on_bus = bus.iter().filter(|other| Some(&other.vendor) == card.vendor.as_ref());
    if let Some(position) = on_bus.position(|other| Some(&other.address) == card.pci.as_ref()) {
        return position;
    }
    let earlier = devices[..index].iter();
    earlier.filter(|other| other.kind == DeviceKind::Gpu && other.vendor == card.vendor).count()
}

#[cfg(test)]
mod tests;
