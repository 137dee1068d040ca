//! One host's runs over time: `check --trend`, and the history in `report`.

use serde_json::{Value, json};

use crate::support::reports::{edited, fleet, machine};
use crate::support::series::{Fate, Fleet, day};
use crate::support::{Document, Sandbox};

/// Weekly runs of two cards, of which the second has these speeds.
fn weeks(speeds: &[f64]) -> Vec<Value> {
    let mut reports = Vec::new();
    for (week, speed) in speeds.iter().enumerate() {
        let mut report = machine("a", &[1.0, *speed]);
        report["created"] = json!(day(7 * week));
        for card in [1, 2] {
            report["devices"][card]["readings"]["health"] = json!({ "remapped_rows": 0 });
        }
        reports.push(report);
    }
    reports
}

fn steady() -> Vec<Value> {
    weeks(&[1.0; 12])
}

fn set_from(reports: &mut [Value], week: usize, pointer: &str, value: Value) {
    for report in &mut reports[week..] {
        *report = edited(report, &[(pointer, value.clone())]);
    }
}

/// The second card loses 9% in twelve weeks, while its remapped rows go from 0 to 33.
fn wearing_out() -> Vec<Value> {
    let mut reports =
        weeks(&Vec::from_iter((0..12).map(|week| 1.0 - 0.09 * f64::from(week) / 11.0)));
    for week in 0..12 {
        set_from(&mut reports, week, "/devices/2/readings/health/remapped_rows", json!(3 * week));
    }
    reports
}

/// Saves the reports under names that sort in the opposite order to their times.
fn saved(reports: &[Value]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (index, report) in reports.iter().enumerate() {
        sandbox.write(&format!("all/{}.json", 999 - index), report.to_string());
    }
    sandbox
}

#[track_caller]
fn objections(reports: &[Value], code: i32) -> Vec<Value> {
    let check = saved(reports).json("check all --trend", code);
    check.items("verdicts").iter().filter(|verdict| verdict["status"] != "pass").cloned().collect()
}

#[test]
fn a_card_that_wears_out_fails_and_is_told_since_when() {
    let found = objections(&wearing_out(), 1);
    let [speed, rows] = &found[..] else { panic!("{found:#?}") };
    speed.is("fail", "drifting worse since 2026-01-08");
    rows.is("fail", "remapped rows have grown since 2026-01-08");
    for verdict in [speed, rows] {
        assert_eq!(json!([verdict["uuid"], verdict["since"]]), json!(["GPU-a-1", day(7)]));
    }
    assert_eq!(json!([rows["expected"], rows["observed"]]), json!([0.0, 33.0]));
    let sandbox = saved(&wearing_out());
    let lenient = sandbox.json("check all --trend --tolerance 20%", 1);
    lenient.find("verdicts", "status", "fail").is("fail", "remapped rows");
    sandbox.run("check all --trend -o all/999.json").refuses("is an input");
}

#[test]
fn a_step_is_dated_and_laid_to_a_new_driver() {
    let mut reports = weeks(&[1.0, 1.0, 1.0, 1.0, 1.0, 0.95, 0.95, 0.95]);
    set_from(&mut reports, 5, "/devices/2/driver_version", json!("590.1 (CUDA 13.1)"));
    let found = objections(&reports, 1);
    found[0]
        .is("fail", "a step on 2026-02-05 00:00, when the driver changed from 580.178.04 to 590.1");
    // Nor does a step fade as the history grows.
    objections(&weeks(&[&[1.0; 3][..], &[0.95; 29]].concat()), 1)[0].is("fail", "2026-01-22");
    // A gain does not excuse a later loss.
    objections(&weeks(&[0.9, 0.9, 0.9, 1.0, 1.0, 1.0, 0.92, 0.92, 0.92]), 1);
}

#[test]
fn what_does_not_last_or_is_no_loss_passes() {
    objections(&steady(), 0);
    objections(&weeks(&[1.0, 1.0, 1.0, 0.8, 0.8, 0.8, 1.0, 1.0, 1.0]), 0);
    objections(&weeks(&[1.0, 1.0, 1.3, 1.0, 1.0, 1.0, 1.0, 1.0]), 0);
    objections(&weeks(&[0.9, 0.9, 0.9, 0.9, 1.0, 1.0, 1.0]), 0);
    let sandbox = saved(&weeks(&[1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.8, 0.8]));
    sandbox.run("check all --trend").exits(0).prints("its last run was worse");
    let mut repaired_long_ago = steady();
    set_from(&mut repaired_long_ago, 0, "/devices/2/readings/health/remapped_rows", json!(8));
    objections(&repaired_long_ago, 0);
}

#[test]
fn a_neighbour_or_another_method_is_no_loss_and_no_silent_pass() {
    let slower = weeks(&[1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.8, 0.8, 0.8]);
    for (pointer, value, reason) in [
        ("/results/2/warnings", json!([{ "code": "busy", "message": "" }]), "on an idle device"),
        ("/results/2/method/revision", json!(2), "by its latest method"),
        ("/results/2/status", json!("skipped"), "its last figure"),
    ] {
        let mut reports = slower.clone();
        set_from(&mut reports, 6, pointer, value);
        saved(&reports).run("check all --trend").exits(0).prints(reason);
    }
    let mut reports = steady();
    for (week, code, reason) in
        [(11, 0, "its newest run gave no figure"), (9, 3, "its last figure")]
    {
        set_from(&mut reports, week, "/results/2/status", json!("skipped"));
        set_from(&mut reports, week, "/results/3/status", json!("skipped"));
        saved(&reports).run("check all --trend").exits(code).prints(reason);
    }
}

#[test]
fn a_short_history_is_inconclusive_however_often_it_is_given() {
    let sandbox = saved(&weeks(&[1.0; 5]));
    sandbox.run("check all all --trend").exits(3).prints("a trend needs 6 runs");
    let mut reports = steady();
    set_from(&mut reports, 11, "/created", json!("last week"));
    saved(&reports).run("check all --trend").refuses("988.json: 'created' is 'last week'");
    saved(&reports).run("report all").exits(0).prints("12 reports: 12 answered, 0 failed; 2 GPUs");
}

#[test]
fn uncorrected_errors_and_faults_of_earlier_runs_still_fail() {
    let mut reports = steady();
    set_from(&mut reports, 4, "/devices/1/readings/health/ecc_lifetime_uncorrected", json!(1));
    objections(&reports, 1)[0].is("fail", "uncorrected errors have grown since 2026-01-29");
    let mut reports = steady();
    let wrong =
        [("/results/0/status", json!("failed")), ("/results/0/reason", json!("wrong answer"))];
    reports[3] = edited(&reports[3], &wrong);
    objections(&reports, 1)[0].is("fail", "on 2026-01-22 00:00, failed: wrong answer");
    let mut reports = steady();
    set_from(&mut reports, 0, "/devices/1/readings/health/nvlinks_up", json!(18));
    set_from(&mut reports, 5, "/devices/1/readings/health/nvlinks_up", json!(12));
    objections(&reports, 1)[0].is("fail", "an earlier report had 18");
}

#[test]
fn other_questions_are_about_the_newest_run() {
    let mut reports = weeks(&[1.0, 0.5, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0]);
    reports[2]["complete"] = json!(false);
    let question = "check all --trend --require bandwidth.copy>=80%";
    saved(&reports).run(question).exits(0).prints("cut short");
    reports[7]["complete"] = json!(false);
    saved(&reports).run(question).exits(3);
}

#[test]
fn a_card_is_its_uuid() {
    let mut swapped = weeks(&[0.8; 12]);
    for report in &mut swapped[6..] {
        let created = report["created"].clone();
        let uuids = [("/devices/1/uuid", json!("GPU-a-1")), ("/devices/2/uuid", json!("GPU-a-0"))];
        *report = edited(&machine("a", &[0.8, 1.0]), &uuids);
        report["created"] = created;
    }
    objections(&swapped, 0);
    let mut in_containers = wearing_out();
    for (index, report) in in_containers.iter_mut().enumerate() {
        report["host"]["name"] = json!(format!("job-{index}"));
    }
    assert_eq!(objections(&in_containers, 1).len(), 2);
    let mut lacking = steady();
    lacking[11] = edited(&machine("a", &[1.0]), &[("/created", json!(day(77)))]);
    objections(&lacking, 3)[0].is("inconclusive", "lacks this card");
}

#[test]
fn a_new_card_starts_anew_and_the_old_one_takes_its_faults_along() {
    let mut reports = weeks(&[1.0, 1.0, 1.0, 0.9, 0.9, 0.9, 0.9, 0.9, 0.9, 0.9, 0.9, 0.9]);
    reports[5]["devices"][2]["readings"]["ecc_uncorrected"] = json!(4);
    set_from(&mut reports, 6, "/devices/2/uuid", json!("GPU-new"));
    objections(&reports, 0);
    assert_eq!(objections(&reports[..8], 3)[0]["uuid"], "GPU-new");
    let run = saved(&reports).run("report all").exits(0).stays_plain();
    run.prints("2 GPUs, and 1 replaced")
        .prints("C 2026-02-12 00:00: the card changed; it was GPU-a-1");
}

#[test]
fn the_arrangement_of_the_files_changes_no_verdict() {
    let reports = wearing_out();
    let mut expected = objections(&reports, 1);
    let sandbox = saved(&reports);
    sandbox.write("fleet.json", fleet(&reports).to_string());
    let check = sandbox.json("check fleet.json all --trend", 1);
    let mut found = check.items("verdicts").to_vec();
    found.retain(|verdict| verdict["status"] != "pass");
    for verdict in found.iter_mut().chain(&mut expected) {
        verdict["file"] = Value::Null;
    }
    assert_eq!(found, expected);
}

#[test]
fn every_view_draws_each_card_and_marks_a_new_driver() {
    let mut reports = wearing_out();
    set_from(&mut reports, 6, "/devices/2/driver_version", json!("<b>`\u{1b}[2J"));
    let sandbox = saved(&reports);
    let table = sandbox.run("report all").exits(0).stays_plain();
    let table = table.prints("a: 12 reports from 2026-01-01 00:00 to 2026-03-19 00:00 UTC; 2 GPUs");
    let table = table.prints("cuda:1 NVIDIA H100 80GB HBM3, GPU-a-1").prints("33 +33");
    let table = table.prints("D 2026-02-12 00:00: the driver changed from 580.178.04 to <b>");
    let lines: Vec<&str> = table.stdout.lines().collect();
    let falling = lines.iter().find(|line| line.ends_with("-9.0%")).unwrap();
    let chart: Vec<char> = falling.split_whitespace().nth(1).unwrap().chars().collect();
    assert!(chart.len() == 12 && chart.is_sorted_by(|a, b| a >= b) && chart[0] > chart[11]);
    let mark = lines.iter().find(|line| line.trim() == "D").unwrap();
    assert_eq!(mark.len() - 1, falling.find('█').unwrap() + 6);
    let markdown = sandbox.run("report all --format markdown").exits(0);
    markdown.prints(&String::from_iter(chart)).prints("```text").prints("to &lt;b&gt;");
    let page = sandbox.run("report all --format html").exits(0).prints("to &lt;b&gt;").stdout;
    assert_eq!(page.matches("<polyline class=\"series c0\"").count(), 8);
    // A few runs also stand side by side, as they always did.
    saved(&reports[..3]).run("report all").exits(0).prints("Runs Latest").prints("#3");
}

#[test]
fn in_the_h100s_noise_steps_and_drifts_are_found_and_steady_cards_are_not() {
    let sandbox = Sandbox::new();
    let hosts = [(Fate::Steady, 25), (Fate::Step, 6), (Fate::Drift, 6)];
    Fleet { runs: 12, hosts }.write(&sandbox.path("all"));
    let check = sandbox.json("check all --trend", 1);
    let [steady, steps, drifts] = hosts.map(|(fate, _)| Fleet::flagged(&check, fate));
    assert!(steady < 2, "{steady} of 200 steady cards");
    assert!(steps >= 47 && drifts == 48, "{steps} steps and {drifts} drifts, of 48 each");
}
