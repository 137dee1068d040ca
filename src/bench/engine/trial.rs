//! What the sampler and the tuner need of a test.

use crate::device::Timing;
use crate::error::Result;

/// Something to measure, in one or more variants.
pub(crate) trait Trial {
    /// Returns the variants' names. The other methods take an index into this list.
    fn variants(&self) -> Vec<String>;

    /// Gets a variant ready, and checks it on a small scale, so that a wrong one cannot win.
    fn rehearse(&mut self, _variant: usize) -> Result<()> {
        Ok(())
    }

    /// Runs a variant `repeats` times, and returns the time of all runs together.
    fn run(&mut self, variant: usize, repeats: u64) -> Result<Timing>;

    /// Returns the bytes or operations of one run.
    fn work(&self, variant: usize) -> f64;

    /// Overwrites the output, so that only work done from now on can pass [`check`](Self::check).
    fn poison(&mut self, variant: usize) -> Result<()>;

    /// Fails unless the output is right.
    fn check(&mut self, variant: usize) -> Result<()>;
}
