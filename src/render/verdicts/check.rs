//! The verdicts: a table for each rule, with the reasons as footnotes.

use super::problems;
use crate::bench::place_in_tables;
use crate::render::formats::page::{Column, Page, Table};
use crate::render::wording::footnotes::Footnotes;
use crate::render::wording::labels::series_name;
use crate::render::wording::verdict_figures::{VerdictFigures, test_of};
use crate::render::wording::words::percent;
use crate::report::{Judgement, Verdict, VerdictStatus};
use crate::statistics::grouped;

/// Returns a verdict's reason. Unless it is a pass, details follow that help to find the card and
/// the cause.
pub(crate) fn explanation(verdict: &Verdict) -> Option<String> {
    let mut parts: Vec<String> = verdict.reason.iter().cloned().collect();
    if verdict.status != VerdictStatus::Pass {
        parts.extend(verdict.noise.map(|noise| format!("noise allows {}", percent(noise))));
        parts.extend(verdict.warnings.iter().map(|warning| warning.message.clone()));
    }
    if verdict.status == VerdictStatus::Fail {
        parts.extend(
            verdict.uuid.iter().cloned().chain(verdict.pci.iter().map(|pci| format!("pci:{pci}"))),
        );
        parts.extend(verdict.model.clone());
        parts.extend(verdict.driver_version.iter().map(|version| format!("driver {version}")));
    }
    parts.extend(verdict.remedy.iter().map(|remedy| format!("try: {remedy}")));
    if parts.is_empty() { None } else { Some(parts.join("; ")) }
}

pub(crate) fn word(ruling: VerdictStatus) -> &'static str {
    match ruling {
        VerdictStatus::Pass => "pass",
        VerdictStatus::Inconclusive => "inconclusive",
        VerdictStatus::Fail => "FAIL",
    }
}

/// Returns the page of a check. Passes would bury the rest, so they are listed only with
/// `shows_all`.
pub(crate) fn check(check: &Judgement, shows_all: bool) -> Page {
    let mut page = Page::default();
    page.verdict(check.status, tally(check));
    let mut footnotes = Footnotes::default();
    let has_files = check.verdicts.windows(2).any(|pair| pair[0].file != pair[1].file);
    let has_hosts = check.verdicts.windows(2).any(|pair| pair[0].host != pair[1].host);
    let shown = check.verdicts.iter().filter(|verdict| {
        verdict.status != VerdictStatus::Pass || (shows_all && verdict.code.is_none())
    });
    let sections = grouped(shown, |verdict| {
        let source = if has_hosts {
            Some(&verdict.host)
        } else if has_files {
            Some(&verdict.file)
        } else {
            None
        };
        (source, verdict.route.as_ref().or(verdict.device.as_ref()), &verdict.uuid, &verdict.rule)
    });
    for ((source, place, _, rule), verdicts) in sections {
        let who: Vec<&str> = source.into_iter().chain(place).map(String::as_str).collect();
        let rule = if rule == "complete" { "incomplete run" } else { rule };
        page.heading(format!("{}  {rule}", who.join(" ")).trim_start());
        let (mut rows, remarks): (Vec<&Verdict>, Vec<&Verdict>) =
            verdicts.into_iter().partition(|verdict| verdict.key.is_some());
        rows.sort_by_cached_key(|verdict| place_in_tables(test_of(verdict)));
        let has_detectable_loss = rows.iter().any(|verdict| verdict.detectable_loss.is_some());
        let mut columns = vec![Column::Text("Result")];
        columns.extend(["Expected", "Observed", "Margin"].map(Column::Figure));
        if has_detectable_loss {
            columns.push(Column::Figure("Sees"));
        }
        columns.push(Column::Name("Verdict"));
        let mut table = Table::new(columns);
        for verdict in rows {
            let name = verdict.key.as_deref().map_or("-".to_owned(), series_name);
            let mut ruling = word(verdict.status).to_owned();
            if let Some(text) = explanation(verdict) {
                ruling += &format!(" {}", footnotes.mark(&text));
            }
            let mut row = vec![name];
            let VerdictFigures { expected, observed, margin } = VerdictFigures::of(verdict);
            row.extend([expected, observed, margin]);
            if has_detectable_loss {
                row.push(verdict.detectable_loss.map_or("-".to_owned(), percent));
            }
            row.push(ruling);
            table.rows.push(row);
        }
        page.table(table);
        for verdict in remarks {
            page.labelled(
                format!("{}: ", word(verdict.status)),
                explanation(verdict).unwrap_or_default(),
            );
        }
    }
    footnotes.write(&mut page);
    show_detectable_losses(&mut page, &check.verdicts);
    problems::show_notes(&mut page, &check.verdicts);
    let hosts = grouped(&check.verdicts, |verdict| &verdict.host).len();
    problems::show_gaps(&mut page, &check.not_checked, hosts);
    if page.blocks.len() > 1 {
        // The end of a long log is where people look.
        page.verdict(check.status, tally(check));
    }
    page
}

/// Shows the smallest loss that each test could have detected, because a pass means no more than
/// that. With several cards, the worst is shown.
fn show_detectable_losses(page: &mut Page, verdicts: &[Verdict]) {
    let gated = verdicts.iter().filter(|verdict| verdict.detectable_loss.is_some());
    let mut tests = grouped(gated, |verdict| (&verdict.rule, test_of(verdict)));
    tests.sort_by_cached_key(|((_, test), _)| place_in_tables(test));
    for (rule, tests) in grouped(tests, |((rule, _), _)| *rule) {
        let mut table = Table::new([Column::Text("Test"), Column::Figure("Loss")]);
        for ((_, test), same) in tests {
            let loss =
                same.iter().filter_map(|verdict| verdict.detectable_loss).fold(0.0, f64::max);
            table.rows.push(vec![test.to_owned(), percent(loss)]);
        }
        page.heading(format!("The smallest loss that the {rule} shows"));
        page.table(table);
    }
}

pub(crate) fn tally(judgement: &Judgement) -> String {
    tally_of(&judgement.verdicts, judgement.status)
}

pub(crate) fn tally_of(verdicts: &[Verdict], status: VerdictStatus) -> String {
    let [passed, inconclusive, failed] = VerdictStatus::ALL
        .map(|ruling| verdicts.iter().filter(|verdict| verdict.status == ruling).count());
    let outcome = word(status).to_uppercase();
    format!("{outcome}: {passed} passed, {failed} failed, {inconclusive} inconclusive")
}
