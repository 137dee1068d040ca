//! CUDA's [`Dialect`]: the primary context, the peer calls and the embedded PTX.

use super::api::CudaApi;
use super::discover;
use super::modules::{self, MODULES};
use crate::backend::pip;
use crate::backend::simt::{BlasSearch, Dialect, Handle, NcclSearch, PeerAddress, SimtCard};
use crate::error::Result;

/// The value of `CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES`.
const ATTRIBUTE_MAX_SHARED_BYTES: i32 = 8;

/// A card's primary context, which a host program's other CUDA code shares.
pub(super) struct PrimaryContext {
    cuda: &'static CudaApi,
    device: i32,
    handle: Handle,
    capability: Option<(u32, u32)>,
}

impl PrimaryContext {
    pub fn retain(cuda: &'static CudaApi, card: &SimtCard) -> Result<Self> {
        let mut handle = Handle::default();
        // SAFETY: `handle` is valid for the call to write.
        unsafe { cuda.specific.retain(&mut handle, card.device) }?;
        Ok(Self { cuda, device: card.device, handle, capability: discover::capability(card) })
    }
}

impl Drop for PrimaryContext {
    fn drop(&mut self) {
        // SAFETY: this call balances the one in `retain`. A failure leaves nothing to do.
        let _ = unsafe { self.cuda.specific.release(self.device) };
    }
}

impl Dialect for PrimaryContext {
    fn enter(&self) -> Result<i32> {
        // SAFETY: the context is retained.
        unsafe { self.cuda.specific.push(self.handle) }?;
        // CUDA keeps a stack of contexts, so `leave` needs no value.
        Ok(0)
    }

    fn leave(&self, _: i32) {
        // SAFETY: this call balances the one in `enter`, on the same thread.
        let _ = unsafe { self.cuda.specific.pop(&mut Handle::default()) };
    }

    fn peer_id(&self) -> usize {
        self.handle.0
    }

    fn enable_peer(&self, peer_id: usize) -> Result<()> {
        // SAFETY: the id is another retained context.
        unsafe { self.cuda.specific.enable_peer(Handle(peer_id), 0) }
    }

    unsafe fn copy_peer(
        &self,
        to: PeerAddress,
        from: PeerAddress,
        len: usize,
        stream: Handle,
    ) -> Result<()> {
        // SAFETY: the caller has checked both ranges.
        unsafe {
            self.cuda.specific.copy_peer(
                to.address,
                Handle(to.peer_id),
                from.address,
                Handle(from.peer_id),
                len,
                stream,
            )
        }
    }

    fn module_for(&self, function: &str) -> Result<usize> {
        modules::find(function, self.capability, self.cuda.release())
    }

    fn module_image(&self, module: usize) -> Result<Vec<u8>> {
        Ok(MODULES[module].ptx.bytes().chain([0]).collect())
    }

    fn allow_shared_memory(&self, function: Handle, bytes: u32) -> Result<()> {
        // SAFETY: the function belongs to a module of the current context.
        unsafe {
            self.cuda.specific.set_function_attribute(
                function,
                ATTRIBUTE_MAX_SHARED_BYTES,
                bytes as i32,
            )
        }
    }

    fn caveat(&self, function: &str) -> Option<&'static str> {
        modules::caveat(function, self.capability?)
    }

    fn nccl_search(&self) -> NcclSearch {
        let files = pip::with_installed(&["libnccl.so.2".to_owned()], &["nvidia/nccl"]);
        NcclSearch {
            files,
            remedy: "on Linux, install libnccl2, or 'pip install nvidia-nccl-cu12'",
        }
    }

    fn blas_search(&self) -> Result<BlasSearch> {
        let mut releases = [13, 12, 11];
        if let Some((driver_major, _)) = self.cuda.release() {
            // The newest release that the driver runs comes first, and those too new for it last.
            releases.sort_by_key(|major| *major > driver_major);
        }
        Ok(BlasSearch {
            files: pip::with_installed(
                &releases.map(blas_file_name),
                &["nvidia/cublas", "nvidia/cu13"],
            ),
            remedy: "install the CUDA toolkit, or 'pip install nvidia-cublas-cu12'",
            has_fnuz_f8: false,
        })
    }
}

fn blas_file_name(major: u32) -> String {
    if cfg!(windows) {
        format!("cublasLt64_{major}.dll")
    } else {
        format!("libcublasLt.so.{major}")
    }
}
