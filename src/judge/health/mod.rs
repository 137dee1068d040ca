//! What the readings show of each card, and of the machine around the cards.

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
pub(super) use links::{RESEAT, Slot, slot_of};
pub(crate) use load::MAX_UNWATCHED_SECONDS;
pub(super) use losses::since as losses_since;

use super::answers::Answers;
use super::evidence::{Card, Host, Sighting};
use super::questions::Depth;
use super::run::DRIVER_FAILED;
use super::verdict::{HEALTH, HEALTHY, INVENTORY, LINKS, SETTINGS, Sign, family_of};
use crate::device::Readings;
use crate::report::{Finding, Saved, Severity, Verdict, VerdictStatus};
use crate::statistics::grouped;

pub(super) fn judge(host: &Host<'_>, depth: Depth, answers: &mut Answers) {
    let fastest = load::Fastest::on(host);
    let mut verdicts = Vec::new();
    for card in host.cards.iter().filter(|card| card.is_ours()) {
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
    let older = host.reports.partition_point(|saved| saved.report.created < *newest);
    verdicts.extend(losses::since(&host.reports[..older], host));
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

/// Whether a card's readings under load show a fault, which later readings might no longer show.
pub(crate) fn shows_trouble(before: &Readings, now: &Readings) -> bool {
    let signs = [card::damage(now), card::changes(before, now), card::overheating(now)];
    signs.iter().flatten().any(Sign::is_fault)
}

/// Where several verdicts have one code, the worst counts, and of those the first.
fn worst_of_each(verdicts: impl IntoIterator<Item = Verdict>) -> Vec<Verdict> {
    let groups = grouped(verdicts, |verdict| verdict.code.clone()).into_iter();
    groups.filter_map(|(_, same)| same.into_iter().rev().max_by_key(|v| v.status)).collect()
}

fn judge_card(card: &Card<'_>, host: &Host<'_>, fastest: &load::Fastest<'_>) -> Vec<Verdict> {
    let mut verdicts = Vec::new();
    // The newest evidence comes first, since it has the highest counts.
    for &seen in card.sightings.iter().rev() {
        let signs = card::during_the_run(seen.device);
        verdicts.extend(signs.into_iter().map(|sign| sign.on_card(seen, HEALTH)));
    }
    for outcome in card.outcomes.iter().chain(&card.left_out) {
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

/// The faults that the runs saved, and that their readings do not show again. Only the machine
/// itself could tell some of them, such as a card that is on its bus and in no driver.
fn recorded_faults(host: &Host<'_>, derived: &[Verdict]) -> Vec<Verdict> {
    let mut known = HashSet::new();
    for verdict in derived.iter().filter(|verdict| verdict.status == VerdictStatus::Fail) {
        let subject =
            verdict.subject.as_ref().or(verdict.uuid.as_ref()).or(verdict.device.as_ref());
        known.insert((verdict.code.clone(), subject.cloned()));
    }
    let mut verdicts = Vec::new();
    for &saved in host.reports.iter().rev() {
        for found in saved.report.findings.iter().filter(|found| found.severity != Severity::Note) {
            let verdict = recorded_fault(saved, found);
            let subject =
                verdict.subject.as_ref().or(verdict.uuid.as_ref()).or(verdict.device.as_ref());
            if !is_judged_anew(saved, found)
                && known.insert((verdict.code.clone(), subject.cloned()))
            {
                verdicts.push(verdict);
            }
        }
    }
    verdicts
}

/// A driver's status and a load's series are whole evidence, which an earlier release may have
/// judged wrongly.
fn is_judged_anew(saved: &Saved, found: &Finding) -> bool {
    let report = &saved.report;
    if found.code == DRIVER_FAILED {
        return report
            .failed_backends()
            .chain(report.failed_monitors())
            .any(|d| d.name == found.subject);
    }
    [load::SANK, load::BEHIND].contains(&&*found.code)
        && report
            .results
            .iter()
            .any(|result| result.device == found.subject && !result.series.is_empty())
        && report.status.is_none()
}

fn recorded_fault(saved: &Saved, found: &Finding) -> Verdict {
    let sign = Sign {
        status: if found.is_fault() { VerdictStatus::Fail } else { VerdictStatus::Inconclusive },
        code: found.code.clone(),
        message: found.message.clone(),
        remedy: found.remedy.clone(),
    };
    let mut devices = saved.report.devices.iter().chain(&saved.report.unlisted);
    match devices.find(|device| device.id == found.subject) {
        Some(device) => sign.on_card(Sighting { saved, device }, HEALTH),
        None => sign.on_subject(saved, &found.subject, INVENTORY),
    }
}
