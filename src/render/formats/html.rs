//! A page as one HTML file, with no script and nothing to fetch.

use super::escape::escape_html;
use super::page::{Block, Column, Page, Table, problem_label};
use crate::render::verdicts::grid::MARKS;

const HEAD: &str = concat!(
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n",
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n",
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n",
    "<title>devtool report</title>\n<style>\n",
    include_str!("page.css"),
    "</style>\n</head>\n<body>\n<h1>devtool report</h1>\n",
);

fn table(table: &Table) -> String {
    let row = |tag: &str, cells: &[String], shades: Option<&Vec<Option<f64>>>| {
        let cell = |(at, (text, column)): (usize, (&String, &Column))| {
            let mark = MARKS.iter().find(|(_, mark)| table.is_grid && at > 0 && mark == text);
            let class = match (column, mark) {
                (_, Some((status, _))) => format!(" class=\"mark-{}\"", status.name()),
                (Column::Text(_), _) => String::new(),
                (Column::Name(_), _) => " class=\"name\"".to_owned(),
                (Column::Figure(_), _) => " class=\"figure\"".to_owned(),
            };
            let shade = shades.and_then(|shades| *shades.get(at)?);
            let style = shade.map(|share| format!(" style=\"--shade:{:.0}%\"", share * 55.0));
            format!("<{tag}{class}{}>{}</{tag}>", style.unwrap_or_default(), escape_html(text))
        };
        let cells: String = cells.iter().zip(&table.columns).enumerate().map(cell).collect();
        format!("<tr>{cells}</tr>\n")
    };
    let body =
        table.rows.iter().enumerate().map(|(at, cells)| row("td", cells, table.shades.get(at)));
    let (head, body) = (row("th", &table.header, None), body.collect::<String>());
    let class = if table.is_grid { "scroll hosts" } else { "scroll" };
    format!("<div class=\"{class}\"><table>\n{head}{body}</table></div>")
}

impl Page {
    pub fn to_html(&self) -> String {
        let blocks = self.0.iter().filter_map(|block| match block {
            Block::Heading(text) => Some(format!("<h2>{}</h2>", escape_html(text))),
            Block::Verdict(status, text) => {
                Some(format!("<h2 class=\"verdict {}\">{}</h2>", status.name(), escape_html(text)))
            }
            Block::Problem(status, text, remedy) => {
                let remedy = remedy
                    .as_ref()
                    .map(|remedy| format!("<br><i>Try: {}</i>", escape_html(remedy)));
                Some(format!(
                    "<p class=\"problem mark-{}\"><b>{}</b> {}{}</p>",
                    status.name(),
                    problem_label(*status),
                    escape_html(text),
                    remedy.unwrap_or_default()
                ))
            }
            Block::Note(label, text) => {
                Some(format!("<p>{}{}</p>", escape_html(label), escape_html(text)))
            }
            Block::Table(rows) => Some(table(rows)),
            Block::Chart(chart) => Some(chart.to_html()),
            Block::Drawing(_) => None,
        });
        blocks.fold(HEAD.to_owned(), |page, block| page + &block + "\n") + "</body>\n</html>\n"
    }
}
