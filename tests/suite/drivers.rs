//! The native backends on their simulated drivers: facts, selection and wrong answers.

use serde_json::json;

use crate::support::{DEVTOOL, Document, QUICK, Run, Sandbox, needs_program, sim};

fn two_cards() -> Sandbox {
    Sandbox::new().with_cuda().set("SIM_CARDS", "2")
}

#[test]
fn cuda_facts_come_from_the_driver_without_a_context() {
    let sandbox = two_cards();
    let report = sandbox.json("info cuda:1", 0);
    let card = report.device("cuda:1");
    for (field, expected) in [
        ("uuid", json!("GPU-a1a1a1a1-a1a1-a1a1-a1a1-a1a1a1a1a1a1")),
        ("pci", json!("0000:9a:00.0")),
        ("vendor", json!("nvidia")),
        ("architecture", json!("Ampere")),
        ("compute_capability", json!("8.0")),
        ("compute_units", json!(2)),
        ("warp_size", json!(32)),
        ("tensor_cores", json!(true)),
        ("number_types", json!(["f64", "f32", "tf32", "f16", "bf16", "i32", "i8"])),
        ("driver_version", json!("470.57.02 (CUDA 11.4)")),
    ] {
        assert_eq!(card[field], expected, "{field}");
    }
    assert_eq!(card["peak"]["memory_bytes_per_s"], 2.0 * 2e9 * 2048.0 / 8.0);
    assert_eq!(card["peak"]["f32_ops_per_s"], 2.0 * 5e8 * 2.0 * 64.0);
    // NVML numbers the cards the other way round.
    let free = |id| report.device(id)["memory"]["available_bytes"].as_u64().unwrap() >> 20;
    assert_eq!((free("cuda:0"), free("cuda:1")), (63, 62));
    sandbox
        .run("list")
        .exits(0)
        .stays_plain()
        .prints("cuda:1 * Simulated CUDA card nvidia gpu 64 MiB 62 MiB")
        .prints("Total GPU memory: 128 MiB on 2 GPUs");
    sandbox.run("info").exits(0).stays_plain().prints("Peak bandwidth unknown 1.02 TB/s");
    sandbox.run("watch --count 1").exits(0);
    sandbox
        .run("bench all --test all --dry-run")
        .exits(0)
        .stays_plain()
        .prints("transfer.peer to cuda:0");
    assert_eq!(sandbox.logged("context"), [""; 0]);
}

#[test]
fn names_resolve_to_the_card() {
    let sandbox = two_cards();
    for (name, route) in
        [("gpu:0", "cuda:1"), ("auto", "cuda:1"), ("GPU-a0a0", "cuda:0"), ("pci:9B:00.0", "cuda:0")]
    {
        assert_eq!(
            sandbox
                .json(&format!("bench {name} --test compute.f32 --dry-run"), 0)
                .each("cases", "route"),
            [route]
        );
    }
    sandbox
        .run("bench cuda:9")
        .exits(3)
        .complains("cuda:9: no such device; cuda has cuda:1, cuda:0");
    sandbox.run("info gpu:2").exits(3).complains("this machine has cuda:1, cuda:0");
    let report = sandbox.json(&format!("bench all --test transfer.upload {QUICK}"), 0);
    assert_eq!(report.each("results", "status"), ["unsupported", "ok", "ok"]);
}

#[test]
fn default_sizes_shrink_to_the_card_and_figures_have_their_share_of_peak() {
    let sandbox = Sandbox::new().with_cuda();
    let report = sandbox.json("bench --time 1ms", 0);
    let triad = report.result("bandwidth.triad");
    assert_eq!(
        (&triad["params"]["size_bytes"], &triad["peak"]),
        (&json!(16 << 20), &json!(1.024e12))
    );
    assert!(triad.warns("shrunk") && triad["method"]["timer"] == "device");
    report.find("results", "key", "alloc.raw,size_bytes=268435456").is("skipped", "64 MiB is free");
    assert_eq!(
        report.each("results", "status").iter().filter(|status| **status == "ok").count(),
        13
    );
    sandbox.assert_driver_is_content();
}

#[test]
fn a_figure_beyond_the_memorys_peak_fails() {
    let sandbox = Sandbox::new().with_cuda().set("SIM_MEMORY_KHZ", "1");
    sandbox
        .json("bench cuda:0 --test bandwidth.read --size 1MiB --time 1ms", 1)
        .result("bandwidth.read")
        .is("failed", "beyond the memory's peak");
    assert!(
        sandbox
            .json(&format!("bench cuda:0 --test bandwidth.read {QUICK}"), 0)
            .result("bandwidth.read")["peak"]
            .is_null()
    );
}

#[test]
fn peers_are_a_matrix_that_tells_the_path() {
    let arguments = format!("bench gpus --test transfer.peer {QUICK}");
    let sandbox = two_cards();
    let report = sandbox.json(&arguments, 0);
    assert_eq!(
        report.each("results", "key"),
        [
            "transfer.peer,peer=cuda:0,size_bytes=65536",
            "transfer.peer,peer=cuda:1,size_bytes=65536"
        ]
    );
    assert_eq!(report.result("transfer.peer")["params"]["direct"], true);
    sandbox.assert_driver_is_content();
    sandbox
        .set("SIM_NO_PEERS", "1")
        .run(&arguments)
        .exits(0)
        .stays_plain()
        .prints("cuda:1 cuda:0 cuda:1 -")
        .prints("* staged through the host");
    let amd = Sandbox::new().with_hip(6).set("SIM_CARDS", "2");
    assert_eq!(amd.json(&arguments, 0).each("results", "status"), ["ok", "ok"]);
    amd.assert_driver_is_content();
    Sandbox::new()
        .with_cuda()
        .json(&arguments, 3)
        .result("transfer.peer")
        .is("unsupported", "no second GPU");
}

#[test]
fn a_sweep_is_a_chart_with_the_caches_marked() {
    let sandbox = Sandbox::new().with_cuda().set("SIM_MEMORY_MIB", "2");
    let run = sandbox
        .run("bench cuda:0 --sweep --test bandwidth.read --time 1ms -o sweep.json")
        .exits(0)
        .stays_plain();
    let marked: Vec<_> = run.stdout.lines().filter(|line| line.contains("<- L2 64 KiB")).collect();
    assert!(matches!(marked[..], [line] if line.trim_start().starts_with("64 KiB █")), "{run:?}");
    let report: serde_json::Value = serde_json::from_str(&sandbox.read("sweep.json")).unwrap();
    let sizes: Vec<_> = report
        .items("results")
        .iter()
        .map(|result| result["params"]["size_bytes"].as_u64().unwrap())
        .collect();
    assert_eq!(sizes, (12..=20).map(|power| 1 << power).collect::<Vec<u64>>());
}

#[test]
fn old_cards_and_missing_libraries_say_so() {
    let arguments = format!("bench cuda:0 --test compute {QUICK}");
    let report = Sandbox::new().with_cuda().set("SIM_CAPABILITY", "50").json(&arguments, 0);
    report.result("compute.f32").is("ok", "");
    report.result("compute.f16").is("unsupported", "5.3");
    report.result("compute.matrix-bf16").is("unsupported", "bf16");
    let refusing = Sandbox::new().with_cuda().with_cublas().set("SIM_FAULT", "cublasLtCreate:1");
    refusing.json(&arguments, 0).result("compute.matrix-f16").is("skipped", "pip install");
    Sandbox::new()
        .with_cuda()
        .set("SIM_CUDA_VERSION", "11020")
        .json("info cuda:0", 3)
        .backend("cuda")
        .is("failed", "only CUDA 11.2");
    let old_nvml =
        Sandbox::new().with_cuda().with_library(&sim::nvml(true), &["libnvidia-ml.so.1"]);
    assert_eq!(
        old_nvml.json("info cuda:0", 0).device("cuda:0")["memory"]["available_bytes"],
        63 << 20
    );
}

#[test]
fn every_hip_release_and_wave_size_works() {
    for (release, gfx, wave) in [(5, "gfx906", 64), (6, "gfx1100", 32), (7, "gfx942", 64)] {
        let sandbox = Sandbox::new().with_hip(release).with_hiprtc().set("SIM_GFX", gfx);
        let report = sandbox.json(&format!("bench hip --test bandwidth.triad {QUICK}"), 0);
        let card = report.device("rocm:0");
        assert_eq!(
            (&card["architecture"], &card["warp_size"], &card["vendor"]),
            (&json!(gfx), &json!(wave), &json!("amd"))
        );
        assert_eq!(
            (&card["driver_version"], &card["tensor_cores"]),
            (&json!(format!("HIP {release}.2")), &json!(release > 5))
        );
        sandbox.assert_driver_is_content();
    }
    let arguments = format!("bench rocm:0 --test transfer.upload,compute.f32 {QUICK}");
    let report =
        Sandbox::new().with_hip(6).set("SIM_FAULT", "hiprtcCompileProgram:6").json(&arguments, 1);
    report.result("compute.f32").is("failed", "error: told to fail");
    report.result("transfer.upload").is("ok", "");
}

#[test]
fn oneapi_copies_and_points_to_opencl_for_kernels() {
    let Some(sandbox) = Sandbox::new().with_level_zero() else { return };
    let report = sandbox.json(&format!("bench xpu {QUICK}"), 0);
    report.result("compute.f32").is("unsupported", "OpenCL");
    let method = &report.result("bandwidth.copy")["method"];
    assert_eq!(
        (&method["variant"], &method["timer"]),
        (&json!("the driver's copy"), &json!("device"))
    );
    let card = report.device("oneapi:0");
    assert_eq!(
        (&card["pci"], &card["compute_units"], &card["clock_hz"]),
        (&json!("0002:9b:00.0"), &json!(112), &json!(2_400_000_000u64))
    );
    assert_eq!(
        (&card["name"], &card["number_types"]),
        (&json!("Simulated Intel card"), &json!(["f32", "f16", "i32"]))
    );
    assert_eq!(
        (&card["shared_memory_bytes"], &card["warp_size"], &card["memory"]["shared"]),
        (&json!(65_536), &json!(16), &json!(false))
    );
}

#[test]
fn copies_that_do_nothing_are_a_wrong_answer() {
    let Some(sandbox) = Sandbox::new().with_level_zero() else { return };
    // At this length, a sample of such copies would hold millions of them.
    let arguments = "bench xpu --test bandwidth.copy,transfer --size 2MiB --time 10s";
    let report = sandbox.set("SIM_WRONG", "idle-copy").json(arguments, 1);
    assert_eq!(report.items("results").len(), 6);
    for result in report.items("results") {
        result.is("failed", "wrong answer: word 0 is");
    }
}

#[test]
fn a_mig_slice_has_its_own_memory_and_an_integrated_card_the_hosts() {
    let report = Sandbox::new().with_cuda().set("SIM_MIG", "1").json("info MIG-b0b0", 0);
    assert_eq!(report.device("cuda:0")["memory"]["available_bytes"], 63 << 20);
    let refusing = Sandbox::new()
        .with_cuda()
        .set("SIM_MIG", "1")
        .set("SIM_FAULT", "nvmlDeviceGetMemoryInfo_v2:4");
    assert!(refusing.json("info gpu:0", 0).device("cuda:0")["memory"]["available_bytes"].is_null());

    let jetson = Sandbox::new().with_cuda().set("SIM_INTEGRATED", "1").set("SIM_BUSY_LINK", "101");
    let jetson =
        jetson.with_tree(&[("proc/meminfo", "MemTotal: 65536 kB\nMemAvailable: 40960 kB")]);
    jetson
        .run("list")
        .exits(0)
        .prints("gpu 64 MiB 40 MiB")
        .prints("Total GPU memory: shared with the CPU on 1 GPU");
    let report = jetson.json("bench gpu:0 --test transfer.upload --time 1ms", 0);
    let upload = report.result("transfer.upload");
    assert!(!upload.warns("narrow-link") && upload["peak"].is_null());
    assert_eq!(upload["params"]["size_bytes"], 8 << 20);
}

#[test]
fn a_drivers_text_cannot_steer_the_terminal() {
    let sandbox = Sandbox::new()
        .with_cuda()
        .set("SIM_NAME", "Card\x1b]0;x\x07\x1b[2J\u{9b}\r\n\u{202E}9")
        .set("SIM_FAULT", "cuInit:print");
    for arguments in
        ["list -v", "info", "doctor", "watch --count 1", &format!("bench --test alloc.raw {QUICK}")]
    {
        let run = sandbox.run(arguments);
        assert!(
            !format!("{}{}", run.stdout, run.stderr)
                .contains(['\x1b', '\x07', '\r', '\u{9b}', '\u{202E}']),
            "{run:?}"
        );
    }
    sandbox.run("list -v").complains("cuda: �[2J{\"noise\": �[31ma driver's remark");
    let run = sandbox.run("list --json");
    assert!(!run.stdout.contains(['\x1b', '\u{9b}']) && run.stderr.is_empty());
    assert!(run.json().device("cuda:0")["name"].as_str().unwrap().contains("\x1b[2J\u{9b}"));
}

#[test]
fn an_amd_card_has_rocminfos_uuid_and_its_infinity_cache() {
    let node = "sys/class/kfd/kfd/topology/nodes/1";
    let sandbox = Sandbox::new().with_hip(6).with_tree(&[
        (&format!("{node}/properties"), "domain 1\nlocation_id 39680\n"),
        (&format!("{node}/caches/0/properties"), "level 3\nsize 262144\n"),
    ]);
    let report = sandbox.json("info rocm:0", 0);
    let card = report.device("rocm:0");
    assert_eq!(card["uuid"], "GPU-ccccccccccccccc0");
    assert_eq!(card.items("caches").last().unwrap()["size_bytes"], 256 << 20);
    assert!(
        sandbox.set("SIM_NO_SERIAL", "1").json("info rocm:0", 0).device("rocm:0")["uuid"].is_null()
    );
}

#[test]
fn a_card_on_nvlink_c2c_is_not_judged_by_its_pcie_link() {
    for (c2c, has_peak) in [("0", true), ("1", false)] {
        let report = Sandbox::new().with_cuda().set("SIM_C2C", c2c).json("info cuda:0", 0);
        assert_eq!(report.device("cuda:0")["peak"]["link_bytes_per_s"].is_number(), has_peak);
    }
}

#[test]
fn a_stub_by_the_toolkits_name_hides_no_driver() {
    let sandbox = Sandbox::new().with_cuda().with_library(&sim::hiprtc(), &["libcuda.so"]);
    sandbox.json("list", 0).backend("cuda").is("ok", "");
}

#[test]
fn rocm_is_the_best_route_only_with_hiprtc_which_hip_path_may_name() {
    let sandbox = Sandbox::new().with_hip(7).set("SIM_AMD", "1").unset("CUDA_VISIBLE_DEVICES");
    let sandbox = sandbox.with_library(&sim::opencl(), &["libOpenCL.so", "libOpenCL.so.1"]);
    // A machine with ROCm has a real one to find.
    let has_compiler =
        sandbox.run(&format!("bench rocm:0 --test compute.f32 {QUICK}")).code != Some(3);
    let report = sandbox.json("info gpu:0", 0);
    let card = report.device(if has_compiler { "rocm:0" } else { "opencl:0" });
    assert!(card["peak"]["memory_bytes_per_s"].is_number(), "{card:#}");
    sandbox.write("sdk/lib/libhiprtc.so.7.1", std::fs::read(sim::hiprtc()).unwrap());
    let sdk = sandbox.path("sdk");
    let report =
        sandbox.set("HIP_PATH", sdk).json(&format!("bench gpu:0 --test compute.f32 {QUICK}"), 0);
    assert_eq!(report.each("results", "route"), ["rocm:0"]);
}

#[test]
fn figures_say_what_they_leave_out() {
    let report = Sandbox::new()
        .with_cuda()
        .json(&format!("bench cuda:0 --test alloc.raw,transfer {QUICK}"), 0);
    assert!(
        report.result("transfer.upload")["peak"].is_number()
            && !report.result("alloc.raw").warns("lazy-alloc")
    );
    assert!(report.result("transfer.upload-pageable")["peak"].is_null());
    let Some(sandbox) = Sandbox::new().with_pocl() else { return };
    let run =
        sandbox.run(&format!("bench opencl:0 --test alloc.raw,alloc.touch {QUICK} -o saved.json"));
    run.exits(0).prints("only at first use");
    assert_eq!(sandbox.read("saved.json").matches("lazy-alloc").count(), 1);
}

#[test]
fn the_script_for_real_cards_ends_and_keeps_what_it_has_when_a_card_hangs() {
    let Some(python) = needs_program("python3") else { return };
    let sandbox = Sandbox::new().with_cuda().set("SIM_FAULT", "cuMemAlloc_v2:hang");
    let mut script = sandbox.command(python);
    script.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/hardware"));
    let run = Run::from(script.args([DEVTOOL, "saved", "--minutes", "0.3"]).output().unwrap());
    // The machine's own nvidia-smi does not know this card, and that is a disagreement.
    assert!([Some(1), Some(3)].contains(&run.code), "{run:?}");
    assert!(sandbox.read("saved/summary.txt").contains("Time ran out in: devtool bench cuda:0"));
    assert!(sandbox.read("saved/doctor.json").contains("Simulated CUDA card"));
    sandbox.assert_no_process_is_left();
}
