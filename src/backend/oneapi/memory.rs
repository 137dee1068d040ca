//! Device, host and shared memory, and copies between them.

use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;

use super::LevelZeroGpu;
use super::api::{ZeHandle, filled};
use super::session::LevelZeroSession;
use super::structs::{DeviceAllocation, HostAllocation};
use crate::backend::pinned::Pinned;
use crate::device::{Block, Copier, Memory, MemoryKind, RawHandle, Timing, Transfer};
use crate::error::{Error, Result};

const ALIGNMENT: usize = 64;

struct LevelZeroAllocation {
    address: ZeHandle,
    len: u64,
    kind: MemoryKind,
    pinned: Option<Pinned>,
    session: Arc<LevelZeroSession>,
}

/// Returns the address of a block. It fails unless the block belongs to this session's context.
fn address_in(session: &Arc<LevelZeroSession>, block: &dyn Block) -> Result<ZeHandle> {
    match block.own::<LevelZeroAllocation>() {
        Ok(allocation) if Arc::ptr_eq(&allocation.session, session) => {
            Ok(allocation.pointer().expose_provenance())
        }
        _ => Err(Error::unsupported("the buffer is on another device")),
    }
}

impl Memory for LevelZeroGpu {
    fn alloc(&self, kind: MemoryKind, len: u64) -> Result<Box<dyn Block>> {
        self.allocator(kind)?;
        let calls = self.session.card.calls;
        let context = self.session.context;
        let device = self.session.card.device;
        let on_device = DeviceAllocation::new();
        let on_host = HostAllocation::new();
        let bytes = len as usize;
        // SAFETY: each description is that of its call.
        let address = filled(0, |to| unsafe {
            match kind {
                MemoryKind::Device => {
                    calls.alloc_device(context, &on_device, bytes, ALIGNMENT, device, to)
                }
                MemoryKind::Pinned => calls.alloc_host(context, &on_host, bytes, ALIGNMENT, to),
                MemoryKind::Managed => {
                    calls.alloc_shared(context, &on_device, &on_host, bytes, ALIGNMENT, device, to)
                }
            }
        })?;
        if address == 0 {
            return Err(Error::driver("the driver allocated at address 0"));
        }
        let pinned = if kind == MemoryKind::Pinned {
            // SAFETY: the block frees the memory only when it is dropped, and every call waits for
            // its work.
            Some(unsafe { Pinned::new(with_exposed_provenance_mut(address), len) })
        } else {
            None
        };
        Ok(Box::new(LevelZeroAllocation {
            address,
            len,
            kind,
            pinned,
            session: self.session.clone(),
        }))
    }

    fn allocator(&self, kind: MemoryKind) -> Result<&'static str> {
        match kind {
            MemoryKind::Device => {
                Ok("zeMemAllocDevice, which may put allocation off until first use")
            }
            MemoryKind::Pinned => Ok("zeMemAllocHost"),
            MemoryKind::Managed if self.info.unified_memory == Some(false) => Err(kind.lacking()),
            MemoryKind::Managed => Ok("zeMemAllocShared"),
        }
    }

    fn may_allocate_late(&self) -> bool {
        true
    }

    fn available(&self) -> Result<Option<u64>> {
        Ok(None)
    }
}

impl LevelZeroAllocation {
    fn pointer(&self) -> *mut std::ffi::c_void {
        match &self.pinned {
            Some(pinned) => pinned.pointer(),
            None => with_exposed_provenance_mut(self.address),
        }
    }

    /// Copies between two addresses, and waits for the copy.
    ///
    /// # Safety
    ///
    /// Both ranges must be valid, and must stay borrowed until this returns.
    unsafe fn copy(&self, to: ZeHandle, from: ZeHandle, len: usize) -> Result<()> {
        let calls = self.session.card.calls;
        self.session.run(1, |_, list| {
            // SAFETY: the caller keeps both ranges valid, and `run` waits for the copy.
            unsafe { calls.append_copy(list, to, from, len, 0, 0, 0) }
        })?;
        Ok(())
    }
}

impl Block for LevelZeroAllocation {
    fn len(&self) -> u64 {
        self.len
    }

    fn raw(&self) -> Result<RawHandle> {
        Ok(match self.kind {
            MemoryKind::Device => RawHandle::Device(self.address as u64),
            _ => RawHandle::Host(self.pointer()),
        })
    }

    fn host(&self) -> Option<&[u8]> {
        self.pinned.as_ref().map(Pinned::bytes)
    }

    fn host_mut(&mut self) -> Option<&mut [u8]> {
        self.pinned.as_mut().map(Pinned::bytes_mut)
    }

    fn read_checked(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        // SAFETY: the range was checked.
        unsafe {
            self.copy(
                into.as_mut_ptr().expose_provenance(),
                self.address + offset as usize,
                into.len(),
            )
        }
    }

    fn write_checked(&mut self, offset: u64, from: &[u8]) -> Result<()> {
        // SAFETY: the range was checked.
        unsafe {
            self.copy(self.address + offset as usize, from.as_ptr().expose_provenance(), from.len())
        }
    }

    fn fill_checked(&mut self, offset: u64, len: u64, byte: u8) -> Result<()> {
        let calls = self.session.card.calls;
        let to = self.address + offset as usize;
        // SAFETY: the range was checked, and the pattern lives until the wait ends.
        self.session.run(1, |_, list| unsafe {
            calls.append_fill(list, to, &byte, 1, len as usize, 0, 0, 0)
        })?;
        Ok(())
    }

    fn copy_checked(&mut self, to: u64, source: &dyn Block, from: u64, len: u64) -> Result<bool> {
        let Ok(source) = address_in(&self.session, source) else { return Ok(false) };
        // SAFETY: both ranges were checked.
        unsafe { self.copy(self.address + to as usize, source + from as usize, len as usize) }?;
        Ok(true)
    }
}

impl Drop for LevelZeroAllocation {
    fn drop(&mut self) {
        // SAFETY: the address is of this context. A failure leaves nothing to do.
        let _ = unsafe { self.session.card.calls.free(self.session.context, self.address) };
    }
}

/// A transfer whose ranges have been checked.
#[derive(Clone, Copy)]
struct LevelZeroTransfer {
    to: ZeHandle,
    from: ZeHandle,
    bytes: usize,
}

impl Copier for LevelZeroGpu {
    fn run(&self, transfers: &mut [Transfer<'_>], repeats: u64) -> Result<Timing> {
        let mut copies = Vec::new();
        for transfer in transfers.iter() {
            transfer.check()?;
            copies.push(LevelZeroTransfer {
                to: address_in(&self.session, transfer.to)?,
                from: address_in(&self.session, transfer.from)?,
                bytes: transfer.bytes as usize,
            });
        }
        let calls = self.session.card.calls;
        self.session.run(copies.len(), |engine, list| {
            let copy = copies[engine];
            for _ in 0..repeats {
                // SAFETY: the ranges were checked, and the blocks are borrowed until the wait ends.
                unsafe {
                    calls.append_copy(list, copy.to, copy.from, copy.bytes, 0, 0, 0)?;
                    // Without the barrier, a list's commands may overlap.
                    calls.append_barrier(list, 0, 0, 0)?;
                }
            }
            Ok(())
        })
    }
}
