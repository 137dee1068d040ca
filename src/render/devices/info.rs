//! The capability table, with devices side by side and identical cards in one column.

use super::facts::{self, DeviceFact, cell};
use super::list;
use crate::device::{DeviceInfo, DeviceKind};
use crate::render::formats::page::{Column, Page, Table};
use crate::render::wording::ranges::folded;
use crate::report::Report;
use crate::statistics::grouped;

/// The characters that are allowed for the facts' titles.
const TITLE_WIDTH: usize = 21;
/// The characters that are allowed for each column of devices.
const COLUMN_WIDTH: usize = 28;

fn names(devices: &[&DeviceInfo]) -> String {
    folded(devices.iter().map(|device| &*device.id))
}

fn differs(fact: &DeviceFact, devices: &[&DeviceInfo]) -> bool {
    devices.iter().any(|device| cell(fact, device) != cell(fact, devices[0]))
}

fn or_dash(cell: Option<String>) -> String {
    cell.unwrap_or("-".to_owned())
}

/// Returns a table with a column for each group of identical devices, and their shared facts.
fn in_common(columns: &[Vec<&DeviceInfo>]) -> Table {
    let mut table = Table::new([Column::Name("")]);
    for alike in columns {
        table.add_column(Column::Text, names(alike));
    }
    for fact in facts::all() {
        let has_shared_value =
            columns.iter().any(|alike| !differs(fact, alike) && cell(fact, alike[0]).is_some());
        if !has_shared_value {
            continue;
        }
        let (title, ..) = *fact;
        let mut row = vec![title.to_owned()];
        for alike in columns {
            if differs(fact, alike) {
                row.push("see below".to_owned());
            } else {
                row.push(or_dash(cell(fact, alike[0])));
            }
        }
        table.rows.push(row);
    }
    table
}

/// Returns a table of the facts in which devices of one model differ. It has no rows if none does.
fn differences(alike: &[&DeviceInfo]) -> Table {
    let differing: Vec<&DeviceFact> = facts::all().filter(|fact| differs(fact, alike)).collect();
    let titles = ["Device"].into_iter().chain(differing.iter().map(|(title, ..)| *title));
    let mut table = Table::new(titles.map(Column::Name));
    if differing.is_empty() {
        return table;
    }
    for device in alike {
        let mut row = vec![device.id.clone()];
        row.extend(differing.iter().map(|fact| or_dash(cell(fact, device))));
        table.rows.push(row);
    }
    table
}

/// Shows the chosen devices, as many columns to a table as `width` has room for.
pub(crate) fn info(report: &Report, width: usize) -> Page {
    let chosen = grouped(&report.chosen, |id| *id);
    let devices = chosen.iter().filter_map(|(id, _)| report.device(id));
    // GPUs share a column if they have the same name and backend. Any other device has its own.
    let models = grouped(devices, |device| match &device.name {
        Some(name) if device.kind == DeviceKind::Gpu => (Some(name), device.id.split(':').next()),
        _ => (None, Some(&*device.id)),
    });
    let columns: Vec<Vec<&DeviceInfo>> = models.into_iter().map(|(_, alike)| alike).collect();
    let mut page = Page::default();
    let columns_per_table = (width.saturating_sub(TITLE_WIDTH) / COLUMN_WIDTH).max(1);
    for columns in columns.chunks(columns_per_table) {
        page.table(in_common(columns));
        for alike in columns {
            page.table(differences(alike));
        }
    }
    page.append(list::failures(report));
    page
}
