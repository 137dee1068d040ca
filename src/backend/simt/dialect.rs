//! What CUDA and HIP each supply.

use super::blas::BlasSearch;
use super::calls::Handle;
use crate::error::{Error, Result};

/// Where CUDA and HIP differ, for one card.
pub(crate) trait Dialect: Send + Sync {
    /// Makes the card current on this thread, and returns what [`leave`](Self::leave) needs.
    fn enter(&self) -> Result<i32>;

    /// Restores what was current before, which may be the host program's.
    fn leave(&self, previous: i32);

    /// What another card's peer calls know this one by.
    fn peer_id(&self) -> usize;

    fn enable_peer(&self, peer_id: usize) -> Result<()>;

    /// Queues a copy. Each end is an address and a peer id.
    unsafe fn copy_peer(
        &self,
        to: (u64, usize),
        from: (u64, usize),
        len: usize,
        stream: Handle,
    ) -> Result<()>;

    /// Which module has a kernel, or why this card has none.
    fn module_for(&self, function: &str) -> Result<usize>;

    fn module_image(&self, module: usize) -> Result<Vec<u8>>;

    /// Lets a function of the current card be launched with more shared memory than is usual.
    fn allow_shared_memory(&self, _function: Handle, _bytes: u32) -> Result<()> {
        Err(Error::unsupported("this API gives a kernel no further shared memory"))
    }

    /// Why a kernel cannot reach this card's ceiling.
    fn caveat(&self, _function: &str) -> Option<&'static str> {
        None
    }

    fn blas_search(&self) -> Result<BlasSearch>;

    /// Where the library for collectives may be, and how to get it.
    fn nccl_search(&self) -> (Vec<String>, &'static str);
}
