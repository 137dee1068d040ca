//! The verdicts on one series of pairs.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexSet;

use super::matrix::{Pair, PairMatrix, Suspect};
use super::verdicts::{BAD_PATH, Source, UNCLEAR, listed, port_of, verdict_on};
use crate::bench::{PairSeries, Participants, Test};
use crate::judge::comparing::improvement;
use crate::judge::evidence::Outcome;
use crate::report::{Blame, Status, Verdict};
use crate::statistics::grouped;

const HOST_REMEDY: &str =
    "check its cable, its switch port, and the rate and errors of its adapter";
const PATH_REMEDY: &str = "check the switches and links between the two; both hosts are good";
const REACH_REMEDY: &str = "check the firewall and the routes, or name another interface";

pub(super) struct Pairs<'a, 's> {
    series: &'s PairSeries<'a, Source<'a>>,
    rule: &'static str,
    pub matrix: PairMatrix,
    usual: Option<f64>,
    /// A host's number is its place here. Some may be known only as another's peer.
    pub names: IndexSet<&'a str>,
    /// This is the result that each cell's figure or failure comes from.
    evidence: BTreeMap<Pair, Outcome<'a>>,
    /// This has one of each host's own results, for its device and its file.
    own: HashMap<usize, Outcome<'a>>,
}

impl<'a, 's> Pairs<'a, 's> {
    pub fn of(
        series: &'s PairSeries<'a, Source<'a>>,
        test: &Test,
        rule: &'static str,
        tolerance: Option<f64>,
    ) -> Self {
        let mut pairs = Self {
            series,
            rule,
            matrix: PairMatrix::new(test, tolerance),
            usual: None,
            names: series.results.iter().map(|(source, _)| source.host).collect(),
            evidence: BTreeMap::new(),
            own: HashMap::new(),
        };
        pairs.names.sort_unstable();
        let by_run = grouped(&series.results, |(source, result)| {
            (source.host, result.text("peer"), std::ptr::from_ref(source.outcome.saved))
        });
        for ((host, peer, _), tries) in by_run {
            let (from, _) = pairs.names.insert_full(host);
            pairs.own.insert(from, tries[0].0.outcome);
            if let Some(peer) = peer {
                let (to, _) = pairs.names.insert_full(peer);
                pairs.add_run(test, [from, to], tries.iter().map(|(source, _)| source.outcome));
            }
        }
        pairs.usual = pairs.matrix.usual();
        pairs
    }

    /// A run's best try counts, unless one changed the data. Of several runs, the worst counts.
    fn add_run(&mut self, test: &Test, pair: Pair, tries: impl Iterator<Item = Outcome<'a>>) {
        let mut run = PairMatrix::new(test, None);
        let mut tries: Vec<Outcome<'a>> = tries.collect();
        tries.retain(|one| one.result.figure().is_some() || one.result.status == Status::Failed);
        tries.iter().for_each(|one| run.add(pair[0], pair[1], one.result.figure()));
        let Some(mut cell) = run.cells.remove(&pair) else { return };
        let wrong = tries.iter().find(|one| one.result.blame() == Some(Blame::WrongAnswer));
        if wrong.is_some() {
            cell.figure = None;
        }
        let is_worst =
            self.matrix.cells.get(&pair).is_none_or(|old| run.is_better(old.figure, cell.figure));
        if let Some(shown) = wrong.or(tries.iter().find(|one| one.result.figure() == cell.figure))
            && is_worst
        {
            self.matrix.cells.insert(pair, cell);
            self.evidence.insert(pair, *shown);
        }
    }

    /// The hosts with a result of their own that took part in no pair which gave one.
    pub fn without_evidence(&self) -> Vec<Outcome<'a>> {
        let mut own: BTreeMap<usize, Outcome<'a>> = self.own.clone().into_iter().collect();
        for [from, _] in self.matrix.cells.keys() {
            own.remove(from);
        }
        own.into_values().collect()
    }

    /// The peers whose own reports are not here.
    pub fn absent_peers(&self) -> Vec<&'a str> {
        let places = (0..self.names.len()).filter(|host| !self.own.contains_key(host));
        places.map(|host| self.names[host]).collect()
    }

    /// A host passes if it was good as a sender, and is not itself a suspect.
    pub fn passes(&self) -> Vec<Verdict> {
        let suspicions = self.matrix.suspicions();
        let (good, _) = self.matrix.good_and_bad();
        let mut verdicts = Vec::new();
        for (host, pairs) in grouped(good, |[from, _]| *from) {
            if !suspicions.contains_key(&Suspect::Receiver(host)) {
                verdicts.push(self.with_figures(self.own[&host], &pairs).passed());
            }
        }
        verdicts
    }

    pub fn blame(&self) -> Vec<Verdict> {
        let suspicions = self.matrix.suspicions();
        let goes_both_ways = self.series.participants == Participants::AllCards;
        let mut verdicts = Vec::new();
        for (suspect, pairs) in &suspicions {
            let mirror = match *suspect {
                Suspect::Sender(host) => Suspect::Receiver(host),
                Suspect::Receiver(host) => Suspect::Sender(host),
                Suspect::Path([from, to]) => Suspect::Path([to, from]),
                Suspect::Unclear([from, to]) => Suspect::Unclear([to, from]),
            };
            let is_both_ways = suspicions.contains_key(&mirror);
            if is_both_ways && mirror < *suspect && goes_both_ways {
                continue;
            }
            verdicts.push(match *suspect {
                Suspect::Sender(host) => self.on_host(host, 0, pairs),
                Suspect::Receiver(host) => self.on_host(host, 1, pairs),
                Suspect::Path(pair) => self.on_path(pair, true),
                Suspect::Unclear(pair) => self.on_path(pair, false),
            });
        }
        verdicts
    }

    /// Starts a verdict on a host's device, with the middle one of these pairs' figures.
    fn with_figures(&self, own: Outcome<'a>, pairs: &[Pair]) -> Verdict {
        let mut verdict = verdict_on(own, self.series, self.rule);
        let mut figures: Vec<f64> =
            pairs.iter().filter_map(|pair| self.matrix.cells[pair].figure).collect();
        figures.sort_by(f64::total_cmp);
        verdict.observed = figures.get(figures.len() / 2).copied();
        if self.matrix.tolerance.is_finite()
            && let Some((observed, usual)) = verdict.observed.zip(self.usual)
        {
            verdict.expected = Some(usual);
            verdict.margin = improvement(observed, usual, &own.result.unit);
            verdict.tolerance = Some(self.matrix.tolerance);
        }
        let busy = pairs.iter().find_map(|pair| self.evidence[pair].result.warning("busy"));
        verdict.warnings.extend(busy.cloned());
        verdict
    }

    /// The reason of a pair that failed, and whether it changed the data.
    fn failure(&self, pairs: &[Pair]) -> Option<(&'a str, bool)> {
        let failed =
            pairs.iter().map(|pair| self.evidence[pair].result).filter(|r| r.figure().is_none());
        let worst = failed.max_by_key(|result| result.blame() == Some(Blame::WrongAnswer))?;
        Some((
            worst.reason.as_deref().unwrap_or_default(),
            worst.blame() == Some(Blame::WrongAnswer),
        ))
    }

    /// `end` is 0 for a sender and 1 for a receiver.
    fn on_host(&self, host: usize, end: usize, pairs: &[Pair]) -> Verdict {
        let own = self.own.get(&host).copied();
        let mut verdict = self.with_figures(own.unwrap_or(self.evidence[&pairs[0]]), pairs);
        let mut name = self.names[host].to_owned();
        if self.series.participants == Participants::Rails
            && let Some(port) = own.and_then(port_of)
        {
            name = format!("port {} of {name}", port.name);
            verdict.subject = Some(port.name.clone());
        }
        let partners = listed(pairs.iter().map(|pair| self.names[pair[1 - end]]));
        let (role, way) = match (self.series.participants, end) {
            (Participants::AllCards, _) => ("host", "with"),
            (_, 0) => ("sender", "sending to"),
            _ => ("receiver", "receiving from"),
        };
        let company = format!("{way} {partners}, which are good with others");
        let (code, mut verdict) = match self.failure(pairs) {
            None => {
                let verdict = verdict.too_slow(format!("{name} is slow {company}"));
                (format!("slow-{role}"), verdict.with_remedy(HOST_REMEDY))
            }
            Some((reason, true)) => {
                let verdict = verdict.failed(format!("{name} gets wrong data {company}: {reason}"));
                (
                    "changed-data".to_owned(),
                    verdict.with_remedy(
                        "test its memory and cards with 'devtool stress', and then its adapter",
                    ),
                )
            }
            // A firewall may be meant, and a library's failure says nothing of the hardware.
            Some((reason, false)) => {
                let verdict = verdict.inconclusive(format!("{name} fails {company}: {reason}"));
                ("unreachable".to_owned(), verdict.with_remedy(REACH_REMEDY))
            }
        };
        // Without the culprit's report, the verdict stands in a partner's, and is not about that host.
        verdict.code = Some(if own.is_some() { code } else { BAD_PATH.to_owned() });
        verdict
    }

    fn on_path(&self, pair: Pair, is_certain: bool) -> Verdict {
        let [from, to] = pair.map(|host| self.names[host]);
        let path = format!("the path from {from} to {to}");
        let verdict = self.with_figures(self.evidence[&pair], &[pair]);
        let place = if is_certain {
            "though both are good with others"
        } else {
            "and too little tells whether either host is the cause"
        };
        let mut verdict = match self.failure(&[pair]) {
            None if is_certain => {
                verdict.too_slow(format!("{path} is slow, {place}")).with_remedy(PATH_REMEDY)
            }
            None => verdict
                .inconclusive(format!("{path} is slow, {place}"))
                .with_remedy("run it again on an idle network, with three hosts or more"),
            Some((reason, true)) => {
                verdict.failed(format!("{path} changes data, {place}: {reason}")).with_remedy(
                    "test both hosts with 'devtool stress', and check the switches between",
                )
            }
            Some((reason, false)) => verdict
                .inconclusive(format!("{path} fails, {place}: {reason}"))
                .with_remedy(REACH_REMEDY),
        };
        verdict.code = Some(if is_certain { BAD_PATH } else { UNCLEAR }.to_owned());
        verdict.subject = Some(format!("{from} to {to}"));
        verdict
    }
}
