//! Host memory as a device's memory.

use std::sync::Mutex;

use super::{Processor, team};
use crate::device::{Block, Memory, MemoryKind, RawHandle};
use crate::error::{Error, ErrorKind, Result};
use crate::host::{HostMemory, Region, bind_to_node, check_on_node, free_on_node};
use crate::sync::lock;
use crate::units::{MIB, format_bytes};

const PAGE_BYTES: usize = 4096;

impl Processor {
    fn bind(&self, region: &mut Region, node: u32) -> Result<()> {
        // The kernel kills a process that is bound to a full node.
        if let Some(free) = free_on_node(node)
            && Block::len(region) > free / 4 * 3
        {
            return Err(Error::new(
                ErrorKind::OutOfMemory,
                format!("node {node} has only {} free", format_bytes(free)),
            ));
        }
        match bind_to_node(region, node) {
            // The first touch puts pages on the team's own node all the same.
            Err(cause) if self.team[0].node != node => Err(Error::unavailable(format!(
                "memory cannot be bound to node {node}: {cause}; a container needs CAP_SYS_NICE"
            ))),
            _ => Ok(()),
        }
    }
}

impl Memory for Processor {
    fn alloc(&self, kind: MemoryKind, bytes: u64) -> Result<Box<dyn Block>> {
        self.allocator(kind)?;
        let mut region = Region::new(bytes)?;
        if let Some(node) = self.memory_node {
            self.bind(&mut region, node)?;
        }
        Ok(Box::new(region))
    }

    fn allocator(&self, kind: MemoryKind) -> Result<&'static str> {
        match kind {
            MemoryKind::Device if cfg!(windows) => Ok("CreateFileMapping"),
            MemoryKind::Device => Ok("mmap"),
            _ => Err(kind.lacking()),
        }
    }

    fn available(&self) -> Result<Option<u64>> {
        Ok(HostMemory::read().available_bytes)
    }

    /// Lets each thread touch its share of the block. The kernel puts a page on the NUMA node of
    /// the thread that touches it first.
    fn place(&self, block: &mut dyn Block) -> Result<()> {
        let Some(bytes) = block.host_mut() else { return Ok(()) };
        let share = team::share_words(bytes.len() / 4, self.team.len()) * 4;
        let shares: Vec<_> = bytes.chunks_mut(share).map(Mutex::new).collect();
        team::run(&self.team, |member| {
            if let Some(share) = shares.get(member.index) {
                for byte in lock(share).iter_mut().step_by(PAGE_BYTES) {
                    *byte = 1;
                }
            }
        })?;
        // A small block may share its mapping with others, and lives in the caches anyway.
        if let Some(node) = self.memory_node
            && bytes.len() as u64 >= MIB
        {
            check_on_node(bytes, node)?;
        }
        Ok(())
    }
}

impl Block for Region {
    fn len(&self) -> u64 {
        self[..].len() as u64
    }

    fn host(&self) -> Option<&[u8]> {
        Some(self)
    }

    fn host_mut(&mut self) -> Option<&mut [u8]> {
        Some(self)
    }

    fn raw(&self) -> Result<RawHandle> {
        Ok(RawHandle::Host(self.pointer().cast()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_raw_handle_stays_writable_between_uses_of_the_block() {
        let mut block: Box<dyn Block> = Box::new(Region::new(4096).unwrap());
        let RawHandle::Host(address) = block.raw().unwrap() else { panic!("no host address") };
        block.fill(0, 4096, 1).unwrap();
        // SAFETY: the byte is inside the block, and no slice of it is alive.
        unsafe { address.cast::<u8>().add(4095).write(7) };
        let mut other: Box<dyn Block> = Box::new(Region::new(2).unwrap());
        other.copy_from(0, &*block, 4094, 2).unwrap();
        assert_eq!(other.host(), Some(&[1, 7][..]));
    }
}
