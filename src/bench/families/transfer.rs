//! Transfers between the host and a device, and between two GPUs.

use crate::bench::engine::{
    Axis, AxisLayout, AxisValue, Buffers, CacheUse, Context, Floor, Noise, PatternsWithFallback,
    Peak, RawResult, Rules, Scope, Sizes, Sweep, Test, Trial, Unit, Workspace, is_accelerator,
};
use crate::device::pattern::Pattern;
use crate::device::{
    Block, Copier, DeviceInfo, MemoryKind, PcieDistance, PeerPath, Timing, Transfer,
};
use crate::dispatch::{self, Target};
use crate::error::{Error, Result};
use crate::host::{NodeBinding, Region};
use crate::report::{Measurement, Param, Warning};
use crate::units::{KIB, MIB};

pub(crate) const TESTS: &[Test] =
    &[UPLOAD, DOWNLOAD, UPLOAD_PAGEABLE, DOWNLOAD_PAGEABLE, DUPLEX, PEER];

const UPLOAD: Test = Test {
    name: "transfer.upload",
    unit: Unit::BytesPerSecond,
    revision: 1,
    is_default: true,
    suits: is_accelerator,
    sizes: Sizes::Chosen(|_| 256 * MIB),
    buffers: Buffers { device: 1, host: 1 },
    axes: &[],
    sweep: Some(Sweep { is_default: true, caches: CacheUse::None }),
    rules: Rules::steady_load,
    noise: Noise::between_runs(0.05, 0.1),
    floor,
    run: |context| with_host(context, &[(Location::Pinned, Location::Device)]),
};
const DOWNLOAD: Test = Test {
    name: "transfer.download",
    run: |context| with_host(context, &[(Location::Device, Location::Pinned)]),
    ..UPLOAD
};
const UPLOAD_PAGEABLE: Test = Test {
    name: "transfer.upload-pageable",
    noise: Noise::between_runs(0.25, 0.25),
    floor: |_| None,
    is_default: false,
    sweep: Some(Sweep { is_default: false, caches: CacheUse::None }),
    run: |context| with_host(context, &[(Location::Pageable, Location::Device)]),
    ..UPLOAD
};
const DOWNLOAD_PAGEABLE: Test = Test {
    name: "transfer.download-pageable",
    run: |context| with_host(context, &[(Location::Device, Location::Pageable)]),
    ..UPLOAD_PAGEABLE
};
const DUPLEX: Test = Test {
    name: "transfer.duplex",
    noise: Noise::between_runs(0.15, 0.15),
    buffers: Buffers { device: 2, host: 2 },
    run: |context| {
        with_host(
            context,
            &[(Location::Pinned, Location::Device), (Location::Device, Location::Pinned)],
        )
    },
    ..UPLOAD_PAGEABLE
};
const PEER: Test = Test {
    name: "transfer.peer",
    noise: UPLOAD.noise,
    axes: &[Axis::new(peers, AxisLayout::Devices)],
    sweep: None,
    buffers: Buffers::on_device(1),
    floor: peer_floor,
    run: to_peer,
    ..UPLOAD_PAGEABLE
};

fn floor(device: &DeviceInfo) -> Option<Floor> {
    device.peak.link_bytes_per_s?;
    Some(Floor {
        share: 0.45,
        from_bytes: 16 * MIB,
        // Cards may share a switch by design.
        peak: |_, result| if ran_alone(result) { result.peak } else { None },
        is_of_a_library: false,
        cause: "a slower link or switch between the card and the CPU, or slow host memory",
        remedy: "reseat the card and its riser, and check the slot's and the IOMMU's settings",
    })
}

fn ran_alone(result: &Measurement) -> bool {
    result.integer("together").is_none_or(|devices| devices == 1)
}

fn peer_floor(device: &DeviceInfo) -> Option<Floor> {
    device.topology.as_ref()?.peers.iter().find(|path| can_be_filled(path))?;
    Some(Floor {
        share: 0.45,
        from_bytes: 128 * MIB,
        peak: |device, result| {
            let Some(Param::Text(peer)) = result.params.get("peer") else { return None };
            if can_be_filled(device.path_to(peer)?) && ran_alone(result) {
                result.peak
            } else {
                None
            }
        },
        is_of_a_library: false,
        cause: "a link between the cards that is down or retrying, or copies that are staged through the host",
        remedy: "see 'devtool info --topology' and the fabric manager's log; on PCIe, turn ACS off",
    })
}

/// Returns whether one copy comes near this path's peak. Through a CPU it may not, and AMD's copy
/// engine fills only one link.
fn can_be_filled(path: &PeerPath) -> bool {
    match path.link.as_deref() {
        Some(PeerPath::NVLINK) => true,
        Some(PeerPath::XGMI) => path.links == Some(1),
        _ => path.pcie_path.as_deref() == Some(PcieDistance::Switch.name()),
    }
}

fn peers(scope: &Scope<'_>) -> Vec<AxisValue> {
    let mut peers = scope.gpu_group();
    let target_index = peers.iter().position(|peer| peer.info.id == scope.target.info.id);
    if scope.is_together {
        // Then at each turn every card sends to a different one.
        peers.rotate_left(target_index.unwrap_or(0));
    }
    peers.retain(|peer| peer.info.id != scope.target.info.id);
    peers.into_iter().map(peer_value).collect()
}

fn peer_value(peer: &Target) -> AxisValue {
    AxisValue {
        devices: vec![peer.clone()],
        params: vec![("peer", Param::Text(peer.route.to_string()))],
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Location {
    Device,
    Pinned,
    Pageable,
}

/// The source or the target of a copy.
struct End<'a> {
    location: Location,
    block: Box<dyn Block>,
    patterns: PatternsWithFallback<'a>,
}

impl<'a> End<'a> {
    fn new(context: &Context<'a>, location: Location) -> Result<Self> {
        let block = match location {
            Location::Device => context.alloc(MemoryKind::Device, context.bytes)?,
            Location::Pinned => context.alloc(MemoryKind::Pinned, context.bytes)?,
            Location::Pageable => Box::new(Region::new(context.bytes)?),
        };
        Ok(Self::of(context, location, block))
    }

    fn of(context: &Context<'a>, location: Location, block: Box<dyn Block>) -> Self {
        let owner = if location == Location::Device { Some(&**context.driver) } else { None };
        Self { location, block, patterns: context.patterns_with_fallback().for_owner(owner) }
    }
}

/// The buffers of the last test, since pinning takes longer than measuring.
struct KeptBuffers(Vec<(Location, Box<dyn Block>)>);

impl KeptBuffers {
    /// Makes an end from a kept buffer in this location, or else from a new one.
    fn take_end<'a>(&mut self, context: &Context<'a>, location: Location) -> Result<End<'a>> {
        let Some(index) = self.0.iter().position(|(kept, _)| *kept == location) else {
            return End::new(context, location);
        };
        let (_, block) = self.0.swap_remove(index);
        Ok(End::of(context, location, block))
    }
}

impl Workspace for KeptBuffers {
    fn held_bytes(&self) -> u64 {
        self.0.first().map_or(0, |(_, block)| block.len())
    }
}

struct Transfers<'a> {
    /// The driver's copy engine. It is `None` for pageable memory, which goes through the driver's
    /// plain read and write.
    copier: Option<&'a dyn Copier>,
    /// The copies that run at once, each as its source and its target.
    legs: Vec<(End<'a>, End<'a>)>,
    bytes: u64,
}

/// A rehearsal checks this much of each copy.
const REHEARSAL_BYTES: u64 = 64 * KIB;

fn pattern(leg: u32) -> Pattern {
    Pattern::floats(10 + leg)
}

impl Transfers<'_> {
    fn poison_over(&mut self, bytes: u64) -> Result<()> {
        for (_, to) in &mut self.legs {
            to.patterns.io().poison(&mut *to.block, bytes)?;
        }
        Ok(())
    }

    fn check_over(&mut self, bytes: u64) -> Result<()> {
        for (index, (_, to)) in (0..).zip(&mut self.legs) {
            to.patterns.check(&mut *to.block, bytes, pattern(index))?;
        }
        Ok(())
    }
}

impl Trial for Transfers<'_> {
    fn variants(&self) -> Vec<String> {
        let name =
            if self.copier.is_some() { "the driver's copy" } else { "the driver's staged copy" };
        vec![name.to_owned()]
    }

    fn rehearse(&mut self, variant: usize) -> Result<()> {
        for (index, (from, _)) in (0..).zip(&mut self.legs) {
            from.patterns.fill(&mut *from.block, self.bytes, pattern(index))?;
        }
        // Transfers that do nothing take no time, so the sampler would ask for ever more of them.
        let bytes = self.bytes.min(REHEARSAL_BYTES);
        self.poison_over(bytes)?;
        self.run(variant, 1)?;
        self.check_over(bytes)
    }

    fn run(&mut self, _: usize, repeats: u64) -> Result<Timing> {
        let bytes = self.bytes;
        let mut transfers: Vec<_> = self
            .legs
            .iter_mut()
            .map(|(from, to)| Transfer { from: &*from.block, to: &mut *to.block, bytes })
            .collect();
        match (self.copier, &mut transfers[..]) {
            (Some(copier), transfers) => copier.run(transfers, repeats),
            (None, transfers) => Timing::on_host(|| {
                (0..repeats).try_for_each(|_| {
                    transfers.iter_mut().try_for_each(|t| t.to.copy_from(0, t.from, 0, bytes))
                })
            }),
        }
    }

    fn work(&self, _: usize) -> f64 {
        self.bytes as f64 * self.legs.len() as f64
    }

    fn poison(&mut self, _: usize) -> Result<()> {
        self.poison_over(self.bytes)
    }

    fn check(&mut self, _: usize) -> Result<()> {
        self.check_over(self.bytes)
    }
}

/// Measures copies between the host and the device. Each leg is a source and a target.
fn with_host(context: &mut Context<'_>, legs: &[(Location, Location)]) -> Result<RawResult> {
    let bytes = context.bytes;
    let driver = context.driver;
    let info = context.info();
    let is_pageable =
        legs.iter().any(|(from, to)| *from == Location::Pageable || *to == Location::Pageable);
    let copier = driver.copier()?;
    let copier = if is_pageable { None } else { Some(copier) };
    // Host memory lands on the node of the thread that allocates it.
    let binding = info.numa_node.map(|node| (node, NodeBinding::to(node)));
    let directions = legs.len();
    let is_plain = directions == 1 && !is_pageable;
    let kept = context.take_kept(|kept: &KeptBuffers| is_plain && kept.held_bytes() == bytes);
    let mut kept = kept.unwrap_or(KeptBuffers(Vec::new()));
    let mut ends = Vec::new();
    for (from, to) in legs {
        let from = kept.take_end(context, *from)?;
        let to = kept.take_end(context, *to)?;
        ends.push((from, to));
    }
    let mut copies = Transfers { copier, legs: ends, bytes };
    let samples = context.sample(&mut copies)?;
    if let Some((from, to)) = copies.legs.pop()
        && is_plain
    {
        context.keep(KeptBuffers(vec![(from.location, from.block), (to.location, to.block)]));
    }
    let mut result = RawResult::new(
        samples,
        if directions == 1 { "the buffer once" } else { "both directions together" },
    );
    // The host's own copy to the driver's staging buffer is what limits pageable memory.
    let link = if is_pageable { None } else { info.peak.link_bytes_per_s };
    result.peak = Peak::rated(link.map(|link| link * directions as f64));
    result.crosses_link = true;
    match binding {
        Some((node, NodeBinding::Bound { .. })) => {
            result.placement = Some(format!("NUMA node {node}, the card's own"));
        }
        Some((node, NodeBinding::Refused)) => {
            result.placement = Some(format!("away from the card's NUMA node {node}"));
            let message =
                format!("the card is on NUMA node {node}, where this process may not run");
            result.warnings.push(Warning::new("far-numa-node", message));
        }
        _ => {}
    }
    Ok(result)
}

fn to_peer(context: &mut Context<'_>) -> Result<RawResult> {
    let bytes = context.bytes;
    context.drop_kept();
    let other = context
        .peers
        .first()
        .ok_or_else(|| Error::unsupported("there is no second GPU on this API"))?;
    let peer = dispatch::open(other)?;
    let driver = context.driver;
    let copier = driver.copier()?;
    let target = peer.driver().memory().alloc(MemoryKind::Device, bytes)?;
    let is_direct = copier.connect(&*target)?;
    let patterns = context.patterns_with_fallback().for_owner(Some(&**peer.driver()));
    let legs = vec![(
        End::new(context, Location::Device)?,
        End { location: Location::Device, block: target, patterns },
    )];
    let samples = context.sample(&mut Transfers { copier: Some(copier), legs, bytes })?;
    // A staged copy is held to a link that it should have used, but not to PCIe.
    let path = context.info().path_to(&other.info.id);
    let path = path.filter(|path| is_direct || path.link.as_deref() != Some(PeerPath::PCIE));
    let result = RawResult::new(samples, "the buffer once").with("direct", Param::Flag(is_direct));
    Ok(RawResult { peak: Peak::rated(path.and_then(|path| path.bytes_per_s)), ..result })
}
