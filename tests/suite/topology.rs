//! `info --topology`, and peer copies judged by their link, on made-up trees and drivers.

use serde_json::{Value, json};

use crate::support::reports::edited;
use crate::support::{Document, QUICK, Sandbox};

/// The simulated HIP's cards are in PCI domain 1.
const AMD: &str = "0x1002";

fn plug_card(sandbox: Sandbox, card: u32, vendor: &str, bridges: &str, node: &str) -> Sandbox {
    let cpus = if node == "0" { "0-15" } else { "16-31" };
    let files =
        [("class", "0x030200"), ("vendor", vendor), ("numa_node", node), ("local_cpulist", cpus)];
    sandbox.with_function(
        bridges,
        &format!("000{}:{:02x}:00.0", u8::from(vendor == AMD), 0x9b - card),
        &files,
    )
}

/// Gives a card so many links, which lead to another card or else to a switch.
fn link(mut sandbox: Sandbox, card: u32, links: u32, to: Option<u32>) -> Sandbox {
    for link in 0..links {
        let kind = if to.is_some() { "0" } else { "2" };
        sandbox = sandbox.answering(&format!("{card}/nvmlDeviceGetNvLinkState({link})"), 0, "1");
        sandbox = sandbox.answering(
            &format!("{card}/nvmlDeviceGetNvLinkRemoteDeviceType({link})"),
            0,
            kind,
        );
        if let Some(to) = to {
            sandbox = sandbox.answering(
                &format!("{card}/nvmlDeviceGetNvLinkRemotePciInfo_v2({link})"),
                0,
                &to.to_string(),
            );
        }
    }
    sandbox.answering("field(90)", 0, "1\t25000")
}

fn cards(count: u32) -> Sandbox {
    Sandbox::new().with_cuda().set("SIM_CARDS", count.to_string())
}

fn on_a_switch(count: u32) -> Sandbox {
    (0..count).fold(cards(count), |sandbox, card| link(sandbox, card, 18, None))
}

fn path<'a>(report: &'a Value, from: &str, to: &str) -> &'a Value {
    report.device(from)["topology"].find("peers", "device", to)
}

#[test]
fn eight_cards_on_a_switch_and_one_with_a_dead_link() {
    let sandbox = on_a_switch(8).answering("3/nvmlDeviceGetNvLinkState(7)", 0, "0");
    let report = sandbox.json("info --topology", 0);
    let expected = json!({ "device": "cuda:7", "link": "nvlink", "links": 18, "pcie_path": null, "bytes_per_s": 450e9 });
    assert_eq!(path(&report, "cuda:0", "cuda:7"), &expected);
    assert_eq!(
        [&path(&report, "cuda:0", "cuda:3")["links"], &path(&report, "cuda:3", "cuda:0")["links"]],
        [17, 17]
    );
    let run =
        sandbox.run("info --topology").stays_plain().prints("NV18 NVLink x18, 450 GB/s each way");
    run.prints("FAULT cuda:3: 17 NVLink links are up");
    assert!(sandbox.json("info", 0).device("cuda:0").get("topology").is_none());
}

#[test]
fn bridged_pairs_and_a_card_alone_in_a_virtual_machine() {
    let sandbox = (0..4).fold(cards(4), |sandbox, card| link(sandbox, card, 12, Some(card ^ 1)));
    let report = sandbox.json("info --topology", 0);
    assert_eq!(path(&report, "cuda:2", "cuda:3")["links"], 12);
    assert_eq!(path(&report, "cuda:1", "cuda:2")["link"], "pcie");
    let alone = Sandbox::new().with_h100().json("info --topology", 0);
    assert!(
        alone.items("findings").is_empty()
            && alone.device("cuda:0")["topology"].items("peers").is_empty()
    );
    // Without NVML, nothing says that there is no NVLink.
    let report = cards(2).set("SIM_FAULT", "nvmlInit_v2:9").json("info --topology", 0);
    assert_eq!(path(&report, "cuda:0", "cuda:1")["link"], Value::Null);
}

#[test]
fn pcie_over_two_sockets_with_the_nearest_ports() {
    let switch = "pci0000:10/0000:10:01.0/0000:11:00.0";
    let places = [
        (format!("{switch}/0000:12:00.0"), "0"),
        (format!("{switch}/0000:12:01.0"), "0"),
        (format!("{switch}/0000:12:02.0/0000:14:00.0/0000:15:00.0"), "0"),
        ("pci0000:10/0000:10:02.0".to_owned(), "0"),
        ("pci0000:40/0000:40:01.0".to_owned(), "0"),
        ("pci0000:80/0000:80:01.0".to_owned(), "1"),
    ];
    let mut sandbox = (0..).zip(&places).fold(cards(6), |sandbox, (card, (bridges, node))| {
        plug_card(sandbox, card, "0x10de", bridges, node)
    });
    for (name, bridges, node, layer, state) in [
        ("mlx5_0", format!("{switch}/0000:12:03.0"), "0", "InfiniBand", "4: ACTIVE"),
        ("mlx5_1", "pci0000:c0/0000:c0:01.0".to_owned(), "1", "Ethernet", "1: DOWN"),
    ] {
        let address = format!("0000:2{node}:00.0");
        sandbox = sandbox.with_function(&bridges, &address, &[("numa_node", node)]);
        let device = format!("->../../../bus/pci/devices/{address}");
        for (file, text) in [
            ("device", &*device),
            ("ports/1/link_layer", layer),
            ("ports/1/state", state),
            ("ports/1/rate", "400 Gb/sec (4X NDR)"),
        ] {
            sandbox = sandbox.with_tree(&[(&format!("sys/class/infiniband/{name}/{file}"), text)]);
        }
    }
    let report = sandbox.json("info --topology", 0);
    let paths = [1, 2, 3, 4, 5]
        .map(|to| path(&report, "cuda:0", &format!("cuda:{to}"))["pcie_path"].clone());
    assert_eq!(paths, ["switch", "switches", "host-bridge", "numa-node", "numa-nodes"]);
    let near = json!([{ "name": "mlx5_0:1", "kind": "infiniband", "state": "active", "bytes_per_s": 50e9, "pcie_path": "switch" }]);
    assert_eq!(report.device("cuda:0")["topology"]["ports"], near);
    let run = sandbox.run("info --topology").stays_plain().prints("cuda:0 SYS NODE PHB PXB PIX -");
    run.prints("cuda:5 0000:96:00.0 1 16-31 mlx5_1:1 (roce, down)").prints("active, 400 Gb/s");
}

#[test]
fn xgmi_comes_from_the_kernel_and_a_card_that_reaches_fewer_is_a_fault() {
    let mut sandbox = Sandbox::new().with_hip(6).set("SIM_CARDS", "4");
    for card in 0..4 {
        let node = format!("sys/class/kfd/kfd/topology/nodes/{}", card + 1);
        let about = format!("simd_count 416\nlocation_id {}\ndomain 1", (0x9b - card) << 8);
        sandbox = plug_card(sandbox, card, AMD, &format!("pci0000:{card}0/0000:{card}0:01.0"), "0");
        sandbox = sandbox.with_tree(&[
            (&format!("{node}/properties"), &about),
            (&format!("{node}/io_links/9/properties"), "type 2\nnode_to 0"),
        ]);
        for peer in (0..4).filter(|peer| *peer != card && card.max(*peer) < 3) {
            let about = format!(
                "type 11\nnode_to {}\nmin_bandwidth 50000\nmax_bandwidth {}",
                peer + 1,
                50_000 * (card + peer)
            );
            sandbox = sandbox.with_tree(&[(&format!("{node}/io_links/{peer}/properties"), &about)]);
        }
    }
    let report = sandbox.json("info --topology", 0);
    let linked = path(&report, "rocm:0", "rocm:2");
    assert_eq!(
        [&linked["link"], &linked["links"], &linked["bytes_per_s"]],
        [&json!("xgmi"), &json!(2), &json!(100e9)]
    );
    assert_eq!(path(&report, "rocm:0", "rocm:3")["link"], "pcie");
    sandbox.run("doctor").exits(1).prints("rocm:3: 0 cards are reached over xGMI");
}

#[test]
fn a_peer_copy_is_judged_by_its_link() {
    let arguments = format!("bench gpus --test transfer.peer {QUICK}");
    let judged = |sandbox: Sandbox, rate: f64| {
        let report = sandbox.json(&arguments, 0);
        let edits = ["/results/0", "/results/1"]
            .map(|at| {
                [
                    (format!("{at}/value"), json!(rate)),
                    (format!("{at}/params/size_bytes"), json!(1 << 28)),
                ]
            })
            .concat();
        let edits: Vec<(&str, Value)> =
            edits.iter().map(|(at, value)| (&**at, value.clone())).collect();
        let run = sandbox
            .save("a.json", &edited(&report, &edits))
            .run("check a.json --healthy --test transfer.peer");
        (report["results"][0]["peak"].as_f64(), run.code)
    };
    assert_eq!(judged(on_a_switch(2), 370e9), (Some(450e9), Some(0)));
    assert_eq!(judged(on_a_switch(2), 150e9), (Some(450e9), Some(1)));
    assert_eq!(judged(on_a_switch(2).set("SIM_NO_PEERS", "1"), 20e9), (Some(450e9), Some(1)));
    // Through a CPU, a healthy path may be slow, so there is nothing to judge it by.
    assert_eq!(judged(cards(2), 3e9).1, Some(3));
    assert_eq!(judged(cards(2).set("SIM_NO_PEERS", "1"), 3e9), (None, Some(3)));
}

#[test]
fn a_cards_own_switch_hides_no_narrow_slot() {
    let width_behind = |vendor: &str, has_second_port: bool| {
        let ports = ["pci0001:00/0001:00:01.0", "0001:99:00.0", "0001:9a:00.0"];
        let mut sandbox = plug_card(Sandbox::new().with_hip(6), 0, AMD, &ports.join("/"), "0");
        let mut ends =
            vec![(ports[..1].join("/"), "0x1022", "8"), (ports[..2].join("/"), vendor, "8")];
        ends.extend([
            (ports.join("/"), vendor, "16"),
            (ports.join("/") + "/0001:9b:00.0", AMD, "16"),
        ]);
        ends.extend(has_second_port.then(|| (ports[..2].join("/") + "/0001:9a:01.0", vendor, "4")));
        for (port, vendor, width) in ends {
            for (name, text) in [
                ("vendor", vendor),
                ("current_link_width", width),
                ("current_link_speed", "16.0 GT/s"),
            ] {
                sandbox = sandbox.with_tree(&[(&format!("sys/devices/{port}/{name}"), text)]);
            }
        }
        sandbox.json("info rocm:0", 0).device("rocm:0")["readings"]["link"]["width"].clone()
    };
    assert_eq!([width_behind(AMD, false), width_behind("0x1022", false)], [8, 8]);
    assert_eq!(width_behind("0x1022", true), 16);
}
