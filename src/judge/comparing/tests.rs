//! How often the checks are right, on seeded runs with known noise.

use serde_json::json;

use crate::judge::{Outliers, Questions, ask};
use crate::report::{Report, Saved, VerdictStatus};
use crate::testing::Random;

const TRIALS: usize = 1000;

struct Runs(Random);

impl Runs {
    /// Ten results with 1% of noise between runs. The one at `slow` is 10% worse.
    fn next(&mut self, slow: Option<usize>) -> Saved {
        let result = |nth: usize| {
            let (unit, worse) = if nth < 7 { ("B/s", 0.9) } else { ("s", 1.1) };
            let value =
                (1.0 + 0.01 * self.0.normal()) * if slow == Some(nth) { worse } else { 1.0 };
            json!({
                "device": "cpu", "route": "cpu", "test": nth.to_string(), "key": nth.to_string(),
                "status": "ok", "value": value, "unit": unit, "spread": 0.003, "samples": vec![value; 20],
            })
        };
        let results = serde_json::from_value((0..10).map(result).collect()).unwrap();
        let devices = serde_json::from_value(json!([{"id": "cpu", "kind": "cpu"}])).unwrap();
        Saved::new(Report { results, devices, ..Report::new() })
    }
}

fn trials_ruled(ruling: VerdictStatus, slow: fn(usize) -> Option<usize>) -> usize {
    let mut runs = Runs(Random(0));
    let is_so_ruled = |trial: &usize| {
        let baselines: Vec<Saved> = (0..5).map(|_| runs.next(None)).collect();
        ask(&[runs.next(slow(*trial))], &Questions { baselines, ..Questions::default() }).status
            == ruling
    };
    (0..TRIALS).filter(is_so_ruled).count()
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
    let mut reports: Vec<Saved> =
        (0..1000).map(|nth| runs.next((nth == 617).then_some(8))).collect();
    for (nth, saved) in reports.iter_mut().enumerate() {
        saved.report.host.name = Some(format!("n{nth}"));
    }
    let slow = reports[617].report.results[8].value;
    let questions =
        Questions { outliers: Outliers::Required, tolerance: Some(0.02), ..Questions::default() };
    let mut verdicts = ask(&reports, &questions).verdicts;
    verdicts.retain(|verdict| verdict.status != VerdictStatus::Pass);
    let found: Vec<_> = verdicts.iter().map(|verdict| verdict.observed).collect();
    assert_eq!(found, [slow]);
}
