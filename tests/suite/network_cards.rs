//! NCCL between hosts. The library is simulated, and its bytes cross real links that are shaped.

use serde_json::{Value, json};

use crate::support::cluster::{Cluster, blame_in, results_of};
use crate::support::{Document, Run, Sandbox, sim};

const QUICK: &str = "--size 256KiB --time 100ms -o fleet.json";
const CHECK: &str = "check fleet.json --outliers --tolerance 50%";

fn with_nccl(cards: u32) -> Sandbox {
    let sandbox = Sandbox::new().with_cuda().set("SIM_CARDS", cards.to_string());
    sandbox.with_library(&sim::cuda(), &["libnccl.so.2"])
}

/// Every host is this machine, and has its own variables in `env.HOST`.
fn on_loopback(sandbox: &Sandbox, arguments: &str) -> Run {
    let far = sandbox.far_devtool("far", "[ -f env.$HOST ] && . ./env.$HOST");
    let mut command = sandbox.devtool(&format!("bench gpus --size 4KiB --time 1ms {arguments}"));
    command.args(["--launcher", "env HOST={host}", "--remote-path", &far]).output().unwrap().into()
}

fn saved(sandbox: &Sandbox) -> Value {
    serde_json::from_str(&sandbox.read("fleet.json")).unwrap()
}

#[test]
fn rails_join_like_numbered_cards_and_an_all_reduce_joins_them_all() {
    let rocm = Sandbox::new().with_hip(6).with_library(&sim::hip(6), &["librccl.so.1"]);
    for (sandbox, api) in [(with_nccl(2), "cuda"), (rocm.set("SIM_CARDS", "2"), "rocm")] {
        on_loopback(&sandbox, "--test network --host a,b,c -o fleet.json")
            .exits(0)
            .prints("network.rail 1 of 4 KiB")
            .prints("network.all-reduce over groups")
            .prints("transport is Socket");
        let fleet = saved(&sandbox);
        for (_, result) in results_of(&fleet) {
            result.is("ok", "");
            let params = &result["params"];
            if let Some(rail) = params["rail"].as_u64() {
                // The simulated cards are numbered against the order of their addresses.
                assert_eq!(result["device"], format!("{api}:{}", 1 - rail));
            } else {
                assert_eq!(params["ranks"], if params["group"].is_null() { 4 } else { 6 });
            }
        }
        sandbox.assert_driver_is_content();
    }
}

#[test]
fn a_host_that_gets_wrong_sums_fails_and_one_without_the_library_is_not_blamed() {
    let sandbox = with_nccl(1);
    sandbox.write("env.b", "export SIM_WRONG=nccl");
    on_loopback(&sandbox, "--test network --host a,b,c -o fleet.json")
        .exits(1)
        .prints("wrong answer");
    assert_eq!(
        blame_in(&sandbox.json("check fleet.json --healthy --test network", 1)),
        ["fail changed-data b"]
    );

    sandbox.write("env.b", "export SIM_FAULT=ncclCommInitAll:1");
    on_loopback(&sandbox, "--test network.rail --host a,b,c -o fleet.json")
        .exits(3)
        .prints("does not start");
    assert_eq!(
        blame_in(&sandbox.json("check fleet.json --healthy --test network", 3)),
        ["inconclusive null b"]
    );
    sandbox.assert_no_process_is_left();
}

#[test]
fn sockets_are_a_fault_only_beside_an_active_rdma_port() {
    let sandbox = with_nccl(1).with_tree(&[
        ("sys/devices/pci0000:20/0000:20:00.0/numa_node", "0"),
        ("sys/class/infiniband/mlx5_0/device", "->../../../devices/pci0000:20/0000:20:00.0"),
        ("sys/class/infiniband/mlx5_0/ports/1/state", "4: ACTIVE"),
        ("sys/class/infiniband/mlx5_0/ports/1/phys_state", "5: LinkUp"),
        ("sys/class/infiniband/mlx5_0/ports/1/link_layer", "InfiniBand"),
    ]);
    sandbox.write("env.a", "export SIM_TRANSPORT=IB");
    sandbox.write("env.c", "export DEVTOOL_SYSROOT=$PWD/lib");
    on_loopback(&sandbox, "--test network.rail --host a,b,c -o fleet.json")
        .exits(0)
        .prints("IB on a");
    let judgement = sandbox.json("check fleet.json --healthy --test network", 1);
    assert_eq!(blame_in(&judgement), ["fail socket-fallback NCCL"]);
    assert_eq!(judgement.find("verdicts", "code", "socket-fallback")["host"], "b");
}

#[test]
fn bus_bandwidth_is_at_most_the_links_rate_and_a_slow_host_is_named_without_its_partners() {
    let Some(cluster) = Cluster::new(with_nccl(1), 4, "100mbit") else { return };
    // A large burst would carry half of so small a buffer at once.
    cluster.set("send 3 20mbit 16kb");
    cluster.run(&format!("bench gpus --test network {QUICK}")).exits(0);
    for (host, result) in results_of(&saved(&cluster.sandbox)) {
        if host == "n3" || result["params"]["group"] == "all" {
            let share = result["value"].as_f64().unwrap() / (20e6 / 8.0);
            assert!(share < 1.3, "{result:#}");
        }
    }
    assert_eq!(
        blame_in(&cluster.sandbox.json(CHECK, 1)),
        ["fail slow-host n3", "fail slow-sender n3"]
    );
    cluster.sandbox.assert_driver_is_content();
    cluster.assert_nothing_is_left();

    let mut fleet = saved(&cluster.sandbox);
    let slow = &mut fleet["reports"][2];
    let gpus = [slow.device("cuda:0")["pci"].clone()];
    slow["node"] = json!({ "ports": [{ "name": "mlx5_0:1", "state": "active", "gpus": gpus }] });
    cluster.sandbox.save("fleet.json", &fleet).run(CHECK).prints("port mlx5_0:1 of n3 is slow");
}

#[test]
fn a_group_is_halved_where_its_pairs_are_good_and_the_whole_is_slow() {
    let Some(cluster) = Cluster::new(with_nccl(1), 6, "100mbit") else { return };
    cluster.export("n5", "SIM_GROUP_DELAY_MS=200");
    cluster.run(&format!("bench gpus --test network.all-reduce {QUICK}")).exits(0);
    assert_eq!(blame_in(&cluster.sandbox.json(CHECK, 1)), ["fail bad-group group all.2"]);
    cluster.sandbox.run(CHECK).prints("n4, n5, n6 are slow together");
}

#[test]
fn diag_lists_a_slow_receiver_and_neither_its_partners_nor_the_ends_of_a_slow_path() {
    let Some(cluster) = Cluster::new(Sandbox::new().with_cuda(), 4, "100mbit") else { return };
    cluster.set("receive 2 20mbit");
    cluster.set("path 3 4 20mbit");
    let run = cluster.run("diag cuda:0 --time 1s --failed-hosts -o fleet.json").exits(1);
    let mut judgement = saved(&cluster.sandbox);
    let verdicts = judgement["verdicts"].as_array_mut().unwrap();
    // On a busy machine, one host's simulated card may fall behind the others' too.
    let has_other_faults =
        verdicts.iter().any(|v| v["question"] != "network" && v["status"] == "fail");
    verdicts.retain(|verdict| verdict["question"] == "network");
    assert_eq!(blame_in(&judgement), ["fail bad-path n3 to n4", "fail slow-receiver n2"]);
    assert!(has_other_faults || run.stdout == "n2\n", "{run:?}");
}
