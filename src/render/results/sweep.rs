//! A sweep as a bar for each size, with a mark where each cache ends.

use crate::bench::{CacheUse, test_named};
use crate::device::{Cache, DeviceInfo};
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

/// A cache as one sweep meets it.
struct SweptCache {
    name: String,
    /// The name with the size.
    label: String,
    /// The largest buffer size at which the test's data still fits.
    fits: u64,
}

fn levels(series: &[&Measurement], device: Option<&DeviceInfo>) -> Vec<SweptCache> {
    let test = test_named(&series[0].test);
    let (buffers, all_cores) =
        match test.and_then(|test| Some((test.buffers.device, test.sweep?.caches))) {
            None | Some((_, CacheUse::None)) => return Vec::new(),
            Some((buffers, CacheUse::OneCore)) => (buffers, 1),
            // Each thread brings its own share of the private caches.
            Some((buffers, CacheUse::AllCores)) => (buffers, u64::MAX),
        };
    let threads = series.iter().find_map(|result| result.integer("threads")).unwrap_or(all_cores);
    let mark = |cache: &Cache| {
        let bytes = cache.size_bytes.saturating_mul(threads.min(cache.count.into()));
        let name = cache_name(cache);
        SweptCache { label: format!("{name} {}", format_bytes(bytes)), name, fits: bytes / buffers }
    };
    device.iter().flat_map(|device| &device.caches).map(mark).collect()
}

fn size(result: &Measurement) -> u64 {
    result.integer("size_bytes").unwrap_or(0)
}

/// Each level's median over the sizes that are well clear of its end and of the level before.
fn plateaus(series: &[&Measurement], levels: &[SweptCache]) -> Vec<Plateau> {
    let plateau = |name: &str, from: u64, to: u64| {
        let within = series.iter().filter(|result| (from..=to).contains(&size(result)));
        let (sizes, figures): (Vec<u64>, Vec<f64>) =
            within.filter_map(|result| Some((size(result), result.figure()?))).unzip();
        let (sizes, value) = ((*sizes.iter().min()?, *sizes.iter().max()?), median(&figures));
        Some(Plateau { label: format!("{name} {}", in_unit(value, series[0])), sizes, value })
    };
    let (mut found, mut nearer) = (Vec::new(), 0u64);
    for SweptCache { name, fits, .. } in levels {
        // A GPU does not tell of its first level, which serves the smallest sizes.
        found.extend(plateau(name, nearer.saturating_mul(2).max(fits / 8), fits / 2));
        nearer = nearer.max(*fits);
    }
    found.extend(plateau("memory", nearer.saturating_mul(4), u64::MAX).filter(|_| nearer > 0));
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
    let (mut lines, mut points, mut absent) = (vec![title.clone()], Vec::new(), Vec::new());
    for (index, result) in series.iter().enumerate() {
        let next = series.get(index + 1).map_or(0, |next| size(next));
        let ends_here = levels.iter().filter(|level| (size(result)..next).contains(&level.fits));
        let (marks, bytes) = (footnotes.marks(result), format_bytes(size(result)));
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
