//! A page as GitHub-flavoured Markdown.

use super::escape::clean;
use super::page::{Block, Column, Page, Table, problem_label};

/// Text that makes no markup, link or mention, and starts no list.
fn escape(text: &str) -> String {
    let text = clean(text.trim());
    let mut escaped = String::new();
    for (at, sign) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + sign.len_utf8()..]);
        let is_markup = match sign {
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '!' | '$' | '@' => true,
            '-' | '+' | '=' => at == 0 && !after.starts_with(|c: char| c.is_ascii_digit()),
            ':' => after.starts_with("//"),
            '.' if before.to_ascii_lowercase().ends_with("www") => true,
            '.' | ')' => after.starts_with(' ') && before.bytes().all(|b| b.is_ascii_digit()),
            _ => false,
        };
        match sign {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            _ => escaped.extend(is_markup.then_some('\\').into_iter().chain([sign])),
        }
    }
    escaped
}

fn table(table: &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let row = |cells: &Vec<String>| line(cells.iter().map(|cell| escape(cell)).collect());
    let rule = |column: &Column| if matches!(column, Column::Figure(_)) { "--:" } else { "---" };
    let head = [row(&table.header), line(table.columns.iter().map(|c| rule(c).into()).collect())];
    head.into_iter().chain(table.rows.iter().map(row)).collect::<Vec<_>>().join("\n")
}

impl Page {
    pub fn to_markdown(&self) -> String {
        // Backticks are replaced, so that no line can close the fence.
        let drawn = |line: &String| clean(line).replace('`', "'") + "\n";
        let blocks = self.0.iter().filter_map(|block| match block {
            Block::Heading(text) | Block::Verdict(_, text) => Some(format!("### {}", escape(text))),
            Block::Note(label, text) => Some(escape(&format!("{label}{text}"))),
            Block::Problem(status, text, remedy) => {
                let remedy = remedy.as_ref().map(|remedy| format!(" (try: {remedy})"));
                let text = escape(&format!("{text}{}", remedy.unwrap_or_default()));
                Some(format!("**{}** {text}", problem_label(*status)))
            }
            Block::Table(rows) => Some(table(rows)),
            Block::Drawing(lines) => {
                Some(format!("```text\n{}```", lines.iter().map(drawn).collect::<String>()))
            }
            Block::Chart(_) => None,
        });
        blocks.collect::<Vec<_>>().join("\n\n") + "\n"
    }
}
