//! Digests, gathered by host and by card, and put in the order of time.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;

use super::digest::{
    COUNTERS, CardDigest, Digester, Identity, Kind, ResultDigest, RunDigest, Stamp,
};
use crate::report::{Report, Saved, Verdict};
use crate::statistics::grouped;

#[derive(Default)]
pub(crate) struct History {
    pub hosts: Vec<HostHistory>,
}

pub(crate) struct HostHistory {
    /// What its newest report calls it.
    pub name: String,
    /// There is at least one, and the oldest is first.
    pub runs: Vec<Arc<Stamp>>,
    pub cards: Vec<CardHistory>,
    /// The numbers of the reports that tell how it is now.
    pub current: BTreeSet<usize>,
    /// The earlier runs that lack something, each with the reason.
    pub(in crate::judge) short_runs: Vec<(Arc<Stamp>, String)>,
    /// The faults in earlier reports. Only a [`Recorder`](super::Recorder) sets those reports aside.
    pub(in crate::judge) earlier_faults: Vec<Verdict>,
    /// The earlier report with the most links and ports, likewise.
    pub(in crate::judge) best_linked: Option<Report>,
    /// Every name that its reports give it.
    pub(super) labels: BTreeSet<String>,
}

/// A card at one moment.
pub(crate) struct Sighting {
    pub stamp: Arc<Stamp>,
    pub identity: Arc<Identity>,
    /// These are in the order of [`COUNTERS`].
    pub counts: [Option<u64>; COUNTERS.len()],
}

#[derive(Default)]
pub(crate) struct CardHistory {
    /// There is at least one, and the oldest is first.
    pub sightings: Vec<Sighting>,
    pub series: Vec<Series>,
    /// The card that was in its slot before it.
    pub predecessor: Option<Arc<Identity>>,
    /// When another card took its slot, or its MIG slices were made anew.
    pub replaced: Option<Arc<Stamp>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Figure {
    /// Its place among the card's sightings.
    pub sighting: usize,
    pub value: f64,
    pub is_busy: bool,
}

/// One result over time.
pub(crate) struct Series {
    /// This is how its newest figure was measured.
    pub kind: Arc<Kind>,
    /// There is at least one, and the oldest is first.
    pub figures: Vec<Figure>,
    /// How many figures were measured in another way, and so do not compare.
    pub unlike: usize,
    /// How often it gave no figure, or only a busy one, since its last on an idle device.
    pub missed: usize,
}

impl CardHistory {
    pub fn latest(&self) -> &Sighting {
        &self.sightings[self.sightings.len() - 1]
    }

    /// Each sighting at which the driver was another than before, with the old and the new one.
    pub fn driver_changes(&self) -> Vec<(usize, &str, &str)> {
        let mut changes = Vec::new();
        // Each API has its own words for one driver.
        let mut last_by_api = HashMap::new();
        for (nth, seen) in self.sightings.iter().enumerate() {
            let Some(new) = seen.identity.driver_release() else { continue };
            let old = last_by_api.insert(seen.identity.id.split(':').next(), new);
            changes.extend(old.filter(|old| *old != new).map(|old| (nth, old, new)));
        }
        changes
    }

    /// The known values of one of the [`COUNTERS`], each with its sighting.
    pub fn counts(&self, counter: usize) -> Vec<(usize, u64)> {
        let all = self.sightings.iter().enumerate();
        all.filter_map(|(nth, seen)| Some((nth, seen.counts[counter]?))).collect()
    }

    /// Reports of one moment, or one that was given twice, make one sighting.
    fn add_sighting(&mut self, stamp: &Arc<Stamp>, card: &CardDigest) {
        match self.sightings.last_mut() {
            Some(last) if last.stamp.time == stamp.time => {
                for (count, other) in last.counts.iter_mut().zip(card.counts) {
                    *count = other.max(*count);
                }
            }
            _ => self.sightings.push(Sighting {
                stamp: stamp.clone(),
                identity: card.identity.clone(),
                counts: card.counts,
            }),
        }
    }
}

impl History {
    /// It is empty if any report has no place in time.
    pub fn of(reports: &[Saved]) -> Self {
        let mut digester = Digester::default();
        let runs: Result<Vec<_>, _> = reports.iter().map(|saved| digester.digest(saved)).collect();
        Self::of_digests(runs.unwrap_or_default())
    }

    pub(super) fn of_digests(mut runs: Vec<RunDigest>) -> Self {
        runs.sort_by(|a, b| a.stamp.cmp(&b.stamp));
        let mut hosts: Vec<_> = join_renamed(by_name(runs)).iter().map(|runs| host(runs)).collect();
        hosts.sort_by(|a, b| a.name.cmp(&b.name));
        Self { hosts }
    }
}

/// A report that came through ssh has the name that was typed, and one saved on the host has the
/// host's own. Where several typed names led to one own name, that tells nothing.
fn by_name(runs: Vec<RunDigest>) -> Vec<Vec<RunDigest>> {
    let mut typed: HashMap<String, Option<String>> = HashMap::new();
    for run in runs.iter().filter(|run| run.came_through_ssh) {
        let Some(name) = run.own_name.clone() else { continue };
        let known = typed.entry(name).or_insert_with(|| Some(run.label.clone()));
        known.take_if(|known| *known != run.label);
    }
    let hosts = grouped(runs, |run| match typed.get(&run.label) {
        Some(Some(label)) if !run.came_through_ssh => label.clone(),
        _ => run.label.clone(),
    });
    hosts.into_iter().map(|(_, runs)| runs).collect()
}

/// A container has a new name in each job. A name continues an earlier one if it starts, after that
/// one's last run, with the same cards.
fn join_renamed(hosts: Vec<Vec<RunDigest>>) -> Vec<Vec<RunDigest>> {
    let mut joined: Vec<Vec<RunDigest>> = Vec::new();
    let mut by_cards: HashMap<BTreeSet<String>, usize> = HashMap::new();
    for runs in hosts {
        let earlier = by_cards.get(&gpu_uuids(&runs[0])).copied().filter(|place| {
            joined[*place].last().is_some_and(|last| last.stamp.time < runs[0].stamp.time)
        });
        let last_cards = gpu_uuids(&runs[runs.len() - 1]);
        if !last_cards.is_empty() {
            by_cards.insert(last_cards, earlier.unwrap_or(joined.len()));
        }
        match earlier {
            Some(place) => joined[place].extend(runs),
            None => joined.push(runs),
        }
    }
    joined
}

/// It is empty for a host that was asked for by name, and so is no other.
fn gpu_uuids(run: &RunDigest) -> BTreeSet<String> {
    if run.came_through_ssh {
        return BTreeSet::new();
    }
    let gpus = run.cards.iter().filter(|card| card.identity.is_gpu);
    gpus.filter_map(|card| card.identity.uuid.clone()).collect()
}

fn host(runs: &[RunDigest]) -> HostHistory {
    let mut cards = cards_in(runs);
    mark_replacements(&mut cards, runs);
    let current = current_runs(&cards, runs);
    let mut short_runs = Vec::new();
    for run in runs.iter().filter(|run| !current.contains(&run.stamp.number)) {
        short_runs.extend(run.shortfall.clone().map(|reason| (run.stamp.clone(), reason)));
    }
    let mut cards: Vec<CardHistory> = cards.into_values().collect();
    cards.sort_by_cached_key(|card| {
        let identity = &card.latest().identity;
        (identity.is_gpu, identity.id.len(), identity.id.clone())
    });
    HostHistory {
        name: runs[runs.len() - 1].label.clone(),
        runs: runs.iter().map(|run| run.stamp.clone()).collect(),
        cards,
        current,
        short_runs,
        earlier_faults: Vec::new(),
        best_linked: None,
        labels: runs.iter().map(|run| run.label.clone()).collect(),
    }
}

type Cards<'a> = IndexMap<&'a str, CardHistory>;

/// A card's figures of one route and key, by any method.
#[derive(Default)]
struct Measured<'a> {
    figures: Vec<(&'a Arc<Kind>, Figure)>,
    missed: usize,
    last_sighting: Option<usize>,
}

impl<'a> Measured<'a> {
    /// A report that was given twice counts once.
    fn add(&mut self, sighting: usize, result: &'a ResultDigest) {
        if self.last_sighting.replace(sighting) == Some(sighting) {
            return;
        }
        let is_busy = result.is_busy;
        self.missed = if result.value.is_none() || is_busy { self.missed + 1 } else { 0 };
        if let Some(value) = result.value {
            self.figures.push((&result.kind, Figure { sighting, value, is_busy }));
        }
    }

    fn into_series(self) -> Option<Series> {
        let kind = self.figures.last()?.0.clone();
        let alike = self.figures.iter().filter(|(other, _)| Arc::ptr_eq(other, &kind));
        let figures: Vec<Figure> = alike.map(|(_, figure)| *figure).collect();
        let unlike = self.figures.len() - figures.len();
        Some(Series { kind, figures, unlike, missed: self.missed })
    }
}

fn cards_in(runs: &[RunDigest]) -> Cards<'_> {
    let mut cards = Cards::new();
    let mut measured: IndexMap<(usize, &str, &str), Measured<'_>> = IndexMap::new();
    for run in runs {
        for digest in &run.cards {
            let entry = cards.entry(&digest.identity.key);
            let place = entry.index();
            let card = entry.or_default();
            card.add_sighting(&run.stamp, digest);
            let sighting = card.sightings.len() - 1;
            for result in &digest.results {
                let series = (place, &*result.kind.route, &*result.kind.key);
                measured.entry(series).or_default().add(sighting, result);
            }
        }
    }
    for ((place, ..), all) in measured {
        cards[place].series.extend(all.into_series());
    }
    cards
}

fn mark_replacements(cards: &mut Cards<'_>, runs: &[RunDigest]) {
    let mut occupants: HashMap<&str, &Arc<Identity>> = HashMap::new();
    for run in runs {
        for new in run.cards.iter().map(|card| &card.identity) {
            let Some(old) = new.slot().and_then(|slot| occupants.insert(slot, new)) else {
                continue;
            };
            // A card that is seen again has only moved.
            if cards[&*old.key].latest().stamp.time < run.stamp.time {
                cards[&*old.key].replaced = Some(run.stamp.clone());
                let successor = &mut cards[&*new.key];
                if successor.sightings[0].stamp.time == run.stamp.time {
                    successor.predecessor = Some(old.clone());
                }
            }
        }
    }
    // Slices are made anew at will, so those that the last look did not find are gone.
    let Some(last) = runs.iter().rfind(|run| run.cards.iter().any(|card| card.identity.is_gpu))
    else {
        return;
    };
    for card in cards.values_mut() {
        if card.latest().identity.is_mig && card.latest().stamp.time < last.stamp.time {
            card.replaced = Some(last.stamp.clone());
        }
    }
}

fn current_runs(cards: &Cards<'_>, runs: &[RunDigest]) -> BTreeSet<usize> {
    let mut filled = HashSet::new();
    let mut current = BTreeSet::new();
    for run in runs.iter().rev() {
        for role in run.roles() {
            let is_gone = role.1.as_ref().is_some_and(|key| cards[&**key].replaced.is_some());
            if !is_gone && filled.insert(role) {
                current.insert(run.stamp.number);
            }
        }
    }
    current
}
