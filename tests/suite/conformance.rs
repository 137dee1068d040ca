//! One suite for every backend. Each test checks every variant of its kernel before it
//! measures, so a passing result covers them all.

use devtool::MemoryKind::{self, Device, Managed, Pinned};
use serde_json::Value;

use crate::support::{Document, Sandbox, buffers, sim};

/// A size that is not a multiple of any tile or page.
const SIZE: u64 = 300_096;

const ON_A_CPU: &str = "alloc.raw alloc.touch alloc.cached bandwidth.read bandwidth.write \
    bandwidth.copy bandwidth.triad cache.l1 cache.l2 cache.l3 latency.memory latency.loaded \
    latency.cores numa.read \
    numa.latency compute.f64 compute.f32 compute.f16 compute.i32 tensor.bf16 tensor.i8";
const ON_A_DISK: &str = "disk.read disk.write disk.random-read disk.random-write disk.latency \
    disk.files disk.checkpoint";
const ON_AN_ACCELERATOR: &str = "alloc.raw alloc.touch alloc.cached alloc.pinned alloc.managed \
    alloc.pool bandwidth.read bandwidth.write bandwidth.copy bandwidth.triad \
    cache.l1 cache.l2 cache.l3 cache.shared transfer.upload \
    transfer.download transfer.upload-pageable transfer.download-pageable transfer.duplex \
    latency.memory latency.launch compute.f64 compute.f32 compute.f16 compute.i32 \
    compute.matrix-f16 compute.matrix-bf16 compute.matrix-tf32 compute.matrix-f8 \
    compute.matrix-i8 compute.matrix-f64 tensor.f16 tensor.bf16 tensor.tf32 tensor.f8 tensor.i8 \
    tensor.f64";

/// `lacks` are the tests, or the starts of their names, that must be unsupported. Those in
/// `may_lack` depend on the machine. All others must give a figure.
fn conform(sandbox: Sandbox, route: &str, kinds: &[MemoryKind], lacks: &[&str], may_lack: &[&str]) {
    let is_original = sandbox.run_inside(|| {
        let device = devtool::device(route).unwrap();
        buffers::behave_like_arrays(&device, kinds);
        buffers::refuse_absurd_sizes(&device);
        if !route.starts_with("disk") {
            buffers::keep_their_books(&device);
        }
    });
    if !is_original {
        return;
    }
    // A library's devices stay open to the end, so there only memory counts as leaked.
    assert_eq!([sandbox.logged("violation"), sandbox.logged("leak: memory")].concat(), [""; 0]);
    sandbox.write("sim.log", "");

    let report = sandbox.json(&format!("bench {route} --test all --size {SIZE} --time 1ms"), 0);
    let expected = match route.split(':').next() {
        Some("cpu") => ON_A_CPU,
        Some("disk") => ON_A_DISK,
        _ => ON_AN_ACCELERATOR,
    };
    let mut tests = report.each("results", "test");
    // An axis gives a test several results.
    tests.dedup();
    let mut expected: Vec<&str> = expected.split(' ').collect();
    // One core makes no pair of cores, and a kernel without NUMA has no pair of nodes.
    let may_be_absent = ["latency.cores", "numa.read", "numa.latency"];
    expected.retain(|test| !may_be_absent.contains(test) || tests.contains(test));
    assert_eq!(tests, expected);
    assert_eq!(report["complete"], true);
    for result in report.items("results") {
        assert_eq!(result["route"], route);
        report.device(result["device"].as_str().unwrap());
        if is_among(result, lacks) {
            result.is("unsupported", " ");
        } else if is_among(result, may_lack) && result["status"] != "ok" {
            result.is(if result["status"] == "skipped" { "skipped" } else { "unsupported" }, " ");
        } else {
            has_a_sound_figure(result);
        }
    }
    let keys: std::collections::HashSet<_> = report.each("results", "key").into_iter().collect();
    assert_eq!(keys.len(), report.items("results").len());
    sandbox.assert_driver_is_content();
}

fn is_among(result: &Value, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| result["test"].as_str().unwrap().starts_with(prefix))
}

fn has_a_sound_figure(result: &Value) {
    result.is("ok", "");
    let mut samples: Vec<f64> =
        result.items("samples").iter().map(|sample| sample.as_f64().unwrap()).collect();
    samples.sort_by(f64::total_cmp);
    assert!(samples.len() >= 3 && samples[0] > 0.0, "{result:#}");
    let median = (samples[(samples.len() - 1) / 2] + samples[samples.len() / 2]) / 2.0;
    assert!((result["value"].as_f64().unwrap() / median - 1.0).abs() < 1e-9, "{result:#}");
    assert!(
        ["timer", "variant", "counts"].iter().all(|field| result["method"][field].is_string()),
        "{result:#}"
    );
    assert_eq!(result["p99"].is_number(), result["unit"] == "s");
    let takes_size = result["key"].as_str().unwrap().contains("size_bytes");
    if takes_size && let Some(bytes) = result["params"]["size_bytes"].as_u64() {
        assert!((SIZE * 8 / 10..=SIZE).contains(&bytes), "{result:#}");
    }
}

#[test]
fn cpu() {
    conform(
        Sandbox::new(),
        "cpu",
        &[Device],
        &[],
        &["compute.f16", "cache", "tensor", "latency.loaded", "latency.cores", "numa"],
    );
}

#[test]
fn disk() {
    let route = format!("disk:{}", env!("CARGO_TARGET_TMPDIR"));
    conform(
        Sandbox::new(),
        if route.contains(' ') { "disk:." } else { &route },
        &[Device],
        &[],
        &[],
    );
}

#[test]
fn cuda() {
    conform(
        Sandbox::new().with_hopper().with_cublas(),
        "cuda:0",
        &[Device, Pinned, Managed],
        &["cache.l3"],
        &[],
    );
}

#[test]
fn rocm() {
    conform(
        Sandbox::new()
            .with_hip(6)
            .with_library(&sim::hip(6), &["libhipblaslt.so.1"])
            .set("SIM_GFX", "gfx942"),
        "rocm:0",
        &[Device, Pinned, Managed],
        &["cache.l3"],
        &[],
    );
}

#[test]
fn oneapi() {
    let Some(sandbox) = Sandbox::new().with_level_zero() else { return };
    let lacks = [
        "alloc.pool",
        "bandwidth.read",
        "bandwidth.write",
        "bandwidth.triad",
        "latency",
        "compute",
        "cache",
        "tensor",
    ];
    conform(sandbox, "oneapi:0", &[Device, Pinned, Managed], &lacks, &[]);
}

#[test]
fn opencl() {
    let Some(sandbox) = Sandbox::new().with_pocl() else { return };
    conform(
        sandbox,
        "opencl:0",
        &[Device, Pinned],
        &["alloc.managed", "alloc.pool", "compute.matrix", "tensor"],
        &["compute.f16", "cache.l2", "cache.l3"],
    );
}

#[test]
fn rusticl() {
    let Some(sandbox) = Sandbox::new().with_rusticl() else { return };
    conform(
        sandbox,
        "opencl:0",
        &[Device, Pinned],
        &["alloc.managed", "alloc.pool", "compute.matrix", "tensor"],
        &["compute.f16", "compute.f64", "cache.l2", "cache.l3", "cache.shared"],
    );
}

#[test]
fn vulkan() {
    let Some(sandbox) = Sandbox::new().with_lavapipe() else { return };
    conform(
        sandbox,
        "vulkan:0",
        &[Device, Pinned],
        &["alloc.managed", "alloc.pool", "transfer.duplex", "compute.matrix"],
        &["tensor", "cache.l2", "cache.l3"],
    );
}
