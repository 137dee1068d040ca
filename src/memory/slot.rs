//! The block of memory that the clones of a buffer share.

use std::sync::atomic::AtomicUsize;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::cache::SizeClass;
use crate::device::Block;

/// A block with its lock. The cache keeps both together, so that a cache hit allocates nothing.
pub(super) struct SharedBlock {
    block: RwLock<Box<dyn Block>>,
    /// The number of handles to the buffer, which is 1 while the block is cached. The `Arc`'s own
    /// count could not tell which of two racing drops is the last without giving up the allocation.
    pub handles: AtomicUsize,
    /// The block's class in the cache, or `None` for a block that is freed and not cached.
    pub class: Option<SizeClass>,
}

impl SharedBlock {
    pub fn new(block: Box<dyn Block>, class: Option<SizeClass>) -> Self {
        Self { block: RwLock::new(block), handles: AtomicUsize::new(1), class }
    }

    pub fn shared(&self) -> RwLockReadGuard<'_, Box<dyn Block>> {
        self.block.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn exclusive(&self) -> RwLockWriteGuard<'_, Box<dyn Block>> {
        self.block.write().unwrap_or_else(PoisonError::into_inner)
    }
}
