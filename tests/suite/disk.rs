//! Tests of directories and files as devices, which are named `disk:PATH`.

use crate::support::{Document, Sandbox};

const SMALL: &str = "--size 3MiB --time 1ms";

fn entries(sandbox: &Sandbox, directory: &str) -> usize {
    std::fs::read_dir(sandbox.path(directory)).unwrap().count()
}

#[test]
fn a_directory_is_described_measured_and_left_empty() {
    let sandbox = Sandbox::new();
    let report = sandbox.json(&format!("bench disk:lib {SMALL}"), 0);
    assert_eq!(
        report.each("results", "test"),
        ["disk.read", "disk.write", "disk.random-read", "disk.latency"]
    );
    assert_eq!(report.each("results", "unit"), ["B/s", "B/s", "op/s", "s"]);
    assert_eq!(report.result("disk.random-read")["params"]["depth"], 32);
    let disk = report.device("disk:lib");
    assert!(
        disk["disk"]["file_system"].is_string()
            && disk["memory"]["available_bytes"].as_u64() <= disk["memory"]["total_bytes"].as_u64()
    );
    assert_eq!(entries(&sandbox, "lib"), 0);
    sandbox.run("info disk:lib").exits(0).stays_plain().prints("Capacity").prints("File system");
    assert!(!sandbox.json("list", 0).each("devices", "kind").contains(&"disk"));
    sandbox
        .json("bench disk:lib --test bandwidth.read", 3)
        .result("bandwidth.read")
        .is("unsupported", "only the disk tests");
}

#[test]
fn an_existing_file_is_only_read() {
    let sandbox = Sandbox::new();
    let contents: Vec<u8> = (0..3_000_000u32).map(|n| (n % 251) as u8).collect();
    let path = sandbox.write("data.bin", &contents);
    let modified = path.metadata().unwrap().modified().unwrap();
    let report = sandbox.json("bench disk:data.bin --time 1ms", 0);
    assert_eq!(report.each("results", "status"), ["ok", "unsupported", "ok", "ok"]);
    assert_eq!(report.result("disk.read")["params"]["size_bytes"], 2 << 20);
    assert!(devtool::device(&format!("disk:{}", path.display())).unwrap().alloc(1).is_err());
    assert!(
        std::fs::read(&path).unwrap() == contents
            && path.metadata().unwrap().modified().unwrap() == modified
    );
    sandbox.write("tiny", "x");
    sandbox.json("bench disk:tiny", 3).result("disk.read").is("skipped", "at least 4096");
}

#[test]
fn a_missing_or_full_disk_gets_a_clear_error() {
    let sandbox = Sandbox::new();
    sandbox.run("bench disk:nowhere").exits(3).complains("disk:nowhere: cannot reach 'nowhere'");
    sandbox.json("bench disk:. --size 900TiB", 3).result("disk.write").is("skipped", "is free");
}

#[test]
fn the_default_run_keeps_its_keys_and_parameters() {
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.json("bench disk:. --dry-run", 0).each("cases", "key"),
        ["disk.read", "disk.write", "disk.random-read", "disk.latency"]
    );
    for result in sandbox.json(&format!("bench disk:lib {SMALL}"), 0).items("results") {
        let names = Vec::from_iter(result["params"].as_object().unwrap().keys());
        assert_eq!(names, ["block_bytes", "cached", "depth", "size_bytes"]);
    }
}

#[test]
fn several_values_give_curves_and_one_gives_a_column() {
    let sandbox = Sandbox::new();
    let axes = "--test disk.random-write,disk.latency --depth 1,8,1 --threads 1,3 --block 8KiB";
    let report = sandbox.json(&format!("bench disk:lib {axes} {SMALL}"), 0);
    let mut keys = Vec::new();
    for (threads, depth) in [(1, 1), (1, 8), (3, 1), (3, 8)] {
        keys.push(format!(
            "disk.random-write,block_bytes=8192,depth={depth},size_bytes=3145728,threads={threads}"
        ));
    }
    keys.push("disk.latency,block_bytes=8192,size_bytes=3145728".to_owned());
    assert_eq!(report.each("results", "key"), keys);
    assert_eq!(report.each("results", "status"), ["ok"; 5]);
    sandbox.save("a.json", &report);
    sandbox
        .run("report a.json")
        .stays_plain()
        .prints("Test Size Block Depth Median")
        .prints("disk.latency 3 MiB 8 KiB 1 ")
        .prints("disk.random-write of 3 MiB, 8 KiB blocks, 3 threads depth 1")
        .prints("x1.00");
    sandbox.run("report a.json --format html").prints("depth 8");
    sandbox.run("report a.json a.json").prints("depth 8");
    sandbox
        .run(&format!("bench disk:lib {axes} --dry-run"))
        .stays_plain()
        .prints("8 KiB blocks, 3 threads, depth 8");
}

#[test]
fn values_that_make_no_sense_are_refused_or_skipped_with_a_reason() {
    let sandbox = Sandbox::new();
    for (arguments, message) in [
        ("disk:. --sweep", "a disk takes no --sweep"),
        ("disk:. --depth 0", "from 1 to 1024"),
        ("disk:. --depth 8,1025", "from 1 to 1024"),
        ("disk:. --depth -1", "from 1 to 1024"),
        ("disk:. --block 4kB", "a multiple of 4KiB"),
        ("disk:. --block 1GiB", "at most 256 MiB"),
        ("disk:. --block 0", "--block"),
        ("disk:. --threads many", "--threads"),
        ("cpu --depth 8", "--depth is for a disk"),
        ("--block 4KiB", "--block is for a disk"),
        ("disk:. --test disk.files --depth 8", "only for disk.read, disk.write"),
    ] {
        sandbox.run(&format!("bench {arguments}")).refuses(message);
    }
    for (test, axis, reason) in [
        ("disk.write", "--depth 4", "need a file of 4 MiB, and it has 3 MiB"),
        ("disk.read", "--block 4MiB", "raise --size"),
        ("disk.checkpoint", "--block 4MiB", "at least 4 MiB"),
        ("disk.files", "--threads 257", "at most 256"),
    ] {
        let report = sandbox.json(&format!("bench disk:lib --test {test} {axis} {SMALL}"), 3);
        report.result(test).is("skipped", reason);
    }
}

#[test]
fn the_tests_that_write_run_on_several_threads_and_leave_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("lib/0", "mine");
    let tests = "--test disk.random-write,disk.files,disk.checkpoint";
    let report = sandbox.json(&format!("bench disk:lib {tests} --threads 1,3 {SMALL}"), 0);
    assert_eq!(report.each("results", "status"), ["ok"; 6]);
    assert_eq!(report.each("results", "unit"), ["op/s", "op/s", "op/s", "op/s", "B/s", "B/s"]);
    assert_eq!(entries(&sandbox, "lib"), 1);
    sandbox.write("data.bin", [7; 1 << 16]);
    let report = sandbox.json(&format!("bench disk:data.bin {tests}"), 3);
    for result in report.items("results") {
        result.is("unsupported", "only ever read");
    }
    assert_eq!(sandbox.read("data.bin").as_bytes(), [7; 1 << 16]);
}

#[cfg(target_os = "linux")]
mod linux {
    use super::*;
    use crate::support::{eventually, needs};

    #[test]
    fn a_dead_mount_costs_only_the_timeout() {
        let sandbox = Sandbox::new().set("LD_PRELOAD", crate::support::sim::dead_mount());
        sandbox.write("dead/file", "");
        for command in ["info", "bench -o old.json", "watch"] {
            sandbox.write("old.json", "");
            let run = sandbox.run(&format!("{command} disk:dead/file --timeout 1s"));
            run.exits(3).complains("gave no answer within 1s");
        }
        let alive = sandbox.write("alive", "");
        let line = "watch disk:dead/file --timeout 2s --count 2 --interval 3s --json -o log";
        let child = sandbox.devtool(line).spawn().unwrap();
        eventually("a sample", || sandbox.read("log").contains("\"error\":null"));
        std::fs::remove_file(alive).unwrap();
        crate::support::Run::from(child.wait_with_output().unwrap())
            .exits(0)
            .prints("gave no answer");
        sandbox.assert_no_process_is_left();
    }

    #[test]
    fn a_file_that_was_reserved_and_never_written_is_no_disks_speed() {
        let sandbox = Sandbox::new();
        let made = "fallocate -l 8M empty && fallocate -l 8M half && \
                    dd if=/dev/urandom of=half bs=1M seek=4 count=4 conv=notrunc && \
                    dd if=/dev/urandom of=full bs=1M count=8";
        if sandbox.shell(made).code != Some(0) {
            return crate::support::skip("fallocate, and a file system that has it");
        }
        let is_cached = |arguments: &str| {
            let report = sandbox.json(&format!("bench {arguments} --test disk.read --time 1ms"), 0);
            report.result("disk.read").warns("cached")
        };
        assert!(is_cached("disk:empty") && is_cached("disk:half --size 2MiB"));
        assert_eq!(is_cached("disk:full"), is_cached("disk:. --size 2MiB"));
    }

    #[test]
    fn an_unwritable_place_or_a_file_size_limit_gets_a_clear_error() {
        let sandbox = Sandbox::new();
        let run = sandbox.run(&format!("bench disk:/sys/kernel {SMALL} --json"));
        run.exits(3).json().result("disk.read").is("skipped", "name a writable directory");
        sandbox
            .shell(&format!("ulimit -f 100; devtool bench disk:. {SMALL}"))
            .exits(3)
            .prints("reserving space failed");
        sandbox
            .run("bench disk:/dev/null")
            .exits(3)
            .complains("no directory, file or block device");
    }

    #[test]
    fn a_file_system_in_memory_is_labelled_as_cached() {
        let Some(_) = needs("a tmpfs at /dev/shm", ["/dev/shm"]) else { return };
        let report = Sandbox::new().json(&format!("bench disk:/dev/shm {SMALL}"), 0);
        assert!(
            report
                .items("results")
                .iter()
                .all(|result| result.warns("cached") && result["params"]["cached"] == true)
        );
    }

    /// Returns the link in `/proc` to the scratch file of a running test, if one is open.
    fn find_scratch_file(sandbox: &Sandbox) -> Option<std::path::PathBuf> {
        for process in sandbox.processes() {
            let Ok(descriptors) = process.join("fd").read_dir() else { continue };
            for descriptor in descriptors.flatten() {
                let link = descriptor.path();
                if link.read_link().is_ok_and(|file| file.starts_with(sandbox.path("lib"))) {
                    return Some(link);
                }
            }
        }
        None
    }

    /// Waits until a running test has a scratch file, and returns its link in `/proc`.
    fn scratch_file(sandbox: &Sandbox) -> std::path::PathBuf {
        let mut found = None;
        eventually("a scratch file", || {
            found = find_scratch_file(sandbox);
            found.is_some()
        });
        found.unwrap()
    }

    #[test]
    fn the_scratch_file_is_gone_after_kill_9() {
        let sandbox = Sandbox::new();
        let mut child = sandbox.devtool("bench disk:lib --size 3MiB --time 60s").spawn().unwrap();
        scratch_file(&sandbox);
        assert_eq!(entries(&sandbox, "lib"), 0);
        child.kill().and_then(|()| child.wait()).unwrap();
        sandbox.assert_no_process_is_left();
        assert_eq!(entries(&sandbox, "lib"), 0);
    }

    #[test]
    fn data_that_changes_on_the_disk_gives_no_figure() {
        use std::os::unix::fs::FileExt;
        let sandbox = Sandbox::new();
        let mut child = sandbox
            .devtool("bench disk:lib --test disk.read --size 3MiB --time 30s --json")
            .spawn()
            .unwrap();
        let file = std::fs::File::options().write(true).open(scratch_file(&sandbox)).unwrap();
        eventually("the test failing", || {
            file.write_all_at(&[0; 4096], 1 << 20).is_ok() && child.try_wait().unwrap().is_some()
        });
        let report = crate::support::Run::from(child.wait_with_output().unwrap()).exits(1).json();
        report
            .result("disk.read")
            .is("failed", "the sector at byte 1048576 is not what was written");
    }
}
