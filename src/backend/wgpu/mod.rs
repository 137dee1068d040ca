//! The backend for Vulkan, Metal and DX12. It uses wgpu.

mod compute;
mod discover;
mod memory;
mod native;
mod session;
mod shader;
mod shapes;
#[cfg(windows)]
mod usage;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::listing::working_devices;
use crate::device::kernel::Kernel;
use crate::device::{
    Api, Backend, Compute, Copier, DeviceInfo, Driver, DriverFacts, FoundDevice, Memory, Route,
};
use crate::error::{Error, Result};

pub(super) struct Wgpu;

impl Backend for Wgpu {
    fn name(&self) -> &'static str {
        "wgpu"
    }

    fn serves(&self, api: Api) -> bool {
        ["wgpu", "vulkan", "metal", "dx12"].contains(&api.0)
    }

    fn rules_out(&self, route: &Route) -> Option<String> {
        let reason = match route.api.0 {
            "metal" if !cfg!(target_vendor = "apple") => {
                Some("Metal exists only on Apple's systems")
            }
            "vulkan" if cfg!(target_vendor = "apple") => Some("on Apple's systems, use metal:0"),
            "dx12" if !cfg!(windows) => Some("DX12 exists only on Windows"),
            _ => None,
        };
        reason.map(str::to_owned)
    }

    fn remedy(&self) -> Option<&'static str> {
        Some("find the broken driver with vulkaninfo, and leave it out with VK_DRIVER_FILES")
    }

    fn discover(&self, _: &[Route], driver: &mut DriverFacts) -> Result<Vec<FoundDevice>> {
        let found = discover::adapters(driver)?.into_iter().map(|(_, device)| Ok(device));
        working_devices(found, driver)
    }

    fn open(&self, route: &Route) -> Result<Arc<dyn Driver>> {
        let mut adapters = discover::adapters(&mut DriverFacts::default())?.into_iter();
        let (adapter, device) = adapters
            .find(|(_, device)| device.route == *route)
            .ok_or_else(|| Error::unavailable("wgpu does not list this adapter"))?;
        Ok(Arc::new(Adapter {
            abilities: discover::abilities(&adapter, &device.info),
            info: device.info,
            session: Arc::new(session::WgpuSession::new(adapter)?),
            pipelines: Default::default(),
        }))
    }
}

/// An open wgpu adapter.
struct Adapter {
    info: DeviceInfo,
    abilities: shapes::Abilities,
    session: Arc<session::WgpuSession>,
    /// The pipelines that have been built, by kernel and shape. The launch test's has `None` for
    /// its kernel.
    pipelines: Mutex<HashMap<(Option<Kernel>, shapes::WgpuShape), wgpu::ComputePipeline>>,
}

impl Driver for Adapter {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn memory(&self) -> &dyn Memory {
        self
    }

    fn copier(&self) -> Result<&dyn Copier> {
        Ok(self)
    }

    fn compute(&self) -> Result<&dyn Compute> {
        Ok(self)
    }
}
