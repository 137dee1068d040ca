//! Loads HIP. The constants and layouts here are the same in HIP 5, 6 and 7, unless their name has
//! a version in it.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use libloading::Library;

use crate::backend::dynamic::{self, Explain, driver_calls};
use crate::backend::simt::{self, Attributes, Handle, SimtCalls, SimtCard, Vendor};
use crate::device::{Api, DriverFacts};
use crate::error::{Error, ErrorKind, Result};

pub(super) const API: Api = Api("rocm");

/// The names under which the runtime is looked for. ROCm's installer does not always put its
/// directory on the library path.
const LIBRARIES: &[&str] = if cfg!(windows) {
    &["amdhip64_7.dll", "amdhip64_6.dll", "amdhip64.dll"]
} else {
    &["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "/opt/rocm/lib/libamdhip64.so"]
};

const OUT_OF_MEMORY: i32 = 2;
const NO_DEVICE: i32 = 100;
const INVALID_DEVICE: i32 = 101;
const NOT_SUPPORTED: i32 = 801;

static ATTRIBUTES: Attributes = Attributes {
    units: 63,
    threads_per_unit: 57,
    threads_per_block: 56,
    warp_size: 87,
    shared_memory: &[74],
    clock_khz: 5,
    memory_clock_khz: 60,
    bus_bits: 59,
    l2_bytes: 19,
    integrated: 16,
    managed_memory: 24,
    memory_pools: 88,
};

/// A buffer for `hipDeviceProp_t`, which has 792 bytes in HIP 5, and 1,472 in HIP 6 and 7.
#[repr(C, align(8))]
pub(super) struct Properties(pub [u8; 4096]);

// These are the offsets of `gcnArchName` in `hipDeviceProp_t`.
pub(super) const TARGET_OFFSET_HIP_5: usize = 396;
pub(super) const TARGET_OFFSET_HIP_6: usize = 1160;

driver_calls! {
    pub(super) struct HipCalls {
        "hipGetDeviceProperties" => fn properties_hip_5(properties: *mut Properties, device: i32);
        "hipGetDevicePropertiesR0600" =>
            fn properties_hip_6(properties: *mut Properties, device: i32);
        "hipGetDevice" => fn current_device(device: *mut i32);
        "hipSetDevice" => fn set_device(device: i32);
        "hipDeviceEnablePeerAccess" => fn enable_peer(peer: i32, flags: u32);
        "hipMemcpyPeerAsync" => fn copy_peer(
            to: u64, to_device: i32, from: u64, from_device: i32, bytes: usize, stream: Handle,
        );
    }
}

pub(super) struct HipApi {
    pub library: &'static Library,
    /// The calls that CUDA has too.
    pub shared: SimtCalls,
    /// The calls that are specific to HIP.
    pub specific: HipCalls,
    pub path: String,
    /// The major and minor number of HIP's version.
    pub version: Option<(i32, i32)>,
}

impl HipApi {
    /// Returns the path of a file in the runtime's directory.
    pub fn beside(&self, name: &str) -> String {
        std::path::Path::new(&self.path).with_file_name(name).display().to_string()
    }

    pub fn cards(&'static self) -> Result<Vec<Result<SimtCard>>> {
        simt::cards(&self.shared, Vendor::Hip, &ATTRIBUTES)
    }

    pub fn version_text(&self) -> Option<String> {
        self.version.map(|(major, minor)| format!("HIP {major}.{minor}"))
    }
}

/// Loads and initialises the runtime, and writes its path and version to `facts`.
pub(super) fn start(facts: &mut DriverFacts) -> Result<&'static HipApi> {
    static API: OnceLock<Result<HipApi>> = OnceLock::new();
    let api = API.get_or_init(load).as_ref().map_err(Error::clone)?;
    facts.library = Some(api.path.clone());
    facts.version = api.version_text();
    // SAFETY: the call takes no pointer and may be repeated.
    match unsafe { api.shared.init(0) } {
        Ok(()) => Ok(api),
        Err(error) if means_no_device(&error) => {
            Err(Error::unavailable(format!("{} finds no device", api.path)))
        }
        Err(error) => Err(error),
    }
}

/// Returns whether `hipInit` failed because there is no card. HIP 5 answers "invalid device" where
/// later versions answer "no device".
fn means_no_device(error: &Error) -> bool {
    let code = error.driver_code();
    code == Some(NO_DEVICE.into()) || code == Some(INVALID_DEVICE.into())
}

pub(super) fn load() -> Result<HipApi> {
    let (library, name) =
        dynamic::load(LIBRARIES).map_err(|error| error.because("it comes with ROCm"))?;
    let shared = SimtCalls::load(library, Vendor::Hip as usize, explain(library));
    let mut version = 0;
    // SAFETY: `version` is valid for the call to write.
    let is_known = unsafe { shared.version(&mut version) }.is_ok() && version >= 10_000_000;
    Ok(HipApi {
        library,
        shared,
        specific: HipCalls::load(library, 0, explain(library)),
        path: dynamic::file_of(library, "hipInit").unwrap_or(name.to_owned()),
        version: is_known.then_some((version / 10_000_000, version / 100_000 % 100)),
    })
}

/// The signature of `hipGetErrorName`.
type GetErrorName = unsafe extern "C" fn(i32) -> *const c_char;

fn error_name(get_name: Option<GetErrorName>, code: i32) -> Option<String> {
    let get_name = get_name?;
    // SAFETY: the call takes any code.
    let name = unsafe { get_name(code) };
    if name.is_null() {
        return None;
    }
    // SAFETY: the call returns a static C string, and it is not null.
    Some(unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned())
}

fn explain(library: &'static Library) -> Explain {
    // SAFETY: the signature is that of AMD's header.
    let symbol = unsafe { library.get::<GetErrorName>("hipGetErrorName") };
    let get_name = symbol.ok().map(|symbol| *symbol);
    Box::new(move |call, code| {
        let text = error_name(get_name, code).unwrap_or_else(|| "unknown error".to_owned());
        let kind = match code {
            OUT_OF_MEMORY => ErrorKind::OutOfMemory,
            NOT_SUPPORTED => ErrorKind::Unsupported,
            NO_DEVICE => ErrorKind::Unavailable,
            _ => ErrorKind::Driver,
        };
        Error::call(kind, call, code.into(), &text)
    })
}
