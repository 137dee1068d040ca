//! One row per physical device.

use crate::device::MemoryInfo;
use crate::device::{DeviceInfo, DeviceKind};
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
    let (mut page, mut table) = (Page::default(), Table::new(COLUMNS));
    table.rows =
        report.devices.iter().map(|device| row(device, default.contains(&device.id))).collect();
    page.table(table);
    if !default.is_empty() {
        page.labelled("* ", "the default device");
    }
    for device in report
        .devices
        .iter()
        .filter(|device| device.kind == DeviceKind::Gpu && !device.aliases.is_empty())
    {
        page.note(format!("{} is also {}", device.id, device.aliases.join(", ")));
    }
    page.note(gpu_memory(&report.devices));
    page.append(failures(report));
    page
}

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

/// Memory that a GPU shares with the CPU is not added, since it is counted there.
pub(crate) fn gpu_memory<'a>(devices: impl IntoIterator<Item = &'a DeviceInfo>) -> String {
    let gpus: Vec<_> = devices.into_iter().filter(|device| device.is_usable_gpu()).collect();
    let own: Vec<_> = gpus
        .iter()
        // A card whose memory is all set aside for it shares none.
        .filter(|gpu| {
            let MemoryInfo { total_bytes, reserved_bytes, .. } = gpu.memory;
            !gpu.shares_host_memory() || (reserved_bytes.is_some() && reserved_bytes == total_bytes)
        })
        .map(|gpu| gpu.memory.total_bytes)
        .collect();
    let total =
        format_bytes(own.iter().flatten().fold(0, |total, bytes| total.saturating_add(*bytes)));
    let parts = [
        (own.iter().flatten().count(), format!("{total} on")),
        (own.iter().filter(|bytes| bytes.is_none()).count(), "unknown on".to_owned()),
        (gpus.len() - own.len(), "shared with the CPU on".to_owned()),
    ];
    let parts: Vec<_> = parts
        .iter()
        .filter(|(gpus, _)| *gpus > 0)
        .map(|(gpus, what)| format!("{what} {}", count(*gpus, "GPU")))
        .collect();
    if parts.is_empty() {
        "No hardware GPU to use".to_owned()
    } else {
        format!("Total GPU memory: {}", parts.join("; "))
    }
}
