//! Writes a page as GitHub-flavoured Markdown.

use super::escape::clean;
use super::page::{Column, Page, PageBlock, Table, problem_label};

impl Page {
    pub fn to_markdown(&self) -> String {
        let blocks: Vec<String> = self.blocks.iter().filter_map(block_markdown).collect();
        blocks.join("\n\n") + "\n"
    }
}

/// Returns the Markdown of a block. A chart has none, because Markdown shows only drawings.
fn block_markdown(block: &PageBlock) -> Option<String> {
    let markdown = match block {
        PageBlock::Heading(text) | PageBlock::Verdict { text, .. } => {
            format!("### {}", escape(text))
        }
        PageBlock::Note { label, text } => escape(&format!("{label}{text}")),
        PageBlock::Problem { status, text, remedy } => {
            let mut text = text.clone();
            if let Some(remedy) = remedy {
                text += &format!(" (try: {remedy})");
            }
            format!("**{}** {}", problem_label(*status), escape(&text))
        }
        PageBlock::Table(table) => table_markdown(table),
        PageBlock::Drawing(lines) => code_block(lines),
        PageBlock::Chart(_) => return None,
    };
    Some(markdown)
}

fn code_block(lines: &[String]) -> String {
    let mut block = "```text\n".to_owned();
    for line in lines {
        // Backticks are replaced, so that no line can close the fence.
        block += &clean(line).replace('`', "'");
        block += "\n";
    }
    block + "```"
}

fn table_markdown(table: &Table) -> String {
    let alignments: Vec<&str> = table.columns.iter().map(alignment).collect();
    let mut lines = vec![row_markdown(&table.header), format!("| {} |", alignments.join(" | "))];
    for row in &table.rows {
        lines.push(row_markdown(row));
    }
    lines.join("\n")
}

fn alignment(column: &Column) -> &'static str {
    if matches!(column, Column::Figure(_)) { "--:" } else { "---" }
}

fn row_markdown(cells: &[String]) -> String {
    let cells: Vec<String> = cells.iter().map(|cell| escape(cell)).collect();
    format!("| {} |", cells.join(" | "))
}

/// Escapes text so that it makes no markup, link or mention, and starts no list.
fn escape(text: &str) -> String {
    let text = clean(text.trim());
    let mut escaped = String::new();
    for (index, character) in text.char_indices() {
        let before = &text[..index];
        let after = &text[index + character.len_utf8()..];
        match character {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            _ => {
                if is_markup(before, character, after) {
                    escaped.push('\\');
                }
                escaped.push(character);
            }
        }
    }
    escaped
}

/// Returns whether a character has a meaning in Markdown when it stands between these two texts.
fn is_markup(before: &str, character: char, after: &str) -> bool {
    match character {
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '!' | '$' | '@' => true,
        // These can start a list or underline a heading, unless they are the sign of a number.
        '-' | '+' | '=' => before.is_empty() && !after.starts_with(|c: char| c.is_ascii_digit()),
        // Both `https://` and `www.` start a link.
        ':' => after.starts_with("//"),
        '.' if before.to_ascii_lowercase().ends_with("www") => true,
        // Both `1. ` and `1) ` start a numbered list.
        '.' | ')' => after.starts_with(' ') && before.bytes().all(|byte| byte.is_ascii_digit()),
        _ => false,
    }
}
