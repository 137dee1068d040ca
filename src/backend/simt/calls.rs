//! The calls that have the same signature in CUDA's driver API and in HIP.

use std::ffi::{c_char, c_void};

use crate::backend::dynamic::driver_calls;

/// An opaque stream, event, module, function or context.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Handle(pub usize);

impl Handle {
    /// Returns whether the handle still has its default value, which refers to nothing.
    pub(super) fn is_null(self) -> bool {
        self.0 == 0
    }
}

/// The API that a card is used through. Its number selects a column of names in [`SimtCalls`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Vendor {
    Cuda,
    Hip,
}

pub(super) const STREAM_NON_BLOCKING: u32 = 1;
pub(super) const HOST_ALLOC_PORTABLE: u32 = 1;
pub(super) const ATTACH_GLOBAL: u32 = 1;
pub(super) const LAUNCH_BUFFER_POINTER: usize = 1;
pub(super) const LAUNCH_BUFFER_SIZE: usize = 2;

impl Vendor {
    /// Returns the value that ends the `extra` list of a launch.
    pub(super) fn launch_end(self) -> usize {
        match self {
            Vendor::Cuda => 0,
            Vendor::Hip => 3,
        }
    }

    /// Returns the one of two names that belongs to this API.
    pub(super) fn pick(self, cuda: &'static str, hip: &'static str) -> &'static str {
        match self {
            Vendor::Cuda => cuda,
            Vendor::Hip => hip,
        }
    }
}

driver_calls! {
    pub(crate) struct SimtCalls {
        "cuInit" | "hipInit" => fn init(flags: u32);
        "cuDriverGetVersion" | "hipRuntimeGetVersion" => fn version(version: *mut i32);
        "cuDeviceGetCount" | "hipGetDeviceCount" => fn device_count(count: *mut i32);
        "cuDeviceGet" | "hipDeviceGet" => fn device(device: *mut i32, ordinal: i32);
        "cuDeviceGetName" | "hipDeviceGetName" => fn name(name: *mut c_char, len: i32, device: i32);
        // Only `_v2` tells MIG slices from their card.
        "cuDeviceGetUuid_v2" | "hipDeviceGetUuid" => fn uuid(uuid: *mut [u8; 16], device: i32);
        "cuDeviceGetPCIBusId" | "hipDeviceGetPCIBusId" =>
            fn pci_address(address: *mut c_char, len: i32, device: i32);
        "cuDeviceTotalMem_v2" | "hipDeviceTotalMem" =>
            fn total_memory(bytes: *mut usize, device: i32);
        "cuDeviceGetAttribute" | "hipDeviceGetAttribute" =>
            fn attribute(value: *mut i32, attribute: i32, device: i32);
        "cuDeviceCanAccessPeer" | "hipDeviceCanAccessPeer" =>
            fn can_access_peer(can: *mut i32, device: i32, peer: i32);
        "cuCtxSynchronize" | "hipDeviceSynchronize" => fn synchronize();

        "cuMemGetInfo_v2" | "hipMemGetInfo" => fn memory_info(free: *mut usize, total: *mut usize);
        "cuMemAlloc_v2" | "hipMalloc" => fn alloc(address: *mut u64, bytes: usize);
        "cuMemAllocManaged" | "hipMallocManaged" =>
            fn alloc_managed(address: *mut u64, bytes: usize, flags: u32);
        "cuMemFree_v2" | "hipFree" => fn free(address: u64);
        "cuMemHostAlloc" | "hipHostMalloc" =>
            fn alloc_pinned(address: *mut u64, bytes: usize, flags: u32);
        "cuMemFreeHost" | "hipHostFree" => fn free_pinned(address: u64);
        "cuMemAllocAsync" | "hipMallocAsync" =>
            fn alloc_pooled(address: *mut u64, bytes: usize, stream: Handle);
        "cuMemFreeAsync" | "hipFreeAsync" => fn free_pooled(address: u64, stream: Handle);
        "cuMemcpyHtoDAsync_v2" | "hipMemcpyHtoDAsync" =>
            fn upload(to: u64, from: *const c_void, bytes: usize, stream: Handle);
        "cuMemcpyDtoHAsync_v2" | "hipMemcpyDtoHAsync" =>
            fn download(to: *mut c_void, from: u64, bytes: usize, stream: Handle);
        "cuMemcpyDtoDAsync_v2" | "hipMemcpyDtoDAsync" =>
            fn copy(to: u64, from: u64, bytes: usize, stream: Handle);
        "cuMemsetD8Async" | "hipMemsetD8Async" =>
            fn fill(to: u64, byte: u8, bytes: usize, stream: Handle);

        "cuStreamCreate" | "hipStreamCreateWithFlags" =>
            fn create_stream(stream: *mut Handle, flags: u32);
        "cuStreamDestroy_v2" | "hipStreamDestroy" => fn destroy_stream(stream: Handle);
        "cuStreamSynchronize" | "hipStreamSynchronize" => fn wait_for_stream(stream: Handle);
        "cuStreamWaitEvent" | "hipStreamWaitEvent" =>
            fn hold_stream(stream: Handle, until: Handle, flags: u32);
        "cuEventCreate" | "hipEventCreateWithFlags" =>
            fn create_event(event: *mut Handle, flags: u32);
        "cuEventDestroy_v2" | "hipEventDestroy" => fn destroy_event(event: Handle);
        "cuEventRecord" | "hipEventRecord" => fn record(event: Handle, stream: Handle);
        // Not `_v2`, which drivers before 12.8 lack.
        "cuEventElapsedTime" | "hipEventElapsedTime" =>
            fn elapsed(milliseconds: *mut f32, start: Handle, end: Handle);

        "cuModuleLoadData" | "hipModuleLoadData" =>
            fn load_module(module: *mut Handle, image: *const u8);
        "cuModuleUnload" | "hipModuleUnload" => fn unload_module(module: Handle);
        "cuModuleGetFunction" | "hipModuleGetFunction" =>
            fn function(function: *mut Handle, module: Handle, name: *const c_char);
        "cuLaunchKernel" | "hipModuleLaunchKernel" => fn launch(
            function: Handle,
            grid_x: u32, grid_y: u32, grid_z: u32,
            block_x: u32, block_y: u32, block_z: u32,
            shared_bytes: u32, stream: Handle, arguments: *mut *mut c_void, extra: *mut *mut c_void,
        );
    }
}
