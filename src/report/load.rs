//! Loads the text of files that should hold devtool's documents.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::error::{Error, Result};
use crate::text;
use crate::units::MIB;

/// The maximum size of a file that does not start as devtool's documents do.
const MAX_OTHER_BYTES: u64 = 512 * MIB;

/// The number of bytes within which every document has its `kind`, also in UTF-16 and in an array.
const START_BYTES: u64 = 128;

/// Returns a file's name for messages, and its text. `-` is standard input.
pub(super) fn load(path: &Path) -> Result<(String, String)> {
    if path.as_os_str() == "-" {
        let name = "standard input".to_owned();
        let text = read(io::stdin(), 0, &name)?;
        return Ok((name, text));
    }
    let name = path.display().to_string();
    let file = File::open(path).map_err(|cause| unreadable(&name, &cause))?;
    let length = file.metadata().map_or(0, |metadata| metadata.len());
    let text = read(file, length, &name)?;
    Ok((name, text))
}

/// Reads a source as text, up to a limit that depends on how it starts. `length` is 0 if it is
/// unknown.
fn read(mut source: impl Read, length: u64, name: &str) -> Result<String> {
    let mut start = Vec::new();
    let peeked = source.by_ref().take(START_BYTES).read_to_end(&mut start);
    peeked.map_err(|cause| unreadable(name, &cause))?;
    let (start_text, _, _) = encoding_rs::UTF_8.decode(&start);
    let is_document = start_text.contains("\"kind\"");
    // devtool holds a document in memory to write it, so this limit refuses none that it wrote.
    let limit = if is_document { MEMORY_BYTES.max(MAX_OTHER_BYTES) } else { MAX_OTHER_BYTES };
    if length > limit {
        return Err(text::too_large(name, limit));
    }
    text::read(Ok(start.chain(source)), name, limit)
}

static MEMORY_BYTES: LazyLock<u64> = LazyLock::new(memory_bytes);

fn memory_bytes() -> u64 {
    let Ok(mut system) = sysinfo::System::new() else { return 0 };
    system.refresh_memory();
    system.total_memory().saturating_add(system.total_swap())
}

/// Returns a directory's `.json` files, sorted by name.
pub(super) fn json_files(directory: &Path) -> Result<Vec<PathBuf>> {
    let entries = directory.read_dir().and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> =
        entries.map_err(|cause| unreadable(&directory.display().to_string(), &cause))?;
    files.retain(|file| is_visible_json_file(file));
    files.sort();
    // Opening a pipe would wait for a writer, and passing over it could hide a host.
    if let Some(odd) = files.iter().find(|file| file.exists() && !file.is_file()) {
        let cause = "it is not a regular file; remove it, or name the files to read";
        return Err(Error::in_file(odd.display(), cause));
    }
    Ok(files)
}

fn is_visible_json_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.ends_with(".json") && !name.starts_with('.') && !path.is_dir()
}

fn unreadable(name: &str, cause: &io::Error) -> Error {
    Error::in_file(name, format!("cannot read it: {cause}"))
}
