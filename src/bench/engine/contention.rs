//! Whether the host's cores were ours, for the devices that run on them.

use super::rules::Rules;
use super::sampler::Samples;
use crate::device::{DeviceKind, Driver};
use crate::host::{Core, CoreUse, Quota, Topology, quota};
use crate::report::Warning;

/// Of the samples' time, and of the cores. An idle machine's own housekeeping takes less.
const BUSY_FROM_WAITED: f64 = 0.15;
const BUSY_FROM_OTHERS: f64 = 0.25;

/// A sample that spans so many of a quota's periods has its fair share of stops.
const PERIODS_IN_A_SAMPLE: f64 = 4.0;

/// What is known as a test begins.
#[derive(Default)]
pub(super) struct Contention {
    /// A quota that is too small for the threads, and the share of the time that it stops them.
    quota: Option<(Quota, f64)>,
    /// For a software device, whose threads are its driver's and cannot be timed.
    cores: Vec<Core>,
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
        Self {
            quota: quota()
                .filter(|quota| quota.cores < threads)
                .map(|q| (q, 1.0 - q.cores / threads)),
            before: is_software.then(|| CoreUse::read(&cores)).flatten(),
            cores,
        }
    }

    /// The median of short samples would leave a quota's stops out.
    pub fn adjust(&self, rules: &mut Rules) {
        if let Some((quota, _)) = self.quota.filter(|_| rules.loads_device) {
            rules.min_sample_seconds =
                rules.min_sample_seconds.max(PERIODS_IN_A_SAMPLE * quota.period_seconds);
        }
    }

    pub fn warning(&self, samples: &Samples) -> Option<Warning> {
        let (waited, by_quota) = (samples.waited_share, self.quota.map_or(0.0, |(_, share)| share));
        let message = if waited >= by_quota + BUSY_FROM_WAITED {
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
