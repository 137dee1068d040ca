//! What devices or hosts did between them, for each rate that was measured on all at once.

use crate::bench::{HOSTS, place_in_tables};
use crate::render::formats::page::{Column, Page, Table};
use crate::render::wording::labels::{asked_labels, asked_size, with_labels};
use crate::render::wording::words::in_unit;
use crate::report::{Measurement, Saved};
use crate::statistics::grouped;
use crate::units::format_bytes;

/// No two machines can have one of these mounted at once.
const LOCAL_FILE_SYSTEMS: [&str; 10] =
    ["ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "tmpfs", "overlay", "apfs"];

fn is_a_shared_rate(result: &Measurement) -> bool {
    result.integer("together") > Some(1) && result.unit != "s"
}

fn new_table() -> Table {
    let figures = ["Devices", "Slowest", "Total"].map(Column::Figure);
    Table::new([Column::Name("Test")].into_iter().chain(figures))
}

/// Returns the row for results that ran at the same time, or `None` if none has a figure.
/// `expected` is the number of devices that should have run.
fn row(step: &[&Measurement], expected: u64) -> Option<Vec<String>> {
    let first = step.first()?;
    let rates: Vec<f64> = step.iter().filter_map(|result| result.figure()).collect();
    let slowest = rates.iter().copied().reduce(f64::min)?;
    let mut name = first.test.clone();
    if let Some(bytes) = asked_size(first) {
        name += &format!(" {}", format_bytes(bytes));
    }
    let mut devices = rates.len().to_string();
    if (rates.len() as u64) < expected {
        devices += &format!(" of {expected}");
    }
    Some(vec![
        with_labels(name, &asked_labels(first, None)),
        devices,
        in_unit(slowest, first),
        in_unit(rates.iter().sum(), first),
    ])
}

pub(crate) fn within_host(page: &mut Page, results: &[Measurement]) {
    let mut together: Vec<&Measurement> = results.iter().filter(|r| is_a_shared_rate(r)).collect();
    together.retain(|result| result.integer(HOSTS).is_none());
    together.sort_by_cached_key(|result| place_in_tables(&result.test));
    let mut turns = Vec::new();
    for (_, repeats) in
        grouped(together, |result| (&result.route, &result.test, asked_size(result)))
    {
        turns.extend(repeats.into_iter().enumerate());
    }
    let mut table = new_table();
    for (_, step) in grouped(turns, |(turn, result)| (&result.test, asked_size(result), *turn)) {
        let step: Vec<&Measurement> = step.into_iter().map(|(_, result)| result).collect();
        table.rows.extend(row(&step, step.len() as u64));
    }
    if !table.rows.is_empty() {
        page.heading("All together");
        page.table(table);
    }
}

/// Adds the totals of hosts that ran in step. Reports from separate runs have no totals.
pub(crate) fn across_hosts(page: &mut Page, reports: &[Saved]) {
    let mut in_step = Vec::new();
    for saved in reports {
        let results = saved.report.results.iter().filter(|result| result.integer(HOSTS).is_some());
        in_step.extend(
            results.filter(|result| is_a_shared_rate(result)).map(|result| (saved, result)),
        );
    }
    let mut table = new_table();
    for (_, step) in grouped(&in_step, |(_, result)| &result.key) {
        let expected = step[0].1.integer("together").unwrap_or(0);
        let devices = grouped(&step, |(saved, result)| (saved.host(), &result.route)).len();
        if devices == step.len() && devices as u64 <= expected {
            let results: Vec<&Measurement> = step.iter().map(|(_, result)| *result).collect();
            table.rows.extend(row(&results, expected));
        }
    }
    if table.rows.is_empty() || reports.len() < 2 {
        return;
    }
    page.heading("All hosts together");
    page.table(table);
    let machines = grouped(&in_step, |(saved, _)| &saved.report.host.name).len();
    let local = in_step.iter().find_map(|(saved, result)| local_file_system(saved, result));
    if let Some(name) = local
        && machines > 1
    {
        page.note(format!("No two hosts share {name}, so these totals add up separate disks."));
    }
}

fn local_file_system<'a>(saved: &'a Saved, result: &Measurement) -> Option<&'a str> {
    let name = saved.report.device(&result.device)?.disk.as_ref()?.file_system.as_deref()?;
    LOCAL_FILE_SYSTEMS.contains(&name).then_some(name)
}
