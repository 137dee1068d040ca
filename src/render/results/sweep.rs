//! A sweep as a bar for each size, with a mark where each cache ends.

use crate::bench::{CacheUse, test_named};
use crate::device::DeviceInfo;
use crate::render::charts::chart::Chart;
use crate::render::charts::plots::{Curve, Plateau};
use crate::render::charts::text::{bar, bar_width};
use crate::render::devices::facts::cache_name;
use crate::render::formats::page::Page;
use crate::render::wording::footnotes::Footnotes;
use crate::render::wording::words::{in_unit, outcome, unit_of};
use crate::report::Measurement;
use crate::statistics::median;
use crate::units::format_bytes;

/// A cache level, sized for the threads and buffers of one sweep.
struct SweptCache {
    name: String,
    /// The cache's name followed by its size.
    label: String,
    /// The largest buffer size at which the test's data still fits.
    fits: u64,
}

fn levels(series: &[&Measurement], device: Option<&DeviceInfo>) -> Vec<SweptCache> {
    let Some(test) = test_named(&series[0].test) else { return Vec::new() };
    let Some(sweep) = test.sweep else { return Vec::new() };
    let default_threads = match sweep.caches {
        CacheUse::None => return Vec::new(),
        CacheUse::OneCore => 1,
        // Each thread brings its own share of the private caches.
        CacheUse::AllCores => u64::MAX,
    };
    let threads =
        series.iter().find_map(|result| result.integer("threads")).unwrap_or(default_threads);
    let mut levels = Vec::new();
    for cache in device.iter().flat_map(|device| &device.caches) {
        let bytes = cache.size_bytes.saturating_mul(threads.min(cache.count.into()));
        let name = cache_name(cache);
        let label = format!("{name} {}", format_bytes(bytes));
        levels.push(SweptCache { name, label, fits: bytes / test.buffers.device });
    }
    levels
}

fn size(result: &Measurement) -> u64 {
    result.integer("size_bytes").unwrap_or(0)
}

/// Returns the median over the sizes from `from` to `to` bytes, if any of them has a figure.
fn plateau(series: &[&Measurement], name: &str, from: u64, to: u64) -> Option<Plateau> {
    let mut sizes = Vec::new();
    let mut figures = Vec::new();
    for result in series {
        if (from..=to).contains(&size(result))
            && let Some(figure) = result.figure()
        {
            sizes.push(size(result));
            figures.push(figure);
        }
    }
    let smallest = *sizes.iter().min()?;
    let largest = *sizes.iter().max()?;
    let value = median(&figures);
    let label = format!("{name} {}", in_unit(value, series[0]));
    Some(Plateau { label, sizes: (smallest, largest), value })
}

/// Returns each level's median, over the sizes that are far from its end and from the level before.
fn plateaus(series: &[&Measurement], levels: &[SweptCache]) -> Vec<Plateau> {
    let mut found = Vec::new();
    let mut previous_end = 0u64;
    for SweptCache { name, fits, .. } in levels {
        // A GPU does not report its first level, which serves the smallest sizes.
        let from = previous_end.saturating_mul(2).max(fits / 8);
        found.extend(plateau(series, name, from, fits / 2));
        previous_end = previous_end.max(*fits);
    }
    if previous_end > 0 {
        found.extend(plateau(series, "memory", previous_end.saturating_mul(4), u64::MAX));
    }
    found
}

pub(crate) fn draw(
    title: String,
    series: &[&Measurement],
    device: Option<&DeviceInfo>,
    width: usize,
    footnotes: &mut Footnotes,
) -> Page {
    let largest = series.iter().filter_map(|result| result.value).fold(f64::MIN_POSITIVE, f64::max);
    let levels = levels(series, device);
    let mut lines = vec![title.clone()];
    let mut points = Vec::new();
    let mut absent = Vec::new();
    for (index, result) in series.iter().enumerate() {
        let next = series.get(index + 1).map_or(0, |next| size(next));
        let ends_here = levels.iter().filter(|level| (size(result)..next).contains(&level.fits));
        let marks = footnotes.marks(result);
        let bytes = format_bytes(size(result));
        let notes: Vec<_> =
            ends_here.map(|level| format!("<- {}", level.label)).chain([marks.clone()]).collect();
        let drawn = bar(result.value.unwrap_or(0.0) / largest, bar_width(width, 41), ' ');
        let line = format!("{bytes:>9} {drawn} {:>11} {}", outcome(result), notes.join(" "));
        lines.push(line.trim_end().to_owned());
        match result.figure() {
            Some(value) => points.push((size(result), value, marks)),
            None => absent.push(format!("{bytes} {marks}")),
        }
    }
    let plateaus = plateaus(series, &levels);
    let figures: Vec<&str> = plateaus.iter().map(|plateau| &*plateau.label).collect();
    let figures = figures.join(", ");
    let title = if absent.is_empty() {
        title
    } else {
        format!("{title}, with no figure at {}", absent.join(", "))
    };
    let marks = levels.into_iter().map(|level| (level.label, level.fits)).collect();
    let curve = Curve { title, unit: unit_of(series[0]).to_owned(), points, marks, plateaus };
    let mut page = Page::default();
    page.drawing(lines);
    page.chart(Chart::Curve(curve));
    if !figures.is_empty() {
        page.note(figures);
    }
    page
}
