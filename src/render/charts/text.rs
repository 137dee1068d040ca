//! Bars and sparklines that are made of characters.

/// Returns the length for a drawing's bars, if the text beside them takes `text_width` characters.
pub(crate) fn bar_width(width: usize, text_width: usize) -> usize {
    width.saturating_sub(text_width).clamp(4, 30)
}

/// Returns a bar of `width` characters that is filled to `share`. The rest is made of `empty`.
pub(crate) fn bar(share: f64, width: usize, empty: char) -> String {
    let filled = (share.clamp(0.0, 1.0) * width as f64).round() as usize;
    (0..width).map(|index| if index < filled { '█' } else { empty }).collect()
}

/// Returns a character for each share, whose height shows that share. An unknown share is a space.
pub(crate) fn sparkline(shares: impl Iterator<Item = Option<f64>>) -> String {
    shares.map(spark).collect()
}

fn spark(share: Option<f64>) -> char {
    const BY_HEIGHT: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let Some(share) = share else { return ' ' };
    let eighths = (share * 8.0).round() as usize;
    BY_HEIGHT[eighths.clamp(1, 8) - 1]
}
