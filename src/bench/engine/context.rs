//! What a test gets while it runs one case.

use std::any::Any;
use std::sync::Arc;

use super::axis::Params;
use super::data::BlockIo;
use super::fallback::{PatternsWithFallback, ReplacedKernels};
use super::group::{Group, InStep, Seat, Signal};
use super::load::{Load, sustain};
use super::looped::{Loop, Looped};
use super::patterns::Patterns;
use super::raw_result::RawResult;
use super::room::Headroom;
use super::rules::Rules;
use super::sampler::Samples;
use super::trial::Trial;
use super::tuner;
use crate::device::kernel::Variant;
use crate::device::{Block, DeviceInfo, Driver, MemoryKind};
use crate::dispatch::Target;
use crate::error::{Error, Result};
use crate::report::Measurement;

/// What a family keeps from test to test, since filling it takes longer than measuring.
pub(crate) trait Workspace: Any {
    /// Returns the bytes of the device's memory that dropping the workspace would free.
    fn held_bytes(&self) -> u64;
}

/// The devices, sizes and services that a test uses to run one case.
pub(crate) struct Context<'a> {
    pub target: &'a Target,
    /// The case's other devices.
    pub peers: &'a [Target],
    /// The case's place on each of the test's axes.
    pub params: &'a Params,
    /// The device's driver, narrowed by the test's axes.
    pub driver: &'a Arc<dyn Driver>,
    /// The memory that was free for the case as it began.
    pub room: &'a Headroom,
    pub io: BlockIo<'a>,
    /// The size of one buffer, or 0 if the test takes none.
    pub bytes: u64,
    /// Whether the case fixes the buffer size. If it does not, the test may use less.
    pub is_size_fixed: bool,
    /// The failure with which an unverified kernel ended an earlier worker's try at this case.
    pub failed_try: Option<&'a str>,
    /// Passes the leading host's invitation on to the others.
    pub invite: &'a dyn Fn(String),
    pub(super) seat: Option<&'a Seat>,
    pub(super) group: Option<&'a dyn Group>,
    pub(super) judge: &'a dyn Fn(RawResult) -> Result<Measurement>,
    pub(super) rules: Rules,
    pub(super) replaced: &'a ReplacedKernels,
    pub(super) kept: &'a mut Option<Box<dyn Workspace>>,
    pub(super) under_load: &'a mut dyn FnMut(),
    /// Reads how much of the device's memory is free now.
    pub available_bytes: &'a dyn Fn() -> Result<Option<u64>>,
}

impl<'a> Context<'a> {
    pub fn info(&self) -> &'a DeviceInfo {
        &self.target.info
    }

    pub fn seat(&self) -> Result<&'a Seat> {
        self.seat.ok_or_else(|| Error::unsupported("this test runs only between hosts"))
    }

    /// Returns the sampling rules, for a test that takes its own samples.
    pub fn rules(&self) -> Rules {
        self.rules
    }

    /// Allocates a block, and places its pages where they will be used.
    pub fn alloc(&self, kind: MemoryKind, bytes: u64) -> Result<Box<dyn Block>> {
        let mut block = self.driver.memory().alloc(kind, bytes)?;
        self.driver.memory().place(&mut *block)?;
        (self.io.beat)();
        Ok(block)
    }

    /// Allocates a block of the device's memory, and writes these bytes to it.
    pub fn upload(&self, bytes: &[u8]) -> Result<Box<dyn Block>> {
        let mut block = self.alloc(MemoryKind::Device, bytes.len() as u64)?;
        block.write(0, bytes)?;
        Ok(block)
    }

    /// Tunes, samples and verifies a trial, in step with the group if there is one.
    pub fn sample(&mut self, trial: &mut dyn Trial) -> Result<Samples> {
        let rules = &self.rules;
        let beat = self.io.beat;
        let Some(group) = self.group else {
            return tuner::measure(trial, rules, beat, self.under_load);
        };
        let mut in_step = InStep { trial, group, beat, repeats: None };
        tuner::measure(&mut in_step, rules, beat, self.under_load)
    }

    /// Runs a load until the group is stopped. Its result has the figure of the first round; the
    /// group gets the rest as progress.
    pub fn sustain(
        &self,
        load: &mut dyn Load,
        variant: String,
        describe: impl FnOnce(Samples) -> RawResult,
    ) -> Result<RawResult> {
        let group = self.group.ok_or_else(|| Error::unsupported("nothing would stop this load"))?;
        let first_round = load.round()?;
        let result = describe(Samples::from_batches(&[first_round], variant));
        let measurement = (self.judge)(result.clone())?;
        group.signal(Signal::Ready(Some(Box::new(measurement))));
        sustain(load, group)?;
        Ok(result)
    }

    /// Tells the group that, from now until the start, a crash or a hang may be a kernel's own
    /// fault.
    pub fn announce_unverified_kernel(&self) {
        if let Some(group) = self.group {
            group.signal(Signal::Trying);
        }
    }

    /// Tunes, samples and verifies a kernel that loops on the device.
    pub fn sample_loop(&mut self, subject: &dyn Loop, variants: &[Variant]) -> Result<Samples> {
        let driver = self.driver;
        let mut looped = Looped::new(&**driver, self.io, subject, variants)?;
        self.sample(&mut looped)
    }

    /// Returns the helper that fills and checks blocks in the device's own memory. It is for tests
    /// of that memory, to which a wrong fill is a finding.
    pub fn patterns(&self) -> Patterns<'a> {
        Patterns { io: self.io, owner: Some(&**self.driver) }
    }

    /// Returns a helper that fills and checks blocks, and lets the host replace a faulty kernel. It
    /// is for tests that only need their buffers to be right.
    pub fn patterns_with_fallback(&self) -> PatternsWithFallback<'a> {
        PatternsWithFallback { patterns: self.patterns(), replaced: self.replaced }
    }

    /// Takes what the family's last test kept, if it is wanted. Otherwise it is freed.
    pub fn take_kept<T: Workspace>(&mut self, is_wanted: impl Fn(&T) -> bool) -> Option<T> {
        let kept: Box<dyn Any> = self.kept.take()?;
        let kept: T = *kept.downcast::<T>().ok()?;
        if is_wanted(&kept) { Some(kept) } else { None }
    }

    /// Frees what the family's last test kept.
    pub fn drop_kept(&mut self) {
        *self.kept = None;
    }

    /// Keeps a workspace for the family's next test.
    pub fn keep(&mut self, workspace: impl Workspace) {
        *self.kept = Some(Box::new(workspace));
    }
}
