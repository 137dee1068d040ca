//! Reads the limits of control groups, v1 and v2. A limit may sit on any ancestor, and the tightest
//! wins.

use std::path::{Path, PathBuf};

use super::sysroot::{self, field, number, read};
use crate::device::Pool;

/// v1 writes "unlimited" as a number near `i64::MAX`.
const UNLIMITED_FROM: u64 = 1 << 60;

pub(super) fn memory_limit() -> Option<Pool> {
    groups("memory").into_iter().filter_map(|group| memory_limit_of(&group)).reduce(Pool::within)
}

fn memory_limit_of(group: &Path) -> Option<Pool> {
    // Beyond `memory.high` the kernel stalls the process, which would spoil any figure.
    let limit_files = ["memory.max", "memory.high", "memory.limit_in_bytes"];
    let stat = read(group.join("memory.stat")).unwrap_or_default();
    let mut limits: Vec<u64> =
        limit_files.iter().filter_map(|name| number(group.join(name))).collect();
    // v1 also tells the limit of ancestors that a container cannot see.
    limits.extend(field(&stat, "hierarchical_memory_limit"));
    let limit_bytes = limits.into_iter().filter(|limit| *limit < UNLIMITED_FROM).min()?;
    let usage: u64 = number(group.join("memory.current"))
        .or_else(|| number(group.join("memory.usage_in_bytes")))
        .unwrap_or(0);
    let held = usage.saturating_sub(reclaimable(&stat));
    Some(Pool::with_used(limit_bytes, held))
}

/// Returns the bytes that the kernel could free: the clean page cache on the active and inactive
/// lists, and the kernel's own caches. Shared memory and tmpfs are on neither list. In v1, only the
/// `total_` lines count the groups below.
fn reclaimable(stat: &str) -> u64 {
    let is_v1 = field(stat, "total_inactive_file").is_some();
    if is_v1 {
        let cached = sum_of_fields(stat, &["total_active_file", "total_inactive_file"]);
        cached.saturating_sub(sum_of_fields(stat, &["total_dirty", "total_writeback"]))
    } else {
        let cached = sum_of_fields(stat, &["active_file", "inactive_file", "slab_reclaimable"]);
        cached.saturating_sub(sum_of_fields(stat, &["file_dirty", "file_writeback"]))
    }
}

fn sum_of_fields(stat: &str, keys: &[&str]) -> u64 {
    keys.iter().filter_map(|key| field(stat, key)).fold(0, u64::saturating_add)
}

/// A limit on CPU time. A group that has used its share of a period is stopped until the next.
#[derive(Clone, Copy)]
pub(crate) struct Quota {
    pub cores: f64,
    pub period_seconds: f64,
}

pub(crate) fn quota() -> Option<Quota> {
    groups("cpu")
        .iter()
        .filter_map(|group| quota_of(group))
        .min_by(|a, b| a.cores.total_cmp(&b.cores))
}

/// Returns the CPU quota, in cores.
pub(crate) fn cpu_quota() -> Option<f64> {
    quota().map(|quota| quota.cores)
}

fn quota_of(group: &Path) -> Option<Quota> {
    let quota: u64;
    let period: u64;
    if let Some(text) = read(group.join("cpu.max")) {
        let (quota_text, period_text) = text.split_once(' ')?;
        quota = quota_text.parse().ok()?;
        period = period_text.parse().ok()?;
    } else {
        quota = number(group.join("cpu.cfs_quota_us"))?;
        period = number(group.join("cpu.cfs_period_us"))?;
    }
    if quota == 0 || period == 0 {
        return None;
    }
    Some(Quota {
        cores: quota as f64 / period as f64,
        period_seconds: (period as f64 / 1e6).min(1.0),
    })
}

/// Returns how often a quota has stopped this process's groups so far.
pub(crate) fn throttled_periods() -> Option<u64> {
    let limited = groups("cpu").into_iter().filter(|group| quota_of(group).is_some());
    let counts = limited.filter_map(|group| field(&read(group.join("cpu.stat"))?, "nr_throttled"));
    counts.reduce(u64::saturating_add)
}

/// Returns this process's group for a controller and all its visible ancestors, in either version.
fn groups(controller: &str) -> Vec<PathBuf> {
    let membership = read(sysroot::path("proc/self/cgroup")).unwrap_or_default();
    let mounts = read(sysroot::path("proc/self/mountinfo")).unwrap_or_default();
    let mut groups = Vec::new();
    for line in membership.lines() {
        let [_, controllers, group] = line.splitn(3, ':').collect::<Vec<_>>()[..] else { continue };
        // The line for v2 names no controller.
        let v1 = if controllers.is_empty() { None } else { Some(controller) };
        if v1.is_some() && !controllers.split(',').any(|name| name == controller) {
            continue;
        }
        let (root, mount) = mounts
            .lines()
            .rev()
            .find_map(|mount| cgroup_mount(mount, v1))
            .unwrap_or_else(|| ("/", Path::new("/sys/fs/cgroup").join(v1.unwrap_or(""))));
        // A container often has its own group mounted as the top.
        let below = Path::new(group).strip_prefix(root).unwrap_or(Path::new(""));
        let top = sysroot::path(mount.strip_prefix("/").unwrap_or(&mount));
        groups.extend(below.ancestors().map(|ancestor| top.join(ancestor)));
    }
    groups
}

/// Returns the root and the mount point in a `mountinfo` line, if it mounts this v1 controller.
/// Without a controller, the line must mount v2.
fn cgroup_mount<'a>(line: &'a str, v1: Option<&str>) -> Option<(&'a str, PathBuf)> {
    let (before, after) = line.split_once(" - ")?;
    let mut described = after.split(' ');
    let matches = match (described.next()?, v1) {
        ("cgroup2", None) => true,
        ("cgroup", Some(controller)) => {
            described.nth(1)?.split(',').any(|option| option == controller)
        }
        _ => false,
    };
    if !matches {
        return None;
    }
    let mut places = before.split(' ').skip(3);
    let root = places.next()?;
    let mount_point = PathBuf::from(places.next()?);
    Some((root, mount_point))
}
