//! Small files, which are created, examined, read and deleted. Each thread has a folder of its own.

use super::axes::{BLOCK, threads_of};
use super::contents;
use crate::bench::engine::{Context, RawResult, Trial};
use crate::device::{FileName, Folders, SECTOR_BYTES, Timing};
use crate::error::{Error, Result};
use crate::host::{Region, run_at_once};
use crate::report::Param;
use crate::units::MIB;

/// In a run, each thread takes this many files through one step before it begins the next.
const MAX_FILES_IN_A_RUN: u64 = 64;
const MAX_BYTES_IN_A_RUN: u64 = 16 * MIB;

/// Each file is created, examined, read and deleted.
const STEPS: u64 = 4;

/// One thread's folder and buffers.
struct FolderWorker {
    folder: usize,
    /// The number of the next file. No name is used twice, so no file can pass for another.
    next_number: u64,
    outgoing: Region,
    incoming: Region,
}

impl FolderWorker {
    fn run(&mut self, folders: &dyn Folders, files: u64) -> Result<()> {
        let folder = self.folder;
        let numbers = self.next_number..self.next_number + files;
        self.next_number = numbers.end;
        let names = numbers.map(|number| FileName { folder, number });
        let bytes = self.outgoing.len() as u64;
        // A file is stamped as if all of its folder's files were joined into one.
        for name in names.clone() {
            contents::stamp(&mut self.outgoing, name.number * bytes, |_| folder as u32);
            folders.create(name, &self.outgoing)?;
        }
        for name in names.clone() {
            let found = folders.examine(name)?;
            if found != bytes {
                return Err(Error::wrong_answer(format!("a file has {found} bytes, not {bytes}")));
            }
        }
        for name in names.clone() {
            contents::poison(&mut self.incoming);
            folders.read(name, &mut self.incoming)?;
            if contents::check(&self.incoming, name.number * bytes, folder as u32).is_err() {
                return Err(Error::wrong_answer("a small file is not what was written"));
            }
        }
        for name in names {
            folders.delete(name)?;
        }
        Ok(())
    }
}

struct Lifetimes<'a> {
    folders: &'a dyn Folders,
    workers: Vec<FolderWorker>,
    files_in_a_run: u64,
}

impl Trial for Lifetimes<'_> {
    fn variants(&self) -> Vec<String> {
        vec!["a folder for each thread".to_owned()]
    }

    fn run(&mut self, _: usize, repeats: u64) -> Result<Timing> {
        let seconds = run_at_once(&mut self.workers, |worker| {
            (0..repeats).try_for_each(|_| worker.run(self.folders, self.files_in_a_run))
        })?;
        Ok(Timing::new(seconds, None))
    }

    fn work(&self, _: usize) -> f64 {
        (STEPS * self.files_in_a_run * self.workers.len() as u64) as f64
    }

    /// Every run makes new files, and checks them itself.
    fn poison(&mut self, _: usize) -> Result<()> {
        Ok(())
    }

    fn check(&mut self, _: usize) -> Result<()> {
        match self.folders.count()? {
            0 => Ok(()),
            left => Err(Error::wrong_answer(format!("{left} deleted files are still listed"))),
        }
    }
}

pub(super) fn run(context: &mut Context<'_>) -> Result<RawResult> {
    context.drop_kept();
    let threads = threads_of(context)?;
    let file_bytes = BLOCK.value_in(context.params).unwrap_or(SECTOR_BYTES as u64);
    let files_in_a_run = (MAX_BYTES_IN_A_RUN / file_bytes).clamp(1, MAX_FILES_IN_A_RUN);
    if context.info().disk.as_ref().is_some_and(|disk| !disk.read_only) {
        context.room.check_disk(context.info(), threads as u64 * files_in_a_run * file_bytes)?;
    }
    context.room.check_host(2 * threads as u64 * file_bytes)?;
    let folders = context.driver.storage()?.folders(threads, file_bytes)?;
    let mut workers = Vec::new();
    for folder in 0..threads {
        let mut outgoing = Region::new(file_bytes)?;
        contents::lay(&mut outgoing, 0);
        workers.push(FolderWorker {
            folder,
            next_number: 0,
            outgoing,
            incoming: Region::new(file_bytes)?,
        });
    }
    let samples = context.sample(&mut Lifetimes { folders: &*folders, workers, files_in_a_run })?;
    let result = RawResult::new(samples, "a file four times: created, examined, read and deleted")
        .with(BLOCK.name, Param::Integer(file_bytes));
    Ok(contents::with_caching(result, folders.cached_because()))
}
