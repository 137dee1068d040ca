//! What a machine has beside its cards: switches, network ports and its own memory.

use serde::{Deserialize, Serialize};

use super::health::Xid;

/// The state of the machine around the cards. Any one reading may be unknown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Node {
    /// The server's maker and model.
    pub server_model: Option<String>,
    /// The server's serial number, which usually only root may read.
    pub server_serial: Option<String>,
    /// Whether this is a virtual machine.
    pub is_virtual: Option<bool>,
    /// The time for which the machine had been running when this was read.
    pub uptime_seconds: Option<f64>,
    /// The number of errors in the host's memory that were corrected since the host started.
    pub memory_corrected: Option<u64>,
    /// The number of errors in the host's memory that could not be corrected.
    pub memory_uncorrected: Option<u64>,
    /// The number of NVSwitch chips on the PCI bus.
    pub nvswitches: Option<u32>,
    /// The NVSwitch chips' error reports in the kernel's log.
    pub sxids: Option<Vec<Xid>>,
    /// The InfiniBand and RoCE ports.
    pub ports: Option<Vec<RdmaPort>>,
    /// The number of InfiniBand and RoCE ports that are active.
    pub active_ports: Option<u32>,
    /// The ports of PCIe switches above a GPU whose ACS sends every packet to the CPU. Only root
    /// may read this.
    pub acs_bridges: Option<Vec<String>>,
    /// Whether the drivers let a port reach an NVIDIA card's memory directly.
    pub gpudirect_rdma: Option<bool>,
}

/// An InfiniBand or RoCE port, with its state and its error counters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct RdmaPort {
    /// The adapter and the port's number, as in `mlx5_0:1`.
    pub name: String,
    /// The kind of port: `infiniband` or `roce`.
    pub kind: Option<String>,
    /// The port's state, such as `active`, `init` or `down`.
    pub state: Option<String>,
    /// The port's physical state, such as `linkup`, `polling` or `disabled`.
    pub physical_state: Option<String>,
    /// The port's rate, in one direction.
    pub bytes_per_s: Option<f64>,
    /// The adapter's PCI address.
    pub pci: Option<String>,
    /// The maker's name for the adapter's board.
    pub model: Option<String>,
    /// The version of the adapter's firmware.
    pub firmware: Option<String>,
    /// The addresses of the GPUs that share a PCIe switch with the port.
    pub gpus: Vec<String>,
    /// The number of times that the link has gone down.
    pub link_downed: Option<u64>,
    /// The number of symbols that arrived damaged. A healthy link has a few.
    pub symbol_errors: Option<u64>,
    /// The number of times that the link's errors, or its buffer's overruns, passed their
    /// threshold.
    pub integrity_errors: Option<u64>,
}

impl RdmaPort {
    pub(crate) fn is_active(&self) -> bool {
        self.state.as_deref().is_some_and(|state| state.starts_with("active"))
    }
}

/// The facts of a network interface. The interface's name is the device's `name`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct NetInfo {
    /// The IP address that tests use.
    pub address: Option<String>,
    /// The size of the largest packet.
    pub mtu_bytes: Option<u32>,
    /// The link's rate as the interface states it. For a virtual interface, it means little.
    pub bytes_per_s: Option<f64>,
}

impl NetInfo {
    pub(crate) fn ip(&self) -> Option<std::net::IpAddr> {
        self.address.as_ref()?.parse().ok()
    }
}
