//! The traits for a disk's files.

use crate::error::Result;

/// Memory that is read or written past the cache is aligned to this, and is a multiple of it.
pub(crate) const SECTOR_BYTES: usize = 4096;

/// Whatever it makes is gone when it is dropped, and also if the process is killed.
pub(crate) trait Storage {
    /// An empty scratch file, or the existing file that the user named, opened read-only.
    fn test_file(&self) -> Result<Box<dyn TestFile>>;

    /// An empty scratch file that will grow to this size.
    fn plain_file(&self, bytes: u64) -> Result<Box<dyn PlainFile>>;

    /// Some empty folders, for files of this size.
    fn folders(&self, count: usize, file_bytes: u64) -> Result<Box<dyn Folders>>;
}

/// How many requests are in flight, and how large they are.
#[derive(Clone, Copy)]
pub(crate) struct Flight {
    /// Each stream has a thread of its own.
    pub streams: usize,
    /// This many requests of each stream are in flight at once.
    pub depth: usize,
    pub block_bytes: usize,
}

impl Flight {
    pub fn bytes_in_flight(self) -> u64 {
        self.streams as u64 * self.depth as u64 * self.block_bytes as u64
    }

    /// Each request in flight has a block of memory, and a stream with a queue has one to spare.
    pub fn memory_bytes(self) -> u64 {
        let spare_blocks = if self.depth > 1 { self.streams as u64 } else { 0 };
        self.bytes_in_flight() + spare_blocks * self.block_bytes as u64
    }
}

/// What a transfer reads or writes. All of its threads call this at once.
pub(crate) trait Requests: Sync {
    fn writes(&self) -> bool;

    /// Gets a block ready for a stream's next request, and gives its offset. `None` ends the stream,
    /// and so does every later call.
    fn begin(&self, stream: usize, block: &mut [u8]) -> Option<u64>;

    /// Looks at the block of a request that has ended. An error ends the transfer.
    fn end(&self, offset: u64, block: &[u8]) -> Result<()>;
}

/// A file that bypasses the cache where it can.
pub(crate) trait TestFile {
    /// The length of an existing file; `None` for a scratch file.
    fn existing_bytes(&self) -> Option<u64>;

    /// Why figures came from memory and not from the disk, if those of its first `bytes` did.
    fn cached_because(&self, bytes: u64) -> Option<String>;

    /// Reserves a scratch file's space, so that writes need not extend it.
    fn reserve(&mut self, bytes: u64) -> Result<()>;

    /// Gets ready for such transfers, and says what keeps their requests in flight.
    fn engine(&mut self, flight: Flight) -> &'static str;

    /// Returns the seconds that the requests took, without starting any threads.
    fn transfer(
        &mut self,
        flight: Flight,
        memory: &mut [u8],
        requests: &dyn Requests,
    ) -> Result<f64>;

    /// Returns when what was written is on the medium.
    fn flush(&mut self) -> Result<()>;
}

/// A file that is written through the cache, as programs write theirs.
pub(crate) trait PlainFile: Send {
    fn write(&mut self, offset: u64, from: &[u8]) -> Result<()>;

    /// Returns when what was written is on the medium.
    fn flush(&mut self) -> Result<()>;

    /// Why a flush reaches no disk, if it does not.
    fn cached_because(&self) -> Option<String>;

    /// Reads past the cache where it can. Nothing is written after this.
    fn read_back(&mut self, offset: u64, into: &mut [u8]) -> Result<()>;
}

/// A small file's place.
#[derive(Clone, Copy)]
pub(crate) struct FileName {
    pub folder: usize,
    pub number: u64,
}

/// Folders for small files, whose data bypass the cache where they can.
pub(crate) trait Folders: Sync {
    fn create(&self, name: FileName, contents: &[u8]) -> Result<()>;

    /// Gives its length.
    fn examine(&self, name: FileName) -> Result<u64>;

    fn read(&self, name: FileName, into: &mut [u8]) -> Result<()>;

    fn delete(&self, name: FileName) -> Result<()>;

    /// The files that all folders list.
    fn count(&self) -> Result<usize>;

    /// Why the files' data come from memory and not from the disk, if they do.
    fn cached_because(&self) -> Option<String>;
}
