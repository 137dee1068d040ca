//! Parses and judges rules on facts and readings, which are named as in the JSON. A rule holds if
//! it holds for every value that the fact had.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use serde_json::Value;

use super::facts::{FactKind, RuleFact, Values};
use super::operator::Operator;
use crate::device::{DeviceInfo, Health, THROTTLE_REASONS};
use crate::error::{Error, Result, suggestion};
use crate::report::{Verdict, VerdictStatus};
use crate::text::unquoted;
use crate::units::{MIB, parse_measure, parse_quantity, parse_share, parse_size};

/// These facts are versions, which are compared number by number.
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
    pub fact: &'static RuleFact,
    wanted: Wanted,
}

/// The value on the right side of a rule.
#[derive(Clone, Debug)]
enum Wanted {
    Number(f64),
    Flag(bool),
    /// A text, in lower case.
    Text(String),
    Version(Vec<u64>),
}

impl FactRule {
    /// Parses a rule on the fact called `name`. Returns `None` if there is no such fact.
    pub fn parse(name: &str, operator: Operator, typed: &str) -> Result<Option<Self>> {
        let Some(fact) = RuleFact::named(name) else { return Ok(None) };
        let value = unquoted(typed).to_lowercase();
        if value.is_empty() {
            return Err(wrong_form(name, "a value"));
        }
        let wanted = match fact.kind {
            FactKind::Number | FactKind::Count => {
                if operator.is_search() {
                    return Err(wrong_form(name, "=, !=, >= or <="));
                }
                Wanted::Number(parse_number(fact, operator, &value)?)
            }
            FactKind::Text if VERSIONS.contains(&&*fact.path) && !operator.is_search() => {
                let Some(numbers) = parse_version(&value) else {
                    return Err(wrong_form(name, "a version, such as 550.54"));
                };
                Wanted::Version(numbers)
            }
            FactKind::Text => {
                if operator.is_ordering() {
                    return Err(wrong_form(name, "= or !="));
                }
                Wanted::Text(checked_text(fact, operator, value, typed)?)
            }
            FactKind::Flag => {
                if operator.is_ordering() || operator.is_search() {
                    return Err(wrong_form(name, "= or !="));
                }
                match value.as_str() {
                    "true" | "yes" | "on" => Wanted::Flag(true),
                    "false" | "no" | "off" => Wanted::Flag(false),
                    _ => return Err(wrong_form(name, "on or off")),
                }
            }
        };
        Ok(Some(Self { fact, wanted }))
    }

    /// Completes a verdict that is about the device or the machine. The worst value counts.
    pub fn judge(&self, verdict: Verdict, values: &Values, operator: Operator) -> Verdict {
        let verdict = Verdict { key: Some(self.fact.path.clone()), ..verdict };
        let mut worst: Option<Verdict> = None;
        for value in &values.all {
            let next = self.judge_value(verdict.clone(), value, operator);
            if worst.as_ref().is_none_or(|worst| is_worse(&next, worst)) {
                worst = Some(next);
            }
        }
        match worst {
            Some(worst) if worst.status == VerdictStatus::Pass && values.may_be_incomplete => {
                worst.inconclusive("a reading failed, so its worst value may be missing")
            }
            Some(worst) => worst,
            None if values.is_known && operator.is_not_equal() => {
                verdict.ruled(VerdictStatus::Pass, "there is none")
            }
            None => verdict.inconclusive("it is unknown"),
        }
    }

    fn judge_value(&self, verdict: Verdict, value: &Value, operator: Operator) -> Verdict {
        if let Wanted::Number(wanted) = self.wanted
            && (value.is_number() || value.is_array())
        {
            let observed = match value.as_array() {
                Some(items) => Some(items.len() as f64),
                None => value.as_f64(),
            };
            return operator.decide(Verdict { expected: Some(wanted), observed, ..verdict });
        }
        let Some(holds) = self.holds_for(value, operator) else {
            return verdict.inconclusive(format!("{value} cannot be compared"));
        };
        let status = if holds { VerdictStatus::Pass } else { VerdictStatus::Fail };
        verdict.ruled(status, format!("it is {value}"))
    }

    /// Returns whether the rule holds for a flag, a text or a version. Returns `None` if the value
    /// is not of the kind that the rule wants.
    fn holds_for(&self, value: &Value, operator: Operator) -> Option<bool> {
        let is_match = match (&self.wanted, value) {
            (Wanted::Version(wanted), Value::String(text)) => {
                let order = compare_version(text, wanted)?;
                return Some(operator.allows(order));
            }
            (Wanted::Flag(wanted), Value::Bool(flag)) => flag == wanted,
            (Wanted::Text(wanted), Value::String(text)) => self.matches(text, wanted, operator),
            (Wanted::Text(wanted), Value::Array(items)) => {
                let mut texts = items.iter().filter_map(Value::as_str);
                texts.any(|text| self.matches(text, wanted, operator))
            }
            _ => return None,
        };
        Some(if operator.is_not_equal() { !is_match } else { is_match })
    }

    fn matches(&self, text: &str, wanted: &str, operator: Operator) -> bool {
        if operator.is_search() {
            return text.to_lowercase().contains(wanted);
        }
        if operator.is_not_equal() && self.fact.path == "name" {
            // No card's whole name is "A100", so `model!=A100` could otherwise never fail.
            let card = DeviceInfo { name: Some(text.to_owned()), ..DeviceInfo::default() };
            return card.is_model(wanted);
        }
        text.to_lowercase() == wanted
    }
}

fn wrong_form(name: &str, form: &str) -> Error {
    Error::invalid(format!("{name} takes {form}"))
}

/// Returns whether a verdict has a worse status than another, or the same and a smaller margin.
fn is_worse(verdict: &Verdict, other: &Verdict) -> bool {
    verdict.status > other.status
        || (verdict.status == other.status && verdict.margin < other.margin)
}

/// Parses a version such as `550.54`. Returns `None` for any other text, and for all zeros.
fn parse_version(text: &str) -> Option<Vec<u64>> {
    let mut numbers = Vec::new();
    for part in text.split('.') {
        numbers.push(part.parse().ok()?);
    }
    if numbers.iter().any(|number| *number > 0) { Some(numbers) } else { None }
}

/// Returns a rule's text value, unless it is probably a mistake. `typed` is the value as the user
/// wrote it.
fn checked_text(fact: &RuleFact, operator: Operator, value: String, typed: &str) -> Result<String> {
    let is_quoted = unquoted(typed) != typed.trim() && !value.contains(['\'', '"']);
    if !is_quoted && (value.contains(['=', '<', '>', '~']) || value.contains("--")) {
        return Err(Error::invalid(
            "this looks like two rules; give each by itself, or quote the value",
        ));
    }
    if !is_quoted && operator.is_not_equal() && value.contains([',', '|', ';', '*']) {
        return Err(Error::invalid(
            "!= takes one plain value; give a rule for each, or quote the value",
        ));
    }
    if let Some((name, words)) = WORDS.iter().find(|(name, _)| *name == fact.last_name())
        && operator.is_not_equal()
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

/// Parses a rule's number, in the unit that the end of the fact's name implies.
fn parse_number(fact: &RuleFact, operator: Operator, text: &str) -> Result<f64> {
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
    let max = match unit {
        "load" => 1.0,
        "celsius" => 200.0,
        "watts" => 10_000.0,
        _ => f64::INFINITY,
    };
    let is_at_least_zero = operator.allows(Greater) && operator.allows(Equal) && number == 0.0;
    let is_beyond_max = number > max || (number == max && operator.allows(Equal));
    if is_at_least_zero || (operator.allows(Less) && is_beyond_max) {
        return Err(Error::invalid("this rule could never fail"));
    }
    Ok(number)
}

/// Compares the first version in a text with `wanted`, in as many parts as `wanted` has. So 580.178
/// equals 580.
fn compare_version(text: &str, wanted: &[u64]) -> Option<Ordering> {
    // Without NVML, a card has only the CUDA version that its driver runs, which is numbered
    // differently. The word "CUDA" ends the search, and holds no number.
    let word = text
        .split(' ')
        .find(|word| word.starts_with(|c: char| c.is_ascii_digit()) || *word == "CUDA")?;
    let mut numbers: Vec<u64> =
        word.split(|c: char| !c.is_ascii_digit()).map_while(|part| part.parse().ok()).collect();
    if numbers.is_empty() {
        return None;
    }
    numbers.resize(wanted.len(), 0);
    Some(numbers.as_slice().cmp(wanted))
}
