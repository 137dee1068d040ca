//! The storage under a path. A directory gets scratch files; anything that already
//! exists is only ever opened for reading.

#[cfg(target_os = "linux")]
mod aio;
mod caching;
mod discover;
#[cfg(target_os = "linux")]
mod extents;
mod file;
mod folders;
mod memory;
mod plain_file;
mod scratch_directory;
mod storage;
mod test_file;

use std::path::PathBuf;
use std::sync::Arc;

use crate::device::{
    Address, Api, Backend, DeviceInfo, Driver, DriverFacts, FoundDevice, Memory, Route, RouteRank,
    Storage,
};
use crate::error::{Error, Result};

pub(super) struct DiskBackend;

impl Backend for DiskBackend {
    fn name(&self) -> &'static str {
        Api::DISK.0
    }

    fn only_when_named(&self) -> bool {
        true
    }

    fn discover(&self, named: &[Route], driver: &mut DriverFacts) -> Result<Vec<FoundDevice>> {
        let mut found = Vec::new();
        for route in named {
            match Volume::at(route) {
                Ok(volume) => {
                    found.push(FoundDevice::new(route.clone(), RouteRank::Native, volume.info));
                }
                Err(error) => driver.dead_ends.push((route.clone(), error.to_string())),
            }
        }
        Ok(found)
    }

    fn open(&self, route: &Route) -> Result<Arc<dyn Driver>> {
        Ok(Arc::new(Volume::at(route)?))
    }
}

struct Volume {
    info: DeviceInfo,
    /// The path. It is absolute, so that a later change of directory does not move the device.
    path: PathBuf,
    is_directory: bool,
}

impl Volume {
    fn at(route: &Route) -> Result<Self> {
        let Address::Path(path) = &route.address else {
            return Err(Error::invalid("a disk needs a path"));
        };
        let absolute = std::fs::canonicalize(path).map_err(|cause| not_reached(path, &cause))?;
        let metadata = absolute.metadata().map_err(|cause| not_reached(path, &cause))?;
        let info =
            DeviceInfo { id: route.to_string(), ..discover::describe(&absolute, &metadata)? };
        Ok(Self { info, path: absolute, is_directory: metadata.is_dir() })
    }
}

fn not_reached(path: &str, cause: &std::io::Error) -> Error {
    Error::unavailable(format!("cannot reach '{path}': {cause}"))
}

impl Driver for Volume {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn memory(&self) -> &dyn Memory {
        self
    }

    fn storage(&self) -> Result<&dyn Storage> {
        Ok(self)
    }
}
