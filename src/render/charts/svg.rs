//! The strokes that charts are drawn with. Colours come from the page's style sheet.

use std::fmt::Write;

use crate::render::formats::escape::escape_html;
use crate::units::format_decimal;

pub(crate) const WIDTH: f64 = 760.0;

/// The horizontal place of a plot's vertical axis.
pub(crate) const PLOT_LEFT: f64 = 90.0;

/// The elements of an SVG drawing, without the tag around them.
#[derive(Default)]
pub(crate) struct Svg(pub String);

impl Svg {
    pub fn text(&mut self, x: f64, y: f64, anchor: &str, text: &str) {
        let text = escape_html(text);
        let _ =
            write!(self.0, r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{text}</text>"#);
    }

    pub fn line(&mut self, class: &str, (x1, y1): (f64, f64), (x2, y2): (f64, f64)) {
        let _ = write!(self.0, r#"<path class="{class}" d="M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}"/>"#);
    }

    pub fn dot(&mut self, class: &str, (x, y): (f64, f64), tip: &str) {
        let tip = escape_html(tip);
        let _ = write!(
            self.0,
            r#"<circle class="{class}" cx="{x:.1}" cy="{y:.1}" r="3.5"><title>{tip}</title></circle>"#
        );
    }

    /// Draws a labelled line across the plot for each level, which is a figure and its height.
    pub fn levels(&mut self, levels: impl IntoIterator<Item = (f64, f64)>, unit: &str, right: f64) {
        for (value, y) in levels {
            self.line("grid", (PLOT_LEFT, y), (right, y));
            let label = if value > 0.0 { format_decimal(value, unit) } else { "0".to_owned() };
            self.text(PLOT_LEFT - 8.0, y, "end", &label);
        }
    }
}
