//! Tests of `check --tolerance auto`, which takes each tolerance from the noise in the baseline.

use serde_json::{Value, json};

use crate::support::reports::{edited, machine, scaled, without};
use crate::support::series::day;
use crate::support::{Document, Sandbox};

const STEADY: [f64; 8] = [1.0, 1.001, 0.999, 1.0, 1.002, 0.998, 1.001, 0.999];
const WOBBLY: [f64; 8] = [1.0, 1.02, 0.98, 1.01, 0.99, 1.03, 0.97, 1.0];
const WILD: [f64; 8] = [1.0, 0.5, 0.6, 1.1, 0.55, 0.9, 1.0, 0.7];

/// One card, whose `bandwidth.copy` had rounds at these speeds. Its `latency.launch` is steady.
fn repeated(speeds: &[f64]) -> Value {
    let mut sorted = speeds.to_vec();
    sorted.sort_by(f64::total_cmp);
    let mut report = machine("a", &[sorted[(speeds.len() - 1) / 2]]);
    let real = machine("a", &[1.0]);
    for (index, factors) in [speeds, &STEADY[..speeds.len().min(8)]].into_iter().enumerate() {
        let value = real["results"][index]["value"].as_f64().unwrap();
        let rounds = factors.iter().map(|factor| json!({ "value": factor * value, "tries": 1 }));
        report["results"][index]["rounds"] = rounds.collect();
    }
    report
}

fn with_files(baseline: &Value, run: &Value) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .save("old.json", baseline)
        .save("new.json", &edited(run, &[("/created", json!(day(400)))]));
    sandbox
}

const CHECK: &str = "check new.json --baseline old.json --tolerance auto";

#[track_caller]
fn check(baseline: &[f64], run: &[f64], code: i32) -> Value {
    with_files(&repeated(baseline), &repeated(run)).json(CHECK, code)
}

fn detectable_loss(check: &Value) -> f64 {
    check.find("verdicts", "key", "bandwidth.copy")["detectable_loss"].as_f64().unwrap()
}

#[test]
fn each_result_is_allowed_what_its_baseline_does_by_itself() {
    let steady = check(&STEADY, &[0.97; 3], 1);
    let wobbly = check(&WOBBLY, &[0.97; 3], 0);
    assert!(detectable_loss(&steady) < 0.04 && detectable_loss(&wobbly) > 0.07);
    check(&WOBBLY, &[1.0 - detectable_loss(&wobbly); 3], 1);
    check(&STEADY, &[1.5; 3], 0);
    // The default keeps each test's own tolerance.
    let sandbox = with_files(&repeated(&STEADY), &repeated(&[0.96; 3]));
    let usual = sandbox.json("check new.json --baseline old.json", 0);
    assert_eq!(usual["verdicts"][0].get("detectable_loss"), None);
    let run = sandbox.run(&format!("{CHECK} --junit out.xml")).exits(1).stays_plain();
    run.prints("Margin Sees Verdict").prints("The smallest loss that the baseline shows");
    assert!(sandbox.read("out.xml").contains("sees a loss of"));
}

#[test]
fn a_longer_time_fails_as_a_lower_rate_does() {
    for (factor, code) in [(0.5, 0), (1.05, 0), (1.3, 1)] {
        let run = scaled(&machine("a", &[1.0]), "latency", factor);
        with_files(&repeated(&STEADY), &run).run(CHECK).exits(code);
    }
}

#[test]
fn a_slow_spell_is_allowed_again_and_one_wild_round_is_not() {
    check(&[1.0, 1.0, 0.9, 0.9, 0.9, 1.0, 1.0, 1.0], &[0.9; 3], 0);
    check(&[1.0, 1.0, 0.3, 1.0, 1.0, 1.0, 1.0, 1.0], &[0.9; 3], 1);
}

#[test]
fn a_baseline_that_was_disturbed_hides_no_loss_and_a_freak_round_makes_none() {
    let disturbed = [1.0, 0.93, 0.96, 0.91, 1.0, 0.95, 0.92, 0.99, 0.94, 0.9, 1.0, 0.93];
    check(&disturbed, &[0.93, 0.99, 0.95], 0);
    check(&disturbed, &[0.88; 3], 1);
    check(&[1.0, 1.0, 1.3, 1.0, 1.0], &[1.0; 3], 0);
}

#[test]
fn a_loss_must_show_in_every_round_and_on_an_idle_card() {
    check(&STEADY, &[0.7, 1.0, 0.7], 0);
    let busy = json!([{ "code": "busy", "message": "the device was 90% busy" }]);
    let run = edited(&repeated(&[0.7; 3]), &[("/results/0/warnings", busy)]);
    with_files(&repeated(&STEADY), &run).run(CHECK).exits(3).prints("90% busy");
}

#[test]
fn an_unsteady_result_is_not_checked_and_nothing_to_gate_is_inconclusive() {
    let unsteady = check(&WILD, &[0.5; 3], 0);
    let gap = unsteady.find("not_checked", "subject", "bandwidth.copy");
    assert!(gap["reason"].as_str().unwrap().contains("too unsteady"), "{gap}");
    assert_eq!(unsteady.each("verdicts", "key"), ["latency.launch"]);
    check(&WILD, &[0.001; 3], 3);
    let only = without(&repeated(&WILD), "test", "latency.launch");
    with_files(&only, &only).run(CHECK).exits(3).prints("none of its results is steady enough");
    let sandbox = with_files(&repeated(&WILD), &repeated(&[1.0]));
    sandbox.run(&format!("{CHECK} --test bandwidth.copy,latency")).exits(3);
    // What is missing or broken is no matter of noise.
    let lacking = without(&repeated(&[1.0]), "test", "bandwidth.copy");
    with_files(&repeated(&WILD), &lacking).run(CHECK).exits(1).prints("lacks this result");
}

#[test]
fn a_baseline_needs_five_rounds_from_any_files() {
    let sandbox = with_files(&repeated(&STEADY[..4]), &repeated(&[1.0]));
    sandbox.run(CHECK).exits(3).prints("the baseline is too short");
    sandbox.run(&format!("{CHECK} --baseline old.json")).exits(3).prints("it has 4");
    sandbox.save("more.json", &machine("a", &[1.0]));
    sandbox.run(&format!("{CHECK} --baseline more.json")).exits(0);
    sandbox.run("check new.json --outliers --tolerance auto").refuses("--baseline");
    sandbox.run("check new.json --baseline old.json --tolerance atuo").refuses("or say auto");
}

#[test]
fn the_default_tolerance_takes_rounds_as_runs() {
    let sandbox = with_files(&repeated(&WILD), &repeated(&[0.5]));
    sandbox.run("check new.json --baseline old.json").exits(3).prints("too noisy to tell");
}

#[test]
fn a_cpu_beside_neighbours_needs_a_long_baseline_for_its_bandwidth() {
    for (spread, apart, code) in [(0.002, 1.0, 1), (0.02, 1.0, 0), (0.02, 100.0, 1)] {
        let [mut baseline, run] = [&STEADY[..], &[0.55; 3]]
            .map(|speeds| edited(&repeated(speeds), &[("/devices/1/kind", json!("cpu"))]));
        for (index, round) in
            baseline["results"][0]["rounds"].as_array_mut().unwrap().iter_mut().enumerate()
        {
            round["spread"] = json!(spread);
            round["seconds"] = json!(apart * index as f64);
        }
        let run = with_files(&baseline, &run).run(CHECK).exits(code);
        assert_eq!(run.stdout.contains("unsteady"), code == 0);
    }
}

#[test]
fn a_noisy_run_widens_its_own_allowance_only_a_little() {
    for (speed, code) in [(0.974, 0), (0.96, 1)] {
        let run = edited(&repeated(&[speed]), &[("/results/0/rounds/0/spread", json!(0.5))]);
        with_files(&repeated(&STEADY), &run).run(CHECK).exits(code);
    }
}
