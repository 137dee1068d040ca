//! CUDA's primary context, peer calls and embedded PTX.

use super::api::CudaApi;
use super::discover;
use super::modules::{self, MODULES};
use crate::backend::pip;
use crate::backend::simt::{BlasSearch, Card, Dialect, Handle};
use crate::error::Result;

/// `CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES`.
const MAX_DYNAMIC_SHARED: i32 = 8;

/// The primary context, which a host program's other CUDA code shares.
pub(super) struct Context {
    cuda: &'static CudaApi,
    device: i32,
    handle: Handle,
    capability: Option<(u32, u32)>,
}

impl Context {
    pub fn retain(cuda: &'static CudaApi, card: &Card) -> Result<Self> {
        let mut handle = Handle::default();
        // SAFETY: `handle` is valid for the call to write.
        unsafe { cuda.own.retain(&mut handle, card.device) }?;
        Ok(Self { cuda, device: card.device, handle, capability: discover::capability(card) })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: balances `retain`. A failure leaves nothing to do.
        let _ = unsafe { self.cuda.own.release(self.device) };
    }
}

impl Dialect for Context {
    fn enter(&self) -> Result<i32> {
        // SAFETY: the context is retained.
        unsafe { self.cuda.own.push(self.handle) }.map(|()| 0)
    }

    fn leave(&self, _: i32) {
        // SAFETY: balances `enter` on the same thread.
        let _ = unsafe { self.cuda.own.pop(&mut Handle::default()) };
    }

    fn peer_id(&self) -> usize {
        self.handle.0
    }

    fn enable_peer(&self, peer_id: usize) -> Result<()> {
        // SAFETY: the id is another retained context.
        unsafe { self.cuda.own.enable_peer(Handle(peer_id), 0) }
    }

    unsafe fn copy_peer(
        &self,
        to: (u64, usize),
        from: (u64, usize),
        len: usize,
        stream: Handle,
    ) -> Result<()> {
        // SAFETY: the caller has checked both ranges.
        unsafe { self.cuda.own.copy_peer(to.0, Handle(to.1), from.0, Handle(from.1), len, stream) }
    }

    fn module_for(&self, function: &str) -> Result<usize> {
        modules::find(function, self.capability, self.cuda.release())
    }

    fn module_image(&self, module: usize) -> Result<Vec<u8>> {
        Ok(MODULES[module].ptx.bytes().chain([0]).collect())
    }

    fn allow_shared_memory(&self, function: Handle, bytes: u32) -> Result<()> {
        // SAFETY: the function belongs to a module of the current context.
        unsafe { self.cuda.own.set_function_attribute(function, MAX_DYNAMIC_SHARED, bytes as i32) }
    }

    fn caveat(&self, function: &str) -> Option<&'static str> {
        modules::caveat(function, self.capability?)
    }

    fn nccl_search(&self) -> (Vec<String>, &'static str) {
        let files = pip::with_installed(&["libnccl.so.2".to_owned()], &["nvidia/nccl"]);
        (files, "on Linux, install libnccl2, or 'pip install nvidia-nccl-cu12'")
    }

    /// The newest release that the driver runs comes first.
    fn blas_search(&self) -> Result<BlasSearch> {
        let mut releases = [13, 12, 11];
        releases.sort_by_key(|major| self.cuda.release().is_some_and(|driver| *major > driver.0));
        let name = |major: u32| match cfg!(windows) {
            true => format!("cublasLt64_{major}.dll"),
            false => format!("libcublasLt.so.{major}"),
        };
        Ok(BlasSearch {
            files: pip::with_installed(&releases.map(name), &["nvidia/cublas", "nvidia/cu13"]),
            remedy: "install the CUDA toolkit, or 'pip install nvidia-cublas-cu12'",
            has_fnuz_f8: false,
        })
    }
}
