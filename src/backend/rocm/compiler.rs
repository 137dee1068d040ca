//! Compiles the kernels with hiprtc. AMD has no portable form such as PTX to embed.

use std::ffi::{CString, c_char};
use std::path::Path;
use std::ptr::null;

use libloading::Library;

use super::api::HipApi;
use crate::backend::dynamic::{self, driver_calls};
use crate::backend::facts::c_text;
use crate::backend::simt::Handle;
use crate::error::{Error, ErrorKind, Result};
use crate::host::sysroot::entries;

/// A size far above that of any real code object or log. Only a broken library claims more.
const MAX_OUTPUT_BYTES: usize = 1 << 28;

driver_calls! {
    struct Compiler {
        "hiprtcCreateProgram" => fn create(
            program: *mut Handle, source: *const c_char, name: *const c_char,
            header_count: i32, headers: *const *const c_char, header_names: *const *const c_char,
        );
        "hiprtcCompileProgram" =>
            fn compile(program: Handle, option_count: i32, options: *const *const c_char);
        "hiprtcGetProgramLogSize" => fn log_size(program: Handle, bytes: *mut usize);
        "hiprtcGetProgramLog" => fn log(program: Handle, log: *mut u8);
        "hiprtcGetCodeSize" => fn code_size(program: Handle, bytes: *mut usize);
        "hiprtcGetCode" => fn code(program: Handle, code: *mut u8);
        "hiprtcDestroyProgram" => fn destroy(program: *mut Handle);
    }
}

/// Returns the library that holds the compiler. Before HIP 7 that is the runtime itself, and from
/// then on it is a library beside the runtime. On Windows the display driver has only the runtime,
/// and the SDK is found through `HIP_PATH`.
pub(super) fn library(hip: &HipApi) -> Result<&'static Library> {
    if dynamic::symbol(hip.library, "hiprtcCreateProgram").is_some() {
        return Ok(hip.library);
    }
    let (major, minor) = hip.version.unwrap_or((7, 0));
    let name = if cfg!(windows) {
        format!("hiprtc{major:02}{minor:02}.dll")
    } else {
        format!("libhiprtc.so.{major}")
    };
    let mut files = vec![hip.beside(&name), name];
    files.extend(files_in_sdks(major));
    let files: Vec<&str> = files.iter().map(String::as_str).collect();
    let (library, _) = dynamic::load(&files).map_err(|error| {
        error.because("kernel tests need ROCm's hiprtc; set HIP_PATH to its SDK")
    })?;
    Ok(library)
}

/// Lists the copies of hiprtc with this major version in the SDKs that the environment names.
fn files_in_sdks(major: i32) -> Vec<String> {
    let prefix =
        if cfg!(windows) { format!("hiprtc{major:02}") } else { format!("libhiprtc.so.{major}") };
    let folder = if cfg!(windows) { "bin" } else { "lib" };
    let mut files = Vec::new();
    for variable in ["HIP_PATH", "ROCM_PATH"] {
        let sdk = std::env::var_os(variable).unwrap_or_default();
        if sdk.is_empty() {
            continue;
        }
        for file in entries(Path::new(&sdk).join(folder)) {
            if file.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&prefix)) {
                files.push(file.display().to_string());
            }
        }
    }
    files
}

fn explain(call: &'static str, code: i32) -> Error {
    Error::call(ErrorKind::Driver, call, code.into(), "hiprtc error")
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::driver("the target holds a NUL"))
}

/// Compiles `source` into a code object for a target such as `gfx942`.
pub(super) fn compile(hip: &HipApi, source: &str, target: &str) -> Result<Vec<u8>> {
    let compiler = Compiler::load(library(hip)?, 0, Box::new(explain));
    let source = c_string(source)?;
    let target = c_string(&format!("--gpu-architecture={target}"))?;
    let options = [target.as_ptr(), c"-O3".as_ptr(), c"-std=c++17".as_ptr()];
    let mut program = Handle::default();
    // SAFETY: the strings outlive the program, and each buffer has the size that hiprtc named.
    unsafe {
        compiler.create(
            &mut program,
            source.as_ptr(),
            c"kernels.cu".as_ptr(),
            0,
            null(),
            null(),
        )?;
        let code = match compiler.compile(program, options.len() as i32, options.as_ptr()) {
            Ok(()) => {
                output(|size| compiler.code_size(program, size), |to| compiler.code(program, to))
            }
            Err(error) => {
                let log =
                    output(|size| compiler.log_size(program, size), |to| compiler.log(program, to));
                let log = log.ok().and_then(|log| c_text(&log)).unwrap_or_default();
                let first_error = log.lines().find(|line| line.contains("error"));
                Err(error.because(first_error.unwrap_or("the compiler rejects devtool's kernels")))
            }
        };
        let _ = compiler.destroy(&mut program);
        code
    }
}

/// Reads the code or the log of a program. `size` asks for its length, and `fetch` copies it.
fn output(
    size: impl Fn(&mut usize) -> Result<()>,
    fetch: impl Fn(*mut u8) -> Result<()>,
) -> Result<Vec<u8>> {
    let mut len = 0;
    size(&mut len)?;
    if !(1..=MAX_OUTPUT_BYTES).contains(&len) {
        return Err(Error::driver(format!("hiprtc claims {len} bytes of output")));
    }
    // The buffer has one more byte, since some versions leave a log's NUL out of its size.
    let mut bytes = vec![0; len + 1];
    fetch(bytes.as_mut_ptr())?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::rocm::api;
    use crate::backend::rocm::peaks::matrix_numbers;
    use crate::backend::simt::{AMD_TENSOR_SOURCE, KERNEL_SOURCE};

    // These are the high halves of the first word of a matrix instruction, without the opcode.
    const MFMA: u32 = 0xD380;
    const WMMA: u32 = 0xCC00;

    fn count(code: &[u8], wanted: &[u8]) -> usize {
        code.windows(wanted.len()).filter(|bytes| *bytes == wanted).count()
    }

    #[test]
    #[ignore = "needs ROCm's real hiprtc on the library path"]
    fn the_real_hiprtc_compiles_every_kernel() {
        let hip = api::load().unwrap();
        for target in ["gfx90a:sramecc+:xnack-", "gfx942", "gfx1100"] {
            let code = compile(&hip, KERNEL_SOURCE, target).unwrap();
            assert!(code.starts_with(b"\x7fELF"), "{target}");
            let architecture = target.split(':').next().unwrap();
            for name in [
                architecture,
                "triad_x4_streaming.kd",
                "arithmetic_f16.kd",
                "reread_shared.kd",
                "check.kd",
            ] {
                assert!(count(&code, name.as_bytes()) > 0, "{target} lacks {name}");
            }
        }
        // The opcodes are in the order of `matrix_numbers`. AMD's matrix instruction calculator has
        // the same ones, except for CDNA's i8. LLVM's disassembler and tinygrad's tables have
        // those.
        for (target, format, opcodes) in [
            ("gfx908", MFMA, &[77, 109, 85][..]),
            ("gfx90a", MFMA, &[77, 103, 85, 110]),
            ("gfx942", MFMA, &[77, 97, 62, 115, 87, 110]),
            ("gfx1100", WMMA, &[64, 65, 68]),
            ("gfx1201", WMMA, &[64, 65, 70, 68]),
        ] {
            let code = compile(&hip, AMD_TENSOR_SOURCE, target).unwrap();
            let numbers = matrix_numbers(target);
            assert_eq!(count(&code, b".vgpr_spill_count\0"), opcodes.len(), "{target} spills");
            assert_eq!(numbers.len(), opcodes.len());
            for (number, opcode) in numbers.iter().zip(opcodes) {
                let name = format!("warp_{}.kd", number.name());
                assert!(count(&code, name.as_bytes()) > 0, "{target} lacks {name}");
                let words = code.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word));
                let found = words.filter(|word| word >> 16 == format | opcode).count();
                assert!(found >= 16, "{target}: {name} has {found} matrix instructions");
            }
        }
    }
}
