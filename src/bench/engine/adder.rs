//! Computes a block's checksum on its device. Fetching a large block would let the device cool.

use super::data::BlockIo;
use crate::device::kernel::{Kernel, MemoryOp, Variant};
use crate::device::pattern::sum;
use crate::device::{Block, Driver, Job, MemoryKind};
use crate::error::{Error, Result};

/// A read kernel and its output buffer, which together add up the words of a block.
pub(crate) struct Adder<'a> {
    driver: &'a dyn Driver,
    io: BlockIo<'a>,
    bytes: u64,
    read: Variant,
    sums: Box<dyn Block>,
}

impl<'a> Adder<'a> {
    /// Prepares to add up the first `bytes` of a block, with the read kernel that leaves the fewest
    /// partial sums.
    pub fn new(driver: &'a dyn Driver, io: BlockIo<'a>, bytes: u64) -> Result<Self> {
        let reads = driver.compute()?.variants(Kernel::Memory(MemoryOp::Read), bytes)?;
        let read = reads.into_iter().min_by_key(|read| read.lanes);
        let read = read.ok_or_else(|| Error::unsupported("no read kernel fits the device"))?;
        let sums = driver.memory().alloc(MemoryKind::Device, 4 * read.lanes)?;
        Ok(Self { driver, io, bytes, read, sums })
    }

    /// Returns whether the partial sums are far smaller than the block itself.
    pub fn saves_fetching(&self) -> bool {
        8 * self.read.lanes <= self.bytes
    }

    /// Returns the wrapping sum of the block's words.
    pub fn checksum(&mut self, block: &dyn Block) -> Result<u32> {
        let sum_bytes = 4 * self.read.lanes;
        self.io.poison(&mut *self.sums, sum_bytes)?;
        let job = Job {
            kernel: Kernel::Memory(MemoryOp::Read),
            inputs: &[block],
            output: &mut *self.sums,
            bytes: self.bytes,
            argument: 0,
            closed_links: None,
        };
        self.driver.compute()?.run(job, &self.read, 1)?;
        let mut total = 0u32;
        self.io.visit(&*self.sums, sum_bytes, |_, page| {
            total = total.wrapping_add(sum(page));
            Ok(())
        })?;
        Ok(total)
    }

    /// Fails unless the block has the expected checksum.
    pub fn check(&mut self, block: &dyn Block, expected: u32) -> Result<()> {
        let found = self.checksum(block)?;
        if found == expected {
            return Ok(());
        }
        Err(Error::wrong_answer(format!("the checksum is {found:#010x}, not {expected:#010x}")))
    }
}
