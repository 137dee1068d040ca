//! `doctor`, and its comparison with PyTorch.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;

use serde_json::Value;

use crate::support::{DEVTOOL, Document, Run, Sandbox, needs_program};

fn machine() -> Sandbox {
    Sandbox::new().with_tree(&[])
}

fn with_cards_on_the_bus(sandbox: Sandbox, cards: u32) -> Sandbox {
    let bound = [("driver", "->../../drivers/nvidia")];
    (0..cards).fold(sandbox, |sandbox, card| {
        sandbox.with_bus_card(&format!("0000:{:x}:00.0", 0x9b - card), "0x10de", &bound)
    })
}

fn faults(report: &Value) -> Vec<String> {
    let faults = report
        .items("findings")
        .iter()
        .filter(|finding| finding["severity"] == "fault" && finding["remedy"].is_string());
    faults
        .map(|fault| {
            format!("{} {}", fault["code"].as_str().unwrap(), fault["subject"].as_str().unwrap())
        })
        .collect()
}

#[test]
fn having_no_gpu_is_no_fault() {
    let console = machine().with_bus_card("0000:03:00.0", "0x1a03", &[]);
    console.run("doctor").exits(0).stays_plain().prints("cuda absent").prints("No fault found");
}

#[test]
fn a_card_that_no_driver_lists_is_named() {
    let sandbox = with_cards_on_the_bus(machine().with_cuda(), 8).set("SIM_CARDS", "7");
    let report = sandbox.json("doctor", 1);
    assert_eq!(faults(&report), ["unlisted-card 0000:94:00.0"]);
    assert!(
        report.backend("cuda")["library"].as_str().unwrap().contains("libcuda.so")
            && report.backend("cuda")["version"] == "CUDA 11.4"
    );
    sandbox
        .run("doctor")
        .exits(1)
        .stays_plain()
        .prints("FAULT 0000:94:00.0: this nvidia card is on the PCI bus");
    let sandbox = sandbox.set("SIM_CARDS", "8");
    sandbox.json("doctor", 0);
    sandbox
        .set("CUDA_VISIBLE_DEVICES", "0")
        .run("doctor")
        .exits(0)
        .prints("CUDA_VISIBLE_DEVICES may hide it")
        .prints("CUDA_VISIBLE_DEVICES: is '0'");
    machine()
        .with_bus_card("0000:03:00.0", "0x1002", &[])
        .run("doctor")
        .exits(1)
        .prints("no kernel driver");
    machine()
        .with_bus_card("0000:03:00.0", "0x1002", &[("driver", "->vfio-pci")])
        .run("doctor")
        .exits(0)
        .prints("virtual machine");
}

#[test]
fn broken_drivers_memory_errors_and_limits_are_found() {
    assert_eq!(
        faults(&machine().with_cuda().set("SIM_FAULT", "cuInit:803").json("doctor", 1)),
        ["driver-failed cuda"]
    );
    assert_eq!(
        faults(&machine().with_cuda().set("SIM_ECC", "3").json("doctor", 1)),
        ["memory-errors cuda:0"]
    );
    let limited = machine().with_tree(&[
        ("proc/self/cgroup", "0::/"),
        ("sys/fs/cgroup/memory.max", "268435456"),
        ("sys/fs/cgroup/cpu.max", "50000 100000"),
    ]);
    limited.run("doctor").exits(0).prints("limits memory to 256 MiB").prints("allows 0.5 cores");
}

#[test]
fn a_device_file_that_this_user_cannot_open_is_a_fault() {
    // Root may open anything, so as root this runs as nobody, from a place open to all users.
    let public = tempfile::tempdir().unwrap();
    std::fs::set_permissions(public.path(), PermissionsExt::from_mode(0o755)).unwrap();
    std::fs::copy(DEVTOOL, public.path().join("devtool")).unwrap();
    std::fs::create_dir(public.path().join("dev")).unwrap();
    for (name, mode) in [("kfd", 0o444), ("nvidia0", 0o666)] {
        let file = std::fs::File::create(public.path().join("dev").join(name)).unwrap();
        file.set_permissions(PermissionsExt::from_mode(mode)).unwrap();
    }
    let sandbox = Sandbox::new().set("DEVTOOL_SYSROOT", public.path()).unset("LD_LIBRARY_PATH");
    let mut command = sandbox.command(public.path().join("devtool"));
    if public.path().metadata().unwrap().uid() == 0 {
        command.uid(65_534).gid(65_534);
    }
    command.args(["doctor", "--json"]).current_dir("/");
    // Another test's child may briefly hold the fresh copy open for writing.
    let mut output = None;
    crate::support::eventually("the copy starting", || {
        output = command.output().ok();
        output.is_some()
    });
    let report = Run::from(output.unwrap()).exits(1).json();
    assert_eq!(faults(&report), [format!("device-file {}/dev/kfd", public.path().display())]);
}

/// A machine with two cards, and a stand-in for PyTorch that sees those with these UUIDs.
fn with_torch(cuda: &str, seen: &[&str]) -> Sandbox {
    let sandbox = machine().with_cuda().set("SIM_CARDS", "2");
    let module = format!(
        "from types import SimpleNamespace as Has\nprint('a banner', end='')\n__version__ = '2.9.0'\nseen = {seen:?}\n\
         version, backends = Has(cuda={cuda}, hip=None), Has()\n\
         cuda = Has(is_available=lambda: bool(seen), device_count=lambda: len(seen),\n\
         get_device_properties=lambda n: Has(name='Card', uuid=seen[n]))\n"
    );
    let directory = sandbox.write("site/torch.py", module).parent().unwrap().to_owned();
    sandbox.set("PYTHONPATH", directory)
}

#[test]
fn pytorchs_view_is_matched_and_a_mismatch_explained() {
    let Some(_) = needs_program("python3") else { return };
    let [first, second] =
        ["a0a0a0a0-a0a0-a0a0-a0a0-a0a0a0a0a0a0", "a1a1a1a1-a1a1-a1a1-a1a1-a1a1a1a1a1a1"];
    let run = with_torch("'11.8'", &[second, first]).run("doctor --torch").exits(0).stays_plain();
    run.prints("PyTorch 2.9.0, built for CUDA 11.8").prints("cuda:1: is PyTorch's cuda:0");
    assert_eq!(
        faults(&with_torch("None", &[]).json("doctor --torch python3", 1)),
        ["torch-cpu-only cuda:1", "torch-cpu-only cuda:0"]
    );
    with_torch("'12.8'", &[])
        .run("doctor --torch")
        .exits(1)
        .prints("it needs CUDA 12.8, and the driver runs only CUDA 11.4");
    assert_eq!(
        faults(&with_torch("'11.8'", &[first]).json("doctor --torch python3", 1)),
        ["torch-missing-device cuda:1"]
    );
}

#[test]
fn an_interpreter_that_is_missing_broken_or_hung_is_a_finding() {
    let Some(_) = needs_program("python3") else { return };
    let sandbox = with_torch("None", &[]);
    sandbox.run("doctor --torch ./missing").exits(1).prints("cannot start ./missing");
    sandbox.write("site/torch.py", "raise ImportError('libcudart is gone')");
    sandbox.run("doctor --torch").exits(1).prints("ImportError: libcudart is gone");
    sandbox.write("site/torch.py", "import time\ntime.sleep(600)");
    sandbox.run("doctor --torch --timeout 2s").exits(1).prints("python3 gave no answer within 2s");
    sandbox.assert_no_process_is_left();
}
