//! Live readings: where they come from, and how they explain a result.

use serde_json::{Value, json};

use crate::support::{Document, QUICK, Run, Sandbox};

fn upload_with(variable: &str, value: &str) -> Value {
    let sandbox = Sandbox::new().with_cuda().set(variable, value);
    sandbox
        .json(&format!("bench cuda:0 --test transfer.upload {QUICK}"), 0)
        .result("transfer.upload")
        .clone()
}

#[test]
fn nvml_readings_are_in_base_units_and_each_is_optional() {
    let sandbox = Sandbox::new().with_cuda().set("SIM_LOAD", "37").set("SIM_THROTTLE", "68");
    let mut expected = json!({
        "used_bytes": 1 << 20, "available_bytes": 63 << 20, "load": 0.37, "temperature_celsius": 41.0,
        "power_watts": 71.5, "power_limit_watts": 300.0, "clock_hz": 345_000_000, "memory_clock_hz": 2_000_000_000,
        "throttle_reasons": ["power", "thermal"], "link": {"generation": 1, "width": 16},
        "max_link": {"generation": 4, "width": 16}, "ecc_corrected": 7, "ecc_uncorrected": 0, "processes": [],
        "hardware_slowdown": true, "health": null, "error": null, "card_link": null,
    });
    let readings = |sandbox: &Sandbox| {
        sandbox.json("watch cuda:0 --count 1", 0).device("cuda:0")["readings"].clone()
    };
    assert_eq!(readings(&sandbox), expected);
    expected["power_watts"] = Value::Null;
    assert_eq!(readings(&sandbox.set("SIM_FAULT", "nvmlDeviceGetPowerUsage:3")), expected);
}

#[test]
fn amd_and_intel_readings_come_from_sysfs() {
    let files = [
        ("mem_info_vram_used", "1048576"),
        ("mem_info_vram_total", "67108864"),
        ("gpu_busy_percent", "12"),
        ("hwmon/hwmon3/temp1_input", "54000"),
        ("hwmon/hwmon3/power1_average", "rubbish"),
        ("hwmon/hwmon3/freq1_input", "1700000000"),
        ("ras/umc_err_count", "ue: 1\nce: 2"),
        ("current_link_speed", "8.0 GT/s PCIe"),
        ("current_link_width", "8"),
        ("max_link_speed", "16.0 GT/s PCIe"),
        ("max_link_width", "16"),
    ];
    let report = Sandbox::new()
        .with_hip(6)
        .with_bus_card("0001:9b:00.0", "0x1002", &files)
        .json("info rocm:0", 0);
    let card = report.device("rocm:0");
    let readings = &report.device("rocm:0")["readings"];
    assert_eq!(
        (&card["memory"]["available_bytes"], &readings["load"]),
        (&json!(63 << 20), &json!(0.12))
    );
    assert_eq!(
        (&readings["temperature_celsius"], &readings["power_watts"]),
        (&json!(54.0), &Value::Null)
    );
    assert_eq!(
        (&readings["link"], &readings["ecc_uncorrected"]),
        (&json!({"generation": 3, "width": 8}), &json!(1))
    );
    assert_eq!((card["peak"]["link_bytes_per_s"].as_f64().unwrap() / 1e8).round(), 315.0);

    let Some(intel) = Sandbox::new().with_level_zero() else { return };
    let report = intel
        .with_bus_card("0002:9b:00.0", "0x8086", &[("drm/card1/gt_act_freq_mhz", "2050")])
        .json("info xpu", 0);
    assert_eq!(report.device("oneapi:0")["readings"]["clock_hz"], 2_050_000_000u64);
}

#[test]
fn a_result_is_explained_by_what_held_under_load() {
    let healthy = upload_with("SIM_IDLE_LINK", "108");
    assert!(
        ["narrow-link", "busy", "throttled"].iter().all(|code| !healthy.warns(code)),
        "{healthy:#}"
    );
    let narrow = upload_with("SIM_BUSY_LINK", "408");
    assert!(
        narrow.find("warnings", "code", "narrow-link")["message"]
            .as_str()
            .unwrap()
            .contains("x8 under load")
    );
    assert!(upload_with("SIM_LOAD", "87").warns("busy"));
    assert!(upload_with("SIM_THROTTLE", "4").warns("throttled"));
}

#[test]
fn a_hosts_process_id_never_borrows_a_local_name() {
    let name_with = |files: &[(&str, &str)]| {
        let sandbox = Sandbox::new()
            .with_cuda()
            .set("SIM_PID", "42")
            .with_tree(&[("proc/42/comm", "train\x1b[2J")])
            .with_tree(files);
        let process =
            sandbox.json("info cuda:0", 0).device("cuda:0")["readings"]["processes"][0].clone();
        assert_eq!((&process["pid"], &process["used_bytes"]), (&json!(42), &json!(1 << 20)));
        process["name"].clone()
    };
    let container = ("proc/self/ns/pid", "->pid:[4026532999]");
    assert_eq!(name_with(&[container, ("proc/42/fd/3", "->/dev/null")]), Value::Null);
    assert_eq!(name_with(&[container, ("proc/42/fd/3", "->/dev/nvidiactl")]), "train\x1b[2J");
    assert_eq!(name_with(&[("proc/self/ns/pid", "->pid:[4026531836]")]), "train\x1b[2J");
}

#[test]
fn an_energy_counter_gives_power_from_the_second_reading_on() {
    let Some(sandbox) = Sandbox::new().with_level_zero() else { return };
    let counter = "hwmon/hwmon2/energy1_input";
    let sandbox = sandbox.with_bus_card("0002:9b:00.0", "0x8086", &[(counter, "5000000")]);
    assert!(
        sandbox.json("info oneapi:0", 0).device("oneapi:0")["readings"]["power_watts"].is_null()
    );
    let child = sandbox.devtool("watch oneapi:0 --count 2 --interval 3s -o log").spawn().unwrap();
    crate::support::eventually("a sample", || !sandbox.read("log").is_empty());
    sandbox.write(&format!("root/sys/bus/pci/devices/0002:9b:00.0/{counter}"), "305000000");
    Run::from(child.wait_with_output().unwrap()).exits(0);
    let last: Value = serde_json::from_str(sandbox.read("log").lines().last().unwrap()).unwrap();
    let watts = last.device("oneapi:0")["readings"]["power_watts"].as_f64().unwrap();
    assert!((30.0..300.0).contains(&watts), "300 J in 3 s gave {watts} W");
}
