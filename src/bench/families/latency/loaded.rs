//! The time of one dependent load while the other cores read memory, from not at all to flat out.

use super::chase::{HOPS_PER_RUN, Ring};
use crate::bench::engine::{
    Axis, AxisLayout, AxisValue, Context, Parameter, RawResult, Scope, Trial, Workspace,
};
use crate::device::pattern::{Pattern, sum};
use crate::device::{Block, Cores, LoadedChase, MemoryKind, Timing};
use crate::error::{Error, Result};

/// The share of their time that the other threads spend reading.
const LOAD: Parameter = Parameter {
    name: "load_percent",
    title: "Load",
    cell: |percent| format!("{percent}%"),
    label: |percent| format!("{percent}% load"),
    flag: None,
};

/// With many cores, memory is saturated at a small share, so the steps are finest there.
const PERCENTS: [u64; 7] = [0, 5, 10, 20, 40, 70, 100];

pub(super) const BY_LOAD: Axis = Axis::new(loads, AxisLayout::Curve(&LOAD));

/// A thread pauses after each piece. One takes microseconds, so the load is even.
const PIECE_BYTES: usize = 32 << 10;

fn loads(_: &Scope<'_>) -> Vec<AxisValue> {
    PERCENTS.iter().map(|percent| LOAD.at(*percent)).collect()
}

/// The buffers that all points of a curve share.
struct CurveBuffers {
    bytes: u64,
    /// The number of threads that placed the pages.
    threads: Option<u32>,
    ring: Ring,
    traffic: Box<dyn Block>,
    /// The checksum of each piece of the traffic.
    sums: Vec<u32>,
    pieces_read: Vec<u64>,
}

impl Workspace for CurveBuffers {
    fn held_bytes(&self) -> u64 {
        2 * self.bytes
    }
}

impl CurveBuffers {
    fn new(context: &Context<'_>) -> Result<Self> {
        let bytes = context.bytes;
        let ring = Ring::new(context, bytes)?;
        let mut traffic = context.alloc(MemoryKind::Device, bytes)?;
        context
            .io
            .fill(&mut *traffic, bytes, &|first, page| Pattern::floats(1).page(first, page))?;
        let mut sums = vec![0u32; bytes as usize / PIECE_BYTES];
        context.io.visit(&*traffic, (sums.len() * PIECE_BYTES) as u64, |first, page| {
            let piece = &mut sums[first as usize * 4 / PIECE_BYTES];
            *piece = piece.wrapping_add(sum(page));
            Ok(())
        })?;
        let threads = context.driver.threads();
        Ok(Self { bytes, threads, ring, traffic, sums, pieces_read: Vec::new() })
    }
}

struct UnderLoad<'a> {
    cores: &'a dyn Cores,
    buffers: &'a mut CurveBuffers,
    percent: u32,
    /// The bytes that the other threads read while the samples were taken.
    drawn_bytes: u64,
    /// The time that the samples took.
    seconds: f64,
}

impl Trial for UnderLoad<'_> {
    fn variants(&self) -> Vec<String> {
        vec!["one thread, while the others read".to_owned()]
    }

    fn rehearse(&mut self, variant: usize) -> Result<()> {
        if self.buffers.ring.hops == 0 {
            self.run(variant, self.buffers.ring.runs_to_settle())?;
        }
        self.check(variant)
    }

    fn run(&mut self, _: usize, repeats: u64) -> Result<Timing> {
        let CurveBuffers { ring, traffic, sums, pieces_read, .. } = self.buffers;
        let hops = repeats * u64::from(HOPS_PER_RUN);
        ring.hops += hops;
        let (timing, drawn_bytes) = self.cores.chase_under_load(LoadedChase {
            links: &mut ring.links,
            hops,
            traffic: &**traffic,
            piece_bytes: PIECE_BYTES,
            sums,
            percent: self.percent,
            pieces_read,
        })?;
        self.drawn_bytes += drawn_bytes;
        self.seconds += timing.host_seconds;
        Ok(timing)
    }

    fn work(&self, _: usize) -> f64 {
        HOPS_PER_RUN.into()
    }

    /// The position depends on every hop so far, so only the count of the load begins anew.
    fn poison(&mut self, _: usize) -> Result<()> {
        self.drawn_bytes = 0;
        self.seconds = 0.0;
        Ok(())
    }

    fn check(&mut self, _: usize) -> Result<()> {
        self.buffers.ring.check()
    }
}

pub(super) fn run(context: &mut Context<'_>) -> Result<RawResult> {
    let driver = context.driver;
    let bytes = context.bytes;
    let threads = driver.threads();
    let reach = driver.compute()?.chase_reach();
    if bytes > reach {
        return Err(Error::unavailable(format!("a chase reaches at most {reach} bytes")));
    }
    if threads < Some(2) {
        return Err(Error::unavailable("this test needs two threads or more"));
    }
    let kept =
        context.take_kept(|kept: &CurveBuffers| kept.bytes == bytes && kept.threads == threads);
    let mut buffers = match kept {
        Some(kept) => kept,
        None => CurveBuffers::new(context)?,
    };
    let mut trial = UnderLoad {
        cores: driver.cores()?,
        buffers: &mut buffers,
        percent: LOAD.value_in(context.params).unwrap_or(0) as u32,
        drawn_bytes: 0,
        seconds: 0.0,
    };
    let samples = context.sample(&mut trial)?;
    let load_bytes_per_s = Some(trial.drawn_bytes as f64 / trial.seconds);
    let result = buffers.ring.result(samples, context.info(), bytes).with_threads(threads);
    context.keep(buffers);
    Ok(RawResult { load_bytes_per_s, ..result })
}
