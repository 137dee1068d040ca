//! Judges each card, and the machine around the cards, by their readings.

mod card;
mod gaps;
mod links;
mod load;
mod losses;
mod node;
mod ports;
mod power;

use std::collections::HashSet;

pub(crate) use card::is_abnormal_throttling;
pub(super) use card::{COOLING, lowered_power_limit};
pub(super) use links::{RESEAT, SlotWiring, slot_of};
pub(crate) use load::MAX_UNWATCHED_SECONDS;
pub(super) use losses::losses_since;

use super::answers::Answers;
use super::evidence::{CardEvidence, HostEvidence, Sighting};
use super::questions::Depth;
use super::run::DRIVER_FAILED;
use super::verdict::{HEALTH, HEALTHY, INVENTORY, LINKS, SETTINGS, Sign, family_of};
use crate::device::Readings;
use crate::report::{Finding, Saved, Severity, Verdict, VerdictStatus};
use crate::statistics::grouped;

pub(super) fn judge(host: &HostEvidence<'_>, depth: Depth, answers: &mut Answers) {
    let fastest = load::FastestCards::on(host);
    let mut verdicts = Vec::new();
    for card in host.cards.iter().filter(|card| card.belongs_to_job()) {
        verdicts.extend(judge_card(card, host, &fastest));
    }
    for &saved in &host.reports {
        for device in &saved.report.unlisted {
            let signs = device.all_readings().rev().flat_map(card::damage);
            let seen = Sighting { saved, device };
            verdicts.extend(worst_of_each(signs.map(|sign| sign.on_card(seen, HEALTH))));
        }
        verdicts.extend(node::judge(saved));
    }
    let newest = &host.latest().report.created;
    let older_count = host.reports.partition_point(|saved| saved.report.created < *newest);
    verdicts.extend(losses_since(&host.reports[..older_count], host));
    let recorded = recorded_faults(host, &verdicts);
    for verdict in recorded.into_iter().chain(verdicts) {
        if depth != Depth::Faults || verdict.status == VerdictStatus::Fail {
            answers.add(verdict);
        } else if verdict.status == VerdictStatus::Inconclusive {
            let subject = verdict.device.or(verdict.subject).unwrap_or_default();
            answers.not_checked(host.name, None, &subject, &verdict.reason.unwrap_or_default());
        }
    }
    if depth == Depth::Faults {
        let reason = "only known faults were looked for; --healthy asks for evidence";
        answers.not_checked(host.name, None, HEALTH, reason);
    } else if host.has_answered() {
        gaps::list(host, answers);
        power::list_gaps(host, answers);
    }
}

/// Returns whether a card's readings under load show a fault. Later readings might no longer show
/// it.
pub(crate) fn shows_trouble(before: &Readings, now: &Readings) -> bool {
    let signs = [card::damage(now), card::changes(before, now), card::overheating(now)];
    signs.iter().flatten().any(Sign::is_fault)
}

/// Keeps one verdict for each code: the worst, and the first of those that are equally bad.
fn worst_of_each(verdicts: impl IntoIterator<Item = Verdict>) -> Vec<Verdict> {
    let mut worst = Vec::new();
    for (_, same_code) in grouped(verdicts, |verdict| verdict.code.clone()) {
        // `max_by_key` returns the last of several equal items, so the order is reversed.
        worst.extend(same_code.into_iter().rev().max_by_key(|verdict| verdict.status));
    }
    worst
}

fn judge_card(
    card: &CardEvidence<'_>,
    host: &HostEvidence<'_>,
    fastest: &load::FastestCards<'_>,
) -> Vec<Verdict> {
    let mut verdicts = Vec::new();
    // The newest evidence comes first, since it has the highest counts.
    for &seen in card.sightings.iter().rev() {
        let signs = card::during_the_run(seen.device);
        verdicts.extend(signs.into_iter().map(|sign| sign.on_card(seen, HEALTH)));
    }
    for outcome in card.local_outcomes() {
        let seen = Sighting { saved: outcome.saved, device: outcome.device };
        for sign in load::signs(outcome, fastest).into_iter().chain(power::sign(outcome)) {
            verdicts.push(sign.on_card(seen, family_of(&outcome.result.test)));
        }
    }
    for &seen in card.sightings.iter().rev() {
        for (question, signs) in [
            (HEALTH, card::state(seen.device)),
            (SETTINGS, card::settings(seen.device)),
            (LINKS, links::signs(seen, card, host)),
        ] {
            verdicts.extend(signs.into_iter().map(|sign| sign.on_card(seen, question)));
        }
    }
    let mut verdicts = worst_of_each(verdicts);
    let is_clear = verdicts.iter().all(|verdict| verdict.status == VerdictStatus::Pass);
    let has_health = card.sightings.iter().any(|seen| gaps::has_evidence(seen.device));
    let is_watched =
        host.reports.iter().all(|saved| saved.report.failed_monitors().next().is_none());
    if is_clear && has_health && is_watched {
        let verdict = Verdict::on_card(card.latest(), HEALTHY, HEALTH);
        verdicts.push(verdict.ruled(VerdictStatus::Pass, "its readings show no fault"));
    }
    verdicts
}

/// Returns the faults that the runs saved, and that are not among the verdicts `derived` from their
/// readings. Only the machine itself could find some faults, such as a card that is on its bus but
/// in no driver's list.
fn recorded_faults(host: &HostEvidence<'_>, derived: &[Verdict]) -> Vec<Verdict> {
    let mut known = HashSet::new();
    for verdict in derived.iter().filter(|verdict| verdict.status == VerdictStatus::Fail) {
        known.insert((verdict.code.clone(), verdict.subject_or_card().cloned()));
    }
    let mut verdicts = Vec::new();
    for &saved in host.reports.iter().rev() {
        for finding in &saved.report.findings {
            if finding.severity == Severity::Note || is_judged_again(saved, finding) {
                continue;
            }
            let verdict = recorded_fault(saved, finding);
            let is_new = known.insert((verdict.code.clone(), verdict.subject_or_card().cloned()));
            if is_new {
                verdicts.push(verdict);
            }
        }
    }
    verdicts
}

/// Returns whether a saved finding is ignored, because its evidence is judged again. A report holds
/// all of a driver's status and a load's series, and an earlier release may have judged those
/// wrongly.
fn is_judged_again(saved: &Saved, finding: &Finding) -> bool {
    let report = &saved.report;
    if finding.code == DRIVER_FAILED {
        let mut failed = report.failed_backends().chain(report.failed_monitors());
        return failed.any(|driver| driver.name == finding.subject);
    }
    if ![load::SANK, load::BEHIND].contains(&&*finding.code) {
        return false;
    }
    let has_series = report
        .results
        .iter()
        .any(|result| result.device == finding.subject && !result.series.is_empty());
    // A report without a status comes from an earlier release.
    has_series && report.status.is_none()
}

/// Turns a saved finding back into a verdict.
fn recorded_fault(saved: &Saved, finding: &Finding) -> Verdict {
    let sign = Sign {
        status: if finding.is_fault() { VerdictStatus::Fail } else { VerdictStatus::Inconclusive },
        code: finding.code.clone(),
        message: finding.message.clone(),
        remedy: finding.remedy.clone(),
    };
    let mut devices = saved.report.devices.iter().chain(&saved.report.unlisted);
    match devices.find(|device| device.id == finding.subject) {
        Some(device) => sign.on_card(Sighting { saved, device }, HEALTH),
        None => sign.on_subject(saved, &finding.subject, INVENTORY),
    }
}
