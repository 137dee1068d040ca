//! The large file that the disk tests use, with many requests in flight.

use std::fs::File;
use std::time::{Duration, Instant};

use super::{Volume, caching, file};
#[cfg(target_os = "linux")]
use super::{aio::Queue, extents::written_bytes};
use crate::device::{Flight, Requests, TestFile};
use crate::error::{Error, Result};
use crate::host::run_at_once;

/// Without the kernel's queue, each request in flight takes a thread.
const MAX_THREADS: usize = 4096;

pub(super) struct OpenFile {
    file: File,
    /// The handle that was opened first. It is kept because Windows refuses new handles once the
    /// one that deletes on close is closed.
    _original: File,
    is_direct: bool,
    existing_bytes: Option<u64>,
    cached_because: Option<String>,
    /// The kernel's queues, one for each stream.
    #[cfg(target_os = "linux")]
    queues: Vec<Queue>,
}

#[cfg(not(target_os = "linux"))]
fn written_bytes(_: &File, _: u64) -> Option<u64> {
    None
}

/// A thread that has one request in flight.
struct Lane<'a> {
    stream: usize,
    block: &'a mut [u8],
    /// The lane's own handle. It needs one on Windows, where a handle runs one request at a time.
    own_handle: Option<File>,
    /// The time that its requests took.
    busy: Duration,
}

impl Lane<'_> {
    fn serve(&mut self, shared: &File, requests: &dyn Requests) -> Result<()> {
        let handle = self.own_handle.as_ref().unwrap_or(shared);
        while let Some(offset) = requests.begin(self.stream, self.block) {
            let start = Instant::now();
            let moved = if requests.writes() {
                file::write_at(handle, offset, self.block)
            } else {
                file::read_at(handle, offset, self.block)
            };
            self.busy += start.elapsed();
            moved.map_err(|cause| file::failure(requests.writes(), &cause))?;
            requests.end(offset, self.block)?;
        }
        Ok(())
    }
}

impl OpenFile {
    pub fn on(volume: &Volume) -> Result<Self> {
        let mut existing_bytes = None;
        let file = if volume.is_directory {
            volume.scratch()?
        } else {
            let file = File::open(&volume.path).map_err(not_opened)?;
            let len = file::len(&file).map_err(|cause| Error::io("sizing the file", &cause))?;
            existing_bytes = Some(len);
            file
        };
        let direct = file::direct(&file, volume.is_directory).ok();
        let cached_because = match caching::of_requests(&volume.info, direct.is_some()) {
            None if existing_bytes.is_some() && file::is_sparse(&file) => {
                Some("the file is sparse or compressed".to_owned())
            }
            #[cfg(target_vendor = "apple")]
            None if volume.path.is_file() && file::evict(&file).is_err() => {
                Some("the file cannot be evicted from the cache".to_owned())
            }
            cause => cause,
        };
        Ok(Self {
            is_direct: direct.is_some(),
            #[cfg(target_os = "linux")]
            queues: Vec::new(),
            file: direct.map_or_else(|| file.try_clone(), Ok).map_err(not_opened)?,
            _original: file,
            existing_bytes,
            cached_because,
        })
    }

    /// Gives each stream one of the kernel's queues, and tells whether that worked. A container may
    /// forbid them, and the system has a limit on all of them together.
    #[cfg(target_os = "linux")]
    fn make_queues(&mut self, flight: Flight) -> bool {
        // A queue is asynchronous only for direct I/O.
        if !self.is_direct || flight.depth == 1 {
            return false;
        }
        self.queues.retain(|queue| queue.capacity >= flight.depth);
        while self.queues.len() < flight.streams {
            let Ok(queue) = Queue::new(flight.depth) else { return false };
            self.queues.push(queue);
        }
        true
    }

    #[cfg(target_os = "linux")]
    fn through_queues(
        &mut self,
        flight: Flight,
        memory: &mut [u8],
        requests: &dyn Requests,
    ) -> Result<f64> {
        let shares = memory.chunks_exact_mut((flight.depth + 1) * flight.block_bytes);
        let mut streams: Vec<_> = self.queues.iter_mut().zip(shares).enumerate().collect();
        run_at_once(&mut streams, |(stream, (queue, share))| {
            queue.serve(&self.file, *stream, share, flight, requests)
        })
    }

    fn through_threads(
        &self,
        flight: Flight,
        memory: &mut [u8],
        requests: &dyn Requests,
    ) -> Result<f64> {
        if flight.streams * flight.depth > MAX_THREADS {
            return Err(Error::unavailable(format!(
                "each request in flight takes a thread here, and at most {MAX_THREADS} are started; \
                 lower --depth or --threads"
            )));
        }
        let mut lanes = Vec::new();
        let blocks = memory.chunks_exact_mut(flight.block_bytes);
        for (index, block) in blocks.take(flight.streams * flight.depth).enumerate() {
            let mut own_handle = None;
            if cfg!(windows) && self.is_direct && index > 0 {
                own_handle = Some(file::direct(&self.file, requests.writes()).map_err(not_opened)?);
            }
            lanes.push(Lane {
                stream: index / flight.depth,
                block,
                own_handle,
                busy: Duration::ZERO,
            });
        }
        let seconds = run_at_once(&mut lanes, |lane| lane.serve(&self.file, requests))?;
        // With one lane, the disk has nothing to do while a block is checked.
        Ok(if let [only] = &lanes[..] { only.busy.as_secs_f64() } else { seconds })
    }
}

fn not_opened(cause: std::io::Error) -> Error {
    Error::io("opening the file", &cause)
}

impl TestFile for OpenFile {
    fn existing_bytes(&self) -> Option<u64> {
        self.existing_bytes
    }

    fn cached_because(&self, bytes: u64) -> Option<String> {
        if self.cached_because.is_some() {
            return self.cached_because.clone();
        }
        if self.existing_bytes.is_none() {
            return caching::of_scratch_file(&self.file, bytes);
        }
        let has_gaps = written_bytes(&self.file, bytes)? < bytes / 10 * 9;
        has_gaps.then(|| "parts of the file were never written".to_owned())
    }

    fn reserve(&mut self, bytes: u64) -> Result<()> {
        file::reserve(&self.file, bytes).map_err(|cause| Error::io("reserving space", &cause))
    }

    fn engine(&mut self, flight: Flight) -> &'static str {
        #[cfg(target_os = "linux")]
        if self.make_queues(flight) {
            return "kernel AIO";
        }
        if flight.streams * flight.depth == 1 {
            "one request at a time"
        } else {
            "a thread per request"
        }
    }

    fn transfer(
        &mut self,
        flight: Flight,
        memory: &mut [u8],
        requests: &dyn Requests,
    ) -> Result<f64> {
        let memory = memory.get_mut(..flight.memory_bytes() as usize);
        let memory = memory.ok_or_else(|| Error::invalid("the requests have too little memory"))?;
        #[cfg(target_os = "linux")]
        if self.make_queues(flight) {
            return self.through_queues(flight, memory, requests);
        }
        self.through_threads(flight, memory, requests)
    }

    fn flush(&mut self) -> Result<()> {
        file::flush(&self.file).map_err(|cause| Error::io("flushing", &cause))
    }
}
