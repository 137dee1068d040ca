//! How a card is joined to the other cards, the CPUs and the network.

use serde::{Deserialize, Serialize};

/// A GPU's place in its machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Topology {
    /// The CPUs nearest to the GPU, as in `0-15,32-47`.
    pub cpus: Option<String>,
    /// The path to each other GPU.
    pub peers: Vec<PeerPath>,
    /// The InfiniBand and RoCE ports that are nearest to the GPU.
    pub ports: Vec<NetworkPort>,
}

/// The path from one GPU to another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct PeerPath {
    /// The `id` of the other GPU.
    pub device: String,
    /// The fastest kind of link between the two GPUs: `nvlink`, `xgmi` or `pcie`.
    pub link: Option<String>,
    /// The number of NVLink or xGMI links.
    pub links: Option<u32>,
    /// The part of the machine that PCIe packets between the two GPUs cross: `switch`, `switches`,
    /// `host-bridge`, `numa-node`, `numa-nodes`, or `host` where the NUMA nodes are unknown.
    pub pcie_path: Option<String>,
    /// The peak rate of the fastest link, in one direction.
    pub bytes_per_s: Option<f64>,
}

impl PeerPath {
    pub(crate) const NVLINK: &str = "nvlink";
    pub(crate) const XGMI: &str = "xgmi";
    pub(crate) const PCIE: &str = "pcie";
}

/// A port for remote direct memory access.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct NetworkPort {
    /// The adapter and the port's number, as in `mlx5_0:1`.
    pub name: String,
    /// The kind of port: `infiniband` or `roce`.
    pub kind: Option<String>,
    /// The port's state, such as `active` or `down`.
    pub state: Option<String>,
    /// The port's rate, in one direction.
    pub bytes_per_s: Option<f64>,
    /// The part of the machine that PCIe packets between the port and the GPU cross. It has the
    /// same values as a peer's `pcie_path`.
    pub pcie_path: Option<String>,
}

/// The position of a PCI function on the bus.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct PciPlace {
    /// The host bridge, each bridge below it, and the function itself.
    pub chain: Vec<String>,
    pub numa_node: Option<u32>,
}

/// The part of the machine that lies between two PCI functions. The shortest distance comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum PcieDistance {
    Switch,
    Switches,
    HostBridge,
    NumaNode,
    Host,
    NumaNodes,
}

impl PcieDistance {
    pub fn name(self) -> &'static str {
        match self {
            Self::Switch => "switch",
            Self::Switches => "switches",
            Self::HostBridge => "host-bridge",
            Self::NumaNode => "numa-node",
            Self::Host => "host",
            Self::NumaNodes => "numa-nodes",
        }
    }
}

impl PciPlace {
    pub fn distance_to(&self, other: &Self) -> PcieDistance {
        let shared = self.chain.iter().zip(&other.chain).take_while(|(a, b)| a == b).count();
        let furthest = self.chain.len().max(other.chain.len()) - shared;
        let numa_nodes = self.numa_node.zip(other.numa_node);
        // A switch's upstream port comes third, after the host bridge and a root port.
        match (shared, numa_nodes) {
            (3.., _) if furthest <= 2 => PcieDistance::Switch,
            (3.., _) => PcieDistance::Switches,
            (_, Some((node, other_node))) if node != other_node => PcieDistance::NumaNodes,
            (1.., _) => PcieDistance::HostBridge,
            (0, Some(_)) => PcieDistance::NumaNode,
            (0, None) => PcieDistance::Host,
        }
    }
}

/// The NVLink or xGMI links of a card that lead to the same card or switch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FabricLinks {
    pub is_nvlink: bool,
    /// The other card's PCI address, or `None` if the links lead to a switch.
    pub to: Option<String>,
    pub count: Option<u32>,
    /// The rate of all these links together, in one direction.
    pub bytes_per_s: Option<f64>,
}

/// A card's connections, as a monitor knows them. A monitor sends them only in its first answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Wiring {
    pub place: Option<PciPlace>,
    pub cpus: Option<String>,
    pub ports: Option<Vec<NetworkPort>>,
    /// The links that are up.
    pub fabric: Option<Vec<FabricLinks>>,
}
