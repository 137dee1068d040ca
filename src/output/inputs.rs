//! The files that a command reads. Every file that it saves is checked against them, so that no
//! output replaces an input.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use crate::device::{Address, Name};
use crate::error::{Error, Result};
use crate::report::{Destination, FileId};

#[derive(Default)]
pub(crate) struct Inputs {
    /// The files that have been read.
    read: Vec<PathBuf>,
    /// The paths that workers will open as disks, each with the time that it may take to answer.
    disks: Vec<(PathBuf, Duration)>,
    /// The identity of each input, with its name for messages. Standard input is always among them.
    ids: OnceCell<HashMap<FileId, String>>,
}

impl Inputs {
    pub fn with(mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        self.read.extend(paths.into_iter().map(|path| path.as_ref().to_owned()));
        self
    }

    pub fn with_disks(mut self, names: &[Name], timeout: Duration) -> Self {
        for name in names {
            if let Name::Route(route) = name
                && let Address::Path(path) = &route.address
            {
                self.disks.push((path.into(), timeout));
            }
        }
        self
    }

    /// Returns the destination at `path`. It refuses a path that cannot be written, or that is an
    /// input.
    pub fn destination(&self, path: &Path) -> Result<Destination> {
        // Only a regular file is refused, since a terminal may be both read and written.
        if let Some(id) = FileId::at(path)
            && path.is_file()
            && let Some(input) = self.ids.get_or_init(|| self.identify()).get(&id)
        {
            return Err(Error::invalid(format!("{input} is an input; save to another file")));
        }
        Destination::check(path)
    }

    fn identify(&self) -> HashMap<FileId, String> {
        let mut ids = HashMap::new();
        if let Some(id) = FileId::of_standard_input() {
            ids.insert(id, "the redirected file".to_owned());
        }
        for path in &self.read {
            if let Some(id) = FileId::at(path) {
                ids.insert(id, format!("'{}'", path.display()));
            }
        }
        for (path, timeout) in &self.disks {
            if let Some(id) = id_within(path, *timeout) {
                ids.insert(id, format!("'{}'", path.display()));
            }
        }
        ids
    }
}

/// Identifies a file, unless that takes longer than `timeout`. A path on a dead mount never
/// answers. It cannot be the output, since that has just answered.
fn id_within(path: &Path, timeout: Duration) -> Option<FileId> {
    let (sender, answer) = mpsc::channel();
    let owned_path = path.to_owned();
    match std::thread::Builder::new().spawn(move || sender.send(FileId::at(&owned_path))) {
        Ok(_) => answer.recv_timeout(timeout).ok()?,
        Err(_) => FileId::at(path),
    }
}
