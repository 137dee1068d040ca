//! The facts and readings that a rule can name, and their values over a whole run.

use std::sync::LazyLock;

use serde_json::Value;

use crate::device::{DeviceInfo, Node};
use crate::judge::evidence::{Card, Host};

/// These are short names for the facts that rules name most.
const ALIASES: [(&str, &str); 5] = [
    ("model", "name"),
    ("memory", "memory.total_bytes"),
    ("driver", "driver_version"),
    ("power_limit", "readings.power_limit_watts"),
    ("ecc", "readings.health.ecc_enabled"),
];

/// Our own run changes these, so only their values from before it say anything of the machine.
const OCCUPANCY: [&str; 4] = ["used_bytes", "available_bytes", "load", "processes"];

/// A resting card lowers these to save power, so values under load replace those at rest.
const LOWER_AT_REST: [&str; 4] = ["clock_hz", "memory_clock_hz", "power_watts", "link"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Number,
    Flag,
    /// It is a text or a list of texts.
    Text,
    /// It is a list of things, and a rule counts them.
    Count,
}

#[derive(Debug)]
pub(super) struct Fact {
    /// The path in a device's JSON. The machine's own start with `node.`.
    pub path: String,
    pub kind: Kind,
    is_in_a_list: bool,
}

static FACTS: LazyLock<Vec<Fact>> = LazyLock::new(|| {
    let mut settings = schemars::generate::SchemaSettings::default();
    settings.inline_subschemas = true;
    let mut generator = settings.into_generator();
    let mut facts = Vec::new();
    add_facts("", generator.root_schema_for::<DeviceInfo>().as_value(), false, &mut facts);
    add_facts("node.", generator.root_schema_for::<Node>().as_value(), false, &mut facts);
    // A short name stands for the first fact that ends in it, and a plain one is likelier meant.
    facts.sort_by_key(|fact| fact.is_in_a_list);
    facts
});

fn add_facts(start: &str, schema: &Value, is_in_a_list: bool, facts: &mut Vec<Fact>) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{start}{name}");
        let kind = match field["type"].as_str().or(field["type"][0].as_str()).unwrap_or("string") {
            "object" => {
                add_facts(&format!("{path}."), field, is_in_a_list, facts);
                continue;
            }
            "array" if field["items"]["type"] != "string" => {
                add_facts(&format!("{path}."), &field["items"], true, facts);
                Kind::Count
            }
            "integer" | "number" => Kind::Number,
            "boolean" => Kind::Flag,
            _ => Kind::Text,
        };
        facts.push(Fact { path, kind, is_in_a_list });
    }
}

/// Each fact's whole path and its last part, for suggestions.
pub(super) fn fact_names() -> Vec<&'static str> {
    let paths = FACTS.iter().flat_map(|fact| [&*fact.path, fact.last_name()]);
    ALIASES.iter().map(|(alias, _)| *alias).chain(paths).collect()
}

impl Fact {
    /// The end of a path stands for the first fact that has it.
    pub fn named(name: &str) -> Option<&'static Fact> {
        let name = ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, path)| path);
        let exact =
            FACTS.iter().find(|fact| fact.path == name || fact.path == format!("node.{name}"));
        exact.or_else(|| FACTS.iter().find(|fact| fact.path.ends_with(&format!(".{name}"))))
    }

    pub fn last_name(&self) -> &str {
        self.path.rsplit('.').next().unwrap_or(&self.path)
    }

    pub fn is_of_the_machine(&self) -> bool {
        self.path.starts_with("node.")
    }

    pub fn values_of_machine(&self, host: &Host<'_>) -> Values {
        let mut values = Values::default();
        for report in host.reports.iter().map(|saved| &saved.report) {
            for node in report.node.iter().chain(&report.node_after) {
                values.add(&to_value(node), &self.path["node.".len()..]);
            }
        }
        values
    }

    /// A reading has its values from before, during and after each run.
    pub fn values_of_card(&self, card: &Card<'_>) -> Values {
        let mut values = Values::default();
        let Some(reading) = self.path.strip_prefix("readings.") else {
            for seen in &card.sightings {
                values.add(&to_value(seen.device), &self.path);
            }
            return values;
        };
        let first_name = reading.split('.').next().unwrap_or(reading);
        if OCCUPANCY.contains(&first_name) {
            for readings in card.sightings.iter().flat_map(|seen| &seen.device.readings) {
                values.add(&to_value(readings), reading);
            }
            return values;
        }
        for result in card.outcomes.iter().chain(&card.left_out).map(|outcome| outcome.result) {
            let conditions = to_value(&result.conditions);
            values.add(&conditions, reading);
            if reading == "temperature_celsius" {
                values.add(&conditions, "highest_celsius");
            }
            for point in &result.series {
                values.add(&to_value(point), reading.trim_start_matches("health."));
            }
        }
        let is_settled = values.is_known && LOWER_AT_REST.contains(&first_name);
        for seen in &card.sightings {
            for readings in seen.device.all_readings() {
                let is_known =
                    if is_settled { true } else { values.add(&to_value(readings), reading) };
                values.is_spoilt |= !is_known && !readings.failed.is_empty();
            }
            values.is_spoilt |= seen.saved.report.failed_monitors().next().is_some()
                && !seen.saved.report.results.is_empty();
        }
        values
    }
}

fn to_value(item: &impl serde::Serialize) -> Value {
    serde_json::to_value(item).unwrap_or_default()
}

/// Every value that a fact had.
#[derive(Default)]
pub(super) struct Values {
    pub all: Vec<Value>,
    /// It can be known with no value, if it lies in a list that is empty.
    pub is_known: bool,
    /// Whether a query or a monitor failed at some time, so that a worse value may be missing.
    pub is_spoilt: bool,
}

impl Values {
    /// Adds what lies at a path, from each item of any list on the way, and tells whether anything did.
    fn add(&mut self, value: &Value, path: &str) -> bool {
        let mut is_known = false;
        match value {
            Value::Null => {}
            _ if path.is_empty() => {
                self.all.push(value.clone());
                is_known = true;
            }
            Value::Array(items) => {
                is_known = items.is_empty();
                for item in items {
                    is_known |= self.add(item, path);
                }
            }
            _ => {
                let (name, rest) = path.split_once('.').unwrap_or((path, ""));
                is_known = self.add(&value[name], rest);
            }
        }
        self.is_known |= is_known;
        is_known
    }
}
