//! The host's processors and memory.

mod compute;
mod cores;
mod discover;
mod kernels;
mod memory;
mod monitor;
mod patterns;
mod products;
mod team;

use std::sync::Arc;

pub(super) use monitor::open as monitor;

use crate::device::{
    Api, Backend, Compute, Cores, DeviceInfo, Driver, DriverFacts, FoundDevice, Memory, Route,
    RouteRank,
};
use crate::error::{Error, Result};
use crate::host::{Core, Topology, cpu_quota};

pub(super) struct Cpu;

impl Backend for Cpu {
    fn name(&self) -> &'static str {
        Api::CPU.0
    }

    fn discover(&self, _: &[Route], _: &mut DriverFacts) -> Result<Vec<FoundDevice>> {
        let info = discover::describe(&Topology::read());
        Ok(vec![FoundDevice::new(Route::new(Api::CPU, 0), RouteRank::Native, info)])
    }

    fn open(&self, _: &Route) -> Result<Arc<dyn Driver>> {
        let topology = Topology::read();
        let team = within_quota(topology.cores.iter().copied());
        Ok(Arc::new(Processor { info: discover::describe(&topology), team, memory_node: None }))
    }
}

/// Keeps as many cores as the CPU quota allows. One thread more would only get all of them stopped
/// part of the time.
fn within_quota(cores: impl Iterator<Item = Core>) -> Vec<Core> {
    match cpu_quota() {
        Some(quota) => cores.take((quota as usize).max(1)).collect(),
        None => cores.collect(),
    }
}

struct Processor {
    info: DeviceInfo,
    /// The cores that kernels run on, with one thread on each.
    team: Vec<Core>,
    /// The only NUMA node that may hold its blocks.
    memory_node: Option<u32>,
}

impl Driver for Processor {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn memory(&self) -> &dyn Memory {
        self
    }

    fn compute(&self) -> Result<&dyn Compute> {
        Ok(self)
    }

    fn cores(&self) -> Result<&dyn Cores> {
        Ok(self)
    }

    fn threads(&self) -> Option<u32> {
        Some(self.team.len() as u32)
    }

    fn with_threads(&self, threads: u32) -> Result<Arc<dyn Driver>> {
        let team = self.team.get(..threads as usize).ok_or_else(|| {
            let allowed = self.team.len();
            Error::unavailable(format!(
                "{threads} threads were asked for, but affinity and quota allow {allowed}"
            ))
        })?;
        Ok(Arc::new(Processor { info: self.info.clone(), team: team.to_vec(), ..*self }))
    }

    fn on_nodes(&self, cores: u32, memory: u32) -> Result<Arc<dyn Driver>> {
        let team =
            within_quota(Topology::read().cores.into_iter().filter(|core| core.node == cores));
        if team.is_empty() {
            return Err(Error::unavailable(format!("this process may not run on node {cores}")));
        }
        Ok(Arc::new(Processor { info: self.info.clone(), team, memory_node: Some(memory) }))
    }
}
