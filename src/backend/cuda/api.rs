//! Loading the CUDA driver, and explaining why it will not start.
//!
//! cudarc supplies the constants. Its wrappers are not called: they panic
//! on a missing symbol, and an error code that their enum lacks is undefined behaviour.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use cudarc::driver::sys::{CUdevice_attribute as Attribute, CUresult};
use libloading::Library;

use crate::backend::dynamic::{self, Explain, driver_calls};
use crate::backend::simt::{self, Attributes, Calls, Card, Handle, Vendor};
use crate::device::{Api, DriverFacts};
use crate::error::{Error, ErrorKind, Result};
use crate::host::sysroot;

pub(super) const API: Api = Api("cuda");

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
const OLDEST_VERSION: i32 = 11_040;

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
        "cuFuncSetAttribute" => fn set_function_attribute(function: Handle, attribute: i32, value: i32);
        "cuMemcpyPeerAsync" => fn copy_peer(
            to: u64, to_context: Handle, from: u64, from_context: Handle, bytes: usize, stream: Handle,
        );
    }
}

pub(super) struct CudaApi {
    pub shared: Calls,
    pub own: CudaCalls,
    path: Option<String>,
    /// The newest CUDA that the driver runs, as `1000 * major + 10 * minor`.
    version: Option<i32>,
}

impl CudaApi {
    pub fn cards(&'static self) -> Result<Vec<Result<Card>>> {
        simt::cards(&self.shared, Vendor::Cuda, &ATTRIBUTES)
    }

    /// The newest CUDA that the driver runs: major and minor.
    pub fn release(&self) -> Option<(u32, u32)> {
        self.version.map(|version| (version as u32 / 1000, version as u32 % 1000 / 10))
    }

    pub fn version(&self) -> Option<String> {
        self.release().map(|(major, minor)| format!("CUDA {major}.{minor}"))
    }
}

/// The initialised driver.
pub(super) fn start(facts: &mut DriverFacts) -> Result<&'static CudaApi> {
    static API: OnceLock<Result<CudaApi>> = OnceLock::new();
    let api = API.get_or_init(load).as_ref().map_err(Error::clone)?;
    facts.library = Some(api.path.clone().unwrap_or(LIBRARY.to_owned()));
    facts.version = api.version();
    // SAFETY: the call takes no pointer and may be repeated.
    unsafe { api.shared.init(0) }.map_err(|error| diagnose(error, api))?;
    match api.version().filter(|_| api.version < Some(OLDEST_VERSION)) {
        Some(old) => {
            Err(Error::driver(format!("the driver runs only {old}; update it to 470 or later")))
        }
        None => Ok(api),
    }
}

fn load() -> Result<CudaApi> {
    // The name that applications load. `libcuda.so` is often the toolkit's stub.
    let (library, _) =
        dynamic::load(&[LIBRARY]).map_err(|e| e.because("it comes with NVIDIA's driver"))?;
    let shared = Calls::load(library, Vendor::Cuda as usize, explain(library));
    let mut version = 0;
    // SAFETY: `version` is valid for the call to write, and it works before `cuInit`.
    let known = unsafe { shared.version(&mut version) }.is_ok() && version > 0;
    Ok(CudaApi {
        shared,
        own: CudaCalls::load(library, 0, explain(library)),
        path: dynamic::file_of(library, "cuInit"),
        version: known.then_some(version),
    })
}

fn explain(library: &'static Library) -> Explain {
    let strings = CudaCalls::load(library, 0, Box::new(|_, _| Error::driver("unknown error")));
    Box::new(move |call, code| {
        let mut text = std::ptr::null();
        // SAFETY: on success the driver points `text` at a static C string.
        let text = match unsafe { strings.error_string(code, &mut text) } {
            Ok(()) if !text.is_null() => unsafe { CStr::from_ptr(text) }.to_string_lossy(),
            _ => "unknown error".into(),
        };
        let kind = match code {
            OUT_OF_MEMORY => ErrorKind::OutOfMemory,
            NOT_SUPPORTED => ErrorKind::Unsupported,
            NO_DEVICE | DEVICE_BUSY | PTX_TOO_NEW => ErrorKind::Unavailable,
            _ => ErrorKind::Driver,
        };
        Error::call(kind, call, code.into(), &text)
    })
}

/// The version of the loaded kernel module, or "unknown"; `None` if none is loaded.
pub(super) fn kernel_module() -> Option<String> {
    let text = sysroot::read(sysroot::path("proc/driver/nvidia/version"))?;
    let is_version =
        |word: &&str| word.contains('.') && word.chars().all(|c| c == '.' || c.is_ascii_digit());
    let version = text.lines().next().and_then(|line| line.split_whitespace().find(is_version));
    Some(version.unwrap_or("unknown").to_owned())
}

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
            let from_name =
                path.rsplit_once(".so.").map(|(_, end)| end).filter(|end| end.contains('.'));
            let library = from_name.map(str::to_owned).or(api.version());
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
