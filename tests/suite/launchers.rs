//! `--launcher`: a command of the user's, real sshds, and a real Slurm.

use crate::support::cluster::{Cluster, blame_in, results_of};
use crate::support::{Document, Run, Sandbox};

const BENCH: &str = "bench net --test network.bandwidth --time 200ms -o fleet.json";
const CHECK: &str = "check fleet.json --outliers --tolerance 50%";

#[test]
fn a_launcher_gets_its_words_and_then_devtools_as_further_words() {
    let sandbox = Sandbox::new();
    let far = sandbox.far_devtool("far away", "");
    sandbox.script("enter", "printf '[%s]' \"$@\" >words; shift 2; exec \"$@\"");
    let launch = |launcher: &str, more: &[&str]| {
        let mut command = sandbox.devtool("info cpu --host me@pod-1 --json --launcher");
        Run::from(command.arg(launcher).args(more).output().unwrap())
    };
    let launcher = "./enter 'two words' --pod={host}";
    launch(launcher, &["--remote-path", &far]).exits(0).json()["reports"][0].device("cpu");
    assert_eq!(sandbox.read("words"), format!("[two words][--pod=me@pod-1][{far}][__serve]"));
    launch(launcher, &["--copy"]).exits(0).json()["reports"][0].device("cpu");
    launch("./absent {host}", &[]).exits(3).complains("cannot start ./absent");
    launch("false {host}", &[]).exits(3).complains("the launcher did not start devtool there");
    launch("kubectl exec", &[]).refuses("a command with {host}");
    launch("'open {host}", &[]).refuses("a quote is not closed");
    let sandbox = sandbox.unset("SLURM_JOB_NODELIST");
    sandbox.run("list --launcher ssh").refuses("needs --host");
    sandbox.run("list --launcher slurm").refuses("inside an allocation");
    sandbox.run("list --launcher slurm --host a").refuses("inside an allocation");
}

#[test]
fn a_slow_receiver_among_eight_is_named_through_real_sshds() {
    let Some(mut cluster) = Cluster::new(Sandbox::new(), 8, "100mbit") else { return };
    let Some(()) = cluster.start_sshds() else { return };
    cluster.set("receive 6 20mbit");
    let path =
        format!("{}:{}", cluster.sandbox.path("bin").display(), std::env::var("PATH").unwrap());
    let mut bench = cluster.at_head("", &format!("{BENCH} --host n[1-8]"));
    Run::from(bench.env("PATH", path).output().unwrap()).exits(0).prints("8 answered");
    assert_eq!(blame_in(&cluster.sandbox.json(CHECK, 1)), ["fail slow-receiver n6"]);
    cluster.assert_nothing_is_left();
}

#[test]
fn a_slow_sender_is_named_through_a_real_slurm_whose_nodes_are_the_hosts() {
    let Some(mut cluster) = Cluster::new(Sandbox::new(), 3, "100mbit") else { return };
    let Some(_state) = cluster.start_slurm() else { return };
    cluster.set("send 3 20mbit");
    let mut bench =
        cluster.at_head("salloc --nodes=3", &format!("{BENCH} --launcher slurm --json"));
    bench.env("SLURM_CONF", cluster.sandbox.path("slurm.conf"));
    let fleet = Run::from(bench.output().unwrap()).exits(0).json();
    for (report, name) in fleet.items("reports").iter().zip(["n1", "n2", "n3"]) {
        assert!(report["host"]["name"] == name && report["host"]["target"] == name);
    }
    assert!(results_of(&fleet).len() >= 6);
    assert_eq!(blame_in(&cluster.sandbox.json(CHECK, 1)), ["fail slow-sender n3"]);
    cluster.assert_nothing_is_left();
}
