//! How long a test is warmed, tuned and sampled.

use std::time::Duration;

use crate::device::DeviceKind;

/// What a test's rules may depend on.
#[derive(Clone, Copy)]
pub(crate) struct Sampling {
    pub kind: DeviceKind,
    pub in_sweep: bool,
    /// The user's time for each result.
    pub time: Option<Duration>,
}

impl Sampling {
    /// Returns the user's time in seconds, or else the test's own `seconds`.
    pub fn budget_or(self, seconds: f64) -> f64 {
        self.time.map_or(seconds, |time| time.as_secs_f64())
    }
}

/// The rules for sampling one case. All times are in seconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    /// The time for tuning and sampling together.
    pub budget: f64,
    /// The shortest warm-up, on a device that no earlier test has warmed.
    pub warm_up: f64,
    /// Whether the rate may still be rising when sampling begins.
    pub clocks_ramp: bool,
    /// Whether a healthy card may meet its power cap. It then needs its own time to settle.
    pub draws_full_power: bool,
    pub min_sample_seconds: f64,
    pub min_samples: usize,
    /// Sampling stops when the median is known to within this share.
    pub steady_error: f64,
    /// Whether the test loads the device, so that readings taken meanwhile describe it.
    pub loads_device: bool,
}

impl Rules {
    /// Returns the rules for kernels and copies.
    pub fn steady_load(sampling: Sampling) -> Self {
        let budget = sampling.budget_or(match sampling.kind {
            DeviceKind::Gpu if sampling.in_sweep => 0.2,
            _ if sampling.in_sweep => 0.1,
            DeviceKind::Cpu => 0.3,
            DeviceKind::Gpu => 1.0,
            _ => 0.5,
        });
        if sampling.kind != DeviceKind::Gpu {
            return Self::in_samples(budget, 100.0);
        }
        Self {
            // An idle GPU runs at a fraction of its clock.
            warm_up: budget.min(0.2),
            clocks_ramp: true,
            // No scheduler interrupts a GPU, so a few short samples often settle it.
            min_sample_seconds: (budget / 250.0).clamp(0.004, 1.0),
            min_samples: 10,
            steady_error: 0.0015,
            ..Self::in_samples(budget, 100.0)
        }
    }

    /// Returns the rules for work on matrix units. A power cap moves the clock over tenths of a
    /// second.
    pub fn full_power(sampling: Sampling) -> Self {
        let Self { budget, warm_up, clocks_ramp, .. } = Self::steady_load(sampling);
        Self { warm_up, clocks_ramp, draws_full_power: true, ..Self::in_samples(budget, 100.0) }
    }

    /// Returns rules that cut a budget into about this many samples, with no warm-up.
    pub fn in_samples(budget: f64, samples: f64) -> Self {
        Self {
            budget,
            warm_up: 0.0,
            clocks_ramp: false,
            draws_full_power: false,
            min_sample_seconds: (budget / samples).clamp(0.01, 1.0),
            min_samples: 30,
            steady_error: 0.0025,
            loads_device: true,
        }
    }
}
