//! A block of device, pinned, managed or pooled memory.

use std::ffi::c_void;
use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;

use super::calls::Handle;
use super::dialect::PeerAddress;
use super::session::SimtSession;
use crate::backend::pinned::Pinned;
use crate::device::{Block, MemoryKind, RawHandle};
use crate::error::{Error, Result};

pub(super) struct SimtAllocation {
    pub session: Arc<SimtSession>,
    pub address: u64,
    pub len: u64,
    pub kind: MemoryKind,
    /// Whether the block came from the driver's memory pool.
    pub pooled: bool,
    pub pinned: Option<Pinned>,
}

impl SimtAllocation {
    /// Returns the device address of a block. It fails unless the block is in the memory of this
    /// session's card.
    pub fn address_on(session: &Arc<SimtSession>, block: &dyn Block) -> Result<u64> {
        let block = block.own::<SimtAllocation>()?;
        if block.kind == MemoryKind::Pinned || !Arc::ptr_eq(&block.session, session) {
            return Err(Error::unsupported("the buffer is not in this card's memory"));
        }
        Ok(block.address)
    }

    fn pointer(&self, offset: u64) -> *mut c_void {
        let start = match &self.pinned {
            Some(pinned) => pinned.pointer(),
            None => with_exposed_provenance_mut(self.address as usize),
        };
        start.wrapping_byte_add(offset as usize)
    }

    fn peer_address(&self, offset: u64) -> PeerAddress {
        PeerAddress { address: self.address + offset, peer_id: self.session.dialect.peer_id() }
    }

    fn same_api(&self, other: &SimtAllocation) -> bool {
        self.session.card.vendor == other.session.card.vendor
    }

    fn same_card(&self, other: &SimtAllocation) -> bool {
        Arc::ptr_eq(&self.session, &other.session)
    }
}

/// Queues a copy. Each end is a block and an offset into it.
///
/// # Safety
///
/// The caller must have checked both ranges, and must keep both blocks borrowed until it has waited
/// for the stream.
pub(super) unsafe fn queue_copy(
    session: &SimtSession,
    (target, to): (&SimtAllocation, u64),
    (source, from): (&SimtAllocation, u64),
    len: u64,
    stream: Handle,
) -> Result<()> {
    let calls = session.card.calls;
    let len = len as usize;
    let target_address = target.address + to;
    let source_address = source.address + from;
    // SAFETY: the caller has checked both ranges, and keeps them borrowed until it has waited.
    unsafe {
        match (target.kind, source.kind) {
            (MemoryKind::Pinned, MemoryKind::Pinned) => {
                Err(Error::unsupported("both buffers are on the host"))
            }
            (_, MemoryKind::Pinned) => {
                calls.upload(target_address, source.pointer(from), len, stream)
            }
            (MemoryKind::Pinned, _) => {
                calls.download(target.pointer(to), source_address, len, stream)
            }
            _ if target.same_card(source) => {
                calls.copy(target_address, source_address, len, stream)
            }
            _ => session.dialect.copy_peer(
                target.peer_address(to),
                source.peer_address(from),
                len,
                stream,
            ),
        }
    }
}

impl Block for SimtAllocation {
    fn len(&self) -> u64 {
        self.len
    }

    fn read_checked(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        // SAFETY: the range was checked, and `into` is borrowed until the wait ends.
        self.session.complete(|stream| unsafe {
            self.session.card.calls.download(
                into.as_mut_ptr().cast(),
                self.address + offset,
                into.len(),
                stream,
            )
        })
    }

    fn write_checked(&mut self, offset: u64, from: &[u8]) -> Result<()> {
        // SAFETY: the range was checked, and `from` is borrowed until the wait ends.
        self.session.complete(|stream| unsafe {
            self.session.card.calls.upload(
                self.address + offset,
                from.as_ptr().cast(),
                from.len(),
                stream,
            )
        })
    }

    fn fill_checked(&mut self, offset: u64, len: u64, byte: u8) -> Result<()> {
        // SAFETY: the range was checked.
        self.session.complete(|stream| unsafe {
            self.session.card.calls.fill(self.address + offset, byte, len as usize, stream)
        })
    }

    fn copy_checked(&mut self, to: u64, source: &dyn Block, from: u64, len: u64) -> Result<bool> {
        let Ok(source) = source.own::<SimtAllocation>() else { return Ok(false) };
        if !source.same_api(self) {
            return Ok(false);
        }
        // SAFETY: both ranges were checked, and both blocks are borrowed until the wait ends.
        self.session.complete(|stream| unsafe {
            queue_copy(&self.session, (self, to), (source, from), len, stream)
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
        Ok(match self.kind {
            MemoryKind::Device => RawHandle::Device(self.address),
            _ => RawHandle::Host(self.pointer(0)),
        })
    }
}

impl Drop for SimtAllocation {
    fn drop(&mut self) {
        let Ok(_current) = self.session.enter() else { return };
        let calls = self.session.card.calls;
        // SAFETY: the address came from the matching call. A failure leaves nothing to do.
        let _ = unsafe {
            if self.pooled {
                calls.free_pooled(self.address, self.session.streams[0])
            } else if self.kind == MemoryKind::Pinned {
                calls.free_pinned(self.address)
            } else {
                calls.free(self.address)
            }
        };
    }
}
