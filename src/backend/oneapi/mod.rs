//! The backend for Intel cards through Level Zero. It offers memory and copies, and the cards'
//! kernels run through OpenCL.

mod api;
mod discover;
mod memory;
mod session;
mod structs;

use std::sync::Arc;

use super::listing::{nth, working_devices};
use crate::device::{
    Backend, Compute, Copier, DeviceInfo, Driver, DriverFacts, FoundDevice, Mask, Memory, Route,
};
use crate::error::{Error, Result};
use api::API;

pub(super) struct OneApi;

impl Backend for OneApi {
    fn name(&self) -> &'static str {
        API.0
    }

    fn mask(&self) -> Option<Mask> {
        Some(Mask { vendor: "intel", variables: &["ZE_AFFINITY_MASK"], borrowed: &[] })
    }

    fn remedy(&self) -> Option<&'static str> {
        Some("reinstall Intel's compute runtime, and check that this user is in the render group")
    }

    fn discover(&self, _: &[Route], driver: &mut DriverFacts) -> Result<Vec<FoundDevice>> {
        let cards = discover::cards(driver)?;
        let described = (0..).zip(cards).map(|(index, card)| card.describe_route(index));
        working_devices(described, driver)
    }

    fn open(&self, route: &Route) -> Result<Arc<dyn Driver>> {
        let card = nth(discover::cards(&mut DriverFacts::default())?, route)?;
        let info = card.describe_route(route.index()?)?.info;
        Ok(Arc::new(LevelZeroGpu {
            info,
            session: Arc::new(session::LevelZeroSession::new(card)?),
        }))
    }
}

/// An open Level Zero card.
struct LevelZeroGpu {
    info: DeviceInfo,
    session: Arc<session::LevelZeroSession>,
}

impl Driver for LevelZeroGpu {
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
        Err(Error::unsupported(
            "kernel tests on Intel cards run through OpenCL; name the card as gpu:N or opencl:N",
        ))
    }
}
