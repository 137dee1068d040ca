//! Judges one result by itself: by its floor, its link and the conditions that it ran in. A floor
//! is the share of a device's peak that a healthy device reaches.

use super::evidence::Outcome;
use super::health::{
    COOLING, RESEAT, SlotWiring, is_abnormal_throttling, lowered_power_limit, slot_of,
};
use super::run::kernel_in_doubt;
use super::verdict::HEALTHY;
use crate::bench::{Floor, Test, names_a_load, test_named};
use crate::device::{Board, DeviceInfo, DeviceKind};
use crate::report::{Measurement, Status, Verdict};
use crate::units::format_bytes;

const ASK_THE_PROVIDER: &str = "ask the provider how the card is wired";

pub(super) fn is_load(outcome: &Outcome<'_>) -> bool {
    names_a_load(&outcome.result.test)
}

/// Returns whether `bytes` is under half of the device's memory, or that size is unknown.
pub(super) fn is_under_half(bytes: u64, device: &DeviceInfo) -> bool {
    device.memory.total_bytes.is_none_or(|total| bytes < total / 2)
}

/// Judges the result of a load. Its series over time is judged with the card's health, not here.
pub(super) fn judge_load(outcome: &Outcome<'_>) -> Verdict {
    let Outcome { device, result, .. } = *outcome;
    let verdict = Verdict::on_outcome(outcome, HEALTHY);
    if result.figure().is_none() {
        return verdict;
    }
    if kernel_in_doubt(result).is_some() {
        let reason = "its strongest load was not verified, which may be devtool's own fault";
        return verdict.inconclusive(reason);
    }
    let is_discrete = device.kind == DeviceKind::Gpu && !device.shares_host_memory();
    let fills_free_memory = test_named(&result.test).is_some_and(|test| test.buffers.device > 0);
    let is_size_named = result.integer("size_bytes").is_some();
    let tested = result.tested_bytes.unwrap_or(0);
    if is_discrete && fills_free_memory && !is_size_named && is_under_half(tested, device) {
        let reason =
            format!("only {} were tested, which is under half of its memory", format_bytes(tested));
        return verdict
            .inconclusive(reason)
            .with_remedy("free the card, or name a size with --size");
    }
    match LinkProblem::of(outcome) {
        Some(problem) => problem.rule_on(verdict),
        None => verdict.passed(),
    }
}

/// Returns a test's floor on a device. There is none for a card that is shared, encrypts its
/// transfers, or has power modes as a Jetson does, because no peak describes such a card.
pub(super) fn floor_of(test: &Test, device: &DeviceInfo) -> Option<Floor> {
    let is_restricted = device.board.as_ref().is_some_and(|board| {
        board.confidential == Some(true) || board.virtualization.as_deref() == Some(Board::VGPU)
    });
    let is_jetson = device.vendor.as_deref() == Some("nvidia") && device.shares_host_memory();
    if is_restricted || is_jetson || device.is_in_mig_mode() || !(test.suits)(device) {
        return None;
    }
    (test.floor)(device)
}

/// The lowest figure that passes, and the floor that it comes from.
pub(super) struct Minimum {
    floor: Floor,
    figure: f64,
}

/// Returns the minimum for a result, if a floor applies at its size and its peak is known.
pub(super) fn minimum_for(outcome: &Outcome<'_>) -> Option<Minimum> {
    let Outcome { device, result, .. } = *outcome;
    let floor = floor_of(test_named(&result.test)?, device)?;
    if result.integer("size_bytes").unwrap_or(0) < floor.from_bytes {
        return None;
    }
    let peak = (floor.peak)(device, result).filter(|peak| *peak > 0.0)?;
    Some(Minimum { figure: floor.share * peak, floor })
}

fn was_slowed_by_hardware(result: &Measurement) -> bool {
    let reasons = result.throttle_reasons();
    let flag = result.conditions.as_ref().and_then(|conditions| conditions.hardware_slowdown);
    // An older report does not say whether hardware or software slowed a hot card.
    let may_be_hardware = reasons.iter().any(|reason| is_abnormal_throttling(reason));
    flag.unwrap_or(may_be_hardware) || reasons.contains(&"hardware")
}

/// What it means that a card's PCIe link stayed narrow or slow under load.
enum LinkProblem {
    /// The machine does not show the slot, so the link may be wired this way on purpose.
    Unexplained,
    /// The slot can do better.
    Degraded,
}

impl LinkProblem {
    /// Returns the problem with a result's link, or `None` if the link is as it should be.
    fn of(outcome: &Outcome<'_>) -> Option<Self> {
        outcome.result.warning("narrow-link")?;
        match slot_of(outcome.device, &outcome.saved.report) {
            SlotWiring::EightLanes if !is_worse_than_eight_lanes(outcome) => None,
            SlotWiring::EightLanes | SlotWiring::Hidden => Some(Self::Unexplained),
            SlotWiring::AsReported => Some(Self::Degraded),
        }
    }

    fn rule_on(self, verdict: Verdict) -> Verdict {
        let reason = "the PCIe link stayed narrow or slow under load";
        match self {
            Self::Unexplained => verdict
                .inconclusive(format!("{reason}, and the machine does not show its slot"))
                .with_remedy(ASK_THE_PROVIDER),
            Self::Degraded => verdict.failed(reason).with_remedy(RESEAT),
        }
    }
}

fn is_worse_than_eight_lanes(outcome: &Outcome<'_>) -> bool {
    let loaded = outcome.result.conditions.as_ref().and_then(|conditions| conditions.link);
    let best = outcome.device.readings.as_ref().and_then(|readings| readings.max_link);
    let Some(loaded) = loaded else { return false };
    let Some(best) = best else { return false };
    loaded.width < 8 || (loaded.generation < best.generation && !is_load(outcome))
}

/// Judges a result that is not a load. Returns `None` if there is nothing to judge it by.
pub(super) fn judge_result(outcome: &Outcome<'_>) -> Option<Verdict> {
    let Outcome { device, result, .. } = *outcome;
    let mut verdict = Verdict::on_outcome(outcome, HEALTHY);
    let Some(figure) = result.figure() else {
        return if missing_figure_matters(outcome) { Some(verdict) } else { None };
    };
    let slot = slot_of(device, &outcome.saved.report);
    let mut minimum = minimum_for(outcome);
    if let Some(minimum) = &mut minimum {
        if slot == SlotWiring::EightLanes && result.warning("narrow-link").is_some() {
            minimum.figure /= 2.0;
        }
        verdict.expected = Some(minimum.figure);
        verdict.margin = Some(figure / minimum.figure - 1.0);
    }
    if was_slowed_by_hardware(result) {
        let reason = "the card slowed itself under load, for heat or its power supply";
        return Some(verdict.failed(reason).with_remedy(COOLING));
    }
    if let Some(problem) = LinkProblem::of(outcome) {
        return Some(problem.rule_on(verdict));
    }
    let minimum = minimum?;
    if figure >= minimum.figure {
        return Some(verdict.passed());
    }
    Some(rule_below_floor(verdict, outcome, &minimum.floor, slot))
}

/// Returns whether a result without a figure needs a verdict.
fn missing_figure_matters(outcome: &Outcome<'_>) -> bool {
    let Outcome { device, result, .. } = *outcome;
    match result.status {
        Status::Unsupported => false,
        Status::Skipped => {
            let floor = test_named(&result.test).and_then(|test| floor_of(test, device));
            // A machine need not have a vendor's library, but one that it has must work.
            let is_absent = result.reason.as_ref().is_some_and(|why| why.contains("not found"));
            let is_needed = floor.is_some_and(|floor| !(floor.is_of_a_library && is_absent));
            is_needed || kernel_in_doubt(result).is_some()
        }
        Status::Ok | Status::Failed | Status::Unknown => true,
    }
}

/// Rules on a result that is below its floor, and names the most likely cause.
fn rule_below_floor(
    verdict: Verdict,
    outcome: &Outcome<'_>,
    floor: &Floor,
    slot: SlotWiring,
) -> Verdict {
    let Outcome { device, result, .. } = *outcome;
    let below = format!("below the floor of {:.0}% of its peak", floor.share * 100.0);
    let throttling = result.throttle_reasons();
    let crosses_link =
        result.conditions.as_ref().is_some_and(|conditions| conditions.link.is_some());
    if let Some(limit) = lowered_power_limit(device)
        && !crosses_link
    {
        verdict.too_slow(format!("{below}; {limit}")).with_remedy("restore the default power limit")
    } else if throttling.contains(&"thermal") {
        verdict.too_slow(format!("{below}, while it was slowed for its heat")).with_remedy(COOLING)
    } else if throttling == ["power"] && !floor.is_of_a_library {
        // Cards of 70 W are built to run far below their highest clock.
        verdict.inconclusive(format!("{below}, at the card's usual power cap"))
    } else if result.warning("far-numa-node").is_some() {
        verdict.inconclusive(below).with_remedy("let the job run on the card's own NUMA node")
    } else if crosses_link && slot != SlotWiring::AsReported {
        let reason = format!("{below}, and the machine does not show the links above the card");
        verdict.inconclusive(reason).with_remedy(ASK_THE_PROVIDER)
    } else {
        let reason = format!("{below}; the likely cause is {}", floor.cause);
        verdict.too_slow(reason).with_remedy(floor.remedy)
    }
}
