//! The host memory that this process may really use.

use super::sysroot::{self, field, number, read};
use super::{cgroup, nodes};
use crate::device::Pool;

#[derive(Clone, Copy, Debug)]
pub(crate) struct HostMemory {
    /// The machine's memory, without that of any GPU.
    pub installed_bytes: Option<u64>,
    pub cgroup_limit_bytes: Option<u64>,
    pub address_space_limit_bytes: Option<u64>,
    /// The memory that this process may use within every limit.
    pub total_bytes: Option<u64>,
    pub available_bytes: Option<u64>,
}

impl HostMemory {
    pub fn read() -> Self {
        let meminfo = read(sysroot::path("proc/meminfo")).unwrap_or_default();
        let installed = from_linux(&meminfo).or_else(from_sysinfo);
        // Reserved huge pages serve only those who ask for them.
        let reserved = Pool::new(field_bytes(&meminfo, "Hugetlb").unwrap_or(0), 0);
        let unreserved = installed.map(|all| all.without(reserved));
        let group = cgroup::memory_limit();
        let address_space = address_space();
        let on_nodes = nodes::confinement().map(|nodes| of_nodes(&nodes));
        let limits = [unreserved, on_nodes, strict_commit(&meminfo), group, address_space];
        let usable = limits.into_iter().flatten().reduce(Pool::within);
        Self {
            installed_bytes: installed.map(Pool::total),
            cgroup_limit_bytes: group.map(Pool::total),
            address_space_limit_bytes: address_space.map(Pool::total),
            total_bytes: usable.map(Pool::total),
            available_bytes: usable.map(Pool::free),
        }
    }

    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    pub fn address_space_is_limited() -> bool {
        address_space().is_some()
    }
}

/// Returns a field of `meminfo`, which is in KiB, as bytes.
fn field_bytes(meminfo: &str, key: &str) -> Option<u64> {
    field(meminfo, key)?.checked_mul(1024)
}

fn from_linux(meminfo: &str) -> Option<Pool> {
    let free = field_bytes(meminfo, "MemAvailable")?.saturating_add(spare_zfs_cache().unwrap_or(0));
    Some(Pool::new(field_bytes(meminfo, "MemTotal")?, free).without(of_nodes(&nodes::of_gpus())))
}

fn of_nodes(ids: &[u32]) -> Pool {
    ids.iter().copied().filter_map(of_node).fold(Pool::default(), Pool::and)
}

fn of_node(node: u32) -> Option<Pool> {
    Some(Pool::new(nodes::node_bytes(node, "MemTotal")?, nodes::free_on_node(node)?))
}

/// Returns how much of its cache ZFS would give up. It shrinks down to a floor, and the kernel's
/// estimate of the available memory leaves that out.
fn spare_zfs_cache() -> Option<u64> {
    let statistics = read(sysroot::path("proc/spl/kstat/zfs/arcstats"))?;
    zfs_statistic(&statistics, "size")?.checked_sub(zfs_statistic(&statistics, "c_min")?)
}

fn zfs_statistic(statistics: &str, name: &str) -> Option<u64> {
    // Each line is a name, a type and a value.
    let line = statistics.lines().find(|line| line.split_whitespace().next() == Some(name))?;
    line.split_whitespace().nth(2)?.parse().ok()
}

/// Returns the commit limit, if overcommit is off. An allocation beyond it fails even though memory
/// is free.
fn strict_commit(meminfo: &str) -> Option<Pool> {
    const NEVER_OVERCOMMIT: u32 = 2;
    if number(sysroot::path("proc/sys/vm/overcommit_memory")) != Some(NEVER_OVERCOMMIT) {
        return None;
    }
    Some(Pool::with_used(
        field_bytes(meminfo, "CommitLimit")?,
        field_bytes(meminfo, "Committed_AS")?,
    ))
}

/// Reads the memory where there is no `meminfo`. It avoids sysinfo's `available_memory`, which on
/// macOS counts the active pages too.
fn from_sysinfo() -> Option<Pool> {
    let mut system = sysinfo::System::new().ok()?;
    system.refresh_memory();
    if system.total_memory() == 0 {
        return None;
    }
    Some(Pool::with_used(system.total_memory(), system.used_memory()))
}

/// Returns the tighter of `ulimit -v` and `ulimit -d`.
#[cfg(target_os = "linux")]
fn address_space() -> Option<Pool> {
    let limits = [(libc::RLIMIT_AS, "VmSize"), (libc::RLIMIT_DATA, "VmData")];
    let mut in_force = Vec::new();
    for (resource, key) in limits {
        let mut limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: `limit` is valid for the call to write.
        let known = unsafe { libc::getrlimit64(resource, &mut limit) } == 0;
        if known && limit.rlim_cur != u64::MAX {
            // The limit is this very process's, so its use is not read under the sysroot.
            let status = read("/proc/self/status").unwrap_or_default();
            in_force.push(Pool::with_used(limit.rlim_cur, field(&status, key).unwrap_or(0) * 1024));
        }
    }
    in_force.into_iter().reduce(Pool::within)
}

/// Other systems do not enforce such a limit.
#[cfg(not(target_os = "linux"))]
fn address_space() -> Option<Pool> {
    None
}
