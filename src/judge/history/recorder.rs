//! Takes reports one at a time, and keeps in full only those that show each host's present state.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use super::digest::{Digester, RunDigest, RunRole, Stamp};
use super::timeline::{History, HostHistory};
use crate::error::Result;
use crate::judge::answers::Answers;
use crate::judge::evidence::gather;
use crate::judge::questions::{Depth, Questions};
use crate::judge::{health, run};
use crate::report::{Report, Saved, Verdict, VerdictStatus};

/// A whole report, which is dropped once nothing needs it.
#[derive(Clone)]
struct KeptReport {
    stamp: Arc<Stamp>,
    saved: Rc<Saved>,
}

/// The report of a host that has the most working links and ports.
struct BestLinked {
    link_count: u64,
    report: KeptReport,
}

/// What makes the faults in two reports the same fault.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FaultKey {
    subject: Option<String>,
    /// The fault's code, or else the key of its result.
    code: Option<String>,
}

/// A fault, and the report that showed it.
struct DatedFault {
    stamp: Arc<Stamp>,
    verdict: Verdict,
}

/// What is kept for one name of a host.
#[derive(Default)]
struct HostRecord {
    newest: HashMap<RunRole, KeptReport>,
    best_linked: Option<BestLinked>,
    /// The last appearance of each fault.
    faults: BTreeMap<FaultKey, DatedFault>,
}

impl HostRecord {
    /// Keeps a fault, unless a later report has already shown it.
    fn add_fault(&mut self, stamp: &Arc<Stamp>, verdict: Verdict) {
        let key = FaultKey {
            subject: verdict.subject_or_card().cloned(),
            code: verdict.code.clone().or(verdict.key.clone()),
        };
        if self.faults.get(&key).is_none_or(|last| last.stamp < *stamp) {
            self.faults.insert(key, DatedFault { stamp: stamp.clone(), verdict });
        }
    }

    /// Keeps a report if it has the most links so far. Of two with equally many, the newer wins.
    fn keep_if_best_linked(&mut self, link_count: u64, report: &KeptReport) {
        let is_best = match &self.best_linked {
            Some(best) => (link_count, &report.stamp) > (best.link_count, &best.report.stamp),
            None => link_count > 0,
        };
        if is_best {
            self.best_linked = Some(BestLinked { link_count, report: report.clone() });
        }
    }
}

/// Builds a history from reports without holding all of them in memory.
#[derive(Default)]
pub(crate) struct Recorder {
    digester: Digester,
    runs: Vec<RunDigest>,
    records: HashMap<String, HostRecord>,
}

impl Recorder {
    /// Adds a report. Reports may come in any order. Fails if the report's time cannot be read.
    pub fn add(&mut self, saved: Saved) -> Result<()> {
        let run = self.digester.digest(&saved)?;
        let record = self.records.entry(run.label.clone()).or_default();
        for fault in faults_in(&saved) {
            record.add_fault(&run.stamp, fault);
        }
        let links = link_count(&saved.report);
        let report = KeptReport { stamp: run.stamp.clone(), saved: Rc::new(saved.without_text()) };
        record.keep_if_best_linked(links, &report);
        for role in run.roles() {
            if record.newest.get(&role).is_none_or(|newest| newest.stamp < run.stamp) {
                record.newest.insert(role, report.clone());
            }
        }
        self.runs.push(run);
        Ok(())
    }

    /// Returns the reports that show each host's present state, and the history of all reports.
    pub fn finish(mut self) -> (Vec<Saved>, History) {
        let mut history = History::of_digests(self.runs);
        let mut reports = Vec::new();
        for host in &mut history.hosts {
            let mut records = Vec::new();
            for name in &host.labels {
                records.extend(self.records.remove(name));
            }
            host.earlier_faults = earlier_faults(host, &records);
            host.best_linked = earlier_best_linked(host, &records);
            reports.extend(current_reports(host, records));
        }
        (reports, history)
    }
}

/// Returns the host's report with the most links, unless that is one of its current reports.
fn earlier_best_linked(host: &HostHistory, records: &[HostRecord]) -> Option<Report> {
    let candidates = records.iter().flat_map(|record| &record.best_linked);
    let best = &candidates.max_by_key(|best| best.link_count)?.report;
    if host.current.contains(&best.stamp.number) {
        return None;
    }
    Some(best.saved.report.clone())
}

/// Takes the host's current reports out of its records, oldest first.
fn current_reports(host: &HostHistory, records: Vec<HostRecord>) -> Vec<Saved> {
    let mut current = BTreeMap::new();
    for record in records {
        for KeptReport { stamp, saved } in record.newest.into_values() {
            if host.current.contains(&stamp.number) {
                current.insert(stamp, saved);
            }
        }
    }
    // The records have been dropped, so each report has only one owner left.
    current.into_values().filter_map(Rc::into_inner).collect()
}

/// Returns the faults that this report shows by itself.
fn faults_in(saved: &Saved) -> Vec<Verdict> {
    let reports = std::slice::from_ref(saved);
    let questions = Questions::to(Depth::Faults);
    let mut answers = Answers::default();
    for host in gather(reports, &questions.tests) {
        run::judge(&host, &questions, &run::Proofs::among(reports), &mut answers);
        health::judge(&host, questions.depth, &mut answers);
    }
    answers.verdicts.retain(|verdict| verdict.status == VerdictStatus::Fail);
    answers.verdicts
}

/// Counts a report's working links between cards, and its active network ports.
fn link_count(report: &Report) -> u64 {
    let cards = report.devices.iter().filter_map(|device| device.health());
    let links = cards.flat_map(|health| [health.nvlinks_up, health.xgmi_peers]);
    let ports = report.node.as_ref().and_then(|node| node.active_ports);
    links.chain([ports]).flatten().map(u64::from).sum()
}

/// Returns the faults of earlier reports that the current reports no longer show. The faults of a
/// card that was replaced are left out.
fn earlier_faults(host: &HostHistory, records: &[HostRecord]) -> Vec<Verdict> {
    let replaced = host.cards.iter().filter(|card| card.replaced.is_some());
    let gone: HashSet<&String> = replaced.flat_map(|card| &card.latest().identity.uuid).collect();
    let mut newest: BTreeMap<&FaultKey, &DatedFault> = BTreeMap::new();
    for (key, fault) in records.iter().flat_map(|record| &record.faults) {
        if newest.get(key).is_none_or(|last| last.stamp < fault.stamp) {
            newest.insert(key, fault);
        }
    }
    let mut verdicts = Vec::new();
    for DatedFault { stamp, verdict } in newest.into_values() {
        let is_gone = verdict.uuid.as_ref().is_some_and(|uuid| gone.contains(uuid));
        if is_gone || host.current.contains(&stamp.number) {
            continue;
        }
        let cause = verdict.reason.as_deref().unwrap_or_default();
        let afterwards = "once it is fixed, check only the reports since then";
        let remedy = match &verdict.remedy {
            Some(remedy) => format!("{remedy}; {afterwards}"),
            None => afterwards.to_owned(),
        };
        verdicts.push(Verdict {
            host: host.name.clone(),
            reason: Some(format!("on {}, {cause}", stamp.date())),
            remedy: Some(remedy),
            ..verdict.clone()
        });
    }
    verdicts
}
