//! Checks that the arithmetic load made the card hot. A load that draws little of the power limit
//! tests neither the cooling nor the power supply.

use crate::bench::names_a_load;
use crate::device::{Board, DeviceInfo, DeviceKind};
use crate::judge::answers::Answers;
use crate::judge::evidence::{CardEvidence, HostEvidence, Outcome};
use crate::judge::verdict::Sign;
use crate::report::{Point, share_of_power_limit};

const LOW_POWER: &str = "low-power";

/// A load that draws at least this share of the power limit tests the cooling.
const HOT_SHARE: f64 = 0.75;

/// A load that draws less than this share of the power limit hardly loads the card.
const COLD_SHARE: f64 = 1.0 / 3.0;

/// A series needs this many points, because the first may include a second in which the card was
/// idle.
const MIN_POINTS: usize = 3;

/// What a load's power shows about the card's cooling.
enum Heat {
    /// The load made the card hot.
    Proven,
    /// The card drew only this share of its limit, and nothing but a weak load explains that.
    Low(f64),
    /// The cooling was not tested, for a reason that counts against neither the load nor the card.
    Unproven(&'static str),
}

/// Returns whether a result is a GPU's arithmetic load. A test of memory is not meant to reach the
/// power limit.
fn is_meant_to_heat(Outcome { device, result, .. }: &Outcome<'_>) -> bool {
    device.kind == DeviceKind::Gpu
        && names_a_load(&result.test)
        && result.unit == "op/s"
        && result.figure().is_some()
}

/// Returns whether the device's power and limit are those of a larger card or package.
fn shares_its_power_limit(device: &DeviceInfo) -> bool {
    let virtualization = device.board.as_ref().and_then(|board| board.virtualization.as_deref());
    device.is_in_mig_mode()
        || device.shares_host_memory()
        || virtualization == Some(Board::VGPU)
        // A PCI function other than 0 is taken for a part of a card, such as a virtual function.
        || device.pci.as_ref().is_some_and(|address| !address.ends_with(".0"))
}

/// Returns whether the card was throttled for this reason for at least half of the time.
fn is_held_by(series: &[Point], reason: &str) -> bool {
    let held = series
        .iter()
        .filter(|point| point.throttle_reasons.iter().flatten().any(|other| other == reason));
    2 * held.count() >= series.len()
}

fn heat(Outcome { device, result, .. }: &Outcome<'_>) -> Heat {
    let series = &result.series;
    let Some(share) = share_of_power_limit(device, series) else {
        return Heat::Unproven("the card's power or its limit was not read");
    };
    if series.len() < MIN_POINTS {
        Heat::Unproven("the load was too short to measure its power")
    } else if share >= HOT_SHARE || is_held_by(series, "power") || is_held_by(series, "thermal") {
        Heat::Proven
    } else if is_held_by(series, "clock-setting") || is_held_by(series, "hardware") {
        Heat::Unproven("a cap on its clock kept the card far below its power limit")
    } else if shares_its_power_limit(device) {
        Heat::Unproven("it is only a part of the card or package that its power limit covers")
    } else {
        Heat::Low(share)
    }
}

/// Describes the median power of the load that `stress` chose as the one that draws most.
fn describe_power(share: f64) -> String {
    format!("its hottest load drew only {:.0}% of its power limit", (100.0 * share).floor())
}

pub(super) fn sign(outcome: &Outcome<'_>) -> Option<Sign> {
    if !is_meant_to_heat(outcome) {
        return None;
    }
    let Heat::Low(share) = heat(outcome) else { return None };
    if share >= COLD_SHARE {
        return Some(Sign::note(LOW_POWER, describe_power(share)));
    }
    let message = format!("{}, which is too little for a burn-in", describe_power(share));
    let remedy = "use the card's native route with a current driver, and install the vendor's matrix library";
    Some(Sign::doubt(LOW_POWER, message, remedy))
}

pub(super) fn list_gaps(host: &HostEvidence<'_>, answers: &mut Answers) {
    for card in &host.cards {
        for outcome in card.outcomes.iter().filter(|outcome| is_meant_to_heat(outcome)) {
            let device = Some(card.info());
            match heat(outcome) {
                Heat::Proven => {}
                Heat::Low(share) => {
                    answers.not_checked(host.name, device, "cooling", &describe_power(share));
                }
                Heat::Unproven(reason) => answers.not_checked(host.name, device, "cooling", reason),
            }
            if is_alone_in_its_load(outcome, card, host) {
                let reason = "the other cards of its model were hottest under another load, so the rates do not compare";
                answers.not_checked(host.name, device, "rate under load", reason);
            }
        }
    }
}

/// Returns whether other cards of this model were loaded, but none in the same way. Rates compare
/// only under the same load, so a slow card could then go unnoticed.
fn is_alone_in_its_load(
    outcome: &Outcome<'_>,
    card: &CardEvidence<'_>,
    host: &HostEvidence<'_>,
) -> bool {
    let mut has_twin = false;
    for other in host.cards.iter().filter(|other| !std::ptr::eq(*other, card)) {
        for other_outcome in
            other.outcomes.iter().filter(|other_outcome| is_meant_to_heat(other_outcome))
        {
            if other_outcome.device.name == outcome.device.name {
                if other_outcome.result.params == outcome.result.params {
                    return false;
                }
                has_twin = true;
            }
        }
    }
    has_twin
}
