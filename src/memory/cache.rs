//! The cache of idle blocks. It sorts them by size class, and evicts the least recently used ones
//! when their bytes exceed a limit.

use std::collections::VecDeque;

use crate::device::MemoryKind;

const MIN_BYTES: u64 = 4096;

/// Each doubling of the size has `1 << STEP_BITS` classes. With eight, rounding up wastes at most
/// an eighth.
const STEP_BITS: u32 = 3;

/// A kind of memory and a size. Blocks of the same class can replace each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct SizeClass {
    shelf: usize,
    pub bytes: u64,
}

impl SizeClass {
    /// Returns the smallest class that holds `bytes`.
    pub fn of(kind: MemoryKind, bytes: u64) -> Option<SizeClass> {
        let last = bytes.max(MIN_BYTES) - 1;
        let shift = last.ilog2() - STEP_BITS;
        let steps = (last >> shift) + 1;
        let rank = ((shift as usize) << STEP_BITS) + steps as usize;
        // Each size has three shelves, one for each kind of memory.
        let shelf = rank * 3 + kind as usize;
        Some(SizeClass { shelf, bytes: steps.checked_mul(1 << shift)? })
    }
}

struct Idle<T> {
    since: u64,
    bytes: u64,
    block: T,
}

/// The idle blocks of one device. Methods that evict return the blocks, so that the caller frees
/// them outside its lock.
pub(super) struct BlockCache<T> {
    /// The idle blocks of each class, oldest first.
    shelves: Vec<VecDeque<Idle<T>>>,
    /// The number of blocks that were put in so far. It orders the blocks by age.
    clock: u64,
    bytes: u64,
    limit: u64,
}

impl<T> BlockCache<T> {
    pub fn new(limit: u64) -> Self {
        Self { shelves: Vec::new(), clock: 0, bytes: 0, limit }
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// Removes and returns the most recently used block of a class.
    #[inline]
    pub fn take(&mut self, class: SizeClass) -> Option<T> {
        let idle = self.shelves.get_mut(class.shelf)?.pop_back()?;
        self.bytes -= idle.bytes;
        Some(idle.block)
    }

    /// Adds a block, and returns the blocks that no longer fit.
    #[inline]
    pub fn put(&mut self, class: SizeClass, block: T) -> Vec<T> {
        if class.bytes > self.limit {
            return vec![block];
        }
        if self.shelves.len() <= class.shelf {
            self.shelves.resize_with(class.shelf + 1, VecDeque::new);
        }
        self.clock += 1;
        self.bytes += class.bytes;
        self.shelves[class.shelf].push_back(Idle { since: self.clock, bytes: class.bytes, block });
        if self.bytes > self.limit { self.shrink_to(self.limit) } else { Vec::new() }
    }

    pub fn set_limit(&mut self, limit: u64) -> Vec<T> {
        self.limit = limit;
        self.shrink_to(limit)
    }

    /// Evicts the oldest blocks until at most `bytes` are left. It searches the shelves, never the
    /// blocks, so it does not slow down as the cache fills.
    pub fn shrink_to(&mut self, bytes: u64) -> Vec<T> {
        let mut shelves: Vec<_> =
            self.shelves.iter_mut().filter(|shelf| !shelf.is_empty()).collect();
        let mut evicted = Vec::new();
        while self.bytes > bytes {
            let oldest = shelves
                .iter_mut()
                .min_by_key(|shelf| shelf.front().map_or(u64::MAX, |idle| idle.since));
            let Some(idle) = oldest.and_then(|shelf| shelf.pop_front()) else { break };
            self.bytes -= idle.bytes;
            evicted.push(idle.block);
        }
        evicted
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn class(bytes: u64) -> SizeClass {
        SizeClass::of(MemoryKind::Device, bytes).unwrap()
    }

    #[test]
    fn the_least_recently_used_block_goes_first_whatever_its_class() {
        let mut cache = BlockCache::new(20_480);
        assert!(cache.put(class(8192), "old").is_empty());
        assert!(cache.put(class(4096), "reused").is_empty());
        assert!(cache.put(class(8192), "new").is_empty());
        let reused = cache.take(class(1)).unwrap();
        assert!(cache.put(class(4096), reused).is_empty());
        assert_eq!(cache.put(class(12_288), "large"), ["old", "new"]);
        assert_eq!(cache.put(class(1 << 20), "over the cap"), ["over the cap"]);
        assert_eq!(cache.bytes(), 16_384);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded_cases(2000))]
        #[test]
        fn a_shelf_holds_one_kind_and_size(a: u64, b: u64, shift in 1..64u32) {
            let a = a >> shift;
            let b = b >> shift;
            prop_assert!(class(a).bytes >= a && class(a).bytes <= (a + a / 8).max(MIN_BYTES));
            prop_assert_eq!(class(a).shelf == class(b).shelf, class(a).bytes == class(b).bytes);
            prop_assert_ne!(SizeClass::of(MemoryKind::Managed, a).unwrap().shelf, class(b).shelf);
        }
    }
}
