//! Makes text from users, drivers and reports safe to show.

/// Replaces control characters, and the marks that reorder the text after them.
pub(crate) fn clean(text: &str) -> String {
    text.chars().map(safe_character).collect()
}

fn safe_character(character: char) -> char {
    match character {
        '\n' | '\t' => ' ',
        // These end a line, or change the direction of the text.
        '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}' => char::REPLACEMENT_CHARACTER,
        // XML does not allow these two.
        '\u{FFFE}' | '\u{FFFF}' => char::REPLACEMENT_CHARACTER,
        _ if character.is_control() => char::REPLACEMENT_CHARACTER,
        _ => character,
    }
}

/// Makes text safe as content or as a quoted attribute, in HTML and XML.
pub(crate) fn escape_html(text: &str) -> String {
    clean(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}
