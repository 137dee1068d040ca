//! Builds the simulated drivers of `tests/sim`, once for each version of their sources.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The directories that the simulated drivers are built from.
const SOURCES: [&str; 3] = ["tests/sim", "tests/sim/ptx", "src/backend/simt/kernels"];

static DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| {
    let directories = SOURCES.map(|name| Path::new(ROOT).join(name));
    let entries = directories.iter().flat_map(|directory| directory.read_dir().unwrap());
    let mut sources: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    sources.retain(|source| source.is_file());
    sources.sort();
    let mut hasher = DefaultHasher::new();
    for source in &sources {
        std::fs::read(source).unwrap().hash(&mut hasher);
    }
    let directory =
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("sim-{:x}", hasher.finish()));
    std::fs::create_dir_all(directory.join("ptx")).unwrap();
    directory
});

/// Only the objects that run kernels are worth the time that optimising takes.
fn object(name: &str) -> PathBuf {
    let runs_kernels = name == "kernels.o" || name.starts_with("ptx/");
    let level = if runs_kernels { "-O2" } else { "-O0" };
    build(name, &["-c", level, &name.replace(".o", ".cpp")])
}

/// Compiles `name` unless it is there. Arguments that end in `.o` are built first.
fn build(name: &str, arguments: &[&str]) -> PathBuf {
    let arguments: Vec<PathBuf> =
        arguments.iter().map(|a| if a.ends_with(".o") { object(a) } else { a.into() }).collect();
    let path = DIRECTORY.join(name);
    let partial = DIRECTORY.join(format!("{name}.partial"));
    // A file lock, since other test processes may be building too.
    let lock = std::fs::File::create(DIRECTORY.join(format!("{name}.lock"))).unwrap();
    lock.lock().unwrap();
    if !path.exists() {
        let mut compiler = Command::new(std::env::var_os("CXX").unwrap_or("c++".into()));
        compiler.current_dir(Path::new(ROOT).join("tests/sim")).args([
            "-std=c++17",
            "-fPIC",
            "-fno-strict-aliasing",
        ]);
        let output =
            compiler.args(arguments).arg("-o").arg(&partial).output().expect("a C++ compiler");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        std::fs::rename(partial, &path).unwrap();
    }
    path
}

/// A library that stays loaded once it is, as real drivers do.
fn library(name: &str, arguments: &[&str]) -> PathBuf {
    build(name, &[&["-shared", "-Wl,-z,nodelete", "-Wl,-Bsymbolic"], arguments, &["-ldl"]].concat())
}

pub fn cuda() -> PathBuf {
    library("libcuda.so.470.57.02", &["cuda.cpp", "kernels.o"])
}

/// The same driver, which executes the PTX that it is given. `.ci/run` names the headers.
pub fn interpreting_cuda() -> Option<PathBuf> {
    let Some(headers) = std::env::var_os("DEVTOOL_CUTE_HEADERS") else {
        super::skip("DEVTOOL_CUTE_HEADERS to name the include directories of CUTLASS and CUDA");
        return None;
    };
    let includes: Vec<String> = std::env::split_paths(&headers)
        .map(|directory| format!("-isystem{}", directory.display()))
        .collect();
    let mut arguments = vec!["-c", "-O1", "ptx/layouts.cpp"];
    arguments.extend(includes.iter().map(String::as_str));
    build("ptx/layouts.o", &arguments);
    Some(library(
        "interpreting-cuda.so",
        &[
            "cuda.cpp",
            "-DINTERPRET_PTX",
            "kernels.o",
            "ptx/parser.o",
            "ptx/interpreter.o",
            "ptx/thread_instructions.o",
            "ptx/group_instructions.o",
            "ptx/tensor_memory.o",
            "ptx/layouts.o",
        ],
    ))
}

/// An NCCL or cuBLASLt that loads under this name, and then will not start.
pub fn refusing(name: &str) -> PathBuf {
    library(&format!("refusing-{name}"), &["refusing.cpp", &format!("-Wl,-soname,{name}")])
}

pub fn nvml(is_old: bool) -> PathBuf {
    if is_old {
        library("old-nvml.so", &["nvml.cpp", "-DOLD_DRIVER"])
    } else {
        library("nvml.so", &["nvml.cpp"])
    }
}

pub fn hip(release: u32) -> PathBuf {
    let compiler = if release < 7 { "-DCOMPILER" } else { "-UCOMPILER" };
    library(
        &format!("hip{release}.so"),
        &["hip_release.cpp", &format!("-DRELEASE={release}"), compiler, "hip.o", "kernels.o"],
    )
}

pub fn hiprtc() -> PathBuf {
    library("hiprtc.so", &["hip_release.cpp", "-DCOMPILER"])
}

pub fn level_zero() -> Option<PathBuf> {
    super::needs("Intel's ze_api.h (libze-dev)", ["/usr/include/level_zero/ze_api.h"])?;
    Some(library("level_zero.so", &["level_zero.cpp"]))
}

pub fn icd() -> PathBuf {
    library("icd.so", &["icd.cpp"])
}

pub fn opencl() -> PathBuf {
    library("opencl.so", &["opencl.cpp"])
}

pub fn opencl_watcher() -> PathBuf {
    library("opencl_watcher.so", &["opencl_watcher.cpp", "-l:libOpenCL.so.1"])
}

pub fn dead_mount() -> PathBuf {
    library("dead_mount.so", &["dead_mount.cpp"])
}

pub fn bad_disk() -> PathBuf {
    library("bad_disk.so", &["bad_disk.cpp"])
}
