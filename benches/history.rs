//! `check --trend` on made-up histories with the real H100's noise: `cargo bench --bench history`.
//!
//! `year` times a year of daily reports from 64 hosts. Each is the H100's, copied to eight cards with
//! all its samples, so they take about 9 GB of disk. `rates` counts what is found and what is
//! flagged wrongly. `DEVTOOL` names another binary than this build's.

#[expect(dead_code, reason = "this bench has no peer")]
mod common;
#[expect(dead_code, reason = "the suite uses the rest")]
#[path = "../tests/suite/support/reports.rs"]
mod reports;
#[path = "../tests/suite/support/series.rs"]
mod series;

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use serde_json::Value;
use series::{Fate, Fleet, Noise, Template, day};

const HOSTS: usize = 64;
const DAYS: usize = 365;

/// The year is cut into directories of so many days, so that a part of it can be checked.
const DAYS_IN_A_PART: usize = 46;

/// One card's `bandwidth.triad` is 5% slower from this day on.
const DAY_OF_THE_STEP: usize = 30;

fn write_year(directory: &Path) -> usize {
    let template = Template::of(&reports::node("HOST", 8), |report| format!("{report:#}"));
    let mut noise = Noise::of_the_h100(0);
    let mut bytes = 0;
    for day_index in 0..DAYS {
        let part = directory.join((day_index / DAYS_IN_A_PART).to_string());
        std::fs::create_dir_all(&part).unwrap();
        for host in (0..HOSTS).map(|host| format!("n{host}")) {
            let text = template.fill(&host, day_index, &mut |card, result| {
                let is_planted = host == "n7" && card == 5 && result["test"] == "bandwidth.triad";
                noise.next(result)
                    * if is_planted && day_index >= DAY_OF_THE_STEP { 0.95 } else { 1.0 }
            });
            bytes += text.len();
            std::fs::write(part.join(format!("{host}-{day_index}.json")), text).unwrap();
        }
    }
    bytes
}

/// The processor time of all children so far in seconds, and the most memory that any had in MB.
#[cfg(target_os = "linux")]
fn usage() -> (f64, f64) {
    // SAFETY: the struct is plain data, and valid for the call to write.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let times = [usage.ru_utime, usage.ru_stime];
    let seconds = times.iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum();
    (seconds, usage.ru_maxrss as f64 * 1024.0 / 1e6)
}

#[cfg(not(target_os = "linux"))]
fn usage() -> (f64, f64) {
    (f64::NAN, f64::NAN)
}

/// The document, and the time that it took.
fn check(directory: &Path, paths: impl Iterator<Item = usize>) -> (Value, f64) {
    let devtool = std::env::var_os("DEVTOOL").unwrap_or(common::DEVTOOL.into());
    let mut command = Command::new(devtool);
    command.current_dir(directory).args(["check", "--trend", "--json"]);
    command.args(paths.map(|path| path.to_string()));
    let start = Instant::now();
    let output = command.output().unwrap();
    let seconds = start.elapsed().as_secs_f64();
    (serde_json::from_slice(&output.stdout).unwrap(), seconds)
}

fn check_part_of_year(directory: &Path, parts: usize) {
    let (before, _) = usage();
    let (check, seconds) = check(directory, 0..parts);
    let (after, megabytes) = usage();
    let verdicts = check["verdicts"].as_array().unwrap().iter();
    let (planted, others): (Vec<&Value>, Vec<_>) = verdicts
        .filter(|verdict| verdict["status"] != "pass")
        .partition(|verdict| verdict["uuid"] == "GPU-n7-5" && verdict["key"] == "bandwidth.triad");
    assert_eq!(planted[0]["since"], day(DAY_OF_THE_STEP));
    let days = DAYS.min(parts * DAYS_IN_A_PART);
    println!(
        "| {days} | {} | {seconds:.1} s | {:.1} s | {:.2} ms | {megabytes:.0} MB | {} |",
        days * HOSTS,
        after - before,
        1e3 * (after - before) / (days * HOSTS) as f64,
        others.len()
    );
}

fn year(directory: &Path) {
    println!("{:.1} GB of reports", write_year(directory) as f64 / 1e9);
    println!(
        "| Days | Reports | Time | Of a core | For each | Memory | False alarms |\n|--:|--:|--:|--:|--:|--:|--:|"
    );
    for parts in [1, 2, DAYS.div_ceil(DAYS_IN_A_PART)] {
        check_part_of_year(directory, parts);
    }
}

fn rates(directory: &Path) {
    println!(
        "| Runs | Steady cards flagged | 5% steps found | 9% drifts found |\n|--:|--:|--:|--:|"
    );
    let hosts = [(Fate::Steady, 250), (Fate::Step, 50), (Fate::Drift, 50)];
    for runs in [6, 12, 52] {
        Fleet { runs, hosts }.write(&directory.join(runs.to_string()));
        let (check, _) = check(directory, [runs].into_iter());
        let cells =
            hosts.map(|(fate, hosts)| format!("{} of {}", Fleet::flagged(&check, fate), 8 * hosts));
        println!("| {runs} | {} |", cells.join(" | "));
    }
}

fn main() {
    // The year comes first, since the peak of memory is that of all children so far.
    for (name, bench) in [("year", year as fn(&Path)), ("rates", rates)] {
        if common::is_wanted(name) {
            bench(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap().path());
        }
    }
}
