//! Buffers that are scratch files.

use std::fs::File;

use super::{Volume, discover, file};
use crate::device::{Block, Memory, MemoryKind, RawHandle};
use crate::error::{Error, Result};

struct FileBlock {
    file: File,
    len: u64,
}

impl Volume {
    pub(super) fn scratch(&self) -> Result<File> {
        file::scratch(&self.path).map_err(|cause| {
            Error::io("creating a scratch file", &cause)
                .because("name a writable directory, or a file to read")
        })
    }
}

impl Memory for Volume {
    fn alloc(&self, kind: MemoryKind, len: u64) -> Result<Box<dyn Block>> {
        self.allocator(kind)?;
        let file = self.scratch()?;
        file::reserve(&file, len).map_err(|cause| Error::io("reserving space", &cause))?;
        Ok(Box::new(FileBlock { file, len }))
    }

    fn allocator(&self, kind: MemoryKind) -> Result<&'static str> {
        match kind {
            MemoryKind::Device if self.is_directory => Ok("the file system"),
            MemoryKind::Device => {
                Err(Error::unsupported("an existing file is only ever read; name a directory"))
            }
            _ => Err(kind.lacking()),
        }
    }

    fn available(&self) -> Result<Option<u64>> {
        if self.info.memory.available_bytes.is_none() {
            return Ok(None);
        }
        Ok(discover::space(&self.path).map(|space| space.available_bytes))
    }
}

impl Block for FileBlock {
    fn len(&self) -> u64 {
        self.len
    }

    fn raw(&self) -> Result<RawHandle> {
        Ok(RawHandle::File(file::raw(&self.file)))
    }

    fn read_checked(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        file::read_at(&self.file, offset, into).map_err(|cause| Error::io("read", &cause))
    }

    fn write_checked(&mut self, offset: u64, from: &[u8]) -> Result<()> {
        file::write_at(&self.file, offset, from).map_err(|cause| Error::io("write", &cause))
    }
}
