//! Finds the names, users and commands of the processes whose ids drivers report.

use std::path::Path;

use super::sysroot;

/// The kernel gives its first PID namespace this fixed number.
const HOST_NAMESPACE: &str = "pid:[4026531836]";

/// Returns a process's name. In a container a driver reports the host's ids, which may belong to
/// unrelated processes here. So there a name is given only if that process has a device file open.
pub(crate) fn process_name(pid: u32, device_file_prefix: &str) -> Option<String> {
    let process = sysroot::path(format!("proc/{pid}"));
    let namespace = link_target(&sysroot::path("proc/self/ns/pid"));
    let is_host = namespace.as_deref() == Some(HOST_NAMESPACE);
    if is_host || has_file_open(&process, device_file_prefix) {
        sysroot::read(process.join("comm"))
    } else {
        None
    }
}

fn has_file_open(process: &Path, prefix: &str) -> bool {
    let links = sysroot::entries(process.join("fd"));
    links.iter().filter_map(|link| link_target(link)).any(|file| file.starts_with(prefix))
}

fn link_target(link: &Path) -> Option<String> {
    std::fs::read_link(link).ok()?.into_os_string().into_string().ok()
}

/// Returns a process's user and command line. This may never return: a directory service can hang,
/// and so can the memory of a process that is stuck in a driver.
#[cfg(feature = "cli")]
pub(crate) fn process_command(pid: u32) -> crate::report::ProcessCommand {
    let process = sysroot::path(format!("proc/{pid}"));
    let status = sysroot::read(process.join("status")).unwrap_or_default();
    let uid = sysroot::field(&status, "Uid").and_then(|uid| u32::try_from(uid).ok());
    let words = std::fs::read(process.join("cmdline")).unwrap_or_default();
    let line = String::from_utf8_lossy(&words[..words.len().min(1024)]).replace('\0', " ");
    crate::report::ProcessCommand {
        pid,
        user: uid.map(|uid| user_name(uid).unwrap_or_else(|| uid.to_string())),
        line: Some(line.trim().to_owned()).filter(|line| !line.is_empty()),
    }
}

#[cfg(all(feature = "cli", unix))]
fn user_name(uid: u32) -> Option<String> {
    let mut strings = vec![0; 16 << 10];
    let mut found = std::ptr::null_mut();
    // SAFETY: the entry is plain data, for which all zeros are valid.
    let mut entry: libc::passwd = unsafe { std::mem::zeroed() };
    // SAFETY: all three are valid for the call to write, and the length is that of `strings`.
    unsafe {
        libc::getpwuid_r(uid, &raw mut entry, strings.as_mut_ptr(), strings.len(), &raw mut found);
    }
    if found.is_null() {
        return None;
    }
    // SAFETY: the call succeeded, so the name is a C string inside `strings`, which is still alive.
    let name = unsafe { std::ffi::CStr::from_ptr(entry.pw_name) };
    Some(name.to_string_lossy().into_owned())
}

#[cfg(all(feature = "cli", not(unix)))]
fn user_name(_: u32) -> Option<String> {
    None
}
