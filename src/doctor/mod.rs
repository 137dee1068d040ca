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
    findings.extend(environment.masks.iter().filter(|mask| !mask.is_borrowed).map(|mask| {
        Finding::note(
            "mask",
            mask.variable,
            format!("is '{}', which limits the cards of {}", mask.value, mask.backend),
        )
    }));
    findings.extend(report.devices.iter().flat_map(limits));
}

fn limits(device: &DeviceInfo) -> Vec<Finding> {
    let Some(cpu) = &device.cpu else { return Vec::new() };
    let affinity =
        device.compute_units.zip(cpu.installed_threads).filter(|(usable, all)| usable < all);
    let cgroup =
        cpu.cgroup_limit_bytes.filter(|limit| cpu.installed_bytes.is_none_or(|all| *limit < all));
    let messages = [
        affinity.map(|(usable, all)| format!("affinity allows {usable} of {all} hardware threads")),
        cpu.quota_cores.map(|cores| format!("a cgroup's quota allows {cores} cores")),
        cgroup.map(|bytes| format!("a cgroup limits memory to {}", format_bytes(bytes))),
        cpu.address_space_limit_bytes.map(|bytes| {
            format!(
                "ulimit allows {} of address space, and GPU drivers reserve far more",
                format_bytes(bytes)
            )
        }),
    ];
    messages
        .into_iter()
        .flatten()
        .map(|message| Finding::note("limit", &device.id, message))
        .collect()
}
