//! A directory that does not outlive the process.
//!
//! No system removes a directory for a process that was killed. So on Unix a shell waits, in a
//! process group of its own, for a pipe to close, and then removes it. What even that misses, as
//! when the machine loses power, is removed by a later run.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::Duration;

const PREFIX: &str = ".devtool-files-";
const RANDOM_DIGITS: usize = 16;

/// A directory that has not changed for this long is abandoned, since one in use changes all the
/// time. Locks would not do, since some shared file systems keep each host's to itself.
const ABANDONED_AFTER: Duration = Duration::from_hours(1);

/// The search for abandoned directories stops after this many entries. A data set's directory may
/// take minutes to list.
const MAX_ENTRIES: usize = 10_000;

pub(super) struct ScratchDirectory {
    pub path: PathBuf,
    remover: Option<Child>,
}

impl ScratchDirectory {
    /// Creates a directory in `parent`, which must be an absolute path.
    pub fn new(parent: &Path) -> io::Result<Self> {
        remove_abandoned(parent);
        let random = getrandom::u64().map_err(|cause| io::Error::other(cause.to_string()))?;
        let path = parent.join(format!("{PREFIX}{random:0RANDOM_DIGITS$x}"));
        // The remover starts first, so that there is no moment at which a kill leaves something
        // behind.
        let mut remover = start_remover(&path);
        if let Err(cause) = create_private(&path) {
            if let Some(remover) = &mut remover {
                let _ = remover.kill();
                let _ = remover.wait();
            }
            return Err(cause);
        }
        Ok(Self { path, remover })
    }
}

impl Drop for ScratchDirectory {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.path);
        if let Some(remover) = &mut self.remover {
            // This closes the pipe first.
            let _ = remover.wait();
        }
    }
}

#[cfg(unix)]
fn create_private(path: &Path) -> io::Result<()> {
    std::os::unix::fs::DirBuilderExt::mode(&mut std::fs::DirBuilder::new(), 0o700).create(path)
}

#[cfg(not(unix))]
fn create_private(path: &Path) -> io::Result<()> {
    std::fs::create_dir(path)
}

/// Starts the shell that removes the directory. Returns `None` where there is no shell.
#[cfg(unix)]
fn start_remover(path: &Path) -> Option<Child> {
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};

    // Slurm and systemd send their signals to every process of a job.
    const SCRIPT: &str = r#"trap '' HUP INT QUIT TERM USR1 USR2 XCPU; read line; PATH=$PATH:/usr/bin:/bin rm -rf -- "$1""#;
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", SCRIPT, "sh"]).arg(path).process_group(0);
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()
}

#[cfg(not(unix))]
fn start_remover(_: &Path) -> Option<Child> {
    None
}

fn remove_abandoned(parent: &Path) {
    for entry in parent.read_dir().into_iter().flatten().take(MAX_ENTRIES).flatten() {
        if entry.file_name().to_str().is_some_and(is_scratch_name) && is_abandoned(&entry.path()) {
            let _ = std::fs::remove_dir_all(entry.path());
        }
    }
}

fn is_scratch_name(name: &str) -> bool {
    let random = name.strip_prefix(PREFIX).unwrap_or_default();
    random.len() == RANDOM_DIGITS && random.bytes().all(|digit| digit.is_ascii_hexdigit())
}

fn is_abandoned(directory: &Path) -> bool {
    let Ok(mut folders) = directory.read_dir() else { return false };
    is_an_old_directory(directory)
        && folders.all(|folder| folder.is_ok_and(|folder| is_an_old_directory(&folder.path())))
}

fn is_an_old_directory(path: &Path) -> bool {
    let Ok(metadata) = path.symlink_metadata() else { return false };
    let age = metadata.modified().ok().and_then(|moment| moment.elapsed().ok());
    metadata.is_dir() && age > Some(ABANDONED_AFTER)
}
