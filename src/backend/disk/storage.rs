//! The file that the disk tests use, with many requests in flight.

use std::fs::File;
use std::io;
use std::sync::Mutex;

#[cfg(target_os = "linux")]
use super::extents::written_bytes;
use super::threads::run_together;
use super::{Volume, file};
use crate::device::{Requests, Storage, TestFile, Timing};
use crate::error::{Error, Result};
use crate::sync::lock;

/// File systems that accept direct I/O and then serve it from memory.
const IN_MEMORY: [&str; 4] = ["tmpfs", "ramfs", "devtmpfs", "zfs"];

struct OpenFile {
    file: File,
    /// Windows refuses new handles once the one that deletes on close is closed.
    _original: File,
    is_direct: bool,
    existing_bytes: Option<u64>,
    cached_because: Option<String>,
    #[cfg(target_os = "linux")]
    queue: Option<super::aio::Queue>,
}

impl Storage for Volume {
    fn test_file(&self) -> Result<Box<dyn TestFile>> {
        let opening = |cause| Error::io("opening the file", &cause);
        let (file, existing_bytes) = if self.is_directory {
            (self.scratch()?, None)
        } else {
            let file = File::open(&self.path).map_err(opening)?;
            let len = file::len(&file).map_err(|cause| Error::io("sizing the file", &cause))?;
            (file, Some(len))
        };
        let direct = file::direct(&file, self.is_directory).ok();
        let file_system = self.info.disk.as_ref().and_then(|disk| disk.file_system.as_deref());
        let cached_because = match file_system {
            Some(name) if IN_MEMORY.contains(&name) => {
                Some(format!("{name} serves reads from memory"))
            }
            _ if direct.is_none() => Some("the file system refuses direct I/O".to_owned()),
            _ if existing_bytes.is_some() && file::is_sparse(&file) => {
                Some("the file is sparse or compressed".to_owned())
            }
            #[cfg(target_vendor = "apple")]
            _ if self.path.is_file() && file::evict(&file).is_err() => {
                Some("the file cannot be evicted from the cache".to_owned())
            }
            _ => None,
        };
        Ok(Box::new(OpenFile {
            is_direct: direct.is_some(),
            // The kernel's queue is asynchronous only for direct I/O.
            #[cfg(target_os = "linux")]
            queue: direct.as_ref().and_then(|_| super::aio::Queue::new().ok()),
            file: direct.map_or_else(|| file.try_clone(), Ok).map_err(opening)?,
            _original: file,
            existing_bytes,
            cached_because,
        }))
    }
}

#[cfg(not(target_os = "linux"))]
fn written_bytes(_: &File, _: u64) -> Option<u64> {
    None
}

impl OpenFile {
    /// Returns the seconds that the requests took.
    fn transfer(&mut self, requests: Requests<'_>, writes: bool) -> io::Result<f64> {
        if requests.memory.len() < requests.offsets.len() * requests.block_bytes {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        #[cfg(target_os = "linux")]
        if let Some(queue) = self.queue.as_mut().filter(|_| requests.depth > 1) {
            let start = std::time::Instant::now();
            queue.transfer(&self.file, requests, writes)?;
            return Ok(start.elapsed().as_secs_f64());
        }
        let blocks = Mutex::new(
            requests.offsets.iter().zip(requests.memory.chunks_mut(requests.block_bytes)),
        );
        let serve = |file: &File| loop {
            let Some((offset, block)) = lock(&blocks).next() else { return Ok(()) };
            if writes {
                file::write_at(file, *offset, block)
            } else {
                file::read_at(file, *offset, block)
            }?;
        };
        let reopen = || {
            if self.is_direct { file::direct(&self.file, writes) } else { self.file.try_clone() }
        };
        let helpers = requests.depth.saturating_sub(1);
        let (start, end) = run_together(&self.file, helpers, reopen, serve)?;
        Ok((end - start).as_secs_f64())
    }
}

impl TestFile for OpenFile {
    fn existing_bytes(&self) -> Option<u64> {
        self.existing_bytes
    }

    fn cached_because(&self, bytes: u64) -> Option<String> {
        let written = self.existing_bytes.and_then(|_| written_bytes(&self.file, bytes));
        let has_gaps = written.is_some_and(|written| written < bytes / 10 * 9);
        let gaps = || has_gaps.then(|| "parts of the file were never written".to_owned());
        self.cached_because.clone().or_else(gaps)
    }

    fn engine(&self, depth: usize) -> &'static str {
        match depth {
            1 => "one request at a time",
            #[cfg(target_os = "linux")]
            _ if self.queue.is_some() => "kernel AIO",
            _ => "a thread per request",
        }
    }

    fn reserve(&mut self, bytes: u64) -> Result<()> {
        file::reserve(&self.file, bytes).map_err(|cause| Error::io("reserving space", &cause))
    }

    fn read(&mut self, requests: Requests<'_>) -> Result<Timing> {
        let seconds = self.transfer(requests, false).map_err(|cause| Error::io("read", &cause))?;
        Ok(Timing::new(seconds, None))
    }

    fn write(&mut self, requests: Requests<'_>) -> Result<Timing> {
        let failed = |cause| Error::io("write", &cause);
        let seconds = self.transfer(requests, true).map_err(failed)?;
        let flushing = Timing::on_host(|| file::flush(&self.file).map_err(failed))?;
        Ok(Timing::new(seconds + flushing.host_seconds, None))
    }
}
