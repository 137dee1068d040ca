//! Does each device compute rightly, reach its floors and bear its load? This needs no baseline and
//! no figures from the user.

use indexmap::IndexSet;

use super::answers::Answers;
use super::evidence::{Card, Host, Outcome, is_of_a_group};
use super::health::{COOLING, RESEAT, Slot, is_abnormal_throttling, lowered_power_limit, slot_of};
use super::questions::{Depth, Questions};
use super::run::kernel_in_doubt;
use super::selection::Selection;
use super::verdict::{HEALTHY, RUN};
use crate::bench::{Floor, Test, ceiling_of, loads, names_a_load, test_named, tests};
use crate::device::{Board, DeviceInfo, DeviceKind};
use crate::report::{Measurement, Status, Verdict, VerdictStatus};
use crate::units::format_bytes;

pub(super) fn judge(host: &Host<'_>, questions: &Questions, answers: &mut Answers) {
    let reports = host.reports.iter().map(|saved| &saved.report);
    let has_results = reports.clone().any(|report| !report.results.is_empty());
    let is_examined = reports.clone().any(|report| report.command.as_deref() == Some("doctor"));
    match questions.depth {
        Depth::Faults => return,
        Depth::Measured => {}
        Depth::AsRun if has_results || !is_examined => {}
        Depth::Readings | Depth::EveryDriver | Depth::AsRun => {
            return answers.not_checked(
                host.name,
                None,
                "speed and stress",
                "'devtool diag' tests them",
            );
        }
    }
    // A run that judges has chosen its cards. Otherwise every GPU is expected to be measured.
    let has_chosen = reports.clone().any(|report| report.planned_tests.is_some());
    for card in host.cards.iter().filter(|card| card.is_present()) {
        if card.is_in_a_run() || (card.is_usable_gpu() && !has_chosen) {
            judge_card(host, card, &questions.tests, answers);
        } else if card.is_usable_gpu() {
            answers.not_checked(
                host.name,
                Some(card.info()),
                "speed and stress",
                "it was not named",
            );
        }
    }
    if !has_results && (has_chosen || host.gpus().next().is_none()) {
        answers
            .add(Verdict::on(host.latest(), HEALTHY, RUN).inconclusive("the report has no figure"));
    }
}

fn is_load(outcome: &Outcome<'_>) -> bool {
    names_a_load(&outcome.result.test)
}

fn judge_card(host: &Host<'_>, card: &Card<'_>, selection: &Selection, answers: &mut Answers) {
    let device = card.info();
    let (stressed, measured): (Vec<&Outcome<'_>>, Vec<_>) =
        card.outcomes.iter().partition(|o| is_load(o));
    for outcome in &stressed {
        answers.add(judge_load(outcome));
    }
    account_for_loads(host, card, &stressed, selection, answers);
    if stressed.is_empty() && measured.iter().all(|outcome| outcome.result.figure().is_none()) {
        // With --test transfer, a CPU has nothing to show.
        let could_run = tests().any(|test| selection.includes(test.name) && (test.suits)(device));
        let has_taken_part = device.kind == DeviceKind::Gpu
            && host.outcomes().any(|outcome| is_of_a_group(outcome.result))
            && !selection.only.is_empty();
        if could_run && !has_taken_part {
            let reason = "it has no figure; measure every device with 'devtool bench all'";
            answers.add(Verdict::on_card(card.latest(), HEALTHY, RUN).inconclusive(reason));
        }
        answers.verdicts.extend(measured.iter().filter_map(|outcome| judge_result(outcome)));
        return;
    }
    if measured.is_empty() {
        answers.not_checked(host.name, Some(device), "speed", "only its loads were run");
    }
    let mut without_floor = IndexSet::new();
    for outcome in &measured {
        match (judge_result(outcome), &outcome.result.reason) {
            (Some(verdict), _) => answers.add(verdict),
            (None, Some(reason)) => {
                answers.not_checked(host.name, Some(device), &outcome.result.test, reason)
            }
            (None, None) => drop(without_floor.insert(outcome.result.test.as_str())),
        }
    }
    for test in without_floor {
        answers.not_checked(
            host.name,
            Some(device),
            test,
            "it ran rightly, and no minimum is known for it",
        );
    }
    if let Some(busy) = measured.iter().find_map(|outcome| outcome.result.warning("busy")) {
        // A run that judges asks only right answers of a CPU or a disk, and a neighbour spoils none.
        let was_judging = measured.iter().all(|o| o.saved.report.planned_tests.is_some());
        if was_judging && device.kind != DeviceKind::Gpu {
            answers.not_checked(host.name, Some(device), "speed", &busy.message);
        } else {
            let verdict = Verdict::on_card(card.latest(), HEALTHY, RUN).inconclusive(&busy.message);
            answers.add(verdict.with_remedy("run it again on an idle machine"));
        }
    }
    account_for_floors(host, card, &measured, selection, answers);
    answers.verdicts.extend(computes_rightly(card, selection));
}

/// The default tests that have a floor are what the answer rests on, unless a run planned others.
fn account_for_floors(
    host: &Host<'_>,
    card: &Card<'_>,
    measured: &[&Outcome<'_>],
    selection: &Selection,
    answers: &mut Answers,
) {
    let device = card.info();
    for test in
        tests().filter(|test| selection.includes(test.name) && floor_of(test, device).is_some())
    {
        let own: Vec<_> =
            measured.iter().filter(|outcome| outcome.result.test == test.name).collect();
        let is_settled = own.iter().any(|outcome| {
            [Status::Failed, Status::Skipped].contains(&outcome.result.status)
                || (outcome.result.figure().is_some() && floor_for(outcome).is_some())
        });
        let is_planned = measured.iter().any(|outcome| {
            let planned = outcome.saved.report.planned_tests.as_ref();
            planned.is_none_or(|names| names.iter().any(|name| name == test.name))
        });
        let has_taken_part =
            host.outcomes().any(|o| o.result.test == test.name && is_of_a_group(o.result));
        if test.is_default && is_planned && !is_settled {
            let reason = "it has no figure at a size that can be judged; run the default tests on an idle card";
            answers.add(Verdict::on_test(card.latest(), HEALTHY, test.name).inconclusive(reason));
        } else if own.is_empty() && !has_taken_part {
            answers.not_checked(host.name, Some(device), test.name, "it was not run");
        }
    }
}

/// A device is not known to be good until some kernel has given the right answer on it.
fn computes_rightly(card: &Card<'_>, selection: &Selection) -> Option<Verdict> {
    let device = card.info();
    let verified = card.outcomes.iter().find(|outcome| {
        let is_kernel = is_load(outcome) || ceiling_of(&outcome.result.test).is_some();
        outcome.result.figure().is_some() && (is_kernel || device.kind != DeviceKind::Gpu)
    });
    let verdict = Verdict::on_card(card.latest(), HEALTHY, RUN);
    if verified.is_some() {
        return Some(verdict.ruled(VerdictStatus::Pass, "it gave answers that were verified"));
    }
    let is_asked =
        tests().any(|test| ceiling_of(test.name).is_some() && selection.includes(test.name));
    (is_asked && device.kind == DeviceKind::Gpu)
        .then(|| verdict.inconclusive("no kernel was verified on it; run the default tests"))
}

fn account_for_loads(
    host: &Host<'_>,
    card: &Card<'_>,
    stressed: &[&Outcome<'_>],
    selection: &Selection,
    answers: &mut Answers,
) {
    let device = card.info();
    for load in loads().filter(|load| (load.suits)(device) && selection.includes(load.name)) {
        if stressed.iter().any(|outcome| outcome.result.test == load.name) {
            continue;
        }
        let is_planned = card.sightings.iter().any(|seen| {
            let report = &seen.saved.report;
            report.chosen.contains(&seen.device.id)
                && report.planned_tests.iter().flatten().any(|name| name == load.name)
        });
        if is_planned
            && (device.kind == DeviceKind::Gpu || host.gpus().all(|gpu| !gpu.is_in_a_run()))
        {
            answers.add(
                Verdict::on_test(card.latest(), HEALTHY, load.name).inconclusive("it did not run"),
            );
        } else {
            answers.not_checked(host.name, Some(device), load.name, "it was not run");
        }
    }
    for Outcome { result, .. } in
        stressed.iter().filter(|outcome| outcome.result.figure().is_some())
    {
        if let Some(bytes) = result.tested_bytes.filter(|bytes| is_under_half(*bytes, device)) {
            let reason = format!("{} were tested", format_bytes(bytes));
            answers.not_checked(host.name, Some(device), "most of the memory", &reason);
        }
        if result.series.iter().all(|point| point.temperature_celsius.is_none()) {
            answers.not_checked(
                host.name,
                Some(device),
                "heat under load",
                "no temperature was read",
            );
        }
    }
}

fn is_under_half(bytes: u64, device: &DeviceInfo) -> bool {
    device.memory.total_bytes.is_none_or(|total| bytes < total / 2)
}

/// What its series shows is among the card's health.
fn judge_load(outcome: &Outcome<'_>) -> Verdict {
    let Outcome { device, result, .. } = *outcome;
    let verdict = Verdict::on_outcome(outcome, HEALTHY);
    if result.figure().is_none() {
        return verdict;
    }
    if kernel_in_doubt(result).is_some() {
        return verdict
            .inconclusive("its strongest load was not verified, which may be devtool's own fault");
    }
    let is_discrete = device.kind == DeviceKind::Gpu && !device.shares_host_memory();
    let takes_most_of_free = test_named(&result.test).is_some_and(|test| test.buffers.device > 0);
    let tested = result.tested_bytes.unwrap_or(0);
    if is_discrete
        && takes_most_of_free
        && result.integer("size_bytes").is_none()
        && is_under_half(tested, device)
    {
        let reason =
            format!("only {} were tested, which is under half of its memory", format_bytes(tested));
        return verdict
            .inconclusive(reason)
            .with_remedy("free the card, or name a size with --size");
    }
    judge_link(verdict, outcome).map_or_else(|ruled| *ruled, Verdict::passed)
}

/// No peak describes a card that is shared out, encrypts its transfers, or has power modes as a
/// Jetson does.
fn floor_of(test: &Test, device: &DeviceInfo) -> Option<Floor> {
    let is_restricted = device.board.as_ref().is_some_and(|board| {
        board.confidential == Some(true) || board.virtualization.as_deref() == Some(Board::VGPU)
    });
    let is_jetson = device.vendor.as_deref() == Some("nvidia") && device.shares_host_memory();
    if is_restricted || is_jetson || device.is_in_mig_mode() || !(test.suits)(device) {
        return None;
    }
    (test.floor)(device)
}

/// The floor that applies to a result, and the figure at that floor.
fn floor_for(Outcome { device, result, .. }: &Outcome<'_>) -> Option<(Floor, f64)> {
    let floor = floor_of(test_named(&result.test)?, device)?;
    if result.integer("size_bytes").unwrap_or(0) < floor.from_bytes {
        return None;
    }
    let peak = (floor.peak)(device, result).filter(|peak| *peak > 0.0)?;
    Some((floor, floor.share * peak))
}

fn was_slowed_by_hardware(result: &Measurement) -> bool {
    let reasons = result.throttle_reasons();
    let flag = result.conditions.as_ref().and_then(|conditions| conditions.hardware_slowdown);
    // An older report does not tell who slowed the card for its heat.
    flag.unwrap_or(reasons.iter().any(|reason| is_abnormal_throttling(reason)))
        || reasons.contains(&"hardware")
}

/// Gives the verdict back if the link is as it should be, and else rules on it.
fn judge_link(verdict: Verdict, outcome: &Outcome<'_>) -> Result<Verdict, Box<Verdict>> {
    if outcome.result.warning("narrow-link").is_none() {
        return Ok(verdict);
    }
    let reason = "the PCIe link stayed narrow or slow under load";
    let loaded = outcome.result.conditions.as_ref().and_then(|conditions| conditions.link);
    let best = outcome.device.readings.as_ref().and_then(|readings| readings.max_link);
    let is_worse_than_eight_lanes = loaded.zip(best).is_some_and(|(loaded, best)| {
        loaded.width < 8 || (loaded.generation < best.generation && !is_load(outcome))
    });
    let verdict = match slot_of(outcome.device, &outcome.saved.report) {
        Slot::EightLanes if !is_worse_than_eight_lanes => return Ok(verdict),
        Slot::EightLanes | Slot::Hidden => verdict
            .inconclusive(format!("{reason}, and the machine does not show its slot"))
            .with_remedy("ask the provider how the card is wired"),
        Slot::AsReported => verdict.failed(reason).with_remedy(RESEAT),
    };
    Err(Box::new(verdict))
}

/// It is `None` if there is nothing to judge the result by.
fn judge_result(outcome: &Outcome<'_>) -> Option<Verdict> {
    let Outcome { device, result, .. } = *outcome;
    let mut verdict = Verdict::on_outcome(outcome, HEALTHY);
    let Some(figure) = result.figure() else {
        let floor = test_named(&result.test).and_then(|test| floor_of(test, device));
        let matters = match result.status {
            Status::Unsupported => false,
            Status::Skipped => {
                // A machine need not have a vendor's library, but one that it has must work.
                let is_absent = result.reason.as_ref().is_some_and(|why| why.contains("not found"));
                floor.is_some_and(|floor| !(floor.is_of_a_library && is_absent))
                    || kernel_in_doubt(result).is_some()
            }
            Status::Ok | Status::Failed | Status::Unknown => true,
        };
        return matters.then_some(verdict);
    };
    let slot = slot_of(device, &outcome.saved.report);
    let mut floor = floor_for(outcome);
    if slot == Slot::EightLanes && result.warning("narrow-link").is_some() {
        floor = floor.map(|(floor, minimum)| (floor, minimum / 2.0));
    }
    verdict.expected = floor.map(|(_, minimum)| minimum);
    verdict.margin = verdict.expected.map(|minimum| figure / minimum - 1.0);
    if was_slowed_by_hardware(result) {
        let reason = "the card slowed itself under load, for heat or its power supply";
        return Some(verdict.failed(reason).with_remedy(COOLING));
    }
    let verdict = match judge_link(verdict, outcome) {
        Ok(verdict) => verdict,
        Err(ruled) => return Some(*ruled),
    };
    let (floor, minimum) = floor?;
    if figure >= minimum {
        return Some(verdict.passed());
    }
    Some(below_floor(verdict, outcome, &floor, slot))
}

fn below_floor(verdict: Verdict, outcome: &Outcome<'_>, floor: &Floor, slot: Slot) -> Verdict {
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
    } else if crosses_link && slot != Slot::AsReported {
        let reason = format!("{below}, and the machine does not show the links above the card");
        verdict.inconclusive(reason).with_remedy("ask the provider how the card is wired")
    } else {
        verdict
            .too_slow(format!("{below}; the likely cause is {}", floor.cause))
            .with_remedy(floor.remedy)
    }
}
