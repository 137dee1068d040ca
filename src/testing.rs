//! Seeded randomness for the unit tests.

use proptest::test_runner::{Config, RngSeed};

use crate::statistics::hash;

pub(crate) fn seeded_cases(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A source of random numbers that follow from a seed.
pub(crate) struct Random(pub u64);

impl Random {
    /// Returns a number from 0 to 1.
    pub fn uniform(&mut self) -> f64 {
        self.0 += 1;
        (hash(self.0) >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Returns a roughly normal number with a mean of 0 and a standard deviation of 1.
    pub fn normal(&mut self) -> f64 {
        (0..12).map(|_| self.uniform()).sum::<f64>() - 6.0
    }
}
