//! How values read, the same in every table.

use crate::bench::unit_label;
use crate::device::{DeviceInfo, DeviceKind};
use crate::report::{BackendStatus, Measurement};
use crate::units::format_decimal;

pub(crate) fn or_unknown(text: Option<impl Into<String>>) -> String {
    text.map_or_else(|| "unknown".to_owned(), Into::into)
}

pub(crate) fn percent(share: f64) -> String {
    if share.abs() < 0.0995 {
        format!("{:.1}%", share * 100.0)
    } else {
        format!("{:.0}%", share * 100.0)
    }
}

/// A change, with its sign.
pub(crate) fn signed_percent(share: f64) -> String {
    format!("{}{}", if share < 0.0 { "-" } else { "+" }, percent(share.abs()))
}

pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The length of a drawing's bars, where the text beside them takes `taken` characters.
pub(crate) fn bar_cells(width: usize, taken: usize) -> usize {
    width.saturating_sub(taken).clamp(4, 30)
}

/// A bar of `cells` characters, filled to `share`.
pub(crate) fn bar(share: f64, cells: usize, empty: char) -> String {
    let filled = (share.clamp(0.0, 1.0) * cells as f64).round() as usize;
    (0..cells).map(|cell| if cell < filled { '█' } else { empty }).collect()
}

/// A character for each share, whose height shows it. An unknown one is blank.
pub(crate) fn sparkline(shares: impl Iterator<Item = Option<f64>>) -> String {
    const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let level = |share: f64| LEVELS[((share * 8.0).round() as usize).clamp(1, 8) - 1];
    shares.map(|share| share.map_or(' ', level)).collect()
}

pub(crate) fn kind(device: &DeviceInfo) -> String {
    let kind = match device.kind {
        DeviceKind::Cpu => "cpu",
        DeviceKind::Gpu => "gpu",
        DeviceKind::Software => "software",
        DeviceKind::Disk => "disk",
        DeviceKind::Net => "net",
        DeviceKind::Unknown => "other",
    };
    let states = [(device.masked, ", masked"), (device.lost, ", lost")];
    states
        .iter()
        .filter(|(applies, _)| *applies)
        .fold(kind.to_owned(), |text, (_, state)| text + state)
}

pub(crate) fn backend_status(status: BackendStatus) -> &'static str {
    match status {
        BackendStatus::Ok => "ok",
        BackendStatus::Absent => "absent",
        BackendStatus::Failed => "failed",
        BackendStatus::Unknown => "unknown",
    }
}

/// The figure, or the status in its place.
pub(crate) fn outcome(result: &Measurement) -> String {
    result.figure().map_or_else(|| result.status.name().to_owned(), |value| in_unit(value, result))
}

pub(crate) fn unit_of(result: &Measurement) -> &str {
    unit_label(&result.test, &result.unit)
}

/// Any figure in a result's unit.
pub(crate) fn in_unit(value: f64, result: &Measurement) -> String {
    format_decimal(value, unit_of(result))
}
