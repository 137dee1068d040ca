//! Lists wgpu's adapters and reads their facts.

use std::sync::OnceLock;

use wgpu::{
    Backend, Backends, CooperativeScalarType, DeviceType, Features, InstanceDescriptor,
    InstanceFlags,
};

use super::native;
use super::shapes::Abilities;
use crate::backend::facts::{self, MAX_MEMORY_BYTES, plausible, text};
use crate::device::number::Number;
use crate::device::{
    Api, DeviceInfo, DeviceKind, DriverFacts, FoundDevice, MemoryInfo, Route, RouteRank,
    normalise_pci,
};
use crate::error::{Error, Result};

const APIS: [(Backend, Api); 3] = [
    (Backend::Metal, Api("metal")),
    (Backend::Vulkan, Api("vulkan")),
    (Backend::Dx12, Api("dx12")),
];

fn instance() -> &'static wgpu::Instance {
    static INSTANCE: OnceLock<wgpu::Instance> = OnceLock::new();
    INSTANCE.get_or_init(|| {
        wgpu::Instance::new(InstanceDescriptor {
            backends: Backends::METAL | Backends::VULKAN | Backends::DX12,
            // A driver without a conformance certificate is still a device, and results are
            // checked.
            flags: InstanceFlags::ALLOW_UNDERLYING_NONCOMPLIANT_ADAPTER,
            ..InstanceDescriptor::new_without_display_handle()
        })
    })
}

pub(super) fn adapters(driver: &mut DriverFacts) -> Result<Vec<(wgpu::Adapter, FoundDevice)>> {
    driver.library = native::loader(instance());
    let listed = pollster::block_on(instance().enumerate_adapters(Backends::all()));
    #[cfg(windows)]
    let listed: Vec<_> =
        listed.into_iter().filter(|adapter| !native::dx12::is_indirect_display(adapter)).collect();
    let mut adapters = Vec::new();
    for (backend, api) in APIS {
        let of_backend = listed.iter().filter(|adapter| adapter.get_info().backend == backend);
        for (index, adapter) in (0..).zip(of_backend) {
            let mut device = describe_route(adapter, Route::new(api, index));
            let alias = Route::new(Api("wgpu"), adapters.len() as u32);
            device.info.aliases.push(alias.to_string());
            adapters.push((adapter.clone(), device));
        }
    }
    if adapters.is_empty() {
        let reason = if cfg!(target_os = "linux") && driver.library.is_none() {
            "no Vulkan loader (libvulkan.so.1), or no driver for it"
        } else {
            "no Vulkan, Metal or DX12 adapter"
        };
        return Err(Error::unavailable(reason));
    }
    let mut versions: Vec<_> =
        adapters.iter().filter_map(|(_, device)| device.info.driver_version.clone()).collect();
    versions.dedup();
    driver.version = text(&versions.join("; "));
    Ok(adapters)
}

pub(super) fn abilities(adapter: &wgpu::Adapter, info: &DeviceInfo) -> Abilities {
    let about = adapter.get_info();
    Abilities {
        is_software: info.kind == DeviceKind::Software,
        // wgpu gives Metal a range, and every card there that has matrices has 32.
        subgroup: if about.backend == Backend::Metal { 32 } else { about.subgroup_max_size.max(1) },
        matrix_side: matrix_side(adapter),
    }
}

/// Returns the side of the adapter's square f16 matrices with f32 sums. It prefers 16 to 8.
fn matrix_side(adapter: &wgpu::Adapter) -> Option<u32> {
    let needed = Features::EXPERIMENTAL_COOPERATIVE_MATRIX | Features::SHADER_F16;
    if !adapter.features().contains(needed) {
        return None;
    }
    for side in [16, 8] {
        for offer in adapter.cooperative_matrix_properties() {
            if [offer.m_size, offer.n_size, offer.k_size] == [side; 3]
                && offer.ab_type == CooperativeScalarType::F16
                && offer.cr_type == CooperativeScalarType::F32
            {
                return Some(side);
            }
        }
    }
    None
}

fn describe_route(adapter: &wgpu::Adapter, route: Route) -> FoundDevice {
    let about = adapter.get_info();
    let limits = adapter.limits();
    let features = adapter.features();
    let native = native::facts(adapter);
    let available_bytes = native.free_bytes(adapter);
    let types = Number::portable_names(
        features.contains(Features::SHADER_F64),
        features.contains(Features::SHADER_F16),
    );
    let has_one_subgroup_size = about.subgroup_min_size == about.subgroup_max_size;
    let warp_size =
        if has_one_subgroup_size { plausible(about.subgroup_max_size, 256) } else { None };
    // DX12 gives identical cards the same address.
    let pci =
        if about.backend == Backend::Dx12 { None } else { normalise_pci(&about.device_pci_bus_id) };
    let mut info = DeviceInfo {
        kind: DeviceKind::Gpu,
        // Metal gives no vendor id.
        vendor: facts::vendor_from_id(about.vendor).or_else(|| facts::known_vendor(&about.name)),
        name: text(&about.name),
        uuid: native.uuid,
        pci,
        memory: MemoryInfo {
            total_bytes: native.total_bytes.and_then(|total| plausible(total, MAX_MEMORY_BYTES)),
            available_bytes,
            shared: match about.device_type {
                DeviceType::IntegratedGpu => Some(true),
                DeviceType::DiscreteGpu => Some(false),
                _ => None,
            },
            max_buffer_bytes: plausible(limits.max_buffer_size, MAX_MEMORY_BYTES),
            ..MemoryInfo::default()
        },
        max_threads_per_group: plausible(limits.max_compute_invocations_per_workgroup, 1 << 20),
        warp_size,
        shared_memory_bytes: plausible(limits.max_compute_workgroup_storage_size, 1 << 32),
        unified_memory: native.unified_memory,
        number_types: Some(types),
        driver_version: text(&format!("{} {}", about.driver, about.driver_info)),
        ..DeviceInfo::default()
    };
    if about.device_type == DeviceType::Cpu || facts::is_software_renderer(&about.name) {
        facts::mark_as_software(&mut info);
    }
    let rank =
        if about.backend == Backend::Metal { RouteRank::Native } else { RouteRank::Portable };
    FoundDevice { luid: native.luid, ..FoundDevice::new(route, rank, info) }
}
