//! `check`: baselines, rules and outliers.

use serde_json::{Value, json};

use crate::support::reports::{edited, machine};
use crate::support::{Document, Sandbox};

/// Checks `new` against `old`, and returns the reasons of all verdicts that did not pass.
#[track_caller]
fn against(old: &Value, new: &Value, code: i32) -> String {
    let sandbox = Sandbox::new();
    let check = sandbox
        .save("old.json", old)
        .save("new.json", new)
        .json("check new.json --baseline old.json", code);
    let others = check.items("verdicts").iter().filter(|verdict| verdict["status"] != "pass");
    others.map(|verdict| verdict["reason"].as_str().unwrap()).collect()
}

#[test]
fn worse_fails_in_each_units_own_direction() {
    let old = machine("a", &[1.0]);
    for (rate, code) in [(1.0, 0), (0.97, 0), (1.05, 0), (0.89, 1)] {
        against(&old, &machine("a", &[rate]), code);
    }
    for (seconds, code) in [(4e-6, 0), (14e-6, 1)] {
        against(&old, &edited(&old, &[("/results/1/value", json!(seconds))]), code);
    }
    let sandbox = Sandbox::new();
    sandbox.save("old.json", &old).save("new.json", &machine("a", &[0.5]));
    let run =
        sandbox.run("check new.json --baseline old.json --junit out.xml -o out.json").exits(1);
    run.stays_plain().prints("bandwidth.copy 3.06 TB/s 1.53 TB/s -50% FAIL");
    let saved: Value = serde_json::from_str(&sandbox.read("out.json")).unwrap();
    let real = old["results"][0]["value"].as_f64().unwrap();
    let verdict = saved.find("verdicts", "status", "fail");
    assert_eq!(
        json!([verdict["expected"], verdict["observed"], verdict["margin"]]),
        json!([real, real / 2.0, -0.5])
    );
    assert_eq!(sandbox.read("out.xml").matches("<failure").count(), 1);
    sandbox.run("check new.json --baseline old.json --tolerance 60%").exits(0);
    sandbox.run("check new.json --outliers --junit ./same -o same").refuses("the same file");
    sandbox.save("past/1.json", &old).save("past/2.json", &old);
    sandbox.run("check new.json --baseline past/1.json past/2.json").complains("takes one file");
}

#[test]
fn noise_within_or_between_runs_is_inconclusive() {
    let noisy = [
        ("/results/0/spread", json!(0.2)),
        ("/results/0/samples", json!([2.0e12, 2.7e12, 3.3e12])),
    ];
    let reason = against(&machine("a", &[1.0]), &edited(&machine("a", &[0.89]), &noisy), 3);
    assert!(reason.contains("too noisy"), "{reason}");
    let sandbox = Sandbox::new();
    for rate in [0.83, 0.91, 1.0, 1.08, 1.17] {
        sandbox.save(&format!("old/{rate}.json"), &machine("a", &[rate]));
    }
    sandbox.save("new.json", &machine("a", &[0.89])).run("check new.json --baseline old").exits(3);
}

#[test]
fn what_is_missing_fails_and_what_is_unlike_is_named() {
    let old = machine("a", &[1.0, 1.0]);
    assert!(against(&old, &machine("a", &[1.0]), 1).contains("lacks it"));
    for (pointer, value, code, cause) in [
        ("/results/0/key", json!("bandwidth.other"), 1, "lacks this result"),
        ("/results/0/route", json!("vulkan:0"), 1, "over cuda"),
        ("/complete", json!(false), 3, "incomplete"),
        ("/results/0/method/revision", json!(2), 3, "revision"),
        ("/results/0/params/size_bytes", json!(64), 3, "size_bytes"),
        ("/devices/1/name", json!("Another card"), 3, "Another card"),
    ] {
        let reason = against(&old, &edited(&old, &[(pointer, value)]), code);
        assert!(reason.contains(cause), "{reason}");
    }
}

#[test]
fn cards_match_by_uuid_and_else_by_order() {
    let swapped = [("/devices/1/uuid", json!("GPU-a-1")), ("/devices/2/uuid", json!("GPU-a-0"))];
    let old = machine("a", &[1.0, 0.55]);
    against(&old, &edited(&machine("a", &[0.55, 1.0]), &swapped), 0);
    against(&old, &machine("b", &[1.0, 0.55]), 0);
    against(&old, &machine("b", &[0.55, 1.0]), 1);
}

#[test]
fn every_match_of_a_rule_must_pass() {
    let sandbox = Sandbox::new();
    sandbox.save("a.json", &machine("a", &[1.0, 0.8]));
    for (rule, code) in [
        ("bandwidth.copy>=70%", 0),
        ("bandwidth.copy>=80%", 1),
        ("cuda:0/bandwidth.copy>=80%", 0),
        ("gpus/bandwidth.copy>=2.8TB/s", 1),
        ("latency.launch<=10us", 0),
        ("latency.launch<=4us", 1),
        ("gpus=2", 0),
        ("gpus=8", 1),
        ("cpu/bandwidth.copy>=1GB/s", 3),
        ("transfer.upload>=50GB/s", 3),
    ] {
        sandbox.run(&format!("check a.json --require {rule}")).exits(code).stays_plain();
    }
    sandbox.save("b.json", &edited(&machine("a", &[1.0]), &[("/results/0/peak", Value::Null)]));
    sandbox.run("check b.json --require bandwidth.copy>=80%").exits(3).prints("peak");
    for (rule, cause) in [
        ("bandwidth.copy", "quote"),
        ("bandwith.copy>=80%", "did you mean"),
        ("transfer.upload>=50Gb/s", "ambiguous"),
        ("latency.launch<=10GB/s", "latency.launch"),
    ] {
        sandbox.run(&format!("check a.json --require {rule}")).refuses(cause);
    }
}

#[test]
fn the_slow_card_is_found_with_its_address_and_its_warning() {
    let sandbox = Sandbox::new();
    sandbox
        .save("all/a.json", &machine("a", &[1.0, 1.005]))
        .run("check all --outliers")
        .exits(3)
        .prints("fewer than three");
    sandbox.save("all/b.json", &machine("b", &[0.99, 1.0])).run("check all --outliers").exits(0);
    let warning =
        [("/results/2/warnings", json!([{ "code": "throttled", "message": "it was too hot" }]))];
    sandbox.save("all/c.json", &edited(&machine("c", &[1.0, 0.8]), &warning));
    let run = sandbox.run("check all --outliers").exits(1).stays_plain().prints("1 failed");
    run.prints("c cuda:1").prints("it was too hot; GPU-c-1; pci:0000:11:00.0");
    sandbox
        .save("all/c.json", &machine("c", &[1.0]))
        .run("check all --outliers")
        .exits(1)
        .prints("fewer GPUs");
    let broken =
        [("/results/0/status", json!("failed")), ("/results/0/reason", json!("wrong answer"))];
    sandbox.save("all/c.json", &edited(&machine("c", &[1.0, 1.0]), &broken));
    sandbox.run("check all --outliers").exits(1).prints("wrong answer");
}
