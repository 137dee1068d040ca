//! The xGMI links between AMD's cards, from the topology that amdkfd publishes.

use super::kfd;
use crate::device::FabricLinks;
use crate::host::sysroot::{entries, field, read};

/// The type of an xGMI link, which the kernel calls `CRAT_IOLINK_TYPE_XGMI`.
const XGMI: u64 = 11;

/// Returns the PCI address of a node's card. Returns `None` for a CPU's node, and for a card that
/// this job was not given.
fn card_at(node: u64) -> Option<String> {
    let properties = read(kfd::nodes().join(format!("{node}/properties")))?;
    let is_gpu = field(&properties, "simd_count").is_some_and(|count| count > 0);
    if is_gpu { kfd::address(&properties) } else { None }
}

/// A card's links to other cards.
pub(super) struct XgmiLinks {
    pub to_peers: Vec<FabricLinks>,
    /// Whether all of the card's links could be read.
    pub is_complete: bool,
}

pub(super) fn links(card: &str) -> Option<XgmiLinks> {
    let node = kfd::node_of(card)?;
    let mut links = XgmiLinks { to_peers: Vec::new(), is_complete: true };
    for link in entries(node.join("io_links")) {
        match read(link.join("properties")) {
            Some(properties) => links.to_peers.extend(links_to_peer(&properties)),
            None => links.is_complete = false,
        }
    }
    Some(links)
}

/// Parses a link's `properties`. Returns `None` unless it is an xGMI link to a card.
fn links_to_peer(properties: &str) -> Option<FabricLinks> {
    let peer = card_at(field(properties, "node_to")?)?;
    if field(properties, "type") != Some(XGMI) {
        return None;
    }
    // Both are in MB/s. The minimum is one link's rate, and the maximum is 0 for a peer two hops away.
    let link_rate = field(properties, "min_bandwidth").filter(|rate| *rate > 0);
    let total_rate = field(properties, "max_bandwidth").filter(|rate| *rate > 0);
    let count = match (total_rate, link_rate) {
        (Some(total), Some(link)) => (total / link).try_into().ok(),
        _ => None,
    };
    Some(FabricLinks {
        is_nvlink: false,
        to: Some(peer),
        count,
        bytes_per_s: total_rate.map(|rate| rate as f64 * 1e6),
    })
}
