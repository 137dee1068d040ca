//! What tests between hosts have in common: one size for all, and results in many reports.

use super::engine::{Sizes, Test};
use super::families::network::{Participants, participants_of};
use crate::device::DeviceInfo;
use crate::report::Measurement;
use crate::statistics::grouped;

/// Returns the size for a test on these cards. All ranks need the same, so the smallest card sets
/// it.
pub(crate) fn shared_size<'a>(
    test: &Test,
    cards: impl Iterator<Item = &'a DeviceInfo>,
) -> Option<u64> {
    let Sizes::Chosen(ideal) = test.sizes else { return None };
    cards.map(|card| max_buffer_bytes(card).min(ideal(card))).min()
}

/// Returns the largest power of two within an eighth of a card's memory, if that is known.
fn max_buffer_bytes(card: &DeviceInfo) -> u64 {
    match card.memory.total_bytes.and_then(|total| (total / 8).checked_ilog2()) {
        Some(power) => 1 << power,
        None => u64::MAX,
    }
}

/// The results that compare with each other: one test, at one size, on one rail.
pub(crate) struct PairSeries<'a, S> {
    pub test: &'a str,
    pub participants: Participants,
    pub rail: Option<u64>,
    /// The results, each with its source. There is at least one.
    pub results: Vec<(S, &'a Measurement)>,
}

/// Groups the results of tests between hosts into series, and leaves out all other results.
pub(crate) fn series_of<'a, S>(
    all: impl Iterator<Item = (S, &'a Measurement)>,
) -> Vec<PairSeries<'a, S>> {
    let between_hosts = all.filter(|(_, result)| participants_of(&result.test).is_some());
    let groups = grouped(between_hosts, |&(_, result)| {
        (&*result.test, result.integer("rail"), result.integer("size_bytes"))
    });
    let mut series = Vec::new();
    for ((test, rail, _), results) in groups {
        if let Some(participants) = participants_of(test) {
            series.push(PairSeries { test, participants, rail, results });
        }
    }
    series
}

impl<S> PairSeries<'_, S> {
    /// Returns the name that people read: the test, and the rail if there is one.
    pub fn name(&self) -> String {
        match self.rail {
            Some(rail) => format!("{} {rail}", self.test),
            None => self.test.to_owned(),
        }
    }
}
