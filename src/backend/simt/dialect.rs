//! The trait through which CUDA and HIP supply the calls in which they differ.

use super::blas::BlasSearch;
use super::calls::Handle;
use crate::error::{Error, Result};

/// One end of a copy between two cards.
#[derive(Clone, Copy)]
pub(crate) struct PeerAddress {
    pub address: u64,
    /// The [`Dialect::peer_id`] of the card that holds the memory.
    pub peer_id: usize,
}

/// The places where a card's library for collectives may be.
pub(crate) struct NcclSearch {
    /// The library names or paths to try. The first one that starts is used.
    pub files: Vec<String>,
    /// The advice to give if none of them starts.
    pub remedy: &'static str,
}

/// The operations on one card that differ between CUDA and HIP.
pub(crate) trait Dialect: Send + Sync {
    /// Makes the card current on this thread, and returns what [`leave`](Self::leave) needs.
    fn enter(&self) -> Result<i32>;

    /// Restores the card that was current before, which may be the host program's.
    fn leave(&self, previous: i32);

    /// Returns the id by which another card's peer calls refer to this card.
    fn peer_id(&self) -> usize;

    /// Lets this card, which must be current, reach the memory of another card.
    fn enable_peer(&self, peer_id: usize) -> Result<()>;

    /// Queues a copy between two cards.
    ///
    /// # Safety
    ///
    /// Both ranges must be valid until the stream has been waited for.
    unsafe fn copy_peer(
        &self,
        to: PeerAddress,
        from: PeerAddress,
        len: usize,
        stream: Handle,
    ) -> Result<()>;

    /// Returns the index of the module that has a function, or the reason why this card has none.
    fn module_for(&self, function: &str) -> Result<usize>;

    /// Returns the bytes from which the driver loads a module.
    fn module_image(&self, module: usize) -> Result<Vec<u8>>;

    /// Lets a function of the current card be launched with more shared memory than is usual.
    fn allow_shared_memory(&self, _function: Handle, _bytes: u32) -> Result<()> {
        Err(Error::unsupported("this API gives a kernel no further shared memory"))
    }

    /// Returns the reason why a function cannot reach this card's ceiling, if there is one.
    fn caveat(&self, _function: &str) -> Option<&'static str> {
        None
    }

    /// Returns the places where the matrix library may be.
    fn blas_search(&self) -> Result<BlasSearch>;

    /// Returns the places where the library for collectives may be.
    fn nccl_search(&self) -> NcclSearch;
}
