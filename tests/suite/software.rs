//! The portable backends on real software drivers, and under their checkers.

use crate::support::{Document, QUICK, Sandbox, needs, sim};

fn both() -> Option<Sandbox> {
    Sandbox::new().with_lavapipe()?.with_pocl()
}

#[test]
fn software_is_labelled_and_never_counts_as_a_gpu() {
    let Some(sandbox) = both() else { return };
    let run = sandbox.run("list").exits(0).stays_plain().prints("cpu *").prints("No hardware GPU");
    assert_eq!(run.stderr, "");
    let report = sandbox.json("list", 0);
    assert_eq!(report.each("devices", "kind"), ["cpu", "software", "software"]);
    if cfg!(target_arch = "x86_64") {
        assert_eq!(report.device("opencl:0")["vendor"], report.device("cpu")["vendor"]);
    }
    assert_eq!(report.device("vulkan:0")["aliases"][0], "wgpu:0");
    assert!(report.device("vulkan:0")["memory"]["total_bytes"].as_u64().unwrap() > 0);
    sandbox
        .run("bench gpu:0")
        .exits(3)
        .complains("no hardware GPU was found; software, not counted: vulkan:0, opencl:0");
    sandbox.run("bench metal:0").exits(3).complains("Metal exists only on Apple's systems");
    assert_eq!(
        sandbox.json("bench webgpu vulkan --test compute.f32 --dry-run", 0).each("cases", "route"),
        ["vulkan:0"]
    );
}

#[test]
fn listing_needs_no_loader() {
    let Some(sandbox) = both() else { return };
    // A file that is no library stops the search, as if there were none.
    for name in ["libvulkan.so.1", "libOpenCL.so.1"] {
        sandbox.write(&format!("lib/{name}"), "");
    }
    let run = sandbox.run("list --json").exits(0);
    run.json().backend("wgpu").is("absent", "libvulkan.so.1");
    run.json().backend("opencl").is("absent", "libOpenCL.so.1");
    assert_eq!((run.json().each("devices", "id"), &*run.stderr), (vec!["cpu"], ""));
}

#[test]
fn one_adapter_under_two_driver_files_is_one_row() {
    let Some(sandbox) = Sandbox::new().with_lavapipe() else { return };
    let files =
        [sandbox.path("lavapipe.json"), sandbox.write("again.json", sandbox.read("lavapipe.json"))];
    let report =
        sandbox.set("VK_ICD_FILENAMES", std::env::join_paths(files).unwrap()).json("list", 0);
    assert_eq!(report.each("devices", "id"), ["cpu", "vulkan:0"]);
}

#[test]
fn a_crashing_driver_fails_only_its_backend() {
    let Some(sandbox) = both() else { return };
    let manifest = serde_json::json!({"file_format_version": "1.0.0", "ICD": {"library_path": sim::icd(), "api_version": "1.3.0"}});
    sandbox.write("lavapipe.json", manifest.to_string());
    let sandbox = sandbox.set("SIM_FAULT", "icd:crash");
    let report = sandbox.json("list", 0);
    report.backend("wgpu").is("failed", "crashed with SIGSEGV");
    assert_eq!(report.each("devices", "id"), ["cpu", "opencl:0"]);
    sandbox.write("lib/broken.icd", sim::icd().to_str().unwrap());
    sandbox.json("list", 0).backend("opencl").is("failed", "crashed with SIGSEGV");
}

#[test]
fn vulkans_validation_layer_finds_nothing() {
    let Some(sandbox) = Sandbox::new().with_lavapipe() else { return };
    let Some(_) = needs(
        "Vulkan's validation layer",
        ["/usr/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json"],
    ) else {
        return;
    };
    // At the info level the layer announces itself, which shows that it was listening.
    sandbox.write("vk_layer_settings.txt", "khronos_validation.report_flags = error,warn,info\nkhronos_validation.debug_action = VK_DBG_LAYER_ACTION_LOG_MSG\nkhronos_validation.log_filename = stdout\n");
    let run = sandbox
        .set("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
        .run(&format!("bench vulkan:0 --test all {QUICK} -v"));
    let run = run.exits(0).complains("Validation Information");
    assert!(
        !run.stderr.contains("Validation Error") && !run.stderr.contains("Validation Warning"),
        "{}",
        run.stderr
    );
}

/// lavapipe binds at most 128 MiB, so this takes two bindings.
#[test]
fn a_buffer_larger_than_a_binding_is_walked_whole() {
    let Some(sandbox) = Sandbox::new().with_lavapipe() else { return };
    let report = sandbox
        .json("bench vulkan:0 --test bandwidth --skip bandwidth.copy --size 129MiB --time 1ms", 0);
    assert_eq!(report.result("bandwidth.write")["params"]["size_bytes"], 129 << 20);
}

#[test]
fn opencl_fills_and_checks_on_the_device() {
    let Some(sandbox) = Sandbox::new().with_pocl() else { return };
    let report =
        sandbox.json("bench opencl:0 --test bandwidth,transfer --size 3000000 --time 1ms", 0);
    assert_eq!(report.each("results", "status"), ["ok"; 9]);
}

/// After a `clFlush`, the `clFinish` of Mesa 22's Rusticl does not wait.
#[test]
fn opencl_stops_its_clock_only_when_the_work_has_ended() {
    let Some(sandbox) = Sandbox::new().with_rusticl() else { return };
    let sandbox = sandbox.set("OPENCL_DYLIB_PATH", sim::opencl_watcher());
    sandbox.json("bench opencl:0 --test bandwidth.read,transfer --size 2MiB --time 1ms", 0);
    assert!(!sandbox.logged("timed: ").is_empty());
    sandbox.assert_driver_is_content();
}

#[test]
fn cooperative_matrices_give_the_exact_product() {
    let Some(sandbox) = Sandbox::new().with_new_lavapipe() else { return };
    let report = sandbox.json("bench vulkan:0 --test tensor --time 1ms", 0);
    let method = &report.result("tensor.f16")["method"];
    assert!(method["variant"].as_str().unwrap().starts_with("cooperative 8 x 8"), "{report:#}");
    report.result("tensor.i8").is("unsupported", "WGSL has no i8 matrices");
}

/// Oclgrind claims to be both CPU and GPU, so it runs both families of kernels.
#[test]
fn oclgrind_finds_no_bad_access_or_race() {
    let libraries = [
        "/usr/lib/oclgrind/liboclgrind-rt-icd.so",
        "/usr/lib/x86_64-linux-gnu/oclgrind/liboclgrind-rt-icd.so",
    ];
    let Some(library) = needs("Oclgrind", libraries) else { return };
    let sandbox = Sandbox::new().set("OCLGRIND_DATA_RACES", "1").set("OCLGRIND_CHECK_API", "1");
    sandbox.write("lib/oclgrind.icd", library.to_str().unwrap());
    let run = sandbox.run("bench opencl:0 --test bandwidth,cache.l1,cache.shared,transfer,latency,compute.f32,compute.f64 --size 20544 --time 1ms --json -v").exits(0);
    assert_eq!(run.stderr, "");
    assert_eq!(run.json().device("opencl:0")["name"], "Oclgrind Simulator");
    assert!(run.json().each("results", "status").iter().all(|status| *status == "ok"));
}
