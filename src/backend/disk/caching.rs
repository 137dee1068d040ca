//! Detects when memory, and not the disk, answers a test's requests.

use std::fs::File;

use crate::device::DeviceInfo;

/// These file systems have no disk.
const IN_MEMORY: [&str; 3] = ["tmpfs", "ramfs", "devtmpfs"];

/// These accept direct I/O, and then serve it from a cache of their own.
const WITH_OWN_CACHE: [&str; 1] = ["zfs"];

fn file_system(volume: &DeviceInfo) -> Option<&str> {
    volume.disk.as_ref()?.file_system.as_deref()
}

/// Returns why even a flush reaches no disk, if that is so.
pub(super) fn of_flushes(volume: &DeviceInfo) -> Option<String> {
    let name = file_system(volume).filter(|name| IN_MEMORY.contains(name))?;
    Some(format!("{name} keeps its files in memory"))
}

/// Returns why requests that should bypass the cache do not, if that is so.
pub(super) fn of_requests(volume: &DeviceInfo, is_direct: bool) -> Option<String> {
    match file_system(volume) {
        Some(name) if IN_MEMORY.contains(&name) || WITH_OWN_CACHE.contains(&name) => {
            Some(format!("{name} serves reads from memory"))
        }
        _ if !is_direct => Some("the file system refuses direct I/O".to_owned()),
        _ => None,
    }
}

/// Returns a reason if most of a scratch file is in the page cache. The file has had only direct
/// I/O, so none of it should be.
pub(super) fn of_scratch_file(file: &File, bytes: u64) -> Option<String> {
    let is_ignored = cached_share(file, bytes)? > 0.5;
    is_ignored.then(|| "the file system ignores direct I/O, and the page cache answered".to_owned())
}

/// Returns how much of the start of a file is in the page cache.
#[cfg(target_os = "linux")]
fn cached_share(file: &File, bytes: u64) -> Option<f64> {
    const MAX_BYTES: u64 = 16 << 20;
    let len = bytes.min(MAX_BYTES) as usize;
    let map = memmap2::MmapOptions::new().len(len).map_raw_read_only(file).ok()?;
    // SAFETY: the call takes no pointer.
    let page_bytes = usize::try_from(unsafe { libc::sysconf(libc::_SC_PAGESIZE) }).ok()?;
    let mut pages = vec![0u8; len.div_ceil(page_bytes)];
    // SAFETY: the range is the mapping, and there is a byte for each of its pages.
    if unsafe { libc::mincore(map.as_mut_ptr().cast(), len, pages.as_mut_ptr()) } != 0 {
        return None;
    }
    Some(pages.iter().filter(|page| **page & 1 == 1).count() as f64 / pages.len() as f64)
}

#[cfg(not(target_os = "linux"))]
fn cached_share(_: &File, _: u64) -> Option<f64> {
    None
}
