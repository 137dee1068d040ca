//! `stress` chooses its load by the power that it draws, and a pass says whether the card was hot.

use serde_json::{Value, json};

use crate::support::{Document, Sandbox};

const BRIEFLY: &str = "stress --test compute --time 1ms";

/// Its memory is so small that the library's matrices are quick to multiply on the host.
fn card() -> Sandbox {
    Sandbox::new().with_cuda().set("SIM_MEMORY_MIB", "10").answering("pace", 0, "10")
}

fn gaps<'a>(report: &'a Value, subject: &str) -> Vec<&'a str> {
    let own = report.items("not_checked").iter().filter(|gap| gap["subject"] == subject);
    own.map(|gap| gap["reason"].as_str().unwrap()).collect()
}

#[test]
fn the_load_that_draws_most_is_chosen_and_a_hot_one_ends_the_search() {
    // These are the percentages for our matrix kernel, the library and the squares.
    for (draws, load, tried) in [
        (["92", "99", "99"], "matrix", "warp_f16"),
        (["50", "95", "99"], "library", "warp_f16 gemm"),
        (["50", "60", "80"], "f32", "warp_f16 gemm arithmetic_squares"),
        (["80", "83", "40"], "matrix", "warp_f16 gemm arithmetic_squares"),
    ] {
        let mut sandbox = card().with_cublas();
        for (family, percent) in ["warp", "gemm", "arithmetic"].iter().zip(draws) {
            sandbox = sandbox.answering(&format!("draw({family})"), 0, percent);
        }
        let report = sandbox.json(BRIEFLY, 0);
        let params = &report.result("stress.compute")["params"];
        assert_eq!(params, &json!({"load": load, "memory_traffic": true}), "{draws:?}");
        let mut beside_a_copy = sandbox.logged("beside: ");
        beside_a_copy.retain(|kernel| !kernel.starts_with("read"));
        assert_eq!(beside_a_copy.join(" "), tried);
        sandbox.assert_driver_is_content();
    }
}

#[test]
fn without_a_reading_of_power_the_first_load_runs_and_the_cooling_is_not_checked() {
    let sandbox = card().answering("nvmlDeviceGetPowerUsage", 3, "").answering("draw", 0, "10");
    let report = sandbox.json(BRIEFLY, 0);
    assert_eq!(report.result("stress.compute")["params"]["load"], "matrix");
    assert_eq!(gaps(&report, "cooling"), ["the card's power or its limit was not read"]);
}

#[test]
fn a_wrong_copy_or_one_wrong_bit_from_the_library_fails_the_card() {
    let report = card().set("SIM_WRONG", "driver-copy").json(BRIEFLY, 1);
    report.result("stress.compute").is("failed", "in the copy beside the arithmetic");
    let library = || card().with_cublas().answering("draw(warp)", 0, "50");
    let report = library().set("SIM_GEMM_FLIP", "5").json(BRIEFLY, 1);
    report.result("stress.compute").is("failed", "in the library's product");
    // A library whose last bits differ from the start cannot be checked by its checksum.
    let report = library().set("SIM_GEMM_FLIP", "2").json(BRIEFLY, 0);
    assert_eq!(report.result("stress.compute")["params"]["load"], "f32");
}

#[test]
fn a_b200_at_a_quarter_of_its_limit_is_inconclusive() {
    let b200 = card().set("SIM_CAPABILITY", "100").set("SIM_CUDA_VERSION", "12080");
    let sandbox = b200.set("SIM_NAME", "NVIDIA B200").answering("draw", 0, "25");
    let run = sandbox.run("stress --test compute --time 4s").exits(3);
    run.prints("Of limit").prints("75 W 25%").prints("only 25% of its power limit");
}

#[test]
fn the_share_of_the_limit_and_the_caps_decide_the_verdict() {
    let sandbox = card();
    let hot = sandbox.json("stress --test compute --time 4s", 0);
    assert_eq!(gaps(&hot, "cooling"), [""; 0]);
    for (watts, reason, code, warns, gap) in [
        (225.0, None, 0, false, None),
        (224.0, None, 0, true, Some("only 74%")),
        (100.0, None, 0, true, Some("only 33%")),
        (99.0, None, 3, true, Some("only 33%")),
        (90.0, Some("power"), 0, false, None),
        (90.0, Some("clock-setting"), 0, false, Some("a cap on its clock")),
    ] {
        let mut report = hot.clone();
        for point in report["results"][0]["series"].as_array_mut().unwrap() {
            point["power_watts"] = json!(watts);
            point["throttle_reasons"] = json!(Vec::from_iter(reason));
        }
        let judged = sandbox.save("a.json", &report).json("check a.json --healthy", code);
        let has_sign = judged.items("verdicts").iter().any(|v| v["code"] == "low-power");
        assert_eq!(has_sign, warns, "{watts} W");
        let listed = gaps(&judged, "cooling").concat();
        assert!(gap.map_or(listed.is_empty(), |gap| listed.contains(gap)), "{watts} W: {listed}");
        if code == 3 {
            let devices = report["devices"].as_array_mut().unwrap();
            for device in devices {
                device["memory"]["shared"] = json!(true);
            }
            let judged = sandbox.save("a.json", &report).json("check a.json --healthy", 0);
            assert!(gaps(&judged, "cooling").concat().contains("only a part"));
        }
    }
}

#[test]
fn a_card_that_chose_another_load_than_its_siblings_is_listed() {
    let sandbox = card().set("SIM_CARDS", "3").answering("1/draw(warp)", 0, "50");
    // The verdict is left open, because a busy machine may slow one of two cards in so short a run.
    let report = sandbox.run(&format!("{BRIEFLY} --json")).json();
    assert_eq!(
        report.find("not_checked", "subject", "rate under load")["devices"],
        json!(["cuda:1"])
    );
}
