//! Containers and odd machines, as trees under `DEVTOOL_SYSROOT` and as real limits.

use serde_json::{Value, json};

use crate::support::reports::{edited, machine};
use crate::support::{Document, QUICK, Sandbox, needs_program, skip};

const MIB: u64 = 1 << 20;
const MEMINFO: (&str, &str) = ("proc/meminfo", "MemTotal: 8388608 kB\nMemAvailable: 4194304 kB");

fn cpu_in(files: &[(&str, &str)]) -> Value {
    Sandbox::new().with_tree(&[MEMINFO]).with_tree(files).json("info cpu", 0).device("cpu").clone()
}

fn total_and_free(cpu: &Value) -> (u64, u64) {
    let mebibytes = |field| cpu["memory"][field].as_u64().unwrap() / MIB;
    (mebibytes("total_bytes"), mebibytes("available_bytes"))
}

/// The first two CPUs that this process may use.
fn two_cpus() -> Option<[String; 2]> {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let list =
        status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap().trim();
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        first.parse::<u32>().unwrap()..=last.parse().unwrap()
    };
    let cpus: Vec<_> = list
        .split(',')
        .flat_map(range)
        .take(std::thread::available_parallelism().unwrap().get().min(2))
        .map(|id| id.to_string())
        .collect();
    needs_program("taskset")?;
    cpus.try_into().map_err(|_| skip("two CPUs")).ok()
}

#[test]
fn the_tightest_ancestor_wins_in_cgroup_v2() {
    let cpu = cpu_in(&[
        ("proc/self/cgroup", "0::/pod/job/step"),
        ("sys/fs/cgroup/pod/memory.max", "1073741824"),
        ("sys/fs/cgroup/pod/memory.current", "943718400"),
        ("sys/fs/cgroup/pod/job/memory.max", "536870912"),
        ("sys/fs/cgroup/pod/job/memory.current", "0"),
        ("sys/fs/cgroup/pod/job/cpu.max", "150000 100000"),
        ("sys/fs/cgroup/pod/job/step/memory.max", "max"),
        ("sys/fs/cgroup/pod/job/step/cpu.max", "max 100000"),
    ]);
    assert_eq!((total_and_free(&cpu), &cpu["cpu"]["quota_cores"]), ((512, 124), &json!(1.5)));
}

#[test]
fn cgroup_v1_is_read_where_it_is_mounted_and_unlimited_is_no_limit() {
    let membership =
        ("proc/self/cgroup", "4:memory:/docker/abc/job\n3:cpu,cpuacct:/docker/abc\n2:cpuset:/");
    let mounts = (
        "proc/self/mountinfo",
        "30 25 0:26 /docker/abc /cg/mem rw - cgroup cgroup rw,memory\n31 25 0:27 /docker/abc /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct",
    );
    let unlimited = [
        membership,
        mounts,
        ("cg/mem/job/memory.limit_in_bytes", "9223372036854771712"),
        ("cg/cpu/cpu.cfs_quota_us", "-1"),
        ("cg/cpu/cpu.cfs_period_us", "100000"),
    ];
    let cpu = cpu_in(&unlimited);
    assert_eq!(total_and_free(&cpu), (8192, 4096));
    assert!(cpu["cpu"]["quota_cores"].is_null() && cpu["cpu"]["cgroup_limit_bytes"].is_null());
    let cpu = cpu_in(
        &[
            &unlimited[..],
            &[("cg/mem/memory.limit_in_bytes", "268435456"), ("cg/cpu/cpu.cfs_quota_us", "50000")],
        ]
        .concat(),
    );
    assert_eq!((total_and_free(&cpu), &cpu["cpu"]["quota_cores"]), ((256, 256), &json!(0.5)));
}

#[test]
fn a_small_container_gets_small_buffers_one_thread_and_a_warning() {
    let tree = [
        MEMINFO,
        ("proc/self/cgroup", "0::/"),
        ("sys/fs/cgroup/memory.max", "268435456"),
        ("sys/fs/cgroup/cpu.max", "50000 100000"),
    ];
    let sandbox = Sandbox::new().with_tree(&tree);
    let report = sandbox.json("bench cpu --test alloc.touch,bandwidth --time 1ms", 0);
    let triad = report.result("bandwidth.triad");
    assert!(
        triad.warns("shrunk") && triad["params"]["size_bytes"].as_u64().unwrap() <= 80 * MIB,
        "{triad:#}"
    );
    assert_eq!(triad["params"]["threads"], 1);
    report.find("results", "key", "alloc.touch,size_bytes=268435456").is("skipped", "is free");
    sandbox
        .json("bench cpu --test compute.f32 --threads 2", 3)
        .result("compute.f32")
        .is("skipped", "allow 1");
}

#[test]
fn a_quota_that_bites_is_reported() {
    let sandbox = Sandbox::new()
        .with_tree(&[("proc/self/cgroup", "0::/"), ("sys/fs/cgroup/cpu.max", "50000 100000")]);
    let mut child = sandbox
        .devtool("bench cpu --test bandwidth.read --size 64KiB --time 3s --json")
        .spawn()
        .unwrap();
    for periods in 0.. {
        std::fs::rename(
            sandbox.write("next", format!("nr_throttled {periods}")),
            sandbox.path("root/sys/fs/cgroup/cpu.stat"),
        )
        .unwrap();
        std::thread::sleep(std::time::Duration::from_millis(2));
        if child.try_wait().unwrap().is_some() {
            break;
        }
    }
    let report = crate::support::Run::from(child.wait_with_output().unwrap()).exits(0).json();
    assert!(report.result("bandwidth.read").warns("throttled"), "{report:#}");
}

#[test]
fn a_real_address_space_limit_is_kept() {
    let report = Sandbox::new()
        .shell("ulimit -v 400000; devtool bench cpu --time 1ms --json")
        .exits(0)
        .json();
    assert_eq!(report.device("cpu")["memory"]["total_bytes"], 400_000 * 1024);
    for test in
        ["bandwidth.read", "bandwidth.write", "bandwidth.copy", "bandwidth.triad", "compute.f32"]
    {
        report.result(test).is("ok", "");
    }
    assert!(report.result("bandwidth.triad").warns("shrunk"));
}

#[test]
fn threads_stay_inside_the_affinity() {
    let Some([_, second]) = two_cpus() else { return };
    let sandbox = Sandbox::new();
    let mut child = sandbox.command("taskset");
    child.args([
        "-c",
        &second,
        crate::support::DEVTOOL,
        "bench",
        "cpu",
        "--test=compute",
        "--json",
    ]);
    let mut child = child.spawn().unwrap();
    let mut kernel_threads = 0;
    while child.try_wait().unwrap().is_none() {
        let is_devtool = |process: &std::path::PathBuf| {
            process.join("exe").read_link().is_ok_and(|exe| exe.ends_with("devtool"))
        };
        for process in sandbox.processes().into_iter().filter(is_devtool) {
            for thread in process.join("task").read_dir().into_iter().flatten().flatten() {
                let Ok(status) = std::fs::read_to_string(thread.path().join("status")) else {
                    continue;
                };
                let field =
                    |name| status.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
                assert_eq!(field("Cpus_allowed_list:"), Some(&*second), "{status}");
                kernel_threads += u32::from(field("Name:") == Some("kernel"));
            }
        }
    }
    assert!(kernel_threads > 0, "no measuring thread was seen");
    let report = crate::support::Run::from(child.wait_with_output().unwrap()).exits(0).json();
    assert_eq!(
        (
            &report.device("cpu")["compute_units"],
            &report.result("compute.f32")["params"]["threads"]
        ),
        (&json!(1), &json!(1))
    );
}

#[test]
fn both_classes_of_core_are_shown_and_used() {
    let Some([fast, slow]) = two_cpus() else { return };
    let capacity = |cpu| format!("sys/devices/system/cpu/cpu{cpu}/cpu_capacity");
    let low_power = [("sys/devices/cpu_lowpower/cpus", &*slow)];
    let intel = [("sys/devices/cpu_atom/cpus", &*slow)];
    let arm = [(&*capacity(&fast), "1024"), (&*capacity(&slow), "446")];
    for tree in [&intel[..], &low_power, &arm] {
        // Large enough that threads take over each other's pieces.
        let line = format!(
            "taskset -c {fast},{slow} devtool bench cpu --test bandwidth --size 20000064 --time 1ms --json"
        );
        let report = Sandbox::new().with_tree(tree).shell(&line).exits(0).json();
        let classes =
            json!([{"name": "performance", "threads": 1}, {"name": "efficiency", "threads": 1}]);
        assert_eq!(report.device("cpu")["cpu"]["core_classes"], classes);
        assert_eq!(report.each("results", "status"), ["ok"; 4]);
    }
}

#[test]
fn transfers_bind_near_the_card_where_allowed() {
    let Some([far, near]) = two_cpus() else { return };
    let nodes = [
        ("sys/devices/system/node/node0/cpulist", &*far),
        ("sys/devices/system/node/node1/cpulist", &*near),
    ];
    let sandbox = Sandbox::new().with_cuda().with_tree(&nodes).with_bus_card(
        "0000:9b:00.0",
        "0x10de",
        &[("numa_node", "1")],
    );
    let upload = |cpus: &str| {
        let line =
            format!("taskset -c {cpus} devtool bench cuda:0 --test transfer.upload {QUICK} --json");
        sandbox.shell(&line).exits(0).json().result("transfer.upload").clone()
    };
    let bound = upload(&format!("{far},{near}"));
    assert!(
        bound["method"]["placement"] == "NUMA node 1, the card's own"
            && !bound.warns("far-numa-node"),
        "{bound:#}"
    );
    assert!(upload(&far).warns("far-numa-node"));
}

#[test]
fn a_core_that_is_shared_makes_every_rate_busy() {
    let Some([core, _]) = two_cpus() else { return };
    let Some(sandbox) = Sandbox::new().with_pocl() else { return };
    let spin = format!("taskset -c {core} sh -c 'while :; do :; done' >/dev/null &");
    let line = format!(
        "{spin} taskset -c {core} devtool bench cpu opencl:0 --test bandwidth.read,compute.f32 \
         --size 1MiB --time 600ms --json; kill $!"
    );
    let report = sandbox.shell(&line).exits(0).json();
    assert_eq!(report.each("results", "status"), ["ok"; 4]);
    assert!(report.items("results").iter().all(|result| result.warns("busy")), "{report:#}");
}

#[test]
fn the_largest_fleet_that_devtool_writes_is_read_again() {
    // That many is the most that one --host may name.
    const HOSTS: usize = 100_000;
    let sandbox = Sandbox::new();
    let bare = ["/backends", "/monitors", "/devices", "/results"].map(|list| (list, json!([])));
    let host = edited(&machine("NAME", &[]), &bare).to_string();
    let hosts: String = (0..HOSTS).map(|nth| host.replace("NAME", &format!("gpu{nth}"))).collect();
    sandbox.write("hosts.json", hosts);
    sandbox.shell("devtool report hosts.json --format json >fleet.json").exits(0);
    // White space stands in for their series, which would take minutes to write.
    sandbox.shell("yes '                ' | head -c 512M >>fleet.json").exits(0);
    sandbox.run("report fleet.json").exits(0).prints("100000 hosts: 100000 answered");
}

#[test]
fn a_file_beyond_the_limit_is_refused_unread() {
    let sandbox = Sandbox::new();
    for (start, bytes, cause) in
        [("{", 513 * MIB, "the limit of 512 MiB"), (r#"{"kind": "fleet""#, 1 << 43, "the limit of")]
    {
        let file = std::fs::File::options().write(true).open(sandbox.write("big.json", start));
        file.unwrap().set_len(bytes).unwrap();
        sandbox.run("report big.json").refuses(cause);
    }
}

#[test]
fn a_pipe_is_read_only_if_it_is_named() {
    let sandbox = Sandbox::new();
    sandbox.save("r/a.json", &machine("a", &[1.0]));
    sandbox.shell("mkfifo r/x.json").exits(0);
    for line in ["check r --healthy", "check r/a.json --baseline r", "report r", "fit 1GiB --on r"]
    {
        sandbox.run(line).refuses("x.json: it is not a regular file");
    }
    sandbox.shell("cat r/a.json >r/x.json & devtool report r/x.json").exits(0).prints("cuda:0");
}

#[test]
fn a_plan_for_cards_together_takes_the_time_of_one_and_the_memory_of_all() {
    let sandbox = Sandbox::new().with_cuda().set("SIM_CARDS", "4");
    let plan = |devices: &str| {
        let plan =
            sandbox.json(&format!("bench {devices} --test bandwidth --size 1MiB --dry-run"), 0);
        [plan["seconds"].as_f64().unwrap(), plan["peak_bytes"].as_f64().unwrap()]
    };
    let [seconds, bytes] = plan("cuda:0");
    assert!(seconds > 0.0 && bytes > 0.0);
    assert_eq!(plan("gpus --together"), [seconds, 4.0 * bytes]);
    let in_turn = plan("gpus");
    assert!((in_turn[0] / seconds - 4.0).abs() < 1e-9 && in_turn[1] == bytes);
}
