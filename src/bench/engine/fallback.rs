//! Fills and checks a test's buffers. The device's fill and check kernels only save time, so where
//! one is at fault the host does its job, and the figure stands.
//!
//! A kernel is at fault if it fails twice in the same way while the host finds the memory sound.
//! A failure that does not repeat is the device's, and ends the test. A crash can spoil the driver's
//! context for good, so after one the case is tried again in a new worker, without these kernels.

use std::cell::{Cell, RefCell};

use super::data::BlockIo;
use super::patterns::Patterns;
use crate::device::kernel::Kernel;
use crate::device::pattern::Pattern;
use crate::device::{Block, Driver};
use crate::error::{Error, ErrorKind, Result};
use crate::report::Warning;

/// What went wrong with each kernel that the host has replaced in this case.
#[derive(Default)]
pub(super) struct ReplacedKernels {
    fill: RefCell<Option<String>>,
    check: RefCell<Option<String>>,
    /// The failure with which a fill or check kernel ended an earlier worker's try at this case.
    earlier_crash: Option<String>,
    has_crashed: Cell<bool>,
}

impl ReplacedKernels {
    pub fn new(earlier_crash: Option<String>) -> Self {
        Self { earlier_crash, ..Self::default() }
    }

    /// Returns whether the driver failed while a fill or check kernel ran.
    pub fn has_crashed(&self) -> bool {
        self.has_crashed.get()
    }

    fn note_crash(&self, error: &Error) {
        if error.kind() == ErrorKind::Driver {
            self.has_crashed.set(true);
        }
    }

    pub fn warnings(&self) -> Vec<Warning> {
        let mut warnings = Vec::new();
        for (job, cause) in [("filled", &self.fill), ("checked", &self.check)] {
            if let Some(cause) = &*cause.borrow() {
                let message =
                    format!("the host {job} the buffers, since a helper kernel failed: {cause}");
                warnings.push(Warning::new("host-fallback", message));
            }
        }
        warnings
    }
}

/// Fills and checks blocks on the device, or on the host where a kernel is at fault.
#[derive(Clone, Copy)]
pub(crate) struct PatternsWithFallback<'a> {
    pub(super) patterns: Patterns<'a>,
    pub(super) replaced: &'a ReplacedKernels,
}

impl<'a> PatternsWithFallback<'a> {
    /// Returns a copy that works on blocks in another device's memory, or in the host's if `owner`
    /// is `None`.
    pub fn for_owner(self, owner: Option<&'a dyn Driver>) -> Self {
        Self { patterns: Patterns { owner, ..self.patterns }, ..self }
    }

    pub fn io(self) -> BlockIo<'a> {
        self.patterns.io
    }

    /// Leaves the pattern in the block. What a kernel wrote has been checked.
    pub fn fill(self, block: &mut dyn Block, bytes: u64, pattern: Pattern) -> Result<()> {
        let host = self.patterns.on_host();
        if !self.uses(Kernel::Fill(pattern.formula), bytes, &self.replaced.fill) {
            host.fill(block, bytes, pattern)?;
            return Ok(());
        }
        let Err(error) = self.fill_on_device(block, bytes, pattern) else { return Ok(()) };
        self.replaced.note_crash(&error);
        let second_try = self.fill_on_device(block, bytes, pattern);
        if !is_same_failure(&error, second_try) {
            return Err(error);
        }
        host.fill(block, bytes, pattern)?;
        host.check(block, bytes, pattern)?;
        self.replaced.fill.replace(Some(error.reason()));
        Ok(())
    }

    /// Checks every word, and leaves the block as it was.
    pub fn check(self, block: &mut dyn Block, bytes: u64, pattern: Pattern) -> Result<()> {
        let host = self.patterns.on_host();
        if !self.uses(Kernel::Check(pattern.formula), bytes, &self.replaced.check) {
            return host.check(block, bytes, pattern);
        }
        let Err(error) = self.patterns.check_on_device(block, bytes, pattern) else {
            return Ok(());
        };
        self.replaced.note_crash(&error);
        host.check(block, bytes, pattern)?;
        let second_try = self.patterns.check_on_device(block, bytes, pattern);
        if !is_same_failure(&error, second_try) {
            return Err(error);
        }
        self.replaced.check.replace(Some(error.reason()));
        Ok(())
    }

    fn fill_on_device(self, block: &mut dyn Block, bytes: u64, pattern: Pattern) -> Result<()> {
        self.patterns.fill(block, bytes, pattern)?;
        self.check(block, bytes, pattern)
    }

    /// Returns whether the device has this kernel and it has not failed. If the driver rejects the
    /// kernel, or an earlier try crashed, that is recorded in `failure`.
    fn uses(self, kernel: Kernel, bytes: u64, failure: &RefCell<Option<String>>) -> bool {
        if failure.borrow().is_some() {
            return false;
        }
        let cause = match self.patterns.has(kernel, bytes) {
            Ok(true) => self.replaced.earlier_crash.clone(),
            Ok(false) => return false,
            Err(error) => Some(error.reason()),
        };
        failure.replace(cause);
        failure.borrow().is_none()
    }
}

fn is_same_failure(first: &Error, second: Result<()>) -> bool {
    second.is_err_and(|second| second.reason() == first.reason())
}
