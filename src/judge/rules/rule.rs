//! Parses and judges one rule, which is about results, a fact, warnings, or the GPUs that a host
//! has.

use std::cmp::Ordering::{Equal, Greater};
use std::path::Path;
use std::str::FromStr;

use super::expected::Expected;
use super::fact_rule::FactRule;
use super::facts::fact_names;
use super::operator::{OPERATORS, Operator};
use super::result_rule::ResultRule;
use super::scope::{is_in_scope, parse_device, split_device};
use crate::bench::test_names;
use crate::device::{DeviceKind, Name};
use crate::error::{Error, Result, suggestion};
use crate::judge::evidence::{CardEvidence, HostEvidence, Outcome};
use crate::judge::verdict::{RULES, RUN};
use crate::report::{Verdict, VerdictStatus, WARNING_CODES};
use crate::text;
use crate::units::MIB;

const MAX_FILE_BYTES: u64 = MIB;

/// One requirement of the user's.
#[derive(Clone, Debug)]
pub(crate) struct Rule {
    /// The rule as the user wrote it, which names it in its verdicts.
    text: String,
    operator: Operator,
    subject: RuleSubject,
}

/// What a rule is about.
#[derive(Clone, Debug)]
enum RuleSubject {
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
        // What stands before the first operator decides the kind of rule. A fact's value may hold
        // more operators.
        let parts = RuleParts::at_first_operator(text).ok_or_else(no_operator)?;
        if let Some(subject) = parse_subject(&parts)? {
            return Ok(Self { text: text.to_owned(), operator: parts.operator, subject });
        }
        let RuleParts { left, operator, right } =
            RuleParts::of_result_rule(text).ok_or_else(no_operator)?;
        if !operator.is_ordering() && left.contains(',') {
            return Err(no_operator());
        }
        let subject = RuleSubject::Results(ResultRule::parse(left, operator, right)?);
        Ok(Self { text: text.to_owned(), operator, subject })
    }
}

/// The text of a rule, split at an operator.
struct RuleParts<'a> {
    left: &'a str,
    operator: Operator,
    right: &'a str,
}

impl<'a> RuleParts<'a> {
    fn at_first_operator(text: &'a str) -> Option<Self> {
        let found =
            OPERATORS.iter().filter_map(|operator| Some((text.find(operator.sign)?, *operator)));
        let (position, operator) = found.min_by_key(|(position, _)| *position)?;
        let left = text[..position].trim();
        let right = text[position + operator.sign.len()..].trim();
        Some(Self { left, operator, right })
    }

    /// Splits a rule on results. Its parameters come before its operator, and have `=` signs of
    /// their own, so the first sign is not the one to split at.
    fn of_result_rule(text: &'a str) -> Option<Self> {
        for operator in OPERATORS {
            if let Some((left, right)) = text.rsplit_once(operator.sign) {
                return Some(Self { left, operator, right });
            }
        }
        None
    }
}

/// Parses a rule on the count of GPUs, on warnings or on a fact. Returns `None` for any other rule,
/// which must then be about results.
fn parse_subject(parts: &RuleParts<'_>) -> Result<Option<RuleSubject>> {
    let RuleParts { left, operator, right: value } = *parts;
    if value.contains("--require") {
        return Err(Error::invalid("this looks like two rules; give each a line of its own"));
    }
    if left.eq_ignore_ascii_case("gpus") {
        return Ok(Some(RuleSubject::GpuCount(parse_gpu_count(operator, value)?)));
    }
    let (device, name) = split_device(left);
    let name = name.trim().to_ascii_lowercase();
    if name == "warning" {
        let device = parse_device(device)?;
        return Ok(Some(RuleSubject::NoWarning(device, warning_code(operator, value)?)));
    }
    if let Some(rule) = FactRule::parse(&name, operator, value)? {
        let device = parse_device(device)?;
        if device.is_some() && rule.fact.is_of_the_machine() {
            let message = format!("{name} is a fact of the machine, so it takes no device");
            return Err(Error::invalid(message));
        }
        return Ok(Some(RuleSubject::Fact(device, rule)));
    }
    let near_fact = suggestion(&name, fact_names().into_iter().chain(["warning"]));
    if !near_fact.is_empty() && !test_names().any(|test| test == name) {
        return Err(Error::invalid(format!("unknown fact '{name}'{near_fact}")));
    }
    Ok(None)
}

fn parse_gpu_count(operator: Operator, text: &str) -> Result<u32> {
    let count = match text.parse() {
        Ok(count) if !operator.is_search() => count,
        _ => return Err(Error::invalid("gpus takes a count, as in gpus=8")),
    };
    if count == 0 && operator.allows(Equal) && operator.allows(Greater) {
        return Err(Error::invalid("this rule could never fail"));
    }
    Ok(count)
}

fn no_operator() -> Error {
    Error::invalid(
        "a rule needs an operator, and quotes, since a shell takes > and < for itself: \
         --require 'bandwidth.copy>=80%'",
    )
}

/// Checks the code in a rule on warnings. A misspelt code would never match, so the rule would
/// always pass.
fn warning_code(operator: Operator, typed: &str) -> Result<String> {
    let code = typed.to_ascii_lowercase();
    if operator.is_ordering() || operator.allows(Equal) || operator.is_search() {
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

/// Reads a file that has one rule on each line. A `#` at the start of a line, or after a space,
/// begins a comment.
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
        if line.is_empty() {
            continue;
        }
        match line.parse() {
            Ok(rule) => rules.push(rule),
            Err(cause) => return Err(Error::in_file(&name, format!("line {number}: {cause}"))),
        }
    }
    if rules.is_empty() { Err(Error::in_file(name, "it holds no rule")) } else { Ok(rules) }
}

impl Rule {
    /// Reads the value of `--expect`.
    pub fn expecting(cards: &str) -> Result<Self> {
        let text = format!("expect {}", cards.trim());
        // The operator is not used, since the count must be exact.
        Ok(Self { text, operator: OPERATORS[0], subject: RuleSubject::Expected(cards.parse()?) })
    }

    pub(in crate::judge) fn judge(&self, host: &HostEvidence<'_>) -> Vec<Verdict> {
        let cards = host.cards.iter().filter(|card| card.is_present());
        let mut verdicts = Vec::new();
        match &self.subject {
            RuleSubject::GpuCount(count) => verdicts.push(self.judge_count(host, *count)),
            RuleSubject::Expected(expected) => verdicts.push(expected.judge(host, &self.text)),
            RuleSubject::Results(rule) => verdicts = rule.judge(host, &self.text, self.operator),
            RuleSubject::Fact(_, rule) if rule.fact.is_of_the_machine() => {
                let verdict = Verdict::on(host.latest(), &self.text, RULES);
                let values = rule.fact.values_of_machine(host);
                verdicts.push(rule.judge(verdict, &values, self.operator));
            }
            RuleSubject::Fact(name, rule) => {
                let name = name.as_ref().unwrap_or(&Name::Gpus);
                for card in cards.filter(|card| card.is_named_by(name)) {
                    let verdict = Verdict::on_card(card.latest(), &self.text, RULES);
                    let values = rule.fact.values_of_card(card);
                    verdicts.push(rule.judge(verdict, &values, self.operator));
                }
            }
            RuleSubject::NoWarning(name, code) => {
                for card in cards {
                    if is_in_scope(card, name.as_ref()) {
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

    fn judge_count(&self, host: &HostEvidence<'_>, count: u32) -> Verdict {
        let verdict =
            Verdict::on_gpu_count(host.latest(), &self.text, count.into(), host.gpu_count());
        let verdict = self.operator.decide(verdict);
        // A broken driver may be hiding cards. A pass is then in doubt, unless the rule would also
        // hold with more cards.
        let holds_for_more = self.operator.is_ordering() && self.operator.allows(Greater);
        let warning =
            host.reports.iter().find_map(|saved| saved.report.missing_gpu_warnings().next());
        if let Some(warning) = warning
            && verdict.status == VerdictStatus::Pass
            && !holds_for_more
        {
            return verdict.inconclusive(warning.message);
        }
        verdict
    }

    fn judge_warnings(&self, card: &CardEvidence<'_>, code: &str) -> Vec<Verdict> {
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
            let verdict = Verdict::on_card(card.latest(), &self.text, RUN);
            verdicts.push(verdict.inconclusive("it has no figure"));
        }
        verdicts
    }
}

/// Returns whether a result could have had this warning. Some warnings come from a monitor, so
/// without one their absence proves nothing.
fn could_be_warned(Outcome { saved, device, .. }: &Outcome<'_>, code: &str) -> bool {
    if device.kind != DeviceKind::Gpu || !["throttled", "narrow-link", "busy"].contains(&code) {
        return true;
    }
    let Some(readings) = &device.readings else { return false };
    let was_read = match code {
        "throttled" => readings.throttle_reasons.is_some(),
        "busy" => readings.load.is_some(),
        _ => true,
    };
    let has_failed = device.all_readings().any(|readings| !readings.failed.is_empty());
    was_read && !has_failed && saved.report.failed_monitors().next().is_none()
}
