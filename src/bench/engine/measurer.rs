//! Runs cases on one open device.

use std::time::Duration;

use super::case::Case;
use super::conditions::{Watcher, explain, idle_readings, loaded_link, summarise};
use super::contention::Contention;
use super::context::{Context, Workspace};
use super::data::BlockIo;
use super::fallback::ReplacedKernels;
use super::group::Group;
use super::judge::judge;
use super::raw_result::RawResult;
use super::sizing::{self, Headroom};
use crate::device::Readings;
use crate::error::{Result, contain};
use crate::host::HostMemory;
use crate::memory::Device;
use crate::report::Measurement;

/// An open device, with the state that lasts from one case to the next.
pub(crate) struct Measurer<'a> {
    /// The workspace that the last test kept. It comes first, so that it is freed before the device
    /// closes.
    kept: Option<Box<dyn Workspace>>,
    last_family: &'static str,
    device: Device,
    /// The user's time for each result.
    time: Option<Duration>,
    beat: &'a dyn Fn(),
    watcher: Option<Watcher>,
    /// The readings from before any of our work.
    idle: Option<Readings>,
    /// Whether an earlier test has warmed the device up.
    is_warm: bool,
    /// The devices to keep in step with.
    pub group: Option<&'a dyn Group>,
    /// This is called before a result whose failure may be that of a fill or check kernel. The
    /// caller should then try the case again in a new process, with its `failed_try` set.
    pub ask_for_retry: &'a dyn Fn(),
    /// This is called with the text that the other hosts of a test need to find this one.
    pub invite: &'a dyn Fn(String),
}

impl<'a> Measurer<'a> {
    /// Prepares to measure a device. If `watches` is set, its monitors are read during each test.
    /// `beat` is called at least once for each call into the driver that may take long.
    pub fn new(device: Device, time: Option<Duration>, watches: bool, beat: &'a dyn Fn()) -> Self {
        Self {
            kept: None,
            last_family: "",
            is_warm: false,
            group: None,
            ask_for_retry: &|| {},
            invite: &|_| {},
            time,
            beat,
            watcher: if watches { Watcher::start(device.info()) } else { None },
            idle: idle_readings(device.info()),
            device,
        }
    }

    /// Takes the idle readings again, for a device that was discovered long ago.
    pub fn refresh_idle_readings(&mut self) {
        if let Some(watcher) = &mut self.watcher {
            watcher.request();
        }
        self.idle = self.readings().pop();
    }

    /// Collects the requested readings. A watcher that has stopped answering is dropped.
    fn readings(&mut self) -> Vec<Readings> {
        let readings = self.watcher.as_mut().and_then(Watcher::collect);
        if readings.is_none() {
            self.watcher = None;
        }
        readings.unwrap_or_default()
    }

    /// Runs a case. An error or a panic becomes a result without a figure.
    pub fn measure(&mut self, case: &Case) -> Measurement {
        let ran = contain(|| self.run(case));
        let mut loaded = self.readings();
        if self.group.is_some() {
            // The other devices' workers may open this one too.
            for readings in &mut loaded {
                readings.processes = None;
            }
        }
        let judged = ran.and_then(|(raw, bytes)| self.conclude(case, raw, bytes, &loaded));
        judged.unwrap_or_else(|error| case.stopped_by(&error))
    }

    /// Judges what a test found, and adds what the readings under load say about it.
    fn conclude(
        &self,
        case: &Case,
        raw: RawResult,
        bytes: u64,
        loaded: &[Readings],
    ) -> Result<Measurement> {
        let warnings =
            explain(self.idle.as_ref(), loaded, raw.crosses_link, &case.rules(self.time));
        let link = if raw.crosses_link { loaded_link(loaded) } else { None };
        let mut result = judge(case, raw, bytes)?;
        result.warnings.extend(warnings);
        result.conditions = summarise(loaded);
        if let Some((link, _)) = link {
            result.conditions.get_or_insert_default().link = Some(link);
        }
        Ok(result)
    }

    /// Runs the case's test. Returns what it found, and the size of one buffer that it was given.
    fn run(&mut self, case: &Case) -> Result<(RawResult, u64)> {
        case.check_suits()?;
        let mut driver = self.device.driver().clone();
        for axis in case.test.axes.iter().rev() {
            driver = (axis.narrow)(driver, case.params())?;
        }
        if self.last_family != case.test.family() {
            self.last_family = case.test.family();
            self.kept = None;
        }
        let room = case.share_of(self.room()?);
        let bytes = sizing::choose(case.test, case.size(), self.device.info(), &room)?;
        let mut rules = case.rules(self.time);
        if self.is_warm && !rules.draws_full_power {
            rules.warm_up = 0.0;
        }
        let contention = Contention::before_test(&*driver);
        contention.adjust(&mut rules);
        let mut watcher = if rules.loads_device { self.watcher.as_mut() } else { None };
        let replaced = ReplacedKernels::new(case.failed_try.clone());
        let mut context = Context {
            target: case.target(),
            peers: case.peers(),
            params: case.params(),
            driver: &driver,
            room: &room,
            io: BlockIo { beat: self.beat },
            bytes,
            is_size_fixed: case.size().is_some(),
            failed_try: case.failed_try.as_deref(),
            invite: self.invite,
            seat: case.seat.as_ref(),
            group: self.group,
            judge: &|raw| judge(case, raw, bytes),
            rules,
            replaced: &replaced,
            kept: &mut self.kept,
            under_load: &mut || {
                if let Some(watcher) = &mut watcher {
                    watcher.request();
                }
            },
            available_bytes: &|| self.device.available_bytes(),
        };
        let ran = (case.test.run)(&mut context);
        // Devices that run in step cannot wait for one to start afresh.
        if ran.is_err() && replaced.has_crashed() && self.group.is_none() {
            (self.ask_for_retry)();
        }
        let mut raw = ran?;
        raw.warnings.extend(replaced.warnings());
        if rules.loads_device {
            raw.warnings.extend(contention.warning(&raw.samples));
        }
        if rules.warm_up > 0.0 {
            self.is_warm = true;
        }
        Ok((raw, bytes))
    }

    /// Returns the free memory. What the last test kept counts as free, since it is reused or freed
    /// first.
    fn room(&self) -> Result<Headroom> {
        let kept_bytes = self.kept.as_ref().map_or(0, |kept| kept.held_bytes());
        let memory = &self.device.info().memory;
        let host = HostMemory::read();
        let free = with_kept(self.device.available_bytes()?, kept_bytes, memory.total_bytes);
        Ok(Headroom {
            device: free.or(memory.available_bytes).or(memory.total_bytes),
            host: with_kept(host.available_bytes, kept_bytes, host.total_bytes),
            max_buffer: self.device.driver().info().memory.max_buffer_bytes,
        })
    }
}

/// Adds the kept bytes to the free ones, up to the total.
fn with_kept(free: Option<u64>, kept_bytes: u64, total: Option<u64>) -> Option<u64> {
    Some(free?.saturating_add(kept_bytes).min(total.unwrap_or(u64::MAX)))
}
