//! The backend for AMD cards. It uses HIP 5, 6 or 7.

mod api;
mod compiler;
mod dialect;
mod discover;
mod peaks;

use std::sync::Arc;

use super::listing::{nth, working_devices};
use super::simt;
use crate::device::{Backend, Driver, DriverFacts, FoundDevice, Mask, Route};
use crate::error::Result;
use api::API;

pub(super) struct Rocm;

impl Backend for Rocm {
    fn name(&self) -> &'static str {
        API.0
    }

    fn mask(&self) -> Option<Mask> {
        let variables = &["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"];
        Some(Mask { vendor: "amd", variables, borrowed: &["CUDA_VISIBLE_DEVICES"] })
    }

    fn knows_peaks_of(&self) -> Option<&'static str> {
        Some("amd")
    }

    fn remedy(&self) -> Option<&'static str> {
        Some("check that rocminfo works, and that this user is in the render and video groups")
    }

    fn discover(&self, _: &[Route], driver: &mut DriverFacts) -> Result<Vec<FoundDevice>> {
        let hip = api::start(driver)?;
        let cards = (0..).zip(hip.cards()?);
        let described = cards.map(|(index, card)| Ok(discover::describe_route(hip, &card?, index)));
        working_devices(described, driver)
    }

    fn open(&self, route: &Route) -> Result<Arc<dyn Driver>> {
        let hip = api::start(&mut DriverFacts::default())?;
        let card = nth(hip.cards()?, route)??;
        let info = discover::describe_route(hip, &card, route.index()?).info;
        let target = discover::target(hip, &card);
        simt::open(card, info, Box::new(dialect::HipCard { hip, device: card.device, target }))
    }
}
