//! The page for a person or a vendor's ticket: the verdict, its problems, the cards and their
//! rooflines, and then the evidence.

use std::collections::HashSet;

use crate::device::{DeviceInfo, DeviceKind};
use crate::render::devices::facts::{BOARD, HEALTH, cell};
use crate::render::formats::page::{Column, Page, PageBlock, Table};
use crate::render::results::roofline::roofline;
use crate::render::verdicts::check::tally;
use crate::render::verdicts::grid::grid;
use crate::render::verdicts::problems;
use crate::render::wording::ranges::folded;
use crate::render::wording::words::{count, or_unknown};
use crate::report::{Judgement, Saved, VerdictStatus};
use crate::statistics::grouped;
use crate::units::format_decimal;

/// More problems than this would push the grid and the figures off the first screens.
const MAX_PROBLEMS: usize = 40;
const MAX_ROOFLINES: usize = 16;

/// A page of more cards than this describes only those that have a problem.
const MAX_CARDS: usize = 32;

pub(crate) fn ticket(
    judgement: &Judgement,
    reports: &[Saved],
    history: Page,
    mut evidence: Page,
) -> Page {
    let mut page = Page::default();
    let verdicts = &judgement.verdicts;
    let hosts: Vec<&str> =
        grouped(verdicts, |verdict| &*verdict.host).into_iter().map(|(host, _)| host).collect();
    let mut origin = if hosts.len() > 1 {
        format!("{}: {}", count(hosts.len(), "host"), folded(hosts.iter().copied()))
    } else {
        hosts.concat()
    };
    if let Some(latest) =
        reports.iter().map(|saved| &saved.report).max_by_key(|report| &report.created)
    {
        origin += &format!(", {}, devtool {}", latest.created, latest.tool.version);
    }
    page.note(origin);
    page.verdict(judgement.status, tally(judgement));
    let mut all = problems::problems(verdicts);
    let more = all.len().saturating_sub(MAX_PROBLEMS);
    all.truncate(MAX_PROBLEMS);
    // The worst were chosen first. They are shown by host and card.
    for (_, of_place) in grouped(all, |problem| problem.hosts.clone()) {
        let by_card = grouped(of_place, |problem| problem.devices.clone());
        for (_, of_card) in &by_card {
            problems::show(&mut page, of_card, hosts.len() > 1);
        }
    }
    if more > 0 {
        page.note(format!("And {more} more; 'devtool check' gives them all."));
    }
    problems::show_notes(&mut page, verdicts);
    if hosts.len() > 1 {
        page.heading("Hosts");
        page.table(grid(verdicts));
    }
    problems::show_gaps(&mut page, &judgement.not_checked, hosts.len());
    page.append(history);
    page.append(cards(reports, judgement));
    page.append(rooflines(reports));
    remove_gaps(&mut evidence);
    page.append(evidence);
    page
}

/// Removes the list of what was not checked, because the top of the page already has it.
fn remove_gaps(page: &mut Page) {
    page.blocks.retain(|block| match block {
        PageBlock::Heading(text) => text != problems::NOT_CHECKED,
        PageBlock::Note { label, .. } => label != problems::GAP_LABEL,
        _ => true,
    });
}

fn link(card: &DeviceInfo) -> Option<String> {
    let readings = card.readings.as_ref()?;
    let best = readings.max_link.filter(|best| Some(*best) != readings.link);
    let best = best.map(|best| format!(", at best {best}")).unwrap_or_default();
    Some(format!("{}{best}", readings.link?))
}

fn health(card: &DeviceInfo) -> String {
    let known = HEALTH.iter().filter_map(|fact| Some(format!("{}: {}", fact.0, cell(fact, card)?)));
    or_unknown(known.reduce(|all, next| all + ". " + &next))
}

/// Returns the cards to describe, each with its report.
fn cards_to_show<'a>(
    reports: &'a [Saved],
    judgement: &Judgement,
) -> Vec<(&'a Saved, &'a DeviceInfo)> {
    let mut all = Vec::new();
    for saved in reports {
        let devices = saved.report.devices.iter().chain(&saved.report.unlisted);
        all.extend(
            devices.filter(|device| device.kind == DeviceKind::Gpu).map(|card| (saved, card)),
        );
    }
    if grouped(&all, |(saved, card)| (saved.host(), &card.uuid)).len() > MAX_CARDS {
        let troubled =
            judgement.verdicts.iter().filter(|verdict| verdict.status != VerdictStatus::Pass);
        let troubled: HashSet<_> =
            troubled.map(|verdict| (&*verdict.host, verdict.device.as_ref())).collect();
        all.retain(|(saved, card)| troubled.contains(&(saved.host(), Some(&card.id))));
        all.truncate(MAX_CARDS);
    }
    all
}

/// Returns the tables that a vendor asks for besides the cards' readings: the boards, the kernel's
/// log, and the servers with their ports.
fn identities_and_log(cards: &[(&Saved, &DeviceInfo)], has_hosts: bool) -> [Table; 3] {
    let mut boards = Table::new([Column::Name("Host"), Column::Name("Card")]);
    for fact in BOARD {
        boards.add_column(Column::Text, fact.0.to_owned());
    }
    let mut log = Table::new([
        Column::Name("Host"),
        Column::Name("Card"),
        Column::Name("Time"),
        Column::Text("Kernel's log"),
    ]);
    let mut servers =
        Table::new([Column::Name("Host"), Column::Text("Server"), Column::Text("Ports")]);
    for (saved, card) in cards {
        let host = if has_hosts { saved.host() } else { "" }.to_owned();
        let facts: Vec<String> =
            BOARD.iter().map(|fact| cell(fact, card).unwrap_or_default()).collect();
        if facts.iter().any(|fact| !fact.is_empty()) {
            boards.rows.push([vec![host.clone(), card.id.clone()], facts].concat());
        }
        let xids =
            card.all_readings().rev().find_map(|readings| readings.health.as_ref()?.xids.as_ref());
        let node = saved.report.node_after.as_ref().or(saved.report.node.as_ref());
        let sxids = node.and_then(|node| node.sxids.as_ref());
        for (source, reports) in [(&*card.id, xids), ("NVSwitch", sxids)] {
            for line in reports.into_iter().flatten().flat_map(|xid| &xid.lines) {
                log.rows.push(vec![
                    host.clone(),
                    source.to_owned(),
                    or_unknown(line.time.as_ref()),
                    line.text.clone(),
                ]);
            }
        }
        let Some(node) = node else { continue };
        let server: Vec<&str> =
            node.server_model.iter().chain(&node.server_serial).map(String::as_str).collect();
        let mut ports = Vec::new();
        for ((state, rate, firmware), same) in grouped(node.ports.iter().flatten(), |port| {
            (
                &port.state,
                port.bytes_per_s.map(|rate| format_decimal(8.0 * rate, "b/s")),
                &port.firmware,
            )
        }) {
            let firmware = firmware.as_ref().map(|version| format!("firmware {version}"));
            let about: Vec<String> = state.iter().cloned().chain(rate).chain(firmware).collect();
            let names: Vec<&str> = same.iter().map(|port| &*port.name).collect();
            ports.push(format!("{}: {}", names.join(", "), about.join(", ")));
        }
        if !server.is_empty() || !ports.is_empty() {
            servers.rows.push(vec![host, server.join(", "), ports.join(". ")]);
        }
    }
    [boards, log, servers]
        .map(|table| Table { rows: distinct_rows(table.rows), ..table }.without_empty_columns())
}

fn distinct_rows(rows: Vec<Vec<String>>) -> Vec<Vec<String>> {
    grouped(rows, Vec::clone).into_iter().map(|(row, _)| row).collect()
}

fn cards(reports: &[Saved], judgement: &Judgement) -> Page {
    let has_hosts = reports.iter().any(|saved| saved.host() != reports[0].host());
    let shown = cards_to_show(reports, judgement);
    let all = shown.iter().map(|(saved, card)| (if has_hosts { saved.host() } else { "" }, *card));
    let mut identities = Table::new([
        Column::Name("Host"),
        Column::Name("Card"),
        Column::Text("Model"),
        Column::Text("UUID"),
        Column::Name("PCI address"),
        Column::Text("Driver"),
        Column::Text("Link"),
    ]);
    let rows = all.clone().map(|(host, card)| {
        let facts = [&card.name, &card.uuid, &card.pci, &card.driver_version, &link(card)];
        let facts = facts.map(|fact| or_unknown(fact.as_ref()));
        [host.to_owned(), card.id.clone()].into_iter().chain(facts).collect::<Vec<_>>()
    });
    // Several runs on one host describe the same cards.
    identities.rows = distinct_rows(rows.collect());
    let mut healths =
        Table::new([Column::Name("Host"), Column::Name("Card"), Column::Text("Health")]);
    for ((host, health), same) in grouped(all, |(host, card)| (*host, health(card))) {
        healths.rows.push(vec![
            host.to_owned(),
            folded(same.iter().map(|(_, card)| &*card.id)),
            health,
        ]);
    }
    let mut page = Page::default();
    if !identities.rows.is_empty() {
        page.heading("Cards");
        page.table(identities.without_empty_columns());
        page.table(healths.without_empty_columns());
        for table in identities_and_log(&shown, has_hosts) {
            page.table(table);
        }
    }
    page
}

/// Returns a roofline for each device, over all its routes. A fleet has spread charts instead.
fn rooflines(reports: &[Saved]) -> Page {
    let mut devices = Vec::new();
    for (number, saved) in (1..).zip(reports) {
        let origin = if reports.len() > 1 {
            format!(" on {} (#{number})", saved.host())
        } else {
            String::new()
        };
        for (id, results) in grouped(&saved.report.results, |result| &result.device) {
            devices.push((format!("{id}{origin}"), results));
        }
    }
    let mut page = Page::default();
    if devices.len() <= MAX_ROOFLINES {
        for (name, results) in &devices {
            page.append(roofline(name, results));
        }
    }
    page
}
