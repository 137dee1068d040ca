//! The faults that machines get, each with the commands that can see it and the answer it must get.

use devtool::VerdictStatus::{self, Fail, Inconclusive};
use serde_json::{Value, json};

use super::machines::{link, merge, results};
use super::{Command, list};
use crate::support::Document;
use crate::support::reports::scale;

#[derive(Clone, Copy)]
pub struct Fault {
    pub name: &'static str,
    pub(super) seen_by: &'static [Command],
    /// It is `Inconclusive` where the evidence does not show that the machine is to blame.
    pub status: VerdictStatus,
    /// The code, key or reason of some verdict has this text.
    pub sign: &'static str,
    /// Whether the fault can be seen when every card has it alike.
    pub shows_on_all_cards: bool,
    /// Plants the fault on one card, and returns whether such a machine can have it.
    pub plant: fn(&mut Value, usize) -> bool,
}

const AT_REST: &[Command] = &super::COMMANDS;
const AFTER_A_RUN: &[Command] = &[Command::Bench, Command::Stress, Command::Diag];
const IN_FIGURES: &[Command] = &[Command::Bench, Command::Diag];
const UNDER_LOAD: &[Command] = &[Command::Stress, Command::Diag];

const fn fault(
    name: &'static str,
    seen_by: &'static [Command],
    sign: &'static str,
    plant: fn(&mut Value, usize) -> bool,
) -> Fault {
    Fault { name, seen_by, status: Fail, sign, shows_on_all_cards: true, plant }
}

impl Fault {
    const fn in_doubt(self) -> Self {
        Self { status: Inconclusive, ..self }
    }

    const fn beside_others(self) -> Self {
        Self { shows_on_all_cards: false, ..self }
    }
}

pub fn fault_named(name: &str) -> &'static Fault {
    FAULTS.iter().find(|fault| fault.name == name).unwrap()
}

#[rustfmt::skip]
pub const FAULTS: &[Fault] = &[
    // The card reports these itself.
    fault("uncorrected errors", AT_REST, "memory-errors", |m, n| reads(m, n, "ecc_uncorrected", json!(3))),
    fault("an uncorrected error in the run", AFTER_A_RUN, "memory-errors", |m, n| ends(m, n, "ecc_uncorrected", json!(1))),
    fault("a storm of corrected errors", AFTER_A_RUN, "corrected-error-storm", |m, n| ends(m, n, "ecc_corrected", json!(40_000))),
    fault("a failed remap", AT_REST, "remap-failed", |m, n| reads(m, n, "health/remap_failed", json!(true))),
    fault("a remap that the run left pending", AFTER_A_RUN, "repair-pending", |m, n| ends(m, n, "health/remap_pending", json!(true))),
    fault("a pending repair", AT_REST, "repair-pending", |m, n| reads(m, n, "health/repair_pending", json!(true))),
    fault("unrepairable memory", AT_REST, "unrepairable-memory", |m, n| reads(m, n, "health/unrepairable_memory", json!(true))),
    fault("SRAM errors", AT_REST, "sram-errors", |m, n| reads(m, n, "health/sram_threshold_exceeded", json!(true))),
    fault("a page that was not retired", AT_REST, "retirement-failed", |m, n| reads(m, n, "health/retirement_failed", json!(true))),
    fault("errors outside the memory", AT_REST, "chip-errors", |m, n| reads(m, n, "health/other_uncorrected", json!(2))),
    fault("deferred errors", AT_REST, "deferred-errors", |m, n| reads(m, n, "health/deferred_errors", json!(1))),
    fault("a fatal PCIe error", AFTER_A_RUN, "pcie-errors", |m, n| ends(m, n, "health/pcie_fatal", json!(1))),
    fault("a call for a reset", AT_REST, "recovery-needed", |m, n| reads(m, n, "health/recovery_action", json!("bus-reset"))),
    fault("a hardware Xid", AT_REST, "hardware-xid", |m, n| reads(m, n, "health/xids", logged(151))),
    fault("a corrupt infoROM", AT_REST, "inforom-corrupt", |m, n| reads(m, n, "health/inforom_corrupt", json!(true))),
    // These are heat and power.
    fault("a hot core", AT_REST, "overheated", |m, n| reads(m, n, "temperature_celsius", json!(95))),
    fault("a hot sensor", AT_REST, "overheated", |m, n| reads(m, n, "health/sensors/0/celsius", json!(101))),
    fault("a power brake", AT_REST, "throttled", |m, n| reads(m, n, "hardware_slowdown", json!(true)) && reads(m, n, "throttle_reasons", json!(["hardware"]))),
    fault("a core that gets hot", UNDER_LOAD, "overheated", |m, n| from_second(m, n, 12, json!({ "temperature_celsius": 95 }))),
    fault("a memory that gets hot", UNDER_LOAD, "overheated", |m, n| from_second(m, n, 12, json!({ "memory_temperature_celsius": 99 }))),
    fault("a slowdown under load", UNDER_LOAD, "throttled", |m, n| from_second(m, n, 12, json!({ "hardware_slowdown": true }))),
    fault("a slowdown in one test", IN_FIGURES, "slowed itself", |m, n| gives(m, n, "compute.f32", json!({ "conditions": { "hardware_slowdown": true } }))),
    fault("a rate that sinks", UNDER_LOAD, "rate-sank", |m, n| from_second(m, n, 8, json!({ "rate": 1e10 }))),
    fault("a stall for most of the load", UNDER_LOAD, "rate-sank", stalls),
    fault("a card that lags", UNDER_LOAD, "rate-behind", lags).beside_others(),
    // These are slow or wrong results.
    fault("a slow memory", IN_FIGURES, "below the floor", |m, n| slows(m, n, "bandwidth", 0.45)),
    fault("a locked clock", IN_FIGURES, "below the floor", |m, n| slows(m, n, "compute", 0.3)),
    fault("a slow matrix rate", IN_FIGURES, "below the floor", |m, n| has_hbm(m) && slows(m, n, "compute.matrix-bf16", 0.2)),
    fault("a slow all-reduce", IN_FIGURES, "below the floor", slow_all_reduce),
    fault("a wrong answer", IN_FIGURES, "wrong answer", |m, n| fails(m, n, "compute.f32", "wrong answer: word 7 is 0")),
    fault("a flipped bit", UNDER_LOAD, "wrong answer", |m, n| fails(m, n, "stress.memory", "wrong answer: wrong words: 1")),
    fault("wrong matrix units beside twins", UNDER_LOAD, "kernel-failed", |m, n| has_twins(m) && falls_back(m, n)).beside_others(),
    // These are links and switches.
    fault("a link that stays narrow", IN_FIGURES, "stayed narrow", stays_narrow),
    fault("a narrow uplink", AT_REST, "narrow-uplink", |m, n| reads(m, n, "pcie_hops/1/link/width", json!(4))),
    fault("all NVLinks down", AT_REST, "nvlink-down", |m, n| is_switched(m) && has_links_up(m, n, 0)),
    fault("most NVLinks down", AT_REST, "nvlink-down", |m, n| is_switched(m) && has_links_up(m, n, 2)),
    fault("one NVLink down", AT_REST, "nvlink-down", |m, n| links_up(m, n) > 0 && has_links_up(m, n, links_up(m, n) - 1)).beside_others(),
    fault("an NVLink that goes down", AFTER_A_RUN, "nvlink-down", |m, n| links_up(m, n) > 0 && ends(m, n, "health/nvlinks_up", json!(1))),
    fault("a lost xGMI peer", AT_REST, "xgmi-down", |m, n| reads(m, n, "health/xgmi_peers", json!(6))).beside_others(),
    fault("a fabric that was not joined", AT_REST, "fabric-not-joined", |m, n| reads(m, n, "health/fabric", json!("not-started"))),
    fault("a degraded fabric", AT_REST, "fabric-degraded", |m, n| reads(m, n, "health/fabric", json!("degraded"))),
    fault("a fatal SXid", AT_REST, "fatal-sxid", |m, _| is_switched(m) && set(m, "/node/sxids", logged(20034)) && set(m, "/node_after/sxids", logged(20034))),
    // These are the ports and the host's own memory.
    fault("a dead port", AT_REST, "port-down", |m, n| port_reads(m, n, "state", json!("down")) && port_reads(m, n, "physical_state", json!("polling"))).beside_others(),
    fault("no subnet manager", AT_REST, "port-down", |m, n| port_reads(m, n, "state", json!("init"))),
    fault("a slow port", AT_REST, "port-slow", |m, n| port_reads(m, n, "bytes_per_s", json!(12.5e9))).beside_others(),
    fault("a port that flaps", AFTER_A_RUN, "port-down", |m, n| set(m, &format!("/node_after/ports/{n}/link_downed"), json!(2))),
    fault("a port that counts errors", AFTER_A_RUN, "port-errors", |m, n| set(m, &format!("/node_after/ports/{n}/symbol_errors"), json!(5000))),
    fault("errors in the host's memory", AFTER_A_RUN, "host-memory-errors", |m, _| set(m, "/node_after/memory_uncorrected", json!(1))),
    fault("NCCL on sockets beside RDMA", IN_FIGURES, "socket-fallback", uses_sockets),
    // These cards are missing.
    fault("a card that was lost", AFTER_A_RUN, "lost-card", is_lost),
    fault("a card that no driver lists", AT_REST, "unlisted-card", is_unlisted),
    // These spoil the evidence, and say nothing against the machine.
    fault("a query that failed", AT_REST, "reading-failed", query_fails).in_doubt(),
    fault("a monitor that crashed", AT_REST, "a monitor failed", monitor_crashes).in_doubt(),
    fault("a monitor that went silent", UNDER_LOAD, "unwatched", |m, n| from_second(m, n, 4, json!({ "temperature_celsius": null }))).in_doubt(),
    fault("a load that leaves the card cold", UNDER_LOAD, "low-power", stays_cold).in_doubt(),
    fault("a storm of link errors", AFTER_A_RUN, "link-error-storm", |m, n| ends(m, n, "health/pcie_replays", json!(9_000_000))).in_doubt(),
    fault("a library that will not start", IN_FIGURES, "skipped", library_refuses).in_doubt(),
    fault("a worker that was killed", IN_FIGURES, "killed", |m, n| fails(m, n, "compute.f32", KILLED)).in_doubt(),
    fault("a neighbour on the card", IN_FIGURES, "busy", has_a_neighbour).in_doubt(),
    fault("a fifth of the memory tested", UNDER_LOAD, "under half", tests_a_fifth).in_doubt(),
    fault("an unproven kernel that fails alone", UNDER_LOAD, "was not verified", |m, n| !has_twins(m) && falls_back(m, n)).in_doubt(),
    fault("a run that was cut short", AT_REST, "incomplete", |m, _| set(m, "/complete", json!(false))).in_doubt(),
];

const KILLED: &str = "the worker was killed by SIGKILL";

/// Changes a value that the machine has. One that it does not offer cannot go wrong.
fn set(machine: &mut Value, pointer: &str, value: Value) -> bool {
    match machine.pointer_mut(pointer) {
        Some(old) if !old.is_null() => *old = value,
        _ => return false,
    }
    true
}

fn ends(machine: &mut Value, card: usize, path: &str, value: Value) -> bool {
    set(machine, &format!("/devices/{card}/readings_after/{path}"), value)
}

fn reads(machine: &mut Value, card: usize, path: &str, value: Value) -> bool {
    set(machine, &format!("/devices/{card}/readings/{path}"), value.clone())
        && ends(machine, card, path, value)
}

fn port_reads(machine: &mut Value, port: usize, name: &str, value: Value) -> bool {
    set(machine, &format!("/node/ports/{port}/{name}"), value.clone())
        && set(machine, &format!("/node_after/ports/{port}/{name}"), value)
}

fn logged(code: u32) -> Value {
    json!([{ "code": code, "count": 1, "cause": "hardware" }])
}

fn own_results<'a>(machine: &'a mut Value, card: usize, test: &str) -> Vec<&'a mut Value> {
    let id = machine["devices"][card]["id"].clone();
    results(machine, Some(&id), test).collect()
}

fn gives(machine: &mut Value, card: usize, test: &str, fields: Value) -> bool {
    let mut own = own_results(machine, card, test);
    for result in &mut own {
        merge(result, &fields);
    }
    !own.is_empty()
}

fn fails(machine: &mut Value, card: usize, test: &str, reason: &str) -> bool {
    gives(machine, card, test, json!({ "status": "failed", "value": null, "reason": reason }))
}

fn warning(code: &str, message: &str) -> Value {
    json!({ "warnings": [{ "code": code, "message": message }] })
}

/// A card that is shared out, or has power modes, has no floor.
fn has_floors(machine: &Value) -> bool {
    let card = &machine["devices"][0];
    let board = &card["board"];
    board["mig"] != true
        && board["confidential"] != true
        && board["virtualization"] != "vgpu"
        && card["memory"]["shared"] != true
}

fn has_hbm(machine: &Value) -> bool {
    machine["devices"][0]["memory"]["bus_bits"] == 5120
}

fn has_twins(machine: &Value) -> bool {
    machine.items("devices").len() > 1
}

fn is_switched(machine: &Value) -> bool {
    machine["devices"][0]["readings"]["health"]["on_nvswitch"] == true
}

fn slows(machine: &mut Value, card: usize, test: &str, factor: f64) -> bool {
    let has_floors = has_floors(machine);
    let mut own = own_results(machine, card, test);
    own.retain(|result| result["status"] == "ok");
    for result in &mut own {
        scale(result, factor);
    }
    has_floors && !own.is_empty()
}

fn library_refuses(machine: &mut Value, card: usize) -> bool {
    let skipped = json!({ "status": "skipped", "value": null, "reason": "cublasLtCreate failed" });
    has_floors(machine) && has_hbm(machine) && gives(machine, card, "compute.matrix-bf16", skipped)
}

fn slow_all_reduce(machine: &mut Value, _card: usize) -> bool {
    gives(machine, 0, "collective.all-reduce", json!({ "value": 22e9, "samples": [22e9] }))
}

fn from_second(machine: &mut Value, card: usize, second: usize, fields: Value) -> bool {
    for load in own_results(machine, card, "stress.compute") {
        for point in &mut list(load, "series")[second..] {
            merge(point, &fields);
        }
    }
    true
}

/// One slow point stands for most of the time, so the median of the points is as good as ever.
fn stalls(machine: &mut Value, card: usize) -> bool {
    for load in own_results(machine, card, "stress.compute") {
        merge(&mut load["series"][15], &json!({ "seconds": 60, "rate": 1e9 }));
    }
    true
}

fn lags(machine: &mut Value, card: usize) -> bool {
    for load in own_results(machine, card, "stress.compute") {
        scale(load, 0.7);
        for point in list(load, "series") {
            point["rate"] = json!(0.7 * point["rate"].as_f64().unwrap());
        }
    }
    has_twins(machine)
}

fn falls_back(machine: &mut Value, card: usize) -> bool {
    gives(machine, card, "stress.compute", warning("fallback-load", "wrong answer in every block"))
}

fn stays_narrow(machine: &mut Value, card: usize) -> bool {
    let shows_its_slot = machine["devices"][card]["readings"]["pcie_hops"][0].is_object();
    shows_its_slot
        && gives(machine, card, "transfer", warning("narrow-link", "the link ran at x2"))
        && gives(machine, card, "transfer", json!({ "conditions": { "link": link(3, 2) } }))
}

fn links_up(machine: &Value, card: usize) -> u64 {
    machine["devices"][card]["readings"]["health"]["nvlinks_up"].as_u64().unwrap_or(0)
}

fn has_links_up(machine: &mut Value, card: usize, up: u64) -> bool {
    let down = machine["devices"][card]["readings"]["health"]["nvlinks_down"].as_u64().unwrap();
    let links = down + links_up(machine, card);
    reads(machine, card, "health/nvlinks_up", json!(up))
        && reads(machine, card, "health/nvlinks_down", json!(links - up))
}

fn is_lost(machine: &mut Value, card: usize) -> bool {
    machine["devices"][card]["lost"] = json!(true);
    true
}

fn is_unlisted(machine: &mut Value, card: usize) -> bool {
    let address = format!("0000:f{card}:00.0");
    machine["findings"] = json!([{
        "severity": "fault", "code": "unlisted-card", "subject": address,
        "message": "this card is on the PCI bus, and no driver lists it", "remedy": "see dmesg",
    }]);
    true
}

fn query_fails(machine: &mut Value, card: usize) -> bool {
    let failed =
        json!({ "ecc_uncorrected": null, "failed": { "ecc_uncorrected": "unknown error" } });
    merge(&mut machine["devices"][card]["readings"], &failed);
    true
}

fn monitor_crashes(machine: &mut Value, _card: usize) -> bool {
    merge(&mut machine["monitors"][0], &json!({ "status": "failed", "reason": "it crashed" }));
    true
}

fn has_a_neighbour(machine: &mut Value, card: usize) -> bool {
    slows(machine, card, "bandwidth", 0.4);
    gives(machine, card, "bandwidth", warning("busy", "the device was 90% busy"))
}

fn tests_a_fifth(machine: &mut Value, card: usize) -> bool {
    let memory = &machine["devices"][card]["memory"];
    let fifth = memory["total_bytes"].as_u64().unwrap() / 5;
    memory["shared"] != true
        && gives(machine, card, "stress.memory", json!({ "tested_bytes": fifth }))
}

fn stays_cold(machine: &mut Value, card: usize) -> bool {
    let Some(limit) = machine["devices"][card]["readings"]["power_limit_watts"].as_f64() else {
        return false;
    };
    let cold = json!({ "power_watts": limit / 4.0, "throttle_reasons": [] });
    has_floors(machine) && from_second(machine, card, 0, cold)
}

fn uses_sockets(machine: &mut Value, card: usize) -> bool {
    let id = machine["devices"][card]["id"].clone();
    list(machine, "results").push(json!({
        "device": id, "route": id, "test": "network.rail", "key": "network.rail,peer=other",
        "params": { "peer": "other", "rail": card, "transport": "Socket" },
        "status": "ok", "value": 2e9, "unit": "B/s",
    }));
    machine["node"]["ports"][0]["state"] == "active"
}
