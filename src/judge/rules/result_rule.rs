//! Parses and judges rules on results, which have the form `[DEVICE/]TEST[,NAME=VALUE...] OPERATOR
//! FIGURE`.

use std::str::FromStr;

use super::operator::Operator;
use super::scope::{is_in_scope, parse_device, split_device};
use crate::bench::{Test, check_test_name, test_named, units_of};
use crate::device::Name;
use crate::error::{Error, Result};
use crate::judge::evidence::{CardEvidence, HostEvidence, Outcome, is_collective};
use crate::judge::verdict::RULES;
use crate::report::{Measurement, Status, Verdict, VerdictStatus};
use crate::statistics::grouped;
use crate::units::{parse_quantity, parse_share, parse_size};

#[derive(Clone, Debug)]
pub(super) struct ResultRule {
    results: ResultFilter,
    limit: Limit,
}

/// The left side of a rule, which says which results the rule is about.
#[derive(Clone, Debug)]
struct ResultFilter {
    device: Option<Name>,
    /// The name of a test or of a family.
    test: String,
    params: Vec<(String, String)>,
}

/// The right side of a rule.
#[derive(Clone, Copy, Debug)]
enum Limit {
    ShareOfPeak(f64),
    /// A figure and its unit.
    Figure(f64, &'static str),
}

impl FromStr for ResultFilter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (device, key) = split_device(text);
        let key = key.to_ascii_lowercase();
        let mut parts = key.split(',').map(str::trim);
        let test = parts.next().unwrap_or_default().to_owned();
        check_test_name(&test)?;
        let params = parts.map(parse_param).collect::<Result<_>>()?;
        Ok(Self { device: parse_device(device)?, test, params })
    }
}

/// Parses `NAME=VALUE` into the name and the value that a result would have.
fn parse_param(text: &str) -> Result<(String, String)> {
    let Some((name, value)) = text.split_once('=') else {
        return Err(Error::invalid("a parameter looks like size_bytes=4096"));
    };
    let name = name.trim();
    let value = value.trim();
    if name == "size" || name == "size_bytes" {
        return Ok(("size_bytes".to_owned(), parse_size(value)?.to_string()));
    }
    Ok((name.to_owned(), value.to_owned()))
}

impl Limit {
    fn parse(text: &str, test: &str) -> Result<Self> {
        if text.trim_end().ends_with('%') {
            let share = parse_share(text)?;
            if share < 0.01 {
                return Err(Error::invalid(
                    "that is under a hundredth of the peak; for 0.8 of it, write 80%",
                ));
            }
            return Ok(Limit::ShareOfPeak(share));
        }
        let (figure, unit) = parse_quantity(text)?;
        if figure == 0.0 {
            return Err(Error::invalid("every figure is above zero, so this rule tells nothing"));
        }
        if let Some(expected) = units_of(test).next()
            && units_of(test).all(|known| known != unit)
        {
            return Err(Error::invalid(format!("{test} is measured in {expected}, not in {unit}")));
        }
        Ok(Limit::Figure(figure, unit))
    }

    /// Returns whether a result in this unit can be compared with the limit.
    fn applies_to(self, result_unit: &str) -> bool {
        match self {
            Limit::ShareOfPeak(_) => true,
            Limit::Figure(_, unit) => unit == result_unit,
        }
    }

    /// Returns the limit as a figure, or `None` if it needs a peak that the result does not have.
    fn figure_for(self, result: &Measurement) -> Option<f64> {
        match self {
            Limit::Figure(figure, _) => Some(figure),
            Limit::ShareOfPeak(share) => {
                let peak = result.peak.filter(|peak| *peak > 0.0)?;
                Some(peak * share)
            }
        }
    }
}

impl ResultFilter {
    /// Returns the host's results that match, each with its card.
    fn among<'h, 'a>(
        &self,
        host: &'h HostEvidence<'a>,
    ) -> Vec<(&'h CardEvidence<'a>, &'h Outcome<'a>)> {
        // The name of a route that was measured means only that route. Any other name means the
        // device, by all of its routes.
        let name = self.device.as_ref().map(Name::to_string);
        let route =
            name.filter(|name| host.outcomes().any(|outcome| outcome.result.route == *name));
        let mut found = Vec::new();
        for card in &host.cards {
            let is_named = self.device.as_ref().is_none_or(|name| card.is_named_by(name));
            for outcome in card.outcomes.iter().chain(&card.between_hosts) {
                let result = outcome.result;
                let has_params = self.params.iter().all(|(name, value)| {
                    result.params.get(name).is_some_and(|actual| actual.to_string() == *value)
                });
                let is_on_device = match &route {
                    Some(route) => result.route == *route,
                    None => is_named,
                };
                if is_on_device && has_params && Test::is_meant_by(&result.test, &self.test) {
                    found.push((card, outcome));
                }
            }
        }
        found
    }

    /// Returns each device that lacks a result which the rule found on another device, with that
    /// result's test. Only the devices that the rule names are considered, or else those that the
    /// runs were about.
    fn missing<'h, 'a>(
        &self,
        host: &'h HostEvidence<'a>,
        found: &[(&'h CardEvidence<'a>, &'h Outcome<'a>)],
    ) -> Vec<(&'h CardEvidence<'a>, &'a str)> {
        let present = host.cards.iter().filter(|card| card.is_present());
        let asked: Vec<&CardEvidence<'_>> =
            present.filter(|card| is_in_scope(card, self.device.as_ref())).collect();
        let mut missing = Vec::new();
        for (test, results) in grouped(found, |(_, outcome)| outcome.result.test.as_str()) {
            // A collective is listed under its first card, and counts for all cards that took part.
            let groups = results.iter().filter(|(_, outcome)| is_collective(outcome.result));
            let members: Vec<&String> =
                groups.flat_map(|(_, outcome)| &outcome.saved.report.chosen).collect();
            for card in &asked {
                let device = card.info();
                // Parameters such as threads exist only on some kinds of device.
                let is_due = results.iter().any(|(_, outcome)| outcome.device.kind == device.kind)
                    || (self.params.is_empty()
                        && test_named(test).is_some_and(|test| (test.suits)(device)));
                let is_peer = self.params.contains(&("peer".into(), device.id.clone()));
                let has_it = results.iter().any(|(other, _)| std::ptr::eq(*other, *card));
                if is_due && !is_peer && !has_it && !members.contains(&&device.id) {
                    missing.push((*card, test));
                }
            }
        }
        missing
    }
}

impl ResultRule {
    pub fn parse(left: &str, operator: Operator, right: &str) -> Result<Self> {
        let results: ResultFilter = left.parse()?;
        if !operator.is_ordering() {
            return Err(Error::invalid("no measurement is exact; use >= or <="));
        }
        Ok(Self { limit: Limit::parse(right, &results.test)?, results })
    }

    /// Judges each result that the rule is about. `text` is the rule as the user wrote it.
    pub fn judge(&self, host: &HostEvidence<'_>, text: &str, operator: Operator) -> Vec<Verdict> {
        let mut found = self.results.among(host);
        found.retain(|(_, outcome)| self.limit.applies_to(&outcome.result.unit));
        let missing = self.results.missing(host, &found);
        if found.iter().any(|(_, outcome)| matters(outcome)) {
            found.retain(|(_, outcome)| matters(outcome));
        }
        if found.is_empty() {
            let verdict = Verdict::on(host.latest(), text, RULES);
            return vec![verdict.inconclusive("no result matches this rule")];
        }
        let mut verdicts = Vec::new();
        for (_, outcome) in found {
            verdicts.push(self.judge_outcome(outcome, text, operator));
        }
        for (card, test) in missing {
            let reason = format!("{} was not measured", card.info().id);
            verdicts.push(Verdict::on_test(card.latest(), text, test).inconclusive(reason));
        }
        verdicts
    }

    fn judge_outcome(&self, outcome: &Outcome<'_>, text: &str, operator: Operator) -> Verdict {
        let mut verdict = Verdict::on_outcome(outcome, text);
        verdict.expected = self.limit.figure_for(outcome.result);
        if verdict.observed.is_none() {
            return verdict;
        }
        if verdict.expected.is_none() {
            return verdict.inconclusive("no peak is known for this result");
        }
        let verdict = operator.decide(verdict);
        if verdict.status == VerdictStatus::Fail && verdict.is_on_a_busy_device() {
            let reason = "the rule does not hold, and something else was using the device";
            return verdict.inconclusive(reason);
        }
        verdict
    }
}

/// Returns whether a result should be judged. A CPU does not support an upload, for example, and
/// that says nothing about the GPUs beside it.
fn matters(outcome: &Outcome<'_>) -> bool {
    outcome.result.status != Status::Unsupported || outcome.device.is_usable_gpu()
}
