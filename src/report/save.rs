//! Writing documents, so that a file holds either its old contents or all of the new.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::file_id::{FileId, duplicate};
use super::temporary::{copy_access, remove_abandoned, with_temporary};
use crate::error::{Error, Result};

/// JSON that is also safe on a terminal: serde_json leaves DEL and the C1 controls bare.
pub(crate) fn to_json(document: &impl Serialize, pretty: bool) -> Result<String> {
    let text = if pretty {
        serde_json::to_string_pretty(document)
    } else {
        serde_json::to_string(document)
    };
    let mut text = text.map_err(|cause| Error::invalid(format!("cannot write JSON: {cause}")))?;
    if !text.is_ascii() || text.contains('\x7f') {
        let escaped = |c: char| {
            if c >= '\x7f' && c.is_control() {
                format!("\\u{:04x}", u32::from(c))
            } else {
                c.into()
            }
        };
        text = text.chars().map(escaped).collect();
    }
    Ok(text + "\n")
}

/// The most links that the kernel follows.
const MAX_LINKS: usize = 40;

/// A path that was writable when it was checked.
pub(crate) struct Destination {
    /// For a file, absolute and past any links, so that saving keeps them.
    path: PathBuf,
    /// A device, a pipe or an open descriptor, which is only ever added to.
    stream: Option<File>,
}

impl Destination {
    /// Checks before any work is done, and leaves nothing behind.
    pub fn check(path: &Path) -> Result<Self> {
        Self::prepare(path).map_err(|cause| unwritable(path, &cause))
    }

    fn prepare(typed: &Path) -> io::Result<Self> {
        let about = match typed.metadata() {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
            about => Some(about?),
        };
        if typed.file_name().is_none() || typed.to_string_lossy().ends_with(std::path::is_separator)
        {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        #[cfg(unix)]
        if about.as_ref().is_some_and(|about| {
            std::os::unix::fs::FileTypeExt::is_block_device(&about.file_type())
        }) {
            return Err(io::Error::other("it is a block device"));
        }
        let is_device_or_pipe = about.as_ref().is_some_and(|about| !about.is_file());
        let path = if is_device_or_pipe { typed.to_owned() } else { past_links(typed)? };
        let stream = match about {
            Some(_) => match own_output_at(typed) {
                None => Some(File::options().append(true).open(typed)?)
                    .filter(|_| is_device_or_pipe || is_descriptor(&path)),
                own => own,
            },
            None => None,
        };
        let destination = Self { path, stream };
        match destination.stream.as_ref() {
            // A device such as `/dev/full` refuses even an empty write.
            Some(mut stream) => drop(stream.write(&[])?),
            None => {
                let directory = destination.directory()?;
                remove_abandoned(directory);
                match with_temporary(directory, |mut probe| probe.write_all(b"\n")) {
                    Err(cause) if destination.is_fixed_in_place(&cause) => {}
                    outcome => outcome?,
                }
            }
        }
        Ok(destination)
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    pub fn is_same_file(&self, other: &Self) -> bool {
        self.stream.is_none() && self.path == other.path
    }

    /// Keeps what the file holds, and from now on adds to it.
    pub fn into_log(self) -> Result<Self> {
        let open = || File::options().append(true).create(true).open(&self.path);
        let stream = self.stream.map_or_else(open, Ok);
        let stream = Some(stream.map_err(|cause| unwritable(&self.path, &cause))?);
        Ok(Self { stream, path: self.path })
    }

    /// Saves a document that is not yet final. A stream could not take it back.
    pub fn refresh(&self, text: &str) -> Result<()> {
        if self.stream.is_some() { Ok(()) } else { self.write(text) }
    }

    pub fn write(&self, text: &str) -> Result<()> {
        let written = match self.stream.as_ref() {
            Some(mut stream) => stream.write_all(text.as_bytes()),
            None => self.replace(text).or_else(|cause| match self.is_fixed_in_place(&cause) {
                true => self.overwrite(text),
                false => Err(cause),
            }),
        };
        written.map_err(|cause| unwritable(&self.path, &cause))
    }

    fn replace(&self, text: &str) -> io::Result<()> {
        with_temporary(self.directory()?, |mut temporary| {
            copy_access(&self.path, temporary.as_file())?;
            temporary.write_all(text.as_bytes())?;
            temporary.as_file().sync_all()?;
            temporary.persist(&self.path).map(drop).map_err(|failure| failure.error)
        })
    }

    /// A file that is a mount point, or in a directory that is not ours, can be written and not replaced.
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

/// Where a path leads, whether or not anything is there. It stops at an open descriptor.
fn past_links(typed: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(typed)?;
    for _ in 0..MAX_LINKS {
        let Some((directory, name)) = path.parent().zip(path.file_name()) else { break };
        path = directory.canonicalize()?.join(name);
        match path.read_link() {
            Ok(target) if !is_descriptor(&path) => path = path.with_file_name("").join(target),
            _ => break,
        }
    }
    Ok(path)
}

fn is_descriptor(path: &Path) -> bool {
    let holds_descriptors =
        |d: &Path| d == "/dev/fd" || (d.starts_with("/proc") && d.ends_with("fd"));
    path.parent().is_some_and(holds_descriptors)
}

/// Standard output or error, if that goes to this file. A copy of it shares its place in the file.
fn own_output_at(path: &Path) -> Option<File> {
    let wanted = FileId::at(path)?;
    let streams = [duplicate(io::stdout()), duplicate(io::stderr())];
    streams.into_iter().flatten().find(|stream| FileId::of(stream).as_ref() == Some(&wanted))
}

fn unwritable(path: &Path, cause: &io::Error) -> Error {
    Error::invalid(format!("cannot write '{}': {cause}", path.display()))
}
