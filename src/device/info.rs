//! The fixed facts of a device. A fact that the device does not report is `None`.

use serde::{Deserialize, Serialize};

use super::health::Health;
use super::node::NetInfo;
use super::number::Number;
use super::readings::Readings;
use super::topology::{PeerPath, Topology};

/// The kind of a device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DeviceKind {
    /// The processors and memory that this process may use.
    Cpu,
    /// A hardware GPU.
    Gpu,
    /// A GPU API that runs on the CPU, such as lavapipe, PoCL or WARP.
    Software,
    /// The storage under a path.
    Disk,
    /// A network interface.
    Net,
    /// A kind that this version does not know.
    #[default]
    #[serde(other)]
    Unknown,
}

/// One physical device, with what every route to it reported.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The name of the best route, such as `cuda:0`.
    pub id: String,
    /// The other routes to the same device.
    pub aliases: Vec<String>,
    /// The kind of the device.
    pub kind: DeviceKind,
    /// The maker in lower case, such as `nvidia`.
    pub vendor: Option<String>,
    /// The model name.
    pub name: Option<String>,
    /// The device's UUID. That of a hardware GPU starts with `GPU-` or `MIG-`.
    pub uuid: Option<String>,
    /// The PCI address, such as `0000:9b:00.0`.
    pub pci: Option<String>,
    /// Whether a mask such as `CUDA_VISIBLE_DEVICES` hides the device. A masked device is never
    /// chosen automatically.
    pub masked: bool,
    /// Whether the device stopped answering while it was measured.
    pub lost: bool,
    /// The number of multiprocessors or compute units. For a CPU, it is the number of hardware
    /// threads that may be used.
    pub compute_units: Option<u32>,
    /// The device's memory, or a disk's capacity.
    pub memory: MemoryInfo,
    /// The device's theoretical limits.
    pub peak: Peaks,
    /// The architecture, such as `Hopper`, `gfx942` or `x86_64`.
    pub architecture: Option<String>,
    /// NVIDIA's compute capability, such as `9.0`.
    pub compute_capability: Option<String>,
    /// The highest rated core clock, from which the compute peaks are calculated.
    pub clock_hz: Option<u64>,
    /// The data caches that the device reports, nearest first.
    pub caches: Vec<Cache>,
    /// The size of a cache line.
    pub cache_line_bytes: Option<u32>,
    /// The maximum number of threads in one block or work-group.
    pub max_threads_per_group: Option<u32>,
    /// The number of threads in a warp, wave or subgroup.
    pub warp_size: Option<u32>,
    /// The maximum amount of shared (local) memory that one group can have.
    pub shared_memory_bytes: Option<u64>,
    /// Whether the device has matrix units.
    pub tensor_cores: Option<bool>,
    /// Whether one allocation can be used by both host and device.
    pub unified_memory: Option<bool>,
    /// The number types that kernels can use, such as `f16`.
    pub number_types: Option<Vec<String>>,
    /// The driver's version, as the driver reports it.
    pub driver_version: Option<String>,
    /// The NUMA node nearest to the device.
    pub numa_node: Option<u32>,
    /// A GPU's links to the rest of the machine. `list`, `doctor`, and `info` without `--topology`
    /// leave them out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topology: Option<Topology>,
    /// The facts that only a CPU has.
    pub cpu: Option<CpuInfo>,
    /// The facts that only a disk has.
    pub disk: Option<DiskInfo>,
    /// The facts that only a network interface has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub net: Option<NetInfo>,
    /// The live readings at the time of discovery.
    pub readings: Option<Readings>,
    /// The readings at the end of the run, for a GPU that was measured.
    pub readings_after: Option<Readings>,
    /// The first readings under a long load that showed trouble, with every query that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub readings_during: Option<Readings>,
    /// The details that a GPU's vendor asks for in a support ticket, and how the card is shared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub board: Option<Board>,
}

/// A card's identity and modes, as its monitor reports them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Board {
    /// The serial number.
    pub serial: Option<String>,
    /// The part number.
    pub part_number: Option<String>,
    /// The version of the video BIOS.
    pub vbios: Option<String>,
    /// The firmware's name for the slot.
    pub slot: Option<String>,
    /// The card's place on an SXM board.
    pub module_id: Option<u32>,
    /// The way in which a virtual machine gets the card: `none`, `passthrough` or `vgpu`.
    pub virtualization: Option<String>,
    /// Whether the card is split into MIG slices.
    pub mig: Option<bool>,
    /// Whether confidential computing is on.
    pub confidential: Option<bool>,
}

impl Board {
    pub(crate) const PASSTHROUGH: &str = "passthrough";
    pub(crate) const VGPU: &str = "vgpu";
}

/// A device's memory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct MemoryInfo {
    /// The memory that this process could use if no other process used any.
    pub total_bytes: Option<u64>,
    /// The memory that this process could allocate at the time of the query.
    pub available_bytes: Option<u64>,
    /// Whether this is the CPU's memory, and so must not be counted again.
    pub shared: Option<bool>,
    /// The part of shared memory that the firmware has set aside for the card. The CPU cannot use
    /// it.
    pub reserved_bytes: Option<u64>,
    /// The amount of the CPU's memory that an integrated AMD card may also map (GTT). Some routes
    /// cannot use it, and then leave it out of the total.
    pub mappable_bytes: Option<u64>,
    /// The size of the largest single buffer.
    pub max_buffer_bytes: Option<u64>,
    /// The memory clock.
    pub clock_hz: Option<u64>,
    /// The width of the memory bus.
    pub bus_bits: Option<u32>,
}

/// A device's theoretical limits, where the driver's facts determine them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Peaks {
    /// The peak memory bandwidth.
    pub memory_bytes_per_s: Option<f64>,
    /// The peak rate of single-precision arithmetic.
    pub f32_ops_per_s: Option<f64>,
    /// The peak rate of double-precision arithmetic.
    pub f64_ops_per_s: Option<f64>,
    /// The peak rate of dense half-precision matrix products with single-precision sums.
    pub matrix_f16_ops_per_s: Option<f64>,
    /// The peak rate of the PCIe link, in one direction.
    pub link_bytes_per_s: Option<f64>,
    /// The peak rate of half-precision arithmetic, without matrix units.
    pub f16_ops_per_s: Option<f64>,
    /// The peak rate of arithmetic on 32-bit integers, done as multiply-adds.
    pub i32_ops_per_s: Option<f64>,
    /// The peak rate of dense bf16 matrix products with single-precision sums.
    pub matrix_bf16_ops_per_s: Option<f64>,
    /// The peak rate of dense tf32 matrix products with single-precision sums.
    pub matrix_tf32_ops_per_s: Option<f64>,
    /// The peak rate of dense matrix products of 8-bit floats, with single-precision sums.
    pub matrix_f8_ops_per_s: Option<f64>,
    /// The peak rate of dense matrix products of 8-bit integers, with 32-bit sums.
    pub matrix_i8_ops_per_s: Option<f64>,
    /// The peak rate of dense double-precision matrix products, on matrix units.
    pub matrix_f64_ops_per_s: Option<f64>,
}

impl Peaks {
    /// Returns the peak rate of arithmetic in this type, without matrix units.
    pub(crate) fn arithmetic(&self, number: Number) -> Option<f64> {
        match number {
            Number::F64 => self.f64_ops_per_s,
            Number::F32 => self.f32_ops_per_s,
            Number::F16 => self.f16_ops_per_s,
            Number::I32 => self.i32_ops_per_s,
            Number::Tf32 | Number::Bf16 | Number::F8 | Number::I8 => None,
        }
    }

    pub(crate) fn matrix(&self, number: Number) -> Option<f64> {
        match number {
            Number::F64 => self.matrix_f64_ops_per_s,
            Number::Tf32 => self.matrix_tf32_ops_per_s,
            Number::F16 => self.matrix_f16_ops_per_s,
            Number::Bf16 => self.matrix_bf16_ops_per_s,
            Number::F8 => self.matrix_f8_ops_per_s,
            Number::I8 => self.matrix_i8_ops_per_s,
            Number::F32 | Number::I32 => None,
        }
    }
}

/// The caches of one level and size.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Cache {
    /// The cache's level, where 1 is nearest to the cores. It is missing for a last level whose
    /// depth is unknown.
    pub level: Option<u8>,
    /// The size of one cache.
    pub size_bytes: u64,
    /// The number of such caches that the device has.
    pub count: u32,
}

/// The processors, and the limits on using them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct CpuInfo {
    /// The number of hardware threads in the machine, usable or not.
    pub installed_threads: Option<u32>,
    /// The number of physical cores within this process's affinity.
    pub cores: Option<u32>,
    /// The CPU quota, in cores.
    pub quota_cores: Option<f64>,
    /// The machine's memory, usable or not.
    pub installed_bytes: Option<u64>,
    /// The tightest cgroup memory limit.
    pub cgroup_limit_bytes: Option<u64>,
    /// The address-space limit (`ulimit -v`).
    pub address_space_limit_bytes: Option<u64>,
    /// The number of NUMA nodes that have usable cores.
    pub numa_nodes: Option<u32>,
    /// The kinds of core, fastest first. The list is empty when all cores are alike.
    pub core_classes: Vec<CoreClass>,
    /// The vector instruction sets that devtool can use here.
    pub vector_extensions: Vec<String>,
}

/// The usable cores of one kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct CoreClass {
    /// The name of the kind: `performance`, `middle` or `efficiency`.
    pub name: String,
    /// The number of hardware threads of this kind.
    pub threads: u32,
}

/// The file system that holds a disk's path.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct DiskInfo {
    /// The file system, such as `ext4`.
    pub file_system: Option<String>,
    /// The device that holds the file system, such as `/dev/nvme0n1p2`.
    pub device: Option<String>,
    /// The directory at which the file system is mounted.
    pub mount_point: Option<String>,
    /// Whether devtool will only read, because the path is an existing file or is on a read-only
    /// mount.
    pub read_only: bool,
}

impl DeviceInfo {
    /// Returns the size of all the caches of the outermost level together.
    pub(crate) fn last_level_cache_bytes(&self) -> Option<u64> {
        let last = self.caches.last()?.level;
        let of_that_level = self.caches.iter().filter(|cache| cache.level == last);
        let sizes = of_that_level.map(|cache| cache.size_bytes.saturating_mul(cache.count.into()));
        Some(sizes.fold(0, u64::saturating_add))
    }

    /// Returns the readings from before, during and after a run, in that order.
    pub(crate) fn all_readings(&self) -> impl DoubleEndedIterator<Item = &Readings> + Clone {
        self.readings.iter().chain(&self.readings_during).chain(&self.readings_after)
    }

    /// Returns the health that was read before any run.
    pub(crate) fn health(&self) -> Option<&Health> {
        self.readings.as_ref()?.health.as_ref()
    }

    /// Returns whether the device is a MIG slice, or a card that is split into slices.
    pub(crate) fn is_in_mig_mode(&self) -> bool {
        self.uuid.as_ref().is_some_and(|uuid| uuid.starts_with("MIG-"))
            || self.board.as_ref().is_some_and(|board| board.mig == Some(true))
    }

    /// Returns whether the model's name has all of these words, in any letter case. Only whole
    /// words count, so `A10` does not match `A100`.
    pub(crate) fn is_model(&self, wanted: &str) -> bool {
        let words = words_of(self.name.as_deref().unwrap_or_default());
        // People write "RTX4090" for "RTX 4090".
        let joined: Vec<String> = words.windows(2).map(|pair| pair.concat()).collect();
        words_of(wanted).iter().all(|word| words.contains(word) || joined.contains(word))
    }

    /// Returns whether the device is a hardware GPU that is not masked.
    pub(crate) fn is_usable_gpu(&self) -> bool {
        self.kind == DeviceKind::Gpu && !self.masked
    }

    /// Returns whether kernels can use this type. If the device's types are unknown, only the
    /// 32-bit ones are assumed.
    pub(crate) fn has_number_type(&self, number: Number) -> bool {
        match &self.number_types {
            Some(names) => names.iter().any(|name| name == number.name()),
            None => [Number::F32, Number::I32].contains(&number),
        }
    }

    pub(crate) fn path_to(&self, id: &str) -> Option<&PeerPath> {
        self.topology.as_ref()?.peers.iter().find(|path| path.device == id)
    }

    /// Returns whether the device's buffers are in the CPU's memory.
    pub(crate) fn uses_host_memory(&self) -> bool {
        self.kind == DeviceKind::Cpu || self.shares_host_memory()
    }

    /// Returns how much shared memory the device could take when the host has `host_free` bytes
    /// free.
    pub(crate) fn room_beside(&self, host_free: u64) -> u64 {
        host_free.saturating_add(self.memory.reserved_bytes.unwrap_or(0))
    }

    pub(crate) fn shares_host_memory(&self) -> bool {
        self.memory.shared == Some(true)
    }
}

fn words_of(name: &str) -> Vec<String> {
    let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}
