//! Keeps a device's load in step with the loads of others, which run in other processes.

use serde::{Deserialize, Serialize};

use super::trial::Trial;
use crate::device::Timing;
use crate::error::Result;
use crate::report::Measurement;

/// What a device tells whoever keeps the group in step.
#[derive(Serialize, Deserialize)]
pub(crate) enum Signal {
    /// A kernel is about to run that no card of this kind has verified.
    Trying,
    /// The device waits for the start. A sustained load adds its result so far.
    Ready(Option<Box<Measurement>>),
    /// The device has done some more work.
    Worked(Progress),
}

/// The work that a device did since its last [`Signal::Worked`].
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub work: f64,
    /// The time that the kernels took.
    pub seconds: f64,
    /// The part of the kernels' time for which a working host thread was kept from its core.
    pub waited_seconds: f64,
    /// Whether the device could stop now and have a result.
    pub has_enough: bool,
}

/// One host's place in a test between hosts.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(all(test, feature = "cli"), derive(schemars::JsonSchema))]
pub(crate) struct Seat {
    /// The rank of this host's first device. Its other devices have the next ranks.
    pub first_rank: u32,
    /// The number of devices on all hosts.
    pub ranks: u32,
    /// The text that the other hosts need to find the leading one. Only the test can read it.
    pub invitation: Option<String>,
}

impl Seat {
    /// Returns whether this host invites the others, chooses the repeats, and gives the figure.
    pub fn leads(&self) -> bool {
        self.invitation.is_none()
    }
}

/// One device's connection to whoever keeps the group in step.
pub(crate) trait Group {
    /// Sends a signal. After [`Signal::Ready`], this returns only when every device is ready.
    fn signal(&self, signal: Signal);

    fn is_stopped(&self) -> bool;
}

/// A trial that begins with the group's, and goes on until all have their samples.
pub(super) struct InStep<'a> {
    pub trial: &'a mut dyn Trial,
    pub group: &'a dyn Group,
    pub beat: &'a dyn Fn(),
    /// The number of runs in the last batch, or `None` before the start.
    pub repeats: Option<u64>,
}

impl Trial for InStep<'_> {
    fn variants(&self) -> Vec<String> {
        self.trial.variants()
    }

    fn rehearse(&mut self, variant: usize) -> Result<()> {
        self.trial.rehearse(variant)
    }

    fn run(&mut self, variant: usize, repeats: u64) -> Result<Timing> {
        let is_first_batch = self.repeats.is_none();
        self.repeats = Some(repeats);
        if is_first_batch {
            self.group.signal(Signal::Ready(None));
        }
        self.trial.run(variant, repeats)
    }

    fn work(&self, variant: usize) -> f64 {
        self.trial.work(variant)
    }

    fn poison(&mut self, variant: usize) -> Result<()> {
        self.trial.poison(variant)
    }

    fn check(&mut self, variant: usize) -> Result<()> {
        self.group.signal(Signal::Worked(Progress { has_enough: true, ..Progress::default() }));
        while !self.group.is_stopped() {
            self.trial.run(variant, self.repeats.unwrap_or(1))?;
            (self.beat)();
        }
        self.trial.check(variant)
    }
}
