//! Loads the CUDA driver, and explains why it does not start.
//!
//! cudarc supplies the constants. Its wrappers are not called: they panic
//! on a missing symbol, and an error code that their enum lacks is undefined behaviour.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use cudarc::driver::sys::{CUdevice_attribute as Attribute, CUresult};
use libloading::Library;

use crate::backend::dynamic::{self, Explain, driver_calls};
use crate::backend::simt::{self, Attributes, Handle, SimtCalls, SimtCard, Vendor};
use crate::device::{Api, DriverFacts};
use crate::error::{Error, ErrorKind, Result};
use crate::host::sysroot;

pub(super) const API: Api = Api("cuda");

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
const MIN_VERSION: i32 = 11_040;

const OUT_OF_MEMORY: i32 = CUresult::CUDA_ERROR_OUT_OF_MEMORY as i32;
const NOT_SUPPORTED: i32 = CUresult::CUDA_ERROR_NOT_SUPPORTED as i32;
const PTX_TOO_NEW: i32 = CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION as i32;
const NO_DEVICE: i32 = CUresult::CUDA_ERROR_NO_DEVICE as i32;
const STUB_LIBRARY: i32 = CUresult::CUDA_ERROR_STUB_LIBRARY as i32;
const DEVICE_BUSY: i32 = CUresult::CUDA_ERROR_DEVICE_UNAVAILABLE as i32;
const NOT_READY: i32 = CUresult::CUDA_ERROR_SYSTEM_NOT_READY as i32;
const MISMATCH: i32 = CUresult::CUDA_ERROR_SYSTEM_DRIVER_MISMATCH as i32;
const COMPAT_MISMATCH: i32 = CUresult::CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE as i32;

static ATTRIBUTES: Attributes = Attributes {
    units: Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT as i32,
    threads_per_unit: Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR as i32,
    threads_per_block: Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK as i32,
    warp_size: Attribute::CU_DEVICE_ATTRIBUTE_WARP_SIZE as i32,
    shared_memory: &[
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN as i32,
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK as i32,
    ],
    clock_khz: Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE as i32,
    memory_clock_khz: Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE as i32,
    bus_bits: Attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH as i32,
    l2_bytes: Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE as i32,
    integrated: Attribute::CU_DEVICE_ATTRIBUTE_INTEGRATED as i32,
    managed_memory: Attribute::CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY as i32,
    memory_pools: Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED as i32,
};

driver_calls! {
    pub(super) struct CudaCalls {
        "cuGetErrorString" => fn error_string(code: i32, text: *mut *const c_char);
        "cuDeviceGetUuid" => fn card_uuid(uuid: *mut [u8; 16], device: i32);
        "cuDeviceGetLuid" => fn luid(luid: *mut [u8; 8], node_mask: *mut u32, device: i32);
        "cuDevicePrimaryCtxRetain" => fn retain(context: *mut Handle, device: i32);
        "cuDevicePrimaryCtxRelease_v2" => fn release(device: i32);
        "cuCtxPushCurrent_v2" => fn push(context: Handle);
        "cuCtxPopCurrent_v2" => fn pop(context: *mut Handle);
        "cuCtxEnablePeerAccess" => fn enable_peer(peer: Handle, flags: u32);
        "cuFuncSetAttribute" =>
            fn set_function_attribute(function: Handle, attribute: i32, value: i32);
        "cuMemcpyPeerAsync" => fn copy_peer(
            to: u64, to_context: Handle, from: u64, from_context: Handle, bytes: usize, stream: Handle,
        );
    }
}

pub(super) struct CudaApi {
    /// The calls that HIP has too.
    pub shared: SimtCalls,
    /// The calls that are specific to CUDA.
    pub specific: CudaCalls,
    path: Option<String>,
    /// The newest CUDA version that the driver runs, as `1000 * major + 10 * minor`.
    version: Option<i32>,
}

impl CudaApi {
    pub fn cards(&'static self) -> Result<Vec<Result<SimtCard>>> {
        simt::cards(&self.shared, Vendor::Cuda, &ATTRIBUTES)
    }

    /// Returns the major and minor number of the newest CUDA version that the driver runs.
    pub fn release(&self) -> Option<(u32, u32)> {
        let version = self.version? as u32;
        Some((version / 1000, version % 1000 / 10))
    }

    pub fn version(&self) -> Option<String> {
        self.release().map(|(major, minor)| format!("CUDA {major}.{minor}"))
    }
}

/// Loads and initialises the driver, and writes its path and version to `facts`.
pub(super) fn start(facts: &mut DriverFacts) -> Result<&'static CudaApi> {
    static API: OnceLock<Result<CudaApi>> = OnceLock::new();
    let api = API.get_or_init(load).as_ref().map_err(Error::clone)?;
    facts.library = Some(api.path.clone().unwrap_or(LIBRARY.to_owned()));
    facts.version = api.version();
    // SAFETY: the call takes no pointer and may be repeated.
    unsafe { api.shared.init(0) }.map_err(|error| diagnose(error, api))?;
    if api.version < Some(MIN_VERSION)
        && let Some(old) = api.version()
    {
        return Err(Error::driver(format!(
            "the driver runs only {old}; update it to 470 or later"
        )));
    }
    Ok(api)
}

fn load() -> Result<CudaApi> {
    // Only the name that applications load is tried. `libcuda.so` is often the toolkit's stub.
    let (library, _) = dynamic::load(&[LIBRARY])
        .map_err(|error| error.because("it comes with NVIDIA's driver"))?;
    let shared = SimtCalls::load(library, Vendor::Cuda as usize, explain(library));
    let mut version = 0;
    // SAFETY: `version` is valid for the call to write, and it works before `cuInit`.
    let is_known = unsafe { shared.version(&mut version) }.is_ok() && version > 0;
    Ok(CudaApi {
        shared,
        specific: CudaCalls::load(library, 0, explain(library)),
        path: dynamic::file_of(library, "cuInit"),
        version: is_known.then_some(version),
    })
}

fn explain(library: &'static Library) -> Explain {
    let strings = CudaCalls::load(library, 0, Box::new(|_, _| Error::driver("unknown error")));
    Box::new(move |call, code| {
        let text = error_text(&strings, code);
        let kind = match code {
            OUT_OF_MEMORY => ErrorKind::OutOfMemory,
            NOT_SUPPORTED => ErrorKind::Unsupported,
            NO_DEVICE | DEVICE_BUSY | PTX_TOO_NEW => ErrorKind::Unavailable,
            _ => ErrorKind::Driver,
        };
        Error::call(kind, call, code.into(), &text)
    })
}

/// Returns the driver's description of an error code.
fn error_text(calls: &CudaCalls, code: i32) -> String {
    let mut text = std::ptr::null();
    // SAFETY: `text` is valid for the call to write.
    let answer = unsafe { calls.error_string(code, &mut text) };
    if answer.is_err() || text.is_null() {
        return "unknown error".to_owned();
    }
    // SAFETY: the call succeeded, so `text` points at a static C string.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

/// Returns the version of the loaded kernel module, or "unknown" if the module does not name one.
/// Returns `None` if no module is loaded.
pub(super) fn kernel_module() -> Option<String> {
    let text = sysroot::read(sysroot::path("proc/driver/nvidia/version"))?;
    let first_line = text.lines().next().unwrap_or_default();
    let version = first_line.split_whitespace().find(|word| is_version(word));
    Some(version.unwrap_or("unknown").to_owned())
}

fn is_version(word: &str) -> bool {
    word.contains('.') && word.chars().all(|c| c == '.' || c.is_ascii_digit())
}

/// Adds the likely cause and its remedy to an error from `cuInit`.
fn diagnose(error: Error, api: &CudaApi) -> Error {
    let path = api.path.as_deref().unwrap_or(LIBRARY);
    let module = kernel_module();
    match (error.driver_code().map(|code| code as i32), &module) {
        (Some(STUB_LIBRARY), None) => Error::unavailable(format!(
            "{path} is only the toolkit's stub, and no driver is loaded"
        )),
        (Some(STUB_LIBRARY), Some(_)) => Error::driver(format!(
            "the toolkit's stub {path} hides the real driver; take its directory out of the library path"
        )),
        (Some(MISMATCH | COMPAT_MISMATCH), _) => {
            let library = match path.rsplit_once(".so.") {
                Some((_, version)) if version.contains('.') => Some(version.to_owned()),
                _ => api.version(),
            };
            error.because(format!(
                "the kernel module is {} but the library {path} is {}; reboot, or install matching versions",
                module.as_deref().unwrap_or("unknown"),
                library.as_deref().unwrap_or("unknown"),
            ))
        }
        (Some(NOT_READY), _) => error.because("on an NVSwitch machine, start nvidia-fabricmanager"),
        (Some(NO_DEVICE), _) if std::env::var_os("CUDA_VISIBLE_DEVICES").is_some() => {
            error.because("CUDA_VISIBLE_DEVICES is set")
        }
        _ => error,
    }
}
