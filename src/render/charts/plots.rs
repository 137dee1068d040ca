//! The charts on logarithmic axes. Each `draw` gives the height that it took.

use super::svg::{PLOT_LEFT, Svg, WIDTH};
use crate::units::{figure, format_bytes, format_decimal};

/// Of a line of text.
const TEXT_HEIGHT: f64 = 14.0;

/// A logarithmic axis from one place to another.
struct Scale {
    powers: (f64, f64),
    places: (f64, f64),
}

impl Scale {
    fn over(values: impl IntoIterator<Item = f64>, from: f64, to: f64) -> Self {
        let powers: Vec<f64> = values.into_iter().map(Self::power).collect();
        let low = powers.iter().copied().reduce(f64::min).unwrap_or(0.0);
        Self { powers: (low, powers.into_iter().fold(low + 0.3, f64::max)), places: (from, to) }
    }

    /// Bounded, since a file may hold any figure.
    fn power(value: f64) -> f64 {
        value.max(1e-15).log10().min(24.0)
    }

    fn at(&self, value: f64) -> f64 {
        let share = (Self::power(value) - self.powers.0) / (self.powers.1 - self.powers.0);
        self.places.0 + share * (self.places.1 - self.places.0)
    }

    /// Round figures, with their places.
    fn ticks(&self) -> Vec<(f64, f64)> {
        let (low, high) = self.powers;
        let factors: &[f64] = if high - low > 2.5 { &[1.0] } else { &[1.0, 2.0, 5.0] };
        let decades = (low.floor() as i32..=high.ceil() as i32).map(|power| 10f64.powi(power));
        let round = decades.flat_map(|decade| factors.iter().map(move |factor| factor * decade));
        let within = round.filter(|value| (low..=high).contains(&value.log10()));
        within.map(|value| (value, self.at(value))).collect()
    }
}

/// A figure for each size.
pub(crate) struct Curve {
    pub title: String,
    pub unit: String,
    /// Each with its footnotes' marks.
    pub points: Vec<(u64, f64, String)>,
    /// Where each cache ends.
    pub marks: Vec<(String, u64)>,
    pub plateaus: Vec<Plateau>,
}

/// The figure of one cache level, or of the memory behind them, and the sizes that gave it.
pub(crate) struct Plateau {
    pub label: String,
    pub sizes: (u64, u64),
    pub value: f64,
}

impl Curve {
    pub fn draw(&self, svg: &mut Svg) -> f64 {
        let (right, top, bottom) = (WIDTH - 40.0, 24.0, 240.0);
        let x = Scale::over(self.points.iter().map(|point| point.0 as f64), PLOT_LEFT, right);
        let with_margins = self.points.iter().flat_map(|point| [point.1 / 1.6, point.1 * 1.6]);
        let y = Scale::over(with_margins, bottom, top);
        let place = |bytes: u64, value: f64| (x.at(bytes as f64), y.at(value));
        svg.levels(y.ticks(), &self.unit, right);
        for (label, bytes) in &self.marks {
            let across = x.at(*bytes as f64);
            if (PLOT_LEFT..=right).contains(&across) {
                svg.line("mark", (across, top - 6.0), (across, bottom));
                svg.text(across, 9.0, "middle", label);
            }
        }
        for Plateau { label, sizes, value } in &self.plateaus {
            let (from, to) = (place(sizes.0, *value), place(sizes.1, *value));
            svg.line("plateau", from, to);
            let middle = ((from.0 + to.0) / 2.0).clamp(PLOT_LEFT + 45.0, WIDTH - 65.0);
            svg.text(middle, from.1 - TEXT_HEIGHT, "middle", label);
        }
        for pair in self.points.windows(2) {
            svg.line("curve", place(pair[0].0, pair[0].1), place(pair[1].0, pair[1].1));
        }
        for (index, (bytes, value, marks)) in self.points.iter().enumerate() {
            let (size, at) = (format_bytes(*bytes), place(*bytes, *value));
            svg.dot("point", at, &format!("{size}: {}", format_decimal(*value, &self.unit)));
            if !marks.is_empty() {
                svg.text(at.0, at.1 + TEXT_HEIGHT, "middle", marks);
            }
            if index.is_multiple_of(self.points.len().div_ceil(10)) {
                svg.text(at.0, bottom + TEXT_HEIGHT, "middle", &size);
            }
        }
        bottom + 24.0
    }
}

/// A measured ceiling.
pub(crate) struct Roof {
    pub name: String,
    pub rate: f64,
    /// The rate, with its unit.
    pub shown: String,
}

/// The most that a kernel can do, for the operations that it does on each byte.
pub(crate) struct Roofline {
    pub title: String,
    /// Both from the fastest down, and neither empty.
    pub memory: Vec<Roof>,
    pub arithmetic: Vec<Roof>,
}

impl Roofline {
    pub fn draw(&self, svg: &mut Svg) -> f64 {
        let (right, top, bottom) = (WIDTH - 170.0, 10.0, 330.0);
        let [(fastest, slowest), (highest, lowest)] = [&self.memory, &self.arithmetic]
            .map(|roofs| (roofs[0].rate, roofs[roofs.len() - 1].rate));
        let first = lowest / fastest / 4.0;
        let x = Scale::over([first, highest / slowest * 3.0], PLOT_LEFT, right);
        let y = Scale::over([first * slowest, highest * 1.5], bottom, top);
        svg.levels(y.ticks(), "OP/s", right);
        for (value, across) in x.ticks() {
            svg.line("grid", (across, top), (across, bottom));
            svg.text(across, bottom + TEXT_HEIGHT, "middle", &format!("{}", value as f32));
        }
        let axis = bottom + 2.2 * TEXT_HEIGHT;
        svg.text((PLOT_LEFT + right) / 2.0, axis, "middle", "operations for each byte moved");
        let mut label_height = f64::MIN;
        for roof in &self.arithmetic {
            let height = y.at(roof.rate);
            svg.line("roof", (x.at(roof.rate / fastest), height), (right, height));
            // Types of the same rate would share a line of text.
            label_height = height.max(label_height + TEXT_HEIGHT);
            svg.line("grid", (right, height), (right + 10.0, label_height));
            svg.text(right + 12.0, label_height, "start", &format!("{} {}", roof.name, roof.shown));
        }
        let key = axis + 1.5 * TEXT_HEIGHT;
        for (index, level) in self.memory.iter().enumerate() {
            let (class, across) = (format!("series c{index}"), 20.0 + 148.0 * index as f64);
            let ridge = |roof: &Roof| (x.at(roof.rate / level.rate), y.at(roof.rate));
            svg.line(&class, (PLOT_LEFT, y.at(first * level.rate)), ridge(&self.arithmetic[0]));
            svg.line(&class, (across, key), (across + 12.0, key));
            svg.text(across + 16.0, key, "start", &format!("{} {}", level.name, level.shown));
            for roof in &self.arithmetic {
                let ratio = figure(roof.rate / level.rate);
                svg.dot("ridge", ridge(roof), &format!("{}, {}: {ratio}", roof.name, level.name));
            }
        }
        key + TEXT_HEIGHT
    }
}
