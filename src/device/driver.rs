//! The traits that a backend implements.
//!
//! Every call returns only when the device has finished its work, so nothing is ever still
//! queued on a block that is freed or reused.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::cores::Cores;
use super::info::{Board, DeviceInfo};
use super::job::{Job, MatrixJob};
use super::kernel::{Kernel, Variant};
use super::memory::{Block, Memory, check_range};
use super::name::{Api, Route};
use super::node::Node;
use super::number::Number;
use super::pool::Pool;
use super::readings::Readings;
use super::storage::Storage;
use super::timing::Timing;
use super::topology::Wiring;
use crate::error::{Error, Result};

/// Finds and opens the devices of one driver stack.
pub(crate) trait Backend: Sync {
    fn name(&self) -> &'static str;

    fn serves(&self, api: Api) -> bool {
        api.0 == self.name()
    }

    /// What to try when its driver is broken.
    fn remedy(&self) -> Option<&'static str> {
        None
    }

    /// Whether its devices exist only once a user names them.
    fn only_when_named(&self) -> bool {
        false
    }

    /// Why a route that it serves leads nowhere, where that is known without a driver.
    fn rules_out(&self, _route: &Route) -> Option<String> {
        None
    }

    /// The variables that hide cards from this backend.
    fn mask(&self) -> Option<Mask> {
        None
    }

    /// The vendor whose cards' peaks only this backend knows.
    fn knows_peaks_of(&self) -> Option<&'static str> {
        None
    }

    /// Lists devices without creating a context. An `Unavailable` error means that there is no
    /// driver or no device; any other, that a driver is there and broken.
    fn discover(&self, named: &[Route], driver: &mut DriverFacts) -> Result<Vec<FoundDevice>>;

    fn open(&self, route: &Route) -> Result<Arc<dyn Driver>>;
}

/// The environment variables by which a vendor's API hides its cards.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mask {
    pub vendor: &'static str,
    pub variables: &'static [&'static str],
    /// Another vendor's variables that it obeys too.
    pub borrowed: &'static [&'static str],
}

/// What a backend learnt of its driver, whether or not that then worked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct DriverFacts {
    pub library: Option<String>,
    pub version: Option<String>,
    /// What is wrong with a part of the driver while the rest works.
    pub partial_fault: Option<String>,
    /// The named routes that lead nowhere, and why.
    pub dead_ends: Vec<(Route, String)>,
}

/// How good a route is for measuring its card; the first is the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum RouteRank {
    Native,
    Portable,
    Fallback,
    /// It only allocates and copies.
    WithoutKernels,
}

/// A device as one route sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FoundDevice {
    pub route: Route,
    pub rank: RouteRank,
    /// Windows' adapter id, which is more reliable there than the PCI address.
    pub luid: Option<u64>,
    pub info: DeviceInfo,
}

impl FoundDevice {
    pub fn new(route: Route, rank: RouteRank, info: DeviceInfo) -> Self {
        Self { info: DeviceInfo { id: route.to_string(), ..info }, route, rank, luid: None }
    }
}

/// An open device. It offers only what it really has.
pub(crate) trait Driver: Send + Sync {
    fn info(&self) -> &DeviceInfo;

    fn memory(&self) -> &dyn Memory;

    fn copier(&self) -> Result<&dyn Copier> {
        Err(Error::unsupported("this device has no copy engine apart from the host"))
    }

    fn compute(&self) -> Result<&dyn Compute> {
        Err(Error::unsupported("this device runs no kernels"))
    }

    fn storage(&self) -> Result<&dyn Storage> {
        Err(Error::unsupported("this device is not a disk; try disk:PATH"))
    }

    fn cores(&self) -> Result<&dyn Cores> {
        Err(Error::unsupported("only a CPU has cores that a test can choose"))
    }

    /// Times calls that have no clock on the device, such as allocations.
    fn time_calls(&self, calls: &mut dyn FnMut() -> Result<()>) -> Result<Timing> {
        Timing::on_host(calls)
    }

    /// The host threads that run its kernels, where the user may choose them.
    fn threads(&self) -> Option<u32> {
        None
    }

    /// The same device with another number of [`threads`](Self::threads).
    fn with_threads(&self, _threads: u32) -> Result<Arc<dyn Driver>> {
        Err(Error::unsupported("this device chooses its own threads"))
    }

    /// The same device with only one NUMA node's cores, and its blocks on one node's memory.
    fn on_nodes(&self, _cores: u32, _memory: u32) -> Result<Arc<dyn Driver>> {
        Err(Error::unsupported("this device has no NUMA nodes"))
    }
}

/// A copy of the first `bytes` of one block to another.
pub(crate) struct Transfer<'a> {
    pub from: &'a dyn Block,
    pub to: &'a mut dyn Block,
    pub bytes: u64,
}

impl Transfer<'_> {
    pub fn check(&self) -> Result<()> {
        check_range(0, self.bytes, self.from.len().min(self.to.len()))
    }
}

/// The driver's own copies: within the device, to and from pinned memory, and to peers.
pub(crate) trait Copier {
    /// Runs the transfers at the same time, `repeats` times each.
    fn run(&self, transfers: &mut [Transfer<'_>], repeats: u64) -> Result<Timing>;

    fn can_copy_during(&self) -> bool {
        false
    }

    /// Repeats a copy within the device, while `work` runs its kernels there.
    fn copy_during(
        &self,
        _transfer: Transfer<'_>,
        _repeats: u64,
        _work: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        Err(Error::unsupported("this API cannot copy beside a kernel"))
    }

    /// Prepares copies to `block`'s device, and tells whether they bypass the host.
    fn connect(&self, _block: &dyn Block) -> Result<bool> {
        Err(Error::unsupported("this API has no copies between GPUs"))
    }

    /// Joins the devices of these blocks, one for each rank, through the vendor's library.
    fn communicator(&self, _ranks: &[&dyn Block]) -> Result<Box<dyn Communicator>> {
        Err(Error::unsupported("collectives are measured through CUDA and ROCm only"))
    }

    /// Does the same as one host of several, and returns when all have joined.
    fn join_hosts(
        &self,
        _ranks: &[&dyn Block],
        _as: Membership<'_>,
    ) -> Result<Box<dyn Communicator>> {
        Err(Error::unsupported("collectives are measured through CUDA and ROCm only"))
    }
}

/// One host's place in a group of ranks that spans several.
pub(crate) struct Membership<'a> {
    /// This host's ranks count on from here.
    pub first_rank: u32,
    /// This counts the ranks of all hosts.
    pub ranks: u32,
    pub rendezvous: Rendezvous<'a>,
}

pub(crate) enum Rendezvous<'a> {
    /// This host makes the group's id, and publishes it through this function.
    Found(&'a dyn Fn(&[u8])),
    Join(Vec<u8>),
}

/// Each rank's buffers are arrays of `f32`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Collective {
    /// Every rank gets the sum of all ranks' buffers.
    AllReduce,
    /// The buffers are in equal parts, and part `j` of rank `i` becomes part `i` of rank `j`.
    AllToAll,
}

pub(crate) trait Communicator {
    /// The library and its version.
    fn name(&self) -> String;

    /// `ranks` has each one's input and output, of one size.
    fn run(
        &self,
        collective: Collective,
        ranks: &mut [Transfer<'_>],
        repeats: u64,
    ) -> Result<Timing>;

    /// In a group of two, the second rank sends its input to the first one's output.
    fn send_to_first(&self, ranks: &mut [Transfer<'_>], repeats: u64) -> Result<Timing>;
}

pub(crate) trait Compute {
    /// The ways to run a kernel over buffers of this size, the likeliest winner first.
    fn variants(&self, kernel: Kernel, bytes: u64) -> Result<Vec<Variant>>;

    /// Runs a job `repeats` times, back to back.
    fn run(&self, job: Job<'_>, variant: &Variant, repeats: u64) -> Result<Timing>;

    /// The largest buffer that one `Chase` can reach.
    fn chase_reach(&self) -> u64 {
        4 << 32
    }

    /// `count` times over, launches one thread that stores `token` in `output`, and waits.
    fn round_trips(&self, _output: &mut dyn Block, _token: u32, _count: u64) -> Result<Timing> {
        Err(Error::unsupported("this device has no kernel launch"))
    }

    /// The library that multiplies such matrices here.
    fn matrix_library(&self, _number: Number) -> Result<String> {
        Err(Error::unsupported("matrix products are measured through CUDA and ROCm only"))
    }

    fn multiply(&self, job: MatrixJob<'_>, _repeats: u64) -> Result<Timing> {
        Err(Error::unsupported(format!("this route multiplies no {} matrices", job.number.name())))
    }
}

/// Live readings for the devices that one interface knows, by whatever route they are used.
pub(crate) trait Monitor: Send {
    /// Health takes milliseconds for each card, so frequent readers leave it out.
    fn read(&mut self, with_health: bool) -> Result<Vec<Observation>>;
}

/// A monitor's view of one device.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Observation {
    pub is_cpu: bool,
    pub uuid: Option<String>,
    pub pci: Option<String>,
    pub driver_version: Option<String>,
    pub numa_node: Option<u32>,
    pub readings: Readings,
    pub wiring: Wiring,
    /// The host memory that the card may map, as AMD's GTT. `readings` has only its own.
    pub mappable: Option<Pool>,
    pub vendor: Option<String>,
    pub name: Option<String>,
    pub board: Board,
    /// Whether the CPU reaches the card over NVLink, so that its PCIe link says nothing.
    pub is_on_c2c: bool,
    /// An observation that has this is about the machine, and about no device.
    pub node: Option<Node>,
}
