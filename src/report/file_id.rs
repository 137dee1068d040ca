//! Telling whether two names or descriptors are one file.

use std::fs::File;
use std::io;
use std::path::Path;

/// The identity of a file, which is the same by whatever link or mount the file is reached.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct FileId(#[cfg(unix)] (u64, u64), #[cfg(windows)] std::path::PathBuf);

impl FileId {
    pub fn of_standard_input() -> Option<Self> {
        Self::of(&duplicate(io::stdin()).ok()?)
    }
}

#[cfg(unix)]
impl FileId {
    pub fn at(path: &Path) -> Option<Self> {
        path.metadata().ok().map(Self::new)
    }

    pub(super) fn of(file: &File) -> Option<Self> {
        file.metadata().ok().map(Self::new)
    }

    fn new(metadata: std::fs::Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self((metadata.dev(), metadata.ino()))
    }
}

#[cfg(windows)]
impl FileId {
    pub fn at(path: &Path) -> Option<Self> {
        path.canonicalize().ok().map(Self)
    }

    /// Returns no identity. None is needed, since Windows itself refuses to replace a file that a
    /// shell has redirected.
    pub(super) fn of(_: &File) -> Option<Self> {
        None
    }
}

#[cfg(unix)]
pub(super) fn duplicate(stream: impl std::os::fd::AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

#[cfg(windows)]
pub(super) fn duplicate(stream: impl std::os::windows::io::AsHandle) -> io::Result<File> {
    stream.as_handle().try_clone_to_owned().map(File::from)
}
