//! The traits for a device's memory.

use std::any::Any;
use std::ffi::c_void;

use crate::error::{Error, Result};

/// The kind of memory that holds a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemoryKind {
    /// The device's own memory. On a disk, it is a scratch file.
    Device,
    /// Page-locked host memory that the device can reach directly.
    Pinned,
    /// Memory that the driver moves between host and device on demand.
    Managed,
}

impl MemoryKind {
    /// Returns the error for a device that has no memory of this kind.
    pub(crate) fn lacking(self) -> Error {
        let name = match self {
            MemoryKind::Device => "device",
            MemoryKind::Pinned => "pinned",
            MemoryKind::Managed => "managed",
        };
        Error::unsupported(format!("this route has no {name} memory"))
    }
}

/// A buffer as its own API knows it. It is valid while a handle to the buffer lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RawHandle {
    /// An address that the host can use: CPU, pinned or managed memory.
    Host(*mut c_void),
    /// A device address in CUDA's primary context, in HIP, or in devtool's Level Zero context.
    Device(u64),
    /// A `cl_mem`.
    OpenCl(*mut c_void),
    /// A `VkBuffer`.
    Vulkan(u64),
    /// An `id<MTLBuffer>`.
    Metal(*mut c_void),
    /// An `ID3D12Resource*`.
    Dx12(*mut c_void),
    /// A file descriptor, or on Windows a `HANDLE`.
    File(i64),
}

/// The part of a device that allocates blocks.
pub(crate) trait Memory: Send + Sync {
    /// Allocates at least one byte through the driver. The contents are unspecified.
    fn alloc(&self, kind: MemoryKind, bytes: u64) -> Result<Box<dyn Block>>;

    /// Returns the name of the allocator for this kind of memory, for a result's `method`.
    fn allocator(&self, kind: MemoryKind) -> Result<&'static str>;

    /// Returns whether the driver may put off allocating device memory until it is first used.
    fn may_allocate_late(&self) -> bool {
        false
    }

    /// Allocates through the driver's own pool.
    fn alloc_pooled(&self, _bytes: u64) -> Result<Box<dyn Block>> {
        Err(Error::unsupported("this driver has no memory pool"))
    }

    /// Gives the pool's idle memory back to the device.
    fn trim_pool(&self) -> Result<()> {
        Ok(())
    }

    /// Returns how much device memory is free now, if the driver reports it.
    fn available(&self) -> Result<Option<u64>>;

    /// Waits for all work, including work that a caller queued through a raw handle.
    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    /// Touches a new block's pages from where they will be used, so that they are placed there.
    fn place(&self, _block: &mut dyn Block) -> Result<()> {
        Ok(())
    }
}

/// One allocation, which is freed on drop.
///
/// Callers use the methods of `dyn Block`, which check ranges and access host memory directly.
/// A name that ends in `_checked` means that its range has already been checked. So the
/// `_checked` methods here only ever get a range that is inside the block and not empty, and a
/// block that has [`host`](Self::host) bytes needs none of them.
pub(crate) trait Block: Any + Send + Sync {
    fn len(&self) -> u64;

    fn raw(&self) -> Result<RawHandle>;

    /// Returns the block's bytes, if they are ordinary host memory.
    fn host(&self) -> Option<&[u8]> {
        None
    }

    fn host_mut(&mut self) -> Option<&mut [u8]> {
        None
    }

    fn read_checked(&self, _offset: u64, _into: &mut [u8]) -> Result<()> {
        Err(Error::unsupported("this memory cannot be read"))
    }

    fn write_checked(&mut self, _offset: u64, _from: &[u8]) -> Result<()> {
        Err(Error::unsupported("this memory cannot be written"))
    }

    fn fill_checked(&mut self, offset: u64, len: u64, byte: u8) -> Result<()> {
        let chunk = vec![byte; len.min(CHUNK_BYTES) as usize];
        for (start, chunk_len) in chunks(len) {
            self.write_checked(offset + start, &chunk[..chunk_len])?;
        }
        Ok(())
    }

    /// Copies without passing through the host, or returns `false` if there is no such path.
    fn copy_checked(
        &mut self,
        _to_offset: u64,
        _source: &dyn Block,
        _from_offset: u64,
        _len: u64,
    ) -> Result<bool> {
        Ok(false)
    }
}

impl dyn Block {
    /// Returns this block as its own backend's type.
    pub fn own<T: Block>(&self) -> Result<&T> {
        (self as &dyn Any)
            .downcast_ref()
            .ok_or_else(|| Error::unsupported("the buffer belongs to another API"))
    }

    pub fn read(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        check_range(offset, into.len() as u64, self.len())?;
        match self.host() {
            Some(host) => into.copy_from_slice(&host[offset as usize..][..into.len()]),
            None if into.is_empty() => {}
            None => self.read_checked(offset, into)?,
        }
        Ok(())
    }

    pub fn write(&mut self, offset: u64, from: &[u8]) -> Result<()> {
        check_range(offset, from.len() as u64, self.len())?;
        match self.host_mut() {
            Some(host) => host[offset as usize..][..from.len()].copy_from_slice(from),
            None if from.is_empty() => {}
            None => self.write_checked(offset, from)?,
        }
        Ok(())
    }

    pub fn fill(&mut self, offset: u64, len: u64, byte: u8) -> Result<()> {
        check_range(offset, len, self.len())?;
        match self.host_mut() {
            Some(host) => host[offset as usize..][..len as usize].fill(byte),
            None if len == 0 => {}
            None => self.fill_checked(offset, len, byte)?,
        }
        Ok(())
    }

    /// Copies by the most direct path. At worst, that is one chunk at a time through the host.
    pub fn copy_from(
        &mut self,
        to_offset: u64,
        source: &dyn Block,
        from_offset: u64,
        len: u64,
    ) -> Result<()> {
        check_range(to_offset, len, self.len())?;
        check_range(from_offset, len, source.len())?;
        if let Some(host) = source.host() {
            return self.write(to_offset, &host[from_offset as usize..][..len as usize]);
        }
        if let Some(host) = self.host_mut() {
            return source.read(from_offset, &mut host[to_offset as usize..][..len as usize]);
        }
        if len == 0 || self.copy_checked(to_offset, source, from_offset, len)? {
            return Ok(());
        }
        let mut staging = vec![0; len.min(CHUNK_BYTES) as usize];
        for (start, chunk_len) in chunks(len) {
            source.read(from_offset + start, &mut staging[..chunk_len])?;
            self.write(to_offset + start, &staging[..chunk_len])?;
        }
        Ok(())
    }
}

/// The size of the pieces in which a large block passes through host memory.
pub(crate) const CHUNK_BYTES: u64 = 4 << 20;

/// Splits `len` bytes into chunks of at most [`CHUNK_BYTES`], and returns each one's offset and
/// length.
pub(crate) fn chunks(len: u64) -> impl DoubleEndedIterator<Item = (u64, usize)> {
    let starts = (0..len.div_ceil(CHUNK_BYTES)).map(|index| index * CHUNK_BYTES);
    starts.map(move |start| (start, (len - start).min(CHUNK_BYTES) as usize))
}

pub(crate) fn check_range(offset: u64, len: u64, size: u64) -> Result<()> {
    if offset.checked_add(len).is_some_and(|end| end <= size) {
        return Ok(());
    }
    Err(Error::invalid(format!("{len} bytes at offset {offset} overrun a buffer of {size} bytes")))
}
