//! Evidence that only the machine itself can give: cards that are missing, files that are closed,
//! limits, and what PyTorch sees. It is saved as findings, for the judge.

mod access;
mod missing;
mod torch;

pub(crate) use missing::take_stock;
pub(crate) use torch::{PROBE as TORCH_PROBE, ProbeLine, compare as compare_with_torch};

use crate::device::{DeviceInfo, DeviceKind};
use crate::dispatch::Environment;
use crate::report::{Finding, Report};
use crate::units::format_bytes;

/// Adds what explains a missing or slow device. Having no GPU is not a fault.
pub(crate) fn examine(report: &mut Report, environment: &Environment) {
    let is_short_of_gpus = report.findings.iter().any(Finding::is_fault)
        || report.failed_backends().chain(report.failed_monitors()).next().is_some()
        || !report.devices.iter().any(|device| device.kind == DeviceKind::Gpu);
    let findings = &mut report.findings;
    findings.extend(access::closed_device_files(is_short_of_gpus));
    for device in &report.devices {
        if device.masked {
            findings.push(Finding::note(
                "masked",
                &device.id,
                "is masked, and never chosen automatically",
            ));
        }
    }
    for mask in environment.masks.iter().filter(|mask| !mask.is_borrowed) {
        let message = format!("is '{}', which limits the cards of {}", mask.value, mask.backend);
        findings.push(Finding::note("mask", mask.variable, message));
    }
    findings.extend(report.devices.iter().flat_map(limits));
}

/// Returns a note for each limit that keeps this process from using the whole CPU or its memory.
fn limits(device: &DeviceInfo) -> Vec<Finding> {
    let Some(cpu) = &device.cpu else { return Vec::new() };
    let mut messages = Vec::new();
    if let Some(usable) = device.compute_units
        && let Some(all) = cpu.installed_threads
        && usable < all
    {
        messages.push(format!("affinity allows {usable} of {all} hardware threads"));
    }
    if let Some(cores) = cpu.quota_cores {
        messages.push(format!("a cgroup's quota allows {cores} cores"));
    }
    if let Some(limit) = cpu.cgroup_limit_bytes
        && cpu.installed_bytes.is_none_or(|installed| limit < installed)
    {
        messages.push(format!("a cgroup limits memory to {}", format_bytes(limit)));
    }
    if let Some(limit) = cpu.address_space_limit_bytes {
        messages.push(format!(
            "ulimit allows {} of address space, and GPU drivers reserve far more",
            format_bytes(limit)
        ));
    }
    messages.into_iter().map(|message| Finding::note("limit", &device.id, message)).collect()
}
