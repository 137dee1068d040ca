//! `--host` over a real sshd and over stand-ins, and the file names of a Slurm job.

use std::process::Child;

use serde_json::{Value, json};

use crate::support::reports::{edited, machine};
use crate::support::ssh::{Sshd, listener};
use crate::support::{Document, QUICK, Run, Sandbox, eventually};

pub const HELLO: &str = r#"echo '{"devtool_protocol":3,"version":"0.1.0"}'"#;

#[track_caller]
fn on<'a>(fleet: &'a Value, target: &str) -> &'a Value {
    fleet.items("reports").iter().find(|report| report["host"]["target"] == target).unwrap()
}

fn answer(report: &Value) -> String {
    json!({ "Answer": { "report": report, "verdict": "Done" } }).to_string() + "\n"
}

#[test]
fn every_command_runs_there_past_banners_and_an_odd_path() {
    let Some((sandbox, _sshd)) = Sandbox::new().with_cuda().with_sshd("") else { return };
    let far =
        sandbox.far_devtool("it's $(touch pwned); `x`/devtool", "printf 'a login script talks'");
    let run = |arguments: &str| {
        let mut command = sandbox.devtool(&format!("{arguments} --host node[1-2]"));
        Run::from(command.args(["--remote-path", &far]).output().unwrap()).exits(0).stays_plain()
    };
    run("list")
        .prints("Host Device")
        .prints("node2 cuda:0")
        .prints("2 hosts: 2 answered, 0 failed; 2 GPUs");
    run("info cuda:0").prints("node1 Compute units");
    run("doctor").prints("node[1-2]: No fault found");
    run(&format!("bench cuda:0 --test bandwidth.copy {QUICK} -o reports/{{host}}.json -v"))
        .prints("node2 cuda:0 64 KiB");
    let fleet = sandbox.json("report reports", 0);
    on(&fleet, "node2").result("bandwidth.copy").is("ok", "");
    on(&fleet, "node1")["host"].is("ok", "");
    sandbox.assert_no_process_is_left();
}

#[test]
fn a_bad_host_costs_only_itself() {
    let (_silent, silent_port) = listener();
    let hosts = format!("Host down\nPort {}\nHost silent\nPort {silent_port}", listener().1);
    let Some((sandbox, _sshd)) = Sandbox::new().with_sshd(&hosts) else { return };
    let far = sandbox.far_devtool("far", "");
    let run = |hosts: &str, path: &str| {
        let mut command = sandbox.devtool(&format!("list --json --host {hosts} --remote-path"));
        Run::from(command.arg(path).output().unwrap()).exits(3).json()
    };
    let fleet = run("down,keyless,silent,good", &far);
    on(&fleet, "down")["host"].is("failed", "Connection refused");
    on(&fleet, "keyless")["host"].is("failed", "devtool types no password");
    on(&fleet, "silent")["host"].is("failed", "no answer within 10s");
    on(&fleet, "good").device("cpu");
    assert_eq!(
        json!([fleet["complete"], on(&fleet, "down")["host"]["name"]]),
        json!([false, null])
    );
    for (path, cause) in [
        ("~/no/such/devtool".to_owned(), "not found there; install it"),
        (sandbox.script("newer", &HELLO.replace(":3,", ":99,")), "speaks protocol 99"),
        (
            sandbox.script("namesake", "echo 'usage: devtool add' >&2; exit 2"),
            "did not answer as devtool does",
        ),
    ] {
        run("good", &path)["reports"][0]["host"].is("failed", cause);
    }
}

/// A run whose first test has finished, and whose second hangs on the far side.
fn stuck_in_a_far_test() -> Option<(Sandbox, Sshd, Child)> {
    let sandbox =
        Sandbox::new().with_cuda().set("SIM_FAULT", "cuMemHostAlloc:hang").set("SIM_TRACE", "1");
    let (sandbox, sshd) = sandbox.with_sshd("")?;
    let arguments = format!(
        "bench cuda:0 --test alloc.raw,transfer.upload {QUICK} --json --host a,b --parallel 1 -o {{host}}.json"
    );
    let child = sandbox
        .devtool(&arguments)
        .args(["--remote-path", &sandbox.far_devtool("far", "")])
        .spawn()
        .unwrap();
    eventually("the hang", || sandbox.logged("call: ").contains(&"cuMemHostAlloc".to_owned()));
    // The first result is on its way; this lets it arrive.
    std::thread::sleep(std::time::Duration::from_secs(1));
    Some((sandbox, sshd, child))
}

#[test]
fn an_interruption_stops_the_far_side_and_keeps_its_results() {
    let Some((sandbox, _sshd, child)) = stuck_in_a_far_test() else { return };
    sandbox.shell(&format!("kill -INT {}", child.id())).exits(0);
    let fleet = Run::from(child.wait_with_output().unwrap()).exits(130).json();
    assert_eq!(on(&fleet, "a").each("results", "test"), ["alloc.raw"]);
    on(&fleet, "b")["host"].is("failed", "before its turn");
    assert!(sandbox.read("b.json").contains("before its turn"));
    sandbox.assert_no_process_is_left();
}

#[test]
fn a_dropped_connection_does_the_same_and_the_next_host_goes_on() {
    let Some((sandbox, _sshd, child)) = stuck_in_a_far_test() else { return };
    sandbox.script("far", &format!("cd '{}'; exec ./sound \"$@\"", sandbox.path("").display()));
    sandbox.far_devtool("sound", "unset SIM_FAULT");
    sandbox.shell("kill -KILL $(cat ssh.pid)").exits(0);
    let fleet = Run::from(child.wait_with_output().unwrap()).exits(3).json();
    on(&fleet, "a")["host"].is("failed", "the connection was lost mid-run");
    assert_eq!(on(&fleet, "a").each("results", "test"), ["alloc.raw"]);
    assert_eq!(on(&fleet, "b").each("results", "status"), ["ok", "ok"]);
    sandbox.assert_no_process_is_left();
}

#[test]
fn each_side_gives_up_on_a_silent_other() {
    let devtool = crate::support::DEVTOOL;
    let sandbox = Sandbox::new().with_ssh(&format!(
        "case $host in\nmute) {HELLO}; sleep 100;;\ndeaf) {{ head -n 2; sleep 100; }} | '{devtool}' __serve;;\nesac"
    ));
    let sizes: Vec<String> = (1..=400).map(|kibibytes| format!("{kibibytes}K")).collect();
    let long = format!("bench disk:. --test disk.write --time 3s --size {}", sizes.join(","));
    let fleet = sandbox.json(&format!("{long} --timeout 2s --host mute,deaf"), 3);
    on(&fleet, "mute")["host"].is("failed", "mid-run, it gave no answer within 9s");
    on(&fleet, "deaf")["host"].is("failed", "stopped there");
    sandbox.assert_no_process_is_left();
}

#[test]
fn among_500_hosts_the_slow_one_is_found_within_the_bounds() {
    let sandbox = Sandbox::new().with_ssh(&format!(
        "set -- /proc/$PPID/fd/*; files=$#; set -- $(cat /proc/$PPID/task/*/children 2>/dev/null); echo $files $# >>counts\n\
         case $host in *13) printf 'ssh: connect to host: No route to host\\nConnection closed by UNKNOWN' >&2; exit 255;; esac\n\
         {HELLO}; case $host in gpu377) cat slow;; *) cat usual;; esac"
    ));
    // The far side's own names for itself must not decide where its file goes.
    let lying = |rate| {
        edited(&machine("../escaped", &[1.0, rate]), &[("/host/target", json!("../escaped"))])
    };
    sandbox.write("usual", answer(&lying(1.001)));
    sandbox.write("slow", answer(&lying(0.8)));
    let run =
        sandbox.run("bench gpus --host gpu[001-500] --parallel 4 -o reports/{host}.json").exits(3);
    run.stays_plain()
        .prints("500 hosts: 495 answered, 5 failed")
        .complains("gpu413: ssh: connect to host");
    assert_eq!(sandbox.path("reports").read_dir().unwrap().count(), 500);
    assert!(!sandbox.path("escaped.json").exists());
    let counts: Vec<u32> =
        sandbox.read("counts").split_whitespace().map(|n| n.parse().unwrap()).collect();
    assert!(
        counts.len() == 1000 && counts.chunks(2).all(|pair| pair[0] <= 10 + 4 * 10 && pair[1] <= 4),
        "{counts:?}"
    );
    let check = sandbox.json("check reports --outliers", 1);
    let with =
        |status| check.items("verdicts").iter().filter(move |verdict| verdict["status"] == status);
    let failed: Vec<_> =
        with("fail").map(|verdict| json!([verdict["host"], verdict["device"]])).collect();
    assert_eq!((failed, with("inconclusive").count()), (vec![json!(["gpu377", "cuda:1"])], 5));
}

#[test]
fn a_low_limit_on_open_files_costs_time_and_no_host() {
    let sandbox = Sandbox::new().with_ssh(&format!("{HELLO}; sleep 0.2; cat usual"));
    sandbox.write("usual", answer(&machine("far", &[1.0])));
    sandbox
        .shell("ulimit -n 100; devtool bench gpus --host gpu[01-48] --parallel 48")
        .exits(0)
        .prints("48 answered");
}

#[test]
fn hosts_come_from_files_and_never_pass_for_options() {
    let sandbox = Sandbox::new().with_ssh("echo \"$host $command\" >>asked; exit 255");
    sandbox.write("hosts", "\u{FEFF}# a rack\r\nn[1-2] slots=8\r\n\r\nme@n3  # new\r\n");
    sandbox.run("list --host @hosts --host n1 --parallel 1 --remote-path=-x").exits(3);
    assert_eq!(sandbox.read("asked"), "n1 ./-x __serve\nn2 ./-x __serve\nme@n3 ./-x __serve\n");
    sandbox.run("list --host @hosts -o hosts").refuses("is an input");
    sandbox.write("hosts", "n1\nn2;reboot\n");
    sandbox.run("list --host @hosts").refuses("hosts: line 2: 'n2;reboot' is no host name");
    sandbox.run("list --host=-oProxyCommand=x").refuses("no host name");
    sandbox.run("list --host n1 -o hosts/{host}.json").refuses("cannot make 'hosts'");
    assert_eq!(sandbox.read("asked").lines().count(), 3);
    sandbox.set("PATH", "").run("list --host n1").exits(3).complains("cannot start ssh");
}

#[test]
fn a_slurm_task_names_its_own_file() {
    let sandbox = Sandbox::new().unset("SLURM_PROCID");
    sandbox.run("list -o {rank}.json").refuses("SLURM_PROCID is not set");
    let sandbox = sandbox.set("SLURM_PROCID", "7").set("SLURM_LOCALID", "1");
    sandbox.run("list -o out/{host}.json").refuses("add {rank}");
    let report = sandbox.json("list -o out/{host}-{rank}.json", 0);
    assert!(
        sandbox.path(&format!("out/{}-7.json", report["host"]["name"].as_str().unwrap())).exists()
    );
}

#[test]
fn a_host_without_devtool_gets_a_copy_for_the_run() {
    let Some((sandbox, _sshd)) = Sandbox::new().with_sshd("") else { return };
    let fleet = sandbox.json("info cpu --host a --copy", 0);
    assert_eq!(fleet["reports"][0].each("devices", "id"), ["cpu"]);
    sandbox.run("list --host a --copy --remote-path x").refuses("cannot be used with");
}

#[test]
fn a_copy_is_private_and_removed_also_where_it_cannot_run() {
    for (tool, body, code, text) in [
        ("chmod", "stat -c %a \"${2%/*}\" >mode; exec /bin/chmod \"$@\"", 0, ""),
        ("uname", "echo Linux riscv64", 3, "it is Linux riscv64, and this devtool is for linux"),
        // As on a noexec mount.
        ("chmod", "true", 3, "mounted noexec"),
        ("head", "echo No space left on device >&2; exit 1", 3, "No space left"),
    ] {
        let sandbox =
            Sandbox::new().with_ssh("mkdir -p far; TMPDIR=$PWD/far exec sh -c \"$command\"");
        sandbox.script(&format!("bin/{tool}"), body);
        sandbox.run("info cpu --host a --copy").exits(code).complains(text);
        crate::support::eventually("the copy going", || {
            sandbox.path("far").read_dir().unwrap().next().is_none()
        });
        assert_eq!(sandbox.read("mode").trim(), if code == 0 { "700" } else { "" });
    }
}
