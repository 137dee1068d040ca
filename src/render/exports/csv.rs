//! Reports as CSV: a row for each result, or for each device where nothing was measured.

use crate::device::DeviceInfo;
use crate::error::{Error, Result};
use crate::render::formats::escape::clean;
use crate::render::wording::words::device_kind;
use crate::report::{Measurement, Saved};

struct Row<'a> {
    saved: &'a Saved,
    device: Option<&'a DeviceInfo>,
    result: Option<&'a Measurement>,
}

/// A column's name, and the function that reads its cell.
type Field = (&'static str, fn(&Row<'_>) -> Option<String>);

const FIELDS: &[Field] = &[
    ("file", |row| text(&row.saved.file)),
    ("host", |row| text(row.saved.report.host.label()?)),
    ("created", |row| text(&row.saved.report.created)),
    ("complete", |row| Some(row.saved.report.complete.to_string())),
    ("device", |row| match row.result {
        Some(result) => text(&result.device),
        None => text(&row.device?.id),
    }),
    ("name", |row| text(row.device?.name.as_ref()?)),
    ("kind", |row| row.device.map(device_kind)),
    ("uuid", |row| text(row.device?.uuid.as_ref()?)),
    ("pci", |row| text(row.device?.pci.as_ref()?)),
    ("total_bytes", |row| Some(row.device?.memory.total_bytes?.to_string())),
    ("route", |row| text(&row.result?.route)),
    ("test", |row| text(&row.result?.test)),
    ("key", |row| text(&row.result?.key)),
    ("size_bytes", |row| Some(row.result?.integer("size_bytes")?.to_string())),
    ("threads", |row| Some(row.result?.integer("threads")?.to_string())),
    ("status", |row| text(row.result?.status.name())),
    ("value", |row| Some(row.result?.figure()?.to_string())),
    ("unit", |row| text(&row.result?.unit)),
    ("spread", |row| Some(row.result?.spread?.to_string())),
    ("peak", |row| Some(row.result?.peak?.to_string())),
    ("reason", |row| match row.result {
        Some(result) => text(result.reason.as_ref()?),
        None => text(row.saved.report.host.reason.as_ref()?),
    }),
    ("warnings", |row| {
        let codes: Vec<&str> = row.result?.warnings.iter().map(|warning| &*warning.code).collect();
        text(&codes.join(" "))
    }),
];

/// Returns the cell for a text that may come from a file or a driver.
///
/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
/// Where the list separator is a semicolon, a cell also starts after each of those.
fn text(text: &str) -> Option<String> {
    let parts: Vec<String> = clean(text).split(';').map(guard_formula).collect();
    Some(parts.join(";"))
}

/// Puts an apostrophe before a cell that starts like a formula, which makes it plain text.
fn guard_formula(cell: &str) -> String {
    let is_formula = cell.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{cell}") } else { cell.to_owned() }
}

/// Returns a row for each result. Without results it is one for each device, or else for the host.
fn rows(saved: &Saved) -> Vec<Row<'_>> {
    let report = &saved.report;
    let mut rows = Vec::new();
    if !report.results.is_empty() {
        for result in &report.results {
            rows.push(Row { saved, device: report.device(&result.device), result: Some(result) });
        }
    } else if !report.devices.is_empty() {
        for device in &report.devices {
            rows.push(Row { saved, device: Some(device), result: None });
        }
    } else {
        rows.push(Row { saved, device: None, result: None });
    }
    rows
}

fn write_table(bytes: &mut Vec<u8>, reports: &[Saved]) -> csv::Result<()> {
    // The writer flushes when it is dropped.
    let mut writer = csv::Writer::from_writer(bytes);
    writer.write_record(FIELDS.iter().map(|(name, _)| name))?;
    for row in reports.iter().flat_map(rows) {
        writer.write_record(FIELDS.iter().map(|(_, read)| read(&row).unwrap_or_default()))?;
    }
    Ok(())
}

pub(crate) fn csv(reports: &[Saved]) -> Result<String> {
    let mut bytes = Vec::new();
    write_table(&mut bytes, reports)
        .map_err(|cause| Error::invalid(format!("cannot write CSV: {cause}")))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
