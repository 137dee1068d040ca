//! Rules on results: `[DEVICE/]TEST[,NAME=VALUE...] OPERATOR FIGURE`.

use std::str::FromStr;

use super::operator::Operator;
use crate::bench::{Test, check_test_name, test_named, units_of};
use crate::device::Name;
use crate::error::{Error, Result};
use crate::judge::evidence::{Card, Host, Outcome, is_of_a_group};
use crate::judge::verdict::RULES;
use crate::report::{Status, Verdict, VerdictStatus};
use crate::statistics::grouped;
use crate::units::{parse_quantity, parse_share, parse_size};

#[derive(Clone, Debug)]
pub(super) struct ResultRule {
    results: Results,
    limit: Limit,
}

/// Which results a rule is about.
#[derive(Clone, Debug)]
struct Results {
    device: Option<Name>,
    /// A full name or a family.
    test: String,
    params: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug)]
enum Limit {
    ShareOfPeak(f64),
    Figure(f64, &'static str),
}

impl FromStr for Results {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (device, key) = text.rsplit_once('/').map_or((None, text), |(d, key)| (Some(d), key));
        let key = key.to_ascii_lowercase();
        let mut parts = key.split(',').map(str::trim);
        let test = parts.next().unwrap_or_default().to_owned();
        check_test_name(&test)?;
        let param = |part: &str| match part.split_once('=').map(|(n, v)| (n.trim(), v.trim())) {
            Some(("size" | "size_bytes", size)) => {
                Ok(("size_bytes".to_owned(), parse_size(size)?.to_string()))
            }
            Some((name, value)) => Ok((name.to_owned(), value.to_owned())),
            None => Err(Error::invalid("a parameter looks like size_bytes=4096")),
        };
        let params = parts.map(param).collect::<Result<_>>()?;
        Ok(Self { device: device.map(str::parse).transpose()?, test, params })
    }
}

impl Limit {
    fn parse(text: &str, test: &str) -> Result<Self> {
        if text.trim_end().ends_with('%') {
            let share = parse_share(text)?;
            if share < 0.01 {
                return Err(Error::invalid(
                    "that is under a hundredth of the peak; 0.8 of it is 80%",
                ));
            }
            return Ok(Limit::ShareOfPeak(share));
        }
        let (figure, unit) = parse_quantity(text)?;
        if figure == 0.0 {
            return Err(Error::invalid("every figure is above zero, so this rule tells nothing"));
        }
        match units_of(test).next() {
            Some(own) if units_of(test).all(|own| own != unit) => {
                Err(Error::invalid(format!("{test} is measured in {own}, not in {unit}")))
            }
            _ => Ok(Limit::Figure(figure, unit)),
        }
    }
}

impl Results {
    fn among<'h, 'a>(&self, host: &'h Host<'a>) -> Vec<(&'h Card<'a>, &'h Outcome<'a>)> {
        // A route that was measured stands for itself, and any other name for the device.
        let name = self.device.as_ref().map(Name::to_string);
        let route =
            name.filter(|name| host.outcomes().any(|outcome| outcome.result.route == *name));
        let mut found = Vec::new();
        for card in &host.cards {
            let is_named = self.device.as_ref().is_none_or(|name| card.is_named_by(name));
            for outcome in card.outcomes.iter().chain(&card.between_hosts) {
                let result = outcome.result;
                let has_params = self.params.iter().all(|(name, value)| {
                    result.params.get(name).is_some_and(|own| own.to_string() == *value)
                });
                let is_on_device = route.as_ref().map_or(is_named, |route| result.route == *route);
                if is_on_device && has_params && Test::is_meant_by(&result.test, &self.test) {
                    found.push((card, outcome));
                }
            }
        }
        found
    }

    /// Each device that lacks a result which the rule found on another, with that test. Those are
    /// the devices that the rule names, or else those that the runs were about.
    fn missing<'h, 'a>(
        &self,
        host: &'h Host<'a>,
        found: &[(&'h Card<'a>, &'h Outcome<'a>)],
    ) -> Vec<(&'h Card<'a>, &'a str)> {
        let present = host.cards.iter().filter(|card| card.is_present());
        let asked: Vec<&Card<'_>> = present
            .filter(|card| {
                self.device.as_ref().map_or(card.is_in_a_run(), |name| card.is_named_by(name))
            })
            .collect();
        let mut missing = Vec::new();
        for (test, results) in grouped(found, |(_, outcome)| outcome.result.test.as_str()) {
            // A collective stands under its first card, and answers for all that took part.
            let groups = results.iter().filter(|(_, outcome)| is_of_a_group(outcome.result));
            let members: Vec<&String> = groups.flat_map(|(_, o)| &o.saved.report.chosen).collect();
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
        let results: Results = left.parse()?;
        if !operator.orders() {
            return Err(Error::invalid("no measurement is exact; use >= or <="));
        }
        Ok(Self { limit: Limit::parse(right, &results.test)?, results })
    }

    /// `text` is the rule as it was given.
    pub fn judge(&self, host: &Host<'_>, text: &str, operator: Operator) -> Vec<Verdict> {
        let mut found = self.results.among(host);
        found.retain(
            |(_, o)| !matches!(self.limit, Limit::Figure(_, unit) if unit != o.result.unit),
        );
        let missing = self.results.missing(host, &found);
        if found.iter().any(|(_, outcome)| matters(outcome)) {
            found.retain(|(_, outcome)| matters(outcome));
        }
        if found.is_empty() {
            return vec![
                Verdict::on(host.latest(), text, RULES).inconclusive("no result matches this rule"),
            ];
        }
        let mut verdicts = Vec::new();
        for (_, outcome) in found {
            let mut verdict = Verdict::on_outcome(outcome, text);
            verdict.expected = match self.limit {
                Limit::Figure(figure, _) => Some(figure),
                Limit::ShareOfPeak(share) => {
                    outcome.result.peak.filter(|p| *p > 0.0).map(|p| p * share)
                }
            };
            if verdict.observed.is_some() && verdict.expected.is_none() {
                verdict = verdict.inconclusive("no peak is known for this result");
            }
            verdict = operator.decide(verdict);
            if verdict.status == VerdictStatus::Fail
                && verdict.observed.is_some()
                && verdict.is_on_a_busy_device()
            {
                verdict = verdict.inconclusive(
                    "the rule does not hold, and something else was using the device",
                );
            }
            verdicts.push(verdict);
        }
        for (card, test) in missing {
            let reason = format!("{} was not measured", card.info().id);
            verdicts.push(Verdict::on_test(card.latest(), text, test).inconclusive(reason));
        }
        verdicts
    }
}

/// A CPU has no upload, which says nothing about the GPUs beside it.
fn matters(outcome: &Outcome<'_>) -> bool {
    outcome.result.status != Status::Unsupported || outcome.device.is_usable_gpu()
}
