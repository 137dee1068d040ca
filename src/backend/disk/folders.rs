//! Folders of small files. Unlike the other scratch files, these need names.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::path::PathBuf;

use super::scratch_directory::ScratchDirectory;
use super::{Volume, caching, file};
use crate::device::{FileName, Folders, SECTOR_BYTES};
use crate::error::{Error, Result};
use crate::host::Region;

pub(super) struct SmallFiles {
    folders: Vec<PathBuf>,
    is_direct: bool,
    cached_because: Option<String>,
    _directory: ScratchDirectory,
}

impl SmallFiles {
    pub fn on(volume: &Volume, count: usize) -> Result<Self> {
        let directory = ScratchDirectory::new(&volume.path).map_err(|cause| {
            Error::io("creating a scratch directory", &cause).because("name a writable directory")
        })?;
        let mut folders = Vec::new();
        for number in 0..count {
            let folder = directory.path.join(number.to_string());
            fs::create_dir(&folder).map_err(|cause| Error::io("creating a folder", &cause))?;
            folders.push(folder);
        }
        let probe = volume.scratch()?;
        let direct = file::direct(&probe, true).ok();
        let mut cached_because = caching::of_requests(&volume.info, direct.is_some());
        if let Some(direct) = &direct
            && cached_because.is_none()
        {
            cached_because = ignores_direct_io(direct)?;
        }
        Ok(Self { folders, is_direct: direct.is_some(), cached_because, _directory: directory })
    }

    fn path(&self, name: FileName) -> PathBuf {
        self.folders[name.folder].join(name.number.to_string())
    }

    fn open(&self, options: &mut OpenOptions, name: FileName) -> io::Result<File> {
        let path = self.path(name);
        if self.is_direct { file::open_direct(options, &path) } else { options.open(path) }
    }
}

fn ignores_direct_io(probe: &File) -> Result<Option<String>> {
    let mut sector = Region::new(SECTOR_BYTES as u64)?;
    sector.fill(1);
    file::write_at(probe, 0, &sector).map_err(|cause| Error::io("write", &cause))?;
    file::read_at(probe, 0, &mut sector).map_err(|cause| Error::io("read", &cause))?;
    Ok(caching::of_scratch_file(probe, SECTOR_BYTES as u64))
}

impl Folders for SmallFiles {
    fn create(&self, name: FileName, contents: &[u8]) -> Result<()> {
        let created = self.open(File::options().write(true).create_new(true), name);
        let created = created.map_err(|cause| Error::io("creating a file", &cause))?;
        file::write_at(&created, 0, contents).map_err(|cause| Error::io("write", &cause))
    }

    fn examine(&self, name: FileName) -> Result<u64> {
        let metadata = fs::metadata(self.path(name));
        Ok(metadata.map_err(|cause| Error::io("examining a file", &cause))?.len())
    }

    fn read(&self, name: FileName, into: &mut [u8]) -> Result<()> {
        let opened = self.open(File::options().read(true), name);
        let opened = opened.map_err(|cause| Error::io("opening a file", &cause))?;
        file::read_at(&opened, 0, into).map_err(|cause| Error::io("read", &cause))
    }

    fn delete(&self, name: FileName) -> Result<()> {
        fs::remove_file(self.path(name)).map_err(|cause| Error::io("deleting a file", &cause))
    }

    fn count(&self) -> Result<usize> {
        let mut count = 0;
        for folder in &self.folders {
            let entries = folder.read_dir().map_err(|cause| Error::io("listing files", &cause))?;
            // NFS shows a file that a scanner still holds open under a name of its own.
            let names = entries.flatten().map(|entry| entry.file_name());
            count += names.filter(|name| !name.as_encoded_bytes().starts_with(b".")).count();
        }
        Ok(count)
    }

    fn cached_because(&self) -> Option<String> {
        self.cached_because.clone()
    }
}
