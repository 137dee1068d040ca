//! Which kernels a card gets, and that no wrong one gives a figure.

use serde_json::{Value, json};

use crate::support::{Document, QUICK, Sandbox, sim};

#[test]
fn a_wrong_answer_gives_no_figure() {
    for (wrong, tests) in [
        ("read_x8", "bandwidth.read"),
        ("write_x2", "bandwidth.write"),
        ("copy_x4_streaming", "bandwidth.copy"),
        ("driver-copy", "bandwidth.copy"),
        ("triad", "bandwidth.triad"),
        ("reread_l1_x8", "cache.l1"),
        ("reread_l2_x1", "cache.l2"),
        ("reread_shared", "cache.shared"),
        ("upload", "transfer.upload"),
        ("download", "transfer.download-pageable,alloc.raw"),
        ("chase", "latency.memory"),
        ("mark", "latency.launch"),
        ("arithmetic_f32", "compute.f32"),
        ("arithmetic_f64_by_argument", "compute.f64"),
        ("gemm", "compute.matrix-f16,compute.matrix-bf16,compute.matrix-tf32"),
        ("gemm", "compute.matrix-f8,compute.matrix-i8,compute.matrix-f64"),
        ("warp", "tensor.f16,tensor.bf16,tensor.tf32,tensor.i8,tensor.f64"),
        ("group", "tensor.f16,tensor.bf16,tensor.tf32,tensor.f8,tensor.i8"),
    ] {
        let mut sandbox = Sandbox::new().with_hopper().with_cublas().set("SIM_WRONG", wrong);
        if wrong == "warp" {
            // With four units it makes several copies of the product, and only one is wrong.
            sandbox = sandbox.answering("attribute(16)", 0, "4");
        }
        let arguments = format!("bench cuda:0 --test {tests},alloc.pinned --size 65600 --time 1ms");
        let report = sandbox.json(&arguments, 1);
        for test in tests.split(',') {
            report.result(test).is("failed", "wrong answer");
            assert!(report.result(test).items("samples").is_empty());
        }
        report.result("alloc.pinned").is("ok", "");
    }
}

const LARGE: &str = "bench cuda:0 --size 8MiB --time 1ms --test";

#[test]
fn the_checker_on_the_device_finds_a_word_that_no_spot_check_reads() {
    for (wrong, test) in [("write", "bandwidth.write"), ("copy", "bandwidth.copy")] {
        let sandbox =
            Sandbox::new().with_cuda().set("SIM_WRONG", wrong).set("SIM_WRONG_PERCENT", "50");
        sandbox.json(&format!("{LARGE} {test}"), 1).result(test).is("failed", "wrong answer: word");
    }
}

/// The messages of a result's warnings that the host did a kernel's job.
fn fallbacks(result: &Value) -> String {
    let warnings = result.items("warnings").iter().filter(|w| w["code"] == "host-fallback");
    warnings.map(|warning| warning["message"].as_str().unwrap()).collect()
}

#[test]
fn a_bad_fill_kernel_costs_no_figure() {
    let card = || Sandbox::new().with_cuda();
    for (sandbox, cause) in [
        (card().set("SIM_WRONG", "fill").set("SIM_WRONG_PERCENT", "50"), "word 1048575 is"),
        (card().answering("defect", 0, "idle\tfill"), "word 0 is"),
        (card().answering("defect", 0, "trap\tfill"), "code 719"),
    ] {
        let report = sandbox.json(&format!("{LARGE} bandwidth,transfer.download"), 0);
        assert_eq!(report.each("results", "status"), ["ok"; 5]);
        for test in ["bandwidth.read", "transfer.download"] {
            let messages = fallbacks(report.result(test));
            assert!(messages.contains("the host filled") && messages.contains(cause), "{messages}");
        }
        assert_eq!(fallbacks(report.result("bandwidth.write")), "");
    }
}

#[test]
fn a_checker_that_does_nothing_or_always_says_yes_is_replaced_by_the_host() {
    for (checker, saw) in [("idle", "saw 0 and found 0"), ("blind", "saw 2097152 and found 0")] {
        let sandbox = Sandbox::new().with_cuda().set("SIM_CHECKER", checker);
        let report = sandbox.json(&format!("{LARGE} bandwidth.triad,transfer.upload"), 0);
        for result in report.items("results") {
            result.is("ok", "");
            assert!(fallbacks(result).contains(saw), "{result:#}");
        }
        // The host reads every word, and so finds one that no spot check reads.
        let sandbox = sandbox.set("SIM_WRONG", "copy").set("SIM_WRONG_PERCENT", "50");
        let report = sandbox.json(&format!("{LARGE} bandwidth.copy"), 1);
        report.result("bandwidth.copy").is("failed", "wrong answer: word");
    }
}

#[test]
fn a_fill_or_check_kernel_that_spoils_the_context_costs_no_figure() {
    let arguments = format!("{LARGE} bandwidth.copy,transfer.download");
    for kernel in ["fill", "check"] {
        let sandbox =
            Sandbox::new().with_cuda().answering("defect", 0, &format!("crash\t{kernel}"));
        for result in sandbox.json(&arguments, 0).items("results") {
            result.is("ok", "");
            assert!(fallbacks(result).contains("code 700"), "{result:#}");
        }
    }
    // A card on which every kernel crashes still fails.
    let report = Sandbox::new().with_cuda().answering("defect", 0, "crash").json(&arguments, 1);
    report.result("bandwidth.copy").is("failed", "code 700");
}

#[test]
fn a_fill_or_check_that_goes_wrong_only_once_is_the_cards_fault() {
    for kernel in ["fill", "check"] {
        let sandbox = Sandbox::new().with_cuda().answering("defect", 0, &format!("flip\t{kernel}"));
        let report = sandbox.json(&format!("{LARGE} bandwidth.read"), 1);
        report.result("bandwidth.read").is("failed", "wrong answer");
    }
}

fn tensor_tests(sandbox: Sandbox, device: &str) -> String {
    let plan = sandbox.json(&format!("bench {device} --dry-run"), 0);
    let mut tests = plan.each("cases", "test");
    tests.retain(|test| test.starts_with("tensor"));
    tests.join(" ")
}

#[test]
fn the_default_run_has_bf16_or_else_f16_where_there_are_matrix_units() {
    for (capability, name, expected) in [
        ("61", "GeForce GTX 1080", ""),
        ("75", "GeForce GTX 1660", ""),
        ("75", "NVIDIA T4G", "tensor.f16"),
        ("80", "A100", "tensor.bf16"),
    ] {
        let sandbox = Sandbox::new().with_cuda().set("SIM_NAME", name);
        assert_eq!(tensor_tests(sandbox.set("SIM_CAPABILITY", capability), "cuda:0"), expected);
    }
    assert_eq!(tensor_tests(Sandbox::new(), "cpu"), "");
}

#[test]
fn each_card_and_driver_gets_the_tensor_kernels_that_it_can_run() {
    // In the order f16, bf16, tf32, f8, i8, f64: a figure, unsupported, or skipped for its driver.
    for (capability, cuda, name, expected) in [
        ("70", "12040", "Tesla V100", "------"),
        ("75", "11040", "GeForce GTX 1660", "------"),
        ("75", "11040", "Tesla T4", "o---o-"),
        ("80", "11040", "A100", "ooo-oo"),
        ("89", "12020", "L4", "ooosoo"),
        ("89", "12040", "L4", "oooooo"),
        ("90", "11080", "H100", "ooosoo"),
        ("100", "12060", "B200", "ooosoo"),
        ("100", "12080", "B200", "oooooo"),
        ("103", "12080", "B300", "ooosoo"),
        ("103", "12090", "B300", "oooooo"),
        ("110", "13000", "Thor", "ooo-oo"),
        ("120", "12080", "RTX 5090", "oooooo"),
    ] {
        let sandbox = Sandbox::new().with_cuda().set("SIM_NAME", name);
        let sandbox = sandbox.set("SIM_CAPABILITY", capability).set("SIM_CUDA_VERSION", cuda);
        let code = if expected.contains('o') { 0 } else { 3 };
        let report = sandbox.json("bench cuda:0 --test tensor --time 1ms", code);
        let statuses = report.each("results", "status");
        let found: String = statuses.iter().map(|status| status[..1].replace('u', "-")).collect();
        assert_eq!(found, expected, "{name}");
        let falls_short = ["90", "100", "103", "110"].contains(&capability)
            && report.result("tensor.f16")["method"]["variant"].to_string().contains("warp_");
        assert_eq!(report.result("tensor.f16").warns("below-ceiling"), falls_short, "{name}");
        assert!(!report.result("tensor.f64").warns("below-ceiling"));
        sandbox.assert_driver_is_content();
    }
}

#[test]
fn a_library_that_pip_installed_is_found() {
    let sandbox = Sandbox::new().with_cuda();
    let arguments = format!("bench cuda:0 --test compute.matrix-f16 {QUICK}");
    sandbox.json(&arguments, 3).result("compute.matrix-f16").is("skipped", "pip install");
    let file =
        sandbox.write("venv/lib/python3.12/site-packages/nvidia/cublas/lib/libcublasLt.so.11", "");
    std::fs::remove_file(&file).unwrap();
    std::os::unix::fs::symlink(sim::cuda(), file).unwrap();
    let venv = sandbox.path("venv");
    let sandbox = sandbox.set("VIRTUAL_ENV", "venv");
    sandbox.json(&arguments, 3);
    let report = sandbox.set("VIRTUAL_ENV", venv).json(&arguments, 0);
    assert_eq!(report.result("compute.matrix-f16")["method"]["variant"], "cuBLASLt 12.8.4");
}

/// The active environment's copy is tried first. It has the same name as the system's.
#[test]
fn a_library_that_will_not_start_hides_no_other() {
    for (package, name, test) in [
        ("nvidia/nccl/lib", "libnccl.so.2", "collective.all-reduce"),
        ("nvidia/cublas/lib", "libcublasLt.so.11", "compute.matrix-f16"),
    ] {
        let pip_path = format!("env/lib/python3.12/site-packages/{package}/{name}");
        for (variable, path) in
            [("VIRTUAL_ENV", pip_path), ("CONDA_PREFIX", format!("env/lib/{name}"))]
        {
            let sandbox = Sandbox::new().with_cuda().set("SIM_CARDS", "2");
            sandbox.write(&path, std::fs::read(sim::refusing(name)).unwrap());
            let environment = sandbox.path("env");
            let sandbox = sandbox.set(variable, environment);
            let arguments = format!("bench cuda:0 --test {test} {QUICK}");
            sandbox.json(&arguments, 3).result(test).is("skipped", "does not start");

            sandbox.write("sim.log", "");
            let sandbox = sandbox.with_library(&sim::cuda(), &[name]);
            sandbox.json(&arguments, 0).result(test).is("ok", "");
            assert_eq!(sandbox.logged("refused: ").len(), 1, "{path}");
        }
    }
}

#[test]
fn a_small_read_goes_round_its_buffer_in_one_launch() {
    let arguments = "bench cuda:0 --test bandwidth.read --size 4KiB,128KiB,1MiB --time 1ms";
    let report = Sandbox::new().with_cuda().json(arguments, 0);
    for (result, kernel) in report.items("results").iter().zip(["reread_l1", "reread_l1", "read_x"])
    {
        assert!(result["method"]["variant"].as_str().unwrap().starts_with(kernel), "{result:#}");
    }
}

#[test]
fn a_power_cap_is_a_condition_of_matrix_work_and_a_warning_elsewhere() {
    let arguments = "bench cuda:0 --test tensor.f16,compute.f32 --time 1ms";
    let sandbox = Sandbox::new().with_cuda().set("SIM_THROTTLE", "4");
    let report = sandbox.json(arguments, 0);
    let tensor = report.result("tensor.f16");
    let idle = &report.device("cuda:0")["readings"];
    assert_eq!(tensor["conditions"]["throttle_reasons"], json!(["power"]));
    assert_eq!(tensor["conditions"]["power_watts"], 285.0);
    for reading in ["clock_hz", "temperature_celsius"] {
        assert!(
            idle[reading].is_number() && tensor["conditions"][reading] == idle[reading],
            "{reading}"
        );
    }
    assert!(!tensor.warns("throttled") && report.result("compute.f32").warns("throttled"));
    sandbox
        .run(arguments)
        .exits(0)
        .prints("at the card's power cap, as is usual for this test, and so at");
    let hot = sandbox.set("SIM_THROTTLE", "36").json(arguments, 0);
    assert!(hot.result("tensor.f16").warns("throttled"));
}

#[test]
fn skip_leaves_tests_out_whatever_names_them() {
    let sandbox = Sandbox::new().with_cuda();
    let plan = |flags: &str| sandbox.json(&format!("bench cuda:0 {flags} --dry-run"), 0);
    assert_eq!(
        plan("--skip alloc,bandwidth,transfer.upload").each("cases", "test"),
        ["transfer.download", "latency.launch", "compute.f32", "tensor.bf16"]
    );
    assert_eq!(
        plan("--test latency,cache.l1 --skip latency.launch,cache").each("cases", "test"),
        ["latency.memory"]
    );
    sandbox
        .run("bench --test cache.l1 --skip cache")
        .refuses("every test that was asked for is skipped");
    sandbox.run("bench --skip tensors").refuses("did you mean 'tensor'");
}

#[test]
fn a_portable_route_has_the_peaks_of_its_card() {
    let sandbox = Sandbox::new()
        .with_cuda()
        .with_library(&sim::opencl(), &["libOpenCL.so", "libOpenCL.so.1"]);
    let native = sandbox.json("info cuda:0", 0);
    let portable = sandbox.json("info opencl:0", 0);
    assert!(native.device("cuda:0")["peak"]["f32_ops_per_s"].is_number());
    for fact in ["peak", "caches", "number_types", "shared_memory_bytes"] {
        assert_eq!(portable.device("opencl:0")[fact], native.device("cuda:0")[fact], "{fact}");
    }
    assert_eq!(portable.each("backends", "name"), ["opencl"]);
    let broken = sandbox.set("SIM_FAULT", "cuInit:crash").json("info opencl:0", 0);
    assert!(broken.device("opencl:0")["peak"]["f32_ops_per_s"].is_null());
}

fn amd_memory_peak(mode: &str) -> Option<f64> {
    let files = [("current_compute_partition", mode)];
    let sandbox = Sandbox::new().with_hip(6).with_bus_card("0001:9b:00.0", "0x1002", &files);
    sandbox.json("info rocm:0", 0).device("rocm:0")["peak"]["memory_bytes_per_s"].as_f64()
}

#[test]
fn an_amd_card_has_a_memory_peak_unless_it_is_partitioned() {
    assert_eq!([amd_memory_peak("SPX\n"), amd_memory_peak("CPX\n")], [Some(1.6384e12), None]);
}
