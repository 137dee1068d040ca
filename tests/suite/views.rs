//! How tables and the HTML page lay out the real H100's reports, and machines made from them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::reports::{edited, h100, machine, node, scaled};
use crate::support::{Document, Run, Sandbox};

const ROUTES: [&str; 3] = ["cuda-all", "vulkan-all", "opencl-all"];

fn saved(reports: &[Value]) -> Sandbox {
    let sandbox = Sandbox::new().set("NO_COLOR", "1");
    for (nth, report) in reports.iter().enumerate() {
        sandbox.save(&format!("all/{nth}.json"), report);
    }
    sandbox
}

fn table(reports: &[Value]) -> Run {
    saved(reports).run("report all").exits(0).stays_plain()
}

#[cfg(target_os = "linux")]
fn table_in(columns: usize, reports: &[Value]) -> Option<Run> {
    crate::support::needs_program("script")?;
    let line = format!("script -qec 'stty cols {columns} rows 24; devtool report all' /dev/null");
    Some(saved(reports).shell(&line).exits(0))
}

fn page(report: &Value) -> String {
    saved(std::slice::from_ref(report)).run("report all --format html").exits(0).stdout
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    let places: Option<Vec<usize>> = parts.iter().map(|part| text.find(part)).collect();
    assert!(places.is_some_and(|places| places.is_sorted()), "{parts:?} in {text}");
}

/// One run of the card by all three routes.
fn by_all_routes() -> Value {
    let mut all = h100("cuda-all");
    let results = ROUTES.iter().flat_map(|name| h100(name).items("results").to_vec());
    all["results"] = results.map(|one| edited(&one, &[("/device", json!("cuda:0"))])).collect();
    all
}

/// Read bandwidth from 4 KiB to 1 GiB, which is twice as high while the 50 MiB of L2 hold it.
fn sweep() -> Value {
    let mut report = h100("cuda-default");
    let read = report.result("bandwidth.read").clone();
    let point = |shift: u32| {
        let bytes = 1u64 << shift;
        let edits = [
            ("/key", json!(format!("bandwidth.read/{bytes}"))),
            ("/value", json!(if bytes < 50 << 20 { 6e12 } else { 3e12 })),
            ("/params/size_bytes", json!(bytes)),
            ("/params/sweep", json!(true)),
        ];
        edited(&read, &edits)
    };
    report["results"] = (12..=30).map(point).collect();
    report
}

#[test]
fn tables_have_the_fields_units_and_order_while_the_json_keeps_its_own() {
    let real = [h100("cuda-all")];
    let shown = table(&real).prints("f32 66.2 TFLOP/s").prints("i32 33.4 TOP/s").stdout;
    assert_in_order(&shown, &["bandwidth.read", "compute.f32", "transfer.upload", "alloc.raw"]);
    let json = saved(&real).json("report all", 0);
    assert_eq!(json.each("results", "test"), real[0].each("results", "test"));
    assert_eq!(json.result("compute.f32")["unit"], "op/s");
    let sandbox = Sandbox::new();
    sandbox.save("a.json", &real[0]);
    for unit in ["Top/s", "TOP/s", "TFLOP/s", "TFLOPS"] {
        sandbox.run(&format!("check a.json --require compute.f32>=66{unit}")).exits(0);
        sandbox.run(&format!("check a.json --require compute.f32>=67{unit}")).exits(1);
    }
}

#[test]
fn one_cards_routes_stand_side_by_side() {
    for reports in [&ROUTES.map(h100)[..], &[by_all_routes()]] {
        let run = table(reports);
        run.prints("compute.f32 66.2 TFLOP/s 63.8 TFLOP/s 66.1 TFLOP/s");
    }
    #[cfg(target_os = "linux")]
    if let Some(wide) = table_in(120, &ROUTES.map(h100)) {
        wide.prints("66.2 TFLOP/s 63.8 TFLOP/s -3.6% 66.1 TFLOP/s");
    }
}

#[test]
fn identical_cards_share_a_column_and_only_their_differences_are_listed() {
    let edits = [
        ("/command", json!("info")),
        ("/results", json!([])),
        ("/devices/6/readings/link/width", json!(8)),
    ];
    let run = table(&[edited(&node("n", 8), &edits)]).prints("cuda:[0-7]");
    assert_eq!(run.stdout.matches("H100").count(), 1);
    run.prints("cuda:5 GPU-n-5 0000:15:00.0 PCIe 5 x8");
}

#[test]
fn identical_hosts_share_doctors_lines() {
    let mut hosts: Vec<Value> = (1..=9)
        .map(|nth| edited(&h100("doctor"), &[("/host/name", json!(format!("n{nth}")))]))
        .collect();
    hosts[4]["backends"][1]["version"] = json!("CUDA 99");
    let run = table(&hosts).prints("n[1-9] cpu ok").prints("n5 cuda ok");
    assert_eq!(run.prints("n[1-4,6-9] cuda ok").stdout.matches("No fault found").count(), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn a_narrow_terminal_breaks_no_name() {
    let info = edited(&node("n", 2), &[("/command", json!("info")), ("/results", json!([]))]);
    let list = edited(&info, &[("/command", json!("list"))]);
    for shown in [h100("cuda-all"), by_all_routes(), info, list] {
        let words = |columns| -> Option<BTreeSet<String>> {
            let text = table_in(columns, std::slice::from_ref(&shown))?.stdout;
            assert!(text.lines().all(|line| line.chars().count() <= columns), "{text}");
            Some(text.split_whitespace().map(str::to_owned).collect())
        };
        let Some(wide) = words(160) else { return };
        for columns in [44, 60] {
            assert_eq!(
                Vec::from_iter(words(columns).unwrap().difference(&wide)),
                [""; 0],
                "at {columns}"
            );
        }
    }
}

#[test]
fn the_page_has_the_verdict_first_and_then_the_cards() {
    let parts =
        ["verdict pass", "GPU-n-0", "0000:10:00.0", "580.178.04", "PCIe 5 x16", "ECC errors"];
    assert_in_order(&page(&node("n", 2)), &[&parts[..], &["Roofline", "bandwidth.read<"]].concat());
    let slow = page(&scaled(&machine("n", &[1.0]), "bandwidth", 0.3));
    assert_in_order(&slow, &["verdict fail", "bandwidth.copy is 918 GB/s", "Cards"]);
    let unmeasured = edited(&machine("n", &[1.0]), &[("/results", json!([]))]);
    assert!(!page(&unmeasured).contains("verdict pass"));
}

#[test]
fn the_roofline_has_a_ridge_point_for_each_level_and_number_type() {
    let mut real = h100("cuda-default");
    let cache =
        [("/test", json!("cache.l2")), ("/key", json!("cache.l2")), ("/value", json!(6e12))];
    let cache = edited(real.result("bandwidth.read"), &cache);
    real["results"].as_array_mut().unwrap().push(cache);
    let page = page(&real).replace(" class=\"figure\"", "");
    // 66.2 TFLOP/s over 6 TB/s, and over the 3.29 TB/s of writing.
    assert_in_order(&page, &["f32 66.2 TFLOP/s", "L2</td><td>11.0<", "memory</td><td>20.1<"]);
}

#[test]
fn a_sweep_has_a_figure_for_each_cache_level() {
    table(&[sweep()]).prints("L2 6.00 TB/s, memory 3.00 TB/s");
    assert_in_order(&page(&sweep()), &["<svg", "L2 6.00 TB/s", "memory 3.00 TB/s", "</svg>"]);
}

#[test]
fn every_footnote_marks_something() {
    let mut swept = sweep();
    swept["results"][3]["warnings"] = json!([{ "code": "busy", "message": "others ran" }]);
    swept["results"][5] = edited(
        &swept["results"][5],
        &[("/status", json!("failed")), ("/reason", json!("wrong")), ("/value", json!(null))],
    );
    for shown in [h100("cuda-all"), by_all_routes(), swept] {
        let page = page(&shown);
        let mut marks = BTreeSet::new();
        let mut notes = BTreeSet::new();
        for (at, _) in page.match_indices('[') {
            let numbers = page[at + 1..].split(']').next().unwrap().split(',');
            let found = if page[..at].ends_with("<p>") { &mut notes } else { &mut marks };
            found.extend(numbers.filter_map(|number| number.parse::<u32>().ok()));
        }
        assert!(notes.len() > 1 && marks == notes, "{page}");
    }
}
