//! A load that goes on, round after round, until the group is stopped.

use std::time::{Duration, Instant};

use super::group::{Group, Progress, Signal};
use super::sampler::Batch;
use crate::error::Result;
use crate::host::pauses;

const SIGNAL_EVERY: Duration = Duration::from_millis(100);

/// A rate counts the kernels' own time. A round that takes this much longer has stalled between
/// its kernels, and the rest of its time counts too.
const MAX_UNCOUNTED_SECONDS: f64 = 2.0;

pub(crate) trait Load {
    /// Does a short piece of work, and checks it.
    fn round(&mut self) -> Result<Batch>;

    /// Returns whether the load has done enough work for the device to pass.
    fn has_enough(&self) -> bool {
        true
    }
}

/// Runs rounds and signals their progress, until the group is stopped or a round fails.
pub(super) fn sustain(load: &mut dyn Load, group: &dyn Group) -> Result<()> {
    let mut progress = Progress::default();
    let mut last_signal = Instant::now();
    loop {
        let pauses_before = pauses();
        let start = Instant::now();
        let batch = load.round()?;
        // A round during which the process was paused does not count.
        if pauses() == pauses_before {
            progress.work += batch.work;
            let stalled = start.elapsed().as_secs_f64() - MAX_UNCOUNTED_SECONDS;
            progress.seconds += stalled.max(batch.work / batch.rate());
            progress.waited_seconds += batch.timing.waited_seconds;
        }
        progress.has_enough = load.has_enough();
        let is_stopped = group.is_stopped();
        if is_stopped || last_signal.elapsed() >= SIGNAL_EVERY {
            group.signal(Signal::Worked(std::mem::take(&mut progress)));
            last_signal = Instant::now();
        }
        if is_stopped {
            return Ok(());
        }
    }
}
