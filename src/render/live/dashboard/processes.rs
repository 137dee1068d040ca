//! The dashboard's list of the processes that use each device.

use std::cmp::Reverse;

use ratatui::style::Stylize;
use ratatui::text::Line;

use super::cells::{left, right, widest};
use crate::report::Snapshot;
use crate::units::format_bytes;

const HEADER: [&str; 5] = ["Device", "PID", "User", "Memory", "Command"];

/// Returns a header and a line for each process, or nothing if there is no process. Each of `hosts`
/// is a name, which may be empty, and that host's snapshot.
pub(super) fn lines<'a>(
    hosts: impl Iterator<Item = (&'a str, &'a Snapshot)>,
    width: usize,
) -> Vec<Line<'static>> {
    let mut rows = vec![HEADER.map(String::from)];
    for (host, Snapshot { report, commands }) in hosts {
        for device in &report.devices {
            let listed = device.readings.iter().flat_map(|readings| &readings.processes);
            let mut processes: Vec<_> = listed.flatten().collect();
            processes.sort_by_key(|process| Reverse(process.used_bytes));
            for process in processes {
                let command = commands.iter().find(|command| command.pid == process.pid);
                let cells = [
                    Some(format!("{host} {}", device.id).trim_start().to_owned()),
                    Some(process.pid.to_string()),
                    command.and_then(|command| command.user.clone()),
                    process.used_bytes.map(format_bytes),
                    command.and_then(|command| command.line.clone()).or(process.name.clone()),
                ];
                rows.push(cells.map(|cell| cell.unwrap_or("-".to_owned())));
            }
        }
    }
    if rows.len() == 1 {
        return Vec::new();
    }
    let device_width = column_width(&rows, 0).min(width / 3);
    let pid_width = column_width(&rows, 1).min(10);
    let user_width = column_width(&rows, 2).min(width / 7);
    let memory_width = column_width(&rows, 3).min(10);
    let mut lines = Vec::new();
    for [device, pid, user, memory, command] in &rows {
        let cells = [
            left(device, device_width),
            right(pid, pid_width),
            left(user, user_width),
            right(memory, memory_width),
        ];
        lines.push(Line::from(left(&format!("{} {command}", cells.join(" ")), width)));
    }
    lines[0] = lines[0].clone().bold().underlined();
    lines
}

fn column_width(rows: &[[String; 5]], column: usize) -> usize {
    widest(rows.iter().map(|row| &row[column]))
}
