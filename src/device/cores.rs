//! The trait for work that gives each of a CPU's cores a part of its own.

use super::links::ChaseLinks;
use super::memory::Block;
use super::timing::Timing;
use crate::error::Result;

/// The measurements that only a CPU offers, because they run threads on chosen cores.
pub(crate) trait Cores {
    /// Makes two threads, on the given cores, hand a cache line there and back `trips` times.
    ///
    /// Each hand-over adds one to a counter in the line. Returns the time and that counter.
    fn bounce(&self, cores: [usize; 2], trips: u64) -> Result<(Timing, u64)>;

    /// Times the chase, and also returns the bytes that the other threads read meanwhile.
    fn chase_under_load(&self, chase: LoadedChase<'_>) -> Result<(Timing, u64)>;
}

/// A job in which one thread follows links, as in `Kernel::Chase`, while the other threads read
/// another buffer.
pub(crate) struct LoadedChase<'a> {
    pub links: &'a mut ChaseLinks,
    pub hops: u64,
    /// The buffer that the other threads read, one piece at a time.
    pub traffic: &'a dyn Block,
    pub piece_bytes: usize,
    /// The wrapping sum of each piece's words. A read that gives another sum is an error.
    pub sums: &'a [u32],
    /// The share of the time that the other threads spend reading. They spin for the rest.
    pub percent: u32,
    /// The number of pieces that each thread has read. A thread goes on where it stopped, so that
    /// it does not read what is still in its cache.
    pub pieces_read: &'a mut Vec<u64>,
}
