//! The backend for NVIDIA cards. It uses the CUDA driver, from version 11.4 on.

mod api;
mod board;
mod dialect;
mod discover;
mod health;
mod modules;
mod monitor;
mod nvlink;
mod peaks;
mod query;

use std::sync::Arc;

pub(super) use monitor::open as monitor;

use super::listing::{nth, working_devices};
use super::simt;
use crate::device::{Backend, Driver, DriverFacts, FoundDevice, Mask, Route};
use crate::error::Result;
use api::API;

pub(super) struct Cuda;

impl Backend for Cuda {
    fn name(&self) -> &'static str {
        API.0
    }

    fn mask(&self) -> Option<Mask> {
        Some(Mask { vendor: "nvidia", variables: &["CUDA_VISIBLE_DEVICES"], borrowed: &[] })
    }

    fn knows_peaks_of(&self) -> Option<&'static str> {
        Some("nvidia")
    }

    fn remedy(&self) -> Option<&'static str> {
        Some("check that nvidia-smi works; after a driver update, reboot; dmesg shows Xid errors")
    }

    fn discover(&self, _: &[Route], driver: &mut DriverFacts) -> Result<Vec<FoundDevice>> {
        let cuda = api::start(driver)?;
        let cards = (0..).zip(cuda.cards()?);
        let described =
            cards.map(|(index, card)| Ok(discover::describe_route(cuda, &card?, index)));
        working_devices(described, driver)
    }

    fn open(&self, route: &Route) -> Result<Arc<dyn Driver>> {
        let cuda = api::start(&mut DriverFacts::default())?;
        let card = nth(cuda.cards()?, route)??;
        let info = discover::describe_route(cuda, &card, route.index()?).info;
        let context = dialect::PrimaryContext::retain(cuda, &card)?;
        simt::open(card, info, Box::new(context))
    }
}
