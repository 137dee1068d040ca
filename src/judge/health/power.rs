//! Did the arithmetic load make the card hot? One that draws little of its power limit tries
//! neither the cooling nor the power supply.

use crate::bench::names_a_load;
use crate::device::{Board, DeviceInfo, DeviceKind};
use crate::judge::answers::Answers;
use crate::judge::evidence::{Card, Host, Outcome};
use crate::judge::verdict::Sign;
use crate::report::{Point, share_of_power_limit};

const LOW_POWER: &str = "low-power";

/// From this share of the limit on, the cooling has been tried.
const HOT: f64 = 0.75;

/// Under this share, the card has hardly been loaded.
const COLD: f64 = 1.0 / 3.0;

/// The first point may hold the mean of a second in which the card was idle.
const MIN_POINTS: usize = 3;

enum Heat {
    Proven,
    /// Nothing but the load kept the card at this share of its limit.
    Low(f64),
    /// The reason is one that says nothing against the load or the card.
    Unproven(&'static str),
}

/// A test of memory is not meant to reach the power limit.
fn is_meant_to_heat(Outcome { device, result, .. }: &Outcome<'_>) -> bool {
    device.kind == DeviceKind::Gpu
        && names_a_load(&result.test)
        && result.unit == "op/s"
        && result.figure().is_some()
}

/// The power and its limit are then those of a whole card or package.
fn is_part_of_more(device: &DeviceInfo) -> bool {
    let virtualization = device.board.as_ref().and_then(|board| board.virtualization.as_deref());
    device.is_in_mig_mode()
        || device.shares_host_memory()
        || virtualization == Some(Board::VGPU)
        || device.pci.as_ref().is_some_and(|address| !address.ends_with(".0"))
}

/// Whether the card gave this reason for holding back for at least half of the time.
fn is_held_by(series: &[Point], reason: &str) -> bool {
    let held = series.iter().filter(|p| p.throttle_reasons.iter().flatten().any(|r| r == reason));
    2 * held.count() >= series.len()
}

fn heat(Outcome { device, result, .. }: &Outcome<'_>) -> Heat {
    let series = &result.series;
    let Some(share) = share_of_power_limit(device, series) else {
        return Heat::Unproven("the card's power or its limit was not read");
    };
    if series.len() < MIN_POINTS {
        Heat::Unproven("the load was too short to tell its power")
    } else if share >= HOT || is_held_by(series, "power") || is_held_by(series, "thermal") {
        Heat::Proven
    } else if is_held_by(series, "clock-setting") || is_held_by(series, "hardware") {
        Heat::Unproven("a cap on its clock kept the card far below its power limit")
    } else if is_part_of_more(device) {
        Heat::Unproven("it is only a part of what its power limit is for")
    } else {
        Heat::Low(share)
    }
}

fn drew(share: f64) -> String {
    format!("its hottest load drew only {:.0}% of its power limit", (100.0 * share).floor())
}

pub(super) fn sign(outcome: &Outcome<'_>) -> Option<Sign> {
    if !is_meant_to_heat(outcome) {
        return None;
    }
    let Heat::Low(share) = heat(outcome) else { return None };
    if share >= COLD {
        return Some(Sign::note(LOW_POWER, drew(share)));
    }
    Some(Sign::doubt(
        LOW_POWER,
        format!("{}, which is no burn-in", drew(share)),
        "use the card's native route with a current driver, and install the vendor's matrix library",
    ))
}

pub(super) fn list_gaps(host: &Host<'_>, answers: &mut Answers) {
    for card in &host.cards {
        for outcome in card.outcomes.iter().filter(|outcome| is_meant_to_heat(outcome)) {
            let device = Some(card.info());
            match heat(outcome) {
                Heat::Proven => {}
                Heat::Low(share) => answers.not_checked(host.name, device, "cooling", &drew(share)),
                Heat::Unproven(why) => answers.not_checked(host.name, device, "cooling", why),
            }
            if is_alone_in_its_load(outcome, card, host) {
                let why = "the other cards of its model were hottest under another load";
                answers.not_checked(host.name, device, "rate under load", why);
            }
        }
    }
}

/// Rates compare only under the same load, so a slow card could hide behind another choice.
fn is_alone_in_its_load(outcome: &Outcome<'_>, card: &Card<'_>, host: &Host<'_>) -> bool {
    let mut has_twin = false;
    for other in host.cards.iter().filter(|other| !std::ptr::eq(*other, card)) {
        for theirs in other.outcomes.iter().filter(|theirs| is_meant_to_heat(theirs)) {
            if theirs.device.name == outcome.device.name {
                if theirs.result.params == outcome.result.params {
                    return false;
                }
                has_twin = true;
            }
        }
    }
    has_twin
}
