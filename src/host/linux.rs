//! Reads the topology from sysfs, and gets and sets threads' affinity.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::nodes::node_number;
use super::sysroot::{self, entries, number, read};
use super::topology::{Core, Topology};

/// The kernel's own ceiling on CPU numbers; `cpu_set_t` stops at 1,024.
const MAX_CPUS: usize = 8192;
const WORD_BITS: usize = libc::c_ulong::BITS as usize;
type AffinityMask = [libc::c_ulong; MAX_CPUS / WORD_BITS];

fn cpu_directory(id: usize) -> PathBuf {
    sysroot::path(format!("sys/devices/system/cpu/cpu{id}"))
}

pub(super) fn topology() -> Topology {
    let allowed = allowed_cpus();
    let nodes = nodes();
    let classes = classes(&allowed);
    let mut cores = Vec::new();
    for (&id, class) in allowed.iter().zip(classes) {
        let siblings = cpu_list(cpu_directory(id).join("topology/thread_siblings_list"));
        let physical = siblings.first().copied().unwrap_or(id);
        let node = nodes.iter().find(|node| node.cpus.contains(&id)).map_or(0, |node| node.number);
        cores.push(Core { id, physical, node, class });
    }
    let max_kilohertz = allowed
        .iter()
        .filter_map(|id| number::<u64>(cpu_directory(*id).join("cpufreq/cpuinfo_max_freq")))
        .max();
    let online = cpu_list(sysroot::path("sys/devices/system/cpu/online")).len() as u32;
    let mut topology = Topology {
        cores,
        max_clock_hz: max_kilohertz.and_then(|khz| khz.checked_mul(1000)),
        installed_threads: (online > 0).then_some(online),
        installed_nodes: nodes.len(),
        ..Topology::default()
    };
    add_caches(&mut topology, &allowed);
    topology
}

struct NumaNode {
    number: u32,
    cpus: Vec<usize>,
}

fn nodes() -> Vec<NumaNode> {
    let mut nodes = Vec::new();
    for directory in entries(sysroot::path("sys/devices/system/node")) {
        if let Some(number) = node_number(&directory) {
            nodes.push(NumaNode { number, cpus: cpu_list(directory.join("cpulist")) });
        }
    }
    nodes
}

/// Returns each CPU's class. Intel lists its efficiency and low-power cores; elsewhere the
/// scheduler's capacities tell kinds apart.
fn classes(allowed: &[usize]) -> Vec<u8> {
    let atoms = cpu_list(sysroot::path("sys/devices/cpu_atom/cpus"));
    let low_power = cpu_list(sysroot::path("sys/devices/cpu_lowpower/cpus"));
    if !atoms.is_empty() || !low_power.is_empty() {
        return allowed
            .iter()
            .map(|id| if low_power.contains(id) { 2 } else { u8::from(atoms.contains(id)) })
            .collect();
    }
    let mut capacities: Vec<u32> = Vec::new();
    for id in allowed {
        capacities.push(number(cpu_directory(*id).join("cpu_capacity")).unwrap_or(0));
    }
    let mut tiers = capacities.clone();
    tiers.sort_unstable_by(|a, b| b.cmp(a));
    // Favoured cores of one kind differ by a few per cent.
    tiers.dedup_by(|next, kept| f64::from(*next) >= f64::from(*kept) * 0.85);
    let mut classes = Vec::new();
    for capacity in capacities {
        let tier = tiers.iter().rposition(|tier| *tier >= capacity).unwrap_or(0);
        classes.push(tier as u8);
    }
    classes
}

fn add_caches(topology: &mut Topology, allowed: &[usize]) {
    let mut counted = HashSet::new();
    for &id in allowed {
        for index in 0..8 {
            let cache = cpu_directory(id).join(format!("cache/index{index}"));
            if counted.contains(&(index, id)) {
                continue;
            }
            let Some(level) = number(cache.join("level")) else { break };
            let sharers = cpu_list(cache.join("shared_cpu_list"));
            counted.extend(sharers.into_iter().map(|sharer| (index, sharer)));
            if read(cache.join("type")).as_deref() == Some("Instruction") {
                continue;
            }
            let kib =
                read(cache.join("size")).and_then(|s| s.strip_suffix('K')?.parse::<u32>().ok());
            if let Some(kib) = kib.filter(|kib| *kib > 0) {
                topology.add_caches(level, u64::from(kib) << 10, 1);
            }
            if topology.cache_line_bytes.is_none() {
                topology.cache_line_bytes = number(cache.join("coherency_line_size"));
            }
        }
    }
}

fn cpu_list(file: impl AsRef<Path>) -> Vec<usize> {
    sysroot::list(&read(file).unwrap_or_default())
}

/// Returns the CPUs that the process may use. The calling thread may be limited to fewer.
fn allowed_cpus() -> Vec<usize> {
    affinity(std::process::id() as libc::pid_t)
}

/// Returns the cores on which the calling thread may run.
pub(super) fn thread_cores() -> Option<Vec<Core>> {
    Some(affinity(0).into_iter().map(|id| Core { id, ..Core::default() }).collect())
}

fn affinity(thread: libc::pid_t) -> Vec<usize> {
    let mut mask: AffinityMask = [0; _];
    // SAFETY: the size passed is that of `mask`. On failure it stays empty.
    unsafe { libc::sched_getaffinity(thread, size_of_val(&mask), mask.as_mut_ptr().cast()) };
    (0..MAX_CPUS).filter(|id| mask[id / WORD_BITS] >> (id % WORD_BITS) & 1 == 1).collect()
}

/// Restricts the calling thread to these cores, and tells whether that worked.
pub(crate) fn pin_thread(cores: &[Core]) -> bool {
    let mut mask: AffinityMask = [0; _];
    for core in cores.iter().filter(|core| core.id < MAX_CPUS) {
        mask[core.id / WORD_BITS] |= 1 << (core.id % WORD_BITS);
    }
    // SAFETY: the size passed is that of `mask`.
    unsafe { libc::sched_setaffinity(0, size_of_val(&mask), mask.as_ptr().cast()) == 0 }
}
