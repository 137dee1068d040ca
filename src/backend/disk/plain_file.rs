//! A scratch file that is written through the page cache.

use std::fs::File;

use super::{Volume, caching, file};
use crate::device::PlainFile;
use crate::error::{Error, Result};

pub(super) struct BufferedFile {
    file: File,
    /// A handle that bypasses the cache. It is opened for the first read.
    reader: Option<File>,
    cached_because: Option<String>,
}

impl BufferedFile {
    pub fn on(volume: &Volume) -> Result<Self> {
        let cached_because = caching::of_flushes(&volume.info);
        Ok(Self { file: volume.scratch()?, reader: None, cached_because })
    }
}

impl PlainFile for BufferedFile {
    fn write(&mut self, offset: u64, from: &[u8]) -> Result<()> {
        file::write_at(&self.file, offset, from).map_err(|cause| Error::io("write", &cause))
    }

    fn flush(&mut self) -> Result<()> {
        file::flush_with_metadata(&self.file).map_err(|cause| Error::io("flushing", &cause))
    }

    fn cached_because(&self) -> Option<String> {
        self.cached_because.clone()
    }

    fn read_back(&mut self, offset: u64, into: &mut [u8]) -> Result<()> {
        if self.reader.is_none() {
            #[cfg(target_vendor = "apple")]
            let _ = file::evict(&self.file);
            self.reader = file::direct(&self.file, false).ok();
        }
        let reader = self.reader.as_ref().unwrap_or(&self.file);
        file::read_at(reader, offset, into).map_err(|cause| Error::io("read", &cause))
    }
}
