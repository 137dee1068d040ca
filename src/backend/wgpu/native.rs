//! Asks the API beneath wgpu for what wgpu does not report: identity, heaps and budgets.

#[cfg(windows)]
use super::usage::dedicated_bytes;
use crate::device::RawHandle;

#[derive(Default)]
pub(super) struct NativeFacts {
    pub uuid: Option<String>,
    pub luid: Option<u64>,
    pub total_bytes: Option<u64>,
    /// The bytes that are left of this process's budget.
    budget_bytes: Option<u64>,
    pub unified_memory: Option<bool>,
}

impl NativeFacts {
    /// Returns the bytes that are free. On Windows a budget assumes that other programs can be
    /// paged out, so their use is subtracted for a discrete card. An integrated card's figure is
    /// limited to the host's free memory later.
    pub fn free_bytes(&self, adapter: &wgpu::Adapter) -> Option<u64> {
        if !cfg!(windows) || adapter.get_info().device_type != wgpu::DeviceType::DiscreteGpu {
            return self.budget_bytes;
        }
        self.free_beside(dedicated_bytes(self.luid?)?)
    }

    /// Returns the bytes that are free when all processes together hold `used_bytes`.
    fn free_beside(&self, used_bytes: u64) -> Option<u64> {
        let unused = self.total_bytes?.saturating_sub(used_bytes);
        Some(unused.min(self.budget_bytes.unwrap_or(u64::MAX)))
    }
}

#[cfg(not(windows))]
fn dedicated_bytes(_: u64) -> Option<u64> {
    None
}

#[cfg(target_vendor = "apple")]
pub(super) use metal::{facts, handle, loader};
#[cfg(not(any(target_vendor = "apple", windows)))]
pub(super) use vulkan::{facts, handle, loader};
#[cfg(windows)]
pub(super) use {
    dx12::{facts, handle},
    vulkan::loader,
};

#[cfg(not(target_vendor = "apple"))]
mod vulkan {
    use ash::vk::{self, Handle};
    use wgpu::hal::api::Vulkan;

    use super::{NativeFacts, RawHandle};

    pub fn loader(instance: &wgpu::Instance) -> Option<String> {
        let name = if cfg!(windows) { "vulkan-1.dll" } else { "libvulkan.so.1" };
        // SAFETY: nothing is done with the instance.
        unsafe { instance.as_hal::<Vulkan>() }?;
        Some(name.to_owned())
    }

    pub fn handle(buffer: &wgpu::Buffer) -> Option<RawHandle> {
        // SAFETY: the handle is only copied.
        unsafe { Some(RawHandle::Vulkan(buffer.as_hal::<Vulkan>()?.raw_handle().as_raw())) }
    }

    pub fn facts(adapter: &wgpu::Adapter) -> NativeFacts {
        // SAFETY: the adapter is only queried.
        let Some(hal) = (unsafe { adapter.as_hal::<Vulkan>() }) else {
            return NativeFacts::default();
        };
        let instance = hal.shared_instance().raw_instance();
        let device = hal.raw_physical_device();
        let capabilities = hal.physical_device_capabilities();
        let version =
            hal.shared_instance().instance_api_version().min(capabilities.properties().api_version);
        let has_budget = version >= vk::API_VERSION_1_1
            && capabilities.supports_extension(ash::ext::memory_budget::NAME);
        let mut id = vk::PhysicalDeviceIDProperties::default();
        let mut budget = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
        // SAFETY: each query is made only where its version and extension are present.
        let memory = unsafe {
            if version >= vk::API_VERSION_1_1 {
                instance.get_physical_device_properties2(
                    device,
                    &mut vk::PhysicalDeviceProperties2::default().push_next(&mut id),
                );
            }
            if has_budget {
                let mut chain =
                    vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut budget);
                instance.get_physical_device_memory_properties2(device, &mut chain);
            }
            instance.get_physical_device_memory_properties(device)
        };
        // The smaller local heaps are windows into the largest.
        let heaps = memory.memory_heaps.iter().take(memory.memory_heap_count as usize).enumerate();
        let local =
            heaps.filter(|(_, heap)| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
        let largest = local.max_by_key(|(_, heap)| heap.size);
        let mut budget_bytes = None;
        if let Some((index, heap)) = largest
            && budget.heap_budget[index] > 0
        {
            let allowed = budget.heap_budget[index].min(heap.size);
            budget_bytes = Some(allowed.saturating_sub(budget.heap_usage[index]));
        }
        NativeFacts {
            uuid: crate::backend::facts::uuid("GPU-", id.device_uuid),
            luid: (id.device_luid_valid == vk::TRUE).then(|| u64::from_le_bytes(id.device_luid)),
            total_bytes: largest.map(|(_, heap)| heap.size),
            budget_bytes,
            unified_memory: None,
        }
    }
}

#[cfg(target_vendor = "apple")]
mod metal {
    use objc2_metal::MTLDevice;
    use wgpu::hal::api::Metal;

    use super::{NativeFacts, RawHandle};

    pub fn loader(_: &wgpu::Instance) -> Option<String> {
        Some("Metal.framework".to_owned())
    }

    pub fn handle(buffer: &wgpu::Buffer) -> Option<RawHandle> {
        // SAFETY: the address is only copied.
        let hal = unsafe { buffer.as_hal::<Metal>() }?;
        Some(RawHandle::Metal(std::ptr::from_ref(hal.raw_handle()).cast_mut().cast()))
    }

    pub fn facts(adapter: &wgpu::Adapter) -> NativeFacts {
        // SAFETY: the adapter is only queried.
        let Some(hal) = (unsafe { adapter.as_hal::<Metal>() }) else {
            return NativeFacts::default();
        };
        let device = hal.raw_device();
        // Metal counts only this process's allocations, so what is free stays unknown.
        NativeFacts {
            total_bytes: Some(device.recommendedMaxWorkingSetSize()),
            unified_memory: Some(device.hasUnifiedMemory()),
            ..NativeFacts::default()
        }
    }
}

#[cfg(windows)]
pub(super) mod dx12 {
    use wgpu::hal::api::Dx12;
    use windows::Win32::Graphics::Dxgi::DXGI_MEMORY_SEGMENT_GROUP_LOCAL;
    use windows::core::Interface;

    use windows_sys::Wdk::Graphics::Direct3D::*;
    use windows_sys::Win32::Foundation::LUID;

    use super::{NativeFacts, RawHandle, vulkan};

    /// Returns whether the adapter is a remote desktop's display, which is listed as a second copy
    /// of the card that draws it.
    pub fn is_indirect_display(adapter: &wgpu::Adapter) -> bool {
        const INDIRECT_DISPLAY_DEVICE: u32 = 1 << 6;
        let Some(luid) = facts(adapter).luid else { return false };
        let luid = LUID { LowPart: luid as u32, HighPart: (luid >> 32) as i32 };
        let mut open = D3DKMT_OPENADAPTERFROMLUID { AdapterLuid: luid, hAdapter: 0 };
        let mut kind = 0u32;
        // SAFETY: each struct is that of its call, and the adapter's type is one 32-bit word.
        unsafe {
            if D3DKMTOpenAdapterFromLuid(&mut open) == 0 {
                D3DKMTQueryAdapterInfo(&mut D3DKMT_QUERYADAPTERINFO {
                    hAdapter: open.hAdapter,
                    Type: KMTQAITYPE_ADAPTERTYPE,
                    pPrivateDriverData: (&raw mut kind).cast(),
                    PrivateDriverDataSize: 4,
                });
                D3DKMTCloseAdapter(&D3DKMT_CLOSEADAPTER { hAdapter: open.hAdapter });
            }
        }
        kind & INDIRECT_DISPLAY_DEVICE != 0
    }

    pub fn handle(buffer: &wgpu::Buffer) -> Option<RawHandle> {
        // SAFETY: the address is only copied.
        let resource = unsafe { buffer.as_hal::<Dx12>().map(|hal| hal.raw_resource().as_raw()) };
        resource.map(RawHandle::Dx12).or_else(|| vulkan::handle(buffer))
    }

    pub fn facts(adapter: &wgpu::Adapter) -> NativeFacts {
        // SAFETY: the adapter is only queried.
        let Some(hal) = (unsafe { adapter.as_hal::<Dx12>() }) else {
            return vulkan::facts(adapter);
        };
        // SAFETY: `hal` keeps the adapter alive, and it is only queried.
        let description = unsafe { hal.raw_adapter().GetDesc2() }.ok();
        let budget =
            hal.raw_adapter().query_video_memory_info(DXGI_MEMORY_SEGMENT_GROUP_LOCAL).ok();
        let is_discrete = adapter.get_info().device_type == wgpu::DeviceType::DiscreteGpu;
        NativeFacts {
            luid: description.map(|description| {
                let luid = description.AdapterLuid;
                u64::from(luid.HighPart as u32) << 32 | u64::from(luid.LowPart)
            }),
            total_bytes: description.map(|description| {
                let shared = if is_discrete { 0 } else { description.SharedSystemMemory };
                (description.DedicatedVideoMemory + shared) as u64
            }),
            budget_bytes: budget.map(|budget| budget.Budget.saturating_sub(budget.CurrentUsage)),
            ..NativeFacts::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_programs_memory_is_not_free_whatever_the_budget() {
        let card =
            NativeFacts { total_bytes: Some(16), budget_bytes: Some(15), ..NativeFacts::default() };
        assert_eq!([0, 10, 17].map(|used| card.free_beside(used)), [Some(15), Some(6), Some(0)]);
    }
}
