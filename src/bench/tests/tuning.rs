//! The sampler and the tuner on one noisy trial, whose clock is made up.

use crate::bench::catalogue::test_named;
use crate::bench::engine::sizing::{self, Headroom};
use crate::bench::engine::{Samples, Sampling, Timer, Trial, tuner};
use crate::device::{Cache, DeviceInfo, DeviceKind, Timing};
use crate::error::{Error, Result};
use crate::statistics::median;
use crate::testing::Random;
use crate::units::{GIB, MIB};

const L2_BYTES: u64 = 50 * MIB;
const L2_RATE: f64 = 5.5e12;
const LAUNCH_SECONDS: f64 = 3e-6;
const WAIT_SECONDS: f64 = 20e-6;
const RAMP_SECONDS: f64 = 0.6;

/// The rate of each launch shape. The best leads the second by 1.7%.
const RATES: [f64; 12] = [
    2.71e12, 2.35e12, 2.88e12, 2.60e12, 2.95e12, 2.79e12, 2.90e12, 3.0e12, 2.45e12, 2.93e12,
    1.2e12, 2.85e12,
];
const BEST: usize = 7;

fn h100() -> DeviceInfo {
    let caches = vec![Cache { level: Some(2), size_bytes: L2_BYTES, count: 1 }];
    DeviceInfo { kind: DeviceKind::Gpu, caches, ..DeviceInfo::default() }
}

fn copy_size(free: u64, asked: Option<u64>) -> Result<u64> {
    sizing::choose(
        test_named("bandwidth.copy").unwrap(),
        asked,
        &h100(),
        &Headroom { device: Some(free), host: None, max_buffer: None },
    )
}

struct Script {
    bytes: u64,
    now: f64,
    random: Random,
    /// Multiplies what the device's clock reports.
    clock_factor: f64,
    runs_since_poison: u64,
    wrong_variant: Option<usize>,
}

impl Script {
    fn new(seed: u64) -> Self {
        let bytes = copy_size(79 * GIB, None).unwrap();
        Self {
            bytes,
            now: 0.0,
            random: Random(seed << 32),
            clock_factor: 1.0,
            runs_since_poison: 0,
            wrong_variant: None,
        }
    }

    /// Returns a factor with 1% of normal noise. One batch in twenty is slowed by up to a half.
    fn noise(&mut self) -> f64 {
        let normal = self.random.normal();
        1.0 + 0.01 * normal
            + if self.random.uniform() < 0.05 { self.random.uniform() / 2.0 } else { 0.0 }
    }

    fn measure(&mut self) -> Result<Samples> {
        let sampling = Sampling { kind: DeviceKind::Gpu, in_sweep: false, time: None };
        let rules = (test_named("bandwidth.copy").unwrap().rules)(sampling);
        tuner::measure(self, &rules, &|| {}, &mut || {})
    }
}

impl Trial for Script {
    fn variants(&self) -> Vec<String> {
        (0..RATES.len()).map(|variant| variant.to_string()).collect()
    }

    fn rehearse(&mut self, variant: usize) -> Result<()> {
        if self.wrong_variant == Some(variant) {
            Err(Error::wrong_answer("scripted"))
        } else {
            Ok(())
        }
    }

    fn run(&mut self, variant: usize, repeats: u64) -> Result<Timing> {
        let start = self.now;
        let rate = if 2 * self.bytes <= L2_BYTES { L2_RATE } else { RATES[variant] };
        let noise = self.noise();
        for _ in 0..repeats {
            let clock = (1.0 / 6.0 + self.now / RAMP_SECONDS).min(1.0);
            self.now += LAUNCH_SECONDS + self.work(variant) / (rate * clock) * noise;
        }
        self.runs_since_poison += repeats;
        let seconds = self.now - start;
        Ok(Timing::new(seconds + WAIT_SECONDS, Some(seconds * self.clock_factor)))
    }

    fn work(&self, _: usize) -> f64 {
        2.0 * self.bytes as f64
    }

    fn poison(&mut self, _: usize) -> Result<()> {
        self.runs_since_poison = 0;
        Ok(())
    }

    fn check(&mut self, _: usize) -> Result<()> {
        if self.runs_since_poison > 0 { Ok(()) } else { Err(Error::wrong_answer("still poisoned")) }
    }
}

#[test]
fn sizes_leave_the_cache_shrink_to_fit_and_keep_what_was_asked() {
    assert_eq!(copy_size(79 * GIB, None).unwrap(), GIB);
    assert!(!sizing::is_cache_resident(&h100(), GIB));
    assert!(sizing::is_cache_resident(&h100(), 3 * L2_BYTES));
    assert_eq!(copy_size(GIB, None).unwrap(), 256 * MIB);
    assert_eq!(copy_size(79 * GIB, Some(5 * GIB)).unwrap(), 5 * GIB);
    assert!(copy_size(GIB, Some(GIB)).is_err() && copy_size(GIB, Some(u64::MAX)).is_err());
    let caches = vec![Cache { level: Some(3), size_bytes: 96 * MIB, count: 12 }];
    assert_eq!(sizing::beyond_caches(&DeviceInfo { caches, ..DeviceInfo::default() }), 4608 * MIB);
}

#[test]
fn the_tuner_finds_the_best_shape_and_the_sampler_its_rate() {
    let modelled = 2.0 * GIB as f64 / (2.0 * GIB as f64 / RATES[BEST] + LAUNCH_SECONDS);
    let mut found_best = 0;
    for seed in 0..200 {
        let mut script = Script::new(seed);
        let samples = script.measure().unwrap();
        assert_eq!(samples.timer, Timer::Device);
        assert!(script.now < 2.5, "seed {seed} took {} s", script.now);
        if samples.variant == BEST.to_string() {
            found_best += 1;
            let error = median(&samples.rates) / modelled - 1.0;
            assert!(error.abs() < 0.01, "seed {seed} is off by {error}");
        }
    }
    assert!(found_best >= 198, "{found_best} of 200");
}

#[test]
fn a_clock_that_cannot_be_right_gives_way_to_the_hosts() {
    for clock_factor in [-1.0, 0.0, 1e-3, 40.0, f64::NAN] {
        let samples = Script { clock_factor, ..Script::new(1) }.measure().unwrap();
        assert_eq!(samples.timer, Timer::HostAfterBadClock, "{clock_factor}");
        assert!((median(&samples.rates) / RATES[BEST] - 1.0).abs() < 0.03, "{clock_factor}");
    }
}

#[test]
fn a_wrong_variant_fails_the_test_even_if_it_would_not_win() {
    assert!(Script { wrong_variant: Some(10), ..Script::new(1) }.measure().is_err());
}
