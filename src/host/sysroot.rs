//! Reads `proc` and `sys`, under `DEVTOOL_SYSROOT` where that is set.

use std::path::{Path, PathBuf};
use std::str::FromStr;

pub(crate) fn path(relative: impl AsRef<Path>) -> PathBuf {
    match std::env::var_os("DEVTOOL_SYSROOT") {
        Some(root) if !root.is_empty() => PathBuf::from(root).join(relative),
        _ => Path::new("/").join(relative),
    }
}

/// Reads a file's text without surrounding white space.
pub(crate) fn read(file: impl AsRef<Path>) -> Option<String> {
    let bytes = std::fs::read(file).ok()?;
    Some(String::from_utf8_lossy(&bytes).trim().to_owned())
}

pub(crate) fn number<T: FromStr>(file: impl AsRef<Path>) -> Option<T> {
    read(file)?.parse().ok()
}

/// Returns the number after `key` in lines such as `MemTotal: 16 kB` or `inactive_file 4096`.
pub(crate) fn field(text: &str, key: &str) -> Option<u64> {
    for line in text.lines() {
        let mut words = line.split_whitespace();
        let has_key = words.next().is_some_and(|word| word.trim_end_matches(':') == key);
        if has_key && let Some(Ok(value)) = words.next().map(str::parse) {
            return Some(value);
        }
    }
    None
}

/// Returns the entries of a directory, sorted.
pub(crate) fn entries(directory: impl AsRef<Path>) -> Vec<PathBuf> {
    let listing = std::fs::read_dir(directory).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = listing.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Parses the numbers of CPUs or nodes in a list such as `0-3,8`.
pub(crate) fn list(text: &str) -> Vec<usize> {
    /// The kernel's own limit on the number of a CPU or a node.
    const MAX_NUMBER: usize = 8192;
    let mut numbers = Vec::new();
    for part in text.trim().split(',') {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let Ok(first) = first.parse::<usize>() else { continue };
        let Ok(last) = last.parse::<usize>() else { continue };
        numbers.extend(first..=last.min(MAX_NUMBER));
    }
    numbers
}
