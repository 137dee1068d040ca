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

/// The code that finds and opens the devices of one driver stack.
pub(crate) trait Backend: Sync {
    fn name(&self) -> &'static str;

    fn serves(&self, api: Api) -> bool {
        api.0 == self.name()
    }

    /// Returns what the user can try when this backend's driver is broken.
    fn remedy(&self) -> Option<&'static str> {
        None
    }

    /// Returns whether this backend's devices exist only once a user names them.
    fn only_when_named(&self) -> bool {
        false
    }

    /// Returns why one of this backend's routes leads to no device, if that is known without a
    /// driver.
    fn rules_out(&self, _route: &Route) -> Option<String> {
        None
    }

    /// Returns the variables that hide cards from this backend.
    fn mask(&self) -> Option<Mask> {
        None
    }

    /// Returns the vendor whose cards' peaks only this backend knows.
    fn knows_peaks_of(&self) -> Option<&'static str> {
        None
    }

    /// Lists devices without creating a context. An `Unavailable` error means that there is no
    /// driver or no device. Any other error means that a driver is there and broken.
    fn discover(&self, named: &[Route], driver: &mut DriverFacts) -> Result<Vec<FoundDevice>>;

    fn open(&self, route: &Route) -> Result<Arc<dyn Driver>>;
}

/// The environment variables by which a vendor's API hides its cards.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mask {
    pub vendor: &'static str,
    pub variables: &'static [&'static str],
    /// The variables of another vendor that this API obeys too.
    pub borrowed: &'static [&'static str],
}

/// The facts that a backend learnt about its driver, even if the driver then failed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct DriverFacts {
    pub library: Option<String>,
    pub version: Option<String>,
    /// The fault in one part of a driver whose other parts work.
    pub partial_fault: Option<String>,
    /// The named routes that lead to no device, each with the reason.
    pub dead_ends: Vec<(Route, String)>,
}

/// The fitness of a route for measuring its card. The best rank comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum RouteRank {
    Native,
    Portable,
    Fallback,
    /// A route that can only allocate and copy.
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
        let info = DeviceInfo { id: route.to_string(), ..info };
        Self { route, rank, luid: None, info }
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

    /// Times calls that the device has no clock for, such as allocations.
    fn time_calls(&self, calls: &mut dyn FnMut() -> Result<()>) -> Result<Timing> {
        Timing::on_host(calls)
    }

    /// Returns the number of host threads that run this device's kernels, if the user may choose
    /// it.
    fn threads(&self) -> Option<u32> {
        None
    }

    /// Returns the same device with another number of [`threads`](Self::threads).
    fn with_threads(&self, _threads: u32) -> Result<Arc<dyn Driver>> {
        Err(Error::unsupported("this device chooses its own threads"))
    }

    /// Returns the same device, limited to the cores of one NUMA node and the memory of one NUMA
    /// node.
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

    /// Prepares copies to `block`'s device, and returns whether they bypass the host.
    fn connect(&self, _block: &dyn Block) -> Result<bool> {
        Err(Error::unsupported("this API has no copies between GPUs"))
    }

    /// Joins the devices of these blocks, one for each rank, through the vendor's library.
    fn communicator(&self, _ranks: &[&dyn Block]) -> Result<Box<dyn Communicator>> {
        Err(Error::unsupported("collectives are measured through CUDA and ROCm only"))
    }

    /// Joins the devices of these blocks to a group that spans several hosts. Returns when all
    /// hosts have joined.
    fn join_hosts(
        &self,
        _ranks: &[&dyn Block],
        _membership: Membership<'_>,
    ) -> Result<Box<dyn Communicator>> {
        Err(Error::unsupported("collectives are measured through CUDA and ROCm only"))
    }
}

/// One host's place in a group of ranks that spans several.
pub(crate) struct Membership<'a> {
    /// The number of this host's first rank. Its other ranks follow in order.
    pub first_rank: u32,
    /// The number of ranks on all hosts together.
    pub ranks: u32,
    pub rendezvous: Rendezvous<'a>,
}

/// The way in which a host gets the id of its group.
pub(crate) enum Rendezvous<'a> {
    /// This host makes the group's id, and publishes it through this function.
    Found(&'a dyn Fn(&[u8])),
    /// This host joins the group whose id another host has published.
    Join(Vec<u8>),
}

/// An exchange of data between all ranks. Each rank's buffers are arrays of `f32`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Collective {
    /// Every rank gets the sum of all ranks' buffers.
    AllReduce,
    /// The buffers are in equal parts, and part `j` of rank `i` becomes part `i` of rank `j`.
    AllToAll,
}

/// A group of devices that a vendor's library has joined for collectives.
pub(crate) trait Communicator {
    /// Returns the name and the version of the library.
    fn name(&self) -> String;

    /// Runs a collective `repeats` times. `ranks` has each rank's input and output, all of one
    /// size.
    fn run(
        &self,
        collective: Collective,
        ranks: &mut [Transfer<'_>],
        repeats: u64,
    ) -> Result<Timing>;

    /// Sends the second rank's input to the first rank's output, in a group of two.
    fn send_to_first(&self, ranks: &mut [Transfer<'_>], repeats: u64) -> Result<Timing>;
}

/// The part of a device that runs kernels.
pub(crate) trait Compute {
    /// Returns the ways to run a kernel over buffers of this size. The one that is most likely to
    /// be fastest comes first.
    fn variants(&self, kernel: Kernel, bytes: u64) -> Result<Vec<Variant>>;

    /// Runs a job `repeats` times, back to back.
    fn run(&self, job: Job<'_>, variant: &Variant, repeats: u64) -> Result<Timing>;

    /// Returns the size of the largest buffer that one `Chase` can reach.
    fn chase_reach(&self) -> u64 {
        4 << 32
    }

    /// Launches one thread that stores `token` in `output`, and waits for it, `count` times.
    fn round_trips(&self, _output: &mut dyn Block, _token: u32, _count: u64) -> Result<Timing> {
        Err(Error::unsupported("this device has no kernel launch"))
    }

    /// Returns the name of the library that multiplies matrices of this type on this device.
    fn matrix_library(&self, _number: Number) -> Result<String> {
        Err(Error::unsupported("matrix products are measured through CUDA and ROCm only"))
    }

    fn multiply(&self, job: MatrixJob<'_>, _repeats: u64) -> Result<Timing> {
        Err(Error::unsupported(format!("this route multiplies no {} matrices", job.number.name())))
    }
}

/// A source of live readings for the devices that one interface knows, by whatever route they are
/// used.
pub(crate) trait Monitor: Send {
    /// Reads every device once. Health takes milliseconds for each card, so frequent readers leave
    /// it out.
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
    /// The host memory that the card may map, such as AMD's GTT. `readings` counts only the card's
    /// own memory.
    pub mappable: Option<Pool>,
    pub vendor: Option<String>,
    pub name: Option<String>,
    pub board: Board,
    /// Whether the CPU reaches the card over NVLink, so that its PCIe link says nothing.
    pub is_on_c2c: bool,
    /// The state of the machine. An observation that has it is not about any device.
    pub node: Option<Node>,
}
