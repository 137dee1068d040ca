//! `stress`: real runs, and each kind of bad card among good ones.

use serde_json::{Value, json};

use crate::support::{DEVTOOL, Document, QUICK, Run, Sandbox, eventually};

/// Each card's kernels take 30 ms, and a card's answers after `late/` apply from its 60th launch.
fn cards(count: u32) -> Sandbox {
    let sandbox = Sandbox::new().with_cuda().set("SIM_CARDS", count.to_string());
    sandbox.set("SIM_LATE", "60").answering("pace", 0, "30")
}

fn result<'a>(report: &'a Value, device: &str, test: &str) -> &'a Value {
    let mut results = report.items("results").iter();
    results
        .find(|result| result["device"] == device && result["test"] == format!("stress.{test}"))
        .unwrap()
}

/// The devices that the saved report's table fails, and how many it passes.
fn verdicts(sandbox: &Sandbox, report: &Value) -> (Vec<String>, usize) {
    let table =
        sandbox.save("saved.json", report).run("report saved.json").exits(0).stays_plain().stdout;
    let ending = |verdict: &'static str| table.lines().filter(move |line| line.ends_with(verdict));
    let failed = ending("FAIL").map(|line| line.split(' ').next().unwrap().to_owned());
    (failed.collect(), ending("PASS").count())
}

fn faults(report: &Value) -> Vec<String> {
    let faults = report.items("findings").iter().filter(|finding| finding["severity"] == "fault");
    faults.map(|fault| format!("{} {}", fault["subject"], fault["code"]).replace('"', "")).collect()
}

#[track_caller]
fn assert_really_runs(sandbox: &Sandbox, device: &str, load: &str) {
    let report = sandbox.json(&format!("stress {device} --time 1s --size 20MiB"), 0);
    for result in report.items("results") {
        result.is("ok", "");
        assert!(result["value"].as_f64() > Some(0.0) && !result.items("series").is_empty());
        assert!(!result.warns("fallback-load"), "{result:#}");
    }
    assert_eq!(report.result("stress.compute")["params"]["load"], load);
    assert_eq!(report.result("stress.memory")["tested_bytes"], 20 << 20);
    sandbox
        .save("a.json", &report)
        .run("check a.json --healthy --require stress.memory>=1kB/s")
        .exits(0);
}

#[test]
fn it_runs_on_the_cpu_when_there_is_no_gpu() {
    assert_really_runs(&Sandbox::new(), "", "f32");
}

#[test]
fn it_runs_on_lavapipe_and_pocl() {
    Sandbox::new()
        .with_lavapipe()
        .inspect(|sandbox| assert_really_runs(sandbox, "vulkan:0", "f32"));
    Sandbox::new()
        .with_new_lavapipe()
        .inspect(|sandbox| assert_really_runs(sandbox, "vulkan:0", "matrix"));
    Sandbox::new().with_pocl().inspect(|sandbox| assert_really_runs(sandbox, "opencl:0", "f32"));
}

#[test]
fn nine_tenths_of_a_card_are_tested_and_half_of_a_shared_pool() {
    let sandbox = Sandbox::new().with_hip(6).set("SIM_MEMORY_MIB", "30");
    let report = sandbox.json("stress --time 1ms", 0);
    assert_eq!(report.result("stress.memory")["tested_bytes"], 22 << 20, "less a reserve");
    sandbox.assert_driver_is_content();
    let tested = |sandbox: Sandbox, devices: &str| -> Vec<u64> {
        let report = sandbox.json(&format!("stress {devices} --test memory --time 1ms"), 0);
        report
            .items("results")
            .iter()
            .map(|result| result["tested_bytes"].as_u64().unwrap() >> 20)
            .collect()
    };
    assert_eq!(tested(Sandbox::new().with_cuda().set("SIM_MEMORY_MIB", "250"), ""), [225]);
    let small = || {
        Sandbox::new().with_tree(&[("proc/meminfo", "MemTotal: 999999 kB\nMemAvailable: 65536 kB")])
    };
    assert_eq!(tested(small(), "cpu"), [32]);
    assert_eq!(tested(small().with_cuda().set("SIM_INTEGRATED", "1"), "all"), [16, 16]);
    let report = small().json("stress --test memory --size 1GiB", 3);
    report.result("stress.memory").is("skipped", "it needs 1 GiB");
}

#[test]
fn each_wrong_card_of_eight_is_named_and_the_others_go_on() {
    let sandbox = cards(8)
        .answering("late/1/defect", 0, "flip\twarp")
        .answering("2/defect", 0, "stuck\tfill")
        .answering("3/defect", 0, "alias\tfill")
        .answering("late/4/defect", 0, "lost")
        .answering("late/4/nvmlDeviceGetTemperature", 15, "")
        .answering("5/defect", 0, "idle");
    let report = sandbox.json("stress --time 6s --size 1MiB", 1);
    assert_eq!(
        verdicts(&sandbox, &report),
        (["cuda:5", "cuda:4", "cuda:3", "cuda:2", "cuda:1"].map(String::from).into(), 3)
    );
    let flipped = result(&report, "cuda:1", "compute");
    flipped.is("failed", "1 of 49152 words differ; word 1000 is");
    assert!(flipped.items("series")[0]["rate"].is_number());
    result(&report, "cuda:1", "memory").is("ok", "");
    result(&report, "cuda:2", "memory")
        .is("failed", "wrong words: 1; the first at offset 0xfa0; wrong bits: 5");
    result(&report, "cuda:3", "memory")
        .is("failed", "in pass 1, wrong words: 1; the first at offset 0xfa0");
    result(&report, "cuda:4", "memory").is("failed", "the device was lost");
    for test in ["compute", "memory"] {
        result(&report, "cuda:5", test).is("failed", "wrong answer");
    }
    assert!(faults(&report).contains(&"cuda:4 lost-card".to_owned()));
    assert!(result(&report, "cuda:0", "memory").items("series").len() >= 3);
    sandbox.run("check saved.json --require gpus>=1").exits(1).prints("wrong bits: 5");
}

#[test]
fn a_card_that_heats_slows_or_lags_is_named_among_eight() {
    // A small memory keeps the copies beside the arithmetic small, which the host has to make.
    let sandbox = cards(8)
        .set("SIM_MEMORY_MIB", "10")
        .set("SIM_LATE", "200")
        .answering("nvmlDeviceGetTemperatureThreshold(1)", 0, "89")
        .answering("late/1/pace", 0, "60")
        .answering("late/1/nvmlDeviceGetCurrentClocksThrottleReasons", 0, "32")
        .answering("2/pace", 0, "45")
        .answering("late/3/nvmlDeviceGetTemperature", 0, "90")
        .answering("late/4/nvmlDeviceGetTotalEccErrors(1,volatile)", 0, "2")
        .answering("late/5/nvmlDeviceGetCurrentClocksThrottleReasons", 0, "4");
    let report = sandbox.json("stress --time 10s --test compute", 1);
    assert_eq!(
        verdicts(&sandbox, &report),
        (["cuda:4", "cuda:3", "cuda:2", "cuda:1"].map(String::from).into(), 4)
    );
    let expected =
        ["cuda:4 memory-errors", "cuda:2 rate-behind", "cuda:1 throttled", "cuda:1 rate-sank"];
    let mut found = faults(&report);
    // Its last reading may be that of an idle card at its threshold.
    found.retain(|fault| !fault.starts_with("cuda:3"));
    // Whether this card is slow for over half of the run depends on how fast the host launches.
    found.retain(|fault| fault != "cuda:1 rate-behind");
    assert_eq!(found, expected);
    let hot = result(&report, "cuda:3", "compute");
    hot.is("failed", "unloaded at 90 °C, past the limit of 89 °C");
    assert!(hot.items("series").len() < result(&report, "cuda:0", "compute").items("series").len());
    sandbox.run("report saved.json").prints("Core temperature, from").prints("41 °C to 90 °C");
    let page = sandbox.run("report saved.json --format html").exits(0).stdout;
    assert_eq!(page.matches("<polyline").count(), 4 * 8);
}

#[test]
fn a_bit_of_memory_that_flips_once_late_is_found() {
    let sandbox = cards(1).answering("pace", 0, "10").answering("late/0/defect", 0, "flip\tfill");
    let report = sandbox.json("stress --time 1m --test memory --size 1MiB", 1);
    report
        .result("stress.memory")
        .is("failed", "wrong words: 1; the first at offset 0xfa0; wrong bits: 3");
    // Damage is counted over every block.
    let report =
        cards(1).answering("defect", 0, "alias\tfill").json("stress --test memory --size 33MiB", 1);
    report.result("stress.memory").is("failed", "wrong words: 3; the first at offset 0xfa0");
    for checker in ["idle", "blind"] {
        let report =
            cards(1).set("SIM_CHECKER", checker).json("stress --test memory --size 1MiB", 1);
        report.result("stress.memory").is("failed", "the checker on the device saw");
    }
}

#[test]
fn a_card_that_hangs_near_the_end_fails_alone() {
    let sandbox = cards(2).set("SIM_LATE", "20").answering("late/1/defect", 0, "hang");
    let report = sandbox.json("stress --time 2s --test compute --timeout 5s", 1);
    result(&report, "cuda:1", "compute").is("failed", "gave no answer within 5s");
    result(&report, "cuda:0", "compute").is("ok", "");
    sandbox.assert_no_process_is_left();
}

#[test]
fn an_unverified_kernel_condemns_no_card_but_unequal_copies_do() {
    for (defect, variant) in
        [("skew\twarp", "squares"), ("idle\twarp", "squares"), ("trap\twarp", "arithmetic_f32")]
    {
        let report =
            cards(1).answering("defect", 0, defect).json("stress --time 1ms --test compute", 3);
        let result = report.result("stress.compute");
        assert!(result.warns("fallback-load") && result["params"]["load"] == "f32", "{defect}");
        assert!(result["method"]["variant"].as_str().unwrap().contains(variant), "{result:#}");
    }
    for (sandbox, reason) in [
        (cards(1).set("SIM_WRONG", "warp"), "words differ"),
        (cards(1).answering("defect", 0, "skew"), "wrong answer"),
        (cards(1).answering("defect", 0, "trap"), "code 719"),
    ] {
        sandbox
            .json("stress --time 1ms --test compute", 1)
            .result("stress.compute")
            .is("failed", reason);
    }
}

#[test]
fn an_unproven_kernel_fails_a_card_only_beside_a_twin_that_ran_it() {
    let bench = format!("bench gpus --test tensor.f16 {QUICK}");
    let report = cards(2).answering("defect", 0, "skew\twarp").json(&bench, 3);
    assert_eq!(report.each("results", "status"), ["skipped", "skipped"]);
    assert!(report.result("tensor.f16").warns("unproven-kernel"));
    let one_is_wrong = cards(2).answering("1/defect", 0, "skew\twarp");
    assert_eq!(one_is_wrong.json(&bench, 1).each("results", "status"), ["failed", "ok"]);
    let report = one_is_wrong.json("stress --time 1ms --test compute", 1);
    assert_eq!(faults(&report), ["cuda:1 kernel-failed"]);
}

#[test]
fn a_card_that_hangs_while_closing_does_not_rest_the_others() {
    let sandbox = cards(2).answering("late/1/defect", 0, "flip\twarp");
    let sandbox = sandbox.set("SIM_FAULT", "cuDevicePrimaryCtxRelease_v2:hang");
    let report = sandbox.json("stress --time 10s --test compute", 1);
    result(&report, "cuda:1", "compute").is("failed", "words differ");
    assert_eq!(verdicts(&sandbox, &report), (vec!["cuda:1".to_owned()], 1));
}

#[test]
fn a_worker_that_is_killed_condemns_no_card() {
    let sandbox = cards(1);
    let child = sandbox.devtool("stress --time 1h --test compute -o a.json").spawn().unwrap();
    eventually("a point being saved", || {
        has_points(&serde_json::from_str(&sandbox.read("a.json")).unwrap_or(Value::Null))
    });
    for process in sandbox.processes() {
        let libraries = std::fs::read_to_string(process.join("maps")).unwrap_or_default();
        if libraries.contains("libcuda.so") {
            sandbox.shell(&format!("kill -KILL {}", process.file_name().unwrap().display()));
        }
    }
    Run::from(child.wait_with_output().unwrap())
        .exits(3)
        .prints("INCONCLUSIVE: failed: the worker was killed");
}

#[test]
fn the_real_cards_healthy_answers_pass() {
    let sandbox = Sandbox::new()
        .with_h100()
        // A host could not run all of its multiprocessors.
        .answering("attribute(16)", 0, "2")
        .answering("used/0/nvmlDeviceGetCurrentClocksThrottleReasons", 0, "4")
        .answering("used/0/nvmlDeviceGetPcieReplayCounter", 0, "2");
    let report = sandbox.json("stress --time 3s --size 1MiB", 0);
    let point = &report.result("stress.compute").items("series")[0];
    assert_eq!(point["throttle_reasons"], json!(["power"]));
    for reading in ["clock_hz", "power_watts", "temperature_celsius", "memory_temperature_celsius"]
    {
        assert!(point[reading].is_number(), "{point}");
    }
    assert_eq!(report.each("findings", "code"), ["pcie-replays"]);
    sandbox.assert_driver_is_content();
}

#[test]
fn a_limit_on_temperature_is_kept_or_the_device_is_not_loaded() {
    let report = cards(1).json("stress --max-temperature 40", 1);
    report.result("stress.compute").is("failed", "unloaded at 41 °C");
    report.result("stress.memory").is("skipped", "unloaded at 41 °C");
    let blind = cards(1).answering("nvmlDeviceGetTemperature", 3, "");
    blind
        .run("stress --max-temperature 80")
        .exits(3)
        .prints("cannot be read")
        .prints("INCONCLUSIVE");
    assert_eq!(blind.logged("context: "), [""; 0]);
    let broken = cards(1).set("SIM_FAULT", "nvmlInit_v2:crash");
    broken.run("stress --time 1ms --test compute").exits(3).prints("a monitor failed");
}

#[test]
fn bad_usage_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.run("stress --test disk").refuses("compute, memory");
    sandbox.run("stress --time 0s").exits(2);
    sandbox.run("stress --max-temperature 0").exits(2);
    sandbox.run("bench --test stress.memory").refuses("only in 'devtool stress'");
    sandbox.run("stress disk:.").exits(3).prints("a disk runs only the disk tests");
    sandbox.run("stress gpus").exits(3).complains("no hardware GPU");
}

fn has_points(document: &Value) -> bool {
    let report = document.pointer("/reports/0").unwrap_or(document);
    report.pointer("/results/0/series/0/rate").is_some_and(Value::is_number)
}

#[test]
fn the_file_is_kept_fresh_and_no_signal_leaves_a_load() {
    for (signal, host) in [("INT", ""), ("KILL", ""), ("INT", "--host gpu01")] {
        let sandbox = cards(1).with_ssh(&format!("exec '{DEVTOOL}' __serve"));
        let child = sandbox.devtool(&format!("stress --time 1h -o a.json {host}")).spawn().unwrap();
        let saved = || serde_json::from_str(&sandbox.read("a.json")).unwrap_or(Value::Null);
        eventually("a point being saved", || has_points(&saved()));
        sandbox.shell(&format!("kill -{signal} {}", child.id())).exits(0);
        let run = Run::from(child.wait_with_output().unwrap());
        assert_eq!(run.code, (signal == "INT").then_some(130));
        sandbox.assert_no_process_is_left();
        assert!(has_points(&saved()) && saved()["complete"] == false);
        sandbox.run("check a.json --healthy").exits(3);
    }
}

#[test]
fn hosts_run_it_and_a_log_gets_a_line_now_and_then() {
    let sandbox = cards(1).with_ssh(&format!("exec '{DEVTOOL}' __serve"));
    let run =
        sandbox.run("stress --host a --host b --time 7s --test compute -o fleet.json").exits(0);
    let run = run.prints("b cuda:0 Simulated CUDA card PASS");
    assert_eq!(run.stderr.matches("cuda:0  stress.compute").count(), 2, "{run:?}");
    sandbox.run("check fleet.json --healthy").exits(0);
    sandbox.run("report fleet.json").exits(0).prints("stress.compute");
}
