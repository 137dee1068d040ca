//! A card's small charts over time, as lines of text and as SVG.

use std::fmt::Write;

use textwrap::core::display_width;

use super::svg::{Svg, WIDTH};
use super::text::sparkline;
use crate::render::formats::escape::{clean, escape_html};
use crate::statistics::median;

/// The minimum width of a chart in text. It is padded if the card has fewer runs than this.
const MIN_CELLS: usize = 6;
/// The maximum width of a chart in text.
const MAX_CELLS: usize = 60;

/// The height of one chart in a web page.
const ROW: f64 = 30.0;
/// The room for the label at the left of a chart.
const LEFT: f64 = 200.0;
/// The room for the figures at the right of a chart.
const RIGHT: f64 = 160.0;

/// A line of fewer points than this also has a dot for each.
const MAX_DOTS: usize = 32;

/// The history of one result or counter.
pub(crate) struct Track {
    pub label: String,
    /// Each point's index among the sightings, and its height from 0 to 1.
    pub points: Vec<(usize, f64)>,
    pub latest: String,
    /// The change from the first figure to the latest.
    pub change: String,
}

/// A moment at which something changed.
#[derive(Clone)]
pub(crate) struct Mark {
    pub sighting: usize,
    pub letter: char,
    pub text: String,
}

/// All of one card's charts. A sighting is a run in which the card was seen.
pub(crate) struct Tracks {
    /// The time of each sighting, counted from the first one.
    pub seconds: Vec<f64>,
    /// The dates of the first and the last sighting.
    pub dates: [String; 2],
    pub marks: Vec<Mark>,
    pub tracks: Vec<Track>,
}

/// Pads or cuts a text to exactly `width` characters.
fn fitted(text: &str, width: usize) -> String {
    let text = clean(text);
    let cut = console::truncate_str(&text, width, "…");
    format!("{cut}{}", " ".repeat(width.saturating_sub(display_width(&cut))))
}

/// Returns the median of the heights that fall into one character, if there are any.
fn cell_height(heights: &[f64]) -> Option<f64> {
    if heights.is_empty() { None } else { Some(median(heights)) }
}

impl Tracks {
    /// Returns the width that a column needs for its title and for the text of every track.
    fn widest(&self, title: &str, text: fn(&Track) -> &String) -> usize {
        self.tracks.iter().map(|track| display_width(text(track))).fold(title.len(), usize::max)
    }

    /// Returns the charts as a table that is at most `width` characters wide, where possible.
    /// Where there are more runs than characters, each character shows the median of several.
    pub fn lines(&self, width: usize) -> Vec<String> {
        let latest_width = self.widest("Latest", |track| &track.latest);
        let change_width = self.widest("Change", |track| &track.change);
        // The label and the chart share what the figures and the three gaps leave.
        let room = width.saturating_sub(latest_width + change_width + 6);
        let widest_label = self.widest("Result", |track| &track.label);
        let label_width = widest_label.min(room.saturating_sub(MIN_CELLS)).max(MIN_CELLS);
        let runs = self.seconds.len();
        let cells = room.saturating_sub(label_width).clamp(MIN_CELLS, MAX_CELLS).min(runs);
        let chart_width = cells.max(MIN_CELLS);

        let mut rows = vec![["Result", "Runs", "Latest", "Change"].map(str::to_owned)];
        for track in &self.tracks {
            let mut heights_by_cell = vec![Vec::new(); cells];
            for (sighting, height) in &track.points {
                heights_by_cell[sighting * cells / runs].push(*height);
            }
            let chart = sparkline(heights_by_cell.iter().map(|heights| cell_height(heights)));
            rows.push([track.label.clone(), chart, track.latest.clone(), track.change.clone()]);
        }
        if !self.marks.is_empty() {
            let mut letters = vec![' '; cells];
            // Where marks share a cell, the first is written last, and so stays.
            for mark in self.marks.iter().rev() {
                letters[mark.sighting * cells / runs] = mark.letter;
            }
            rows.push([String::new(), String::from_iter(letters), String::new(), String::new()]);
        }

        let mut lines = Vec::new();
        for [label, chart, latest, change] in rows {
            let label = fitted(&label, label_width);
            let line = format!(
                "{label}  {chart:chart_width$}  {latest:>latest_width$}  {change:>change_width$}"
            );
            lines.push(line.trim_end().to_owned());
        }
        lines
    }

    /// Returns the horizontal place of a sighting in the SVG.
    fn x_of(&self, sighting: usize) -> f64 {
        let total_seconds = self.seconds[self.seconds.len() - 1].max(1.0);
        LEFT + self.seconds[sighting] / total_seconds * (WIDTH - LEFT - RIGHT)
    }

    /// Draws every track and mark, and returns the height of the drawing.
    pub fn draw(&self, svg: &mut Svg) -> f64 {
        let top = if self.marks.is_empty() { 0.0 } else { 16.0 };
        let bottom = top + ROW * self.tracks.len() as f64;
        for (index, track) in self.tracks.iter().enumerate() {
            self.draw_track(svg, track, top + ROW * (index + 1) as f64);
        }
        for mark in &self.marks {
            let x = self.x_of(mark.sighting);
            svg.line("mark", (x, top), (x, bottom));
            svg.text(x, top / 2.0, "middle", &mark.letter.to_string());
        }
        svg.text(LEFT, bottom + 12.0, "start", &self.dates[0]);
        svg.text(WIDTH - RIGHT, bottom + 12.0, "end", &self.dates[1]);
        bottom + 24.0
    }

    fn draw_track(&self, svg: &mut Svg, track: &Track, bottom: f64) {
        let middle = bottom - ROW / 2.0;
        svg.line("grid", (0.0, bottom), (WIDTH, bottom));
        svg.text(LEFT - 12.0, middle, "end", &track.label);
        svg.text(WIDTH - 56.0, middle, "end", &track.latest);
        svg.text(WIDTH, middle, "end", &track.change);
        let mut places = String::new();
        for (sighting, height) in &track.points {
            let x = self.x_of(*sighting);
            let y = bottom - 4.0 - height * (ROW - 8.0);
            let _ = write!(places, "{x:.1},{y:.1} ");
            if track.points.len() < MAX_DOTS {
                let _ = write!(svg.0, r#"<circle class="point" cx="{x:.1}" cy="{y:.1}" r="2"/>"#);
            }
        }
        let _ = write!(
            svg.0,
            r#"<polyline class="series c0" points="{}"><title>{}</title></polyline>"#,
            places.trim_end(),
            escape_html(&track.label)
        );
    }
}
