//! What the default tests take, and how near they come, on the scripted card.

use std::sync::{Arc, Mutex};

use super::scripted_card::{Clock, ScriptedCard, TENSOR_OPS_PER_S};
use crate::bench::{BenchOptions, Measurer, plan};
use crate::device::{Api, Route};
use crate::dispatch::Target;
use crate::memory::Device;
use crate::report::Report;
use crate::sync::lock;
use crate::testing::Random;

/// The time for discovery, `cuInit` and a context, as measured on the real card.
const START_SECONDS: f64 = 0.24 + 0.10 + 0.12;

/// Returns the seconds that a run took, and the largest error of its figures against the real
/// card's.
fn run(seed: u64, ramp_seconds: f64, min_spread: f64, options: &BenchOptions) -> (f64, f64) {
    let real: Report =
        serde_json::from_str(include_str!("../../../tests/fixtures/h100/cuda-default.json"))
            .unwrap();
    let random = Random(seed << 32);
    let clock = Arc::new(Mutex::new(Clock {
        now: START_SECONDS,
        random,
        ramp_seconds,
        worked: 0.0,
        min_spread,
    }));
    let target = Target { info: real.devices[0].clone(), route: Route::new(Api("cuda"), 0) };
    let card = Arc::new(ScriptedCard { real: real.clone(), clock: clock.clone() });
    let device = Device::new(target.info.clone(), target.route.clone(), card);
    let mut measurer = Measurer::new(device, None, false, &|| {});
    let cases = plan(&target, &[], &[], options);
    let cases_that_ran = cases.iter().filter(|case| case.test.family() != "tensor").count();
    assert!(!options.tests.is_empty() || cases_that_ran == real.results.len());
    let mut worst = 0f64;
    for result in cases.iter().map(|case| measurer.measure(case)) {
        assert_eq!(result.reason, None, "{}", result.key);
        if result.key == "tensor.bf16" {
            worst = worst.max((result.value.unwrap() / TENSOR_OPS_PER_S - 1.0).abs());
            continue;
        }
        let old = real.results.iter().find(|old| old.key == result.key).unwrap();
        // If these changed, old baselines would no longer compare.
        assert_eq!((&result.params, result.method.revision), (&old.params, old.method.revision));
        worst = worst.max((result.value.unwrap() / old.value.unwrap() - 1.0).abs());
    }
    let seconds = lock(&clock).now;
    (seconds, worst)
}

#[test]
fn the_h100_takes_under_three_seconds_for_the_same_figures() {
    for seed in 0..4 {
        let (seconds, error) = run(seed, 0.1, 0.0, &BenchOptions::new().skip("tensor"));
        assert!(seconds <= 3.0 && error <= 0.005, "seed {seed}: {seconds} s, off by {error}");
    }
}

/// The matrix units are warmed again and sampled for longer, since a power cap moves the clock.
#[test]
fn the_matrix_units_add_under_a_second() {
    for seed in 0..2 {
        let (without, _) = run(seed, 0.1, 0.0, &BenchOptions::new().skip("tensor"));
        let (with, error) = run(seed, 0.1, 0.0, &BenchOptions::new());
        let added = with - without;
        assert!((0.2..1.0).contains(&added) && error <= 0.005, "{added} s, off by {error}");
    }
}

#[test]
fn a_slow_and_noisy_card_gets_the_time_that_it_needs() {
    let options = BenchOptions::new().test("bandwidth.read").test("compute.f32");
    for (seed, ramp_seconds) in (0..).zip([1.0, 2.0, 2.5, 4.0].repeat(3)) {
        let (seconds, error) = run(seed, ramp_seconds, 0.015, &options);
        assert!(
            seconds > ramp_seconds && error <= 0.02,
            "seed {seed}: {seconds} s, off by {error}"
        );
    }
}
