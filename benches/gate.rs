//! The CI gate on this machine's CPU: `cargo bench --bench gate`. It needs Linux and a C compiler.
//!
//! It records a baseline, and then unchanged and slowed runs in turn. The runs stay in `RUNS`, or
//! else in a new directory that is printed. A directory that has them is only judged again, so one
//! recording serves any version of the judge. `DEVTOOL` names another binary than this build's.

#[expect(dead_code, reason = "this bench has no peer")]
mod common;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use common::median;
use serde_json::{Value, json};

const TRIALS: usize = 20;
const BASELINE_ROUNDS: usize = 20;
const ROUNDS: usize = 3;
const SLOWED_TEST: &str = "compute.f32";

fn devtool(directory: &Path, arguments: &str) -> Command {
    let mut command = Command::new(std::env::var_os("DEVTOOL").unwrap_or(common::DEVTOOL.into()));
    command.current_dir(directory).args(arguments.split(' '));
    command
}

fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn record(directory: &Path) {
    let library = directory.join("slower.so");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/slower.c");
    succeed(Command::new("cc").args(["-O2", "-shared", "-fPIC", source, "-o"]).arg(&library));
    let baseline = format!("bench cpu --repeat {BASELINE_ROUNDS} -o baseline.json");
    succeed(&mut devtool(directory, &baseline));
    for trial in 0..TRIALS {
        let run = format!("bench cpu --repeat {ROUNDS}");
        succeed(&mut devtool(directory, &format!("{run} -o unchanged-{trial}.json")));
        let slowed = format!("{run} --test {SLOWED_TEST} -o slowed-{trial}.json");
        succeed(devtool(directory, &slowed).env("LD_PRELOAD", &library));
    }
}

/// Copies each unchanged run, with every figure of one test made exactly a fifth smaller.
fn write_scaled(directory: &Path) {
    for trial in 0..TRIALS {
        let text = std::fs::read(directory.join(format!("unchanged-{trial}.json"))).unwrap();
        let mut report: Value = serde_json::from_slice(&text).unwrap();
        let mut results = report["results"].as_array_mut().unwrap().iter_mut();
        let result = results.find(|result| result["test"] == SLOWED_TEST).unwrap();
        scale(&mut result["value"]);
        for sample in result["samples"].as_array_mut().unwrap() {
            scale(sample);
        }
        for round in result["rounds"].as_array_mut().unwrap() {
            scale(&mut round["value"]);
        }
        std::fs::write(directory.join(format!("scaled-{trial}.json")), report.to_string()).unwrap();
    }
}

fn scale(figure: &mut Value) {
    *figure = json!(figure.as_f64().map(|figure| 0.8 * figure));
}

fn checks(directory: &Path, runs: &str, flags: &str) -> Vec<Value> {
    let mut checks = Vec::new();
    for trial in 0..TRIALS {
        let arguments = format!("check {runs}-{trial}.json --baseline baseline.json {flags}--json");
        let output = devtool(directory, &arguments).output().unwrap();
        checks.push(serde_json::from_slice(&output.stdout).unwrap());
    }
    checks
}

fn items<'a>(checks: &'a [Value], list: &'a str) -> impl Iterator<Item = &'a Value> {
    checks.iter().flat_map(move |check| check[list].as_array().unwrap())
}

fn print_row(name: &str, checks: &[Value]) {
    let [pass, open, fail] = ["pass", "inconclusive", "fail"]
        .map(|status| checks.iter().filter(|check| check["status"] == status).count());
    let slowed = items(checks, "verdicts").filter(|verdict| verdict["key"] == SLOWED_TEST);
    let margins: Vec<f64> = slowed.filter_map(|verdict| verdict["margin"].as_f64()).collect();
    let margin = if margins.is_empty() { f64::NAN } else { median(margins) };
    println!("| {name} | {pass} | {open} | {fail} | {:+.1}% |", 100.0 * margin);
}

/// Prints what the gate said of each result, and how often.
fn print_reach(checks: &[Value]) {
    let mut lines: BTreeMap<String, usize> = BTreeMap::new();
    for verdict in items(checks, "verdicts") {
        let Some(loss) = verdict["detectable_loss"].as_f64() else { continue };
        let line = format!("{}: {}, sees {:.0}%", verdict["key"], verdict["status"], 100.0 * loss);
        *lines.entry(line).or_default() += 1;
    }
    for gap in items(checks, "not_checked").filter(|gap| gap["subject"] != "health") {
        *lines.entry(format!("{}: {}", gap["subject"], gap["reason"])).or_default() += 1;
    }
    for (line, count) in lines {
        println!("{count:3} x {}", line.replace('"', ""));
    }
}

fn main() {
    let directory = match std::env::var_os("RUNS") {
        Some(named) => PathBuf::from(named),
        None => tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap().keep(),
    };
    std::fs::create_dir_all(&directory).unwrap();
    let directory = directory.canonicalize().unwrap();
    println!("The runs are in {}", directory.display());
    if !directory.join(format!("slowed-{}.json", TRIALS - 1)).exists() {
        record(&directory);
    }
    write_scaled(&directory);
    println!("| Runs | Pass | Inconclusive | Fail | {SLOWED_TEST} |\n|---|--:|--:|--:|--:|");
    let auto = "--tolerance auto ";
    let unchanged = checks(&directory, "unchanged", auto);
    print_row("Unchanged", &unchanged);
    print_row("Slowed", &checks(&directory, "slowed", &format!("{auto}--test {SLOWED_TEST} ")));
    print_row("Scaled by 0.8", &checks(&directory, "scaled", auto));
    print_row("Unchanged, by the default tolerance", &checks(&directory, "unchanged", ""));
    print_reach(&unchanged);
}
