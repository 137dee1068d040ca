//! Device files that this user may not open.

use std::path::Path;

use crate::report::Finding;

/// Returns a finding for each GPU device file that this user may not open. They are faults only
/// while a GPU is missing: compute nodes often close the graphics nodes on purpose.
#[cfg(target_os = "linux")]
pub(super) fn closed_device_files(is_short_of_gpus: bool) -> Vec<Finding> {
    use crate::host::sysroot;
    use crate::report::Severity;

    let severity = if is_short_of_gpus { Severity::Fault } else { Severity::Note };
    let mut findings = Vec::new();
    for directory in ["dev", "dev/dri"] {
        for path in sysroot::entries(sysroot::path(directory)) {
            if is_gpu_file(&path)
                && let Some(fault) = fault_if_closed(&path)
            {
                findings.push(Finding { severity, ..fault });
            }
        }
    }
    findings
}

#[cfg(target_os = "linux")]
fn is_gpu_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let number = name.strip_prefix("nvidia").or(name.strip_prefix("renderD"));
    ["kfd", "nvidiactl", "nvidia-uvm"].contains(&&*name)
        || number.is_some_and(|number| number.parse::<u32>().is_ok())
}

/// Returns a fault if the file's mode keeps this user out.
#[cfg(target_os = "linux")]
fn fault_if_closed(path: &Path) -> Option<Finding> {
    use std::os::unix::fs::MetadataExt;

    let name = std::ffi::CString::new(path.as_os_str().as_encoded_bytes()).ok()?;
    // SAFETY: `name` is a C string. Opening the file instead would wake the card.
    let may_open = unsafe { libc::access(name.as_ptr(), libc::R_OK | libc::W_OK) } == 0;
    if may_open || is_denied_by_cgroup(path) {
        return None;
    }
    let metadata = path.metadata().ok()?;
    let group = group_name(metadata.gid());
    let group_may_open = metadata.mode() & 0o060 == 0o060;
    let remedy = if metadata.gid() != 0 && group_may_open {
        format!("join the group {group}, and log in again")
    } else {
        "have its mode or group changed, usually with a udev rule".to_owned()
    };
    let message =
        format!("this user may not read and write it (mode {:o})", metadata.mode() & 0o777);
    Some(Finding::fault("device-file", &path.to_string_lossy(), message, remedy))
}

/// Returns a group's name, or its number if `/etc/group` does not list it.
#[cfg(target_os = "linux")]
fn group_name(gid: u32) -> String {
    use crate::host::sysroot;

    let groups = sysroot::read(sysroot::path("etc/group")).unwrap_or_default();
    let gid = gid.to_string();
    let line = groups.lines().find(|line| line.split(':').nth(2) == Some(&gid));
    line.and_then(|line| line.split(':').next()).unwrap_or(&gid).to_owned()
}

/// Returns whether a cgroup forbids opening a file. A file's mode refuses with `EACCES`, and a
/// cgroup that was not given the card with `EPERM`.
#[cfg(target_os = "linux")]
pub(super) fn is_denied_by_cgroup(file: &Path) -> bool {
    let Ok(name) = std::ffi::CString::new(file.as_os_str().as_encoded_bytes()) else {
        return false;
    };
    // SAFETY: `name` is a C string.
    let is_refused = unsafe { libc::access(name.as_ptr(), libc::R_OK | libc::W_OK) } != 0;
    is_refused && std::io::Error::last_os_error().raw_os_error() == Some(libc::EPERM)
}

/// Other systems have no cgroups.
#[cfg(not(target_os = "linux"))]
pub(super) fn is_denied_by_cgroup(_file: &Path) -> bool {
    false
}

/// Other systems have no such files.
#[cfg(not(target_os = "linux"))]
pub(super) fn closed_device_files(_is_short_of_gpus: bool) -> Vec<Finding> {
    Vec::new()
}
