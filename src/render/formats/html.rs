//! Writes a page as one HTML file, with no script and nothing to fetch.

use super::escape::escape_html;
use super::page::{Column, Page, PageBlock, Table, grid_mark, problem_label};
use crate::report::VerdictStatus;

const HEAD: &str = concat!(
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n",
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n",
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n",
    "<title>devtool report</title>\n<style>\n",
    include_str!("page.css"),
    "</style>\n</head>\n<body>\n<h1>devtool report</h1>\n",
);

/// The strength of the colour in the strongest cell of a heat map.
const MAX_SHADE_PERCENT: f64 = 55.0;

impl Page {
    pub fn to_html(&self) -> String {
        let mut html = HEAD.to_owned();
        for block in self.blocks.iter().filter_map(block_html) {
            html += &block;
            html += "\n";
        }
        html + "</body>\n</html>\n"
    }
}

/// Returns the HTML of a block. A drawing has none, because HTML shows the chart in its place.
fn block_html(block: &PageBlock) -> Option<String> {
    let html = match block {
        PageBlock::Heading(text) => format!("<h2>{}</h2>", escape_html(text)),
        PageBlock::Verdict { status, text } => {
            format!("<h2 class=\"verdict {}\">{}</h2>", status.name(), escape_html(text))
        }
        PageBlock::Problem { status, text, remedy } => {
            problem_html(*status, text, remedy.as_deref())
        }
        PageBlock::Note { label, text } => {
            format!("<p>{}{}</p>", escape_html(label), escape_html(text))
        }
        PageBlock::Table(table) => table_html(table),
        PageBlock::Chart(chart) => chart.to_html(),
        PageBlock::Drawing(_) => return None,
    };
    Some(html)
}

fn problem_html(status: VerdictStatus, text: &str, remedy: Option<&str>) -> String {
    let mut content = format!("<b>{}</b> {}", problem_label(status), escape_html(text));
    if let Some(remedy) = remedy {
        content += &format!("<br><i>Try: {}</i>", escape_html(remedy));
    }
    format!("<p class=\"problem mark-{}\">{content}</p>", status.name())
}

fn table_html(table: &Table) -> String {
    let mut rows = row_html(table, "th", &table.header, &[]);
    for (index, cells) in table.rows.iter().enumerate() {
        let shades = table.shades.get(index).map(Vec::as_slice).unwrap_or_default();
        rows += &row_html(table, "td", cells, shades);
    }
    let class = if table.is_grid { "scroll hosts" } else { "scroll" };
    format!("<div class=\"{class}\"><table>\n{rows}</table></div>")
}

fn row_html(table: &Table, tag: &str, cells: &[String], shades: &[Option<f64>]) -> String {
    let mut html = "<tr>".to_owned();
    for (index, text) in cells.iter().enumerate().take(table.columns.len()) {
        let mut attributes = class_attribute(table, index, text);
        if let Some(Some(share)) = shades.get(index) {
            attributes += &format!(" style=\"--shade:{:.0}%\"", share * MAX_SHADE_PERCENT);
        }
        html += &format!("<{tag}{attributes}>{}</{tag}>", escape_html(text));
    }
    html + "</tr>\n"
}

/// Returns the `class` attribute of a cell with a space before it, or nothing for plain text.
fn class_attribute(table: &Table, column_index: usize, text: &str) -> String {
    // The first column of a grid has the hosts' names.
    if table.is_grid && column_index > 0 {
        for status in VerdictStatus::ALL {
            if grid_mark(status) == text {
                return format!(" class=\"mark-{}\"", status.name());
            }
        }
    }
    match table.columns[column_index] {
        Column::Text(_) => String::new(),
        Column::Name(_) => " class=\"name\"".to_owned(),
        Column::Figure(_) => " class=\"figure\"".to_owned(),
    }
}
