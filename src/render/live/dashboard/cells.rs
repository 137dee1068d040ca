//! Fits text to a fixed width. Text from a driver or a process is cleaned of escape codes here.

use console::{Alignment, pad_str};

use crate::render::formats::escape::clean;

pub(super) fn width_of(text: &str) -> usize {
    console::measure_text_width(&clean(text))
}

/// Returns the width of the widest text.
pub(super) fn widest<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> usize {
    texts.into_iter().map(|text| width_of(text.as_ref())).max().unwrap_or(0)
}

fn fitted(text: &str, width: usize, alignment: Alignment) -> String {
    let text = clean(text);
    let text = if width == 0 { "".into() } else { console::truncate_str(&text, width, "…") };
    pad_str(&text, width, alignment, None).into_owned()
}

pub(super) fn left(text: &str, width: usize) -> String {
    fitted(text, width, Alignment::Left)
}

pub(super) fn right(text: &str, width: usize) -> String {
    fitted(text, width, Alignment::Right)
}
