//! Loads Level Zero, and declares the calls that devtool makes.

use std::sync::OnceLock;

use super::structs::*;
use crate::backend::dynamic::{self, driver_calls};
use crate::device::{Api, DriverFacts};
use crate::error::{Error, ErrorKind, Result};

pub(super) const API: Api = Api("oneapi");

const LOADER: &str = if cfg!(windows) { "ze_loader.dll" } else { "libze_loader.so.1" };
const GPU_ONLY: u32 = 1;

/// An address, or an opaque driver, device, context, queue, list or event.
pub(super) type ZeHandle = usize;

driver_calls! {
    pub(super) struct LevelZeroCalls {
        "zeInit" => fn init(flags: u32);
        "zeDriverGet" => fn drivers(count: *mut u32, drivers: *mut ZeHandle);
        "zeDriverGetProperties" =>
            fn driver_properties(driver: ZeHandle, to: *mut DriverProperties);
        "zeDeviceGet" => fn devices(driver: ZeHandle, count: *mut u32, devices: *mut ZeHandle);
        "zeDeviceGetProperties" => fn properties(device: ZeHandle, to: *mut DeviceProperties);
        "zeDeviceGetComputeProperties" =>
            fn compute_properties(device: ZeHandle, to: *mut ComputeProperties);
        "zeDeviceGetModuleProperties" =>
            fn module_properties(device: ZeHandle, to: *mut ModuleProperties);
        "zeDeviceGetMemoryAccessProperties" =>
            fn access_properties(device: ZeHandle, to: *mut AccessProperties);
        "zeDevicePciGetPropertiesExt" =>
            fn pci_properties(device: ZeHandle, to: *mut PciProperties);
        "zeDeviceGetMemoryProperties" =>
            fn memories(device: ZeHandle, count: *mut u32, to: *mut MemoryProperties);
        "zeDeviceGetCacheProperties" =>
            fn caches(device: ZeHandle, count: *mut u32, to: *mut CacheProperties);
        "zeDeviceGetCommandQueueGroupProperties" =>
            fn queue_groups(device: ZeHandle, count: *mut u32, to: *mut QueueGroupProperties);

        "zeContextCreate" =>
            fn create_context(driver: ZeHandle, description: *const ContextDescription, to: *mut ZeHandle);
        "zeContextDestroy" => fn destroy_context(context: ZeHandle);
        "zeCommandQueueCreate" => fn create_queue(
            context: ZeHandle, device: ZeHandle, description: *const QueueDescription, to: *mut ZeHandle,
        );
        "zeCommandQueueDestroy" => fn destroy_queue(queue: ZeHandle);
        "zeCommandQueueExecuteCommandLists" =>
            fn execute(queue: ZeHandle, count: u32, lists: *const ZeHandle, fence: ZeHandle);
        "zeCommandQueueSynchronize" => fn wait_for_queue(queue: ZeHandle, nanoseconds: u64);
        "zeCommandListCreate" => fn create_list(
            context: ZeHandle, device: ZeHandle, description: *const ListDescription, to: *mut ZeHandle,
        );
        "zeCommandListDestroy" => fn destroy_list(list: ZeHandle);
        "zeCommandListClose" => fn close_list(list: ZeHandle);
        "zeCommandListReset" => fn reset_list(list: ZeHandle);
        // The last three arguments of each command are events, which are not used.
        "zeCommandListAppendMemoryCopy" => fn append_copy(
            list: ZeHandle, to: ZeHandle, from: ZeHandle, bytes: usize, signal: ZeHandle, count: u32, waits: ZeHandle,
        );
        "zeCommandListAppendMemoryFill" => fn append_fill(
            list: ZeHandle, to: ZeHandle, pattern: *const u8, pattern_bytes: usize, bytes: usize,
            signal: ZeHandle, count: u32, waits: ZeHandle,
        );
        "zeCommandListAppendBarrier" =>
            fn append_barrier(list: ZeHandle, signal: ZeHandle, count: u32, waits: ZeHandle);
        "zeCommandListAppendWriteGlobalTimestamp" =>
            fn append_timestamp(list: ZeHandle, to: ZeHandle, signal: ZeHandle, count: u32, waits: ZeHandle);

        "zeMemAllocDevice" => fn alloc_device(
            context: ZeHandle, on_device: *const DeviceAllocation, bytes: usize, alignment: usize,
            device: ZeHandle, to: *mut ZeHandle,
        );
        "zeMemAllocHost" => fn alloc_host(
            context: ZeHandle, on_host: *const HostAllocation, bytes: usize, alignment: usize, to: *mut ZeHandle,
        );
        "zeMemAllocShared" => fn alloc_shared(
            context: ZeHandle, on_device: *const DeviceAllocation, on_host: *const HostAllocation,
            bytes: usize, alignment: usize, device: ZeHandle, to: *mut ZeHandle,
        );
        "zeMemFree" => fn free(context: ZeHandle, address: ZeHandle);
    }
}

fn explain(call: &'static str, code: i32) -> Error {
    let (kind, text) = match code {
        0x7000_0001 => (ErrorKind::Driver, "the device was lost"),
        0x7000_0002 | 0x7000_0003 => (ErrorKind::OutOfMemory, "out of memory"),
        0x7001_0000 => (ErrorKind::Driver, "no permission to use the device"),
        0x7800_0001 if call == "zeInit" => {
            (ErrorKind::Unavailable, "the loader finds no Intel GPU driver or no card")
        }
        0x7800_0003 => (ErrorKind::Unsupported, "the driver lacks this feature"),
        0x7800_0009 => (ErrorKind::TooLarge, "the size is beyond the driver's limit"),
        _ => (ErrorKind::Driver, "Level Zero error"),
    };
    Error::call(kind, call, code.into(), text)
}

/// Returns the loader's calls and its path.
fn load() -> Result<(LevelZeroCalls, String)> {
    let (library, _) =
        dynamic::load(&[LOADER]).map_err(|error| error.because("it is Level Zero's loader"))?;
    let path = dynamic::file_of(library, "zeInit").unwrap_or(LOADER.to_owned());
    Ok((LevelZeroCalls::load(library, 0, Box::new(explain)), path))
}

/// Loads and initialises Level Zero, and writes the loader's path to `facts`.
pub(super) fn start(facts: &mut DriverFacts) -> Result<&'static LevelZeroCalls> {
    static API: OnceLock<Result<(LevelZeroCalls, String)>> = OnceLock::new();
    let (calls, path) = API.get_or_init(load).as_ref().map_err(Error::clone)?;
    facts.library = Some(path.clone());
    // SAFETY: the call takes no pointer and may be repeated.
    unsafe { calls.init(GPU_ONLY) }?;
    Ok(calls)
}

/// Calls `query` once for the count, and again for that many items. Each item starts as `blank`.
pub(super) fn list<T: Clone>(
    blank: T,
    query: impl Fn(*mut u32, *mut T) -> Result<()>,
) -> Result<Vec<T>> {
    let mut count = 0;
    query(&mut count, std::ptr::null_mut())?;
    if count > 1024 {
        return Err(Error::driver(format!("the driver claims {count} items")));
    }
    let mut items = vec![blank; count as usize];
    if count > 0 {
        query(&mut count, items.as_mut_ptr())?;
    }
    items.truncate(count as usize);
    Ok(items)
}

/// Lets `query` fill in `blank`, and returns the result.
pub(super) fn filled<T>(mut blank: T, query: impl FnOnce(*mut T) -> Result<()>) -> Result<T> {
    query(&mut blank)?;
    Ok(blank)
}
