//! HIP's [`Dialect`]: the current device, the peer calls, and kernels that are compiled at run
//! time.

use super::api::HipApi;
use super::{compiler, peaks};
use crate::backend::simt::{
    AMD_TENSOR_SOURCE, BlasSearch, Dialect, Handle, KERNEL_SOURCE, NcclSearch, PeerAddress,
};
use crate::error::{Error, Result};

const BASE_MODULE: usize = 0;
const TENSOR_MODULE: usize = 1;

/// One AMD card, as HIP selects it.
pub(super) struct HipCard {
    pub hip: &'static HipApi,
    pub device: i32,
    /// The compiler's target for the card, or the reason why it is unknown.
    pub target: Result<String>,
}

impl HipCard {
    fn target_starts_with(&self, prefix: &str) -> bool {
        self.target.as_ref().is_ok_and(|target| target.starts_with(prefix))
    }
}

impl Dialect for HipCard {
    fn enter(&self) -> Result<i32> {
        let mut previous = 0;
        // SAFETY: `previous` is valid for the call to write.
        unsafe {
            self.hip.specific.current_device(&mut previous)?;
            if previous != self.device {
                self.hip.specific.set_device(self.device)?;
            }
        }
        Ok(previous)
    }

    fn leave(&self, previous: i32) {
        if previous != self.device {
            // SAFETY: the call takes no pointer. A failure leaves nothing to do.
            let _ = unsafe { self.hip.specific.set_device(previous) };
        }
    }

    fn peer_id(&self) -> usize {
        self.device as usize
    }

    fn enable_peer(&self, peer_id: usize) -> Result<()> {
        // SAFETY: the call takes no pointer.
        unsafe { self.hip.specific.enable_peer(peer_id as i32, 0) }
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
            self.hip.specific.copy_peer(
                to.address,
                to.peer_id as i32,
                from.address,
                from.peer_id as i32,
                len,
                stream,
            )
        }
    }

    fn module_for(&self, function: &str) -> Result<usize> {
        // Only a matrix kernel's name starts with the team of threads that multiplies.
        let Some((team @ ("warp" | "group" | "block"), number)) = function.split_once('_') else {
            return Ok(BASE_MODULE);
        };
        let numbers = peaks::matrix_numbers(&self.target.clone()?);
        if team == "warp" && numbers.iter().any(|known| known.name() == number) {
            return Ok(TENSOR_MODULE);
        }
        Err(Error::unsupported(format!("devtool has no {number} matrix kernel for this card")))
    }

    fn module_image(&self, module: usize) -> Result<Vec<u8>> {
        let target = self.target.clone()?;
        if module == BASE_MODULE {
            return compiler::compile(self.hip, KERNEL_SOURCE, &target);
        }
        // An older compiler may not know these instructions, which says nothing of the card.
        compiler::compile(self.hip, AMD_TENSOR_SOURCE, &target)
            .map_err(|error| Error::unavailable(error.reason()))
    }

    fn caveat(&self, function: &str) -> Option<&'static str> {
        if !self.target_starts_with("gfx95")
            || !function.starts_with("warp_")
            || function == "warp_f64"
        {
            return None;
        }
        Some(
            "devtool has only gfx942's matrix instructions for this card; the matrix tests show \
             what the vendor's library gets",
        )
    }

    fn nccl_search(&self) -> NcclSearch {
        let name = "librccl.so.1".to_owned();
        // pip's copies bring a HIP of their own, which would not know our buffers.
        NcclSearch {
            files: vec![self.hip.beside(&name), name],
            remedy: "on Linux, install ROCm's rccl package",
        }
    }

    fn blas_search(&self) -> Result<BlasSearch> {
        // The hipBLASLt that comes with HIP 5 has different types.
        if self.hip.version.is_some_and(|(major, _)| major < 6) {
            return Err(Error::unavailable("matrix products need ROCm 6 or later"));
        }
        let names = if cfg!(windows) {
            ["libhipblaslt.dll", "hipblaslt.dll"]
        } else {
            ["libhipblaslt.so.1", "libhipblaslt.so.0"]
        };
        let mut files: Vec<String> = names.iter().map(|name| self.hip.beside(name)).collect();
        files.extend(names.map(str::to_owned));
        Ok(BlasSearch {
            files,
            remedy: "install ROCm's hipblaslt package",
            has_fnuz_f8: self.target_starts_with("gfx94"),
        })
    }
}
