//! `network.bandwidth` against iperf3, between two network namespaces. It needs root.

#[allow(dead_code, reason = "each benchmark uses a part of it")]
mod common;

use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use common::{DEVTOOL, compare, header, median, output};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster");

struct Cluster(String);

impl Drop for Cluster {
    fn drop(&mut self) {
        self.run("down");
    }
}

impl Cluster {
    fn run(&self, words: &str) -> Option<String> {
        output(SCRIPT, &format!("{} {words}", self.0))
    }

    /// The median of both ways, in Mbit/s.
    fn devtool(&self) -> Option<f64> {
        let mut bench = Command::new(DEVTOOL);
        bench.args("bench net --host n1,n2 --test network.bandwidth --json".split(' '));
        bench.args(["--remote-path", DEVTOOL, "--launcher"]);
        bench.arg(format!("'{SCRIPT}' {} on {{host}}", self.0));
        let fleet: Value = serde_json::from_slice(&bench.output().ok()?.stdout).ok()?;
        // A retry would give devtool the better of several tries.
        let reports = fleet["reports"].as_array()?.iter();
        let rates = reports.map(|report| report["results"][0]["value"].as_f64());
        Some(median(rates.collect::<Option<_>>()?) * 8e-6)
    }

    /// What the receiver counted in two seconds after the first, in Mbit/s.
    fn iperf3(&self, streams: u32) -> Option<f64> {
        let mut server = Command::new(SCRIPT);
        server.args([&self.0, "on", "n2", "iperf3", "--server", "--one-off"]);
        let mut server = server.stdout(Stdio::null()).spawn().ok()?;
        std::thread::sleep(Duration::from_millis(500));
        let text = self.run(&format!("on n1 iperf3 -c 10.77.0.2 -O 1 -t 2 -P {streams} --json"));
        server.kill().and_then(|()| server.wait()).ok()?;
        let report: Value = serde_json::from_str(&text?).ok()?;
        Some(report["end"]["sum_received"]["bits_per_second"].as_f64()? * 1e-6)
    }
}

fn main() {
    let cluster = Cluster(format!("devtool{}", std::process::id()));
    if cluster.run("up 2").is_none() {
        return println!("not run: it needs root, and iproute2");
    }
    header();
    for streams in [1, 4] {
        let name = format!("unshaped, against iperf3 -P {streams}");
        compare(&name, "Mbit/s", || cluster.devtool(), || cluster.iperf3(streams));
    }
    for host in [1, 2] {
        cluster.run(&format!("send {host} 200mbit")).expect("tc can shape a link");
    }
    compare(
        "200 Mbit/s, against iperf3 -P 4",
        "Mbit/s",
        || cluster.devtool(),
        || cluster.iperf3(4),
    );
}
