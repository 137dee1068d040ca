//! The allocation of device, pinned, managed and pooled memory.

use std::ptr::with_exposed_provenance_mut;

use super::SimtGpu;
use super::allocation::SimtAllocation;
use super::calls::{ATTACH_GLOBAL, HOST_ALLOC_PORTABLE, Vendor};
use crate::backend::pinned::Pinned;
use crate::device::{Block, Memory, MemoryKind};
use crate::error::{Error, Result};

/// The way in which the driver is asked for memory.
#[derive(Clone, Copy, PartialEq)]
enum AllocationRoute {
    Direct,
    Pool,
}

impl SimtGpu {
    fn allocate(
        &self,
        kind: MemoryKind,
        route: AllocationRoute,
        len: u64,
    ) -> Result<Box<dyn Block>> {
        let calls = self.session.card.calls;
        let bytes = len as usize;
        let pooled = route == AllocationRoute::Pool;
        let _current = self.session.enter()?;
        let mut address = 0;
        // SAFETY: the card is current, and `address` is valid for the call to write.
        unsafe {
            match kind {
                _ if pooled => calls.alloc_pooled(&mut address, bytes, self.session.streams[0]),
                MemoryKind::Device => calls.alloc(&mut address, bytes),
                // Write-combined memory is avoided, because the host reads it very slowly.
                MemoryKind::Pinned => calls.alloc_pinned(&mut address, bytes, HOST_ALLOC_PORTABLE),
                MemoryKind::Managed => calls.alloc_managed(&mut address, bytes, ATTACH_GLOBAL),
            }
        }?;
        if address == 0 {
            return Err(Error::driver("the driver allocated at address 0"));
        }
        let pinned = if kind == MemoryKind::Pinned {
            // SAFETY: the block frees the memory only when it is dropped, and every call waits for
            // its work.
            Some(unsafe { Pinned::new(with_exposed_provenance_mut(address as usize), len) })
        } else {
            None
        };
        Ok(Box::new(SimtAllocation {
            session: self.session.clone(),
            address,
            len,
            kind,
            pooled,
            pinned,
        }))
    }

    pub(super) fn address(&self, block: &dyn Block) -> Result<u64> {
        SimtAllocation::address_on(&self.session, block)
    }
}

impl Memory for SimtGpu {
    fn alloc(&self, kind: MemoryKind, bytes: u64) -> Result<Box<dyn Block>> {
        self.allocator(kind)?;
        self.allocate(kind, AllocationRoute::Direct, bytes)
    }

    fn allocator(&self, kind: MemoryKind) -> Result<&'static str> {
        let vendor = self.session.card.vendor;
        match kind {
            MemoryKind::Device => Ok(vendor.pick("cuMemAlloc", "hipMalloc")),
            MemoryKind::Pinned => Ok(vendor.pick("cuMemHostAlloc", "hipHostMalloc")),
            MemoryKind::Managed if self.info.unified_memory == Some(false) => Err(kind.lacking()),
            MemoryKind::Managed => Ok(vendor.pick("cuMemAllocManaged", "hipMallocManaged")),
        }
    }

    fn alloc_pooled(&self, bytes: u64) -> Result<Box<dyn Block>> {
        if self.lacks_pool {
            return Err(Error::unsupported("this card's driver has no memory pool"));
        }
        self.allocate(MemoryKind::Device, AllocationRoute::Pool, bytes)
    }

    /// Waits for the main stream, since the default pool releases its idle memory at each wait.
    fn trim_pool(&self) -> Result<()> {
        self.session.complete(|_| Ok(()))
    }

    fn available(&self) -> Result<Option<u64>> {
        // On a Jetson, CUDA counts the page cache as used. The host's own figure is the true one.
        if self.info.shares_host_memory() && self.session.card.vendor == Vendor::Cuda {
            return Ok(None);
        }
        let _current = self.session.enter()?;
        let mut free = 0;
        let mut total = 0;
        // SAFETY: the card is current, and both are valid for the call to write.
        let answer = unsafe { self.session.card.calls.memory_info(&mut free, &mut total) };
        if answer.is_err() || free > total {
            return Ok(None);
        }
        Ok(Some(free as u64))
    }

    fn synchronize(&self) -> Result<()> {
        let _current = self.session.enter()?;
        // SAFETY: the card is current.
        unsafe { self.session.card.calls.synchronize() }
    }
}
