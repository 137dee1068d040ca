//! Which cores threads run on, and in what order they take them.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::platform;
use super::topology::{Core, Topology};

impl Topology {
    /// Reads this machine's topology. The cores come in the order in which threads should take
    /// them.
    pub fn read() -> Self {
        let mut topology = platform::topology();
        if topology.cores.is_empty() {
            let count = std::thread::available_parallelism().map_or(1, usize::from);
            topology.cores =
                (0..count).map(|id| Core { id, physical: id, ..Core::default() }).collect();
        }
        topology.cores = spread(&topology.cores);
        topology.caches.sort_by_key(|cache| (cache.level, Reverse(cache.size_bytes)));
        topology
    }
}

/// Sorts the cores: whole cores come before their second threads, fast cores come before slow ones,
/// and the nodes take turns.
fn spread(cores: &[Core]) -> Vec<Core> {
    let mut threads_seen: HashMap<usize, usize> = HashMap::new();
    let mut turns_taken: HashMap<(usize, u8, u32), usize> = HashMap::new();
    let mut ranked = Vec::new();
    for core in cores {
        let sibling = threads_seen.entry(core.physical).or_default();
        let turn = turns_taken.entry((*sibling, core.class, core.node)).or_default();
        let rank = (*sibling, core.class, *turn, core.node);
        ranked.push((rank, *core));
        *sibling += 1;
        *turn += 1;
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, core)| core).collect()
}

/// Keeps the calling thread, and so the memory that it touches first, on one NUMA node.
pub(crate) enum NodeBinding {
    /// The machine has one node.
    Needless,
    Bound {
        /// The cores on which this thread could run before it was bound.
        before: Vec<Core>,
    },
    /// None of that node's cores may be used.
    Refused,
}

impl NodeBinding {
    pub fn to(node: u32) -> Self {
        Self::within(&Topology::read(), node)
    }

    fn within(topology: &Topology, node: u32) -> Self {
        let near: Vec<Core> = topology.cores.iter().copied().filter(|c| c.node == node).collect();
        let before = platform::thread_cores().unwrap_or_else(|| topology.cores.clone());
        if topology.installed_nodes < 2 {
            Self::Needless
        } else if !near.is_empty() && platform::pin_thread(&near) {
            Self::Bound { before }
        } else {
            Self::Refused
        }
    }
}

impl Drop for NodeBinding {
    fn drop(&mut self) {
        if let Self::Bound { before } = self {
            platform::pin_thread(before);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(target_os = "linux")]
    fn a_binding_gives_the_thread_its_own_cores_back() {
        let mut topology = Topology { installed_nodes: 2, ..Topology::read() };
        for core in &mut topology.cores {
            core.node = 0;
        }
        std::thread::scope(|scope| {
            let thread = scope.spawn(|| {
                platform::pin_thread(&topology.cores[..1]);
                let binding = NodeBinding::within(&topology, 0);
                assert_eq!(platform::thread_cores().unwrap().len(), topology.cores.len());
                drop(binding);
                assert_eq!(platform::thread_cores().unwrap().len(), 1);
            });
            thread.join().unwrap();
        });
    }

    #[test]
    fn threads_take_whole_fast_cores_on_each_node_first() {
        // Per node: one fast core with two threads, then one slow core.
        let cores = [(0, 0, 0), (0, 0, 0), (2, 0, 1), (3, 1, 0), (3, 1, 0), (5, 1, 1)];
        let cores = cores.into_iter().enumerate();
        let cores: Vec<Core> =
            cores.map(|(id, (physical, node, class))| Core { id, physical, node, class }).collect();
        let order: Vec<usize> = spread(&cores).iter().map(|core| core.id).collect();
        assert_eq!(order, [0, 3, 2, 5, 1, 4]);
    }
}
