//! Fits a table into the width of a terminal.

use comfy_table::{CellAlignment, ColumnConstraint, Width, presets};
use textwrap::core::display_width;

use super::escape::clean;
use super::page::{Column, Table};

/// The width of the longest word that is never broken, which is enough for a UUID. Longer words are
/// usually paths.
const MAX_WORD_WIDTH: usize = 44;

/// The narrowest width to which text is wrapped.
const MIN_TEXT_WIDTH: usize = 12;

/// The widths between which a column can be drawn.
#[derive(Clone, Copy)]
struct ColumnWidths {
    /// The index of the column in its table.
    index: usize,
    /// The width of the column when its cells are wrapped as much as is allowed.
    min: usize,
    /// The width of the column when no cell is wrapped.
    max: usize,
}

/// Draws a table, and returns the lines of each of its parts. A table that is too wide has several
/// parts, and each part repeats the key columns.
pub(super) fn draw_in_parts(table: &Table, width: usize) -> Vec<Vec<String>> {
    let parts = split_into_parts(table, width);
    parts.into_iter().map(|columns| draw_part(table, columns, width)).collect()
}

fn measure_column(table: &Table, index: usize, width: usize) -> ColumnWidths {
    let cells: Vec<String> =
        table.rows.iter().chain([&table.header]).map(|row| clean(&row[index])).collect();
    let max = cells.iter().map(|cell| display_width(cell)).fold(1, usize::max);
    let avoids_wrapping = matches!(table.columns[index], Column::Name(_) | Column::Figure(_));
    if avoids_wrapping && max <= width / 2 {
        return ColumnWidths { index, min: max, max };
    }
    let mut min = MIN_TEXT_WIDTH;
    for word in cells.iter().flat_map(|cell| cell.split(' ')) {
        let mut word_width = display_width(word);
        if word_width > MAX_WORD_WIDTH {
            word_width = word_width.min(width / 3);
        }
        min = min.max(word_width);
    }
    ColumnWidths { index, min: min.min(max), max }
}

/// Returns the narrowest width of these columns, with one space between each two.
fn min_width(columns: &[ColumnWidths]) -> usize {
    let gaps = columns.len().saturating_sub(1);
    columns.iter().map(|column| column.min).sum::<usize>() + gaps
}

/// Returns the columns of each part of the table.
fn split_into_parts(table: &Table, width: usize) -> Vec<Vec<ColumnWidths>> {
    let columns: Vec<ColumnWidths> =
        (0..table.columns.len()).map(|index| measure_column(table, index, width)).collect();
    let key_count = columns.len().min(1 + table.extra_key_columns);
    let (keys, others) = columns.split_at(key_count);
    let mut parts = Vec::new();
    let mut current = keys.to_vec();
    // A column without a title belongs to the one before it.
    for group in others.chunk_by(|_, next| table.header[next.index].is_empty()) {
        let extended = [&current, group].concat();
        let has_more_than_keys = current.len() > keys.len();
        if min_width(&extended) > width && has_more_than_keys {
            parts.push(current);
            current = [keys, group].concat();
        } else {
            current = extended;
        }
    }
    parts.push(current);
    parts
}

/// Returns the number of spaces between columns. It is two, unless one space keeps the cells from
/// wrapping or the table is too wide with two.
fn choose_gap(columns: &[ColumnWidths], width: usize) -> usize {
    let gaps = columns.len().saturating_sub(1);
    let unwrapped: usize = columns.iter().map(|column| column.max).sum();
    let one_space_avoids_wrapping = unwrapped + gaps <= width && width < unwrapped + 2 * gaps;
    let two_spaces_overflow = min_width(columns) + gaps > width;
    if one_space_avoids_wrapping || two_spaces_overflow { 1 } else { 2 }
}

/// Shares out the spare width. Each character goes to the narrowest column that still wraps.
fn widen(columns: &mut [ColumnWidths], spare_width: usize) {
    for _ in 0..spare_width {
        let wrapped = columns.iter_mut().filter(|column| column.min < column.max);
        let Some(narrowest) = wrapped.min_by_key(|column| column.min) else { break };
        narrowest.min += 1;
    }
}

fn draw_part(table: &Table, mut columns: Vec<ColumnWidths>, width: usize) -> Vec<String> {
    let gap = choose_gap(&columns, width);
    let gaps = columns.len().saturating_sub(1);
    let used_width = min_width(&columns) + (gap - 1) * gaps;
    widen(&mut columns, width.saturating_sub(used_width));

    let mut drawn = comfy_table::Table::new();
    drawn.load_style(presets::NOTHING);
    for row in std::iter::once(&table.header).chain(&table.rows) {
        drawn.add_row(columns.iter().map(|column| clean(&row[column.index])));
    }
    for (position, (drawn_column, column)) in drawn.column_iter_mut().zip(&columns).enumerate() {
        let is_last = position + 1 == columns.len();
        let padding = if is_last { 0 } else { gap };
        let padded_width = u16::try_from(column.min + padding).unwrap_or(u16::MAX);
        drawn_column.set_padding((0, padding as u16));
        drawn_column.set_constraint(ColumnConstraint::Absolute(Width::Fixed(padded_width)));
        if matches!(table.columns[column.index], Column::Figure(_)) {
            drawn_column.set_cell_alignment(CellAlignment::Right);
        }
    }
    drawn.lines().map(|line| line.trim_end().to_owned()).collect()
}
