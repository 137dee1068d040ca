//! Works out which host or path is to blame for the bad pairs in a series.
//!
//! The pairs form a matrix of senders and receivers. A bad row points to a sender, a bad column to
//! a receiver, and one bad cell to a path. A pair counts against one end only if the other end is
//! good with another host.

use std::collections::{BTreeMap, BTreeSet};

use crate::bench::{Participants, Test, participants_of};
use crate::statistics::percentile;

/// A host is blamed when it was bad with this many good partners.
const MIN_WITNESSES: usize = 2;

/// A host is tried once more than in the three rounds, in case it was only slow for a moment.
const TRIES_OF_A_HOST: u32 = 4;

/// A path has no second witness, so it must be bad this many times.
const TRIES_OF_A_PATH: u32 = 3;

/// A latency may exceed the usual one by this much. A trip through a few more switches takes longer
/// by design, but adds far less than this.
const HARMLESS_SECONDS: f64 = 0.001;

/// The numbers of a sender and a receiver, in that order.
pub(crate) type HostPair = [usize; 2];

/// All tries of one pair.
#[derive(Clone, Copy, Default)]
pub(super) struct Cell {
    /// The best figure of the tries, since noise only slows. It is `None` if all of them failed.
    pub figure: Option<f64>,
    pub tries: u32,
}

/// A host or a path that may be the cause of bad pairs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Suspect {
    Sender(usize),
    Receiver(usize),
    Path(HostPair),
    /// The evidence does not tell the two ends and the path apart.
    Unclear(HostPair),
}

/// The figures of one test between pairs of hosts.
pub(crate) struct PairMatrix {
    is_a_time: bool,
    pub(super) tolerance: f64,
    pub(super) cells: BTreeMap<HostPair, Cell>,
}

/// One end of a pair.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PairEnd {
    Sender,
    Receiver,
}

impl PairEnd {
    pub fn opposite(self) -> Self {
        match self {
            Self::Sender => Self::Receiver,
            Self::Receiver => Self::Sender,
        }
    }

    /// Returns the host at this end of a pair.
    pub fn host_in(self, [from, to]: HostPair) -> usize {
        match self {
            Self::Sender => from,
            Self::Receiver => to,
        }
    }

    /// Returns the pair that has `host` at this end, and `partner` at the other.
    fn pair(self, host: usize, partner: usize) -> HostPair {
        match self {
            Self::Sender => [host, partner],
            Self::Receiver => [partner, host],
        }
    }

    fn suspect(self, host: usize) -> Suspect {
        match self {
            Self::Sender => Suspect::Sender(host),
            Self::Receiver => Suspect::Receiver(host),
        }
    }
}

/// The hosts that were part of at least one good pair.
struct GoodHosts {
    senders: BTreeSet<usize>,
    receivers: BTreeSet<usize>,
}

impl GoodHosts {
    fn at(&self, end: PairEnd) -> &BTreeSet<usize> {
        match end {
            PairEnd::Sender => &self.senders,
            PairEnd::Receiver => &self.receivers,
        }
    }
}

impl PairMatrix {
    pub fn new(test: &Test, tolerance: Option<f64>) -> Self {
        let is_over_tcp = participants_of(test.name) == Some(Participants::Interfaces);
        let usual_tolerance = if is_over_tcp { test.noise.on_others } else { test.noise.on_gpu };
        Self {
            is_a_time: test.unit.symbol() == "s",
            tolerance: tolerance.unwrap_or(usual_tolerance),
            cells: BTreeMap::new(),
        }
    }

    /// Adds one try. A try that failed has no figure.
    pub fn add(&mut self, from: usize, to: usize, figure: Option<f64>) {
        let old = self.cells.get(&[from, to]).copied().unwrap_or_default();
        let figure = if self.is_better(figure, old.figure) { figure } else { old.figure };
        self.cells.insert([from, to], Cell { figure, tries: old.tries + 1 });
    }

    /// Returns whether the first figure is better than the second. Any figure is better than none.
    pub(super) fn is_better(&self, figure: Option<f64>, other: Option<f64>) -> bool {
        let Some(figure) = figure else { return false };
        let Some(other) = other else { return true };
        if self.is_a_time { figure < other } else { figure > other }
    }

    /// Returns whether every pair has a figure.
    pub fn has_only_figures(&self) -> bool {
        self.cells.values().all(|cell| cell.figure.is_some())
    }

    /// Returns the figure of a good pair. That is the better quartile, since one bad host of three
    /// spoils two thirds of the pairs.
    pub(super) fn usual(&self) -> Option<f64> {
        let figures: Vec<f64> = self.cells.values().filter_map(|cell| cell.figure).collect();
        percentile(&figures, if self.is_a_time { 25 } else { 75 })
    }

    fn is_good(&self, figure: f64, usual: f64) -> bool {
        if self.is_a_time {
            figure <= (usual * (1.0 + self.tolerance)).max(usual + HARMLESS_SECONDS)
        } else {
            figure >= usual * (1.0 - self.tolerance)
        }
    }

    /// Returns the good pairs, and then the pairs that failed or were slow.
    pub(super) fn good_and_bad(&self) -> (Vec<HostPair>, Vec<HostPair>) {
        let usual = self.usual();
        let mut good = Vec::new();
        let mut bad = Vec::new();
        for (&pair, cell) in &self.cells {
            if let Some(figure) = cell.figure
                && let Some(usual) = usual
                && self.is_good(figure, usual)
            {
                good.push(pair);
            } else {
                bad.push(pair);
            }
        }
        (good, bad)
    }

    fn good_hosts(&self) -> GoodHosts {
        let (good, _) = self.good_and_bad();
        GoodHosts {
            senders: good.iter().map(|[from, _]| *from).collect(),
            receivers: good.iter().map(|[_, to]| *to).collect(),
        }
    }

    /// Returns each suspect, with the bad pairs that count against it.
    pub fn suspicions(&self) -> BTreeMap<Suspect, Vec<HostPair>> {
        let (_, bad) = self.good_and_bad();
        let GoodHosts { senders, receivers } = self.good_hosts();
        let mut found: BTreeMap<Suspect, Vec<HostPair>> = BTreeMap::new();
        for &[from, to] in &bad {
            let is_sender_good = senders.contains(&from);
            let is_receiver_good = receivers.contains(&to);
            if is_receiver_good && !is_sender_good {
                found.entry(Suspect::Sender(from)).or_default().push([from, to]);
            } else if is_sender_good && !is_receiver_good {
                found.entry(Suspect::Receiver(to)).or_default().push([from, to]);
            }
        }
        found.retain(|_, pairs| pairs.len() >= MIN_WITNESSES);
        for pair in bad {
            let [from, to] = pair;
            let is_explained = found.contains_key(&Suspect::Sender(from))
                || found.contains_key(&Suspect::Receiver(to));
            if is_explained {
                continue;
            }
            let has_good_ends = senders.contains(&from) && receivers.contains(&to);
            let is_path = has_good_ends && self.cells[&pair].tries >= TRIES_OF_A_PATH;
            let suspect = if is_path { Suspect::Path(pair) } else { Suspect::Unclear(pair) };
            found.insert(suspect, vec![pair]);
        }
        found
    }

    /// Returns the pairs of these hosts to measure next, in order to settle what is still unclear.
    /// No host is in two of them.
    ///
    /// A host that has not been good yet meets one that has. A bad pair that nothing explains meets
    /// again.
    pub fn retries(&self, hosts: &[usize]) -> Vec<HostPair> {
        let good = self.good_hosts();
        let suspicions = self.suspicions();
        let mut free: BTreeSet<usize> = hosts.iter().copied().collect();
        let mut retries = Vec::new();
        for end in [PairEnd::Sender, PairEnd::Receiver] {
            for &host in hosts {
                if good.at(end).contains(&host) || !free.contains(&host) {
                    continue;
                }
                let is_settled = self.tries_of_host(host, end) >= TRIES_OF_A_HOST
                    && suspicions.contains_key(&end.suspect(host));
                if is_settled {
                    continue;
                }
                let partners =
                    free.intersection(good.at(end.opposite())).filter(|other| **other != host);
                let pairs = partners.map(|partner| end.pair(host, *partner));
                let least_tried = pairs.min_by_key(|pair| self.tries(pair));
                if let Some(pair) = least_tried
                    && self.tries(&pair) < TRIES_OF_A_PATH
                {
                    free.retain(|host| !pair.contains(host));
                    retries.push(pair);
                }
            }
        }
        for suspect in suspicions.keys() {
            if let Suspect::Unclear(pair) = suspect
                && self.tries(pair) < TRIES_OF_A_PATH
                && !good.senders.is_empty()
                && pair.iter().all(|host| free.contains(host))
            {
                free.retain(|host| !pair.contains(host));
                retries.push(*pair);
            }
        }
        retries
    }

    /// Counts the tries of all pairs that have this host at this end.
    fn tries_of_host(&self, host: usize, end: PairEnd) -> u32 {
        let cells = self.cells.iter().filter(|(pair, _)| end.host_in(**pair) == host);
        cells.map(|(_, cell)| cell.tries).sum()
    }

    fn tries(&self, pair: &HostPair) -> u32 {
        self.cells.get(pair).map_or(0, |cell| cell.tries)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::bench::tests_between_hosts;

    /// Measures each host with the next three, and retries as the supervisor does.
    fn suspects(count: usize, measure: impl Fn(HostPair, u32) -> Option<f64>) -> Vec<Suspect> {
        let test = tests_between_hosts()
            .find(|test| participants_of(test.name) == Some(Participants::Rails));
        let mut matrix = PairMatrix::new(test.unwrap(), None);
        let hosts = Vec::from_iter(0..count);
        for step in 1..count.min(4) {
            for from in 0..count {
                let to = (from + step) % count;
                matrix.add(from, to, measure([from, to], 0));
            }
        }
        for _ in 0..8 {
            for pair in matrix.retries(&hosts) {
                matrix.add(pair[0], pair[1], measure(pair, matrix.tries(&pair)));
            }
        }
        assert!(matrix.retries(&hosts).is_empty());
        matrix.suspicions().into_keys().collect()
    }

    fn rate(is_bad: bool, bad_rate: Option<f64>) -> Option<f64> {
        if is_bad { bad_rate } else { Some(100.0) }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded_cases(200))]
        #[test]
        fn the_culprit_is_named_and_nobody_else(count in 3..40usize, seed: usize, is_dead: bool) {
            let host = seed % count;
            let path = [host, (host + 1) % count];
            let bad_rate = if is_dead { None } else { Some(50.0) };
            prop_assert_eq!(suspects(count, |_, _| rate(false, bad_rate)), []);
            let sender = Suspect::Sender(host);
            let receiver = Suspect::Receiver(host);
            prop_assert_eq!(suspects(count, |[from, _], _| rate(from == host, bad_rate)), [sender]);
            prop_assert_eq!(suspects(count, |[_, to], _| rate(to == host, bad_rate)), [receiver]);
            prop_assert_eq!(suspects(count, |pair, _| rate(pair.contains(&host), bad_rate)), [sender, receiver]);
            prop_assert_eq!(suspects(count, |pair, _| rate(pair == path, bad_rate)), [Suspect::Path(path)]);
            // What is slow only once was noise.
            prop_assert_eq!(suspects(count, |pair, tries| rate(pair == path && tries == 0, bad_rate)), []);
        }
    }

    #[test]
    fn of_two_hosts_neither_is_blamed() {
        let found = suspects(2, |[from, _], _| rate(from == 0, Some(10.0)));
        assert_eq!(found, [Suspect::Unclear([0, 1])]);
    }
}
