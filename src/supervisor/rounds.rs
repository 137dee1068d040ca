//! The rounds of one case, and the one result that they come to.

use crate::device::all_throttle_reasons;
use crate::report::{Measurement, Round, Status};
use crate::statistics::grouped;

/// These describe one round's samples. Any other warning holds for the result if one round had it.
const WARNINGS_OF_ONE_ROUND: [&str; 3] = ["busy", "noisy", "shrunk"];

struct Try {
    round: usize,
    /// When it began, from the start of the first round.
    seconds: f64,
    result: Measurement,
}

/// Every try, in the order in which they ran.
#[derive(Default)]
pub(super) struct Rounds(Vec<Try>);

fn is_busy(result: &Measurement) -> bool {
    result.warning("busy").is_some()
}

/// A kernel that no card has verified is `skipped` when it breaks.
fn is_breakdown(result: &Measurement) -> bool {
    result.status == Status::Failed || result.warning("unproven-kernel").is_some()
}

impl Rounds {
    pub fn record(&mut self, round: usize, seconds: f64, result: Measurement) {
        self.0.push(Try { round, seconds, result });
    }

    pub fn has_begun(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn has_broken_down(&self) -> bool {
        self.0.iter().any(|one| is_breakdown(&one.result))
    }

    /// A case that gave no figure at first is not run again.
    pub fn goes_on(&self) -> bool {
        self.0.first().is_none_or(|first| first.result.figure().is_some())
    }

    pub fn was_busy_in(&self, round: usize) -> bool {
        self.0.last().is_some_and(|last| last.round == round && is_busy(&last.result))
    }

    /// The result of the middle round, with a list of all. A breakdown in any try stands instead.
    pub fn into_result(self) -> Option<Measurement> {
        let by_round: Vec<&[Try]> = self.0.chunk_by(|a, b| a.round == b.round).collect();
        let counted: Vec<&Try> = by_round.iter().map(|tries| try_that_counts(tries)).collect();
        let middle = middle_of(&counted).or(counted.first().map(|first| &first.result))?;
        let mut all = self.0.iter().map(|one| &one.result);
        let mut result = all.find(|result| is_breakdown(result)).unwrap_or(middle).clone();
        for (tries, one) in by_round.iter().zip(&counted) {
            result.rounds.push(summary(one, tries.len(), middle));
        }
        if result.figure().is_some() {
            for one in &self.0 {
                keep_the_worst(&mut result, &one.result);
            }
        }
        Some(result)
    }
}

/// This is the last one, unless it was skipped where an earlier one gave a figure.
fn try_that_counts(tries: &[Try]) -> &Try {
    let last = tries.iter().rfind(|one| one.result.figure().is_some() || is_breakdown(&one.result));
    last.unwrap_or(&tries[0])
}

/// The median of the rounds that compare, and of two the slower. Busy rounds are left out, unless
/// they are the majority: then the result is busy too.
fn middle_of<'a>(rounds: &[&'a Try]) -> Option<&'a Measurement> {
    let figures = rounds.iter().map(|one| &one.result).filter(|result| result.figure().is_some());
    let kinds = grouped(figures, |result| format!("{:?}", result.params));
    let (_, alike) = kinds.into_iter().rev().max_by_key(|(_, alike)| alike.len())?;
    let (busy, calm): (Vec<&Measurement>, Vec<_>) = alike.into_iter().partition(|r| is_busy(r));
    let mut chosen = if busy.len() > calm.len() { busy } else { calm };
    chosen.sort_by(|a, b| a.value.unwrap_or_default().total_cmp(&b.value.unwrap_or_default()));
    if chosen[0].unit != "s" {
        chosen.reverse();
    }
    Some(chosen[chosen.len() / 2])
}

fn summary(one: &Try, tries: usize, middle: &Measurement) -> Round {
    let mut round = Round {
        value: one.result.figure(),
        reason: one.result.reason.clone(),
        spread: one.result.spread,
        busy: is_busy(&one.result),
        tries: tries as u32,
        seconds: one.seconds,
    };
    if round.value.is_some() && one.result.params != middle.params {
        round.value = None;
        round.spread = None;
        round.reason = Some("it ran with other parameters than most rounds".to_owned());
    }
    round
}

/// A card that overheated or lost its link in one round has done so, whichever round is the middle.
fn keep_the_worst(result: &mut Measurement, other: &Measurement) {
    let has_first_narrow_link =
        result.warning("narrow-link").is_none() && other.warning("narrow-link").is_some();
    for warning in &other.warnings {
        let code = warning.code.as_str();
        if !WARNINGS_OF_ONE_ROUND.contains(&code) && result.warning(code).is_none() {
            result.warnings.push(warning.clone());
        }
    }
    let Some(theirs) = &other.conditions else { return };
    let ours = result.conditions.get_or_insert_with(|| theirs.clone());
    ours.hardware_slowdown = ours.hardware_slowdown.max(theirs.hardware_slowdown);
    ours.highest_celsius =
        ours.highest_celsius.into_iter().chain(theirs.highest_celsius).reduce(f64::max);
    ours.throttle_reasons =
        all_throttle_reasons([&ours.throttle_reasons, &theirs.throttle_reasons].into_iter());
    if has_first_narrow_link {
        ours.link = theirs.link;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn result_of(tries: &[(usize, Value)]) -> Measurement {
        let mut rounds = Rounds::default();
        for (round, fields) in tries {
            let mut result = json!({
                "device": "cpu", "route": "cpu", "test": "a", "key": "a", "status": "ok", "unit": "B/s",
            });
            result.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
            rounds.record(*round, 0.0, serde_json::from_value(result).unwrap());
        }
        rounds.into_result().unwrap()
    }

    fn calm(value: f64) -> Value {
        json!({ "value": value })
    }

    fn warned(value: f64, code: &str) -> Value {
        json!({ "value": value, "warnings": [{ "code": code, "message": "" }] })
    }

    fn values(result: &Measurement) -> Vec<Option<f64>> {
        result.rounds.iter().map(|round| round.value).collect()
    }

    #[test]
    fn the_middle_round_stands_and_of_two_the_slower() {
        assert_eq!(result_of(&[(0, calm(9.0)), (1, calm(1.0)), (2, calm(5.0))]).value, Some(5.0));
        assert_eq!(result_of(&[(0, calm(9.0)), (1, calm(5.0))]).value, Some(5.0));
        let times = [9.0, 5.0].map(|value| json!({ "value": value, "unit": "s" }));
        assert_eq!(result_of(&Vec::from_iter(times.into_iter().enumerate())).value, Some(9.0));
    }

    #[test]
    fn a_retry_replaces_its_round_and_only_a_busy_majority_makes_the_result_busy() {
        let result =
            result_of(&[(0, warned(1.0, "busy")), (0, calm(8.0)), (1, warned(2.0, "busy"))]);
        assert_eq!(values(&result), [Some(8.0), Some(2.0)]);
        assert_eq!((result.value, is_busy(&result)), (Some(8.0), false));
        assert_eq!((result.rounds[0].tries, result.rounds[1].busy), (2, true));
        let mostly = [(0, warned(1.0, "busy")), (1, calm(8.0)), (2, warned(2.0, "busy"))];
        assert!(is_busy(&result_of(&mostly)));
    }

    #[test]
    fn trouble_in_any_try_is_kept() {
        let wrong = json!({ "status": "failed", "reason": "wrong answer" });
        let result = result_of(&[(0, calm(1.0)), (1, warned(1.0, "busy")), (1, wrong)]);
        assert_eq!((result.status, values(&result)), (Status::Failed, vec![Some(1.0), None]));
        let mut hot = warned(1.0, "throttled");
        hot["conditions"] = json!({ "hardware_slowdown": true, "throttle_reasons": ["thermal"] });
        let result = result_of(&[(0, calm(5.0)), (1, hot), (2, calm(6.0))]);
        assert_eq!((result.value, result.throttle_reasons()), (Some(5.0), vec!["thermal"]));
        assert!(result.warning("throttled").is_some());
        assert_eq!(result.conditions.unwrap().hardware_slowdown, Some(true));
    }

    #[test]
    fn a_round_at_another_size_is_left_out() {
        let shrunk = json!({ "value": 99.0, "params": { "size_bytes": 1 } });
        let result = result_of(&[(0, shrunk), (1, calm(5.0)), (2, calm(6.0))]);
        assert_eq!((result.value, values(&result)), (Some(5.0), vec![None, Some(5.0), Some(6.0)]));
    }
}
