//! Each system's way to open, size and bypass the cache for a file.

use std::fs::{File, OpenOptions};
use std::io::{self, Seek};
use std::path::Path;

pub(super) use platform::*;

use crate::error::Error;

pub(super) fn failure(writes: bool, cause: &io::Error) -> Error {
    Error::io(if writes { "write" } else { "read" }, cause)
}

/// Flushes data and metadata, as `fsync` does. On macOS, `flush` is that already, and copes with a
/// network share.
pub(super) fn flush_with_metadata(file: &File) -> io::Result<()> {
    if cfg!(target_vendor = "apple") { flush(file) } else { file.sync_all() }
}

/// Returns a file's length. It is also right for a block device, whose metadata says 0.
pub(super) fn len(mut file: &File) -> io::Result<u64> {
    file.seek(io::SeekFrom::End(0))
}

#[cfg(unix)]
mod platform {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::{FileExt, MetadataExt};

    use super::*;

    fn checked(status: libc::c_int) -> io::Result<()> {
        if status == -1 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    /// Creates a file with no name, which the kernel removes however the process ends.
    pub fn scratch(directory: &Path) -> io::Result<File> {
        tempfile::tempfile_in(directory)
    }

    /// Opens a file so that it bypasses the cache.
    #[cfg(not(target_vendor = "apple"))]
    pub fn open_direct(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
        std::os::unix::fs::OpenOptionsExt::custom_flags(options, libc::O_DIRECT).open(path)
    }

    /// Opens a file so that it bypasses the cache.
    #[cfg(target_vendor = "apple")]
    pub fn open_direct(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
        direct(&options.open(path)?, true)
    }

    /// Returns a handle to the same file, with the same access, that bypasses the cache.
    pub fn direct(file: &File, _writable: bool) -> io::Result<File> {
        #[cfg(target_vendor = "apple")]
        // SAFETY: the descriptor is open, and the command takes an integer.
        let status = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_NOCACHE, 1) };
        #[cfg(not(target_vendor = "apple"))]
        // SAFETY: the descriptor is open, and the command takes an integer.
        let status = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFL, libc::O_DIRECT) };
        checked(status)?;
        file.try_clone()
    }

    /// Drops a file's pages from the cache, since `F_NOCACHE` still serves the pages that are
    /// cached already.
    #[cfg(target_vendor = "apple")]
    pub fn evict(file: &File) -> io::Result<()> {
        // SAFETY: the mapping is never read, and the range is its own.
        unsafe {
            let map = memmap2::Mmap::map(file)?;
            checked(libc::msync(map.as_ptr().cast_mut().cast(), map.len(), libc::MS_INVALIDATE))
        }
    }

    pub fn flush(file: &File) -> io::Result<()> {
        match file.sync_data() {
            // A network share refuses the full flush that is the default there.
            #[cfg(target_vendor = "apple")]
            Err(cause) if matches!(cause.raw_os_error(), Some(libc::ENOTSUP | libc::ENOTTY)) => {
                // SAFETY: the descriptor is open.
                checked(unsafe { libc::fsync(file.as_raw_fd()) })
            }
            flushed => flushed,
        }
    }

    /// Fails if a file of this size would exceed `ulimit -f`, since writing past that raises a
    /// fatal signal.
    pub fn check_limit(bytes: u64) -> io::Result<()> {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: `limit` is valid for the call to write.
        unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
        if u128::from(bytes) > u128::from(limit.rlim_cur) {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        Ok(())
    }

    /// Sets the length, and where the system can, claims the space, so that no later write fails.
    pub fn reserve(file: &File, bytes: u64) -> io::Result<()> {
        let len = i64::try_from(bytes).map_err(|_| io::ErrorKind::FileTooLarge)?;
        check_limit(bytes)?;
        #[cfg(target_os = "linux")]
        {
            // SAFETY: the descriptor is open.
            let status = unsafe { libc::fallocate64(file.as_raw_fd(), 0, 0, len) };
            if let Err(error) = checked(status)
                && error.raw_os_error() != Some(libc::EOPNOTSUPP)
            {
                return Err(error);
            }
        }
        file.set_len(len as u64)
    }

    /// Returns whether a file has holes, which are read without touching the disk.
    pub fn is_sparse(file: &File) -> bool {
        file.metadata().is_ok_and(|metadata| {
            metadata.is_file() && metadata.blocks() * 512 < metadata.len() / 10 * 9
        })
    }

    pub fn read_at(file: &File, offset: u64, into: &mut [u8]) -> io::Result<()> {
        file.read_exact_at(into, offset)
    }

    pub fn write_at(file: &File, offset: u64, from: &[u8]) -> io::Result<()> {
        file.write_all_at(from, offset)
    }

    pub fn raw(file: &File) -> i64 {
        file.as_raw_fd().into()
    }
}

#[cfg(windows)]
mod platform {
    use std::os::windows::fs::{FileExt, MetadataExt, OpenOptionsExt};
    use std::os::windows::io::{AsRawHandle, FromRawHandle};

    use windows_sys::Win32::Foundation::{GENERIC_READ, GENERIC_WRITE, INVALID_HANDLE_VALUE};
    use windows_sys::Win32::Storage::FileSystem::*;

    use super::*;

    /// Creates a file that the kernel removes however the process ends.
    pub fn scratch(directory: &Path) -> io::Result<File> {
        let mut options = File::options();
        options.read(true).write(true).create_new(true).custom_flags(FILE_FLAG_DELETE_ON_CLOSE);
        let made = tempfile::Builder::new()
            .disable_cleanup(true)
            .make_in(directory, |path| options.open(path));
        Ok(made?.into_file())
    }

    /// Returns a handle to the same file that bypasses the cache. Each handle runs one request at a
    /// time.
    pub fn direct(file: &File, writable: bool) -> io::Result<File> {
        let access = GENERIC_READ | if writable { GENERIC_WRITE } else { 0 };
        let sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
        // SAFETY: the handle is open, and the new one is owned by nothing else.
        unsafe {
            match ReOpenFile(file.as_raw_handle(), access, sharing, FILE_FLAG_NO_BUFFERING) {
                INVALID_HANDLE_VALUE => Err(io::Error::last_os_error()),
                handle => Ok(File::from_raw_handle(handle)),
            }
        }
    }

    /// Opens a file so that it bypasses the cache.
    pub fn open_direct(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
        options.custom_flags(FILE_FLAG_NO_BUFFERING).open(path)
    }

    /// Windows puts no limit on a process's files.
    pub fn check_limit(_bytes: u64) -> io::Result<()> {
        Ok(())
    }

    pub fn reserve(file: &File, bytes: u64) -> io::Result<()> {
        file.set_len(bytes)
    }

    pub fn flush(file: &File) -> io::Result<()> {
        file.sync_data()
    }

    /// Returns whether a file has holes, which are read without touching the disk.
    pub fn is_sparse(file: &File) -> bool {
        file.metadata()
            .is_ok_and(|metadata| metadata.file_attributes() & FILE_ATTRIBUTE_SPARSE_FILE != 0)
    }

    pub fn read_at(file: &File, offset: u64, into: &mut [u8]) -> io::Result<()> {
        whole(into.len(), |done| file.seek_read(&mut into[done..], offset + done as u64))
    }

    pub fn write_at(file: &File, offset: u64, from: &[u8]) -> io::Result<()> {
        whole(from.len(), |done| file.seek_write(&from[done..], offset + done as u64))
    }

    /// Calls `part` with the number of bytes moved so far, until all `len` have been moved.
    fn whole(len: usize, mut part: impl FnMut(usize) -> io::Result<usize>) -> io::Result<()> {
        let mut done = 0;
        while done < len {
            let moved = part(done)?;
            if moved == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            done += moved;
        }
        Ok(())
    }

    pub fn raw(file: &File) -> i64 {
        file.as_raw_handle().addr() as i64
    }
}
