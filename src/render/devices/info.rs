//! The capability table, with devices side by side and identical cards in one column.

use super::facts::{self, DeviceFact, cell};
use super::list;
use crate::device::{DeviceInfo, DeviceKind};
use crate::render::formats::page::{Column, Page, Table};
use crate::render::wording::ranges::folded;
use crate::report::Report;
use crate::statistics::grouped;

fn names(devices: &[&DeviceInfo]) -> String {
    folded(devices.iter().map(|device| &*device.id))
}

fn differs(fact: &DeviceFact, devices: &[&DeviceInfo]) -> bool {
    devices.iter().any(|device| cell(fact, device) != cell(fact, devices[0]))
}

fn or_dash(cell: Option<String>) -> String {
    cell.unwrap_or("-".to_owned())
}

fn in_common(columns: &[Vec<&DeviceInfo>]) -> Table {
    let mut table = Table::new([Column::Name("")]);
    for alike in columns {
        table.add_column(Column::Text, names(alike));
    }
    for fact in facts::all() {
        if columns.iter().any(|alike| !differs(fact, alike) && cell(fact, alike[0]).is_some()) {
            let cells = columns.iter().map(|alike| {
                if differs(fact, alike) {
                    "see below".to_owned()
                } else {
                    or_dash(cell(fact, alike[0]))
                }
            });
            table.rows.push([fact.0.to_owned()].into_iter().chain(cells).collect());
        }
    }
    table
}

fn differences(alike: &[&DeviceInfo]) -> Table {
    let differing: Vec<&DeviceFact> = facts::all().filter(|fact| differs(fact, alike)).collect();
    let titles = ["Device"].into_iter().chain(differing.iter().map(|fact| fact.0));
    let mut table = Table::new(titles.map(Column::Name));
    for device in alike.iter().filter(|_| !differing.is_empty()) {
        let cells = differing.iter().map(|fact| or_dash(cell(fact, device)));
        table.rows.push([device.id.clone()].into_iter().chain(cells).collect());
    }
    table
}

/// Shows the chosen devices, as many columns to a table as `width` has room for.
pub(crate) fn info(report: &Report, width: usize) -> Page {
    let chosen = grouped(&report.chosen, |id| *id);
    let devices = chosen.iter().filter_map(|(id, _)| report.device(id));
    let models = grouped(devices, |device| match &device.name {
        Some(name) if device.kind == DeviceKind::Gpu => (Some(name), device.id.split(':').next()),
        _ => (None, Some(&*device.id)),
    });
    let columns: Vec<Vec<&DeviceInfo>> = models.into_iter().map(|(_, alike)| alike).collect();
    let mut page = Page::default();
    for columns in columns.chunks((width.saturating_sub(21) / 28).max(1)) {
        page.table(in_common(columns));
        for alike in columns {
            page.table(differences(alike));
        }
    }
    page.append(list::failures(report));
    page
}
