//! The machines over time: a steady one passes `--trend`, and every view shows one that declines.

use serde_json::{Value, json};

use super::agreement::first_verdict;
use super::faults::FAULTS;
use super::machines::{MACHINES, results};
use super::pairs::with_fault;
use super::{Command, report_of};
use crate::support::reports::{fleet, scale};
use crate::support::series::day;
use crate::support::{Document, Sandbox};

/// Returns six daily runs of `bench`, of which the last three are at this share of the speed.
fn days(machine: &Value, host: &str, speed: f64) -> Vec<Value> {
    let mut reports = Vec::new();
    for nth in 0..6 {
        let mut report = report_of(machine, Command::Bench);
        report["created"] = json!(day(nth));
        report["host"]["name"] = json!(host);
        for result in results(&mut report, None, "bandwidth.copy") {
            scale(result, if nth < 3 { 1.0 } else { speed });
        }
        reports.push(report);
    }
    reports
}

fn hosts_with(check: &Value, status: &str) -> Vec<String> {
    let verdicts = check.items("verdicts").iter().filter(|verdict| verdict["status"] == status);
    verdicts.map(|verdict| verdict["host"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn each_machine_passes_while_it_is_steady_and_fails_after_a_step() {
    for (speed, code) in [(1.0, 0), (0.95, 1)] {
        let sandbox = Sandbox::new();
        for (nth, machine) in MACHINES.iter().enumerate() {
            let reports = days(&(machine.report)(), machine.name, speed);
            sandbox.write(&format!("all/{nth}.json"), fleet(&reports).to_string());
        }
        let failed = hosts_with(&sandbox.json("check all --trend", code), "fail");
        for machine in MACHINES {
            assert_eq!(failed.contains(&machine.name.to_owned()), code == 1, "{}", machine.name);
        }
    }
}

#[test]
fn a_trend_hides_no_fault_of_an_earlier_run() {
    let healthy = MACHINES.iter().find(|machine| machine.name.contains("NVL")).unwrap();
    let healthy = (healthy.report)();
    let sandbox = Sandbox::new();
    for (nth, fault) in FAULTS.iter().enumerate() {
        let Some(faulty) = with_fault(&healthy, fault, &[0]) else { continue };
        let mut reports = days(&healthy, fault.name, 1.0);
        reports[1] = days(&faulty, fault.name, 1.0).swap_remove(1);
        sandbox.write(&format!("all/{nth}.json"), fleet(&reports[..3]).to_string());
    }
    let [mut by_trend, mut by_rule] = ["--trend", "--require gpus=2"]
        .map(|question| hosts_with(&sandbox.json(&format!("check all {question}"), 1), "fail"));
    for hosts in [&mut by_trend, &mut by_rule] {
        hosts.sort();
        hosts.dedup();
    }
    assert!(
        by_rule.len() > 15 && by_rule.iter().all(|host| by_trend.contains(host)),
        "{by_trend:#?}"
    );
}

#[test]
fn every_view_of_a_history_agrees_with_its_check() {
    let machine = MACHINES.iter().find(|machine| machine.name.contains("GH200")).unwrap();
    let sandbox = Sandbox::new();
    sandbox.write("all.json", fleet(&days(&(machine.report)(), "a", 0.95)).to_string());
    sandbox.run("check all.json --healthy").exits(0);
    sandbox.run("check all.json --trend --junit check.xml -o check.json").exits(1).stays_plain();
    assert_eq!(sandbox.read("check.xml").matches("<failure").count(), 1);
    for files in ["all.json", "check.json all.json"] {
        for format in ["table", "markdown", "html"] {
            let page = sandbox.run(&format!("report {files} --format {format}")).exits(0).stdout;
            let body = page.split_once("</style>").map_or(&*page, |(_, body)| body);
            assert_eq!(first_verdict(body), "FAIL", "{files}, {format}: {body}");
        }
        let metrics = sandbox.run(&format!("report {files} --format prometheus")).exits(0);
        metrics.prints("devtool_report_status{host=\"a\",status=\"fail\"} 1");
    }
}
