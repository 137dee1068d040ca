//! Disks that give wrong bytes, fill up, hang or cache, and runs that are killed.

use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::support::{Document, Sandbox, eventually, sim};

const WRITING: [&str; 4] = ["disk.write", "disk.random-write", "disk.files", "disk.checkpoint"];

/// The troubles are those of `tests/sim/bad_disk.cpp`.
fn with(trouble: &str) -> Sandbox {
    Sandbox::new().set("LD_PRELOAD", sim::bad_disk()).set("SIM_DISK", trouble)
}

#[track_caller]
fn bench(sandbox: &Sandbox, arguments: &str, code: i32) -> Value {
    sandbox.json(&format!("bench disk:lib --size 3MiB --time 1ms {arguments}"), code)
}

fn names_in_lib(sandbox: &Sandbox) -> Vec<String> {
    let entries = sandbox.path("lib").read_dir().unwrap();
    let mut names: Vec<String> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn one_wrong_bit_gives_no_figure_in_any_test() {
    let sandbox = with("flips");
    let report = bench(&sandbox, "--test disk", 1);
    assert_eq!(report.items("results").len(), 7);
    for result in report.items("results") {
        result.is("failed", "is not what was written");
    }
    assert_eq!(names_in_lib(&sandbox), [""; 0]);
}

#[test]
fn writes_that_are_lost_give_no_figure() {
    let sandbox = with("drops");
    for test in WRITING {
        let report = bench(&sandbox, &format!("--test {test} --block 16KiB"), 1);
        report.result(test).is("failed", "");
    }
}

#[test]
fn a_disk_that_fills_up_gives_no_figure() {
    let sandbox = with("fills");
    for result in bench(&sandbox, &format!("--test {}", WRITING.join(",")), 3).items("results") {
        result.is("skipped", "No space left on device");
    }
    assert_eq!(names_in_lib(&sandbox), [""; 0]);
}

#[test]
fn a_nearly_full_disk_is_left_room() {
    let sandbox = with("nearly");
    for test in ["disk.write", "disk.checkpoint"] {
        let report = sandbox.json(&format!("bench disk:lib --test {test} --time 1ms"), 0);
        let result = report.result(test);
        assert!(result["params"]["size_bytes"] == 8 << 20 && result.warns("shrunk"), "{result:#}");
    }
    let tests = WRITING.join(",");
    let report =
        sandbox.json(&format!("bench disk:lib --test {tests} --size 20MiB --block 1MiB"), 3);
    for result in report.items("results") {
        result.is("skipped", "270 MiB is free, of which 256 MiB is left to others");
    }
}

#[test]
fn a_mount_that_hangs_in_a_test_costs_only_the_timeout() {
    let sandbox = with("hangs");
    let runs = WRITING.map(|test| {
        let line = format!("bench disk:lib --size 3MiB --test {test} --timeout 2s --json");
        sandbox.devtool(&line).spawn().unwrap()
    });
    for (test, child) in WRITING.into_iter().zip(runs) {
        let report = crate::support::Run::from(child.wait_with_output().unwrap()).exits(1).json();
        report.result(test).is("failed", "gave no answer within 2s");
    }
    sandbox.assert_no_process_is_left();
    assert_eq!(names_in_lib(&sandbox), [""; 0]);
}

#[test]
fn a_file_size_limit_ends_no_test_by_a_signal() {
    let run = Sandbox::new()
        .shell("ulimit -f 100; devtool bench disk:lib --test disk --size 8MiB --block 1MiB --json");
    for result in run.exits(3).json().items("results") {
        result.is("skipped", "reserving space failed");
    }
}

#[test]
fn a_file_system_that_ignores_direct_io_is_labelled_as_cached() {
    let report = bench(&with("caches"), "--test disk.read,disk.random-write,disk.files", 0);
    for result in report.items("results") {
        assert!(result.warns("cached") && result["params"]["cached"] == true, "{result:#}");
    }
}

#[test]
fn where_aio_is_forbidden_threads_keep_the_requests_in_flight() {
    let report = bench(&with("no-aio"), "--test disk.random-read,disk.random-write --threads 2", 0);
    for result in report.items("results") {
        assert_eq!(result["method"]["variant"], "a thread per request");
    }
}

#[test]
fn a_depth_beyond_64_is_really_in_flight() {
    let sandbox = Sandbox::new().set("LD_PRELOAD", sim::bad_disk()).set("SIM_DISK_LOG", "log");
    let report = bench(&sandbox, "--test disk.random-read --depth 200", 0);
    if report["results"][0]["method"]["variant"] != "kernel AIO" {
        return crate::support::skip("direct I/O, and the kernel's AIO");
    }
    let log = sandbox.read("log");
    let counts = log.lines().filter_map(|line| line.strip_prefix("in-flight ")?.split(' ').nth(1));
    assert_eq!(counts.map(|count| count.parse::<u32>().unwrap()).max(), Some(200));
}

#[test]
fn small_files_are_gone_however_the_run_is_ended() {
    for (signal, is_for_all) in [("KILL", false), ("INT", false), ("TERM", true)] {
        let sandbox = Sandbox::new();
        let line = "bench disk:lib --test disk.files --threads 2 --time 60s";
        let mut child = sandbox.devtool(line).spawn().unwrap();
        eventually("a small file", || {
            let directory = names_in_lib(&sandbox).pop().unwrap_or_default();
            let folder = sandbox.path(&format!("lib/{directory}/1"));
            folder.read_dir().is_ok_and(|mut files| files.next().is_some())
        });
        let mut ids = vec![child.id().to_string()];
        if is_for_all {
            let all = sandbox.processes();
            ids = all.iter().map(|path| path.file_name().unwrap().display().to_string()).collect();
        }
        sandbox.shell(&format!("kill -{signal} {}", ids.join(" ")));
        child.wait().unwrap();
        sandbox.assert_no_process_is_left();
        eventually("the files going", || names_in_lib(&sandbox).is_empty());
    }
}

#[test]
fn a_later_run_removes_only_what_was_abandoned_long_ago() {
    let sandbox = Sandbox::new();
    let [old, in_use] = [0, 1].map(|number| format!(".devtool-files-{number:016}"));
    let long_ago = SystemTime::now() - Duration::from_hours(2);
    let mut aged = vec![in_use.clone()];
    for name in [&old, &in_use, ".devtool-files-mine"] {
        sandbox.write(&format!("lib/{name}/0/7"), "x");
        if name != in_use {
            aged.extend([name.to_owned(), format!("{name}/0")]);
        }
    }
    for name in aged {
        let directory = std::fs::File::open(sandbox.path(&format!("lib/{name}"))).unwrap();
        directory.set_modified(long_ago).unwrap();
    }
    bench(&sandbox, "--test disk.files", 0);
    assert_eq!(names_in_lib(&sandbox), [&in_use, ".devtool-files-mine"]);
}
