//! The memory that can really be used, on made-up machines. Sizes here are in MiB.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use crate::support::{Document, Sandbox};

const MIB: u64 = 1 << 20;

/// The simulated HIP's first card.
const CARD: &str = "0001:9b:00.0";

fn with_file(sandbox: Sandbox, name: &str, text: impl ToString) -> Sandbox {
    sandbox.with_tree(&[(name, &text.to_string())])
}

/// Lines of a name and a number, in units of `unit` bytes.
fn table(prefix: &str, unit: u64, rows: &[(&str, u64)]) -> String {
    rows.iter().map(|(name, size)| format!("{prefix}{name} {}\n", size * MIB / unit)).collect()
}

fn host(total: u64, free: u64, more: &[(&str, u64)]) -> Sandbox {
    let rows = [&[("MemTotal:", total), ("MemAvailable:", free)], more].concat();
    with_file(Sandbox::new(), "proc/meminfo", table("", 1024, &rows))
}

fn with_node(sandbox: Sandbox, node: u32, cpus: &str, total: u64, free: u64) -> Sandbox {
    let directory = format!("sys/devices/system/node/node{node}");
    let sizes = table(&format!("Node {node} "), 1024, &[("MemTotal:", total), ("MemFree:", free)]);
    sandbox.with_tree(&[
        (&format!("{directory}/cpulist"), cpus),
        (&format!("{directory}/meminfo"), &sizes),
    ])
}

fn with_gpu_node(sandbox: Sandbox, node: u32, total: u64, free: u64) -> Sandbox {
    let status = format!("Node: {node}\nStatus: online");
    with_file(
        with_node(sandbox, node, "", total, free),
        "proc/driver/nvidia/gpus/0009:01:00.0/numa_status",
        status,
    )
}

fn in_cgroup(sandbox: Sandbox, limit: u64, usage: u64, stat: &[(&str, u64)]) -> Sandbox {
    sandbox.with_tree(&[
        ("proc/self/cgroup", "0::/"),
        ("sys/fs/cgroup/memory.max", &(limit * MIB).to_string()),
        ("sys/fs/cgroup/memory.current", &(usage * MIB).to_string()),
        ("sys/fs/cgroup/memory.stat", &table("", 1, stat)),
    ])
}

fn with_zfs(sandbox: Sandbox, size: u64, floor: u64) -> Sandbox {
    with_file(
        sandbox,
        "proc/spl/kstat/zfs/arcstats",
        table("", 1, &[("c_min 4", floor), ("size 4", size)]),
    )
}

/// A card of which HIP shows `total`, with the total and used of its own memory and its GTT.
fn with_amd(sandbox: Sandbox, total: u64, is_integrated: bool, sizes: [u64; 4]) -> Sandbox {
    let names = ["vram_total", "vram_used", "gtt_total", "gtt_used"];
    let sandbox = names.iter().zip(sizes).fold(sandbox, |sandbox, (name, size)| {
        sandbox.with_bus_card(
            CARD,
            "0x1002",
            &[(&format!("mem_info_{name}"), &(size * MIB).to_string())],
        )
    });
    sandbox
        .with_hip(6)
        .set("SIM_MEMORY_MIB", total.to_string())
        .set("SIM_INTEGRATED", u8::from(is_integrated).to_string())
}

fn mebibytes(bytes: &Value) -> Option<u64> {
    Some(bytes.as_u64()? / MIB)
}

#[track_caller]
fn total_and_free(sandbox: &Sandbox, id: &str) -> (u64, u64) {
    let memory = sandbox.json(&format!("info {id}"), 0).device(id)["memory"].clone();
    (mebibytes(&memory["total_bytes"]).unwrap(), mebibytes(&memory["available_bytes"]).unwrap())
}

#[test]
fn caches_that_would_be_given_up_are_free() {
    let stat = [
        ("active_file", 120),
        ("inactive_file", 20),
        ("slab_reclaimable", 4),
        ("file_dirty", 3),
        ("shmem", 5),
    ];
    assert_eq!(
        total_and_free(&in_cgroup(host(1000, 900, &[]), 160, 155, &stat), "cpu"),
        (160, 146)
    );
    let stat = [
        ("inactive_file", 1),
        ("total_active_file", 120),
        ("total_inactive_file", 20),
        ("total_dirty", 3),
        ("hierarchical_memory_limit", 160),
    ];
    let v1 = host(1000, 900, &[]).with_tree(&[
        ("proc/self/cgroup", "4:memory:/"),
        ("sys/fs/cgroup/memory/memory.usage_in_bytes", &(155 * MIB).to_string()),
        ("sys/fs/cgroup/memory/memory.stat", &table("", 1, &stat)),
    ]);
    assert_eq!(total_and_free(&v1, "cpu"), (160, 142));
    assert_eq!(total_and_free(&with_zfs(host(64, 6, &[]), 50, 2), "cpu"), (64, 54));
}

#[test]
fn memory_that_this_process_cannot_have_is_left_out() {
    let two_nodes =
        || with_node(with_node(host(128, 120, &[]), 0, "0-63", 64, 63), 1, "64-127", 64, 57);
    for (file, text, expected) in [
        ("status", "Mems_allowed_list:\t0", (64, 63)),
        ("numa_maps", "400000 bind=static:1 anon=1", (64, 57)),
        ("numa_maps", "400000 prefer:1 anon=1", (128, 120)),
    ] {
        assert_eq!(
            total_and_free(&with_file(two_nodes(), &format!("proc/self/{file}"), text), "cpu"),
            expected
        );
    }
    assert_eq!(total_and_free(&with_gpu_node(host(576, 570, &[]), 1, 96, 95), "cpu"), (480, 475));
    // A node without CPUs that no GPU claims is CXL memory.
    assert_eq!(total_and_free(&with_node(host(576, 570, &[]), 1, "", 96, 95), "cpu"), (576, 570));
    assert_eq!(total_and_free(&host(128, 20, &[("Hugetlb:", 100)]), "cpu"), (28, 20));
    let strict = host(128, 120, &[("CommitLimit:", 64), ("Committed_AS:", 10)]);
    assert_eq!(total_and_free(&strict, "cpu"), (128, 120));
    assert_eq!(
        total_and_free(&with_file(strict, "proc/sys/vm/overcommit_memory", 2), "cpu"),
        (64, 54)
    );
}

#[test]
fn a_partition_has_no_more_free_than_it_has() {
    let partition = |used| with_amd(host(16, 15, &[]), 24, false, [192, used, 8, 0]);
    assert_eq!(total_and_free(&partition(1), "rocm:0"), (24, 23));
    assert!(
        partition(100).json("info rocm:0", 0).device("rocm:0")["memory"]["available_bytes"]
            .is_null()
    );
    assert_eq!(total_and_free(&partition(1).set("SIM_PCI_FUNCTION", "3"), "rocm:0"), (24, 23));
}

#[test]
fn an_apu_has_its_carve_out_and_what_it_maps() {
    let in_gtt = with_amd(host(124, 80, &[]), 112, true, [2, 1, 112, 40]);
    let readings = in_gtt.json("watch rocm:0 --count 1", 0).device("rocm:0")["readings"].clone();
    assert_eq!(
        [mebibytes(&readings["used_bytes"]), mebibytes(&readings["available_bytes"])],
        [Some(41), Some(71)]
    );
    let carved_out = with_amd(host(32, 28, &[]), 96, true, [96, 1, 16, 0]);
    assert_eq!(total_and_free(&carved_out, "rocm:0"), (96, 95));
    carved_out.run("list").exits(0).prints("Total GPU memory: 96 MiB on 1 GPU");
    carved_out.json("bench rocm:0 --test alloc.raw --size 60MiB --time 1ms", 0);
}

#[test]
fn an_apu_shows_its_gtt_even_where_hip_gives_only_the_carve_out() {
    let apu = with_amd(host(124, 80, &[]), 2, true, [2, 1, 112, 40]);
    assert_eq!(total_and_free(&apu, "rocm:0").0, 2);
    apu.run("info rocm:0").exits(0).prints("Mappable CPU memory 112 MiB");
    let discrete = with_amd(host(124, 80, &[]), 24, false, [24, 1, 112, 0]);
    assert!(discrete.json("info rocm:0", 0).device("rocm:0")["memory"]["mappable_bytes"].is_null());
}

/// A total, and a part of it.
fn pool(most: u64) -> impl Strategy<Value = (u64, u64)> {
    (1..most).prop_flat_map(|total| (Just(total), 0..=total))
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(20), failure_persistence: None, ..Config::default() })]

    #[test]
    fn free_is_at_most_the_total_and_no_byte_counts_twice(
        nodes in [pool(500), pool(500)],
        coherent in prop::option::of(pool(500)),
        cgroup in prop::option::of((1..2000u64, 0..2000u64, 0..2000u64)),
        (is_bound, zfs, is_integrated) in (any::<bool>(), 0..300u64, any::<bool>()),
        (own, mappable, partitions) in (pool(500), pool(500), prop::sample::select(&[1, 2, 8][..])),
    ) {
        let ram = nodes[0].0 + nodes[1].0;
        let ram_free = nodes[0].1 + nodes[1].1;
        let (gpu, gpu_free) = coherent.unwrap_or_default();
        let zfs = zfs.min(ram - ram_free);
        let mut sandbox = with_zfs(host(ram + gpu, ram_free + gpu_free, &[]), zfs, 0);
        for (node, (total, free)) in (0..).zip(nodes) {
            sandbox = with_node(sandbox, node, &node.to_string(), total, free);
        }
        if coherent.is_some() {
            sandbox = with_gpu_node(sandbox, 2, gpu, gpu_free);
        }
        if let Some((limit, usage, cache)) = cgroup {
            sandbox = in_cgroup(sandbox, limit, usage, &[("active_file", cache)]);
        }
        let sandbox = with_file(sandbox, "proc/self/status", if is_bound { "Mems_allowed_list: 0,2" } else { "" });
        let shown = if is_integrated { own.0.max(mappable.0) } else { own.0.div_ceil(partitions) };
        let report = with_amd(sandbox, shown, is_integrated, [own.0, own.1, mappable.0, mappable.1]).json("info cpu rocm:0", 0);

        let size = |id: &str, part: &str, name: &str| mebibytes(&report.device(id)[part][name]).unwrap_or(0);
        let free = |id| size(id, "memory", "available_bytes");
        for id in ["cpu", "rocm:0"] {
            let total = size(id, "memory", "total_bytes");
            prop_assert!(total > 0 && free(id) <= total);
            prop_assert!(size(id, "readings", "used_bytes") + size(id, "readings", "available_bytes") <= total);
        }
        let allowed = if is_bound { nodes[0].0 } else { ram };
        prop_assert!(size("cpu", "memory", "total_bytes") <= allowed);
        prop_assert!(free("cpu") <= ram_free + zfs);
        prop_assert!(cgroup.is_some() || is_bound || free("cpu") == ram_free + zfs);
        let lent = if is_integrated { free("cpu") } else { 0 };
        prop_assert!(free("rocm:0") <= own.0 - own.1 + lent);
    }
}
