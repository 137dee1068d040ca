//! The time that work took, by the host's clock and by the device's.

use std::time::Instant;

use crate::error::Result;

/// The time that a batch of work took.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timing {
    /// The time from submitting the work until the wait for it ended.
    pub host_seconds: f64,
    /// The time by the device's own clock. The sampler decides whether to believe it.
    pub device_seconds: Option<f64>,
    /// The longest time for which one of the working host threads was kept from its core.
    pub waited_seconds: f64,
}

impl Timing {
    pub fn new(host_seconds: f64, device_seconds: Option<f64>) -> Self {
        Self { host_seconds, device_seconds, waited_seconds: 0.0 }
    }

    pub fn on_host(work: impl FnOnce() -> Result<()>) -> Result<Timing> {
        let start = Instant::now();
        work()?;
        Ok(Timing::new(start.elapsed().as_secs_f64(), None))
    }
}
