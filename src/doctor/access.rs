//! Device files that this user may not open.

use crate::report::Finding;

/// They are faults only while a GPU is missing: compute nodes often close the graphics nodes
/// on purpose.
#[cfg(target_os = "linux")]
pub(super) fn closed_device_files(is_short_of_gpus: bool) -> Vec<Finding> {
    use std::os::unix::fs::MetadataExt;
    use std::path::PathBuf;

    use crate::host::sysroot;
    use crate::report::Severity;

    let is_gpu_file = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_numbered = |prefix| {
            name.strip_prefix(prefix).is_some_and(|rest: &str| rest.parse::<u32>().is_ok())
        };
        ["kfd", "nvidiactl", "nvidia-uvm"].contains(&&*name)
            || is_numbered("nvidia")
            || is_numbered("renderD")
    };
    let finding = |path: PathBuf| {
        let name = std::ffi::CString::new(path.as_os_str().as_encoded_bytes()).ok()?;
        // SAFETY: `name` is a C string. Opening the file instead would wake the card.
        let is_open = unsafe { libc::access(name.as_ptr(), libc::R_OK | libc::W_OK) } == 0;
        if is_open || is_denied_by_cgroup(&path) {
            return None;
        }
        let about = path.metadata().ok()?;
        let groups = sysroot::read(sysroot::path("etc/group")).unwrap_or_default();
        let gid = about.gid().to_string();
        let group = groups
            .lines()
            .find(|line| line.split(':').nth(2) == Some(&gid))
            .and_then(|line| line.split(':').next());
        let remedy = match group.unwrap_or(&gid) {
            group if about.gid() != 0 && about.mode() & 0o060 == 0o060 => {
                format!("join the group {group}, and log in again")
            }
            _ => "have its mode or group changed, usually with a udev rule".to_owned(),
        };
        let message =
            format!("this user may not read and write it (mode {:o})", about.mode() & 0o777);
        let severity = if is_short_of_gpus { Severity::Fault } else { Severity::Note };
        Some(Finding {
            severity,
            ..Finding::fault("device-file", &path.to_string_lossy(), message, remedy)
        })
    };
    let files = ["dev", "dev/dri"]
        .into_iter()
        .flat_map(|directory| sysroot::entries(sysroot::path(directory)));
    files.filter(is_gpu_file).filter_map(finding).collect()
}

/// A file's mode refuses with `EACCES`, and a cgroup that was not given the card with `EPERM`.
#[cfg(target_os = "linux")]
pub(super) fn is_denied_by_cgroup(file: &std::path::Path) -> bool {
    let Ok(name) = std::ffi::CString::new(file.as_os_str().as_encoded_bytes()) else {
        return false;
    };
    // SAFETY: `name` is a C string.
    let is_refused = unsafe { libc::access(name.as_ptr(), libc::R_OK | libc::W_OK) } != 0;
    is_refused && std::io::Error::last_os_error().raw_os_error() == Some(libc::EPERM)
}

/// Other systems have no cgroups.
#[cfg(not(target_os = "linux"))]
pub(super) fn is_denied_by_cgroup(_file: &std::path::Path) -> bool {
    false
}

/// Other systems have no such files.
#[cfg(not(target_os = "linux"))]
pub(super) fn closed_device_files(_is_short_of_gpus: bool) -> Vec<Finding> {
    Vec::new()
}
