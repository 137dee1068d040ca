//! Takes samples until the answer is steady. It sees only timings, so any device can drive it.

use super::rules::Rules;
use super::trial::Trial;
use crate::device::Timing;
use crate::error::{Error, Result};
use crate::host::pauses;
use crate::statistics::{median, median_error, spread};

/// With fewer samples than this their spread is itself a guess, and must be far smaller.
const ENOUGH_SAMPLES: usize = 30;
const MAX_SAMPLES: usize = 200;

/// A rate that grows by more than this is still rising.
const RISE: f64 = 0.003;

/// The longest that a card may take to reach its clock, in least warm-ups.
const MAX_WARM_UPS: f64 = 15.0;

/// More runs than this in one batch would only fill the driver's queue.
const MAX_REPEATS: u64 = 1 << 24;

/// One timed batch.
#[derive(Clone, Copy)]
pub(crate) struct Batch {
    pub timing: Timing,
    pub work: f64,
}

impl Batch {
    /// Work per second, by the device's clock if this one reading of it is believable.
    pub fn rate(&self) -> f64 {
        self.work
            / self
                .device_seconds()
                .filter(|_| agrees(self.clock_ratio()))
                .unwrap_or(self.timing.host_seconds)
    }

    fn device_seconds(&self) -> Option<f64> {
        self.timing.device_seconds.filter(|seconds| *seconds > 0.0 && seconds.is_finite())
    }

    fn clock_ratio(&self) -> f64 {
        self.device_seconds().unwrap_or(0.0) / self.timing.host_seconds
    }
}

/// The device's interval lies inside the host's, and for a batch this long fills most of it.
fn agrees(device_over_host: f64) -> bool {
    (0.5..=1.05).contains(&device_over_host)
}

/// Runs batches that are long enough, and counts the time that they took.
pub(crate) struct Runner<'a> {
    pub trial: &'a mut dyn Trial,
    /// Called after every batch, as a sign of life.
    beat: &'a dyn Fn(),
    /// For each variant, the host time of one run in its last batch.
    pace: Vec<Option<f64>>,
    pub spent: f64,
}

impl<'a> Runner<'a> {
    pub fn new(trial: &'a mut dyn Trial, beat: &'a dyn Fn()) -> Self {
        Self { pace: vec![None; trial.variants().len()], trial, beat, spent: 0.0 }
    }

    pub fn variants(&self) -> usize {
        self.pace.len()
    }

    pub fn rehearse(&mut self, variant: usize) -> Result<()> {
        self.trial.rehearse(variant).inspect(|()| (self.beat)())
    }

    /// A batch of at least `seconds`. Shorter attempts only teach the pace.
    pub fn batch(&mut self, variant: usize, seconds: f64) -> Result<Batch> {
        let mut least = 1;
        loop {
            let planned = match self.pace[variant] {
                Some(pace) if pace < seconds => (seconds * 1.15 / pace).ceil() as u64,
                _ => 1,
            };
            let repeats = planned.max(least).min(MAX_REPEATS);
            let pauses_before = pauses();
            let timing = self.trial.run(variant, repeats)?;
            (self.beat)();
            if pauses() != pauses_before {
                continue;
            }
            self.spent += timing.host_seconds;
            self.pace[variant] =
                Some(timing.host_seconds / repeats as f64).filter(|pace| *pace > 0.0);
            if timing.host_seconds >= seconds {
                return Ok(Batch { timing, work: self.trial.work(variant) * repeats as f64 });
            }
            if repeats == MAX_REPEATS {
                return Err(Error::wrong_answer("the work takes no measurable time"));
            }
            least = repeats + repeats.div_ceil(4);
        }
    }

    /// Runs for `seconds`, and on while the rate is still rising.
    pub fn warm_up(&mut self, seconds: f64) -> Result<()> {
        let (start, mut rates) = (self.spent, Vec::new());
        while self.spent - start < seconds * MAX_WARM_UPS {
            rates.push(self.batch(0, seconds / 8.0)?.rate());
            // The windows grow, so that noise hides no slow ramp.
            let mut windows =
                rates.rchunks_exact((rates.len() / 2).clamp(1, 4).max(rates.len() / 4));
            let has_levelled = match (windows.next(), windows.next()) {
                (Some(last), Some(before)) => median(last) < median(before) * (1.0 + RISE),
                _ => false,
            };
            if self.spent - start >= seconds && has_levelled {
                break;
            }
        }
        self.spent = start;
        Ok(())
    }

    /// Fresh, verified samples of one variant. `under_load` is called as they begin and then
    /// now and again.
    pub fn sample(
        &mut self,
        variant: usize,
        rules: &Rules,
        under_load: &mut dyn FnMut(),
    ) -> Result<Samples> {
        self.trial.poison(variant)?;
        // Tuning may overrun, and must not starve this.
        let (begun, allowed) = (self.spent, (rules.budget - self.spent).max(rules.budget / 2.0));
        let (mut batches, mut start, mut next_look) = (Vec::new(), begun, 0.0);
        loop {
            if self.spent - begun >= next_look {
                under_load();
                // Soon again, since a link takes a moment to wake and sampling may be brief.
                next_look += if next_look == 0.0 { 0.03 } else { 0.25 };
            }
            batches.push(self.batch(variant, rules.min_sample_seconds)?);
            let rates: Vec<f64> = batches.iter().map(Batch::rate).collect();
            let (count, spent) = (rates.len(), self.spent - start);
            let is_late = spent >= allowed && count >= if spent >= 2.0 * allowed { 3 } else { 5 };
            if !is_late && !is_steady(&rates, rules) {
                continue;
            }
            if !(rules.clocks_ramp && self.spent - begun < 3.0 * rules.budget && is_rising(&rates))
            {
                break;
            }
            // The older half came from slower clocks.
            start += batches.drain(..count / 2).map(|batch| batch.timing.host_seconds).sum::<f64>();
        }
        self.trial.check(variant)?;
        let total =
            |seconds: fn(&Timing) -> f64| batches.iter().map(|b| seconds(&b.timing)).sum::<f64>();
        Ok(Samples {
            waited_share: total(|timing| timing.waited_seconds)
                / total(|timing| timing.host_seconds),
            ..Samples::from_batches(&batches, self.trial.variants().swap_remove(variant))
        })
    }
}

fn error_of(rates: &[f64]) -> f64 {
    median_error(spread(rates), rates.len())
}

fn is_steady(rates: &[f64], rules: &Rules) -> bool {
    let allowed = rules.steady_error / if rates.len() < ENOUGH_SAMPLES { 3.0 } else { 1.0 };
    rates.len() >= rules.min_samples && (rates.len() >= MAX_SAMPLES || error_of(rates) < allowed)
}

/// Whether the newer half is faster than the older by more than their noise explains.
fn is_rising(rates: &[f64]) -> bool {
    let (older, newer) = rates.split_at(rates.len() / 2);
    let noise = 2.5 * error_of(older).hypot(error_of(newer));
    median(newer) > median(older) * (1.0 + noise.max(RISE))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Timer {
    Device,
    Host,
    /// The device has a clock, and it ran backwards or disagreed with the host's.
    HostAfterBadClock,
}

#[derive(Clone, Debug)]
pub(crate) struct Samples {
    /// Work per second.
    pub rates: Vec<f64>,
    pub timer: Timer,
    pub variant: String,
    /// How much of their time a thread was kept from its core.
    pub waited_share: f64,
}

impl Samples {
    /// All samples of a result use one clock.
    pub fn from_batches(batches: &[Batch], variant: String) -> Self {
        let ratios: Vec<f64> = batches.iter().map(Batch::clock_ratio).collect();
        let timer = if batches.iter().all(|batch| batch.timing.device_seconds.is_none()) {
            Timer::Host
        } else if ratios.iter().all(|ratio| *ratio > 0.0) && agrees(median(&ratios)) {
            Timer::Device
        } else {
            Timer::HostAfterBadClock
        };
        let seconds = |batch: &Batch| batch.device_seconds().filter(|_| timer == Timer::Device);
        let rates = batches
            .iter()
            .map(|batch| batch.work / seconds(batch).unwrap_or(batch.timing.host_seconds));
        Self { rates: rates.collect(), timer, variant, waited_share: 0.0 }
    }
}
