//! The NUMA nodes whose memory this process may use, and putting pages on one.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use super::sysroot::{self, entries, field, list, read};
use crate::error::{Error, Result};

fn directory(node: u32) -> PathBuf {
    sysroot::path(format!("sys/devices/system/node/node{node}"))
}

/// Reads one size from a node's `meminfo`, where a line reads `Node 0 MemFree: 4 kB`.
pub(super) fn node_bytes(node: u32, key: &str) -> Option<u64> {
    let text = read(directory(node).join("meminfo"))?.replace(&format!("Node {node} "), "");
    field(&text, key)?.checked_mul(1024)
}

/// Returns the bytes that a node has free, or could free by dropping caches.
pub(crate) fn free_on_node(node: u32) -> Option<u64> {
    let cache = ["Active(file)", "Inactive(file)", "SReclaimable"]
        .into_iter()
        .filter_map(|key| node_bytes(node, key));
    Some(cache.fold(node_bytes(node, "MemFree")?, u64::saturating_add))
}

/// Returns the nodes that are a coherent GPU's memory, which the kernel counts with the host's.
pub(super) fn of_gpus() -> Vec<u32> {
    let cards = entries(sysroot::path("proc/driver/nvidia/gpus"));
    let mut nodes: Vec<u32> = cards.iter().filter_map(|card| node_of_gpu(card)).collect();
    nodes.retain(|node| read(directory(*node).join("cpulist")).is_some_and(|cpus| cpus.is_empty()));
    nodes
}

fn node_of_gpu(card: &Path) -> Option<u32> {
    let status = read(card.join("numa_status"))?;
    if status.contains("disabled") {
        return None;
    }
    u32::try_from(field(&status, "Node")?).ok()
}

/// Returns the number of the node that a directory such as `node3` describes.
pub(super) fn node_number(directory: &Path) -> Option<u32> {
    directory.file_name()?.to_str()?.strip_prefix("node")?.parse().ok()
}

/// Returns the nodes that have the host's memory, in order.
fn with_memory() -> Vec<u32> {
    let directories = entries(sysroot::path("sys/devices/system/node"));
    let mut nodes: Vec<u32> = directories.iter().filter_map(|path| node_number(path)).collect();
    let of_gpus = of_gpus();
    nodes.retain(|node| node_bytes(*node, "MemTotal") > Some(0) && !of_gpus.contains(node));
    nodes.sort_unstable();
    nodes
}

/// Returns the nodes that have the host's memory and that the job's cpuset allows.
pub(crate) fn memory_nodes() -> Vec<u32> {
    within_cpuset(with_memory())
}

fn within_cpuset(mut nodes: Vec<u32>) -> Vec<u32> {
    let status = read(sysroot::path("proc/self/status")).unwrap_or_default();
    let allowed = status.lines().find_map(|line| line.strip_prefix("Mems_allowed_list:")).map(list);
    if let Some(allowed) = allowed {
        nodes.retain(|node| allowed.contains(&(*node as usize)));
    }
    nodes
}

/// Returns the nodes that this process is confined to by its cpuset or by `numactl --membind`.
/// Returns `None` if it may use them all.
pub(super) fn confinement() -> Option<Vec<u32>> {
    let all = with_memory();
    if all.len() <= 1 {
        return None;
    }
    let mut nodes = within_cpuset(all.clone());
    if let Some(bound) = bound_by_policy() {
        nodes.retain(|node| bound.contains(&(*node as usize)));
    }
    if nodes.is_empty() || nodes == all { None } else { Some(nodes) }
}

/// Returns the nodes that the process's memory policy binds it to. The first mapping, which is the
/// program's, shows the policy, such as `bind:0-1` or `bind=static:2`. Only that line is read,
/// because the kernel counts the pages of every line that is read.
fn bound_by_policy() -> Option<Vec<usize>> {
    let maps = std::fs::File::open(sysroot::path("proc/self/numa_maps")).ok()?;
    let first = BufReader::with_capacity(256, maps).lines().next()?.ok()?;
    let policy = first.split(' ').nth(1)?;
    let (_, nodes) = policy.strip_prefix("bind")?.split_once(':')?;
    Some(list(nodes))
}

/// Makes the kernel take these pages from this node only. None of them may have been touched yet.
#[cfg(target_os = "linux")]
pub(crate) fn bind_to_node(pages: &mut [u8], node: u32) -> std::io::Result<()> {
    const WORD_BITS: usize = libc::c_ulong::BITS as usize;
    let mut mask: Vec<libc::c_ulong> = vec![0; node as usize / WORD_BITS + 2];
    mask[node as usize / WORD_BITS] = 1 << (node as usize % WORD_BITS);
    // SAFETY: the range is borrowed exclusively, and the mask has as many bits as the call is told.
    let status = unsafe {
        libc::syscall(
            libc::SYS_mbind,
            pages.as_mut_ptr(),
            pages.len(),
            libc::MPOL_BIND,
            mask.as_ptr(),
            mask.len() * WORD_BITS,
            0,
        )
    };
    if status == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn bind_to_node(_: &mut [u8], _: u32) -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}

/// Checks that these pages are on this node. It reads `numa_maps`, because containers forbid the
/// system call that would tell.
pub(crate) fn check_on_node(pages: &[u8], node: u32) -> Result<()> {
    let maps = read("/proc/self/numa_maps").unwrap_or_default();
    match share_on_node(&maps, pages.as_ptr().addr(), node) {
        Some(share) if share >= 0.99 => Ok(()),
        Some(share) => Err(Error::unavailable(format!(
            "only {:.0}% of the pages are on node {node}",
            share * 100.0
        ))),
        None => Err(Error::unavailable("the kernel does not tell where the pages are")),
    }
}

/// Returns the share of a mapping's pages that are on a node. Each line of `maps` begins with a
/// mapping's address, and gives its pages on each node in words such as `N0=12`.
fn share_on_node(maps: &str, address: usize, node: u32) -> Option<f64> {
    let line =
        maps.lines().rfind(|line| mapping_start(line).is_some_and(|start| start <= address))?;
    let counts: Vec<(u32, f64)> = line.split(' ').filter_map(node_and_pages).collect();
    if counts.is_empty() {
        return None;
    }
    let all_pages: f64 = counts.iter().map(|(_, pages)| pages).sum();
    let pages_on_node = match counts.iter().find(|(holder, _)| *holder == node) {
        Some((_, pages)) => *pages,
        None => 0.0,
    };
    Some(pages_on_node / all_pages)
}

fn mapping_start(line: &str) -> Option<usize> {
    usize::from_str_radix(line.split(' ').next()?, 16).ok()
}

/// Parses a word such as `N0=12`.
fn node_and_pages(word: &str) -> Option<(u32, f64)> {
    let (node, pages) = word.strip_prefix('N')?.split_once('=')?;
    Some((node.parse().ok()?, pages.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_are_counted_in_the_mapping_that_holds_the_address() {
        let maps = "1000 default file=/lib N0=9\n8000 bind:1 anon=400 N0=100 N1=300 kernelpagesize_kB=4\nf000 default";
        let shares = [(0x9000, 1), (0x8000, 2), (0x2000, 0), (0xf000, 0)]
            .map(|(at, node)| share_on_node(maps, at, node));
        assert_eq!(shares, [Some(0.75), Some(0.0), Some(1.0), None]);
    }
}
