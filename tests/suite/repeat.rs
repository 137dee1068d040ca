//! `bench --repeat`, on a simulated card.

use serde_json::Value;

use crate::support::{DEVTOOL, Document, QUICK, Run, Sandbox, eventually};

fn bench(rest: &str) -> String {
    format!("bench cuda:0 --test bandwidth.read,bandwidth.copy {QUICK} {rest}")
}

fn of_rounds(result: &Value, field: &str) -> Vec<Value> {
    result.items("rounds").iter().map(|round| round[field].clone()).collect()
}

#[test]
fn each_round_has_a_fresh_worker_and_the_file_serves_either_side_of_a_check() {
    let sandbox = Sandbox::new().with_cuda();
    let run = sandbox.run(&bench("--repeat 5 -o run.json")).exits(0).stays_plain();
    let shown = run.prints("Between rounds").stdout;
    assert_eq!(sandbox.logged("context: ").len(), 5);
    sandbox.assert_driver_is_content();
    assert_eq!(sandbox.run("report run.json").exits(0).stdout, shown);
    let report: Value = serde_json::from_str(&sandbox.read("run.json")).unwrap();
    assert_eq!(report.each("results", "test"), ["bandwidth.read", "bandwidth.copy"]);
    for result in report.items("results") {
        let mut values = of_rounds(result, "value");
        values.sort_by(|a, b| a.as_f64().unwrap().total_cmp(&b.as_f64().unwrap()));
        assert_eq!((values.len(), &values[2]), (5, &result["value"]));
    }
    // The tests take turns, so the rounds of both began at the same moments.
    let [read, copy] = [0, 1].map(|nth| of_rounds(&report["results"][nth], "seconds"));
    assert_eq!(read, copy);
    sandbox.run("check run.json --baseline run.json").exits(0);
    let auto = sandbox.run("check run.json --baseline run.json --tolerance auto");
    assert!(auto.code != Some(1) && !auto.stdout.contains("too short"), "{auto:?}");
}

#[test]
fn a_busy_round_is_tried_again_after_a_new_look_at_the_card() {
    let sandbox = Sandbox::new().with_cuda().set("SIM_LOAD", "87").set("SIM_PID", "1");
    let sandbox = sandbox.answering("used/0/nvmlDeviceGetUtilizationRates", 0, "0");
    let run = sandbox.run(&bench("--repeat 2 --json")).exits(0).complains("round 1 was busy");
    let report = run.json();
    let result = report.result("bandwidth.read");
    assert_eq!(of_rounds(result, "tries"), [2, 1]);
    assert!(!result.warns("busy"), "{result:#}");
}

#[test]
fn a_card_that_stays_busy_is_tried_a_bounded_number_of_times() {
    let report = Sandbox::new().with_cuda().set("SIM_LOAD", "87").json(&bench("--repeat 2"), 0);
    let result = report.result("bandwidth.read");
    assert_eq!(of_rounds(result, "tries"), [3, 1]);
    assert_eq!(of_rounds(result, "busy"), [true, true]);
    assert!(result.warns("busy"));
}

#[test]
fn a_test_that_failed_is_not_run_again_and_the_other_card_goes_on() {
    let sandbox = Sandbox::new().with_cuda().set("SIM_CARDS", "2");
    let sandbox = sandbox.set("SIM_FAULT", "cuLaunchKernel:lost");
    let report = sandbox.json(&format!("bench gpus --test bandwidth.copy {QUICK} --repeat 3"), 1);
    let [broken, good] = ["cuda:0", "cuda:1"].map(|id| report.find("results", "device", id));
    assert_eq!((&broken["status"], broken.items("rounds").len()), (&"failed".into(), 1));
    assert_eq!((&good["status"], good.items("rounds").len()), (&"ok".into(), 3));
}

#[test]
fn rounds_run_together_and_on_other_hosts() {
    let sandbox = Sandbox::new().with_cuda().set("SIM_CARDS", "2");
    let sandbox = sandbox.with_ssh(&format!("exec '{DEVTOOL}' __serve"));
    let line = format!("bench gpus --test bandwidth.copy {QUICK} --together --repeat 2 --host a");
    let fleet = sandbox.json(&line, 0);
    let results = fleet["reports"][0].items("results");
    assert_eq!(Vec::from_iter(results.iter().map(|result| result.items("rounds").len())), [2, 2]);
}

#[test]
fn an_interrupted_run_keeps_its_finished_rounds() {
    let sandbox = Sandbox::new().with_cuda();
    let child = sandbox.devtool(&bench("--repeat 1000 --json")).spawn().unwrap();
    eventually("a third round", || sandbox.logged("context: ").len() > 2);
    sandbox.shell(&format!("kill -INT {}", child.id())).exits(0);
    let report = Run::from(child.wait_with_output().unwrap()).exits(130).json();
    assert_eq!(report["complete"], false);
    assert!((2..1000).contains(&report.result("bandwidth.copy").items("rounds").len()));
}

#[test]
fn the_plan_counts_every_round_and_bad_counts_are_refused() {
    let sandbox = Sandbox::new();
    let [once, thrice] = [1, 3].map(|rounds| {
        let plan = sandbox.json(&format!("bench cpu --dry-run --repeat {rounds}"), 0);
        plan["seconds"].as_f64().unwrap()
    });
    assert!((thrice / once - 3.0).abs() < 1e-9);
    for count in ["0", "1001", "2.5", "many"] {
        sandbox.run(&format!("bench cpu --repeat {count}")).refuses("--repeat");
    }
    sandbox.run("bench net --host a --host b --repeat 2 --dry-run").refuses("no --repeat");
}
