//! OpenCL buffers, and copies between them.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use cl3::command_queue::{
    enqueue_copy_buffer, enqueue_fill_buffer, enqueue_map_buffer, enqueue_read_buffer,
    enqueue_unmap_mem_object, enqueue_write_buffer,
};
use cl3::memory::{self, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE};
use cl3::types::{CL_BLOCKING, CL_NON_BLOCKING};

use super::Accelerator;
use super::api::Owned;
use super::session::OpenClSession;
use crate::backend::pinned::Pinned;
use crate::device::{Block, Copier, Memory, MemoryKind, RawHandle, Timing, Transfer};
use crate::error::{Error, Result};

pub(super) struct OpenClAllocation {
    pub buffer: Owned,
    len: u64,
    /// The mapping of pinned memory. Such memory is a host buffer that stays mapped, and is used
    /// only through this address.
    pinned: Option<Pinned>,
    session: Arc<OpenClSession>,
}

impl Accelerator {
    /// Returns a block as this backend's type. It fails unless the block belongs to this device's
    /// context.
    pub(super) fn allocation<'a>(&self, block: &'a dyn Block) -> Result<&'a OpenClAllocation> {
        match block.own::<OpenClAllocation>() {
            Ok(allocation) if Arc::ptr_eq(&allocation.session, &self.session) => Ok(allocation),
            _ => Err(Error::unsupported("the buffer is on another device")),
        }
    }
}

impl Memory for Accelerator {
    fn alloc(&self, kind: MemoryKind, bytes: u64) -> Result<Box<dyn Block>> {
        self.allocator(kind)?;
        let is_pinned = kind == MemoryKind::Pinned;
        let flags = CL_MEM_READ_WRITE | if is_pinned { CL_MEM_ALLOC_HOST_PTR } else { 0 };
        // SAFETY: no host pointer is passed.
        let created = unsafe {
            memory::create_buffer(self.session.context.raw, flags, bytes as usize, null_mut())
        };
        let buffer = Owned::new("clCreateBuffer", created, memory::release_mem_object)?;
        let mut address = null_mut();
        if is_pinned {
            // SAFETY: the range is the whole buffer.
            self.session.complete("clEnqueueMapBuffer", |queue| unsafe {
                let access = CL_MAP_READ | CL_MAP_WRITE;
                enqueue_map_buffer(
                    queue,
                    buffer.raw,
                    CL_BLOCKING,
                    access,
                    0,
                    bytes as usize,
                    &mut address,
                    0,
                    null(),
                )
            })?;
        }
        let pinned = if address.is_null() {
            None
        } else {
            // SAFETY: the block unmaps the memory only when it is dropped, and every call waits for
            // its work.
            Some(unsafe { Pinned::new(address, bytes) })
        };
        Ok(Box::new(OpenClAllocation { buffer, len: bytes, pinned, session: self.session.clone() }))
    }

    fn allocator(&self, kind: MemoryKind) -> Result<&'static str> {
        match kind {
            MemoryKind::Device => {
                Ok("clCreateBuffer, which may put allocation off until first use")
            }
            MemoryKind::Pinned => Ok("clCreateBuffer and clEnqueueMapBuffer"),
            MemoryKind::Managed => Err(kind.lacking()),
        }
    }

    fn may_allocate_late(&self) -> bool {
        true
    }

    fn available(&self) -> Result<Option<u64>> {
        Ok(None)
    }

    fn synchronize(&self) -> Result<()> {
        self.session.finish(0)
    }
}

impl Block for OpenClAllocation {
    fn len(&self) -> u64 {
        self.len
    }

    fn read_checked(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        // SAFETY: the range was checked, and the call blocks.
        self.session.complete("clEnqueueReadBuffer", |queue| unsafe {
            let to = into.as_mut_ptr().cast();
            enqueue_read_buffer(
                queue,
                self.buffer.raw,
                CL_BLOCKING,
                offset as usize,
                into.len(),
                to,
                0,
                null(),
            )
        })
    }

    fn write_checked(&mut self, offset: u64, from: &[u8]) -> Result<()> {
        // SAFETY: the range was checked, and the call blocks.
        self.session.complete("clEnqueueWriteBuffer", |queue| unsafe {
            let source = from.as_ptr().cast();
            enqueue_write_buffer(
                queue,
                self.buffer.raw,
                CL_BLOCKING,
                offset as usize,
                from.len(),
                source,
                0,
                null(),
            )
        })
    }

    fn fill_checked(&mut self, offset: u64, len: u64, byte: u8) -> Result<()> {
        // Drivers fill a pattern at a time, so a wide one is far quicker.
        let pattern = [byte; 16];
        let width = if (offset | len).is_multiple_of(16) { 16 } else { 1 };
        // SAFETY: the range was checked, and the driver copies the pattern.
        self.session.complete("clEnqueueFillBuffer", |queue| unsafe {
            enqueue_fill_buffer(
                queue,
                self.buffer.raw,
                pattern.as_ptr().cast(),
                width,
                offset as usize,
                len as usize,
                0,
                null(),
            )
        })
    }

    fn copy_checked(&mut self, to: u64, source: &dyn Block, from: u64, len: u64) -> Result<bool> {
        let Ok(source) = source.own::<OpenClAllocation>() else { return Ok(false) };
        if !Arc::ptr_eq(&source.session, &self.session) {
            return Ok(false);
        }
        // SAFETY: both ranges were checked.
        self.session.complete("clEnqueueCopyBuffer", |queue| unsafe {
            enqueue_copy_buffer(
                queue,
                source.buffer.raw,
                self.buffer.raw,
                from as usize,
                to as usize,
                len as usize,
                0,
                null(),
            )
        })?;
        Ok(true)
    }

    fn host(&self) -> Option<&[u8]> {
        self.pinned.as_ref().map(Pinned::bytes)
    }

    fn host_mut(&mut self) -> Option<&mut [u8]> {
        self.pinned.as_mut().map(Pinned::bytes_mut)
    }

    fn raw(&self) -> Result<RawHandle> {
        Ok(match &self.pinned {
            Some(host) => RawHandle::Host(host.pointer()),
            None => RawHandle::OpenCl(self.buffer.raw),
        })
    }
}

impl Drop for OpenClAllocation {
    fn drop(&mut self) {
        let Some(pinned) = self.pinned.take() else { return };
        let address = pinned.into_start();
        // SAFETY: the address is this buffer's mapping. A failure leaves nothing to do.
        let _ = self.session.complete("clEnqueueUnmapMemObject", |queue| unsafe {
            enqueue_unmap_mem_object(queue, self.buffer.raw, address, 0, null())
        });
    }
}

/// A transfer whose ranges have been checked.
struct OpenClTransfer<'a> {
    to: &'a OpenClAllocation,
    from: &'a OpenClAllocation,
    len: usize,
}

impl OpenClTransfer<'_> {
    /// Queues the copy, and returns its event without waiting.
    ///
    /// # Safety
    ///
    /// `queue` must belong to the blocks' context, and the blocks must stay borrowed until the copy
    /// has been waited for.
    unsafe fn enqueue(&self, queue: *mut c_void) -> Result<Owned> {
        let to = self.to.buffer.raw;
        let from = self.from.buffer.raw;
        let len = self.len;
        // SAFETY: the ranges were checked, and the caller keeps the blocks borrowed.
        unsafe {
            match (&self.to.pinned, &self.from.pinned) {
                (None, Some(host)) => {
                    let host = host.pointer();
                    let queued =
                        enqueue_write_buffer(queue, to, CL_NON_BLOCKING, 0, len, host, 0, null());
                    Owned::event("clEnqueueWriteBuffer", queued)
                }
                (Some(host), None) => {
                    let host = host.pointer();
                    let queued =
                        enqueue_read_buffer(queue, from, CL_NON_BLOCKING, 0, len, host, 0, null());
                    Owned::event("clEnqueueReadBuffer", queued)
                }
                (None, None) => {
                    let queued = enqueue_copy_buffer(queue, from, to, 0, 0, len, 0, null());
                    Owned::event("clEnqueueCopyBuffer", queued)
                }
                (Some(_), Some(_)) => Err(Error::unsupported("both buffers are on the host")),
            }
        }
    }
}

impl Copier for Accelerator {
    fn run(&self, transfers: &mut [Transfer<'_>], repeats: u64) -> Result<Timing> {
        let mut copies = Vec::new();
        for transfer in transfers.iter().take(2) {
            transfer.check()?;
            copies.push(OpenClTransfer {
                to: self.allocation(transfer.to)?,
                from: self.allocation(transfer.from)?,
                len: transfer.bytes as usize,
            });
        }
        self.session.time(copies.len(), repeats * copies.len() as u64, |index| {
            // SAFETY: the queue and the blocks are this session's, and `time` waits for every copy.
            unsafe { copies[index].enqueue(self.session.queues[index].raw) }
        })
    }
}
