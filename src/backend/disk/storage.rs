//! What the disk tests may make on a volume.

use super::folders::SmallFiles;
use super::plain_file::BufferedFile;
use super::test_file::OpenFile;
use super::{Volume, file};
use crate::device::{Folders, PlainFile, Storage, TestFile};
use crate::error::{Error, Result};

impl Volume {
    fn check_writable(&self, file_bytes: u64) -> Result<()> {
        if !self.is_directory {
            return Err(Error::unsupported(
                "an existing file is only ever read; name a directory to test writing",
            ));
        }
        file::check_limit(file_bytes).map_err(|cause| Error::io("reserving space", &cause))
    }
}

impl Storage for Volume {
    fn test_file(&self) -> Result<Box<dyn TestFile>> {
        Ok(Box::new(OpenFile::on(self)?))
    }

    fn plain_file(&self, bytes: u64) -> Result<Box<dyn PlainFile>> {
        self.check_writable(bytes)?;
        Ok(Box::new(BufferedFile::on(self)?))
    }

    fn folders(&self, count: usize, file_bytes: u64) -> Result<Box<dyn Folders>> {
        self.check_writable(file_bytes)?;
        Ok(Box::new(SmallFiles::on(self, count)?))
    }
}
