//! Host memory from a driver, which comes uninitialised.

use std::ffi::c_void;
use std::sync::Once;

/// A range of host memory that a driver allocated. It is zeroed when its address is first asked
/// for, so that timing an allocation times only the driver.
pub(super) struct Pinned {
    start: *mut u8,
    len: usize,
    zeroed: Once,
}

// SAFETY: it is plain memory that belongs to no thread, and is reached only through this value.
unsafe impl Send for Pinned {}
// SAFETY: safe code writes through a shared borrow only to zero the range, which `Once` guards.
unsafe impl Sync for Pinned {}

impl Pinned {
    /// # Safety
    ///
    /// The range must outlive this value, be reached only through it, and have no work queued on it.
    pub unsafe fn new(start: *mut c_void, len: u64) -> Self {
        Self { start: start.cast(), len: len as usize, zeroed: Once::new() }
    }

    pub fn pointer(&self) -> *mut c_void {
        // SAFETY: the range belongs to this value, and its address has not been given out yet.
        self.zeroed.call_once(|| unsafe { self.start.write_bytes(0, self.len) });
        self.start.cast()
    }

    /// Returns the address without zeroing the memory, so that the driver can free it.
    #[cfg(feature = "opencl")]
    pub fn into_start(self) -> *mut c_void {
        self.start.cast()
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the range belongs to this value, and `pointer` has initialised it.
        unsafe { std::slice::from_raw_parts(self.pointer().cast(), self.len) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the range belongs to this value, `pointer` has initialised it, and the borrow is
        // exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.pointer().cast(), self.len) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_zeroed_once_and_before_anyone_sees_it() {
        let mut memory = vec![7u8; 64];
        // SAFETY: `memory` is not used again.
        let mut pinned = unsafe { Pinned::new(memory.as_mut_ptr().cast(), 64) };
        // SAFETY: the byte is inside, and no slice is alive.
        unsafe { pinned.pointer().cast::<u8>().write(1) };
        pinned.bytes_mut()[63] = 2;
        assert_eq!(pinned.bytes().iter().sum::<u8>(), 3);
    }
}
