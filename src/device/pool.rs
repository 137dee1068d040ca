//! An amount of memory, and how much of it is free.

use serde::{Deserialize, Serialize};

/// An amount of memory in bytes. Its free part is never more than its total, whatever a driver or a
/// racing read says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pool {
    total: u64,
    free: u64,
}

impl Pool {
    pub fn new(total: u64, free: u64) -> Self {
        Self { total, free: free.min(total) }
    }

    pub fn with_used(total: u64, used: u64) -> Self {
        Self { total, free: total.saturating_sub(used) }
    }

    pub fn total(self) -> u64 {
        self.total
    }

    pub fn free(self) -> u64 {
        self.free
    }

    pub fn used(self) -> u64 {
        self.total.saturating_sub(self.free)
    }

    /// Returns this pool with its total and its free part capped by those of `limit`.
    pub fn within(self, limit: Self) -> Self {
        Self::new(self.total.min(limit.total), self.free.min(limit.free))
    }

    /// Returns the sum of two pools.
    pub fn and(self, other: Self) -> Self {
        Self::new(self.total.saturating_add(other.total), self.free.saturating_add(other.free))
    }

    /// Returns what is left of this pool when `part` is taken away.
    pub fn without(self, part: Self) -> Self {
        Self::new(self.total.saturating_sub(part.total), self.free.saturating_sub(part.free))
    }
}
