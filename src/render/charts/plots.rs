//! The charts on logarithmic axes. Each `draw` returns the height of its drawing.

use super::svg::{PLOT_LEFT, Svg, WIDTH};
use crate::units::{figure, format_bytes, format_decimal};

/// The height of a line of text.
const TEXT_HEIGHT: f64 = 14.0;

/// A logarithmic axis, which turns a value into a coordinate.
struct LogScale {
    /// The power of ten at `start`.
    min_power: f64,
    /// The power of ten at `end`.
    max_power: f64,
    start: f64,
    end: f64,
}

impl LogScale {
    /// Returns an axis that covers all the values, between the coordinates `start` and `end`.
    fn over(values: impl IntoIterator<Item = f64>, start: f64, end: f64) -> Self {
        let powers: Vec<f64> = values.into_iter().map(Self::power).collect();
        let min_power = powers.iter().copied().reduce(f64::min).unwrap_or(0.0);
        let max_power = powers.into_iter().fold(min_power + 0.3, f64::max);
        Self { min_power, max_power, start, end }
    }

    /// Returns the logarithm of a value. It is bounded, since a file may hold any figure.
    fn power(value: f64) -> f64 {
        value.max(1e-15).log10().min(24.0)
    }

    fn at(&self, value: f64) -> f64 {
        let share = (Self::power(value) - self.min_power) / (self.max_power - self.min_power);
        self.start + share * (self.end - self.start)
    }

    /// Returns the round values on the axis, each with its coordinate.
    fn ticks(&self) -> Vec<(f64, f64)> {
        let is_long = self.max_power - self.min_power > 2.5;
        let factors: &[f64] = if is_long { &[1.0] } else { &[1.0, 2.0, 5.0] };
        let mut ticks = Vec::new();
        for power in self.min_power.floor() as i32..=self.max_power.ceil() as i32 {
            for factor in factors {
                let value = factor * 10f64.powi(power);
                if (self.min_power..=self.max_power).contains(&value.log10()) {
                    ticks.push((value, self.at(value)));
                }
            }
        }
        ticks
    }
}

/// A chart of how a figure changes with the size of the data.
pub(crate) struct Curve {
    pub title: String,
    pub unit: String,
    /// Each point's size in bytes, its figure, and the marks of its footnotes.
    pub points: Vec<(u64, f64, String)>,
    /// The name of each cache, and the size at which it ends.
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
        let right = WIDTH - 40.0;
        let top = 24.0;
        let bottom = 240.0;
        let sizes = self.points.iter().map(|(bytes, ..)| *bytes as f64);
        let x = LogScale::over(sizes, PLOT_LEFT, right);
        let with_margins = self.points.iter().flat_map(|(_, value, _)| [value / 1.6, value * 1.6]);
        let y = LogScale::over(with_margins, bottom, top);
        svg.levels(y.ticks(), &self.unit, right);
        for (label, bytes) in &self.marks {
            let across = x.at(*bytes as f64);
            if (PLOT_LEFT..=right).contains(&across) {
                svg.line("mark", (across, top - 6.0), (across, bottom));
                svg.text(across, 9.0, "middle", label);
            }
        }
        for Plateau { label, sizes, value } in &self.plateaus {
            let start = x.at(sizes.0 as f64);
            let end = x.at(sizes.1 as f64);
            let height = y.at(*value);
            svg.line("plateau", (start, height), (end, height));
            let middle = ((start + end) / 2.0).clamp(PLOT_LEFT + 45.0, WIDTH - 65.0);
            svg.text(middle, height - TEXT_HEIGHT, "middle", label);
        }
        let mut places = Vec::new();
        for (bytes, value, _) in &self.points {
            places.push((x.at(*bytes as f64), y.at(*value)));
        }
        for pair in places.windows(2) {
            svg.line("curve", pair[0], pair[1]);
        }
        for (index, (bytes, value, marks)) in self.points.iter().enumerate() {
            let size = format_bytes(*bytes);
            let (point_x, point_y) = places[index];
            svg.dot(
                "point",
                (point_x, point_y),
                &format!("{size}: {}", format_decimal(*value, &self.unit)),
            );
            if !marks.is_empty() {
                svg.text(point_x, point_y + TEXT_HEIGHT, "middle", marks);
            }
            // The axis has room for ten labels.
            if index.is_multiple_of(self.points.len().div_ceil(10)) {
                svg.text(point_x, bottom + TEXT_HEIGHT, "middle", &size);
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

/// A chart of a kernel's highest possible rate, by the operations that it does on each byte.
pub(crate) struct Roofline {
    pub title: String,
    /// The bandwidth of each memory level, fastest first. It is never empty.
    pub memory: Vec<Roof>,
    /// The rate of each number type, fastest first. It is never empty.
    pub arithmetic: Vec<Roof>,
}

impl Roofline {
    pub fn draw(&self, svg: &mut Svg) -> f64 {
        let right = WIDTH - 170.0;
        let top = 10.0;
        let bottom = 330.0;
        let max_bandwidth = self.memory[0].rate;
        let min_bandwidth = self.memory[self.memory.len() - 1].rate;
        let max_rate = self.arithmetic[0].rate;
        let min_rate = self.arithmetic[self.arithmetic.len() - 1].rate;
        // An intensity is a number of operations for each byte.
        let min_intensity = min_rate / max_bandwidth / 4.0;
        let max_intensity = max_rate / min_bandwidth * 3.0;
        let x = LogScale::over([min_intensity, max_intensity], PLOT_LEFT, right);
        let y = LogScale::over([min_intensity * min_bandwidth, max_rate * 1.5], bottom, top);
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
            svg.line("roof", (x.at(roof.rate / max_bandwidth), height), (right, height));
            // Types of the same rate would share a line of text.
            label_height = height.max(label_height + TEXT_HEIGHT);
            svg.line("grid", (right, height), (right + 10.0, label_height));
            svg.text(right + 12.0, label_height, "start", &format!("{} {}", roof.name, roof.shown));
        }
        let legend_y = axis + 1.5 * TEXT_HEIGHT;
        for (index, level) in self.memory.iter().enumerate() {
            let class = format!("series c{index}");
            let legend_x = 20.0 + 148.0 * index as f64;
            let top_ridge = (x.at(max_rate / level.rate), y.at(max_rate));
            svg.line(&class, (PLOT_LEFT, y.at(min_intensity * level.rate)), top_ridge);
            svg.line(&class, (legend_x, legend_y), (legend_x + 12.0, legend_y));
            svg.text(
                legend_x + 16.0,
                legend_y,
                "start",
                &format!("{} {}", level.name, level.shown),
            );
            for roof in &self.arithmetic {
                // The ridge is where the limit changes from the memory to the arithmetic.
                let intensity = roof.rate / level.rate;
                let ridge = (x.at(intensity), y.at(roof.rate));
                let tooltip = format!("{}, {}: {}", roof.name, level.name, figure(intensity));
                svg.dot("ridge", ridge, &tooltip);
            }
        }
        legend_y + TEXT_HEIGHT
    }
}
