//! The file system and device under a path.

use std::fs::Metadata;
use std::path::Path;

use super::file;
use crate::device::{DeviceInfo, DeviceKind, DiskInfo, MemoryInfo};
use crate::error::{Error, Result};

pub(super) struct DiskSpace {
    total_bytes: u64,
    pub available_bytes: u64,
}

pub(super) fn describe(path: &Path, metadata: &Metadata) -> Result<DeviceInfo> {
    let mut disk = DiskInfo::default();
    let mut memory = MemoryInfo::default();
    if is_block_device(metadata) {
        disk.device = Some(path.display().to_string());
        memory.total_bytes = std::fs::File::open(path).and_then(|device| file::len(&device)).ok();
    } else if metadata.is_dir() || metadata.is_file() {
        disk = mount(path).unwrap_or_default();
        if let Some(space) = space(path) {
            memory.total_bytes = Some(space.total_bytes);
            memory.available_bytes = Some(space.available_bytes);
        }
    } else {
        let path = path.display();
        return Err(Error::unavailable(format!("'{path}' is no directory, file or block device")));
    }
    disk.read_only |= !metadata.is_dir();
    Ok(DeviceInfo {
        kind: DeviceKind::Disk,
        name: disk.device.clone(),
        memory,
        disk: Some(disk),
        ..DeviceInfo::default()
    })
}

#[cfg(unix)]
fn is_block_device(metadata: &Metadata) -> bool {
    std::os::unix::fs::FileTypeExt::is_block_device(&metadata.file_type())
}

#[cfg(not(unix))]
fn is_block_device(_: &Metadata) -> bool {
    false
}

/// Returns the mount that holds a path. sysinfo leaves out tmpfs and network file systems, and
/// would pass their parent off as them.
#[cfg(target_os = "linux")]
fn mount(path: &Path) -> Option<DiskInfo> {
    let table = crate::host::sysroot::read("/proc/self/mounts")?;
    let mut mounts = Vec::new();
    for line in table.lines() {
        let fields: Vec<&str> = line.split(' ').collect();
        let [device, point, file_system, options, ..] = fields[..] else { continue };
        if path.starts_with(unescape(point)) {
            mounts.push(DiskInfo {
                file_system: Some(file_system.to_owned()),
                device: Some(unescape(device)),
                mount_point: Some(unescape(point)),
                read_only: options.split(',').any(|option| option == "ro"),
            });
        }
    }
    // The longest mount point wins. Of equal ones, the last was mounted over the others.
    mounts.into_iter().max_by_key(|mount| mount.mount_point.as_ref().map(String::len))
}

/// Decodes the octal escapes in a field of `/proc/self/mounts`.
#[cfg(target_os = "linux")]
fn unescape(field: &str) -> String {
    field.replace("\\040", " ").replace("\\011", "\t").replace("\\012", "\n").replace("\\134", "\\")
}

/// Returns the size and the free space of the file system that holds a path.
#[cfg(target_os = "linux")]
pub(super) fn space(path: &Path) -> Option<DiskSpace> {
    let path = std::ffi::CString::new(path.as_os_str().as_encoded_bytes()).ok()?;
    // SAFETY: the struct is plain data, for which all zeros are valid.
    let mut found: libc::statvfs64 = unsafe { std::mem::zeroed() };
    // SAFETY: `path` is a C string, and `found` is valid for the call to write.
    let status = unsafe { libc::statvfs64(path.as_ptr(), &mut found) };
    if status != 0 || found.f_blocks == 0 {
        return None;
    }
    Some(DiskSpace {
        total_bytes: found.f_blocks.saturating_mul(found.f_frsize as _),
        available_bytes: found.f_bavail.saturating_mul(found.f_frsize as _),
    })
}

#[cfg(not(target_os = "linux"))]
fn with_disk<T>(path: &Path, read: impl FnOnce(&sysinfo::Disk) -> T) -> Option<T> {
    let disks = sysinfo::Disks::new_with_refreshed_list().ok()?;
    let holders = disks.iter().filter(|disk| holds(disk.mount_point(), path));
    holders.max_by_key(|disk| disk.mount_point().as_os_str().len()).map(read)
}

#[cfg(not(unix))]
fn holds(mount_point: &Path, path: &Path) -> bool {
    mount_point.canonicalize().is_ok_and(|point| path.starts_with(point))
}

/// Compares device numbers, because macOS shows its data volume inside the read-only root.
#[cfg(all(unix, not(target_os = "linux")))]
fn holds(mount_point: &Path, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;

    let mount_device = mount_point.metadata().ok().map(|metadata| metadata.dev());
    let path_device = path.metadata().ok().map(|metadata| metadata.dev());
    mount_device == path_device
}

#[cfg(not(target_os = "linux"))]
fn mount(path: &Path) -> Option<DiskInfo> {
    use crate::backend::facts::text;

    with_disk(path, |disk| DiskInfo {
        file_system: text(&disk.file_system().to_string_lossy()),
        device: text(&disk.name().to_string_lossy()),
        mount_point: text(&disk.mount_point().to_string_lossy()),
        read_only: disk.is_read_only(),
    })
}

/// Returns the size and the free space of the file system that holds a path.
#[cfg(not(target_os = "linux"))]
pub(super) fn space(path: &Path) -> Option<DiskSpace> {
    with_disk(path, |disk| DiskSpace {
        total_bytes: disk.total_space(),
        available_bytes: disk.available_space(),
    })
}
