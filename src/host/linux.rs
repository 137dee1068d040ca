//! Topology from sysfs, and thread affinity.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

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
    let cores = allowed.iter().zip(classes).map(|(&id, class)| Core {
        id,
        physical: cpu_list(cpu_directory(id).join("topology/thread_siblings_list"))
            .first()
            .map_or(id, |first| *first),
        node: nodes.iter().find(|(_, cpus)| cpus.contains(&id)).map_or(0, |(node, _)| *node),
        class,
    });
    let clock = |id: &usize| number::<u64>(cpu_directory(*id).join("cpufreq/cpuinfo_max_freq"));
    let online = cpu_list(sysroot::path("sys/devices/system/cpu/online")).len() as u32;
    let mut topology = Topology {
        cores: cores.collect(),
        max_clock_hz: allowed.iter().filter_map(clock).max().and_then(|khz| khz.checked_mul(1000)),
        installed_threads: (online > 0).then_some(online),
        installed_nodes: nodes.len(),
        ..Topology::default()
    };
    add_caches(&mut topology, &allowed);
    topology
}

fn nodes() -> Vec<(u32, Vec<usize>)> {
    let node = |directory: PathBuf| {
        let id = directory.file_name()?.to_str()?.strip_prefix("node")?.parse().ok()?;
        Some((id, cpu_list(directory.join("cpulist"))))
    };
    entries(sysroot::path("sys/devices/system/node")).into_iter().filter_map(node).collect()
}

/// Intel lists its efficiency and low-power cores; elsewhere the scheduler's capacities tell kinds apart.
fn classes(allowed: &[usize]) -> Vec<u8> {
    let atoms = cpu_list(sysroot::path("sys/devices/cpu_atom/cpus"));
    let low_power = cpu_list(sysroot::path("sys/devices/cpu_lowpower/cpus"));
    if !atoms.is_empty() || !low_power.is_empty() {
        let class = |id| if low_power.contains(id) { 2 } else { u8::from(atoms.contains(id)) };
        return allowed.iter().map(class).collect();
    }
    let capacity = |id: &usize| number::<u32>(cpu_directory(*id).join("cpu_capacity")).unwrap_or(0);
    let capacities: Vec<u32> = allowed.iter().map(capacity).collect();
    let mut tiers = capacities.clone();
    tiers.sort_unstable_by(|a, b| b.cmp(a));
    // Favoured cores of one kind differ by a few per cent.
    tiers.dedup_by(|next, kept| f64::from(*next) >= f64::from(*kept) * 0.85);
    let class = |capacity: &u32| tiers.iter().rposition(|tier| tier >= capacity).unwrap_or(0) as u8;
    capacities.iter().map(class).collect()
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

/// The process's affinity, not the calling thread's.
fn allowed_cpus() -> Vec<usize> {
    affinity(std::process::id() as libc::pid_t)
}

/// Where the calling thread may run.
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
