//! Several hosts on this machine: network namespaces with shaped links, and real daemons in them.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::Value;

use super::{DEVTOOL, Document, Run, Sandbox, eventually, needs_program, skip};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster");

/// One cluster's traffic would take the cores from another's shapers.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

/// The hosts are `n1`, `n2` and so on. Each reads its own variables from `env.HOST`.
pub struct Cluster {
    pub sandbox: Sandbox,
    name: String,
    count: usize,
    daemons: Vec<Child>,
    _turn: MutexGuard<'static, ()>,
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let _ = self.script("down").output();
        for daemon in &mut self.daemons {
            let _ = daemon.wait();
        }
    }
}

impl Cluster {
    /// Creates a cluster in which every host sends at `rate`.
    pub fn new(sandbox: Sandbox, count: usize, rate: &str) -> Option<Self> {
        needs_program("tc")?;
        let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
        let sandbox = sandbox.set("NCCL_SOCKET_IFNAME", "eth0");
        sandbox.far_devtool("far", "[ -f env.$(hostname) ] && . ./env.$(hostname)");
        let name = format!("devtool{}", std::process::id());
        let cluster = Self { sandbox, name, count, daemons: Vec::new(), _turn };
        if !cluster.script(&format!("up {count}")).output().unwrap().status.success() {
            skip("the right to make network namespaces");
            return None;
        }
        for host in 1..=count {
            cluster.set(&format!("send {host} {rate}"));
        }
        Some(cluster)
    }

    fn script(&self, words: &str) -> Command {
        let mut command = self.sandbox.command(SCRIPT);
        command.arg(&self.name).args(words.split_whitespace());
        command
    }

    /// Changes a link, in the words of `tests/cluster`.
    pub fn set(&self, words: &str) {
        Run::from(self.script(words).output().unwrap()).exits(0);
    }

    pub fn export(&self, host: &str, setting: &str) {
        self.sandbox.write(&format!("env.{host}"), format!("export {setting}\n"));
    }

    pub fn on(&self, host: &str, words: &str) -> Command {
        self.script(&format!("on {host} {words}"))
    }

    /// Returns a command for the head node that does not say how to reach the hosts.
    pub fn at_head(&self, before: &str, arguments: &str) -> Command {
        let mut command = self.on("head", before);
        command.arg(DEVTOOL).args(arguments.split_whitespace());
        command.arg("--remote-path").arg(self.sandbox.path("far"));
        command
    }

    /// Returns a command for all hosts, whose launcher enters their namespaces.
    pub fn devtool(&self, arguments: &str) -> Command {
        let mut command = self.at_head("", arguments);
        command.args(["--host", &format!("n[1-{}]", self.count), "--launcher"]);
        command.arg(format!("'{SCRIPT}' {} on {{host}}", self.name));
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        self.devtool(arguments).output().unwrap().into()
    }

    /// Returns the ids of a host's devtool processes that have this argument.
    pub fn processes(&self, host: &str, argument: &str) -> Vec<String> {
        let listing =
            self.sandbox.shell(&format!("PATH=$PATH:/usr/sbin ip netns pids {}-{host}", self.name));
        let mut ids: Vec<String> = listing.stdout.lines().map(str::to_owned).collect();
        ids.retain(|id| {
            let line = std::fs::read_to_string(format!("/proc/{id}/cmdline")).unwrap_or_default();
            line.starts_with(DEVTOOL) && line.contains(argument)
        });
        ids
    }

    #[track_caller]
    pub fn assert_nothing_is_left(&self) {
        for host in (1..=self.count).map(|host| format!("n{host}")) {
            eventually("every process ending", || self.processes(&host, "").is_empty());
        }
    }

    fn start(&mut self, host: &str, program: PathBuf, words: &str) {
        let log = std::fs::File::options()
            .create(true)
            .append(true)
            .open(self.sandbox.path("daemons.log"));
        let mut command = self.on(host, "");
        command.arg(program).args(words.split_whitespace());
        self.daemons.push(command.stdout(Stdio::null()).stderr(log.unwrap()).spawn().unwrap());
    }

    /// Starts an sshd on each host, and makes `ssh` on the head node find them.
    pub fn start_sshds(&mut self) -> Option<()> {
        let server = needs_program("sshd")?;
        let client = needs_program("ssh")?;
        let sandbox = &self.sandbox;
        sandbox
            .shell("for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done")
            .exits(0);
        let home = sandbox.path("").display().to_string();
        sandbox.write("known_hosts", format!("* {}", sandbox.read("host.pub")));
        sandbox.write("sshd_config", format!(
            "HostKey \"{home}host\"\nAuthorizedKeysFile \"{home}user.pub\"\nPidFile none\nStrictModes no\nUsePAM no\n"
        ));
        let hosts: String =
            (1..=self.count).map(|n| format!("Host n{n}\nHostName 10.77.0.{n}\n")).collect();
        sandbox.write("ssh_config", format!(
            "{hosts}Host *\nIdentityFile \"{home}user\"\nIdentitiesOnly yes\nIdentityAgent none\n\
             UserKnownHostsFile \"{home}known_hosts\"\nKexAlgorithms curve25519-sha256\n"
        ));
        sandbox.script(
            "bin/ssh",
            &format!("exec '{}' -F '{home}ssh_config' \"$@\"", client.display()),
        );
        let _ = std::fs::create_dir("/run/sshd");
        for host in 1..=self.count {
            self.start(&format!("n{host}"), server.clone(), &format!("-De -f {home}sshd_config"));
        }
        eventually("every sshd listening", || {
            self.sandbox.read("daemons.log").matches("listening on 0.0.0.0").count() == self.count
        });
        Some(())
    }

    /// Starts munged and slurmctld on the head node, and a slurmd on each host. Slurm's commands
    /// then need `SLURM_CONF=slurm.conf`. The directory that it returns holds their state.
    pub fn start_slurm(&mut self) -> Option<tempfile::TempDir> {
        let munged = needs_program("munged")?;
        let controller = needs_program("slurmctld")?;
        let daemon = needs_program("slurmd")?;
        // A socket's path must be short.
        let directory = tempfile::tempdir().unwrap();
        let state = directory.path().display().to_string();
        self.sandbox.shell(&format!("umask 077; head -c 64 /dev/urandom >{state}/key")).exits(0);
        let nodes: String = (1..=self.count)
            .map(|n| format!("NodeName=n{n} NodeAddr=10.77.0.{n} CPUs=1\n"))
            .collect();
        self.sandbox.write("cgroup.conf", "CgroupPlugin=cgroup/v1\n");
        let settings = self.sandbox.write("slurm.conf", format!(
            "ClusterName=test\nSlurmctldHost=head(10.77.0.254)\nSlurmUser=root\nAuthInfo=socket={state}/munge\n\
             StateSaveLocation={state}\nSlurmdSpoolDir={state}/%n\nSlurmctldPidFile={state}/head.pid\n\
             SlurmdPidFile={state}/%n.pid\nProctrackType=proctrack/linuxproc\nTaskPlugin=task/none\n\
             MpiDefault=none\nSlurmdParameters=config_overrides\nReturnToService=2\nMailProg=/bin/true\n\
             {nodes}PartitionName=all Nodes=ALL Default=YES State=UP\n"
        ));
        self.start("head", munged, &format!(
            "-Ff --socket={state}/munge --key-file={state}/key --pid-file={state}/munge.pid --seed-file={state}/seed"
        ));
        eventually("munged listening", || directory.path().join("munge").exists());
        let words = format!("-D -f {}", settings.display());
        self.start("head", controller, &words);
        for host in 1..=self.count {
            self.start(&format!("n{host}"), daemon.clone(), &words);
        }
        eventually("every node being idle", || {
            let idle =
                self.on("head", "sinfo -h -t idle -o %D,%t").env("SLURM_CONF", &settings).output();
            Run::from(idle.unwrap()).stdout.trim() == format!("{},idle", self.count)
        });
        Some(directory)
    }
}

/// Returns each result of a fleet, with the host whose report holds it.
pub fn results_of(fleet: &Value) -> Vec<(&str, &Value)> {
    let mut all = Vec::new();
    for report in fleet.items("reports") {
        let host = report["host"]["target"].as_str().unwrap();
        all.extend(report.items("results").iter().map(|result| (host, result)));
    }
    all
}

/// Each verdict that is no pass as `status code host`, or with its subject in place of the host.
pub fn blame_in(judgement: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    for verdict in judgement.items("verdicts").iter().filter(|verdict| verdict["status"] != "pass")
    {
        let place = verdict.get("subject").unwrap_or(&verdict["host"]);
        lines.push(format!("{} {} {place}", verdict["status"], verdict["code"]).replace('"', ""));
    }
    lines.sort();
    lines.dedup();
    lines
}
