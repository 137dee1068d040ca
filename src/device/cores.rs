//! The trait for work that gives each of a CPU's cores a part of its own.

use super::links::ChaseLinks;
use super::memory::Block;
use super::timing::Timing;
use crate::error::Result;

pub(crate) trait Cores {
    /// Two threads, on the cores of these numbers, hand a cache line there and back `trips` times.
    /// Each hand-over adds one to a counter in the line. Returns that counter too.
    fn bounce(&self, cores: [usize; 2], trips: u64) -> Result<(Timing, u64)>;

    /// Times the chase, and also returns the bytes that the other threads read meanwhile.
    fn chase_under_load(&self, chase: LoadedChase<'_>) -> Result<(Timing, u64)>;
}

/// One thread follows links, as in `Kernel::Chase`, while the others read another buffer.
pub(crate) struct LoadedChase<'a> {
    pub links: &'a mut ChaseLinks,
    pub hops: u64,
    /// The others read this, a piece at a time.
    pub traffic: &'a dyn Block,
    pub piece_bytes: usize,
    /// These are the wrapping sums of each piece's words. A read that gives another is an error.
    pub sums: &'a [u32],
    /// They read for this share of the time, and spin for the rest.
    pub percent: u32,
    /// Each thread counts its pieces here, and so goes on where it ended and not in its cache.
    pub pieces_read: &'a mut Vec<u64>,
}
