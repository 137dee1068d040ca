//! The time of one kernel launch.

use super::chase::expect_word;
use crate::bench::engine::{Context, RawResult, Trial};
use crate::device::{Block, Compute, MemoryKind, Timing};
use crate::error::Result;

struct RoundTrips<'a> {
    compute: &'a dyn Compute,
    output: Box<dyn Block>,
    /// The word that the kernel stores. It is new for each batch, so that only the last one's work
    /// can pass the check.
    token: u32,
}

impl Trial for RoundTrips<'_> {
    fn variants(&self) -> Vec<String> {
        vec!["one thread that stores one word".to_owned()]
    }

    fn rehearse(&mut self, variant: usize) -> Result<()> {
        self.run(variant, 1).map(drop)
    }

    fn run(&mut self, _: usize, repeats: u64) -> Result<Timing> {
        self.token += 1;
        self.compute.round_trips(&mut *self.output, self.token, repeats)
    }

    fn work(&self, _: usize) -> f64 {
        1.0
    }

    fn poison(&mut self, _: usize) -> Result<()> {
        self.output.write(0, &[0; 4])
    }

    fn check(&mut self, _: usize) -> Result<()> {
        expect_word(&*self.output, self.token, "the kernel stored")
    }
}

pub(super) fn run(context: &mut Context<'_>) -> Result<RawResult> {
    let driver = context.driver;
    let mut trial = RoundTrips {
        compute: driver.compute()?,
        output: context.alloc(MemoryKind::Device, 64)?,
        token: 0,
    };
    Ok(RawResult::new(context.sample(&mut trial)?, "launch and wait"))
}
