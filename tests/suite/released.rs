//! What a release promised stays: saved documents, flags, JSON fields and functions.

use std::collections::BTreeSet;
use std::time::Duration;

use devtool::{
    BenchOptions, Buffer, Device, DeviceInfo, Error, ErrorKind, Fit, FitOptions, Judgement,
    Measurement, MemoryKind, Model, RawHandle, Readings, Report, Result, Stats,
};
use serde_json::Value;

use crate::generated::{COMMANDS, DOCUMENTS};
use crate::support::Sandbox;
use crate::support::reports::fixture;

fn saved(name: &str) -> Value {
    serde_json::from_slice(&fixture(&format!("format-1/{name}.json"))).unwrap()
}

fn holds(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (_, Value::Object(old)) => {
            old.iter().all(|(name, old)| new.get(name).is_some_and(|new| holds(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| holds(new, old))
        }
        (Value::Number(new), Value::Number(old)) => new.as_f64() == old.as_f64(),
        _ => new == old,
    }
}

#[test]
fn saved_reports_open_whole() {
    let sandbox = Sandbox::new();
    for name in ["list", "info", "doctor", "bench", "sweep", "fleet"] {
        let old = saved(name);
        assert!(holds(&sandbox.save("old.json", &old).json("report old.json", 0), &old), "{name}");
        for format in ["table", "markdown", "csv", "html"] {
            sandbox.run(&format!("report old.json --format {format}")).exits(0).prints("cuda");
        }
        // `report` would also pass on a field that the types had lost.
        for old in old.get("reports").and_then(Value::as_array).unwrap_or(&vec![old.clone()]) {
            let typed: Report = serde_json::from_value(old.clone()).unwrap();
            assert!(holds(&serde_json::to_value(typed).unwrap(), old), "{name}");
        }
    }
    sandbox.save("old.json", &saved("bench")).run("check old.json --baseline old.json").exits(0);
    let typed: Fit = serde_json::from_value(saved("fit")).unwrap();
    assert!(holds(&serde_json::to_value(typed).unwrap(), &saved("fit")));
}

/// A line for each type and each fixed value that a field can have.
fn describe(path: &str, schema: &Value, root: &Value, lines: &mut BTreeSet<String>) {
    let all = |key: &str| match schema.get(key) {
        Some(Value::Array(items)) => items.iter().collect(),
        one => Vec::from_iter(one),
    };
    let kinds = ["type", "const", "enum"].into_iter().flat_map(all).filter_map(Value::as_str);
    lines.extend(kinds.filter(|kind| *kind != "null").map(|kind| format!("{path} {kind}")));
    let target = schema["$ref"].as_str().and_then(|target| root.pointer(&target[1..]));
    for same in ["anyOf", "oneOf"].into_iter().flat_map(all).chain(target) {
        describe(path, same, root, lines);
    }
    for item in ["items", "additionalProperties"].into_iter().flat_map(all) {
        describe(&format!("{path}[]"), item, root, lines);
    }
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        describe(&format!("{path}.{name}"), field, root, lines);
    }
}

fn is_described(path: &str, value: &Value, lines: &BTreeSet<String>) -> bool {
    let has = |kind: &str| lines.contains(&format!("{path} {kind}"));
    match value {
        Value::Null => lines.iter().any(|line| line.split(' ').next() == Some(path)),
        Value::Bool(_) => has("boolean"),
        Value::Number(_) => has("number") || has("integer"),
        Value::String(_) => has("string"),
        Value::Array(items) => {
            items.iter().all(|item| is_described(&format!("{path}[]"), item, lines))
        }
        Value::Object(fields) => {
            fields.iter().all(|(name, field)| is_described(&format!("{path}.{name}"), field, lines))
        }
    }
}

#[track_caller]
fn assert_kept(file: &str, lines: &BTreeSet<String>) {
    let promised = String::from_utf8(fixture(&format!("format-1/{file}"))).unwrap();
    let promised: BTreeSet<String> = promised.lines().map(str::to_owned).collect();
    assert_eq!(Vec::from_iter(promised.difference(lines)), [""; 0], "these are gone");
    let new: Vec<&str> = lines.difference(&promised).map(String::as_str).collect();
    assert!(new.is_empty(), "add these promises to {file}:\n{}\n", new.join("\n"));
}

#[test]
fn every_field_is_still_there() {
    let mut lines = BTreeSet::new();
    for kind in DOCUMENTS {
        let schema = Sandbox::new().run(&format!("generate schema {kind}")).exits(0).json();
        describe(kind, &schema, &schema, &mut lines);
    }
    // A fleet's reports are reports.
    lines.retain(|line| !line.starts_with("fleet.reports[]."));
    assert_kept("fields.txt", &lines);
    for kind in ["check", "plan", "sample"] {
        assert!(is_described(kind, &saved(kind), &lines), "{kind}");
    }
}

#[test]
fn every_flag_is_still_there() {
    let mut lines = BTreeSet::new();
    for command in COMMANDS {
        let help = Sandbox::new().run(&format!("{command} --help")).exits(0).stdout;
        for line in help.lines().map(str::trim).filter(|line| line.starts_with('-')) {
            let flags = line.split([' ', ',']).filter(|word| !word.is_empty());
            lines.extend(
                flags
                    .take_while(|word| word.starts_with('-'))
                    .map(|flag| format!("{command} {flag}")),
            );
        }
        for rest in help
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .split("[possible values: ")
            .skip(1)
        {
            lines.extend(
                rest.split(']')
                    .next()
                    .unwrap()
                    .split(", ")
                    .map(|value| format!("{command} {value}")),
            );
        }
    }
    assert_kept("flags.txt", &lines);
}

// The build fails if a function changes its signature.
const _: fn(&str) -> Result<Device> = devtool::device;
const _: fn() -> Report = devtool::discover;
const _: fn() -> Result<Device> = devtool::primary_device;
const _: fn(&Device) = devtool::set_primary_device;
const _: fn(&Device, &BenchOptions) -> Result<Vec<Measurement>> = devtool::bench;
const _: fn(&Model, &FitOptions, &Report) -> Result<Fit> = devtool::fit;

const _: fn(&[Report]) -> Judgement = devtool::judge;

const _: fn(&Device) -> Judgement = Device::health;
const _: fn(&Device) -> String = Device::name;
const _: fn(&Device) -> &DeviceInfo = Device::info;
const _: fn(&Device) -> Result<Option<u64>> = Device::available_bytes;
const _: fn(&Device) -> Readings = Device::readings;
const _: fn(&Device, u64) -> Result<Buffer> = Device::alloc;
const _: fn(&Device, MemoryKind, u64) -> Result<Buffer> = Device::alloc_in;
const _: fn(&Device) -> Stats = Device::stats;
const _: fn(&Device) = Device::trim;
const _: fn(&Device) -> u64 = Device::cache_limit;
const _: fn(&Device, u64) = Device::set_cache_limit;
const _: fn(&Device) -> Result<()> = Device::synchronize;

const _: fn(&Buffer) -> &Device = Buffer::device;
const _: fn(&Buffer) -> u64 = Buffer::len;
const _: fn(&Buffer) -> bool = Buffer::is_empty;
const _: fn(&Buffer) -> MemoryKind = Buffer::kind;
const _: fn(&Buffer, u64, &mut [u8]) -> Result<()> = Buffer::read;
const _: fn(&mut Buffer, u64, &[u8]) -> Result<()> = Buffer::write;
const _: fn(&mut Buffer, u64, u64, u8) -> Result<()> = Buffer::fill;
const _: fn(&mut Buffer, u64, &Buffer, u64, u64) -> Result<()> = Buffer::copy_from;
const _: fn(&Buffer) -> Result<RawHandle> = Buffer::raw;

const _: fn(&Error) -> ErrorKind = Error::kind;
const _: [fn(&Error) -> Option<&str>; 2] = [Error::operation, Error::device];
const _: fn(&Error) -> Option<i64> = Error::driver_code;

const _: fn(&'static str) -> Result<Model> = Model::open;
const _: [fn(u64) -> Model; 2] = [Model::of_size, Model::of_parameters];

const _: fn() -> BenchOptions =
    || BenchOptions::new().test("").size(1u64).threads(1u32).time(Duration::ZERO).sweep(true);
const _: fn() -> FitOptions = || {
    let options = FitOptions::new().dtype("").kv_dtype("").context(1u64).batch(1u64);
    let options = options.overhead(1u64, 1f64).train(true).checkpointing(true);
    options.min_devices(1usize).max_devices(1usize)
};
