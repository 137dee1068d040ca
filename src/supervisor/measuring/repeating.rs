//! Runs `bench --repeat`. Each round runs every case once, so that a result's rounds span the whole
//! run.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::device_run::DeviceRun;
use super::rounds::Rounds;
use super::scheduler::{MeasureSettings, measure_in_turn};
use crate::device::{DeviceKind, Name};
use crate::process::{interrupted, sleep_until};
use crate::report::Status;
use crate::supervisor::order::{Notice, Notify};
use crate::supervisor::readings::MonitorWorkers;

/// A busy round is tried again at most this many times. The whole run gets as many retries as it
/// has rounds.
const MAX_RETRIES_OF_A_ROUND: u32 = 2;

/// The wait before another try. It also lets a card's load counter forget our own work.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// A device's index among the runs, and a case's index among that device's cases.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct CaseIndex {
    device: usize,
    case: usize,
}

struct Repetition<'a> {
    runs: &'a mut [DeviceRun],
    /// The rounds of each case, indexed by device and then by case.
    rounds: Vec<Vec<Rounds>>,
    settings: MeasureSettings,
    start: Instant,
}

/// Gives each run one result for each case, made from `count` rounds.
pub(super) fn repeat(
    runs: &mut [DeviceRun],
    count: u32,
    names: &[Name],
    settings: MeasureSettings,
    notify: Notify<'_>,
) {
    let mut rounds = Vec::new();
    for run in runs.iter() {
        rounds.push(run.cases.iter().map(|_| Rounds::default()).collect());
    }
    let mut repetition = Repetition { runs, rounds, settings, start: Instant::now() };
    let mut retries_left = count;
    for round in 0..count as usize {
        repetition.measure(&repetition.cases_to_run(), round, notify);
        for _ in 0..MAX_RETRIES_OF_A_ROUND.min(retries_left) {
            let busy = repetition.busy_in(round);
            if busy.is_empty() {
                break;
            }
            retries_left -= 1;
            notify(Notice::Note(format!("round {} was busy, and is tried again", round + 1)));
            sleep_until(Instant::now() + RETRY_PAUSE);
            repetition.read_cards_again(&busy, names);
            repetition.measure(&busy, round, &mut |notice| pass_on_from_retry(notice, notify));
        }
    }
    for (run, rounds) in repetition.runs.iter_mut().zip(repetition.rounds) {
        run.results = rounds.into_iter().map_while(Rounds::into_result).collect();
    }
}

/// Passes a retry's notice on, unless it is a figure. The progress bar has already counted the
/// figure that the retry replaces.
fn pass_on_from_retry(notice: Notice, notify: Notify<'_>) {
    if !matches!(&notice, Notice::Measured(result) if result.status != Status::Failed) {
        notify(notice);
    }
}

impl Repetition<'_> {
    fn cases_where(&self, holds: impl Fn(&Rounds) -> bool) -> HashSet<CaseIndex> {
        let mut chosen = HashSet::new();
        for (device, cases) in self.rounds.iter().enumerate() {
            for (case, rounds) in cases.iter().enumerate() {
                if holds(rounds) {
                    chosen.insert(CaseIndex { device, case });
                }
            }
        }
        chosen
    }

    /// Adds the cases that load the machine at the same moment as these.
    fn with_their_steps(&self, mut chosen: HashSet<CaseIndex>) -> HashSet<CaseIndex> {
        if !self.settings.in_step {
            return chosen;
        }
        let steps: HashSet<&str> = chosen
            .iter()
            .map(|&CaseIndex { device, case }| &*self.runs[device].cases[case].step)
            .collect();
        for (device, run) in self.runs.iter().enumerate() {
            for (index, case) in run.cases.iter().enumerate() {
                if steps.contains(&*case.step) {
                    chosen.insert(CaseIndex { device, case: index });
                }
            }
        }
        chosen
    }

    /// Returns the cases that the next round runs. If one device of a step has broken down, the
    /// whole step stops, since the others would no longer measure the same thing.
    fn cases_to_run(&self) -> HashSet<CaseIndex> {
        let stopped = self.with_their_steps(self.cases_where(Rounds::has_broken_down));
        self.cases_where(Rounds::goes_on).difference(&stopped).copied().collect()
    }

    fn busy_in(&self, round: usize) -> HashSet<CaseIndex> {
        if interrupted() {
            return HashSet::new();
        }
        let busy = self.with_their_steps(self.cases_where(|rounds| rounds.was_busy_in(round)));
        busy.intersection(&self.cases_to_run()).copied().collect()
    }

    /// Runs these cases in fresh workers.
    fn measure(&mut self, chosen: &HashSet<CaseIndex>, round: usize, notify: Notify<'_>) {
        let seconds = self.start.elapsed().as_secs_f64();
        let mut indices_by_device = Vec::new();
        let mut parts = Vec::new();
        for (device, run) in self.runs.iter().enumerate() {
            let indices: Vec<usize> = (0..run.cases.len())
                .filter(|&case| chosen.contains(&CaseIndex { device, case }))
                .collect();
            let cases = indices.iter().map(|case| run.cases[*case].clone()).collect();
            let mut part = DeviceRun::new(run.target.clone(), cases, run.watches);
            part.has_answered_before = self.rounds[device].iter().any(Rounds::has_begun);
            parts.push(part);
            indices_by_device.push(indices);
        }
        measure_in_turn(&mut parts, self.settings, notify);
        for (device, (part, indices)) in parts.into_iter().zip(indices_by_device).enumerate() {
            let run = &mut self.runs[device];
            run.is_lost |= part.is_lost;
            run.watches = part.watches;
            for ((index, case), result) in indices.into_iter().zip(part.cases).zip(part.results) {
                // The case remembers a kernel that must not be tried again.
                run.cases[index] = case;
                self.rounds[device][index].record(round, seconds, result);
            }
        }
    }

    /// Reads the cards that are about to be retried. A card counts as busy by its readings from
    /// before the run, and a retry needs fresh ones.
    fn read_cards_again(&mut self, chosen: &HashSet<CaseIndex>, names: &[Name]) {
        let mut cards = Vec::new();
        for (device, run) in self.runs.iter_mut().enumerate() {
            let is_retried = chosen.iter().any(|index| index.device == device);
            if is_retried && run.watches && run.target.info.kind == DeviceKind::Gpu {
                cards.push(run);
            }
        }
        if cards.is_empty() || interrupted() {
            return;
        }
        let replies = MonitorWorkers::new(names, self.settings.timeout).read(true);
        for run in cards {
            let Some(readings) = run.target.info.readings_in(&replies) else { continue };
            for case in &mut run.cases {
                case.set_idle_readings(readings.clone());
            }
        }
    }
}
