//! Vendors' libraries that pip or conda put into a Python environment, off the library path.

use std::env::{split_paths, var_os};
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use crate::host::sysroot::entries;

/// Returns where to look for a library of these names, which pip puts in packages such as
/// `nvidia/cublas`. The active environment's copies come first, since they are what its frameworks
/// use. Then come the bare names, for the loader, and last the copies of the user's and the
/// system's Python.
pub(super) fn with_installed(names: &[String], packages: &[&str]) -> Vec<String> {
    let conda = var_os("CONDA_PREFIX").map(PathBuf::from);
    let mut sites = paths_in("PYTHONPATH");
    sites.extend(sites_under([var_os("VIRTUAL_ENV").map(PathBuf::from), conda.clone()]));
    let mut active = directories_of(packages, &sites);
    // Conda's own packages put their libraries here.
    active.extend(conda.iter().flat_map(|conda| [conda.join("lib"), conda.join("Library/bin")]));

    let python = paths_in("PATH").into_iter().find(|directory| has_python(directory));
    let other_sites = sites_under([
        std::env::home_dir().map(|home| home.join(".local")),
        python.as_deref().and_then(Path::parent).map(Path::to_owned),
        python,
    ]);

    let mut files = IndexSet::new();
    files.extend(copies(names, &active));
    files.extend(names.iter().cloned());
    files.extend(copies(names, &directories_of(packages, &other_sites)));
    files.into_iter().collect()
}

fn paths_in(variable: &str) -> Vec<PathBuf> {
    split_paths(&var_os(variable).unwrap_or_default()).collect()
}

/// Returns the package directories that these prefixes may have, without running Python.
fn sites_under(prefixes: impl IntoIterator<Item = Option<PathBuf>>) -> Vec<PathBuf> {
    let mut sites = Vec::new();
    for prefix in prefixes.into_iter().flatten() {
        sites.push(prefix.join("Lib/site-packages"));
        let versions =
            ["lib", "lib64", "local/lib"].into_iter().flat_map(|lib| entries(prefix.join(lib)));
        for version in versions.filter(|path| path.file_name().is_some_and(is_python)) {
            sites.extend(["site-packages", "dist-packages"].map(|name| version.join(name)));
        }
    }
    sites
}

fn directories_of(packages: &[&str], sites: &[PathBuf]) -> Vec<PathBuf> {
    let mut directories = Vec::new();
    for site in sites {
        for package in packages.iter().map(|package| site.join(package)) {
            directories.extend(["lib", "bin", "bin/x86_64"].map(|inner| package.join(inner)));
        }
    }
    directories
}

fn copies(names: &[String], directories: &[PathBuf]) -> Vec<String> {
    let mut files = Vec::new();
    for name in names {
        for path in directories.iter().map(|directory| directory.join(name)) {
            // A relative path would load code from wherever devtool is run.
            if path.is_absolute() && path.is_file() {
                files.extend(path.to_str().map(str::to_owned));
            }
        }
    }
    files
}

fn has_python(directory: &Path) -> bool {
    ["python3", "python.exe"].iter().any(|name| directory.join(name).is_file())
}

fn is_python(name: &std::ffi::OsStr) -> bool {
    name.to_string_lossy().starts_with("python3")
}
