//! What tests between hosts have in common: one size for all, and results in many reports.

use super::engine::{Sizes, Test};
use super::families::network::{Participants, participants_of};
use crate::device::DeviceInfo;
use crate::report::Measurement;
use crate::statistics::grouped;

/// The size for a test on these cards. All ranks need the same, so the smallest card sets it.
pub(crate) fn shared_size<'a>(
    test: &Test,
    cards: impl Iterator<Item = &'a DeviceInfo>,
) -> Option<u64> {
    let Sizes::Chosen(ideal) = test.sizes else { return None };
    let sizes = cards.map(|card| {
        let eighth = card.memory.total_bytes.and_then(|total| (total / 8).checked_ilog2());
        eighth.map_or(u64::MAX, |power| 1 << power).min(ideal(card))
    });
    sizes.min()
}

/// The results that compare with each other: one test, at one size, on one rail.
pub(crate) struct PairSeries<'a, S> {
    pub test: &'a str,
    pub participants: Participants,
    pub rail: Option<u64>,
    /// Each comes with its source, and there is at least one.
    pub results: Vec<(S, &'a Measurement)>,
}

pub(crate) fn series_of<'a, S>(
    all: impl Iterator<Item = (S, &'a Measurement)>,
) -> Vec<PairSeries<'a, S>> {
    let between_hosts = all.filter(|(_, result)| participants_of(&result.test).is_some());
    let groups = grouped(between_hosts, |&(_, result)| {
        (&*result.test, result.integer("rail"), result.integer("size_bytes"))
    });
    let mut series = Vec::new();
    for ((test, rail, _), results) in groups {
        series.extend(participants_of(test).map(|participants| PairSeries {
            test,
            participants,
            rail,
            results,
        }));
    }
    series
}

impl<S> PairSeries<'_, S> {
    /// What people call it.
    pub fn name(&self) -> String {
        self.rail.map_or(self.test.to_owned(), |rail| format!("{} {rail}", self.test))
    }
}
