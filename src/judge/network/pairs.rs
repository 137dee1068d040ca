//! Judges one series of results between pairs of hosts.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexSet;

use super::matrix::{HostPair, PairEnd, PairMatrix, Suspect};
use super::verdicts::{BAD_PATH, HostOutcome, UNCLEAR, listed, port_of, verdict_on};
use crate::bench::{PairSeries, Participants, Test};
use crate::judge::comparing::improvement;
use crate::judge::evidence::Outcome;
use crate::report::{Blame, Status, Verdict};
use crate::statistics::grouped;

const HOST_REMEDY: &str =
    "check its cable, its switch port, and the rate and errors of its adapter";
const PATH_REMEDY: &str = "check the switches and links between the two; both hosts are good";
const REACH_REMEDY: &str = "check the firewall and the routes, or name another interface";

/// One series of results, arranged by sender and receiver.
pub(super) struct Pairs<'a, 's> {
    series: &'s PairSeries<'a, HostOutcome<'a>>,
    rule: &'static str,
    pub matrix: PairMatrix,
    usual: Option<f64>,
    /// The hosts' names. A host's number is its index here. Some are known only as another host's
    /// peer.
    pub names: IndexSet<&'a str>,
    /// The result that each cell's figure or failure comes from.
    evidence: BTreeMap<HostPair, Outcome<'a>>,
    /// One result from each host's own report, which gives a verdict its device and its file.
    own: HashMap<usize, Outcome<'a>>,
}

/// What is wrong with some bad pairs.
enum Symptom<'a> {
    Slow,
    /// A pair changed the data, and gave this reason.
    WrongData(&'a str),
    /// A pair gave no figure, for this reason.
    Failure(&'a str),
}

/// Whether the evidence shows that a path is to blame, and not one of its ends.
#[derive(Clone, Copy, PartialEq)]
enum Certainty {
    Certain,
    Unclear,
}

impl<'a, 's> Pairs<'a, 's> {
    pub fn of(
        series: &'s PairSeries<'a, HostOutcome<'a>>,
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
            let (first_source, _) = tries[0];
            pairs.own.insert(from, first_source.outcome);
            if let Some(peer) = peer {
                let (to, _) = pairs.names.insert_full(peer);
                pairs.add_run(test, [from, to], tries.iter().map(|(source, _)| source.outcome));
            }
        }
        pairs.usual = pairs.matrix.usual();
        pairs
    }

    /// Adds one run's tries of a pair. The best try of a run counts, unless a try changed the data.
    /// If the pair was in several runs, the worst run counts.
    fn add_run(&mut self, test: &Test, pair: HostPair, tries: impl Iterator<Item = Outcome<'a>>) {
        let mut run = PairMatrix::new(test, None);
        let mut tries: Vec<Outcome<'a>> = tries.collect();
        tries.retain(|attempt| {
            attempt.result.figure().is_some() || attempt.result.status == Status::Failed
        });
        let [from, to] = pair;
        for attempt in &tries {
            run.add(from, to, attempt.result.figure());
        }
        let Some(mut cell) = run.cells.remove(&pair) else { return };
        let wrong = tries.iter().find(|attempt| attempt.result.blame() == Some(Blame::WrongAnswer));
        if wrong.is_some() {
            cell.figure = None;
        }
        let is_worst =
            self.matrix.cells.get(&pair).is_none_or(|old| run.is_better(old.figure, cell.figure));
        let best = tries.iter().find(|attempt| attempt.result.figure() == cell.figure);
        if let Some(shown) = wrong.or(best)
            && is_worst
        {
            self.matrix.cells.insert(pair, cell);
            self.evidence.insert(pair, *shown);
        }
    }

    /// Returns one result of each host that has results, but was not the sender of any pair that
    /// gave a figure or failed.
    pub fn without_evidence(&self) -> Vec<Outcome<'a>> {
        let mut remaining: BTreeMap<usize, Outcome<'a>> = self.own.clone().into_iter().collect();
        for [from, _] in self.matrix.cells.keys() {
            remaining.remove(from);
        }
        remaining.into_values().collect()
    }

    /// Returns the peers whose own reports are missing.
    pub fn absent_peers(&self) -> Vec<&'a str> {
        let numbers = (0..self.names.len()).filter(|host| !self.own.contains_key(host));
        numbers.map(|host| self.names[host]).collect()
    }

    /// Returns a pass for each host that was good as a sender, and is not a suspect as a receiver.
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

    /// Returns a verdict on each suspect host or path.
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
            // A test that sends in both directions at once needs only one of two mirrored verdicts.
            let is_both_ways = suspicions.contains_key(&mirror);
            if is_both_ways && mirror < *suspect && goes_both_ways {
                continue;
            }
            verdicts.push(match *suspect {
                Suspect::Sender(host) => self.on_host(host, PairEnd::Sender, pairs),
                Suspect::Receiver(host) => self.on_host(host, PairEnd::Receiver, pairs),
                Suspect::Path(pair) => self.on_path(pair, Certainty::Certain),
                Suspect::Unclear(pair) => self.on_path(pair, Certainty::Unclear),
            });
        }
        verdicts
    }

    /// Starts a verdict on a host's device, with the median of these pairs' figures.
    fn with_figures(&self, outcome: Outcome<'a>, pairs: &[HostPair]) -> Verdict {
        let mut verdict = verdict_on(outcome, self.series, self.rule);
        let mut figures: Vec<f64> =
            pairs.iter().filter_map(|pair| self.matrix.cells[pair].figure).collect();
        figures.sort_by(f64::total_cmp);
        verdict.observed = figures.get(figures.len() / 2).copied();
        if self.matrix.tolerance.is_finite()
            && let Some(observed) = verdict.observed
            && let Some(usual) = self.usual
        {
            verdict.expected = Some(usual);
            verdict.margin = improvement(observed, usual, &outcome.result.unit);
            verdict.tolerance = Some(self.matrix.tolerance);
        }
        let busy = pairs.iter().find_map(|pair| self.evidence[pair].result.warning("busy"));
        verdict.warnings.extend(busy.cloned());
        verdict
    }

    /// Returns the worst symptom among some bad pairs.
    fn symptom(&self, pairs: &[HostPair]) -> Symptom<'a> {
        let results = pairs.iter().map(|pair| self.evidence[pair].result);
        let failed = results.filter(|result| result.figure().is_none());
        let worst = failed.max_by_key(|result| result.blame() == Some(Blame::WrongAnswer));
        let Some(worst) = worst else { return Symptom::Slow };
        let reason = worst.reason.as_deref().unwrap_or_default();
        if worst.blame() == Some(Blame::WrongAnswer) {
            Symptom::WrongData(reason)
        } else {
            Symptom::Failure(reason)
        }
    }

    /// Returns the verdict on a host that was at the same end of all these bad pairs.
    fn on_host(&self, host: usize, end: PairEnd, pairs: &[HostPair]) -> Verdict {
        let own = self.own.get(&host).copied();
        let mut verdict = self.with_figures(own.unwrap_or(self.evidence[&pairs[0]]), pairs);
        let mut name = self.names[host].to_owned();
        if self.series.participants == Participants::Rails
            && let Some(port) = own.and_then(port_of)
        {
            name = format!("port {} of {name}", port.name);
            verdict.subject = Some(port.name.clone());
        }
        let partners = listed(pairs.iter().map(|pair| self.names[end.opposite().host_in(*pair)]));
        let (role, direction) = match (self.series.participants, end) {
            (Participants::AllCards, _) => ("host", "with"),
            (_, PairEnd::Sender) => ("sender", "sending to"),
            (_, PairEnd::Receiver) => ("receiver", "receiving from"),
        };
        let with_partners = format!("{direction} {partners}, which are good with others");
        let mut verdict = match self.symptom(pairs) {
            Symptom::Slow => {
                verdict.code = Some(format!("slow-{role}"));
                verdict.too_slow(format!("{name} is slow {with_partners}")).with_remedy(HOST_REMEDY)
            }
            Symptom::WrongData(cause) => {
                verdict.code = Some("changed-data".to_owned());
                let reason = format!("{name} gets wrong data {with_partners}: {cause}");
                let remedy =
                    "test its memory and cards with 'devtool stress', and then its adapter";
                verdict.failed(reason).with_remedy(remedy)
            }
            // A firewall may be intended, and a library's failure says nothing about the hardware.
            Symptom::Failure(cause) => {
                verdict.code = Some("unreachable".to_owned());
                let reason = format!("{name} fails {with_partners}: {cause}");
                verdict.inconclusive(reason).with_remedy(REACH_REMEDY)
            }
        };
        // Without this host's report, the verdict is saved in a partner's, and must not blame that
        // partner.
        if own.is_none() {
            verdict.code = Some(BAD_PATH.to_owned());
        }
        verdict
    }

    fn on_path(&self, pair: HostPair, certainty: Certainty) -> Verdict {
        let [from, to] = pair.map(|host| self.names[host]);
        let path = format!("the path from {from} to {to}");
        let verdict = self.with_figures(self.evidence[&pair], &[pair]);
        let about_hosts = match certainty {
            Certainty::Certain => "though both are good with others",
            Certainty::Unclear => "and too little tells whether either host is the cause",
        };
        let mut verdict = match self.symptom(&[pair]) {
            Symptom::Slow if certainty == Certainty::Certain => {
                verdict.too_slow(format!("{path} is slow, {about_hosts}")).with_remedy(PATH_REMEDY)
            }
            Symptom::Slow => verdict
                .inconclusive(format!("{path} is slow, {about_hosts}"))
                .with_remedy("run it again on an idle network, with three hosts or more"),
            Symptom::WrongData(cause) => {
                verdict.failed(format!("{path} changes data, {about_hosts}: {cause}")).with_remedy(
                    "test both hosts with 'devtool stress', and check the switches between",
                )
            }
            Symptom::Failure(cause) => verdict
                .inconclusive(format!("{path} fails, {about_hosts}: {cause}"))
                .with_remedy(REACH_REMEDY),
        };
        let code = match certainty {
            Certainty::Certain => BAD_PATH,
            Certainty::Unclear => UNCLEAR,
        };
        verdict.code = Some(code.to_owned());
        verdict.subject = Some(format!("{from} to {to}"));
        verdict
    }
}
