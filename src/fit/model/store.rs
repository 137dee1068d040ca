//! Where a model's files are: opening them, and refusing what only looks like one.

use crate::sync::lock;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;
use std::sync::Mutex;

use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::text;
use crate::units::{MIB, format_bytes};

/// The index of a trillion-parameter mixture of experts takes under 30 MiB.
const MAX_JSON_BYTES: u64 = 64 * MIB;

/// A config is held as a tree, which can take 40 times its text. One with 21,000 labels has 2 MiB.
const MAX_CONFIG_BYTES: u64 = 8 * MIB;

pub(super) const CONFIG: &str = "config.json";

/// Only the first two formats are read.
const WEIGHT_EXTENSIONS: &str = "gguf safetensors bin pt pth ckpt distcp h5 keras msgpack npz onnx \
    onnx_data ot pb pdparams tflite nemo ggml llamafile engine";

pub(super) const CUT_IN_HEADER: &str = "it is cut short inside its header; download it again";

/// How files start that are often taken for weights.
const NOT_MODELS: [(&[u8], &str); 6] = [
    (b"version https://git-lfs", "it is a Git LFS pointer, not the weights; run git lfs pull"),
    (b"<!doctype", "it is a web page; the download failed"),
    (b"<html", "it is a web page; the download failed"),
    (b"pk\x03\x04", "it is a zip archive or a PyTorch pickle; only GGUF and safetensors are read"),
    (b"tjgg", "it is in GGML's old format; convert it to GGUF"),
    (b"lmgg", "it is in GGML's old format; convert it to GGUF"),
];

pub(super) trait Source: Read + Seek {
    /// Lets a network bring a header in a few ranges, and stop near its end.
    fn will_read_to(&mut self, _end: u64) {}
}

impl Source for File {}

/// The names in one directory.
#[derive(Default)]
pub(super) struct Listing {
    pub files: BTreeSet<String>,
    pub directories: BTreeSet<String>,
}

/// A disk, or a repository on the hub.
pub(super) trait Store: Sync {
    /// Also a link that leads nowhere.
    fn has(&self, path: &Path) -> bool;
    fn is_directory(&self, path: &Path) -> bool;
    fn list(&self, directory: &Path) -> Result<Listing>;
    /// With its length.
    fn source(&self, path: &Path) -> Result<(Box<dyn Source + '_>, u64)>;
}

pub(super) struct Disk;

impl Store for Disk {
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
            let names = if path.is_dir() { &mut listing.directories } else { &mut listing.files };
            names.extend(Some(name_of(&path)).filter(|name| !name.starts_with('.')));
        }
        Ok(listing)
    }

    fn source(&self, path: &Path) -> Result<(Box<dyn Source + '_>, u64)> {
        let about = path.metadata().map_err(|cause| unreadable(path, &cause))?;
        // Opening a pipe would wait for a writer, and its length could not be checked.
        if !about.is_file() {
            return Err(refuse(path, "it is not a regular file"));
        }
        Ok((Box::new(File::open(path).map_err(|cause| unreadable(path, &cause))?), about.len()))
    }
}

pub(super) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub(super) fn is_weight_file(name: &str) -> bool {
    let extension = name.rsplit_once('.').map(|(_, last)| last.to_lowercase());
    extension.is_some_and(|own| WEIGHT_EXTENSIONS.split(' ').any(|known| known == own))
}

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

/// A file at its start.
pub(super) struct Opened<'a> {
    pub source: Box<dyn Source + 'a>,
    pub length: u64,
    pub first_bytes: Vec<u8>,
}

pub(super) fn open<'a>(store: &'a dyn Store, path: &Path) -> Result<Opened<'a>> {
    let ((mut source, length), mut first_bytes) = (store.source(path)?, Vec::new());
    let peeked = (&mut source).take(32).read_to_end(&mut first_bytes);
    peeked.and_then(|_| source.rewind()).map_err(|cause| unreadable(path, &cause))?;
    let lowercase = first_bytes.to_ascii_lowercase();
    match NOT_MODELS.iter().find(|(sign, _)| lowercase.starts_with(sign)) {
        Some((_, cause)) => Err(refuse(path, cause)),
        None if first_bytes.is_empty() => Err(refuse(path, "it is empty")),
        None => Ok(Opened { source, length, first_bytes }),
    }
}

pub(super) fn read_json<T: DeserializeOwned>(store: &dyn Store, path: &Path) -> Result<T> {
    let is_index = name_of(path).contains(".index.");
    let limit = if is_index { MAX_JSON_BYTES } else { MAX_CONFIG_BYTES };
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

/// The results of a job for each item, in their order, from at most `threads` threads.
pub(super) fn for_each<T: Sync, R: Send>(
    items: &[T],
    threads: usize,
    job: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let (queue, done) = (Mutex::new(items.iter().enumerate()), Mutex::new(BTreeMap::new()));
    let next = || lock(&queue).next();
    let work = || {
        while let Some((nth, item)) = next() {
            let result = job(item);
            lock(&done).insert(nth, result);
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..threads.min(items.len()) {
            // Where no thread may start, the others do its share.
            drop(std::thread::Builder::new().spawn_scoped(scope, work));
        }
        work();
    });
    std::mem::take(&mut *lock(&done)).into_values().collect()
}
