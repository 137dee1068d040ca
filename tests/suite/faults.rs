//! Drivers that crash, hang, print and lie.

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde_json::Value;

use crate::support::{Document, QUICK, Run, Sandbox, eventually, sim};

const KERNEL_MODULE: (&str, &str) = (
    "proc/driver/nvidia/version",
    "NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.104.05  Sat Aug 19",
);

fn broken(fault: &str) -> Sandbox {
    Sandbox::new().with_cuda().set("SIM_FAULT", fault)
}

/// Returns the exit code that the contract gives for a report.
fn expected_code(report: &Value) -> i32 {
    let statuses = report.each("results", "status");
    if statuses.contains(&"failed") {
        1
    } else if report.warns("unavailable") || statuses.contains(&"skipped") {
        3
    } else {
        0
    }
}

/// Returns the arguments that make `run` beside a test on the CPU.
fn beside_the_cpu(run: &str) -> String {
    format!("bench cpu {run} --test alloc.cached {QUICK} --timeout 3s --json")
}

/// Returns everything in a report that has a status and may have a reason.
fn answers(report: &Value) -> impl Iterator<Item = &Value> {
    ["results", "backends", "monitors"].into_iter().flat_map(|list| report.items(list))
}

fn gives_reason(report: &Value, cause: &str) -> bool {
    answers(report).filter_map(|answer| answer["reason"].as_str()).any(|text| text.contains(cause))
}

/// Makes one driver call misbehave during `run`, and checks what devtool reports.
fn play_fault(sandbox: Sandbox, call: &str, run: &str, action: &str) {
    let sandbox = sandbox.set("SIM_FAULT", format!("{call}:{action}"));
    let outcome = sandbox.run(&beside_the_cpu(run));
    let report = outcome.json();
    let context = format!("{call}:{action}\n{}", outcome.stdout);
    assert_eq!(outcome.code, Some(expected_code(&report)), "{context}");
    report.find("results", "device", "cpu").is("ok", "");
    for answer in answers(&report) {
        assert_ne!(answer["status"] == "ok", answer["reason"].is_string(), "{context}");
    }
    // Once every result is in, a fault has nothing left to spoil.
    let is_closing =
        ["Destroy", "Unload", "Release", "Shutdown"].iter().any(|word| call.contains(word));
    let is_harmless = is_closing && outcome.code == Some(0);
    match action {
        "crash" => assert!(is_harmless || gives_reason(&report, "SIGSEGV"), "{context}"),
        "hang" => assert!(is_harmless || gives_reason(&report, "no answer within 3s"), "{context}"),
        "print" => assert_eq!(outcome.code, Some(0), "{context}"),
        _ => assert!(outcome.code == Some(0) || gives_reason(&report, "12345"), "{context}"),
    }
    assert!(!call.starts_with("nvml") || outcome.code == Some(0), "{context}");
    sandbox.assert_no_process_is_left();
}

/// Plays each fault at each call that the runs make, beside a test on the CPU.
fn at_every_call(sandbox: impl Fn() -> Sandbox + Sync, prefixes: &[&str], runs: &[&str]) {
    let mut calls = BTreeMap::new();
    for run in runs {
        let tracing = sandbox().set("SIM_TRACE", "1");
        tracing.run(&beside_the_cpu(run)).exits(0);
        for call in tracing.logged("call: ") {
            if prefixes.iter().any(|prefix| call.starts_with(prefix)) {
                calls.entry(call).or_insert(run);
            }
        }
    }
    assert!(calls.len() >= 15, "{calls:?}");
    // A hang costs only waiting, so many run at once.
    for (actions, threads) in [(&["crash", "print", "12345"][..], 2), (&["hang"], 12)] {
        let queue = Mutex::new(
            calls
                .iter()
                .flat_map(|(call, run)| actions.iter().map(move |action| (call, run, action))),
        );
        std::thread::scope(|scope| {
            for _ in 0..threads {
                scope.spawn(|| {
                    loop {
                        let Some((call, run, action)) = queue.lock().unwrap().next() else { break };
                        play_fault(sandbox(), call, run, action);
                    }
                });
            }
        });
    }
}

#[test]
fn every_cuda_call_may_misbehave() {
    let sandbox = || Sandbox::new().with_cuda().with_cublas().set("SIM_CARDS", "2");
    let tests = [
        "alloc.pool",
        "alloc.managed",
        "alloc.touch",
        "transfer.duplex",
        "latency.launch",
        "bandwidth.copy",
        "transfer.peer",
        "compute.matrix-f16",
    ];
    at_every_call(
        sandbox,
        &["cu"],
        &tests.map(|test| format!("cuda:0 --test {test}")).each_ref().map(String::as_str),
    );
}

#[test]
fn every_nvml_call_may_misbehave() {
    at_every_call(|| Sandbox::new().with_cuda(), &["nvml"], &["cuda:0 --test transfer.upload"]);
}

/// The calls that HIP shares with CUDA go through the same code, so these runs are the shortest
/// that reach HIP's own.
#[test]
fn every_hip_call_may_misbehave() {
    let sandbox = || Sandbox::new().with_hip(6).set("SIM_CARDS", "2");
    at_every_call(
        sandbox,
        &["hip"],
        &["rocm:0 --test latency.launch", "rocm:0 --test transfer.peer"],
    );
}

#[test]
fn every_level_zero_call_may_misbehave() {
    let Some(_) = sim::level_zero() else { return };
    let sandbox = || Sandbox::new().with_level_zero().unwrap();
    at_every_call(
        sandbox,
        &["ze"],
        &["oneapi:0 --test alloc.managed", "oneapi:0 --test transfer.upload"],
    );
}

#[test]
fn the_toolkits_stub_is_named_and_is_a_fault_only_over_a_real_driver() {
    let report = broken("cuInit:34").with_tree(&[]).json("list", 0);
    report.backend("cuda").is("absent", "libcuda.so.470.57.02 is only the toolkit's stub");
    broken("cuInit:34")
        .with_tree(&[KERNEL_MODULE])
        .json("list", 0)
        .backend("cuda")
        .is("failed", "library path");
}

#[test]
fn a_version_mismatch_names_both_and_never_passes_for_no_gpu() {
    let sandbox = broken("cuInit:803").with_tree(&[KERNEL_MODULE]);
    sandbox
        .run("list")
        .exits(0)
        .prints("cuda failed:")
        .prints("kernel module is 535.104.05")
        .prints("is 470.57.02; reboot");
    let report = sandbox.json(&format!("bench --test alloc.raw {QUICK}"), 3);
    assert!(report.warns("backend-failed"));
    report.find("results", "device", "cpu").is("ok", "");
    sandbox.json(&format!("bench cpu --test alloc.raw {QUICK}"), 0);
    let report = broken("nvmlInit_v2:18").with_tree(&[KERNEL_MODULE]).json("list", 0);
    report.find("monitors", "name", "nvml").is("failed", "535.104.05");
}

#[test]
fn a_library_that_does_not_load_is_a_fault() {
    let sandbox = Sandbox::new();
    sandbox.write("lib/libze_loader.so.1", "not a library");
    sandbox.json("list", 0).backend("oneapi").is("failed", "is there but does not load");
}

#[test]
fn a_wedged_driver_is_noted_and_then_left_behind() {
    let sandbox = broken("cuInit:hang");
    let run =
        sandbox.run("list --timeout 3s").exits(0).complains("still waiting for the cuda driver");
    run.prints("cpu *").prints("cuda failed: the driver gave no answer within 3s");
    sandbox.assert_no_process_is_left();
}

#[test]
fn one_bad_attribute_is_null_and_the_card_stays() {
    for variable in ["SIM_REFUSE", "SIM_RUBBISH"] {
        let report = Sandbox::new()
            .with_cuda()
            .set(variable, "16")
            .json(&format!("bench cuda:0 --test bandwidth.read {QUICK}"), 0);
        let card = report.device("cuda:0");
        assert!(
            card["compute_units"].is_null() && card["peak"]["f32_ops_per_s"].is_null(),
            "{card:#}"
        );
        assert_eq!(card["warp_size"], 32);
    }
}

#[test]
fn rejected_kernels_leave_allocation_and_transfers() {
    let report = broken("cuModuleLoadData:218").json(&format!("bench cuda:0 {QUICK}"), 1);
    for test in
        ["alloc.raw", "alloc.touch", "transfer.upload", "transfer.download", "bandwidth.copy"]
    {
        report.result(test).is("ok", "");
    }
    assert!(report.result("bandwidth.copy").warns("driver-copy-only"));
    report.result("compute.f32").is("failed", "rejects devtool's kernels");
}

#[test]
fn a_card_that_falls_off_the_bus_is_lost_and_the_other_goes_on() {
    let sandbox = broken("cuLaunchKernel:lost").set("SIM_CARDS", "2");
    let report = sandbox.json(
        &format!("bench cuda:0 cuda:1 --test alloc.raw,latency.launch,compute.f32 {QUICK}"),
        1,
    );
    assert_eq!(report.each("results", "status"), ["ok", "failed", "failed", "ok", "ok", "ok"]);
    report.result("compute.f32").is("failed", "the device was lost");
    assert_eq!(
        (&report.device("cuda:0")["lost"], &report.device("cuda:1")["lost"]),
        (&true.into(), &false.into())
    );
    let report = sandbox.json("list", 0);
    report.backend("cuda").is("failed", "cuDeviceGet");
    report.device("cuda:1");
}

#[test]
fn a_crash_costs_only_its_test() {
    let report = broken("cuMemHostAlloc:crash")
        .json(&format!("bench cuda:0 --test alloc.raw,transfer.upload,latency.launch {QUICK}"), 1);
    assert_eq!(report.each("results", "status"), ["ok", "failed", "ok"]);
    assert_eq!(
        (&report["complete"], &report.device("cuda:0")["lost"]),
        (&true.into(), &false.into())
    );
}

#[test]
fn reversed_timestamps_fall_back_to_the_hosts_clock() {
    let report = Sandbox::new()
        .with_cuda()
        .set("SIM_CLOCK", "backwards")
        .json(&format!("bench cuda:0 --test transfer.upload {QUICK}"), 0);
    let upload = report.result("transfer.upload");
    assert!(
        upload.warns("host-clock")
            && upload["method"]["timer"] == "host"
            && upload["value"].as_f64().unwrap() > 0.0
    );
}

fn signalled_in_a_hung_test(signal: &str) -> (Sandbox, Run) {
    let sandbox = broken("cuMemHostAlloc:hang").set("SIM_TRACE", "1");
    let child = sandbox
        .devtool(&format!(
            "bench cuda:0 --test alloc.raw,transfer.upload {QUICK} --json -o saved.json"
        ))
        .spawn()
        .unwrap();
    eventually("the hang", || sandbox.logged("call: ").contains(&"cuMemHostAlloc".to_owned()));
    // The first result has been sent; this lets the supervisor read it.
    std::thread::sleep(std::time::Duration::from_millis(500));
    sandbox.shell(&format!("kill -{signal} {}", child.id())).exits(0);
    let run = child.wait_with_output().unwrap().into();
    sandbox.assert_no_process_is_left();
    (sandbox, run)
}

#[test]
fn an_interruption_keeps_the_finished_results() {
    for signal in ["INT", "TERM"] {
        let (sandbox, run) = signalled_in_a_hung_test(signal);
        assert_eq!(sandbox.read("saved.json"), run.stdout);
        let report = run.exits(130).json();
        assert_eq!(
            (report.each("results", "test"), &report["complete"]),
            (vec!["alloc.raw"], &false.into())
        );
    }
}

#[test]
fn a_hung_worker_does_not_outlive_a_killed_supervisor() {
    let (sandbox, run) = signalled_in_a_hung_test("KILL");
    assert_eq!((run.code, sandbox.path("saved.json").exists()), (None, false));
}
