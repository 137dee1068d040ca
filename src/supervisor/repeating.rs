//! `bench --repeat`: every case once in each round, so that a result's rounds span the whole run.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::device_run::{DeviceRun, Notify};
use super::measuring::{Settings, measure_in_turn};
use super::monitors::MonitorWorkers;
use super::order::Notice;
use super::rounds::Rounds;
use crate::device::{DeviceKind, Name};
use crate::report::Status;
use crate::worker::{interrupted, sleep_until};

/// A busy round is tried this many more times. The whole run has as many further tries as rounds.
const MAX_RETRIES_OF_A_ROUND: u32 = 2;

/// The wait before another try. It also lets a card's load counter forget our own work.
const PAUSE: Duration = Duration::from_secs(1);

/// A device's place among the runs, and a case's place among that device's cases.
type Place = (usize, usize);

struct Repetition<'a> {
    runs: &'a mut [DeviceRun],
    /// These are in the places of the cases.
    rounds: Vec<Vec<Rounds>>,
    settings: Settings,
    start: Instant,
}

/// Gives each run one result for each case, made of so many rounds.
pub(super) fn repeat(
    runs: &mut [DeviceRun],
    count: u32,
    names: &[Name],
    settings: Settings,
    notify: Notify<'_>,
) {
    let mut rounds = Vec::new();
    for run in runs.iter() {
        rounds.push(run.cases.iter().map(|_| Rounds::default()).collect());
    }
    let mut repetition = Repetition { runs, rounds, settings, start: Instant::now() };
    let mut retries_left = count;
    for round in 0..count as usize {
        repetition.measure(&repetition.going_on(), round, notify);
        for _ in 0..MAX_RETRIES_OF_A_ROUND.min(retries_left) {
            let busy = repetition.busy_in(round);
            if busy.is_empty() {
                break;
            }
            retries_left -= 1;
            notify(Notice::Note(format!("round {} was busy, and is tried again", round + 1)));
            sleep_until(Instant::now() + PAUSE);
            repetition.read_cards_again(&busy, names);
            repetition.measure(&busy, round, &mut |notice| pass_on_from_retry(notice, notify));
        }
    }
    for (run, rounds) in repetition.runs.iter_mut().zip(repetition.rounds) {
        run.results = rounds.into_iter().map_while(Rounds::into_result).collect();
    }
}

/// The progress bar has already counted the figure that a retry replaces.
fn pass_on_from_retry(notice: Notice, notify: Notify<'_>) {
    if !matches!(&notice, Notice::Measured(result) if result.status != Status::Failed) {
        notify(notice);
    }
}

impl Repetition<'_> {
    fn places_where(&self, holds: impl Fn(&Rounds) -> bool) -> HashSet<Place> {
        let mut places = HashSet::new();
        for (device, cases) in self.rounds.iter().enumerate() {
            for (case, rounds) in cases.iter().enumerate() {
                if holds(rounds) {
                    places.insert((device, case));
                }
            }
        }
        places
    }

    /// Adds the cases that load the machine at the same moment as these.
    fn with_their_steps(&self, mut places: HashSet<Place>) -> HashSet<Place> {
        if !self.settings.in_step {
            return places;
        }
        let steps: HashSet<&str> =
            places.iter().map(|&(device, case)| &*self.runs[device].cases[case].step).collect();
        for (device, run) in self.runs.iter().enumerate() {
            for (nth, case) in run.cases.iter().enumerate() {
                if steps.contains(&*case.step) {
                    places.insert((device, nth));
                }
            }
        }
        places
    }

    /// Where one device of a step has broken down, the others would no longer measure the same.
    fn going_on(&self) -> HashSet<Place> {
        let stopped = self.with_their_steps(self.places_where(Rounds::has_broken_down));
        &self.places_where(Rounds::goes_on) - &stopped
    }

    fn busy_in(&self, round: usize) -> HashSet<Place> {
        if interrupted() {
            return HashSet::new();
        }
        let busy = self.with_their_steps(self.places_where(|rounds| rounds.was_busy_in(round)));
        &busy & &self.going_on()
    }

    /// Runs these cases in fresh workers.
    fn measure(&mut self, places: &HashSet<Place>, round: usize, notify: Notify<'_>) {
        let seconds = self.start.elapsed().as_secs_f64();
        let mut chosen = Vec::new();
        let mut parts = Vec::new();
        for (device, run) in self.runs.iter().enumerate() {
            let own: Vec<usize> =
                (0..run.cases.len()).filter(|case| places.contains(&(device, *case))).collect();
            let cases = own.iter().map(|case| run.cases[*case].clone()).collect();
            let mut part = DeviceRun::new(run.target.clone(), cases, run.watches);
            part.has_answered_before = self.rounds[device].iter().any(Rounds::has_begun);
            parts.push(part);
            chosen.push(own);
        }
        measure_in_turn(&mut parts, self.settings, notify);
        for (device, (part, own)) in parts.into_iter().zip(chosen).enumerate() {
            let run = &mut self.runs[device];
            run.is_lost |= part.is_lost;
            run.watches = part.watches;
            for ((nth, case), result) in own.into_iter().zip(part.cases).zip(part.results) {
                // The case remembers a kernel that must not be tried again.
                run.cases[nth] = case;
                self.rounds[device][nth].record(round, seconds, result);
            }
        }
    }

    /// A card is called busy by its readings from before the run, which a retry must not go by.
    fn read_cards_again(&mut self, places: &HashSet<Place>, names: &[Name]) {
        let mut cards = Vec::new();
        for (device, run) in self.runs.iter_mut().enumerate() {
            let is_retried = places.iter().any(|place| place.0 == device);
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
