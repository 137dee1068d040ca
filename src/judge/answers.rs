//! Collects the verdicts and the gaps, and turns them into a judgement. A gap is something that was
//! not checked.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use indexmap::{IndexMap, IndexSet};

use super::evidence::HostEvidence;
use super::verdict::FAULT;
use crate::device::DeviceInfo;
use crate::report::{Judgement, NotChecked, SCHEMA_VERSION, Verdict, VerdictStatus};

/// The verdicts and the gaps that have been found so far.
#[derive(Default)]
pub(super) struct Answers {
    pub verdicts: Vec<Verdict>,
    /// Each gap, with the ids of the devices that have it.
    gaps: IndexMap<Gap, IndexSet<String>>,
}

/// Something that was not checked on a host, and the reason.
#[derive(PartialEq, Eq, Hash)]
struct Gap {
    host: String,
    subject: String,
    reason: String,
}

impl Answers {
    pub fn add(&mut self, verdict: Verdict) {
        self.verdicts.push(verdict);
    }

    /// Records that some optional evidence is missing. Without a device, the gap is about the host
    /// as a whole.
    pub fn not_checked(
        &mut self,
        host: &str,
        device: Option<&DeviceInfo>,
        subject: &str,
        reason: &str,
    ) {
        let gap = Gap { host: host.into(), subject: subject.into(), reason: reason.into() };
        let devices = self.gaps.entry(gap).or_default();
        if let Some(device) = device {
            devices.insert(device.id.clone());
        }
    }

    /// Makes the judgement, in which each host has one name, whatever its reports call it.
    pub fn into_judgement(self, hosts: &[HostEvidence<'_>], tolerance: f64) -> Judgement {
        let names = names_by_alias(hosts);
        let mut verdicts = self.verdicts;
        for verdict in &mut verdicts {
            if let Some(&name) = names.get(&*verdict.host) {
                verdict.host = name.to_owned();
            }
        }
        let verdicts = without_repeats(verdicts);
        let mut not_checked = Vec::new();
        for (Gap { mut host, subject, reason }, devices) in self.gaps {
            if let Some(&name) = names.get(&*host) {
                host = name.to_owned();
            }
            let devices = Vec::from_iter(devices);
            not_checked.push(NotChecked { host, devices, subject, reason });
        }
        Judgement {
            kind: "check".to_owned(),
            schema_version: SCHEMA_VERSION,
            status: worst_status(&verdicts),
            tolerance,
            verdicts,
            not_checked,
        }
    }
}

/// Returns the worst status among the verdicts. Without any verdict, the answer is inconclusive.
pub(super) fn worst_status(verdicts: &[Verdict]) -> VerdictStatus {
    verdicts.iter().map(|verdict| verdict.status).max().unwrap_or(VerdictStatus::Inconclusive)
}

/// Maps each other name that a host has in its reports to its name in the judgement.
fn names_by_alias<'a>(hosts: &[HostEvidence<'a>]) -> HashMap<&'a str, &'a str> {
    let mut names = HashMap::new();
    for host in hosts {
        for &saved in &host.reports {
            if saved.host() != host.name {
                names.insert(saved.host(), host.name);
            }
        }
    }
    names
}

/// Returns a key that is equal for verdicts which give the same status to the same result.
fn subject_and_status(verdict: &Verdict) -> impl Copy + Eq + Hash {
    (&verdict.host, &verdict.uuid, &verdict.route, &verdict.key, verdict.status)
}

/// Removes the verdicts that say something twice.
///
/// A report that was given twice repeats its verdicts. A failed result gets a general `fault`
/// verdict, which is not needed where one of the user's questions already reports that failure.
fn without_repeats(mut verdicts: Vec<Verdict>) -> Vec<Verdict> {
    let mut keep = which_to_keep(&verdicts).into_iter();
    // Filtering in place avoids a second copy of a fleet's verdicts.
    verdicts.retain(|_| keep.next() == Some(true));
    verdicts
}

/// Returns, for each verdict, whether it says something new.
fn which_to_keep(verdicts: &[Verdict]) -> Vec<bool> {
    let mut asked_about = HashSet::new();
    for verdict in verdicts {
        if verdict.rule != FAULT && verdict.route.is_some() && verdict.observed.is_none() {
            asked_about.insert(subject_and_status(verdict));
        }
    }
    let mut seen = HashSet::with_capacity(verdicts.len());
    let mut keep = Vec::with_capacity(verdicts.len());
    for verdict in verdicts {
        let subject = subject_and_status(verdict);
        if verdict.rule == FAULT && asked_about.contains(&subject) {
            keep.push(false);
            continue;
        }
        let observed = verdict.observed.map(f64::to_bits);
        let answer = (&verdict.device, &verdict.rule, &verdict.reason, observed);
        let is_new = seen.insert((subject, answer));
        keep.push(is_new);
    }
    keep
}
