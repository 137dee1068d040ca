//! The real H100's reports, and larger or slower machines made from copies of them.

use serde_json::{Value, json};

pub const GIB: u64 = 1 << 30;

pub fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(
        std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name),
    )
    .unwrap()
}

/// Reads a file of `tests/fixtures/h100`.
pub fn h100(name: &str) -> Value {
    serde_json::from_slice(&fixture(&format!("h100/{name}.json"))).unwrap()
}

/// Multiplies a result's figure and its samples.
pub fn scale(result: &mut Value, factor: f64) {
    multiply(&mut result["value"], factor);
    for sample in result["samples"].as_array_mut().unwrap() {
        multiply(sample, factor);
    }
}

fn multiply(figure: &mut Value, factor: f64) {
    *figure = json!(figure.as_f64().unwrap() * factor);
}

/// Returns a report of the H100's machine with this many cards,
/// each with the results of its default run.
pub fn node(host: &str, cards: usize) -> Value {
    let mut report = h100("cuda-default");
    let mut devices = vec![h100("doctor")["devices"][0].take()];
    let mut results = Vec::new();
    let ids: Vec<String> = (0..cards).map(|nth| format!("cuda:{nth}")).collect();
    for (nth, id) in ids.iter().enumerate() {
        let uuid = format!("GPU-{host}-{nth}");
        let pci = format!("0000:1{nth}:00.0");
        let identity = [("/id", json!(id)), ("/uuid", json!(uuid)), ("/pci", json!(pci))];
        devices.push(edited(&report["devices"][0], &identity));
        for result in report["results"].as_array().unwrap() {
            results.push(edited(result, &[("/device", json!(id)), ("/route", json!(id))]));
        }
    }
    report["host"]["name"] = host.into();
    report["devices"] = devices.into();
    report["results"] = results.into();
    report["chosen"] = ids.into();
    report
}

/// Returns a [`node`] with two results for each card: `bandwidth.copy`, at a share of the real
/// card's 3.06 TB/s, and `latency.launch`, at its 8.8 us.
pub fn machine(host: &str, speeds: &[f64]) -> Value {
    let mut report = node(host, speeds.len());
    let results = report["results"].as_array_mut().unwrap();
    results
        .retain(|result| result["test"] == "bandwidth.copy" || result["test"] == "latency.launch");
    for (copy, speed) in results.iter_mut().step_by(2).zip(speeds) {
        scale(copy, *speed);
    }
    report
}

/// Returns a fleet document that holds these reports.
pub fn fleet(reports: &[Value]) -> Value {
    json!({ "kind": "fleet", "schema_version": 1, "complete": true, "reports": reports })
}

/// Returns a copy in which each result is multiplied if its test's name starts with `test`.
pub fn scaled(report: &Value, test: &str, factor: f64) -> Value {
    let mut report = report.clone();
    for result in report["results"].as_array_mut().unwrap() {
        if result["test"].as_str().unwrap().starts_with(test) {
            scale(result, factor);
        }
    }
    report
}

/// Returns a copy without the results that have this value in this field.
pub fn without(report: &Value, field: &str, value: &str) -> Value {
    let mut report = report.clone();
    report["results"].as_array_mut().unwrap().retain(|result| result[field] != value);
    report
}

/// Returns a copy with these JSON pointers set.
pub fn edited(report: &Value, edits: &[(&str, Value)]) -> Value {
    let mut report = report.clone();
    for (pointer, value) in edits {
        let (parent, field) = pointer.rsplit_once('/').unwrap();
        report.pointer_mut(parent).unwrap()[field] = value.clone();
    }
    report
}
