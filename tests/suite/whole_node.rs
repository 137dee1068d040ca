//! What the drivers and the kernel tell of a whole node, from their own files and calls to the
//! verdict of `doctor`: the fabric, the ports, each PCIe hop, every vendor's sensors, and identity.

use serde_json::{Value, json};

use crate::support::{Document, QUICK, Sandbox};

const CARD: &str = "0000:9b:00.0";
const AMD_CARD: &str = "0001:9b:00.0";

fn cards(count: u32) -> Sandbox {
    Sandbox::new().with_cuda().with_tree(&[]).set("SIM_CARDS", count.to_string())
}

/// `doctor` has exactly these verdicts with a code, each as `status code subject`.
#[track_caller]
fn assert_says(sandbox: &Sandbox, expected: &[&str]) -> Value {
    let report = sandbox.run("doctor --json").json();
    let mut found = Vec::new();
    for verdict in report.items("verdicts").iter().filter(|verdict| verdict["code"].is_string()) {
        let subject = verdict["subject"].as_str().or(verdict["device"].as_str()).unwrap();
        found.push(format!("{} {} {subject}", verdict["status"], verdict["code"]).replace('"', ""));
    }
    found.sort();
    assert_eq!(found, expected);
    report
}

fn with_log(sandbox: Sandbox, lines: &[&str]) -> Sandbox {
    let log: String = lines.iter().map(|line| format!("4,1,60000000,-;{line}\n")).collect();
    sandbox.with_tree(&[("dev/kmsg", &log), ("proc/stat", "btime 1790000000\n")])
}

fn with_links(mut sandbox: Sandbox, states: &[&str]) -> Sandbox {
    for (link, state) in states.iter().enumerate() {
        sandbox = sandbox.answering(&format!("nvmlDeviceGetNvLinkState({link})"), 0, state);
    }
    sandbox
}

fn with_nvswitch(sandbox: Sandbox) -> Sandbox {
    let files = [("class", "0x068000"), ("vendor", "0x10de")];
    sandbox.with_function("pci0000:00", "0000:05:00.0", &files).with_bus_card(CARD, "0x10de", &[])
}

#[test]
fn a_dead_switch_harms_all_cards_alike_and_is_still_found() {
    assert_says(&with_links(with_nvswitch(cards(2)), &["1"; 4]), &[]);
    assert_says(
        &with_links(with_nvswitch(cards(2)), &["0"; 4]),
        &["fail nvlink-down cuda:0", "fail nvlink-down cuda:1"],
    );
    // Without a switch, they are cards that have no bridge, or a loose one.
    assert_says(&with_links(cards(2), &["0"; 4]), &[]);
    assert_says(&with_links(cards(1), &["1", "1", "1", "0"]), &["pass nvlink-down cuda:0"]);
    let report = "nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034,";
    for (severity, verdict) in [("Fatal", "fail fatal-sxid"), ("Non-fatal", "pass other-sxid")] {
        let line = format!("{report} {severity}, Link 30 LTSSM Fault Up");
        let expected = format!("{verdict} NVSwitch");
        assert_says(&with_log(with_nvswitch(cards(1)), &[&line]), &[&expected]);
    }
}

#[test]
fn each_of_nvmls_reports_on_the_fabric_and_the_memory_is_read() {
    for (call, code, values, verdict) in [
        ("GetGpuFabricInfoV", 0, "1\t0\t0", "fail fabric-not-joined"),
        ("GetGpuFabricInfoV", 0, "2\t0\t0", "inconclusive fabric-not-joined"),
        ("GetGpuFabricInfoV", 0, "3\t999\t0", "fail fabric-not-joined"),
        ("GetGpuFabricInfoV", 0, "3\t0\t1", "fail fabric-degraded"),
        ("GetSramEccErrorStatus", 0, "1", "fail sram-errors"),
        ("GetRepairStatus", 0, "0\t1", "fail repair-pending"),
        ("GetUnrepairableMemoryFlag_v1", 0, "1", "fail unrepairable-memory"),
        ("ValidateInforom", 14, "", "fail inforom-corrupt"),
    ] {
        let sandbox = with_links(with_nvswitch(cards(1)), &["1"; 4]);
        let sandbox = sandbox.answering(&format!("nvmlDevice{call}"), code, values);
        assert_says(&sandbox, &[&format!("{verdict} cuda:0")]);
    }
    assert_says(&cards(1).answering("nvmlDeviceGetGpuFabricInfoV", 0, "3\t0\t0"), &[]);
    for (action, name) in [(5, "recover-imex-domain"), (6, "bus-reset"), (7, "system-reboot")] {
        cards(1).answering("field(230)", 0, &format!("1\t{action}")).run("doctor").prints(name);
    }
}

#[test]
fn an_xid_is_history_once_the_card_has_recovered() {
    let start = "NVRM: Xid (PCI:0000:9b:00):";
    let fault = format!("{start} 48, An uncorrectable double bit error");
    let change = format!("{start} 154, GPU recovery action changed from");
    let asks = format!("{change} 0x0 (None) to 0x1 (GPU Reset Required)");
    let recovered = format!("{change} 0x1 (GPU Reset Required) to 0x0 (None)");
    let with = |lines: &[&str]| with_log(cards(1).with_bus_card(CARD, "0x10de", &[]), lines);
    assert_says(&with(&[&asks]), &["fail hardware-xid cuda:0"]);
    assert_says(&with(&[&fault, &asks, &recovered]), &["pass xid-history cuda:0"]);
    assert_says(
        &with(&[&fault, &recovered, &fault]),
        &["fail hardware-xid cuda:0", "pass xid-history cuda:0"],
    );
}

fn with_port(sandbox: Sandbox, nth: u32, state: &str, physical: &str, gigabits: u32) -> Sandbox {
    let address = format!("0000:2{nth}:00.0");
    let mut sandbox = sandbox.with_function("pci0000:20", &address, &[("numa_node", "0")]);
    for (file, text) in [
        ("device", &*format!("->../../../bus/pci/devices/{address}")),
        ("board_id", "MT_0000000838"),
        ("fw_ver", "28.39.2048"),
        ("ports/1/link_layer", "InfiniBand"),
        ("ports/1/state", state),
        ("ports/1/phys_state", physical),
        ("ports/1/rate", &format!("{gigabits} Gb/sec (4X NDR)")),
        ("ports/1/counters/symbol_error", "2"),
        ("ports/1/counters/link_downed", "0"),
    ] {
        sandbox = sandbox.with_tree(&[(&format!("sys/class/infiniband/mlx5_{nth}/{file}"), text)]);
    }
    sandbox
}

fn with_active_ports(count: u32) -> Sandbox {
    (0..count).fold(cards(1), |sandbox, nth| with_port(sandbox, nth, "4: ACTIVE", "5: LinkUp", 400))
}

#[test]
fn a_port_is_judged_by_its_like() {
    assert_says(&with_active_ports(8), &[]);
    let down = with_port(with_active_ports(7), 7, "1: DOWN", "2: Polling", 10);
    assert_says(&down, &["fail port-down mlx5_7:1"]);
    let slow = with_port(with_active_ports(7), 7, "4: ACTIVE", "5: LinkUp", 100);
    assert_says(&slow, &["fail port-slow mlx5_7:1"]);
    assert_says(&with_port(cards(1), 0, "1: DOWN", "3: Disabled", 10), &[]);

    down.run("watch --count 1 --prometheus metrics").exits(0);
    let metrics = down.read("metrics");
    let mut series = metrics.lines().filter(|line| line.starts_with("devtool_port_"));
    assert!(series.any(|line| line.contains("mlx5_7:1") && line.ends_with(" 0")), "{metrics}");
    assert!(metrics.contains("code=\"port-down\""), "{metrics}");
}

#[test]
fn the_hosts_own_memory_and_settings_are_read() {
    let counting = |corrected, uncorrected| {
        cards(1).with_tree(&[
            ("sys/devices/system/edac/mc/mc0/ce_count", "0"),
            ("sys/devices/system/edac/mc/mc0/ue_count", "0"),
            ("sys/devices/system/edac/mc/mc1/ce_count", corrected),
            ("sys/devices/system/edac/mc/mc1/ue_count", uncorrected),
        ])
    };
    assert_says(&counting("0", "0"), &[]);
    assert_says(&counting("12", "0"), &["pass host-corrected-errors host memory"]);
    assert_says(&counting("0", "1"), &["fail host-memory-errors host memory"]);

    let closed_driver = [("proc/driver/nvidia/version", "NVIDIA UNIX x86_64 Kernel Module 535")];
    let sandbox = with_active_ports(1).with_bus_card(CARD, "0x10de", &[]).with_tree(&closed_driver);
    assert_says(&sandbox, &["pass no-gpudirect GPUDirect RDMA"]);
    assert_says(&sandbox.with_tree(&[("sys/module/nvidia_peermem/version", "535")]), &[]);
}

const ROOT_PORT: &str = "pci0000:10/0000:10:01.0";
const UPSTREAM: &str = "pci0000:10/0000:10:01.0/0000:11:00.0";
const DOWNSTREAM: &str = "pci0000:10/0000:10:01.0/0000:11:00.0/0000:12:00.0";

/// A Gen 4 x16 card behind a switch, whose uplink can have so many lanes and now has so many.
fn behind_a_switch(most: &str, now: &str) -> Sandbox {
    let own = [("class", "0x030200"), ("vendor", "0x10de")];
    let mut sandbox = cards(1).with_function(DOWNSTREAM, CARD, &own);
    let card = format!("{DOWNSTREAM}/{CARD}");
    for (function, vendor, [most, now]) in [
        (ROOT_PORT, "0x8086", [most, now]),
        (UPSTREAM, "0x1000", ["16", now]),
        (DOWNSTREAM, "0x1000", ["16", "16"]),
        (&card, "0x10de", ["16", "16"]),
    ] {
        for (file, text) in [
            ("vendor", vendor),
            ("max_link_speed", "16.0 GT/s PCIe"),
            ("current_link_speed", "16.0 GT/s PCIe"),
            ("max_link_width", most),
            ("current_link_width", now),
        ] {
            sandbox = sandbox.with_tree(&[(&format!("sys/devices/{function}/{file}"), text)]);
        }
    }
    sandbox
}

#[test]
fn the_narrowest_hop_gives_the_peak_and_one_below_both_its_ends_fails() {
    let peak =
        |report: Value| report.device("cuda:0")["peak"]["link_bytes_per_s"].as_f64().unwrap();
    let wide = peak(assert_says(&behind_a_switch("16", "16"), &[]));
    let narrow = peak(assert_says(&behind_a_switch("8", "8"), &["pass slow-slot cuda:0"]));
    assert_eq!(narrow, wide / 2.0);
    assert_says(&behind_a_switch("16", "8"), &["fail narrow-uplink cuda:0"]);
    // NVML's best link is the system's, so the card's own comes from another query.
    let on_a_riser = cards(1).answering("nvmlDeviceGetGpuMaxPcieLinkGeneration", 0, "5");
    on_a_riser
        .run("doctor")
        .exits(0)
        .prints("can do PCIe 5 x16, and its way to the CPU only PCIe 4");
    // A Grace module's PCIe link carries none of its data.
    let grace = behind_a_switch("16", "8").set("SIM_C2C", "1");
    assert!(assert_says(&grace, &[]).device("cuda:0")["peak"]["link_bytes_per_s"].is_null());
}

#[test]
fn acs_on_a_switch_is_a_note_except_in_a_virtual_machine() {
    let with_acs = |control: u8| {
        let sandbox = with_port(behind_a_switch("16", "16"), 0, "4: ACTIVE", "5: LinkUp", 400);
        let mut config = vec![0; 4096];
        config[0x100..0x108].copy_from_slice(&[0x0d, 0, 1, 0, 0x5f, 0, control, 0]);
        sandbox.write(&format!("root/sys/devices/{DOWNSTREAM}/config"), config);
        sandbox
    };
    assert_says(&with_acs(0), &[]);
    assert_says(&with_acs(0x1d), &["pass acs-on ACS"]);
    assert_says(&with_acs(0x1d).with_tree(&[("proc/cpuinfo", "flags : fpu hypervisor\n")]), &[]);
}

fn amd_card(files: &[(&str, &str)]) -> Sandbox {
    Sandbox::new().with_hip(6).with_bus_card(AMD_CARD, "0x1002", files)
}

#[test]
fn amds_counters_sensors_and_throttling_are_read() {
    let memory = |millidegrees| {
        [
            ("hwmon/hwmon1/temp3_label", "mem"),
            ("hwmon/hwmon1/temp3_input", millidegrees),
            ("hwmon/hwmon1/temp3_crit", "105000"),
        ]
    };
    assert_says(&amd_card(&memory("104000")), &[]);
    assert_says(&amd_card(&memory("106000")), &["fail overheated rocm:0"]);
    for (file, text, verdict) in [
        ("ras/aca_umc", "ue: 2\nce: 0\nde: 0\n", "fail memory-errors"),
        ("ras/aca_umc", "ue: 0\nce: 0\nde: 1\n", "fail deferred-errors"),
        ("ras/aca_xgmi_wafl", "ue: 1\nce: 0\n", "fail chip-errors"),
        ("ras/umc_err_count", "Query currently inaccessible\n", "inconclusive reading-failed"),
        ("aer_dev_fatal", "DLP 1\nTOTAL_ERR_FATAL 1\n", "fail pcie-errors"),
    ] {
        assert_says(&amd_card(&[(file, text)]), &[&format!("{verdict} rocm:0")]);
    }
    // In version 1.3 of the table, bit 0 is a power limit and bit 46 is PROCHOT.
    for (bit, verdict) in [(0, "pass throttled rocm:0"), (46, "fail throttled rocm:0")] {
        let sandbox = amd_card(&[]);
        let mut table = vec![120, 0, 1, 3];
        table.resize(112, 0);
        table.extend((1u64 << bit).to_le_bytes());
        sandbox.write(&format!("root/sys/bus/pci/devices/{AMD_CARD}/gpu_metrics"), table);
        assert_says(&sandbox, &[verdict]);
    }
}

#[test]
fn intels_sensors_and_throttling_are_read() {
    let Some(sandbox) = Sandbox::new().with_level_zero() else { return };
    let listed = sandbox.json("list", 0);
    let address = listed.device("oneapi:0")["pci"].as_str().unwrap();
    let sandbox = sandbox.with_bus_card(
        address,
        "0x8086",
        &[
            ("hwmon/hwmon2/temp2_input", "60000"),
            ("hwmon/hwmon2/temp2_crit", "100000"),
            ("tile0/gt0/freq0/throttle/reason_thermal", "1"),
        ],
    );
    assert_says(&sandbox, &["pass throttled oneapi:0"]);
    let hot = sandbox.with_bus_card(address, "0x8086", &[("hwmon/hwmon2/temp2_input", "103000")]);
    assert_says(&hot, &["fail overheated oneapi:0", "pass throttled oneapi:0"]);
}

#[test]
fn a_cards_processes_come_from_their_drm_files() {
    let client =
        format!("drm-pdev:\t{AMD_CARD}\ndrm-client-id:\t7\ndrm-resident-vram:\t2048 KiB\n");
    let sandbox = amd_card(&[]).with_tree(&[
        ("proc/41/comm", "python"),
        ("proc/41/fdinfo/3", &client),
        ("proc/41/fdinfo/4", &client),
        ("proc/42/fdinfo/3", &client.replace(AMD_CARD, "0000:03:00.0")),
    ]);
    let report = sandbox.json("info rocm:0 -o info.json", 0);
    let expected = json!([{ "pid": 41, "name": "python", "used_bytes": 2 << 20 }]);
    assert_eq!(report.device("rocm:0")["readings"]["processes"], expected);
    sandbox.run("check info.json --require processes=0").exits(1);
}

#[test]
fn cards_that_this_job_cannot_use_are_no_fault() {
    let graphics = cards(1).with_bus_card(CARD, "0x10de", &[]);
    let graphics = graphics.with_bus_card("0000:00:02.0", "0x8086", &[("driver", "->i915")]);
    graphics.run("doctor").exits(0).prints("0000:00:02.0");
    // NVML lists four cards that are split, and CUDA shows a process one slice.
    let mut split = cards(4).set("SIM_MIG", "1").set("SIM_LISTED_CARDS", "1");
    for card in 0..4 {
        let address = format!("0000:{:x}:00.0", 0x9b - card);
        split = split.with_bus_card(&address, "0x10de", &[("driver", "->nvidia")]);
    }
    split.run("doctor -o doctor.json").exits(0);
    split.run("check doctor.json --expect 4").exits(0);
    split.run("watch gpus --count 1 --prometheus metrics").exits(0);
    assert_eq!(split.read("metrics").matches("\ndevtool_temperature_celsius{").count(), 4);
    // Without MIG the same three cards have dropped out, and the exporter shows that.
    let dropped = split.set("SIM_MIG", "0");
    dropped.run("doctor").exits(1);
    dropped.run("watch gpus --count 1 --prometheus metrics").exits(0);
    assert_eq!(dropped.read("metrics").matches("code=\"unlisted-card\"").count(), 3);
}

#[test]
fn cards_without_a_driver_do_not_pass_for_the_cpus_good_health() {
    let sandbox = Sandbox::new().with_bus_card(CARD, "0x10de", &[]);
    sandbox.run("stress --time 1ms --size 1MiB").exits(1).prints("no kernel driver");
    sandbox.run("diag --level quick").exits(1).prints(CARD);
}

#[test]
fn a_load_counter_that_is_stuck_is_no_neighbour() {
    let is_busy = |sandbox: Sandbox| {
        let report = sandbox.json(&format!("bench cuda:0 --test latency.launch {QUICK}"), 0);
        report.result("latency.launch").warns("busy")
    };
    let loaded = || cards(1).set("SIM_LOAD", "100");
    assert!(is_busy(loaded().set("SIM_PID", "4242")));
    assert!(!is_busy(loaded().answering("used/0/nvmlDeviceGetUtilizationRates", 0, "0")));
}

#[test]
fn the_page_has_what_a_ticket_needs_and_redacting_removes_what_identifies() {
    let sandbox = with_active_ports(1).with_every_reading().with_bus_card(CARD, "0x10de", &[]);
    let sandbox =
        with_log(sandbox, &["NVRM: Xid (PCI:0000:9b:00): 48, pid=7, name=secret-job, DBE"]);
    let sandbox = sandbox.answering("nvmlDeviceGetRemappedRows", 0, "2\t1\t0\t0").with_tree(&[
        ("sys/class/dmi/id/sys_vendor", "Maker"),
        ("sys/class/dmi/id/product_name", "Model 9680"),
        ("sys/class/dmi/id/product_serial", "7XK2JQ3"),
    ]);
    let report = sandbox.json("doctor -o doctor.json", 1);
    let health = &report.device("cuda:0")["readings"]["health"];
    assert_eq!(
        [&health["rows_remapped_for_corrected"], &health["rows_remapped_for_uncorrected"]],
        [2, 1]
    );
    let page = sandbox.run("report doctor.json --format html").exits(0).stdout;
    let identifying = ["1654123456789", "7XK2JQ3", "secret-job"];
    let others = [
        "692-2G520-0200-000",
        "96.00.99.00.01",
        "Maker Model 9680",
        "28.39.2048",
        "2026-09-21T14:14",
    ];
    for text in identifying.iter().chain(&others) {
        assert!(page.contains(text), "{text}");
    }
    for format in ["html", "json"] {
        let shared = sandbox.run(&format!("report doctor.json --redact --format {format}")).stdout;
        assert_eq!(identifying.map(|text| shared.contains(text)), [false; 3], "{format}");
        assert_eq!(others.map(|text| shared.contains(text)), [true; 5], "{format}");
    }
}
