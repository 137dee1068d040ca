//! The file that a document is written to before it replaces the old one.
//!
//! Its writer holds a lock, which the system drops however the process ends. So a later run can
//! tell what a killed one left behind from what another is still writing.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tempfile::NamedTempFile;

use crate::sync::lock;

const PREFIX: &str = ".devtool-";
const RANDOM_LETTERS: usize = 8;
const SUFFIX: &str = ".tmp";

const MAX_TRIES: u32 = 5;

/// Calls `fill` with a new file in `directory`, which is removed unless `fill` persists it.
pub(super) fn with_temporary(
    directory: &Path,
    fill: impl Fn(NamedTempFile) -> io::Result<()>,
) -> io::Result<()> {
    use io::ErrorKind::{NotFound, StaleNetworkFileHandle};
    let mut builder = tempfile::Builder::new();
    builder.prefix(PREFIX).rand_bytes(RANDOM_LETTERS).suffix(SUFFIX);
    let mut tries = 1;
    loop {
        // Made by `File`, so that it gets the usual permissions and not a private file's.
        let temporary = builder.make_in(directory, |path| File::create_new(path))?;
        // Locking may fail where there are no locks. No file there is ever seen as abandoned.
        let _ = temporary.as_file().try_lock();
        match fill(temporary) {
            // Another run removed the file, either before it was locked or from a host that does
            // not see this host's locks.
            Err(cause)
                if matches!(cause.kind(), NotFound | StaleNetworkFileHandle)
                    && tries < MAX_TRIES =>
            {
                tries += 1;
            }
            outcome => return outcome,
        }
    }
}

/// Removes the temporary files that killed runs left behind. A directory is listed only once,
/// however many hosts save to it.
pub(super) fn remove_abandoned(directory: &Path) {
    static CLEANED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    if !lock(&CLEANED).insert(directory.to_owned()) {
        return;
    }
    for entry in directory.read_dir().into_iter().flatten().flatten() {
        if entry.file_name().to_str().is_some_and(is_temporary)
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && let Ok(file) = File::open(entry.path())
            && file.try_lock_shared().is_ok()
        {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}

fn is_temporary(name: &str) -> bool {
    let random = name.strip_prefix(PREFIX).and_then(|rest| rest.strip_suffix(SUFFIX));
    random.is_some_and(|letters| letters.len() == RANDOM_LETTERS)
}

/// Gives the new file the old one's owner and permissions, as far as this user may.
pub(super) fn copy_access(old: &Path, new: &File) -> io::Result<()> {
    let Ok(metadata) = old.metadata() else { return Ok(()) };
    // A user may give a file to any group that they are a member of.
    #[cfg(unix)]
    let _ = fchown(new, None, Some(metadata.gid()));
    #[cfg(target_os = "linux")]
    copy_access_list(old, new);
    new.set_permissions(metadata.permissions())?;
    // Only root may give it to another user. That comes last, since it ends the right to change it.
    #[cfg(unix)]
    let _ = fchown(new, Some(metadata.uid()), None);
    Ok(())
}

/// Copies what `setfacl` grants. Linux keeps that in an extended attribute of at most 64 KiB.
#[cfg(target_os = "linux")]
fn copy_access_list(old: &Path, new: &File) {
    use rustix::fs::{XattrFlags, fsetxattr, getxattr};
    const NAME: &str = "system.posix_acl_access";
    let mut list = vec![0; 1 << 16];
    if let Ok(length) = getxattr(old, NAME, &mut list[..]) {
        let _ = fsetxattr(new, NAME, &list[..length], XattrFlags::empty());
    }
}
