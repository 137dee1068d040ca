//! Picking from a driver's list of devices.

use crate::device::{DriverFacts, FoundDevice, Route};
use crate::error::{Error, Result};

/// Returns the devices that answered. A device that failed is left out, and the first such failure
/// is noted as the driver's partial fault.
pub(super) fn working_devices(
    found: impl IntoIterator<Item = Result<FoundDevice>>,
    driver: &mut DriverFacts,
) -> Result<Vec<FoundDevice>> {
    let mut working = Vec::new();
    for device in found {
        match device {
            Ok(device) => working.push(device),
            Err(error) => {
                driver.partial_fault.get_or_insert_with(|| error.to_string());
            }
        }
    }
    if working.is_empty() && driver.partial_fault.is_none() {
        return Err(Error::unavailable("the driver lists no device"));
    }
    Ok(working)
}

/// Returns the device that a route's index picks.
pub(super) fn nth<T>(devices: impl IntoIterator<Item = T>, route: &Route) -> Result<T> {
    let device = devices.into_iter().nth(route.index()? as usize);
    device.ok_or_else(|| Error::unavailable("the driver does not list this device"))
}
