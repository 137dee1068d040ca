//! Healthy machines, each as the report that `diag` saves. Their figures are made up, at the shares
//! of their peaks that the real H100 reached.

use serde_json::{Value, json};

use super::list;
use crate::support::Document;
use crate::support::reports::{GIB, scale};

pub struct Machine {
    pub name: &'static str,
    pub report: fn() -> Value,
}

pub const MACHINES: &[Machine] = &[
    Machine { name: "an HGX node of eight H100s", report: || hgx("gpu01") },
    Machine { name: "an HGX node of eight H800s", report: h800_node },
    Machine { name: "an HGX node, without root", report: without_root },
    Machine { name: "an HGX node with half its rails off", report: half_its_rails_off },
    Machine { name: "half of an HGX node, under Slurm", report: half_a_node },
    Machine { name: "one H100 in a virtual machine", report: rented_h100 },
    Machine { name: "a cloud L4 that is wired at x8", report: || cloud_card(&L4) },
    Machine { name: "a cloud T4 that holds its temperature", report: cloud_t4 },
    Machine { name: "H100s behind a Gen 4 x8 uplink", report: behind_a_narrow_switch },
    Machine { name: "an H100 on a PCIe 3 x4 riser", report: on_a_riser },
    Machine { name: "a laptop with unused Intel graphics", report: laptop },
    Machine { name: "a MIG slice", report: mig_slice },
    Machine { name: "a GH200", report: gh200 },
    Machine { name: "eight PCIe cards with three bridges", report: three_bridges },
    Machine { name: "two H100 NVLs with 12 of 18 links", report: nvl_pair },
    Machine { name: "an A100 with no bridge", report: || finished(with_nvlinks(&A100, &[0], 12)) },
    Machine { name: "a vGPU", report: vgpu },
    Machine { name: "a confidential H100", report: confidential },
    Machine { name: "a Jetson in a low power mode", report: jetson },
    Machine { name: "a card that was reset after an Xid", report: reset_after_an_xid },
    Machine { name: "a node of eight MI300Xs", report: mi300x_node },
    Machine { name: "an Arc in a desktop", report: || finished(idle(&ARC, 1)) },
];

#[derive(Clone, Copy)]
struct Model {
    name: &'static str,
    vendor: &'static str,
    gibibytes: u64,
    bus_bits: u32,
    /// These are the peaks of its memory, of f32 and of its matrix units.
    peaks: [f64; 3],
    pcie_generation: u32,
    watts: f64,
}

const H100: Model = Model {
    name: "NVIDIA H100 80GB HBM3",
    vendor: "nvidia",
    gibibytes: 79,
    bus_bits: 5120,
    peaks: [3352e9, 66.9e12, 1070e12],
    pcie_generation: 5,
    watts: 700.0,
};
const A100: Model = Model {
    name: "NVIDIA A100 80GB PCIe",
    peaks: [1935e9, 19.5e12, 312e12],
    pcie_generation: 4,
    watts: 300.0,
    ..H100
};
const L4: Model = Model {
    name: "NVIDIA L4",
    gibibytes: 22,
    bus_bits: 192,
    peaks: [300e9, 30.3e12, 121e12],
    watts: 72.0,
    ..A100
};
const MI300X: Model = Model { name: "AMD Instinct MI300X", vendor: "amd", watts: 750.0, ..H100 };
const ARC: Model = Model { name: "Intel Arc B580", vendor: "intel", watts: 190.0, ..L4 };

pub fn link(generation: u32, width: u32) -> Value {
    json!({ "generation": generation, "width": width })
}

pub fn link_rate(generation: u32, width: u32) -> f64 {
    0.985e9 * f64::from(width << (generation - 3))
}

fn health_of(model: &Model) -> Value {
    let mut health = json!({
        "slowdown_temperature_celsius": 89.0, "memory_temperature_celsius": 45.0,
        "sensors": [{ "name": "memory", "celsius": 45.0, "limit_celsius": 95.0 }],
        "default_power_limit_watts": model.watts, "pcie_corrected": 0, "pcie_fatal": 0,
    });
    let own = match model.vendor {
        "nvidia" => json!({
            "ecc_enabled": true, "remapped_rows": 0, "remap_pending": false, "remap_failed": false,
            "recovery_action": "none", "xids": [], "pcie_replays": 1, "inforom_corrupt": false,
            "sram_threshold_exceeded": false, "unrepairable_memory": false, "repair_pending": false,
        }),
        "amd" => json!({
            "ecc_enabled": true, "retired_pages": 0, "retirement_pending": false,
            "retirement_failed": false, "other_corrected": 0, "other_uncorrected": 0,
            "deferred_errors": 0,
        }),
        _ => json!({}),
    };
    merge(&mut health, &own);
    health
}

/// Sets each field of `fields`, and goes into the objects that both have.
pub fn merge(into: &mut Value, fields: &Value) {
    for (name, value) in fields.as_object().unwrap() {
        if value.is_object() && into[name].is_object() {
            merge(&mut into[name], value);
        } else {
            into[name] = value.clone();
        }
    }
}

fn api_of(model: &Model) -> &'static str {
    match model.vendor {
        "nvidia" => "cuda",
        "amd" => "rocm",
        _ => "oneapi",
    }
}

fn card(model: &Model, nth: usize) -> Value {
    let pci = format!("0000:1{nth}:00.0");
    let best = link(model.pcie_generation, 16);
    let errors = (model.vendor != "intel").then_some(0);
    let matrix_peak = (model.vendor != "intel").then_some(model.peaks[2]);
    json!({
        "id": format!("{}:{nth}", api_of(model)), "aliases": [], "kind": "gpu",
        "vendor": model.vendor, "name": model.name, "uuid": format!("GPU-{nth}"), "pci": pci,
        "compute_units": 132, "driver_version": "580.95.05",
        "memory": { "total_bytes": model.gibibytes * GIB, "shared": false, "bus_bits": model.bus_bits },
        "peak": {
            "memory_bytes_per_s": model.peaks[0], "f32_ops_per_s": model.peaks[1],
            "matrix_f16_ops_per_s": matrix_peak,
            "link_bytes_per_s": link_rate(model.pcie_generation, 16),
        },
        "board": { "vbios": "96.00.99.00.01", "virtualization": "none", "mig": false },
        "readings": {
            "load": 0.0, "temperature_celsius": 35.0, "power_limit_watts": model.watts,
            "throttle_reasons": [], "hardware_slowdown": false, "processes": [],
            "ecc_corrected": errors, "ecc_uncorrected": errors,
            "link": best, "max_link": best, "card_link": best,
            "pcie_hops": [{ "address": pci, "link": best, "max_link": best }],
            "health": health_of(model),
        },
    })
}

/// A machine before any test has run.
fn idle(model: &Model, cards: usize) -> Value {
    let devices: Vec<Value> = (0..cards).map(|nth| card(model, nth)).collect();
    json!({
        "kind": "report", "schema_version": 1, "tool": { "name": "devtool", "version": "0.1.0" },
        "created": "2026-12-01T08:00:00Z", "command": "diag", "complete": true,
        "host": { "name": "gpu01", "os": "linux", "arch": "x86_64", "kernel": "6.8.0" },
        "backends": [{ "name": api_of(model), "status": "ok" }],
        "monitors": [{ "name": "nvml", "status": "ok" }, { "name": "sysfs", "status": "ok" }],
        "node": {
            "server_model": "A server", "is_virtual": false, "uptime_seconds": 9000.0,
            "memory_corrected": 0, "memory_uncorrected": 0, "nvswitches": 0, "sxids": [],
            "acs_bridges": [],
        },
        "devices": devices, "results": [], "warnings": [],
    })
}

fn on_every_card(mut report: Value, fields: &Value) -> Value {
    for device in list(&mut report, "devices") {
        merge(device, fields);
    }
    report
}

fn result(device: &Value, test: &str, share: f64, peak: f64) -> Value {
    let unit = if test.contains("compute") { "op/s" } else { "B/s" };
    let value = share * peak;
    json!({
        "device": device["id"], "route": device["id"], "test": test, "key": test,
        "params": { "size_bytes": GIB }, "status": "ok", "value": value, "unit": unit,
        "spread": 0.001, "peak": peak, "samples": [value, value, value], "warnings": [],
        "method": { "revision": 1, "timer": "device" },
        "conditions": { "throttle_reasons": [], "hardware_slowdown": false, "highest_celsius": 50.0 },
    })
}

fn load(device: &Value, test: &str, rate: f64) -> Value {
    let watts = 0.97 * device["readings"]["power_limit_watts"].as_f64().unwrap();
    let mut series = Vec::new();
    for second in 1..=16 {
        series.push(json!({
            "seconds": second, "rate": rate, "power_watts": watts, "temperature_celsius": 70.0,
            "memory_temperature_celsius": 75.0, "throttle_reasons": ["power"],
            "hardware_slowdown": false,
        }));
    }
    let tested = device["memory"]["total_bytes"].as_u64().unwrap() / 10 * 9;
    let mut load = result(device, test, 1.0, rate);
    load["params"] = json!({});
    merge(&mut load, &json!({ "series": series, "tested_bytes": tested, "peak": null }));
    load
}

fn results_of(device: &Value) -> Vec<Value> {
    let [memory, f32, matrix, link] =
        ["memory_bytes_per_s", "f32_ops_per_s", "matrix_f16_ops_per_s", "link_bytes_per_s"]
            .map(|name| device["peak"][name].as_f64());
    let mut results = Vec::new();
    for (test, share, peak) in [
        ("bandwidth.read", 0.95, memory),
        ("bandwidth.write", 0.98, memory),
        ("bandwidth.copy", 0.91, memory),
        ("bandwidth.triad", 0.92, memory),
        ("compute.f32", 0.98, f32),
        ("compute.matrix-bf16", 0.68, matrix),
        ("transfer.upload", 0.86, link),
        ("transfer.download", 0.86, link),
    ] {
        let Some(peak) = peak else { continue };
        let mut result = result(device, test, share, peak);
        if test.starts_with("transfer") {
            result["conditions"]["link"] = device["readings"]["max_link"].clone();
        }
        results.push(result);
    }
    results.push(load(device, "stress.compute", 8.0 * f32.unwrap()));
    results.push(load(device, "stress.memory", 0.9 * memory.unwrap()));
    results
}

/// Adds what a run adds: its results, and the readings after it.
fn finished(mut report: Value) -> Value {
    let mut results = Vec::new();
    let mut chosen = Vec::new();
    for device in list(&mut report, "devices").iter_mut().filter(|card| card["masked"] != true) {
        device["readings_after"] = device["readings"].clone();
        results.extend(results_of(device));
        chosen.push(device["id"].clone());
    }
    let first = &report["devices"][0];
    if let Some(rate) = first["topology"]["peers"][0]["bytes_per_s"].as_f64() {
        let mut all_reduce = result(first, "collective.all-reduce", 1.0, rate);
        all_reduce["params"]["ranks"] = json!(chosen.len());
        results.push(all_reduce);
    }
    report["results"] = json!(results);
    report["planned_tests"] = json!(report.each("results", "test"));
    report["chosen"] = json!(chosen);
    report["node_after"] = report["node"].clone();
    report["node_after"]["uptime_seconds"] = json!(9060.0);
    report
}

/// Returns the results whose test has this prefix, of one card or, without an id, of all cards.
pub fn results<'a>(
    report: &'a mut Value,
    id: Option<&Value>,
    test: &str,
) -> impl Iterator<Item = &'a mut Value> {
    list(report, "results").iter_mut().filter(move |result| {
        id.is_none_or(|id| result["device"] == *id)
            && result["test"].as_str().unwrap().starts_with(test)
    })
}

/// No disk is too slow, since that depends on the job.
pub fn with_a_slow_disk() -> Value {
    let mut report = hgx("gpu01");
    let disk = json!({
        "id": "disk:/data", "aliases": [], "kind": "disk", "name": "server:/data",
        "disk": { "file_system": "nfs4", "read_only": false },
    });
    for (test, rate) in [("disk.read", 80e6), ("disk.checkpoint", 50e6)] {
        let mut result = result(&disk, test, 1.0, rate);
        merge(&mut result, &json!({ "peak": null, "conditions": null }));
        list(&mut report, "results").push(result);
        list(&mut report, "planned_tests").push(json!(test));
    }
    list(&mut report, "chosen").push(disk["id"].clone());
    list(&mut report, "devices").push(disk);
    report
}

fn slowed(mut report: Value, test: &str, factor: f64) -> Value {
    for result in results(&mut report, None, test) {
        scale(result, factor);
    }
    report
}

/// Sets the cards' NVLinks. `up` gives the number of active links of each card.
fn with_nvlinks(model: &Model, up: &[u32], links: u32) -> Value {
    let mut report = idle(model, up.len());
    for (device, up) in list(&mut report, "devices").iter_mut().zip(up) {
        let counts = json!({ "nvlinks_up": up, "nvlinks_down": links - up, "nvlink_errors": 0 });
        merge(&mut device["readings"]["health"], &counts);
    }
    report
}

/// Each card has a port on its own switch. One more adapter has a second port without a cable.
fn with_rails(mut report: Value) -> Value {
    let mut ports = Vec::new();
    for nth in 0..10 {
        ports.push(json!({
            "name": format!("mlx5_{nth}:1"), "kind": "infiniband", "state": "active",
            "physical_state": "linkup", "bytes_per_s": 50e9, "pci": format!("0000:2{nth}:00.0"),
            "model": "MT_0000000838", "gpus": [format!("0000:1{nth}:00.0")],
            "link_downed": 0, "symbol_errors": 3, "integrity_errors": 0,
        }));
    }
    merge(&mut ports[8], &json!({ "gpus": [], "bytes_per_s": 25e9 }));
    merge(
        &mut ports[9],
        &json!({
            "gpus": [], "pci": "0000:28:00.1", "state": "down", "physical_state": "polling",
            "bytes_per_s": null,
        }),
    );
    let node = json!({ "ports": ports, "active_ports": 9, "gpudirect_rdma": true });
    merge(&mut report["node"], &node);
    report
}

fn switched(model: &Model, cards: usize, links_up: u32) -> Value {
    let mut report = with_rails(with_nvlinks(model, &vec![links_up; cards], 18));
    report["node"]["nvswitches"] = json!(4);
    for (nth, device) in list(&mut report, "devices").iter_mut().enumerate() {
        let mut peers = Vec::new();
        for other in (0..cards).filter(|other| *other != nth) {
            let rate = 25e9 * f64::from(links_up);
            peers.push(
                json!({ "device": format!("cuda:{other}"), "link": "nvlink", "bytes_per_s": rate }),
            );
        }
        device["topology"] = json!({ "peers": peers, "ports": [] });
        merge(
            &mut device["readings"]["health"],
            &json!({ "on_nvswitch": true, "fabric": "joined" }),
        );
    }
    report
}

pub fn hgx(host: &str) -> Value {
    let mut report = finished(switched(&H100, 8, 18));
    report["host"]["name"] = json!(host);
    for (nth, device) in list(&mut report, "devices").iter_mut().enumerate() {
        device["uuid"] = json!(format!("GPU-{host}-{nth}"));
    }
    report
}

/// It is sold with fewer links, and with a sixtieth of the H100's f64.
fn h800_node() -> Value {
    let mut report = finished(switched(&Model { name: "NVIDIA H800", ..H100 }, 8, 8));
    let f64 = result(&report["devices"][0], "compute.f64", 0.025, 33e12);
    list(&mut report, "results").push(f64);
    report
}

fn without_root() -> Value {
    let mut report = switched(&H100, 8, 18);
    merge(&mut report["node"], &json!({ "sxids": null, "acs_bridges": null }));
    finished(on_every_card(report, &json!({ "readings": { "health": { "xids": null } } })))
}

/// The faults are planted on the ports that have a card's number, so these are further ones.
fn half_its_rails_off() -> Value {
    let mut report = switched(&H100, 8, 18);
    for nth in 0..8 {
        let mut port = report["node"]["ports"][nth].clone();
        let off = json!({
            "name": format!("mlx5_1{nth}:1"), "pci": format!("0000:3{nth}:00.0"),
            "gpus": [format!("0000:4{nth}:00.0")], "state": "down", "physical_state": "disabled",
            "bytes_per_s": null,
        });
        merge(&mut port, &off);
        list(&mut report["node"], "ports").push(port);
    }
    finished(report)
}

fn with_note(mut report: Value, code: &str, subject: &str, message: &str) -> Value {
    report["findings"] =
        json!([{ "severity": "note", "code": code, "subject": subject, "message": message }]);
    report
}

fn half_a_node() -> Value {
    let report = finished(switched(&H100, 4, 18));
    with_note(report, "unlisted-card", "0000:14:00.0", "this job's cgroup denies it")
}

fn in_a_virtual_machine(mut report: Value, mode: &str) -> Value {
    let node = json!({ "is_virtual": true, "memory_corrected": null, "memory_uncorrected": null });
    merge(&mut report["node"], &node);
    let hidden = json!({ "board": { "virtualization": mode }, "readings": { "pcie_hops": [] } });
    on_every_card(report, &hidden)
}

/// It has the driver, and no SDK.
fn rented_h100() -> Value {
    let mut report = finished(in_a_virtual_machine(idle(&H100, 1), "passthrough"));
    for product in results(&mut report, None, "compute.matrix") {
        let reason = "libcublasLt.so not found";
        merge(product, &json!({ "status": "skipped", "value": null, "reason": reason }));
    }
    report
}

fn cloud_card(model: &Model) -> Value {
    let narrow = link(model.pcie_generation, 8);
    let report = in_a_virtual_machine(idle(model, 1), "passthrough");
    let mut report = finished(on_every_card(report, &json!({ "readings": { "link": narrow } })));
    for transfer in results(&mut report, None, "transfer") {
        transfer["conditions"]["link"] = narrow.clone();
        transfer["warnings"] = json!([{ "code": "narrow-link", "message": "the link ran at x8" }]);
    }
    slowed(report, "transfer", 0.48)
}

/// From the sixth second on, software takes a tenth of its rate to hold its temperature.
fn holding_its_temperature(mut report: Value) -> Value {
    for load in results(&mut report, None, "stress") {
        for point in &mut list(load, "series")[5..] {
            let rate = 0.9 * point["rate"].as_f64().unwrap();
            let held = json!({ "rate": rate, "temperature_celsius": 86.0, "throttle_reasons": ["thermal"] });
            merge(point, &held);
        }
        // This bit flickers when the clock changes.
        load["series"][4]["throttle_reasons"] = json!(["hardware"]);
    }
    report
}

fn cloud_t4() -> Value {
    holding_its_temperature(cloud_card(&Model { name: "Tesla T4", pcie_generation: 3, ..L4 }))
}

fn behind_a_narrow_switch() -> Value {
    let mut report = idle(&H100, 4);
    for device in list(&mut report, "devices") {
        let uplink =
            json!({ "address": "0000:01:00.0", "link": link(4, 8), "max_link": link(4, 8) });
        list(&mut device["readings"], "pcie_hops").push(uplink);
        device["peak"]["link_bytes_per_s"] = json!(link_rate(4, 8));
    }
    finished(report)
}

/// Gives a card a slot that can do no more than this.
pub fn put_in_slot(device: &mut Value, generation: u32, width: u32) {
    let slot = link(generation, width);
    let hops = json!([{ "address": device["pci"], "link": slot, "max_link": slot }]);
    merge(&mut device["readings"], &json!({ "link": slot, "max_link": slot, "pcie_hops": hops }));
    device["peak"]["link_bytes_per_s"] = json!(link_rate(generation, width));
}

fn on_a_riser() -> Value {
    let mut report = idle(&H100, 1);
    put_in_slot(&mut report["devices"][0], 3, 4);
    finished(report)
}

fn laptop() -> Value {
    let model = Model { name: "NVIDIA GeForce RTX 4070 Laptop GPU", gibibytes: 8, ..L4 };
    let at_rest = json!({ "readings": {
        "link": link(1, 8), "ecc_corrected": null, "ecc_uncorrected": null,
        "health": { "ecc_enabled": null, "remap_pending": null, "remap_failed": null },
    } });
    let report = holding_its_temperature(finished(on_every_card(idle(&model, 1), &at_rest)));
    with_note(report, "unlisted-card", "0000:00:02.0", "it is the processor's own graphics")
}

/// MIG turns the card's links off, and a slice has a seventh of the card.
fn mig_slice() -> Value {
    let mut report = with_nvlinks(&H100, &[0], 18);
    report["node"]["nvswitches"] = json!(4);
    let report = finished(on_every_card(report, &json!({ "board": { "mig": true } })));
    slowed(slowed(report, "bandwidth", 0.125), "compute", 0.12)
}

fn without_pcie(report: Value) -> Value {
    let readings = json!({ "link": null, "max_link": null, "card_link": null, "pcie_hops": null });
    on_every_card(report, &json!({ "readings": readings, "peak": { "link_bytes_per_s": null } }))
}

fn gh200() -> Value {
    finished(without_pcie(idle(&Model { name: "NVIDIA GH200 480GB", ..H100 }, 1)))
}

fn three_bridges() -> Value {
    finished(with_nvlinks(&A100, &[12, 12, 12, 12, 12, 12, 0, 0], 12))
}

fn nvl_pair() -> Value {
    finished(with_nvlinks(&Model { name: "NVIDIA H100 NVL", ..H100 }, &[12, 12], 18))
}

fn vgpu() -> Value {
    let report = in_a_virtual_machine(idle(&Model { name: "GRID A100D-20C", ..A100 }, 1), "vgpu");
    slowed(slowed(finished(report), "bandwidth", 0.25), "compute", 0.25)
}

/// Its transfers are encrypted by the CPU.
fn confidential() -> Value {
    let report = in_a_virtual_machine(idle(&H100, 1), "passthrough");
    let report = on_every_card(report, &json!({ "board": { "confidential": true } }));
    slowed(finished(report), "transfer", 0.08)
}

fn jetson() -> Value {
    let report = without_pcie(idle(&Model { name: "Orin", ..L4 }, 1));
    let report = on_every_card(report, &json!({ "memory": { "shared": true } }));
    slowed(slowed(finished(report), "bandwidth", 0.4), "compute", 0.2)
}

fn reset_after_an_xid() -> Value {
    let history = json!({ "readings": { "health": {
        "xids": [
            { "code": 48, "count": 1, "cause": "hardware", "recovered": true },
            { "code": 31, "count": 40, "cause": "application" },
        ],
        "remapped_rows": 2, "ecc_lifetime_uncorrected": 1,
    } } });
    finished(on_every_card(idle(&A100, 2), &history))
}

fn mi300x_node() -> Value {
    let linked = json!({ "readings": { "health": { "xgmi_peers": 7 } } });
    finished(on_every_card(with_rails(idle(&MI300X, 8)), &linked))
}
