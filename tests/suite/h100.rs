//! The real H100: its reports, and the simulated driver that repeats its answers.

use serde_json::Value;

use crate::support::reports::h100;
use crate::support::{Document, Sandbox};

/// Returns the paths at which `found` lacks what `real` has, or has another value.
fn differences(path: &str, found: &Value, real: &Value) -> Vec<String> {
    let mut paths = Vec::new();
    match real {
        Value::Object(fields) => {
            for (name, field) in fields {
                paths.extend(differences(&format!("{path}/{name}"), &found[name], field));
            }
        }
        Value::Array(items) if found.get(items.len()).is_none() => {
            for (index, item) in items.iter().enumerate() {
                paths.extend(differences(&format!("{path}/{index}"), &found[index], item));
            }
        }
        _ if found == real || found.as_f64().is_some_and(|number| *real == number) => {}
        _ => paths.push(format!("{path} is {found}, not {real}")),
    }
    paths
}

#[test]
fn info_gives_the_real_cards_facts() {
    let sandbox = Sandbox::new().with_h100().with_tree(&[]);
    let report = sandbox.json("info cuda:0", 0);
    let mut real = h100("cuda-default");
    let card = &mut real["devices"][0];
    // The report and the driver's answers were taken at different moments.
    card["memory"]["available_bytes"] = h100("driver")["cuda"]["total_bytes"].take();
    for reading in ["used_bytes", "available_bytes", "temperature_celsius", "power_watts"] {
        card["readings"].as_object_mut().unwrap().remove(reading).unwrap();
    }
    // The version that wrote the report gave a block's default size, and knew fewer types.
    card["shared_memory_bytes"] = (227 << 10).into();
    card["number_types"] = ["f64", "f32", "tf32", "f16", "bf16", "f8", "i32", "i8"].into();
    assert_eq!(differences("", report.device("cuda:0"), card), [""; 0]);
    assert_eq!(report.backend("cuda")["version"], real.backend("cuda")["version"]);
    sandbox.run("doctor").exits(0).prints("No fault found");
    sandbox.assert_driver_is_content();
}

#[test]
fn the_real_reports_open_whole() {
    let sandbox = Sandbox::new();
    for name in
        ["cuda-all", "cuda-default", "cuda-default-cold", "doctor", "opencl-all", "vulkan-all"]
    {
        let real = h100(name);
        let shown = sandbox.save("real.json", &real).json("report real.json", 0);
        assert_eq!(differences(name, &shown, &real), [""; 0]);
        sandbox.run("report real.json").exits(0).stays_plain();
    }
}

#[test]
fn the_readmes_first_example_is_the_real_run() {
    let sandbox = Sandbox::new();
    let table = sandbox.save("real.json", &h100("cuda-default")).run("report real.json").stdout;
    assert!(
        include_str!("../../README.md").contains(&format!("$ devtool bench cuda:0\n{table}```")),
        "{table}"
    );
}
