//! Taking reports one at a time, and keeping whole only those that tell how each host is now.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use super::digest::{Digester, Role, RunDigest, Stamp};
use super::timeline::{History, HostHistory};
use crate::error::Result;
use crate::judge::answers::Answers;
use crate::judge::evidence::gather;
use crate::judge::questions::{Depth, Questions};
use crate::judge::{health, run};
use crate::report::{Report, Saved, Verdict, VerdictStatus};

/// A whole report, which is dropped once nothing needs it.
type Kept = (Arc<Stamp>, Rc<Saved>);

/// What a fault is about, and its code or its result's key.
type FaultKey = (Option<String>, Option<String>);

/// What is held for one name of a host.
#[derive(Default)]
struct Held {
    newest: HashMap<Role, Kept>,
    /// The report with the most links and ports, and their number.
    best_linked: Option<(u64, Kept)>,
    /// The last time that each fault showed.
    faults: BTreeMap<FaultKey, (Arc<Stamp>, Verdict)>,
}

#[derive(Default)]
pub(crate) struct Recorder {
    digester: Digester,
    runs: Vec<RunDigest>,
    held: HashMap<String, Held>,
}

impl Recorder {
    /// Reports may come in any order. It fails if one has no place in time.
    pub fn add(&mut self, saved: Saved) -> Result<()> {
        let run = self.digester.digest(&saved)?;
        let held = self.held.entry(run.label.clone()).or_default();
        for fault in faults_in(&saved) {
            let subject = fault.subject.as_ref().or(fault.uuid.as_ref()).or(fault.device.as_ref());
            let key = (subject.cloned(), fault.code.clone().or(fault.key.clone()));
            if held.faults.get(&key).is_none_or(|(last, _)| *last < run.stamp) {
                held.faults.insert(key, (run.stamp.clone(), fault));
            }
        }
        let links = link_count(&saved.report);
        let kept = (run.stamp.clone(), Rc::new(saved.without_text()));
        let best = held.best_linked.as_ref();
        if links > 0 && best.is_none_or(|(most, (stamp, _))| (*most, stamp) < (links, &run.stamp)) {
            held.best_linked = Some((links, kept.clone()));
        }
        for role in run.roles() {
            if held.newest.get(&role).is_none_or(|(stamp, _)| *stamp < run.stamp) {
                held.newest.insert(role, kept.clone());
            }
        }
        self.runs.push(run);
        Ok(())
    }

    /// The reports that tell how each host is now, and the history of all.
    pub fn finish(mut self) -> (Vec<Saved>, History) {
        let mut history = History::of_digests(self.runs);
        let mut reports = Vec::new();
        for host in &mut history.hosts {
            let all: Vec<Held> =
                host.labels.iter().flat_map(|name| self.held.remove(name)).collect();
            host.earlier_faults = earlier_faults(host, &all);
            let best = all.iter().flat_map(|held| &held.best_linked).max_by_key(|best| best.0);
            let best = best.filter(|(_, (stamp, _))| !host.current.contains(&stamp.number));
            host.best_linked = best.map(|(_, (_, saved))| saved.report.clone());
            let mut current = BTreeMap::new();
            for (stamp, saved) in all.into_iter().flat_map(|held| held.newest.into_values()) {
                if host.current.contains(&stamp.number) {
                    current.insert(stamp, saved);
                }
            }
            reports.extend(current.into_values().filter_map(Rc::into_inner));
        }
        (reports, history)
    }
}

/// What is known to be broken, by this report alone.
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

fn link_count(report: &Report) -> u64 {
    let cards = report.devices.iter().filter_map(|device| device.health());
    let links = cards.flat_map(|health| [health.nvlinks_up, health.xgmi_peers]);
    let ports = report.node.as_ref().and_then(|node| node.active_ports);
    links.chain([ports]).flatten().map(u64::from).sum()
}

/// The faults that the current reports no longer show. A card that was replaced took its own along.
fn earlier_faults(host: &HostHistory, all: &[Held]) -> Vec<Verdict> {
    let replaced = host.cards.iter().filter(|card| card.replaced.is_some());
    let gone: HashSet<&String> = replaced.flat_map(|card| &card.latest().identity.uuid).collect();
    let mut newest: BTreeMap<&FaultKey, &(Arc<Stamp>, Verdict)> = BTreeMap::new();
    for (key, fault) in all.iter().flat_map(|held| &held.faults) {
        if newest.get(key).is_none_or(|last| last.0 < fault.0) {
            newest.insert(key, fault);
        }
    }
    let mut verdicts = Vec::new();
    for (stamp, fault) in newest.into_values() {
        let is_gone = fault.uuid.as_ref().is_some_and(|uuid| gone.contains(uuid));
        if is_gone || host.current.contains(&stamp.number) {
            continue;
        }
        let cause = fault.reason.as_deref().unwrap_or_default();
        let reason = Some(format!("on {}, {cause}", stamp.date()));
        let mut remedy = fault.remedy.as_ref().map(|text| format!("{text}; ")).unwrap_or_default();
        remedy += "once it is mended, check only the reports since then";
        let remedy = Some(remedy);
        verdicts.push(Verdict { host: host.name.clone(), reason, remedy, ..fault.clone() });
    }
    verdicts
}
