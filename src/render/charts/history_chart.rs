//! A card's small charts over time, as lines of text and as SVG.

use std::fmt::Write;

use textwrap::core::display_width;

use super::svg::{Svg, WIDTH};
use super::text::sparkline;
use crate::render::formats::escape::{clean, escape_html};
use crate::statistics::median;

/// A chart in text has between so many characters, if the card has as many runs.
const MIN_CELLS: usize = 6;
const MAX_CELLS: usize = 60;

/// These are the height of one chart in a page, and the room at its sides.
const ROW: f64 = 30.0;
const LEFT: f64 = 200.0;
const RIGHT: f64 = 160.0;

/// A line of fewer points than this also has a dot for each.
const MAX_DOTS: usize = 32;

/// One result or count.
pub(crate) struct Track {
    pub label: String,
    /// Each has its sighting, and its height from 0 to 1.
    pub points: Vec<(usize, f64)>,
    pub latest: String,
    /// This is from the first figure to the latest.
    pub change: String,
}

/// A moment at which something changed.
#[derive(Clone)]
pub(crate) struct Mark {
    pub sighting: usize,
    pub letter: char,
    pub text: String,
}

pub(crate) struct Tracks {
    /// The time of each sighting, from the first.
    pub seconds: Vec<f64>,
    /// Those of the first and the last sighting.
    pub dates: [String; 2],
    pub marks: Vec<Mark>,
    pub tracks: Vec<Track>,
}

/// Fills or cuts a text to a width.
fn fitted(text: &str, width: usize) -> String {
    let text = clean(text);
    let cut = console::truncate_str(&text, width, "…");
    format!("{cut}{}", " ".repeat(width.saturating_sub(display_width(&cut))))
}

impl Tracks {
    fn widest(&self, title: &str, text: fn(&Track) -> &String) -> usize {
        self.tracks.iter().map(|track| display_width(text(track))).fold(title.len(), usize::max)
    }

    /// Where there are more runs than characters, each character shows the median of several.
    pub fn lines(&self, width: usize) -> Vec<String> {
        let latest = self.widest("Latest", |track| &track.latest);
        let change = self.widest("Change", |track| &track.change);
        let room = width.saturating_sub(latest + change + 6);
        let label = self.widest("Result", |track| &track.label);
        let label = label.min(room.saturating_sub(MIN_CELLS)).max(MIN_CELLS);
        let runs = self.seconds.len();
        let cells = room.saturating_sub(label).clamp(MIN_CELLS, MAX_CELLS).min(runs);
        let chart = cells.max(MIN_CELLS);
        let mut rows = vec![["Result", "Runs", "Latest", "Change"].map(str::to_owned)];
        for track in &self.tracks {
            let mut heights = vec![Vec::new(); cells];
            for (sighting, height) in &track.points {
                heights[sighting * cells / runs].push(*height);
            }
            let drawn = sparkline(heights.iter().map(|own| (!own.is_empty()).then(|| median(own))));
            rows.push([track.label.clone(), drawn, track.latest.clone(), track.change.clone()]);
        }
        if !self.marks.is_empty() {
            let mut letters = vec![' '; cells];
            for mark in self.marks.iter().rev() {
                letters[mark.sighting * cells / runs] = mark.letter;
            }
            rows.push([String::new(), String::from_iter(letters), String::new(), String::new()]);
        }
        let mut lines = Vec::new();
        for [name, drawn, last, by] in rows {
            let line =
                format!("{}  {drawn:chart$}  {last:>latest$}  {by:>change$}", fitted(&name, label));
            lines.push(line.trim_end().to_owned());
        }
        lines
    }

    fn across(&self, sighting: usize) -> f64 {
        let whole = self.seconds[self.seconds.len() - 1].max(1.0);
        LEFT + self.seconds[sighting] / whole * (WIDTH - LEFT - RIGHT)
    }

    /// Gives the height that it took.
    pub fn draw(&self, svg: &mut Svg) -> f64 {
        let top = if self.marks.is_empty() { 0.0 } else { 16.0 };
        let bottom = top + ROW * self.tracks.len() as f64;
        for (index, track) in self.tracks.iter().enumerate() {
            self.draw_track(svg, track, top + ROW * (index + 1) as f64);
        }
        for mark in &self.marks {
            let across = self.across(mark.sighting);
            svg.line("mark", (across, top), (across, bottom));
            svg.text(across, top / 2.0, "middle", &mark.letter.to_string());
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
            let x = self.across(*sighting);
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
