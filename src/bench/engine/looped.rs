//! A trial of a kernel that loops on the device, so that one launch can be made long enough.

use super::data::BlockIo;
use super::trial::Trial;
use crate::device::kernel::{Kernel, Variant};
use crate::device::{Block, Compute, Driver, Job, MemoryKind, Timing};
use crate::error::{ErrorKind, Result};

/// Long enough to hide a launch's start and end, and far short of a display driver's timeout.
const LAUNCH_SECONDS: f64 = 0.004;

/// The most that a launch grows at once, since a short one's time is mostly not its steps'.
const MAX_GROWTH: u32 = 16;

/// A rehearsal is this many of the shortest launches long. A loop that is unrolled four times then
/// runs both its body and its remainder, and a sum must survive from one step to the next.
const REHEARSAL_LENGTH: u32 = 5;

/// A wrong answer's reason says this if every group of threads gave the same one.
pub(crate) const WRONG_ALIKE: &str = "every copy of the answer is wrong alike";

/// The steps of one launch: `first`, times a power of `factor`, and at most `most`.
#[derive(Clone, Copy)]
pub(crate) struct Steps {
    pub first: u32,
    pub factor: u32,
    pub most: u32,
}

/// What differs between such kernels.
pub(crate) trait Loop {
    fn kernel(&self) -> Kernel;

    /// The buffers that it reads, and how much of them.
    fn inputs(&self) -> (Vec<&dyn Block>, u64);

    fn steps(&self, variant: &Variant) -> Steps;

    /// The bytes or operations of one step.
    fn work(&self, variant: &Variant) -> f64;

    fn check(
        &self,
        io: BlockIo<'_>,
        output: &dyn Block,
        variant: &Variant,
        steps: u32,
    ) -> Result<()>;
}

pub(crate) struct Looped<'a> {
    compute: &'a dyn Compute,
    io: BlockIo<'a>,
    subject: &'a dyn Loop,
    /// Each with the steps of one launch.
    pub(super) variants: Vec<(Variant, u32)>,
    pub(super) output: Box<dyn Block>,
    /// The least that a launch is made to take.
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
        let variants = variants.iter().map(|v| (v.clone(), subject.steps(v).first)).collect();
        Ok(Self {
            compute: driver.compute()?,
            io,
            subject,
            variants,
            output,
            launch_seconds: LAUNCH_SECONDS,
        })
    }

    /// Every group of threads computes the same, so a device that is at fault seldom agrees with
    /// itself.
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

    fn lengthen(&mut self, variant: usize) -> Result<()> {
        let Steps { factor, most, .. } = self.subject.steps(&self.variants[variant].0);
        while self.variants[variant].1 < most {
            // The better of two, so that one stall does not leave the launch short.
            let seconds =
                self.run(variant, 1)?.host_seconds.min(self.run(variant, 1)?.host_seconds);
            if seconds >= self.launch_seconds {
                break;
            }
            let mut growth = factor;
            while growth * factor <= MAX_GROWTH && seconds * f64::from(growth) < self.launch_seconds
            {
                growth *= factor;
            }
            let steps = &mut self.variants[variant].1;
            *steps = (*steps * growth).min(most);
        }
        Ok(())
    }
}

impl Trial for Looped<'_> {
    fn variants(&self) -> Vec<String> {
        self.variants.iter().map(|(variant, _)| variant.name.clone()).collect()
    }

    fn rehearse(&mut self, variant: usize) -> Result<()> {
        let Steps { first, most, .. } = self.subject.steps(&self.variants[variant].0);
        self.variants[variant].1 = (first * REHEARSAL_LENGTH).min(most);
        self.poison(variant)?;
        self.run(variant, 1)?;
        self.check(variant)?;
        self.variants[variant].1 = first;
        self.lengthen(variant)
    }

    fn run(&mut self, variant: usize, repeats: u64) -> Result<Timing> {
        let ((variant, steps), (inputs, bytes)) = (&self.variants[variant], self.subject.inputs());
        let (kernel, output) = (self.subject.kernel(), &mut *self.output);
        self.compute.run(
            Job { kernel, inputs: &inputs, output, bytes, argument: *steps, closed_links: None },
            variant,
            repeats,
        )
    }

    fn work(&self, variant: usize) -> f64 {
        let (variant, steps) = &self.variants[variant];
        self.subject.work(variant) * f64::from(*steps)
    }

    fn poison(&mut self, variant: usize) -> Result<()> {
        self.io.poison(&mut *self.output, 4 * self.variants[variant].0.lanes)
    }

    fn check(&mut self, variant: usize) -> Result<()> {
        let (variant, steps) = &self.variants[variant];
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
