//! Which host or path a series of pairs points to. A bad row is a sender, a bad column a receiver,
//! and one cell a path. A pair counts against one end only if the other end is good with another.

use std::collections::{BTreeMap, BTreeSet};

use crate::bench::{Participants, Test, participants_of};
use crate::statistics::percentile;

/// A host is blamed when it was bad with so many good partners.
const MIN_WITNESSES: usize = 2;

/// A host is tried once more than in the three rounds, in case it was only slow for a moment.
const TRIES_OF_A_HOST: u32 = 4;

/// A path has no second witness, so it must be bad so many times.
const TRIES_OF_A_PATH: u32 = 3;

/// A trip through a few more switches takes longer by design, and by far less than this.
const HARMLESS_SECONDS: f64 = 0.001;

/// A sender and a receiver, by their numbers.
pub(crate) type Pair = [usize; 2];

#[derive(Clone, Copy, Default)]
pub(super) struct Cell {
    /// This is the best of the tries, since noise only slows. It is `None` if all of them failed.
    pub figure: Option<f64>,
    pub tries: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Suspect {
    Sender(usize),
    Receiver(usize),
    Path(Pair),
    /// The evidence does not tell the two ends and the path apart.
    Unclear(Pair),
}

pub(crate) struct PairMatrix {
    is_a_time: bool,
    pub(super) tolerance: f64,
    pub(super) cells: BTreeMap<Pair, Cell>,
}

/// The hosts that were good as senders, and those that were good as receivers.
type Proven = [BTreeSet<usize>; 2];

impl PairMatrix {
    pub fn new(test: &Test, tolerance: Option<f64>) -> Self {
        let is_over_tcp = participants_of(test.name) == Some(Participants::Interfaces);
        let own = if is_over_tcp { test.noise.on_others } else { test.noise.on_gpu };
        Self {
            is_a_time: test.unit.symbol() == "s",
            tolerance: tolerance.unwrap_or(own),
            cells: BTreeMap::new(),
        }
    }

    /// Adds one try. It has no figure if it failed.
    pub fn add(&mut self, from: usize, to: usize, figure: Option<f64>) {
        let old = self.cells.get(&[from, to]).copied().unwrap_or_default();
        let figure = if self.is_better(figure, old.figure) { figure } else { old.figure };
        self.cells.insert([from, to], Cell { figure, tries: old.tries + 1 });
    }

    pub(super) fn is_better(&self, one: Option<f64>, other: Option<f64>) -> bool {
        match one.zip(other) {
            Some((one, other)) if self.is_a_time => one < other,
            Some((one, other)) => one > other,
            None => one.is_some(),
        }
    }

    pub fn has_only_figures(&self) -> bool {
        self.cells.values().all(|cell| cell.figure.is_some())
    }

    /// What a good pair gives. It is the better quartile, since one bad host of three spoils two
    /// thirds of the pairs.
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

    pub(super) fn good_and_bad(&self) -> (Vec<Pair>, Vec<Pair>) {
        let usual = self.usual();
        self.cells.keys().partition(|pair| {
            self.cells[*pair].figure.zip(usual).is_some_and(|(own, usual)| self.is_good(own, usual))
        })
    }

    pub(super) fn proven(&self) -> Proven {
        let (good, _) = self.good_and_bad();
        [0, 1].map(|end| good.iter().map(|pair| pair[end]).collect())
    }

    /// Each suspect with the bad pairs that speak against it.
    pub fn suspicions(&self) -> BTreeMap<Suspect, Vec<Pair>> {
        let (_, bad) = self.good_and_bad();
        let [senders, receivers] = self.proven();
        let mut found: BTreeMap<Suspect, Vec<Pair>> = BTreeMap::new();
        for &[from, to] in &bad {
            match (senders.contains(&from), receivers.contains(&to)) {
                (false, true) => found.entry(Suspect::Sender(from)).or_default().push([from, to]),
                (true, false) => found.entry(Suspect::Receiver(to)).or_default().push([from, to]),
                _ => {}
            }
        }
        found.retain(|_, pairs| pairs.len() >= MIN_WITNESSES);
        for [from, to] in bad {
            if found.contains_key(&Suspect::Sender(from))
                || found.contains_key(&Suspect::Receiver(to))
            {
                continue;
            }
            let pair = [from, to];
            let has_good_ends = senders.contains(&from) && receivers.contains(&to);
            let is_path = has_good_ends && self.cells[&pair].tries >= TRIES_OF_A_PATH;
            found.insert(
                if is_path { Suspect::Path(pair) } else { Suspect::Unclear(pair) },
                vec![pair],
            );
        }
        found
    }

    /// Disjoint pairs of these hosts that would settle what is still open. A host that has not been
    /// good yet meets one that has, and a bad pair that nothing explains meets again.
    pub fn retries(&self, hosts: &[usize]) -> Vec<Pair> {
        let proven = self.proven();
        let suspicions = self.suspicions();
        let mut free: BTreeSet<usize> = hosts.iter().copied().collect();
        let mut retries = Vec::new();
        for end in [0, 1] {
            for &host in hosts.iter().filter(|host| !proven[end].contains(host)) {
                let own = self.cells.iter().filter(|(pair, _)| pair[end] == host);
                let tries: u32 = own.map(|(_, cell)| cell.tries).sum();
                let suspect = [Suspect::Sender(host), Suspect::Receiver(host)][end];
                if !free.contains(&host)
                    || (tries >= TRIES_OF_A_HOST && suspicions.contains_key(&suspect))
                {
                    continue;
                }
                let partners = free.intersection(&proven[1 - end]).filter(|other| **other != host);
                let pairs =
                    partners.map(|other| if end == 0 { [host, *other] } else { [*other, host] });
                let best = pairs.min_by_key(|pair| self.tries(pair));
                if let Some(pair) = best.filter(|pair| self.tries(pair) < TRIES_OF_A_PATH) {
                    free.retain(|host| !pair.contains(host));
                    retries.push(pair);
                }
            }
        }
        for suspect in suspicions.keys() {
            if let Suspect::Unclear(pair) = suspect
                && self.tries(pair) < TRIES_OF_A_PATH
                && !proven[0].is_empty()
                && pair.iter().all(|host| free.contains(host))
            {
                free.retain(|host| !pair.contains(host));
                retries.push(*pair);
            }
        }
        retries
    }

    fn tries(&self, pair: &Pair) -> u32 {
        self.cells.get(pair).map_or(0, |cell| cell.tries)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::bench::tests_between_hosts;

    /// Measures each host with the next three, and retries as the supervisor does.
    fn suspects(count: usize, rate: impl Fn(Pair, u32) -> Option<f64>) -> Vec<Suspect> {
        let test = tests_between_hosts()
            .find(|test| participants_of(test.name) == Some(Participants::Rails));
        let mut matrix = PairMatrix::new(test.unwrap(), None);
        let hosts = Vec::from_iter(0..count);
        for step in 1..count.min(4) {
            for from in 0..count {
                let to = (from + step) % count;
                matrix.add(from, to, rate([from, to], 0));
            }
        }
        for _ in 0..8 {
            for pair in matrix.retries(&hosts) {
                matrix.add(pair[0], pair[1], rate(pair, matrix.tries(&pair)));
            }
        }
        assert!(matrix.retries(&hosts).is_empty());
        matrix.suspicions().into_keys().collect()
    }

    proptest! {
        #![proptest_config(crate::testing::seeded_cases(200))]
        #[test]
        fn the_culprit_is_named_and_nobody_else(count in 3..40usize, seed: usize, is_dead: bool) {
            let host = seed % count;
            let path = [host, (host + 1) % count];
            let rate = |is_bad: bool| if is_bad { (!is_dead).then_some(50.0) } else { Some(100.0) };
            prop_assert_eq!(suspects(count, |_, _| rate(false)), []);
            let sender = Suspect::Sender(host);
            let receiver = Suspect::Receiver(host);
            prop_assert_eq!(suspects(count, |[from, _], _| rate(from == host)), [sender]);
            prop_assert_eq!(suspects(count, |[_, to], _| rate(to == host)), [receiver]);
            prop_assert_eq!(suspects(count, |pair, _| rate(pair.contains(&host))), [sender, receiver]);
            prop_assert_eq!(suspects(count, |pair, _| rate(pair == path)), [Suspect::Path(path)]);
            // What is slow only once was noise.
            prop_assert_eq!(suspects(count, |pair, tries| rate(pair == path && tries == 0)), []);
        }
    }

    #[test]
    fn of_two_hosts_neither_is_blamed() {
        let rate = |[from, _]: Pair, _| Some(if from == 0 { 10.0 } else { 100.0 });
        assert_eq!(suspects(2, rate), [Suspect::Unclear([0, 1])]);
    }
}
