//! OpenCL's errors and objects. cl3 is used directly, because the wrappers built on it panic when
//! a broken driver fails a release.

use std::ffi::c_void;

use cl3::error_codes::{
    CL_INVALID_BUFFER_SIZE, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, error_text,
};

use crate::device::Api;
use crate::error::{Error, ErrorKind, Result};

pub(super) const API: Api = Api("opencl");

/// Returns a function for `map_err` that turns the error code of this call into an error.
pub(super) fn failed(call: &'static str) -> impl Fn(i32) -> Error {
    move |code| {
        let kind = match code {
            CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY => ErrorKind::OutOfMemory,
            CL_INVALID_BUFFER_SIZE => ErrorKind::TooLarge,
            _ => ErrorKind::Driver,
        };
        Error::call(kind, call, code.into(), error_text(code))
    }
}

type Release = unsafe fn(*mut c_void) -> Result<(), i32>;

/// An OpenCL object that is released when it is dropped.
pub(super) struct Owned {
    pub raw: *mut c_void,
    release: Release,
}

// SAFETY: OpenCL's calls are thread-safe, except setting a kernel's arguments, which is done
// under a lock.
unsafe impl Send for Owned {}
// SAFETY: OpenCL's calls are thread-safe, and a kernel's arguments are set only under a lock.
unsafe impl Sync for Owned {}

impl Owned {
    pub fn new(
        call: &'static str,
        created: Result<*mut c_void, i32>,
        release: Release,
    ) -> Result<Self> {
        Ok(Self { raw: created.map_err(failed(call))?, release })
    }

    pub fn event(call: &'static str, queued: Result<*mut c_void, i32>) -> Result<Self> {
        Self::new(call, queued, cl3::event::release_event)
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: this is the only reference. A failure leaves nothing to do.
        let _ = unsafe { (self.release)(self.raw) };
    }
}

/// Reads a query's answer as an integer of 32 or 64 bits, whichever the driver used.
pub(super) fn integer(answer: Result<Vec<u8>, i32>) -> Option<u64> {
    let bytes = answer.ok()?;
    if let Ok(wide) = bytes[..].try_into() {
        return Some(u64::from_ne_bytes(wide));
    }
    let narrow = bytes[..].try_into().ok()?;
    Some(u32::from_ne_bytes(narrow).into())
}
