//! A page of headings, tables, notes and charts, apart from its format.
//!
//! Each format cleans all text on its way out, so nothing that a driver or a file says can reach
//! a terminal as a control sequence, or a browser as markup.

use crate::render::charts::chart::Chart;
use crate::report::VerdictStatus;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Column {
    /// Wraps when the table is too wide.
    Text(&'static str),
    /// Wraps only in a very narrow terminal.
    Name(&'static str),
    /// Never wraps, and is aligned to the right.
    Figure(&'static str),
}

#[derive(Default)]
pub(crate) struct Table {
    pub columns: Vec<Column>,
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// For a heat map, each cell's share of the largest.
    pub shades: Vec<Vec<Option<f64>>>,
    /// How many columns after the first are also needed to tell the rows apart.
    pub more_keys: usize,
    /// Whether its cells are statuses, which a browser shows in colour.
    pub is_grid: bool,
}

impl Table {
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        let columns: Vec<Column> = columns.into_iter().collect();
        let header = columns.iter().map(
            |(Column::Text(title) | Column::Name(title) | Column::Figure(title))| {
                (*title).to_owned()
            },
        );
        Self { header: header.collect(), columns, ..Self::default() }
    }

    /// Adds a column whose title is data.
    pub fn column(&mut self, column: fn(&'static str) -> Column, title: String) {
        self.columns.push(column(""));
        self.header.push(title);
    }

    /// Puts a column before the others, with the same text in each row.
    pub fn on_host(mut self, host: &str) -> Self {
        self.columns.insert(0, Column::Name("Host"));
        self.header.insert(0, "Host".to_owned());
        self.rows.iter_mut().for_each(|row| row.insert(0, host.to_owned()));
        self.more_keys += 1;
        self
    }

    pub fn without_empty_columns(mut self) -> Self {
        for at in (0..self.columns.len()).rev() {
            if self.rows.iter().all(|row| row[at].is_empty()) {
                self.more_keys = self.more_keys.saturating_sub((at <= self.more_keys).into());
                self.columns.remove(at);
                self.header.remove(at);
                self.rows.iter_mut().for_each(|row| drop(row.remove(at)));
            }
        }
        self
    }
}

pub(crate) enum Block {
    Heading(String),
    /// The answer that a page opens with.
    Verdict(VerdictStatus, String),
    /// Something that is wrong, with its remedy. One that passes is only a note.
    Problem(VerdictStatus, String, Option<String>),
    Table(Table),
    /// A paragraph after a label, such as a footnote's number.
    Note(String, String),
    /// A chart as lines of text, for formats that cannot draw.
    Drawing(Vec<String>),
    /// A chart for formats that can.
    Chart(Chart),
}

/// The word before a problem.
pub(crate) fn problem_label(status: VerdictStatus) -> &'static str {
    match status {
        VerdictStatus::Pass => "note",
        VerdictStatus::Inconclusive => "UNSURE",
        VerdictStatus::Fail => "FAULT",
    }
}

#[derive(Default)]
pub(crate) struct Page(pub(crate) Vec<Block>);

impl Page {
    pub(crate) fn heading(&mut self, text: impl Into<String>) {
        self.0.push(Block::Heading(text.into()));
    }

    pub(crate) fn table(&mut self, table: Table) {
        if !table.rows.is_empty() {
            self.0.push(Block::Table(table));
        }
    }

    pub(crate) fn labelled(&mut self, label: impl Into<String>, text: impl Into<String>) {
        self.0.push(Block::Note(label.into(), text.into()));
    }

    pub fn note(&mut self, text: impl Into<String>) {
        self.labelled("", text);
    }

    pub(crate) fn chart(&mut self, chart: Option<Chart>) {
        self.0.extend(chart.map(Block::Chart));
    }

    pub fn append(&mut self, other: Page) {
        self.0.extend(other.0);
    }
}
