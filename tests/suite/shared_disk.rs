//! `--together` on one directory that several hosts share.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{DEVTOOL, Document, Sandbox, sim};

const BENCH: &str = "bench disk:lib --together --size 3MiB";

/// Every host is this machine. `cases` are a shell's, and say how some of them differ.
fn hosts(cases: &str) -> Sandbox {
    let preload = sim::bad_disk().display().to_string();
    Sandbox::new().with_ssh(&format!(
        "export LD_PRELOAD='{preload}'\ncase $host in\n{cases}\nesac\nexec '{DEVTOOL}' __serve"
    ))
}

fn results(fleet: &Value) -> Vec<&Value> {
    fleet.items("reports").iter().flat_map(|report| report.items("results")).collect()
}

#[test]
fn the_hosts_rates_add_up_to_a_total_in_every_view() {
    let sandbox = hosts("");
    sandbox.run(&format!("{BENCH} --host a,b --repeat 3")).refuses("take no --repeat");
    let tests = "--test disk.read,disk.latency,disk.files,disk.checkpoint --time 1ms";
    let run = sandbox.run(&format!("{BENCH} {tests} --host a,b,c --parallel 1 -o {{host}}.json"));
    run.exits(0)
        .stays_plain()
        .prints("All hosts together Test Devices Slowest Total disk.read 3 MiB 3");
    assert_eq!(sandbox.path("lib").read_dir().unwrap().count(), 0);
    for (host, rate) in [("a", 1e9), ("b", 2e9), ("c", 4e9)] {
        let mut report: Value =
            serde_json::from_str(&sandbox.read(&format!("{host}.json"))).unwrap();
        assert_eq!(report.each("results", "status"), ["ok"; 4]);
        assert_eq!(report["results"][0]["key"], "disk.read,hosts=3,size_bytes=3145728,together=3");
        assert!(!report["results"][0].warns("fewer-together"));
        report["results"][0]["value"] = json!(rate);
        report["host"]["name"] = json!(host);
        report["devices"][0]["disk"]["file_system"] =
            json!(if host == "c" { "ext4" } else { "nfs4" });
        sandbox.save(&format!("{host}.json"), &report);
    }
    let total = "disk.read 3 MiB 3 1.00 GB/s 7.00 GB/s";
    sandbox.run("report a.json b.json c.json").prints(total).prints("No two hosts share ext4");
    let run = sandbox.run("report a.json b.json").prints("2 of 3 1.00 GB/s 3.00 GB/s");
    assert!(!run.stdout.contains("No two hosts"));
    for files in ["a.json", "a.json a.json b.json"] {
        assert!(!sandbox.run(&format!("report {files}")).stdout.contains("Total"));
    }
}

#[test]
fn a_late_host_still_runs_at_the_same_time_as_the_others() {
    let sandbox = hosts("late) sleep 1;;").set("SIM_DISK_LOG", "log");
    let line = format!("{BENCH} --test disk.latency --time 1ms --host early,late");
    sandbox.json(&line, 0);
    let mut reads: BTreeMap<String, Vec<u64>> = BTreeMap::new();
    for line in sandbox.read("log").lines() {
        if let ["read", process, moment] = line.split(' ').collect::<Vec<_>>()[..] {
            reads.entry(process.to_owned()).or_default().push(moment.parse().unwrap());
        }
    }
    assert_eq!(reads.len(), 2);
    let last_beginning = reads.values().map(|moments| moments[0]).max();
    let first_end = reads.values().map(|moments| moments[moments.len() - 1]).min();
    assert!(last_beginning < first_end);
}

#[test]
fn a_host_that_is_down_hangs_or_is_full_frees_the_others() {
    let sandbox = hosts(
        "down) exit 255;;\nhung) export SIM_DISK=hangs;;\nfull) export SIM_DISK=fills;;\nbare) cd bin;;",
    );
    let tests = "--test disk.write,disk.checkpoint --time 1ms --timeout 2s";
    let line = format!("{BENCH} {tests} --host good,down,hung,full,bare -o fleet.json");
    sandbox.run(&line).exits(1).prints("disk.checkpoint 3 MiB 1 of 5").prints("cannot reach 'lib'");
    let fleet: Value = serde_json::from_str(&sandbox.read("fleet.json")).unwrap();
    let results = results(&fleet);
    let statuses: Vec<&Value> = results.iter().map(|result| &result["status"]).collect();
    assert_eq!(statuses, ["ok", "ok", "failed", "failed", "skipped", "skipped"]);
    assert!(results[0].warns("fewer-together"));
    assert_eq!(fleet["reports"][1]["host"]["status"], "failed");
    sandbox.assert_no_process_is_left();
}

#[test]
fn the_hosts_share_the_free_space() {
    let sandbox = hosts("*) export SIM_DISK=nearly;;");
    let fleet =
        sandbox.json("bench disk:lib --together --test disk.write --time 1ms --host a,b,c", 0);
    for result in results(&fleet) {
        assert_eq!(result["params"]["size_bytes"], 4 << 20);
    }
}

#[test]
fn ctrl_c_saves_the_fleet_and_leaves_nothing() {
    let sandbox = hosts("b) export SIM_DISK=hangs;;");
    let tests = "--test disk.files --time 1ms --host a,b -o fleet.json";
    let child = sandbox.devtool(&format!("{BENCH} {tests}")).spawn().unwrap();
    let entries = || sandbox.path("lib").read_dir().unwrap().count();
    crate::support::eventually("both hosts' directories", || entries() == 2);
    sandbox.shell(&format!("kill -INT {}", child.id())).exits(0);
    crate::support::Run::from(child.wait_with_output().unwrap()).exits(130);
    assert!(sandbox.read("fleet.json").contains("interrupted"));
    sandbox.assert_no_process_is_left();
    crate::support::eventually("the files going", || entries() == 0);
}
