//! TCP between hosts, over real links that are shaped, cut and firewalled.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::fleet::HELLO;
use crate::support::cluster::{Cluster, blame_in, results_of};
use crate::support::{Document, Run, Sandbox, eventually};

/// TCP's payload is at most 95.6% of a link's rate.
const PAYLOAD_OF_100_MBIT: f64 = 0.956 * 100e6 / 8.0;

/// Half of the usual rate is far from both a healthy link on a busy machine and a planted fault.
const CHECK: &str = "check fleet.json --outliers --tolerance 50%";

/// Every host is this machine, and they meet on its loopback interface.
fn on_loopback(sandbox: &Sandbox, arguments: &str) -> std::process::Command {
    let far = sandbox.far_devtool("far", "[ -f env.$HOST ] && . ./env.$HOST");
    let mut command = sandbox.devtool(arguments);
    command.args(["--launcher", "env HOST={host}", "--remote-path", &far]);
    command
}

fn saved(sandbox: &Sandbox) -> Value {
    serde_json::from_str(&sandbox.read("fleet.json")).unwrap()
}

#[test]
fn results_stand_in_the_senders_report_and_show_as_a_matrix() {
    let sandbox = Sandbox::new();
    let mut bench =
        on_loopback(&sandbox, "bench net:lo --host alpha,beta,gamma --time 20ms -o fleet.json");
    Run::from(bench.output().unwrap())
        .exits(0)
        .stays_plain()
        .prints("B/s from row to column alpha beta gamma alpha -")
        .prints("network.latency, p99")
        .prints("TCP, which does not judge an RDMA fabric");
    let fleet = saved(&sandbox);
    let mut measured = HashSet::new();
    for (host, result) in results_of(&fleet) {
        result.is("ok", "");
        let peer = result["params"]["peer"].as_str().unwrap();
        assert!(peer != host && result["key"].as_str().unwrap().contains(&format!(",peer={peer}")));
        assert_eq!(result["p99"].is_number(), result["unit"] == "s");
        measured.insert((host, peer, result["test"].as_str()));
    }
    assert_eq!(measured.len(), 12);
    assert_eq!(fleet["reports"][0].device("net:lo")["net"]["address"], "127.0.0.1");
    sandbox.run("report fleet.json --format html").exits(0).prints("from row to column");
    sandbox.run("check fleet.json --require network.bandwidth>=1kB/s").exits(0);
    sandbox.run("check fleet.json --require network.bandwidth>=900TB/s").exits(1);
    let shared = sandbox.run("report fleet.json --redact --json").exits(0).stdout;
    assert!(["alpha", "beta", "gamma", "127.0.0.1"].iter().all(|secret| !shared.contains(secret)));
    sandbox.assert_no_process_is_left();
}

#[test]
fn what_cannot_run_between_hosts_is_refused() {
    let sandbox = Sandbox::new();
    for (arguments, complaint) in [
        ("bench net", "name two or more with --host"),
        ("bench net --host a", "name two or more with --host"),
        ("diag net", "name two or more with --host"),
        ("bench gpus --test network.bandwidth --host a,b", "runs on 'net'"),
        ("bench net --test network.rail --host a,b", "runs on 'gpus'"),
        ("bench net --test compute --host a,b", "none of these tests runs on 'net'"),
        ("bench cpu --test network --host a,b", "nothing here runs between hosts"),
        ("bench gpus --test all --all-pairs --host a,b", "nothing here runs between hosts"),
        ("bench net:a net:b --host a,b", "one interface"),
        ("bench net: --host a,b", "looks like 'net:eth0'"),
        ("bench net --sweep --host a,b", "take no --sweep"),
        ("bench net --all-pairs --host n[1-300]", "at most 256 hosts"),
        ("bench cpu --dry-run --host a,b", "plans only 'bench net'"),
    ] {
        sandbox.run(arguments).refuses(complaint);
    }
    let absent = on_loopback(&sandbox, "bench net:absent0 --host a,b").output().unwrap();
    Run::from(absent).exits(3).prints("no such interface has an address");
}

#[test]
fn the_plan_for_a_thousand_hosts_takes_as_long_as_that_for_eight() {
    let sandbox = Sandbox::new();
    let few = sandbox.json("bench net --host n[1-8] --dry-run", 0);
    let many = sandbox.json("bench net --host n[1-1000] --dry-run", 0);
    assert_eq!(many["seconds"], few["seconds"]);
    assert_eq!(many.items("cases").len(), 2 * 3 * 1000);
    sandbox.run("bench net --host n[1-1000] --dry-run").exits(0).prints("network.bandwidth 3 500");
}

/// A host that takes each part at once, with a result that a real one gave.
const SCRIPTED_HOST: &str = r#"
    read blank; read order; read -r answer <answer; read -r ending <ending; printf '%s\n' "$answer"
    while read -r line; do
      case $line in
        null) echo '"Alive"'; continue;;
        *'"invitation":null'*) echo '{"Invited":"here"}';;
        *Begin*) ;;
        *) continue;;
      esac
      echo $1 >>parts; printf '%s\n' "$ending"
    done"#;

#[test]
fn a_thousand_hosts_take_three_rounds_and_little_memory() {
    let sandbox = Sandbox::new();
    let mut real = on_loopback(&sandbox, "bench net:lo --host a,b --test network.latency --json");
    let mut report = Run::from(real.output().unwrap()).exits(0).json()["reports"][0].take();
    let result = std::mem::replace(&mut report["results"], json!([]))[0].take();
    let ending = json!({ "Ended": { "result": result, "has_hung": false, "printed": [] } });
    sandbox.write("ending", format!("{ending}\n"));
    sandbox.write(
        "answer",
        format!("{}\n", json!({ "Answer": { "report": report, "verdict": "Done" } })),
    );
    sandbox.script("host", &format!("{HELLO}{SCRIPTED_HOST}"));
    let mut bench =
        sandbox.devtool("bench net:lo --host n[1-1000] --test network.latency -o fleet.json");
    let mut bench = bench.args(["--launcher", "./host {host}"]).spawn().unwrap();
    let mut peak_kib = 0;
    while bench.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", bench.id()));
        if let Some((_, rest)) = status.unwrap_or_default().split_once("VmHWM:") {
            peak_kib = rest.split_whitespace().next().unwrap().parse().unwrap();
        }
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    let run = Run::from(bench.wait_with_output().unwrap());
    if run.stderr.contains("the limit on open files") {
        return crate::support::skip("a limit of 11,000 open files");
    }
    run.exits(0).prints("the worst of 3000 pairs").prints("1000 answered");
    assert_eq!(sandbox.read("parts").lines().count(), 1000 * 3 * 2);
    println!("the supervisor's peak was {} MiB", peak_kib / 1024);
    assert!((1..400 << 10).contains(&peak_kib), "{peak_kib} KiB");
    sandbox.assert_no_process_is_left();
}

#[test]
fn a_stranger_gets_nothing_and_spoils_nothing() {
    // Invitations wait at the launcher until the strangers have called.
    let sandbox = Sandbox::new();
    let gate = sandbox.script(
        "gate",
        r#"
        "$@" | while IFS= read -r line; do
          case $line in *Invited*)
            printf '%s\n' "$line" >invitation.new && mv invitation.new invitation
            until [ -f go ]; do sleep 0.05; done
          esac
          printf '%s\n' "$line"
        done"#,
    );
    let far = sandbox.far_devtool("far", "");
    let mut bench =
        sandbox.devtool("bench net:lo --host a,b --test network.bandwidth --time 50ms --json");
    bench.args(["--remote-path", &far, "--launcher", &format!("env HOST={{host}} '{gate}'")]);
    let bench = bench.spawn().unwrap();
    eventually("an invitation", || sandbox.path("invitation").exists());
    let line: Value = serde_json::from_str(&sandbox.read("invitation")).unwrap();
    let invitation: Value = serde_json::from_str(line["Invited"].as_str().unwrap()).unwrap();
    let address = invitation["address"].as_str().unwrap();
    assert!(address.starts_with("127.0.0.1:"));
    let mut strangers = Vec::new();
    for greeting in [&b""[..], b"short", b"GET / HTTP/1.1\r\nHost: devtool\r\n\r\n", &[0; 16]] {
        let mut stranger = TcpStream::connect(address).unwrap();
        stranger.write_all(greeting).unwrap();
        strangers.push(stranger);
    }
    sandbox.write("go", "");
    let fleet = Run::from(bench.wait_with_output().unwrap()).exits(0).json();
    for (_, result) in results_of(&fleet) {
        result.is("ok", "");
    }
    for mut stranger in strangers {
        assert_eq!(stranger.read(&mut [0]).unwrap_or(0), 0);
    }
    sandbox.assert_no_process_is_left();
}

#[test]
fn of_eight_hosts_a_slow_sender_receiver_and_path_are_named_and_healthy_ones_pass() {
    let Some(cluster) = Cluster::new(Sandbox::new(), 8, "100mbit") else { return };
    let sandbox = &cluster.sandbox;
    cluster.run("bench net --time 300ms -o fleet.json").exits(0);
    let fleet = saved(sandbox);
    let rates = results_of(&fleet).into_iter().filter(|(_, result)| result["unit"] == "B/s");
    let mut rates: Vec<f64> = rates.map(|(_, result)| result["value"].as_f64().unwrap()).collect();
    rates.sort_by(f64::total_cmp);
    let share = rates[rates.len() / 2] / PAYLOAD_OF_100_MBIT;
    // A busy machine may give less, but no figure can exceed what the link carries.
    assert!(share < 1.15, "{rates:?}");
    let healthy = sandbox.json(&format!("{CHECK} --skip network.latency"), 0);
    assert!(healthy.each("not_checked", "subject").contains(&"an RDMA fabric"));

    for fault in ["send 2 20mbit", "receive 5 20mbit", "path 7 3 20mbit"] {
        cluster.set(fault);
    }
    cluster
        .run("bench net --test network.bandwidth --time 200ms --all-pairs -o fleet.json")
        .exits(0);
    let blame = blame_in(&sandbox.json(CHECK, 1));
    assert_eq!(blame, ["fail bad-path n7 to n3", "fail slow-receiver n5", "fail slow-sender n2"]);
    sandbox.run(CHECK).exits(1).prints("n2 is slow sending to").prints("the path from n7 to n3");
    cluster.assert_nothing_is_left();
}

#[test]
fn a_host_that_dies_hangs_or_is_firewalled_costs_only_its_own_pairs() {
    for (fault, reason) in
        [("KILL", "n2 died"), ("STOP", "n2 hung"), ("firewall", "a firewall drops it")]
    {
        let Some(cluster) = Cluster::new(Sandbox::new(), 4, "50mbit") else { return };
        let is_firewalled = fault == "firewall";
        if is_firewalled {
            cluster.set("firewall 2");
        }
        let arguments =
            "bench net --test network.bandwidth --time 200ms --timeout 5s -o fleet.json";
        let bench = cluster.devtool(arguments).spawn().unwrap();
        let mut victims = Vec::new();
        if !is_firewalled {
            eventually("n2 taking part", || {
                let sockets = Run::from(cluster.on("n2", "ss -Htn").output().unwrap()).stdout;
                victims = cluster.processes("n2", "");
                sockets.contains("ESTAB")
            });
            cluster.sandbox.shell(&format!("kill -{fault} {}", victims.join(" ")));
        }
        Run::from(bench.wait_with_output().unwrap())
            .exits(if is_firewalled { 1 } else { 3 })
            .prints(reason);
        let fleet = saved(&cluster.sandbox);
        let mut good = HashSet::new();
        for (host, result) in results_of(&fleet) {
            let peer = result["params"]["peer"].as_str().unwrap();
            if host != "n2" && peer != "n2" {
                result.is("ok", "");
                good.insert((host, peer));
            } else if result["status"] != "ok" {
                result.is(if is_firewalled { "failed" } else { "skipped" }, reason);
            }
        }
        assert_eq!(good.len(), 6, "{fault}");
        let code = if is_firewalled { "unreachable" } else { "null" };
        assert_eq!(blame_in(&cluster.sandbox.json(CHECK, 3)), [format!("inconclusive {code} n2")]);
        if fault == "STOP" {
            // A host that wakes finds its connection closed, and ends its worker.
            cluster.sandbox.shell(&format!("kill -CONT {}", victims.join(" ")));
        }
        cluster.assert_nothing_is_left();
    }
}

#[test]
fn no_listener_outlives_a_run_that_is_interrupted_or_killed() {
    let Some(cluster) = Cluster::new(Sandbox::new(), 2, "50mbit") else { return };
    for (signal, code) in [("INT", Some(130)), ("KILL", None)] {
        let bench =
            cluster.devtool("bench net --test network.bandwidth --time 5m").spawn().unwrap();
        eventually("data flowing", || {
            Run::from(cluster.on("n1", "ss -Htn").output().unwrap()).stdout.contains("ESTAB")
        });
        cluster.sandbox.shell(&format!("kill -{signal} {}", bench.id())).exits(0);
        assert_eq!(bench.wait_with_output().unwrap().status.code(), code);
        cluster.assert_nothing_is_left();
    }
}
