//! The facts and readings that a rule can name, and their values over a whole run.

use std::sync::LazyLock;

use serde_json::Value;

use crate::device::{DeviceInfo, Node};
use crate::judge::evidence::{CardEvidence, HostEvidence};

/// Short names for the facts that rules use most, each with its full path.
const ALIASES: [(&str, &str); 5] = [
    ("model", "name"),
    ("memory", "memory.total_bytes"),
    ("driver", "driver_version"),
    ("power_limit", "readings.power_limit_watts"),
    ("ecc", "readings.health.ecc_enabled"),
];

/// devtool's own run changes these readings, so only their values from before it describe the
/// machine.
const OCCUPANCY: [&str; 4] = ["used_bytes", "available_bytes", "load", "processes"];

/// A resting card lowers these to save power, so values under load replace those at rest.
const LOWER_AT_REST: [&str; 4] = ["clock_hz", "memory_clock_hz", "power_watts", "link"];

/// The type of a fact's value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum FactKind {
    Number,
    Flag,
    /// A text, or a list of texts.
    Text,
    /// A list of other things, which a rule counts.
    Count,
}

/// A fact or a reading that a rule can name.
#[derive(Debug)]
pub(super) struct RuleFact {
    /// The fact's path in a device's JSON. The paths of the machine's own facts start with `node.`.
    pub path: String,
    pub kind: FactKind,
    is_in_a_list: bool,
}

/// Every fact, taken from the JSON schemas, so that a new reading can be named at once.
static FACTS: LazyLock<Vec<RuleFact>> = LazyLock::new(|| {
    let mut settings = schemars::generate::SchemaSettings::default();
    settings.inline_subschemas = true;
    let mut generator = settings.into_generator();
    let mut facts = Vec::new();
    add_facts("", generator.root_schema_for::<DeviceInfo>().as_value(), false, &mut facts);
    add_facts("node.", generator.root_schema_for::<Node>().as_value(), false, &mut facts);
    // A short name stands for the first fact that ends in it, and the user more likely means one
    // that is not in a list.
    facts.sort_by_key(|fact| fact.is_in_a_list);
    facts
});

/// Adds a fact for each field of a schema, and for the fields within those.
fn add_facts(prefix: &str, schema: &Value, is_in_a_list: bool, facts: &mut Vec<RuleFact>) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{prefix}{name}");
        // An optional field has a list of types, and its own comes first.
        let type_name = field["type"].as_str().or(field["type"][0].as_str());
        let kind = match type_name.unwrap_or("string") {
            "object" => {
                add_facts(&format!("{path}."), field, is_in_a_list, facts);
                continue;
            }
            "array" if field["items"]["type"] != "string" => {
                add_facts(&format!("{path}."), &field["items"], true, facts);
                FactKind::Count
            }
            "integer" | "number" => FactKind::Number,
            "boolean" => FactKind::Flag,
            _ => FactKind::Text,
        };
        facts.push(RuleFact { path, kind, is_in_a_list });
    }
}

/// Returns the aliases, and each fact's whole path and its last part, for suggestions.
pub(super) fn fact_names() -> Vec<&'static str> {
    let paths = FACTS.iter().flat_map(|fact| [&*fact.path, fact.last_name()]);
    ALIASES.iter().map(|(alias, _)| *alias).chain(paths).collect()
}

impl RuleFact {
    /// Finds a fact by its alias, its path or the end of its path. An end stands for the first fact
    /// that has it.
    pub fn named(name: &str) -> Option<&'static RuleFact> {
        let name = match ALIASES.iter().find(|(alias, _)| *alias == name) {
            Some((_, path)) => path,
            None => name,
        };
        let node_path = format!("node.{name}");
        let ending = format!(".{name}");
        let exact = FACTS.iter().find(|fact| fact.path == name || fact.path == node_path);
        exact.or_else(|| FACTS.iter().find(|fact| fact.path.ends_with(&ending)))
    }

    pub fn last_name(&self) -> &str {
        self.path.rsplit('.').next().unwrap_or(&self.path)
    }

    pub fn is_of_the_machine(&self) -> bool {
        self.path.starts_with("node.")
    }

    pub fn values_of_machine(&self, host: &HostEvidence<'_>) -> Values {
        let mut values = Values::default();
        for report in host.reports.iter().map(|saved| &saved.report) {
            for node in report.node.iter().chain(&report.node_after) {
                values.add(&to_value(node), &self.path["node.".len()..]);
            }
        }
        values
    }

    /// Returns a fact's values on a card. A reading has values from before, during and after each
    /// run.
    pub fn values_of_card(&self, card: &CardEvidence<'_>) -> Values {
        let mut values = Values::default();
        let Some(reading) = self.path.strip_prefix("readings.") else {
            for seen in &card.sightings {
                values.add(&to_value(seen.device), &self.path);
            }
            return values;
        };
        let first_part = reading.split('.').next().unwrap_or(reading);
        if OCCUPANCY.contains(&first_part) {
            for readings in card.sightings.iter().flat_map(|seen| &seen.device.readings) {
                values.add(&to_value(readings), reading);
            }
            return values;
        }
        for result in card.local_outcomes().map(|outcome| outcome.result) {
            let conditions = to_value(&result.conditions);
            values.add(&conditions, reading);
            if reading == "temperature_celsius" {
                values.add(&conditions, "highest_celsius");
            }
            for point in &result.series {
                values.add(&to_value(point), reading.trim_start_matches("health."));
            }
        }
        let is_known_under_load = values.is_known && LOWER_AT_REST.contains(&first_part);
        for seen in &card.sightings {
            if !is_known_under_load {
                for readings in seen.device.all_readings() {
                    let is_known = values.add(&to_value(readings), reading);
                    if !is_known && !readings.failed.is_empty() {
                        values.may_be_incomplete = true;
                    }
                }
            }
            let report = &seen.saved.report;
            if report.failed_monitors().next().is_some() && !report.results.is_empty() {
                values.may_be_incomplete = true;
            }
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
    /// Whether the fact was read. It can be known and have no value, if it lies in an empty list.
    pub is_known: bool,
    /// Whether a query or a monitor failed at some time, so that a worse value may be missing.
    pub may_be_incomplete: bool,
}

impl Values {
    /// Adds the value at a path, from each item of any list on the way. Returns whether the path
    /// was known.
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
