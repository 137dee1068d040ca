//! Each of NVML's queries, made to fail in turn, never gives a silent pass.

use std::collections::BTreeSet;

use crate::support::{Document, Sandbox, sim};

const UNKNOWN_ERROR: u32 = 999;
const NOT_SUPPORTED: u32 = 3;

fn card() -> Sandbox {
    Sandbox::new().with_h100().with_tree(&[]).with_every_reading()
}

fn nvml_calls(command: &str) -> BTreeSet<String> {
    let sandbox = card().set("SIM_TRACE", "1");
    sandbox.run(command).exits(0);
    let calls = sandbox.logged("call: nvml").into_iter().map(|rest| format!("nvml{rest}"));
    // Every reading has been made by the time of this one.
    calls.filter(|call| call != "nvmlShutdown").collect()
}

#[test]
fn a_query_that_fails_is_no_pass() {
    let calls = nvml_calls("doctor");
    assert!(calls.len() > 40, "{calls:?}");
    let mut silent = Vec::new();
    for call in calls {
        let run = card().set("SIM_FAULT", format!("{call}:{UNKNOWN_ERROR}")).run("doctor");
        if ![Some(1), Some(3)].contains(&run.code) {
            silent.push(call);
        }
    }
    assert_eq!(silent, [""; 0]);
}

fn gaps(sandbox: &Sandbox) -> BTreeSet<String> {
    let report = sandbox.json("doctor", 0);
    report.each("not_checked", "subject").into_iter().map(str::to_owned).collect()
}

#[test]
fn a_reading_that_is_not_offered_is_listed_and_costs_no_other() {
    let usual = gaps(&card());
    for (call, subject) in [
        ("GetTemperature", "temperature"),
        ("GetCurrentClocksThrottleReasons", "throttling"),
        ("GetEnforcedPowerLimit", "power limit"),
        ("GetTotalEccErrors", "memory errors"),
        ("GetEccMode", "ECC mode"),
        ("GetRemappedRows", "memory repairs"),
        ("GetSramEccErrorStatus", "SRAM errors"),
        ("GetRepairStatus", "repair status"),
        ("GetUnrepairableMemoryFlag_v1", "repair status"),
        ("ValidateInforom", "infoROM"),
        ("GetCurrPcieLinkWidth", "PCIe link"),
    ] {
        let refusing = card().set("SIM_FAULT", format!("nvmlDevice{call}:{NOT_SUPPORTED}"));
        assert_eq!(Vec::from_iter(gaps(&refusing).difference(&usual)), [subject], "{call}");
    }
    let old = card().with_library(&sim::nvml(true), &["libnvidia-ml.so.1"]);
    assert_eq!(Vec::from_iter(gaps(&old).difference(&usual)), ["SRAM errors", "repair status"]);
}

#[test]
fn doctor_makes_no_context_and_watch_repeats_no_slow_query() {
    let sandbox = Sandbox::new().with_cuda().with_tree(&[]).set("SIM_CARDS", "8");
    sandbox.run("doctor").exits(0);
    assert_eq!(sandbox.logged("context: "), [""; 0]);
    // Each of these would hang at its third use, and a sample that lacks its monitor says so.
    for call in ["ValidateInforom", "GetSerial", "GetRemappedRows", "GetGpuFabricInfoV"] {
        let sandbox = card().set("SIM_FAULT", format!("nvmlDevice{call}:hang:2"));
        let lines = sandbox.run("watch cuda:0 --count 6 --interval 10ms").exits(0).stdout;
        assert!(lines.lines().count() == 6 && !lines.contains("error"), "{call}: {lines}");
    }
}
