//! Writing documents, so that a file holds either its old contents or all of the new.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::file_id::{FileId, duplicate};
use super::temporary::{copy_access, remove_abandoned, with_temporary};
use crate::error::{Error, Result};

/// Formats a document as JSON that is also safe on a terminal. serde_json alone would leave DEL and
/// the C1 controls unescaped.
pub(crate) fn to_json(document: &impl Serialize, pretty: bool) -> Result<String> {
    let text = if pretty {
        serde_json::to_string_pretty(document)
    } else {
        serde_json::to_string(document)
    };
    let mut text = text.map_err(|cause| Error::invalid(format!("cannot write JSON: {cause}")))?;
    if !text.is_ascii() || text.contains('\x7f') {
        text = escape_controls(&text);
    }
    Ok(text + "\n")
}

/// Replaces DEL and the C1 control characters with their JSON escapes.
fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character >= '\x7f' && character.is_control() {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// The maximum number of symbolic links that the kernel follows.
const MAX_LINKS: usize = 40;

/// A path that was writable when it was checked.
pub(crate) struct Destination {
    /// The path to write to. For a file, it is absolute and its links are resolved, so that saving
    /// keeps the links.
    path: PathBuf,
    /// A device, a pipe or an open descriptor, which is only ever added to.
    stream: Option<File>,
}

impl Destination {
    /// Checks that the path can be written, before any work is done. It leaves nothing behind.
    pub fn check(path: &Path) -> Result<Self> {
        Self::prepare(path).map_err(|cause| unwritable(path, &cause))
    }

    fn prepare(typed: &Path) -> io::Result<Self> {
        let metadata = match typed.metadata() {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
            metadata => Some(metadata?),
        };
        if typed.file_name().is_none() || typed.to_string_lossy().ends_with(std::path::is_separator)
        {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        #[cfg(unix)]
        if metadata.as_ref().is_some_and(|metadata| {
            std::os::unix::fs::FileTypeExt::is_block_device(&metadata.file_type())
        }) {
            return Err(io::Error::other("it is a block device"));
        }
        let is_device_or_pipe = metadata.as_ref().is_some_and(|metadata| !metadata.is_file());
        let path = if is_device_or_pipe { typed.to_owned() } else { past_links(typed)? };
        let mut stream = None;
        if metadata.is_some() {
            stream = standard_stream_at(typed);
            if stream.is_none() {
                // A regular file is opened too, to find out whether it may be written.
                let file = File::options().append(true).open(typed)?;
                if is_device_or_pipe || is_descriptor(&path) {
                    stream = Some(file);
                }
            }
        }
        let destination = Self { path, stream };
        destination.try_writing()?;
        Ok(destination)
    }

    /// Fails if a later write would be refused. It changes nothing at the path itself.
    fn try_writing(&self) -> io::Result<()> {
        if let Some(mut stream) = self.stream.as_ref() {
            // A device such as `/dev/full` refuses even an empty write.
            let _written = stream.write(&[])?;
            return Ok(());
        }
        let directory = self.directory()?;
        remove_abandoned(directory);
        match with_temporary(directory, |mut probe| probe.write_all(b"\n")) {
            Err(cause) if self.is_fixed_in_place(&cause) => Ok(()),
            outcome => outcome,
        }
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    pub fn is_same_file(&self, other: &Self) -> bool {
        self.stream.is_none() && self.path == other.path
    }

    /// Returns a destination that keeps what the file holds, and appends to it.
    pub fn into_log(self) -> Result<Self> {
        if self.stream.is_some() {
            return Ok(self);
        }
        let opened = File::options().append(true).create(true).open(&self.path);
        let stream = opened.map_err(|cause| unwritable(&self.path, &cause))?;
        Ok(Self { path: self.path, stream: Some(stream) })
    }

    /// Saves a document that is not yet final. A stream is skipped, since it could not take the
    /// text back.
    pub fn refresh(&self, text: &str) -> Result<()> {
        if self.stream.is_some() { Ok(()) } else { self.write(text) }
    }

    pub fn write(&self, text: &str) -> Result<()> {
        let written = match self.stream.as_ref() {
            Some(mut stream) => stream.write_all(text.as_bytes()),
            None => match self.replace(text) {
                Err(cause) if self.is_fixed_in_place(&cause) => self.overwrite(text),
                outcome => outcome,
            },
        };
        written.map_err(|cause| unwritable(&self.path, &cause))
    }

    fn replace(&self, text: &str) -> io::Result<()> {
        with_temporary(self.directory()?, |mut temporary| {
            copy_access(&self.path, temporary.as_file())?;
            temporary.write_all(text.as_bytes())?;
            temporary.as_file().sync_all()?;
            temporary.persist(&self.path).map_err(|failure| failure.error)?;
            Ok(())
        })
    }

    /// Returns whether `cause` means that the file can be written but not replaced. That is so for
    /// a mount point, and for a file in another user's directory.
    fn is_fixed_in_place(&self, cause: &io::Error) -> bool {
        use io::ErrorKind::{CrossesDevices, PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
        self.exists()
            && matches!(
                cause.kind(),
                ResourceBusy | CrossesDevices | PermissionDenied | ReadOnlyFilesystem
            )
    }

    fn overwrite(&self, text: &str) -> io::Result<()> {
        let mut file = File::options().write(true).open(&self.path)?;
        file.write_all(text.as_bytes())?;
        file.set_len(text.len() as u64)?;
        file.sync_all()
    }

    fn directory(&self) -> io::Result<&Path> {
        self.path.parent().ok_or(io::ErrorKind::IsADirectory.into())
    }
}

/// Follows a path's links, whether or not anything is at their end. It stops at an open descriptor.
fn past_links(typed: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(typed)?;
    for _ in 0..MAX_LINKS {
        let Some(directory) = path.parent() else { break };
        let Some(name) = path.file_name() else { break };
        path = directory.canonicalize()?.join(name);
        match path.read_link() {
            Ok(target) if !is_descriptor(&path) => path = path.with_file_name("").join(target),
            _ => break,
        }
    }
    Ok(path)
}

fn is_descriptor(path: &Path) -> bool {
    let Some(directory) = path.parent() else { return false };
    directory == "/dev/fd" || (directory.starts_with("/proc") && directory.ends_with("fd"))
}

/// Returns a copy of standard output or error, if that goes to this file. The copy shares the
/// stream's position in the file.
fn standard_stream_at(path: &Path) -> Option<File> {
    let wanted = FileId::at(path)?;
    let streams = [duplicate(io::stdout()), duplicate(io::stderr())];
    streams.into_iter().flatten().find(|stream| FileId::of(stream).as_ref() == Some(&wanted))
}

fn unwritable(path: &Path, cause: &io::Error) -> Error {
    Error::invalid(format!("cannot write '{}': {cause}", path.display()))
}
