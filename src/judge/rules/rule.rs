//! One rule: on results, on a fact, on warnings, or on the GPUs that a host has.

use std::cmp::Ordering::{Equal, Greater};
use std::path::Path;
use std::str::FromStr;

use super::expected::Expected;
use super::fact_rule::FactRule;
use super::facts::fact_names;
use super::operator::{OPERATORS, Operator};
use super::result_rule::ResultRule;
use crate::bench::test_names;
use crate::device::{DeviceKind, Name};
use crate::error::{Error, Result, suggestion};
use crate::judge::evidence::{Card, Host, Outcome};
use crate::judge::verdict::{RULES, RUN};
use crate::report::{Verdict, VerdictStatus, WARNING_CODES};
use crate::text;
use crate::units::MIB;

const MAX_FILE_BYTES: u64 = MIB;

#[derive(Clone, Debug)]
pub(crate) struct Rule {
    text: String,
    operator: Operator,
    subject: Subject,
}

#[derive(Clone, Debug)]
enum Subject {
    GpuCount(u32),
    Expected(Expected),
    Results(ResultRule),
    Fact(Option<Name>, FactRule),
    /// No result of these devices may have a warning of this code.
    NoWarning(Option<Name>, String),
}

impl FromStr for Rule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let rule = |operator, subject| Ok(Self { text: text.to_owned(), operator, subject });
        // What stands before the first sign tells the kind of rule. A fact's value may hold any sign.
        let signs =
            OPERATORS.iter().filter_map(|operator| Some((text.find(operator.sign)?, *operator)));
        let (at, operator) = signs.min_by_key(|(at, _)| *at).ok_or_else(no_operator)?;
        let left = text[..at].trim();
        let value = text[at + operator.sign.len()..].trim();
        if value.contains("--require") {
            return Err(Error::invalid("this looks like two rules; give each a line of its own"));
        }
        let (device, name) =
            left.rsplit_once('/').map_or((None, left), |(device, name)| (Some(device), name));
        let (name, device) =
            (name.trim().to_ascii_lowercase(), || device.map(str::parse).transpose());
        if left.eq_ignore_ascii_case("gpus") {
            let count = match value.parse() {
                Ok(count) if !operator.is_search() => count,
                _ => return Err(Error::invalid("gpus takes a count, as in gpus=8")),
            };
            if count == 0 && operator.allows(Equal) && operator.allows(Greater) {
                return Err(Error::invalid("this rule could never fail"));
            }
            return rule(operator, Subject::GpuCount(count));
        }
        if name == "warning" {
            return rule(operator, Subject::NoWarning(device()?, warning_code(operator, value)?));
        }
        if let Some(fact) = FactRule::parse(&name, operator, value)? {
            let device = device()?;
            if device.is_some() && fact.fact.is_of_the_machine() {
                return Err(Error::invalid(format!(
                    "{name} is a fact of the machine, and of no device"
                )));
            }
            return rule(operator, Subject::Fact(device, fact));
        }
        let near_fact = suggestion(&name, fact_names().into_iter().chain(["warning"]));
        if !near_fact.is_empty() && !test_names().any(|test| test == name) {
            return Err(Error::invalid(format!("unknown fact '{name}'{near_fact}")));
        }
        // A result's parameters come before its sign, and have signs of their own.
        let split = |operator: &Operator| Some((text.rsplit_once(operator.sign)?, *operator));
        let ((left, right), operator) = OPERATORS.iter().find_map(split).ok_or_else(no_operator)?;
        if !operator.orders() && left.contains(',') {
            return Err(no_operator());
        }
        rule(operator, Subject::Results(ResultRule::parse(left, operator, right)?))
    }
}

fn no_operator() -> Error {
    Error::invalid(
        "a rule needs an operator, and quotes, since a shell takes > and < for itself: \
         --require 'bandwidth.copy>=80%'",
    )
}

/// A misspelt code would never match, and so always pass.
fn warning_code(operator: Operator, typed: &str) -> Result<String> {
    let code = typed.to_ascii_lowercase();
    if operator.orders() || operator.allows(Equal) || operator.is_search() {
        return Err(Error::invalid("a rule on warnings looks like warning!=throttled"));
    }
    if !WARNING_CODES.contains(&&*code) {
        return Err(Error::invalid(format!(
            "unknown warning '{typed}'; the codes are {}",
            WARNING_CODES.join(", ")
        )));
    }
    Ok(code)
}

/// One rule to a line. A `#` at the start or after a space begins a comment.
pub(crate) fn read_rules(path: &Path) -> Result<Vec<Rule>> {
    let name = path.display().to_string();
    let text = text::read(std::fs::File::open(path), &name, MAX_FILE_BYTES)?;
    let mut rules = Vec::new();
    for (number, line) in (1..).zip(text::lines(&text)) {
        let words: Vec<&str> =
            line.split_whitespace().take_while(|word| !word.starts_with('#')).collect();
        // People paste rules from a command line or a document, quotes and all.
        let line = words.join(" ").replace('≥', ">=").replace('≤', "<=").replace('≠', "!=");
        let line = line.trim_start_matches("--require").trim_end_matches('\\').trim();
        let line = text::unquoted(line);
        if !line.is_empty() {
            rules.push(
                line.parse()
                    .map_err(|cause| Error::in_file(&name, format!("line {number}: {cause}")))?,
            );
        }
    }
    if rules.is_empty() { Err(Error::in_file(name, "it holds no rule")) } else { Ok(rules) }
}

impl Rule {
    /// Reads the value of `--expect`.
    pub fn expecting(cards: &str) -> Result<Self> {
        let text = format!("expect {}", cards.trim());
        // The sign is not used, since the count must be exact.
        Ok(Self { text, operator: OPERATORS[0], subject: Subject::Expected(cards.parse()?) })
    }

    pub(in crate::judge) fn judge(&self, host: &Host<'_>) -> Vec<Verdict> {
        let cards = host.cards.iter().filter(|card| card.is_present());
        let mut verdicts = Vec::new();
        match &self.subject {
            Subject::GpuCount(count) => verdicts.push(self.judge_count(host, *count)),
            Subject::Expected(expected) => verdicts.push(expected.judge(host, &self.text)),
            Subject::Results(rule) => verdicts = rule.judge(host, &self.text, self.operator),
            Subject::Fact(_, rule) if rule.fact.is_of_the_machine() => {
                let verdict = Verdict::on(host.latest(), &self.text, RULES);
                verdicts.push(rule.judge(
                    verdict,
                    &rule.fact.values_of_machine(host),
                    self.operator,
                ));
            }
            Subject::Fact(name, rule) => {
                for card in
                    cards.filter(|card| card.is_named_by(name.as_ref().unwrap_or(&Name::Gpus)))
                {
                    let verdict = Verdict::on_card(card.latest(), &self.text, RULES);
                    verdicts.push(rule.judge(
                        verdict,
                        &rule.fact.values_of_card(card),
                        self.operator,
                    ));
                }
            }
            Subject::NoWarning(name, code) => {
                for card in cards {
                    if name.as_ref().map_or(card.is_in_a_run(), |name| card.is_named_by(name)) {
                        verdicts.extend(self.judge_warnings(card, code));
                    }
                }
            }
        }
        if verdicts.is_empty() {
            let verdict = Verdict::on(host.latest(), &self.text, RULES);
            verdicts.push(verdict.inconclusive("no device matches this rule"));
        }
        verdicts
    }

    fn judge_count(&self, host: &Host<'_>, count: u32) -> Verdict {
        let verdict =
            Verdict::on_gpu_count(host.latest(), &self.text, count.into(), host.gpu_count());
        let verdict = self.operator.decide(verdict);
        // A broken driver may be hiding cards.
        let holds_for_more = self.operator.orders() && self.operator.allows(Greater);
        match host.reports.iter().find_map(|saved| saved.report.missing_gpu_warnings().next()) {
            Some(warning) if verdict.status == VerdictStatus::Pass && !holds_for_more => {
                verdict.inconclusive(warning.message)
            }
            _ => verdict,
        }
    }

    fn judge_warnings(&self, card: &Card<'_>, code: &str) -> Vec<Verdict> {
        let mut verdicts = Vec::new();
        for outcome in card.outcomes.iter().filter(|outcome| outcome.result.figure().is_some()) {
            let verdict = Verdict::on_outcome(outcome, &self.text);
            verdicts.push(if outcome.result.warning(code).is_some() {
                verdict.failed(format!("it has the warning {code}"))
            } else if could_be_warned(outcome, code) {
                verdict.passed()
            } else {
                verdict.inconclusive("no monitor told the readings that this warning rests on")
            });
        }
        if verdicts.is_empty() {
            verdicts.push(
                Verdict::on_card(card.latest(), &self.text, RUN).inconclusive("it has no figure"),
            );
        }
        verdicts
    }
}

/// Some warnings come from a monitor, so without one their absence tells nothing.
fn could_be_warned(Outcome { saved, device, .. }: &Outcome<'_>, code: &str) -> bool {
    if device.kind != DeviceKind::Gpu || !["throttled", "narrow-link", "busy"].contains(&code) {
        return true;
    }
    let Some(readings) = &device.readings else { return false };
    let is_told = match code {
        "throttled" => readings.throttle_reasons.is_some(),
        "busy" => readings.load.is_some(),
        _ => true,
    };
    let has_failed = device.all_readings().any(|readings| !readings.failed.is_empty());
    is_told && !has_failed && saved.report.failed_monitors().next().is_none()
}
