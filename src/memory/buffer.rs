//! Shared, bounds-checked buffers.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::handle::Device;
use super::slot::SharedBlock;
use crate::device::{Block, CHUNK_BYTES, MemoryKind, RawHandle, check_range, chunks};
use crate::error::{Error, Result};

/// A range of memory on a device.
///
/// A clone is another handle to the same bytes, and the memory goes back to the device's cache
/// when the last handle drops. Each call takes a lock and returns when its work is done, so
/// threads never see half of a write. A range outside the buffer is an
/// [`InvalidInput`](crate::ErrorKind::InvalidInput) error.
pub struct Buffer {
    /// The block that holds the bytes, or `None` for an empty buffer.
    slot: Option<Arc<SharedBlock>>,
    len: u64,
    kind: MemoryKind,
    device: Device,
}

impl Device {
    /// Allocates a buffer in the device's own memory. See [`alloc_in`](Self::alloc_in).
    #[inline]
    pub fn alloc(&self, bytes: u64) -> Result<Buffer> {
        self.alloc_in(MemoryKind::Device, bytes)
    }

    /// Allocates a buffer, from the cache if it has a block that fits.
    ///
    /// The contents are unspecified: a reused block holds the bytes of an earlier buffer.
    /// A size of 0 gives an empty buffer that holds no memory.
    ///
    /// # Errors
    ///
    /// Returns [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if the device is full even with its
    /// cache emptied, [`TooLarge`](crate::ErrorKind::TooLarge) if it could never hold the buffer,
    /// and [`Unsupported`](crate::ErrorKind::Unsupported) if it has no such memory.
    #[inline]
    pub fn alloc_in(&self, kind: MemoryKind, bytes: u64) -> Result<Buffer> {
        let device = self.clone();
        let slot = self.acquire(kind, bytes)?;
        Ok(Buffer::new(device, kind, bytes, slot))
    }
}

impl Buffer {
    fn new(device: Device, kind: MemoryKind, len: u64, slot: Option<Arc<SharedBlock>>) -> Self {
        Self { slot, len, kind, device }
    }

    /// Returns the device that the buffer was allocated on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Returns the size in bytes.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Returns whether the size is 0.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Returns the kind of memory that holds the buffer.
    pub fn kind(&self) -> MemoryKind {
        self.kind
    }

    /// Checks the range, and then calls `work` unless the buffer is empty.
    fn access(
        &self,
        offset: u64,
        len: u64,
        work: impl FnOnce(&SharedBlock) -> Result<()>,
    ) -> Result<()> {
        check_range(offset, len, self.len).map_err(|error| error.on(&self.device))?;
        let Some(slot) = self.slot.as_deref() else { return Ok(()) };
        work(slot).map_err(|error| error.on(&self.device))
    }

    /// Fills `into` with the bytes from `offset` on.
    pub fn read(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        self.access(offset, into.len() as u64, |slot| slot.shared().read(offset, into))
    }

    /// Stores `from` at `offset`.
    pub fn write(&mut self, offset: u64, from: &[u8]) -> Result<()> {
        self.access(offset, from.len() as u64, |slot| slot.exclusive().write(offset, from))
    }

    /// Sets `len` bytes from `offset` on to `byte`.
    pub fn fill(&mut self, offset: u64, len: u64, byte: u8) -> Result<()> {
        self.access(offset, len, |slot| slot.exclusive().fill(offset, len, byte))
    }

    /// Copies `len` bytes at `source_offset` in `source` to `offset` in this buffer.
    ///
    /// The source may be on any device, or be this very buffer, with ranges that overlap.
    pub fn copy_from(
        &mut self,
        offset: u64,
        source: &Buffer,
        source_offset: u64,
        len: u64,
    ) -> Result<()> {
        check_range(source_offset, len, source.len).map_err(|error| error.on(&source.device))?;
        self.access(offset, len, |target| {
            let Some(origin) = source.slot.as_deref() else { return Ok(()) };
            // Locking in the order of addresses keeps two opposite copies from deadlocking.
            let (mut target, origin) =
                match std::ptr::from_ref(target).cmp(&std::ptr::from_ref(origin)) {
                    std::cmp::Ordering::Equal => {
                        return move_within(&mut **target.exclusive(), offset, source_offset, len);
                    }
                    std::cmp::Ordering::Less => (target.exclusive(), origin.shared()),
                    std::cmp::Ordering::Greater => {
                        let origin = origin.shared();
                        (target.exclusive(), origin)
                    }
                };
            target.copy_from(offset, &**origin, source_offset, len)
        })
    }

    /// Returns the buffer's address or handle, for use with the device's own API.
    ///
    /// It is valid until the last handle to the buffer drops. Using it bypasses the lock, so
    /// the caller must keep other uses of the buffer away until its own work has ended: see
    /// [`Device::synchronize`]. An empty buffer has none.
    pub fn raw(&self) -> Result<RawHandle> {
        let slot =
            self.slot.as_ref().ok_or_else(|| Error::invalid("an empty buffer has no memory"))?;
        slot.shared().raw()
    }
}

/// Copies bytes within one block. It starts from the end at which no byte is overwritten before it
/// is read.
fn move_within(block: &mut dyn Block, to: u64, from: u64, len: u64) -> Result<()> {
    let mut staging = vec![0; len.min(CHUNK_BYTES) as usize];
    let mut remaining = chunks(len);
    loop {
        let next = if to < from { remaining.next() } else { remaining.next_back() };
        let Some((start, chunk_len)) = next else { return Ok(()) };
        block.read(from + start, &mut staging[..chunk_len])?;
        block.write(to + start, &staging[..chunk_len])?;
    }
}

/// Returns the count of handles after one is dropped, or `None` if that one was the last.
#[inline]
fn one_fewer(handles: usize) -> Option<usize> {
    if handles > 1 { Some(handles - 1) } else { None }
}

impl Clone for Buffer {
    fn clone(&self) -> Self {
        if let Some(slot) = &self.slot {
            slot.handles.fetch_add(1, Ordering::Relaxed);
        }
        Self::new(self.device.clone(), self.kind, self.len, self.slot.clone())
    }
}

impl Drop for Buffer {
    #[inline]
    fn drop(&mut self) {
        let Some(slot) = self.slot.take() else { return };
        // The last handle leaves the count at 1, and a sole one needs no atomic write at all.
        let counted_down =
            slot.handles.fetch_update(Ordering::AcqRel, Ordering::Acquire, one_fewer);
        let was_last_handle = counted_down.is_err();
        if was_last_handle {
            self.device.release(slot, self.len);
        }
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer")
            .field("device", &self.device)
            .field("kind", &self.kind)
            .field("len", &self.len)
            .finish()
    }
}
