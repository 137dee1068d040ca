//! Checks that each device computes correctly, reaches its floors and withstands its load, and that
//! enough tests ran to show this. It needs no baseline and no figures from the user.

use indexmap::IndexSet;

use super::answers::Answers;
use super::evidence::{CardEvidence, HostEvidence, Outcome, is_collective};
use super::questions::{Depth, Questions};
use super::results::{floor_of, is_load, is_under_half, judge_load, judge_result, minimum_for};
use super::selection::Selection;
use super::verdict::{HEALTHY, RUN};
use crate::bench::{ceiling_of, loads, tests};
use crate::device::DeviceKind;
use crate::report::{Status, Verdict, VerdictStatus};
use crate::units::format_bytes;

pub(super) fn judge(host: &HostEvidence<'_>, questions: &Questions, answers: &mut Answers) {
    let reports = &host.reports;
    let has_results = reports.iter().any(|saved| !saved.report.results.is_empty());
    let has_doctor_run =
        reports.iter().any(|saved| saved.report.command.as_deref() == Some("doctor"));
    let needs_results = match questions.depth {
        Depth::Faults => return,
        Depth::Readings | Depth::EveryDriver => false,
        Depth::Measured => true,
        Depth::AsRun => has_results || !has_doctor_run,
    };
    if !needs_results {
        answers.not_checked(host.name, None, "speed and stress", "'devtool diag' tests them");
        return;
    }
    // A run that judges has chosen its cards. Otherwise every GPU is expected to be measured.
    let has_chosen = reports.iter().any(|saved| saved.report.planned_tests.is_some());
    for card in host.cards.iter().filter(|card| card.is_present()) {
        if card.is_in_a_run() || (card.is_usable_gpu() && !has_chosen) {
            judge_card(host, card, &questions.tests, answers);
        } else if card.is_usable_gpu() {
            let reason = "it was not named";
            answers.not_checked(host.name, Some(card.info()), "speed and stress", reason);
        }
    }
    if !has_results && (has_chosen || host.gpus().next().is_none()) {
        let verdict = Verdict::on(host.latest(), HEALTHY, RUN);
        answers.add(verdict.inconclusive("the report has no figure"));
    }
}

fn judge_card(
    host: &HostEvidence<'_>,
    card: &CardEvidence<'_>,
    selection: &Selection,
    answers: &mut Answers,
) {
    let (stressed, measured): (Vec<&Outcome<'_>>, Vec<_>) =
        card.outcomes.iter().partition(|outcome| is_load(outcome));
    for outcome in &stressed {
        answers.add(judge_load(outcome));
    }
    account_for_missing_loads(host, card, &stressed, selection, answers);
    list_gaps_in_loads(host, card, &stressed, answers);
    if stressed.is_empty() && measured.iter().all(|outcome| outcome.result.figure().is_none()) {
        if should_have_a_figure(host, card, selection) {
            let reason = "it has no figure; measure every device with 'devtool bench all'";
            answers.add(Verdict::on_card(card.latest(), HEALTHY, RUN).inconclusive(reason));
        }
        answers.verdicts.extend(measured.iter().filter_map(|outcome| judge_result(outcome)));
        return;
    }
    if measured.is_empty() {
        answers.not_checked(host.name, Some(card.info()), "speed", "only its loads were run");
    }
    judge_results(host, card, &measured, answers);
    account_for_busy_device(host, card, &measured, answers);
    account_for_floors(host, card, &measured, selection, answers);
    answers.verdicts.extend(judge_correctness(card, selection));
}

/// Returns whether the selected tests should have left a figure under this card.
fn should_have_a_figure(
    host: &HostEvidence<'_>,
    card: &CardEvidence<'_>,
    selection: &Selection,
) -> bool {
    let device = card.info();
    // With `--test transfer`, for example, a CPU has nothing to show.
    let could_run = tests().any(|test| selection.includes(test.name) && (test.suits)(device));
    let has_taken_part = device.kind == DeviceKind::Gpu
        && host.outcomes().any(|outcome| is_collective(outcome.result))
        && !selection.only.is_empty();
    could_run && !has_taken_part
}

/// Judges each result, and lists as not checked those that have nothing to be judged by.
fn judge_results(
    host: &HostEvidence<'_>,
    card: &CardEvidence<'_>,
    measured: &[&Outcome<'_>],
    answers: &mut Answers,
) {
    let device = card.info();
    let mut without_floor = IndexSet::new();
    for outcome in measured {
        let result = outcome.result;
        if let Some(verdict) = judge_result(outcome) {
            answers.add(verdict);
        } else if let Some(reason) = &result.reason {
            answers.not_checked(host.name, Some(device), &result.test, reason);
        } else {
            without_floor.insert(result.test.as_str());
        }
    }
    for test in without_floor {
        let reason = "it ran correctly, but no minimum is known for it";
        answers.not_checked(host.name, Some(device), test, reason);
    }
}

/// Records that a device's speed is in doubt, if another program used it during a test.
fn account_for_busy_device(
    host: &HostEvidence<'_>,
    card: &CardEvidence<'_>,
    measured: &[&Outcome<'_>],
    answers: &mut Answers,
) {
    let Some(busy) = measured.iter().find_map(|outcome| outcome.result.warning("busy")) else {
        return;
    };
    let device = card.info();
    // A run that judges asks a CPU or a disk only for correct answers, and another program cannot
    // spoil those.
    let was_judging = measured.iter().all(|outcome| outcome.saved.report.planned_tests.is_some());
    if was_judging && device.kind != DeviceKind::Gpu {
        answers.not_checked(host.name, Some(device), "speed", &busy.message);
    } else {
        let verdict = Verdict::on_card(card.latest(), HEALTHY, RUN).inconclusive(&busy.message);
        answers.add(verdict.with_remedy("run it again on an idle machine"));
    }
}

/// Reports the tests that have a floor, but no result to compare with it. A pass needs each such
/// default test, unless the run planned other tests.
fn account_for_floors(
    host: &HostEvidence<'_>,
    card: &CardEvidence<'_>,
    measured: &[&Outcome<'_>],
    selection: &Selection,
    answers: &mut Answers,
) {
    let device = card.info();
    for test in tests() {
        if !selection.includes(test.name) || floor_of(test, device).is_none() {
            continue;
        }
        let of_test: Vec<_> =
            measured.iter().filter(|outcome| outcome.result.test == test.name).collect();
        let is_settled = of_test.iter().any(|outcome| {
            [Status::Failed, Status::Skipped].contains(&outcome.result.status)
                || (outcome.result.figure().is_some() && minimum_for(outcome).is_some())
        });
        let is_planned = measured.iter().any(|outcome| {
            let planned = outcome.saved.report.planned_tests.as_ref();
            planned.is_none_or(|names| names.iter().any(|name| name == test.name))
        });
        let has_taken_part = host
            .outcomes()
            .any(|outcome| outcome.result.test == test.name && is_collective(outcome.result));
        if test.is_default && is_planned && !is_settled {
            let reason = "it has no figure at a size that can be judged; run the default tests on an idle card";
            answers.add(Verdict::on_test(card.latest(), HEALTHY, test.name).inconclusive(reason));
        } else if of_test.is_empty() && !has_taken_part {
            answers.not_checked(host.name, Some(device), test.name, "it was not run");
        }
    }
}

/// Judges whether a device computes correctly. That is unknown until some kernel has given the
/// right answer on it.
fn judge_correctness(card: &CardEvidence<'_>, selection: &Selection) -> Option<Verdict> {
    let is_gpu = card.info().kind == DeviceKind::Gpu;
    let is_verified = card.outcomes.iter().any(|outcome| {
        let is_kernel = is_load(outcome) || ceiling_of(&outcome.result.test).is_some();
        outcome.result.figure().is_some() && (is_kernel || !is_gpu)
    });
    let verdict = Verdict::on_card(card.latest(), HEALTHY, RUN);
    if is_verified {
        return Some(verdict.ruled(VerdictStatus::Pass, "it gave answers that were verified"));
    }
    let is_asked =
        tests().any(|test| ceiling_of(test.name).is_some() && selection.includes(test.name));
    if is_asked && is_gpu {
        return Some(verdict.inconclusive("no kernel was verified on it; run the default tests"));
    }
    None
}

/// Reports each selected load that suits the card and did not run on it.
fn account_for_missing_loads(
    host: &HostEvidence<'_>,
    card: &CardEvidence<'_>,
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
        let should_have_run = is_planned
            && (device.kind == DeviceKind::Gpu || host.gpus().all(|gpu| !gpu.is_in_a_run()));
        if should_have_run {
            let verdict = Verdict::on_test(card.latest(), HEALTHY, load.name);
            answers.add(verdict.inconclusive("it did not run"));
        } else {
            answers.not_checked(host.name, Some(device), load.name, "it was not run");
        }
    }
}

/// Lists what the loads that ran did not cover.
fn list_gaps_in_loads(
    host: &HostEvidence<'_>,
    card: &CardEvidence<'_>,
    stressed: &[&Outcome<'_>],
    answers: &mut Answers,
) {
    let device = card.info();
    for outcome in stressed {
        let result = outcome.result;
        if result.figure().is_none() {
            continue;
        }
        if let Some(bytes) = result.tested_bytes
            && is_under_half(bytes, device)
        {
            let reason = format!("{} were tested", format_bytes(bytes));
            answers.not_checked(host.name, Some(device), "most of the memory", &reason);
        }
        if result.series.iter().all(|point| point.temperature_celsius.is_none()) {
            let reason = "no temperature was read";
            answers.not_checked(host.name, Some(device), "heat under load", reason);
        }
    }
}
