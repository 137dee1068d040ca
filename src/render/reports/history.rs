//! Each card of a host over time: a small chart for each result and each count of damage.

use crate::bench::{place_in_tables, unit_label};
use crate::judge::{COUNTERS, CardHistory, HostHistory, Series};
use crate::render::charts::chart::Chart;
use crate::render::charts::history_chart::{Mark, Track, Tracks};
use crate::render::formats::page::Page;
use crate::render::wording::labels::series_name;
use crate::render::wording::words::{count, signed_percent};
use crate::statistics::median;
use crate::units::format_decimal;

/// A history needs this many runs. Two runs are shown side by side instead.
const MIN_RUNS: usize = 3;

/// A chart's height covers at least this share of its figures, so that a steady result looks flat.
const MIN_SPAN: f64 = 0.08;

/// Returns whether the host was measured or read often enough to have a history. Reports from
/// different commands, or from the ranks of one job, do not form a series.
pub(crate) fn has_history(host: &HostHistory) -> bool {
    let mut all = host.cards.iter().flat_map(|card| &card.series).peekable();
    if all.peek().is_none() {
        let mut cards = host.cards.iter();
        return cards
            .any(|card| (0..COUNTERS.len()).any(|index| card.counts(index).len() >= MIN_RUNS));
    }
    let has_new_card = host.cards.iter().any(|card| card.predecessor.is_some());
    all.any(|series| series.figures.len() + series.unlike >= MIN_RUNS)
        || (has_new_card && host.runs.len() >= MIN_RUNS)
}

pub(crate) fn history(hosts: &[HostHistory], width: usize) -> Page {
    let mut page = Page::default();
    for host in hosts {
        page.heading(span_and_cards(host));
        for card in &host.cards {
            show_card(&mut page, card, width);
        }
    }
    page
}

/// Returns a host's heading, with the dates that its reports cover and its number of GPUs.
fn span_and_cards(host: &HostHistory) -> String {
    let mut line = format!(
        "{}: {} from {} to {} UTC",
        host.name,
        count(host.runs.len(), "report"),
        host.runs[0].date(),
        host.runs[host.runs.len() - 1].date()
    );
    let gpus = host.cards.iter().filter(|card| card.latest().identity.is_gpu);
    let present = gpus.clone().filter(|card| card.replaced.is_none()).count();
    if present > 0 {
        line += &format!("; {}", count(present, "GPU"));
    }
    let replaced = gpus.count() - present;
    if replaced > 0 {
        line += &format!(", and {replaced} replaced");
    }
    line
}

fn show_card(page: &mut Page, card: &CardHistory, width: usize) {
    let identity = &card.latest().identity;
    let names: Vec<&str> =
        identity.model.iter().chain(&identity.uuid).map(|name| &**name).collect();
    page.heading(format!("{}  {}", identity.id, names.join(", ")));
    let mut all: Vec<&Series> = card.series.iter().collect();
    all.sort_by_cached_key(|series| place_in_tables(&series.kind.test));
    let has_routes = all.iter().any(|series| series.kind.route != all[0].kind.route);
    let mut tracks: Vec<Track> =
        all.iter().map(|series| track_of_result(series, has_routes)).collect();
    for (index, counter) in COUNTERS.iter().enumerate() {
        tracks.extend(track_of_counts(counter.name, &card.counts(index)));
    }
    let start = card.sightings[0].stamp.time;
    let ages = card.sightings.iter().map(|seen| seen.stamp.time.duration_since(start));
    let tracks = Tracks {
        seconds: ages.map(|age| age.unwrap_or_default().as_secs_f64()).collect(),
        dates: [&card.sightings[0], card.latest()].map(|seen| seen.stamp.date()),
        marks: marks(card),
        tracks,
    };
    let marks = tracks.marks.clone();
    if !tracks.tracks.is_empty() {
        page.drawing(tracks.lines(width));
        page.chart(Chart::History(tracks));
    }
    for Mark { letter, text, .. } in marks {
        page.labelled(format!("{letter}  "), text);
    }
    if let Some(stamp) = &card.replaced {
        page.note(format!("It was replaced by {}.", stamp.date()));
    }
    if all.iter().any(|series| series.unlike > 0) {
        page.note("Figures that were measured in another way than the latest are left out.");
    }
    if all.iter().flat_map(|series| &series.figures).any(|figure| figure.is_busy) {
        page.note("Some figures were measured while the device was busy.");
    }
}

/// Returns a mark for each change of the card or its driver.
fn marks(card: &CardHistory) -> Vec<Mark> {
    let mut marks = Vec::new();
    if let Some(old) = &card.predecessor {
        let name = old.uuid.as_ref().or(old.model.as_ref()).unwrap_or(&old.id);
        let text = format!("{}: the card changed; it was {name}", card.sightings[0].stamp.date());
        marks.push(Mark { sighting: 0, letter: 'C', text });
    }
    for (sighting, old, new) in card.driver_changes() {
        let date = card.sightings[sighting].stamp.date();
        let text = format!("{date}: the driver changed from {old} to {new}");
        marks.push(Mark { sighting, letter: 'D', text });
    }
    marks
}

/// Returns the lowest and the highest value among the points.
fn range_of(points: &[(usize, f64)]) -> (f64, f64) {
    let values = points.iter().map(|(_, value)| *value);
    (values.clone().fold(f64::MAX, f64::min), values.fold(f64::MIN, f64::max))
}

fn track_of_result(series: &Series, with_route: bool) -> Track {
    let kind = &series.kind;
    let points: Vec<(usize, f64)> = series.figures.iter().map(|f| (f.sighting, f.value)).collect();
    let first = points[0].1;
    let latest = points[points.len() - 1].1;
    let (low, high) = range_of(&points);
    let middle = median(&[low, high]);
    let span = (high - low).max(MIN_SPAN * middle);
    let mut label = series_name(&kind.key);
    if with_route {
        label = format!("{} {label}", kind.route);
    }
    Track {
        label,
        latest: format_decimal(latest, unit_label(&kind.test, &kind.unit)),
        change: if points.len() > 1 { signed_percent(latest / first - 1.0) } else { String::new() },
        points: points.iter().map(|(at, value)| (*at, 0.5 + (value - middle) / span)).collect(),
    }
}

fn track_of_counts(name: &str, counts: &[(usize, u64)]) -> Option<Track> {
    let first = counts.first()?.1;
    let latest = counts.last()?.1;
    let highest = counts.iter().map(|(_, count)| *count).fold(1, u64::max) as f64;
    Some(Track {
        label: name.to_owned(),
        latest: latest.to_string(),
        change: format!("{:+}", i128::from(latest) - i128::from(first)),
        points: counts.iter().map(|(at, count)| (*at, *count as f64 / highest)).collect(),
    })
}
