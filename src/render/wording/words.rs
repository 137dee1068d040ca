//! Single values as text, written the same way in every table.

use crate::bench::unit_label;
use crate::device::{DeviceInfo, DeviceKind};
use crate::report::{BackendStatus, Measurement};
use crate::units::format_decimal;

/// Returns the text, or "unknown" if there is none.
pub(crate) fn or_unknown(text: Option<impl Into<String>>) -> String {
    text.map_or_else(|| "unknown".to_owned(), Into::into)
}

/// Returns the text, or a dash if there is none.
pub(crate) fn or_dash(text: Option<String>) -> String {
    text.unwrap_or_else(|| "-".to_owned())
}

/// Returns the value as text, or an empty text if there is no value.
pub(crate) fn or_blank(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// Formats a share as a percentage, with one decimal if it is under 10%.
pub(crate) fn percent(share: f64) -> String {
    if share.abs() < 0.0995 { format!("{:.1}%", share * 100.0) } else { whole_percent(share) }
}

/// Formats a share as a percentage without decimals.
pub(crate) fn whole_percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// Formats a change as a percentage that starts with `+` or `-`.
pub(crate) fn signed_percent(share: f64) -> String {
    let sign = if share < 0.0 { "-" } else { "+" };
    format!("{sign}{}", percent(share.abs()))
}

/// Returns a number with its noun, such as "1 host" or "3 hosts".
pub(crate) fn count(number: usize, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{plural}")
}

/// Returns the kind of a device, and also says if the device is masked or lost.
pub(crate) fn device_kind(device: &DeviceInfo) -> String {
    let kind = match device.kind {
        DeviceKind::Cpu => "cpu",
        DeviceKind::Gpu => "gpu",
        DeviceKind::Software => "software",
        DeviceKind::Disk => "disk",
        DeviceKind::Net => "net",
        DeviceKind::Unknown => "other",
    };
    let mut text = kind.to_owned();
    if device.masked {
        text += ", masked";
    }
    if device.lost {
        text += ", lost";
    }
    text
}

pub(crate) fn backend_status(status: BackendStatus) -> &'static str {
    match status {
        BackendStatus::Ok => "ok",
        BackendStatus::Absent => "absent",
        BackendStatus::Failed => "failed",
        BackendStatus::Unknown => "unknown",
    }
}

/// Returns a result's figure with its unit, or its status if it has no figure.
pub(crate) fn outcome(result: &Measurement) -> String {
    match result.figure() {
        Some(value) => in_unit(value, result),
        None => result.status.name().to_owned(),
    }
}

/// Returns the unit of a result, as tables show it.
pub(crate) fn unit_of(result: &Measurement) -> &str {
    unit_label(&result.test, &result.unit)
}

/// Formats any value in the unit of a result.
pub(crate) fn in_unit(value: f64, result: &Measurement) -> String {
    format_decimal(value, unit_of(result))
}
