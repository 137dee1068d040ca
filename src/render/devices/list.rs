//! The page of `list`, which has one row for each physical device.

use crate::device::{DeviceInfo, DeviceKind, MemoryInfo};
use crate::render::formats::page::{Column, Page, Table};
use crate::render::wording::words::{count, device_kind, or_unknown};
use crate::report::Report;
use crate::units::format_bytes;

pub(crate) const COLUMNS: [Column; 6] = [
    Column::Name("Device"),
    Column::Text("Name"),
    Column::Name("Vendor"),
    Column::Text("Kind"),
    Column::Figure("Memory"),
    Column::Figure("Free"),
];

pub(crate) fn row(device: &DeviceInfo, is_default: bool) -> Vec<String> {
    vec![
        format!("{}{}", device.id, if is_default { " *" } else { "" }),
        or_unknown(device.name.as_ref()),
        or_unknown(device.vendor.as_ref()),
        device_kind(device),
        or_unknown(device.memory.total_bytes.map(format_bytes)),
        or_unknown(device.memory.available_bytes.map(format_bytes)),
    ]
}

pub(crate) fn list(report: &Report) -> Page {
    let default = &report.chosen;
    let mut page = Page::default();
    let mut table = Table::new(COLUMNS);
    table.rows =
        report.devices.iter().map(|device| row(device, default.contains(&device.id))).collect();
    page.table(table);
    if !default.is_empty() {
        page.labelled("* ", "the default device");
    }
    for device in &report.devices {
        if device.kind == DeviceKind::Gpu && !device.aliases.is_empty() {
            page.note(format!("{} is also {}", device.id, device.aliases.join(", ")));
        }
    }
    page.note(gpu_memory(&report.devices));
    page.append(failures(report));
    page
}

/// Returns a line for each backend that failed, with the reason.
pub(crate) fn failures(report: &Report) -> Page {
    let mut page = Page::default();
    for backend in report.failed_backends() {
        page.labelled(
            format!("{} failed: ", backend.name),
            backend.reason.clone().unwrap_or_default(),
        );
    }
    page
}

fn has_dedicated_memory(gpu: &DeviceInfo) -> bool {
    let MemoryInfo { total_bytes, reserved_bytes, .. } = gpu.memory;
    // A card whose memory is all set aside for it shares none.
    let is_all_reserved = reserved_bytes.is_some() && reserved_bytes == total_bytes;
    !gpu.shares_host_memory() || is_all_reserved
}

/// Returns a line with the total memory of the usable GPUs. Memory that a GPU shares with the CPU
/// is not added, since it is counted as the CPU's.
pub(crate) fn gpu_memory<'a>(devices: impl IntoIterator<Item = &'a DeviceInfo>) -> String {
    let mut total_bytes: u64 = 0;
    let mut known_count = 0;
    let mut unknown_count = 0;
    let mut shared_count = 0;
    for gpu in devices.into_iter().filter(|device| device.is_usable_gpu()) {
        if !has_dedicated_memory(gpu) {
            shared_count += 1;
        } else if let Some(bytes) = gpu.memory.total_bytes {
            total_bytes = total_bytes.saturating_add(bytes);
            known_count += 1;
        } else {
            unknown_count += 1;
        }
    }
    let mut parts = Vec::new();
    if known_count > 0 {
        parts.push(format!("{} on {}", format_bytes(total_bytes), count(known_count, "GPU")));
    }
    if unknown_count > 0 {
        parts.push(format!("unknown on {}", count(unknown_count, "GPU")));
    }
    if shared_count > 0 {
        parts.push(format!("shared with the CPU on {}", count(shared_count, "GPU")));
    }
    if parts.is_empty() {
        "No hardware GPU to use".to_owned()
    } else {
        format!("Total GPU memory: {}", parts.join("; "))
    }
}
