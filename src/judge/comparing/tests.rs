//! Tests how often the checks are right, on seeded runs with known noise.

use serde_json::json;

use crate::judge::{Outliers, Questions, ask};
use crate::report::{Report, Saved, VerdictStatus};
use crate::testing::Random;

const TRIALS: usize = 1000;

/// A source of reports with random noise.
struct Runs(Random);

impl Runs {
    /// Makes a report of ten results, with 1% of noise between runs. The one at `slow` is 10%
    /// worse.
    fn next(&mut self, slow: Option<usize>) -> Saved {
        let mut results = Vec::new();
        for index in 0..10 {
            results.push(self.result(index, slow == Some(index)));
        }
        let results = serde_json::from_value(results.into()).unwrap();
        let devices = serde_json::from_value(json!([{"id": "cpu", "kind": "cpu"}])).unwrap();
        Saved::new(Report { results, devices, ..Report::new() })
    }

    /// Makes one result. The first seven are rates, and the others are times.
    fn result(&mut self, index: usize, is_slow: bool) -> serde_json::Value {
        let is_rate = index < 7;
        let unit = if is_rate { "B/s" } else { "s" };
        let mut value = 1.0 + 0.01 * self.0.normal();
        if is_slow {
            value *= if is_rate { 0.9 } else { 1.1 };
        }
        json!({
            "device": "cpu", "route": "cpu", "test": index.to_string(), "key": index.to_string(),
            "status": "ok", "value": value, "unit": unit, "spread": 0.003, "samples": vec![value; 20],
        })
    }
}

/// Counts the trials that end with this status. `slow` chooses the slow result of each trial.
fn trials_ruled(status: VerdictStatus, slow: fn(usize) -> Option<usize>) -> usize {
    let mut runs = Runs(Random(0));
    let mut count = 0;
    for trial in 0..TRIALS {
        let mut baselines = Vec::new();
        for _ in 0..5 {
            baselines.push(runs.next(None));
        }
        let report = runs.next(slow(trial));
        let questions = Questions { baselines, ..Questions::default() };
        if ask(&[report], &questions).status == status {
            count += 1;
        }
    }
    count
}

#[test]
fn unchanged_runs_pass() {
    let passed = trials_ruled(VerdictStatus::Pass, |_| None);
    assert!(passed * 100 >= TRIALS * 99, "{passed} of {TRIALS}");
}

#[test]
fn one_result_worse_by_a_tenth_fails() {
    let failed = trials_ruled(VerdictStatus::Fail, |trial| Some(trial % 10));
    assert!(failed * 100 >= TRIALS * 99, "{failed} of {TRIALS}");
}

#[test]
fn among_a_thousand_only_the_slow_one_is_an_outlier() {
    let mut runs = Runs(Random(0));
    let mut reports = Vec::new();
    for index in 0..1000 {
        let mut saved = runs.next(if index == 617 { Some(8) } else { None });
        saved.report.host.name = Some(format!("n{index}"));
        reports.push(saved);
    }
    let slow = reports[617].report.results[8].value;
    let questions =
        Questions { outliers: Outliers::Required, tolerance: Some(0.02), ..Questions::default() };
    let mut verdicts = ask(&reports, &questions).verdicts;
    verdicts.retain(|verdict| verdict.status != VerdictStatus::Pass);
    let found: Vec<_> = verdicts.iter().map(|verdict| verdict.observed).collect();
    assert_eq!(found, [slow]);
}
