//! A page on a terminal.

use comfy_table::{CellAlignment, ColumnConstraint, Width, presets};
use textwrap::core::display_width;

use super::escape::clean;
use super::page::{Block, Column, Page, Table, problem_label};

#[derive(Clone, Copy)]
pub(crate) struct Style {
    pub width: usize,
    pub colour: bool,
}

/// A UUID is kept whole. Longer words are paths and the like, which may be broken.
const MAX_WORD: usize = 44;

/// Text is not wrapped more narrowly than this.
const MIN_TEXT_WIDTH: usize = 12;

/// A column's place in its table, and the widths between which it can be drawn.
#[derive(Clone, Copy)]
struct Room {
    at: usize,
    least: usize,
    most: usize,
}

/// With one space between columns.
fn min_width(rooms: &[Room]) -> usize {
    rooms.iter().map(|room| room.least + 1).sum::<usize>().saturating_sub(1)
}

impl Table {
    fn room(&self, at: usize, width: usize) -> Room {
        let cells: Vec<String> =
            self.rows.iter().chain([&self.header]).map(|row| clean(&row[at])).collect();
        let most = cells.iter().map(|cell| display_width(cell)).fold(1, usize::max);
        let words = cells.iter().flat_map(|cell| cell.split(' ')).map(display_width);
        let least = match self.columns[at] {
            Column::Name(_) | Column::Figure(_) if most <= width / 2 => most,
            _ => words
                .map(|word| if word > MAX_WORD { word.min(width / 3) } else { word })
                .fold(MIN_TEXT_WIDTH, usize::max),
        };
        Room { at, least: least.min(most), most }
    }

    /// The columns of each part. A table that is too wide goes on below, with its keys repeated.
    fn parts(&self, width: usize) -> Vec<Vec<Room>> {
        let rooms: Vec<Room> = (0..self.columns.len()).map(|at| self.room(at, width)).collect();
        let (keys, others) = rooms.split_at(rooms.len().min(1 + self.more_keys));
        let mut parts = vec![keys.to_vec()];
        // A column without a title belongs to the one before it.
        for together in others.chunk_by(|_, next| self.header[next.at].is_empty()) {
            let last = parts.len() - 1;
            let longer = [&parts[last], together].concat();
            match min_width(&longer) > width && parts[last].len() > keys.len() {
                true => parts.push([keys, together].concat()),
                false => parts[last] = longer,
            }
        }
        parts
    }

    fn lines(&self, mut rooms: Vec<Room>, width: usize) -> Vec<String> {
        let gaps = rooms.len().saturating_sub(1);
        let unwrapped: usize = rooms.iter().map(|room| room.most).sum();
        // Narrower gaps are better than a wrapped cell, if they are enough.
        let is_tight = (unwrapped + gaps..unwrapped + 2 * gaps).contains(&width)
            || min_width(&rooms) + gaps > width;
        let gap = if is_tight { 1 } else { 2 };
        for _ in min_width(&rooms) + (gap - 1) * gaps..width {
            let wrapped = rooms.iter_mut().filter(|room| room.least < room.most);
            let Some(narrowest) = wrapped.min_by_key(|room| room.least) else { break };
            narrowest.least += 1;
        }
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING);
        for row in std::iter::once(&self.header).chain(&self.rows) {
            table.add_row(rooms.iter().map(|room| clean(&row[room.at])));
        }
        for (nth, (column, room)) in table.column_iter_mut().zip(&rooms).enumerate() {
            let gap = if nth == gaps { 0 } else { gap };
            let whole = (room.least + gap).min(u16::MAX.into()) as u16;
            column.set_padding((0, gap as u16));
            column.set_constraint(ColumnConstraint::Absolute(Width::Fixed(whole)));
            if matches!(self.columns[room.at], Column::Figure(_)) {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        table.lines().map(|line| line.trim_end().to_owned()).collect()
    }
}

impl Page {
    pub fn to_terminal(&self, style: Style) -> String {
        let bold =
            |line: &String| console::style(line).bold().force_styling(style.colour).to_string();
        let wrap = |label: &str, text: &str| -> Vec<String> {
            let (label, indent) = (clean(label), " ".repeat(label.chars().count()));
            let options = textwrap::Options::new(style.width)
                .initial_indent(&label)
                .subsequent_indent(&indent);
            let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
            textwrap::wrap(&clean(text), options).into_iter().map(String::from).collect()
        };
        let (mut lines, mut previous) = (Vec::new(), None);
        for block in self.0.iter().filter(|block| !matches!(block, Block::Chart(_))) {
            if !matches!(
                (previous, block),
                (None | Some(&Block::Heading(_)), _)
                    | (
                        Some(Block::Note(..) | Block::Problem(..)),
                        Block::Note(..) | Block::Problem(..)
                    )
            ) {
                lines.push(String::new());
            }
            match block {
                Block::Heading(text) | Block::Verdict(_, text) => {
                    lines.extend(wrap("", text).iter().map(bold))
                }
                Block::Note(label, text) => lines.extend(wrap(label, text)),
                Block::Problem(status, text, remedy) => {
                    lines.extend(wrap(&format!("{:7}", problem_label(*status)), text));
                    lines.extend(remedy.iter().flat_map(|remedy| wrap("  try  ", remedy)));
                }
                Block::Drawing(drawn) => lines.extend(drawn.iter().map(|line| clean(line))),
                Block::Chart(_) => {}
                Block::Table(table) => {
                    for (nth, part) in table.parts(style.width).into_iter().enumerate() {
                        let mut drawn = table.lines(part, style.width).into_iter();
                        lines.extend((nth > 0).then(String::new));
                        lines.extend(drawn.next().as_ref().map(bold).into_iter().chain(drawn));
                    }
                }
            }
            previous = Some(block);
        }
        lines.into_iter().map(|line| line + "\n").collect()
    }
}
