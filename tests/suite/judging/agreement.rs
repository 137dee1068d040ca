//! Each machine and each fault through the binary: the exit code, the JSON and every view agree.

use devtool::VerdictStatus;
use serde_json::{Value, json};

use super::faults::{FAULTS, fault_named};
use super::machines::{MACHINES, hgx, results, with_a_slow_disk};
use super::pairs::with_fault;
use super::{Command, report_of};
use crate::support::{Document, Sandbox};

/// Returns the first verdict that a page shows.
pub(super) fn first_verdict(page: &str) -> &'static str {
    let words = ["PASS", "INCONCLUSIVE", "FAIL"].into_iter();
    words.filter_map(|word| Some((page.find(word)?, word))).min().map_or("none", |(_, word)| word)
}

#[track_caller]
fn assert_every_view_says(status: VerdictStatus, name: &str, machine: &Value) {
    let word = format!("{status:?}").to_uppercase();
    let code = match status {
        VerdictStatus::Pass => 0,
        VerdictStatus::Fail => 1,
        VerdictStatus::Inconclusive => 3,
    };
    let sandbox = Sandbox::new();
    sandbox.write("run.json", machine.to_string());
    let table = sandbox.run("check run.json --healthy -o check.json --junit check.xml");
    let table = table.exits(code).stays_plain().stdout;
    assert!(table.lines().any(|line| line.starts_with(&word)), "{name}: {table}");
    let check: Value = serde_json::from_str(&sandbox.read("check.json")).unwrap();
    assert_eq!(check["status"], word.to_lowercase(), "{name}");

    let junit = sandbox.read("check.xml");
    assert_eq!(junit.contains("<failure"), code == 1, "{name}: {junit}");
    assert_eq!(junit.contains("<failure") || junit.contains("<error"), code != 0, "{name}");

    for format in ["table", "markdown", "html"] {
        let page = sandbox.run(&format!("report run.json --format {format}")).exits(0).stdout;
        let body = page.split_once("</style>").map_or(&*page, |(_, body)| body);
        assert_eq!(first_verdict(body), word, "{name}, {format}: {body}");
    }
    let metrics = sandbox.run("report run.json --format prometheus").exits(0).stdout;
    let label = format!("status=\"{}\"", word.to_lowercase());
    let mut series = metrics.lines().filter(|line| line.starts_with("devtool_report_status"));
    assert!(series.any(|line| line.contains(&label) && line.ends_with(" 1")), "{name}: {metrics}");
}

#[test]
fn every_view_passes_each_healthy_machine() {
    for machine in MACHINES {
        assert_every_view_says(VerdictStatus::Pass, machine.name, &(machine.report)());
    }
}

#[test]
fn a_slow_disk_gets_notes_and_only_a_wrong_one_fails() {
    let mut machine = with_a_slow_disk();
    assert_every_view_says(VerdictStatus::Pass, "a slow disk", &machine);
    let sandbox = Sandbox::new();
    sandbox
        .save("a.json", &machine)
        .run("report a.json")
        .stays_plain()
        .prints("disk:/data: it reads 80.0 MB/s, or 10.0 MB/s for each of 8 GPUs")
        .prints("205 MB/s for ResNet-50, 808 MB/s for CosmoFlow, 3.18 GB/s for 3D U-Net")
        .prints("a 100 GB checkpoint would take 33.3 minutes");
    for result in results(&mut machine, None, "disk.read") {
        result["params"]["cached"] = json!(true);
    }
    for result in results(&mut machine, None, "disk.checkpoint") {
        result["status"] = json!("failed");
        result["reason"] = json!("wrong answer: the sector at byte 0 is not what was written");
    }
    assert_every_view_says(VerdictStatus::Fail, "a wrong disk", &machine);
    let run =
        sandbox.save("a.json", &machine).run("report a.json").prints("but this measured memory");
    assert!(!run.stdout.contains("100 GB"));
}

#[test]
fn no_view_of_a_bench_report_hides_a_failure() {
    let slow = with_fault(&hgx("a"), fault_named("a slow memory"), &[0]).unwrap();
    assert_every_view_says(VerdictStatus::Fail, "bench", &report_of(&slow, Command::Bench));
}

#[test]
fn every_view_shows_each_fault() {
    // The smallest machine that can have the fault is the quickest.
    let mut healthy: Vec<Value> = MACHINES.iter().map(|machine| (machine.report)()).collect();
    healthy.sort_by_key(|machine| machine.items("devices").len());
    for fault in FAULTS {
        let faulty = healthy.iter().find_map(|machine| with_fault(machine, fault, &[0])).unwrap();
        assert_every_view_says(fault.status, fault.name, &faulty);
    }
}
