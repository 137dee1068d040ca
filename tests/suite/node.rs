//! The whole node: devices together, collectives, NUMA nodes and threads.

use serde_json::{Value, json};

use crate::support::{Document, QUICK, Sandbox, sim};

fn cards(count: u32) -> Sandbox {
    Sandbox::new().with_cuda().set("SIM_CARDS", count.to_string())
}

fn values(report: &Value) -> Vec<f64> {
    report.items("results").iter().map(|result| result["value"].as_f64().unwrap()).collect()
}

#[test]
fn eight_cards_together_take_under_twice_one_cards_time() {
    let run = |devices: &str| {
        let sandbox = cards(8).answering("pace", 0, "20").set("SIM_TRACE", "1");
        let report = sandbox.json(&format!("bench {devices} --test compute.f32,compute.i32"), 0);
        sandbox.assert_driver_is_content();
        let busiest =
            sandbox.logged("busy: ").iter().map(|time| time.parse::<u64>().unwrap()).max();
        (sandbox, report, busiest.unwrap())
    };
    let (_, _, alone) = run("cuda:0");
    let (sandbox, report, together) = run("gpus --together");
    // These times are the simulated cards' own, so the load on this machine does not add to them.
    assert!(together < 2 * alone, "{together} ms against {alone}");
    assert_eq!(
        report.each("results", "key")[..2],
        ["compute.f32,together=8", "compute.i32,together=8"]
    );
    // A card's time is the whole run's only if all are at work in the middle of each test.
    for kernel in ["f32", "i32"] {
        let mut work = sandbox.logged("work: ");
        work.retain(|line| line.ends_with(kernel));
        let middle = &work[work.len() / 2..work.len() * 3 / 4];
        assert!((0..8).all(|card| middle.iter().any(|line| line.starts_with(&card.to_string()))));
    }
    sandbox
        .save("a.json", &report)
        .run("report a.json")
        .stays_plain()
        .prints("All together Test Devices Slowest Total compute.f32 8");
}

#[test]
fn two_cards_behind_one_switch_each_show_half_their_upload() {
    let sandbox = cards(3).answering("switch", 0, "a\t20").answering("2/switch", 0, "b\t20");
    let arguments = "bench cuda:0 cuda:1 cuda:2 --test transfer.upload --size 64KiB";
    let alone = values(&sandbox.json("bench cuda:0 --test transfer.upload --size 64KiB", 0))[0];
    let together = values(&sandbox.json(&format!("{arguments} --together"), 0));
    let shares: Vec<f64> =
        together.iter().map(|rate| (rate / alone * 10.0).round() / 10.0).collect();
    assert_eq!(shares, [0.5, 0.5, 1.0]);
}

#[test]
fn a_worker_that_dies_or_hangs_frees_the_others() {
    for (defect, reason) in [("hang", "no answer within"), ("trap", "719")] {
        // Before the start, and after it.
        for late in ["1", "20"] {
            let sandbox = cards(3).answering("pace", 0, "5").set("SIM_LATE", late);
            let sandbox =
                sandbox.answering("late/1/defect", 0, &format!("{defect}\tarithmetic_f32"));
            let report = sandbox.json(
                "bench cuda:0 cuda:1 cuda:2 --together --test compute.f32,compute.i32 --timeout 3s",
                1,
            );
            assert_eq!(report.each("results", "status"), ["ok", "ok", "failed", "ok", "ok", "ok"]);
            let results = report.items("results");
            results[2].is("failed", reason);
            assert!(results[0].warns("fewer-together") && !results[1].warns("fewer-together"));
        }
    }
}

#[test]
fn together_splits_the_hosts_memory_and_takes_unlike_devices() {
    let sandbox = cards(4).set("SIM_MEMORY_MIB", "4096");
    let sandbox =
        sandbox.with_tree(&[("proc/meminfo", "MemTotal: 999999 kB\nMemAvailable: 614400 kB")]);
    let size = |flag: &str| {
        sandbox.json(&format!("bench gpus --test transfer.upload --dry-run {flag}"), 0)["cases"][0]
            ["host_bytes"]
            .clone()
    };
    assert_eq!([size(""), size("--together")], [json!(256 << 20), json!(64 << 20)]);
    let report = sandbox.json(
        &format!("bench all --together --test alloc.raw,bandwidth.read,transfer.peer {QUICK}"),
        0,
    );
    assert_eq!(report.result("bandwidth.read")["params"]["together"], 5);
    let peers = report
        .items("results")
        .iter()
        .filter(|result| result["test"] == "transfer.peer" && result["status"] == "ok");
    let first_turn: std::collections::BTreeSet<_> =
        peers.step_by(3).map(|result| result["key"].as_str()).collect();
    assert_eq!(first_turn.len(), 4, "each card receives from one");
    assert!(
        report
            .items("results")
            .iter()
            .all(|result| (result["device"] == "cpu" || !result.warns("busy"))
                && !result.warns("fewer-together"))
    );
}

fn with_nccl(count: u32) -> Sandbox {
    cards(count).with_library(&sim::cuda(), &["libnccl.so.2"])
}

#[test]
fn collectives_give_bus_bandwidth_as_nccl_tests_counts_it() {
    let sandbox = with_nccl(4).answering("pace", 0, "50");
    let report = sandbox.json("bench gpus --test collective --size 64KiB --time 1ms", 0);
    assert_eq!(
        report.each("results", "key"),
        ["all-reduce", "all-to-all"]
            .map(|test| format!("collective.{test},ranks=4,size_bytes=65536"))
    );
    assert_eq!(report.result("collective.all-reduce")["method"]["variant"], "NCCL 2.18.3");
    // The host's clock times them, so a busy machine can only lower the rates.
    for (rate, factor) in values(&report).into_iter().zip([1.5, 0.75]) {
        let share = rate / (65536.0 * factor / 0.05);
        assert!((0.6..=1.0).contains(&share), "{share}");
    }
    sandbox.assert_driver_is_content();
    let plan = sandbox.json("bench gpus --test collective.all-reduce --sweep --dry-run", 0);
    assert!(plan.items("cases").len() > 10);
}

#[test]
fn a_wrong_element_on_the_last_rank_gives_no_figure() {
    let rocm = Sandbox::new()
        .with_hip(6)
        .set("SIM_CARDS", "3")
        .with_library(&sim::hip(6), &["librccl.so.1"]);
    for (sandbox, api) in [(with_nccl(3), "cuda"), (rocm, "rocm")] {
        let arguments = format!("bench {api}:0 {api}:1 {api}:2 --test collective {QUICK}");
        assert_eq!(sandbox.json(&arguments, 0).each("results", "status"), ["ok", "ok"]);
        let report = sandbox.set("SIM_WRONG", "nccl").json(&arguments, 1);
        for result in report.items("results") {
            result.is("failed", &format!("on {api}:2"));
        }
    }
}

#[test]
fn the_library_may_be_missing_hang_or_come_from_pip() {
    let arguments = format!("bench gpus --test collective.all-reduce {QUICK} --timeout 3s");
    let first = |sandbox: &Sandbox, code| sandbox.json(&arguments, code)["results"][0].clone();
    let sandbox = cards(2);
    first(&sandbox, 3).is("skipped", "pip install nvidia-nccl-cu12");
    let path = sandbox.write("venv/lib/python3.12/site-packages/nvidia/nccl/lib/README", "");
    std::os::unix::fs::symlink(sim::cuda(), path.with_file_name("libnccl.so.2")).unwrap();
    let venv = sandbox.path("venv");
    first(&sandbox.set("VIRTUAL_ENV", venv), 0).is("ok", "");
    first(&with_nccl(2).set("SIM_FAULT", "ncclGroupEnd:hang"), 1).is("failed", "no answer within");
    first(&with_nccl(1), 3).is("unsupported", "from 2 to 64 GPUs");
}

#[test]
fn the_simulated_nccl_refuses_a_call_outside_a_group() {
    // A group that was never opened leaves every call outside one.
    let sandbox = with_nccl(2).set("SIM_WRONG", "no-groups");
    let report = sandbox.json(&format!("bench gpus --test collective {QUICK}"), 1);
    for result in report.items("results") {
        result.is("failed", "(code 5)");
    }
    assert!(sandbox.logged("violation: ")[0].contains("depth > 0"));
}

/// Returns whether the kernel lists its NUMA nodes and tells which of them holds a page.
fn kernel_has_numa() -> bool {
    let Ok(entries) = std::fs::read_dir("/sys/devices/system/node") else { return false };
    let has_node = entries.flatten().any(|entry| entry.path().join("meminfo").exists());
    has_node && std::path::Path::new("/proc/self/numa_maps").exists()
}

#[test]
fn numa_runs_on_this_machines_nodes() {
    let arguments = "bench cpu --test numa --size 8MiB --time 1ms";
    let without_nodes = Sandbox::new().with_tree(&[("proc/self/cgroup", "0::/")]);
    without_nodes.run(arguments).exits(3).prints("no NUMA node");
    let run = Sandbox::new().run(arguments);
    if !kernel_has_numa() {
        run.exits(3).stays_plain();
        return;
    }
    let run = run.exits(0);
    run.prints("numa.read of 8 MiB, in GB/s from the row's cores")
        .prints("numa.latency of 8 MiB, in ns")
        .stays_plain();
}

#[test]
fn numa_keeps_to_the_cpuset_and_gives_no_figure_for_pages_elsewhere() {
    let node = |id: u32, cpus: &str, kibibytes: u32| {
        let meminfo =
            format!("Node {id} MemTotal: {kibibytes} kB\nNode {id} MemFree: {kibibytes} kB");
        [("cpulist", cpus.to_owned()), ("meminfo", meminfo)]
            .map(|(name, text)| (format!("sys/devices/system/node/node{id}/{name}"), text))
    };
    // No real machine has nodes with these numbers. The second is CXL memory.
    let files = [
        node(900, "0-8191", 1 << 20),
        node(901, "", 1 << 20),
        node(902, "", 1 << 20),
        node(903, "", 0),
    ]
    .concat();
    let files: Vec<(&str, &str)> = files.iter().map(|(name, text)| (&**name, &**text)).collect();
    let sandbox = Sandbox::new()
        .with_tree(&files)
        .with_tree(&[("proc/self/status", "Mems_allowed_list:\t900-901,903")]);
    let report = sandbox.json("bench cpu --test numa.read --size 8MiB --time 1ms", 3);
    let keys = [900, 901]
        .map(|memory| format!("numa.read,cpu_node=900,memory_node={memory},size_bytes=8388608"));
    assert_eq!(report.each("results", "key"), keys);
    report.items("results")[0].is("skipped", "the pages are");
    report.items("results")[1].is("skipped", "cannot be bound to node 901");
}

#[test]
fn several_thread_counts_give_a_curve() {
    let sandbox = Sandbox::new();
    let report = sandbox
        .json(&format!("bench cpu --test compute.f32,alloc.raw --threads 1,2,1,9999 {QUICK}"), 0);
    assert_eq!(
        report.each("results", "key")[1..],
        [1, 2, 9999].map(|count| format!("compute.f32,threads={count}"))
    );
    report.items("results")[3].is("skipped", "9999 threads were asked for");
    sandbox
        .save("a.json", &report)
        .run("report a.json")
        .stays_plain()
        .prints("x1.00")
        .prints("2 threads");
    sandbox.run("report a.json --format html").prints("9999 threads");
}
