//! Identity, masks and selection, on made-up machines.

use super::*;
use crate::device::{FoundDevice, Name, Observation, Readings, RouteRank};
use crate::report::{BackendReport, BackendStatus};

/// Makes a device from the text `route uuid bus [trait...]`, with `-` for what the route does not
/// know.
fn device(text: &str) -> FoundDevice {
    let words: Vec<&str> = text.split(' ').collect();
    let route = Route::try_from(words[0].to_owned()).unwrap();
    let traits = &words[3..];
    let mut info = DeviceInfo {
        kind: match route.api.0 {
            "cpu" => DeviceKind::Cpu,
            _ if traits.contains(&"software") => DeviceKind::Software,
            _ => DeviceKind::Gpu,
        },
        vendor: Some(if traits.contains(&"amd") { "amd" } else { "nvidia" }.into()),
        name: Some("Card".into()),
        uuid: known(words[1]),
        pci: known(words[2]).map(|bus| format!("0000:{bus}:00.0")),
        driver_version: if traits.contains(&"other-driver") { Some("other".into()) } else { None },
        ..DeviceInfo::default()
    };
    info.memory.shared = Some(traits.contains(&"integrated"));
    info.memory.total_bytes = Some(1000);
    let rank = match route.api.0 {
        "vulkan" | "dx12" => RouteRank::Portable,
        "opencl" => RouteRank::Fallback,
        _ => RouteRank::Native,
    };
    let luid = traits.iter().find_map(|word| word.strip_prefix("luid")?.parse().ok());
    FoundDevice { luid, ..FoundDevice::new(route, rank, info) }
}

fn known(word: &str) -> Option<String> {
    if word == "-" { None } else { Some(word.to_owned()) }
}

fn seen(uuid: Option<&str>, bus: &str, free: u64) -> Observation {
    Observation {
        uuid: uuid.map(str::to_owned),
        pci: Some(format!("0000:{bus}:00.0")),
        readings: Readings { available_bytes: Some(free), ..Readings::default() },
        ..Observation::default()
    }
}

fn machine_with(found: &[&str], monitors: &[MonitorReply], environment: &Environment) -> Machine {
    let all: Vec<FoundDevice> = found.iter().map(|text| device(text)).collect();
    let replies: Vec<BackendReply> = all
        .chunk_by(|a, b| a.route.api == b.route.api)
        .map(|api| BackendReply {
            dead_ends: Vec::new(),
            backend: BackendReport::new(api[0].route.api.0, BackendStatus::Ok, None),
            found: api.to_vec(),
        })
        .collect();
    Machine::assemble(&replies, monitors, environment)
}

fn machine(found: &[&str]) -> Machine {
    machine_with(found, &[], &Environment::default())
}

fn masked(found: &[&str], backend: &'static str, value: &str, is_borrowed: bool) -> Machine {
    let vendor = if backend == "cuda" { "nvidia" } else { "amd" };
    let mask = ActiveMask { backend, vendor, variable: "MASK", value: value.into(), is_borrowed };
    machine_with(found, &[], &Environment { masks: vec![mask], ..Environment::default() })
}

/// Joins the id and the aliases of a device, as in `cuda:0=vulkan:1`.
fn row(info: &DeviceInfo) -> String {
    [std::slice::from_ref(&info.id), &info.aliases].concat().join("=")
}

fn rows(machine: &Machine) -> Vec<String> {
    machine.report.devices.iter().map(row).collect()
}

fn resolved(machine: &Machine, name: &str) -> String {
    match machine.resolve(&name.parse::<Name>().unwrap()) {
        Ok(targets) => {
            targets.iter().map(|target| target.route.to_string()).collect::<Vec<_>>().join(" ")
        }
        Err(error) => error.to_string(),
    }
}

#[test]
fn one_card_under_three_apis_is_one_row() {
    let machine = machine(&[
        "cuda:0 GPU-aaaa 02",
        "cuda:1 GPU-bbbb 01",
        "vulkan:0 GPU-bbbb 01",
        "vulkan:1 GPU-aaaa -",
        "opencl:0 - 02",
    ]);
    assert_eq!(rows(&machine), ["cuda:1=vulkan:0", "cuda:0=vulkan:1=opencl:0"]);
    assert_eq!(resolved(&machine, "gpus"), "cuda:1 cuda:0");
    assert_eq!(resolved(&machine, "gpu-AAAA"), "cuda:0");
    assert_eq!(resolved(&machine, "pci:01:00.0"), "cuda:1");
    assert_eq!(resolved(&machine, "vulkan:1"), "vulkan:1");
}

#[test]
fn colliding_uuids_stay_apart() {
    let machine = machine(&[
        "cuda:0 GPU-aaaa 01",
        "cuda:1 GPU-aaaa 02",
        "vulkan:0 GPU-aaaa 02",
        "vulkan:1 GPU-aaaa 01",
    ]);
    assert_eq!(rows(&machine), ["cuda:0=vulkan:1", "cuda:1=vulkan:0"]);
    assert!(resolved(&machine, "GPU-aaaa").contains("several devices"));
    assert_eq!(rows(&self::machine(&["vulkan:0 GPU-aaaa -", "vulkan:1 GPU-aaaa -"])).len(), 2);
}

#[test]
fn two_drivers_for_one_card_are_one_row() {
    assert_eq!(
        rows(&machine(&["vulkan:0 GPU-aaaa 01", "vulkan:1 GPU-bbbb 01 other-driver"])),
        ["vulkan:0=vulkan:1"]
    );
    assert_eq!(
        rows(&machine(&["vulkan:0 GPU-aaaa 01", "vulkan:1 GPU-aaaa 01"])),
        ["vulkan:0=vulkan:1"]
    );
}

#[test]
fn routes_without_an_address_join_by_luid_or_likeness() {
    let windows = machine(&[
        "vulkan:0 GPU-aaaa 01 luid1",
        "vulkan:1 GPU-bbbb 02 luid2",
        "dx12:0 - - luid2",
        "dx12:1 - - luid1",
    ]);
    assert_eq!(rows(&windows), ["vulkan:0=dx12:1", "vulkan:1=dx12:0"]);
    let mac = machine(&["metal:0 - -", "metal:1 - -", "opencl:0 - -", "opencl:1 - -"]);
    assert_eq!(rows(&mac), ["metal:0=opencl:0", "metal:1=opencl:1"]);
}

#[test]
fn mig_slices_are_not_their_card() {
    let machine = machine(&["cuda:0 MIG-aaaa 01", "cuda:1 MIG-bbbb 01", "opencl:0 GPU-bbbb 01"]);
    assert_eq!(rows(&machine), ["cuda:0", "cuda:1=opencl:0"]);
}

#[test]
fn discrete_cards_come_first_and_software_never_counts() {
    let machine = machine(&[
        "cpu - -",
        "vulkan:0 aaaa - software",
        "vulkan:1 - 00 integrated",
        "vulkan:2 - 9b",
    ]);
    assert_eq!(resolved(&machine, "all"), "cpu vulkan:2 vulkan:1");
    assert!(resolved(&machine, "gpu:2").contains("this machine has vulkan:2, vulkan:1"));
    let only_software = self::machine(&["cpu - -", "vulkan:0 aaaa - software"]);
    assert_eq!(resolved(&only_software, "auto"), "cpu");
    assert!(resolved(&only_software, "gpus").contains("software, not counted: vulkan:0"));
}

#[test]
fn a_card_hidden_from_its_vendors_api_is_never_chosen() {
    let machine = masked(
        &["cpu - -", "cuda:0 GPU-bbbb 02", "vulkan:0 GPU-aaaa 01", "vulkan:1 GPU-bbbb 02"],
        "cuda",
        "1",
        false,
    );
    assert_eq!(resolved(&machine, "all"), "cpu cuda:0");
    assert_eq!(resolved(&machine, "gpu:0"), "cuda:0");
    assert!(resolved(&machine, "GPU-aaaa").contains("masked"));
    assert_eq!(resolved(&machine, "vulkan:0"), "vulkan:0");
}

#[test]
fn a_mask_holds_when_the_vendors_api_lists_nothing() {
    let cards = ["cpu - -", "vulkan:0 GPU-aaaa 01", "vulkan:1 GPU-bbbb 02"];
    for (value, chosen) in
        [("", "cpu"), ("-1,0", "cpu"), ("7", "cpu"), ("1", "vulkan:1"), ("GPU-bb", "vulkan:1")]
    {
        assert_eq!(resolved(&masked(&cards, "cuda", value, false), "auto"), chosen, "{value}");
    }
    assert_eq!(resolved(&masked(&cards, "rocm", "", false), "auto"), "vulkan:0");
    assert_eq!(
        resolved(&masked(&["cpu - -", "vulkan:0 - 01 amd"], "rocm", "", false), "auto"),
        "cpu"
    );
    assert_eq!(
        resolved(&masked(&["cpu - -", "vulkan:0 - 01 amd"], "rocm", "", true), "auto"),
        "vulkan:0"
    );
}

#[test]
fn readings_join_by_uuid_then_address_and_shared_memory_is_the_hosts() {
    let observations = vec![
        seen(None, "03", 3),
        seen(Some("GPU-bbbb"), "02", 2),
        seen(Some("GPU-aaaa"), "ff", 1),
        seen(None, "04", 4),
    ];
    let monitors = MonitorReply { observations, ..MonitorReply::failed("monitor", String::new()) };
    let cards = [
        "cuda:0 GPU-aaaa 01",
        "cuda:1 GPU-bbbb 02",
        "cuda:2 GPU-cccc 03",
        "cuda:3 - 04 integrated",
    ];
    let machine = machine_with(
        &cards,
        &[monitors],
        &Environment { host_available_bytes: Some(600), ..Environment::default() },
    );
    let free: Vec<_> =
        machine.report.devices.iter().map(|info| info.memory.available_bytes.unwrap()).collect();
    assert_eq!(free, [1, 2, 3, 600]);
}
