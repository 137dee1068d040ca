//! A trial of a kernel that loops on the device, so that one launch can be made long enough.

use super::data::BlockIo;
use super::trial::Trial;
use crate::device::kernel::{Kernel, Variant};
use crate::device::{Block, Compute, Driver, Job, MemoryKind, Timing};
use crate::error::{ErrorKind, Result};

/// A launch should take this long: enough to hide its start and end, and far short of a display
/// driver's timeout.
const LAUNCH_SECONDS: f64 = 0.004;

/// A launch grows by at most this factor at once, since a short launch's time is mostly overhead.
const MAX_GROWTH: u32 = 16;

/// A rehearsal is this many of the shortest launches long. A loop that is unrolled four times then
/// runs both its body and its remainder, and a sum must survive from one step to the next.
const REHEARSAL_LENGTH: u32 = 5;

/// A wrong answer's reason says this if every group of threads gave the same one.
pub(crate) const WRONG_ALIKE: &str = "every copy of the answer is wrong alike";

/// The steps of one launch: `first`, times a power of `factor`, and at most `max`.
#[derive(Clone, Copy)]
pub(crate) struct Steps {
    pub first: u32,
    pub factor: u32,
    pub max: u32,
}

/// A kernel that loops on the device, with its inputs and the check of its output.
pub(crate) trait Loop {
    fn kernel(&self) -> Kernel;

    /// Returns the buffers that the kernel reads, and how many bytes of them.
    fn inputs(&self) -> (Vec<&dyn Block>, u64);

    fn steps(&self, variant: &Variant) -> Steps;

    /// Returns the bytes or operations of one step.
    fn work(&self, variant: &Variant) -> f64;

    fn check(
        &self,
        io: BlockIo<'_>,
        output: &dyn Block,
        variant: &Variant,
        steps: u32,
    ) -> Result<()>;
}

/// A variant, and the number of steps in one launch of it.
pub(super) struct LoopedVariant {
    pub variant: Variant,
    steps: u32,
}

/// The [`Trial`] of a [`Loop`].
pub(crate) struct Looped<'a> {
    compute: &'a dyn Compute,
    io: BlockIo<'a>,
    subject: &'a dyn Loop,
    /// The kernel's variants, each with its current launch length.
    pub(super) variants: Vec<LoopedVariant>,
    pub(super) output: Box<dyn Block>,
    /// The shortest time that a launch is made to take.
    pub(super) launch_seconds: f64,
}

impl<'a> Looped<'a> {
    pub fn new(
        driver: &'a dyn Driver,
        io: BlockIo<'a>,
        subject: &'a dyn Loop,
        variants: &[Variant],
    ) -> Result<Self> {
        let lanes = variants.iter().map(|variant| variant.lanes).max().unwrap_or(1);
        let mut output = driver.memory().alloc(MemoryKind::Device, 4 * lanes)?;
        driver.memory().place(&mut *output)?;
        let mut looped_variants = Vec::new();
        for variant in variants {
            looped_variants.push(LoopedVariant {
                variant: variant.clone(),
                steps: subject.steps(variant).first,
            });
        }
        Ok(Self {
            compute: driver.compute()?,
            io,
            subject,
            variants: looped_variants,
            output,
            launch_seconds: LAUNCH_SECONDS,
        })
    }

    /// Returns whether all copies of the answer are equal. Every group of threads computes the
    /// same, so a device that is at fault seldom agrees with itself.
    fn copies_agree(&self, variant: &Variant) -> Result<bool> {
        let mut copy = vec![0u32; variant.words_in_a_copy()];
        self.output.read(0, bytemuck::cast_slice_mut(&mut copy))?;
        let mut agree = true;
        self.io.visit(&*self.output, 4 * variant.lanes, |first, words| {
            let wanted = copy.iter().cycle().skip(first as usize % copy.len());
            agree &= words.iter().zip(wanted).all(|(word, wanted)| word == wanted);
            Ok(())
        })?;
        Ok(agree)
    }

    /// Raises a variant's steps until one launch takes long enough.
    fn lengthen(&mut self, index: usize) -> Result<()> {
        let Steps { factor, max, .. } = self.subject.steps(&self.variants[index].variant);
        while self.variants[index].steps < max {
            // The faster of two runs counts, so that one stall does not leave the launch short.
            let first = self.run(index, 1)?;
            let second = self.run(index, 1)?;
            let seconds = first.host_seconds.min(second.host_seconds);
            if seconds >= self.launch_seconds {
                break;
            }
            let mut growth = factor;
            while growth * factor <= MAX_GROWTH && seconds * f64::from(growth) < self.launch_seconds
            {
                growth *= factor;
            }
            let steps = &mut self.variants[index].steps;
            *steps = (*steps * growth).min(max);
        }
        Ok(())
    }
}

impl Trial for Looped<'_> {
    fn variants(&self) -> Vec<String> {
        self.variants.iter().map(|looped| looped.variant.name.clone()).collect()
    }

    fn rehearse(&mut self, index: usize) -> Result<()> {
        let Steps { first, max, .. } = self.subject.steps(&self.variants[index].variant);
        self.variants[index].steps = (first * REHEARSAL_LENGTH).min(max);
        self.poison(index)?;
        self.run(index, 1)?;
        self.check(index)?;
        self.variants[index].steps = first;
        self.lengthen(index)
    }

    fn run(&mut self, index: usize, repeats: u64) -> Result<Timing> {
        let LoopedVariant { variant, steps } = &self.variants[index];
        let (inputs, bytes) = self.subject.inputs();
        let job = Job {
            kernel: self.subject.kernel(),
            inputs: &inputs,
            output: &mut *self.output,
            bytes,
            argument: *steps,
            closed_links: None,
        };
        self.compute.run(job, variant, repeats)
    }

    fn work(&self, index: usize) -> f64 {
        let LoopedVariant { variant, steps } = &self.variants[index];
        self.subject.work(variant) * f64::from(*steps)
    }

    fn poison(&mut self, index: usize) -> Result<()> {
        self.io.poison(&mut *self.output, 4 * self.variants[index].variant.lanes)
    }

    fn check(&mut self, index: usize) -> Result<()> {
        let LoopedVariant { variant, steps } = &self.variants[index];
        let Err(error) = self.subject.check(self.io, &*self.output, variant, *steps) else {
            return Ok(());
        };
        let error = error.because(format!("in {}", variant.name));
        if error.kind() == ErrorKind::WrongAnswer && self.copies_agree(variant).unwrap_or(false) {
            return Err(error.because(WRONG_ALIKE));
        }
        Err(error)
    }
}
