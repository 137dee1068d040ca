//! Gathers digests by host and by card, and puts them in the order of time.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;

use super::digest::{
    COUNTERS, CardDigest, Digester, Identity, ResultDigest, ResultKind, RunDigest, Stamp,
};
use crate::report::{Report, Saved, Verdict};
use crate::statistics::grouped;

/// The past of every host in some reports.
#[derive(Default)]
pub(crate) struct History {
    pub hosts: Vec<HostHistory>,
}

/// The past of one host.
pub(crate) struct HostHistory {
    /// The name of the host in its newest report.
    pub name: String,
    /// The stamps of the host's reports, oldest first. There is at least one.
    pub runs: Vec<Arc<Stamp>>,
    pub cards: Vec<CardHistory>,
    /// The numbers of the reports that show the host's present state.
    pub current: BTreeSet<usize>,
    /// The earlier runs that did not do all that was asked.
    pub(in crate::judge) short_runs: Vec<ShortRun>,
    /// The faults in earlier reports. Only a [`Recorder`](super::Recorder) collects them.
    pub(in crate::judge) earlier_faults: Vec<Verdict>,
    /// The earlier report with the most links and ports. Only a [`Recorder`](super::Recorder) keeps
    /// it.
    pub(in crate::judge) best_linked: Option<Report>,
    /// Every name that the host has in its reports.
    pub(super) labels: BTreeSet<String>,
}

/// A run that did not do all that was asked, and the reason.
pub(in crate::judge) struct ShortRun {
    pub stamp: Arc<Stamp>,
    pub reason: String,
}

/// A card at one moment.
pub(crate) struct CardSnapshot {
    pub stamp: Arc<Stamp>,
    pub identity: Arc<Identity>,
    /// The card's counts of damage, in the order of [`COUNTERS`].
    pub counts: [Option<u64>; COUNTERS.len()],
}

/// The past of one card.
#[derive(Default)]
pub(crate) struct CardHistory {
    /// The card at each moment when it was seen, oldest first. There is at least one.
    pub sightings: Vec<CardSnapshot>,
    pub series: Vec<Series>,
    /// The card that was in this card's slot before it.
    pub predecessor: Option<Arc<Identity>>,
    /// The report in which another card had taken its slot, or its MIG slices had been created
    /// again.
    pub replaced: Option<Arc<Stamp>>,
}

/// One figure of a series.
#[derive(Clone, Copy)]
pub(crate) struct Figure {
    /// The index of the card's sighting at which it was measured.
    pub sighting: usize,
    pub value: f64,
    pub is_busy: bool,
}

/// One result over time.
pub(crate) struct Series {
    /// The way in which the newest figure was measured.
    pub kind: Arc<ResultKind>,
    /// The figures that were measured in that way, oldest first. There is at least one.
    pub figures: Vec<Figure>,
    /// The number of figures that were measured in another way, and so are not comparable.
    pub unlike: usize,
    /// The number of runs since the last figure on an idle device. They gave no figure, or a busy
    /// one.
    pub missed: usize,
}

impl CardHistory {
    pub fn latest(&self) -> &CardSnapshot {
        &self.sightings[self.sightings.len() - 1]
    }

    /// Returns the index of each sighting at which the driver changed, with the old and the new
    /// release.
    pub fn driver_changes(&self) -> Vec<(usize, &str, &str)> {
        let mut changes = Vec::new();
        // Each API has its own words for one driver.
        let mut last_by_api = HashMap::new();
        for (index, seen) in self.sightings.iter().enumerate() {
            let Some(new) = seen.identity.driver_release() else { continue };
            let api = seen.identity.id.split(':').next();
            let old = last_by_api.insert(api, new);
            if let Some(old) = old
                && old != new
            {
                changes.push((index, old, new));
            }
        }
        changes
    }

    /// Returns the known values of one of the [`COUNTERS`], each after the index of its sighting.
    pub fn counts(&self, counter: usize) -> Vec<(usize, u64)> {
        let all = self.sightings.iter().enumerate();
        all.filter_map(|(index, seen)| Some((index, seen.counts[counter]?))).collect()
    }

    /// Adds a sighting. Reports of one moment, or a report that was given twice, make only one.
    fn add_sighting(&mut self, stamp: &Arc<Stamp>, card: &CardDigest) {
        match self.sightings.last_mut() {
            Some(last) if last.stamp.time == stamp.time => {
                for (count, other) in last.counts.iter_mut().zip(card.counts) {
                    *count = other.max(*count);
                }
            }
            _ => self.sightings.push(CardSnapshot {
                stamp: stamp.clone(),
                identity: card.identity.clone(),
                counts: card.counts,
            }),
        }
    }
}

impl History {
    /// Builds the history of some reports. It is empty if the time of any report cannot be read.
    pub fn of(reports: &[Saved]) -> Self {
        let mut digester = Digester::default();
        let runs: Result<Vec<_>, _> = reports.iter().map(|saved| digester.digest(saved)).collect();
        Self::of_digests(runs.unwrap_or_default())
    }

    pub(super) fn of_digests(mut runs: Vec<RunDigest>) -> Self {
        runs.sort_by(|a, b| a.stamp.cmp(&b.stamp));
        let runs_by_host = join_renamed(by_name(runs));
        let mut hosts: Vec<_> = runs_by_host.iter().map(|runs| host_history(runs)).collect();
        hosts.sort_by(|a, b| a.name.cmp(&b.name));
        Self { hosts }
    }
}

/// Groups the runs by host.
///
/// A report that came through ssh has the name that the user typed, and one that was saved on the
/// host has the host's own name. They are joined, unless several typed names led to one host name.
fn by_name(runs: Vec<RunDigest>) -> Vec<Vec<RunDigest>> {
    let mut typed_names: HashMap<String, Option<String>> = HashMap::new();
    for run in runs.iter().filter(|run| run.came_through_ssh) {
        let Some(name) = run.host_name.clone() else { continue };
        let known = typed_names.entry(name).or_insert_with(|| Some(run.label.clone()));
        if known.as_ref() != Some(&run.label) {
            *known = None;
        }
    }
    let hosts = grouped(runs, |run| match typed_names.get(&run.label) {
        Some(Some(label)) if !run.came_through_ssh => label.clone(),
        _ => run.label.clone(),
    });
    hosts.into_iter().map(|(_, runs)| runs).collect()
}

/// Joins the runs of a host that was renamed, as a container is in each job. A name continues an
/// earlier one if its first run comes after that one's last run, and has the same cards.
fn join_renamed(hosts: Vec<Vec<RunDigest>>) -> Vec<Vec<RunDigest>> {
    let mut joined: Vec<Vec<RunDigest>> = Vec::new();
    let mut by_cards: HashMap<BTreeSet<String>, usize> = HashMap::new();
    for runs in hosts {
        let earlier = by_cards.get(&gpu_uuids(&runs[0])).copied().filter(|index| {
            joined[*index].last().is_some_and(|last| last.stamp.time < runs[0].stamp.time)
        });
        let last_cards = gpu_uuids(&runs[runs.len() - 1]);
        if !last_cards.is_empty() {
            by_cards.insert(last_cards, earlier.unwrap_or(joined.len()));
        }
        match earlier {
            Some(index) => joined[index].extend(runs),
            None => joined.push(runs),
        }
    }
    joined
}

/// Returns the UUIDs by which a renamed host is recognised. There are none for a host that was
/// reached through ssh, because the user's name for it is trusted.
fn gpu_uuids(run: &RunDigest) -> BTreeSet<String> {
    if run.came_through_ssh {
        return BTreeSet::new();
    }
    let gpus = run.cards.iter().filter(|card| card.identity.is_gpu);
    gpus.filter_map(|card| card.identity.uuid.clone()).collect()
}

fn host_history(runs: &[RunDigest]) -> HostHistory {
    let mut cards = cards_in(runs);
    mark_replacements(&mut cards, runs);
    let current = current_runs(&cards, runs);
    let mut short_runs = Vec::new();
    for run in runs.iter().filter(|run| !current.contains(&run.stamp.number)) {
        if let Some(reason) = &run.shortfall {
            short_runs.push(ShortRun { stamp: run.stamp.clone(), reason: reason.clone() });
        }
    }
    let mut cards: Vec<CardHistory> = cards.into_values().collect();
    cards.sort_by_cached_key(|card| {
        let identity = &card.latest().identity;
        // Sorting by length first puts cuda:2 before cuda:10.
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

/// A host's cards, by the keys of their identities.
type Cards<'a> = IndexMap<&'a str, CardHistory>;

/// A card's figures of one route and key, by any method.
#[derive(Default)]
struct SeriesBuilder<'a> {
    figures: Vec<(&'a Arc<ResultKind>, Figure)>,
    missed: usize,
    last_sighting: Option<usize>,
}

impl<'a> SeriesBuilder<'a> {
    /// Adds a result. A report that was given twice counts once.
    fn add(&mut self, sighting: usize, result: &'a ResultDigest) {
        if self.last_sighting == Some(sighting) {
            return;
        }
        self.last_sighting = Some(sighting);
        let is_busy = result.is_busy;
        self.missed = if result.value.is_none() || is_busy { self.missed + 1 } else { 0 };
        if let Some(value) = result.value {
            self.figures.push((&result.kind, Figure { sighting, value, is_busy }));
        }
    }

    /// Returns the figures that were measured in the same way as the newest, or `None` if there is
    /// no figure.
    fn into_series(self) -> Option<Series> {
        let (newest_kind, _) = *self.figures.last()?;
        let kind = Arc::clone(newest_kind);
        let alike = self.figures.iter().filter(|(other, _)| Arc::ptr_eq(other, &kind));
        let figures: Vec<Figure> = alike.map(|(_, figure)| *figure).collect();
        let unlike = self.figures.len() - figures.len();
        Some(Series { kind, figures, unlike, missed: self.missed })
    }
}

fn cards_in(runs: &[RunDigest]) -> Cards<'_> {
    let mut cards = Cards::new();
    // A series is known by its card's index, its route and its result's key.
    let mut builders: IndexMap<(usize, &str, &str), SeriesBuilder<'_>> = IndexMap::new();
    for run in runs {
        for digest in &run.cards {
            let entry = cards.entry(&digest.identity.key);
            let index = entry.index();
            let card = entry.or_default();
            card.add_sighting(&run.stamp, digest);
            let sighting = card.sightings.len() - 1;
            for result in &digest.results {
                let series = (index, &*result.kind.route, &*result.kind.key);
                builders.entry(series).or_default().add(sighting, result);
            }
        }
    }
    for ((index, ..), builder) in builders {
        cards[index].series.extend(builder.into_series());
    }
    cards
}

/// Marks each card whose slot was taken by another, and tells the new card its predecessor.
fn mark_replacements(cards: &mut Cards<'_>, runs: &[RunDigest]) {
    let mut occupants: HashMap<&str, &Arc<Identity>> = HashMap::new();
    for run in runs {
        for new in run.cards.iter().map(|card| &card.identity) {
            let Some(slot) = new.slot() else { continue };
            let previous = occupants.insert(slot, new);
            let Some(old) = previous else { continue };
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
    // MIG slices can be deleted and created at any time, so those that the last run with GPUs did
    // not find are gone.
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

/// Returns the numbers of the runs that are the newest in some role. A replaced card has no role.
fn current_runs(cards: &Cards<'_>, runs: &[RunDigest]) -> BTreeSet<usize> {
    let mut filled = HashSet::new();
    let mut current = BTreeSet::new();
    for run in runs.iter().rev() {
        for role in run.roles() {
            let is_gone = role.card.as_ref().is_some_and(|key| cards[&**key].replaced.is_some());
            if is_gone {
                continue;
            }
            let is_newest = filled.insert(role);
            if is_newest {
                current.insert(run.stamp.number);
            }
        }
    }
    current
}
