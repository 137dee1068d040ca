//! Results between hosts: a matrix for each series, or its worst pairs where the hosts are many.

use indexmap::{IndexMap, IndexSet};

use crate::bench::{PairSeries, Participants, series_of};
use crate::render::formats::page::{Column, Page, Table};
use crate::render::wording::footnotes::Footnotes;
use crate::render::wording::ranges::folded;
use crate::render::wording::words::{count, in_unit, outcome};
use crate::report::{Measurement, Report, Saved};
use crate::statistics::{grouped, median};
use crate::units::{figure, format_bytes};

const MAX_HOSTS_IN_A_MATRIX: usize = 32;
const MAX_WORST_PAIRS: usize = 10;
const COLUMNS_AT_ONCE: usize = 8;

/// The result that is shown for each pair of sender and receiver.
type Cells<'a> = IndexMap<(&'a str, &'a str), &'a Measurement>;

pub(crate) fn page(reports: &[Saved]) -> Page {
    let mut page = Page::default();
    let mut footnotes = Footnotes::default();
    draw(&mut page, reports.iter().map(|saved| &saved.report), &mut footnotes);
    footnotes.write(&mut page);
    page
}

pub(crate) fn draw<'a>(
    page: &mut Page,
    reports: impl Iterator<Item = &'a Report>,
    footnotes: &mut Footnotes,
) {
    let results = reports.flat_map(|report| {
        let host = report.host.label().unwrap_or("this host");
        report.results.iter().map(move |result| (host, result))
    });
    let all = series_of(results);
    for series in &all {
        draw_pairs(page, series, footnotes);
        draw_groups(page, series, footnotes);
    }
    if all.iter().any(|series| series.participants == Participants::Interfaces) {
        page.note("Latency and bandwidth are those of TCP, which does not judge an RDMA fabric.");
    }
    let results = all.iter().flat_map(|series| &series.results);
    let transports = results.filter_map(|(host, result)| Some((*host, result.text("transport")?)));
    for (transport, hosts) in grouped(transports, |(_, transport)| *transport) {
        let hosts: IndexSet<&str> = hosts.into_iter().map(|(host, _)| host).collect();
        page.note(format!("The cards' transport is {transport} on {}.", folded(hosts)));
    }
}

/// Returns a score for a result. Higher is better, and a result without a figure is the worst.
fn merit(result: &Measurement) -> f64 {
    result.figure().map_or(0.0, |figure| if result.unit == "s" { figure.recip() } else { figure })
}

/// Chooses the result to show for each pair. Among the retries of one run the best figure is kept,
/// but a retry never hides a failure. Among several runs the worst is kept.
fn cells_of<'a>(series: &PairSeries<'a, &'a str>) -> Cells<'a> {
    let mut runs: Vec<((&str, &str), &Measurement)> = Vec::new();
    let with_peers = series
        .results
        .iter()
        .filter_map(|&(host, result)| Some(((host, result.text("peer")?), result)));
    for (pair, tries) in grouped(with_peers, |(pair, _)| *pair) {
        for (_, result) in tries {
            match runs.last_mut() {
                Some((last, kept)) if *last == pair && result.integer("try").is_some() => {
                    let has_failed = result.blame().is_some();
                    if has_failed || (kept.blame().is_none() && merit(result) > merit(kept)) {
                        *kept = result;
                    }
                }
                _ => runs.push((pair, result)),
            }
        }
    }
    let mut cells = Cells::new();
    for (pair, result) in runs {
        let kept = cells.entry(pair).or_insert(result);
        if merit(result) < merit(kept) {
            *kept = result;
        }
    }
    cells
}

fn draw_pairs(page: &mut Page, series: &PairSeries<'_, &str>, footnotes: &mut Footnotes) {
    let cells = cells_of(series);
    let Some((_, first)) = cells.first() else { return };
    let size = first.integer("size_bytes").map(|bytes| format!(" of {}", format_bytes(bytes)));
    let name = series.name() + &size.unwrap_or_default();
    let senders: IndexSet<&str> = cells.keys().map(|(from, _)| *from).collect();
    let mut hosts = senders.clone();
    hosts.extend(cells.keys().map(|(_, to)| *to));
    if hosts.len() > MAX_HOSTS_IN_A_MATRIX {
        return draw_worst(page, &name, &cells, footnotes);
    }
    let largest = cells.values().filter_map(|result| result.figure()).fold(0.0, f64::max);
    let direction = if series.participants == Participants::AllCards {
        "between row and column"
    } else {
        "from row to column"
    };
    let matrix = HostMatrix { cells: &cells, senders: &senders, hosts: &hosts };
    if first.unit == "s" {
        page.heading(format!("{name}, median round trip in µs {direction}"));
        matrix.draw(page, |result| Some(result.figure()? * 1e6), footnotes);
        page.heading(format!("{name}, p99 in µs"));
        matrix.draw(page, |result| Some(result.p99? * 1e6), footnotes);
    } else if largest < 1e9 {
        page.heading(format!("{name}, in MB/s {direction}"));
        matrix.draw(page, |result| Some(result.figure()? / 1e6), footnotes);
    } else {
        page.heading(format!("{name}, in GB/s {direction}"));
        matrix.draw(page, |result| Some(result.figure()? / 1e9), footnotes);
    }
}

struct HostMatrix<'a> {
    cells: &'a Cells<'a>,
    senders: &'a IndexSet<&'a str>,
    hosts: &'a IndexSet<&'a str>,
}

impl HostMatrix<'_> {
    fn draw(
        &self,
        page: &mut Page,
        value: fn(&Measurement) -> Option<f64>,
        footnotes: &mut Footnotes,
    ) {
        let best = self.cells.values().map(|result| merit(result)).fold(0.0, f64::max);
        let hosts: Vec<&str> = self.hosts.iter().copied().collect();
        for columns in hosts.chunks(COLUMNS_AT_ONCE) {
            let mut table = Table::new([Column::Name("")]);
            for host in columns {
                table.add_column(Column::Figure, (*host).to_owned());
            }
            for &from in self.senders {
                let mut texts = vec![from.to_owned()];
                let mut shades = vec![None];
                for &to in columns {
                    let result = self.cells.get(&(from, to)).copied();
                    shades.push(
                        result.map(merit).filter(|merit| *merit > 0.0).map(|merit| merit / best),
                    );
                    texts.push(match result {
                        Some(result) => {
                            value(result).map(figure).unwrap_or_default() + &footnotes.marks(result)
                        }
                        None => "-".to_owned(),
                    });
                }
                table.rows.push(texts);
                table.shades.push(shades);
            }
            page.table(table);
        }
    }
}

fn draw_worst(page: &mut Page, name: &str, cells: &Cells<'_>, footnotes: &mut Footnotes) {
    let mut pairs: Vec<_> = cells.iter().collect();
    pairs.sort_by(|(_, one), (_, other)| merit(one).total_cmp(&merit(other)));
    let figures: Vec<f64> = cells.values().filter_map(|result| result.figure()).collect();
    let mut heading = format!("{name}, the worst of {}", count(pairs.len(), "pair"));
    if !figures.is_empty() {
        heading += &format!(" whose median is {}", in_unit(median(&figures), pairs[0].1));
    }
    page.heading(heading);
    let mut table = Table::new([
        Column::Name("From"),
        Column::Name("To"),
        Column::Figure("Median"),
        Column::Figure("p99"),
        Column::Text(""),
    ]);
    table.extra_key_columns = 1;
    for (&(from, to), result) in pairs.into_iter().take(MAX_WORST_PAIRS) {
        let p99 = result.p99.map(|p99| in_unit(p99, result)).unwrap_or_default();
        table.rows.push(vec![
            from.to_owned(),
            to.to_owned(),
            outcome(result),
            p99,
            footnotes.marks(result),
        ]);
    }
    page.table(table.without_empty_columns());
}

fn draw_groups(page: &mut Page, series: &PairSeries<'_, &str>, footnotes: &mut Footnotes) {
    let mut table = Table::new([
        Column::Text("Hosts"),
        Column::Figure("Cards"),
        Column::Figure("Bus bandwidth"),
        Column::Text(""),
    ]);
    let in_groups = series.results.iter().filter(|(_, result)| result.text("group").is_some());
    for (_, members) in
        grouped(in_groups, |(_, result)| (result.text("group"), result.value.map(f64::to_bits)))
    {
        let result = members[0].1;
        table.rows.push(vec![
            folded(members.iter().map(|(host, _)| *host)),
            result.integer("ranks").map(|ranks| ranks.to_string()).unwrap_or_default(),
            outcome(result),
            footnotes.marks(result),
        ]);
    }
    if !table.rows.is_empty() {
        page.heading(format!("{} over groups", series.name()));
        page.table(table.without_empty_columns());
    }
}
