//! The reports of many hosts: one table with a host column, or the spread within each model.

use std::collections::HashSet;

use super::report::{report, shortfalls, view};
use crate::bench::{participants_of, place_in_tables};
use crate::judge::{ComparableResults, comparable_results, improvement, tolerance_of};
use crate::render::charts::chart::{Chart, Strip};
use crate::render::devices::{doctor, list};
use crate::render::formats::page::{Column, Page, PageBlock, Table};
use crate::render::results::{bench, network, stress, totals};
use crate::render::verdicts::problems;
use crate::render::wording::footnotes::Footnotes;
use crate::render::wording::labels::series_name;
use crate::render::wording::ranges::folded;
use crate::render::wording::words::{count, in_unit, outcome, signed_percent};
use crate::report::{Finding, Judgement, Report, Saved, Status};
use crate::statistics::{grouped, median};

/// Returns the page that `--host` shows. With a judgement, it also lists what was not checked.
pub(crate) fn fleet(reports: &[Saved], judgement: Option<&Judgement>, width: usize) -> Page {
    let mut page = Page::default();
    let answered = reports.iter().filter(|saved| !saved.report.devices.is_empty());
    match answered.clone().next().map(|saved| view(&saved.report)) {
        Some("bench") => results(&mut page, reports),
        Some("doctor") => page = doctor::on_hosts(&answered.collect::<Vec<_>>()),
        Some("list") => devices(&mut page, reports),
        _ => {
            for saved in answered {
                let room = width.saturating_sub(saved.host().len() + 2);
                page.append(with_host(report(&saved.report, room), saved.host()));
            }
        }
    }
    spread_charts(&mut page, &comparable_results(reports));
    if let Some(judgement) = judgement {
        problems::show_gaps(&mut page, &judgement.not_checked, reports.len());
    }
    conclude(&mut page, reports, "host");
    page
}

/// Adds the host's name to each table and heading of a page.
fn with_host(mut page: Page, host: &str) -> Page {
    for block in &mut page.blocks {
        match block {
            PageBlock::Table(table) => *table = std::mem::take(table).with_host_column(host),
            PageBlock::Heading(text) => *text = format!("{host}: {text}"),
            _ => {}
        }
    }
    // A closing line must not seem to head the next host's table.
    if let Some(PageBlock::Heading(text)) =
        page.blocks.pop_if(|last| matches!(last, PageBlock::Heading(_)))
    {
        page.note(text);
    }
    page
}

fn devices(page: &mut Page, reports: &[Saved]) {
    let mut table = Table::new([Column::Name("Host")].into_iter().chain(list::COLUMNS));
    table.extra_key_columns = 1;
    for saved in reports {
        for device in &saved.report.devices {
            let mut row = vec![saved.host().to_owned()];
            row.extend(list::row(device, false));
            table.rows.push(row);
        }
    }
    page.table(table);
    page.note(list::gpu_memory(reports.iter().flat_map(|saved| &saved.report.devices)));
    for saved in reports {
        for backend in saved.report.failed_backends() {
            let reason = backend.reason.as_deref().unwrap_or_default();
            page.note(format!("{}: {} failed: {reason}", saved.host(), backend.name));
        }
    }
}

/// Adds a table for each test, with the hosts one below another.
fn results(page: &mut Page, reports: &[Saved]) {
    let mut footnotes = Footnotes::default();
    let all = reports.iter().flat_map(|saved| saved.report.results.iter().map(move |r| (saved, r)));
    let all = all.filter(|(_, result)| participants_of(&result.test).is_none());
    let mut by_key = grouped(all, |(_, result)| &result.key);
    by_key.sort_by_cached_key(|(_, results)| place_in_tables(&results[0].1.test));
    for (key, results) in by_key {
        page.heading(series_name(key));
        let columns = [Column::Name("Host"), Column::Name("Device")];
        let mut table = Table::new(columns.into_iter().chain(bench::COLUMNS.into_iter().skip(1)));
        table.extra_key_columns = 1;
        for (saved, result) in results {
            let cells = bench::row(result, &mut footnotes).into_iter().skip(1);
            table.rows.push(
                [saved.host().to_owned(), result.route.clone()].into_iter().chain(cells).collect(),
            );
        }
        page.table(table.without_empty_columns());
    }
    network::draw(page, reports.iter().map(|saved| &saved.report), &mut footnotes);
    totals::across_hosts(page, reports);
    footnotes.write(page);
    for saved in reports {
        for found in &saved.report.findings {
            let subject = format!("{} {}", saved.host(), found.subject);
            doctor::finding(
                page,
                &Finding { subject, ..found.clone() },
                doctor::status_of(found, &saved.report),
            );
        }
    }
    let stressed = reports.iter().filter(|saved| saved.report.is_stress());
    let tables =
        stressed.map(|saved| stress::verdicts(&saved.report).with_host_column(saved.host()));
    let joined = tables.reduce(|mut all, more| {
        all.rows.extend(more.rows);
        all
    });
    if let Some(table) = joined {
        page.table(table.without_empty_columns());
    }
}

/// Returns a summary, for more reports than fit side by side.
pub(crate) fn summary(reports: &[Saved]) -> Page {
    let mut page = Page::default();
    let mut groups = comparable_results(reports);
    groups.sort_by_cached_key(|group| place_in_tables(&group.members[0].1.test));
    for (model, groups) in grouped(&groups, |group| group.model) {
        page.heading(model);
        let figures = ["Count", "Median", "Worst", "By"].map(Column::Figure);
        let mut table = Table::new(
            [Column::Text("Test")].into_iter().chain(figures).chain([Column::Text("Where")]),
        );
        for group in groups {
            let Strip { label, median, dots, .. } = strip(group);
            let gains = dots.iter().map(|(_, gain)| *gain);
            let worst = gains.zip(&group.members).min_by(|(a, _), (b, _)| a.total_cmp(b));
            let Some((gain, (saved, result))) = worst else { continue };
            let place = format!("{} {}", saved.host(), result.route);
            table.rows.push(vec![
                label,
                dots.len().to_string(),
                median,
                outcome(result),
                signed_percent(gain),
                place,
            ]);
        }
        page.table(table);
    }
    let between_hosts = network::page(reports);
    if groups.is_empty() && between_hosts.blocks.is_empty() {
        devices(&mut page, reports);
    }
    page.append(between_hosts);
    totals::across_hosts(&mut page, reports);
    spread_charts(&mut page, &groups);
    conclude(&mut page, reports, "report");
    page
}

/// Returns a chart strip that shows how far each result is from the median of its group.
fn strip(group: &ComparableResults<'_>) -> Strip {
    let middle = median(&group.figures());
    let first = group.members[0].1;
    let dots = group.members.iter().map(|(saved, result)| {
        let gain = result.figure().and_then(|figure| improvement(figure, middle, &result.unit));
        (format!("{} {}: {}", saved.host(), result.route, outcome(result)), gain.unwrap_or(0.0))
    });
    let label = series_name(first.key.split(",peer=").next().unwrap_or_default());
    let tolerance = tolerance_of(first, &group.members[0].0.report);
    Strip { label, tolerance, median: in_unit(middle, first), dots: dots.collect() }
}

pub(crate) fn spread_charts(page: &mut Page, groups: &[ComparableResults<'_>]) {
    for (model, groups) in
        grouped(groups.iter().filter(|group| group.members.len() > 2), |group| group.model)
    {
        let strips = groups.into_iter().map(strip).collect();
        page.chart(Chart::Strips { title: format!("Spread among {model}"), strips });
    }
}

/// Counts the usable GPUs. A card counts once, even if several of its host's reports list it.
fn distinct_gpus(reports: &[Saved]) -> usize {
    let mut cards = HashSet::new();
    for saved in reports {
        let gpus = saved.report.devices.iter().filter(|gpu| gpu.is_usable_gpu() && !gpu.lost);
        // Some drivers give two cards one UUID, or none.
        for (uuid, same) in grouped(gpus, |gpu| &gpu.uuid) {
            cards.extend((0..same.len()).map(|index| (saved.host(), uuid, index)));
        }
    }
    cards.len()
}

/// Ends the page with what the runs lacked, and a line of counts.
fn conclude(page: &mut Page, reports: &[Saved], noun: &str) {
    let troubles =
        reports.iter().flat_map(|saved| shortfalls(&saved.report).map(|text| (text, saved.host())));
    for (text, hosts) in grouped(troubles, |(text, _)| text.clone()) {
        page.note(format!("{}: {text}", folded(hosts.iter().map(|(_, host)| *host))));
    }
    let all: Vec<&Report> = reports.iter().map(|saved| &saved.report).collect();
    let failed = all.iter().filter(|report| report.host.has_failed()).count();
    let mut line = format!(
        "{}: {} answered, {failed} failed",
        count(reports.len(), noun),
        reports.len() - failed
    );
    if all.iter().any(|report| report.gpu_count().is_some()) {
        line += &format!("; {}", count(distinct_gpus(reports), "GPU"));
    }
    let lacking = all.iter().filter(|report| !report.warnings.is_empty()).count();
    if lacking > 0 {
        line += &format!("; {lacking} lacked a device");
    }
    let results: Vec<Status> =
        all.iter().flat_map(|report| &report.results).map(|r| r.status).collect();
    if !results.is_empty() {
        let failed = results.iter().filter(|status| **status == Status::Failed).count();
        line += &format!("; {}, {failed} failed", count(results.len(), "result"));
    }
    page.heading(line);
}
