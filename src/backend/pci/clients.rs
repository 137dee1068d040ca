//! The processes that hold an AMD or Intel card, from the `fdinfo` of their DRM files.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use crate::device::Process;
use crate::host::sysroot::{self, entries, field, read};

/// The drivers' names for the card's own memory, the best first: amdgpu, xe, i915, older amdgpu.
const MEMORY_KEYS: [&str; 4] =
    ["drm-resident-vram", "drm-resident-vram0", "drm-resident-local0", "drm-memory-vram"];

/// The open DRM files of every process that this user may look into.
#[derive(Default)]
pub(super) struct Clients {
    /// Each process id, with the `fdinfo` path of one of its files.
    files: Vec<(u32, PathBuf)>,
}

impl Clients {
    /// Finds the open DRM files. This looks at every open file of the machine, so it is too slow
    /// for each sample.
    pub fn find() -> Option<Self> {
        let mut clients = None;
        for process in entries(sysroot::path("proc")) {
            let pid = process.file_name().and_then(|name| name.to_str()?.parse().ok());
            let Some(pid) = pid else { continue };
            let found: &mut Self = clients.get_or_insert_default();
            for info in entries(process.join("fdinfo")) {
                let link = process.join("fd").join(info.file_name().unwrap_or_default());
                let is_other_file = link.read_link().is_ok_and(|to| !to.starts_with("/dev/dri"));
                if !is_other_file && !is_fellow_worker(&process) {
                    found.files.push((pid, info));
                }
            }
        }
        clients
    }

    pub fn of_card(&self, address: &str) -> Vec<Process> {
        let mut processes: BTreeMap<u32, Process> = BTreeMap::new();
        let mut counted = HashSet::new();
        for (pid, file) in &self.files {
            let info = read(file).unwrap_or_default();
            if value(&info, "drm-pdev") != Some(address) {
                continue;
            }
            // Copies of one open file are one client.
            let is_new_client = counted.insert((pid, field(&info, "drm-client-id")));
            if !is_new_client {
                continue;
            }
            let process = processes.entry(*pid).or_insert_with(|| Process {
                pid: *pid,
                name: read(sysroot::path(format!("proc/{pid}/comm"))),
                used_bytes: None,
            });
            if let Some(bytes) = MEMORY_KEYS.iter().find_map(|key| bytes(value(&info, key)?)) {
                process.used_bytes = Some(process.used_bytes.unwrap_or(0).saturating_add(bytes));
            }
        }
        processes.into_values().collect()
    }
}

/// Returns whether a process has the same parent and program as this one. Such workers hold the
/// cards for a moment to discover them, while this one reads.
fn is_fellow_worker(process: &Path) -> bool {
    let Some(other) = parent_and_program(process) else { return false };
    Some(other) == parent_and_program(&sysroot::path("proc/self"))
}

fn parent_and_program(process: &Path) -> Option<(u64, PathBuf)> {
    let parent = field(&read(process.join("status"))?, "PPid")?;
    let program = process.join("exe").read_link().ok()?;
    Some((parent, program))
}

fn value<'a>(info: &'a str, key: &str) -> Option<&'a str> {
    info.lines().find_map(|line| Some(line.strip_prefix(key)?.strip_prefix(':')?.trim()))
}

fn bytes(text: &str) -> Option<u64> {
    let (count, unit) = text.split_once(' ').unwrap_or((text, ""));
    let scale = match unit {
        "KiB" => 1 << 10,
        "MiB" => 1 << 20,
        _ => 1,
    };
    count.parse::<u64>().ok()?.checked_mul(scale)
}
