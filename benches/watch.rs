//! What `watch` costs on Linux, with its workers: `cargo bench --bench watch`. It needs `script`.

#[expect(dead_code, reason = "this bench has no peer")]
mod common;

use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use common::{DEVTOOL, is_wanted};

const WARM_UP: Duration = Duration::from_secs(5);
const MEASURED: Duration = Duration::from_secs(60);

/// Returns the process ids of every descendant of a process.
fn descendants(pid: &str) -> Vec<String> {
    let mut found = Vec::new();
    for entry in std::fs::read_dir("/proc").unwrap().flatten() {
        let process = entry.file_name().display().to_string();
        if field(&format!("/proc/{process}/status"), "PPid:") == pid {
            found.extend(descendants(&process));
            found.push(process);
        }
    }
    found
}

/// Returns the first word after `label` in a file, or nothing.
fn field(path: &str, label: &str) -> String {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    let word = text.split_once(label).and_then(|(_, rest)| rest.split_whitespace().next());
    word.unwrap_or_default().to_owned()
}

fn number(path: &str, label: &str) -> f64 {
    field(path, label).parse().unwrap()
}

/// Returns the seconds on a CPU so far, and the KiB of heap and stack.
fn usage(pid: u32) -> (f64, f64) {
    let mut nanoseconds = 0.0;
    let mut kibibytes = 0.0;
    for process in descendants(&pid.to_string()) {
        kibibytes += number(&format!("/proc/{process}/status"), "RssAnon:");
        for thread in std::fs::read_dir(format!("/proc/{process}/task")).unwrap() {
            nanoseconds += number(&format!("{}/schedstat", thread.unwrap().path().display()), "");
        }
    }
    (nanoseconds / 1e9, kibibytes)
}

/// Returns the usage at the start and the end of the measured time, in a terminal of 200 x 50.
fn watched(flags: &str) -> [(f64, f64); 2] {
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let line = format!("stty cols 200 rows 50; exec '{DEVTOOL}' watch {flags}");
    let mut script = Command::new("script");
    script.args(["-qc", &line, "/dev/null"]).current_dir(&directory).env("TERM", "xterm");
    let mut script = script.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().expect("script");
    sleep(WARM_UP);
    let at_start = usage(script.id());
    sleep(MEASURED);
    let at_end = usage(script.id());
    script.kill().and_then(|()| script.wait()).unwrap();
    [at_start, at_end]
}

fn main() {
    println!(
        "| Output | Of a core, at 1 s | Memory, at 1 ms | A minute later |\n|---|--:|--:|--:|"
    );
    let outputs = [("Full screen", ""), ("JSON", "--json"), ("Prometheus", "--prometheus a.prom")];
    for (name, flags) in outputs.into_iter().filter(|(name, _)| is_wanted(name)) {
        let [(start, _), (end, _)] = watched(flags);
        let [(_, early), (_, late)] = watched(&format!("{flags} --interval 1ms"));
        let percent = (end - start) / MEASURED.as_secs_f64() * 100.0;
        println!("| {name} | {percent:.2}% | {early} KiB | {late} KiB |");
    }
}
