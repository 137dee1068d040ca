//! Prometheus's format, from `watch` and from `report`.

use std::os::unix::fs::MetadataExt;

use serde_json::json;

use crate::support::reports::{edited, h100, machine};
use crate::support::{Run, Sandbox, eventually, needs_program};

/// The values of the series of a metric that have all these labels.
fn values(text: &str, name: &str, labels: &[&str]) -> Vec<f64> {
    let series = text.lines().filter_map(|line| line.strip_prefix(&format!("devtool_{name}{{")));
    let series = series.filter(|line| labels.iter().all(|label| line.contains(label)));
    series.map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).collect()
}

/// The file, once promtool has accepted it. That does not look for a series that is there twice.
fn checked(sandbox: &Sandbox, file: &str) -> String {
    if needs_program("promtool").is_some() {
        sandbox.shell(&format!("promtool check metrics <{file}")).exits(0);
    }
    let text = sandbox.read(file);
    let mut seen = std::collections::HashSet::new();
    let mut series = text.lines().filter(|line| !line.starts_with('#'));
    assert!(series.all(|line| seen.insert(line.rsplit_once(' ').unwrap().0)), "{text}");
    text
}

const CARD: &[&str] = &["device=\"cuda:0\""];

#[test]
fn readings_are_in_base_units_and_an_unknown_has_no_series() {
    let metrics = |sandbox: Sandbox| {
        assert_eq!(sandbox.run("watch --count 1 --prometheus a.prom").exits(0).stdout, "");
        checked(&sandbox, "a.prom")
    };
    let card = || Sandbox::new().with_cuda().set("SIM_LOAD", "37").set("SIM_THROTTLE", "4");
    let text = metrics(card());
    for (name, value) in [
        ("memory_used_bytes", 1_048_576.0),
        ("load_ratio", 0.37),
        ("power_watts", 71.5),
        ("clock_hertz", 345e6),
        ("ecc_corrected_total", 7.0),
        ("device_up", 1.0),
    ] {
        assert_eq!(values(&text, name, CARD), [value], "{name}");
    }
    assert_eq!(values(&text, "throttled", CARD), [1.0, 0.0, 0.0, 0.0]);
    let text = metrics(card().set("SIM_FAULT", "nvmlDeviceGetPowerUsage:3"));
    assert!(!text.contains("devtool_power_watts") && text.contains("devtool_power_limit_watts"));
    assert_eq!(values(&metrics(Sandbox::new().with_h100()), "healthy", CARD), [1.0]);
}

#[test]
fn a_card_that_goes_silent_keeps_only_the_time_of_its_last_good_sample() {
    for fault in ["nvmlDeviceGetCount_v2:crash:3", "nvmlDeviceGetHandleByIndex_v2:15:3"] {
        let sandbox = Sandbox::new().with_cuda().set("SIM_FAULT", fault);
        sandbox.run("watch --count 4 --interval 10ms --prometheus a.prom").exits(0);
        let text = checked(&sandbox, "a.prom");
        assert_eq!(values(&text, "device_up", CARD), [0.0], "{text}");
        assert!(values(&text, "load_ratio", CARD).is_empty());
        assert!(!values(&text, "healthy", CARD).contains(&1.0));
        let last_good = |device| values(&text, "last_good_sample_timestamp_seconds", &[device])[0];
        assert!((1.7e9..last_good("\"cpu\"")).contains(&last_good(CARD[0])), "{text}");
    }
}

#[test]
fn the_file_is_replaced_whole_and_others_can_read_it() {
    let sandbox = Sandbox::new();
    sandbox.write("textfile/other.prom", "");
    let watch = "watch cpu --interval 1ms --prometheus textfile/a.prom";
    let child = sandbox.devtool(watch).spawn().unwrap();
    eventually("a first sample", || sandbox.path("textfile/a.prom").exists());
    let held = std::fs::File::open(sandbox.path("textfile/a.prom")).unwrap();
    let mut versions = Vec::new();
    eventually("twenty rewrites", || {
        let text = sandbox.read("textfile/a.prom");
        versions.push(values(&text, "last_good_sample_timestamp_seconds", &[])[0]);
        versions.dedup();
        versions.len() > 20
    });
    sandbox.shell(&format!("kill {}", child.id()));
    Run::from(child.wait_with_output().unwrap()).exits(130);
    let mode = |name| sandbox.path(name).metadata().unwrap().mode();
    assert_eq!(mode("textfile/a.prom"), mode("textfile/other.prom"));
    assert_eq!(held.metadata().unwrap().nlink(), 0, "it was written in place");
    assert_eq!(sandbox.path("textfile").read_dir().unwrap().count(), 2);
    sandbox.run("watch --prometheus absent/a.prom").refuses("absent");
    sandbox.run("watch --prometheus a -o ./a").refuses("the same file");
}

#[test]
fn a_report_gives_results_and_verdicts() {
    let sandbox = Sandbox::new();
    let odd = [
        ("/host/name", json!("a\"} 1\n\\")),
        ("/results/1/status", json!("failed")),
        ("/results/1/value", json!(null)),
    ];
    sandbox.save("all.json", &h100("cuda-all")).save("old.json", &machine("n", &[1.0]));
    sandbox.save("odd.json", &edited(&machine("n", &[1.0]), &odd));
    let later = [("/created", json!("2030-01-01T00:00:00Z"))];
    sandbox.save("new.json", &edited(&machine("n", &[0.5]), &later));
    sandbox.run("check new.json --baseline old.json -o check.json").exits(1);
    sandbox.run("report all.json odd.json new.json old.json check.json -o a.prom").exits(0);
    let text = checked(&sandbox, "a.prom");
    let copy = ["host=\"n\"", "bandwidth.copy"];
    let slow = machine("n", &[0.5])["results"][0]["value"].as_f64().unwrap();
    assert_eq!(values(&text, "result_bytes_per_second", &copy), [slow]);
    assert_eq!(values(&text, "verdict_status", &copy), [0.0, 0.0, 1.0]);
    assert_eq!(values(&text, "check_status", &["fail"]), [1.0]);
    assert_eq!(values(&text, "report_timestamp_seconds", &copy[..1]), [1_893_456_000.0]);
    let broken = ["host=\"a\\\"} 1", "latency.launch"];
    assert_eq!(values(&text, "result_failed", &broken), [1.0]);
    assert!(values(&text, "result_seconds", &broken).is_empty());
    assert!(values(&text, "result_operations_per_second", &["compute.f32"])[0] > 6e13);
}
