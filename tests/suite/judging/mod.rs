//! The judge's tables: healthy machines as people really have them, and the faults that they get.
//! Every pair is judged in memory, and each machine and fault once through the binary.
//!
//! A new command, view or reading joins these tables.

mod agreement;
mod faults;
pub mod machines;
mod pairs;
mod properties;
#[cfg(target_os = "linux")]
mod queries;
mod trends;

use devtool::{Judgement, Report};
use serde::Deserialize;
use serde_json::{Value, json};

pub use faults::fault_named;

/// The commands whose reports are evidence.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Command {
    Doctor,
    Bench,
    Stress,
    Diag,
}

const COMMANDS: [Command; 4] = [Command::Doctor, Command::Bench, Command::Stress, Command::Diag];

pub fn list<'a>(value: &'a mut Value, name: &str) -> &'a mut Vec<Value> {
    value[name].as_array_mut().unwrap()
}

fn is_a_load(test: &Value) -> bool {
    test.as_str().unwrap().starts_with("stress.")
}

/// A machine is the report of `diag`. This keeps what another command would have saved.
fn report_of(machine: &Value, command: Command) -> Value {
    let mut report = machine.clone();
    report["command"] = json!(format!("{command:?}").to_lowercase());
    match command {
        Command::Diag => {}
        Command::Doctor => {
            report["results"] = json!([]);
            report["planned_tests"] = Value::Null;
            report["node_after"] = Value::Null;
            for device in list(&mut report, "devices") {
                device["readings_after"] = Value::Null;
            }
        }
        Command::Bench => {
            list(&mut report, "results").retain(|result| !is_a_load(&result["test"]));
            report["planned_tests"] = Value::Null;
        }
        Command::Stress => {
            list(&mut report, "results").retain(|result| is_a_load(&result["test"]));
            list(&mut report, "planned_tests").retain(is_a_load);
        }
    }
    report
}

#[track_caller]
fn judged(reports: &[Value]) -> Judgement {
    let reports: Vec<Report> =
        reports.iter().map(|report| Report::deserialize(report).unwrap()).collect();
    devtool::judge(&reports)
}

/// The verdicts that are no pass, for the message of a test that fails.
fn objections(judgement: &Judgement) -> Vec<String> {
    let mut objections = Vec::new();
    for verdict in &judgement.verdicts {
        if verdict.status != devtool::VerdictStatus::Pass {
            let [device, key, code, reason] =
                [&verdict.device, &verdict.key, &verdict.code, &verdict.reason]
                    .map(|text| text.as_deref().unwrap_or_default());
            objections.push(format!("{:?} {device} {key} {code}: {reason}", verdict.status));
        }
    }
    objections
}
