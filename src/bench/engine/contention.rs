//! Finds out whether a test had the host's cores to itself, for the devices that run on them.

use super::rules::Rules;
use super::sampler::Samples;
use crate::device::{DeviceKind, Driver};
use crate::host::{Core, CoreUse, Quota, Topology, quota};
use crate::report::Warning;

/// The host is busy if a thread waited for its core for this share of the samples' time. An idle
/// machine's own housekeeping takes less.
const BUSY_FROM_WAITED: f64 = 0.15;
/// The host is also busy if other processes used this share of the cores.
const BUSY_FROM_OTHERS: f64 = 0.25;

/// A sample that spans so many of a quota's periods has its fair share of stops.
const PERIODS_IN_A_SAMPLE: f64 = 4.0;

/// What is known about the host's cores as a test begins.
#[derive(Default)]
pub(super) struct Contention {
    /// The process's quota, if it is too small for the threads.
    quota: Option<Quota>,
    /// The share of the time for which that quota stops the threads, or 0 without one.
    stopped_share: f64,
    /// The cores that a software device runs on. Its threads are its driver's and cannot be timed,
    /// so the cores' use is read instead.
    cores: Vec<Core>,
    /// The use of those cores before the test.
    before: Option<CoreUse>,
}

impl Contention {
    pub fn before_test(driver: &dyn Driver) -> Self {
        let is_software = driver.info().kind == DeviceKind::Software;
        let cores = if is_software { Topology::read().cores } else { Vec::new() };
        let threads = f64::from(driver.threads().unwrap_or(cores.len() as u32));
        if threads == 0.0 {
            return Self::default();
        }
        let quota = quota().filter(|quota| quota.cores < threads);
        let stopped_share = quota.map_or(0.0, |quota| 1.0 - quota.cores / threads);
        let before = if is_software { CoreUse::read(&cores) } else { None };
        Self { quota, stopped_share, cores, before }
    }

    /// Lengthens the samples under a quota, since the median of short ones would leave its stops
    /// out.
    pub fn adjust(&self, rules: &mut Rules) {
        if rules.loads_device
            && let Some(quota) = self.quota
        {
            rules.min_sample_seconds =
                rules.min_sample_seconds.max(PERIODS_IN_A_SAMPLE * quota.period_seconds);
        }
    }

    /// Returns a warning if something else kept the test from the cores.
    pub fn warning(&self, samples: &Samples) -> Option<Warning> {
        let waited = samples.waited_share;
        let message = if waited >= self.stopped_share + BUSY_FROM_WAITED {
            format!("a thread was kept from its core for {:.0}% of the time", waited * 100.0)
        } else {
            let before = self.before?;
            let others = CoreUse::read(&self.cores)?
                .others_since(before)
                .filter(|share| *share >= BUSY_FROM_OTHERS)?;
            format!("other processes took {:.0}% of the cores that it runs on", others * 100.0)
        };
        Some(Warning::new("busy", message))
    }
}
