//! A network interface. It holds no buffers, and only tests between hosts run on it.

use std::net::IpAddr;
use std::sync::Arc;

use crate::device::{
    Address, Api, Backend, Block, DeviceInfo, DeviceKind, Driver, DriverFacts, FoundDevice, Memory,
    MemoryKind, NetInfo, Route, RouteRank,
};
use crate::error::{Error, Result};
use crate::host::sysroot;

pub(super) struct Net;

impl Backend for Net {
    fn name(&self) -> &'static str {
        Api::NET.0
    }

    fn only_when_named(&self) -> bool {
        true
    }

    fn discover(&self, named: &[Route], driver: &mut DriverFacts) -> Result<Vec<FoundDevice>> {
        let mut found = Vec::new();
        for route in named {
            match describe(route) {
                Ok(info) => found.push(FoundDevice::new(route.clone(), RouteRank::Native, info)),
                Err(error) => driver.dead_ends.push((route.clone(), error.to_string())),
            }
        }
        Ok(found)
    }

    fn open(&self, route: &Route) -> Result<Arc<dyn Driver>> {
        Ok(Arc::new(Interface(describe(route)?)))
    }
}

/// Returns each interface's addresses that another host could connect to, with those of IPv4 first.
fn addresses() -> Result<Vec<(String, IpAddr)>> {
    let all = if_addrs::get_if_addrs().map_err(|cause| Error::io("getifaddrs", &cause))?;
    let mut usable = Vec::new();
    for interface in all {
        // Such an address means nothing without the other host's own name for the link.
        if !(interface.ip().is_ipv6() && interface.is_link_local()) {
            usable.push((interface.name.clone(), interface.ip()));
        }
    }
    usable.sort_by_key(|(_, address)| address.is_ipv6());
    Ok(usable)
}

/// Returns the interface of the default route that has the lowest metric, on Linux.
fn default_interface() -> Option<String> {
    let table = sysroot::read(sysroot::path("proc/net/route"))?;
    let mut defaults = Vec::new();
    for line in table.lines() {
        let fields: Vec<&str> = line.split_whitespace().collect();
        if let [name, "00000000", _, _, _, _, metric, "00000000", ..] = fields[..] {
            defaults.push((metric.parse().unwrap_or(u32::MAX), name));
        }
    }
    defaults.into_iter().min().map(|(_, name)| name.to_owned())
}

fn choose(route: &Route) -> Result<(String, IpAddr)> {
    let all = addresses()?;
    let chosen = match &route.address {
        Address::Path(wanted) => all.iter().find(|(name, _)| name == wanted),
        Address::Index(_) => {
            let default = default_interface();
            let routed = all.iter().find(|(name, _)| Some(name) == default.as_ref());
            routed.or(all.iter().find(|(_, address)| !address.is_loopback()))
        }
    };
    chosen.cloned().ok_or_else(|| {
        let mut names: Vec<&str> = all.iter().map(|(name, _)| name.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        let others = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        Error::unavailable(format!("no such interface has an address; these have one: {others}"))
    })
}

fn describe(route: &Route) -> Result<DeviceInfo> {
    let (interface, address) = choose(route)?;
    let directory = sysroot::path("sys/class/net").join(&interface);
    // An interface that does not know its speed says -1.
    let megabits = sysroot::number::<u32>(directory.join("speed")).filter(|speed| *speed > 0);
    Ok(DeviceInfo {
        id: route.to_string(),
        kind: DeviceKind::Net,
        name: Some(interface),
        net: Some(NetInfo {
            address: Some(address.to_string()),
            mtu_bytes: sysroot::number(directory.join("mtu")),
            bytes_per_s: megabits.map(|megabits| f64::from(megabits) * 1e6 / 8.0),
        }),
        ..DeviceInfo::default()
    })
}

struct Interface(DeviceInfo);

impl Driver for Interface {
    fn info(&self) -> &DeviceInfo {
        &self.0
    }

    fn memory(&self) -> &dyn Memory {
        self
    }
}

impl Memory for Interface {
    fn alloc(&self, kind: MemoryKind, _bytes: u64) -> Result<Box<dyn Block>> {
        Err(kind.lacking())
    }

    fn allocator(&self, kind: MemoryKind) -> Result<&'static str> {
        Err(kind.lacking())
    }

    fn available(&self) -> Result<Option<u64>> {
        Ok(None)
    }
}
