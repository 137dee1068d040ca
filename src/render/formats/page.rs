//! A page of headings, tables, notes and charts, which does not depend on any output format.
//!
//! Each format cleans all text on its way out, so nothing that a driver or a file says can reach
//! a terminal as a control sequence, or a browser as markup.

use crate::render::charts::chart::Chart;
use crate::report::VerdictStatus;

/// A column of a table, with its title. The variant decides how the cells are laid out.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Column {
    /// A column that wraps when the table is too wide.
    Text(&'static str),
    /// A column that wraps only in a very narrow terminal.
    Name(&'static str),
    /// A column that is aligned to the right, and wraps no sooner than a name does.
    Figure(&'static str),
}

impl Column {
    fn title(self) -> &'static str {
        match self {
            Self::Text(title) | Self::Name(title) | Self::Figure(title) => title,
        }
    }
}

#[derive(Default)]
pub(crate) struct Table {
    pub columns: Vec<Column>,
    /// The title that is shown above each column.
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// The strength of each cell's colour in a heat map, as a share of the strongest.
    pub shades: Vec<Vec<Option<f64>>>,
    /// The number of columns after the first that are also needed to tell the rows apart.
    pub extra_key_columns: usize,
    /// Whether the cells hold the text of [`grid_mark`], which a browser shows in colour.
    pub is_grid: bool,
}

impl Table {
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        let columns: Vec<Column> = columns.into_iter().collect();
        let header = columns.iter().map(|column| column.title().to_owned()).collect();
        Self { header, columns, ..Self::default() }
    }

    /// Adds a column whose title is known only at run time. `kind` is a variant of [`Column`].
    pub fn add_column(&mut self, kind: fn(&'static str) -> Column, title: String) {
        self.columns.push(kind(""));
        self.header.push(title);
    }

    /// Inserts a column into the header. The caller adds its cells to the rows.
    pub fn insert_column(&mut self, index: usize, column: Column) {
        self.columns.insert(index, column);
        self.header.insert(index, column.title().to_owned());
    }

    /// Puts a column before the others, with this host's name in each row.
    pub fn with_host_column(mut self, host: &str) -> Self {
        self.insert_column(0, Column::Name("Host"));
        for row in &mut self.rows {
            row.insert(0, host.to_owned());
        }
        self.extra_key_columns += 1;
        self
    }

    /// Removes each column that has no text in any row.
    pub fn without_empty_columns(mut self) -> Self {
        for index in (0..self.columns.len()).rev() {
            if self.rows.iter().all(|row| row[index].is_empty()) {
                self.remove_column(index);
            }
        }
        self
    }

    fn remove_column(&mut self, index: usize) {
        if index <= self.extra_key_columns {
            self.extra_key_columns = self.extra_key_columns.saturating_sub(1);
        }
        self.columns.remove(index);
        self.header.remove(index);
        for row in &mut self.rows {
            row.remove(index);
        }
    }
}

/// One element of a page.
pub(crate) enum PageBlock {
    Heading(String),
    /// The overall answer, which opens or closes a page.
    Verdict {
        status: VerdictStatus,
        text: String,
    },
    /// Something that is wrong, with its remedy. A problem whose status is a pass is only a note.
    Problem {
        status: VerdictStatus,
        text: String,
        remedy: Option<String>,
    },
    Table(Table),
    /// A paragraph after a label, such as a footnote's number.
    Note {
        label: String,
        text: String,
    },
    /// A chart as lines of text, for the terminal and for Markdown.
    Drawing(Vec<String>),
    /// A chart as a picture, for HTML.
    Chart(Chart),
}

/// Returns the word that stands before a problem.
pub(crate) fn problem_label(status: VerdictStatus) -> &'static str {
    match status {
        VerdictStatus::Pass => "note",
        VerdictStatus::Inconclusive => "UNSURE",
        VerdictStatus::Fail => "FAULT",
    }
}

/// Returns the text that shows a status in a cell of a grid.
pub(crate) fn grid_mark(status: VerdictStatus) -> &'static str {
    match status {
        VerdictStatus::Pass => "ok",
        VerdictStatus::Inconclusive => "?",
        VerdictStatus::Fail => "FAIL",
    }
}

/// What a command shows, as blocks from top to bottom. Most methods add one block at the end.
#[derive(Default)]
pub(crate) struct Page {
    pub(crate) blocks: Vec<PageBlock>,
}

impl Page {
    pub(crate) fn heading(&mut self, text: impl Into<String>) {
        self.blocks.push(PageBlock::Heading(text.into()));
    }

    pub(crate) fn verdict(&mut self, status: VerdictStatus, text: String) {
        self.blocks.push(PageBlock::Verdict { status, text });
    }

    pub(crate) fn problem(&mut self, status: VerdictStatus, text: String, remedy: Option<String>) {
        self.blocks.push(PageBlock::Problem { status, text, remedy });
    }

    /// Adds a table, unless it has no rows.
    pub(crate) fn table(&mut self, table: Table) {
        if !table.rows.is_empty() {
            self.blocks.push(PageBlock::Table(table));
        }
    }

    /// Adds a paragraph that starts with a label.
    pub(crate) fn labelled(&mut self, label: impl Into<String>, text: impl Into<String>) {
        self.blocks.push(PageBlock::Note { label: label.into(), text: text.into() });
    }

    /// Adds a paragraph without a label.
    pub fn note(&mut self, text: impl Into<String>) {
        self.labelled("", text);
    }

    pub(crate) fn drawing(&mut self, lines: Vec<String>) {
        self.blocks.push(PageBlock::Drawing(lines));
    }

    pub(crate) fn chart(&mut self, chart: Chart) {
        self.blocks.push(PageBlock::Chart(chart));
    }

    pub fn append(&mut self, other: Page) {
        self.blocks.extend(other.blocks);
    }
}
