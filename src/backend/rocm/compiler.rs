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

/// Far above any real code object or log; a larger size is a broken library's.
const MAX_OUTPUT_BYTES: usize = 1 << 28;

driver_calls! {
    struct Compiler {
        "hiprtcCreateProgram" => fn create(
            program: *mut Handle, source: *const c_char, name: *const c_char,
            header_count: i32, headers: *const *const c_char, header_names: *const *const c_char,
        );
        "hiprtcCompileProgram" => fn compile(program: Handle, option_count: i32, options: *const *const c_char);
        "hiprtcGetProgramLogSize" => fn log_size(program: Handle, bytes: *mut usize);
        "hiprtcGetProgramLog" => fn log(program: Handle, log: *mut u8);
        "hiprtcGetCodeSize" => fn code_size(program: Handle, bytes: *mut usize);
        "hiprtcGetCode" => fn code(program: Handle, code: *mut u8);
        "hiprtcDestroyProgram" => fn destroy(program: *mut Handle);
    }
}

/// Before HIP 7 the runtime holds the compiler too; from then on it is a library beside it.
/// On Windows the display driver has only the runtime, and the SDK is found through `HIP_PATH`.
pub(super) fn library(hip: &HipApi) -> Result<&'static Library> {
    if dynamic::symbol(hip.library, "hiprtcCreateProgram").is_some() {
        return Ok(hip.library);
    }
    let (major, minor) = hip.version.unwrap_or((7, 0));
    let (name, of_any_minor, folder) = if cfg!(windows) {
        (format!("hiprtc{major:02}{minor:02}.dll"), format!("hiprtc{major:02}"), "bin")
    } else {
        (format!("libhiprtc.so.{major}"), format!("libhiprtc.so.{major}"), "lib")
    };
    let sdks = ["HIP_PATH", "ROCM_PATH"]
        .into_iter()
        .filter_map(std::env::var_os)
        .filter(|sdk| !sdk.is_empty());
    let in_sdks = sdks.flat_map(|sdk| entries(Path::new(&sdk).join(folder))).filter(|file| {
        file.file_name().is_some_and(|own| own.to_string_lossy().starts_with(&of_any_minor))
    });
    let in_sdks = in_sdks.map(|file| file.display().to_string());
    let files: Vec<String> = [hip.beside(&name), name].into_iter().chain(in_sdks).collect();
    let (library, _) =
        dynamic::load(&Vec::from_iter(files.iter().map(String::as_str))).map_err(|error| {
            error.because("kernel tests need ROCm's hiprtc; set HIP_PATH to its SDK")
        })?;
    Ok(library)
}

pub(super) fn compile(hip: &HipApi, source: &str, target: &str) -> Result<Vec<u8>> {
    let explain =
        |call, code: i32| Error::call(ErrorKind::Driver, call, code.into(), "hiprtc error");
    let compiler = Compiler::load(library(hip)?, 0, Box::new(explain));
    let c_string =
        |text: &str| CString::new(text).map_err(|_| Error::driver("the target holds a NUL"));
    let (source, target) = (c_string(source)?, c_string(&format!("--gpu-architecture={target}"))?);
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

fn output(
    size: impl Fn(&mut usize) -> Result<()>,
    fetch: impl Fn(*mut u8) -> Result<()>,
) -> Result<Vec<u8>> {
    let mut len = 0;
    size(&mut len)?;
    if !(1..=MAX_OUTPUT_BYTES).contains(&len) {
        return Err(Error::driver(format!("hiprtc claims {len} bytes of output")));
    }
    // One more, for versions that leave a log's NUL out of its size.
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

    /// The high half of such an instruction's first word, without its opcode.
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
                assert!(
                    code.windows(name.len()).any(|w| w == name.as_bytes()),
                    "{target} lacks {name}"
                );
            }
        }
        // These are in the order of the numbers. AMD's matrix instruction calculator has the same
        // opcodes, but for CDNA's i8, where LLVM's disassembler and tinygrad's tables have these.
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
