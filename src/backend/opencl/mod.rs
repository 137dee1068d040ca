//! The backend for any OpenCL device. It uses the system's loader.

mod api;
mod compute;
mod discover;
mod memory;
mod session;
mod shapes;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use super::listing::{nth, working_devices};
use crate::device::{
    Backend, Compute, Copier, DeviceInfo, Driver, DriverFacts, FoundDevice, Memory, Route,
};
use crate::error::Result;
use api::{API, Owned};

pub(super) struct OpenCl;

impl Backend for OpenCl {
    fn name(&self) -> &'static str {
        API.0
    }

    fn remedy(&self) -> Option<&'static str> {
        Some("find the broken driver with clinfo, and remove its file from /etc/OpenCL/vendors")
    }

    fn discover(&self, _: &[Route], driver: &mut DriverFacts) -> Result<Vec<FoundDevice>> {
        let devices = discover::devices(driver)?;
        let described = (0..).zip(devices).map(|(index, device)| Ok(device.describe_route(index)));
        working_devices(described, driver)
    }

    fn open(&self, route: &Route) -> Result<Arc<dyn Driver>> {
        let device = nth(discover::devices(&mut DriverFacts::default())?, route)?;
        Ok(Arc::new(Accelerator {
            info: device.describe_route(route.index()?).info,
            session: Arc::new(session::OpenClSession::new(device)?),
            program: Default::default(),
        }))
    }
}

/// A device's compiled kernels. They are built on first use, so that a device whose compiler is
/// broken can still copy.
#[derive(Default)]
struct Program {
    /// The kernels, by name. The lock is held while one is in use, since a kernel holds its
    /// arguments.
    kernels: Mutex<HashMap<String, Owned>>,
    built: OnceLock<Result<Owned>>,
}

/// An open OpenCL device.
struct Accelerator {
    info: DeviceInfo,
    session: Arc<session::OpenClSession>,
    program: Program,
}

impl Driver for Accelerator {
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
