//! Host memory straight from the kernel, on huge pages where it offers them.

use std::ops::{Deref, DerefMut};

use memmap2::{MmapMut, MmapRaw};

use crate::error::{Error, ErrorKind, Result};

const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Page-aligned bytes that no page backs until they are first touched.
pub(crate) struct Region {
    /// The mapping. It is raw, so that a pointer for writing does not come from a shared borrow.
    map: MmapRaw,
    start: usize,
    len: usize,
}

impl Region {
    pub fn new(bytes: u64) -> Result<Self> {
        let len = usize::try_from(bytes).ok().filter(|len| *len < isize::MAX as usize / 2);
        let len = len.ok_or_else(|| {
            Error::new(ErrorKind::TooLarge, format!("{bytes} bytes exceed the address space"))
        })?;
        let slack = if len >= HUGE_PAGE_BYTES { HUGE_PAGE_BYTES } else { 0 };
        let map = MmapMut::map_anon(len + slack).map_err(|cause| Error::io("mmap", &cause))?;
        let start = if slack > 0 { map.as_ptr().addr().wrapping_neg() % slack } else { 0 };
        #[cfg(target_os = "linux")]
        if slack > 0 {
            // This is only advice: a kernel without huge pages gives small ones.
            let _ = map.advise(memmap2::Advice::HugePage);
        }
        Ok(Self { map: map.into(), start, len })
    }

    /// Maps at least this many bytes, so that the region also ends on a huge page's boundary.
    pub fn in_whole_huge_pages(bytes: u64) -> Result<Self> {
        Self::new(bytes.next_multiple_of(HUGE_PAGE_BYTES as u64))
    }

    /// Returns a pointer that may be used to read and write while no slice of the region is alive.
    pub fn pointer(&self) -> *mut u8 {
        self.map.as_mut_ptr().wrapping_add(self.start)
    }
}

impl Deref for Region {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the range is inside the mapping, which the kernel has zeroed.
        unsafe { std::slice::from_raw_parts(self.pointer(), self.len) }
    }
}

impl DerefMut for Region {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: the range is inside the mapping, which the kernel has zeroed, and the borrow is
        // exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.pointer(), self.len) }
    }
}
