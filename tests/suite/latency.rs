//! `latency.loaded` and `latency.cores`.

use serde_json::json;

use crate::support::{Document, Sandbox, needs_program, skip};

fn has_two_cores(sandbox: &Sandbox) -> bool {
    let report = sandbox.json("info cpu", 0);
    let has_two = report.device("cpu")["compute_units"].as_u64() > Some(1)
        && std::thread::available_parallelism().is_ok_and(|count| count.get() > 1);
    if !has_two {
        skip("two cores");
    }
    has_two
}

#[test]
fn loaded_latency_is_a_curve_against_the_bandwidth_drawn() {
    let sandbox = Sandbox::new();
    if !has_two_cores(&sandbox) {
        return;
    }
    let line = "bench cpu --test latency.loaded --threads 2 --size 1MiB --time 1ms";
    let mut report = sandbox.json(line, 0);
    let results = report.items("results");
    assert_eq!(report.each("results", "status"), ["ok"; 7]);
    assert_eq!(results[6]["key"], "latency.loaded,load_percent=100,size_bytes=1048576,threads=2");
    for result in results {
        let drawn = result["load_bytes_per_s"].as_f64().unwrap();
        assert_eq!(drawn > 0.0, result["params"]["load_percent"] != 0, "{result:#}");
    }
    // What was drawn is no parameter, so it keeps no run from comparing with another.
    sandbox.save("old.json", &report);
    report["results"][6]["load_bytes_per_s"] = json!(12.5e9);
    sandbox.save("a.json", &report);
    let run = sandbox.run("report a.json").stays_plain();
    run.prints("latency.loaded of 1 MiB, 2 threads 0% load").prints("100% load, 12.5 GB/s");
    sandbox.run("report a.json --format html").prints("100% load, 12.5 GB/s");
    assert!(!sandbox.run("check a.json --baseline old.json --json").stdout.contains("unlike"));
}

#[test]
fn the_cores_give_half_a_matrix() {
    let sandbox = Sandbox::new();
    if !has_two_cores(&sandbox) {
        return;
    }
    let mut report = sandbox.json("bench cpu --test latency.cores --time 1ms", 0);
    let first = report["results"][0].clone();
    first.is("ok", "");
    assert_ne!(first["params"]["core"], first["params"]["other_core"]);
    let mut results = Vec::new();
    for row in 0..17 {
        for column in 0..row {
            let mut result = first.clone();
            result["key"] = json!(format!("latency.cores,core={row},other_core={column}"));
            result["params"] = json!({ "core": row, "other_core": column });
            result["value"] = json!(f64::from(100 + 10 * row + column) * 1e-9);
            result["warnings"] = json!([]);
            results.push(result);
        }
    }
    report["results"] = json!(results);
    let run = sandbox.save("a.json", &report).run("report a.json").stays_plain();
    run.prints("latency.cores, in ns one way")
        .prints("cpu 2 120 121 -")
        .prints("cpu 15 cpu 9 198 -");
}

#[test]
fn one_core_gives_a_reason_and_no_figure() {
    let Some(_) = needs_program("taskset") else { return };
    let line = "taskset -c $(taskset -cp $$ | sed 's/.*[ ,-]//') \
                devtool bench cpu --test latency.loaded,latency.cores --size 1MiB --json";
    let report = Sandbox::new().shell(line).exits(3).json();
    report.result("latency.cores").is("skipped", "needs two cores");
    report.result("latency.loaded").is("skipped", "needs two threads");
}
