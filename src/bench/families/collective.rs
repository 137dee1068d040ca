//! All-reduce and all-to-all over several GPUs, through the vendor's library.

use crate::bench::engine::data::BlockIo;
use crate::bench::engine::{
    Axis, AxisLayout, AxisValue, Buffers, CacheUse, Context, Floor, Noise, RawResult, Rules, Scope,
    Sizes, Sweep, Test, Trial, Unit, is_accelerator,
};
use crate::device::pattern::written_word;
use crate::device::{
    Block, Collective, Communicator, DeviceInfo, MemoryKind, PeerPath, Timing, Transfer,
};
use crate::dispatch;
use crate::error::{Error, Result};
use crate::report::Param;
use crate::units::{GIB, MIB};

pub(crate) const TESTS: &[Test] = &[ALL_REDUCE, ALL_TO_ALL];

const ALL_REDUCE: Test = Test {
    name: "collective.all-reduce",
    unit: Unit::BytesPerSecond,
    revision: 1,
    is_default: false,
    suits: is_accelerator,
    sizes: Sizes::Chosen(|_| GIB),
    buffers: Buffers::on_device(2),
    axes: &[Axis::new(ranks, AxisLayout::Devices)],
    sweep: Some(Sweep { is_default: false, caches: CacheUse::None }),
    rules: Rules::steady_load,
    noise: Noise::between_runs(0.08, 0.1),
    floor,
    run: |context| run(context, Collective::AllReduce),
};
const ALL_TO_ALL: Test = Test {
    name: "collective.all-to-all",
    floor: |_| None,
    run: |context| run(context, Collective::AllToAll),
    ..ALL_REDUCE
};

/// Healthy nodes reach three quarters of a card's NVLink rate with large buffers, and a third with
/// the smallest that is judged.
fn floor(device: &DeviceInfo) -> Option<Floor> {
    nvlink_rate(device)?;
    Some(Floor {
        share: 0.25,
        from_bytes: 256 * MIB,
        peak: |device, _| nvlink_rate(device),
        is_of_a_library: true,
        cause: "an NVLink or NVSwitch link that is down or retrying, or NCCL not using NVLink",
        remedy: "see 'devtool info --topology' and the fabric manager's log, and unset NCCL_P2P_DISABLE",
    })
}

/// Returns the rate of the card's slowest path, if NVLink joins it to every other card.
fn nvlink_rate(device: &DeviceInfo) -> Option<f64> {
    let mut slowest = None;
    for path in &device.topology.as_ref()?.peers {
        if path.link.as_deref() != Some(PeerPath::NVLINK) {
            return None;
        }
        slowest = Some(path.bytes_per_s?.min(slowest.unwrap_or(f64::INFINITY)));
    }
    slowest
}

/// Gives the first GPU of a group the group's one case, and the other GPUs none.
fn ranks(scope: &Scope<'_>) -> Vec<AxisValue> {
    match &scope.gpu_group()[..] {
        [first, others @ ..] if first.route == scope.target.route && !others.is_empty() => {
            vec![AxisValue {
                devices: others.iter().copied().cloned().collect(),
                params: vec![("ranks", Param::Integer(others.len() as u64 + 1))],
            }]
        }
        _ => Vec::new(),
    }
}

/// Returns the sum of the words at this index over `ranks` ranks, whose numbers from 1 on add up to
/// `weight`. No word is zero, and f32 holds the sum of 64 ranks exactly.
fn sum_of(ranks: u32, weight: u32, index: u64) -> u32 {
    let random = written_word(index as u32, 1);
    ((ranks * (random >> 16) + weight * (1 + random % 1024)) as f32).to_bits()
}

fn input(rank: usize, index: u64) -> u32 {
    sum_of(1, rank as u32 + 1, index)
}

struct Rank {
    route: String,
    from: Box<dyn Block>,
    to: Box<dyn Block>,
}

struct Ranks<'a> {
    /// The communicator comes first, so that it is dropped before the buffers.
    communicator: Box<dyn Communicator>,
    collective: Collective,
    io: BlockIo<'a>,
    ranks: Vec<Rank>,
    bytes: u64,
}

impl Trial for Ranks<'_> {
    fn variants(&self) -> Vec<String> {
        vec![self.communicator.name()]
    }

    fn rehearse(&mut self, variant: usize) -> Result<()> {
        for (rank, Rank { from, .. }) in self.ranks.iter_mut().enumerate() {
            self.io.fill(&mut **from, self.bytes, &|first, words| {
                for (index, word) in (first..).zip(words) {
                    *word = input(rank, index);
                }
            })?;
        }
        // The library connects the cards at its first use.
        self.run(variant, 1).map(drop)
    }

    fn run(&mut self, _: usize, repeats: u64) -> Result<Timing> {
        let ranks = self.ranks.iter_mut().map(|Rank { from, to, .. }| Transfer {
            from: &**from,
            to: &mut **to,
            bytes: self.bytes,
        });
        self.communicator.run(self.collective, &mut ranks.collect::<Vec<_>>(), repeats)
    }

    /// Returns the fewest bytes that each rank must send, which is how nccl-tests counts bus
    /// bandwidth.
    fn work(&self, _: usize) -> f64 {
        let ranks = self.ranks.len() as f64;
        let passes = if self.collective == Collective::AllReduce { 2.0 } else { 1.0 };
        self.bytes as f64 * passes * (ranks - 1.0) / ranks
    }

    fn poison(&mut self, _: usize) -> Result<()> {
        for rank in &mut self.ranks {
            self.io.poison(&mut *rank.to, self.bytes)?;
        }
        Ok(())
    }

    fn check(&mut self, _: usize) -> Result<()> {
        let count = self.ranks.len() as u32;
        let part = self.bytes / 4 / u64::from(count);
        for (rank, Rank { route, to, .. }) in (0..).zip(&self.ranks) {
            let checked = self.io.check(&**to, self.bytes, 0, &|first, words| {
                for (index, word) in (first..).zip(words) {
                    *word = match self.collective {
                        Collective::AllReduce => sum_of(count, count * (count + 1) / 2, index),
                        Collective::AllToAll => {
                            input((index / part) as usize, rank * part + index % part)
                        }
                    };
                }
            });
            checked.map_err(|error| error.because(format!("on {route}")))?;
        }
        Ok(())
    }
}

fn run(context: &mut Context<'_>, collective: Collective) -> Result<RawResult> {
    let count = context.peers.len() as u64 + 1;
    if !(2..=64).contains(&count) {
        return Err(Error::unsupported("this test needs from 2 to 64 GPUs on one API"));
    }
    // As in nccl-tests, each part of an all-to-all is a whole number of 16 bytes.
    let granule = if collective == Collective::AllToAll { 16 * count } else { 4 };
    let bytes = context.bytes / granule * granule;
    if bytes == 0 {
        return Err(Error::unavailable(format!(
            "this test needs a size of at least {granule} bytes"
        )));
    }
    let mut ranks = Vec::new();
    for target in std::iter::once(context.target).chain(context.peers) {
        let device = dispatch::open(target)?;
        let memory = device.driver().memory();
        let from = memory.alloc(MemoryKind::Device, bytes)?;
        let to = memory.alloc(MemoryKind::Device, bytes)?;
        ranks.push(Rank { route: target.route.to_string(), from, to });
        (context.io.beat)();
    }
    let inputs: Vec<&dyn Block> = ranks.iter().map(|Rank { from, .. }| &**from).collect();
    let communicator = context.driver.copier()?.communicator(&inputs)?;
    let samples =
        context.sample(&mut Ranks { communicator, collective, io: context.io, ranks, bytes })?;
    let counts = match collective {
        Collective::AllReduce => "bus bandwidth: the buffer times 2 (n - 1) / n",
        Collective::AllToAll => "bus bandwidth: the buffer times (n - 1) / n",
    };
    Ok(RawResult::new(samples, counts))
}
