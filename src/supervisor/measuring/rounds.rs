//! Collects the rounds of one case, and makes one result from them.

use crate::device::all_throttle_reasons;
use crate::report::{Measurement, Round, Status};
use crate::statistics::grouped;

/// The warnings that describe only one round's samples. Any other warning holds for the result if
/// any round had it.
const WARNINGS_OF_ONE_ROUND: [&str; 3] = ["busy", "noisy", "shrunk"];

struct Attempt {
    round: usize,
    /// The time at which the try began, counted from the start of the first round.
    seconds: f64,
    result: Measurement,
}

/// Every try of one case, in the order in which they ran.
#[derive(Default)]
pub(super) struct Rounds(Vec<Attempt>);

fn is_busy(result: &Measurement) -> bool {
    result.warning("busy").is_some()
}

/// Returns whether the test broke. A kernel that no card has verified is `skipped` when it breaks,
/// so its warning counts too.
fn is_breakdown(result: &Measurement) -> bool {
    result.status == Status::Failed || result.warning("unproven-kernel").is_some()
}

impl Rounds {
    pub fn record(&mut self, round: usize, seconds: f64, result: Measurement) {
        self.0.push(Attempt { round, seconds, result });
    }

    pub fn has_begun(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn has_broken_down(&self) -> bool {
        self.0.iter().any(|attempt| is_breakdown(&attempt.result))
    }

    /// Returns whether the case should run again. One that gave no figure at first does not.
    pub fn goes_on(&self) -> bool {
        self.0.first().is_none_or(|first| first.result.figure().is_some())
    }

    pub fn was_busy_in(&self, round: usize) -> bool {
        self.0.last().is_some_and(|last| last.round == round && is_busy(&last.result))
    }

    /// Returns the result of the middle round, with a list of all rounds. If any try broke down,
    /// that try's result is returned instead.
    pub fn into_result(self) -> Option<Measurement> {
        let by_round: Vec<&[Attempt]> = self.0.chunk_by(|a, b| a.round == b.round).collect();
        let counted: Vec<&Attempt> = by_round.iter().map(|tries| try_that_counts(tries)).collect();
        let middle = middle_of(&counted).or(counted.first().map(|first| &first.result))?;
        let mut all = self.0.iter().map(|attempt| &attempt.result);
        let mut result = all.find(|result| is_breakdown(result)).unwrap_or(middle).clone();
        for (tries, attempt) in by_round.iter().zip(&counted) {
            result.rounds.push(summary(attempt, tries.len(), middle));
        }
        if result.figure().is_some() {
            for attempt in &self.0 {
                keep_the_worst(&mut result, &attempt.result);
            }
        }
        Some(result)
    }
}

/// Returns the last try of a round, unless that was skipped and an earlier one gave a figure.
fn try_that_counts(tries: &[Attempt]) -> &Attempt {
    let last = tries
        .iter()
        .rfind(|attempt| attempt.result.figure().is_some() || is_breakdown(&attempt.result));
    last.unwrap_or(&tries[0])
}

/// Returns the median of the rounds that ran with the most common parameters. Of two middle rounds,
/// it takes the slower. Busy rounds are left out, unless they are the majority: then the result is
/// busy too.
fn middle_of<'a>(rounds: &[&'a Attempt]) -> Option<&'a Measurement> {
    let figures =
        rounds.iter().map(|attempt| &attempt.result).filter(|result| result.figure().is_some());
    let by_params = grouped(figures, |result| format!("{:?}", result.params));
    // `max_by_key` takes the last of equal groups, so reversing makes the earliest win.
    let (_, alike) = by_params.into_iter().rev().max_by_key(|(_, alike)| alike.len())?;
    let (busy, calm): (Vec<&Measurement>, Vec<_>) =
        alike.into_iter().partition(|result| is_busy(result));
    let mut chosen = if busy.len() > calm.len() { busy } else { calm };
    chosen.sort_by(|a, b| a.value.unwrap_or_default().total_cmp(&b.value.unwrap_or_default()));
    // The fastest must come first, and only for a time is that the smallest value.
    if chosen[0].unit != "s" {
        chosen.reverse();
    }
    Some(chosen[chosen.len() / 2])
}

fn summary(attempt: &Attempt, tries: usize, middle: &Measurement) -> Round {
    let mut round = Round {
        value: attempt.result.figure(),
        reason: attempt.result.reason.clone(),
        spread: attempt.result.spread,
        busy: is_busy(&attempt.result),
        tries: tries as u32,
        seconds: attempt.seconds,
    };
    if round.value.is_some() && attempt.result.params != middle.params {
        round.value = None;
        round.spread = None;
        round.reason = Some("it ran with other parameters than most rounds".to_owned());
    }
    round
}

/// Adds another try's trouble to the result. It matters that a card overheated or lost its link in
/// one round, whichever round is the middle one.
fn keep_the_worst(result: &mut Measurement, other: &Measurement) {
    let has_first_narrow_link =
        result.warning("narrow-link").is_none() && other.warning("narrow-link").is_some();
    for warning in &other.warnings {
        let code = warning.code.as_str();
        if !WARNINGS_OF_ONE_ROUND.contains(&code) && result.warning(code).is_none() {
            result.warnings.push(warning.clone());
        }
    }
    let Some(conditions) = &other.conditions else { return };
    let worst = result.conditions.get_or_insert_with(|| conditions.clone());
    worst.hardware_slowdown = worst.hardware_slowdown.max(conditions.hardware_slowdown);
    worst.highest_celsius =
        worst.highest_celsius.into_iter().chain(conditions.highest_celsius).reduce(f64::max);
    worst.throttle_reasons =
        all_throttle_reasons([&worst.throttle_reasons, &conditions.throttle_reasons].into_iter());
    if has_first_narrow_link {
        worst.link = conditions.link;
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
