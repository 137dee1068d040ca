//! Writes a page for a terminal.

use super::escape::clean;
use super::page::{Page, PageBlock, Table, problem_label};
use super::terminal_table::draw_in_parts;

/// The terminal's width in characters, and whether to use colour and bold text on it.
#[derive(Clone, Copy)]
pub(crate) struct Style {
    pub width: usize,
    pub colour: bool,
}

impl Page {
    pub fn to_terminal(&self, style: Style) -> String {
        let mut lines = Vec::new();
        let mut previous = None;
        for block in &self.blocks {
            if matches!(block, PageBlock::Chart(_)) {
                continue;
            }
            if previous.is_some_and(|previous| needs_blank_line_between(previous, block)) {
                lines.push(String::new());
            }
            lines.extend(block_lines(block, style));
            previous = Some(block);
        }
        lines.into_iter().map(|line| line + "\n").collect()
    }
}

fn needs_blank_line_between(previous: &PageBlock, next: &PageBlock) -> bool {
    let follows_heading = matches!(previous, PageBlock::Heading(_));
    let continues_remarks = is_remark(previous) && is_remark(next);
    !follows_heading && !continues_remarks
}

fn is_remark(block: &PageBlock) -> bool {
    matches!(block, PageBlock::Note { .. } | PageBlock::Problem { .. })
}

fn block_lines(block: &PageBlock, style: Style) -> Vec<String> {
    match block {
        PageBlock::Heading(text) | PageBlock::Verdict { text, .. } => {
            wrap("", text, style.width).iter().map(|line| bold(line, style)).collect()
        }
        PageBlock::Note { label, text } => wrap(label, text, style.width),
        PageBlock::Problem { status, text, remedy } => {
            let label = format!("{:7}", problem_label(*status));
            let mut lines = wrap(&label, text, style.width);
            if let Some(remedy) = remedy {
                lines.extend(wrap("  try  ", remedy, style.width));
            }
            lines
        }
        PageBlock::Table(table) => table_lines(table, style),
        PageBlock::Drawing(lines) => lines.iter().map(|line| clean(line)).collect(),
        PageBlock::Chart(_) => Vec::new(),
    }
}

fn table_lines(table: &Table, style: Style) -> Vec<String> {
    let mut lines = Vec::new();
    for (index, mut part) in draw_in_parts(table, style.width).into_iter().enumerate() {
        if index > 0 {
            lines.push(String::new());
        }
        if let Some(header) = part.first_mut() {
            *header = bold(header, style);
        }
        lines.extend(part);
    }
    lines
}

fn bold(line: &str, style: Style) -> String {
    console::style(line).bold().force_styling(style.colour).to_string()
}

/// Wraps a text that starts with a label. Later lines are indented by the width of the label.
fn wrap(label: &str, text: &str, width: usize) -> Vec<String> {
    let indent = " ".repeat(label.chars().count());
    let label = clean(label);
    let options = textwrap::Options::new(width)
        .initial_indent(&label)
        .subsequent_indent(&indent)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(&clean(text), options).into_iter().map(String::from).collect()
}
