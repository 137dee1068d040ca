//! Driver libraries, loaded at run time and called with plain integer results.

use std::ffi::c_void;
use std::path::Path;

use libloading::Library;

use crate::error::{Error, ErrorKind, Result};

/// Returns the first of `names` that loads, with that name. The library is never unloaded: drivers
/// leave threads and exit handlers behind.
pub(super) fn load<'a>(names: &[&'a str]) -> Result<(&'static Library, &'a str)> {
    let mut broken = None;
    for name in names {
        match open(name) {
            Ok(library) => return Ok((Box::leak(Box::new(library)), name)),
            Err(error) => {
                let cause =
                    std::error::Error::source(&error).map_or(error.to_string(), |c| c.to_string());
                let is_missing = cause.starts_with(&format!("{name}: cannot open"));
                if cfg!(all(target_os = "linux", target_env = "gnu")) && !is_missing {
                    broken.get_or_insert(format!("{name} is there but does not load: {cause}"));
                }
            }
        }
    }
    match broken {
        Some(cause) => Err(Error::driver(cause)),
        None => Err(Error::unavailable(format!("{} not found", names.join(", ")))),
    }
}

/// Starts the first of `files` that loads and that `start` accepts. A library that is newer than
/// the driver loads, and then refuses to start. If none starts, the error is `Unavailable` and
/// gives the first refusal.
pub(super) fn start_first<T>(
    name: &str,
    files: &[String],
    mut start: impl FnMut(&'static Library) -> Result<T>,
) -> Result<T> {
    let mut refusal = None;
    for (index, file) in files.iter().enumerate() {
        // Once a copy is loaded by its path, the loader gives that copy for its bare name too. So
        // the copy that the loader would find is loaded first, if it may yet be needed.
        let bare_name = Path::new(file).file_name().and_then(|name| name.to_str());
        if let Some(later) =
            files[index + 1..].iter().find(|later| Some(later.as_str()) == bare_name)
        {
            let _ = load(&[later]);
        }
        let error = match load(&[file]) {
            Ok((library, _)) => match start(library) {
                Ok(started) => return Ok(started),
                Err(error) => format!("{file} does not start: {}", error.reason()),
            },
            Err(error) if error.kind() == ErrorKind::Unavailable => continue,
            Err(error) => error.reason(),
        };
        refusal.get_or_insert(error);
    }
    Err(Error::unavailable(refusal.unwrap_or(format!("{name} not found"))))
}

fn open(name: &str) -> Result<Library, libloading::Error> {
    // SAFETY: running a vendor library's initialisers is what loading a driver means.
    unsafe {
        // Windows looks for what a library needs beside it only when told to.
        #[cfg(windows)]
        if Path::new(name).is_absolute() {
            use libloading::os::windows::{self, LOAD_WITH_ALTERED_SEARCH_PATH};
            return windows::Library::load_with_flags(name, LOAD_WITH_ALTERED_SEARCH_PATH)
                .map(Library::from);
        }
        Library::new(name)
    }
}

/// Returns the address of a symbol.
pub(super) fn symbol(library: &Library, name: &str) -> Option<*const c_void> {
    // SAFETY: the symbol is only read as an address.
    unsafe { library.get::<*const c_void>(name) }.ok().map(|symbol| *symbol)
}

/// Returns the file that provides a symbol, with links resolved.
#[cfg(unix)]
pub(super) fn file_of(library: &Library, name: &str) -> Option<String> {
    let address = symbol(library, name)?;
    // SAFETY: `Dl_info` is plain data, for which all zeros are valid.
    let mut info: libc::Dl_info = unsafe { std::mem::zeroed() };
    // SAFETY: `info` is valid for the call to write, and the address is only looked up.
    let is_found = unsafe { libc::dladdr(address, &mut info) } != 0;
    if !is_found || info.dli_fname.is_null() {
        return None;
    }
    // SAFETY: after a success, the file name is a C string that lives as long as the library.
    let name = unsafe { std::ffi::CStr::from_ptr(info.dli_fname) };
    let path = std::fs::canonicalize(&*name.to_string_lossy()).ok()?;
    Some(path.display().to_string())
}

#[cfg(not(unix))]
pub(super) fn file_of(_: &Library, _: &str) -> Option<String> {
    None
}

/// Turns a call's name and non-zero result into an error.
pub(super) type Explain = Box<dyn Fn(&'static str, i32) -> Error + Send + Sync>;

/// Defines a table of driver calls, each a method that returns `Result<()>`. A call may list
/// several names, one per column, for APIs that differ in nothing else. A missing symbol fails only
/// that call, and results stay integers, since drivers return codes that no header knew.
macro_rules! driver_calls {
    ($visibility:vis struct $table:ident {
        $($($name:literal)|+ => fn $call:ident($($argument:ident: $type:ty),* $(,)?);)*
    }) => {
        $visibility struct $table {
            explain: $crate::backend::dynamic::Explain,
            $($call: (&'static str, Option<unsafe extern "C" fn($($type),*) -> i32>),)*
        }

        #[allow(clippy::too_many_arguments, reason = "the signatures are the vendors'")]
        impl $table {
            pub fn load(
                library: &'static libloading::Library,
                column: usize,
                explain: $crate::backend::dynamic::Explain,
            ) -> Self {
                Self {
                    explain,
                    $($call: {
                        let name = [$($name),+][column];
                        // SAFETY: the declared signature is that of the vendor's header.
                        (name, unsafe { library.get(name) }.ok().map(|symbol| *symbol))
                    },)*
                }
            }

            $(pub unsafe fn $call(&self, $($argument: $type),*) -> $crate::error::Result<()> {
                let (name, Some(function)) = self.$call else {
                    let name = self.$call.0;
                    return Err($crate::error::Error::unsupported(format!("this driver has no {name}")));
                };
                // SAFETY: the caller meets the call's documented conditions.
                match unsafe { function($($argument),*) } {
                    0 => Ok(()),
                    code => Err((self.explain)(name, code)),
                }
            })*
        }
    };
}
pub(super) use driver_calls;
