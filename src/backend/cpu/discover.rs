//! The CPU's facts.

use sysinfo::{CpuRefreshKind, System};

use super::kernels;
use crate::backend::facts::{text, vendor_from_name};
use crate::device::kernel::Kernel;
use crate::device::number::Number;
use crate::device::{CpuInfo, DeviceInfo, DeviceKind, MemoryInfo};
use crate::host::{HostMemory, Topology, cpu_quota};

pub(super) fn describe(topology: &Topology) -> DeviceInfo {
    let memory = HostMemory::read();
    let (vendor, name) = model().unwrap_or_default();

    DeviceInfo {
        kind: DeviceKind::Cpu,
        vendor: vendor.as_deref().and_then(vendor_from_name),
        name,
        compute_units: Some(topology.cores.len() as u32),
        memory: MemoryInfo {
            total_bytes: memory.total_bytes,
            available_bytes: memory.available_bytes,
            shared: Some(false),
            ..MemoryInfo::default()
        },
        architecture: Some(std::env::consts::ARCH.to_owned()),
        clock_hz: topology.max_clock_hz,
        caches: topology.caches.clone(),
        cache_line_bytes: topology.cache_line_bytes,
        number_types: Some(Number::names(has_kernel)),
        cpu: Some(CpuInfo {
            installed_threads: topology.installed_threads,
            cores: Some(topology.physical_cores()),
            quota_cores: cpu_quota(),
            installed_bytes: memory.installed_bytes,
            cgroup_limit_bytes: memory.cgroup_limit_bytes,
            address_space_limit_bytes: memory.address_space_limit_bytes,
            numa_nodes: (topology.installed_nodes > 0).then(|| topology.nodes()),
            core_classes: topology.classes(),
            vector_extensions: kernels::vector_sets()
                .iter()
                .map(|set| set.name.to_owned())
                .collect(),
        }),
        ..DeviceInfo::default()
    }
}

fn has_kernel(number: Number) -> bool {
    let sets = kernels::available();
    sets.iter().any(|set| set.arithmetic_for(Kernel::Arithmetic(number)).is_some())
        || !kernels::products(number).is_empty()
}

/// Returns the CPU's vendor and its name.
fn model() -> Option<(Option<String>, Option<String>)> {
    let mut system = System::new().ok()?;
    system.refresh_cpu_list(CpuRefreshKind::nothing());
    let first = system.cpus().first()?;
    Some((text(first.vendor_id()), text(first.brand())))
}
