//! Charts, as inline SVG.

use super::history_chart::Tracks;
use super::plots::{Curve, Roofline};
use super::svg::{PLOT_LEFT, Svg, WIDTH};
use std::fmt::Write;

use crate::render::formats::escape::escape_html;
use crate::render::wording::words::percent;
use crate::report::Measurement;

const ROW: f64 = 22.0;
/// The room for labels at the sides of the rows.
const LEFT: f64 = 220.0;
const RIGHT: f64 = 150.0;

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
    /// Labelled lines of figures, each at its second.
    Timeline {
        title: String,
        unit: String,
        lines: Vec<(String, Vec<(f64, f64)>)>,
    },
}

pub(crate) struct Bar {
    pub label: String,
    /// Of the full width.
    pub share: f64,
    pub text: String,
}

/// The figures of one model, on one line.
pub(crate) struct Strip {
    pub label: String,
    pub median: String,
    /// A dot that is further behind than this is marked.
    pub tolerance: f64,
    /// Who, and how much better than the median.
    pub dots: Vec<(String, f64)>,
}

pub(crate) fn shares_of_peak(
    results: &[&Measurement],
    label: impl Fn(&Measurement) -> String,
) -> Option<Chart> {
    let bar = |result: &&Measurement| {
        result.share_of_peak().map(|share| Bar {
            label: label(result),
            share,
            text: percent(share),
        })
    };
    let bars: Vec<_> = results.iter().filter_map(bar).collect();
    (!bars.is_empty())
        .then(|| Chart::Bars { title: "Share of the theoretical peak".to_owned(), bars })
}

impl Svg {
    fn bars(&mut self, bars: &[Bar]) -> f64 {
        let most = bars.iter().map(|bar| bar.share).fold(1.0, f64::max);
        let x = |share: f64| LEFT + share / most * (WIDTH - LEFT - RIGHT);
        for (Bar { label, share, text }, y) in bars.iter().zip(rows()) {
            self.text(LEFT - 10.0, y, "end", label);
            self.line("track", (x(0.0), y), (x(1.0), y));
            self.line("bar", (x(0.0), y), (x(*share), y));
            self.text(x(most) + 10.0, y, "start", text);
        }
        ROW * bars.len() as f64
    }

    fn timeline(&mut self, unit: &str, lines: &[(String, Vec<(f64, f64)>)]) -> f64 {
        let (top, bottom, span) = (10.0, 130.0, WIDTH - PLOT_LEFT - 40.0);
        let points = || lines.iter().flat_map(|(_, points)| points);
        let last = points().map(|point| point.0).fold(1.0, f64::max);
        let most = points().map(|point| point.1).fold(f64::MIN_POSITIVE, f64::max);
        let x = |seconds: f64| PLOT_LEFT + seconds / last * span;
        let y = |value: f64| bottom - value / most * (bottom - top);
        self.levels([0.0, most / 2.0, most].map(|value| (value, y(value))), unit, PLOT_LEFT + span);
        for seconds in [0.0, last / 2.0, last] {
            let time = std::time::Duration::from_secs(seconds.round() as u64);
            self.text(
                x(seconds),
                bottom + 14.0,
                "middle",
                &humantime::format_duration(time).to_string(),
            );
        }
        for (index, (label, points)) in lines.iter().enumerate() {
            let places = points
                .iter()
                .map(|(seconds, value)| format!("{:.1},{:.1}", x(*seconds), y(*value)));
            let (class, places) =
                (format!("series c{}", index % 8), places.collect::<Vec<_>>().join(" "));
            let _ = write!(
                self.0,
                r#"<polyline class="{class}" points="{places}"><title>{}</title></polyline>"#,
                escape_html(label)
            );
            let key = (
                PLOT_LEFT + span / 8.0 * (index % 8) as f64,
                bottom + 14.0 + ROW * (1 + index / 8) as f64,
            );
            self.line(&class, key, (key.0 + 12.0, key.1));
            self.text(key.0 + 16.0, key.1, "start", label);
        }
        bottom + 24.0 + ROW * lines.len().div_ceil(8) as f64
    }

    fn strips(&mut self, strips: &[Strip]) -> f64 {
        let farthest = strips.iter().flat_map(|strip| &strip.dots).map(|(_, gain)| gain.abs());
        let reach = (farthest.fold(0.05, f64::max).min(1.0) * 20.0).ceil() / 20.0;
        let x = |gain: f64| {
            LEFT + ((gain / reach).clamp(-1.0, 1.0) + 1.0) / 2.0 * (WIDTH - LEFT - RIGHT)
        };
        let height = ROW * strips.len() as f64;
        let ends = ["worse", "better"].map(|side| format!("{} {side}", percent(reach)));
        for (gain, label) in [(-reach, &*ends[0]), (0.0, "median"), (reach, &ends[1])] {
            self.line("mark", (x(gain), 0.0), (x(gain), height));
            self.text(x(gain), height + 12.0, "middle", label);
        }
        for (strip, y) in strips.iter().zip(rows()) {
            self.text(LEFT - 10.0, y, "end", &strip.label);
            self.line("grid", (x(-reach), y), (x(reach), y));
            self.text(x(reach) + 10.0, y, "start", &strip.median);
            for (who, gain) in &strip.dots {
                let class = if -gain > strip.tolerance { "behind" } else { "dot" };
                self.dot(class, (x(*gain), y), who);
            }
        }
        height + ROW
    }
}

/// The middle of each row, from the top.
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
            Chart::Roofline(roofs) => (&*roofs.title, roofs.draw(&mut svg)),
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
