//! Keeping a device's load in step with that of others, which run in other processes.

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
    /// It waits for the start. A sustained load adds its result as it stands.
    Ready(Option<Box<Measurement>>),
    Worked(Progress),
}

/// What was done since the last such signal.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub work: f64,
    /// The time that its kernels took.
    pub seconds: f64,
    /// How much of that time a host thread which did the work was kept from its core.
    pub waited_seconds: f64,
    /// Whether it could stop now, and have a result.
    pub has_enough: bool,
}

/// One host's place in a test between hosts.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(all(test, feature = "cli"), derive(schemars::JsonSchema))]
pub(crate) struct Seat {
    /// This host's devices count on from here.
    pub first_rank: u32,
    /// This counts the devices of all hosts.
    pub ranks: u32,
    /// What the leading host said that the others need to find it. Only the test can read it.
    pub invitation: Option<String>,
}

impl Seat {
    /// Whether this host invites the others, chooses the repeats, and gives the figure.
    pub fn leads(&self) -> bool {
        self.invitation.is_none()
    }
}

pub(crate) trait Group {
    /// After [`Signal::Ready`], this returns only when every device is ready.
    fn signal(&self, signal: Signal);

    fn is_stopped(&self) -> bool;
}

/// A trial that begins with the group's, and goes on until all have their samples.
pub(super) struct InStep<'a> {
    pub trial: &'a mut dyn Trial,
    pub group: &'a dyn Group,
    pub beat: &'a dyn Fn(),
    /// Of the last batch. `None` before the start.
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
        if self.repeats.replace(repeats).is_none() {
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
