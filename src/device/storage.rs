//! The traits for a disk's files.

use crate::error::Result;

/// The alignment of memory that is read or written past the cache. Its length is a multiple of this
/// too.
pub(crate) const SECTOR_BYTES: usize = 4096;

/// A disk on which tests make files. Each file is removed when it is dropped, and also if the
/// process is killed.
pub(crate) trait Storage {
    /// Creates an empty scratch file, or opens the existing file that the user named for reading
    /// only.
    fn test_file(&self) -> Result<Box<dyn TestFile>>;

    /// Creates an empty scratch file that will grow to this size.
    fn plain_file(&self, bytes: u64) -> Result<Box<dyn PlainFile>>;

    /// Creates `count` empty folders, for files of `file_bytes` each.
    fn folders(&self, count: usize, file_bytes: u64) -> Result<Box<dyn Folders>>;
}

/// The number and the size of the requests that are in flight at once.
#[derive(Clone, Copy)]
pub(crate) struct Flight {
    /// The number of streams. Each stream has a thread of its own.
    pub streams: usize,
    /// The number of requests that each stream has in flight at once.
    pub depth: usize,
    pub block_bytes: usize,
}

impl Flight {
    pub fn bytes_in_flight(self) -> u64 {
        self.streams as u64 * self.depth as u64 * self.block_bytes as u64
    }

    /// Returns the memory that a transfer needs. Each request in flight has a block, and a stream
    /// with a queue has one more to spare.
    pub fn memory_bytes(self) -> u64 {
        let spare_blocks = if self.depth > 1 { self.streams as u64 } else { 0 };
        self.bytes_in_flight() + spare_blocks * self.block_bytes as u64
    }
}

/// The reads or writes that make up a transfer. All of the transfer's threads use it at once.
pub(crate) trait Requests: Sync {
    fn writes(&self) -> bool;

    /// Prepares a block for a stream's next request, and returns the request's offset. Returns
    /// `None` when the stream has ended, and on every later call for it.
    fn begin(&self, stream: usize, block: &mut [u8]) -> Option<u64>;

    /// Looks at the block of a request that has ended. An error ends the transfer.
    fn end(&self, offset: u64, block: &[u8]) -> Result<()>;
}

/// A file that bypasses the cache where it can.
pub(crate) trait TestFile {
    /// Returns the length of an existing file, or `None` for a scratch file.
    fn existing_bytes(&self) -> Option<u64>;

    /// Returns why the figures for the file's first `bytes` came from memory and not from the disk,
    /// if they did.
    fn cached_because(&self, bytes: u64) -> Option<String>;

    /// Reserves a scratch file's space, so that writes need not extend it.
    fn reserve(&mut self, bytes: u64) -> Result<()>;

    /// Prepares for transfers with this flight, and returns the name of the engine that keeps their
    /// requests in flight.
    fn engine(&mut self, flight: Flight) -> &'static str;

    /// Runs the requests, and returns the seconds that they took. The time to start threads is not
    /// counted.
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

    /// Returns why a flush reaches no disk, if it does not.
    fn cached_because(&self) -> Option<String>;

    /// Reads past the cache where it can. The file must not be written after this call.
    fn read_back(&mut self, offset: u64, into: &mut [u8]) -> Result<()>;
}

/// The folder and the number of a small file.
#[derive(Clone, Copy)]
pub(crate) struct FileName {
    pub folder: usize,
    pub number: u64,
}

/// A set of folders for small files, whose data bypass the cache where they can.
pub(crate) trait Folders: Sync {
    fn create(&self, name: FileName, contents: &[u8]) -> Result<()>;

    /// Looks up a file, and returns its length.
    fn examine(&self, name: FileName) -> Result<u64>;

    fn read(&self, name: FileName, into: &mut [u8]) -> Result<()>;

    fn delete(&self, name: FileName) -> Result<()>;

    /// Lists all the folders, and returns the number of files in them.
    fn count(&self) -> Result<usize>;

    /// Returns why the files' data come from memory and not from the disk, if they do.
    fn cached_because(&self) -> Option<String>;
}
