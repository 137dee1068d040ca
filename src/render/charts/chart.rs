//! The kinds of chart that a page can hold, and the SVG for bars, timelines and strips.

use std::fmt::Write;
use std::time::Duration;

use super::history_chart::Tracks;
use super::plots::{Curve, Roofline};
use super::svg::{PLOT_LEFT, Svg, WIDTH};
use crate::render::formats::escape::escape_html;
use crate::render::wording::words::percent;
use crate::report::Measurement;

const ROW: f64 = 22.0;
/// The room for labels at the left of the rows.
const LEFT: f64 = 220.0;
/// The room for figures at the right of the rows.
const RIGHT: f64 = 150.0;
/// The number of colours that the style sheet has for lines. A legend has this many to a row.
const SERIES_COLOURS: usize = 8;

pub(crate) enum Chart {
    Bars {
        title: String,
        bars: Vec<Bar>,
    },
    Curve(Curve),
    History(Tracks),
    Roofline(Roofline),
    Strips {
        title: String,
        strips: Vec<Strip>,
    },
    /// A chart of figures over time. Each line has a label, and points of seconds and a figure.
    Timeline {
        title: String,
        unit: String,
        lines: Vec<(String, Vec<(f64, f64)>)>,
    },
}

pub(crate) struct Bar {
    pub label: String,
    /// The bar's length, as a share of the full width.
    pub share: f64,
    pub text: String,
}

/// One row of dots, which compares the devices of one model.
pub(crate) struct Strip {
    pub label: String,
    pub median: String,
    /// The loss against the median beyond which a dot is marked.
    pub tolerance: f64,
    /// Each dot's tooltip, and its gain over the median as a share.
    pub dots: Vec<(String, f64)>,
}

/// Returns a chart with a bar for each result whose peak is known, if there is such a result.
pub(crate) fn shares_of_peak(
    results: &[&Measurement],
    label: impl Fn(&Measurement) -> String,
) -> Option<Chart> {
    let mut bars = Vec::new();
    for result in results {
        if let Some(share) = result.share_of_peak() {
            bars.push(Bar { label: label(result), share, text: percent(share) });
        }
    }
    if bars.is_empty() {
        return None;
    }
    Some(Chart::Bars { title: "Share of the theoretical peak".to_owned(), bars })
}

/// A linear axis, which turns a value into a coordinate.
struct LinearScale {
    /// The coordinate of zero.
    origin: f64,
    /// The distance from zero to `max`. It is negative for an axis that points up.
    length: f64,
    max: f64,
}

impl LinearScale {
    fn at(&self, value: f64) -> f64 {
        self.origin + value / self.max * self.length
    }
}

impl Svg {
    /// Draws a row for each bar, and returns the height of the drawing.
    fn bars(&mut self, bars: &[Bar]) -> f64 {
        let max = bars.iter().map(|bar| bar.share).fold(1.0, f64::max);
        let x = LinearScale { origin: LEFT, length: WIDTH - LEFT - RIGHT, max };
        for (Bar { label, share, text }, y) in bars.iter().zip(rows()) {
            self.text(LEFT - 10.0, y, "end", label);
            self.line("track", (x.at(0.0), y), (x.at(1.0), y));
            self.line("bar", (x.at(0.0), y), (x.at(*share), y));
            self.text(x.at(max) + 10.0, y, "start", text);
        }
        ROW * bars.len() as f64
    }

    /// Draws lines over time with a legend under them, and returns the height of the drawing.
    fn timeline(&mut self, unit: &str, lines: &[(String, Vec<(f64, f64)>)]) -> f64 {
        let top = 10.0;
        let bottom = 130.0;
        let plot_width = WIDTH - PLOT_LEFT - 40.0;
        let mut max_seconds: f64 = 1.0;
        let mut max_value = f64::MIN_POSITIVE;
        for (seconds, value) in lines.iter().flat_map(|(_, points)| points) {
            max_seconds = max_seconds.max(*seconds);
            max_value = max_value.max(*value);
        }
        let x = LinearScale { origin: PLOT_LEFT, length: plot_width, max: max_seconds };
        let y = LinearScale { origin: bottom, length: top - bottom, max: max_value };

        let levels = [0.0, max_value / 2.0, max_value].map(|value| (value, y.at(value)));
        self.levels(levels, unit, PLOT_LEFT + plot_width);
        for seconds in [0.0, max_seconds / 2.0, max_seconds] {
            let time = humantime::format_duration(Duration::from_secs(seconds.round() as u64));
            self.text(x.at(seconds), bottom + 14.0, "middle", &time.to_string());
        }

        for (index, (label, points)) in lines.iter().enumerate() {
            let colour = index % SERIES_COLOURS;
            let class = format!("series c{colour}");
            let mut coordinates = Vec::new();
            for (seconds, value) in points {
                coordinates.push(format!("{:.1},{:.1}", x.at(*seconds), y.at(*value)));
            }
            let _ = write!(
                self.0,
                r#"<polyline class="{class}" points="{}"><title>{}</title></polyline>"#,
                coordinates.join(" "),
                escape_html(label)
            );
            let legend_x = PLOT_LEFT + plot_width / SERIES_COLOURS as f64 * colour as f64;
            let legend_y = bottom + 14.0 + ROW * (1 + index / SERIES_COLOURS) as f64;
            self.line(&class, (legend_x, legend_y), (legend_x + 12.0, legend_y));
            self.text(legend_x + 16.0, legend_y, "start", label);
        }
        bottom + 24.0 + ROW * lines.len().div_ceil(SERIES_COLOURS) as f64
    }

    /// Draws a row for each strip, and returns the height of the drawing.
    fn strips(&mut self, strips: &[Strip]) -> f64 {
        let distances = strips.iter().flat_map(|strip| &strip.dots).map(|(_, gain)| gain.abs());
        let farthest = distances.fold(0.05, f64::max).min(1.0);
        // The axis ends at a multiple of 5% on each side of the median.
        let reach = (farthest * 20.0).ceil() / 20.0;
        let height = ROW * strips.len() as f64;
        let ticks = [
            (-reach, format!("{} worse", percent(reach))),
            (0.0, "median".to_owned()),
            (reach, format!("{} better", percent(reach))),
        ];
        for (gain, label) in ticks {
            let x = strip_x(gain, reach);
            self.line("mark", (x, 0.0), (x, height));
            self.text(x, height + 12.0, "middle", &label);
        }
        let left = strip_x(-reach, reach);
        let right = strip_x(reach, reach);
        for (strip, y) in strips.iter().zip(rows()) {
            self.text(LEFT - 10.0, y, "end", &strip.label);
            self.line("grid", (left, y), (right, y));
            self.text(right + 10.0, y, "start", &strip.median);
            for (tooltip, gain) in &strip.dots {
                let class = if -gain > strip.tolerance { "behind" } else { "dot" };
                self.dot(class, (strip_x(*gain, reach), y), tooltip);
            }
        }
        height + ROW
    }
}

/// Returns where a gain is on an axis from `-reach` to `reach`. Larger gains are put at an end.
fn strip_x(gain: f64, reach: f64) -> f64 {
    let share = ((gain / reach).clamp(-1.0, 1.0) + 1.0) / 2.0;
    LEFT + share * (WIDTH - LEFT - RIGHT)
}

/// Returns the height of each row's middle, starting at the top.
fn rows() -> impl Iterator<Item = f64> {
    (0u32..).map(|index| ROW * (f64::from(index) + 0.5))
}

impl Chart {
    pub fn to_html(&self) -> String {
        let mut svg = Svg::default();
        let (title, height) = match self {
            Chart::Bars { title, bars } => (&**title, svg.bars(bars)),
            Chart::Curve(curve) => (&*curve.title, curve.draw(&mut svg)),
            Chart::History(tracks) => {
                ("Over time, with the latest figure and its change", tracks.draw(&mut svg))
            }
            Chart::Roofline(roofline) => (&*roofline.title, roofline.draw(&mut svg)),
            Chart::Timeline { title, unit, lines } => (&**title, svg.timeline(unit, lines)),
            Chart::Strips { title, strips } => (&**title, svg.strips(strips)),
        };
        format!(
            "<figure><figcaption>{0}</figcaption>\
             <svg viewBox=\"0 0 {WIDTH} {height}\" role=\"img\" aria-label=\"{0}\">{1}</svg></figure>",
            escape_html(title),
            svg.0
        )
    }
}
