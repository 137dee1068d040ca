//! `diag`: on this machine's CPU, on simulated cards, and on a made-up fleet.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::fleet::HELLO;
use crate::judging::machines::{hgx, put_in_slot, results};
use crate::judging::{fault_named, list};
use crate::support::reports::{h100, scale};
use crate::support::{DEVTOOL, Document, Run, Sandbox, eventually};

/// The simulated cards have no real speed. Without a core clock, their arithmetic has no floor.
pub fn cards(count: u32) -> Sandbox {
    let sandbox = Sandbox::new().with_cuda().with_tree(&[]).set("SIM_CARDS", count.to_string());
    sandbox.set("SIM_REFUSE", "13").answering("pace", 0, "5")
}

#[test]
fn without_a_gpu_it_judges_the_cpu_and_says_so() {
    let sandbox = Sandbox::new().with_tree(&[]);
    let run = sandbox.run("diag --level quick -o diag.json").stays_plain();
    let report: Value = serde_json::from_str(&sandbox.read("diag.json")).unwrap();
    report.result("compute.f32").is("ok", "");
    assert_eq!(run.exits(0).prints("PASS: no GPU, so only cpu").stdout.lines().count(), 1);
    sandbox.run("diag --level quick --expect 8xH100").exits(1).prints("it has no GPU");
}

#[test]
fn a_quick_pass_is_one_line_and_a_failures_first_line_is_its_reason() {
    let sandbox = cards(4);
    let run = sandbox.run("diag --level quick --expect 4xSimulated -o good.json").exits(0);
    let run = run.stays_plain().prints("PASS: 4 x Simulated CUDA card; not checked:");
    assert_eq!(run.stdout.lines().count(), 1);
    assert_eq!(sandbox.logged("context: ").len(), 4);
    sandbox.assert_driver_is_content();
    sandbox.run("check good.json --healthy").exits(0);

    let sandbox = sandbox.answering("2/nvmlDeviceGetTotalEccErrors(1,volatile)", 0, "3");
    let run = sandbox.run("diag --level quick -o bad.json --junit bad.xml").exits(1).stays_plain();
    assert!(
        run.stdout.starts_with("FAIL: cuda:2: 3 memory errors were not corrected\n"),
        "{run:?}"
    );
    run.prints("try reset the card").prints("Not checked");
    assert_eq!(sandbox.read("bad.xml").matches("<failure").count(), 1);
    sandbox.run("check bad.json --healthy").exits(1);
}

#[test]
fn check_gives_the_saved_file_the_verdict_of_the_runs_own_questions() {
    let sandbox = cards(2);
    for (questions, code) in [("--expect 8xH100", 1), ("--require retired_pages=0", 3), ("", 0)] {
        let report = sandbox.json(&format!("diag --level quick {questions} -o diag.json"), code);
        for check in ["check diag.json", "check diag.json --healthy"] {
            assert_eq!(sandbox.json(check, code)["status"], report["status"]);
        }
    }
}

#[test]
fn the_standard_level_runs_every_stage_and_names_a_wrong_card() {
    let sandbox = cards(2).answering("1/defect", 0, "stuck\tfill").set("SIM_WRONG", "nccl");
    let sandbox = sandbox.with_library(&crate::support::sim::cuda(), &["libnccl.so.2"]);
    let report = sandbox.json("diag gpus disk:. --time 1s", 1);
    for test in ["bandwidth.copy", "compute.f32", "transfer.upload", "transfer.peer", "disk.read"] {
        report.result(test).is("ok", "");
    }
    report.result("disk.checkpoint").is("ok", "");
    sandbox.save("diag.json", &report).run("report diag.json").prints("for each of 2 GPUs");
    assert!(report.each("verdicts", "code").contains(&"disk-checkpoint"));
    report.result("collective.all-reduce").is("failed", "wrong answer");
    report.result("stress.compute").is("ok", "");
    let mut verdicts = report.items("verdicts").iter();
    let memory = verdicts.find(|v| v["key"] == "stress.memory" && v["status"] == "fail").unwrap();
    assert_eq!(memory["device"], "cuda:1");
    sandbox.assert_no_process_is_left();
}

#[test]
fn ctrl_c_keeps_what_it_has() {
    let sandbox = cards(1);
    let child = sandbox.devtool("diag gpus --level burn -o diag.json").spawn().unwrap();
    let saved = || serde_json::from_str(&sandbox.read("diag.json")).unwrap_or(Value::Null);
    eventually("a result being saved", || saved()["results"][0].is_object());
    sandbox.shell(&format!("kill -INT {}", child.id())).exits(0);
    Run::from(child.wait_with_output().unwrap()).exits(130);
    sandbox.assert_no_process_is_left();
    assert!(saved()["complete"] == false && saved()["status"] != "pass");
    saved().result("bandwidth.read").is("ok", "");
}

#[test]
fn each_host_is_logged_in_to_once() {
    let sandbox = cards(1).with_ssh(&format!("echo $host >>logins; exec '{DEVTOOL}' __serve"));
    sandbox.run("diag --level quick --host a,b").exits(0).prints("PASS: 2 hosts, 2 x Simulated");
    assert_eq!(sandbox.read("logins").lines().count(), 2);
}

#[test]
fn bad_usage_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.run("diag --level quick --time 1m").refuses("takes no --time");
    sandbox.run("diag --failed-hosts --json").refuses("standard output");
    sandbox.run("diag --expect H100").refuses("as in 8xH100");
    sandbox.save("bench.json", &h100("cuda-default")).run("check bench.json").refuses("--healthy");
    sandbox.run("diag --level full").refuses("quick, standard, burn");
}

/// Healthy cards differ by up to 2%, and their matrix rates by up to 6%.
fn healthy_node(index: usize) -> Value {
    let mut node = hgx(&format!("gpu{index:02}"));
    for (place, result) in list(&mut node, "results").iter_mut().enumerate() {
        let range = if result["test"] == "compute.matrix-bf16" { 0.06 } else { 0.02 };
        let scatter = ((index * 37 + place * 101) % 97) as f64 / 97.0;
        scale(result, 1.0 - range * scatter);
    }
    node
}

fn set_on_every_card(node: &mut Value, pointer: &str, value: Value) {
    for card in list(node, "devices") {
        *card.pointer_mut(pointer).unwrap() = value.clone();
    }
}

fn slow_down(node: &mut Value, card: &str, test: &str, factor: f64) {
    for result in results(node, Some(&json!(card)), test) {
        scale(result, factor);
    }
}

/// The slow figures stay above their floors, so that only the fleet can tell.
fn fleet_with_eight_bad_nodes() -> Vec<Value> {
    let mut nodes: Vec<Value> = (1..=64).map(healthy_node).collect();
    slow_down(&mut nodes[2], "cuda:5", "bandwidth", 0.85);
    slow_down(&mut nodes[8], "cuda:1", "compute.matrix-bf16", 0.7);
    slow_down(&mut nodes[9], "cuda:0", "collective", 0.6);
    assert!((fault_named("a dead port").plant)(&mut nodes[14], 3));
    set_on_every_card(&mut nodes[19], "/driver_version", json!("535.104.05"));
    set_on_every_card(&mut nodes[32], "/readings/health/ecc_enabled", json!(false));
    for card in 0..8 {
        assert!((fault_named("all NVLinks down").plant)(&mut nodes[46], card));
        put_in_slot(&mut nodes[59]["devices"][card], 4, 16);
    }
    for transfer in results(&mut nodes[59], None, "transfer") {
        scale(transfer, 0.5);
        transfer["peak"] = json!(transfer["peak"].as_f64().unwrap() / 2.0);
    }
    nodes
}

fn answering_as(nodes: &[Value]) -> Sandbox {
    // Asked to meet the others, a host offers no device for that, and stays.
    let meet = "cat $host.meeting; cat >/dev/null";
    let sandbox = Sandbox::new().with_ssh(&format!(
        "{HELLO}; read blank; read order; case $order in *Meet*) {meet};; *) cat $host;; esac"
    ));
    for node in nodes {
        let name = node["host"]["name"].as_str().unwrap();
        let mut answer = json!({ "Answer": { "report": node, "verdict": "Done" } });
        sandbox.write(name, format!("{answer}\n"));
        for emptied in ["chosen", "results"] {
            answer["Answer"]["report"][emptied] = json!([]);
        }
        sandbox.write(&format!("{name}.meeting"), format!("{answer}\n"));
    }
    sandbox
}

#[test]
fn of_64_nodes_it_names_exactly_the_eight_bad_ones() {
    let sandbox = answering_as(&fleet_with_eight_bad_nodes());
    let run = sandbox.run("diag --host gpu[01-64] --failed-hosts -o fleet.json").exits(1);
    assert_eq!(run.stdout, "gpu[03,09-10,15,20,33,47,60]\n");
    let fleet: Value = serde_json::from_str(&sandbox.read("fleet.json")).unwrap();
    let passed = fleet.each("reports", "status").into_iter().filter(|status| *status == "pass");
    assert_eq!(passed.count(), 56);
    let check = sandbox.json("check fleet.json", 1);
    let failures = check.items("verdicts").iter().filter(|verdict| verdict["status"] != "pass");
    assert_eq!(BTreeSet::from_iter(failures.map(|verdict| verdict["host"].as_str())).len(), 8);

    let run = sandbox.run("diag --host gpu[01-64] -o fleet.html").exits(1).stays_plain();
    assert!(run.stdout.starts_with("FAIL: 8 of 64 hosts: gpu[03,09-10,15,20,33,47,60]\n"));
    let run = run.prints("gpu20: it has driver 535.104.05; 63 others have 580.95.05");
    assert_eq!(run.stdout.matches("FAULT").count(), 8, "{}", run.stdout);
    let page = sandbox.read("fleet.html");
    assert!(page.contains("FAIL") && page.matches("<tr").count() < 300, "{page}");
}

#[test]
fn a_healthy_fleet_passes_and_a_silent_host_is_not_drained() {
    let sandbox = answering_as(&Vec::from_iter((1..=8).map(healthy_node)));
    let run = sandbox.run("diag --host gpu[01-08] --expect 8xH100 --failed-hosts").exits(0);
    assert_eq!(run.stdout, "");
    let run = sandbox.run("diag --host gpu[01-09] --failed-hosts").exits(3);
    assert_eq!(run.complains("inconclusive are not listed").stdout, "");
}

/// Runs `diag` on four nodes of which one is changed.
fn among_four(change: impl FnOnce(&mut Value)) -> Run {
    let mut nodes: Vec<Value> = (1..=4).map(healthy_node).collect();
    change(&mut nodes[1]);
    answering_as(&nodes).run("diag --host gpu[01-04]")
}

fn keep_cards(node: &mut Value, count: usize) {
    list(node, "devices").truncate(count);
    list(node, "chosen").truncate(count);
    let kept = node["chosen"].clone();
    list(node, "results").retain(|result| kept.as_array().unwrap().contains(&result["device"]));
    for card in list(node, "devices") {
        card["topology"] = Value::Null;
    }
}

#[test]
fn a_fleet_fails_a_host_for_what_it_lacks_and_not_for_what_is_newer_or_hidden() {
    among_four(|node| keep_cards(node, 7)).exits(1).prints("fewer GPUs");
    among_four(|node| keep_cards(node, 0)).exits(1).prints("fewer GPUs");
    let masked = among_four(|node| {
        keep_cards(node, 7);
        node["findings"] = json!([{
            "severity": "note", "code": "unlisted-card", "subject": "0000:17:00.0",
            "message": "CUDA_VISIBLE_DEVICES may hide it",
        }]);
    });
    masked.exits(0).prints("other cards");
    let slow_ports = among_four(|node| {
        for moment in ["node", "node_after"] {
            for port in &mut list(&mut node[moment], "ports")[..8] {
                port["bytes_per_s"] = json!(25e9);
            }
        }
    });
    slow_ports.exits(1).prints("it has fastest port 200 Gb/s");
    let newer = among_four(|node| set_on_every_card(node, "/driver_version", json!("590.44.01")));
    newer.exits(0).prints("note gpu02: it has driver 590.44.01");
    among_four(|node| node["host"]["kernel"] = json!("5.15.0")).exits(0).prints("kernel 5.15.0");
}

#[test]
fn outliers_compares_each_fact() {
    for (pointer, value, message) in [
        ("/host/kernel", json!("5.15.0"), "has kernel 5.15.0; 3 others have 6.8.0"),
        ("/devices/2/board/vbios", json!("96.00.61"), "has VBIOS 96.00.61"),
        ("/devices/2/readings/power_limit_watts", json!(500), "has power limit 500 W"),
        ("/devices/2/readings/max_link/width", json!(8), "has link PCIe 5 x8"),
    ] {
        let mut nodes: Vec<Value> = (1..=4).map(healthy_node).collect();
        *nodes[1].pointer_mut(pointer).unwrap() = value;
        let sandbox = Sandbox::new();
        sandbox.write("fleet.json", json!(nodes).to_string());
        sandbox.run("check fleet.json --outliers").exits(1).prints(&format!("gpu02 {message}"));
    }
}
