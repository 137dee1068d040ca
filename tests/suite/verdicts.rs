//! `check` never passes a bad machine, and never fails a good one.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::support::reports::{edited, fleet, h100, machine, node, scale, scaled, without};
use crate::support::{Document, Run, Sandbox};

const CUDA_REPORTS: [&str; 3] = ["cuda-all", "cuda-default", "cuda-default-cold"];
const DEFAULT_TESTS: &str =
    "alloc.raw,alloc.touch,bandwidth,transfer.upload,transfer.download,latency.launch,compute.f32";

/// Checks `new`, with `old` saved as old.json.
fn check(new: &Value, old: &Value, arguments: &str) -> Run {
    let sandbox = Sandbox::new();
    sandbox
        .save("new.json", new)
        .save("old.json", old)
        .run(&format!("check new.json {arguments}"))
        .stays_plain()
}

fn healthy(report: &Value) -> Run {
    check(report, report, "--healthy")
}

/// A copy in which one test's first result has these fields.
fn with_result(report: &Value, test: &str, fields: Value) -> Value {
    let mut report = report.clone();
    let result = report["results"].as_array_mut().unwrap().iter_mut().find(|r| r["test"] == test);
    result.unwrap().as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    report
}

fn warning(code: &str, message: &str) -> Value {
    json!({ "warnings": [{ "code": code, "message": message }] })
}

#[test]
fn the_real_card_passes_against_itself_and_fails_when_slower() {
    for new in CUDA_REPORTS.map(h100) {
        for old in CUDA_REPORTS.map(h100) {
            check(&new, &old, &format!("--baseline old.json --test {DEFAULT_TESTS}")).exits(0);
            let slower = scaled(&new, "bandwidth", 0.92);
            check(&slower, &old, "--baseline old.json --test bandwidth")
                .exits(1)
                .prints("0 passed, 4 failed");
        }
        healthy(&new).exits(0).prints("- alloc.raw, alloc.touch,").prints("no minimum is known");
    }
    let cold = h100("cuda-default-cold");
    let warm = h100("cuda-default");
    check(&cold, &warm, "--baseline old.json").exits(0);
    check(&cold, &warm, "--baseline old.json --tolerance 5%").exits(1).prints("2 failed");
    check(&cold, &warm, "--baseline old.json --tolerance 5% --skip alloc").exits(0);
    check(&cold, &warm, "--baseline old.json --test compute.f64,alloc")
        .exits(3)
        .prints("--test names compute.f64");
}

#[test]
fn healthy_names_the_card_the_cause_and_the_remedy() {
    let real = h100("cuda-default");
    let run = healthy(&scaled(&real, "bandwidth", 0.5)).exits(1).prints("below the floor of 65%");
    run.prints("pci:0000:00:06.0; NVIDIA H100 80GB HBM3; driver 580.178.04")
        .prints("likely cause is")
        .prints("try: reset");
    for test in ["transfer", "compute"] {
        healthy(&scaled(&real, test, 0.5)).exits(1);
    }
    for (code, message, exit) in [
        ("throttled", "throttled: power", 0),
        ("throttled", "throttled: power, thermal", 1),
        ("throttled", "throttled: hardware", 1),
        ("narrow-link", "the link ran at PCIe 5 x8", 1),
        ("busy", "the device was 80% busy", 3),
    ] {
        healthy(&with_result(&real, "transfer.upload", warning(code, message))).exits(exit);
    }
    let slow = scaled(&real, "compute", 0.4);
    healthy(&with_result(&slow, "compute.f32", warning("busy", "it was busy"))).exits(3);
    let capped = with_result(&slow, "compute.f32", warning("throttled", "throttled: power"));
    healthy(&capped).exits(3).prints("usual power cap");
    let lowered = [("/devices/0/readings/health", json!({ "default_power_limit_watts": 900 }))];
    healthy(&edited(&capped, &lowered)).exits(1).prints("its power limit is 700 W");
    let gddr =
        edited(&scaled(&real, "bandwidth", 0.65), &[("/devices/0/memory/bus_bits", json!(256))]);
    healthy(&gddr).exits(0);
}

#[test]
fn healthy_needs_evidence_for_every_card() {
    healthy(&h100("doctor")).exits(3).prints("it has no figure");
    healthy(&without(&node("a", 4), "device", "cuda:2"))
        .exits(3)
        .prints("cuda:2 healthy inconclusive");
    let partial = without(&h100("cuda-default"), "test", "bandwidth.triad");
    healthy(&partial).exits(3);
    check(&partial, &partial, "--healthy --skip bandwidth.triad").exits(0);
    let small = json!({ "params": { "size_bytes": 4096 }, "value": 1e9 });
    healthy(&with_result(&h100("cuda-default"), "transfer.upload", small)).exits(3);
    healthy(&h100("vulkan-all")).exits(0).prints("bandwidth.read, bandwidth.write");
    let no_monitor =
        [("/monitors/0/status", json!("failed")), ("/monitors/0/reason", json!("it hung"))];
    healthy(&edited(&h100("cuda-default"), &no_monitor)).exits(3).prints("it hung");
}

#[test]
fn what_is_known_to_be_broken_fails_whatever_was_asked() {
    let good = node("a", 2);
    let fault = json!([{ "severity": "fault", "code": "unlisted-card", "subject": "0000:12:00.0", "message": "it is gone" }]);
    for (bad, cause) in [
        (
            with_result(
                &good,
                "compute.f32",
                json!({ "status": "failed", "reason": "wrong answer" }),
            ),
            "wrong answer",
        ),
        (edited(&good, &[("/devices/2/lost", json!(true))]), "stopped answering"),
        (edited(&good, &[("/findings", fault)]), "it is gone"),
        (edited(&good, &[("/devices/1/readings/ecc_uncorrected", json!(12))]), "12 memory errors"),
    ] {
        for mode in [
            "--require bandwidth.copy>=80%",
            "--baseline old.json",
            "--healthy --skip compute",
            "--outliers",
        ] {
            check(&bad, &good, mode).exits(1).prints(cause).prints(" 1 failed");
        }
    }
}

#[test]
fn a_rule_needs_evidence_for_every_device_that_it_names() {
    let mut report = node("a", 4);
    report["results"].as_array_mut().unwrap().retain(|result| result["device"] == "cuda:0");
    report["chosen"] = json!(["cuda:0"]);
    let run = check(&report, &report, "--require gpus/bandwidth.copy>=80%").exits(3);
    run.prints("cuda:1 was not measured")
        .prints("cuda:3 was not measured")
        .prints("3 inconclusive");
    check(&report, &report, "--require bandwidth.copy>=80%").exits(0);
    check(&report, &report, "--require all/transfer.upload>=50% --require cuda:0/bandwidth>=80%")
        .prints("3 inconclusive");
    let crashed = edited(&node("a", 0), &[("/backends/0/status", json!("failed"))]);
    check(&crashed, &crashed, "--require gpus=0").exits(3).prints("cuda failed");
    check(&crashed, &crashed, "--require gpus>=1").exits(1);
}

#[test]
fn slow_devices_do_not_widen_their_own_allowance() {
    let hosts = |speeds: &[f64]| {
        fleet(&Vec::from_iter(
            (0..).zip(speeds).map(|(n, speed)| machine(&format!("n{n}"), &[*speed])),
        ))
    };
    let run = check(&hosts(&[1.0, 0.5, 1.001, 0.501]), &Value::Null, "--outliers").exits(1);
    run.prints("-50% FAIL").prints("2 failed");
    check(&hosts(&[1.0, 0.5, 0.5, 0.5]), &Value::Null, "--outliers")
        .exits(3)
        .prints("most may be slow");
}

#[test]
fn a_baseline_that_is_not_whole_is_named() {
    let good = node("a", 1);
    let sandbox = Sandbox::new();
    let cut = edited(&without(&good, "test", "compute.f32"), &[("/complete", json!(false))]);
    sandbox.save("new.json", &scaled(&good, "alloc", 1.01)).save("old/cut.json", &cut);
    sandbox.run("check new.json --baseline old").exits(3).prints("cut.json is not whole");
    sandbox
        .save("old/whole.json", &good)
        .run("check new.json --baseline old")
        .exits(0)
        .prints("cut.json was left out");
    let one_card = without(&node("a", 2), "device", "cuda:1");
    check(&node("a", 2), &one_card, "--baseline old.json")
        .exits(3)
        .prints("no figure for this card");
}

#[test]
fn a_hosts_verdict_does_not_depend_on_the_rest() {
    let old = [machine("fast", &[1.0]), machine("b", &[0.8]), machine("c", &[0.8])];
    let slowed = machine("fast", &[0.8]);
    let baseline = "--baseline old.json";
    check(&slowed, &fleet(&old), baseline).exits(1);
    check(&fleet(&[slowed, old[1].clone(), old[2].clone()]), &fleet(&old), baseline)
        .exits(1)
        .prints("1 failed");
    check(&old[1], &fleet(&old), baseline).exits(0);
    check(&fleet(&old[..2]), &fleet(&old), baseline).exits(3).prints("the baseline has the host c");
    // The same cards under a new name, and new machines, miss nothing.
    let renamed = edited(&old[0], &[("/host/name", json!("renamed"))]);
    check(&fleet(&[renamed, old[1].clone(), old[2].clone()]), &fleet(&old), baseline).exits(0);
    check(&fleet(&[machine("x", &[0.8]), machine("y", &[0.8])]), &fleet(&old), baseline).exits(0);
}

#[test]
fn a_path_that_is_no_longer_direct_fails() {
    let with_path = |host: &str, direct: bool| {
        let peer = json!({ "test": "transfer.peer", "key": "transfer.peer,peer=cuda:1", "params": { "peer": "cuda:1", "direct": direct } });
        with_result(&node(host, 2), "transfer.upload", peer)
    };
    check(&with_path("a", false), &with_path("a", true), "--baseline old.json")
        .exits(1)
        .prints("staged");
    let hosts = ["a", "b", "c", "d", "e", "f"].map(|host| with_path(host, host < "d"));
    check(&fleet(&hosts), &Value::Null, "--outliers").exits(1).prints("3 failed");
}

#[test]
fn report_shows_a_saved_check() {
    let sandbox = Sandbox::new();
    sandbox.save("a.json", &scaled(&node("a|b", 1), "bandwidth", 0.5));
    let first = sandbox.run("check a.json --healthy -o check.json").exits(1).stdout;
    assert_eq!(sandbox.run("report check.json").exits(0).stdout, first);
    assert_eq!(sandbox.run("report check.json --json").stdout, sandbox.read("check.json"));
    let run = sandbox.run("report check.json a.json --format markdown").exits(0);
    run.prints("| bandwidth.copy | 2.18 TB/s | 1.53 TB/s | -30% | FAIL")
        .prints("### FAIL:")
        .prints("a\\|b");
    sandbox.run("report check.json --redact").refuses("only reports");
    sandbox.run("report check.json -o check.json").refuses("is an input");
    sandbox.run("check check.json --healthy").refuses("holds no report");
    sandbox.write("old.json", crate::support::reports::fixture("format-1/check.json"));
    sandbox.run("report old.json --format html").exits(0).prints("passed");
}

const BASELINE: &str = "--baseline old.json";
const OUTLIERS: &str = "--outliers";
const HEALTHY: &str = "--healthy";
const RULES: &str = "--rules rules";

/// Spoils the last card of a report, and returns the modes that must notice.
fn plant(report: &mut Value, fault: usize, test: &str) -> &'static [&'static str] {
    let last = report.items("devices").len() - 1;
    let id = report["devices"][last]["id"].clone();
    let results = report["results"].as_array_mut().unwrap();
    let at = results.iter().position(|r| r["device"] == id && r["test"] == test).unwrap();
    match fault {
        0 => results[at]["status"] = json!("failed"),
        1 => results[at]["status"] = json!("skipped"),
        2 => drop(results.remove(at)),
        3 => scale(&mut results[at], 0.5),
        4 => results.retain(|result| result["device"] != id),
        5 => report["devices"][last]["lost"] = json!(true),
        6 => report["devices"][last]["readings"]["ecc_uncorrected"] = json!(1),
        7 => {
            report["devices"][last]["readings_after"] =
                json!({ "health": { "remap_failed": true } });
        }
        8 => {
            for (field, empty) in
                [("devices", json!([])), ("results", json!([])), ("complete", json!(false))]
            {
                report[field] = empty;
            }
        }
        9 => {
            // The card is gone without a trace, so only a count or a comparison can tell.
            results.retain(|result| result["device"] != id);
            report["devices"].as_array_mut().unwrap().pop();
            return &[BASELINE, OUTLIERS, RULES];
        }
        _ => {
            // So is the host.
            *report = Value::Null;
            return &[BASELINE];
        }
    }
    &[BASELINE, OUTLIERS, HEALTHY, RULES]
}

proptest! {
    #![proptest_config(Config { cases: 66, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 20, ..Config::default() })]
    #[test]
    fn no_mode_that_covers_a_fault_passes_it(
        spoiled in prop::collection::vec(any::<bool>(), 1..9),
        cards in 1..4usize,
        fault in 0..11usize,
        test in prop::sample::select(&["bandwidth.read", "bandwidth.triad", "transfer.upload", "compute.f32"][..]),
    ) {
        let sandbox = Sandbox::new();
        let mut hosts: Vec<Value> = (0..spoiled.len()).map(|n| scaled(&node(&format!("n{n}"), cards), "", 1.0 + n as f64 / 1e3)).collect();
        sandbox.write("old.json", fleet(&hosts).to_string());
        sandbox.write("rules", format!("gpus={cards}\ngpus/{test}>=70%"));
        let outliers = if hosts.len() * cards >= 3 { OUTLIERS } else { "" };
        sandbox.run(&format!("check old.json {BASELINE} {HEALTHY} {RULES} {outliers}")).exits(0);

        let mut chosen: Vec<usize> = (0..hosts.len()).filter(|n| spoiled[*n]).take(hosts.len() / 2).collect();
        chosen.resize(chosen.len().max(1), 0);
        let modes = chosen.iter().map(|n| plant(&mut hosts[*n], fault, test)).collect::<Vec<_>>()[0];
        hosts.retain(|host| !host.is_null());
        sandbox.write("new.json", fleet(&hosts).to_string());
        // A lone host has no other to tell how many cards it should have.
        for mode in modes.iter().filter(|mode| **mode != OUTLIERS || spoiled.len() > 1) {
            let run = sandbox.run(&format!("check new.json {mode}"));
            prop_assert!(matches!(run.code, Some(1 | 3)) || hosts.is_empty(), "{}: {:?}", mode, run);
        }
    }
}
