//! Resolving names against a machine.

use serde::{Deserialize, Serialize};

use super::backends::backend_for;
use super::machine::Machine;
use crate::device::{DeviceInfo, DeviceKind, Name, Route};
use crate::error::{Error, Result};

const DEFAULT_VARIABLE: &str = "DEVTOOL_DEVICE";

/// A device, and the route by which to use it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Target {
    pub info: DeviceInfo,
    pub route: Route,
}

/// Returns the name in `DEVTOOL_DEVICE`, if that variable is set and not empty.
pub(crate) fn default_name() -> Result<Option<Name>> {
    let Some(value) = std::env::var_os(DEFAULT_VARIABLE).filter(|value| !value.is_empty()) else {
        return Ok(None);
    };
    let value = value.to_string_lossy();
    match value.parse() {
        Ok(name) => Ok(Some(name)),
        Err(cause) => Err(Error::invalid(format!("{DEFAULT_VARIABLE} is '{value}': {cause}"))),
    }
}

/// Returns the indices of the devices that a name stands for. This needs only a report, so it
/// serves saved reports too.
pub(crate) fn matching(devices: &[DeviceInfo], name: &Name) -> Vec<usize> {
    let gpus = indices_where(devices, DeviceInfo::is_usable_gpu);
    let cpu = indices_where(devices, |info| info.kind == DeviceKind::Cpu);
    match name {
        Name::Route(route) => {
            let route = route.to_string();
            indices_where(devices, |info| info.id == route || info.aliases.contains(&route))
        }
        Name::Gpu(index) => gpus.into_iter().skip(*index as usize).take(1).collect(),
        Name::Uuid(start) => indices_where(devices, |info| {
            info.uuid.as_ref().is_some_and(|uuid| uuid.starts_with(start))
        }),
        Name::Pci(address) => indices_where(devices, |info| info.pci.as_ref() == Some(address)),
        Name::Auto => gpus.into_iter().chain(cpu).take(1).collect(),
        Name::Gpus => gpus,
        Name::All => cpu.into_iter().chain(gpus).collect(),
    }
}

fn indices_where(devices: &[DeviceInfo], is_wanted: impl Fn(&DeviceInfo) -> bool) -> Vec<usize> {
    (0..devices.len()).filter(|index| is_wanted(&devices[*index])).collect()
}

impl Machine {
    /// Returns the devices that a name stands for. If there are none, the error says why.
    pub fn resolve(&self, name: &Name) -> Result<Vec<Target>> {
        let devices = &self.report.devices;
        let found = matching(devices, name);
        let refusal = match (name, &found[..]) {
            (Name::Route(route), []) => self.why_no_route(route),
            (_, []) => self.why_no_card(),
            (Name::Uuid(_) | Name::Pci(_), [_, _, ..]) => {
                format!(
                    "this names several devices: {}",
                    listed(found.iter().map(|index| &devices[*index].id))
                )
            }
            (Name::Uuid(_) | Name::Pci(_), [only]) if devices[*only].masked => {
                format!("the card is masked; to use it anyway, name {}", devices[*only].id)
            }
            _ => return Ok(found.into_iter().map(|index| self.target(index, name)).collect()),
        };
        Err(Error::unavailable(refusal).on(name))
    }

    /// Returns each route that the names stand for, once, and an error message for each name that
    /// stands for none.
    pub fn resolve_all(&self, names: &[Name]) -> (Vec<Target>, Vec<String>) {
        let mut targets: Vec<Target> = Vec::new();
        let mut unavailable = Vec::new();
        for name in names {
            let found = match self.resolve(name) {
                Ok(found) => found,
                Err(error) => {
                    unavailable.push(error.to_string());
                    continue;
                }
            };
            for target in found {
                if !targets.iter().any(|known| known.route == target.route) {
                    targets.push(target);
                }
            }
        }
        (targets, unavailable)
    }

    /// Returns a device with the route that `name` asks for, or else with its best route.
    fn target(&self, index: usize, name: &Name) -> Target {
        let info = self.report.devices[index].clone();
        let routes = &self.routes[index];
        let named_route = match name {
            Name::Route(named) => route_behind(named, &info, routes),
            _ => None,
        };
        Target { route: named_route.unwrap_or(&routes[0]).clone(), info }
    }

    fn why_no_route(&self, route: &Route) -> String {
        let backend = match backend_for(route.api) {
            Ok(backend) => backend,
            Err(error) => return error.reason(),
        };
        let dead_end = self.dead_ends.iter().find(|(named, _)| named == route);
        let dead_end_reason = dead_end.map(|(_, reason)| reason.clone());
        if let Some(reason) = dead_end_reason.or(backend.rules_out(route)) {
            return reason;
        }
        let asked = self.report.backends.iter().find(|asked| asked.name == backend.name());
        if let Some(asked) = asked
            && let Some(reason) = &asked.reason
        {
            return reason.clone();
        }
        let served = self.routes.iter().flatten().filter(|other| backend.serves(other.api));
        format!("no such device; {} has {}", backend.name(), listed(served))
    }

    fn why_no_card(&self) -> String {
        let mut parts = Vec::new();
        match self.list_ids(DeviceInfo::is_usable_gpu) {
            Some(ids) => parts.push(format!("no such GPU; this machine has {ids}")),
            None => parts.push("no hardware GPU was found".to_owned()),
        }
        if let Some(ids) = self.list_ids(|info| info.masked) {
            parts.push(format!("masked: {ids}"));
        }
        if let Some(ids) = self.list_ids(|info| info.kind == DeviceKind::Software) {
            parts.push(format!("software, not counted: {ids}"));
        }
        for backend in self.report.failed_backends() {
            parts.push(format!("the {} backend failed", backend.name));
        }
        parts.join("; ")
    }

    /// Lists the ids of the wanted devices for a message, or returns `None` if there are none.
    fn list_ids(&self, is_wanted: fn(&DeviceInfo) -> bool) -> Option<String> {
        let wanted = self.report.devices.iter().filter(|info| is_wanted(info));
        let ids: Vec<&String> = wanted.map(|info| &info.id).collect();
        if ids.is_empty() { None } else { Some(listed(ids)) }
    }
}

/// Returns the one of a device's `routes` that `named` stands for.
///
/// A name such as `wgpu:0` is only an alias of a route. It follows that route in the device's list
/// of names, so the search goes backwards from it.
fn route_behind<'a>(named: &Route, info: &DeviceInfo, routes: &'a [Route]) -> Option<&'a Route> {
    let named = named.to_string();
    let names: Vec<&String> = std::iter::once(&info.id).chain(&info.aliases).collect();
    let position = names.iter().rposition(|name| **name == named)?;
    for name in names[..=position].iter().rev() {
        if let Some(route) = routes.iter().find(|route| route.to_string() == **name) {
            return Some(route);
        }
    }
    None
}

fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
