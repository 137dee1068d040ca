//! A disk's throughput and latency, past the page cache.
//!
//! Every sector holds the same incompressible body under a stamp of its place and age. Stamps
//! are checked after every batch, and whole sectors at the end: long pauses for checking would
//! let a rate-limited disk save up credit, and seem faster.

use std::time::{Duration, Instant};

use crate::bench::engine::data::POISON;
use crate::bench::engine::{
    Buffers, Context, Noise, RawResult, Rules, Sizes, Test, Trial, Unit, Workspace,
};
use crate::device::{DeviceKind, Requests, TestFile, Timing};
use crate::error::{Error, Result};
use crate::host::Region;
use crate::report::{Param, Warning};
use crate::statistics::hash;
use crate::units::{GIB, MIB};

pub(crate) const TESTS: &[Test] = &[READ, WRITE, RANDOM_READ, LATENCY];

const READ: Test = Test {
    name: "disk.read",
    unit: Unit::BytesPerSecond,
    revision: 1,
    is_default: true,
    suits: |device| device.kind == DeviceKind::Disk,
    sizes: Sizes::Chosen(|_| GIB),
    buffers: Buffers::on_device(1),
    axes: &[],
    sweep: None,
    rules: |sampling| Rules::in_samples(sampling.budget_or(1.5), 15.0),
    noise: Noise::between_runs(0.2, 0.2),
    floor: |_| None,
    run: |context| run(context, SEQUENTIAL),
};
const WRITE: Test = Test {
    name: "disk.write",
    run: |context| run(context, Access { writes: true, ..SEQUENTIAL }),
    ..READ
};
const RANDOM_READ: Test = Test {
    name: "disk.random-read",
    unit: Unit::RequestsPerSecond,
    run: |context| run(context, RANDOM),
    ..READ
};
const LATENCY: Test = Test {
    name: "disk.latency",
    unit: Unit::Seconds,
    run: |context| run(context, Access { depth: 1, requests_per_run: 1, ..RANDOM }),
    ..READ
};

const SECTOR: usize = 4096;
const STAMP: usize = 16;
const BODY_BYTES: u64 = MIB;
const BATCH_BYTES: u64 = 64 * MIB;

/// On a slow disk, a scratch file of our own choosing ends where this runs out.
const PREPARATION: Duration = Duration::from_secs(4);

#[derive(Clone, Copy)]
struct Access {
    writes: bool,
    is_random: bool,
    block_bytes: u64,
    depth: usize,
    /// Several times the depth, so that the queue is full for most of even one run.
    requests_per_run: u64,
}

const SEQUENTIAL: Access =
    Access { writes: false, is_random: false, block_bytes: MIB, depth: 8, requests_per_run: 32 };
const RANDOM: Access = Access {
    writes: false,
    is_random: true,
    block_bytes: SECTOR as u64,
    depth: 32,
    requests_per_run: 256,
};

/// The file that the four tests share.
struct SharedFile {
    file: Box<dyn TestFile>,
    /// The size that it was made for, and how much of it the tests use.
    wanted: u64,
    bytes: u64,
    memory: Region,
    body: Vec<u8>,
    /// How often each large block has been written. Empty for an existing file.
    ages: Vec<u64>,
}

impl Workspace for SharedFile {
    fn held_bytes(&self) -> u64 {
        if self.ages.is_empty() { 0 } else { self.wanted }
    }
}

impl SharedFile {
    fn prepare(context: &Context<'_>, wanted: u64) -> Result<Self> {
        let mut file = context.driver.storage()?.test_file()?;
        let is_ours = !context.is_size_fixed;
        let bytes = match file.existing_bytes() {
            Some(len) if is_ours => len,
            Some(len) if len < wanted => {
                return Err(Error::unavailable(format!("the file has only {len} bytes")));
            }
            _ => wanted,
        };
        let bytes = bytes - bytes % if bytes < MIB { SECTOR as u64 } else { MIB };
        if bytes == 0 {
            return Err(Error::unavailable(format!(
                "this test needs a file of at least {SECTOR} bytes"
            )));
        }
        let mut ages = Vec::new();
        if file.existing_bytes().is_none() {
            file.reserve(bytes)?;
            ages.resize(bytes.div_ceil(MIB) as usize, 0);
        }
        let body = (0..BODY_BYTES / 8).flat_map(|nth| hash(nth).to_le_bytes()).collect();
        let mut workspace =
            Self { file, wanted, bytes, memory: Region::new(BATCH_BYTES.min(bytes))?, body, ages };
        workspace.lay_bodies();
        let start = Instant::now();
        for done in (0..bytes).step_by(BATCH_BYTES as usize).take(workspace.ages.len()) {
            if is_ours && start.elapsed() > PREPARATION {
                workspace.bytes = done;
                break;
            }
            let offsets: Vec<u64> =
                (done..bytes.min(done + BATCH_BYTES)).step_by(MIB as usize).collect();
            workspace.transfer(
                &offsets,
                Access { writes: true, block_bytes: MIB.min(bytes), ..SEQUENTIAL },
            )?;
            (context.io.beat)();
        }
        Ok(workspace)
    }

    fn lay_bodies(&mut self) {
        self.memory
            .chunks_mut(self.body.len())
            .for_each(|block| block.copy_from_slice(&self.body[..block.len()]));
    }

    fn stamp(ages: &[u64], offset: u64) -> [u8; STAMP] {
        bytemuck::cast([offset, ages[(offset / MIB) as usize]])
    }

    /// Each sector of the memory, with its offset in the file.
    fn sectors<'a>(
        memory: &'a mut [u8],
        offsets: &'a [u64],
        block_bytes: u64,
    ) -> impl Iterator<Item = (u64, &'a mut [u8])> {
        let blocks = offsets.iter().zip(memory.chunks_mut(block_bytes as usize));
        blocks.flat_map(|(offset, block)| (*offset..).step_by(SECTOR).zip(block.chunks_mut(SECTOR)))
    }

    /// Writes or reads one batch. For a write, the memory must hold the bodies.
    fn transfer(&mut self, offsets: &[u64], access: Access) -> Result<Timing> {
        if access.writes {
            offsets.iter().for_each(|offset| self.ages[(offset / MIB) as usize] += 1);
        }
        for (offset, sector) in Self::sectors(&mut self.memory, offsets, access.block_bytes) {
            sector[..STAMP].copy_from_slice(&if access.writes {
                Self::stamp(&self.ages, offset)
            } else {
                [POISON; STAMP]
            });
        }
        let requests = Requests {
            offsets,
            block_bytes: access.block_bytes as usize,
            depth: access.depth,
            memory: &mut self.memory,
        };
        let timing =
            if access.writes { self.file.write(requests)? } else { self.file.read(requests)? };
        self.verify(offsets, access.block_bytes, STAMP).map(|()| timing)
    }

    /// Checks the first `len` bytes of each sector in memory, where the file's contents are ours.
    fn verify(&mut self, offsets: &[u64], block_bytes: u64, len: usize) -> Result<()> {
        let is_wrong = |(offset, sector): &(u64, &mut [u8])| {
            let body = &self.body[(offset % BODY_BYTES) as usize..];
            sector[..STAMP] != Self::stamp(&self.ages, *offset)
                || sector[STAMP..len] != body[STAMP..len]
        };
        match Self::sectors(&mut self.memory, offsets, block_bytes)
            .filter(|_| !self.ages.is_empty())
            .find(is_wrong)
        {
            Some((offset, _)) => Err(Error::wrong_answer(format!(
                "the sector at byte {offset} is not what was written"
            ))),
            None => Ok(()),
        }
    }
}

struct Accesses<'a> {
    workspace: &'a mut SharedFile,
    access: Access,
    issued: u64,
    last_batch: Vec<u64>,
}

impl Trial for Accesses<'_> {
    fn variants(&self) -> Vec<String> {
        vec![self.workspace.file.engine(self.access.depth).to_owned()]
    }

    fn run(&mut self, _: usize, repeats: u64) -> Result<Timing> {
        let Access { block_bytes, is_random, .. } = self.access;
        let (blocks, most) = (
            self.workspace.bytes / block_bytes,
            self.workspace.memory[..].len() as u64 / block_bytes,
        );
        let (end, mut host_seconds) = (self.issued + repeats * self.access.requests_per_run, 0.0);
        while self.issued < end {
            let batch = self.issued..end.min(self.issued + most.min(blocks));
            self.issued = batch.end;
            self.last_batch = batch
                .map(|nth| if is_random { hash(nth) } else { nth } % blocks * block_bytes)
                .collect();
            host_seconds += self.workspace.transfer(&self.last_batch, self.access)?.host_seconds;
        }
        Ok(Timing::new(host_seconds, None))
    }

    fn work(&self, _: usize) -> f64 {
        (self.access.requests_per_run
            * if self.access.is_random { 1 } else { self.access.block_bytes }) as f64
    }

    /// A write needs no poison: its stamps are newer than anything in the file.
    fn poison(&mut self, _: usize) -> Result<()> {
        if self.access.writes {
            self.workspace.lay_bodies()
        } else {
            self.workspace.memory.fill(POISON)
        }
        Ok(())
    }

    fn check(&mut self, _: usize) -> Result<()> {
        let (workspace, block_bytes) = (&mut *self.workspace, self.access.block_bytes);
        if workspace.ages.is_empty() {
            // The contents are unknown, so a plain second read must agree with the first.
            let offsets = &self.last_batch[..self.last_batch.len().min(8)];
            let first = workspace.memory[..offsets.len() * block_bytes as usize].to_vec();
            workspace.memory[..first.len()].fill(0);
            workspace.transfer(offsets, Access { depth: 1, ..self.access })?;
            let agrees = workspace.memory.starts_with(&first);
            return agrees.then_some(()).ok_or_else(|| {
                Error::wrong_answer("two reads differ; is the file being written?")
            });
        }
        if self.access.writes {
            workspace.memory.fill(POISON);
            workspace.transfer(&self.last_batch, Access { writes: false, ..self.access })?;
        }
        workspace.verify(&self.last_batch, block_bytes, SECTOR)
    }
}

fn run(context: &mut Context<'_>, access: Access) -> Result<RawResult> {
    let wanted = context.bytes;
    let mut workspace = match context.take_kept(|kept: &SharedFile| kept.wanted == wanted) {
        Some(kept) => kept,
        None => SharedFile::prepare(context, wanted)?,
    };
    if access.writes && workspace.ages.is_empty() {
        return Err(Error::unsupported(
            "an existing file is only ever read; name a directory to test writing",
        ));
    }
    let block_bytes = access.block_bytes.min(workspace.bytes);
    let access = Access {
        block_bytes,
        depth: access.depth.min((workspace.bytes / block_bytes) as usize),
        ..access
    };
    // Each test starts elsewhere, so that the drive's own cache does not hold its blocks.
    let issued = hash(access.depth as u64) >> 32;
    let samples = context.sample(&mut Accesses {
        workspace: &mut workspace,
        access,
        issued,
        last_batch: Vec::new(),
    })?;
    let cached_because = workspace.file.cached_because(workspace.bytes);
    let counts = match access {
        Access { writes: true, .. } => "bytes written and flushed",
        Access { is_random: true, .. } => "one read",
        _ => "bytes read",
    };
    let mut result = RawResult::new(samples, counts)
        .with("size_bytes", Param::Integer(workspace.bytes))
        .with("block_bytes", Param::Integer(block_bytes))
        .with("depth", Param::Integer(access.depth as u64))
        .with("cached", Param::Flag(cached_because.is_some()));
    result.warnings.extend(cached_because.map(|cause| {
        Warning::new("cached", format!("cached, and not the disk's own speed: {cause}"))
    }));
    context.keep(workspace);
    Ok(result)
}
