//! The tensor tests on Blackwell, AMD cards and CPUs, and what each does where its kernel cannot load.

use serde_json::Value;

use crate::support::{Document, Sandbox};

const TENSORS: &str = "--test tensor --time 1ms";

/// In the order f16, bf16, tf32, f8, i8, f64: `o` for a figure, `u` if unsupported, `s` if skipped.
fn statuses(report: &Value) -> String {
    report.each("results", "status").iter().map(|status| &status[..1]).collect()
}

fn b200() -> Sandbox {
    Sandbox::new().with_cuda().set("SIM_CAPABILITY", "100").set("SIM_CUDA_VERSION", "12090")
}

#[test]
fn a_driver_that_refuses_tcgen05_leaves_the_older_kernel_and_a_warning() {
    let sandbox = b200().set("SIM_REFUSED_TARGET", "100");
    let report = sandbox.json(&format!("bench cuda:0 {TENSORS}"), 0);
    assert_eq!(statuses(&report), "ooosoo");
    let result = report.result("tensor.bf16");
    assert!(result["method"]["variant"].as_str().unwrap().starts_with("warp_bf16"));
    assert!(result.warns("below-ceiling"));
}

#[test]
fn a_wrong_sum_from_tcgen05_or_an_amd_kernel_gives_no_figure() {
    let amd = Sandbox::new().with_hip(6).set("SIM_WRONG", "warp");
    // With four units it makes several copies of the product, and only one is wrong.
    let amd = amd.answering("attribute(63)", 0, "4");
    for (sandbox, route) in [(b200().set("SIM_WRONG", "block"), "cuda:0"), (amd, "rocm:0")] {
        let report = sandbox.json(&format!("bench {route} --test tensor.bf16 --time 1ms"), 1);
        report.result("tensor.bf16").is("failed", "wrong answer");
    }
}

#[test]
fn each_amd_card_gets_the_kernels_and_the_peaks_of_its_target() {
    for (target, expected, has_peak) in [
        ("gfx908", "oouuou", true),
        ("gfx90a", "oouuoo", true),
        ("gfx942", "oooooo", true),
        ("gfx950", "oouooo", false),
        ("gfx1030", "uuuuuu", false),
        ("gfx1100", "oouuou", true),
        ("gfx1201", "oouoou", true),
    ] {
        let sandbox = Sandbox::new().with_hip(6).set("SIM_GFX", target);
        let code = if expected.contains('o') { 0 } else { 3 };
        let report = sandbox.json(&format!("bench rocm:0 {TENSORS}"), code);
        assert_eq!(statuses(&report), expected, "{target}");
        let result = report.result("tensor.f16");
        assert_eq!(result["peak"].is_number(), has_peak, "{target}");
        assert_eq!(result.warns("below-ceiling"), target == "gfx950");
        sandbox.assert_driver_is_content();
    }
}

#[test]
fn a_hiprtc_that_rejects_the_matrix_kernels_costs_no_other() {
    let sandbox = Sandbox::new().with_hip(6).set("SIM_FAULT", "hiprtcCompileProgram:6:1");
    let report = sandbox.json("bench rocm:0 --test compute.f32,tensor.f16 --time 1ms", 3);
    report.result("compute.f32").is("ok", "");
    report.result("tensor.f16").is("skipped", "told to fail");
}

#[test]
fn an_amd_cards_vector_peak_is_no_floor() {
    let sandbox = Sandbox::new().with_hip(6).set("SIM_GFX", "gfx1100");
    let mut report = sandbox.json("bench rocm:0 --test compute.f32 --time 1ms", 0);
    let result = &mut report["results"][0];
    result["value"] = (0.45 * result["peak"].as_f64().unwrap()).into();
    let judged =
        sandbox.save("a.json", &report).json("check a.json --healthy --test compute.f32", 3);
    let gap = judged.find("not_checked", "subject", "compute.f32");
    assert!(gap["reason"].as_str().unwrap().contains("no minimum is known"));
}

#[test]
fn a_cpu_gives_a_figure_for_each_number_type_that_it_lists() {
    let arguments = "bench cpu --test tensor,compute.f32 --threads 1 --time 1ms";
    let report = Sandbox::new().json(arguments, 0);
    for number in ["bf16", "i8"] {
        let result = report.result(&format!("tensor.{number}"));
        if report.device("cpu").items("number_types").contains(&number.into()) {
            result.is("ok", "");
            assert_eq!(result["params"]["threads"], 1);
        } else {
            result.is("unsupported", "dot-product instructions");
        }
    }
}
