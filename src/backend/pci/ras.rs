//! The error counters of amdgpu's `ras` directory.

use std::collections::BTreeMap;
use std::path::Path;

use crate::device::Health;
use crate::host::sysroot::{entries, field, read};

/// The memory controller's block. Every other block has files of the same form.
const MEMORY: &str = "umc";

/// One block's errors since the driver was loaded.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub corrected: Option<u64>,
    pub uncorrected: Option<u64>,
    deferred: Option<u64>,
}

/// Reads a block's counts, which are in `umc_err_count`, or on newer drivers in `aca_umc`, or in
/// both alike. A file that is there and cannot be read is added to `failed`.
fn counts_of(ras: &Path, block: &str, failed: &mut BTreeMap<String, String>) -> Counts {
    let mut counts = Counts::default();
    for name in [format!("{block}_err_count"), format!("aca_{block}")] {
        match std::fs::read_to_string(ras.join(&name)) {
            Ok(text) => {
                counts.corrected = counts.corrected.max(field(&text, "ce"));
                counts.uncorrected = counts.uncorrected.max(field(&text, "ue"));
                counts.deferred = counts.deferred.max(field(&text, "de"));
                if field(&text, "ue").is_none() {
                    // While the card resets, the driver answers "Query currently inaccessible".
                    failed.insert(format!("ras/{name}"), "it holds no count".to_owned());
                }
            }
            Err(cause) if is_not_offered(&cause) => {}
            Err(cause) => {
                failed.insert(format!("ras/{name}"), cause.to_string());
            }
        }
    }
    counts
}

/// Returns whether an error means only that there is no such count. The driver answers "invalid
/// argument" for a block that keeps no count.
fn is_not_offered(cause: &std::io::Error) -> bool {
    use std::io::ErrorKind::{InvalidInput, NotFound, PermissionDenied, Unsupported};
    matches!(cause.kind(), InvalidInput | NotFound | PermissionDenied | Unsupported)
}

pub(super) fn memory_errors(ras: &Path, failed: &mut BTreeMap<String, String>) -> Counts {
    counts_of(ras, MEMORY, failed)
}

fn blocks(ras: &Path) -> Vec<String> {
    let mut blocks = Vec::new();
    for file in entries(ras) {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        blocks.extend(
            name.strip_suffix("_err_count").or(name.strip_prefix("aca_")).map(String::from),
        );
    }
    blocks.sort();
    blocks.dedup();
    blocks
}

fn sum(a: Option<u64>, b: Option<u64>) -> Option<u64> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.saturating_add(b)),
        _ => a.or(b),
    }
}

pub(super) fn health(ras: &Path, failed: &mut BTreeMap<String, String>) -> Health {
    let mut health = Health::default();
    for block in blocks(ras) {
        let counts = counts_of(ras, &block, failed);
        health.deferred_errors = sum(health.deferred_errors, counts.deferred);
        if block == MEMORY {
            health.ecc_enabled = Some(true);
        } else {
            health.other_corrected = sum(health.other_corrected, counts.corrected);
            health.other_uncorrected = sum(health.other_uncorrected, counts.uncorrected);
        }
    }
    // Each page has a line, which ends in R (reserved), P (pending) or F (failed).
    if let Some(pages) = read(ras.join("gpu_vram_bad_pages")) {
        let reserved = pages.lines().filter(|line| line.ends_with('R')).count();
        health.retired_pages = Some(reserved as u64);
        health.retirement_pending = Some(pages.lines().any(|line| line.ends_with('P')));
        health.retirement_failed = Some(pages.lines().any(|line| line.ends_with('F')));
    }
    health
}
