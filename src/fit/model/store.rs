//! Opens a model's files wherever they are, and refuses files that only look like a model.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;

use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::text;
use crate::units::{MIB, format_bytes};

/// The index of a trillion-parameter mixture of experts takes under 30 MiB.
const MAX_INDEX_BYTES: u64 = 64 * MIB;

/// A config is held as a tree, which can take 40 times its text. One with 21,000 labels has 2 MiB.
const MAX_CONFIG_BYTES: u64 = 8 * MIB;

pub(super) const CONFIG: &str = "config.json";

/// The extensions of weight files. Only the first two formats are read.
const WEIGHT_EXTENSIONS: &str = "gguf safetensors bin pt pth ckpt distcp h5 keras msgpack npz onnx \
    onnx_data ot pb pdparams tflite nemo ggml llamafile engine";

pub(super) const CUT_IN_HEADER: &str = "it is cut short inside its header; download it again";

/// The lowercase starts of files that are often taken for weights, each with its message.
const NOT_MODELS: [(&[u8], &str); 6] = [
    (b"version https://git-lfs", "it is a Git LFS pointer, not the weights; run git lfs pull"),
    (b"<!doctype", "it is a web page; the download failed"),
    (b"<html", "it is a web page; the download failed"),
    (b"pk\x03\x04", "it is a zip archive or a PyTorch pickle; only GGUF and safetensors are read"),
    (b"tjgg", "it is in GGML's old format; convert it to GGUF"),
    (b"lmgg", "it is in GGML's old format; convert it to GGUF"),
];

/// An open file, on a disk or on the hub.
pub(super) trait ByteSource: Read + Seek {
    /// Announces how far the caller expects to read. A network can then fetch a header in a few
    /// ranges, and stop near its end.
    fn will_read_to(&mut self, _end: u64) {}
}

impl ByteSource for File {}

/// The names in one directory.
#[derive(Default)]
pub(super) struct Listing {
    pub files: BTreeSet<String>,
    pub directories: BTreeSet<String>,
}

/// A place that holds a model's files: a disk, or a repository on the hub.
pub(super) trait Store: Sync {
    /// Returns whether a file is at `path`. A link that leads nowhere counts too.
    fn has(&self, path: &Path) -> bool;
    fn is_directory(&self, path: &Path) -> bool;
    fn list(&self, directory: &Path) -> Result<Listing>;
    /// Opens a file, and returns it with its length.
    fn source(&self, path: &Path) -> Result<(Box<dyn ByteSource + '_>, u64)>;
}

pub(super) struct DiskStore;

impl Store for DiskStore {
    fn has(&self, path: &Path) -> bool {
        path.symlink_metadata().is_ok()
    }

    fn is_directory(&self, path: &Path) -> bool {
        path.is_dir()
    }

    fn list(&self, directory: &Path) -> Result<Listing> {
        let entries = directory.read_dir().map_err(|cause| unreadable(directory, &cause))?;
        let mut listing = Listing::default();
        for path in entries.flatten().map(|entry| entry.path()) {
            let name = name_of(&path);
            if name.starts_with('.') {
                continue;
            }
            if path.is_dir() {
                listing.directories.insert(name);
            } else {
                listing.files.insert(name);
            }
        }
        Ok(listing)
    }

    fn source(&self, path: &Path) -> Result<(Box<dyn ByteSource + '_>, u64)> {
        let metadata = path.metadata().map_err(|cause| unreadable(path, &cause))?;
        // Opening a pipe would wait for a writer, and its length could not be checked.
        if !metadata.is_file() {
            return Err(refuse(path, "it is not a regular file"));
        }
        let file = File::open(path).map_err(|cause| unreadable(path, &cause))?;
        Ok((Box::new(file), metadata.len()))
    }
}

pub(super) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub(super) fn is_weight_file(name: &str) -> bool {
    let Some((_, extension)) = name.rsplit_once('.') else { return false };
    let extension = extension.to_lowercase();
    WEIGHT_EXTENSIONS.split(' ').any(|known| known == extension)
}

/// Returns an error that names the file and the cause.
pub(super) fn refuse(path: &Path, cause: impl Display) -> Error {
    Error::in_file(path.display(), cause)
}

fn unreadable(path: &Path, cause: &std::io::Error) -> Error {
    match cause.kind() {
        std::io::ErrorKind::NotFound if path.is_symlink() => {
            refuse(path, "it is a link to a file that is missing; download the model again")
        }
        _ => refuse(path, format!("cannot read it: {cause}")),
    }
}

/// An open file, positioned at its start.
pub(super) struct Opened<'a> {
    pub source: Box<dyn ByteSource + 'a>,
    pub length: u64,
    pub first_bytes: Vec<u8>,
}

/// Opens a file, and refuses it if it is empty or its first bytes show that it is not a model.
pub(super) fn open<'a>(store: &'a dyn Store, path: &Path) -> Result<Opened<'a>> {
    let (mut source, length) = store.source(path)?;
    let mut first_bytes = Vec::new();
    (&mut source)
        .take(32)
        .read_to_end(&mut first_bytes)
        .map_err(|cause| unreadable(path, &cause))?;
    source.rewind().map_err(|cause| unreadable(path, &cause))?;
    let lowercase = first_bytes.to_ascii_lowercase();
    for (start, cause) in NOT_MODELS {
        if lowercase.starts_with(start) {
            return Err(refuse(path, cause));
        }
    }
    if first_bytes.is_empty() {
        return Err(refuse(path, "it is empty"));
    }
    Ok(Opened { source, length, first_bytes })
}

/// Reads a config or an index of shards, each within its limit on size.
pub(super) fn read_json<T: DeserializeOwned>(store: &dyn Store, path: &Path) -> Result<T> {
    let is_index = name_of(path).contains(".index.");
    let limit = if is_index { MAX_INDEX_BYTES } else { MAX_CONFIG_BYTES };
    let mut file = open(store, path)?;
    file.source.will_read_to(file.length);
    if file.length > limit {
        return Err(refuse(
            path,
            format!("it is larger than the limit of {}", format_bytes(limit)),
        ));
    }
    let text = text::read(Ok(file.source), &path.display().to_string(), limit)?;
    // Python writes these words for numbers that JSON lacks. None of them is a dimension.
    let text =
        if is_index { text } else { text.replace("Infinity", "1e308").replace("NaN", "null") };
    serde_json::from_str(&text)
        .map_err(|cause| refuse(path, format!("malformed: {:.200}", cause.to_string())))
}
