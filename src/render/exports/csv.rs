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

type Field = (&'static str, fn(&Row<'_>) -> Option<String>);

const FIELDS: &[Field] = &[
    ("file", |row| text(&row.saved.file)),
    ("host", |row| text(row.saved.report.host.label()?)),
    ("created", |row| text(&row.saved.report.created)),
    ("complete", |row| Some(row.saved.report.complete.to_string())),
    ("device", |row| text(row.result.map(|r| &r.device).or(row.device.map(|d| &d.id))?)),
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
    ("reason", |row| {
        text(row.result.map_or(&row.saved.report.host.reason, |r| &r.reason).as_ref()?)
    }),
    ("warnings", |row| {
        text(&row.result?.warnings.iter().map(|w| &*w.code).collect::<Vec<_>>().join(" "))
    }),
];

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

fn rows(saved: &Saved) -> Vec<Row<'_>> {
    let (report, row) = (&saved.report, |device, result| Row { saved, device, result });
    match (&report.results[..], &report.devices[..]) {
        ([], []) => vec![row(None, None)],
        ([], devices) => devices.iter().map(|device| row(Some(device), None)).collect(),
        (results, _) => results.iter().map(|r| row(report.device(&r.device), Some(r))).collect(),
    }
}

pub(crate) fn csv(reports: &[Saved]) -> Result<String> {
    let mut bytes = Vec::new();
    let mut writer = csv::Writer::from_writer(&mut bytes);
    let write = |writer: &mut csv::Writer<_>| {
        writer.write_record(FIELDS.iter().map(|(name, _)| name))?;
        reports.iter().flat_map(rows).try_for_each(|row| {
            writer.write_record(FIELDS.iter().map(|(_, field)| field(&row).unwrap_or_default()))
        })
    };
    write(&mut writer).map_err(|cause| Error::invalid(format!("cannot write CSV: {cause}")))?;
    drop(writer);
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
