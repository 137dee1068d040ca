//! How much of a file was ever written, from Linux's map of its extents.

use std::fs::File;
use std::os::fd::AsRawFd;

// From `linux/fiemap.h` and `linux/fs.h`.
const FIEMAP: libc::Ioctl = libc::_IOWR::<MapHeader>(b'f' as u32, 11);
const SYNC_FIRST: u32 = 0x1;
const UNWRITTEN: u32 = 0x800;

const EXTENTS_AT_ONCE: usize = 256;

#[derive(Default)]
#[repr(C)]
struct MapHeader {
    start: u64,
    length: u64,
    flags: u32,
    found: u32,
    room: u32,
    reserved: u32,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Extent {
    start: u64,
    on_disk: u64,
    length: u64,
    reserved: [u64; 2],
    flags: u32,
    more_reserved: [u32; 3],
}

#[repr(C)]
struct ExtentMap {
    header: MapHeader,
    extents: [Extent; EXTENTS_AT_ONCE],
}

/// Returns how many of a file's first `bytes` were ever written. Returns `None` if the file system
/// keeps no map of extents.
pub(super) fn written_bytes(file: &File, bytes: u64) -> Option<u64> {
    let mut start = 0;
    let mut written = 0;
    while start < bytes {
        let length = bytes - start;
        let room = EXTENTS_AT_ONCE as u32;
        let header = MapHeader { start, length, flags: SYNC_FIRST, room, ..MapHeader::default() };
        let mut map = ExtentMap { header, extents: [Extent::default(); _] };
        // SAFETY: the header tells how many extents there is room for.
        if unsafe { libc::ioctl(file.as_raw_fd(), FIEMAP, &raw mut map) } != 0 {
            return None;
        }
        let before = start;
        for extent in map.extents.iter().take(map.header.found as usize) {
            let end = extent.start.saturating_add(extent.length).clamp(start, bytes);
            if extent.flags & UNWRITTEN == 0 {
                written += end.saturating_sub(extent.start.max(start));
            }
            start = end;
        }
        if start == before {
            break;
        }
    }
    Some(written)
}
