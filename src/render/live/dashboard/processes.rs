//! The processes' lines.

use std::cmp::Reverse;

use ratatui::style::Stylize;
use ratatui::text::Line;

use super::cells::{left, right, widest};
use crate::report::Snapshot;
use crate::units::format_bytes;

const HEADER: [&str; 5] = ["Device", "PID", "User", "Memory", "Command"];

/// With their header first, if there are any. `hosts` has each one's name, which may be empty.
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
    let [device, pid, user, memory] = [(0, width / 3), (1, 10), (2, width / 7), (3, 10)]
        .map(|(index, most)| widest(rows.iter().map(|row| &row[index])).min(most));
    let line = |row: &[String; 5]| {
        let cells = [
            left(&row[0], device),
            right(&row[1], pid),
            left(&row[2], user),
            right(&row[3], memory),
        ];
        Line::from(left(&format!("{} {}", cells.join(" "), row[4]), width))
    };
    let mut lines: Vec<Line<'static>> = rows.iter().map(line).collect();
    lines[0] = lines[0].clone().bold().underlined();
    lines
}
