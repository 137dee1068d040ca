//! Health readings, and what `doctor`, `bench`, `watch` and `check` make of them.

use serde_json::{Value, json};

use crate::support::{Document, QUICK, Sandbox};

fn h100() -> Sandbox {
    Sandbox::new().with_h100().with_tree(&[])
}

/// Returns each finding as `severity code subject`, without the notes on masks and limits.
fn findings(report: &Value) -> Vec<String> {
    let kept =
        report.items("findings").iter().filter(|f| f["code"] != "mask" && f["code"] != "limit");
    kept.map(|f| ["severity", "code", "subject"].map(|name| f[name].as_str().unwrap()).join(" "))
        .collect()
}

/// `doctor` finds exactly this, and a check of what `info` saved agrees, whatever it was asked.
#[track_caller]
fn assert_finds(sandbox: &Sandbox, expected: &[&str]) {
    let code = i32::from(expected.iter().any(|finding| finding.starts_with("fault")));
    assert_eq!(findings(&sandbox.json("doctor", code)), expected);
    sandbox.run("info -o info.json").exits(0).stays_plain();
    sandbox.run("check info.json --require gpus>=1").exits(code).stays_plain();
}

#[test]
fn a_healthy_cards_answers_are_read_and_alarm_nobody() {
    let report = h100().json("info cuda:0", 0);
    let readings = &report.device("cuda:0")["readings"];
    let expected = json!({
        "ecc_enabled": true, "ecc_lifetime_corrected": 0, "ecc_lifetime_uncorrected": 0,
        "remapped_rows": 0, "remap_pending": false, "remap_failed": false,
        "retired_pages": null, "retirement_pending": null, "retirement_failed": null,
        "other_corrected": null, "other_uncorrected": null, "recovery_action": "none", "xids": null,
        "pcie_replays": 1, "nvlinks_up": null, "nvlinks_down": null, "nvlink_errors": null,
        "xgmi_peers": null,
        "memory_temperature_celsius": 53.0, "slowdown_temperature_celsius": 89.0,
        "default_power_limit_watts": 700.0,
        "rows_remapped_for_corrected": 0, "rows_remapped_for_uncorrected": 0,
        "sram_threshold_exceeded": null, "unrepairable_memory": false, "repair_pending": false,
        "inforom_corrupt": null, "deferred_errors": null, "pcie_corrected": null, "pcie_fatal": null,
        "on_nvswitch": null, "fabric": null,
        "sensors": [{ "name": "memory", "celsius": 53.0, "limit_celsius": 95.0 }],
    });
    assert_eq!((&readings["health"], &readings["power_watts"]), (&expected, &json!(128.561)));
    h100()
        .run("info cuda:0")
        .prints("ECC on")
        .prints("Remapped rows 0")
        .prints("Slows down at 89 °C");
    assert_finds(&h100(), &[]);
}

#[test]
fn each_bad_reading_is_found_by_itself() {
    for (call, values, finding) in [
        ("nvmlDeviceGetRemappedRows", "0\t0\t0\t1", "fault remap-failed"),
        ("nvmlDeviceGetRemappedRows", "0\t0\t1\t0", "fault repair-pending"),
        ("nvmlDeviceGetRemappedRows", "2\t1\t0\t0", "note memory-history"),
        ("nvmlDeviceGetRetiredPagesPendingStatus", "1", "fault repair-pending"),
        ("nvmlDeviceGetTotalEccErrors(1,volatile)", "12", "fault memory-errors"),
        ("nvmlDeviceGetTotalEccErrors(1,aggregate)", "2", "note memory-history"),
        ("field(230)", "1\t2", "fault recovery-needed"),
        ("nvmlDeviceGetTemperature", "90", "fault overheated"),
        // Thermal slowdown by the hardware, the power brake, and thermal slowdown by software.
        ("nvmlDeviceGetCurrentClocksThrottleReasons", "64", "fault throttled"),
        ("nvmlDeviceGetCurrentClocksThrottleReasons", "128", "fault throttled"),
        ("nvmlDeviceGetCurrentClocksThrottleReasons", "32", "note throttled"),
        ("nvmlDeviceGetEnforcedPowerLimit", "400000", "note power-limit"),
        ("nvmlDeviceGetEccMode", "0\t0", "note ecc-off"),
    ] {
        assert_finds(&h100().answering(call, 0, values), &[&format!("{finding} cuda:0")]);
    }
}

#[test]
fn retired_pages_are_counted_for_both_causes() {
    let sandbox = h100().answering("nvmlDeviceGetRetiredPages(0)", 0, "3");
    sandbox
        .answering("nvmlDeviceGetRetiredPages(1)", 0, "1")
        .run("info cuda:0")
        .prints("Retired pages 4");
}

fn with_log(lines: &[&str]) -> Sandbox {
    let log: String = lines.iter().map(|line| format!("4,1,100,-;NVRM: {line}\n")).collect();
    h100().with_bus_card("0000:00:06.0", "0x10de", &[]).with_tree(&[("dev/kmsg", &log)])
}

#[test]
fn a_hardware_xid_is_a_fault_and_a_programs_is_a_note() {
    let fell = "Xid (PCI:0000:00:06): 79, pid='<unknown>', GPU has fallen off the bus.";
    let mmu_fault = "Xid (0000:00:06): 31, MMU Fault";
    let sandbox = with_log(&[mmu_fault, fell, mmu_fault]);
    assert_finds(&sandbox, &["fault hardware-xid cuda:0", "note application-xid cuda:0"]);
    sandbox.run("info cuda:0").prints("31 x2 (application), 79 x1 (hardware)");
    assert_finds(&with_log(&[&mmu_fault.replace(":06", ":07")]), &[]);
    // Only the log tells of a card that has left the bus.
    assert_eq!(
        findings(&with_log(&[&fell.replace(":06", ":07")]).json("doctor", 1)),
        ["fault lost-card pci:0000:00:07.0", "fault hardware-xid pci:0000:00:07.0"],
    );
    assert_finds(&with_log(&[fell, "loading NVIDIA UNIX x86_64 Kernel Module"]), &[]);
    assert_finds(
        &with_log(&["Xid (PCI:0000:00:06): 149, NETIR Nonfatal XC0"]),
        &["note other-xid cuda:0"],
    );
    assert_finds(
        &with_log(&["Xid (PCI:0000:00:06): 149, NETIR Fatal XC0"]),
        &["fault hardware-xid cuda:0"],
    );
}

/// Returns a machine whose cards each have two NVLinks up.
fn linked_cards(count: &str) -> Sandbox {
    let sandbox = Sandbox::new().with_cuda().with_tree(&[]).set("SIM_CARDS", count);
    (0..2)
        .fold(sandbox, |s, link| s.answering(&format!("nvmlDeviceGetNvLinkState({link})"), 0, "1"))
}

/// Takes one link of the third card down.
fn down(sandbox: Sandbox, link: u32) -> Sandbox {
    sandbox.answering(&format!("2/nvmlDeviceGetNvLinkState({link})"), 0, "0")
}

#[test]
fn a_card_with_fewer_links_up_than_its_model_is_a_fault() {
    assert_finds(&linked_cards("8"), &[]);
    assert_finds(&down(linked_cards("8"), 1), &["fault nvlink-down cuda:2"]);
    assert_finds(&down(down(linked_cards("8"), 0), 1), &["fault nvlink-down cuda:2"]);
    assert_finds(&down(down(linked_cards("3"), 0), 1), &["note nvlink-down cuda:2"]);
    linked_cards("1")
        .answering("field(38)", 0, "3\t5")
        .run("info cuda:0")
        .prints("2 up, 0 down NVLink errors 5");
}

fn amd_card(pages: &str, graphics: &str) -> Sandbox {
    let files = [
        ("ras/umc_err_count", "ue: 0\nce: 3\n"),
        ("ras/gfx_err_count", graphics),
        ("ras/gpu_vram_bad_pages", pages),
        ("hwmon/hwmon1/temp2_input", "50000"),
        ("hwmon/hwmon1/temp2_crit", "100000"),
        ("hwmon/hwmon1/temp3_input", "44000"),
    ];
    Sandbox::new().with_hip(6).with_bus_card("0001:9b:00.0", "0x1002", &files)
}

fn bad_page(flag: char) -> String {
    format!("0x00000001 : 0x00001000 : {flag}\n")
}

#[test]
fn amds_ras_files_are_read() {
    let clean = "ue: 0\nce: 0\n";
    assert_finds(&amd_card("", clean), &[]);
    amd_card("", clean).run("info rocm:0").prints("Memory temperature 44 °C Slows down at 100 °C");
    assert_finds(&amd_card(&bad_page('R'), clean), &["note memory-history rocm:0"]);
    assert_finds(&amd_card(&bad_page('P'), clean), &["fault repair-pending rocm:0"]);
    assert_finds(&amd_card(&bad_page('F'), clean), &["fault retirement-failed rocm:0"]);
    assert_finds(&amd_card("", "ue: 2\nce: 0\n"), &["fault chip-errors rocm:0"]);
}

/// Returns the findings of a run during which `call` starts to give `value` on the second card.
fn findings_of_run(call: &str, value: &str, code: i32) -> Vec<String> {
    let sandbox = Sandbox::new().with_cuda().with_tree(&[]).set("SIM_CARDS", "2");
    let sandbox = sandbox.answering(call, 0, "0").answering(&format!("used/1/{call}"), 0, value);
    sandbox
        .run(&format!("bench gpus --test latency.launch {QUICK} -o run.json"))
        .exits(0)
        .prints("cuda:1: during the run, 12");
    sandbox.run("check run.json --require gpus=2").exits(code);
    findings(&sandbox.json("report run.json", 0))
}

#[test]
fn errors_during_a_run_show_on_their_card() {
    assert_eq!(
        findings_of_run("nvmlDeviceGetTotalEccErrors(1,volatile)", "12", 1),
        ["fault memory-errors cuda:1"]
    );
    assert_eq!(
        findings_of_run("nvmlDeviceGetPcieReplayCounter", "12", 0),
        ["note pcie-replays cuda:1"]
    );
}

/// Eight cards on the bus, of which the driver lists four, in a container with these device files.
fn pod(files: usize) -> Sandbox {
    let mut sandbox =
        Sandbox::new().with_cuda().set("SIM_CARDS", "4").with_tree(&[(".dockerenv", "")]);
    for card in 0..8 {
        let address = format!("0000:{:x}:00.0", 0x9b - card);
        let about = (
            &*format!("proc/driver/nvidia/gpus/{address}/information"),
            &*format!("Device Minor: \t {card}\n"),
        );
        sandbox = sandbox
            .with_bus_card(&address, "0x10de", &[("driver", "->nvidia")])
            .with_tree(&[about]);
    }
    (0..files)
        .fold(sandbox, |sandbox, card| sandbox.with_tree(&[(&format!("dev/nvidia{card}"), "")]))
}

fn faults(sandbox: Sandbox, code: i32) -> Vec<String> {
    let mut found = findings(&sandbox.json("doctor", code));
    found.retain(|finding| finding.starts_with("fault"));
    // A run of every GPU saves the same for `check`.
    sandbox.run(&format!("bench gpus --test latency.launch {QUICK} -o run.json")).exits(0);
    sandbox.run("check run.json --require gpus>=1").exits(code);
    found
}

#[test]
fn only_a_card_that_the_job_was_given_can_be_missing() {
    assert_eq!(faults(pod(4).set("NVIDIA_VISIBLE_DEVICES", "all"), 0), [""; 0]);
    assert_eq!(
        faults(pod(5).set("NVIDIA_VISIBLE_DEVICES", "0,1,2,3,4"), 1),
        ["fault unlisted-card 0000:97:00.0"]
    );
    assert_eq!(faults(pod(8).set("CUDA_VISIBLE_DEVICES", "0,1,2,3"), 0), [""; 0]);
    assert_eq!(
        faults(pod(8).set("CUDA_VISIBLE_DEVICES", "0,1,2,3,4"), 1),
        ["fault missing-card CUDA_VISIBLE_DEVICES"]
    );
}

fn failing(fault: &str) -> Sandbox {
    Sandbox::new().with_cuda().set("SIM_FAULT", fault)
}

#[test]
fn watch_says_when_a_card_or_its_monitor_fails() {
    let watch = "watch cuda:0 --count 3 --interval 10ms";
    for fault in ["nvmlDeviceGetHandleByIndex_v2:15:3", "nvmlDeviceGetTemperature:15:2"] {
        let sandbox = failing(fault);
        let lines = sandbox.run(watch).exits(0).stdout;
        let errors: Vec<bool> =
            lines.lines().map(|line| line.contains("error=\"NVML's card 0")).collect();
        assert_eq!(errors, [false, true, true], "{lines}");
        sandbox.run(&format!("{watch} --json")).prints("\"error\":\"NVML's card 0 does not answer");
    }
    failing("nvmlDeviceGetCount_v2:999:2")
        .run(watch)
        .prints("nvml error=\"nvmlDeviceGetCount failed");
    failing("nvmlDeviceGetCount_v2:crash:2").run(watch).prints("nvml error=\"the driver crashed");
    failing("nvmlDeviceGetTemperature:15")
        .run("doctor")
        .exits(1)
        .prints("nvml: NVML's card 0 does not answer");
    // A job is refused the cards of others, which is no failure.
    failing("nvmlDeviceGetHandleByIndex_v2:4").with_tree(&[]).run("doctor").exits(0);
}

#[test]
fn clients_under_mps_are_listed_with_their_server() {
    let sandbox = Sandbox::new().with_cuda().set("SIM_PID", "41").set("SIM_MPS_PID", "42");
    let sample = sandbox.json("watch cuda:0 --count 1", 0);
    let processes = sample.device("cuda:0")["readings"].items("processes");
    assert_eq!(Vec::from_iter(processes.iter().map(|process| &process["pid"])), [41, 42]);
}
