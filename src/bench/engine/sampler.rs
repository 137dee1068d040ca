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

/// A warm-up may last this many times its shortest length, while a card reaches its clock.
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
    /// Returns the work per second, by the device's clock if this one reading of it is believable.
    pub fn rate(&self) -> f64 {
        self.rate_by(if agrees(self.clock_ratio()) { Timer::Device } else { Timer::Host })
    }

    /// Returns the work per second by this timer, or by the host's if the device gave no valid
    /// time.
    fn rate_by(&self, timer: Timer) -> f64 {
        if timer == Timer::Device
            && let Some(seconds) = self.device_seconds()
        {
            return self.work / seconds;
        }
        self.work / self.timing.host_seconds
    }

    fn device_seconds(&self) -> Option<f64> {
        self.timing.device_seconds.filter(|seconds| *seconds > 0.0 && seconds.is_finite())
    }

    fn clock_ratio(&self) -> f64 {
        self.device_seconds().unwrap_or(0.0) / self.timing.host_seconds
    }
}

/// Returns whether the device's clock agrees with the host's. The device's interval lies inside the
/// host's, and for a batch this long it fills most of it.
fn agrees(device_over_host: f64) -> bool {
    (0.5..=1.05).contains(&device_over_host)
}

/// Runs batches that are long enough, and counts the time that they took.
pub(crate) struct Runner<'a> {
    pub trial: &'a mut dyn Trial,
    /// This is called after every batch, as a sign of life.
    beat: &'a dyn Fn(),
    /// The host time of one run in each variant's last batch.
    pace: Vec<Option<f64>>,
    /// The seconds that the batches took so far, without the warm-up.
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
        self.trial.rehearse(variant)?;
        (self.beat)();
        Ok(())
    }

    /// Runs a batch that takes at least `seconds`. Shorter attempts only teach the pace.
    pub fn batch(&mut self, variant: usize, seconds: f64) -> Result<Batch> {
        let mut min_repeats = 1;
        loop {
            let planned = match self.pace[variant] {
                Some(pace) if pace < seconds => (seconds * 1.15 / pace).ceil() as u64,
                _ => 1,
            };
            let repeats = planned.max(min_repeats).min(MAX_REPEATS);
            let pauses_before = pauses();
            let timing = self.trial.run(variant, repeats)?;
            (self.beat)();
            if pauses() != pauses_before {
                continue;
            }
            self.spent += timing.host_seconds;
            let pace = timing.host_seconds / repeats as f64;
            self.pace[variant] = if pace > 0.0 { Some(pace) } else { None };
            if timing.host_seconds >= seconds {
                return Ok(Batch { timing, work: self.trial.work(variant) * repeats as f64 });
            }
            if repeats == MAX_REPEATS {
                return Err(Error::wrong_answer("the work takes no measurable time"));
            }
            min_repeats = repeats + repeats.div_ceil(4);
        }
    }

    /// Runs for `seconds`, and on while the rate is still rising.
    pub fn warm_up(&mut self, seconds: f64) -> Result<()> {
        let start = self.spent;
        let mut rates = Vec::new();
        while self.spent - start < seconds * MAX_WARM_UPS {
            rates.push(self.batch(0, seconds / 8.0)?.rate());
            if self.spent - start >= seconds && has_levelled(&rates) {
                break;
            }
        }
        self.spent = start;
        Ok(())
    }

    /// Takes fresh, verified samples of one variant. `under_load` is called as they begin, and then
    /// from time to time.
    pub fn sample(
        &mut self,
        variant: usize,
        rules: &Rules,
        under_load: &mut dyn FnMut(),
    ) -> Result<Samples> {
        self.trial.poison(variant)?;
        // Tuning may overrun, and must not starve this.
        let allowed = (rules.budget - self.spent).max(rules.budget / 2.0);
        let begun = self.spent;
        // This moves on when older batches are thrown away.
        let mut kept_since = begun;
        let mut next_look = 0.0;
        let mut batches = Vec::new();
        loop {
            if self.spent - begun >= next_look {
                under_load();
                // The second reading comes soon, since a link takes a moment to wake and sampling
                // may be brief.
                next_look += if next_look == 0.0 { 0.03 } else { 0.25 };
            }
            batches.push(self.batch(variant, rules.min_sample_seconds)?);
            let rates: Vec<f64> = batches.iter().map(Batch::rate).collect();
            let spent = self.spent - kept_since;
            let min_count = if spent >= 2.0 * allowed { 3 } else { 5 };
            let is_late = spent >= allowed && rates.len() >= min_count;
            if !is_late && !is_steady(&rates, rules) {
                continue;
            }
            let may_go_on = rules.clocks_ramp && self.spent - begun < 3.0 * rules.budget;
            if !may_go_on || !is_rising(&rates) {
                break;
            }
            // The older half came from slower clocks.
            let older = batches.drain(..rates.len() / 2);
            kept_since += older.map(|batch| batch.timing.host_seconds).sum::<f64>();
        }
        self.trial.check(variant)?;
        let waited_seconds: f64 = batches.iter().map(|batch| batch.timing.waited_seconds).sum();
        let host_seconds: f64 = batches.iter().map(|batch| batch.timing.host_seconds).sum();
        let name = self.trial.variants().swap_remove(variant);
        Ok(Samples {
            waited_share: waited_seconds / host_seconds,
            ..Samples::from_batches(&batches, name)
        })
    }
}

/// Returns whether the last window of rates is hardly faster than the one before.
fn has_levelled(rates: &[f64]) -> bool {
    // The windows grow, so that noise hides no slow ramp.
    let window_len = (rates.len() / 2).clamp(1, 4).max(rates.len() / 4);
    let mut windows = rates.rchunks_exact(window_len);
    match (windows.next(), windows.next()) {
        (Some(last), Some(before)) => median(last) < median(before) * (1.0 + RISE),
        _ => false,
    }
}

fn error_of(rates: &[f64]) -> f64 {
    median_error(spread(rates), rates.len())
}

fn is_steady(rates: &[f64], rules: &Rules) -> bool {
    let allowed = rules.steady_error / if rates.len() < ENOUGH_SAMPLES { 3.0 } else { 1.0 };
    rates.len() >= rules.min_samples && (rates.len() >= MAX_SAMPLES || error_of(rates) < allowed)
}

/// Returns whether the newer half is faster than the older by more than their noise explains.
fn is_rising(rates: &[f64]) -> bool {
    let (older, newer) = rates.split_at(rates.len() / 2);
    let noise = 2.5 * error_of(older).hypot(error_of(newer));
    median(newer) > median(older) * (1.0 + noise.max(RISE))
}

/// The clock that timed a result's samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Timer {
    Device,
    Host,
    /// The device has a clock, and it ran backwards or disagreed with the host's.
    HostAfterBadClock,
}

#[derive(Clone, Debug)]
pub(crate) struct Samples {
    /// The work per second of each sample.
    pub rates: Vec<f64>,
    pub timer: Timer,
    pub variant: String,
    /// The share of the samples' time for which a thread was kept from its core.
    pub waited_share: f64,
}

impl Samples {
    /// Turns batches into samples. All samples of a result use one clock.
    pub fn from_batches(batches: &[Batch], variant: String) -> Self {
        let ratios: Vec<f64> = batches.iter().map(Batch::clock_ratio).collect();
        let timer = if batches.iter().all(|batch| batch.timing.device_seconds.is_none()) {
            Timer::Host
        } else if ratios.iter().all(|ratio| *ratio > 0.0) && agrees(median(&ratios)) {
            Timer::Device
        } else {
            Timer::HostAfterBadClock
        };
        let rates = batches.iter().map(|batch| batch.rate_by(timer)).collect();
        Self { rates, timer, variant, waited_share: 0.0 }
    }
}
