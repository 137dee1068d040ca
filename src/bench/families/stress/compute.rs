//! The hottest load that a device has, by the power that it draws under each.

use std::cell::OnceCell;

use super::kernels::{RandomProducts, Squares};
use super::library::LibraryLoad;
use super::traffic::{MemoryTraffic, WithTraffic};
use crate::bench::engine::{
    Context, HOT_ENOUGH, Load, Loop, Peak, RawResult, Refusal, Repeated, Wattmeter,
};
use crate::bench::families::compute::Chains;
use crate::device::DeviceKind;
use crate::device::kernel::Kernel;
use crate::device::number::Number;
use crate::error::{Error, ErrorKind, Result};
use crate::report::{Param, Warning};

#[derive(Clone, Copy, PartialEq)]
enum LoadSource {
    Kernel(Kernel),
    Library,
}

/// The loads to try. Those that are likeliest to be hottest come first.
const SOURCES: [LoadSource; 3] = [
    LoadSource::Kernel(Kernel::Tensor(Number::F16)),
    LoadSource::Library,
    LoadSource::Kernel(Kernel::Squares),
];

/// The load for a device that runs no other, since its bits hardly change. Of our kernels only this
/// has been verified on a card, so only it condemns a card that is always wrong in the same way.
const LAST_RESORT: Kernel = Kernel::Arithmetic(Number::F32);

/// A later load must draw this much more of the limit, so that cards of one model choose alike.
const MIN_GAIN: f64 = 0.05;

/// A load whose first round was right.
struct LoadCandidate<'a> {
    load: Box<dyn Load + 'a>,
    variant: String,
    /// The result's `load` parameter.
    kind: &'static str,
    peak: Option<f64>,
}

/// The state of the search for the hottest load.
struct Search<'a, 'c> {
    context: &'a Context<'c>,
    /// A load borrows its kernel's subject, which is made only if it is tried.
    subjects: &'a [OnceCell<Box<dyn Loop>>; 3],
    /// The way in which an unverified kernel went wrong.
    doubt: Option<String>,
    /// The reason why the last source could not run.
    refusal: Error,
}

pub(super) fn run(context: &mut Context<'_>) -> Result<RawResult> {
    let context = &*context;
    let subjects = Default::default();
    let mut traffic = None;
    let mut search = Search {
        context,
        subjects: &subjects,
        doubt: context.failed_try.map(str::to_owned),
        refusal: Error::unsupported("no variant of this kernel fits the device's limits"),
    };
    let LoadCandidate { mut load, variant, kind, peak } = search.hottest(&mut traffic)?;
    let mut warnings = Vec::new();
    if let Some(cause) = search.doubt {
        let message =
            format!("a hotter kernel, which no such device has verified, was left out ({cause})");
        warnings.push(Warning::new("fallback-load", message));
    }
    let has_traffic = traffic.is_some();
    context.sustain(&mut WithTraffic::new(&mut *load, traffic.as_mut()), variant, |samples| {
        let mut result = RawResult::new(samples, "a multiply-add as two operations")
            .with("load", Param::Text(kind.to_owned()))
            .with_threads(context.driver.threads());
        if has_traffic {
            result = result.with("memory_traffic", Param::Flag(true));
        }
        RawResult { peak: Peak::rated(peak), warnings, ..result }
    })
}

fn cannot_run(error: &Error) -> bool {
    [ErrorKind::Unsupported, ErrorKind::Unavailable].contains(&error.kind())
}

impl<'a> Search<'a, '_> {
    /// Tries the sources until one is hot enough. Without a reading of power, the first will do.
    fn hottest(&mut self, traffic: &mut Option<MemoryTraffic<'a>>) -> Result<LoadCandidate<'a>> {
        let mut meter = Wattmeter::of(self.context.info());
        // The leader is the hottest load so far, with its share of the power limit.
        let mut leader: Option<(LoadCandidate<'a>, f64)> = None;
        for source in SOURCES {
            let Some(mut candidate) = self.prepare(source)? else { continue };
            if leader.is_none() {
                *traffic = MemoryTraffic::new(self.context)?;
            }
            let mut load = WithTraffic::new(&mut *candidate.load, traffic.as_mut());
            let Some(share) = meter.share_under(&mut load)? else {
                return Ok(leader.map_or(candidate, |(leader, _)| leader));
            };
            if share >= HOT_ENOUGH {
                return Ok(candidate);
            }
            if leader.as_ref().is_none_or(|(_, leading_share)| share > leading_share + MIN_GAIN) {
                leader = Some((candidate, share));
            }
        }
        if let Some((candidate, _)) = leader {
            return Ok(candidate);
        }
        let candidate = self.own_kernel(LAST_RESORT)?.ok_or_else(|| self.refusal.clone())?;
        *traffic = MemoryTraffic::new(self.context)?;
        Ok(candidate)
    }

    fn is_verified(&self, source: LoadSource) -> bool {
        source == LoadSource::Kernel(LAST_RESORT) || self.context.info().kind == DeviceKind::Cpu
    }

    /// Makes a load and checks its first round. Returns `None` if this source cannot be used.
    fn prepare(&mut self, source: LoadSource) -> Result<Option<LoadCandidate<'a>>> {
        if !self.is_verified(source) {
            if self.context.failed_try.is_some() {
                return Ok(None);
            }
            self.context.announce_unverified_kernel();
        }
        match source {
            LoadSource::Kernel(kernel) => self.own_kernel(kernel),
            LoadSource::Library => self.library(),
        }
    }

    fn library(&self) -> Result<Option<LoadCandidate<'a>>> {
        let info = self.context.info();
        if info.tensor_cores != Some(true) {
            return Ok(None);
        }
        match LibraryLoad::new(self.context) {
            Ok(library) => Ok(Some(LoadCandidate {
                variant: library.name(),
                load: Box::new(library),
                kind: "library",
                peak: info.peak.matrix(Number::F16),
            })),
            Err(error) if cannot_run(&error) || error.kind() == ErrorKind::OutOfMemory => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn own_kernel(&mut self, kernel: Kernel) -> Result<Option<LoadCandidate<'a>>> {
        let context = self.context;
        let info = context.info();
        let variants = match context.driver.compute()?.variants(kernel, 0) {
            Ok(variants) if variants.is_empty() => return Ok(None),
            Err(error) if cannot_run(&error) => {
                self.refusal = error;
                return Ok(None);
            }
            variants => variants?,
        };
        let [products, squares, chains] = self.subjects;
        let mut kind = "f32";
        let mut peak = info.peak.f32_ops_per_s;
        let subject = if let Kernel::Tensor(number) = kernel {
            kind = "matrix";
            peak = info.peak.matrix(number);
            let made = RandomProducts::new(context, variants[0].product)?;
            products.get_or_init(|| Box::new(made))
        } else if kernel == Kernel::Squares {
            squares.get_or_init(|| Box::new(Squares { is_cpu: info.kind == DeviceKind::Cpu }))
        } else {
            chains.get_or_init(|| Box::new(Chains(Number::F32)))
        };
        match Repeated::new(&**context.driver, context.io, &**subject, &variants) {
            Ok(load) => {
                let variant = load.variant().name.clone();
                Ok(Some(LoadCandidate { load: Box::new(load), variant, kind, peak }))
            }
            Err(Refusal { error, copies_agree: true })
                if !self.is_verified(LoadSource::Kernel(kernel)) =>
            {
                self.doubt = Some(error.reason());
                Ok(None)
            }
            Err(refusal) => Err(refusal.error),
        }
    }
}
