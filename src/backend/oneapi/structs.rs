//! The structs of `ze_api.h`. Each starts with its type number and an extension pointer.

/// Declares structs that hold only integers, so that zeros are a valid initial value.
macro_rules! ze_struct {
    ($($name:ident = $number:literal, $bytes:literal { $($field:ident: $type:ty),* $(,)? })*) => {$(
        #[derive(Clone, Copy)]
        #[repr(C)]
        pub(super) struct $name {
            structure_type: u32,
            pub next: usize,
            $(pub $field: $type,)*
        }

        impl $name {
            pub fn new() -> Self {
                // SAFETY: every field is an integer or an array of them.
                let zeroed = unsafe { std::mem::zeroed() };
                Self { structure_type: $number, ..zeroed }
            }
        }

        #[cfg(target_pointer_width = "64")]
        const _: () = assert!(size_of::<$name>() == $bytes);
    )*};
}

// After each name come its type number and its size, which the simulated driver checks
// against Intel's header.
ze_struct! {
    DriverProperties = 0x1, 40 { uuid: [u8; 16], version: u32 }
    // With this type number, `timer_resolution` is in ticks per second.
    DeviceProperties = 0x2_0006, 368 {
        device_type: u32, vendor_id: u32, device_id: u32, flags: u32, subdevice_id: u32,
        core_megahertz: u32, max_alloc_bytes: u64, max_contexts: u32, max_queue_priority: u32,
        threads_per_eu: u32, eu_simd_width: u32, eus_per_subslice: u32, subslices_per_slice: u32,
        slices: u32, timer_resolution: u64, timestamp_bits: u32, kernel_timestamp_bits: u32,
        uuid: [u8; 16], name: [u8; 256],
    }
    ComputeProperties = 0x4, 88 {
        max_group_size: u32, max_group_sides: [u32; 3], max_group_counts: [u32; 3],
        shared_local_bytes: u32, subgroup_size_count: u32, subgroup_sizes: [u32; 8],
    }
    ModuleProperties = 0x5, 64 {
        spirv_version: u32, flags: u32, float_flags: [u32; 3], max_argument_bytes: u32,
        printf_bytes: u32, native_kernel_uuid: [u8; 16],
    }
    QueueGroupProperties = 0x6, 40 { flags: u32, max_fill_pattern_bytes: usize, queues: u32 }
    MemoryProperties = 0x7, 296 { flags: u32, max_clock: u32, bus_bits: u32, total_bytes: u64, name: [u8; 256] }
    AccessProperties = 0x8, 40 { host: u32, device: u32, shared: u32, shared_across: u32, system: u32 }
    CacheProperties = 0x9, 32 { flags: u32, bytes: usize }
    PciProperties = 0x1_0008, 48 { address: [u32; 4], generation: i32, width: i32, bytes_per_s: i64 }
    EuCount = 0x1_0005, 24 { count: u32 }
    ContextDescription = 0xd, 24 { flags: u32 }
    QueueDescription = 0xe, 40 { group: u32, index: u32, flags: u32, mode: u32, priority: u32 }
    ListDescription = 0xf, 24 { group: u32, flags: u32 }
    DeviceAllocation = 0x15, 24 { flags: u32, memory: u32 }
    HostAllocation = 0x16, 24 { flags: u32 }
}
