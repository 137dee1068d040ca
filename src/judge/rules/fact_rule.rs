//! Rules on facts and readings, which go by their names in the JSON. A rule holds if it holds for
//! every value that the fact had.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use serde_json::Value;

use super::facts::{Fact, Kind, Values};
use super::operator::Operator;
use crate::device::{DeviceInfo, Health, THROTTLE_REASONS};
use crate::error::{Error, Result, suggestion};
use crate::report::{Verdict, VerdictStatus};
use crate::text::unquoted;
use crate::units::{MIB, parse_measure, parse_quantity, parse_share, parse_size};

/// These texts are compared number by number.
const VERSIONS: [&str; 2] = ["driver_version", "compute_capability"];

/// These facts take one of a few words. A misspelt word would never match, and so always pass.
const WORDS: [(&str, &[&str]); 8] = [
    ("throttle_reasons", &THROTTLE_REASONS),
    ("number_types", &["f64", "f32", "tf32", "f16", "bf16", "f8", "i32", "i8"]),
    (
        "vendor",
        &[
            "nvidia",
            "amd",
            "intel",
            "apple",
            "arm",
            "qualcomm",
            "imagination",
            "broadcom",
            "microsoft",
            "mesa",
        ],
    ),
    ("recovery_action", &Health::RECOVERY_ACTIONS),
    ("kind", &["cpu", "gpu", "software", "disk", "infiniband", "roce"]),
    ("state", &["active", "active_defer", "armed", "init", "down"]),
    ("cause", &["hardware", "application", "other"]),
    ("virtualization", &["none", "passthrough", "vgpu"]),
];

#[derive(Clone, Debug)]
pub(super) struct FactRule {
    pub fact: &'static Fact,
    wanted: Wanted,
}

#[derive(Clone, Debug)]
enum Wanted {
    Number(f64),
    Flag(bool),
    /// It is in lower case.
    Text(String),
    Version(Vec<u64>),
}

impl FactRule {
    /// It is `None` if there is no such fact.
    pub fn parse(name: &str, operator: Operator, typed: &str) -> Result<Option<Self>> {
        let Some(fact) = Fact::named(name) else { return Ok(None) };
        let value = unquoted(typed).to_lowercase();
        let form = match fact.kind {
            _ if value.is_empty() => Err("a value"),
            Kind::Number | Kind::Count if operator.is_search() => Err("=, !=, >= or <="),
            Kind::Number | Kind::Count => Ok(Wanted::Number(parse_number(fact, operator, &value)?)),
            Kind::Text if VERSIONS.contains(&&*fact.path) && !operator.is_search() => {
                let numbers: Option<Vec<u64>> =
                    value.split('.').map(|part| part.parse().ok()).collect();
                let numbers = numbers.filter(|numbers| numbers.iter().any(|number| *number > 0));
                numbers.map(Wanted::Version).ok_or("a version, such as 550.54")
            }
            _ if operator.orders() => Err("= or !="),
            Kind::Flag if operator.is_search() => Err("= or !="),
            Kind::Flag if ["true", "yes", "on"].contains(&&*value) => Ok(Wanted::Flag(true)),
            Kind::Flag if ["false", "no", "off"].contains(&&*value) => Ok(Wanted::Flag(false)),
            Kind::Flag => Err("on or off"),
            Kind::Text => Ok(Wanted::Text(checked_text(fact, operator, value, typed)?)),
        };
        let wanted = form.map_err(|form| Error::invalid(format!("{name} takes {form}")))?;
        Ok(Some(Self { fact, wanted }))
    }

    /// Completes a verdict that is about the device or the machine. The worst value counts.
    pub fn judge(&self, verdict: Verdict, values: &Values, operator: Operator) -> Verdict {
        let verdict = Verdict { key: Some(self.fact.path.clone()), ..verdict };
        let mut worst: Option<Verdict> = None;
        for value in &values.all {
            let next = self.judge_value(verdict.clone(), value, operator);
            if worst.as_ref().is_none_or(|worst| {
                next.status > worst.status
                    || (next.status == worst.status && next.margin < worst.margin)
            }) {
                worst = Some(next);
            }
        }
        match worst {
            Some(worst) if worst.status == VerdictStatus::Pass && values.is_spoilt => {
                worst.inconclusive("a reading failed, so its worst value may be missing")
            }
            Some(worst) => worst,
            None if values.is_known && operator.excludes() => {
                verdict.ruled(VerdictStatus::Pass, "there is none")
            }
            None => verdict.inconclusive("it is unknown"),
        }
    }

    fn judge_value(&self, verdict: Verdict, value: &Value, operator: Operator) -> Verdict {
        let is_found = match (&self.wanted, value) {
            (Wanted::Number(wanted), Value::Number(_) | Value::Array(_)) => {
                let observed = value.as_f64().or(value.as_array().map(|items| items.len() as f64));
                return operator.decide(Verdict { expected: Some(*wanted), observed, ..verdict });
            }
            (Wanted::Flag(wanted), Value::Bool(flag)) => Some(flag == wanted),
            (Wanted::Text(wanted), Value::String(text)) => {
                Some(self.matches(text, wanted, operator))
            }
            (Wanted::Text(wanted), Value::Array(items)) => Some(
                items
                    .iter()
                    .filter_map(Value::as_str)
                    .any(|item| self.matches(item, wanted, operator)),
            ),
            (Wanted::Version(wanted), Value::String(text)) => compare_version(text, wanted)
                .map(|order| operator.allows(order) != operator.excludes()),
            _ => None,
        };
        match is_found.map(|is_found| is_found != operator.excludes()) {
            Some(true) => verdict.ruled(VerdictStatus::Pass, format!("it is {value}")),
            Some(false) => verdict.failed(format!("it is {value}")),
            None => verdict.inconclusive(format!("{value} cannot be compared")),
        }
    }

    fn matches(&self, text: &str, wanted: &str, operator: Operator) -> bool {
        if operator.is_search() {
            return text.to_lowercase().contains(wanted);
        }
        if operator.excludes() && self.fact.path == "name" {
            // No card's whole name is "A100", so `model!=A100` could otherwise never fail.
            return DeviceInfo { name: Some(text.to_owned()), ..DeviceInfo::default() }
                .is_model(wanted);
        }
        text.to_lowercase() == wanted
    }
}

fn checked_text(fact: &Fact, operator: Operator, value: String, typed: &str) -> Result<String> {
    let is_quoted = unquoted(typed) != typed.trim() && !value.contains(['\'', '"']);
    if !is_quoted && (value.contains(['=', '<', '>', '~']) || value.contains("--")) {
        return Err(Error::invalid(
            "this looks like two rules; give each by itself, or quote the value",
        ));
    }
    if !is_quoted && operator.excludes() && value.contains([',', '|', ';', '*']) {
        return Err(Error::invalid(
            "!= takes one plain value; give a rule for each, or quote the value",
        ));
    }
    if let Some((name, words)) = WORDS.iter().find(|(name, _)| *name == fact.last_name())
        && operator.excludes()
        && !words.contains(&&*value)
    {
        let mut hint = suggestion(&value, words.iter().copied());
        if hint.is_empty() {
            hint = format!("; it is one of {}", words.join(", "));
        }
        return Err(Error::invalid(format!("{name} is never '{value}'{hint}")));
    }
    Ok(value)
}

/// The unit follows from the end of the fact's name.
fn parse_number(fact: &Fact, operator: Operator, text: &str) -> Result<f64> {
    let unit = fact.path.rsplit(['_', '.']).next().unwrap_or_default();
    let number = match unit {
        _ if text == "0" => 0.0,
        "bytes" => parse_size(text)? as f64,
        "s" => parse_quantity(text)?.0,
        "load" => parse_share(text)?,
        "watts" => parse_measure(text, &[("", 1.0), ("W", 1.0)])?,
        "celsius" => parse_measure(text, &[("", 1.0), ("C", 1.0), ("°C", 1.0)])?,
        "hz" => parse_measure(text, &[("Hz", 1.0), ("MHz", 1e6), ("GHz", 1e9)])?,
        _ => parse_measure(text, &[("", 1.0)])?,
    };
    let is_small_by_nature =
        ["caches", "cache_line", "shared_memory"].iter().any(|name| fact.path.starts_with(name));
    let is_bare = text.ends_with(|c: char| c.is_ascii_digit());
    if unit == "bytes" && is_bare && !is_small_by_nature && number > 0.0 && number < MIB as f64 {
        return Err(Error::invalid(format!(
            "{text} would mean bytes; give a unit, as in {text}GiB"
        )));
    }
    // No monitor gives a value beyond these.
    let largest = match unit {
        "load" => 1.0,
        "celsius" => 200.0,
        "watts" => 10_000.0,
        _ => f64::INFINITY,
    };
    let always_holds = (operator.allows(Greater) && operator.allows(Equal) && number == 0.0)
        || (operator.allows(Less)
            && (number > largest || (number == largest && operator.allows(Equal))));
    if always_holds {
        return Err(Error::invalid("this rule could never fail"));
    }
    Ok(number)
}

/// Compares the first version in a text, as far as `wanted` goes: 580.178 equals 580.
fn compare_version(text: &str, wanted: &[u64]) -> Option<Ordering> {
    // Without NVML, a card has only the CUDA version that its driver runs, which is another series.
    let word = text
        .split(' ')
        .find(|word| word.starts_with(|c: char| c.is_ascii_digit()) || *word == "CUDA")?;
    let mut own: Vec<u64> =
        word.split(|c: char| !c.is_ascii_digit()).map_while(|part| part.parse().ok()).collect();
    own.first()?;
    own.resize(wanted.len(), 0);
    Some(own.as_slice().cmp(wanted))
}
