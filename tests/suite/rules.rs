//! `check`: rules on facts, readings and warnings, and files of rules.

use serde_json::json;

use crate::judging::fault_named;
use crate::judging::machines::hgx;
use crate::support::Sandbox;
use crate::support::reports::{edited, h100};

fn with_report() -> Sandbox {
    let sandbox = Sandbox::new();
    let health =
        [("/devices/0/readings/health", json!({ "ecc_enabled": true, "remapped_rows": 2 }))];
    sandbox.save("a.json", &edited(&h100("cuda-all"), &health));
    sandbox
}

#[test]
fn a_rule_may_name_a_fact_a_reading_or_a_warning() {
    let sandbox = with_report();
    for (rule, code) in [
        ("model~h100", 0),
        ("model~A100", 1),
        ("gpus/name = 'NVIDIA H100 80GB HBM3'", 0),
        ("name!=NVIDIA H100 80GB HBM3", 1),
        ("memory>=79GiB", 0),
        ("memory.total_bytes>=80GiB", 1),
        ("driver>=580.99", 0),
        ("driver=580", 0),
        ("driver_version>=580.178.5", 1),
        ("compute_capability>=10.0", 1),
        ("power_limit>=700W", 0),
        ("power_limit_watts<700", 1),
        ("ecc=on", 0),
        ("ecc=off", 1),
        ("remapped_rows=0", 1),
        ("clock_hz>=1.9GHz", 0),
        ("link.width=16", 0),
        ("number_types=bf16", 0),
        ("throttle_reasons!=thermal", 0),
        ("retired_pages=0", 3),
        ("cpu/memory>=1GiB", 3),
        ("warning!=narrow-link", 0),
        ("warning!=throttled", 1),
    ] {
        let output = sandbox.devtool("check a.json --require").arg(rule).output().unwrap();
        assert_eq!(output.status.code(), Some(code), "{rule}: {output:?}");
    }
    sandbox.run("check a.json --require memory>=80GiB").prints("80 GiB 79.2 GiB -1.0% FAIL");
    sandbox.run("check a.json --require warning!=throttled --skip compute").exits(0);
    for (rule, cause) in [
        ("modle~H100", "did you mean 'model'"),
        ("warning!=trottled", "unknown warning"),
        ("warning=busy", "warning!=throttled"),
        ("ecc=maybe", "on or off"),
        ("model>=H100", "= or !="),
        ("driver>=new", "a version"),
        ("power_limit>=1kW", "not a figure with a unit"),
        ("model=", "a value"),
        ("memory>=141", "would mean bytes"),
        ("model!=A100,gpus=8", "two rules"),
        ("throttle_reasons!=termal", "did you mean 'thermal'"),
        ("remapped_rows>=0", "could never fail"),
        ("gpus>=0", "could never fail"),
        ("temperature_celsius<=900", "could never fail"),
        ("cuda:0/active_ports>=8", "a fact of the machine"),
        ("bandwidth.copy!=80%", "no measurement is exact"),
    ] {
        sandbox.run(&format!("check a.json --require {rule}")).refuses(cause);
    }
}

#[test]
fn a_rule_reads_the_worst_value_of_the_run_and_may_name_the_whole_node() {
    let sandbox = Sandbox::new();
    sandbox.save("a.json", &hgx("a"));
    for (rule, code) in [
        // It rests at 35 degrees, and reaches 70 under load.
        ("temperature_celsius<=60", 1),
        ("temperature_celsius<=70", 0),
        ("memory_temperature_celsius<=60", 1),
        ("model!=H100", 1),
        ("processes=0", 0),
        ("fabric=joined", 0),
        ("active_ports>=9", 0),
        ("active_ports>=10", 1),
        ("nvswitches=4", 0),
        ("memory_uncorrected=0", 0),
        ("collective.all-reduce>=400GB/s", 0),
        ("gpus/collective.all-reduce>=500GB/s", 1),
    ] {
        sandbox.run(&format!("check a.json --require {rule}")).exits(code);
    }
    let mut busy = hgx("a");
    assert!((fault_named("a neighbour on the card").plant)(&mut busy, 0));
    sandbox.save("a.json", &busy).run("check a.json --require bandwidth.copy>=80%").exits(3);
}

#[test]
fn a_file_of_rules_reads_the_same_however_it_was_saved() {
    let sandbox = with_report();
    let clean = "gpus=1\nmodel~H100\nbandwidth.copy>=80%\n";
    let verdicts = |bytes: &[u8]| {
        sandbox.write("rules", bytes);
        sandbox.json("check a.json --rules rules", 0)
    };
    let utf16: Vec<u8> =
        format!("\u{FEFF}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [
        format!("\u{FEFF}{}", clean.replace('\n', "\r\n")).as_bytes(),
        clean.replace('\n', "\r").trim().as_bytes(),
        &utf16,
        "# Acceptance\n\n\tgpus=1  # one card\n“model~H100”\n--require 'bandwidth.copy≥80%' \\\n"
            .as_bytes(),
    ] {
        assert_eq!(verdicts(saved), verdicts(clean.as_bytes()));
    }
    sandbox.run("check a.json --rules rules --junit rules").refuses("is an input");
    for (contents, cause) in [
        ("gpus=1\r\nbandwith.copy>=80%".to_owned(), "rules: line 2: unknown test"),
        ("# nothing\n".to_owned(), "it holds no rule"),
        ("gpus=1\n".repeat(200_000), "limit of 1 MiB"),
    ] {
        sandbox.write("rules", contents);
        sandbox.run("check a.json --rules rules").refuses(cause);
    }
}
